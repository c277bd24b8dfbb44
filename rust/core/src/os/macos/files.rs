//! The files of a process, from libproc.

use std::ffi::{CStr, OsStr, c_int};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::table::listing;

const FLAVOR_PATH: c_int = 2;

/// `struct vnode_fdinfowithpath`
#[repr(C)]
struct FileWithPath {
    file: [u64; 3],
    node: libc::vnode_info_path,
}

in_headers! {
    "PROC_PIDFDVNODEPATHINFO" => FLAVOR_PATH,
    "sizeof(struct vnode_fdinfowithpath)" => size_of::<FileWithPath>(),
    "offsetof(struct vnode_fdinfowithpath, pvip)" => std::mem::offset_of!(FileWithPath, node),
    "sizeof(struct proc_fdinfo)" => size_of::<[i32; 2]>(),
    "offsetof(struct proc_fdinfo, proc_fdtype)" => size_of::<i32>(),
}

fn path_of(node: &libc::vnode_info_path) -> Option<PathBuf> {
    let bytes = Vec::from_iter(node.vip_path.as_flattened().iter().map(|it| it.cast_unsigned()));
    let path = CStr::from_bytes_until_nul(&bytes).ok().filter(|it| !it.is_empty())?;
    Some(OsStr::from_bytes(path.to_bytes()).into())
}

pub(crate) fn working_directory(pid: u32) -> Option<PathBuf> {
    // SAFETY: the structure holds only integers, and is the one that this flavor fills.
    unsafe {
        let mut found: libc::proc_vnodepathinfo = std::mem::zeroed();
        let (out, size) = ((&raw mut found).cast(), size_of_val(&found) as c_int);
        let filled = libc::proc_pidinfo(pid as c_int, libc::PROC_PIDVNODEPATHINFO, 0, out, size);
        path_of(&found.pvi_cdir).filter(|_| filled == size)
    }
}

/// Each descriptor of `pid`, with its type. Fails for another user's process.
pub(super) fn typed_descriptors(pid: u32) -> io::Result<Vec<[i32; 2]>> {
    let list = |room: &mut [[i32; 2]]| {
        let out = if room.is_empty() { std::ptr::null_mut() } else { room.as_mut_ptr().cast() };
        let size = size_of_val(room) as c_int;
        // SAFETY: `out` is null, or points to `size` bytes of pairs of a descriptor and its type.
        let call =
            || unsafe { libc::proc_pidinfo(pid as c_int, libc::PROC_PIDLISTFDS, 0, out, size) };
        listing(call).map(|bytes| bytes / size_of::<[i32; 2]>())
    };
    let mut descriptors = vec![[0; 2]; list(&mut [])?];
    let count = list(&mut descriptors)?;
    descriptors.truncate(count);
    Ok(descriptors)
}

pub(crate) fn descriptors(pid: u32) -> Vec<i32> {
    typed_descriptors(pid)
        .unwrap_or_default()
        .into_iter()
        .map(|[descriptor, _]| descriptor)
        .collect()
}

/// Returns the path of an open file, or `None` if it has no path, such as a pipe.
pub(crate) fn open_file(pid: u32, descriptor: i32) -> Option<PathBuf> {
    // SAFETY: the structure holds only integers, and `out` points to `size` writable bytes.
    unsafe {
        let mut found: FileWithPath = std::mem::zeroed();
        let (out, size) = ((&raw mut found).cast(), size_of_val(&found) as c_int);
        let filled = libc::proc_pidfdinfo(pid as c_int, descriptor, FLAVOR_PATH, out, size);
        path_of(&found.node).filter(|_| filled == size)
    }
}

/// The path of the file that `pid` runs. There is none once that has been removed.
pub(crate) fn executable(pid: u32) -> Option<PathBuf> {
    let mut path = [0u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the call writes at most as many bytes as `path` has.
    let length =
        unsafe { libc::proc_pidpath(pid as c_int, path.as_mut_ptr().cast(), path.len() as u32) };
    Some(OsStr::from_bytes(path.get(..usize::try_from(length).ok().filter(|it| *it > 0)?)?).into())
}
