//! The errors of a call, with their codes and messages.

use super::verdict::{Change, Gone, Proof};
use crate::fault::{Fault, HostError, Unavailable, Why, capitalised, ended};
use crate::identity::Pin;

/// The result of a call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why an action was not even tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// A witness is not live, or is the target.
    WitnessFailed,
    /// The caller runs in the target.
    OwnPane,
    /// The pin has no usable pid.
    PidMissing,
    /// A debt with a partial pin has no owned witness in its window.
    OwnerMissing,
    /// The pane was not started with the debt's command.
    CommandChanged,
    /// The caller's own check, or a rule of `command`, said no.
    NotAuthorized,
    /// Several panes may be meant, or the pane's state is unclear.
    Ambiguous,
    /// The occupant has left its pane, and another owner had claimed it.
    OwnerChanged,
    /// The pane cannot take this input now, or is being killed.
    NotReady,
}

impl Refusal {
    /// Returns the stable code for this refusal.
    pub fn code(self) -> &'static str {
        match self {
            Self::WitnessFailed => "witness_failed",
            Self::OwnPane => "own_pane",
            Self::PidMissing => "pid_missing",
            Self::OwnerMissing => "owner_missing",
            Self::CommandChanged => "command_changed",
            Self::NotAuthorized => "not_authorized",
            Self::Ambiguous => "ambiguous",
            Self::OwnerChanged => Change::Owner.code(),
            Self::NotReady => "not_ready",
        }
    }
}

/// Why a call did not do what was asked.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The pin had to be live and is not. This holds the message and the pin's proof.
    #[error("{0}")]
    Unproven(String, Box<Proof>),
    /// tmux gave no usable answer. A caller that knows which pin was meant turns this into a proof.
    #[error("{}", capitalised(.0.explained("")))]
    Unavailable(Unavailable),
    /// Nothing was done, for this reason. The proof is that of a failed witness, if there was one.
    #[error("{1}")]
    Refused(Refusal, String, Option<Box<Proof>>),
    /// The action may or may not have happened.
    #[error("{0}")]
    OutcomeUnknown(String),
    /// Another error, with what the pane showed at the time.
    #[error("{0}")]
    OnScreen(Box<Error>, Vec<u8>),
    /// tmux, or the system, could not carry the action out.
    #[error("{0}")]
    CommandFailed(String),
    /// An argument is malformed or past a limit.
    #[error("{0}")]
    Invalid(String),
    /// An error of the host program, from an interrupt or a callback. It is passed on unchanged.
    #[error("{0}")]
    Host(HostError),
}

