//! What the process table says of one process.

use std::fmt;

/// What distinguishes a process from every other that had its pid in the same boot. An `exec` does
/// not change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Birth {
    /// Start time on a clock that counts from boot.
    pub ticks: u64,
    /// A number that the kernel never reuses, or 0 where it offers none.
    pub unique: u64,
}

impl Birth {
    /// Whether both births are the same process's. Compares `unique` if both have it, else `ticks`.
    pub(crate) fn is(self, other: Self) -> bool {
        match (self.unique, other.unique) {
            (0, _) | (_, 0) => self.ticks == other.ticks,
            (ours, theirs) => ours == theirs,
        }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (ticks, unique) = text.split_once('-')?;
        Some(Self { ticks: ticks.parse().ok()?, unique: unique.parse().ok()? })
    }
}

impl fmt::Display for Birth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.ticks, self.unique)
    }
}

/// What SIGTERM does to a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnTerm {
    /// The process ends at once.
    Ends,
    /// The process runs a handler, or the platform does not say.
    Handles,
    /// The process ignores the signal.
    Ignores,
}

impl OnTerm {
    /// Reads the kernel's masks of the signals that a process ignores and catches.
    pub(super) fn from_masks(ignored: u64, caught: u64) -> Self {
        const TERM: u64 = 1 << (libc::SIGTERM - 1);
        match (ignored & TERM, caught & TERM) {
            (0, 0) => Self::Ends,
            (0, _) => Self::Handles,
            _ => Self::Ignores,
        }
    }
}

/// One line of the process table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The process's pid.
    pub pid: u32,
    /// The pid of its parent.
    pub parent: u32,
    /// The id of its POSIX session.
    pub session: u32,
    /// The start time, as in [`Birth`]; 0 if that is hidden, as another user's is on macOS.
    pub ticks: u64,
    /// The process is a zombie.
    pub ended: bool,
    /// How a zombie ended.
    pub exit: Exit,
    /// A signal has stopped the process.
    pub stopped: bool,
    /// The process is in the foreground process group of its terminal.
    pub foreground: bool,
    /// The process's name starts with `tmux`, or on Linux ends in `: server`, as that of a renamed
    /// tmux server does.
    pub is_tmux: bool,
    /// The process has a controlling terminal.
    pub has_terminal: bool,
    /// The process has called `exec` since it was forked.
    pub has_exec: bool,
    /// What SIGTERM does to the process.
    pub on_term: OnTerm,
}

impl Entry {
    /// Whether the start time is hidden, as launchd's is from an ordinary user of macOS.
    pub(crate) fn hides_start(&self) -> bool {
        self.ticks == 0
    }

    /// Whether the process is known to have started before this tick. False if its start time is
    /// hidden.
    pub(crate) fn surely_started_before(&self, ticks: u64) -> bool {
        !self.hides_start() && self.ticks < ticks
    }
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The process exited with this status.
    Status(i32),
    /// The process was ended by this signal.
    Signal(i32),
    /// Neither tmux nor the kernel says how the process ended.
    Unknown,
}

#[cfg(test)]
mod tests {
    use super::OnTerm::{self, *};

    #[test]
    fn only_the_bit_of_term_decides_what_it_does() {
        for (ignored, caught, expected) in
            [(0, 0, Ends), (!0x4000, !0x4000, Ends), (0, 0x4000, Handles), (0x4000, 0, Ignores)]
        {
            assert_eq!(OnTerm::from_masks(ignored, caught), expected, "{ignored:x} {caught:x}");
        }
    }
}
