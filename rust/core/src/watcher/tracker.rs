//! Tracks what the caller has been told and what has been found since, and makes events of the
//! difference.
//!
//! Listings are not queued. Each replaces the one before, and a sync compares the latest with the
//! one that the caller has. So a watcher that is never synced does not grow.

use std::sync::Arc;

use foldhash::HashSet;

use super::diff::{Kind, diff};
use super::listing::{Departure, ListingResult};
use crate::fault::{Unavailable, Why};
use crate::identity::{Pane, Snapshot};
use crate::proof::Result;
use crate::tmux::PaneId;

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
    /// Whether `before` must show no key, even if its process exports one by now.
    pub had_no_key: bool,
}

impl Event {
    fn of_pane(kind: Kind, pane: &Pane, before: Option<&Pane>) -> Self {
        Self {
            kind,
            pane: Some(pane.clone()),
            before: before.cloned(),
            cause: None,
            had_no_key: false,
        }
    }

    fn of_server(kind: Kind, cause: Option<Unavailable>) -> Self {
        Self { kind, pane: None, before: None, cause, had_no_key: false }
    }
}

/// What is known of a server at one moment.
#[derive(Clone, Default)]
pub(super) struct ServerState {
    /// The panes as last listed. They are kept through an outage.
    pub panes: Option<Arc<Snapshot>>,
    pub outage: Option<Unavailable>,
}

#[derive(Default)]
pub(super) struct ChangeTracker {
    /// The server as of the last sync.
    reported: ServerState,
    pub latest: ServerState,
    /// Why the server of the last sync is no longer followed, if it is not.
    departure: Option<Departure>,
    /// The cause of the first outage since the last sync, even if that outage is over.
    first_outage: Option<Unavailable>,
    written: HashSet<PaneId>,
}

impl ChangeTracker {
    /// Makes a tracker whose caller already has the `known` panes.
    pub fn new(known: Option<Arc<Snapshot>>) -> Self {
        let reported = ServerState { panes: known, outage: None };
        Self { latest: reported.clone(), reported, ..Self::default() }
    }

    /// Returns the panes as of the last sync that got an answer, or that found the server ended.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let not_yet =
            || Why::QueryFailed.because("the watcher has not synced yet, so call sync first");
        self.reported
            .panes
            .clone()
            .ok_or_else(|| self.reported.outage.clone().unwrap_or_else(not_yet).into())
    }

    /// Records a listing. If no pane has changed, the latest snapshot stays the same object.
    pub fn record_listing(&mut self, result: ListingResult) {
        let ListingResult { departure, interruption, answer, .. } = result;
        let ServerState { panes, outage } = &mut self.latest;
        if let Some(left) = panes.as_mut().filter(|it| departure.is_some() && !it.panes.is_empty())
        {
            *left = Arc::new(Snapshot::empty(left.origin.clone()));
            self.departure = self.departure.or(departure);
        }
        let cause = interruption.or_else(|| answer.as_ref().err().cloned());
        self.first_outage = self.first_outage.take().or(cause.filter(|_| outage.is_none()));
        match answer {
            Ok(new) if panes.as_ref().is_some_and(|old| is_same(old, &new)) => *outage = None,
            Ok(new) => (*panes, *outage) = (Some(Arc::new(new)), None),
            Err(cause) => *outage = Some(cause),
        }
    }

    /// Records that these panes have had output.
    pub fn record_output(&mut self, panes: impl IntoIterator<Item = PaneId>) {
        self.written.extend(panes);
        let latest = self.latest.panes.as_ref();
        self.written.retain(|id| latest.is_some_and(|it| it.get(*id).is_some()));
    }

    /// Whether a sync would report output.
    pub fn has_output(&self) -> bool {
        !self.written.is_empty()
    }

    /// Whether a sync would tell the caller anything new.
    pub fn has_changes(&self) -> bool {
        self.has_other_panes()
            || self.has_output()
            || self.first_outage.is_some()
            || self.reported.outage.is_some() != self.latest.outage.is_some()
    }

    fn has_other_panes(&self) -> bool {
        self.reported.panes.as_ref().map(Arc::as_ptr) != self.latest.panes.as_ref().map(Arc::as_ptr)
    }

    /// Returns the events since the last call.
    pub fn take_events(&mut self) -> Vec<Event> {
        let (mut events, has_other_panes) = (Vec::new(), self.has_other_panes());
        let reported = std::mem::replace(&mut self.reported, self.latest.clone());
        let (departure, first_outage) = (self.departure.take(), self.first_outage.take());
        let (old, new) = (panes_in(&reported), panes_in(&self.latest));

        if departure == Some(Departure::Ended) {
            events.extend(changes(old, &[]));
        }
        let is_down = self.latest.outage.is_some();
        let new_outage = first_outage.filter(|_| reported.outage.is_none());
        let was_down = new_outage.is_some() || reported.outage.is_some();
        let mut new_outage = new_outage.map(|it| Event::of_server(Kind::Unavailable, Some(it)));
        if was_down && !is_down {
            events.extend(new_outage.take());
            events.push(Event::of_server(Kind::Restored, None));
        }
        if has_other_panes {
            events.extend(changes(if departure.is_some() { &[] } else { old }, new));
        }
        if self.has_output() {
            let is_written = |pane: &&Pane| self.written.contains(&pane.row.id);
            let written = new.iter().filter(is_written);
            events.extend(written.map(|pane| Event::of_pane(Kind::Output, pane, Some(pane))));
            // Report a dead pane's last output before its exit.
            events.sort_by_key(|it| {
                it.kind == Kind::Exited && it.pane.iter().any(|it| it.is_dead() && is_written(&it))
            });
            self.written.clear();
        }
        events.extend(new_outage);
        events
    }
}

fn panes_in(server: &ServerState) -> &[Pane] {
    server.panes.as_ref().map_or(&[], |snapshot| snapshot.panes())
}

fn changes<'a>(old: &'a [Pane], new: &'a [Pane]) -> impl Iterator<Item = Event> + 'a {
    diff(old, new).into_iter().map(|(kind, pane, before)| Event::of_pane(kind, pane, before))
}

fn is_same(old: &Snapshot, new: &Snapshot) -> bool {
    let is_same =
        |(old, new): (&Pane, &Pane)| old.row == new.row && old.origin.birth == new.origin.birth;
    old.origin.server == new.origin.server
        && old.panes.len() == new.panes.len()
        && old.panes.iter().zip(&new.panes).all(is_same)
}
