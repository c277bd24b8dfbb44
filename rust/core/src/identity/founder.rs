//! An occupant as the founder of a family, and the marker that identifies that family's processes.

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

/// The value of `PANEPROOF_OCCUPANT`, which `spawn` exports to an occupant and so to all of its
/// descendants: `1:SERVER:PANE:FOUNDER`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Marker {
    /// The text before the founder, which names the server and the pane.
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

    /// Whether `found` names this occupant.
    ///
    /// If this marker has no birth, its founder had ended before it was pinned. `has_ended` must
    /// then confirm that the founder in `found` has ended too, and so is not a later occupant with
    /// that pid.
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
