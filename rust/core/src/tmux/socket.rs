//! One connection to the server, and the transport that speaks its protocol over it.

use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use socket2::{Domain, SockAddr, Socket, Type};

use super::request::{Reply, Request};
use super::wire::{Conversation, Stage};
use crate::fault::{Fault, Result, Unavailable, Why};
use crate::limits;
use crate::os::{self, Deadline};

pub(super) struct Connection(Socket);

impl Connection {
    pub fn open(path: &Path, deadline: Deadline) -> Result<Self> {
        let failed = |error: io::Error| {
            let why = match error.kind() {
                ErrorKind::NotFound | ErrorKind::ConnectionRefused => Why::NoServer,
                ErrorKind::NotADirectory => Why::NoServer,
                ErrorKind::PermissionDenied => Why::Denied,
                _ => Why::QueryFailed,
            };
            why.because(format!("cannot connect to {path:?}: {error}"))
        };
        let address = SockAddr::unix(path).map_err(failed)?;
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None).map_err(failed)?;
        rustix::io::ioctl_fionbio(&socket, true).map_err(|errno| failed(errno.into()))?;
        let connected = !deadline.has_passed()
            && deadline.try_until(|| match socket.connect(&address) {
                Ok(()) => Ok(true),
                // The backlog of a stalled server is full.
                Err(error) if is_transient(&error) => Ok(false),
                Err(error)
                    if error.kind() == ErrorKind::ConnectionRefused && os::has_full_queue(path) =>
                {
                    Ok(false)
                }
                Err(error) => Err(Fault::from(failed(error))),
            })?;
        if connected { Ok(Self(socket)) } else { Err(Why::timed_out().into()) }
    }

    /// Runs `request`. Returns `None` if the server speaks another protocol, and so has run
    /// nothing.
    ///
    /// `meanwhile` is called once the request is on its way, to overlap work with the server's.
    pub fn converse(
        &self,
        request: &Request<'_>,
        deadline: Deadline,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Option<Reply>> {
        let mut talk = Conversation::new(&request.argv, request.input, std::process::id());
        let mut received = 0;
        self.drive(&mut talk, deadline, meanwhile, &mut |talk, length| {
            received += length;
            talk.reply.check_size()?;
            // Messages that print nothing would get past the limit on the reply.
            if received > 2 * limits::REPLY {
                return Err(Why::MalformedSnapshot.because("the reply does not end").into());
            }
            Ok((request.is_answered)(&talk.reply.output))
        })?;
        Ok((talk.state != Stage::WrongVersion).then_some(talk.reply))
    }

    /// Sends and receives until the server has finished, or until `is_enough` returns true. That is
    /// called after each read, with the number of bytes.
    pub fn drive(
        &self,
        talk: &mut Conversation<'_>,
        deadline: Deadline,
        meanwhile: &mut dyn FnMut(),
        is_enough: &mut dyn FnMut(&mut Conversation<'_>, usize) -> Result<bool>,
    ) -> Result<()> {
        let is_unsent = !self.flush(&mut talk.outgoing);
        meanwhile();
        let (mut buffer, mut is_silent) = (Vec::with_capacity(64 << 10), true);
        loop {
            let writing =
                if talk.outgoing.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
            if !deadline.poll(&mut [PollFd::new(&self.0, PollFlags::IN | writing)])? {
                return Err(Why::timed_out().into());
            }
            buffer.clear();
            match rustix::io::read(&self.0, spare_capacity(&mut buffer)) {
                // A socket is reset when it is closed with bytes that were never read.
                ending @ (Ok(0) | Err(Errno::CONNRESET)) if is_silent => {
                    let why =
                        if is_unsent || ending.is_err() { Why::TurnedAway } else { Why::HungUp };
                    return Err(Unavailable { why, ..Why::hung_up() }.into());
                }
                Ok(0) | Err(Errno::CONNRESET) => {
                    return Err(Why::MalformedSnapshot.because("the reply is cut short").into());
                }
                Ok(_) => is_silent = false,
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(errno) => return Err(io::Error::from(errno).into()),
            }
            talk.receive(&buffer)?;
            if is_enough(talk, buffer.len())?
                || matches!(talk.state, Stage::Finished | Stage::WrongVersion)
            {
                return Ok(());
            }
            if deadline.has_passed() {
                return Err(Why::timed_out().into());
            }
            self.flush(&mut talk.outgoing);
        }
    }

    /// Sends as much of `outgoing` as fits. Returns false if the server has hung up.
    fn flush(&self, outgoing: &mut Vec<u8>) -> bool {
        if outgoing.is_empty() {
            return true;
        }
        match self.0.send_with_flags(outgoing, libc::MSG_NOSIGNAL) {
            Ok(sent) => drop(outgoing.drain(..sent)),
            Err(error) if is_transient(&error) => {}
            // Anything that the server sent before it hung up can still be read.
            Err(_) => {
                outgoing.clear();
                return false;
            }
        }
        true
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Drop for Connection {
    /// Shuts the socket down, because a child that was forked meanwhile holds a copy of it, which
    /// would keep an empty server alive.
    fn drop(&mut self) {
        _ = self.0.shutdown(Shutdown::Both);
    }
}
