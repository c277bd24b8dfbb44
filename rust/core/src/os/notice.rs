//! What the kernel reports of terminals, files and processes.

use std::ffi::OsString;
use std::path::PathBuf;

/// The id of a watch. Every watch on one terminal has the same id.
pub(crate) type WatchId = i32;

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux reports these"))]
pub(crate) enum Notice {
    Wrote(WatchId),
    Closed(PathBuf),
    /// Notices were lost, so anything may have happened.
    Overflow,
}

/// An event that may make a listing of panes out of date.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux reports these"))]
pub(crate) enum Trip {
    /// The process with this pid has ended.
    Ended(u32),
    TerminalOpened,
    TerminalClosed(PathBuf),
    /// The file with this name, beside the socket, was written.
    File(OsString),
    /// The socket was touched, moved or removed, or notices were lost.
    Anything,
}
