//! Bindings for the parts that wake waits: the hub, an event loop's wake-up pipe, and file watches.

use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::path::PathBuf;
use std::sync::Arc;

use paneproof_core::os::seconds;
use paneproof_core::wait;

use pyo3::prelude::*;

use crate::error::{Raise, detached};

#[pyclass(frozen, module = "paneproof._native")]
pub struct WakeupPipe(pub Arc<wait::WakeupPipe>);

#[pymethods]
impl WakeupPipe {
    #[new]
    fn new(py: Python<'_>) -> PyResult<Self> {
        Ok(Self(wait::WakeupPipe::new().raise(py)?.into()))
    }

    fn fileno(&self) -> RawFd {
        self.0.as_fd().as_raw_fd()
    }

    fn wake(&self) {
        self.0.wake(0);
    }

    fn drain(&self) -> Vec<u64> {
        self.0.drain()
    }
}

#[pyclass(frozen, module = "paneproof._native")]
pub struct Hub(pub Arc<wait::Hub>);

#[pymethods]
impl Hub {
    #[new]
    fn new() -> Self {
        Self(wait::Hub::new())
    }
}

#[pyclass(module = "paneproof._native")]
pub struct FileWatch(wait::FileWatch);

#[pymethods]
impl FileWatch {
    #[new]
    fn new(hub: &Hub, wakeup_pipe: Option<&WakeupPipe>) -> Self {
        Self(wait::FileWatch::new(&hub.0, wakeup_pipe.map(|wakeup_pipe| wakeup_pipe.0.clone())))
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
        slf.try_borrow().iter().for_each(|watch| watch.0.unregister());
    }
}
