//! A view of a server that asks tmux only when the kernel says that something may have changed.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::activity::{Activity, PAUSE};
use super::diff::{Kind, diff};
use super::proofs::{self, Proofs, Ticket};
use crate::fault::{Unavailable, Why};
use crate::identity::{Occupant, Pane, Pin, Snapshot};
use crate::os::{Deadline, Interrupt, Notices};
use crate::output::pulse;
use crate::proof::{self, Client, Error, Proof, Rest, Result, has_exited, without_answer};
use crate::tmux::PaneId;
use crate::tmux::rows::Scope;

/// By this much a sync may be late with its listing, before a proof makes one of its own.
const LATENESS: Duration = Duration::from_millis(50);
/// Longer than the usual refresh, since waking up is most of what a watcher costs at rest.
pub const LONGEST_SLEEP: Duration = Duration::from_millis(300);
/// A format with one of these can change while tmux sleeps: by a process, a job or the clock.
const RESTLESS: [&str; 8] = ["pane_current_", "#(", "host", "t/", "t:", "T:", "E:", ";"];

/// When a watcher says which panes have been written to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// It does not.
    Never,
    /// When it has listed the panes anyway.
    AtRefresh,
    /// As soon as the kernel reports it.
    AtOnce,
}

/// One thing that a sync found.
#[derive(Clone, Debug)]
pub struct Event {
    /// What happened.
    pub kind: Kind,
    /// The pane as it is, or as it was last seen.
    pub pane: Option<Pane>,
    /// The pane as it was at the sync before.
    pub before: Option<Pane>,
    /// The cause of an outage.
    pub cause: Option<Unavailable>,
}

impl Event {
    fn of_output(pane: &Pane) -> Self {
        Self {
            kind: Kind::Output,
            pane: Some(pane.clone()),
            before: Some(pane.clone()),
            cause: None,
        }
    }

    fn of_view(kind: Kind, cause: Option<Unavailable>) -> Self {
        Self { kind, pane: None, before: None, cause }
    }
}

/// Follows the server on one socket, through stalls, exits and restarts.
pub struct Watcher {
    client: Client,
    fields: Vec<String>,
    refresh: Duration,
    notices: Notices,
    view: Option<Arc<Snapshot>>,
    outage: Option<Unavailable>,
    /// The last sync succeeded, and the kernel reports this server's terminals.
    trusts_notices: bool,
    /// Whether it does, once that has been found out for the server in view.
    has_notices: Option<bool>,
    /// There if output is to be reported.
    activity: Option<Activity>,
    rest: Rest,
    has_restless_field: bool,
    /// The view is from the last listing, which needs no follow-up.
    is_settled: bool,
    /// There from the first proof on, if the kernel gives the notices.
    proofs: Option<Proofs>,
    /// Until when they may rest on the last listing.
    proofs_expire: Instant,
}

/// Waits for a watcher without borrowing it.
pub struct SyncDue(Arc<dyn AsFd + Send + Sync>, Interrupt);

impl SyncDue {
    /// Blocks until a sync is due; false if `timeout` passes first.
    pub fn wait(&self, timeout: Duration) -> Result<bool> {
        let due = &mut [PollFd::new(&self.0, PollFlags::IN)];
        Ok(Deadline::after(timeout, self.1).poll_in_slices(due, LONGEST_SLEEP)?)
    }
}

impl Watcher {
    /// A watcher that carries the value of each of `formats`. Nothing is sent until its first sync.
    pub fn new(client: &Client, refresh: Duration, formats: &[String]) -> Result<Self> {
        let (fields, notices) = (proof::fields(formats)?, Notices::new()?);
        notices.reset(Duration::ZERO)?;
        Ok(Self {
            client: client.clone(),
            fields,
            refresh,
            notices,
            view: None,
            outage: None,
            trusts_notices: false,
            has_notices: None,
            activity: None,
            rest: Rest::default(),
            has_restless_field: formats
                .iter()
                .any(|it| RESTLESS.iter().any(|sign| it.contains(sign))),
            is_settled: false,
            proofs: None,
            proofs_expire: Instant::now(),
        })
    }

