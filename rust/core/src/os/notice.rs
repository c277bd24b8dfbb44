//! What the kernel reports of terminals.

use std::path::PathBuf;

/// The same for every watch on one terminal.
pub(crate) type WatchId = i32;

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux reports these"))]
pub(crate) enum Notice {
    Wrote(WatchId),
    Closed(PathBuf),
    /// Some were lost, so anything may have happened.
    Overflow,
}
