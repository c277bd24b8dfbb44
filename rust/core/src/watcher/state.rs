//! A watcher's state, and the rules for when its next request is due. Nothing here waits.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::activity::{Activity, Output, PAUSE};
use super::late_key;
use super::listing::ListingResult;
use super::proofs::Proofs;
use super::tracker::{ChangeTracker, Event};
use crate::identity::side_file::SideFile;
use crate::identity::{Pane, Server};
use crate::os::{self, Poller, Trip, Tripwires};
use crate::proof::Result;
use crate::tmux::rows::State as PaneState;
use crate::tmux::{Address, PaneId};
use crate::wait::WakeupPipe;

/// How late a refresh may begin, before the kept proofs expire.
const LATENESS: Duration = Duration::from_millis(50);

/// A request that is due.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Due {
    Listing,
    /// This pane has been written to, and nothing else has happened.
    Output(PaneId),
}

/// What was true when a listing began.
pub(super) struct ListingStart {
    number: u64,
    at: Instant,
    newest_pid: Option<u32>,
    /// Whether proofs may rest on this listing: it also reads the hooks, and the kernel reports
    /// claims.
    pub serves_proofs: bool,
}

pub(super) struct State {
    pub tracker: ChangeTracker,
    pub proofs: Proofs,
    pub tripwires: Tripwires,
    /// The descriptor that is readable when there is a notice to read, or a request is due.
    poller: Arc<Poller>,
    /// Wakes the caller when there are changes to report. It is set once there is a background
    /// thread.
    pub wakeup_pipe: Option<Arc<WakeupPipe>>,
    activity: Option<Activity>,
    /// The panes with reported writes that a request has set out to cover, and has not covered yet.
    asked_about: HashSet<PaneId>,
    refresh: Duration,
    listing_due: Instant,
    /// The server that the tripwires follow, and whether the kernel reports its terminals.
    followed: Option<(Server, bool)>,
    /// Handles on the processes that outlive their terminals. Nothing else would report their end.
    lingering: Vec<(u32, Option<OwnedFd>)>,
    /// Whether the caller has ever asked this watcher for a proof.
    wants_proofs: bool,
    /// When the kept proofs expire. `None` while a listing that began in time is under way.
    proofs_expire: Option<Instant>,
    /// The numbers of the last listing that began, and of the last that ended with a result.
    pub begun: u64,
    pub finished: u64,
    /// Whether a thread is making a request. Other threads must wait until it has ended.
    pub is_requesting: bool,
    pub is_closed: bool,
}

impl State {
    pub fn new(
        poller: Arc<Poller>,
        refresh: Duration,
        output: Output,
        tracker: ChangeTracker,
    ) -> Result<Self> {
        let (tripwires, now) = (Tripwires::new()?, Instant::now());
        poller.add(tripwires.as_fd())?;
        poller.set_timer(Duration::ZERO);
        Ok(Self {
            tracker,
            proofs: Proofs::default(),
            tripwires,
            poller,
            wakeup_pipe: None,
            activity: Activity::new(output),
            asked_about: HashSet::default(),
            refresh,
            listing_due: now,
            followed: None,
            lingering: Vec::new(),
            wants_proofs: false,
            proofs_expire: Some(now),
            begun: 0,
            finished: 0,
            is_requesting: false,
            is_closed: false,
        })
    }

    /// Whether the server answered last time, and the kernel reports its terminals.
    pub fn trusts_notices(&self) -> bool {
        self.tracker.latest.outage.is_none() && self.followed.is_some_and(|(_, reports)| reports)
    }

