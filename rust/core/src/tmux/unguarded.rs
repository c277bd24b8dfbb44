//! Doing what the tmux binary does for a command, without a fork. Nothing is proven.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use foldhash::HashMap;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{Mode, OFlags};

use super::request::Reply;
use super::socket::Connection;
use super::wire::{Ask, Caller, Conversation, Stage};
use crate::fault::{Fault, Result, Why};
use crate::limits;
use crate::os::{Deadline, Interrupt};

/// One run of the binary.
pub struct Invocation<'a> {
    /// The server's socket.
    pub socket: &'a Path,
    /// The commands, without the binary's own options.
    pub argv: &'a [Vec<u8>],
    /// Whose they are.
    pub caller: Caller,
    /// Its standard input. With `None` it is this process's own.
    pub input: Option<&'a [u8]>,
    /// Errors go into the output.
    pub is_merged: bool,
}

/// What came of it.
pub enum Invoked {
    /// Nothing has run, and it takes the binary to say why or to do better.
    NotSent,
    /// With the exit status, or `None` if the time was up.
    Ran(Option<i32>, Reply),
}

impl Invocation<'_> {
    /// Sends the commands at most once.
    pub fn run(&self, timeout: Duration, interrupt: Interrupt) -> Result<Invoked> {
        let deadline = Deadline::after(timeout, interrupt);
        let size: usize = self.argv.iter().map(|word| word.len() + 1).sum();
        if size > limits::ARGUMENTS || self.argv.len() >= 1000 || cfg!(target_endian = "big") {
            return Ok(Invoked::NotSent);
        }
        let connection = match Connection::open(self.socket, deadline) {
            Err(Fault::Unavailable(_)) => return Ok(Invoked::NotSent),
            opened => opened?,
        };
        let mut talk = Conversation::for_caller(self.argv, &[], std::process::id(), &self.caller);
        (talk.asks, talk.is_merged) = (Some(Vec::new()), self.is_merged);
        let mut files = Files { input: self.input, open: HashMap::default(), deadline };
        let ended = connection.drive(&mut talk, deadline, &mut || {}, &mut |talk, _| {
            let asks = talk.asks.replace(Vec::new()).unwrap_or_default();
            asks.into_iter().try_for_each(|ask| files.serve(ask, talk))?;
            Ok(talk.is_shut_down)
        });
        let status = match ended {
            Ok(()) if talk.state == Stage::WrongVersion => return Ok(Invoked::NotSent),
            Ok(()) => Some(talk.status),
            Err(Fault::Unavailable(cause)) if cause.why == Why::Timeout => None,
            Err(Fault::Unavailable(_)) => {
                talk.reply.errors.extend(b"server exited unexpectedly\n");
                Some(1)
            }
            Err(other) => return Err(other),
        };
        if self.is_merged {
            talk.reply.output.append(&mut talk.reply.errors);
        }
        Ok(Invoked::Ran(status, talk.reply))
    }
}

/// The client opens the files of `load-buffer`, `save-buffer` and `source-file`.
struct Files<'a> {
    input: Option<&'a [u8]>,
    /// `None` stands for standard output.
    open: HashMap<u32, Option<File>>,
    deadline: Deadline,
}

fn number(error: &io::Error) -> i32 {
    error.raw_os_error().unwrap_or(libc::EIO)
}

impl Files<'_> {
    fn serve(&mut self, ask: Ask, talk: &mut Conversation<'_>) -> Result<()> {
        match ask {
            Ask::Read { stream, descriptor: -1, path } => {
                talk.give(stream, fs::read(OsStr::from_bytes(&path)).as_deref().map_err(number));
            }
            Ask::Read { stream, .. } => match self.input.replace(&[]) {
                Some(input) => talk.give(stream, Ok(input)),
                None => talk.give(stream, Ok(&self.own_input()?)),
            },
            Ask::Open { stream, descriptor, flags, path } => {
                let flags = OFlags::from_bits_retain(flags as _);
                let flags = flags | OFlags::WRONLY | OFlags::CREATE | OFlags::CLOEXEC;
                let open = || rustix::fs::open(path, flags, Mode::from_raw_mode(0o644));
                let file = (descriptor == -1).then(open).transpose();
                talk.allow(stream, file.as_ref().err().map_or(0, |it| it.raw_os_error()));
                self.open.extend(file.map(|file| (stream, file.map(File::from))));
            }
            // tmux's own client does not report a failed write either.
            Ask::Write { stream, bytes } => match self.open.get_mut(&stream) {
                Some(Some(file)) => _ = file.write_all(&bytes),
                Some(None) => talk.reply.output.extend(bytes),
                None => {}
            },
            Ask::Close { stream } => drop(self.open.remove(&stream)),
        }
        Ok(())
    }

    fn own_input(&self) -> Result<Vec<u8>> {
        let (input, mut content, mut block) = (io::stdin(), Vec::new(), [0; 16 << 10]);
        while self.deadline.poll(&mut [PollFd::new(&input, PollFlags::IN)])? {
            match rustix::io::read(&input, &mut block) {
                Ok(length @ 1..) => content.extend(&block[..length]),
                _ => return Ok(content),
            }
        }
        Err(Why::timed_out().into())
    }
}
