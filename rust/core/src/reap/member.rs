//! One process of a family, and what may be done to it.

use crate::os::{self, Entry, OnTerm, Process};

const SHELLS: [&str; 11] =
    ["sh", "ash", "dash", "bash", "zsh", "fish", "ksh", "mksh", "csh", "tcsh", "nu"];

/// Only the first two are ever signalled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Ordinary,
    /// An interactive shell. It ignores TERM and ends on the hang-up, so it is not waited for.
    IdleShell,
    /// It serves a process outside the family, or descends from one that does. Listed as spared.
    Shared,
    /// It has left the session and hides its sockets, so it may be shared. A survivor.
    Opaque,
    /// It is in a pid namespace below ours. A survivor.
    Foreign,
    /// It has the session id of a founder that has ended, and nothing else speaks for it. A survivor.
    Unproven,
    /// The caller or an ancestor, which is no survivor.
    Caller,
}

impl Role {
    pub fn may_be_signalled(self) -> bool {
        matches!(self, Self::Ordinary | Self::IdleShell)
    }
}

pub(crate) struct Member {
    pub process: Process,
    /// As it was when the member was found.
    pub entry: Entry,
    pub role: Role,
    pub(super) was_stopped: bool,
    has_ended: bool,
}

impl Member {
    pub(super) fn new(entry: Entry, process: Process, role: Role) -> Self {
        Self { process, entry, role, was_stopped: false, has_ended: false }
    }

    /// The role of a proven member that is not the caller, before anyone has looked at its sockets.
    pub(super) fn first_role(entry: &Entry) -> Role {
        if !os::shares_namespace(entry.pid) {
            Role::Foreign
        } else if entry.on_term != OnTerm::Ends && is_interactive_shell(entry.pid) {
            Role::IdleShell
        } else {
            Role::Ordinary
        }
    }

    /// A process that cannot be looked at counts as running.
    pub fn runs(&mut self) -> bool {
        self.has_ended = self.has_ended || self.process.has_ended();
        !self.has_ended
    }

    /// Whether it was running when it was last asked.
    pub(super) fn ran(&self) -> bool {
        !self.has_ended
    }
}

/// A shell that was given flags alone, and so no command and no script.
fn is_interactive_shell(pid: u32) -> bool {
    let arguments = os::arguments(pid).unwrap_or_default();
    let arguments = String::from_utf8_lossy(&arguments);
    let mut words = arguments.split_terminator('\0');
    let name = words.next().and_then(|path| path.rsplit(['/', '-']).next());
    let (mut is_asked_to_be, mut has_operand) = (false, false);
    for word in words {
        match word.strip_prefix('-') {
            Some(flags) if flags.starts_with('-') => {}
            Some(flags) if flags.contains('c') => return false,
            Some(flags) => is_asked_to_be |= flags.contains('i'),
            None => has_operand = true,
        }
    }
    name.is_some_and(|name| SHELLS.contains(&name)) && (is_asked_to_be || !has_operand)
}
