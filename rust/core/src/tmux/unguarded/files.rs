//! The files of `load-buffer`, `save-buffer` and `source-file`, which the client opens.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// Whether opening `path` here does what it would in another process, and cannot block.
///
/// A name such as `/dev/stdout` means another file in each process.
pub(super) fn is_plain(path: &Path) -> bool {
    let is_ordinary_directory = |it: &Path| !it.starts_with("/dev/fd") && !it.starts_with("/proc");
    let directory = path.parent().and_then(|directory| directory.canonicalize().ok());
    directory.is_none_or(|it| is_ordinary_directory(&it))
        && match path.symlink_metadata() {
            Ok(file) => file.is_file(),
            Err(error) => error.kind() == ErrorKind::NotFound,
        }
}

/// Refuses a path that only the binary could open.
///
/// Only a hook or a script can name a file that is not plain here, since any other command that
/// does so is left to the binary.
fn plain(path: &[u8]) -> io::Result<&Path> {
    let path = Path::new(OsStr::from_bytes(path));
    let is_safe = is_plain(path)
        || path == Path::new("/dev/null")
        || (!path.starts_with("/dev")
            && path.canonicalize().is_ok_and(|it| it.is_dir() || is_plain(&it)));
    if is_safe { Ok(path) } else { Err(io::Error::from_raw_os_error(libc::EPERM)) }
}

fn number(error: io::Error) -> i32 {
    error.raw_os_error().unwrap_or(libc::EIO)
}

/// Returns a file's content, or an `errno`.
pub(super) fn read(path: &[u8]) -> Result<Vec<u8>, i32> {
    plain(path).and_then(fs::read).map_err(number)
}

pub(super) fn open_to_write(path: &[u8], flags: i32) -> Result<File, i32> {
    let flags = OFlags::from_bits_retain(flags as _) | OFlags::WRONLY | OFlags::CREATE;
    let open =
        |path| Ok(rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::from_raw_mode(0o644))?);
    plain(path).and_then(open).map(File::from).map_err(number)
}
