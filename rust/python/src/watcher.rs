//! Bindings for the watcher of one local server, with a cache of its proofs as Python objects.

use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use paneproof_core::identity;
use paneproof_core::os::Exit;
use paneproof_core::proof::{Error, Result};
use paneproof_core::tmux::PaneId;
use paneproof_core::tmux::rows::{Row, State};
use paneproof_core::watcher::{self, Kind, Output, Ticket};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple};

use crate::arguments::PinArgument;
use crate::classes::class;
use crate::error::{Raise, detached};
use crate::snapshot::{Snapshot, Source};
use crate::values::{self, Panes};
use crate::wakeup::{Wakeup, closed};

/// A watcher. Its locks are taken only while the GIL is held, so a forked child never finds one
/// held.
#[pyclass(frozen, module = "paneproof._native")]
pub struct Watcher {
    /// The core's watcher, or `None` once it is closed.
    inner: Mutex<Option<Arc<watcher::Watcher>>>,
    /// The panes as of the last sync. This stays the same object for as long as no pane changes.
    snapshot: Mutex<Result<Py<Snapshot>>>,
    wakeup: Py<Wakeup>,
    source: Source,
    refresh: Duration,
    output: Output,
    /// The cached proofs, by the address of the object that the caller passed as the pin.
    cache: Mutex<HashMap<usize, CachedProof>>,
    last_batch: Mutex<Option<Batch>>,
}

/// The pins and the result of the last call that needed only cached proofs. A sync loop usually
/// makes the same call again.
struct Batch {
    pins: Py<PyTuple>,
    ticket: Ticket,
    proofs: Py<PyTuple>,
}

struct CachedProof {
    /// The pin object is kept alive, so that no other object can get its address.
    _pin: Py<PyAny>,
    ticket: Ticket,
    proof: Py<PyAny>,
}

/// The proofs of all the pins, or else each pin's proof if it has one in the cache.
type Kept<'py> = std::result::Result<Bound<'py, PyTuple>, Vec<Option<Py<PyAny>>>>;

