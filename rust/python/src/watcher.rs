//! The watcher.

use std::collections::HashMap;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};

use paneproof_core::identity;
use paneproof_core::os::{Exit, seconds};
use paneproof_core::proof::{self, Error, Result};
use paneproof_core::tmux::PaneId;
use paneproof_core::tmux::rows::{Row, State};
use paneproof_core::watcher::{self, Output, SyncDue, Ticket};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::arguments::PinArgument;
use crate::error::{Raise, detached};
use crate::snapshot::{Snapshot, Source};
use crate::values::{self, Panes, Value};

#[pyclass(frozen, module = "paneproof._native")]
pub struct Watcher {
    /// Held for the length of a request, and so waited for only without the GIL.
    inner: Mutex<Option<watcher::Watcher>>,
    /// Held only for an instant.
    alarm: Mutex<Option<(Arc<SyncDue>, RawFd)>>,
    /// The result of the last sync, so that reading it never waits for the next.
    view: Mutex<Result<Arc<identity::Snapshot>>>,
    source: Source,
    refresh: Duration,
    output: Output,
    /// The proofs that are kept, by the address of the object that the caller gave for the pin.
    given: Mutex<HashMap<usize, Given>>,
}

struct Given {
    /// Held, so that no other object gets its address.
    _pin: Py<PyAny>,
    ticket: Ticket,
    proof: Py<PyAny>,
}

/// A caller who makes a new pin for each call must not fill the memory.
const MOST_GIVEN: usize = 1 << 14;
/// How long a proof waits for another thread's sync, before it asks tmux itself.
const PATIENCE: Duration = Duration::from_millis(100);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn closed() -> Error {
    Error::Invalid("the watcher is closed".into())
}

impl Watcher {
    pub fn new(
        source: Source,
        refresh: Duration,
        output: Output,
        view: Option<Arc<identity::Snapshot>>,
    ) -> Result<Self> {
        let inner = watcher::Watcher::new(&source.client, refresh, &source.fields.formats)?;
        let inner = inner.with_output(output).resuming(view);
        Ok(Self {
            alarm: Mutex::new(Some((inner.alarm().into(), inner.as_fd().as_raw_fd()))),
            view: Mutex::new(inner.snapshot().cloned()),
            inner: Mutex::new(Some(inner)),
            source,
            refresh,
            output,
            given: Mutex::default(),
        })
    }

    /// `None` if other threads keep the watcher for all of `patience`.
    fn lock_within(
        &self,
        patience: Duration,
    ) -> Result<Option<MutexGuard<'_, Option<watcher::Watcher>>>> {
        let (settings, start) = (self.source.client.settings(), Instant::now());
        while start.elapsed() < patience {
            match self.inner.try_lock() {
                Ok(inner) => return Ok(Some(inner)),
                Err(TryLockError::Poisoned(inner)) => return Ok(Some(inner.into_inner())),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            }
            (settings.interrupt)()?;
        }
        Ok(None)
    }

    fn alarm(&self, py: Python<'_>) -> PyResult<(Arc<SyncDue>, RawFd)> {
        let alarm = lock(&self.alarm).clone();
        alarm.ok_or_else(closed).raise(py)
    }
}

#[pymethods]
impl Watcher {
    fn is_quiet(&self) -> bool {
        self.inner
            .try_lock()
            .is_ok_and(|inner| inner.as_ref().is_some_and(watcher::Watcher::is_quiet))
    }

    #[pyo3(signature = (*, fresh, into))]
    fn sync(&self, fresh: bool, into: &Bound<'_, PyList>) -> PyResult<()> {
        let py = into.py();
        let mut panes = Panes::new(py, &self.source.fields.names);
        let events = detached(py, || {
            // The syncs of those other threads report what there is.
            let patience = self.source.client.settings().timeout;
            let Some(mut inner) = self.lock_within(patience)? else { return Ok(Vec::new()) };
            let watcher = inner.as_mut().ok_or_else(closed)?;
            let events = watcher.sync(fresh)?;
            *lock(&self.view) = watcher.snapshot().cloned();
            Ok(events)
        });
        events?.iter().try_for_each(|event| into.append(values::event(&mut panes, event)?))
    }

