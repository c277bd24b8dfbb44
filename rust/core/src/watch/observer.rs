//! One wait on one occupant: when it looks, and what it sees. What it waits for is the caller's.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::bell::Bell;
use super::hub::Hub;
use super::look::{Depth, Look, look, look_for};
use super::mark::Mark;
use super::matching::{Cut, Place, Unseen, mark_at, rebased, unseen_since};
use super::pulse::Pulse;
use super::screen::Screen;
use super::sieve::{Matcher, Sieve};
use super::waiter::{Alarm, Seen, lock};
use crate::fault::Why;
use crate::identity::{Pane, Pin};
use crate::os::Deadline;
use crate::proof::{Client, Error, Gone, Proof, Result};

/// A notice comes before tmux has read what was written, so a look that finds nothing new is
/// repeated after each of these. One that finds something is repeated after the last.
const FOLLOW_UPS: [Duration; 3] =
    [Duration::from_micros(300), Duration::from_millis(3), Duration::from_millis(20)];
/// How long after a failure the next look comes.
const RETRY: Duration = Duration::from_millis(100);
/// Each look uses up this much of its pane's time, and this much more for each row.
const LOOK: Duration = Duration::from_millis(40);
const ROW: Duration = Duration::from_micros(120);
/// How far ahead a pane's time may be used, so that an answer after a silence is seen at once.
const BURST: Duration = Duration::from_millis(320);
/// How long tmux may take to show the last words of a process that has ended.
const LAST_WORDS: Duration = Duration::from_millis(250);
/// A look that starts at the wait's deadline still gets this long.
const LEAST_LOOK: Duration = Duration::from_millis(250);

