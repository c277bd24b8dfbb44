//! Proofs, and the one function that decides them.

use std::fmt;

use crate::pane::Occupant;
use crate::tmux::rows::{Row, State};
use crate::{Pane, Pin};

/// What is true of a pin now.
#[derive(Clone, Debug)]
pub enum Proof {
    /// The pinned occupant runs in its pane.
    Live(Pane),
    /// There is positive evidence that it does not.
    Gone(Gone),
    /// The pane is someone else's now.
    Changed(Change, Pane),
    /// Nothing is known.
    Unavailable(Unavailable),
}

/// The evidence that an occupant is gone.
#[derive(Clone, Debug)]
pub enum Gone {
    /// The right server has no such pane.
    Absent,
    /// The process has ended, and tmux still shows its pane.
    Dead(Pane),
    /// The pinned server's process has ended.
    ServerExited,
}

/// What differs from the pin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Another process occupies the pane.
    Identity,
    /// The same process has another owner.
    Owner,
}

/// Why nothing is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    /// Nothing listens on the socket.
    NoServer,
    /// The server that answers is not the pinned one, which may still live.
    OtherServer,
    /// The deadline passed.
    Timeout,
    /// The socket, the server or the process table refused this user.
    Denied,
    /// The question could not be put, or got no answer.
    QueryFailed,
    /// The server hung up without a word, as one that is shutting down does.
    HungUp,
    /// tmux found no session to run the question in.
    NoSession,
    /// The answer is cut, garbled or too large.
    MalformedSnapshot,
    /// tmux is too old, or speaks an unknown protocol.
    UnsupportedVersion,
    /// The pin's pane id is not one.
    InvalidPaneId,
    /// The pin's pid is 0 or less.
    PidMissing,
}

/// A reason why nothing is known, and its cause in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unavailable {
    /// The reason.
    pub why: Why,
    /// The cause.
    pub detail: String,
}

impl Proof {
    /// `live`, `gone`, `changed` or `unavailable`.
    pub fn status(&self) -> &'static str {
        match self {
            Self::Live(_) => "live",
            Self::Gone(_) => "gone",
            Self::Changed(..) => "changed",
            Self::Unavailable(_) => "unavailable",
        }
    }

    /// The stable word for why it is not live.
    pub fn reason(&self) -> Option<&'static str> {
        match self {
            Self::Live(_) => None,
            Self::Gone(gone) => Some(gone.code()),
            Self::Changed(change, _) => Some(change.code()),
            Self::Unavailable(unavailable) => Some(unavailable.why.code()),
        }
    }

    /// The pane that has the pin's id now, if one was seen.
    pub fn pane(&self) -> Option<&Pane> {
        match self {
            Self::Live(pane) | Self::Gone(Gone::Dead(pane)) | Self::Changed(_, pane) => Some(pane),
            Self::Gone(_) | Self::Unavailable(_) => None,
        }
    }
}

impl Gone {
    pub(crate) fn code(&self) -> &'static str {
        match self {
            Self::Absent => "absent",
            Self::Dead(_) => "dead",
            Self::ServerExited => "server_exited",
        }
    }
}

impl Change {
    pub(crate) fn code(self) -> &'static str {
        match self {
            Self::Identity => "identity_changed",
            Self::Owner => "owner_changed",
        }
    }
}

impl Why {
    /// The stable word for this reason.
    pub fn code(self) -> &'static str {
        match self {
            Self::NoServer => "no_server",
            Self::OtherServer => "other_server",
            Self::Timeout => "timeout",
            Self::Denied => "denied",
            Self::QueryFailed | Self::HungUp | Self::NoSession => "query_failed",
            Self::MalformedSnapshot => "malformed_snapshot",
            Self::UnsupportedVersion => "unsupported_version",
            Self::InvalidPaneId => "invalid_pane_id",
            Self::PidMissing => "pid_missing",
        }
    }

    pub(crate) fn because(self, detail: impl Into<String>) -> Unavailable {
        Unavailable { why: self, detail: detail.into() }
    }

    pub(crate) fn timed_out() -> Unavailable {
        Self::Timeout.because("tmux did not answer in time")
    }

    pub(crate) fn hung_up() -> Unavailable {
        Self::HungUp.because(
            "the server hung up without a word: it is shutting down, or is newer than the binary",
        )
    }

    pub(crate) fn other_server() -> Unavailable {
        Self::OtherServer.because("the pin belongs to another server, which may still be running")
    }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.why.code(), self.detail)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Live,
    Dead,
    Changed(Change),
    /// The row may be older than the process's end, and the pane respawned since.
    AskAgain,
    Unknown,
}

