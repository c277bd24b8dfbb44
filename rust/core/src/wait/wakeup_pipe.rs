//! The pipe through which an event loop learns which of its waits have been woken.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// A pipe that carries the ids of woken waits. One pipe serves any number of waits.
pub struct WakeupPipe {
    reader: PipeReader,
    writer: PipeWriter,
    has_wakeups: AtomicBool,
}

impl WakeupPipe {
    /// Opens an empty pipe. Neither end blocks.
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        Ok(Self { reader, writer, has_wakeups: false.into() })
    }

    /// Writes the id of a wait to the pipe. Returns false if the pipe is full.
    pub fn wake(&self, wait: u64) -> bool {
        let has_room = (&self.writer).write(&wait.to_ne_bytes()).is_ok();
        self.has_wakeups.store(true, SeqCst);
        has_room
    }

    /// Whether the pipe may have ids to read. This makes no system call.
    pub fn has_wakeups(&self) -> bool {
        self.has_wakeups.load(SeqCst)
    }

    /// Reads up to 512 ids. The descriptor stays readable if more are left.
    pub fn drain(&self) -> Vec<u64> {
        let mut ids = [[0; 8]; 512];
        self.has_wakeups.store(false, SeqCst);
        let count = (&self.reader).read(ids.as_flattened_mut()).unwrap_or(0) / 8;
        self.has_wakeups.fetch_or(count == ids.len(), SeqCst);
        ids[..count].iter().copied().map(u64::from_ne_bytes).collect()
    }
}

impl AsFd for WakeupPipe {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}
