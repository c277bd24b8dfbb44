//! One wait on one occupant. It decides when to capture the pane, and keeps what it captured.
//!
//! The caller decides what the wait is for, by examining the text after each capture.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use super::filter::{Matcher, RowFilter};
use super::hub::{BURST, Hub};
use super::shared_capture::{SharedCapture, TimedCapture};
use super::waiter::{LastCapture, Waker, lock};
use super::wakeup_pipe::WakeupPipe;
use crate::fault::Why;
use crate::identity::Pin;
use crate::os::Deadline;
use crate::output::capture::{Capture, Depth, capture, capture_with, deep_enough};
use crate::output::collected_text::CollectedText;
use crate::output::mark::Mark;
use crate::output::marking::{Cut, mark_at};
use crate::output::matching::{Location, NeedsRow, is_varied};
use crate::output::screen::Screen;
use crate::proof::{Client, Error, Gone, Proof, Result};

/// The pauses before follow-up captures, which no notice has asked for.
///
/// The kernel reports a write before tmux has read it. So a capture that finds nothing new is
/// repeated after each of these pauses in turn. A capture that finds something new is repeated
/// once, after the last pause.
const FOLLOW_UPS: [Duration; 3] =
    [Duration::from_micros(300), Duration::from_millis(3), Duration::from_millis(20)];
/// The pause before the next capture, after one has failed.
const RETRY: Duration = Duration::from_millis(100);
/// What a capture costs the pane's budget (see [`BURST`]). Every capture but a wait's first also
/// pays for each of its rows, up to a limit.
const CAPTURE_COST: Duration = Duration::from_millis(40);
const ROW_COST: Duration = Duration::from_micros(120);
const MAX_ROWS_COST: Duration = Duration::from_millis(120);
/// How long tmux may take to show the last output of a process that has ended.
const LAST_OUTPUT: Duration = Duration::from_millis(250);
/// The shortest timeout of a capture, even of one that starts at the wait's deadline.
const MIN_CAPTURE_TIMEOUT: Duration = Duration::from_millis(250);

/// What a wait observes.
pub enum Subject {
    /// The text after this mark. With no mark, the present screen and all the text that follows.
    Text(Option<Mark>),
    /// The lines after this mark, exactly as they were written. The pane must not redraw any.
    Output(Mark),
    /// The screen alone.
    Screen,
    /// Only whether the occupant is still there. Output does not wake such a wait.
    Exit,
}

/// What one capture found.
pub enum Observation {
    /// The state of the occupant is known: it is still there, or it is proven to be gone.
    Known {
        /// Whether the screen differs from that of the previous capture.
        has_changed: bool,
        /// The proof that the occupant is gone, if it is.
        end: Option<Gone>,
    },
    /// Nothing could be learned. The cause may be temporary, so the wait should go on.
    Outage(Error),
}

/// Captures one occupant's pane whenever it may have changed.
pub struct Observer {
    client: Client,
    pin: Pin,
    /// Whether the wait collects text. With no mark, it starts to do so at its first capture.
    wants_text: bool,
    collected: Option<CollectedText>,
    wants_output: bool,
    hub: Arc<Hub>,
    shared: Arc<SharedCapture>,
    matcher: Option<Matcher>,
    waker: Arc<Waker>,
    depth: Depth,
    last_capture: Option<Arc<Capture>>,
    /// The path of the pane's terminal, if the server and this process see the same terminals.
    terminal: Option<PathBuf>,
    /// When the next follow-up capture is due, and the index in [`FOLLOW_UPS`] of the pause after
    /// it.
    follow_up: (Option<Instant>, usize),
    /// The earliest time at which the pane's budget allows another capture.
    not_before: Instant,
    /// When the occupant was first found to have ended, while its last output was still to come.
    ended_at: Option<Instant>,
}

