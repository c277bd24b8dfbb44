//! A watcher's requests to tmux. Only one runs at a time, and no lock is held while it does.

use std::cell::RefCell;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::listing;
use super::proofs::hook_queries;
use super::state::{Due, State};
use crate::fault::{self, Fault, Why};
use crate::identity::Pane;
use crate::os::{Deadline, Poller};
use crate::output::pulse;
use crate::proof::{Client, Error, Formats, Result};
use crate::tmux::rows::Scope;
use crate::tmux::{PaneId, Settings};

/// How often a thread that waits for another's request checks for an interrupt.
const INTERRUPT_CHECK: Duration = Duration::from_millis(50);
/// The background thread's pause between a notice and its listing. One command may close a terminal
/// and open another, and the pause lets one listing cover both notices.
const BATCHING_PAUSE: Duration = Duration::from_millis(1);

pub(super) type Locked<'a> = MutexGuard<'a, State>;

/// The state that a watcher's callers share with its background thread.
pub(super) struct Shared {
    pub formats: Formats,
    pub poller: Arc<Poller>,
    pub state: Mutex<State>,
    pub request_ended: Condvar,
}

fn closed() -> Error {
    Error::Invalid("The watcher is closed. Make a new one with watch().".into())
}

impl Shared {
    pub fn lock(&self) -> Locked<'_> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Locks the state. Fails if the watcher is closed.
    pub fn lock_if_open(&self) -> Result<Locked<'_>> {
        Some(self.lock()).filter(|state| !state.is_closed).ok_or_else(closed)
    }

    /// Waits until the listing with this number, or a later one, has finished.
    ///
    /// This thread makes the listing if no other thread is making a request. Any listing that times
    /// out meanwhile also ends the wait, so that a stalled server costs only one timeout.
    pub fn list_up_to<'a>(
        &'a self,
        mut state: Locked<'a>,
        number: u64,
        client: &Client,
    ) -> Result<Locked<'a>> {
        let before = state.finished;
        let has_timed_out = |state: &State| {
            let outage = state.tracker.latest.outage.as_ref();
            state.finished > before && outage.is_some_and(|it| it.why == Why::Timeout)
        };
        while state.finished < number && !has_timed_out(&state) {
            if state.is_closed {
                return Err(closed());
            }
            if state.is_requesting {
                drop(self.request_ended.wait_timeout(state, INTERRUPT_CHECK));
                (client.settings.interrupt)()?;
            } else {
                self.request(state, Due::Listing, client)?;
            }
            state = self.lock();
        }
        Ok(state)
    }

    /// Makes one request. No other thread's request may be under way.
    pub fn request(&self, mut state: Locked<'_>, due: Due, client: &Client) -> Result<()> {
        state.begin_request();
        let mut active = ActiveRequest { shared: self, has_result: false };
        match due {
            Due::Listing => {
                let start = state.begin_listing(&client.settings.address);
                let last = state.tracker.latest.panes.clone();
                state.schedule_wakeups();
                drop(state);
                let reads = if start.serves_proofs { hook_queries() } else { Vec::new() };
                let result = listing::list(client, &self.formats, &reads, last.as_ref())?;
                self.lock().finish_listing(start, result);
            }
            Due::Output(id) => {
                drop(state);
                let pane = pulse_of(client, id)?;
                self.lock().finish_output(pane);
            }
        }
        active.has_result = true;
        Ok(())
    }

    /// Runs the background thread, which makes each request when it is due, until the watcher
    /// closes.
    pub fn run_thread(self: Arc<Self>, settings: Settings) {
        THIS_WATCHER.set(Arc::downgrade(&self));
        let Ok(client) = Client::new(Settings { interrupt: end_if_closed, ..settings }) else {
            return;
        };
        let mut pause = Duration::ZERO;
        loop {
            let day = Deadline::after(Duration::from_secs(86_400), || Ok(()));
            day.sleep_on(&mut [PollFd::new(&*self.poller, PollFlags::IN)]);
            let mut state = self.lock();
            if state.is_closed {
                return;
            }
            if state.is_requesting {
                drop(self.request_ended.wait_timeout(state, INTERRUPT_CHECK));
                continue;
            }
            if !state.is_listing_due() || !pause.is_zero() {
                drop(state);
                std::thread::sleep(BATCHING_PAUSE.max(std::mem::take(&mut pause)));
                state = self.lock();
            }
            if let Some(due) = state.due().filter(|_| !state.is_requesting) {
                let start = Instant::now();
                _ = self.request(state, due, &client);
                // If more is due already, pause for as long as the request took, up to a limit.
                // That leaves tmux time for its other clients.
                if self.lock().due().is_some() {
                    pause = start.elapsed().min(INTERRUPT_CHECK);
                }
            }
        }
    }
}

/// A request that is under way. Dropping it lets the next one start, however this one has ended.
struct ActiveRequest<'a> {
    shared: &'a Shared,
    has_result: bool,
}

impl Drop for ActiveRequest<'_> {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        if !self.has_result {
            state.abandon_request();
        }
        state.is_requesting = false;
        state.schedule_wakeups();
        drop(state);
        self.shared.request_ended.notify_all();
    }
}

/// Lists one pane, with its pulse as its only field. Returns `None` if it is missing, or in an
/// outage.
fn pulse_of(client: &Client, id: PaneId) -> Result<Option<Pane>> {
    match client.ask(Scope::One(id), &[pulse::FORMAT.into()], client.deadline()) {
        Ok(mut listing) => Ok(listing.rows.pop().map(|row| Pane { row, origin: listing.origin })),
        Err(Error::Unavailable(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

thread_local! {
    /// The watcher whose background thread this is.
    static THIS_WATCHER: RefCell<Weak<Shared>> = const { RefCell::new(Weak::new()) };
}

/// Interrupts the background thread's request once the watcher is closed.
fn end_if_closed() -> fault::Result<()> {
    match THIS_WATCHER.with_borrow(Weak::upgrade) {
        Some(shared) if !shared.lock().is_closed => Ok(()),
        _ => Err(Fault::Invalid(closed().to_string())),
    }
}
