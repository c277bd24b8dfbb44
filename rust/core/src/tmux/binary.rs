//! The transport that runs the tmux binary.

use std::io::{self, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::process::{Child, Command, Stdio};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;

use super::request::{Reply, Request};
use crate::fault::{Result, Why};
use crate::os::Deadline;

/// The environment variable that says which occupant a process descends from.
pub(crate) const MARKER: &str = "PANEPROOF_OCCUPANT";
/// The environment variables that tell a process which pane it is in. They are removed, because a
/// new server would pass them to every pane that it starts.
const PANE_VARIABLES: [&str; 5] = ["TMUX", "TMUX_PANE", "PANEPROOF_KEY", "PANEPROOF_NAME", MARKER];

/// A running tmux client. Dropping this kills and collects it.
pub(super) struct Forked {
    child: Child,
    pipes: [OwnedFd; 2],
}

impl Forked {
    /// Starts `command` with the request's arguments. After an error nothing has been sent.
    pub fn start(mut command: Command, request: &Request<'_>) -> Result<Self> {
        command.args(request.argv.iter().map(|word| std::ffi::OsStr::from_bytes(word)));
        for name in PANE_VARIABLES {
            command.env_remove(name);
        }
        let ((output, stdout), (errors, stderr)) = (io::pipe()?, io::pipe()?);
        let pipes = [output.into(), errors.into()];
        for pipe in &pipes {
            rustix::io::ioctl_fionbio(pipe, true).map_err(io::Error::from)?;
        }
        match command.stdin(input(request.input)?).stdout(stdout).stderr(stderr).spawn() {
            Ok(child) => Ok(Self { child, pipes }),
            Err(error) => {
                let detail = match (command.get_program(), error.kind()) {
                    (program, io::ErrorKind::NotFound) if program == "tmux" => {
                        "tmux is not installed, or is not on PATH. Install 3.2 or later.".into()
                    }
                    (program, _) => format!(
                        "cannot run the tmux program {program:?}: {error}. Check the binary argument."
                    ),
                };
                Err(Why::QueryFailed.because(detail).into())
            }
        }
    }

    pub fn finish(self, request: &Request<'_>, deadline: Deadline) -> Result<Reply> {
        let (mut reply, mut output_is_open) = (Reply::default(), true);
        let [output, errors] = &self.pipes;
        loop {
            let mut both = [errors, output].map(|pipe| PollFd::new(pipe, PollFlags::IN));
            if deadline.has_passed()
                || !deadline.poll(&mut both[..1 + usize::from(output_is_open)])?
            {
                return Err(Why::timed_out().into());
            }
            // The server holds the client's standard output open, so only the end of its standard
            // error shows that it has ended.
            let ended = read(errors, &mut reply.errors)? == Some(0);
            let more = read(output, &mut reply.output)?;
            output_is_open = more != Some(0);
            reply.check_size()?;
            if (ended && matches!(more, None | Some(0))) || (request.is_answered)(&reply.output) {
                return Ok(reply);
            }
        }
    }
}

impl Drop for Forked {
    fn drop(&mut self) {
        // A host program that collects all of its children itself may have freed the pid.
        if matches!(self.child.try_wait(), Ok(None)) && self.child.kill().is_ok() {
            _ = self.child.wait();
        }
    }
}

/// Returns `text` as a standard input. It is a file, because the reader of a pipe could not tell
/// the caller's crash from the end of the text.
fn input(text: &[u8]) -> io::Result<Stdio> {
    if text.is_empty() {
        return Ok(Stdio::null());
    }
    let mut file = tempfile::tempfile()?;
    file.write_all(text)?;
    file.rewind()?;
    Ok(file.into())
}

/// Reads from `pipe`. Returns the number of bytes, or `None` if there are none yet.
fn read(pipe: &OwnedFd, into: &mut Vec<u8>) -> io::Result<Option<usize>> {
    into.reserve(16 << 10);
    match rustix::io::read(pipe, spare_capacity(into)) {
        Ok(length) => Ok(Some(length)),
        Err(Errno::AGAIN | Errno::INTR) => Ok(None),
        Err(errno) => Err(errno.into()),
    }
}
