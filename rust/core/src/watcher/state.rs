//! All that a watcher knows, and when its next request to tmux is due. Nothing here waits.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::activity::{Activity, Output, PAUSE};
use super::listing::Finding;
use super::proofs::Proofs;
use super::view::{Event, View};
use crate::identity::side_file::SideFile;
use crate::identity::{Pane, Server};
use crate::os::{self, Poller, Trip, Tripwires};
use crate::proof::Result;
use crate::tmux::rows::State as PaneState;
use crate::tmux::{Address, PaneId};
use crate::wait::Bell;

/// A refresh may begin this late before a proof stops resting on the last listing.
const LATENESS: Duration = Duration::from_millis(50);

/// A request that is due.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Due {
    Listing,
    /// This pane has been written to, and nothing else has happened.
    Output(PaneId),
}

/// What was true when a listing began.
pub(super) struct Beginning {
    number: u64,
    at: Instant,
    newest_pid: Option<u32>,
    /// The listing asks about hooks, and claims are reported, so proofs may rest on it.
    pub serves_proofs: bool,
}

pub(super) struct State {
    pub view: View,
    pub proofs: Proofs,
    pub wires: Tripwires,
    /// Readable when there is a notice to read, or a request is due.
    poller: Arc<Poller>,
    /// Rung for news, once the watcher has a thread that makes its requests.
    pub bell: Option<Arc<Bell>>,
    activity: Option<Activity>,
    /// The panes whose writes have been noticed, and that a request is or was asking about.
    asked_about: HashSet<PaneId>,
    refresh: Duration,
    listing_due: Instant,
    /// The server that the tripwires follow, and whether they report its terminals.
    followed: Option<(Server, bool)>,
    /// Handles on processes that have closed their terminals, whose end nothing else would report.
    lingering: Vec<(u32, Option<OwnedFd>)>,
    /// Somebody has asked for a proof.
    wants_proofs: bool,
    /// Until when proofs may rest on the last listing. `None` while its refresh is under way.
    proofs_expire: Option<Instant>,
    /// The numbers of the last listing that began, and of the last that ended with a finding.
    pub begun: u64,
    pub finished: u64,
    /// A thread is making a request, and others wait for their turn.
    pub is_asking: bool,
    pub is_closed: bool,
}

impl State {
    pub fn new(poller: Arc<Poller>, refresh: Duration, output: Output, view: View) -> Result<Self> {
        let (wires, now) = (Tripwires::new()?, Instant::now());
        poller.add(wires.as_fd())?;
        poller.set_timer(Duration::ZERO);
        Ok(Self {
            view,
            proofs: Proofs::default(),
            wires,
            poller,
            bell: None,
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
            is_asking: false,
            is_closed: false,
        })
    }

    /// Whether the server answered last time, and the kernel reports its terminals.
    pub fn trusts_notices(&self) -> bool {
        self.view.latest.outage.is_none() && self.followed.is_some_and(|(_, reports)| reports)
    }

