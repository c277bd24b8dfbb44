//! One wait on one occupant: when it looks, and what it sees. What it waits for is the caller's.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use super::bell::Bell;
use super::hub::{BURST, Hub};
use super::latest::{Latest, Taken};
use super::sieve::{Matcher, Sieve};
use super::waiter::{Seen, Waker, lock};
use crate::fault::Why;
use crate::identity::Pin;
use crate::os::Deadline;
use crate::output::capture::{Capture, Depth, capture, capture_with, deep_enough};
use crate::output::mark::Mark;
use crate::output::marking::{Cut, mark_at};
use crate::output::matching::{Location, NeedsRow, is_varied};
use crate::output::screen::Screen;
use crate::output::trail::Trail;
use crate::proof::{Client, Error, Gone, Proof, Result};

/// A notice comes before tmux has read what was written, so a look that finds nothing new is
/// repeated after each of these. One that finds something is repeated after the last.
const FOLLOW_UPS: [Duration; 3] =
    [Duration::from_micros(300), Duration::from_millis(3), Duration::from_millis(20)];
/// How long after a failure the next look comes.
const RETRY: Duration = Duration::from_millis(100);
/// Each look uses up this much of its pane's time, and each but the first more for its rows.
const LOOK: Duration = Duration::from_millis(40);
const ROW: Duration = Duration::from_micros(120);
const MOST_FOR_ROWS: Duration = Duration::from_millis(120);
/// How long tmux may take to show the last words of a process that has ended.
const LAST_WORDS: Duration = Duration::from_millis(250);
/// A look that starts at the wait's deadline still gets this long.
const LEAST_LOOK: Duration = Duration::from_millis(250);

/// What a wait is about.
pub enum Subject {
    /// The text after this mark; with none, the screen and all that follows.
    Text(Option<Mark>),
    /// The lines after this mark as they were written, in a pane that redraws nothing.
    Output(Mark),
    /// The screen alone.
    Screen,
    /// Only whether the occupant is there. Output does not wake it.
    Exit,
}

/// The result of a look.
pub enum Sight {
    /// The occupant is there, or its pane is and nothing more will come.
    Seen {
        /// The screen differs from that of the look before.
        has_changed: bool,
        /// The proof that the occupant is gone, if it is.
        end: Option<Gone>,
    },
    /// Nothing could be learned, for this reason, which may pass.
    Outage(Error),
}

/// Looks at one occupant whenever it may have changed.
pub struct Observer {
    client: Client,
    pin: Pin,
    /// Whether it keeps a trail, which for want of a mark may only start at its first look.
    wants_text: bool,
    trail: Option<Trail>,
    wants_output: bool,
    hub: Arc<Hub>,
    latest: Arc<Latest>,
    matcher: Option<Matcher>,
    waker: Arc<Waker>,
    depth: Depth,
    seen: Option<Arc<Capture>>,
    /// The pane's terminal, where it has that name here too.
    terminal: Option<PathBuf>,
    /// The next look that no notice has asked for, and how many such there have been in a row.
    follow_up: (Option<Instant>, usize),
    not_before: Instant,
    ended_at: Option<Instant>,
}

impl Observer {
    /// Its first look is due at once. An event loop hears of later ones through `bell`.
    pub fn new(
        hub: &Arc<Hub>,
        client: &Client,
        pin: Pin,
        subject: Subject,
        bell: Option<Arc<Bell>>,
    ) -> Self {
        let wants_output = !matches!(subject, Subject::Exit);
        let (wants_text, trail) = match subject {
            Subject::Text(mark) => (true, mark.map(|mark| Trail::new(mark, false))),
            Subject::Output(mark) => (true, Some(Trail::new(mark, true))),
            Subject::Screen | Subject::Exit => (false, None),
        };
        Self {
            client: client.clone(),
            latest: hub.latest(client, &pin.pane_id),
            pin,
            depth: trail.as_ref().map_or(Depth::SCREEN, |it| Depth::for_mark(&it.mark)),
            wants_text,
            trail,
            wants_output,
            hub: hub.clone(),
            matcher: None,
            waker: Arc::new(Waker { id: hub.next_id(), bell, ..Waker::default() }),
            seen: None,
            terminal: None,
            follow_up: (Some(Instant::now()), 0),
            not_before: Instant::now(),
            ended_at: None,
        }
    }

