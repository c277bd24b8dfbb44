//! A single descriptor that polls several others and a timer.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};

use super::table::AT_ONCE;

/// A descriptor that is readable while any of its sources is, or once its timer has run out.
pub struct Poller {
    queue: OwnedFd,
    timer: OwnedFd,
}

impl Poller {
    /// Makes a poller that has no source, and whose timer is not set.
    pub fn new() -> io::Result<Self> {
        let queue = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        let poller = Self { queue, timer };
        poller.add(poller.timer.as_fd())?;
        Ok(poller)
    }

    /// Adds a source, which must not have been added already.
    pub fn add(&self, source: BorrowedFd<'_>) -> io::Result<()> {
        Ok(epoll::add(&self.queue, source, EventData::new_u64(0), EventFlags::IN)?)
    }

    /// Removes a source, if it was added.
    pub fn remove(&self, source: BorrowedFd<'_>) {
        _ = epoll::delete(&self.queue, source);
    }

    /// Whether the poller is readable. This is one system call, and a failure counts as readable.
    pub fn is_ready(&self) -> bool {
        let mut event = [MaybeUninit::uninit()];
        !epoll::wait(&self.queue, &mut event, Some(&AT_ONCE)).is_ok_and(|(got, _)| got.is_empty())
    }

    /// Restarts the timer, whether or not it has run out.
    pub(crate) fn set_timer(&self, delay: Duration) {
        // A time of zero would stop the timer.
        if let Ok(it_value) = Timespec::try_from(delay.max(Duration::from_nanos(1))) {
            let due = Itimerspec { it_interval: AT_ONCE, it_value };
            // This fails only for a bad descriptor or time.
            _ = timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &due);
        }
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}
