//! One process of a family, and what may be done to it.

use crate::os::{self, Entry, OnTerm, Process};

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
        } else if entry.on_term != OnTerm::Ends && os::is_interactive_shell(entry.pid) {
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
