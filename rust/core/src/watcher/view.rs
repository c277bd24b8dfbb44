//! What the caller has been told, what has been found since, and the events between the two. Pure.
//!
//! Listings are not queued. Each replaces the one before, and a sync compares the latest with the
//! one that the caller has. So a watcher that nobody syncs does not grow.

use std::sync::Arc;

use foldhash::HashSet;

use super::diff::{Kind, diff};
use super::listing::{Departure, Finding};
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
}

impl Event {
    fn of_pane(kind: Kind, pane: &Pane, before: Option<&Pane>) -> Self {
        Self { kind, pane: Some(pane.clone()), before: before.cloned(), cause: None }
    }

    fn of_server(kind: Kind, cause: Option<Unavailable>) -> Self {
        Self { kind, pane: None, before: None, cause }
    }
}

/// A server at one moment.
#[derive(Clone, Default)]
pub(super) struct Condition {
    /// The panes as last known. They stay through an outage.
    pub panes: Option<Arc<Snapshot>>,
    pub outage: Option<Unavailable>,
}

#[derive(Default)]
pub(super) struct View {
    told: Condition,
    pub latest: Condition,
    /// What has become of the server that the caller was told of.
    departure: Option<Departure>,
    /// The cause of the first outage since the last sync, which may be over.
    first_outage: Option<Unavailable>,
    written: HashSet<PaneId>,
}

impl View {
    /// Makes a view whose caller has been told of the panes that are `known`.
    pub fn new(known: Option<Arc<Snapshot>>) -> Self {
        let told = Condition { panes: known, outage: None };
        Self { latest: told.clone(), told, ..Self::default() }
    }

    /// Returns the panes as of the last sync that got an answer, or that found the server ended.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let not_yet =
            || Why::QueryFailed.because("the watcher has not synced yet; call sync first");
        self.told
            .panes
            .clone()
            .ok_or_else(|| self.told.outage.clone().unwrap_or_else(not_yet).into())
    }

    /// Takes in a listing. The latest snapshot stays the same object while its panes do.
    pub fn note(&mut self, finding: Finding) {
        let Finding { departure, interruption, answer, .. } = finding;
        let Condition { panes, outage } = &mut self.latest;
        if let Some(left) = panes.as_mut().filter(|it| departure.is_some() && !it.panes.is_empty())
        {
            *left = Arc::new(Snapshot::empty(left.origin.clone()));
            self.departure = self.departure.or(departure);
        }
        let begun = interruption.or_else(|| answer.as_ref().err().cloned());
        self.first_outage = self.first_outage.take().or(begun.filter(|_| outage.is_none()));
        match answer {
            Ok(new) if panes.as_ref().is_some_and(|old| is_same(old, &new)) => *outage = None,
            Ok(new) => (*panes, *outage) = (Some(Arc::new(new)), None),
            Err(cause) => *outage = Some(cause),
        }
    }

    /// Takes in panes that have been written to.
    pub fn note_output(&mut self, panes: impl IntoIterator<Item = PaneId>) {
        self.written.extend(panes);
        let latest = self.latest.panes.as_ref();
        self.written.retain(|id| latest.is_some_and(|it| it.get(*id).is_some()));
    }

    /// Whether a sync would report output.
    pub fn has_output(&self) -> bool {
        !self.written.is_empty()
    }

    /// Whether a sync would tell the caller anything new.
    pub fn has_news(&self) -> bool {
        self.has_other_panes()
            || self.has_output()
            || self.first_outage.is_some()
            || self.told.outage.is_some() != self.latest.outage.is_some()
    }

    fn has_other_panes(&self) -> bool {
        self.told.panes.as_ref().map(Arc::as_ptr) != self.latest.panes.as_ref().map(Arc::as_ptr)
    }

    /// Returns the events since the last call.
    pub fn take_events(&mut self) -> Vec<Event> {
        let (mut events, has_other_panes) = (Vec::new(), self.has_other_panes());
        let told = std::mem::replace(&mut self.told, self.latest.clone());
        let (departure, first_outage) = (self.departure.take(), self.first_outage.take());
        let (old, new) = (panes_in(&told), panes_in(&self.latest));

        if departure == Some(Departure::Ended) {
            events.extend(changes(old, &[]));
        }
        let is_down = self.latest.outage.is_some();
        let beginning = first_outage.filter(|_| told.outage.is_none());
        let was_down = beginning.is_some() || told.outage.is_some();
        let mut beginning = beginning.map(|it| Event::of_server(Kind::Unavailable, Some(it)));
        if was_down && !is_down {
            events.extend(beginning.take());
            events.push(Event::of_server(Kind::Restored, None));
        }
        if has_other_panes {
            events.extend(changes(if departure.is_some() { &[] } else { old }, new));
        }
        if self.has_output() {
            let is_written = |pane: &&Pane| self.written.contains(&pane.row.id);
            let written = new.iter().filter(is_written);
            events.extend(written.map(|pane| Event::of_pane(Kind::Output, pane, Some(pane))));
            // A pane's last words come before its exit.
            events.sort_by_key(|it| {
                it.kind == Kind::Exited && it.pane.iter().any(|it| it.is_dead() && is_written(&it))
            });
            self.written.clear();
        }
        events.extend(beginning);
        events
    }
}

fn panes_in(condition: &Condition) -> &[Pane] {
    condition.panes.as_ref().map_or(&[], |snapshot| snapshot.panes())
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
