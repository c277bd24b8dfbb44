//! The one descriptor of a `paneproof.Watcher`, which stands for all of its sources.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use paneproof_core::os::{Poller, seconds};
use paneproof_core::proof::{Error, Result};
use paneproof_core::wait::Bell;
use pyo3::prelude::*;

use crate::error::{Raise, check_signals, detached};

pub struct Descriptors {
    /// Has the bell, and each local server that has no thread of its own.
    poller: Poller,
    servers: AtomicUsize,
    pub bell: Arc<Bell>,
}

impl Descriptors {
    pub fn add(&self, server: BorrowedFd<'_>) -> Result<()> {
        self.servers.fetch_add(1, Relaxed);
        Ok(self.poller.add(server)?)
    }

    pub fn remove(&self, server: BorrowedFd<'_>) {
        self.poller.remove(server);
        self.servers.fetch_sub(1, Relaxed);
    }

    fn is_ready(&self) -> bool {
        if self.servers.load(Relaxed) == 0 { self.bell.is_rung() } else { self.poller.is_ready() }
    }
}

#[pyclass(frozen, module = "paneproof._native")]
pub struct Wakeup(Mutex<Option<Arc<Descriptors>>>);

pub fn closed() -> Error {
    Error::Invalid("the watcher is closed".into())
}

impl Wakeup {
    pub fn open(&self) -> Result<Arc<Descriptors>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone().ok_or_else(closed)
    }
}

#[pymethods]
impl Wakeup {
    #[new]
    fn new(py: Python<'_>) -> PyResult<Self> {
        let (poller, bell) = (Poller::new().raise(py)?, Bell::new().raise(py)?);
        poller.add(bell.as_fd()).raise(py)?;
        Ok(Self(Mutex::new(Some(
            Descriptors { poller, servers: 0.into(), bell: bell.into() }.into(),
        ))))
    }

    fn ring(&self) {
        self.open().iter().for_each(|it| _ = it.bell.ring(0));
    }

    fn silence(&self, py: Python<'_>) -> PyResult<()> {
        self.open().map(|it| drop(it.bell.answer())).raise(py)
    }

    fn is_ready(&self) -> bool {
        self.open().map_or(true, |it| it.is_ready())
    }

    fn wait(&self, py: Python<'_>, timeout: f64) -> PyResult<bool> {
        let open = self.open().raise(py)?;
        detached(py, || Ok(open.poller.wait(seconds("timeout", timeout)?, check_signals)?))
    }

    fn fileno(&self, py: Python<'_>) -> PyResult<RawFd> {
        Ok(self.open().raise(py)?.poller.as_fd().as_raw_fd())
    }

    fn close(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}
