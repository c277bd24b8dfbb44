//! One command list on its way, with the streams that the binary would have had.
//!
//! Most end within the first `advance`. One that is slow, reads its input or fills a pipe is advanced
//! further by another thread, so its caller is never held up longer than a fork would have.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Duration;

use foldhash::HashMap;
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;

use super::command_line::{CommandLine, Need};
use super::files;
use crate::fault::{Fault, Result, Why};
use crate::os::{Deadline, Interrupt, Process};
use crate::tmux::request::{Reply, Request};
use crate::tmux::socket::Connection;
use crate::tmux::wire::{Ask, Caller, Conversation, Stage};

/// A pipe that is writable at all takes this much without blocking.
const WHOLE_WRITE: usize = libc::PIPE_BUF;
/// How long a server that has lost its last session may take to end.
const EXITING: Duration = Duration::from_millis(50);

/// The standard input of a run.
pub enum Input {
    /// All of it.
    Bytes(Vec<u8>),
    /// It is read to its end if the server asks for it.
    File(OwnedFd),
}

/// The standard streams of a run.
pub struct Streams {
    /// Its input.
    pub input: Input,
    /// Where its output and its errors go. What has no place is kept in [`Run::printed`].
    pub outputs: [Option<OwnedFd>; 2],
    /// The two are one file, so their order matters.
    pub are_merged: bool,
}

/// How far a run has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It goes on.
    Running,
    /// It has ended with this status, and its streams are closed.
    Ended(i32),
    /// Nothing has run or been printed, and it takes the binary to say why.
    NotRun,
}

/// A connection that stands in for one run of the binary. It sends its commands at most once.
pub struct Run {
    connection: Option<Connection>,
    /// The server's socket and pid.
    server: (PathBuf, u32),
    words: Vec<Vec<u8>>,
    /// A complaint about usage can only mean that nothing has run.
    is_one_plain_command: bool,
    may_empty_server: bool,
    caller: Caller,
    talk: Option<Conversation<'static>>,
    streams: Streams,
    /// The stream for which the server wants the input, and what has been read of that.
    reading: Option<(u32, Vec<u8>)>,
    /// `None` stands for standard output.
    open: HashMap<u32, Option<File>>,
    status: Option<i32>,
}

impl Run {
    pub(super) fn new(
        connection: Connection,
        server: (PathBuf, u32),
        line: &CommandLine<'_>,
        need: Need,
        caller: Caller,
    ) -> Self {
        Self {
            connection: Some(connection),
            server,
            words: line.words.into(),
            is_one_plain_command: line.commands().count() == 1 && need == Need::Streams,
            may_empty_server: line.may_empty_server(),
            caller,
            talk: None,
            streams: Streams::none(),
            reading: None,
            open: HashMap::default(),
            status: None,
        }
    }

    /// Gives it its streams. The first `advance` sends the commands.
    pub fn start(&mut self, streams: Streams) {
        if let Input::File(input) = &streams.input
            && rustix::termios::isatty(input)
        {
            // tmux finds the current pane by this.
            let name = rustix::termios::ttyname(input, Vec::new());
            self.caller.tty = name.map(|it| it.into_bytes()).unwrap_or_default();
        }
        let mut talk = Conversation::for_caller(&self.words, &[], std::process::id(), &self.caller);
        (talk.asks, talk.is_merged) = (Some(Vec::new()), streams.are_merged);
        (self.talk, self.streams) = (Some(talk), streams);
    }

    /// What has been printed and has had no place to go.
    pub fn printed(&mut self) -> Reply {
        self.talk.as_mut().map(|talk| std::mem::take(&mut talk.reply)).unwrap_or_default()
    }

    /// Goes on for at most `span`. Unless it `may_wait_for_caller`, it stops wherever only the
    /// caller could let it go on, by writing its input or reading its output.
    pub fn advance(
        &mut self,
        span: Duration,
        may_wait_for_caller: bool,
        interrupt: Interrupt,
    ) -> Result<Progress> {
        let deadline = Deadline::after(span, interrupt);
        let for_caller =
            if may_wait_for_caller { deadline } else { deadline.at_most(Duration::ZERO) };
        let Some(mut talk) = self.talk.take() else { return Ok(Progress::NotRun) };
        let progress = self.converse(&mut talk, deadline, for_caller);
        self.talk = Some(talk);
        if !matches!(progress, Ok(Progress::Running)) {
            self.stop();
        }
        progress
    }

    /// Closes the connection and the streams, as the end of the binary would.
    pub fn stop(&mut self) {
        (self.connection, self.streams) = (None, Streams::none());
        self.open.clear();
    }

