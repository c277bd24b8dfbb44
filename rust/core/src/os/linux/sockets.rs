//! Who holds which Unix socket: `/proc` lists a process's sockets, and `sock_diag` describes them.

use std::io::{self, Read};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use socket2::{Domain, Socket, Type};

use super::table::table;
use crate::os::socket::Sockets;
use crate::text::number;

const BY_FAMILY: u16 = 20;
const SHOW_FILE_AND_PEER: u32 = 0b110;
const FILE: u16 = 1;
const PEER: u16 = 2;
/// The sizes of `struct nlmsghdr` and `struct unix_diag_msg`.
const HEADERS: usize = 16 + 16;

/// The inode of each socket that `pid` holds.
fn open_in(pid: u32) -> io::Result<impl Iterator<Item = io::Result<u64>>> {
    let inode = |link: io::Result<std::fs::DirEntry>| match std::fs::read_link(link?.path()) {
        Ok(target) => {
            let digits = target.as_os_str().as_bytes().strip_prefix(b"socket:[");
            Ok(digits.and_then(|digits| number(digits.strip_suffix(b"]")?)))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    };
    Ok(std::fs::read_dir(format!("/proc/{pid}/fd"))?.map(inode).filter_map(Result::transpose))
}

/// The first word of one attribute of a socket. `None` if it has none, or the kernel will not say.
fn attribute(inode: u64, wanted: u16) -> Option<u32> {
    let protocol = Some(libc::NETLINK_SOCK_DIAG.into());
    let mut kernel = Socket::new(Domain::from(libc::AF_NETLINK), Type::DGRAM, protocol).ok()?;
    let any = u32::MAX;
    let body = [any, inode.try_into().ok()?, SHOW_FILE_AND_PEER, any, any].map(u32::to_ne_bytes);
    let kind = [BY_FAMILY, libc::NLM_F_REQUEST as u16].map(u16::to_ne_bytes);
    let family = [libc::AF_UNIX as u8, 0, 0, 0];
    let request =
        [&40u32.to_ne_bytes(), kind.as_flattened(), &[0; 8], &family, body.as_flattened()];
    // The kernel answers before `send` returns.
    kernel.send(&request.concat()).ok()?;
    let mut reply = [0; 256];
    let length = kernel.read(&mut reply).ok()?;
    let half = |bytes: &[u8], at: usize| Some(u16::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
    let mut rest = reply[..length].get(HEADERS..).filter(|_| half(&reply, 4) == Some(BY_FAMILY))?;
    while half(rest, 2)? != wanted {
        rest = rest.get(usize::from(half(rest, 0)?).max(4).next_multiple_of(4)..)?;
    }
    Some(u32::from_ne_bytes(*rest.get(4..)?.first_chunk()?))
}

/// The sockets of `pid`. Fails for a process that hides its descriptors.
pub(crate) fn sockets(pid: u32) -> io::Result<Sockets> {
    let open = open_in(pid)?.collect::<io::Result<Vec<_>>>()?;
    if open.is_empty() {
        return Ok(Sockets::default());
    }
    // This lists the process's own network namespace, of which `sock_diag` may know nothing.
    let listing = std::fs::read(format!("/proc/{pid}/net/unix"))?;
    let (listening, accepted): (Vec<_>, _) =
        named(&listing).filter(|it| open.contains(&it.inode)).partition(|it| it.is_listening);
    let peers = Vec::from_iter(accepted.iter().map(|it| (it.inode, attribute(it.inode, PEER))));
    let clients = connected(&peers, || open_in(pid)?.collect())?;
    Ok(Sockets { clients, listening: listening.iter().map(|it| it.inode).collect(), open })
}

/// Returns the clients that are still connected, given each accepted socket and its peer's inode.
///
/// `None` is a client that the kernel will not name. The kernel also says nothing about a socket
/// that has just been closed, so such a client counts only if `open_now` still has its socket.
fn connected(
    peers: &[(u64, Option<u32>)],
    open_now: impl FnOnce() -> io::Result<Vec<u64>>,
) -> io::Result<Vec<Option<u64>>> {
    let open = if peers.iter().any(|it| it.1.is_none()) { open_now()? } else { Vec::new() };
    // A client that has hung up has the inode 0.
    let is_connected = |(socket, peer): &&(u64, Option<u32>)| match peer {
        Some(inode) => *inode != 0,
        None => open.contains(socket),
    };
    Ok(peers.iter().filter(is_connected).map(|it| it.1.map(u64::from)).collect())
}

/// A socket that listens under a name, or that got its name from the listener that accepted it.
struct Named<'a> {
    inode: u64,
    is_listening: bool,
    /// The socket's line in the listing, which ends in its name.
    line: &'a [u8],
}

fn named(listing: &[u8]) -> impl Iterator<Item = Named<'_>> {
    listing.split(|&byte| byte == b'\n').filter_map(|line| {
        let columns: Vec<_> =
            line.split(|&byte| byte == b' ').filter(|column| !column.is_empty()).collect();
        let [_, _, _, flags, b"0001" | b"0005", state, inode, _name, ..] = columns[..] else {
            return None;
        };
        let is_listening = flags == b"00010000";
        (is_listening || state == b"03").then_some(Named {
            inode: number(inode)?,
            is_listening,
            line,
        })
    })
}

