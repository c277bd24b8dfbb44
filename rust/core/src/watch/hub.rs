//! The hub that wakes all of a process's waits.
//!
//! One thread listens for the kernel's notices. One more for each server makes the slow check, a
//! single listing for all its panes, so that a stalled server delays no other. Both end when nobody
//! waits. They only ever say "look again": each wait proves its own pin.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use rustix::event::{PollFd, PollFlags};

use super::bell::Bell;
use super::pulse::{self, Pulse};
use crate::fault::Why;
use crate::identity::Pane;
use crate::os::{Deadline, Notice, WatchId, Writes};
use crate::proof::{Client, Result};
use crate::tmux::Settings;
use crate::tmux::rows::Row;

/// The least time between slow checks, and that time in multiples of what the last one took.
const CHECK_WITH_NOTICES: (Duration, u32) = (Duration::from_millis(250), 200);
const CHECK_WITHOUT: (Duration, u32) = (Duration::from_millis(40), 20);
/// A slow server does not stretch the time between checks beyond this.
const SLOWEST_CHECK: Duration = Duration::from_secs(1);
const LINGER: Duration = Duration::from_millis(250);

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Shared by the waits of one process. A forked child needs its own.
pub struct Hub {
    pid: u32,
    writes: OnceLock<Option<Writes>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waits: HashMap<u64, Wait>,
    last_id: u64,
    is_listening: bool,
    /// The sockets of the servers that have a thread.
    checked: HashSet<Arc<Path>>,
}

/// What one wait saw last.
struct Wait {
    socket: Arc<Path>,
    row: Row,
    pulse: Pulse,
    wants_output: bool,
    /// The kernel can report its terminal.
    has_notices: bool,
    watch: Option<WatchId>,
    alarm: Arc<Alarm>,
    /// Until when earlier looks at this pane have used up its share. All its waits have the same.
    spent_until: Instant,
}

/// Wakes one wait.
#[derive(Default)]
pub(super) struct Alarm {
    pub is_rung: Mutex<bool>,
    pub ringing: Condvar,
    pub bell: Option<Arc<Bell>>,
}

impl Alarm {
    fn ring(&self, id: u64) {
        let mut is_rung = lock(&self.is_rung);
        if !*is_rung {
            *is_rung = self.bell.as_ref().is_none_or(|bell| bell.ring(id));
            drop(is_rung);
            self.ringing.notify_all();
        }
    }
}

impl Hub {
    /// It opens nothing until the first wait.
    pub fn new() -> Arc<Self> {
        Arc::new(Self { pid: std::process::id(), writes: OnceLock::new(), state: Mutex::default() })
    }

    fn writes(&self) -> Option<&Writes> {
        self.writes.get_or_init(|| Writes::new().ok()).as_ref()
    }

    pub(super) fn next_id(&self) -> u64 {
        let mut state = lock(&self.state);
        state.last_id += 1;
        state.last_id
    }

    /// Asks for a notice of the pane's next write. Call this before each look.
    pub(super) fn arm(&self, id: u64) {
        let mut state = lock(&self.state);
        if let Some(wait) = state.waits.get_mut(&id).filter(|it| it.has_notices && it.wants_output)
        {
            wait.watch = self.writes().and_then(|writes| writes.watch_once(&wait.pulse.terminal));
        }
    }