    fn converse(
        &mut self,
        talk: &mut Conversation<'_>,
        deadline: Deadline,
        for_caller: Deadline,
    ) -> Result<Progress> {
        while let Some(connection) = &self.connection {
            if let Some((stream, content)) = &mut self.reading {
                if !self.streams.input.read_to_end(content, for_caller)? {
                    return Ok(Progress::Running);
                }
                talk.give(*stream, Ok(content));
                self.reading = None;
            }
            let has_news = |talk: &mut Conversation<'_>, _| {
                Ok(talk.is_shut_down || talk.asks.as_ref().is_some_and(|asks| !asks.is_empty()))
            };
            match connection.drive(talk, deadline, &mut || {}, &mut { has_news }) {
                Ok(()) => {}
                Err(Fault::Unavailable(cause)) => match cause.why {
                    Why::Timeout => return Ok(Progress::Running),
                    Why::TurnedAway => return Ok(Progress::NotRun),
                    _ => {
                        let Reply { output, errors } = &mut talk.reply;
                        let complaint = b"server exited unexpectedly\n";
                        if talk.is_merged { output } else { errors }.extend(complaint);
                        (talk.state, talk.status) = (Stage::Finished, 1);
                    }
                },
                Err(other) => return Err(other),
            }
            for ask in talk.asks.replace(Vec::new()).unwrap_or_default() {
                self.serve(ask, talk);
            }
            if talk.state == Stage::WrongVersion || self.is_bad_usage(talk) {
                return Ok(Progress::NotRun);
            }
            if talk.state == Stage::Finished || talk.is_shut_down {
                (self.connection, self.status) = (None, Some(talk.status));
                self.open.clear();
                self.await_exit_if_empty()?;
            }
        }
        let Reply { output, errors } = &mut talk.reply;
        for (bytes, file) in [output, errors].into_iter().zip(&self.streams.outputs) {
            if let Some(file) = file
                && !write_all(file, bytes, for_caller)?
            {
                return Ok(Progress::Running);
            }
        }
        Ok(self.status.map_or(Progress::NotRun, Progress::Ended))
    }

    /// The binary of tmux 3.2 adds a line of its own to this complaint.
    fn is_bad_usage(&self, talk: &Conversation<'_>) -> bool {
        let complaints = if talk.is_merged { &talk.reply.output } else { &talk.reply.errors };
        self.is_one_plain_command && talk.status == 1 && complaints.starts_with(b"usage: ")
    }

    fn serve(&mut self, ask: Ask, talk: &mut Conversation<'_>) {
        match ask {
            Ask::Read { stream, descriptor: -1, path } => {
                talk.give(stream, files::read(&path).as_deref().map_err(|number| *number));
            }
            Ask::Read { stream, .. } => self.reading = Some((stream, Vec::new())),
            Ask::Open { stream, descriptor, flags, path } => {
                let file =
                    (descriptor == -1).then(|| files::open_to_write(&path, flags)).transpose();
                talk.allow(stream, file.as_ref().err().copied().unwrap_or(0));
                self.open.extend(file.map(|file| (stream, file)));
            }
            // tmux's own client does not report a failed write either.
            Ask::Write { stream, bytes } => match self.open.get_mut(&stream) {
                Some(Some(file)) => _ = file.write_all(&bytes),
                Some(None) => talk.reply.output.extend(bytes),
                None => {}
            },
            Ask::Close { stream } => drop(self.open.remove(&stream)),
        }
    }

    /// After the binary, the next command would find that such a server has gone.
    fn await_exit_if_empty(&self) -> Result<()> {
        let ((socket, pid), deadline) = (&self.server, Deadline::after(EXITING, || Ok(())));
        let lives_on = || {
            let argv = ["list-sessions", "-F", "+"].map(Vec::from).into();
            let request = Request { argv, input: &[], is_answered: &|output| !output.is_empty() };
            match Connection::open(socket, deadline)
                .and_then(|it| it.converse(&request, deadline, &mut || {}))
            {
                Ok(reply) => reply.is_none_or(|it| !it.output.is_empty()),
                Err(_) => false,
            }
        };
        if self.may_empty_server && !lives_on() {
            deadline.until(|| *pid != 0 && matches!(Process::at(*pid), Ok(None)))?;
        }
        Ok(())
    }
}

impl Streams {
    fn none() -> Self {
        Self { input: Input::Bytes(Vec::new()), outputs: [None, None], are_merged: false }
    }
}

impl Input {
    /// False if the deadline came first.
    fn read_to_end(&mut self, content: &mut Vec<u8>, deadline: Deadline) -> Result<bool> {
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
        }
        Ok(false)
    }
}

/// Takes out of `bytes` what it has written. False if the deadline came first.
fn write_all(file: &OwnedFd, bytes: &mut Vec<u8>, deadline: Deadline) -> Result<bool> {
    let mut rest = &bytes[..];
    while !rest.is_empty() && deadline.poll(&mut [PollFd::new(file, PollFlags::OUT)])? {
        match rustix::io::write(file, &rest[..rest.len().min(WHOLE_WRITE)]) {
            Ok(length) => rest = &rest[length..],
            Err(Errno::INTR | Errno::AGAIN) => {}
            // The binary too goes on when nobody reads what it prints.
            Err(_) => rest = &[],
        }
    }
    bytes.drain(..bytes.len() - rest.len());
    Ok(bytes.is_empty())
}