    /// Reads the kernel's notices, drops the proofs that they outdate, and schedules a listing if
    /// needed.
    pub fn read_notices(&mut self) {
        let mut needs_listing = false;
        for trip in self.tripwires.take() {
            let trip = match (trip, self.followed) {
                (Trip::Ended(pid), Some((server, _))) if pid == server.pid => Trip::Anything,
                (trip, _) => trip,
            };
            self.proofs.handle_notice(&trip, self.begun);
            needs_listing |= match &trip {
                Trip::File(name) => SideFile::claimed_pane(name).is_some(),
                // The end of any other process closes its terminal a moment later.
                Trip::Ended(pid) => self.lingering.iter().any(|(other, _)| other == pid),
                Trip::TerminalOpened | Trip::TerminalClosed(_) | Trip::Anything => true,
            };
        }
        if needs_listing {
            self.list_within(Duration::ZERO);
        }
    }

    /// Makes a listing due after `delay` at the latest.
    pub fn list_within(&mut self, delay: Duration) {
        self.listing_due = self.listing_due.min(Instant::now() + delay);
        self.schedule_wakeups();
    }

    pub fn is_listing_due(&self) -> bool {
        Instant::now() >= self.listing_due
    }

    /// Returns the request that is due now.
    pub fn due(&mut self) -> Option<Due> {
        self.read_notices();
        if self.is_listing_due() {
            return Some(Due::Listing);
        }
        match self.activity.as_mut()?.noticed() {
            [] => None,
            [id] => Some(Due::Output(*id)),
            _ => Some(Due::Listing),
        }
    }

    /// Makes each listing from now on one that proofs can rest on.
    pub fn want_proofs(&mut self) {
        if !std::mem::replace(&mut self.wants_proofs, true) {
            self.proofs_expire = Some(Instant::now());
        }
    }

    /// Whether the last listing is too old for proofs, even if the kernel has reported nothing.
    pub fn have_proofs_expired(&self) -> bool {
        self.proofs_expire.is_some_and(|time| Instant::now() >= time)
    }

    /// Reads the notices, and returns whether the kept proofs that are left can be trusted.
    pub fn can_give_kept_proofs(&mut self) -> bool {
        self.read_notices();
        if self.proofs.may_have_forked() {
            if self.proofs.has_fresh_fork() {
                return false;
            }
            // The new process may have closed its copy of a terminal only just now.
            self.read_notices();
        }
        !self.have_proofs_expired()
    }

    /// Records that this thread is making a request.
    pub fn begin_request(&mut self) {
        self.is_requesting = true;
        self.asked_about.extend(self.activity.iter_mut().flat_map(Activity::begin_request));
    }

    /// Starts a listing. Any change from now on shows in that listing, or causes a new notice.
    pub fn begin_listing(&mut self, address: &Address) -> ListingStart {
        let directory = self.wants_proofs.then(|| address.directory());
        let sees_socket = self.tripwires.on_socket(address.path(), directory.as_deref());
        let newest_pid = self.wants_proofs.then(os::newest_pid).flatten();
        self.read_notices();
        let at = Instant::now();
        self.proofs_expire = self.proofs_expire.filter(|time| at >= *time);
        (self.listing_due, self.begun) = (at + self.refresh, self.begun + 1);
        ListingStart { number: self.begun, at, newest_pid, serves_proofs: sees_socket }
    }

    /// Records what a listing found.
    pub fn finish_listing(&mut self, start: ListingStart, mut result: ListingResult) {
        if let Ok(snapshot) = &result.answer {
            self.follow(snapshot.origin.server);
        }
        let has_notices = self.followed.is_some_and(|(_, reports)| reports);
        let is_first = self.tracker.latest.panes.is_none();
        let written = match (&mut self.activity, &mut result.answer) {
            (Some(activity), Ok(snapshot)) => {
                let noticed = std::mem::take(&mut self.asked_about);
                activity.take_pulses(snapshot, &noticed, has_notices, is_first)
            }
            _ => Vec::new(),
        };
        let hooks = std::mem::take(&mut result.printed);
        self.tracker.record_listing(result);
        self.record_output(written);

        let is_vouched_for =
            start.serves_proofs && self.trusts_notices() && self.tripwires.reports_server();
        let listing = self.tracker.latest.panes.as_ref().filter(|_| is_vouched_for);
        self.proofs.set_basis(listing, &hooks, start.number, start.newest_pid);
        let next = (start.at + self.refresh).max(Instant::now());
        (self.proofs_expire, self.finished) = (Some(next + LATENESS), start.number);
        self.watch_lingering();
    }

