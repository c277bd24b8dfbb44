//! The watcher's public calls.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::activity::Output;
use super::proofs::Ticket;
use super::proving::{self, Answer};
use super::requests::{Locked, Shared};
use super::state::{Due, State};
use super::tracker::{ChangeTracker, Event};
use crate::identity::{Pin, Snapshot};
use crate::os::Poller;
use crate::output::pulse;
use crate::proof::{Client, Formats, Result};
use crate::wait::WakeupPipe;

/// Follows the server on one socket, through stalls, exits and restarts. Threads may share it.
pub struct Watcher {
    client: Client,
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// The process that made the watcher. A forked child has a copy of the watcher, but the
    /// descriptors and the thread are still its parent's.
    pid: u32,
}

/// The watcher's kept proofs, locked just after all of the kernel's notices were read.
pub struct KeptProofs<'a>(Locked<'a>);

impl KeptProofs<'_> {
    /// Whether the proof that came with `ticket` is still true.
    pub fn holds(&self, ticket: Ticket) -> bool {
        self.0.proofs.holds(ticket)
    }

    /// Returns one ticket that holds for as long as all the kept proofs do.
    ///
    /// Returns `None` if the kernel does not report the end of every watched process.
    pub fn for_all(&self) -> Option<Ticket> {
        self.0.proofs.ticket_for_all()
    }
}

impl Watcher {
    /// Makes a watcher whose panes have a field for each of `formats`. Nothing is sent yet.
    ///
    /// The first sync reports the changes since the `known` panes, or else reports every pane as
    /// new. A forked child passes its parent's panes.
    pub fn new(
        client: &Client,
        refresh: Duration,
        formats: &[String],
        output: Output,
        known: Option<Arc<Snapshot>>,
    ) -> Result<Self> {
        let (mut formats, poller) = (Formats::new(formats)?, Arc::new(Poller::new()?));
        if output != Output::Never {
            formats.push(pulse::FORMAT);
        }
        let state =
            Mutex::new(State::new(poller.clone(), refresh, output, ChangeTracker::new(known))?);
        let shared = Arc::new(Shared { formats, poller, state, request_ended: Condvar::new() });
        Ok(Self {
            client: client.clone(),
            shared,
            thread: Mutex::default(),
            pid: std::process::id(),
        })
    }

    /// Starts a thread that makes each request when it is due, and wakes `wakeup_pipe` for events.
    ///
    /// From then on, only that thread may poll the watcher's descriptor. Returns false if the
    /// thread was already running.
    pub fn work_in_background(&self, wakeup_pipe: &Arc<WakeupPipe>) -> Result<bool> {
        let mut state = self.shared.lock_if_open()?;
        if state.wakeup_pipe.is_some() {
            return Ok(false);
        }
        let (shared, settings) = (self.shared.clone(), self.client.settings().clone());
        let thread = std::thread::Builder::new().name("paneproof-watch".into());
        let thread = thread.spawn(move || shared.run_thread(settings))?;
        *self.thread.lock().unwrap_or_else(PoisonError::into_inner) = Some(thread);
        state.wakeup_pipe = Some(wakeup_pipe.clone());
        state.schedule_wakeups();
        Ok(true)
    }

    /// Whether a sync would have nothing to do and nothing to report. This never waits.
    ///
    /// The caller must have just found that the watcher's descriptor is not readable, or, if there
    /// is a background thread, that the wake-up pipe is empty.
    pub fn is_settled(&self) -> bool {
        self.shared.state.try_lock().is_ok_and(|state| {
            let has_work =
                state.is_requesting || state.is_listing_due() || state.tracker.has_changes();
            let has_unread_notice = || state.wakeup_pipe.is_some() && self.shared.poller.is_ready();
            state.trusts_notices() && !has_work && !has_unread_notice()
        })
    }

    /// Makes a listing due now, even if nothing has changed. Returns the number that it will have.
    pub fn request_listing(&self) -> Result<u64> {
        let mut state = self.shared.lock_if_open()?;
        state.list_within(Duration::ZERO);
        Ok(state.begun + 1)
    }

    /// Waits for the listing with this number, and makes it unless another thread does.
    pub fn await_listing(&self, number: u64) -> Result<()> {
        self.shared.list_up_to(self.shared.lock_if_open()?, number, &self.client).map(drop)
    }

    /// Waits until the watcher has asked tmux about everything that the kernel has reported so far.
    ///
    /// During an outage, and where the kernel reports nothing, every call makes a listing.
    pub fn catch_up(&self) -> Result<()> {
        let mut state = self.shared.lock_if_open()?;
        let mut due = state
            .due()
            .or((!state.trusts_notices() && !state.is_requesting).then_some(Due::Listing));
        if let Some(output @ Due::Output(_)) = due.filter(|_| !state.is_requesting) {
            self.shared.request(state, output, &self.client)?;
            state = self.shared.lock_if_open()?;
            due = state.is_listing_due().then_some(Due::Listing);
        }
        let number = state.begun + u64::from(due.is_some());
        self.shared.list_up_to(state, number, &self.client).map(drop)
    }

    /// Returns the events that have been found and not returned yet. This does not ask tmux.
    pub fn take_events(&self) -> Result<Vec<Event>> {
        Ok(self.shared.lock_if_open()?.take_events())
    }

    /// Catches up, and returns what has happened since the last sync.
    pub fn sync(&self) -> Result<Vec<Event>> {
        if !self.shared.poller.is_ready() && self.is_settled() {
            return Ok(Vec::new());
        }
        self.catch_up()?;
        self.take_events()
    }

    /// Returns the panes as of the last events that were taken.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.shared.lock().tracker.snapshot()
    }

    /// Returns the kept proofs, if they can be trusted now.
    ///
    /// This never waits, and makes one system call while nothing has changed.
    pub fn kept_proofs(&self) -> Option<KeptProofs<'_>> {
        let mut state = self.shared.state.try_lock().ok()?;
        (!state.is_closed && state.can_give_kept_proofs()).then_some(KeptProofs(state))
    }

    /// Returns what [`crate::proof::prove`] would give for each pin now. No event is used up.
    pub fn prove_many(&self, pins: &[Pin]) -> Result<Vec<Answer>> {
        proving::prove_many(&self.shared, &self.client, pins)
    }

    /// Closes the watcher, and waits for its background thread to end. Later requests fail.
    pub fn close(&self) {
        self.mark_closed();
        let thread = self.thread.lock().ok().and_then(|mut thread| thread.take());
        thread.into_iter().for_each(|thread| _ = thread.join());
    }

    fn mark_closed(&self) {
        let mut state = self.shared.lock();
        state.is_closed = true;
        state.schedule_wakeups();
    }
}

/// The descriptor is readable when a sync is due.
impl AsFd for Watcher {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.shared.poller.as_fd()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if self.pid == std::process::id() {
            self.mark_closed();
        } else {
            // The thread does not exist in a forked child, so its handle must not be used, not even
            // to detach it.
            std::mem::forget(std::mem::take(&mut self.thread));
        }
    }
}