    /// Keeps what a wait has just seen at `cost`. Returns until when its pane's share is used up.
    pub(super) fn note(
        self: &Arc<Self>,
        (id, alarm): (u64, &Arc<Alarm>),
        client: &Client,
        (pane, pulse): (&Pane, Pulse),
        wants_output: bool,
        cost: Duration,
    ) -> Result<Instant> {
        let (socket, now) = (client.settings.address.path.clone(), Instant::now());
        let mut state = lock(&self.state);
        let (has_notices, watch) = match state.waits.get(&id) {
            Some(wait) => (wait.has_notices, wait.watch),
            None => (pane.origin.server.shares_terminals() && self.writes().is_some(), None),
        };
        let is_same = |wait: &&mut Wait| wait.row.id == pane.row.id && wait.socket == socket;
        let mut fellows: Vec<_> = state.waits.values_mut().filter(is_same).collect();
        let spent_until = fellows.iter().fold(now, |latest, it| latest.max(it.spent_until)) + cost;
        fellows.iter_mut().for_each(|wait| wait.spent_until = spent_until);

        if has_notices && !state.is_listening {
            let (hub, closings) = (self.clone(), self.writes().and_then(Writes::watch_closings));
            std::thread::Builder::new()
                .name("paneproof-hub".into())
                .spawn(move || hub.listen(closings))?;
            state.is_listening = true;
        }
        if !state.checked.contains(&socket) {
            let quiet = Settings { interrupt: || Ok(()), ..(*client.settings).clone() };
            let (hub, client) = (self.clone(), Client::new(quiet)?);
            std::thread::Builder::new()
                .name("paneproof-check".into())
                .spawn(move || hub.check(&client))?;
            state.checked.insert(socket.clone());
        }
        let (row, alarm) = (pane.row.clone(), alarm.clone());
        let wait =
            Wait { socket, row, pulse, wants_output, has_notices, watch, alarm, spent_until };
        state.waits.insert(id, wait);
        Ok(spent_until)
    }

    pub(super) fn leave(&self, id: u64) {
        // A forked child may find the lock held, and shares the parent's watches.
        if self.pid == std::process::id() {
            let mut state = lock(&self.state);
            let watch = state.waits.remove(&id).and_then(|wait| wait.watch);
            let unused = watch.filter(|_| state.waits.values().all(|wait| wait.watch != watch));
            self.writes().zip(unused).iter().for_each(|(writes, watch)| writes.unwatch(*watch));
        }
    }

    fn listen(&self, closings: Option<WatchId>) {
        let Some(writes) = self.writes() else { return };
        loop {
            _ = Deadline::after(LINGER, || Ok(()))
                .sleep_on(&mut [PollFd::new(writes, PollFlags::IN)]);
            let notices = writes.drain();
            let mut state = lock(&self.state);
            if notices.is_empty() && state.waits.is_empty() {
                closings.iter().for_each(|closings| writes.unwatch(*closings));
                state.is_listening = false;
                return;
            }
            for (id, wait) in &mut state.waits {
                let is_meant = |notice: &Notice| match notice {
                    Notice::Wrote(watch) => wait.watch == Some(*watch),
                    Notice::Closed(terminal) => {
                        wait.has_notices && wait.pulse.terminal == *terminal
                    }
                    Notice::Overflow => true,
                };
                if notices.iter().any(is_meant) {
                    wait.alarm.ring(*id);
                }
            }
        }
    }

    fn check(&self, client: &Client) {
        let (socket, mut cost) = (&client.settings.address.path, Duration::ZERO);
        loop {
            let is_blind = |wait: &Wait| wait.socket == *socket && !wait.has_notices;
            let is_blind = lock(&self.state).waits.values().any(is_blind);
            let (least, times) = if is_blind { CHECK_WITHOUT } else { CHECK_WITH_NOTICES };
            std::thread::sleep((cost * times).clamp(least, SLOWEST_CHECK));
            {
                let mut state = lock(&self.state);
                if state.waits.values().all(|wait| wait.socket != *socket) {
                    state.checked.remove(socket);
                    return;
                }
            }
            let start = Instant::now();
            let listing = client.list(&[pulse::FORMAT.into()], client.deadline());
            cost = start.elapsed();
            for (id, wait) in lock(&self.state).waits.iter().filter(|it| it.1.socket == *socket) {
                let is_due = match &listing {
                    Ok(snapshot) => {
                        snapshot.get(wait.row.id).is_none_or(|it| wait.differs_from(&it.row))
                    }
                    Err(error) => !error.is(Why::Timeout),
                };
                if is_due {
                    wait.alarm.ring(*id);
                }
            }
        }
    }
}

impl Wait {
    fn differs_from(&self, row: &Row) -> bool {
        let may_have_output = |pulse: Pulse| {
            pulse.may_differ_from(&self.pulse) || (pulse.is_fresh && !self.has_notices)
        };
        (row.pid, row.state, &row.owner) != (self.row.pid, self.row.state, &self.row.owner)
            || (self.wants_output && Pulse::parse(&row.fields[0]).is_none_or(may_have_output))
    }
}
