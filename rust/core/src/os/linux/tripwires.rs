//! Notices from the kernel that a process has ended, a terminal has opened or closed, or a socket
//! or a file beside it has changed. Each is queued before the system call that causes it returns.

use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::fs::inotify::{self, ReadFlags, Reader, WatchFlags};
use rustix::process::{Resource, getrlimit};
use rustix::pty::{OpenptFlags, openpt};

use super::table::{AT_ONCE, Handle, handle_on, terminal_number};
use super::writes::{TERMINALS, shares_terminals};
use crate::os::entry::Birth;
use crate::os::notice::{Trip, WatchId};

/// Marks the notices about files in the queue. No process has this pid.
const FILES: u64 = 0;
/// The highest descriptor number to use for a pane's pidfd, so that the caller's own descriptors
/// stay within the limit of `select`.
const HIGHEST_DESCRIPTOR: u64 = 512;
/// After this many notices in a row, the rest count as lost.
const FLOOD: usize = 1 << 14;

pub(crate) struct Tripwires {
    queue: OwnedFd,
    /// The inotify instance. `None` where the kernel reports no terminals.
    files: Option<OwnedFd>,
    /// The watches on the socket, on a link to it, and on its directory.
    socket: [Option<WatchId>; 3],
    server: Option<OwnedFd>,
}

impl Tripwires {
    pub fn new() -> io::Result<Self> {
        let (queue, files) = (epoll::create(epoll::CreateFlags::CLOEXEC)?, watch_terminals().ok());
        if let Some(files) = &files {
            epoll::add(&queue, files, EventData::new_u64(FILES), EventFlags::IN)?;
        }
        Ok(Self { queue, files, socket: [None; 3], server: None })
    }

    /// Whether the kernel reports terminals here at all.
    pub fn reports_terminals(&self) -> bool {
        self.files.is_some()
    }

    /// Watches for the end of this server, in place of the previous one. Returns whether its panes'
    /// terminals are reported too.
    pub fn on_server(&mut self, pid: u32, birth: Birth) -> bool {
        self.server = self.handle(pid, birth, u64::MAX);
        self.reports_terminals() && shares_terminals(pid)
    }

    /// Whether the end of the server is reported.
    pub fn reports_server(&self) -> bool {
        self.server.is_some()
    }

    /// Watches the file that has the path `socket` now, and the files in `directory`. Returns false
    /// unless all of those watches could be set.
    pub fn on_socket(&mut self, socket: &Path, directory: Option<&Path>) -> bool {
        let Some(files) = &self.files else { return false };
        let watch = |path, changes| inotify::add_watch(files, path, changes).ok();
        let itself = WatchFlags::ATTRIB | WatchFlags::ACCESS | WatchFlags::MOVE_SELF;
        let new = [
            watch(socket, itself),
            watch(socket, itself | WatchFlags::DONT_FOLLOW),
            directory.and_then(|it| watch(it, WatchFlags::MODIFY | WatchFlags::MOVE_SELF)),
        ];
        for old in std::mem::replace(&mut self.socket, new).into_iter().flatten() {
            if !new.contains(&Some(old)) {
                _ = inotify::remove_watch(files, old);
            }
        }
        !new.contains(&None)
    }

    /// Watches for the end of a process, for as long as the result is held. Returns `None` if it
    /// has ended already, or if too many descriptors are in use.
    pub fn on_end(&self, pid: u32, birth: Birth) -> Option<OwnedFd> {
        let half = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 2;
        self.handle(pid, birth, half.min(HIGHEST_DESCRIPTOR))
    }

    fn handle(&self, pid: u32, birth: Birth, highest_descriptor: u64) -> Option<OwnedFd> {
        let Ok(Handle::Open(handle)) = handle_on(pid, birth) else { return None };
        if u64::try_from(handle.as_raw_fd()).ok()? > highest_descriptor {
            return None;
        }
        // Once only, since a forked child may keep the handle in the queue.
        let once = EventFlags::IN | EventFlags::ONESHOT;
        epoll::add(&self.queue, &handle, EventData::new_u64(pid.into()), once).ok()?;
        Some(handle)
    }

    /// The controlling terminal of `pid`, if its closing is still to be reported.
    pub fn open_terminal_of(&self, pid: u32) -> Option<PathBuf> {
        // The kernel removes the name a moment before it hangs the terminal up.
        Some(Path::new(TERMINALS).join(terminal_number(pid)?.to_string())).filter(|it| it.exists())
    }

    /// Takes all the notices so far. If there are none, this costs one system call.
    pub fn take(&self) -> Vec<Trip> {
        let (mut room, mut trips) = ([MaybeUninit::uninit(); 32], Vec::new());
        loop {
            let Ok((events, unused)) = epoll::wait(&self.queue, &mut room, Some(&AT_ONCE)) else {
                return vec![Trip::Anything];
            };
            for event in events {
                match { event.data }.u64() {
                    FILES => self.take_files(&mut trips),
                    pid => trips.push(Trip::Ended(pid as u32)),
                }
            }
            if !unused.is_empty() {
                return trips;
            }
        }
    }

    fn take_files(&self, trips: &mut Vec<Trip>) {
        let Some(files) = &self.files else { return };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = Reader::new(files, &mut buffer);
        for _ in 0..FLOOD {
            let Ok(event) = reader.next() else { return };
            trips.push(match event.file_name().map(|it| OsStr::from_bytes(it.to_bytes())) {
                None if event.events().contains(ReadFlags::IGNORED) => continue,
                None => Trip::Anything,
                Some(name) if event.events().contains(ReadFlags::MODIFY) => Trip::File(name.into()),
                Some(_) if event.events().contains(ReadFlags::CREATE) => Trip::TerminalOpened,
                Some(name) => Trip::TerminalClosed(Path::new(TERMINALS).join(name)),
            });
        }
        trips.push(Trip::Anything);
    }
}

/// Readable while there is something to take.
impl AsFd for Tripwires {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}

/// Watches for terminals, and opens one as a trial: some sandboxes accept a watch and never report.
fn watch_terminals() -> io::Result<OwnedFd> {
    let watch = inotify::init(inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK)?;
    inotify::add_watch(&watch, TERMINALS, WatchFlags::CREATE | WatchFlags::DELETE)?;
    let has_reported = || rustix::io::read(&watch, &mut [MaybeUninit::uninit(); 4096]).is_ok();
    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    let opening_shows = has_reported();
    drop(terminal);
    if opening_shows && has_reported() { Ok(watch) } else { Err(io::ErrorKind::Unsupported.into()) }
}
