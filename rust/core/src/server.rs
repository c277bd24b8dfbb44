//! A server's identity, and what can be proven of a pinned one.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::process::{self, Birth, Distance, Process, Realm, Stored, digest};

/// Whoever accepted a connection, as the kernel tells it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Peer {
    process: Option<Process>,
    socket: u64,
}

impl Peer {
    pub fn of(connection: BorrowedFd<'_>, path: &Path) -> io::Result<Self> {
        let process = match process::peer_pid(connection)? {
            pid if pid != 0 && Realm::here().has_table() => match Process::at(pid) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
                process => process?,
            },
            _ => None,
        };
        Ok(Self { process, socket: socket_mark(path) })
    }
}

/// Each server makes its socket file anew, and nothing writes to it afterwards. 0 if it is missing.
fn socket_mark(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| {
        digest(&[
            &file.ino().to_le_bytes(),
            &file.mtime().to_le_bytes(),
            &file.mtime_nsec().to_le_bytes(),
        ])
    })
}

/// One run of one tmux server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Server {
    /// Where it was looked at from.
    pub realm: Realm,
    /// Its own idea of its pid and its `start_time`: all that a guard can check.
    pub pid: u32,
    pub started: u64,
    /// A digest of its socket file, which identifies it where its process cannot be seen.
    pub socket: u64,
    /// `None` unless its pids are those of `realm`.
    pub birth: Option<Birth>,
}

impl Server {
    pub fn answering(peer: Peer, pid: u32, started: u64) -> Self {
        let birth = peer.process.filter(|peer| peer.pid == pid).map(|peer| peer.birth);
        Self { realm: Realm::here(), pid, started, socket: peer.socket, birth }
    }

    /// Its process, if that and its panes' processes can be seen from here.
    pub fn process(&self) -> Option<Process> {
        let birth = self.birth.filter(|_| self.realm.distance(Realm::here()) == Distance::Here)?;
        Some(Process { pid: self.pid, birth })
    }

    /// Whether `other`, which was looked at from here, is this server.
    pub fn is(&self, other: &Self) -> bool {
        let same_run = match (self.process(), other.birth) {
            (Some(process), Some(birth)) => process.birth.is(birth),
            _ => {
                self.realm.boot == other.realm.boot
                    && self.socket == other.socket
                    && self.socket != 0
            }
        };
        same_run && self.pid == other.pid && self.started == other.started
    }

    /// Whether `peer` can be this server. The guard checks what only the server can tell.
    pub fn may_be(&self, peer: Peer) -> bool {
        self.is(&Self::answering(peer, self.pid, self.started))
    }

    /// Whether the file at `path` is the socket that it listened on.
    pub fn made(&self, path: &Path) -> bool {
        self.socket != 0 && self.socket == socket_mark(path)
    }

    /// True only on proof.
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
