//! Who holds which Unix socket, from libproc.

use std::ffi::{OsStr, c_int};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::files::typed_descriptors;
use super::table::{checked, table};
use crate::os::socket::Sockets;

const FLAVOR_SOCKET: c_int = 3;
const KIND_UNIX: u32 = 3;
const PATH_START: usize = 2;

/// `struct socket_fdinfo`, with its union as `struct un_sockinfo`.
#[repr(C)]
struct SocketInfo {
    file_and_status: [u64; 20],
    socket: u64,
    control_block: u64,
    socket_type: i32,
    protocol_and_family: [i32; 2],
    options: i16,
    linger_and_state: [i16; 2],
    queued: i16,
    limits_and_buffers: [u32; 15],
    kind: u32,
    reserved: u32,
    peer: u64,
    peer_control_block: u64,
    /// A `sockaddr_un`: its length, its family and its path.
    name: [u8; 255],
    rest: [u8; 257],
}

in_headers! {
    "PROC_PIDFDSOCKETINFO" => FLAVOR_SOCKET,
    "SOCKINFO_UN" => KIND_UNIX,
    "sizeof(struct socket_fdinfo)" => size_of::<SocketInfo>(),
    "offsetof(struct sockaddr_un, sun_path)" => PATH_START,
    "offsetof(struct socket_fdinfo, psi.soi_so)"
        => std::mem::offset_of!(SocketInfo, socket),
    "offsetof(struct socket_fdinfo, psi.soi_type)"
        => std::mem::offset_of!(SocketInfo, socket_type),
    "offsetof(struct socket_fdinfo, psi.soi_options)"
        => std::mem::offset_of!(SocketInfo, options),
    "offsetof(struct socket_fdinfo, psi.soi_qlen)"
        => std::mem::offset_of!(SocketInfo, queued),
    "offsetof(struct socket_fdinfo, psi.soi_kind)"
        => std::mem::offset_of!(SocketInfo, kind),
    "offsetof(struct socket_fdinfo, psi.soi_proto.pri_un.unsi_conn_so)"
        => std::mem::offset_of!(SocketInfo, peer),
    "offsetof(struct socket_fdinfo, psi.soi_proto.pri_un.unsi_addr)"
        => std::mem::offset_of!(SocketInfo, name),
}

impl SocketInfo {
    /// The path to which the socket is bound. Empty if it has none.
    fn path(&self) -> &[u8] {
        self.name[PATH_START..].split(|&byte| byte == 0).next().unwrap_or_default()
    }

    fn is_listening(&self) -> bool {
        i32::from(self.options) & libc::SO_ACCEPTCONN != 0
    }
}

fn describe(pid: u32, descriptor: i32) -> Option<SocketInfo> {
    // SAFETY: the structure holds only integers, and `out` points to `size` writable bytes.
    unsafe {
        let mut found: SocketInfo = std::mem::zeroed();
        let (out, size) = ((&raw mut found).cast(), size_of::<SocketInfo>() as c_int);
        let filled = libc::proc_pidfdinfo(pid as c_int, descriptor, FLAVOR_SOCKET, out, size);
        (filled == size && found.kind == KIND_UNIX).then_some(found)
    }
}

/// The Unix sockets of `pid`. Fails for another user's process.
fn descriptions(pid: u32) -> io::Result<Vec<SocketInfo>> {
    let descriptors = typed_descriptors(pid)?;
    let sockets = descriptors.iter().filter(|it| it[1] == libc::PROX_FDTYPE_SOCKET);
    Ok(sockets.filter_map(|it| describe(pid, it[0])).collect())
}

/// Whether a connection to `socket` was refused although tmux listens on it.
///
/// A full queue, as a stalled server has, gives the same error as a server that has exited.
pub(crate) fn has_full_queue(socket: &Path) -> bool {
    let file = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let Some(wanted) = file(socket) else { return false };
    let is_wanted = |it: &SocketInfo| file(OsStr::from_bytes(it.path()).as_ref()) == Some(wanted);
    servers_sockets().any(|it| it.is_listening() && it.queued > 0 && is_wanted(&it))
}

/// The sockets of `pid`. Fails for another user's process.
pub(crate) fn sockets(pid: u32) -> io::Result<Sockets> {
    let mut sockets = Sockets::default();
    for found in descriptions(pid)? {
        sockets.open.push(found.socket);
        sockets.listening.extend(found.is_listening().then_some(found.socket));
        // A connected socket that has a name got it from the listener that accepted it.
        if found.socket_type == libc::SOCK_STREAM && found.peer != 0 && !found.path().is_empty() {
            sockets.clients.push(Some(found.peer));
        }
    }
    Ok(sockets)
}

/// Whether a tmux server listens on a socket that it made at `path`, wherever that file is now.
pub(crate) fn has_listener(path: &Path) -> bool {
    servers_sockets().any(|it| it.is_listening() && it.path() == path.as_os_str().as_bytes())
}

fn servers_sockets() -> impl Iterator<Item = SocketInfo> {
    let servers = table(|_| true).unwrap_or_default().into_iter().filter(|entry| entry.is_tmux);
    servers.filter_map(|server| descriptions(server.pid).ok()).flatten()
}

/// Always false, since tmux has no socket activation on macOS.
pub(crate) fn listens_on(_pid: u32, _file: u64) -> bool {
    false
}

/// The pid and the user at the other end of `socket`.
pub fn peer_of(socket: BorrowedFd<'_>) -> io::Result<(u32, u32)> {
    let (mut pid, mut size) = (0u32, size_of::<u32>() as libc::socklen_t);
    let (fd, out) = (socket.as_raw_fd(), (&raw mut pid).cast());
    // SAFETY: `out` points to `size` writable bytes that outlive the call.
    checked(unsafe { libc::getsockopt(fd, libc::SOL_LOCAL, libc::LOCAL_PEERPID, out, &mut size) })?;
    let (mut user, mut group) = (0, 0);
    // SAFETY: both are writable, and outlive the call.
    checked(unsafe { libc::getpeereid(fd, &mut user, &mut group) })?;
    Ok((pid, user))
}
