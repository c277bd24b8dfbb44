//! The hub's record of one wait, and the rules for waking that wait.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::filter::{RowFilter, SampleResult};
use super::wakeup_pipe::WakeupPipe;
use crate::os::{Notice, WatchId};
use crate::output::pulse::Pulse;
use crate::tmux::rows::Row;

/// A wait captures at least this often while its pane keeps printing, even if its filter finds no
/// match.
const LONGEST_FILTERING: Duration = Duration::from_secs(2);
/// The number of samples after a write. The kernel reports a write before tmux has read it, so the
/// first sample may be too early.
const SAMPLES: u8 = 2;

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Wakes one wait, whether that sleeps on a thread or on an event loop.
#[derive(Default)]
pub(super) struct Waker {
    pub id: u64,
    pub is_woken: Mutex<bool>,
    /// The times of the first and the last wake-up since [`Waker::take`] was last called.
    pub woken_at: Mutex<Option<(Instant, Instant)>>,
    pub condition: Condvar,
    pub wakeup_pipe: Option<Arc<WakeupPipe>>,
    /// The number of writes to the wait's pane that the kernel has reported.
    pub writes: AtomicU64,
}

impl Waker {
    /// Sleeps until `due_in` returns zero. Returns false if `most` passes first.
    ///
    /// `due_in` is told whether the wait has been woken, and returns `None` if nothing is
    /// scheduled.
    pub fn sleep(&self, most: Duration, due_in: impl Fn(bool) -> Option<Duration>) -> bool {
        let (end, mut is_woken) = (Instant::now() + most, lock(&self.is_woken));
        loop {
            let (due, left) = (due_in(*is_woken), end.saturating_duration_since(Instant::now()));
            if due == Some(Duration::ZERO) || left.is_zero() {
                return due == Some(Duration::ZERO);
            }
            let woken = self.condition.wait_timeout(is_woken, due.unwrap_or(left).min(left));
            is_woken = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Clears the wake-ups so far, and returns the times of the first and the last.
    pub fn take(&self) -> Option<(Instant, Instant)> {
        let mut is_woken = lock(&self.is_woken);
        *is_woken = false;
        lock(&self.woken_at).take()
    }

    pub fn wake(&self) {
        self.wake_for(Instant::now());
    }

    /// Wakes the wait for something that had happened by `time`.
    pub fn wake_for(&self, time: Instant) {
        let mut is_woken = lock(&self.is_woken);
        let mut times = lock(&self.woken_at);
        *times =
            Some(times.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
        drop(times);
        if !*is_woken {
            *is_woken =
                self.wakeup_pipe.as_ref().is_none_or(|wakeup_pipe| wakeup_pipe.wake(self.id));
            drop(is_woken);
            self.condition.notify_all();
        }
    }
}

/// What a wait found in its last capture.
pub(super) struct LastCapture {
    pub at: Instant,
    pub row: Row,
    pub pulse: Pulse,
    pub wants_output: bool,
    /// The wait's filter. It is set only while the pane keeps printing.
    pub filter: Option<RowFilter>,
}

/// The hub's record of one wait on files.
pub(super) struct FileWaiter {
    pub waker: Arc<Waker>,
    pub watches: Vec<WatchId>,
    pub terminal: Option<PathBuf>,
}

impl FileWaiter {
    pub fn handle_notice(&self, notice: &Notice) {
        let is_own = match notice {
            Notice::Wrote(watch) => self.watches.contains(watch),
            Notice::Closed(terminal) => self.terminal.as_ref() == Some(terminal),
            Notice::Overflow => true,
        };
        if is_own {
            self.waker.wake();
        }
    }
}

/// The hub's record of one wait on a pane.
pub(super) struct Waiter {
    pub socket: Arc<Path>,
    pub waker: Arc<Waker>,
    pub last: LastCapture,
    /// Whether the kernel can report on the pane's terminal.
    pub has_notices: bool,
    pub watch: Option<WatchId>,
    /// The watch that `watch` replaced, whose notice may still be on its way.
    pub previous_watch: Option<WatchId>,
    /// The time until which the pane's budget of captures is used up. All its waits have one value.
    pub budget_used_until: Instant,
    /// The number of samples that the wait still needs, because of a write that was reported.
    pub samples: u8,
    /// When a sample last found new rows but no match, if that has happened since the capture.
    pub filtered_at: Option<Instant>,
}

impl Waiter {
    pub fn listen_to(&mut self, watch: Option<WatchId>) {
        if self.watch != watch {
            self.previous_watch = std::mem::replace(&mut self.watch, watch);
        }
    }

    /// Wakes the wait, or schedules samples for it, if the notice is about its terminal.
    pub fn handle_notice(&mut self, notice: &Notice) {
        let watches = [self.watch, self.previous_watch];
        let is_own_write = matches!(notice, Notice::Wrote(it) if watches.contains(&Some(*it)));
        self.waker.writes.fetch_add(is_own_write.into(), Relaxed);
        match notice {
            Notice::Wrote(_) if !is_own_write => {}
            Notice::Wrote(_) if self.last.filter.is_some() => self.samples = SAMPLES,
            Notice::Closed(terminal)
                if !self.has_notices || self.last.pulse.terminal != *terminal => {}
            Notice::Wrote(_) | Notice::Closed(_) | Notice::Overflow => self.waker.wake(),
        }
    }

    pub fn handle_sample(&mut self, result: SampleResult, at: Instant) {
        match result {
            SampleResult::Unchanged => {}
            SampleResult::NoMatch => self.filtered_at = Some(at),
            SampleResult::MayMatch => self.waker.wake_for(at),
        }
    }

    /// Compares the pane's row from a periodic check with the last capture, and wakes the wait if
    /// the pane may have changed.
    ///
    /// The row's only field is a [`Pulse`]. A wait that has a filter is not woken for output until
    /// its pane has been unchanged for `quiet`, or [`LONGEST_FILTERING`] has passed.
    pub fn check(&mut self, row: &Row, quiet: Duration) {
        let LastCapture { at, row: was, pulse, wants_output, .. } = &self.last;
        let may_have_output =
            |now: Pulse| now.may_differ_from(pulse) || (now.is_fresh && !self.has_notices);
        if (row.pid, row.state, &row.owner) != (was.pid, was.state, &was.owner) {
            return self.waker.wake();
        }
        if self.filtered_at.is_none()
            && !(*wants_output && Pulse::parse(&row.fields[0]).is_none_or(may_have_output))
        {
            return;
        }
        let is_busy = self.filtered_at.unwrap_or(*at).elapsed() < quiet;
        if self.last.filter.is_none() || !is_busy || at.elapsed() > LONGEST_FILTERING {
            self.waker.wake();
        } else if !self.has_notices {
            self.samples = 1;
        }
    }
}
