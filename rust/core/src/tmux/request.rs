//! What is sent to tmux and what comes back, whichever transport carries it.
//!
//! Panes and hooks can put any bytes in a reply, so everything that matters is framed by a fresh
//! nonce: `NONCE<` opens a frame, `NONCE|` separates its parts and `NONCE>` closes it.

use memchr::memmem;

use super::quote;
use crate::fault::{Fault, Result, Unavailable, Why};
use crate::limits;

const TOO_LONG: &str = "the reply is past the limit";
const SERVER_LOST: &str = "server exited";

/// A word that nothing in the server can know beforehand.
#[derive(Clone, Debug)]
pub struct Nonce(pub String);

impl Nonce {
    pub(crate) fn fresh() -> Result<Self> {
        let bits = getrandom::u64().map_err(|error| Why::QueryFailed.because(error.to_string()))?;
        Ok(Self(format!("{bits:016x}")))
    }

    /// A format that prints `parts` as one frame.
    pub fn frame(&self, parts: &[&str]) -> String {
        format!("{0}<{1}{0}>", self.0, parts.join(&format!("{}|", self.0)))
    }

    /// The command that prints `text` as a frame. It has no hook and needs no session.
    pub(crate) fn print(&self, text: &str) -> Command {
        Command::new("list-commands").arg("-F").arg(self.frame(&[text])).arg("kill-pane")
    }

    /// The frames in `output`.
    pub fn frames<'a>(&'a self, output: &'a [u8]) -> Frames<'a> {
        Frames { finder: memmem::Finder::new(&self.0), rest: output }
    }
}

/// Reads frames one by one, and stops for good at one that is truncated or malformed.
pub struct Frames<'a> {
    finder: memmem::Finder<'a>,
    rest: &'a [u8],
}

impl<'a> Frames<'a> {
    /// Puts the next frame's parts in `parts`, and returns the unframed output before it.
    pub fn next(&mut self, parts: &mut Vec<&'a [u8]>) -> Option<&'a [u8]> {
        parts.clear();
        let (before, b'<') = self.piece()? else { return self.stop() };
        loop {
            let (part, mark) = self.piece()?;
            parts.push(part);
            match mark {
                b'|' => {}
                b'>' => return Some(before),
                _ => return self.stop(),
            }
        }
    }

    fn piece(&mut self) -> Option<(&'a [u8], u8)> {
        let (piece, rest) = self.rest.split_at(self.finder.find(self.rest)?);
        let (&mark, rest) = rest[self.finder.needle().len()..].split_first()?;
        self.rest = rest;
        Some((piece, mark))
    }

    fn stop(&mut self) -> Option<&'a [u8]> {
        self.rest = &[];
        None
    }
}

/// One tmux command, as words that have not been quoted yet.
#[derive(Clone, Debug)]
pub(crate) struct Command(Vec<Vec<u8>>);

impl Command {
    /// Starts a command. The name's last letter is left off, because a user's `command-alias` can
    /// override a full name but not an abbreviation.
    pub fn new(name: &str) -> Self {
        Self(vec![name[..name.len() - 1].into()])
    }

    pub fn arg(mut self, word: impl Into<Vec<u8>>) -> Self {
        self.0.push(word.into());
        self
    }

    pub fn args<W: Into<Vec<u8>>>(mut self, words: impl IntoIterator<Item = W>) -> Self {
        self.0.extend(words.into_iter().map(Into::into));
        self
    }

    pub fn target(self, target: impl ToString) -> Self {
        self.arg("-t").arg(target.to_string())
    }

    /// The bytes that this takes in a request, with its separator.
    fn size(&self) -> usize {
        self.0.iter().map(|word| quote::argument(word).len() + 1).sum::<usize>() + 2
    }

    /// Whether `commands` can be sent as arguments. Their size is limited, and tmux 3.7 takes only
    /// 1,000 of them.
    pub fn fit(commands: &[Command]) -> bool {
        commands.iter().map(Command::size).sum::<usize>() <= limits::ARGUMENTS
            && commands.iter().map(|command| command.0.len() + 1).sum::<usize>() < 1000
    }

