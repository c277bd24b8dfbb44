//! The Linux kernel, and sandboxes such as gVisor that imitate it.
//!
//! - `table`, `files` and `sockets` describe processes, from `/proc`.
//! - `poller`, `tripwires` and `writes` wait for the kernel's reports, through epoll and inotify.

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
    pub(crate) use super::table::{Handle, handle_on};
}

/// Makes the kernel kill this process when its parent ends.
pub fn end_with_parent() {
    // This fails only for an invalid signal number.
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
}
