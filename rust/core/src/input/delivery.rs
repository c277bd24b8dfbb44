//! The decisions of a `submit` after its paste, as a state machine over screens. Pure.
//!
//! - The first Enter is pressed once the text has stayed unchanged in the input for a moment.
//! - If the program reads and drops the paste, as some do while they start, it is pasted again.
//! - Another Enter is pressed only if the program has redrawn since the last one, and has left the
//!   text, the cursor and everything below them as they were.
//! - The text counts as taken when the program stops editing, when the input is empty again, or
//!   when output or a new prompt follows the text.
//! - On any other screen the delivery only waits.

use std::time::Duration;

use crate::screen::editor::{EditorInput, Layout, ShownText, has_prompt_above};
use crate::screen::question;
use crate::screen::view::{Span, View, indented, normalized};

/// The wait between a paste and its Enter. Some editors treat an Enter that comes within some tens
/// of milliseconds as part of the paste.
pub(super) const SETTLING: Duration = Duration::from_millis(60);
/// How long an Enter may take to have an effect. This doubles with each Enter, and is longer for a
/// slow program.
const EFFECT: Duration = Duration::from_millis(400);
/// How long a program that keeps drawing may take to show a paste. This doubles with each paste.
const SHOWING: Duration = Duration::from_secs(3);
/// How long a program may take to draw one frame, in the middle of which its input may look empty.
const FRAME: Duration = Duration::from_millis(12);

/// What to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NextStep {
    /// Capture again when the screen changes, and at this time if one is given.
    Wait(Option<Duration>),
    Enter,
    /// Paste the text again, since the program has dropped it.
    Paste,
    Done,
}

/// The text in the input, on one screen.
#[derive(Clone, Debug)]
struct Observation {
    shown: ShownText,
    view: View,
    at: Duration,
}

impl Observation {
    fn has_redrawn_since(&self, earlier: &Self) -> bool {
        self.view.writes > earlier.view.writes || self.view.rows != earlier.view.rows
    }

    /// Returns what must be unchanged if an Enter was ignored: the text's rows, the cursor and the
    /// words below. Their place on the screen is left out, and so are digits, as in a clock.
    fn surroundings(&self) -> (&[String], usize, usize, String) {
        let (view, Span { first, last, .. }) = (&self.view, &self.shown.span);
        let mut below = view.rows[last + 1..].join("\n");
        below.retain(|it| it.is_alphabetic() || it == '\n');
        (
            &view.rows[*first..=*last],
            view.column,
            view.row.wrapping_sub(*last),
            below.trim_end().into(),
        )
    }
}

/// The state of one text's delivery. All times count from the paste.
pub(super) struct Delivery<'a> {
    text: &'a str,
    input: &'a EditorInput,
    /// The screen just before the paste.
    before: &'a View,
    settling: Duration,
    /// When the caller stops waiting.
    ends_at: Duration,
    /// What the last screen showed of the text, with the time since which it has been there.
    seen: Option<Observation>,
    /// The screen on which the last Enter was pressed.
    pressed: Option<Observation>,
    effect: Duration,
    emptied_at: Option<Duration>,
    /// When the paste counts as dropped, unless the text has appeared in the input by then.
    dropped_at: Option<Duration>,
}

impl<'a> Delivery<'a> {
    pub fn new(
        text: &'a str,
        (input, before): (&'a EditorInput, &'a View),
        settling: Duration,
        ends_at: Duration,
    ) -> Self {
        let (seen, pressed, emptied_at) = (None, None, None);
        Self {
            text,
            input,
            before,
            settling,
            ends_at,
            seen,
            pressed,
            effect: EFFECT,
            emptied_at,
            dropped_at: Some(SHOWING),
        }
    }

    /// Whether the text is known to be in the input still. A screen that has not been redrawn since
    /// an Enter does not count, because it may show a text that has been taken.
    pub fn is_in_input(&self) -> bool {
        self.seen.as_ref().is_some_and(|seen| {
            !seen.view.has_unread
                && self.pressed.as_ref().is_none_or(|it| seen.has_redrawn_since(it))
        })
    }

    /// Whether the latest screen showed the text in the input, however old that screen is.
    pub fn shows_text(&self) -> bool {
        self.seen.is_some()
    }

    /// Records that a capture has failed. Anything may have happened to the text meanwhile.
    pub fn note_outage(&mut self) {
        self.seen = None;
    }

    /// Records that the Enter which the last step asked for has been pressed.
    pub fn note_enter(&mut self, now: Duration) {
        let Some(seen) = self.seen.take() else { return };
        let slowest = if self.pressed.is_some() { 2 * self.effect } else { 4 * seen.at };
        (self.effect, self.pressed) =
            (self.effect.max(slowest), Some(Observation { at: now, ..seen }));
    }

