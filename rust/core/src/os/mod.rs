//! The interface to the kernel. All reading of processes, open files and terminals is here.
//!
//! - `linux` and `macos` implement one interface. `stat` and `darwin` hold their pure parts.
//! - `process` is a process's lasting identity, `entry` its line in the process table, and `pid` a
//!   bare number. `realm` is the host, boot and namespace in which that number is valid. `tree`
//!   finds related processes, and `shell` recognises interactive shells.
//! - `terminal`, `socket`, `stamp` and `notice` are facts about other things that the kernel holds.
//! - `deadline` is the only place that blocks. `byte_locks` are locks between processes, and
//!   `inheritance` controls what a child inherits.

mod byte_locks;
#[cfg(any(target_os = "macos", test))]
mod darwin;
mod deadline;
mod entry;
mod inheritance;
mod notice;
mod pid;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
mod platform;
mod process;
mod realm;
mod shell;
mod socket;
mod stamp;
pub mod stat;
mod terminal;
mod tree;

pub(crate) use byte_locks::ByteLocks;
pub(crate) use deadline::{Deadline, DeferredInterrupt};
pub use deadline::{Interrupt, seconds};
pub use entry::{Birth, Entry, Exit, OnTerm};
pub(crate) use inheritance::{ClosedOnFork, exec_limit, inherit_nothing};
pub(crate) use notice::{Notice, Trip, WatchId};
pub use pid::has_session;
pub(crate) use pid::session;
pub(crate) use platform::for_permits::*;
pub use platform::{Poller, end_with_parent, peer_of, table};
pub(crate) use platform::{
    Tripwires, Writes, arguments, entry, environment, executable, has_full_queue, has_handles,
    has_listener, input_wanted, inspect, listens_on, newest_pid, now, pids, shares_namespace,
    shares_terminals, sockets, umask,
};
pub use process::{Process, Stored};
pub(crate) use process::{argv, variable};
pub(crate) use realm::Distance;
pub use realm::Realm;
pub(crate) use shell::{interactive_shell, shell_named};
pub(crate) use socket::Sockets;
pub use stamp::stamp;
pub(crate) use terminal::{LONGEST_LINE, TerminalState};
pub(crate) use tree::{children, foreground, has_fresh_fork, lineage};
