//! The outcome of a kill, with the stable status and reason that callers branch on.

use crate::family::Remains;
use crate::proof::{Error, Proof, Result};

/// How a pane came to be gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// This call ended the occupant. There is a reason code if the pane has a new occupant.
    Killed(Option<&'static str>),
    /// The pane was already gone, for the reason with this code.
    AlreadyGone(&'static str),
    /// A process that may be the pane's cannot be proven to have ended.
    PidRunning,
    /// Processes kept starting and ending, so no reading could show that none is left.
    Unsettled,
    /// The journal took the job back before its commit, and nothing was done.
    Withdrawn,
}

impl Ending {
    /// Turns an error that says that the pane is gone into a success, and returns any other error.
    pub(super) fn from_error(error: Error) -> Result<Self> {
        match (&error, error.proof()) {
            (Error::Unproven(..), Some(Proof::Gone(gone))) => Ok(Self::AlreadyGone(gone.code())),
            _ => Err(error),
        }
    }
}

/// Whether the pinned process, and all that was to end with it, is known to have ended.
pub fn is_ok(status: &str, reason: Option<&str>, has_survivors: bool) -> bool {
    matches!(status, "killed" | "already_gone")
        && !has_survivors
        && reason != Some("processes_hidden")
}

/// What became of one job.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// How the pane ended, or why it did not.
    pub result: Result<Ending>,
    /// The members of its family that still run.
    pub remains: Remains,
    /// A reap was asked for, but the server's processes cannot be seen from here.
    pub are_processes_hidden: bool,
}

impl Outcome {
    /// Applies [`is_ok`] to this outcome.
    pub fn is_ok(&self) -> bool {
        is_ok(self.status(), self.reason(), !self.remains.survivors.is_empty())
    }

    /// `killed`, `already_gone`, `refused` or `unknown`.
    pub fn status(&self) -> &'static str {
        match &self.result {
            Ok(Ending::Killed(_)) => "killed",
            Ok(Ending::AlreadyGone(_)) => "already_gone",
            Ok(Ending::Withdrawn) | Err(Error::Refused(..) | Error::Invalid(_)) => "refused",
            Err(error) if matches!(error.proof(), Some(Proof::Changed(..))) => "refused",
            Ok(Ending::PidRunning | Ending::Unsettled) | Err(_) => "unknown",
        }
    }

    /// The stable word that goes with the status, if there is one.
    pub fn reason(&self) -> Option<&'static str> {
        match &self.result {
            Ok(Ending::Withdrawn) => Some("withdrawn"),
            Ok(_) if self.are_processes_hidden => Some("processes_hidden"),
            Ok(Ending::Killed(reason)) => *reason,
            Ok(Ending::AlreadyGone(reason)) => Some(reason),
            Ok(Ending::PidRunning) => Some("pid_running"),
            Ok(Ending::Unsettled) => Some("unsettled"),
            Err(error @ Error::Refused(..)) => Some(error.code()),
            Err(error) => error.proof().and_then(|proof| proof.reason()).or(Some(error.code())),
        }
    }
}
