//! The only place that blocks: every wait ends at a deadline and lets the host interrupt it.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::platform::Poller;
use crate::fault::{Fault, Result};

/// A function that waits call to find out whether to give up. An error ends the call. Python checks
/// its signals here.
pub type Interrupt = fn() -> Result<()>;

/// The longest single sleep. A signal may be delivered to another thread and not wake this one.
const SLICE: Duration = Duration::from_millis(50);
const FIRST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_WAIT: f64 = 1e9;
/// How long any one wait may still take while an interrupt is deferred.
const HURRY: Duration = Duration::from_millis(500);

/// Converts a caller's number of seconds into a duration. Refuses negative numbers and NaN.
pub fn seconds(what: &str, value: f64) -> Result<Duration> {
    if value >= 0.0 {
        return Ok(Duration::from_secs_f64(value.min(LONGEST_WAIT)));
    }
    Err(Fault::Invalid(format!("{what} must be zero or more seconds, not {value}")))
}

thread_local! {
    /// `Some` while a [`DeferredInterrupt`] lives, with the interrupt once there is one.
    static DEFERRED: RefCell<Option<Result<()>>> = const { RefCell::new(None) };
    static INTERRUPTED: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Defers interrupts on this thread. While this lives, an interrupt shortens waits but does not
/// fail them, so that work which must not be left half done is finished quickly.
pub(crate) struct DeferredInterrupt(());

impl DeferredInterrupt {
    pub fn begin() -> Self {
        DEFERRED.set(Some(Ok(())));
        Self(())
    }

    /// Keeps `fault` for later if interrupts are being deferred, and otherwise returns it.
    pub fn defer(fault: Fault) -> Result<()> {
        DEFERRED.with_borrow_mut(|deferred| match deferred {
            None => Err(fault),
            Some(Err(_)) => Ok(()),
            Some(first) => {
                *first = Err(fault);
                INTERRUPTED.set(Some(Instant::now()));
                Ok(())
            }
        })
    }

    pub fn has_come() -> bool {
        INTERRUPTED.get().is_some()
    }

    /// Stops deferring, and returns the interrupt as an error if one came.
    pub fn end(self) -> Result<()> {
        DEFERRED.take().unwrap_or(Ok(()))
    }
}

impl Drop for DeferredInterrupt {
    fn drop(&mut self) {
        DEFERRED.set(None);
        INTERRUPTED.set(None);
    }
}

impl Poller {
    /// Blocks until the poller is readable. Returns false if `timeout` passes first.
    pub fn wait(&self, timeout: Duration, interrupt: Interrupt) -> Result<bool> {
        /// Longer than a watcher's usual refresh, so that waiting adds no wake-up of its own.
        const LONG_SLICE: Duration = Duration::from_millis(300);
        let ready = &mut [PollFd::new(self, PollFlags::IN)];
        Deadline::after(timeout, interrupt).poll_in_slices(ready, LONG_SLICE)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    start: Instant,
    end: Instant,
    interrupt: Interrupt,
}

impl Deadline {
    pub fn after(span: Duration, interrupt: Interrupt) -> Self {
        let start = Instant::now();
        Self { start, end: start + span, interrupt }
    }

    /// Returns this deadline, or `span` from now if that is sooner.
    pub fn at_most(self, span: Duration) -> Self {
        Self { end: self.end.min(Instant::now() + span), ..self }
    }

    pub fn has_passed(self) -> bool {
        self.left().is_zero()
    }

    pub fn left(self) -> Duration {
        let hurried = INTERRUPTED.get().map(|at| at.max(self.start) + HURRY);
        self.end.min(hurried.unwrap_or(self.end)).saturating_duration_since(Instant::now())
    }

    fn ask_host(self) -> Result<()> {
        (self.interrupt)().or_else(DeferredInterrupt::defer)
    }

    /// Waits for any of `fds`, and polls at least once. Returns false if the deadline came first.
    pub fn poll(self, fds: &mut [PollFd<'_>]) -> Result<bool> {
        self.poll_in_slices(fds, SLICE)
    }

    /// Waits for any of `fds`. Checks for an interrupt after a signal and after each `slice`, which
    /// must be under a second.
    fn poll_in_slices(self, fds: &mut [PollFd<'_>], slice: Duration) -> Result<bool> {
        loop {
            let slice = self.left().min(slice);
            let slice = Timespec { tv_sec: 0, tv_nsec: slice.subsec_nanos().into() };
            match poll(fds, Some(&slice)) {
                Ok(1..) => return Ok(true),
                Ok(0) | Err(Errno::INTR | Errno::AGAIN) => self.ask_host()?,
                Err(errno) => return Err(std::io::Error::from(errno).into()),
            }
            if self.has_passed() {
                return Ok(false);
            }
        }
    }

    pub fn sleep(self) -> Result<()> {
        self.poll(&mut []).map(drop)
    }

    /// Waits for any of `fds` in one system call, with no check for interrupts. It may return
    /// early.
    pub fn sleep_on(self, fds: &mut [PollFd<'_>]) -> bool {
        matches!(poll(fds, Timespec::try_from(self.left()).ok().as_ref()), Ok(1..))
    }

    /// Tries `condition` at growing intervals until it holds. Returns false if the deadline came
    /// first.
    pub fn until(self, mut condition: impl FnMut() -> bool) -> Result<bool> {
        self.try_until(|| Ok(condition()))
    }

    /// Tries a condition that can fail, at growing intervals, until it holds or the deadline comes.
    pub fn try_until<E: From<Fault>>(
        self,
        mut condition: impl FnMut() -> std::result::Result<bool, E>,
    ) -> std::result::Result<bool, E> {
        let mut pause = FIRST_PAUSE;
        while !condition()? {
            if self.has_passed() {
                return Ok(false);
            }
            std::thread::sleep(pause.min(self.left()));
            self.ask_host()?;
            pause = (pause * 3 / 2).min(LONGEST_PAUSE);
        }
        Ok(true)
    }
}
