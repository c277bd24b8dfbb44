//! Failures that say nothing about any pane. The layers below `proof` know no others.

use std::fmt;
use std::sync::Arc;

/// The result of a call that can fail without judging a pane.
pub type Result<T> = std::result::Result<T, Fault>;

/// An error of the host program, from an interrupt or a callback. It is passed on unchanged.
pub type HostError = Arc<dyn std::error::Error + Send + Sync>;

/// Why a request to tmux, or a reading of the system, failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// Nothing could be learned, and nothing was done.
    #[error("{0}")]
    Unavailable(Unavailable),
    /// An action may have reached the server, which did not confirm it.
    #[error("{0}")]
    Unconfirmed(Unavailable),
    /// An argument is malformed or past a limit.
    #[error("{0}")]
    Invalid(String),
    /// The host program interrupted the call, or one of its callbacks failed.
    #[error("{0}")]
    Host(HostError),
}

impl Fault {
    /// Converts this failure for an action that may have reached the server: an outage becomes
    /// `Unconfirmed`.
    pub(crate) fn unconfirmed(self) -> Self {
        match self {
            Self::Unavailable(cause) if cause.why != Why::TurnedAway => Self::Unconfirmed(cause),
            other => other,
        }
    }
}

impl From<Unavailable> for Fault {
    fn from(unavailable: Unavailable) -> Self {
        Self::Unavailable(unavailable)
    }
}

/// A failure of the system is never evidence about a pane.
impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        let denied = error.kind() == std::io::ErrorKind::PermissionDenied;
        if denied { Why::Denied } else { Why::QueryFailed }.because(error.to_string()).into()
    }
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
    /// The request could not be sent, or got no answer.
    QueryFailed,
    /// The server hung up without answering, as one that is shutting down does.
    HungUp,
    /// The server hung up before it read the request, so nothing was done.
    TurnedAway,
    /// tmux found no session to run the query in.
    NoSession,
    /// The answer is truncated, garbled or too large.
    MalformedSnapshot,
    /// tmux is too old, or speaks an unknown protocol.
    UnsupportedVersion,
    /// The pin's pane id is malformed.
    InvalidPaneId,
    /// The pin's pid is 0 or less.
    PidMissing,
    /// The server's processes cannot be seen from here.
    ProcessesHidden,
}

/// A reason why nothing is known, and its cause in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unavailable {
    /// The reason.
    pub why: Why,
    /// The cause.
    pub detail: String,
}

impl Why {
    /// Returns the stable code for this reason.
    pub fn code(self) -> &'static str {
        match self {
            Self::NoServer => "no_server",
            Self::OtherServer => "other_server",
            Self::Timeout => "timeout",
            Self::Denied => "denied",
            Self::QueryFailed | Self::HungUp | Self::TurnedAway | Self::NoSession => "query_failed",
            Self::MalformedSnapshot => "malformed_snapshot",
            Self::UnsupportedVersion => "unsupported_version",
            Self::InvalidPaneId => "invalid_pane_id",
            Self::PidMissing => "pid_missing",
            Self::ProcessesHidden => "processes_hidden",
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
            "the server closed the connection without answering. It is shutting down, or is \
             newer than the tmux program",
        )
    }

    pub(crate) fn processes_hidden() -> Unavailable {
        Self::ProcessesHidden.because("the server's processes cannot be seen from here")
    }

    pub(crate) fn other_server() -> Unavailable {
        Self::OtherServer.because("the pin belongs to another server, which may still be running")
    }
}

impl Unavailable {
    /// Says what happened and what to do. `otherwise` is the advice for a cause that has none.
    pub(crate) fn explained(&self, otherwise: &str) -> String {
        let advice = match self.why {
            Why::NoServer if self.detail.starts_with("cannot connect") => {
                " No tmux server is running there. Check the socket, or start a server with \
                 spawn. For a socket's name, as in tmux -L, write socket_name=."
            }
            Why::OtherServer => " Use a client of the pin's own server.",
            Why::Timeout => " The server may be stopped or busy. Try again, or raise the timeout.",
            Why::Denied => " Check that this user may use the socket.",
            Why::InvalidPaneId => {
                " Trying again will never succeed. Use find(key=...) to get the pane that has a \
                 key, or find(session, window) to get one by its name."
            }
            Why::ProcessesHidden => " Run paneproof beside the server, as via does.",
            _ => otherwise,
        };
        format!("{}{advice} (reason: {})", ended(&self.detail), self.why.code())
    }
}

/// Returns `text` with a full stop at its end.
pub(crate) fn ended(text: &str) -> String {
    format!("{}.", text.strip_suffix('.').unwrap_or(text))
}

/// Returns `text` with a capital at its start, unless it starts with the name tmux.
pub(crate) fn capitalised(mut text: String) -> String {
    let is_name = text.starts_with("tmux");
    if let Some(first) = text.get_mut(..1).filter(|_| !is_name) {
        first.make_ascii_uppercase();
    }
    text
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.why.code(), self.detail)
    }
}
