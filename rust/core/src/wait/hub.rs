//! The hub: the background threads that wake all the waits of one process.
//!
//! One thread listens for the kernel's notices. Each server also gets a thread of its own, so that
//! a stalled server delays no other. That thread has two jobs, and does each for many panes in one
//! request:
//!
//! 1. The *periodic check* lists the panes, to find the changes that the kernel does not report.
//! 2. A *sample* reads the screens of the panes that keep printing, for their waits' row filters.
//!
//! The threads end when no wait is left. They only wake waits, and never give one its result: each
//! wait makes its own capture, which proves its pin.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use rustix::event::{PollFd, PollFlags};

use super::filter::{SampleResult, sample};
use super::shared_capture::SharedCapture;
use super::waiter::{FileWaiter, LastCapture, Waiter, Waker, lock};
use crate::fault::Why;
use crate::identity::Server;
use crate::os::{Deadline, WatchId, Writes};
use crate::output::pulse;
use crate::proof::{Client, Result};
use crate::tmux::Settings;

/// The pace of periodic checks: the shortest pause, and the pause as a multiple of the time that
/// the last check took. The second pace applies if any wait on the server gets no notices.
const CHECK_WITH_NOTICES: (Duration, u32) = (Duration::from_millis(250), 200);
const CHECK_WITHOUT_NOTICES: (Duration, u32) = (Duration::from_millis(40), 20);
/// The longest pause between periodic checks, however slow the server is.
const SLOWEST_CHECK: Duration = Duration::from_secs(1);
/// The pace of samples, in the same form as the pace of checks, and their longest pause.
const SAMPLE: (Duration, u32) = (Duration::from_millis(10), 25);
const SLOWEST_SAMPLE: Duration = Duration::from_millis(80);
/// A pane counts as having stopped printing once its screen has not changed for this long.
const QUIET: Duration = Duration::from_millis(250);
/// How far a pane may overdraw its budget of captures.
///
/// Each capture has a cost in time, which moves the pane's `budget_used_until` forward. The next
/// capture must wait until that moment is at most this far ahead. So a pane that floods is captured
/// at a steady rate, while the first output after a quiet spell is captured at once.
pub(super) const BURST: Duration = Duration::from_millis(320);
/// How often the listening thread checks whether any wait is left.
const LINGER: Duration = Duration::from_millis(250);

/// The state that all the waits of one process share. A forked child needs a hub of its own.
pub struct Hub {
    pid: u32,
    writes: OnceLock<Option<Writes>>,
    state: Mutex<Registry>,
    /// Notified when a wait comes to need a sample, to wake the thread of its server.
    sample_wanted: Condvar,
}

#[derive(Default)]
struct Registry {
    waits: HashMap<u64, Waiter>,
    files: HashMap<u64, FileWaiter>,
    /// The capture that the waits on a pane share, by socket and pane id.
    captures: HashMap<(Arc<Path>, String), Weak<SharedCapture>>,
    last_id: u64,
    is_listening: bool,
    /// The sockets of the servers that have a thread.
    served_sockets: HashSet<Arc<Path>>,
}

impl Hub {
    /// Makes a hub. It opens no descriptor and starts no thread until the first wait needs one.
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

    /// Returns the capture that all the waits on this pane share.
    pub(super) fn shared_capture(&self, client: &Client, pane: &str) -> Arc<SharedCapture> {
        let mut state = lock(&self.state);
        state.captures.retain(|_, shared| shared.strong_count() > 0);
        let kept =
            state.captures.entry((client.settings.address.path.clone(), pane.into())).or_default();
        let shared = kept.upgrade().unwrap_or_default();
        *kept = Arc::downgrade(&shared);
        shared
    }

    /// Asks the kernel to report the pane's next write, on behalf of all the waits on that pane.
    ///
    /// Call this before each capture. Returns the current time. The next capture covers every
    /// wake-up before it.
    pub(super) fn arm(&self, id: u64) -> Instant {
        let mut state = lock(&self.state);
        self.watch_once(&mut state, id);
        Instant::now()
    }

