//! What became of a kill, in the words that callers branch on.

use crate::proof::{Error, Proof, Result};
use crate::reap::Remains;

/// How a pane came to be gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// This call ended its occupant. If the pane has a newcomer, this says so.
    Killed(Option<&'static str>),
    /// It was gone before, on this evidence.
    AlreadyGone(&'static str),
    /// A process that may be its own cannot be proven to have ended.
    PidRunning,
    /// The journal took the job back before its commit, and nothing was done.
    Withdrawn,
}

impl Ending {
    /// Gone is success.
    pub(super) fn from_error(error: Error) -> Result<Self> {
        match (&error, error.proof()) {
            (Error::Unproven(..), Some(Proof::Gone(gone))) => Ok(Self::AlreadyGone(gone.code())),
            _ => Err(error),
        }
    }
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
    pub(super) fn of(result: Result<Ending>) -> Self {
        Self { result, remains: Remains::default(), are_processes_hidden: false }
    }

    /// `killed`, `already_gone`, `refused` or `unknown`.
    pub fn status(&self) -> &'static str {
        match &self.result {
            Ok(Ending::Killed(_)) => "killed",
            Ok(Ending::AlreadyGone(_)) => "already_gone",
            Ok(Ending::Withdrawn) | Err(Error::Refused(..) | Error::Invalid(_)) => "refused",
            Err(error) if matches!(error.proof(), Some(Proof::Changed(..))) => "refused",
            Ok(Ending::PidRunning) | Err(_) => "unknown",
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
            Err(error @ Error::Refused(..)) => Some(error.code()),
            Err(error) => error.proof().and_then(|proof| proof.reason()).or(Some(error.code())),
        }
    }
}