impl Error {
    /// Returns the stable code for this kind of error.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Unproven(_, proof) => match **proof {
                Proof::Changed(change, _) => change.code(),
                Proof::Unavailable(_) => "proof_unavailable",
                Proof::Live(_) | Proof::Gone(_) => "not_live",
            },
            Self::Unavailable(_) => "proof_unavailable",
            Self::Refused(refusal, ..) => refusal.code(),
            Self::OutcomeUnknown(_) => "outcome_unknown",
            Self::OnScreen(error, _) => error.code(),
            Self::CommandFailed(_) => "command_failed",
            Self::Invalid(_) => "invalid_input",
            Self::Host(_) => "interrupted",
        }
    }

    /// The proof behind this error, if there is one.
    pub fn proof(&self) -> Option<Proof> {
        match self {
            Self::Unproven(_, proof) | Self::Refused(.., Some(proof)) => Some((**proof).clone()),
            Self::OnScreen(error, _) => error.proof(),
            Self::Unavailable(unavailable) => Some(Proof::Unavailable(unavailable.clone())),
            _ => None,
        }
    }

    pub(crate) fn is(&self, why: Why) -> bool {
        matches!(self, Self::Unavailable(unavailable) if unavailable.why == why)
    }

    /// Converts this error for an action that may have reached the server: an outage becomes an
    /// unknown outcome.
    pub(crate) fn unconfirmed(self) -> Self {
        match self {
            Self::Unavailable(cause) => Fault::Unconfirmed(cause).into(),
            other => other,
        }
    }

    /// Converts this error for a call that has already done something, which `done` describes. The
    /// result is an unknown outcome, unless the error is the host program's.
    pub(crate) fn after(self, done: &str) -> Self {
        match self {
            Self::Host(_) => self,
            _ => Self::OutcomeUnknown(format!("{} The next step failed: {self}", ended(done))),
        }
    }

    pub(crate) fn refused(refusal: Refusal, pin: &Pin, why: &str) -> Self {
        Self::Refused(refusal, format!("Refused to act on {}: {why}", pin.label()), None)
    }

    pub(crate) fn failed(pin: &Pin, complaint: &str) -> Self {
        Self::CommandFailed(format!(
            "The command for {} failed. tmux said {complaint}",
            pin.label()
        ))
    }

    pub(crate) fn witness_failed(witness: &Pin, proof: Proof) -> Self {
        let message = format!(
            "The witness {} is not proven live, so this action was not taken. {}",
            witness.label(),
            mismatch(witness, &proof, "")
        );
        Self::Refused(Refusal::WitnessFailed, message, Some(Box::new(proof)))
    }

    /// The error for a `pin` that had to be live and whose proof is `proof`.
    pub(crate) fn unproven(pin: &Pin, proof: Proof) -> Self {
        let label = pin.label();
        let (headline, advice) = match &proof {
            Proof::Unavailable(Unavailable { why: Why::PidMissing, detail }) => {
                return Self::refused(Refusal::PidMissing, pin, detail);
            }
            Proof::Unavailable(_) => {
                ("cannot be checked", " The pane may still exist, so keep the pin and try again.")
            }
            Proof::Changed(Change::Identity, _) => {
                ("runs another process now", " Leave the pane alone, or pin it anew.")
            }
            Proof::Changed(Change::Owner, _) => {
                ("has another owner now", " Pin it anew only if it is yours to act on.")
            }
            Proof::Live(_) | Proof::Gone(_) => {
                ("is not live", " Drop the pin, or spawn a new pane.")
            }
        };
        let message = format!("Pane {label} {headline}. {}", mismatch(pin, &proof, advice));
        Self::Unproven(message, Box::new(proof))
    }
}

/// Returns an interrupt as the outer error, which ends the whole call. Any other error stays in the
/// inner result, with its own job.
pub(crate) fn propagate_interrupt<T>(result: Result<T>) -> Result<Result<T>> {
    if let Err(error @ Error::Host(_)) = result { Err(error) } else { Ok(result) }
}

fn occupant(pid: i64, owner: Option<&str>) -> String {
    match owner {
        Some(owner) => format!("pid {pid} owned by {owner:?}"),
        None => format!("pid {pid} with no owner"),
    }
}

fn expected(pin: &Pin) -> String {
    match (pin.pid, pin.owner.as_deref()) {
        (Some(pid), None) if pin.seal.is_none() => format!("pid {pid}"),
        (Some(pid), owner) => occupant(pid, owner),
        (None, Some(owner)) => format!("a live pane owned by {owner:?}"),
        (None, None) => "a live pane".into(),
    }
}

/// Says how `proof` differs from what `pin` expects, and ends with `advice`.
fn mismatch(pin: &Pin, proof: &Proof, advice: &str) -> String {
    let found = match proof {
        Proof::Gone(Gone::Absent) => "no such pane".into(),
        Proof::Gone(Gone::Dead(_)) => "that its process has ended".into(),
        Proof::Gone(Gone::ServerExited) => "that its server has exited".into(),
        Proof::Changed(Change::Identity, pane) => format!("another process, pid {}", pane.row.pid),
        Proof::Live(pane) | Proof::Changed(Change::Owner, pane) => {
            occupant(pane.row.pid.into(), pane.row.owner.as_deref())
        }
        Proof::Unavailable(cause) => return capitalised(cause.explained(advice)),
    };
    format!("Expected {}, but found {found}.{advice}", expected(pin))
}

impl From<Unavailable> for Error {
    fn from(unavailable: Unavailable) -> Self {
        Self::Unavailable(unavailable)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unavailable(cause) => Self::Unavailable(cause),
            Fault::Unconfirmed(cause) => Self::OutcomeUnknown(format!(
                "tmux did not confirm the action ({cause}). It may have happened, or may still \
                 happen. Prove the pane before you try again."
            )),
            Fault::Invalid(message) => Self::Invalid(message),
            Fault::Host(error) => Self::Host(error),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Fault::from(error).into()
    }
}