/// Judges a pane of the pin's own server: identity, then owner, then death.
///
/// `ended_first` says that the row's process was seen to have ended before the row was asked for.
pub(crate) fn verdict(pin: &Pin, row: &Row, occupant: Occupant, ended_first: bool) -> Verdict {
    let is_another_process = match (pin.seal, occupant) {
        (Some(seal), Occupant::Running(birth)) if seal.server.process().is_some() => {
            !seal.birth.is_some_and(|pinned| pinned.is(birth))
        }
        _ => false,
    };
    if is_another_process || pin.pid.is_some_and(|pid| pid != i64::from(row.pid)) {
        return Verdict::Changed(Change::Identity);
    }
    if (pin.seal.is_some() || pin.owner.is_some()) && pin.owner != row.owner {
        return Verdict::Changed(Change::Owner);
    }
    match (occupant, row.state) {
        (_, State::Ended(_)) => Verdict::Dead,
        (Occupant::Running(_), _) | (Occupant::Unseen, State::Open) => Verdict::Live,
        (Occupant::Unseen, State::Closed) => Verdict::Unknown,
        (Occupant::Ended(_), _) if ended_first => Verdict::Dead,
        (Occupant::Ended(_), _) => Verdict::AskAgain,
    }
}

#[cfg(test)]
mod tests {
    use super::{Change::*, Occupant::*, Verdict::*, *};
    use crate::Seal;
    use crate::process::{Birth, Realm};
    use crate::server::Server;
    use crate::tmux::rows::PaneId;

    #[test]
    fn identity_comes_before_owner_and_both_before_death() {
        let (ours, twin) = (Birth { ticks: 5, unique: 1 }, Birth { ticks: 5, unique: 2 });
        let server =
            Server { realm: Realm::here(), pid: 1, started: 1, socket: 1, birth: Some(ours) };
        let bare = Pin { pane_id: "%3".into(), ..Pin::default() };
        let owned = Pin { owner: Some("a".into()), ..bare.clone() };
        let sealed =
            |birth| Pin { pid: Some(7), seal: Some(Seal { server, birth }), ..bare.clone() };
        let (full, of_the_dead) = (sealed(Some(ours)), sealed(None));
        let (open, closed, ended) = (State::Open, State::Closed, State::Ended(Some(7)));

        for (pin, pid, owner, state, occupant, ended_first, expected) in [
            (&full, 7, None, open, Running(ours), false, Live),
            (&full, 7, None, closed, Running(ours), false, Live),
            (&full, 7, None, open, Running(twin), false, Changed(Identity)),
            (&full, 8, Some("a"), ended, Ended(None), false, Changed(Identity)),
            (&full, 7, Some("a"), ended, Ended(None), false, Changed(Owner)),
            (&full, 7, None, ended, Ended(None), false, Dead),
            (&full, 7, None, open, Ended(None), false, AskAgain),
            (&full, 7, None, open, Ended(None), true, Dead),
            (&of_the_dead, 7, None, open, Running(ours), false, Changed(Identity)),
            (&bare, 8, Some("a"), open, Running(twin), false, Live),
            (&bare, 8, None, open, Unseen, false, Live),
            (&bare, 8, None, closed, Unseen, false, Unknown),
            (&owned, 8, Some("a"), open, Running(twin), false, Live),
            (&owned, 8, None, open, Running(twin), false, Changed(Owner)),
        ] {
            let owner = owner.map(String::from);
            let row =
                Row { id: PaneId(3), pid, state, session: 0, window: 0, owner, fields: vec![] };
            assert_eq!(verdict(pin, &row, occupant, ended_first), expected, "{pin} {row:?}");
        }
    }
}
