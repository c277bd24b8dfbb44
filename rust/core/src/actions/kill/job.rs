//! What a kill is asked to do, and the states that it passes through.

use super::debt::Debt;
use super::outcome::{Ending, Outcome};
use crate::identity::{Founder, Pane, Pin};
use crate::os::{Process, Stored};
use crate::proof::{Bound, Error, Result};
use crate::reap::{Departure, Family, Permit, Reach};

/// The pane that is zoomed in the target's window, unless that is the target.
pub(super) const ZOOMED: &str = "#{?window_zoomed_flag,#{?pane_active,,#{P:,#D}},}";
/// Its place among the fields of a plan's proof, after the earlier occupants and before the command.
pub(super) const ZOOMED_FIELD: usize = 1;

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
    /// Prove the pin first, even where the guard alone would do.
    pub asks_first: bool,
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

/// What differs between the callers of `run`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// One kill, for which a newcomer is an error and so nothing may be done.
    Kill,
    /// The same, but the caller also named a pid that is not the pin's.
    DisputedKill,
    /// Every pin needs a pid, and a replaced occupant's family is reaped.
    Teardown,
    /// The family ends, and its pane stays for a newcomer.
    Vacate,
}

/// Where one job stands. No signal is sent in any state but `Reaping`.
///
/// | State | Step | Next |
/// |---|---|---|
/// | | `plan` proves the pin | `Present`, `Departed`, `Repeats` or `Over` |
/// | `Present` | `commit` marks the pane under its guard | `Reaping` |
/// | `Present`, with no family | `commit` kills the pane under its guard | `Over` |
/// | `Present` | the guard does not hold | `Departed` or `Over` |
/// | `Departed` | `commit` checks the terms that are left | `Reaping` or `Over` |
/// | `Reaping` | `finish` signals, and removes the pane | `Over` |
pub(super) enum State {
    /// The occupant has its pane, live or dead.
    Present {
        bound: Box<Bound>,
        family: Option<Family>,
    },
    /// It has none, as `error` says, and its family may be left.
    Departed {
        departure: Departure,
        error: Error,
        family: Family,
    },
    /// The kill is committed.
    Reaping {
        permit: Permit,
        pane: Site,
    },
    /// The job with this index has the same occupant, and acts for both.
    Repeats(usize),
    Over(Outcome),
}

/// The pane of a family that is being reaped.
pub(super) enum Site {
    /// It is marked, and has yet to be removed.
    Marked(Box<Bound>),
    /// Nothing is left to do in tmux.
    Settled(Result<Ending>),
}

impl State {
    pub fn over(result: Result<Ending>) -> Self {
        Self::Over(Outcome::of(result))
    }

    /// The state of a job whose pin could not be bound, for the reason in `error`.
    pub fn unbound(error: Error, family: Option<Family>, purpose: Purpose) -> Self {
        let ending = Ending::from_error(error.clone());
        let departure =
            Departure::shown_by(&error).filter(|_| ending.is_ok() || purpose == Purpose::Teardown);
        match departure.zip(family).filter(|_| purpose != Purpose::Vacate) {
            Some((departure, family)) => Self::Departed { departure, error, family },
            None if purpose == Purpose::Vacate => Self::over(Err(error)),
            None => Self::over(ending),
        }
    }

    /// Replaces this state with the one that `step` makes of it.
    pub fn advance(&mut self, step: impl FnOnce(Self) -> Self) {
        *self = step(std::mem::replace(self, Self::Repeats(0)));
    }

    pub fn family(&mut self) -> Option<&mut Family> {
        match self {
            Self::Present { family, .. } => family.as_mut(),
            Self::Departed { family, .. } => Some(family),
            Self::Reaping { permit, .. } => Some(&mut permit.family),
            Self::Repeats(_) | Self::Over(_) => None,
        }
    }
}
