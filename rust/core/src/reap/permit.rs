//! The permit: the only way to signal a process.

use super::family::Family;
use super::member::Member;
use crate::os::Signal;
use crate::proof::{Change, Confirmation, Error, Proof};

/// Evidence that an occupant has no pane any more, and so can never be claimed.
pub(crate) struct Departure(());

impl Departure {
    /// The evidence in the error that binding a pin gave, if that holds any.
    pub fn shown_by(error: &Error) -> Option<Self> {
        let Error::Unproven(_, proof) = error else { return None };
        matches!(**proof, Proof::Gone(_) | Proof::Changed(Change::Identity, _)).then_some(Self(()))
    }
}

/// A family whose kill is committed.
pub(crate) struct Permit {
    pub family: Family,
}

impl Permit {
    /// tmux has checked the occupant, its owner and its witnesses, and marked it in the same step.
    pub fn for_marked(_: Confirmation, family: Family) -> Self {
        Self { family }
    }

    /// There was no pane to mark, and the kill's other terms have just been checked.
    pub fn for_departed(_: Departure, family: Family) -> Self {
        Self { family }
    }

    /// Stops the members that may be signalled. They are past sparing: nothing may stay stopped.
    pub(super) fn stop(&mut self) {
        self.signal(Signal::STOP, |_| true);
        for member in &mut self.family.members {
            member.was_stopped |= member.role.may_be_signalled();
        }
    }

    /// Signals the members that are `wanted`, if their roles allow it. A signal that fails leaves a
    /// survivor, which is how it is reported.
    pub(super) fn signal(&self, signal: Signal, wanted: impl Fn(&Member) -> bool) {
        for member in &self.family.members {
            if member.role.may_be_signalled() && member.ran() && wanted(member) {
                _ = member.process.signal(signal);
            }
        }
    }
}
