//! What waits sleep on: the hub, and the watch on files.

use std::path::PathBuf;
use std::sync::Arc;

use paneproof_core::os::seconds;
use paneproof_core::watch;
use pyo3::prelude::*;

use crate::error::detached;
use crate::observer::Bell;

#[pyclass(frozen, module = "paneproof._native")]
pub struct Hub(pub Arc<watch::Hub>);

#[pymethods]
impl Hub {
    #[new]
    fn new() -> Self {
        Self(watch::Hub::new())
    }
}

#[pyclass(module = "paneproof._native")]
pub struct FileWatch(watch::FileWatch);

#[pymethods]
impl FileWatch {
    #[new]
    fn new(hub: &Hub, bell: Option<&Bell>) -> Self {
        Self(watch::FileWatch::new(&hub.0, bell.map(|bell| bell.0.clone())))
    }

    #[getter]
    fn id(&self) -> u64 {
        self.0.id()
    }

    #[pyo3(signature = (paths, terminal=None))]
    fn arm(
        &mut self,
        py: Python<'_>,
        paths: Vec<PathBuf>,
        terminal: Option<PathBuf>,
    ) -> PyResult<()> {
        detached(py, || self.0.arm(&paths, terminal.as_deref()))
    }

    fn due_in(&self) -> f64 {
        self.0.due_in().as_secs_f64()
    }

    fn sleep(&self, py: Python<'_>, most: f64) -> PyResult<bool> {
        detached(py, || Ok(self.0.sleep(seconds("timeout", most)?)))
    }

    fn close(slf: &Bound<'_, Self>) {
        slf.try_borrow().iter().for_each(|watch| watch.0.leave());
    }
}