    fn watch_once(&self, state: &mut Registry, id: u64) {
        let is_listening = |wait: &Waiter| wait.has_notices && wait.last.wants_output;
        let terminal = state.waits.get(&id).filter(|it| is_listening(it));
        let terminal = terminal.map(|it| it.last.pulse.terminal.clone());
        let Some((writes, terminal)) = self.writes().zip(terminal) else { return };
        let watch = writes.watch_once(&terminal);
        let same_pane = state.waits.values_mut().filter(|it| is_listening(it));
        same_pane
            .filter(|it| it.last.pulse.terminal == terminal)
            .for_each(|it| it.listen_to(watch));
    }

    /// Removes a wait's row filter, so that every write wakes the wait from now on.
    ///
    /// The wait is also woken once now, for any output that the filter has held back.
    pub(super) fn remove_filter(&self, id: u64) {
        if let Some(wait) = lock(&self.state).waits.get_mut(&id)
            && wait.last.filter.take().is_some()
        {
            wait.waker.wake();
        }
    }

    /// Records a wait's latest capture, and charges `cost` to the pane's budget.
    ///
    /// This registers the wait if it is new, and starts the threads that it needs. Returns the time
    /// until which the budget is used up.
    pub(super) fn record_capture(
        self: &Arc<Self>,
        waker: &Arc<Waker>,
        client: &Client,
        server: &Server,
        last: LastCapture,
        cost: Duration,
    ) -> Result<Instant> {
        let (socket, now) = (client.settings.address.path.clone(), last.at);
        let mut state = lock(&self.state);
        let (has_notices, [watch, previous_watch], samples) = match state.waits.get(&waker.id) {
            Some(wait) => (wait.has_notices, [wait.watch, wait.previous_watch], wait.samples),
            None => (server.shares_terminals() && self.writes().is_some(), [None; 2], 0),
        };
        let is_same = |wait: &&mut Waiter| wait.last.row.id == last.row.id && wait.socket == socket;
        let mut same_pane: Vec<_> = state.waits.values_mut().filter(is_same).collect();
        let budget_used_until =
            same_pane.iter().fold(now, |latest, it| latest.max(it.budget_used_until));
        // Cap the overdraft, or many waits that start at once would all be delayed for long.
        let budget_used_until = budget_used_until.min(now + BURST) + cost;
        same_pane.iter_mut().for_each(|wait| wait.budget_used_until = budget_used_until);

        if has_notices {
            self.start_listening(&mut state)?;
        }
        if !state.served_sockets.contains(&socket) {
            let settings = Settings { interrupt: || Ok(()), ..(*client.settings).clone() };
            let (hub, client) = (self.clone(), Client::new(settings)?);
            std::thread::Builder::new()
                .name("paneproof-check".into())
                .spawn(move || hub.run_server_thread(&client))?;
            state.served_sockets.insert(socket.clone());
        }
        // A write was noticed during the capture, and was left for a sample. A wait that now has no
        // filter is not sampled, so wake it. A wait that has a filter always gets one sample after
        // a capture, because more output may still be on its way to tmux.
        if last.filter.is_none() && samples > 0 {
            waker.wake();
        }
        let samples = if last.filter.is_some() { samples.max(1) } else { 0 };
        let (id, waker, filtered_at) = (waker.id, waker.clone(), None);
        let wait = Waiter {
            socket,
            waker,
            last,
            has_notices,
            watch,
            previous_watch,
            budget_used_until,
            samples,
            filtered_at,
        };
        state.waits.insert(id, wait);
        if samples > 0 {
            self.sample_wanted.notify_all();
        }
        Ok(budget_used_until)
    }

    /// Has `waker` woken when one of `paths` changes, or `terminal` closes.
    ///
    /// Returns false if the kernel cannot watch all the paths.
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

    /// Unregisters a wait, and removes the kernel's watches that no other wait uses.
    pub(super) fn unregister(&self, id: u64) {
        // A forked child must do nothing. It may have inherited the lock in a held state, and the
        // kernel's watches still serve its parent.
        if self.pid == std::process::id() {
            let mut state = lock(&self.state);
            let files = state.files.remove(&id);
            self.unwatch_files(&state, files);
            let watch = state.waits.remove(&id).and_then(|wait| wait.watch);
            let unused = watch.filter(|_| state.waits.values().all(|wait| wait.watch != watch));
            self.writes().zip(unused).iter().for_each(|(writes, watch)| writes.unwatch(*watch));
        }
    }

