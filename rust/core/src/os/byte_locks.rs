//! Shared locks on single bytes of a folder. They need no file, and end with their process.
#![allow(unsafe_code, reason = "rustix has no locks that belong to an open file")]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;

const UNLOCKED: i16 = libc::F_UNLCK as _;

/// One holder of such locks. Each is another's rival, even within one process.
pub(crate) struct ByteLocks(File);

impl ByteLocks {
    pub fn on(folder: &Path) -> io::Result<Self> {
        File::open(folder).map(Self)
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
        // SAFETY: both commands take a pointer to one `flock`, which outlives the call.
        match unsafe { libc::fcntl(self.0.as_raw_fd(), command, &mut lock) } {
            0 => Ok(lock.l_type),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for ByteLocks {
    /// Closing would not release them while a forked child holds a copy.
    fn drop(&mut self) {
        _ = self.control(libc::F_OFD_SETLK, UNLOCKED, 0..i64::MAX);
    }
}
