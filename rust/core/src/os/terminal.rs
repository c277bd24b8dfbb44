//! What the kernel knows of a pane's terminal and tmux does not say.

use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags, open};
use rustix::termios::{LocalModes, QueueSelector, tcflush, tcgetattr};

/// The bytes of one line that a terminal in canonical mode keeps, without its end.
pub(crate) const LONGEST_LINE: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };

/// A pane's terminal. Keep it only for an instant, since tmux notices an exit by its last close.
pub(crate) struct Terminal(OwnedFd);

impl Terminal {
    pub fn open(path: &Path) -> Option<Self> {
        let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        open(path, flags, Mode::empty()).ok().map(Self)
    }

    /// Discards the unread input if it is one byte. More would include what somebody else typed.
    pub fn drop_lone_key(self) {
        if rustix::io::ioctl_fionread(&self.0) == Ok(1) {
            // It fails only for a terminal that has been hung up, which has no input left.
            let _ = tcflush(&self.0, QueueSelector::IFlush);
        }
    }
}

/// A terminal's state at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TerminalState {
    /// The kernel collects its input in lines.
    pub is_canonical: bool,
    /// The kernel, and not the program, shows what is typed.
    pub echoes: bool,
    /// Some input has yet to be read.
    pub has_unread: bool,
}

impl TerminalState {
    pub fn of(path: &Path) -> Option<Self> {
        let Terminal(terminal) = Terminal::open(path)?;
        let modes = tcgetattr(&terminal).ok()?.local_modes;
        Some(Self {
            is_canonical: modes.contains(LocalModes::ICANON),
            echoes: modes.contains(LocalModes::ECHO),
            has_unread: rustix::io::ioctl_fionread(&terminal).ok()? > 0,
        })
    }
}
