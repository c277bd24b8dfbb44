//! How an event loop learns which of its waits should look again.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

/// A descriptor that is readable once a wait has been rung. One serves any number of them.
pub struct Bell(PipeReader, PipeWriter);

impl Bell {
    /// A silent one.
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        Ok(Self(reader, writer))
    }

    /// False if the pipe is full.
    pub fn ring(&self, wait: u64) -> bool {
        (&self.1).write(&wait.to_ne_bytes()).is_ok()
    }

    /// The ids of some waits that were rung. The descriptor stays readable while there are more.
    pub fn answer(&self) -> Vec<u64> {
        let mut ids = [[0; 8]; 512];
        let count = (&self.0).read(ids.as_flattened_mut()).unwrap_or(0) / 8;
        ids[..count].iter().copied().map(u64::from_ne_bytes).collect()
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
