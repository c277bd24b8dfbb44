//! A single descriptor that polls several others and a timer.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::table::checked;

pub(super) const NO_EVENT: libc::kevent =
    libc::kevent { ident: 0, filter: 0, flags: 0, fflags: 0, data: 0, udata: null_mut() };

/// A descriptor that is readable while any of its sources is, or once its timer has run out.
pub struct Poller {
    queue: ManuallyDrop<OwnedFd>,
    /// The process that made the kqueue. A forked child has no copy of it, so there its number may
    /// be another file's.
    pid: u32,
}

impl Poller {
    /// Makes a poller that has no source, and whose timer is not set.
    pub fn new() -> io::Result<Self> {
        // SAFETY: this takes no argument.
        let queue = match unsafe { libc::kqueue() } {
            ..0 => return Err(io::Error::last_os_error()),
            // SAFETY: a kqueue that was just made has no other owner.
            number => ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(number) }),
        };
        Ok(Self { queue, pid: std::process::id() })
    }

    /// Adds a source, which must not have been added already.
    pub fn add(&self, source: BorrowedFd<'_>) -> io::Result<()> {
        self.change(reading(source, libc::EV_ADD))
    }

    /// Removes a source, if it was added.
    pub fn remove(&self, source: BorrowedFd<'_>) {
        _ = self.change(reading(source, libc::EV_DELETE));
    }

    /// Whether the poller is readable. This is one system call, and a failure counts as readable.
    pub fn is_ready(&self) -> bool {
        let at_once = Timespec { tv_sec: 0, tv_nsec: 0 };
        poll(&mut [PollFd::new(self, PollFlags::IN)], Some(&at_once)) != Ok(0)
    }

    /// Restarts the timer, whether or not it has run out.
    pub(crate) fn set_timer(&self, delay: Duration) {
        let timer = libc::kevent { filter: libc::EVFILT_TIMER, ..NO_EVENT };
        let milliseconds = delay.as_nanos().div_ceil(1_000_000) as isize;
        _ = self.change(libc::kevent { flags: libc::EV_DELETE, ..timer });
        let flags = libc::EV_ADD | libc::EV_ONESHOT;
        _ = self.change(libc::kevent { flags, data: milliseconds, ..timer });
    }

    pub(super) fn change(&self, change: libc::kevent) -> io::Result<()> {
        // SAFETY: one change is read, and no event is written.
        checked(unsafe { libc::kevent(self.queue.as_raw_fd(), &change, 1, null_mut(), 0, null()) })
    }

    /// Takes some events out of the queue. Returns whether there were any.
    pub(super) fn drain(&self) -> bool {
        let (mut events, at_once) = ([NO_EVENT; 8], libc::timespec { tv_sec: 0, tv_nsec: 0 });
        let queue = self.queue.as_raw_fd();
        // SAFETY: `events` has room for the eight that are asked for.
        unsafe { libc::kevent(queue, null(), 0, events.as_mut_ptr(), 8, &at_once) > 0 }
    }
}

fn reading(source: BorrowedFd<'_>, flags: u16) -> libc::kevent {
    let ident = source.as_raw_fd() as usize;
    libc::kevent { ident, filter: libc::EVFILT_READ, flags, ..NO_EVENT }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        if self.pid == std::process::id() {
            // SAFETY: the queue is not used again.
            unsafe { ManuallyDrop::drop(&mut self.queue) };
        }
    }
}
