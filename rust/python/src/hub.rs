//! What waits sleep on: the hub, and the watch on a store's file.

use std::path::PathBuf;
use std::sync::Arc;

use paneproof_core::os::seconds;
use paneproof_core::watch;
use pyo3::prelude::*;

use crate::error::{check_signals, detached};

#[pyclass(frozen, module = "paneproof._native")]
pub struct Hub(pub Arc<watch::Hub>);

#[pymethods]
impl Hub {
    #[new]
    fn new() -> Self {
        Self(watch::Hub::new())
    }
}

#[pyclass(frozen, module = "paneproof._native")]
pub struct FileWatch(watch::FileWatch);

#[pymethods]
impl FileWatch {
    #[new]
    fn new(path: PathBuf) -> Self {
        Self(watch::FileWatch::new(&path))
    }

    fn sleep(&self, py: Python<'_>, most: f64) -> PyResult<()> {
        detached(py, || Ok(self.0.sleep(seconds("timeout", most)?, check_signals)?))
    }
}