    /// While its pane keeps printing, it looks only when `matcher` accepts some new rows, after a
    /// lull, and now and then. With `None` it looks after every write again.
    pub fn sift_with(&mut self, matcher: Option<Matcher>) {
        if std::mem::replace(&mut self.matcher, matcher).is_some() {
            self.hub.stop_sifting(self.waker.id);
        }
    }

    /// The number by which `Bell::answer` reports that this wait was woken.
    pub fn id(&self) -> u64 {
        self.waker.id
    }

    /// The time until the next look is due; `None` until the kernel or the slow check says so.
    pub fn due_in(&self) -> Option<Duration> {
        self.due_in_if(*lock(&self.waker.is_woken))
    }

    fn due_in_if(&self, is_woken: bool) -> Option<Duration> {
        let due = if is_woken { self.not_before } else { self.follow_up.0?.max(self.not_before) };
        Some(due.saturating_duration_since(Instant::now()))
    }

    /// Sleeps until a look is due; false if `most` passes first.
    pub fn sleep(&self, most: Duration) -> bool {
        self.waker.sleep(most, |is_woken| self.due_in_if(is_woken))
    }

    /// Looks once, within `left` or the client's timeout. A changed pin is an error.
    ///
    /// With `may_share`, another wait's look serves if it started after this one fell due.
    pub fn look(&mut self, left: Duration, may_share: bool) -> Result<Sight> {
        let (wakeups, asked_at) = (self.waker.take(), Instant::now());
        if wakeups.is_some() {
            self.follow_up.1 = 0;
        }
        let due_at = wakeups.map(|it| it.0).or(self.follow_up.0).filter(|_| may_share);
        let before = self.seen.as_ref().map(|it| it.screen.appearance());
        let (is_first, has_mark) = (before.is_none(), self.trail.is_some());
        let deadline = self.client.deadline().at_most(left.max(LEAST_LOOK));
        let (taken, is_own) = match self.observe(due_at.map(|at| at.min(asked_at)), deadline) {
            Ok(taken) => taken,
            Err(error) => {
                return match error.proof() {
                    Some(Proof::Gone(gone)) => {
                        Ok(Sight::Seen { has_changed: false, end: Some(gone) })
                    }
                    Some(Proof::Unavailable(cause)) if may_pass(cause.why, &self.pin) => {
                        self.follow_up = (Some(Instant::now() + RETRY), 0);
                        Ok(Sight::Outage(error))
                    }
                    _ => Err(error),
                };
            }
        };
        let Capture { pane, pulse, screen, .. } = &*taken.look;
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
        let cost = if is_own { LOOK + MOST_FOR_ROWS.min(ROW * rows) } else { Duration::ZERO };
        let has_changed = Some(screen.appearance()) != before;
        let is_printing = if is_first { has_mark && !self.text().is_empty() } else { has_changed };
        let matcher = self.matcher.clone().filter(|_| is_printing);
        let sieve = matcher.map(|matcher| Sieve::new(matcher, &screen.visible()));
        let is_sifted = sieve.is_some();
        let seen =
            Seen { at: now, row: pane.row.clone(), pulse: pulse.clone(), wants_output, sieve };
        let spent_until =
            self.hub.note(&self.waker, &self.client, &pane.origin.server, seen, cost)?;
        self.not_before = spent_until.checked_sub(BURST).unwrap_or(now);
        // No notice was asked for before the first look, so the second comes at once.
        let step = if has_changed && wants_output && !is_first {
            FOLLOW_UPS.len() - 1
        } else {
            self.follow_up.1
        };
        let (from, next) =
            if is_first { (Instant::now(), FOLLOW_UPS.len()) } else { (taken.ended, step + 1) };
        self.follow_up = (FOLLOW_UPS.get(step).filter(|_| !is_sifted).map(|it| from + *it), next);

        let mut end = Gone::of(pane.clone());
        if end.is_some() && wants_output && !screen.shape.is_closed {
            let is_over = now > *self.ended_at.get_or_insert(now) + LAST_WORDS;
            (end, self.follow_up.0) = (end.filter(|_| is_over), Some(now + FOLLOW_UPS[1]));
        }
        Ok(Sight::Seen { has_changed, end })
    }

