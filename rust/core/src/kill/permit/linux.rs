//! Signalling through a pidfd.

use std::io;

use rustix::process::{Signal, pidfd_send_signal};

use crate::os::{Handle, Process, handle_on};

/// Sends `signal`. Returns false, and sends nothing, if this kernel has no pidfds.
pub(super) fn send(process: Process, signal: Signal) -> io::Result<bool> {
    match handle_on(process.pid, process.birth)? {
        Handle::Open(pidfd) => Ok(pidfd_send_signal(pidfd, signal).map(|()| true)?),
        Handle::NoProcess => Ok(true),
        Handle::Unsupported => Ok(false),
    }
}
