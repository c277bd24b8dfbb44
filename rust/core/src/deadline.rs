//! The only place that blocks: every wait ends at a deadline and lets the host interrupt it.

use std::time::{Duration, Instant};

use rustix::event::{PollFd, Timespec, poll};
use rustix::io::Errno;

use crate::{Error, Result};

/// Asked during waits whether to give up; an error ends the call. Python checks its signals here.
pub type Interrupt = fn() -> Result<()>;

/// A signal may land on another thread and wake nobody here, so no wait is longer than this.
const SLICE: Duration = Duration::from_millis(50);
const FIRST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_WAIT: f64 = 1e9;

/// A caller's number of seconds as a duration. Refuses negative numbers and NaN.
pub fn seconds(what: &str, value: f64) -> Result<Duration> {
    if value >= 0.0 {
        return Ok(Duration::from_secs_f64(value.min(LONGEST_WAIT)));
    }
    Err(Error::Invalid(format!("{what} must be zero or more seconds, not {value}")))
}

#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    end: Instant,
    interrupt: Interrupt,
}

impl Deadline {
    pub fn after(span: Duration, interrupt: Interrupt) -> Self {
        Self { end: Instant::now() + span, interrupt }
    }

    /// This deadline, or `span` from now if that is sooner.
    pub fn at_most(self, span: Duration) -> Self {
        Self { end: self.end.min(Instant::now() + span), ..self }
    }

    pub fn has_passed(self) -> bool {
        self.left().is_zero()
    }

    fn left(self) -> Duration {
        self.end.saturating_duration_since(Instant::now())
    }

    /// Waits for any of `fds`; false if the deadline came first. Looks at least once.
    pub fn poll(self, fds: &mut [PollFd<'_>]) -> Result<bool> {
        loop {
            let slice = self.left().min(SLICE);
            let slice = Timespec { tv_sec: 0, tv_nsec: slice.subsec_nanos().into() };
            match poll(fds, Some(&slice)) {
                Ok(1..) => return Ok(true),
                Ok(0) | Err(Errno::INTR | Errno::AGAIN) => (self.interrupt)()?,
                Err(errno) => return Err(std::io::Error::from(errno).into()),
            }
            if self.has_passed() {
                return Ok(false);
            }
        }
    }

    /// Tries `condition`, at growing intervals, until it holds; false if the deadline came first.
    pub fn until(self, mut condition: impl FnMut() -> Result<bool>) -> Result<bool> {
        let mut pause = FIRST_PAUSE;
        while !condition()? {
            if self.has_passed() {
                return Ok(false);
            }
            std::thread::sleep(pause.min(self.left()));
            (self.interrupt)()?;
            pause = (pause * 3 / 2).min(LONGEST_PAUSE);
        }
        Ok(true)
    }
}