    /// Makes it report output too. Call this before the first sync.
    pub fn with_output(mut self, output: Output) -> Self {
        if output == Output::Never {
            return self;
        }
        self.fields.push(pulse::FORMAT.into());
        Self { activity: Some(Activity::new(output == Output::AtOnce)), ..self }
    }

    /// Goes on from the `view` of another watcher, such as that of a parent before a fork.
    pub fn resuming(self, view: Option<Arc<Snapshot>>) -> Self {
        Self { view, ..self }
    }

    /// Whether a sync would find nothing to ask. One system call.
    pub fn is_quiet(&self) -> bool {
        self.trusts_notices && !self.notices.are_pending()
    }

    /// The panes as of the last sync that got an answer, or that found the server ended.
    pub fn snapshot(&self) -> Result<&Arc<Snapshot>> {
        let not_yet =
            || Why::QueryFailed.because("the watcher has not synced yet; call sync first");
        self.view.as_ref().ok_or_else(|| self.outage.clone().unwrap_or_else(not_yet).into())
    }

    /// A second handle on the descriptor, for a thread that only waits.
    pub fn alarm(&self) -> SyncDue {
        SyncDue(self.notices.share(), self.client.settings.interrupt)
    }

    /// What has happened since the last sync. With `fresh`, tmux is asked whatever the kernel says.
    pub fn sync(&mut self, fresh: bool) -> Result<Vec<Event>> {
        if !fresh && (self.is_quiet() || self.rests_on()?) {
            return Ok(Vec::new());
        }
        let events = (!fresh).then(|| self.sync_output_alone()).flatten();
        let events = events.unwrap_or_else(|| self.sync_all());
        if let Some(activity) = &mut self.activity {
            if events.iter().flatten().any(|event| event.kind == Kind::Output) {
                activity.count_output();
            }
            activity.writes.iter().for_each(|it| self.notices.hear(it, !activity.needs_pause));
            if activity.needs_pause {
                self.notices.ring_in(PAUSE.min(self.refresh))?;
            }
        }
        // What an interrupted sync was woken for is still to be found.
        events.inspect_err(|_| _ = self.notices.ring_in(Duration::ZERO))
    }

    /// Puts the refresh off, if the server has not run since the view was made.
    fn rests_on(&mut self) -> Result<bool> {
        let may_rest = self.is_settled && self.trusts_notices && !self.has_restless_field;
        let has_output = self.activity.as_ref().is_some_and(Activity::is_undecided);
        if !may_rest || has_output || !self.rest.holds(&self.client) {
            return Ok(false);
        }
        self.notices.reset(self.refresh)?;
        // The reset may have dropped a notice that came just after the first look.
        let rests = self.rest.holds(&self.client) && !self.notices.are_pending();
        if !rests {
            self.notices.ring_in(Duration::ZERO)?;
        }
        Ok(rests)
    }

    /// What [`proof::prove`] would give now, and a ticket if that is kept. It takes no event.
    pub fn prove(&mut self, pin: &Pin) -> Result<(Proof, Option<Ticket>)> {
        if pin.target().is_ok()
            && Instant::now() >= self.proofs_expire
            && let Err(error) = self.renew_proofs()
        {
            return Ok((without_answer(&self.client, pin, error, self.client.deadline())?, None));
        }
        match &mut self.proofs {
            Some(proofs) => proofs.prove(&self.client, pin),
            None => Ok((proof::prove(&self.client, pin)?, None)),
        }
    }

    /// Whether the proof that came with `ticket` is still true. One system call, which never waits.
    pub fn still_holds(&mut self, ticket: Ticket) -> bool {
        Instant::now() < self.proofs_expire
            && self.proofs.as_mut().is_some_and(|proofs| proofs.holds(ticket))
    }