    /// Converts `commands` into the arguments of one request.
    pub fn argv(commands: &[Command]) -> Result<Vec<Vec<u8>>> {
        let size = commands.iter().map(Command::size).sum();
        limits::within("the size in bytes of the request to tmux", size, limits::ARGUMENTS)?;
        let mut argv = Vec::new();
        for command in commands {
            quote::end_command(&mut argv);
            for word in &command.0 {
                argv.push(quote::argument(without_nul(word)?).into_owned());
            }
        }
        Ok(argv)
    }

    /// Converts `commands` into one line of a script, or one branch of `if-shell`.
    pub fn script<'a>(commands: impl IntoIterator<Item = &'a Command>) -> Result<Vec<u8>> {
        let mut script = Vec::new();
        for command in commands {
            if !script.is_empty() {
                script.extend(b"; ");
            }
            for word in &command.0 {
                quote::word(without_nul(word)?, &mut script);
                script.push(b' ');
            }
        }
        Ok(script)
    }
}

/// Refuses text that holds a NUL, at which a C string would end.
pub(crate) fn without_nul(text: &[u8]) -> Result<&[u8]> {
    if text.contains(&0) {
        let start = String::from_utf8_lossy(&text[..text.len().min(40)]);
        return Err(Fault::Invalid(format!("{start:?} holds a NUL, which no argument can")));
    }
    Ok(text)
}

/// Commands for one connection.
pub(crate) struct Request<'a> {
    pub argv: Vec<Vec<u8>>,
    pub input: &'a [u8],
    /// Whether the output so far is all that is needed, which saves waiting for tmux to hang up.
    pub is_answered: &'a dyn Fn(&[u8]) -> bool,
}

/// What tmux printed.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// The standard output.
    pub output: Vec<u8>,
    /// The standard error, and the message with which the server closed the connection.
    pub errors: Vec<u8>,
}

impl Reply {
    /// Returns tmux's own error message, shortened and safe to print.
    pub(crate) fn complaint(&self) -> String {
        let errors = self.errors.trim_ascii();
        format!("{:?}", String::from_utf8_lossy(&errors[..errors.len().min(400)]))
    }

    /// Whether a command reported an error. The binary's message that it lost its server does not
    /// count.
    pub(crate) fn has_complaint(&self) -> bool {
        !self.errors.is_empty() && !self.says(SERVER_LOST)
    }

    /// Removes each line of the errors that holds `word`. Returns false if there is none.
    pub(crate) fn take_complaint_about(&mut self, word: &str) -> bool {
        let lines = self.errors.split_inclusive(|&byte| byte == b'\n');
        let others = lines.filter(|line| memmem::find(line, word.as_bytes()).is_none());
        let (others, length) = (others.collect::<Vec<_>>().concat(), self.errors.len());
        self.errors = others;
        self.errors.len() < length
    }

    fn says(&self, text: &str) -> bool {
        memmem::find(&self.errors, text.as_bytes()).is_some()
    }

    /// Explains why a reply holds no answer.
    pub(crate) fn failure(&self) -> Unavailable {
        let says = |text| self.says(text);
        let why = if says("access not allowed")
            || says("client is read-only")
            || says("Permission denied")
        {
            Why::Denied
        } else if says("protocol version mismatch") || says("usage: tmux") {
            Why::UnsupportedVersion
        } else if says("no server running") || says("error connecting to") {
            Why::NoServer
        } else if says("no current target") {
            Why::NoSession
        } else if says(SERVER_LOST) && self.output.is_empty() {
            return Why::hung_up();
        } else if self.output.is_empty() {
            Why::QueryFailed
        } else {
            return Why::MalformedSnapshot.because("the reply is cut short or garbled");
        };
        why.because(format!("tmux gave no answer, and said {}", self.complaint()))
    }

    pub(crate) fn was_too_long(cause: &Unavailable) -> bool {
        cause.detail.starts_with(TOO_LONG)
    }

    pub(crate) fn check_size(&self) -> std::result::Result<(), Unavailable> {
        if self.output.len() + self.errors.len() > limits::REPLY {
            let detail = format!("{TOO_LONG} of {} bytes", limits::REPLY);
            return Err(Why::MalformedSnapshot.because(detail));
        }
        Ok(())
    }
}
