//! A watcher's requests to tmux. One thread at a time makes one, and holds no lock meanwhile.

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

/// A thread that waits for its turn lets the host interrupt it this often.
const SLICE: Duration = Duration::from_millis(50);
/// One command may close a terminal and open another. This lets one listing answer both notices.
const GATHERING: Duration = Duration::from_millis(1);

pub(super) type Locked<'a> = MutexGuard<'a, State>;

/// What a watcher's callers share with its own thread.
pub(super) struct Shared {
    pub formats: Formats,
    pub poller: Arc<Poller>,
    pub state: Mutex<State>,
    pub request_ended: Condvar,
}

fn closed() -> Error {
    Error::Invalid("the watcher is closed".into())
}

impl Shared {
    pub fn lock(&self) -> Locked<'_> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Locks the state, unless the watcher is closed.
    pub fn open(&self) -> Result<Locked<'_>> {
        Some(self.lock()).filter(|state| !state.is_closed).ok_or_else(closed)
    }

    /// Returns once the listing with this number, or a later one, has been taken in.
    ///
    /// A listing that times out meanwhile counts too, so that a stalled server costs one timeout.
    pub fn list_up_to<'a>(
        &'a self,
        mut state: Locked<'a>,
        number: u64,
        client: &Client,
    ) -> Result<Locked<'a>> {
        let before = state.finished;
        let has_timed_out = |state: &State| {
            let outage = state.view.latest.outage.as_ref();
            state.finished > before && outage.is_some_and(|it| it.why == Why::Timeout)
        };
        while state.finished < number && !has_timed_out(&state) {
            if state.is_closed {
                return Err(closed());
            }
            if state.is_asking {
                drop(self.request_ended.wait_timeout(state, SLICE));
                (client.settings.interrupt)()?;
            } else {
                self.request(state, Due::Listing, client)?;
            }
            state = self.lock();
        }
        Ok(state)
    }

    /// Makes one request. No other thread may be asking.
    pub fn request(&self, mut state: Locked<'_>, due: Due, client: &Client) -> Result<()> {
        state.begin_request();
        let mut turn = Turn { shared: self, has_finding: false };
        match due {
            Due::Listing => {
                let beginning = state.begin_listing(&client.settings.address);
                let last = state.view.latest.panes.clone();
                state.set_alarms();
                drop(state);
                let reads = if beginning.serves_proofs { hook_queries() } else { Vec::new() };
                let finding = listing::list(client, &self.formats, &reads, last.as_ref())?;
                self.lock().finish_listing(beginning, finding);
            }
            Due::Output(id) => {
                drop(state);
                let pane = pulse_of(client, id)?;
                self.lock().finish_output(pane);
            }
        }
        turn.has_finding = true;
        Ok(())
    }

    /// Makes each request as it falls due, until the watcher is closed. This is its own thread.
    pub fn serve(self: Arc<Self>, settings: Settings) {
        SERVED.set(Arc::downgrade(&self));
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
            if state.is_asking {
                drop(self.request_ended.wait_timeout(state, SLICE));
                continue;
            }
            if !state.is_listing_due() || !pause.is_zero() {
                drop(state);
                std::thread::sleep(GATHERING.max(std::mem::take(&mut pause)));
                state = self.lock();
            }
            if let Some(due) = state.due().filter(|_| !state.is_asking) {
                let start = Instant::now();
                _ = self.request(state, due, &client);
                // However much happens, tmux gets as much time for others as it gives to this.
                if self.lock().due().is_some() {
                    pause = start.elapsed().min(SLICE);
                }
            }
        }
    }
}

/// A thread's turn to ask, which ends however the request does.
struct Turn<'a> {
    shared: &'a Shared,
    has_finding: bool,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        if !self.has_finding {
            state.abandon_request();
        }
        state.is_asking = false;
        state.set_alarms();
        drop(state);
        self.shared.request_ended.notify_all();
    }
}

/// Asks about one pane, with its pulse as its only field. `None` if tmux gives no such pane.
fn pulse_of(client: &Client, id: PaneId) -> Result<Option<Pane>> {
    match client.ask(Scope::One(id), &[pulse::FORMAT.into()], client.deadline()) {
        Ok(mut listing) => Ok(listing.rows.pop().map(|row| Pane { row, origin: listing.origin })),
        Err(Error::Unavailable(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

thread_local! {
    /// The watcher whose own thread this is.
    static SERVED: RefCell<Weak<Shared>> = const { RefCell::new(Weak::new()) };
}

fn end_if_closed() -> fault::Result<()> {
    match SERVED.with_borrow(Weak::upgrade) {
        Some(shared) if !shared.lock().is_closed => Ok(()),
        _ => Err(Fault::Invalid(closed().to_string())),
    }
}
