//! What the hub knows of one wait, and when that wait is woken.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::bell::Bell;
use super::sieve::{Finding, Sieve};
use crate::os::{Notice, WatchId};
use crate::output::pulse::Pulse;
use crate::tmux::rows::Row;

/// A wait looks at least this often while its sieve lets nothing through.
const LONGEST_SIFTING: Duration = Duration::from_secs(2);
/// A notice comes before tmux has read what was written, so one sample may be too early.
const SAMPLES: u8 = 2;

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Wakes one wait.
#[derive(Default)]
pub(super) struct Waker {
    pub id: u64,
    pub is_woken: Mutex<bool>,
    /// When it was first and last woken since its wait last looked.
    pub woken_at: Mutex<Option<(Instant, Instant)>>,
    pub condition: Condvar,
    pub bell: Option<Arc<Bell>>,
    /// How many notices of a write to its pane there have been.
    pub writes: AtomicU64,
}

impl Waker {
    /// Sleeps until `due_in`, which is told whether it was woken, gives zero. False if `most`
    /// passes first.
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

    /// Takes the wake-ups so far, and returns the times of the first and the last.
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
            *is_woken = self.bell.as_ref().is_none_or(|bell| bell.ring(self.id));
            drop(is_woken);
            self.condition.notify_all();
        }
    }
}

/// What a wait saw at its last look.
pub(super) struct Seen {
    pub at: Instant,
    pub row: Row,
    pub pulse: Pulse,
    pub wants_output: bool,
    /// There while its pane prints things that it does not want.
    pub sieve: Option<Sieve>,
}

/// A wait on files.
pub(super) struct FileWaiter {
    pub waker: Arc<Waker>,
    pub watches: Vec<WatchId>,
    pub terminal: Option<PathBuf>,
}

impl FileWaiter {
    pub fn hear(&self, notice: &Notice) {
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

pub(super) struct Waiter {
    pub socket: Arc<Path>,
    pub waker: Arc<Waker>,
    pub seen: Seen,
    /// The kernel can report its terminal.
    pub has_notices: bool,
    pub watch: Option<WatchId>,
    /// The watch before that one, whose notice may still be on its way.
    pub spent_watch: Option<WatchId>,
    /// Until when earlier looks at this pane have used up its share. All its waits have the same.
    pub spent_until: Instant,
    /// The samples that it is owed for a write that it has heard of.
    pub samples: u8,
    /// A sample found its screen changed at this time.
    pub sifted_at: Option<Instant>,
}

impl Waiter {
    pub fn listen_to(&mut self, watch: Option<WatchId>) {
        if self.watch != watch {
            self.spent_watch = std::mem::replace(&mut self.watch, watch);
        }
    }

    /// Takes a notice, which may be about another terminal.
    pub fn hear(&mut self, notice: &Notice) {
        let is_own_write = matches!(notice, Notice::Wrote(watch) if [self.watch, self.spent_watch].contains(&Some(*watch)));
        self.waker.writes.fetch_add(is_own_write.into(), Relaxed);
        match notice {
            Notice::Wrote(_) if !is_own_write => {}
            Notice::Wrote(_) if self.seen.sieve.is_some() => self.samples = SAMPLES,
            Notice::Closed(terminal)
                if !self.has_notices || self.seen.pulse.terminal != *terminal => {}
            Notice::Wrote(_) | Notice::Closed(_) | Notice::Overflow => self.waker.wake(),
        }
    }

    pub fn take_finding(&mut self, finding: Finding, at: Instant) {
        match finding {
            Finding::Unchanged => {}
            Finding::NothingWanted => self.sifted_at = Some(at),
            Finding::WorthALook => self.waker.wake_for(at),
        }
    }

    /// Takes its pane's row in the slow check, whose last field is a pulse. `lull` is the time
    /// without a change after which a pane that was being sifted gets its look.
    pub fn check(&mut self, row: &Row, lull: Duration) {
        let Seen { at, row: was, pulse, wants_output, .. } = &self.seen;
        let may_have_output =
            |now: Pulse| now.may_differ_from(pulse) || (now.is_fresh && !self.has_notices);
        if (row.pid, row.state, &row.owner) != (was.pid, was.state, &was.owner) {
            return self.waker.wake();
        }
        if self.sifted_at.is_none()
            && !(*wants_output && Pulse::parse(&row.fields[0]).is_none_or(may_have_output))
        {
            return;
        }
        let is_busy = self.sifted_at.unwrap_or(*at).elapsed() < lull;
        if self.seen.sieve.is_none() || !is_busy || at.elapsed() > LONGEST_SIFTING {
            self.waker.wake();
        } else if !self.has_notices {
            self.samples = 1;
        }
    }
}
