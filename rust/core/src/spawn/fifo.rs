//! The FIFO through which a gate gets its code, and the removal of those that a crash has left.

use std::ffi::{CString, OsString};
use std::fs::{self, DirEntry, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};

use crate::identity::program::GATE;
use crate::os::{ClosedOnFork, Process};
use crate::proof::{Error, Result};
use crate::text::digest;
use crate::tmux::Nonce;

const MINUTE: Duration = Duration::from_secs(60);

/// A FIFO named `.paneproof-gate-PID-NONCE`, which is removed when this is dropped.
pub(super) struct Fifo {
    pub path: PathBuf,
    /// A copy of the writer in a forked child would keep the pane waiting for ever.
    _unshared: ClosedOnFork,
    pub writer: File,
    /// The read end. It is only used to ask how much the pane has yet to read, which on macOS the
    /// write end cannot tell.
    pub reader: File,
}

impl Fifo {
    /// Makes a FIFO in the socket's directory, the one place that the server is sure to share.
    pub fn new(directory: &Path) -> Result<Self> {
        sweep(directory);
        let path = directory.join(format!(".{GATE}-{}-{}", std::process::id(), Nonce::fresh()?.0));
        match make(&path).and_then(|()| Ok((open(&path, false)?, open(&path, true)?))) {
            Ok((reader, writer)) => {
                let _unshared = ClosedOnFork::new(writer.as_raw_fd());
                Ok(Self { path, _unshared, writer, reader })
            }
            Err(error) => {
                _ = fs::remove_file(&path);
                Err(Error::CommandFailed(format!(
                    "cannot make a FIFO beside the socket, in {directory:?}: {error}; no program \
                     was started"
                )))
            }
        }
    }
}

impl Drop for Fifo {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

fn open(path: &Path, write: bool) -> io::Result<File> {
    let flags = libc::O_NONBLOCK | libc::O_NOFOLLOW;
    File::options().read(!write).write(write).custom_flags(flags).open(path)
}

/// Removes the FIFOs of spawners that have crashed.
///
/// The directory may be large, so a process that keeps spawning lists it once a minute.
fn sweep(directory: &Path) {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let minute = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / MINUTE.as_secs();
    let this = digest(&[directory.as_os_str().as_bytes(), &minute.to_le_bytes()]);
    if LAST.swap(this, Relaxed) != this {
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        entries.filter(is_abandoned).for_each(|entry| _ = fs::remove_file(entry.path()));
    }
}

/// Whether `entry` is a FIFO that a crashed spawner has left. A spawner keeps its FIFO open for
/// reading, except in the instant after it has made it.
fn is_abandoned(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    let rest = name.to_str().and_then(|name| name.strip_prefix('.')?.strip_prefix(GATE));
    let Some(rest) = rest.and_then(|rest| rest.strip_prefix('-')) else { return false };
    let spawner = rest.split_once('-').and_then(|(pid, _)| pid.parse().ok());
    let age = entry.metadata().ok().and_then(|it| it.modified().ok()?.elapsed().ok());
    (spawner.is_some_and(|pid| matches!(Process::at(pid), Ok(None))) || age > Some(MINUTE))
        && entry.file_type().is_ok_and(|kind| kind.is_fifo())
        && open(&entry.path(), true).is_err_and(|it| it.raw_os_error() == Some(libc::ENXIO))
}

#[allow(unsafe_code, reason = "rustix cannot make a FIFO on macOS")]
fn make(path: &Path) -> io::Result<()> {
    let path = CString::new(OsString::from(path).into_vec())?;
    // SAFETY: `path` is a C string that outlives the call.
    match unsafe { libc::mkfifo(path.as_ptr(), 0o600) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