/// The size at which the cache is emptied, so that a new pin object in each call cannot fill the
/// memory.
const MAX_CACHED: usize = 1 << 14;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watcher {
    pub fn new(
        wakeup: Bound<'_, Wakeup>,
        source: Source,
        refresh: Duration,
        output: Output,
        known: Option<Arc<identity::Snapshot>>,
    ) -> PyResult<Self> {
        let (py, client, formats) = (wakeup.py(), &source.client, &source.fields.formats);
        let inner =
            detached(py, || watcher::Watcher::new(client, refresh, formats, output, known))?;
        wakeup.get().open().raise(py)?.add(inner.as_fd()).raise(py)?;
        Ok(Self {
            wakeup: wakeup.unbind(),
            snapshot: Mutex::new(wrap(py, inner.snapshot(), &source)?),
            inner: Mutex::new(Some(inner.into())),
            source,
            refresh,
            output,
            cache: Mutex::default(),
            last_batch: Mutex::default(),
        })
    }

    fn inner(&self, py: Python<'_>) -> PyResult<Arc<watcher::Watcher>> {
        let inner = lock(&self.inner).clone();
        inner.ok_or_else(closed).raise(py)
    }

    fn known(&self) -> Option<Arc<identity::Snapshot>> {
        lock(&self.snapshot).as_ref().ok().map(|snapshot| snapshot.get().inner.clone())
    }

    /// Looks up these pin objects in the cache, by identity. Only proofs whose tickets still hold
    /// are returned.
    fn kept<'py>(&self, pins: &Bound<'py, PyTuple>) -> PyResult<Kept<'py>> {
        let (py, inner) = (pins.py(), self.inner(pins.py())?);
        let Some(kept) = inner.kept_proofs() else {
            return Ok(Err(pins.iter().map(|_| None).collect()));
        };
        if let Some(batch) = lock(&self.last_batch).as_ref().filter(|it| kept.holds(it.ticket))
            && let last = batch.pins.bind(py)
            && last.len() == pins.len()
            && last.iter_borrowed().zip(pins.iter_borrowed()).all(|(old, new)| old.is(new))
        {
            return Ok(Ok(batch.proofs.bind(py).clone()));
        }
        let cache = lock(&self.cache);
        let proof_of = |pin: Borrowed<'_, '_, PyAny>| {
            let CachedProof { ticket, proof, .. } = cache.get(&pin.as_ptr().addr())?;
            kept.holds(*ticket).then(|| proof.clone_ref(py))
        };
        let (proofs, ticket) = (Vec::from_iter(pins.iter_borrowed().map(proof_of)), kept.for_all());
        drop((cache, kept));
        if proofs.iter().any(Option::is_none) {
            return Ok(Err(proofs));
        }
        let proofs = PyTuple::new(py, proofs)?;
        if let Some(ticket) = ticket.filter(|_| pins.len() > 1) {
            let batch =
                Batch { pins: pins.clone().unbind(), ticket, proofs: proofs.clone().unbind() };
            let _old = lock(&self.last_batch).replace(batch);
        }
        Ok(Ok(proofs))
    }

    fn keep(&self, pin: Bound<'_, PyAny>, ticket: Ticket, proof: Py<PyAny>) -> PyResult<()> {
        let py = pin.py();
        let never_changes = pin.is_instance_of::<PyString>()
            || pin.is_instance(class(py, "Pin")?.as_any())?
            || pin.is_instance(class(py, "Pane")?.as_any())?;
        if never_changes {
            let mut all = lock(&self.cache);
            let cleared = (all.len() >= MAX_CACHED).then(|| std::mem::take(&mut *all));
            let replaced =
                all.insert(pin.as_ptr().addr(), CachedProof { _pin: pin.unbind(), ticket, proof });
            // Release the lock first, because dropping an object can run Python code.
            drop((all, cleared, replaced));
        }
        Ok(())
    }
}

fn wrap(
    py: Python<'_>,
    snapshot: Result<Arc<identity::Snapshot>>,
    source: &Source,
) -> PyResult<Result<Py<Snapshot>>> {
    match snapshot {
        Ok(inner) => Py::new(py, Snapshot { inner, source: source.clone() }).map(Ok),
        Err(error) => Ok(Err(error)),
    }
}

#[pymethods]
impl Watcher {
    fn is_settled(&self) -> bool {
        lock(&self.inner).as_ref().is_some_and(|inner| inner.is_settled())
    }

    fn work_in_background(&self, py: Python<'_>) -> PyResult<()> {
        let (inner, wakeup) = (self.inner(py)?, self.wakeup.get().open().raise(py)?);
        if inner.work_in_background(&wakeup.wakeup_pipe).raise(py)? {
            wakeup.remove(inner.as_fd());
        }
        Ok(())
    }

    fn request_listing(&self, py: Python<'_>) -> PyResult<u64> {
        self.inner(py)?.request_listing().raise(py)
    }

    fn await_listing(&self, py: Python<'_>, number: u64) -> PyResult<()> {
        let inner = self.inner(py)?;
        detached(py, || inner.await_listing(number))
    }

    fn catch_up(&self, py: Python<'_>) -> PyResult<()> {
        let inner = self.inner(py)?;
        detached(py, || inner.catch_up())
    }