    /// Runs the listening thread, which passes each notice to every wait.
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
                notices.iter().for_each(|notice| wait.handle_notice(notice));
            }
            let already_sampling: HashSet<_> = state
                .waits
                .values()
                .filter(|it| it.samples > 0)
                .map(|it| it.socket.clone())
                .collect();
            let mut must_notify = false;
            for wait in state.waits.values_mut() {
                notices.iter().for_each(|notice| wait.handle_notice(notice));
                must_notify |= wait.samples > 0 && !already_sampling.contains(&wait.socket);
            }
            if must_notify {
                self.sample_wanted.notify_all();
            }
        }
    }

    /// Runs the thread of one server, until a check falls due and no wait on that server is left.
    fn run_server_thread(&self, client: &Client) {
        let socket = &client.settings.address.path;
        let (mut checked, mut sampled) = (PeriodicTask::done_now(), PeriodicTask::done_now());
        let mut state = lock(&self.state);
        loop {
            let waits = || state.waits.values().filter(|wait| wait.socket == *socket);
            let pace = if waits().all(|it| it.has_notices) {
                CHECK_WITH_NOTICES
            } else {
                CHECK_WITHOUT_NOTICES
            };
            let check_in = checked.due_in(pace, SLOWEST_CHECK);
            let needs_sample = waits().any(|wait| wait.samples > 0);
            let sample_in =
                if needs_sample { sampled.due_in(SAMPLE, SLOWEST_SAMPLE) } else { check_in };
            if check_in.is_zero() && waits().next().is_none() {
                state.served_sockets.remove(socket);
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

    /// Makes the periodic check. A timeout wakes no wait, and any other failure wakes them all.
    fn check(&self, client: &Client) {
        let socket = &client.settings.address.path;
        let listing = client.list(&[pulse::FORMAT.into()], client.deadline());
        for wait in lock(&self.state).waits.values_mut().filter(|it| it.socket == *socket) {
            match listing.as_ref().map(|snapshot| snapshot.get(wait.last.row.id)) {
                Ok(Some(pane)) => wait.check(&pane.row, QUIET),
                Err(error) if error.is(Why::Timeout) => {}
                Ok(None) | Err(_) => wait.waker.wake(),
            }
        }
    }

    /// Samples the panes whose waits need it, and wakes each wait whose filter may have a match.
    ///
    /// The hub's lock is released while a matcher runs, because a matcher may need Python's GIL.
    fn sample(&self, client: &Client) {
        let (socket, mut wanted) = (&client.settings.address.path, Vec::new());
        let mut state = lock(&self.state);
        for wait in state.waits.values_mut().filter(|it| it.socket == *socket) {
            let samples = std::mem::take(&mut wait.samples);
            if let Some(filter) = wait.last.filter.clone().filter(|_| samples > 0) {
                wanted.push((wait.waker.id, wait.last.at, wait.last.row.id, filter, samples - 1));
            }
        }
        let one_of_each: HashMap<_, _> = wanted.iter().map(|it| (it.2, it.0)).collect();
        one_of_each.values().for_each(|id| self.watch_once(&mut state, *id));
        drop(state);
        let screens = sample(client, &wanted.iter().map(|it| (it.2, it.3.height())).collect());
        let sampled_at = Instant::now();
        for (id, captured_at, pane, mut filter, samples_left) in wanted {
            let result = screens.get(&pane).map_or(SampleResult::MayMatch, |it| filter.search(it));
            let mut state = lock(&self.state);
            let Some(wait) = state.waits.get_mut(&id) else { continue };
            wait.handle_sample(result, sampled_at);
            if result == SampleResult::Unchanged {
                wait.samples = wait.samples.max(samples_left);
            }
            if wait.last.at == captured_at && wait.last.filter.is_some() {
                wait.last.filter = Some(filter);
            }
        }
    }
}

/// The last run of a repeated task. The pause after a run grows with the time that the run took.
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