impl Observer {
    /// Makes an observer whose first capture is due at once. An event loop passes its
    /// `wakeup_pipe`.
    pub fn new(
        hub: &Arc<Hub>,
        client: &Client,
        pin: Pin,
        subject: Subject,
        wakeup_pipe: Option<Arc<WakeupPipe>>,
    ) -> Self {
        let wants_output = !matches!(subject, Subject::Exit);
        let (wants_text, collected) = match subject {
            Subject::Text(mark) => (true, mark.map(|mark| CollectedText::new(mark, false))),
            Subject::Output(mark) => (true, Some(CollectedText::new(mark, true))),
            Subject::Screen | Subject::Exit => (false, None),
        };
        Self {
            client: client.clone(),
            shared: hub.shared_capture(client, &pin.pane_id),
            pin,
            depth: collected.as_ref().map_or(Depth::SCREEN, |it| Depth::for_mark(&it.mark)),
            wants_text,
            collected,
            wants_output,
            hub: hub.clone(),
            matcher: None,
            waker: Arc::new(Waker { id: hub.next_id(), wakeup_pipe, ..Waker::default() }),
            last_capture: None,
            terminal: None,
            follow_up: (Some(Instant::now()), 0),
            not_before: Instant::now(),
            ended_at: None,
        }
    }

    /// Sets a filter that saves captures while the pane keeps printing.
    ///
    /// The wait is then woken only when `matcher` accepts some new rows, when the pane falls quiet,
    /// and about every two seconds. With `None`, every write wakes the wait again.
    pub fn set_filter(&mut self, matcher: Option<Matcher>) {
        if std::mem::replace(&mut self.matcher, matcher).is_some() {
            self.hub.remove_filter(self.waker.id);
        }
    }

    /// Returns the id under which [`WakeupPipe::drain`] reports this wait.
    pub fn id(&self) -> u64 {
        self.waker.id
    }

    /// Returns the time until the next capture is due, or `None` if none is due until a wake-up.
    pub fn due_in(&self) -> Option<Duration> {
        self.due_in_if(*lock(&self.waker.is_woken))
    }

    fn due_in_if(&self, is_woken: bool) -> Option<Duration> {
        let due = if is_woken { self.not_before } else { self.follow_up.0?.max(self.not_before) };
        Some(due.saturating_duration_since(Instant::now()))
    }

    /// Sleeps until a capture is due. Returns false if `most` passes first.
    pub fn sleep(&self, most: Duration) -> bool {
        self.waker.sleep(most, |is_woken| self.due_in_if(is_woken))
    }

