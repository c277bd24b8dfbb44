//! Telling, with one system call, that a file has not been written.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

/// The longest tick of a file system's clock. `FINE_TICK` is for times with fractions of a second,
/// and `COARSE_TICK` for those without.
const FINE_TICK: Duration = Duration::from_millis(25);
const COARSE_TICK: Duration = Duration::from_millis(2500);

/// Returns a value that the next write to `path` is sure to change. `None` if the file cannot be
/// read, or has changed too recently for that.
pub fn stamp(path: &Path) -> Option<(u64, i64, i64)> {
    let (now, file) = (UNIX_EPOCH.elapsed().ok()?, path.metadata().ok()?);
    let (seconds, nanoseconds) = (file.ctime(), file.ctime_nsec());
    let changed = Duration::new(seconds.try_into().ok()?, nanoseconds.try_into().ok()?);
    // Two writes within one tick get the same time.
    let tick = if nanoseconds == 0 { COARSE_TICK } else { FINE_TICK };
    (now.checked_sub(changed)? > tick).then_some((file.ino(), seconds, nanoseconds))
}