    /// Also says whether it asked tmux itself.
    fn observe(
        &mut self,
        mut due_at: Option<Instant>,
        deadline: Deadline,
    ) -> Result<(Taken, bool)> {
        let Self { client, pin, hub, latest, waker, depth, .. } = self;
        let (mut last, mut is_own) = (None::<Taken>, false);
        let take = |depth| {
            let mut take = || {
                is_own = true;
                let started = hub.arm(waker.id);
                let look = Arc::new(capture(client, pin, depth, deadline)?);
                Ok(Taken { look, started, ended: Instant::now() })
            };
            // A look that was too shallow is followed by a later one, which may be another's too.
            due_at = due_at.map(|at| last.as_ref().map_or(at, |it| it.ended));
            let taken = match due_at {
                Some(at) => latest.since(at, pin, take)?,
                None => take()?,
            };
            Ok(last.insert(taken).look.clone())
        };
        let look = match &mut self.trail {
            Some(trail) => {
                let (look, place) = capture_with(&trail.mark, depth, take)?;
                trail.follow(place, &look.screen);
                if look.screen.first == 0 {
                    *depth = Depth::for_mark(&trail.mark);
                }
                look
            }
            None if self.wants_text => {
                let is_enough =
                    |screen: &Screen| screen.first == 0 || is_varied(screen, screen.top());
                let (look, ()) =
                    deep_enough(depth, take, |it| is_enough(it).then_some(()).ok_or(NeedsRow(0)))?;
                *depth = Depth::for_mark(&self.trail.insert(from_top(&look.screen)).mark);
                look
            }
            None => deep_enough(depth, take, |_| Ok(()))?.0,
        };
        self.seen = Some(look);
        Ok((last.expect("a look was taken"), is_own))
    }

    /// Says that the text so far holds nothing wanted, so that later looks need not take it again.
    pub fn advance(&mut self) {
        if let Some(trail) = &mut self.trail
            && trail.advance()
        {
            self.depth = Depth::for_mark(&trail.mark);
        }
    }

    /// Stops being woken. Dropping it does the same.
    pub fn leave(&self) {
        self.hub.leave(self.waker.id);
    }

    /// The error for an occupant that is `gone` before the wait is over.
    pub fn not_live(&self, gone: Gone) -> Error {
        Error::unproven(&self.pin, Proof::Gone(gone))
    }

    /// The full pin, once a look has succeeded.
    pub(crate) fn pin(&self) -> &Pin {
        &self.pin
    }

    pub(crate) fn rows(&self) -> &Screen {
        static BLANK: LazyLock<Screen> = LazyLock::new(Screen::default);
        self.seen.as_ref().map_or(&BLANK, |look| &look.screen)
    }

    /// It grows when the kernel reports that the pane's program has written.
    pub(crate) fn writes(&self) -> u64 {
        self.waker.writes.load(Relaxed)
    }

    pub(crate) fn terminal(&self) -> Option<&Path> {
        self.terminal.as_deref()
    }

    /// The text to search, as of the last look.
    pub fn text(&self) -> &[u8] {
        self.trail.as_ref().map_or(&[], Trail::text)
    }

    /// Whether some output since its mark could not be seen.
    pub fn is_lost(&self) -> bool {
        self.trail.as_ref().is_some_and(Trail::is_lost)
    }

    /// The mark after which it is looking for more.
    pub fn mark(&self) -> Option<&Mark> {
        self.trail.as_ref().map(|trail| &trail.mark)
    }

    /// The screen as of the last look.
    pub fn screen(&self) -> Vec<u8> {
        self.rows().visible()
    }

    /// The mark just after the line of the text that has `later` line ends behind its last letter.
    pub fn mark_after(&self, later: usize) -> Option<Mark> {
        let mut ends = memchr::memrchr_iter(b'\n', self.text());
        let offset = match later {
            0 => self.text().len().saturating_sub(1),
            _ => ends.nth(later - 1)?,
        };
        Some(self.trail.as_ref()?.mark_after(offset, self.rows()))
    }
}

/// The trail of a wait that has no mark, and so starts with the screen.
fn from_top(screen: &Screen) -> Trail {
    // tmux's own last line pushes one of the program's off the screen.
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
    let mut trail = Trail::new(mark, false);
    trail.follow(place, screen);
    trail
}

/// Whether a wait should outlast this reason for having no proof.
fn may_pass(why: Why, pin: &Pin) -> bool {
    match why {
        Why::InvalidPaneId | Why::PidMissing | Why::UnsupportedVersion | Why::Denied => false,
        // A partial pin would take the pane of whichever server came next.
        Why::NoServer | Why::OtherServer => pin.seal.is_some(),
        _ => true,
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        self.leave();
    }
}