    /// Captures the pane once. Fails if the pane now has another occupant or owner.
    ///
    /// The request may take `left` or the client's timeout, whichever is shorter. With `may_share`,
    /// another wait's capture is reused if it started after this one fell due.
    pub fn capture(&mut self, left: Duration, may_share: bool) -> Result<Observation> {
        let (wakeups, asked_at) = (self.waker.take(), Instant::now());
        if wakeups.is_some() {
            self.follow_up.1 = 0;
        }
        let due_at = wakeups.map(|it| it.0).or(self.follow_up.0).filter(|_| may_share);
        let before = self.last_capture.as_ref().map(|it| it.screen.appearance());
        let (is_first, has_mark) = (before.is_none(), self.collected.is_some());
        let deadline = self.client.deadline().at_most(left.max(MIN_CAPTURE_TIMEOUT));
        let (taken, is_own) = match self.observe(due_at.map(|at| at.min(asked_at)), deadline) {
            Ok(taken) => taken,
            Err(error) => {
                return match error.proof() {
                    Some(Proof::Gone(gone)) => {
                        Ok(Observation::Known { has_changed: false, end: Some(gone) })
                    }
                    Some(Proof::Unavailable(cause)) if may_be_temporary(cause.why, &self.pin) => {
                        self.follow_up = (Some(Instant::now() + RETRY), 0);
                        Ok(Observation::Outage(error))
                    }
                    _ => Err(error),
                };
            }
        };
        let Capture { pane, pulse, screen, .. } = &*taken.capture;
        if let Some((_, last)) = wakeups.filter(|(_, last)| *last > taken.started) {
            self.waker.wake_for(last);
        }
        if self.pin.seal.is_none() {
            self.pin = pane.pin()?;
        }

        if is_first && pane.origin.server.shares_terminals() {
            self.terminal = Some(pulse.terminal.clone());
        }
        let (now, wants_output) = (Instant::now(), self.wants_output);
        let rows = if is_first { 0 } else { screen.end() - screen.first };
        let cost =
            if is_own { CAPTURE_COST + MAX_ROWS_COST.min(ROW_COST * rows) } else { Duration::ZERO };
        let has_changed = Some(screen.appearance()) != before;
        let is_printing = if is_first { has_mark && !self.text().is_empty() } else { has_changed };
        let matcher = self.matcher.clone().filter(|_| is_printing);
        let filter = matcher.map(|matcher| RowFilter::new(matcher, &screen.visible()));
        let is_filtered = filter.is_some();
        let last = LastCapture {
            at: now,
            row: pane.row.clone(),
            pulse: pulse.clone(),
            wants_output,
            filter,
        };
        let budget_used_until =
            self.hub.record_capture(&self.waker, &self.client, &pane.origin.server, last, cost)?;
        self.not_before = budget_used_until.checked_sub(BURST).unwrap_or(now);
        // The kernel was not watching the pane before the first capture, so one follow-up comes
        // right after it.
        let step = if has_changed && wants_output && !is_first {
            FOLLOW_UPS.len() - 1
        } else {
            self.follow_up.1
        };
        let (from, next) =
            if is_first { (Instant::now(), FOLLOW_UPS.len()) } else { (taken.ended, step + 1) };
        self.follow_up = (FOLLOW_UPS.get(step).filter(|_| !is_filtered).map(|it| from + *it), next);

        let mut end = Gone::of(pane.clone());
        if end.is_some() && wants_output && !screen.shape.is_closed {
            let is_over = now > *self.ended_at.get_or_insert(now) + LAST_OUTPUT;
            (end, self.follow_up.0) = (end.filter(|_| is_over), Some(now + FOLLOW_UPS[1]));
        }
        Ok(Observation::Known { has_changed, end })
    }

    /// Gets a capture with enough rows, and adds its text to what the wait has collected.
    ///
    /// Also returns whether this wait made a request of its own, rather than reusing another's.
    fn observe(
        &mut self,
        mut due_at: Option<Instant>,
        deadline: Deadline,
    ) -> Result<(TimedCapture, bool)> {
        let Self { client, pin, hub, shared, waker, depth, .. } = self;
        let (mut last, mut is_own) = (None::<TimedCapture>, false);
        let take = |depth| {
            let mut take = || {
                is_own = true;
                let started = hub.arm(waker.id);
                let capture = Arc::new(capture(client, pin, depth, deadline)?);
                Ok(TimedCapture { capture, started, ended: Instant::now() })
            };
            // If the last capture had too few rows, only a capture that started after it will do.
            due_at = due_at.map(|at| last.as_ref().map_or(at, |it| it.ended));
            let taken = match due_at {
                Some(at) => shared.since(at, pin, take)?,
                None => take()?,
            };
            Ok(last.insert(taken).capture.clone())
        };
        let captured = match &mut self.collected {
            Some(collected) => {
                let (captured, place) = capture_with(&collected.mark, depth, take)?;
                collected.follow(place, &captured.screen);
                if captured.screen.first == 0 {
                    *depth = Depth::for_mark(&collected.mark);
                }
                captured
            }
            None if self.wants_text => {
                let is_enough =
                    |screen: &Screen| screen.first == 0 || is_varied(screen, screen.top());
                let (captured, ()) =
                    deep_enough(depth, take, |it| is_enough(it).then_some(()).ok_or(NeedsRow(0)))?;
                *depth = Depth::for_mark(&self.collected.insert(from_top(&captured.screen)).mark);
                captured
            }
            None => deep_enough(depth, take, |_| Ok(()))?.0,
        };
        self.last_capture = Some(captured);
        Ok((last.expect("a capture was made"), is_own))
    }

