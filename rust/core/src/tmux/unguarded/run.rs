//! Running a list of commands on the server, in the binary's place.
//!
//! A run makes progress only inside `advance`, on its caller's thread. It can be advanced again
//! after a timeout or an interrupt.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::time::Duration;

use foldhash::HashMap;

use super::command_line::CommandLine;
use super::exit::ExitWait;
use super::streams::{Input, Streams, write_all};
use super::{connect, files};
use crate::fault::{Fault, Result, Why};
use crate::os::{Deadline, Interrupt};
use crate::tmux::request::Reply;
use crate::tmux::socket::Connection;
use crate::tmux::wire::{Ask, Caller, Conversation, Stage};

/// Words that keep a list of commands from running when they are appended, because tmux parses a
/// whole list before it runs any of it.
pub(super) const UNKNOWN_COMMAND: [&str; 2] = [";", "paneproof-no-such-command"];

/// How far a run has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The run goes on.
    Running,
    /// The run has ended with this status.
    Ended(i32),
    /// Nothing has run or been printed. The caller must run the binary instead.
    NotRun,
}

/// A connection that stands in for one run of the binary. Its commands run at most once.
pub struct Run<'a> {
    connection: Option<Connection>,
    /// The process that opened the connection.
    owner: u32,
    /// The server's socket and pid.
    server: (PathBuf, u32),
    words: Vec<Vec<u8>>,
    may_empty_server: bool,
    caller: Caller,
    talk: Option<Conversation<'static>>,
    /// The first conversation, while `talk` checks whether its commands could be parsed.
    in_doubt: Option<Conversation<'static>>,
    streams: Streams<'a>,
    /// The stream on which the server has asked for the input, and the input that has been read so
    /// far.
    reading: Option<(u32, Vec<u8>)>,
    /// The files that the server is writing to. `None` stands for standard output.
    open: HashMap<u32, Option<File>>,
    status: Option<i32>,
    exit: Option<ExitWait>,
}

impl<'a> Run<'a> {
    pub(super) fn new(
        connection: Connection,
        server: (PathBuf, u32),
        line: &CommandLine<'_>,
        caller: Caller,
    ) -> Self {
        Self {
            connection: Some(connection),
            owner: std::process::id(),
            server,
            words: line.words.into(),
            may_empty_server: line.may_empty_server(),
            caller,
            talk: None,
            in_doubt: None,
            streams: Streams::none(),
            reading: None,
            open: HashMap::default(),
            status: None,
            exit: None,
        }
    }

    /// Gives the run its streams. The first `advance` sends the commands.
    pub fn start(&mut self, streams: Streams<'a>) {
        if let Input::File(input) = &streams.input
            && rustix::termios::isatty(input)
        {
            // tmux finds the current pane by this name.
            let name = rustix::termios::ttyname(input, Vec::new());
            self.caller.tty = name.map(|it| it.into_bytes()).unwrap_or_default();
        }
        self.streams = streams;
        self.talk = Some(self.conversation(&self.words));
    }