    /// Reads the kernel's notices. Each makes a listing due, or outdates a proof, or both.
    pub fn read_notices(&mut self) {
        let mut needs_listing = false;
        for trip in self.wires.take() {
            let trip = match (trip, self.followed) {
                (Trip::Ended(pid), Some((server, _))) if pid == server.pid => Trip::Anything,
                (trip, _) => trip,
            };
            self.proofs.hear(&trip, self.begun);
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
        self.set_alarms();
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

    /// Whether the last listing is too old for proofs, whatever the kernel says.
    pub fn have_proofs_expired(&self) -> bool {
        self.proofs_expire.is_some_and(|time| Instant::now() >= time)
    }

    /// Reads the notices, and says whether they hold every change since the last listing.
    pub fn can_give_kept_proofs(&mut self) -> bool {
        self.read_notices();
        if self.proofs.may_have_forked() {
            if self.proofs.has_fresh_fork() {
                return false;
            }
            // The fork may have let go of a terminal only just now.
            self.read_notices();
        }
        !self.have_proofs_expired()
    }

    /// Takes this thread's turn to make a request.
    pub fn begin_request(&mut self) {
        self.is_asking = true;
        self.asked_about.extend(self.activity.iter_mut().flat_map(Activity::begin_request));
    }

    /// Call this just before each listing. What happens later is in it, or in a new notice.
    pub fn begin_listing(&mut self, address: &Address) -> Beginning {
        let folder = self.wants_proofs.then(|| address.folder());
        let sees_socket = self.wires.on_socket(address.path(), folder.as_deref());
        let newest_pid = self.wants_proofs.then(os::newest_pid).flatten();
        self.read_notices();
        let at = Instant::now();
        self.proofs_expire = self.proofs_expire.filter(|time| at >= *time);
        (self.listing_due, self.begun) = (at + self.refresh, self.begun + 1);
        Beginning { number: self.begun, at, newest_pid, serves_proofs: sees_socket }
    }

    /// Takes in what the listing found.
    pub fn finish_listing(&mut self, beginning: Beginning, mut finding: Finding) {
        if let Ok(snapshot) = &finding.answer {
            self.follow(snapshot.origin.server);
        }
        let has_notices = self.followed.is_some_and(|(_, reports)| reports);
        let is_first = self.view.latest.panes.is_none();
        let written = match (&mut self.activity, &mut finding.answer) {
            (Some(activity), Ok(snapshot)) => {
                let noticed = std::mem::take(&mut self.asked_about);
                activity.take_all(snapshot, &noticed, has_notices, is_first)
            }
            _ => Vec::new(),
        };
        let hooks = std::mem::take(&mut finding.printed);
        self.view.note(finding);
        self.note_output(written);

        let is_vouched_for =
            beginning.serves_proofs && self.trusts_notices() && self.wires.reports_server();
        let listing = self.view.latest.panes.as_ref().filter(|_| is_vouched_for);
        self.proofs.rest_on(listing, &hooks, beginning.number, beginning.newest_pid);
        let next = (beginning.at + self.refresh).max(Instant::now());
        (self.proofs_expire, self.finished) = (Some(next + LATENESS), beginning.number);
        self.watch_lingering();
    }

    /// Call this if a request ends with no finding. What it was made for is still to be found.
    pub fn abandon_request(&mut self) {
        self.proofs_expire.get_or_insert_with(Instant::now);
        self.list_within(Duration::ZERO);
    }

    /// Takes in the answer about one pane that was written to.
    pub fn finish_output(&mut self, answer: Option<Pane>) {
        let is_as_listed = |pane: &Pane| {
            let listed = self.view.latest.panes.as_ref().and_then(|it| it.get(pane.row.id));
            listed.is_some_and(|it| (it.row.pid, it.row.state) == (pane.row.pid, pane.row.state))
        };
        match answer.filter(is_as_listed).zip(self.activity.as_mut()) {
            Some((mut pane, activity)) => {
                let has_written = self.asked_about.remove(&pane.row.id);
                activity.take(&mut pane, has_written);
                self.note_output(vec![pane.row.id]);
                // Another pane may have written just as the request began.
                if !self.asked_about.is_empty() {
                    self.list_within(Duration::ZERO);
                }
            }
            None => self.list_within(Duration::ZERO),
        }
    }

    fn note_output(&mut self, written: Vec<PaneId>) {
        let Some(activity) = &mut self.activity else { return };
        if activity.needs_pause_after(!written.is_empty()) {
            self.listing_due = self.listing_due.min(Instant::now() + PAUSE);
        }
        self.view.note_output(written);
    }

    /// Returns the events since the last call.
    pub fn take_events(&mut self) -> Vec<Event> {
        if !self.view.has_news() {
            return Vec::new();
        }
        let events = self.view.take_events();
        self.set_alarms();
        events
    }

    /// Arranges that whoever must act next is woken. Call this after each change.
    pub fn set_alarms(&mut self) {
        let has_news = self.view.has_news();
        // While the caller has yet to be told of some output, more of it is no news.
        let wants_output = !self.view.has_output() && self.view.latest.outage.is_none();
        let has_noticed =
            self.activity.as_mut().is_some_and(|it| it.listen(&self.poller, wants_output));
        let is_now = self.is_closed || has_noticed || (has_news && self.bell.is_none());
        let delay = self.listing_due.saturating_duration_since(Instant::now());
        self.poller.set_timer(if is_now { Duration::ZERO } else { delay });
        if let Some(bell) = self.bell.as_ref().filter(|_| has_news) {
            bell.ring(0);
        }
    }

    fn follow(&mut self, server: Server) {
        if self.followed.is_none_or(|(old, _)| old != server) {
            let own = server.visible().map(|it| it.own);
            let reports = own.is_some_and(|it| self.wires.on_server(it.pid, it.birth));
            self.followed = Some((server, reports));
        }
    }

    fn watch_lingering(&mut self) {
        let panes = self.view.latest.panes.iter().flat_map(|snapshot| snapshot.panes());
        let closed = panes.filter(|it| it.row.state == PaneState::Closed && self.trusts_notices());
        let processes = Vec::from_iter(closed.filter_map(|pane| pane.process().ok()?));
        self.lingering =
            processes.iter().map(|it| (it.pid, self.wires.on_end(it.pid, it.birth))).collect();
        if processes.iter().any(|process| process.has_ended()) {
            self.listing_due = Instant::now();
        }
    }
}