/// What a wait is about.
pub enum Subject {
    /// The text after this mark; with none, the screen and all that follows.
    Text(Option<Mark>),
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
    subject: Subject,
    hub: Arc<Hub>,
    matcher: Option<Matcher>,
    alarm: Arc<Alarm>,
    depth: Depth,
    screen: Screen,
    /// The pane's terminal, where it has that name here too.
    terminal: Option<PathBuf>,
    unseen: Unseen,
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
        let depth = match &subject {
            Subject::Text(Some(mark)) => Depth::for_mark(mark),
            _ => Depth::SCREEN,
        };
        Self {
            client: client.clone(),
            pin,
            subject,
            hub: hub.clone(),
            matcher: None,
            alarm: Arc::new(Alarm { id: hub.next_id(), bell, ..Alarm::default() }),
            depth,
            screen: Screen::default(),
            terminal: None,
            unseen: Unseen::default(),
            follow_up: (Some(Instant::now()), 0),
            not_before: Instant::now(),
            ended_at: None,
        }
    }

    /// While its pane keeps printing, it looks only when `matcher` accepts some new rows, after a
    /// lull, and now and then. With `None` it looks after every write again.
    pub fn sift_with(&mut self, matcher: Option<Matcher>) {
        if std::mem::replace(&mut self.matcher, matcher).is_some() {
            self.hub.stop_sifting(self.alarm.id);
        }
    }

    /// What its bell gives when it is rung.
    pub fn id(&self) -> u64 {
        self.alarm.id
    }

    /// The time until the next look is due; `None` until the kernel or the slow check says so.
    pub fn due_in(&self) -> Option<Duration> {
        self.due_in_if(*lock(&self.alarm.is_rung))
    }

    fn due_in_if(&self, is_rung: bool) -> Option<Duration> {
        let due = if is_rung { self.not_before } else { self.follow_up.0?.max(self.not_before) };
        Some(due.saturating_duration_since(Instant::now()))
    }

    /// Sleeps until a look is due; false if `most` passes first.
    pub fn sleep(&self, most: Duration) -> bool {
        self.alarm.sleep(most, |is_rung| self.due_in_if(is_rung))
    }

    /// Looks once, within `left` or the client's timeout. A changed pin is an error.
    pub fn look(&mut self, left: Duration) -> Result<Sight> {
        if std::mem::take(&mut *lock(&self.alarm.is_rung)) {
            self.follow_up.1 = 0;
        }
        self.hub.arm(self.alarm.id);
        let (before, is_first) = (self.screen.appearance(), self.screen.shape.height == 0);
        let has_mark = matches!(self.subject, Subject::Text(Some(_)));
        let (pane, pulse) = match self.observe(self.client.deadline().at_most(left.max(LEAST_LOOK)))
        {
            Ok(seen) => seen,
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
        if self.pin.seal.is_none() {
            self.pin = pane.pin()?;
        }

        if is_first && pane.origin.server.shares_terminals() {
            self.terminal = Some(pulse.terminal.clone());
        }
        let (now, wants_output) = (Instant::now(), !matches!(self.subject, Subject::Exit));
        let cost = LOOK + ROW * (self.screen.end() - self.screen.first);
        let has_changed = self.screen.appearance() != before;
        let is_printing =
            if is_first { has_mark && !self.unseen.text.is_empty() } else { has_changed };
        let matcher = self.matcher.clone().filter(|_| is_printing);
        let sieve = matcher.map(|matcher| Sieve::new(matcher, &self.screen.visible()));
        let is_sifted = sieve.is_some();
        let seen = Seen { at: now, row: pane.row.clone(), pulse, wants_output, sieve };
        let spent_until =
            self.hub.note(&self.alarm, &self.client, &pane.origin.server, seen, cost)?;
        self.not_before = spent_until.checked_sub(BURST).unwrap_or(now);
        // No notice was asked for before the first look, so the second comes at once.
        let step = if has_changed && wants_output && !is_first {
            FOLLOW_UPS.len() - 1
        } else {
            self.follow_up.1
        };
        let step_after = if is_first { FOLLOW_UPS.len() } else { step + 1 };
        self.follow_up =
            (FOLLOW_UPS.get(step).filter(|_| !is_sifted).map(|pause| now + *pause), step_after);

        let mut end = Gone::of(pane);
        if end.is_some() && wants_output && !self.screen.shape.is_closed {
            let is_over = now > *self.ended_at.get_or_insert(now) + LAST_WORDS;
            (end, self.follow_up.0) = (end.filter(|_| is_over), Some(now + FOLLOW_UPS[1]));
        }
        Ok(Sight::Seen { has_changed, end })
    }

    fn observe(&mut self, deadline: Deadline) -> Result<(Pane, Pulse)> {
        let Self { client, pin, depth, .. } = self;
        let Look { pane, pulse, screen } = match &mut self.subject {
            Subject::Screen | Subject::Exit => look(client, pin, *depth, deadline)?,
            Subject::Text(since @ None) => {
                let seen = look(client, pin, *depth, deadline)?;
                let Screen { shape, .. } = &seen.screen;
                // tmux's own last line pushes one of the program's off the screen.
                let pushed =
                    shape.history.checked_sub(1).filter(|_| shape.is_closed && !shape.is_alternate);
                let mark =
                    since.insert(mark_at(&seen.screen, pushed.map_or(Cut::Top, Cut::Before)));
                self.unseen = unseen_since(mark, Place::Sure(mark.base), &seen.screen);
                *depth = Depth::for_mark(mark);
                seen
            }
            Subject::Text(Some(mark)) => {
                let (seen, mut place) = look_for(client, pin, mark, depth, deadline)?;
                if place == Place::Reflowed {
                    *mark = rebased(mark, &seen.screen);
                    (*depth, place) = (Depth::for_mark(mark), Place::Sure(mark.base));
                }
                self.unseen = unseen_since(mark, place, &seen.screen);
                seen
            }
        };
        self.screen = screen;
        Ok((pane, pulse))
    }

    /// Stops being woken. Dropping it does the same.
    pub fn leave(&self) {
        self.hub.leave(self.alarm.id);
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
        &self.screen
    }

    /// It grows when the kernel reports that the pane's program has written.
    pub(crate) fn writes(&self) -> u64 {
        self.alarm.writes.load(Relaxed)
    }

    pub(crate) fn terminal(&self) -> Option<&Path> {
        self.terminal.as_deref()
    }

    /// The text to search, as of the last look.
    pub fn text(&self) -> &[u8] {
        &self.unseen.text
    }

    /// The screen as of the last look.
    pub fn screen(&self) -> Vec<u8> {
        self.screen.visible()
    }

    /// The mark just after line number `line` of the text.
    pub fn mark_after(&self, line: usize) -> Mark {
        let end = self.unseen.ends.get(line).filter(|end| **end <= self.screen.unfinished());
        let end = end.filter(|_| !self.screen.shape.is_alternate);
        mark_at(&self.screen, end.map_or(Cut::AfterAll, |end| Cut::Before(*end)))
    }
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
