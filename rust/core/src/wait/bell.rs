//! How an event loop learns which of its waits should look again.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// A descriptor that is readable once a wait has been rung. One serves any number of them.
pub struct Bell {
    reader: PipeReader,
    writer: PipeWriter,
    is_rung: AtomicBool,
}

impl Bell {
    /// A silent one.
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        Ok(Self { reader, writer, is_rung: false.into() })
    }

    /// False if the pipe is full.
    pub fn ring(&self, wait: u64) -> bool {
        let has_room = (&self.writer).write(&wait.to_ne_bytes()).is_ok();
        self.is_rung.store(true, SeqCst);
        has_room
    }

    /// Whether it may have been rung since it was last answered. This takes no system call.
    pub fn is_rung(&self) -> bool {
        self.is_rung.load(SeqCst)
    }

    /// The ids of some waits that were rung. The descriptor stays readable while there are more.
    pub fn answer(&self) -> Vec<u64> {
        let mut ids = [[0; 8]; 512];
        self.is_rung.store(false, SeqCst);
        let count = (&self.reader).read(ids.as_flattened_mut()).unwrap_or(0) / 8;
        self.is_rung.fetch_or(count == ids.len(), SeqCst);
        ids[..count].iter().copied().map(u64::from_ne_bytes).collect()
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}
