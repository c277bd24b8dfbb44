//! A view of a server that asks tmux only when the kernel says that something may have changed.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::activity::Output;
use super::proofs::Ticket;
use super::proving::{self, Answer};
use super::requests::{Locked, Shared};
use super::state::{Due, State};
use super::view::{Event, View};
use crate::identity::{Pin, Snapshot};
use crate::os::Poller;
use crate::output::pulse;
use crate::proof::{Client, Formats, Result};
use crate::wait::Bell;

/// Follows the server on one socket, through stalls, exits and restarts. Threads may share it.
pub struct Watcher {
    client: Client,
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// A forked child has a copy of this value, but shares its descriptors with the parent.
    pid: u32,
}

/// The kept proofs at a moment when all of the kernel's notices have been read.
pub struct KeptProofs<'a>(Locked<'a>);

impl KeptProofs<'_> {
    /// Whether the proof that came with `ticket` is still true.
    pub fn holds(&self, ticket: Ticket) -> bool {
        self.0.proofs.holds(ticket)
    }

    /// Returns one ticket for all the proofs that hold now, if the kernel reports the end of each.
    pub fn for_all(&self) -> Option<Ticket> {
        self.0.proofs.ticket_for_all()
    }
}

impl Watcher {
    /// Makes a watcher that carries the value of each of `formats`. Nothing is sent yet.
    ///
    /// Its events go on from the panes that are `known`, such as those of a parent before a fork.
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
        let state = Mutex::new(State::new(poller.clone(), refresh, output, View::new(known))?);
        let shared = Arc::new(Shared { formats, poller, state, request_ended: Condvar::new() });
        Ok(Self {
            client: client.clone(),
            shared,
            thread: Mutex::default(),
            pid: std::process::id(),
        })
    }

    /// Starts a thread that makes each request as it falls due, and rings `bell` for events.
    ///
    /// From then on the watcher's descriptor is for that thread alone. Returns false if it had one.
    pub fn work_in_background(&self, bell: &Arc<Bell>) -> Result<bool> {
        let mut state = self.shared.open()?;
        if state.bell.is_some() {
            return Ok(false);
        }
        let (shared, settings) = (self.shared.clone(), self.client.settings().clone());
        let thread = std::thread::Builder::new().name("paneproof-watch".into());
        let thread = thread.spawn(move || shared.serve(settings))?;
        *self.thread.lock().unwrap_or_else(PoisonError::into_inner) = Some(thread);
        state.bell = Some(bell.clone());
        state.set_alarms();
        Ok(true)
    }

    /// Whether a sync would find nothing, for a caller who has just found nothing to wake it:
    /// neither the descriptor nor, once there is a thread, the bell. This never waits.
    pub fn is_settled(&self) -> bool {
        self.shared.state.try_lock().is_ok_and(|state| {
            let has_work = state.is_asking || state.is_listing_due() || state.view.has_news();
            let has_unread_notice = || state.bell.is_some() && self.shared.poller.is_ready();
            state.trusts_notices() && !has_work && !has_unread_notice()
        })
    }

    /// Makes a listing due now, whatever the kernel says. Returns the number that it will have.
    pub fn request_listing(&self) -> Result<u64> {
        let mut state = self.shared.open()?;
        state.list_within(Duration::ZERO);
        Ok(state.begun + 1)
    }

    /// Waits for the listing with this number, and makes it unless another thread does.
    pub fn await_listing(&self, number: u64) -> Result<()> {
        self.shared.list_up_to(self.shared.open()?, number, &self.client).map(drop)
    }

    /// Waits until the watcher knows of all that the kernel has reported so far.
    ///
    /// Where the kernel reports nothing, and during an outage, that takes a listing each time.
    pub fn catch_up(&self) -> Result<()> {
        let mut state = self.shared.open()?;
        let mut due =
            state.due().or((!state.trusts_notices() && !state.is_asking).then_some(Due::Listing));
        if let Some(output @ Due::Output(_)) = due.filter(|_| !state.is_asking) {
            self.shared.request(state, output, &self.client)?;
            state = self.shared.open()?;
            due = state.is_listing_due().then_some(Due::Listing);
        }
        let number = state.begun + u64::from(due.is_some());
        self.shared.list_up_to(state, number, &self.client).map(drop)
    }

    /// Returns the events that the watcher knows of, and that no call has returned yet.
    pub fn take_events(&self) -> Result<Vec<Event>> {
        Ok(self.shared.open()?.take_events())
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
        self.shared.lock().view.snapshot()
    }

    /// Returns the kept proofs, if they can be trusted now. This never waits, and is one system
    /// call while nothing has changed.
    pub fn kept_proofs(&self) -> Option<KeptProofs<'_>> {
        let mut state = self.shared.state.try_lock().ok()?;
        (!state.is_closed && state.can_give_kept_proofs()).then_some(KeptProofs(state))
    }

    /// Returns what [`crate::proof::prove`] would give for each pin now. It takes no event.
    pub fn prove_many(&self, pins: &[Pin]) -> Result<Vec<Answer>> {
        proving::prove_many(&self.shared, &self.client, pins)
    }

    /// Makes every later call fail, and waits for the watcher's own thread to end.
    pub fn close(&self) {
        self.end();
        let thread = self.thread.lock().ok().and_then(|mut thread| thread.take());
        thread.into_iter().for_each(|thread| _ = thread.join());
    }

    fn end(&self) {
        let mut state = self.shared.lock();
        state.is_closed = true;
        state.set_alarms();
    }
}

/// Readable when a sync is due.
impl AsFd for Watcher {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.shared.poller.as_fd()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if self.pid == std::process::id() {
            self.end();
        } else {
            // The thread does not exist here, so its handle must not be used even to detach it.
            std::mem::forget(std::mem::take(&mut self.thread));
        }
    }
}
