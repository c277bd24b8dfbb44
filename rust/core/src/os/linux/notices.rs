//! One descriptor that becomes readable when a terminal opens or closes, the server ends, or the
//! refresh is due.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::epoll;
use rustix::fs::inotify;
use rustix::pty::{OpenptFlags, openpt};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};

use super::table::{AT_ONCE, Handle, handle};
use super::writes::{TERMINALS, Writes, shares_terminals};

const CHANGE: u64 = 0;
const OUTPUT: u64 = 1;

pub(crate) struct Notices {
    queue: Arc<OwnedFd>,
    timer: OwnedFd,
    terminals: Option<OwnedFd>,
    server: Option<OwnedFd>,
}

impl Notices {
    pub fn new() -> io::Result<Self> {
        let queue = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        let terminals = watch_terminals().ok();
        for source in terminals.iter().chain([&timer]) {
            subscribe(&queue, source)?;
        }
        Ok(Self { queue: queue.into(), timer, terminals, server: None })
    }

    /// The same descriptor, for another thread to wait on.
    pub fn share(&self) -> Arc<dyn AsFd + Send + Sync> {
        self.queue.clone()
    }

    /// Whether the kernel reports terminals here at all.
    pub fn arrive(&self) -> bool {
        self.terminals.is_some()
    }

    /// One system call. A failure counts as a notice.
    pub fn are_pending(&self) -> bool {
        let mut event = [MaybeUninit::uninit()];
        !epoll::wait(&self.queue, &mut event, Some(&AT_ONCE)).is_ok_and(|(got, _)| got.is_empty())
    }

    /// Whether anything but output has been reported.
    pub fn are_more_than_output(&self) -> bool {
        let mut events = [MaybeUninit::uninit(); 4];
        let got = epoll::wait(&self.queue, &mut events, Some(&AT_ONCE));
        !got.is_ok_and(|(got, _)| got.iter().all(|event| { event.data }.u64() == OUTPUT))
    }

    /// Makes `writes` count as a notice, or stop counting.
    pub fn hear(&self, writes: &Writes, is_heard: bool) {
        _ = match is_heard {
            true => epoll::add(
                &self.queue,
                writes,
                epoll::EventData::new_u64(OUTPUT),
                epoll::EventFlags::IN,
            ),
            false => epoll::delete(&self.queue, writes),
        };
    }

    /// Forgets what has been reported so far, and makes the refresh due after `refresh`.
    pub fn reset(&self, refresh: Duration) -> io::Result<()> {
        self.terminals.iter().for_each(|terminals| _ = drain(terminals));
        self.ring_in(refresh)
    }

    /// Makes the refresh due after `refresh`.
    pub fn ring_in(&self, refresh: Duration) -> io::Result<()> {
        // A time of zero would stop the timer.
        let due = Timespec::try_from(refresh.max(Duration::from_nanos(1)));
        let due = Itimerspec { it_interval: AT_ONCE, it_value: due.map_err(io::Error::other)? };
        timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &due)?;
        Ok(())
    }

    /// Listens for the end of `server`; true if its panes' terminals are reported too.
    pub fn follow(&mut self, server: Option<u32>) -> bool {
        if let Some(old) = self.server.take() {
            // Closing is not enough while a forked child holds a copy.
            _ = epoll::delete(&self.queue, old);
        }
        let Some(server) = server else { return false };
        if let Ok(Handle::Open(pidfd)) = handle(server) {
            self.server = subscribe(&self.queue, &pidfd).ok().map(|()| pidfd);
        }
        self.arrive() && shares_terminals(server)
    }
}

impl AsFd for Notices {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}

fn subscribe(queue: &OwnedFd, source: &OwnedFd) -> rustix::io::Result<()> {
    epoll::add(queue, source, epoll::EventData::new_u64(CHANGE), epoll::EventFlags::IN)
}

/// Some sandboxes accept the watch and never report, so this opens a terminal to find out.
pub(super) fn watch_terminals() -> io::Result<OwnedFd> {
    let watch = inotify::init(inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK)?;
    let changes = inotify::WatchFlags::CREATE | inotify::WatchFlags::DELETE;
    inotify::add_watch(&watch, TERMINALS, changes)?;
    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    let opening_shows = drain(&watch);
    drop(terminal);
    if opening_shows && drain(&watch) { Ok(watch) } else { Err(io::ErrorKind::Unsupported.into()) }
}

/// Empties the queue; true if it held anything. Every event, an overflow too, means "ask tmux".
fn drain(watch: &OwnedFd) -> bool {
    let mut events = [MaybeUninit::<u8>::uninit(); 32 << 10];
    // Bounded, so that a flood cannot hold the caller: what is left stays pending.
    (0..32).take_while(|_| rustix::io::read(watch, &mut events).is_ok()).count() > 0
}