    fn renew_proofs(&mut self) -> Result<()> {
        self.proofs_expire = Instant::now() + self.refresh;
        self.proofs = self.proofs.take().or_else(|| Proofs::new(&self.client));
        let Some(proofs) = &self.proofs else { return Ok(()) };
        if proofs.has_listing() && self.rest.holds(&self.client) {
            return Ok(());
        }
        let before = self.rest.interrupt();
        self.is_settled = false;
        let (snapshot, is_unchanged) = self.list(Vec::new(), self.client.deadline())?;
        if is_unchanged {
            self.rest.resume(&self.client, snapshot.origin.server, before);
        }
        Ok(())
    }

    /// Lists the panes, for the kept proofs too. Also says whether nothing has changed for those.
    fn list(&mut self, mut fields: Vec<String>, deadline: Deadline) -> Result<(Snapshot, bool)> {
        let Some(proofs) = &mut self.proofs else {
            return Ok((self.client.list(&fields, deadline)?, true));
        };
        fields.push(proofs::TERMINAL.into());
        let listed = self.client.list_after(&[proofs.prepare()], &fields, deadline);
        let (mut snapshot, hooks) = listed.inspect_err(|_| proofs.forget())?;
        self.proofs_expire = Instant::now() + self.refresh + LATENESS;
        let is_unchanged = proofs.take(&mut snapshot, &hooks);
        Ok((snapshot, is_unchanged))
    }

    /// Asks only about the pane that wrote, if one did and that is all that has happened.
    fn sync_output_alone(&mut self) -> Option<Result<Vec<Event>>> {
        let activity = self.activity.as_mut()?;
        if !self.trusts_notices || self.notices.are_more_than_output() {
            return None;
        }
        let (view, ids) = (self.view.as_ref()?, activity.noticed());
        let mut events = Vec::new();
        for id in Some(ids).filter(|ids| ids.len() <= 1)? {
            let fields = [pulse::FORMAT.into()];
            let mut listing = match self.client.ask(Scope::One(id), &fields, self.client.deadline())
            {
                Err(Error::Unavailable(_)) => return None,
                Err(error) => return Some(Err(error)),
                Ok(listing) => listing,
            };
            let (was, row) = (view.get(id)?, listing.rows.pop()?);
            if (row.pid, row.state) != (was.row.pid, was.row.state) {
                return None;
            }
            activity.take(&mut Pane { row, origin: listing.origin });
            events.push(Event::of_output(was));
        }
        Some(Ok(events))
    }

    fn sync_all(&mut self) -> Result<Vec<Event>> {
        // Reset first: whatever happens from here on is in the listing or in a new notice.
        self.trusts_notices = false;
        self.notices.reset(self.refresh)?;
        self.activity.iter_mut().for_each(|activity| _ = activity.noticed());
        let (deadline, before) = (self.client.deadline(), self.rest.interrupt());
        let mut answer = match self.list(self.fields.clone(), deadline) {
            Ok((snapshot, _)) => {
                if self.view.as_ref().is_some_and(|view| has_same_occupants(view, &snapshot)) {
                    self.rest.resume(&self.client, snapshot.origin.server, before);
                }
                Ok(snapshot)
            }
            Err(Error::Unavailable(cause)) => Err(cause),
            Err(error) => return Err(error),
        };

        let mut events = Vec::new();
        if let Some(view) = self.view.clone() {
            let server = view.origin.server;
            if !answer.as_ref().is_ok_and(|new| server.is(&new.origin.server)) {
                let cause = answer.as_ref().err().cloned().unwrap_or_else(Why::other_server);
                if has_exited(&self.client, &server, cause.why, deadline)? {
                    self.show(Snapshot::empty(view.origin.clone()), &mut events);
                    self.leave_server();
                } else if let Ok(new) = &answer
                    && (server.visible().is_none() || view.panes.is_empty())
                {
                    // A hidden server never proves its end, so the watcher moves on, and says of
                    // its panes only that they were out of reach. If the new one gives the same
                    // pid and start time, only the relay in front of it has changed.
                    let new = new.origin.server;
                    if !view.panes.is_empty() {
                        self.begin_outage(cause, &mut events);
                    }
                    if (new.pid, new.started) != (server.pid, server.started) {
                        self.view = None;
                    }
                    self.leave_server();
                } else {
                    answer = Err(cause);
                }
            }
        }

        match answer {
            Ok(mut snapshot) => {
                events.extend(self.outage.take().map(|_| Event::of_view(Kind::Restored, None)));
                let server = snapshot.origin.server.visible().map(|it| it.own.pid);
                self.trusts_notices =
                    *self.has_notices.get_or_insert_with(|| self.notices.follow(server));
                let written = self.take_output(&mut snapshot);
                self.show(snapshot, &mut events);
                self.add_output(&written, &mut events);
            }
            Err(cause) => self.begin_outage(cause, &mut events),
        }
        self.is_settled = events.is_empty();
        Ok(events)
    }

