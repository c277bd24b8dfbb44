//! Building the API's exceptions.

use paneproof_core::proof::Error;
use pyo3::prelude::*;

use crate::classes::fields;

pub fn exception(py: Python<'_>, error: &Error, proof: Option<Bound<'_, PyAny>>) -> PyErr {
    if let Error::Host(host) = error
        && let Some(raised) = host.downcast_ref::<PyErr>()
    {
        return raised.clone_ref(py);
    }
    let build = || {
        let build = py.import("paneproof._values.errors")?.getattr("error_for")?;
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
        build.call((), Some(&fields))
    };
    build().map_or_else(|failure| failure, PyErr::from_value)
}
