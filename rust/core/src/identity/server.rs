//! A server's identity, and what can be proven of a pinned one.

use std::io;
use std::path::Path;

use crate::os::{self, Birth, Distance, Process, Realm, Stored};
use crate::text::digest;
use crate::tmux::{Peer, SocketFile};

/// What can be seen of a server's processes from here.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Visibility {
    Visible(Visible),
    /// The server's pids mean nothing here: it is behind a relay, or in another namespace or boot.
    Hidden,
}

/// A server whose pids mean the same processes here. Only this type turns a pane's pid into a
/// [`Process`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Visible {
    pub own: Process,
}

impl Visible {
    pub fn child(self, pid: u32, birth: Birth) -> Process {
        Process { pid, birth }
    }
}

/// One run of one tmux server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Server {
    /// The realm from which the server was seen.
    pub realm: Realm,
    /// The pid and the `start_time` that the server reports. A guard can check only these two.
    pub pid: u32,
    pub started: u64,
    /// A digest of the socket file, which identifies the server when its process cannot be seen.
    pub socket: u64,
    /// The birth of the server's process. `None` unless the server's pids are valid in `realm`.
    pub birth: Option<Birth>,
}

impl Server {
    pub fn answering(peer: Peer, pid: u32, started: u64) -> io::Result<Self> {
        let (socket, birth) = (peer.file.digest, peer.birth_of(pid)?);
        Ok(Self { realm: Realm::here(), pid, started, socket, birth })
    }

    pub fn visibility(&self) -> Visibility {
        match self.birth {
            Some(birth) if self.realm.distance(Realm::here()) == Distance::Here => {
                Visibility::Visible(Visible { own: Process { pid: self.pid, birth } })
            }
            _ => Visibility::Hidden,
        }
    }

    pub fn visible(&self) -> Option<Visible> {
        if let Visibility::Visible(visible) = self.visibility() { Some(visible) } else { None }
    }

    /// Whether the names of its panes' terminals mean the same here.
    pub fn shares_terminals(&self) -> bool {
        self.visible().is_some_and(|server| os::shares_terminals(server.own.pid))
    }

    /// Whether `other`, which was seen from this process, is the same server.
    pub fn is(&self, other: &Self) -> bool {
        let same_run = match (self.visible(), other.birth) {
            (Some(visible), Some(birth)) => visible.own.birth.is(birth),
            _ => {
                self.realm.boot == other.realm.boot
                    && self.socket == other.socket
                    && self.socket != 0
            }
        };
        same_run && self.pid == other.pid && self.started == other.started
    }

    /// Whether `peer` can be this server. The guard checks the rest: the pid and the start time
    /// that the server reports.
    pub fn may_be(&self, peer: Peer) -> io::Result<bool> {
        Ok(self.is(&Self::answering(peer, self.pid, self.started)?))
    }

    /// Whether the file at `path` is the socket that this server listened on.
    pub fn made(&self, path: &Path) -> bool {
        self.socket != 0 && self.socket == SocketFile::at(path).digest
    }

    /// Whether the server is proven to have ended.
    pub fn has_ended(&self) -> bool {
        let stored = |birth| Stored::of(self.realm, Process { pid: self.pid, birth });
        self.birth.is_some_and(|birth| stored(birth).has_ended())
    }

    /// A short name that no other server shares.
    pub fn name(&self) -> String {
        let run = match self.birth {
            Some(birth) => birth.ticks,
            None => self.socket,
        };
        let numbers = [self.realm.boot, self.started, run].map(u64::to_le_bytes);
        format!("{}-{:016x}", self.pid, digest(&[numbers.as_flattened()]))
    }
}