    /// Makes a listing due now, because a request was interrupted before it had a result.
    pub fn abandon_request(&mut self) {
        self.proofs_expire.get_or_insert_with(Instant::now);
        self.list_within(Duration::ZERO);
    }

    /// Records the answer about one pane that was written to. A surprise makes a full listing due.
    pub fn finish_output(&mut self, answer: Option<Pane>) {
        let is_as_listed = |pane: &Pane| {
            let listed = self.tracker.latest.panes.as_ref().and_then(|it| it.get(pane.row.id));
            listed.is_some_and(|it| (it.row.pid, it.row.state) == (pane.row.pid, pane.row.state))
        };
        match answer.filter(is_as_listed).zip(self.activity.as_mut()) {
            Some((mut pane, activity)) => {
                let has_written = self.asked_about.remove(&pane.row.id);
                activity.take_pulse(&mut pane, has_written);
                self.record_output(vec![pane.row.id]);
                // Another pane may have written just as the request began.
                if !self.asked_about.is_empty() {
                    self.list_within(Duration::ZERO);
                }
            }
            None => self.list_within(Duration::ZERO),
        }
    }

    fn record_output(&mut self, written: Vec<PaneId>) {
        let Some(activity) = &mut self.activity else { return };
        if activity.needs_pause_after(!written.is_empty()) {
            self.listing_due = self.listing_due.min(Instant::now() + PAUSE);
        }
        self.tracker.record_output(written);
    }

    /// Returns the events since the last call.
    pub fn take_events(&mut self) -> Vec<Event> {
        if !self.tracker.has_changes() {
            return Vec::new();
        }
        let mut events = self.tracker.take_events();
        events.retain_mut(late_key::reconcile);
        self.schedule_wakeups();
        events
    }

    /// Sets the timer, and wakes the caller if it has something to collect. Call this after each
    /// change.
    pub fn schedule_wakeups(&mut self) {
        let has_changes = self.tracker.has_changes();
        // Further writes need not wake anybody while some output is still to be reported.
        let wants_output = !self.tracker.has_output() && self.tracker.latest.outage.is_none();
        let has_noticed =
            self.activity.as_mut().is_some_and(|it| it.listen(&self.poller, wants_output));
        let is_now = self.is_closed || has_noticed || (has_changes && self.wakeup_pipe.is_none());
        let delay = self.listing_due.saturating_duration_since(Instant::now());
        self.poller.set_timer(if is_now { Duration::ZERO } else { delay });
        if let Some(wakeup_pipe) = self.wakeup_pipe.as_ref().filter(|_| has_changes) {
            wakeup_pipe.wake(0);
        }
    }

    fn follow(&mut self, server: Server) {
        if self.followed.is_none_or(|(old, _)| old != server) {
            let own = server.visible().map(|it| it.own);
            let reports = own.is_some_and(|it| self.tripwires.on_server(it.pid, it.birth));
            self.followed = Some((server, reports));
        }
    }

    fn watch_lingering(&mut self) {
        let panes = self.tracker.latest.panes.iter().flat_map(|snapshot| snapshot.panes());
        let closed = panes.filter(|it| it.row.state == PaneState::Closed && self.trusts_notices());
        let processes = Vec::from_iter(closed.filter_map(|pane| pane.process().ok()?));
        self.lingering =
            processes.iter().map(|it| (it.pid, self.tripwires.on_end(it.pid, it.birth))).collect();
        if processes.iter().any(|process| process.has_ended()) {
            self.listing_due = Instant::now();
        }
    }
}
