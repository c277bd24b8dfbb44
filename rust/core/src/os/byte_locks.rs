//! Shared locks on single bytes of a directory. They need no file, and end with their process.
#![allow(unsafe_code, reason = "rustix has no locks that belong to an open file")]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;

use super::inheritance::ClosedOnFork;

const UNLOCKED: i16 = libc::F_UNLCK as _;

/// One holder of such locks. Two holders are rivals even within one process.
///
/// A forked child gets no copy of the descriptor, since a copy would keep the locks after the
/// parent's death.
pub(crate) struct ByteLocks {
    _unshared: ClosedOnFork,
    directory: Option<File>,
    holder: u32,
}

impl ByteLocks {
    pub fn on(directory: &Path) -> io::Result<Self> {
        let directory = File::open(directory)?;
        let _unshared = ClosedOnFork::new(directory.as_raw_fd());
        Ok(Self { _unshared, directory: Some(directory), holder: std::process::id() })
    }

    /// Whether this process holds the locks. A forked child does not.
    pub fn are_ours(&self) -> bool {
        self.holder == std::process::id()
    }

    pub fn add(&self, byte: i64) -> io::Result<()> {
        self.control(libc::F_OFD_SETLK, libc::F_RDLCK as _, byte..byte + 1).map(drop)
    }

    pub fn remove(&self, byte: i64) -> io::Result<()> {
        self.control(libc::F_OFD_SETLK, UNLOCKED, byte..byte + 1).map(drop)
    }

    /// Whether another holder has any of `bytes`.
    pub fn has_rival(&self, bytes: Range<i64>) -> io::Result<bool> {
        Ok(!bytes.is_empty()
            && self.control(libc::F_OFD_GETLK, libc::F_WRLCK as _, bytes)? != UNLOCKED)
    }

    fn control(&self, command: libc::c_int, kind: i16, bytes: Range<i64>) -> io::Result<i16> {
        let (l_start, l_len) = (bytes.start, bytes.end - bytes.start);
        let mut lock = libc::flock { l_type: kind, l_whence: 0, l_start, l_len, l_pid: 0 };
        let directory = self.directory.as_ref().map_or(-1, AsRawFd::as_raw_fd);
        // SAFETY: both commands take a pointer to one `flock`, which outlives the call.
        match unsafe { libc::fcntl(directory, command, &mut lock) } {
            0 => Ok(lock.l_type),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for ByteLocks {
    fn drop(&mut self) {
        if self.are_ours() {
            // Closing would not release them while a child is between its fork and its exec.
            _ = self.control(libc::F_OFD_SETLK, UNLOCKED, 0..i64::MAX);
        } else {
            // The fork has closed the descriptor, and its number may be another file's by now.
            std::mem::forget(self.directory.take());
        }
    }
}
