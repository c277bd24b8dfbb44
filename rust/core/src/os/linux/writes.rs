//! Notices that a program wrote to its terminal, or that a terminal closed. tmux is not involved.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
use rustix::fs::stat;

use crate::os::notice::{Notice, WatchId};

pub(super) const TERMINALS: &str = "/dev/pts";

/// Whether the terminals of the process `pid` have the same names here.
pub(crate) fn shares_terminals(pid: u32) -> bool {
    let device = |path: &str| stat(path).map(|directory| directory.st_dev).ok();
    let theirs = device(&format!("/proc/{pid}/root{TERMINALS}"));
    theirs.is_some() && theirs == device(TERMINALS)
}

/// Reports each write to a terminal, but not those through `/dev/tty`, nor the terminal's echo.
pub(crate) struct Writes(OwnedFd);

impl Writes {
    pub fn new() -> io::Result<Self> {
        Ok(Self(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?))
    }

    /// Reports every write to `terminal`.
    pub fn watch(&self, terminal: &Path) -> Option<WatchId> {
        inotify::add_watch(&self.0, terminal, WatchFlags::MODIFY).ok()
    }

    /// Reports the next write only, so that a flood costs nothing.
    pub fn watch_once(&self, terminal: &Path) -> Option<WatchId> {
        inotify::add_watch(&self.0, terminal, WatchFlags::MODIFY | WatchFlags::ONESHOT).ok()
    }

    /// Reports each write to a file and its replacement by another. For a directory, reports each
    /// new name in it.
    pub fn watch_file(&self, path: &Path) -> Option<WatchId> {
        let changes = if path.is_dir() {
            WatchFlags::CREATE | WatchFlags::MOVED_TO
        } else {
            WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::MOVE_SELF
        };
        inotify::add_watch(&self.0, path, changes).ok()
    }

    /// Reports each terminal that closes.
    pub fn watch_closings(&self) -> Option<WatchId> {
        inotify::add_watch(&self.0, TERMINALS, WatchFlags::DELETE).ok()
    }

    pub fn unwatch(&self, id: WatchId) {
        _ = inotify::remove_watch(&self.0, id);
    }

    /// Takes the notices so far, up to a limit, so that a flood cannot hold the caller.
    pub fn drain(&self) -> Vec<Notice> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = Reader::new(&self.0, &mut buffer);
        let next = || {
            let event = reader.next().ok()?;
            let (events, name) =
                (event.events(), event.file_name().and_then(|it| it.to_str().ok()));
            Some(match name {
                Some(name) if events.contains(ReadFlags::DELETE) => {
                    Some(Notice::Closed(Path::new(TERMINALS).join(name)))
                }
                _ if events.contains(ReadFlags::QUEUE_OVERFLOW) => Some(Notice::Overflow),
                _ => (!events.contains(ReadFlags::IGNORED)).then(|| Notice::Wrote(event.wd())),
            })
        };
        std::iter::from_fn(next).take(1 << 15).flatten().collect()
    }
}

impl AsFd for Writes {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
