//! What the kernel says of a bare pid.

use std::io;

/// Whether `pid` may have a session. A pane's process leads one, so all its descendants have one
/// too.
///
/// Kernel threads have none. Nor does a process whose session began in an outer pid namespace, or
/// one that descends from `init` with no `setsid` between. This check costs a twentieth as much as
/// reading an entry.
pub fn has_session(pid: u32) -> bool {
    session(pid) != Some(0)
}

/// The POSIX session of whatever has `pid` now.
#[allow(unsafe_code, reason = "rustix's getsid cannot return 0")]
pub(crate) fn session(pid: u32) -> Option<u32> {
    // SAFETY: getsid has no preconditions.
    unsafe { libc::getsid(pid.cast_signed()) }.try_into().ok()
}

/// The process group of whatever has `pid` now.
#[allow(unsafe_code, reason = "rustix's getpgid cannot return 0")]
pub(super) fn group(pid: u32) -> Option<u32> {
    // SAFETY: getpgid has no preconditions.
    unsafe { libc::getpgid(pid.cast_signed()) }.try_into().ok()
}

/// Whether the kernel itself says that `pid` does not exist. The process table may only be hiding
/// it.
pub(super) fn is_unused(pid: u32) -> io::Result<bool> {
    Ok(rustix::process::test_kill_process(checked(pid)?) == Err(rustix::io::Errno::SRCH))
}

pub(super) fn checked(pid: u32) -> io::Result<rustix::process::Pid> {
    let valid = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw);
    valid.ok_or_else(|| io::Error::other(format!("{pid} is not a process id")))
}
