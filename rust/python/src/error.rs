//! The one place where errors cross between Rust and Python.

use std::sync::Arc;

use paneproof_core::{Error, Result};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

static FAILURE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

/// Takes the function that builds exceptions, so that this module need not import the API.
#[pyfunction]
pub fn on_failure(py: Python<'_>, build: Py<PyAny>) {
    FAILURE.get_or_init(py, || build);
}

pub fn exception(py: Python<'_>, error: Error) -> PyErr {
    if let Error::Host(host) = &error
        && let Some(raised) = host.downcast_ref::<PyErr>()
    {
        return raised.clone_ref(py);
    }
    let build = || {
        let build = FAILURE.get(py).ok_or_else(|| PyRuntimeError::new_err(error.to_string()))?;
        let proof =
            error.proof().map(|proof| crate::convert::proof(py, &proof, &[])).transpose()?;
        build.bind(py).call1((error.code(), error.to_string(), proof))
    };
    build().map_or_else(|failure| failure, PyErr::from_value)
}

pub trait Raise<T> {
    fn raise(self, py: Python<'_>) -> PyResult<T>;
}

impl<T> Raise<T> for Result<T> {
    fn raise(self, py: Python<'_>) -> PyResult<T> {
        self.map_err(|error| exception(py, error))
    }
}

/// Runs `work` without the GIL.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(work).raise(py)
}

/// Calls back into Python. Its exception passes through the core untouched.
pub fn attached<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    Python::attach(call).map_err(|raised| Error::Host(Arc::new(raised)))
}

pub fn check_signals() -> Result<()> {
    // A daemon thread may still be waiting when the interpreter shuts down.
    let checked = Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()));
    checked.map_err(|raised| Error::Host(Arc::new(raised)))
}
