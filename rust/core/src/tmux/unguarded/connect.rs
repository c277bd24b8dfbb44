//! Connecting to a server without waiting for it.

use std::path::Path;
use std::time::Duration;

use crate::fault::Why;
use crate::os::Deadline;
use crate::tmux::socket::Connection;

/// Tries once to connect, and fails if the server's queue of connections is full.
///
/// The wait is ended after one attempt by an interrupt that always fires. A short deadline would
/// not work, since on a busy machine it could pass before the attempt.
pub(super) fn at_once(socket: &Path) -> Option<Connection> {
    let deadline = Deadline::after(Duration::from_secs(60), || Err(Why::timed_out().into()));
    Connection::open(socket, deadline).ok()
}