    /// Appends the pending events to `into`, and also to `copies` if that is given.
    ///
    /// No Python code runs here, so no interrupt can come between taking an event and storing it.
    fn take_events(
        &self,
        into: &Bound<'_, PyList>,
        tmux: &Bound<'_, PyAny>,
        copies: Option<&Bound<'_, PyList>>,
    ) -> PyResult<()> {
        let py = into.py();
        let inner = self.inner(py)?;
        let (events, snapshot) = (inner.take_events().raise(py)?, inner.snapshot());
        if !snapshot.as_ref().is_ok_and(|new| self.known().is_some_and(|it| Arc::ptr_eq(&it, new)))
        {
            let new = wrap(py, snapshot, &self.source)?;
            let _old = std::mem::replace(&mut *lock(&self.snapshot), new);
        }
        let mut panes = Panes::new(py, &self.source.fields.names);
        for event in &events {
            let built = values::event(&mut panes, event, tmux)?;
            copies.map_or(Ok(()), |copies| copies.append(&built))?;
            if event.kind != Kind::Output || self.output == Output::AtOnce {
                into.append(built)?;
            }
        }
        Ok(())
    }

    fn kept_proofs<'py>(
        &self,
        pins: &Bound<'py, PyTuple>,
    ) -> PyResult<Option<Bound<'py, PyTuple>>> {
        self.kept(pins).map(Kept::ok)
    }

    fn prove_many<'py>(
        &self,
        pins: &Bound<'py, PyTuple>,
        parse: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (py, mut proofs) = match self.kept(pins)? {
            Ok(all) => return Ok(all),
            Err(some) => (pins.py(), some),
        };
        let missing = Vec::from_iter((0..proofs.len()).filter(|index| proofs[*index].is_none()));
        let pin_at =
            |index: &usize| Ok(parse.call1((pins.get_item(*index)?,))?.extract::<PinArgument>()?.0);
        let (parsed, inner) =
            (missing.iter().map(pin_at).collect::<PyResult<Vec<_>>>()?, self.inner(py)?);
        let answers = detached(py, || inner.prove_many(&parsed))?;
        for (index, (proof, ticket)) in missing.into_iter().zip(answers) {
            let proof = values::proof(py, &proof, &[])?.unbind();
            if let Some(ticket) = ticket {
                self.keep(pins.get_item(index)?, ticket, proof.clone_ref(py))?;
            }
            proofs[index] = Some(proof);
        }
        PyTuple::new(py, proofs)
    }

    fn after_fork(&self, wakeup: Bound<'_, Wakeup>) -> PyResult<Self> {
        Self::new(wakeup, self.source.clone(), self.refresh, self.output, self.known())
    }

    fn snapshot(&self, py: Python<'_>) -> PyResult<Py<Snapshot>> {
        let snapshot =
            lock(&self.snapshot).as_ref().map(|it| it.clone_ref(py)).map_err(Error::clone);
        snapshot.raise(py)
    }

    fn close(&self, py: Python<'_>) {
        let inner = lock(&self.inner).take();
        py.detach(|| inner.into_iter().for_each(|inner| inner.close()));
    }
}

/// A `paneproof.Pane` from a remote server, with a row rebuilt from it so that it can be compared.
struct RemotePane<'py>(Row, Bound<'py, PyAny>);

impl AsRef<Row> for RemotePane<'_> {
    fn as_ref(&self) -> &Row {
        &self.0
    }
}

fn remote_pane(pane: Bound<'_, PyAny>) -> PyResult<RemotePane<'_>> {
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
        key: pane.getattr("key")?.extract()?,
        fields: vec![pane.getattr("fields")?.repr()?.to_string().into()],
    };
    Ok(RemotePane(row, pane))
}

type Change<'py> = (&'static str, Bound<'py, PyAny>, Option<Bound<'py, PyAny>>);

#[pyfunction]
pub fn changes<'py>(
    before: Vec<Bound<'py, PyAny>>,
    after: Vec<Bound<'py, PyAny>>,
) -> PyResult<Vec<Change<'py>>> {
    let rows = |panes: Vec<_>| panes.into_iter().map(remote_pane).collect::<PyResult<Vec<_>>>();
    let (before, after) = (rows(before)?, rows(after)?);
    let steps = watcher::diff(&before, &after).into_iter();
    Ok(steps
        .map(|(kind, now, was)| (kind.code(), now.1.clone(), was.map(|it| it.1.clone())))
        .collect())
}
