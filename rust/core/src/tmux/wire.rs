//! tmux's client protocol, version 8: bytes in, bytes out, and no I/O.
//!
//! A message is four native `u32` (type, whole length, version, pid) and a payload. The client
//! identifies itself and sends one command. The server then opens streams and writes to them, may
//! ask to read the client's input, and ends with an exit message.

use super::request::Reply;
use crate::fault::{Unavailable, Why};

const VERSION: u32 = 8;
const HEADER: usize = 16;
const LONGEST: usize = 16_384;
const UTF8_FLAG: u32 = 0x1_0000;

const WRONG_VERSION: u32 = 12;
const IDENTIFY_FLAGS: u32 = 100;
const IDENTIFY_TERMINAL: u32 = 101;
const IDENTIFY_TTY: u32 = 102;
const IDENTIFY_VARIABLE: u32 = 105;
const IDENTIFY_DONE: u32 = 106;
const IDENTIFY_PID: u32 = 107;
const IDENTIFY_CWD: u32 = 108;
const COMMAND: u32 = 200;
const EXIT: u32 = 203;
const SHUTDOWN: u32 = 210;
const FLAGS: u32 = 218;
const READ_OPEN: u32 = 300;
const READ: u32 = 301;
const READ_DONE: u32 = 302;
const WRITE_OPEN: u32 = 303;
const WRITE: u32 = 304;
const WRITE_READY: u32 = 305;
const WRITE_CLOSE: u32 = 306;
const READ_CANCEL: u32 = 307;

/// Where a conversation stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Nothing has been received yet.
    Sent,
    /// The server is answering.
    Answering,
    /// The server has run every command.
    Finished,
    /// The server speaks another protocol, and has run nothing.
    WrongVersion,
}

/// What the tmux binary tells the server about its caller.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// Output need not be reduced to ASCII.
    pub is_utf8: bool,
    /// The terminal on the caller's standard input, if there is one.
    pub tty: Vec<u8>,
    /// The caller's working directory.
    pub directory: Vec<u8>,
    /// The caller's environment variables, each as `NAME=value`.
    pub variables: Vec<Vec<u8>>,
}

/// A request by the server to use one of the client's files. If `descriptor` is -1, the file is the
/// one at `path`.
#[derive(Debug)]
pub(super) enum Ask {
    Read { stream: u32, descriptor: i32, path: Vec<u8> },
    Open { stream: u32, descriptor: i32, flags: i32, path: Vec<u8> },
    Write { stream: u32, bytes: Vec<u8> },
    Close { stream: u32 },
}

/// The client's side of one request.
pub struct Conversation<'a> {
    /// Bytes for the server. The caller removes what it has sent.
    pub outgoing: Vec<u8>,
    /// What has been printed so far.
    pub reply: Reply,
    /// How far the conversation has got.
    pub state: Stage,
    /// The client's exit status, once it has finished.
    pub(super) status: i32,
    /// The server's requests for files and for input, if the caller serves those itself.
    pub(super) asks: Option<Vec<Ask>>,
    /// Errors are written into the output, in the order in which they arrive.
    pub(super) is_merged: bool,
    pub(super) is_shut_down: bool,
    input: Option<&'a [u8]>,
    incoming: Vec<u8>,
    /// For standard output and standard error: whether the stream was opened and nothing has been
    /// written since. The server holds a stream's first line back until it is told to go on, or has
    /// a second line.
    held_back: [bool; 2],
}

impl<'a> Conversation<'a> {
    /// Starts a request for `argv`, with `input` as the client's standard input.
    pub fn new(argv: &[Vec<u8>], input: &'a [u8], pid: u32) -> Self {
        Self::for_caller(argv, input, pid, &Caller { is_utf8: true, ..Caller::default() })
    }

    pub(super) fn for_caller(argv: &[Vec<u8>], input: &'a [u8], pid: u32, caller: &Caller) -> Self {
        let mut this = Self {
            outgoing: Vec::with_capacity(1024),
            reply: Reply::default(),
            state: Stage::Sent,
            status: 0,
            asks: None,
            is_merged: false,
            is_shut_down: false,
            input: Some(input),
            incoming: Vec::new(),
            held_back: [false; 2],
        };
        this.send(IDENTIFY_FLAGS, &[if caller.is_utf8 { UTF8_FLAG } else { 0 }], b"");
        let terminal = caller.variables.iter().find_map(|it| it.strip_prefix(b"TERM="));
        let names =
            [(IDENTIFY_TERMINAL, terminal.unwrap_or_default()), (IDENTIFY_TTY, &caller.tty)];
        let directory =
            (!caller.directory.is_empty()).then_some((IDENTIFY_CWD, &caller.directory[..]));
        let variables = caller.variables.iter().map(|it| (IDENTIFY_VARIABLE, &it[..]));
        // Like the binary, leave out an environment variable that is too long for a message.
        for (kind, text) in names.into_iter().chain(directory).chain(variables) {
            if text.len() < LONGEST - HEADER {
                this.send(kind, &[], &[text, b"\0"].concat());
            }
        }
        this.send(IDENTIFY_PID, &[pid], b"");
        this.send(IDENTIFY_DONE, &[], b"");
        let mut arguments = argv.join(&0);
        arguments.push(0);
        this.send(COMMAND, &[argv.len() as u32], &arguments);
        this
    }

