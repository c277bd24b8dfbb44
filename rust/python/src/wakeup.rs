//! The descriptor that `paneproof.Watcher.fileno` returns. It is readable when any source needs a
//! sync.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use paneproof_core::os::{Poller, seconds};
use paneproof_core::proof::{Error, Result};
use paneproof_core::wait::WakeupPipe;
use pyo3::prelude::*;

use crate::error::{Raise, check_signals, detached};

pub struct Descriptors {
    /// Polls the wake-up pipe, and the watcher of each local server that has no background thread.
    poller: Poller,
    servers: AtomicUsize,
    pub wakeup_pipe: Arc<WakeupPipe>,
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
        if self.servers.load(Relaxed) == 0 {
            self.wakeup_pipe.has_wakeups()
        } else {
            self.poller.is_ready()
        }
    }
}

#[pyclass(frozen, module = "paneproof._native")]
pub struct Wakeup(Mutex<Option<Arc<Descriptors>>>);

pub fn closed() -> Error {
    Error::Invalid("The watcher is closed. Make a new one with watch().".into())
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
        let (poller, wakeup_pipe) = (Poller::new().raise(py)?, WakeupPipe::new().raise(py)?);
        poller.add(wakeup_pipe.as_fd()).raise(py)?;
        Ok(Self(Mutex::new(Some(
            Descriptors { poller, servers: 0.into(), wakeup_pipe: wakeup_pipe.into() }.into(),
        ))))
    }

    fn set(&self) {
        self.open().iter().for_each(|it| _ = it.wakeup_pipe.wake(0));
    }

    fn clear(&self, py: Python<'_>) -> PyResult<()> {
        self.open().map(|it| drop(it.wakeup_pipe.drain())).raise(py)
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
