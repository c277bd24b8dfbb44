//! The one place where errors cross between Rust and Python.

use std::cell::RefCell;
use std::sync::Arc;

use paneproof_core::fault::{self, Fault};
use paneproof_core::proof::{Error, Result};
use pyo3::prelude::*;

use crate::{failure, values};

pub trait Raise<T> {
    fn raise(self, py: Python<'_>) -> PyResult<T>;
}

impl<T, E: Into<Error>> Raise<T> for std::result::Result<T, E> {
    fn raise(self, py: Python<'_>) -> PyResult<T> {
        self.or_else(|error| {
            let error = error.into();
            let proof = error.proof().map(|proof| values::proof(py, &proof, &[])).transpose()?;
            Err(failure::exception(py, &error, proof))
        })
    }
}

/// Runs `work` without the GIL.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(work).raise(py)
}

/// Calls back into Python. An exception that it raises passes through the core untouched.
pub fn attached<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    Python::attach(call).map_err(|raised| Error::Host(Arc::new(raised)))
}

thread_local! {
    /// A callable that replaces the check for Ctrl-C, on a thread that serves a remote request.
    pub static INTERRUPT: RefCell<Option<Py<PyAny>>> = const { RefCell::new(None) };
}

pub fn check_signals() -> fault::Result<()> {
    let check = |py: Python<'_>| {
        let own = INTERRUPT.with_borrow(|own| own.as_ref().map(|own| own.clone_ref(py)));
        own.map_or_else(|| py.check_signals(), |own| own.call0(py).map(drop))
    };
    // A daemon thread may still be waiting when the interpreter shuts down.
    let checked = Python::try_attach(check).unwrap_or(Ok(()));
    checked.map_err(|raised| Fault::Host(Arc::new(raised)))
}
