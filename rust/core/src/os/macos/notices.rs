//! One descriptor that becomes readable when the server forks or ends, or the refresh is due.
//!
//! kqueue says nothing when tmux closes a pane whose process lives on, so these notices wake a
//! waiting caller early but never excuse a sync from asking.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::Duration;

use super::table::checked;
use super::writes::Writes;

const NO_EVENT: libc::kevent =
    libc::kevent { ident: 0, filter: 0, flags: 0, fflags: 0, data: 0, udata: null_mut() };

pub(crate) struct Notices {
    queue: Arc<Queue>,
}

/// A forked child has no copy of a kqueue, so there its number may be another file's.
struct Queue {
    descriptor: ManuallyDrop<OwnedFd>,
    pid: u32,
}

impl AsFd for Queue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.pid == std::process::id() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.descriptor) };
        }
    }
}

impl Notices {
    pub fn new() -> io::Result<Self> {
        // SAFETY: a kqueue that was just made has no other owner.
        let descriptor = match unsafe { libc::kqueue() } {
            ..0 => return Err(io::Error::last_os_error()),
            // SAFETY: as above.
            number => ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(number) }),
        };
        Ok(Self { queue: Arc::new(Queue { descriptor, pid: std::process::id() }) })
    }

    /// The same descriptor, for another thread to wait on.
    pub fn share(&self) -> Arc<dyn AsFd + Send + Sync> {
        self.queue.clone()
    }

    pub fn arrive(&self) -> bool {
        false
    }

    pub fn are_pending(&self) -> bool {
        true
    }

    pub fn are_more_than_output(&self) -> bool {
        true
    }

    pub fn hear(&self, _writes: &Writes, _is_heard: bool) {}

    /// Forgets what has been reported so far, and makes the refresh due after `refresh`.
    pub fn reset(&self, refresh: Duration) -> io::Result<()> {
        let (mut events, at_once) = ([NO_EVENT; 8], libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: `events` has room for the eight that are asked for.
        unsafe {
            libc::kevent(self.as_fd().as_raw_fd(), null(), 0, events.as_mut_ptr(), 8, &at_once)
        };
        self.ring_in(refresh)
    }

    /// Makes the refresh due after `refresh`.
    pub fn ring_in(&self, refresh: Duration) -> io::Result<()> {
        self.add(libc::kevent {
            filter: libc::EVFILT_TIMER,
            flags: libc::EV_ADD | libc::EV_ONESHOT,
            data: refresh.as_millis() as isize,
            ..NO_EVENT
        })
    }

    /// Listens for the forks and the end of `server`; never true, as said above.
    pub fn follow(&mut self, server: Option<u32>) -> bool {
        if let Some(server) = server {
            _ = self.add(libc::kevent {
                ident: server as usize,
                filter: libc::EVFILT_PROC,
                flags: libc::EV_ADD | libc::EV_CLEAR,
                fflags: libc::NOTE_FORK | libc::NOTE_EXIT,
                ..NO_EVENT
            });
        }
        false
    }

    fn add(&self, change: libc::kevent) -> io::Result<()> {
        // SAFETY: one change is read, and no event is written.
        checked(unsafe {
            libc::kevent(self.as_fd().as_raw_fd(), &change, 1, null_mut(), 0, null())
        })
    }
}

impl AsFd for Notices {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}
