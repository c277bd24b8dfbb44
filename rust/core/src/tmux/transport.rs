//! Choosing a transport, and learning who listens on the socket.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::time::Duration;

use super::address::Address;
use super::peer::Peer;
use super::request::{Reply, Request};
use super::socket::Connection;
use super::{binary, rows};
use crate::fault::{Fault, Result, Why};
use crate::os::{self, Deadline, Interrupt};

/// How requests reach the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// Use the socket, and fall back to the binary for a server whose protocol is unknown.
    Auto,
    /// tmux's client protocol, without a fork.
    Socket,
    /// The tmux binary.
    Binary,
}

impl Transport {
    /// Returns the name that this transport is parsed from.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Socket => "socket",
            Self::Binary => "binary",
        }
    }
}

impl FromStr for Transport {
    type Err = Fault;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "auto" => Ok(Self::Auto),
            "socket" => Ok(Self::Socket),
            "binary" => Ok(Self::Binary),
            _ => {
                Err(Fault::Invalid(format!("{name:?} is no transport; use auto, socket or binary")))
            }
        }
    }
}

/// Which server to talk to, and how.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The server's socket.
    pub address: Address,
    /// How long tmux has to answer.
    pub timeout: Duration,
    /// How requests reach the server.
    pub transport: Transport,
    /// The tmux program.
    pub binary: OsString,
    /// The configuration of a server that `spawn` starts.
    pub config_file: Option<PathBuf>,
    /// Called during waits, to find out whether to give up.
    pub interrupt: Interrupt,
}

impl Settings {
    /// Returns settings with the `auto` transport, the `tmux` on `PATH`, and no interrupts.
    pub fn new(address: Address, timeout: Duration) -> Self {
        let (transport, binary) = (Transport::Auto, "tmux".into());
        Self { address, timeout, transport, binary, config_file: None, interrupt: || Ok(()) }
    }

    fn tmux(&self) -> Command {
        let path = Path::new(&self.binary);
        let is_path = path.components().count() > 1;
        let mut command =
            Command::new(std::path::absolute(path).ok().filter(|_| is_path).unwrap_or(path.into()));
        command.arg("-u").arg("-S").arg(self.address.path());
        command
    }

    /// Runs `request` through a tmux client that may start a server. No other request can start
    /// one.
    pub(crate) fn start_server(&self, request: &Request<'_>, deadline: Deadline) -> Result<Reply> {
        let ask = Request { argv: vec!["-V".into()], input: &[], is_answered: &|_| false };
        let version = binary::Forked::start(self.tmux(), &ask)?.finish(&ask, deadline)?.output;
        rows::release(version.trim_ascii().strip_prefix(b"tmux ").unwrap_or_default())?;

        let mut command = self.tmux();
        if let Some(file) = &self.config_file {
            command.arg("-f").arg(std::path::absolute(file)?);
        }
        // A server outlives the process that starts it, and passes what it inherited to every pane.
        os::inherit_nothing(&mut command);
        let client = binary::Forked::start(command, request)?;
        client.finish(request, deadline).map_err(Fault::unconfirmed)
    }
}

/// A connection on which nothing has been sent yet.
pub(crate) struct Route<'a> {
    settings: &'a Settings,
    connection: Connection,
}

impl<'a> Route<'a> {
    pub fn open(settings: &'a Settings, deadline: Deadline) -> Result<Self> {
        settings.address.check_directory()?;
        Ok(Self { settings, connection: Connection::open(settings.address.path(), deadline)? })
    }

    pub fn peer(&self) -> Result<Peer> {
        match Peer::of(self.connection.as_fd(), self.settings.address.path()) {
            // macOS forgets a peer that has closed its end.
            Err(error) if error.kind() == std::io::ErrorKind::NotConnected => {
                Err(Why::hung_up().into())
            }
            peer => Ok(peer?),
        }
    }

    /// Runs a request that changes nothing. Returns the reply and the peer that gave it.
    pub fn read(self, request: &Request<'_>, deadline: Deadline) -> Result<(Reply, Peer)> {
        let mut peer = None;
        let mut identify = |channel: &Self| _ = peer.get_or_insert_with(|| channel.peer());
        let reply = self.exchange(request, deadline, &mut identify, |error| error)?;
        Ok((reply, peer.expect("each transport identifies the peer before it waits")?))
    }

    /// Runs an action, once. If it fails after it may have been sent, its outcome is unknown.
    pub fn act(self, request: &Request<'_>, deadline: Deadline) -> Result<Reply> {
        self.exchange(request, deadline, &mut |_| {}, Fault::unconfirmed)
    }

    fn exchange(
        self,
        request: &Request<'_>,
        deadline: Deadline,
        meanwhile: &mut dyn FnMut(&Self),
        once_sent: fn(Fault) -> Fault,
    ) -> Result<Reply> {
        let transport = self.settings.transport;
        // On a big-endian machine, older servers have the length field at another offset.
        if transport == Transport::Socket
            || (transport == Transport::Auto && cfg!(target_endian = "little"))
        {
            let reply = self.connection.converse(request, deadline, &mut || meanwhile(&self));
            match reply.map_err(once_sent)? {
                Some(reply) => return Ok(reply),
                None if transport == Transport::Auto => {}
                None => {
                    let detail = "the server speaks another protocol; use the binary transport";
                    return Err(Why::UnsupportedVersion.because(detail).into());
                }
            }
        }
        meanwhile(&self);
        let mut command = self.settings.tmux();
        drop(self);
        command.arg("-N");
        binary::Forked::start(command, request)?.finish(request, deadline).map_err(once_sent)
    }
}
