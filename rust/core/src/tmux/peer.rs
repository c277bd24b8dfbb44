//! Identifying the process at the other end of a socket.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::os::{self, Birth, Process, Realm};
use crate::text::digest;

/// The listener on a socket, as the kernel names it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Peer {
    /// The process that began to listen. `None` if that is not tmux, but a relay or a service
    /// manager, say.
    tmux: Option<Process>,
    pub file: SocketFile,
}

impl Peer {
    pub fn of(connection: BorrowedFd<'_>, path: &Path) -> io::Result<Self> {
        Ok(Self { tmux: tmux_at(os::peer_of(connection)?.0)?, file: SocketFile::at(path) })
    }

    /// Returns the birth of the server that reports `pid`, if that is proven to be its pid here
    /// too.
    pub fn birth_of(&self, pid: u32) -> io::Result<Option<Birth>> {
        let server = match self.tmux {
            Some(peer) => Some(peer).filter(|peer| peer.pid == pid),
            // A service manager may have handed its socket on.
            None => tmux_at(pid)?.filter(|_| os::listens_on(pid, self.file.inode)),
        };
        Ok(server.map(|server| server.birth))
    }
}

/// Returns the process with this `pid`, if it is tmux and is in our pid namespace.
fn tmux_at(pid: u32) -> io::Result<Option<Process>> {
    if pid == 0 || !Realm::here().has_table() {
        return Ok(None);
    }
    let found = match os::inspect(pid) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
        found => found?,
    };
    let found = found.filter(|(it, _)| it.is_tmux && !it.ended && os::shares_namespace(pid));
    Ok(found.map(|(_, birth)| Process { pid, birth }))
}

/// A socket's file. Both numbers are 0 if it is missing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SocketFile {
    inode: u64,
    /// A digest of the file's inode and modification time. It identifies a server, because each
    /// server makes a new socket file and nothing writes to it afterwards.
    pub digest: u64,
}

impl SocketFile {
    pub fn at(path: &Path) -> Self {
        let Ok(file) = path.metadata() else { return Self::default() };
        let (inode, seconds, nanoseconds) = (file.ino(), file.mtime(), file.mtime_nsec());
        let numbers = [inode.to_le_bytes(), seconds.to_le_bytes(), nanoseconds.to_le_bytes()];
        Self { inode, digest: digest(&[numbers.as_flattened()]) }
    }
}