    /// The panes that have had output. Leaves only the caller's fields in `snapshot`.
    fn take_output(&mut self, snapshot: &mut Snapshot) -> Vec<PaneId> {
        let Some(activity) = &mut self.activity else { return Vec::new() };
        let has_begun = activity.follow(snapshot.panes(), self.trusts_notices, self.view.is_none());
        let written =
            snapshot.panes.iter_mut().filter_map(|it| activity.take(it).then_some(it.row.id));
        let written = written.collect();
        activity.needs_pause |= has_begun;
        written
    }

    /// A pane's last words come before its exit.
    fn add_output(&self, written: &[PaneId], events: &mut Vec<Event>) {
        let panes = written.iter().filter_map(|id| self.view.as_ref()?.get(*id));
        events.extend(panes.map(Event::of_output));
        events.sort_by_key(|event| {
            event.kind == Kind::Exited && event.pane.iter().any(|it| written.contains(&it.row.id))
        });
    }

    fn begin_outage(&mut self, cause: Unavailable, events: &mut Vec<Event>) {
        if self.outage.replace(cause.clone()).is_none() {
            events.push(Event::of_view(Kind::Unavailable, Some(cause)));
        }
    }

    fn leave_server(&mut self) {
        self.notices.follow(None);
        self.has_notices = None;
    }

    fn show(&mut self, mut new: Snapshot, events: &mut Vec<Event>) {
        // Each occupant is identified once, so that its pin is the same in every event.
        for pane in &mut new.panes {
            let known = self.view.as_ref().and_then(|view| view.get(pane.row.id));
            if let Some(was) = known.filter(|_| pane.row.forgot_pid && pane.row.pid == 0) {
                pane.row.pid = was.row.pid;
            }
            match known.filter(|was| {
                was.row.pid == pane.row.pid
                    && was.origin.birth.is_some()
                    && (!was.is_dead() || pane.is_dead())
            }) {
                Some(was) => pane.origin = was.origin.clone(),
                None => {
                    if let Ok(running @ Occupant::Running(_)) = pane.occupant() {
                        pane.learn(running);
                    }
                }
            }
        }
        let old = self.view.as_ref().map_or(&[][..], |view| view.panes());
        events.extend(diff(old, new.panes()).into_iter().map(|(kind, pane, before)| Event {
            kind,
            pane: Some(pane.clone()),
            before: before.cloned(),
            cause: None,
        }));
        self.view = Some(Arc::new(new));
    }
}

/// A quick test of whether a listing may lead to a rest, whose count cannot wait for the events.
fn has_same_occupants(old: &Snapshot, new: &Snapshot) -> bool {
    old.panes().iter().map(|it| it.row.pid).eq(new.panes().iter().map(|it| it.row.pid))
}

/// Readable when the kernel reports a change, or the refresh is due.
impl AsFd for Watcher {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.notices.as_fd()
    }
}
