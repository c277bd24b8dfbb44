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
    /// The caller may be running in it.
    pub allow_self: bool,
    /// Members of its family that a ledger has kept.
    pub members: Vec<Stored>,
    /// The occupants that it replaced, as a ledger has kept them.
    pub earlier: Vec<Founder>,
    /// Its pane was once seen to have another owner.
    pub is_disowned: bool,
    /// The terms of the debt that this replays.
    pub debt: Option<Debt>,
}

/// A job that is about to be committed, or has been.
pub struct Begun {
    /// Its place among the jobs.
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

/// Given the proven pane before anything is done to it. False refuses.
pub type Authorize<'a> = &'a mut dyn FnMut(&Pane) -> Result<bool>;

/// What differs between the callers of the driver.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// One kill, for which a newcomer is an error and so nothing may be done.
    Kill,
    /// One kill, for which the caller also named a pid that is not the pin's.
    DisputedKill,
    /// Every pin needs a pid, and a replaced occupant's family is reaped.
    Teardown,
    /// The family ends, and its pane stays for a newcomer.
    Vacate,
}

/// What the plan found of one job's pin. It `reaps` if it has a family that can be seen.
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
