//! The queries that a reading of the process table makes, and the real system's answers to them.

use std::io;
use std::time::Instant;

use crate::identity::Marker;
use crate::os::{self, Birth, Entry, Process, Sockets};
use crate::tmux::{Address, MARKER, PaneId};

/// The environment variables that a process has inherited from a pane. Such a process is an heir of
/// that pane.
#[derive(Clone, Debug, Default)]
pub(crate) struct InheritedVariables {
    pub marker: Option<Marker>,
    /// The server's pid and the pane, from `TMUX` and `TMUX_PANE`. They are the same for all of a
    /// pane's occupants.
    pub pane: Option<(u32, PaneId)>,
}

/// The kernel, as a reader sees it. Any time may pass between two of its answers.
pub(crate) trait Kernel {
    /// Returns the current time, both as an instant and in the ticks that a birth is counted in.
    fn now(&mut self) -> (Instant, u64);
    /// The pid that was given out last, if the system says.
    fn newest_pid(&mut self) -> Option<u32>;
    /// Lists each pid with a serial number that changes when the pid is reused, or with 0 if the
    /// system has no such number.
    fn list(&mut self) -> io::Result<Vec<(u32, u64)>>;
    /// Whether a pane could have started `pid` at all. This is much cheaper than reading its entry.
    fn has_session(&mut self, pid: u32) -> bool;
    fn entry(&mut self, pid: u32) -> io::Result<Option<Entry>>;
    fn inspect(&mut self, pid: u32) -> io::Result<Option<(Entry, Birth)>>;
    /// Reads what `pid` has inherited. `None` if it has ended, or is in the middle of an `exec`.
    fn inherited(&mut self, pid: u32) -> Option<InheritedVariables>;
    /// Reads the sockets of `pid`. `None` if it hides them.
    fn sockets(&mut self, pid: u32) -> Option<Sockets>;
    fn is_in_other_namespace(&mut self, pid: u32) -> bool;
    fn is_interactive_shell(&mut self, pid: u32) -> bool;
    fn is_pane_parent(&mut self, _pid: u32) -> bool {
        false
    }
    fn runs_in(&mut self, process: Process, session: u32) -> bool;
    /// The pids of the caller and its ancestors.
    fn callers(&mut self) -> io::Result<Vec<u32>>;
}

pub(crate) struct System;

impl Kernel for System {
    fn now(&mut self) -> (Instant, u64) {
        (Instant::now(), os::now())
    }

    fn newest_pid(&mut self) -> Option<u32> {
        os::newest_pid()
    }

    fn list(&mut self) -> io::Result<Vec<(u32, u64)>> {
        os::pids()
    }

    fn has_session(&mut self, pid: u32) -> bool {
        os::has_session(pid)
    }

    fn entry(&mut self, pid: u32) -> io::Result<Option<Entry>> {
        os::entry(pid)
    }

    fn inspect(&mut self, pid: u32) -> io::Result<Option<(Entry, Birth)>> {
        os::inspect(pid)
    }

    fn inherited(&mut self, pid: u32) -> Option<InheritedVariables> {
        let variables = match os::environment(pid) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Vec::new(),
            variables => variables.ok()??,
        };
        let marker = os::variable(&variables, MARKER).and_then(Marker::parse);
        Some(InheritedVariables { marker, pane: Address::pane_in(&variables) })
    }

    fn sockets(&mut self, pid: u32) -> Option<Sockets> {
        match os::sockets(pid) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Some(Sockets::default()),
            sockets => sockets.ok(),
        }
    }

    fn is_in_other_namespace(&mut self, pid: u32) -> bool {
        !os::shares_namespace(pid)
    }

    fn is_interactive_shell(&mut self, pid: u32) -> bool {
        os::interactive_shell(pid).is_some()
    }

    fn is_pane_parent(&mut self, pid: u32) -> bool {
        crate::identity::program::is_pane_parent(pid)
    }

    fn runs_in(&mut self, process: Process, session: u32) -> bool {
        os::session(process.pid).is_none_or(|now| now == session) && process.surely_runs()
    }

    fn callers(&mut self) -> io::Result<Vec<u32>> {
        Ok(os::lineage(0)?.iter().map(|entry| entry.pid).collect())
    }
}