    /// Declares that the text so far holds no match, so that later captures can leave it out.
    pub fn advance(&mut self) {
        if let Some(collected) = &mut self.collected
            && collected.advance()
        {
            self.depth = Depth::for_mark(&collected.mark);
        }
    }

    /// Unregisters the wait from the hub, as dropping the observer does.
    pub fn unregister(&self) {
        self.hub.unregister(self.waker.id);
    }

    /// Returns the error for an occupant that has gone before the wait is over.
    pub fn not_live(&self, gone: Gone) -> Error {
        Error::unproven(&self.pin, Proof::Gone(gone))
    }

    /// Returns the pin, which is a full pin once a capture has succeeded.
    pub(crate) fn pin(&self) -> &Pin {
        &self.pin
    }

    pub(crate) fn rows(&self) -> &Screen {
        static BLANK: LazyLock<Screen> = LazyLock::new(Screen::default);
        self.last_capture.as_ref().map_or(&BLANK, |captured| &captured.screen)
    }

    /// Returns a counter that grows when the kernel reports a write to the pane.
    pub(crate) fn writes(&self) -> u64 {
        self.waker.writes.load(Relaxed)
    }

    pub(crate) fn terminal(&self) -> Option<&Path> {
        self.terminal.as_deref()
    }

    /// Returns the text to search, as of the last capture.
    pub fn text(&self) -> &[u8] {
        self.collected.as_ref().map_or(&[], CollectedText::text)
    }

    /// Whether some of the output since the wait's mark could not be read.
    pub fn is_lost(&self) -> bool {
        self.collected.as_ref().is_some_and(CollectedText::is_lost)
    }

    /// Returns the mark from which the next capture will collect text.
    pub fn mark(&self) -> Option<&Mark> {
        self.collected.as_ref().map(|collected| &collected.mark)
    }

    /// Returns the screen as of the last capture.
    pub fn screen(&self) -> Vec<u8> {
        self.rows().visible()
    }

    /// Returns the mark just after the line in which a match ends.
    ///
    /// `later` is the number of newlines in the text from the match's last character onwards.
    pub fn mark_after(&self, later: usize) -> Option<Mark> {
        let mut ends = memchr::memrchr_iter(b'\n', self.text());
        let offset = match later {
            0 => self.text().len().saturating_sub(1),
            _ => ends.nth(later - 1)?,
        };
        Some(self.collected.as_ref()?.mark_after(offset, self.rows()))
    }
}

/// Starts the text of a wait that has no mark, at the top of the screen.
fn from_top(screen: &Screen) -> CollectedText {
    // In a dead pane, tmux's "Pane is dead" line pushes the program's top line into the history.
    let pushed = screen.shape.history.checked_sub(1).filter(|_| screen.shape.is_closed);
    let cut = pushed.map_or(Cut::Top, |row| Cut::Before(screen.line_start(row)));
    let mark = mark_at(screen, if screen.shape.is_alternate { Cut::Top } else { cut }, None);
    let (base, same) = (mark.base, mark.finished.len());
    let place = Location {
        start: base + same as u32,
        base: Some(base),
        same,
        redrawn: (0, 0),
        is_sure: true,
    };
    let mut collected = CollectedText::new(mark, false);
    collected.follow(place, screen);
    collected
}

/// Whether this cause of a failed capture may be temporary, so that the wait should go on.
fn may_be_temporary(why: Why, pin: &Pin) -> bool {
    match why {
        Why::InvalidPaneId | Why::PidMissing | Why::UnsupportedVersion | Why::Denied => false,
        // A partial pin must not wait for a server, because it would match a pane of any new one.
        Why::NoServer | Why::OtherServer => pin.seal.is_some(),
        _ => true,
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        self.unregister();
    }
}
