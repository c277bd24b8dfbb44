//! Pins, and their text.
//!
//! The text is `pp1:PANE:PID:OWNER:SOCKET:SEAL:CHECK`; `docs/formats.md` has the details.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::str::FromStr;

use super::server::Server;
use crate::fault::{Fault, Result, Unavailable, Why};
use crate::limits;
use crate::os::{Birth, Process, Realm};
use crate::text::{checked, unchecked, unwrapped};
use crate::tmux::PaneId;
use crate::tmux::quote::{token, untoken};

const FORMAT: &str = "pp1";

/// One occupant of one pane. Without a seal it is partial, and checks only what it names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pin {
    /// The pane's id as the caller gave it, which may be malformed.
    pub pane_id: String,
    /// The occupant's pid.
    pub pid: Option<i64>,
    /// The occupant's owner.
    pub owner: Option<String>,
    /// The server's socket.
    pub socket: Option<PathBuf>,
    /// The identities that make a pin full.
    pub seal: Option<Seal>,
}

/// The identity of a server and of one of its panes' processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seal {
    pub(crate) server: Server,
    /// The birth of the pane's process. `None` if it had ended, or cannot be seen.
    pub(crate) birth: Option<Birth>,
}

impl Pin {
    /// Returns the id of the pane to query. Refuses a malformed id, and a partial pin whose pid is
    /// not positive.
    pub(crate) fn target(&self) -> std::result::Result<PaneId, Unavailable> {
        let id = PaneId::parse(self.pane_id.as_bytes()).ok_or_else(|| {
            Why::InvalidPaneId.because(format!("{} is not a pane id such as %3", self.label()))
        })?;
        match self.pid {
            Some(pid @ ..=0) if self.seal.is_none() => {
                Err(Why::PidMissing.because(format!("{pid} is not a pid; record the real one")))
            }
            _ => Ok(id),
        }
    }

    /// The pane's id, safe to print.
    pub(crate) fn label(&self) -> String {
        match PaneId::parse(self.pane_id.as_bytes()) {
            Some(id) => id.to_string(),
            None => format!("{:?}", self.pane_id.chars().take(40).collect::<String>()),
        }
    }

    pub(crate) fn kernel_pid(&self) -> Option<u32> {
        self.pid
            .and_then(|pid| i32::try_from(pid).ok())
            .filter(|&pid| pid > 0)
            .map(i32::unsigned_abs)
    }

    /// The pinned process, if it can be seen from here.
    pub fn process(&self) -> Option<Process> {
        let seal = self.seal?;
        Some(seal.server.visible()?.child(self.kernel_pid()?, seal.birth?))
    }

    /// Returns a text that is the same for every pin of this pane and pid, whenever it was taken.
    /// The text leaves out the owner, which can change, and the birth, which cannot be read once
    /// the occupant is dead.
    pub fn place(mut self, default_socket: PathBuf) -> String {
        self.socket = self.seal.is_none().then(|| self.socket.unwrap_or(default_socket));
        let seal = self.seal.map(|seal| Seal { birth: None, ..seal });
        Self { owner: None, seal, ..self }.to_string()
    }

    /// Parses a pin's text, or else treats `text` as a bare pane id.
    pub fn from_text_or_id(text: &str) -> Result<Self> {
        if unwrapped(text).starts_with("pp") && text.contains(':') {
            return text.parse();
        }
        Ok(Self { pane_id: text.into(), ..Self::default() })
    }
}

fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Parses an optional field. The outer `None` means that `text` is there and does not parse.
fn unless_empty<T>(text: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Option<T>> {
    if text.is_empty() { Some(None) } else { parse(text).map(Some) }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let body = [
            FORMAT.into(),
            token(self.pane_id.as_bytes()),
            optional(self.pid),
            optional(self.owner.as_ref().map(|owner| token(owner.as_bytes()))),
            optional(self.socket.as_ref().map(|path| token(path.as_os_str().as_bytes()))),
            optional(self.seal),
        ]
        .join(":");
        f.write_str(&checked(&body))
    }
}

impl FromStr for Pin {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self> {
        limits::within("the size in bytes of the pin's text", text.len(), limits::PIN_TEXT)?;
        let text = unwrapped(text);
        let refuse = |why: &str| {
            let start: String = text.chars().take(40).collect();
            Fault::Invalid(format!("cannot read the pin {start:?}: {why}"))
        };
        match text.split(':').next().and_then(|format| format.strip_prefix("pp")?.parse().ok()) {
            Some(1u32) => {}
            Some(2..) => return Err(refuse("it is in a newer format; upgrade paneproof")),
            _ => return Err(refuse("a pin's text starts with pp1:")),
        }
        // The checksum matters, because a damaged seal would look like a server that has exited.
        unchecked(text).and_then(parse_body).ok_or_else(|| refuse("it is cut short or altered"))
    }
}

fn parse_body(body: &str) -> Option<Pin> {
    let [FORMAT, pane_id, pid, owner, socket, seal] = *body.split(':').collect::<Vec<_>>() else {
        return None;
    };
    let text = |field: &str| String::from_utf8(untoken(field.as_bytes())).ok();
    let path = |field: &str| Some(OsString::from_vec(untoken(field.as_bytes())).into());
    let pin = Pin {
        pane_id: text(pane_id)?,
        pid: unless_empty(pid, |pid| pid.parse().ok())?,
        owner: unless_empty(owner, text)?,
        socket: unless_empty(socket, path)?,
        seal: unless_empty(seal, Seal::parse)?,
    };
    (pin.seal.is_none() || pin.pid.is_some()).then_some(pin)
}

impl fmt::Display for Seal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Server { realm, pid, started, socket, birth } = self.server;
        write!(f, "{realm}.{pid}.{started}.{socket:x}.{}.{}", optional(birth), optional(self.birth))
    }
}

impl Seal {
    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('.');
        let server = Server {
            realm: Realm::parse(parts.next()?)?,
            pid: parts.next()?.parse().ok()?,
            started: parts.next()?.parse().ok()?,
            socket: u64::from_str_radix(parts.next()?, 16).ok()?,
            birth: unless_empty(parts.next()?, Birth::parse)?,
        };
        let birth = unless_empty(parts.next()?, Birth::parse)?;
        parts.next().is_none().then_some(Self { server, birth })
    }
}
