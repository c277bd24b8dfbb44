//! macOS.
#![allow(unsafe_code, reason = "no safe crate covers libproc")]

mod notices;
mod sockets;
mod table;
mod writes;

pub(crate) use notices::Notices;
pub(crate) use sockets::{has_full_queue, listens_on, peer_pid, sockets};
pub use table::table;
pub(super) use table::{TICKS_PER_SECOND, children, is_running, realm, signal_by_handle};
pub(crate) use table::{
    arguments, environment, has_handles, inspect, now, shares_namespace, umask,
};
pub(crate) use writes::{Writes, shares_terminals};
