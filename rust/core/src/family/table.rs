//! One timed reading of the processes that matter to some families.

use std::time::Instant;

use foldhash::HashSet;

use super::kernel::InheritedVariables;
use crate::os::{Entry, Process, Sockets};
use crate::tmux::PaneId;

/// Which processes a reading must describe. It may describe more.
#[derive(Default)]
pub(crate) struct Search {
    /// Processes to describe, with their descendants.
    pub processes: Vec<Process>,
    /// Sessions whose processes to describe. Their ids are the founders' pids.
    pub sessions: HashSet<u32>,
    /// Panes whose heirs to describe, each with its server's pid.
    pub panes: HashSet<(u32, PaneId)>,
    /// The tick at which the oldest founder was born. No older process descends from a founder.
    pub since: Option<u64>,
    /// Look for heirs among all processes, and not only among orphans.
    pub wants_every_heir: bool,
}

/// One process, which was running when it was read.
#[derive(Clone, Debug)]
pub(crate) struct Observed {
    pub process: Process,
    pub entry: Entry,
    pub inherited: InheritedVariables,
    /// The process still ran, in the same session, after every row had been read.
    pub has_outlasted: bool,
    /// The process is the caller, or one of its ancestors.
    pub is_caller: bool,
    pub is_in_other_namespace: bool,
    /// The process is an interactive shell that TERM does not end.
    pub is_idle_shell: bool,
    /// The process only waits for a pane's program, which is its child, and passes signals on.
    pub is_pane_parent: bool,
    /// The process's sockets. `None` if it hides them, and empty if there was no need to read them.
    pub sockets: Option<Sockets>,
}

#[derive(Clone, Debug)]
pub(crate) struct Table {
    /// When the reading began, as an instant and in the ticks of a birth. No row is older.
    pub began: Instant,
    pub tick: u64,
    /// The pid that the kernel had given out last, both before and after the reading.
    pub newest_pids: Option<(u32, u32)>,
    pub rows: Vec<Observed>,
    /// Processes of the scope that the system will not describe, and that may be running.
    pub hidden: Vec<Process>,
    /// Each process in the scope that runs from now on has a row, or descends from one that has.
    pub is_whole: bool,
}

impl Table {
    /// Whether the kernel may have given out `pid` since it gave out `newest`. It gives out pids in
    /// rising order, and wraps around.
    pub fn may_have_reused(&self, pid: u32, newest: u32) -> bool {
        self.newest_pids.is_none_or(|(_, last)| {
            (1..=last.wrapping_sub(newest)).contains(&pid.wrapping_sub(newest))
        })
    }
}