    /// Returns the step to take on seeing `view`.
    pub fn next(&mut self, view: View, now: Duration) -> NextStep {
        let shown = self.input.holding(&view, self.text).filter(|_| view.is_editing);
        let since =
            self.seen.take().filter(|it| Some(&it.shown.text) == shown.as_ref().map(|it| &it.text));
        let at = since.map_or(now, |it| it.at);
        self.seen = shown.map(|shown| Observation { shown, view: view.clone(), at });
        self.dropped_at.take_if(|_| self.seen.is_some());
        let due = |at: Duration| if now >= at { NextStep::Enter } else { NextStep::Wait(Some(at)) };

        let Some(pressed) = &self.pressed else {
            return if self.is_in_input() {
                due(at + self.settling)
            } else {
                self.unseen(&view, now)
            };
        };
        if view.has_unread {
            return NextStep::Wait(None);
        }
        if self.has_let_go(&pressed.view, &view) {
            return NextStep::Done;
        }
        let emptied_at = self.emptied_at.take();
        if self.seen.as_ref().is_some_and(|seen| seen.surroundings() == pressed.surroundings()) {
            let is_ignored = self.is_in_input() && now + EFFECT < self.ends_at;
            return if is_ignored { due(at + self.effect) } else { NextStep::Wait(None) };
        }
        let is_followed = match self.input.layout {
            Layout::Plain => self.is_followed_by_output(pressed, &view),
            _ => self.seen.is_none() && self.is_followed_by_question(pressed, &view),
        };
        if is_followed {
            return NextStep::Done;
        }
        self.emptied_at = match self.is_emptied(pressed, &view) {
            true => emptied_at.or(Some(now)),
            false => {
                emptied_at.filter(|_| self.seen.is_none() && question::is_shown_from(&view, 0))
            }
        };
        match self.emptied_at.map(|at| at + FRAME) {
            Some(end) if now >= end => NextStep::Done,
            end => NextStep::Wait(end),
        }
    }

    fn unseen(&mut self, view: &View, now: Duration) -> NextStep {
        let is_idle = view.is_editing && !view.has_unread && view.rows != self.before.rows;
        let is_empty = EditorInput::empty_in(view, false).is_ok_and(|it| {
            (&it.prompt, &it.placeholder) == (&self.input.prompt, &self.input.placeholder)
        });
        if !(is_idle && is_empty && self.dropped_at.is_some_and(|at| now >= at)) {
            return NextStep::Wait(None);
        }
        // The first paste may only be late. Wait longer before an Enter, so that a doubled text has
        // time to show.
        (self.dropped_at, self.settling) = (Some(2 * now), 2 * EFFECT);
        NextStep::Paste
    }

    fn has_let_go(&self, was: &View, view: &View) -> bool {
        !view.is_editing
            || view.is_own_foreground != was.is_own_foreground
            || (self.input.layout == Layout::Plain && view.is_alternate)
    }

    /// Finds the lowest echo of `text` above `row`. The echo must end at the end of a row.
    fn echo(&self, view: &View, text: &str, row: usize) -> Option<Span> {
        let mut rows = (0..row).rev().filter(|row| !view.is_blank(*row));
        rows.find_map(|row| view.trace(text, &self.input.prompt, row, &view.rows[row]))
    }

    /// Whether `row` may be a later line of the input. `span` is how the text was laid out in it.
    fn continues(&self, span: &Span, view: &View, row: usize) -> bool {
        let (start, text) = indented(&view.rows[row]);
        let is_gutter =
            |gutter: &String| !gutter.is_empty() && normalized(text).starts_with(gutter);
        text.is_empty()
            || (start > 0 && start == self.before.column)
            || span.gutter.iter().any(is_gutter)
    }

    fn is_emptied(&self, pressed: &Observation, view: &View) -> bool {
        let ShownText { text, span } = &pressed.shown;
        let row = self.input.row_in(view);
        // If the Enter only added a line to the input, that new line can look like an empty input.
        let is_next_line =
            |echo: Span| (echo.last + 1..=row).all(|row| self.continues(span, view, row));
        self.input.is_empty_in(view, text)
            && !has_prompt_above(view, row, &self.input.prompt)
            && !self.echo(view, text, row).is_some_and(is_next_line)
    }

    /// Whether a question has appeared below a new echo of the text, outside the input's frame.
    ///
    /// On a screen that is redrawn, other text below the echo proves nothing, since a footer
    /// changes by itself.
    fn is_followed_by_question(&self, pressed: &Observation, view: &View) -> bool {
        let place = |view: &View| {
            let echo = self.echo(view, &normalized(self.text), view.rows.len())?;
            let above = view.rows[..echo.first].iter().rfind(|it| !normalized(it).is_empty());
            Some((echo.last + 1, above.cloned()))
        };
        let frame = pressed.view.rows.get(pressed.shown.span.last + 1).filter(|it| !it.is_empty());
        place(view).is_some_and(|(next, above)| {
            place(self.before).is_none_or(|(_, old)| old != above)
                && view.rows.get(next).is_some_and(|row| Some(row) != frame)
                && question::is_shown_from(view, next)
        })
    }

    fn is_followed_by_output(&self, pressed: &Observation, view: &View) -> bool {
        let (ShownText { text, span }, was) = (&pressed.shown, &pressed.view);
        let is_edited = |row: usize| {
            let text = normalized(&view.rows[row]);
            text.strip_prefix(&self.input.prompt).is_some_and(|rest| !rest.is_empty())
        };
        let Some(echo) = self.echo(view, text, view.row) else {
            // Output may have pushed the echo off the screen.
            let has_scrolled =
                view.history > was.history + span.last && view.row + 1 == view.rows.len();
            return has_scrolled
                && !(0..=view.row).any(is_edited)
                && was.rows[..span.first] != view.rows[..span.first];
        };
        let mut below = echo.last + 1..=view.row;
        let is_ours = view.history + echo.last == was.history + span.last
            || (was.rows[..span.first].ends_with(&view.rows[..echo.first])
                && !below.clone().any(is_edited));
        is_ours && below.any(|row| !self.continues(span, view, row))
    }
}