/// Whether a tmux server listens on a socket that it made at `path`, wherever that file is now.
pub(crate) fn has_listener(path: &Path) -> bool {
    let (listing, name) = (
        std::fs::read("/proc/net/unix").unwrap_or_default(),
        [b" ", path.as_os_str().as_bytes()].concat(),
    );
    let inodes: Vec<_> = named(&listing)
        .filter(|it| it.is_listening && it.line.ends_with(&name))
        .map(|it| it.inode)
        .collect();
    // In another mount namespace the same path is another file.
    let mounts = |pid: u32| std::fs::read_link(format!("/proc/{pid}/ns/mnt")).ok();
    let has_one = |pid| {
        mounts(pid) == mounts(std::process::id())
            && open_in(pid).is_ok_and(|it| it.flatten().any(|it| inodes.contains(&it)))
    };
    !inodes.is_empty()
        && table(|_| true).is_ok_and(|all| all.iter().any(|it| it.is_tmux && has_one(it.pid)))
}

/// Whether `pid` is proven to hold a socket that is bound to the file with this inode.
pub(crate) fn listens_on(pid: u32, file: u64) -> bool {
    let is_bound = |inode| attribute(inode, FILE) == Some(file as u32);
    open_in(pid).is_ok_and(|open| open.flatten().any(is_bound))
}

/// The pid and the user at the other end of `socket`. The pid is 0 if it has none in this
/// namespace.
#[allow(unsafe_code, reason = "rustix's credentials cannot hold a pid of 0")]
pub fn peer_of(socket: BorrowedFd<'_>) -> io::Result<(u32, u32)> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of::<libc::ucred>() as libc::socklen_t;
    let (fd, out) = (socket.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `out` points to `size` writable bytes that outlive the call.
    match unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, out, &mut size) } {
        0 => Ok((peer.pid.unsigned_abs(), peer.uid)),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Always false. On Linux a full queue makes the caller wait, and does not refuse the connection.
pub(crate) fn has_full_queue(_socket: &Path) -> bool {
    false
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_socket_that_has_just_closed_has_no_client() {
        for (peer, open_now, expected) in [
            (Some(7), &[][..], &[Some(7)][..]),
            (Some(0), &[1], &[]),
            (None, &[1], &[None]),
            (None, &[2], &[]),
        ] {
            let clients = super::connected(&[(1, peer)], || Ok(open_now.into())).unwrap();
            assert_eq!(clients, expected, "{peer:?} {open_now:?}");
        }
    }
}
