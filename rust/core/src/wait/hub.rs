//! The hub that wakes all of a process's waits.
//!
//! One thread listens for the kernel's notices. One more for each server asks about all its panes
//! at once, so that a stalled server delays no other: it samples those that keep printing, and
//! makes the slow check. Both end when nobody waits. They only ever say "look again": each wait
//! proves its own pin.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use rustix::event::{PollFd, PollFlags};

use super::latest::Latest;
use super::sieve::{Finding, sample};
use super::waiter::{FileWaiter, Seen, Waiter, Waker, lock};
use crate::fault::Why;
use crate::identity::Server;
use crate::os::{Deadline, WatchId, Writes};
use crate::output::pulse;
use crate::proof::{Client, Result};
use crate::tmux::Settings;

/// The least time between slow checks, and that time in multiples of what the last one took.
const CHECK_WITH_NOTICES: (Duration, u32) = (Duration::from_millis(250), 200);
const CHECK_WITHOUT: (Duration, u32) = (Duration::from_millis(40), 20);
/// A slow server does not stretch the time between checks beyond this.
const SLOWEST_CHECK: Duration = Duration::from_secs(1);
/// The same for samples, and the longest time between them.
const SAMPLE: (Duration, u32) = (Duration::from_millis(10), 25);
const SLOWEST_SAMPLE: Duration = Duration::from_millis(80);
/// A pane whose screen has not changed for this long has stopped printing.
const LULL: Duration = Duration::from_millis(250);
/// How far ahead a pane's time may be used, so that an answer after a silence is seen at once.
pub(super) const BURST: Duration = Duration::from_millis(320);
const LINGER: Duration = Duration::from_millis(250);

/// Shared by the waits of one process. A forked child needs its own.
pub struct Hub {
    pid: u32,
    writes: OnceLock<Option<Writes>>,
    state: Mutex<Registry>,
    /// Notified when a wait is owed a sample, and none was before.
    sample_wanted: Condvar,
}

#[derive(Default)]
struct Registry {
    waits: HashMap<u64, Waiter>,
    files: HashMap<u64, FileWaiter>,
    looks: HashMap<(Arc<Path>, String), Weak<Latest>>,
    last_id: u64,
    is_listening: bool,
    /// The sockets of the servers that have a thread.
    checked: HashSet<Arc<Path>>,
}

