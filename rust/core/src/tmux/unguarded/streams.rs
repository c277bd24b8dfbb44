//! The standard streams that the binary would have had.

use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;

use crate::fault::Result;
use crate::os::Deadline;

/// A pipe that is writable at all takes this much without blocking.
const WHOLE_WRITE: usize = libc::PIPE_BUF;

/// The standard input of a run.
pub enum Input<'a> {
    /// The whole input.
    Bytes(Vec<u8>),
    /// A file, which is read to its end if the server asks for input.
    File(BorrowedFd<'a>),
}

/// The standard streams of a run.
///
/// The descriptors are borrowed, because a copy would be inherited by any process that is forked
/// meanwhile, and would keep a pipe open.
pub struct Streams<'a> {
    /// Standard input.
    pub input: Input<'a>,
    /// Standard output and standard error. Output with no file is kept for [`super::Run::printed`].
    pub outputs: [Option<BorrowedFd<'a>>; 2],
    /// Both outputs are one file, so their order matters.
    pub are_merged: bool,
}

impl Streams<'_> {
    pub(super) fn none() -> Self {
        Self { input: Input::Bytes(Vec::new()), outputs: [None, None], are_merged: false }
    }
}

impl Input<'_> {
    /// Adds the rest of the input to `content`. Returns false if the deadline came first.
    pub(super) fn read_to_end(
        &mut self,
        content: &mut Vec<u8>,
        deadline: Deadline,
    ) -> Result<bool> {
        let file = match self {
            Self::Bytes(bytes) => {
                content.append(bytes);
                return Ok(true);
            }
            Self::File(file) => &*file,
        };
        let mut block = [0; 16 << 10];
        while deadline.poll(&mut [PollFd::new(file, PollFlags::IN)])? {
            match rustix::io::read(file, &mut block) {
                Ok(length @ 1..) => content.extend(&block[..length]),
                Err(Errno::INTR | Errno::AGAIN) => {}
                _ => return Ok(true),
            }
            if deadline.has_passed() {
                break;
            }
        }
        Ok(false)
    }
}

/// Writes `bytes`, and removes what was written. Returns false if the deadline came first.
pub(super) fn write_all(
    file: BorrowedFd<'_>,
    bytes: &mut Vec<u8>,
    deadline: Deadline,
) -> Result<bool> {
    let mut rest = &bytes[..];
    let mut write = || -> Result<()> {
        while !rest.is_empty() && deadline.poll(&mut [PollFd::new(&file, PollFlags::OUT)])? {
            match rustix::io::write(file, &rest[..rest.len().min(WHOLE_WRITE)]) {
                Ok(length) => rest = &rest[length..],
                Err(Errno::INTR | Errno::AGAIN) => {}
                // Like the binary, carry on when nobody reads the output.
                Err(_) => rest = &[],
            }
        }
        Ok(())
    };
    let outcome = write();
    bytes.drain(..bytes.len() - rest.len());
    outcome.map(|()| bytes.is_empty())
}
