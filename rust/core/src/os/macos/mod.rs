//! The kernel of macOS.
//!
//! - `table`, `files` and `sockets` describe processes, through libproc.
//! - `poller`, `tripwires` and `writes` wait for the kernel's reports, through kqueue.
//! - `headers` checks the structures that are declared here against Apple's own.
#![allow(unsafe_code, reason = "no safe crate covers libproc")]

#[macro_use]
mod headers;

mod files;
mod poller;
mod sockets;
mod table;
mod tripwires;
mod writes;

pub(crate) use files::executable;
pub(super) use files::{descriptors, open_file, working_directory};
pub use poller::Poller;
pub use sockets::peer_of;
pub(crate) use sockets::{has_full_queue, has_listener, listens_on, sockets};
pub use table::table;
pub(super) use table::{
    TICKS_PER_SECOND, children, is_running, name, realm, shows_foreground, terminal_group,
    wall_start,
};
pub(crate) use table::{
    arguments, entry, environment, has_handles, input_wanted, inspect, newest_pid, now, pids,
    shares_namespace, umask,
};
pub(crate) use tripwires::Tripwires;
pub(crate) use writes::{Writes, shares_terminals};

/// What a permit needs to signal exactly one process.
pub(crate) mod for_permits {
    pub(crate) use super::table::{AuditToken, token_call, version_of};
}

/// Does nothing. macOS cannot kill a process when its parent ends, so the parent must do that.
pub fn end_with_parent() {}