impl Hub {
    /// It opens nothing until the first wait.
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            pid: std::process::id(),
            writes: OnceLock::new(),
            state: Mutex::default(),
            sample_wanted: Condvar::new(),
        })
    }

    fn writes(&self) -> Option<&Writes> {
        self.writes.get_or_init(|| Writes::new().ok()).as_ref()
    }

    pub(super) fn next_id(&self) -> u64 {
        let mut state = lock(&self.state);
        state.last_id += 1;
        state.last_id
    }

    /// What the waits on this pane share.
    pub(super) fn latest(&self, client: &Client, pane: &str) -> Arc<Latest> {
        let mut state = lock(&self.state);
        state.looks.retain(|_, latest| latest.strong_count() > 0);
        let kept =
            state.looks.entry((client.settings.address.path.clone(), pane.into())).or_default();
        let latest = kept.upgrade().unwrap_or_default();
        *kept = Arc::downgrade(&latest);
        latest
    }

    /// Asks for a notice of the pane's next write, for all its waits. Call this before each look.
    /// Returns the current time. The next look covers every wake-up before it.
    pub(super) fn arm(&self, id: u64) -> Instant {
        let mut state = lock(&self.state);
        self.watch_once(&mut state, id);
        Instant::now()
    }

    fn watch_once(&self, state: &mut Registry, id: u64) {
        let is_listening = |wait: &Waiter| wait.has_notices && wait.seen.wants_output;
        let terminal = state.waits.get(&id).filter(|it| is_listening(it));
        let terminal = terminal.map(|it| it.seen.pulse.terminal.clone());
        let Some((writes, terminal)) = self.writes().zip(terminal) else { return };
        let watch = writes.watch_once(&terminal);
        let fellows = state.waits.values_mut().filter(|it| is_listening(it));
        fellows.filter(|it| it.seen.pulse.terminal == terminal).for_each(|it| it.listen_to(watch));
    }

    /// Wakes a wait for every write from now on, and once for what may have been kept from it.
    pub(super) fn stop_sifting(&self, id: u64) {
        if let Some(wait) = lock(&self.state).waits.get_mut(&id)
            && wait.seen.sieve.take().is_some()
        {
            wait.waker.wake();
        }
    }

    /// Keeps what a wait has just seen at `cost`. Returns until when its pane's share is used up.
    pub(super) fn note(
        self: &Arc<Self>,
        waker: &Arc<Waker>,
        client: &Client,
        server: &Server,
        seen: Seen,
        cost: Duration,
    ) -> Result<Instant> {
        let (socket, now) = (client.settings.address.path.clone(), seen.at);
        let mut state = lock(&self.state);
        let (has_notices, [watch, spent_watch], samples) = match state.waits.get(&waker.id) {
            Some(wait) => (wait.has_notices, [wait.watch, wait.spent_watch], wait.samples),
            None => (server.shares_terminals() && self.writes().is_some(), [None; 2], 0),
        };
        let is_same = |wait: &&mut Waiter| wait.seen.row.id == seen.row.id && wait.socket == socket;
        let mut fellows: Vec<_> = state.waits.values_mut().filter(is_same).collect();
        let spent_until = fellows.iter().fold(now, |latest, it| latest.max(it.spent_until));
        // Many waits that start at once must not leave each other a debt.
        let spent_until = spent_until.min(now + BURST) + cost;
        fellows.iter_mut().for_each(|wait| wait.spent_until = spent_until);

        if has_notices {
            self.start_listening(&mut state)?;
        }
        if !state.checked.contains(&socket) {
            let quiet = Settings { interrupt: || Ok(()), ..(*client.settings).clone() };
            let (hub, client) = (self.clone(), Client::new(quiet)?);
            std::thread::Builder::new()
                .name("paneproof-check".into())
                .spawn(move || hub.serve(&client))?;
            state.checked.insert(socket.clone());
        }
        // A burst may still be on its way to tmux, so a sample follows a look. With no sieve,
        // a write that came during the look gets another look.
        if seen.sieve.is_none() && samples > 0 {
            waker.wake();
        }
        let samples = if seen.sieve.is_some() { samples.max(1) } else { 0 };
        let (id, waker, sifted_at) = (waker.id, waker.clone(), None);
        let wait = Waiter {
            socket,
            waker,
            seen,
            has_notices,
            watch,
            spent_watch,
            spent_until,
            samples,
            sifted_at,
        };
        state.waits.insert(id, wait);
        if samples > 0 {
            self.sample_wanted.notify_all();
        }
        Ok(spent_until)
    }

    /// Wakes `waker` when one of `paths` changes. False if the kernel will not report them all.
    pub(super) fn watch_files(
        self: &Arc<Self>,
        waker: &Arc<Waker>,
        paths: &[impl AsRef<Path>],
        terminal: Option<&Path>,
    ) -> Result<bool> {
        let Some(writes) = self.writes() else { return Ok(false) };
        let mut state = lock(&self.state);
        let watches: Vec<_> =
            paths.iter().filter_map(|it| writes.watch_file(it.as_ref())).collect();
        let has_all = watches.len() == paths.len();
        let wait = FileWaiter { waker: waker.clone(), watches, terminal: terminal.map(Into::into) };
        let old = state.files.insert(waker.id, wait);
        self.unwatch_files(&state, old);
        self.start_listening(&mut state)?;
        Ok(has_all)
    }

    fn unwatch_files(&self, state: &Registry, old: Option<FileWaiter>) {
        for watch in old.into_iter().flat_map(|old| old.watches) {
            if state.files.values().all(|wait| !wait.watches.contains(&watch)) {
                self.writes().iter().for_each(|writes| writes.unwatch(watch));
            }
        }
    }

    fn start_listening(self: &Arc<Self>, state: &mut Registry) -> Result<()> {
        if !state.is_listening {
            let (hub, closings) = (self.clone(), self.writes().and_then(Writes::watch_closings));
            std::thread::Builder::new()
                .name("paneproof-hub".into())
                .spawn(move || hub.listen(closings))?;
            state.is_listening = true;
        }
        Ok(())
    }

    pub(super) fn leave(&self, id: u64) {
        // A forked child may find the lock held, and shares the parent's watches.
        if self.pid == std::process::id() {
            let mut state = lock(&self.state);
            let files = state.files.remove(&id);
            self.unwatch_files(&state, files);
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
            if notices.is_empty() && state.waits.is_empty() && state.files.is_empty() {
                closings.iter().for_each(|closings| writes.unwatch(*closings));
                state.is_listening = false;
                return;
            }
            for wait in state.files.values() {
                notices.iter().for_each(|notice| wait.hear(notice));
            }
            let was_owed: HashSet<_> = state
                .waits
                .values()
                .filter(|it| it.samples > 0)
                .map(|it| it.socket.clone())
                .collect();
            let mut is_newly_owed = false;
            for wait in state.waits.values_mut() {
                notices.iter().for_each(|notice| wait.hear(notice));
                is_newly_owed |= wait.samples > 0 && !was_owed.contains(&wait.socket);
            }
            if is_newly_owed {
                self.sample_wanted.notify_all();
            }
        }
    }

    /// The thread of one server.
    fn serve(&self, client: &Client) {
        let socket = &client.settings.address.path;
        let (mut checked, mut sampled) = (PeriodicTask::done_now(), PeriodicTask::done_now());
        let mut state = lock(&self.state);
        loop {
            let waits = || state.waits.values().filter(|wait| wait.socket == *socket);
            let pace =
                if waits().all(|it| it.has_notices) { CHECK_WITH_NOTICES } else { CHECK_WITHOUT };
            let check_in = checked.due_in(pace, SLOWEST_CHECK);
            let is_owed = waits().any(|wait| wait.samples > 0);
            let sample_in = if is_owed { sampled.due_in(SAMPLE, SLOWEST_SAMPLE) } else { check_in };
            if check_in.is_zero() && waits().next().is_none() {
                state.checked.remove(socket);
                return;
            }
            if !check_in.min(sample_in).is_zero() {
                let woken = self.sample_wanted.wait_timeout(state, check_in.min(sample_in));
                state = woken.unwrap_or_else(PoisonError::into_inner).0;
                continue;
            }
            drop(state);
            if check_in.is_zero() {
                checked = PeriodicTask::of(|| self.check(client));
            } else {
                sampled = PeriodicTask::of(|| self.sample(client));
            }
            state = lock(&self.state);
        }
    }

    fn check(&self, client: &Client) {
        let socket = &client.settings.address.path;
        let listing = client.list(&[pulse::FORMAT.into()], client.deadline());
        for wait in lock(&self.state).waits.values_mut().filter(|it| it.socket == *socket) {
            match listing.as_ref().map(|snapshot| snapshot.get(wait.seen.row.id)) {
                Ok(Some(pane)) => wait.check(&pane.row, LULL),
                Err(error) if error.is(Why::Timeout) => {}
                Ok(None) | Err(_) => wait.waker.wake(),
            }
        }
    }

    /// A matcher may need the host's own lock, so it runs without ours.
    fn sample(&self, client: &Client) {
        let (socket, mut owed) = (&client.settings.address.path, Vec::new());
        let mut state = lock(&self.state);
        for wait in state.waits.values_mut().filter(|it| it.socket == *socket) {
            let samples = std::mem::take(&mut wait.samples);
            if let Some(sieve) = wait.seen.sieve.clone().filter(|_| samples > 0) {
                owed.push((wait.waker.id, wait.seen.at, wait.seen.row.id, sieve, samples - 1));
            }
        }
        let one_of_each: HashMap<_, _> = owed.iter().map(|it| (it.2, it.0)).collect();
        one_of_each.values().for_each(|id| self.watch_once(&mut state, *id));
        drop(state);
        let screens = sample(client, &owed.iter().map(|it| (it.2, it.3.height())).collect());
        let sampled_at = Instant::now();
        for (id, seen_at, pane, mut sieve, samples_left) in owed {
            let finding = screens.get(&pane).map_or(Finding::WorthALook, |it| sieve.sift(it));
            let mut state = lock(&self.state);
            let Some(wait) = state.waits.get_mut(&id) else { continue };
            wait.take_finding(finding, sampled_at);
            if finding == Finding::Unchanged {
                wait.samples = wait.samples.max(samples_left);
            }
            if wait.seen.at == seen_at && wait.seen.sieve.is_some() {
                wait.seen.sieve = Some(sieve);
            }
        }
    }
}

/// Work that is repeated, and kept to a small share of the time.
struct PeriodicTask {
    ended: Instant,
    cost: Duration,
}

impl PeriodicTask {
    fn done_now() -> Self {
        Self::of(|| {})
    }

    fn of(work: impl FnOnce()) -> Self {
        let start = Instant::now();
        work();
        Self { ended: Instant::now(), cost: start.elapsed() }
    }

    fn due_in(&self, (least, times): (Duration, u32), most: Duration) -> Duration {
        (self.cost * times).clamp(least, most).saturating_sub(self.ended.elapsed())
    }
}