    fn conversation(&self, words: &[Vec<u8>]) -> Conversation<'static> {
        let mut talk = Conversation::for_caller(words, &[], self.owner, &self.caller);
        (talk.asks, talk.is_merged) = (Some(Vec::new()), self.streams.are_merged);
        talk
    }

    /// Removes and returns what has been printed to the streams that have no file.
    pub fn printed(&mut self) -> Reply {
        let talk = self.in_doubt.as_mut().or(self.talk.as_mut());
        talk.map(|talk| std::mem::take(&mut talk.reply)).unwrap_or_default()
    }

    /// Returns the connection if the run is waiting for it, and whether it waits to write.
    pub fn awaited_connection(&self) -> Option<(BorrowedFd<'_>, bool)> {
        let connection = self.connection.as_ref().filter(|_| self.reading.is_none())?;
        Some((connection.as_fd(), !self.talk.as_ref()?.outgoing.is_empty()))
    }

    /// Works on the run until it ends, for at most `span`.
    ///
    /// `is_last` says that the caller will not ask again. A command that has finished then counts
    /// as ended, even if its server has yet to exit.
    pub fn advance(
        &mut self,
        span: Duration,
        is_last: bool,
        interrupt: Interrupt,
    ) -> Result<Progress> {
        if self.owner != std::process::id() {
            // `subprocess` too gives 0 for a child that belongs to another process.
            return Ok(Progress::Ended(0));
        }
        let Some(mut talk) = self.talk.take() else { return Ok(Progress::NotRun) };
        let deadline = Deadline::after(span, interrupt);
        let progress = self
            .converse(&mut talk, deadline)
            .and_then(|progress| self.print(&mut talk, progress, deadline));
        self.talk = Some(talk);
        let progress = progress?;
        if progress != Progress::Running {
            if let Some(exit) = &mut self.exit
                && !exit.wait(deadline)?
                && !is_last
            {
                return Ok(Progress::Running);
            }
            self.stop();
        }
        Ok(progress)
    }

    /// Closes the connection and releases the streams, as the binary's exit would.
    pub fn stop(&mut self) {
        let connections = (self.connection.take(), self.exit.take());
        if self.owner != std::process::id() {
            // Dropping a connection would shut it down for the parent too.
            std::mem::forget(connections);
        }
        self.streams = Streams::none();
        self.open.clear();
    }

    fn converse(
        &mut self,
        talk: &mut Conversation<'static>,
        deadline: Deadline,
    ) -> Result<Progress> {
        while let Some(connection) = &self.connection {
            if let Some((stream, content)) = &mut self.reading {
                if !self.streams.input.read_to_end(content, deadline)? {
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
                    Why::TurnedAway if self.in_doubt.is_none() => return Ok(Progress::NotRun),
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
            if matches!(talk.state, Stage::Sent | Stage::Answering) && !talk.is_shut_down {
                continue;
            }
            self.connection = None;
            self.open.clear();
            match self.in_doubt.take() {
                Some(_) if complains_of_usage(talk) => return Ok(Progress::NotRun),
                Some(first) => *talk = first,
                None if talk.state == Stage::WrongVersion => return Ok(Progress::NotRun),
                None if talk.status == 1 && complains_of_usage(talk) => self.check_parsing(talk),
                None => {}
            }
            if self.connection.is_none() {
                self.status = Some(talk.status);
                let (socket, pid) = &self.server;
                self.exit = self.may_empty_server.then(|| ExitWait::new(socket, *pid));
            }
        }
        Ok(self.status.map_or(Progress::NotRun, Progress::Ended))
    }

    /// Starts a second conversation, which asks the server whether the commands can be parsed,
    /// without running them.
    ///
    /// The binary of tmux 3.2 parses the commands too, and adds a line of its own to a usage error,
    /// so such a run is left to the binary. But a hook can cause the same error after the commands
    /// have run, and then they must not run again.
    fn check_parsing(&mut self, talk: &mut Conversation<'static>) {
        if let Some(connection) = connect::at_once(&self.server.0) {
            let words = [&self.words[..], &UNKNOWN_COMMAND.map(Vec::from)].concat();
            self.in_doubt = Some(std::mem::replace(talk, self.conversation(&words)));
            self.connection = Some(connection);
        }
    }

    /// Writes what has been printed to the streams that have files. The run counts as running until
    /// all of it is written.
    fn print(
        &self,
        talk: &mut Conversation<'_>,
        progress: Progress,
        deadline: Deadline,
    ) -> Result<Progress> {
        let may_be_left_to_binary = self.in_doubt.is_some() || complains_of_usage(talk);
        if progress == Progress::NotRun || (progress == Progress::Running && may_be_left_to_binary)
        {
            return Ok(progress);
        }
        let Reply { output, errors } = &mut talk.reply;
        for (bytes, file) in [output, errors].into_iter().zip(self.streams.outputs) {
            if let Some(file) = file
                && !write_all(file, bytes, deadline)?
            {
                return Ok(Progress::Running);
            }
        }
        Ok(progress)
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
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.stop();
    }
}

fn complains_of_usage(talk: &Conversation<'_>) -> bool {
    if talk.is_merged { &talk.reply.output } else { &talk.reply.errors }.starts_with(b"usage: ")
}
