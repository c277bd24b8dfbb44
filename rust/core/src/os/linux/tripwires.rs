//! The kernel's word that a process has ended, a terminal has opened or closed, or a file in one
//! folder has changed. Each is queued before the system call that causes it returns.

use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::fs::inotify::{self, ReadFlags, Reader, WatchFlags};
use rustix::process::{Resource, getrlimit};

use super::notices::watch_terminals;
use super::table::{AT_ONCE, Handle, handle_on};
use super::writes::TERMINALS;
use crate::os::entry::Birth;
use crate::os::notice::{Trip, WatchId};

/// No process has this pid.
const FILES: u64 = 0;
/// The caller's own descriptors must stay within what `select` takes.
const HIGHEST_DESCRIPTOR: u64 = 512;
/// After this many notices in a row, the rest count as lost.
const FLOOD: usize = 1 << 14;

pub(crate) struct Tripwires {
    queue: OwnedFd,
    files: OwnedFd,
    folder: Option<WatchId>,
}

impl Tripwires {
    pub fn new() -> io::Result<Self> {
        let (queue, files) = (epoll::create(epoll::CreateFlags::CLOEXEC)?, watch_terminals()?);
        epoll::add(&queue, &files, EventData::new_u64(FILES), EventFlags::IN)?;
        Ok(Self { queue, files, folder: None })
    }

    /// Reports the files of the folder that has this path now. False if that cannot be done.
    pub fn on_files_in(&mut self, folder: &Path) -> bool {
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let changes = names | WatchFlags::MODIFY | WatchFlags::MOVE_SELF;
        let new = inotify::add_watch(&self.files, folder, changes).ok();
        if let Some(old) = std::mem::replace(&mut self.folder, new).filter(|old| Some(*old) != new)
        {
            _ = inotify::remove_watch(&self.files, old);
        }
        new.is_some()
    }

    /// Reports the end of a process, while the result is held. `None` if it has ended already,
    /// or half of the descriptors are in use.
    pub fn on_end(&self, pid: u32, birth: Birth) -> Option<OwnedFd> {
        let Ok(Handle::Open(handle)) = handle_on(pid, birth) else { return None };
        let half = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 2;
        if u64::try_from(handle.as_raw_fd()).ok()? > half.min(HIGHEST_DESCRIPTOR) {
            return None;
        }
        // Once only, since a forked child may keep the handle in the queue.
        let once = EventFlags::IN | EventFlags::ONESHOT;
        epoll::add(&self.queue, &handle, EventData::new_u64(pid.into()), once).ok()?;
        Some(handle)
    }

    /// Takes all that has been reported. If that is nothing, it costs one system call.
    pub fn take(&self) -> Vec<Trip> {
        let (mut room, mut trips) = ([MaybeUninit::uninit(); 32], Vec::new());
        loop {
            let Ok((events, unused)) = epoll::wait(&self.queue, &mut room, Some(&AT_ONCE)) else {
                return vec![Trip::Lost];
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
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = Reader::new(&self.files, &mut buffer);
        for _ in 0..FLOOD {
            let Ok(event) = reader.next() else { return };
            trips.push(match event.file_name().map(|it| OsStr::from_bytes(it.to_bytes())) {
                None => Trip::Lost,
                Some(name) if Some(event.wd()) == self.folder => Trip::File(name.into()),
                Some(_) if event.events().contains(ReadFlags::CREATE) => Trip::TerminalOpened,
                Some(name) => Trip::TerminalClosed(Path::new(TERMINALS).join(name)),
            });
        }
        trips.push(Trip::Lost);
    }
}
