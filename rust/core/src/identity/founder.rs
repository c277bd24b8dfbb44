//! An occupant as the founder of a family, and the marker by which that family can be known.

use std::fmt;

use super::pin::Pin;
use super::server::Server;
use crate::os::Birth;
use crate::tmux::PaneId;

/// A pane's own process, present or past. Its pid is the id of its POSIX session too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Founder {
    pub(crate) pid: u32,
    /// The process's birth. `None` if it had ended before it was pinned.
    pub(crate) birth: Option<Birth>,
}

impl Founder {
    /// The occupant of a full pin.
    pub fn of(pin: &Pin) -> Option<Self> {
        Some(Self { pid: pin.kernel_pid()?, birth: pin.seal?.birth })
    }

    /// Reads what `Display` wrote: `PID`, or `PID.BIRTH`.
    pub fn parse(text: &str) -> Option<Self> {
        let (pid, birth) = match text.split_once('.') {
            Some((pid, birth)) => (pid, Some(Birth::parse(birth)?)),
            None => (text, None),
        };
        Some(Self { pid: pid.parse().ok().filter(|&pid| pid > 0)?, birth })
    }
}

impl fmt::Display for Founder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.pid)?;
        self.birth.iter().try_for_each(|birth| write!(f, ".{birth}"))
    }
}

/// What `spawn` exports to an occupant, and so to all that it starts: `1:SERVER:PANE:FOUNDER`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Marker {
    /// All before the founder.
    pane: String,
    pub founder: Founder,
}

impl Marker {
    pub fn new(server: &Server, id: PaneId, founder: Founder) -> Self {
        Self { pane: format!("1:{}:{id}", server.name()), founder }
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        let (pane, founder) = str::from_utf8(text).ok()?.rsplit_once(':')?;
        Some(Self { pane: pane.into(), founder: Founder::parse(founder)? })
    }

    /// Whether `other` names an occupant of the same pane.
    pub fn shares_pane(&self, other: &Self) -> bool {
        self.pane == other.pane
    }

    /// Whether `found` names this occupant. Without a birth to compare, `has_ended` must say that
    /// the founder it names is no later occupant that got the same pid.
    pub fn matches(&self, found: &Self, has_ended: impl FnOnce(u32, Birth) -> bool) -> bool {
        let pid = self.founder.pid;
        (&self.pane, pid) == (&found.pane, found.founder.pid)
            && match (self.founder.birth, found.founder.birth) {
                (Some(ours), Some(theirs)) => ours.is(theirs),
                (None, Some(theirs)) => has_ended(pid, theirs),
                (_, None) => false,
            }
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.pane, self.founder)
    }
}
