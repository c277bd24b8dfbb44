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
const IDENTIFY_DONE: u32 = 106;
const IDENTIFY_PID: u32 = 107;
const COMMAND: u32 = 200;
const EXIT: u32 = 203;
const SHUTDOWN: u32 = 210;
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
pub enum State {
    /// Nothing has been heard.
    Sent,
    /// The server is answering.
    Answering,
    /// The server has run every command.
    Finished,
    /// The server speaks another protocol, and has run nothing.
    WrongVersion,
}

/// The client's side of one request.
pub struct Conversation<'a> {
    /// Bytes for the server. The caller removes what it has sent.
    pub outgoing: Vec<u8>,
    /// What has been printed so far.
    pub reply: Reply,
    /// Where things stand.
    pub state: State,
    input: Option<&'a [u8]>,
    incoming: Vec<u8>,
    /// Output and errors: opened, and nothing written since. The server holds a stream's first
    /// line back until it is told to go on, or has a second.
    held_back: [bool; 2],
}

impl<'a> Conversation<'a> {
    /// Starts a request for `argv`, with `input` as the client's standard input.
    pub fn new(argv: &[Vec<u8>], input: &'a [u8], pid: u32) -> Self {
        let mut this = Self {
            outgoing: Vec::with_capacity(1024),
            reply: Reply::default(),
            state: State::Sent,
            input: Some(input),
            incoming: Vec::new(),
            held_back: [false; 2],
        };
        this.send(IDENTIFY_FLAGS, &[UTF8_FLAG], b"");
        this.send(IDENTIFY_TERMINAL, &[], b"\0");
        this.send(IDENTIFY_TTY, &[], b"\0");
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

    /// Takes the next bytes from the server, however they were cut.
    pub fn receive(&mut self, bytes: &[u8]) -> Result<(), Unavailable> {
        let mut incoming = std::mem::take(&mut self.incoming);
        incoming.extend(bytes);
        let mut rest = &incoming[..];
        while rest.len() >= HEADER && matches!(self.state, State::Sent | State::Answering) {
            let [kind, length, version] = [0, 4, 8].map(|at| word(&rest[at..]).unwrap_or(0));
            if kind == WRONG_VERSION && self.state == State::Sent {
                self.state = State::WrongVersion;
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
        self.reply.check_size()
    }

    fn handle(&mut self, kind: u32, payload: &[u8]) -> Option<()> {
        const REFUSED: u32 = libc::EPERM as u32;
        self.state = State::Answering;
        let data = payload.get(4..).unwrap_or_default();
        match (kind, word(payload)) {
            (WRITE_OPEN, Some(stream @ (1 | 2))) => self.held_back[stream as usize - 1] = true,
            (WRITE, Some(stream @ (1 | 2))) => {
                self.held_back[stream as usize - 1] = false;
                let Reply { output, errors } = &mut self.reply;
                if stream == 1 { output } else { errors }.extend(data);
            }
            // A hook may ask its client to open any file. This one opens none.
            (WRITE_OPEN, Some(stream)) => self.send(WRITE_READY, &[stream, REFUSED], b""),
            (READ_OPEN, Some(stream)) => {
                let input = if word(data)? == 0 { self.input.take() } else { None };
                for chunk in input.unwrap_or_default().chunks(LONGEST - HEADER - 4) {
                    self.send(READ, &[stream], chunk);
                }
                self.send(READ_DONE, &[stream, input.map_or(REFUSED, |_| 0)], b"");
            }
            (WRITE_CLOSE | READ_CANCEL, _) => {}
            (EXIT, _) => {
                self.reply.errors.extend(data.strip_suffix(b"\0").unwrap_or(data));
                self.state = State::Finished;
            }
            // What was sent may have run. The hang-up that follows is reported as a cut reply.
            (SHUTDOWN, _) => {}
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
