//! Who holds which Unix socket, from libproc.

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use super::table::checked;
use crate::os::socket::Sockets;

const FLAVOR_SOCKET: c_int = 3;
const KIND_UNIX: u32 = 3;

/// `struct socket_fdinfo`, with its union as `struct un_sockinfo`.
#[repr(C)]
struct Description {
    file_and_status: [u64; 20],
    socket: u64,
    control_block: u64,
    socket_type: i32,
    protocol_to_buffers: [u32; 19],
    kind: u32,
    reserved: u32,
    peer: u64,
    peer_control_block: u64,
    /// A `sockaddr_un`: its length, its family and its path.
    name: [u8; 255],
    rest: [u8; 257],
}

fn describe(pid: u32, descriptor: i32) -> Option<Description> {
    // SAFETY: the structure holds only integers, and `out` points to `size` writable bytes.
    unsafe {
        let mut found: Description = std::mem::zeroed();
        let (out, size) = ((&raw mut found).cast(), size_of::<Description>() as c_int);
        let filled = libc::proc_pidfdinfo(pid as c_int, descriptor, FLAVOR_SOCKET, out, size);
        (filled == size && found.kind == KIND_UNIX).then_some(found)
    }
}

/// The sockets of `pid`. Fails for another user's process.
pub(crate) fn sockets(pid: u32) -> io::Result<Sockets> {
    let list = |room: &mut [[i32; 2]]| {
        let out = if room.is_empty() { std::ptr::null_mut() } else { room.as_mut_ptr().cast() };
        let size = size_of_val(room) as c_int;
        // SAFETY: `out` is null, or points to `size` bytes of pairs of a descriptor and its type.
        match unsafe { libc::proc_pidinfo(pid as c_int, libc::PROC_PIDLISTFDS, 0, out, size) } {
            ..=0 => Err(io::Error::last_os_error()),
            bytes => Ok(bytes as usize / size_of::<[i32; 2]>()),
        }
    };
    let mut descriptors = vec![[0; 2]; list(&mut [])?];
    let count = list(&mut descriptors)?;
    let mut sockets = Sockets::default();
    for &[descriptor, kind] in &descriptors[..count] {
        let found = (kind == libc::PROX_FDTYPE_SOCKET).then(|| describe(pid, descriptor));
        let Some(found) = found.flatten() else { continue };
        sockets.held.push(found.socket);
        // A connected socket that has a name got it from the listener that accepted it.
        if found.socket_type == libc::SOCK_STREAM && found.peer != 0 && found.name[2] != 0 {
            sockets.clients.push(Some(found.peer));
        }
    }
    Ok(sockets)
}

/// Never proven: tmux has no socket activation here.
pub(crate) fn listens_on(_pid: u32, _file: u64) -> bool {
    false
}

/// The pid at the other end of `socket`.
pub(crate) fn peer_pid(socket: BorrowedFd<'_>) -> io::Result<u32> {
    let (mut pid, mut size) = (0u32, size_of::<u32>() as libc::socklen_t);
    let (fd, out) = (socket.as_raw_fd(), (&raw mut pid).cast());
    // SAFETY: `out` points to `size` writable bytes that outlive the call.
    checked(unsafe { libc::getsockopt(fd, libc::SOL_LOCAL, libc::LOCAL_PEERPID, out, &mut size) })?;
    Ok(pid)
}
