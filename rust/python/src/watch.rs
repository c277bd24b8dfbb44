//! The watcher.

use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use paneproof_core::watch::{self, Alarm};
use paneproof_core::{self as core, Error, Pane, seconds};
use pyo3::prelude::*;

use crate::convert::Panes;
use crate::error::{Raise, detached};
use crate::snapshot::{Fields, Snapshot};

type MaybePane<'py> = Option<Bound<'py, PyAny>>;
type EventParts<'py> =
    (&'static str, MaybePane<'py>, MaybePane<'py>, Option<(&'static str, String)>);

#[pyclass(frozen, module = "paneproof._native")]
pub struct Watcher {
    /// Held for the length of a request, and so waited for only without the GIL.
    inner: Mutex<Option<watch::Watcher>>,
    /// Held only for an instant.
    alarm: Mutex<Option<(Arc<Alarm>, RawFd)>>,
    /// The result of the last sync, so that reading it never waits for the next.
    view: Mutex<core::Result<Arc<core::Snapshot>>>,
    client: core::Client,
    fields: Fields,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn closed() -> Error {
    Error::Invalid("the watcher is closed".into())
}

impl Watcher {
    pub fn new(inner: watch::Watcher, client: core::Client, fields: Fields) -> core::Result<Self> {
        let alarm = Some((inner.alarm()?.into(), inner.as_fd().as_raw_fd()));
        let view = Mutex::new(inner.snapshot().cloned());
        Ok(Self { inner: Mutex::new(Some(inner)), alarm: Mutex::new(alarm), view, client, fields })
    }

    fn alarm(&self, py: Python<'_>) -> PyResult<(Arc<Alarm>, RawFd)> {
        let alarm = lock(&self.alarm).clone();
        alarm.ok_or_else(closed).raise(py)
    }
}

#[pymethods]
impl Watcher {
    fn is_quiet(&self) -> bool {
        self.inner
            .try_lock()
            .is_ok_and(|inner| inner.as_ref().is_some_and(watch::Watcher::is_quiet))
    }

    fn sync<'py>(&self, py: Python<'py>) -> PyResult<Vec<EventParts<'py>>> {
        let mut panes = Panes::new(py, &self.fields.names);
        let mut parts = |pane: Option<Pane>| pane.map(|pane| panes.build(&pane)).transpose();
        let events = detached(py, || {
            let mut inner = lock(&self.inner);
            let watcher = inner.as_mut().ok_or_else(closed)?;
            let events = watcher.sync(true)?;
            *lock(&self.view) = watcher.snapshot().cloned();
            Ok(events)
        });
        let events = events?.into_iter().map(|event| {
            let cause = event.cause.map(|cause| (cause.why.code(), cause.detail));
            Ok((event.kind.code(), parts(event.pane)?, parts(event.before)?, cause))
        });
        events.collect()
    }

    fn snapshot(&self, py: Python<'_>) -> PyResult<Snapshot> {
        let view = lock(&self.view).clone();
        let inner = view.raise(py)?;
        Ok(Snapshot { client: self.client.clone(), inner, fields: self.fields.clone() })
    }

    fn wait(&self, py: Python<'_>, timeout: f64) -> PyResult<bool> {
        let (alarm, _) = self.alarm(py)?;
        detached(py, || alarm.wait(seconds("timeout", timeout)?))
    }

    fn fileno(&self, py: Python<'_>) -> PyResult<RawFd> {
        Ok(self.alarm(py)?.1)
    }

    fn close(&self, py: Python<'_>) {
        lock(&self.alarm).take();
        py.detach(|| drop(lock(&self.inner).take()));
    }
}