    fn send(&mut self, kind: u32, numbers: &[u32], bytes: &[u8]) {
        let length = HEADER + size_of_val(numbers) + bytes.len();
        for number in [kind, length as u32, VERSION, u32::MAX].iter().chain(numbers) {
            self.outgoing.extend(number.to_ne_bytes());
        }
        self.outgoing.extend(bytes);
    }

    /// Answers a request to read a file, with the content or an `errno`.
    pub(super) fn give(&mut self, stream: u32, content: Result<&[u8], i32>) {
        for chunk in content.unwrap_or_default().chunks(LONGEST - HEADER - 4) {
            self.send(READ, &[stream], chunk);
        }
        self.send(READ_DONE, &[stream, content.err().unwrap_or(0) as u32], b"");
    }

    /// Answers a request to open a file for writing, with 0 or an `errno`.
    pub(super) fn allow(&mut self, stream: u32, error: i32) {
        self.send(WRITE_READY, &[stream, error as u32], b"");
    }

    /// Handles the next bytes from the server, which may end anywhere in a message.
    pub fn receive(&mut self, bytes: &[u8]) -> Result<(), Unavailable> {
        let mut incoming = std::mem::take(&mut self.incoming);
        incoming.extend(bytes);
        let mut rest = &incoming[..];
        while rest.len() >= HEADER && matches!(self.state, Stage::Sent | Stage::Answering) {
            let [kind, length, version] = [0, 4, 8].map(|at| word(&rest[at..]).unwrap_or(0));
            if kind == WRONG_VERSION && self.state == Stage::Sent {
                self.state = Stage::WrongVersion;
                break;
            }
            if version & 0xff != VERSION || !(HEADER..=LONGEST).contains(&(length as usize)) {
                return Err(garbled());
            }
            let Some((message, later)) = rest.split_at_checked(length as usize) else { break };
            self.handle(kind, &message[HEADER..]).ok_or_else(garbled)?;
            rest = later;
        }
        incoming.drain(..incoming.len() - rest.len());
        self.incoming = incoming;

        for stream in [1, 2] {
            if std::mem::take(&mut self.held_back[stream as usize - 1]) {
                self.send(WRITE_READY, &[stream, 0], b"");
            }
        }
        Ok(())
    }

    fn handle(&mut self, kind: u32, payload: &[u8]) -> Option<()> {
        self.state = Stage::Answering;
        let data = payload.get(4..).unwrap_or_default();
        let number = |at: usize| word(data.get(at..)?).map(|it| it as i32);
        let path = |at: usize| Some(data.get(at..)?.split(|&byte| byte == 0).next()?.to_vec());
        match (kind, word(payload), &mut self.asks) {
            (WRITE_OPEN, Some(stream @ (1 | 2)), _) => self.held_back[stream as usize - 1] = true,
            (WRITE, Some(stream @ (1 | 2)), _) => {
                self.held_back[stream as usize - 1] = false;
                let Reply { output, errors } = &mut self.reply;
                if stream == 1 || self.is_merged { output } else { errors }.extend(data);
            }
            (READ_OPEN, Some(stream), Some(asks)) => {
                asks.push(Ask::Read { stream, descriptor: number(0)?, path: path(4)? });
            }
            (WRITE_OPEN, Some(stream), Some(asks)) => {
                let (descriptor, flags) = (number(0)?, number(4)?);
                asks.push(Ask::Open { stream, descriptor, flags, path: path(8)? });
            }
            (WRITE, Some(stream), Some(asks)) => {
                asks.push(Ask::Write { stream, bytes: data.into() })
            }
            (WRITE_CLOSE, Some(stream), Some(asks)) => asks.push(Ask::Close { stream }),
            // A hook may ask its client to open any file. This client refuses.
            (WRITE_OPEN, Some(stream), None) => self.allow(stream, libc::EPERM),
            (READ_OPEN, Some(stream), None) => {
                let input = if number(0)? == 0 { self.input.take() } else { None };
                self.give(stream, input.ok_or(libc::EPERM));
            }
            (WRITE_CLOSE | READ_CANCEL | FLAGS, ..) => {}
            (EXIT, status, _) => {
                if let Some(message) = data.strip_suffix(b"\0") {
                    self.reply.errors.extend(message.iter().chain(b"\n"));
                }
                (self.state, self.status) = (Stage::Finished, status.unwrap_or(0) as i32);
            }
            // The request may have run. The hang-up that follows is reported as a truncated reply.
            (SHUTDOWN, ..) => self.is_shut_down = true,
            _ => return None,
        }
        Some(())
    }
}

fn word(bytes: &[u8]) -> Option<u32> {
    bytes.first_chunk().copied().map(u32::from_ne_bytes)
}

fn garbled() -> Unavailable {
    Why::MalformedSnapshot.because("the reply is not in tmux's protocol")
}