    fn kept_proof(&self, pin: &Bound<'_, PyAny>) -> Option<Py<PyAny>> {
        let given = self.given.try_lock().ok()?;
        let Given { ticket, proof, .. } = given.get(&pin.as_ptr().addr())?;
        let holds = self.inner.try_lock().ok()?.as_mut()?.still_holds(*ticket);
        holds.then(|| proof.clone_ref(pin.py()))
    }

    fn prove<'py>(&self, pin: PinArgument, given: Bound<'py, PyAny>) -> Value<'py> {
        let py = given.py();
        let (proof, ticket) = detached(py, || match self.lock_within(PATIENCE)? {
            Some(mut inner) => inner.as_mut().ok_or_else(closed)?.prove(&pin.0),
            None => Ok((proof::prove(&self.source.client, &pin.0)?, None)),
        })?;
        let proof = values::proof(py, &proof, &[])?;
        // Dropping an object can run Python, and so let another thread in. That one keeps nothing.
        if let Some((ticket, mut all)) = ticket.zip(self.given.try_lock().ok()) {
            if all.len() >= MOST_GIVEN {
                all.clear();
            }
            let (address, proof) = (given.as_ptr().addr(), proof.clone().unbind());
            all.insert(address, Given { _pin: given.unbind(), ticket, proof });
        }
        Ok(proof)
    }

    /// Takes no lock that a thread of the parent may have held.
    fn after_fork(&self, py: Python<'_>) -> PyResult<Self> {
        let view = self.view.try_lock().ok().and_then(|view| view.clone().ok());
        Self::new(self.source.clone(), self.refresh, self.output, view).raise(py)
    }

    fn snapshot(&self, py: Python<'_>) -> PyResult<Snapshot> {
        let view = lock(&self.view).clone();
        let inner = view.raise(py)?;
        Ok(Snapshot { inner, source: self.source.clone() })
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

/// A pane that crossed a link, as the row that it was made from.
struct Listed<'py>(Row, Bound<'py, PyAny>);

impl AsRef<Row> for Listed<'_> {
    fn as_ref(&self) -> &Row {
        &self.0
    }
}

fn listed(pane: Bound<'_, PyAny>) -> PyResult<Listed<'_>> {
    let text = |name| pane.getattr(name)?.extract::<String>();
    let number = |name| PyResult::Ok(text(name)?[1..].parse()?);
    let is_dead = pane.getattr("dead")?.is_truthy()?;
    let row = Row {
        id: PaneId(number("id")?),
        pid: pane.getattr("pid")?.extract()?,
        forgot_pid: false,
        state: if is_dead { State::Ended(Exit::Unknown) } else { State::Open },
        session: number("session_id")?,
        window: number("window_id")?,
        owner: pane.getattr("owner")?.extract()?,
        fields: vec![pane.getattr("fields")?.repr()?.to_string().into()],
    };
    Ok(Listed(row, pane))
}

type Change<'py> = (&'static str, Bound<'py, PyAny>, Option<Bound<'py, PyAny>>);

#[pyfunction]
pub fn changes<'py>(
    before: Vec<Bound<'py, PyAny>>,
    after: Vec<Bound<'py, PyAny>>,
) -> PyResult<Vec<Change<'py>>> {
    let rows = |panes: Vec<_>| panes.into_iter().map(listed).collect::<PyResult<Vec<_>>>();
    let (before, after) = (rows(before)?, rows(after)?);
    let steps = watcher::diff(&before, &after).into_iter();
    Ok(steps
        .map(|(kind, now, was)| (kind.code(), now.1.clone(), was.map(|it| it.1.clone())))
        .collect())
}
