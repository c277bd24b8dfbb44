//! Connecting to a server without waiting for it.

use std::path::Path;
use std::time::Duration;

use crate::fault::Why;
use crate::os::Deadline;
use crate::tmux::socket::Connection;

/// Makes one attempt, which fails if the server's queue of connections is full.
///
/// The interrupt ends the wait after that attempt. A short deadline could pass before it, on a busy
/// machine.
pub(super) fn at_once(socket: &Path) -> Option<Connection> {
    let deadline = Deadline::after(Duration::from_secs(60), || Err(Why::timed_out().into()));
    Connection::open(socket, deadline).ok()
}
