//! What a kill is asked to do.

use super::debt::Debt;
use crate::family::Reach;
use crate::identity::{Founder, Pane, Pin};
use crate::os::{Process, Stored};
use crate::proof::{Bound, Error, Result};

/// One pane to kill.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// The target.
    pub pin: Pin,
    /// Pins that must be live.
    pub witnesses: Vec<Pin>,
    /// How much to end.
    pub reach: Reach,
    /// Kill the pane even if the caller runs in it.
    pub allow_self: bool,
    /// Members of the target's family that a ledger has stored.
    pub members: Vec<Stored>,
    /// The occupants that the target replaced, as a ledger has stored them.
    pub earlier: Vec<Founder>,
    /// The pane was once seen to have another owner.
    pub is_disowned: bool,
    /// The conditions of the debt, if this job replays one.
    pub debt: Option<Debt>,
}

/// A job that is about to be committed, or has been.
pub struct Begun {
    /// The job's index in the teardown.
    pub index: usize,
    /// The members of its family that are known so far.
    pub members: Vec<Process>,
}

/// Where a teardown keeps what a crash must not lose.
pub trait Journal {
    /// Called before the commit, and may wait. Returns the indices of jobs to withdraw.
    fn begin(&mut self, jobs: Vec<Begun>) -> Result<Vec<usize>>;
    /// Called after the commit whenever more members are found, and must not wait.
    fn extend(&mut self, jobs: Vec<Begun>) -> Result<()>;
}

/// A callback that gets the proven pane before anything is done to it. It returns false to refuse.
pub type Authorize<'a> = &'a mut dyn FnMut(&Pane) -> Result<bool>;

/// Which call is running the kill.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// One kill. If the pane has a new occupant, that is an error and nothing is done.
    Kill,
    /// One kill, for which the caller also named a pid that is not the pin's.
    DisputedKill,
    /// Many kills. Every pin needs a pid, and a replaced occupant's family is reaped.
    Teardown,
    /// The first half of a respawn: the family ends, and the pane stays for a new occupant.
    Vacate,
}

/// What the plan found out about one job's pin. `reaps` is set if there is a visible family to end.
pub(super) enum Target {
    /// The occupant has its pane, live or dead.
    Present {
        bound: Box<Bound>,
        reaps: bool,
    },
    Unbound {
        error: Error,
        reaps: bool,
    },
}

impl Target {
    pub fn bound(&self) -> Option<&Bound> {
        if let Self::Present { bound, .. } = self { Some(bound) } else { None }
    }
}
