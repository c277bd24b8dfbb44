//! Building the API's exceptions.

use paneproof_core::proof::Error;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::classes::fields;

static BUILD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

/// Takes the function that builds exceptions, so that this module need not import the API.
#[pyfunction]
pub fn on_failure(py: Python<'_>, build: Py<PyAny>) {
    BUILD.get_or_init(py, || build);
}

pub fn exception(py: Python<'_>, error: &Error, proof: Option<Bound<'_, PyAny>>) -> PyErr {
    if let Error::Host(host) = error
        && let Some(raised) = host.downcast_ref::<PyErr>()
    {
        return raised.clone_ref(py);
    }
    let build = || {
        let build = BUILD.get(py).ok_or_else(|| PyRuntimeError::new_err(error.to_string()))?;
        let screen = if let Error::OnScreen(_, screen) = error {
            Some(String::from_utf8_lossy(screen))
        } else {
            None
        };
        let fields = fields!(
            py,
            code = error.code(),
            message = error.to_string(),
            proof = proof,
            screen = screen
        );
        build.bind(py).call((), Some(&fields))
    };
    build().map_or_else(|failure| failure, PyErr::from_value)
}
