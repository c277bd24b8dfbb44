//! What became of a kill, in the words that callers branch on.

use super::kill::Job;
use crate::bound::Bound;
use crate::process::{Process, Stored};
use crate::{Error, Pane, Proof, Result};

/// How a pane came to be gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// By this call; with what the guard then found, if the reap alone did it.
    Killed(Option<&'static str>),
    /// Before it, with the evidence.
    AlreadyGone(&'static str),
    /// The pane is gone, but a process that may be its own cannot be proven to have ended.
    PidRunning,
}

/// What became of one job.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// How the pane ended, or why it did not.
    pub result: Result<Ending>,
    /// The pids of processes that should have ended and run on.
    pub survivors: Vec<u32>,
}

impl Outcome {
    /// `killed`, `already_gone`, `refused` or `unknown`, and the reason.
    pub fn status(&self) -> (&'static str, Option<&'static str>) {
        match &self.result {
            Ok(Ending::Killed(reason)) => ("killed", *reason),
            Ok(Ending::AlreadyGone(reason)) => ("already_gone", Some(reason)),
            Ok(Ending::PidRunning) => ("unknown", Some("pid_running")),
            Err(error @ (Error::Refused(..) | Error::Invalid(_))) => {
                ("refused", Some(error.code()))
            }
            Err(error) => match error.proof() {
                Some(proof @ Proof::Changed(..)) => ("refused", proof.reason()),
                proof => ("unknown", proof.and_then(|proof| proof.reason()).or(Some(error.code()))),
            },
        }
    }
}

/// Gone is success.
pub(super) fn gone(error: Error) -> Result<Ending> {
    match &error {
        Error::Unproven(_, proof) => match &**proof {
            Proof::Gone(evidence) => Ok(Ending::AlreadyGone(evidence.code())),
            _ => Err(error),
        },
        _ => Err(error),
    }
}

/// What the guard's result means, given the pane's own process if the reap signalled it.
pub(super) fn ending(
    bound: &Bound,
    guarded: Result<()>,
    reaped: Option<Process>,
) -> Result<Ending> {
    let was_dead = bound.target.pane.as_ref().is_some_and(Pane::is_dead);
    let error = match (guarded, reaped) {
        (Ok(()), _) if was_dead => return Ok(Ending::AlreadyGone("dead")),
        (Ok(()), _) => return Ok(Ending::Killed(None)),
        (Err(error), None) => return gone(error),
        (Err(error), Some(_)) => error,
    };
    let has_ended = reaped.is_some_and(Process::has_ended);
    match (&error, error.proof()) {
        (Error::Refused(..), _) | (_, Some(Proof::Changed(..))) if has_ended => {
            Ok(Ending::Killed(Some(error.code())))
        }
        (Error::Unproven(..), Some(Proof::Gone(_))) => Ok(Ending::Killed(None)),
        (Error::Unproven(..), Some(Proof::Unavailable(cause))) => {
            Err(Error::OutcomeUnknown(format!(
                "the processes of {} were signalled, but its pane could not be removed ({cause}); kill it again later",
                bound.target.pin.label()
            )))
        }
        _ => Err(error),
    }
}

/// Adds what keeps a pane that is gone from being finished with.
pub(super) fn settle(job: &Job, mut outcome: Outcome) -> Outcome {
    let (Ok(Ending::AlreadyGone(_)), Some(pid)) = (&outcome.result, job.pin.kernel_pid()) else {
        return outcome;
    };
    match job.pin.process() {
        _ if job.members.contains(&Stored::Elsewhere) => outcome.result = Ok(Ending::PidRunning),
        Some(own) if job.reap && !own.has_ended() && !outcome.survivors.contains(&pid) => {
            outcome.survivors.push(pid)
        }
        None if job.debt.is_some()
            && job.pin.seal.is_none()
            && !matches!(Process::at(pid), Ok(None)) =>
        {
            outcome.result = Ok(Ending::PidRunning);
        }
        _ => {}
    }
    outcome
}
