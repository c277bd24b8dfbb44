//! The hub of a process's waits.

use std::sync::Arc;

use paneproof_core::watch;
use pyo3::prelude::*;

#[pyclass(frozen, module = "paneproof._native")]
pub struct Hub(pub Arc<watch::Hub>);

#[pymethods]
impl Hub {
    #[new]
    fn new() -> Self {
        Self(watch::Hub::new())
    }
}
