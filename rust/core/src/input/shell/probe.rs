//! Finding out what a line editor holds by typing into it, and erasing those keys again.
//!
//! The caller holds the input lock. A tag on the pane says how far the typing has got, and is set
//! in the same step as the keys. So if this process dies, the next one knows what to erase.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthStr;

use super::answers::{self, Found, MARKER, Probed, REPRINT, RIGHT, ends_in_probe};
use super::questions::Question;
use super::reader::{TerminalReader, reader};
use crate::identity::{Pin, tag};
use crate::input::foreground::Foreground;
use crate::input::paste::{Brackets, Paste, Piece, ScreenGuard};
use crate::os::{DeferredInterrupt, TerminalState};
use crate::output::capture::{Capture, Depth, capture, deep_enough};
use crate::output::{Cut, Mark, mark_at};
use crate::proof::{Bound, Client, Demand, Error, Gone, Proof, Prover, Result};
use crate::screen::view::View;
use crate::tmux::{Command, option};

const TAG: &str = "@paneproof-probe";
/// The least and the most time that an editor gets to show the effect of some keys.
const QUICK_ANSWER: Duration = Duration::from_secs(1);
const SLOWEST_ANSWER: Duration = Duration::from_secs(3);
/// How long a draft must have been left alone before it is probed again.
const TYPING_PAUSE: Duration = Duration::from_millis(300);

/// A value, or the reason why the line cannot take a command now.
pub(super) type OrObjection<T> = std::result::Result<T, &'static str>;
pub(super) const DRAFT: &str = "its input holds a draft";
pub(super) const SILENT: &str = "nothing in it shows what is typed";
pub(super) const NO_EDITOR: &str = "no line editor has its terminal; use send for such programs";
pub(super) const RESTLESS: &str = "its screen keeps changing";
const NO_ARROWS: &str = "its line editor is not a shell's";

/// Which of our keys the line holds. The probe surrounds the marker, and a question replaces both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Marker,
    Probe,
    Asked(Question),
}

impl Stage {
    /// Every stage, with its number in the tag.
    fn numbered() -> impl Iterator<Item = (Self, usize)> {
        [Self::Marker, Self::Probe].into_iter().chain(Question::ALL.map(Self::Asked)).zip(0..)
    }
}

/// Probes one occupant's line editor.
pub(super) struct Prober<'a> {
    pub client: &'a Client,
    pub bound: Bound,
    pub view: View,
    pub is_piped: bool,
    /// The value of the tag that the caller asked for.
    pub own_tag: Vec<u8>,
    capture: Arc<Capture>,
    /// The rows up to the cursor, as `answers` takes them.
    typed: String,
    /// The last few characters before the marker. `None` if they are unknown, as when another
    /// process typed the marker.
    before_marker: Option<String>,
    stage: Option<Stage>,
    /// How long the next keys may take to show.
    patience: Duration,
    version: Vec<u8>,
    terminal: Option<PathBuf>,
    command: String,
    is_in_mode: bool,
}

impl<'a> Prober<'a> {
    /// Captures the pane, and types nothing. `own_tag` names a tag to read at the same time.
    pub fn new(client: &'a Client, pin: &Pin, witnesses: &[Pin], own_tag: &str) -> Result<Self> {
        let tags = [TAG, own_tag].map(tag::format);
        let state = "#{?pane_in_mode,1,0}#{pane_pipe}";
        let formats =
            [&tags[0], &tags[1], state, "#{version}", "#{pane_tty}", "#{pane_current_command}"];
        let (bound, [stage, own_tag, state, version, terminal, command]) =
            Prover::new(client, 1).facts(pin, witnesses, formats, Demand::LIVE)?;
        let (capture, view, typed) = capture_input(client, &bound.target.pin)?;
        let target = &bound.target;
        let number =
            option::text(&stage, target.id, capture.pane.row.pid).and_then(|it| it.parse().ok());
        Ok(Self {
            client,
            view,
            is_piped: state.ends_with(b"1"),
            own_tag,
            capture,
            typed,
            before_marker: None,
            patience: SLOWEST_ANSWER,
            stage: Stage::numbered().find(|it| Some(it.1) == number).map(|it| it.0),
            version,
            terminal: target.server.shares_terminals().then(|| OsStr::from_bytes(&terminal).into()),
            command: String::from_utf8_lossy(&command).into(),
            is_in_mode: state.starts_with(b"1"),
            bound,
        })
    }

    /// The place in the output at which the cursor's line starts.
    pub fn mark(&self) -> Mark {
        mark_at(&self.capture.screen, Cut::Before(self.capture.screen.unfinished()), None)
    }

    /// Returns the process that is reading the terminal now, if that may be a shell or its relay.
    pub fn reader(&self) -> Result<OrObjection<TerminalReader>> {
        if self.is_in_mode {
            return Ok(Err("it is in a mode such as copy mode, in which somebody may be reading"));
        }
        let terminal = self.terminal.as_deref().and_then(TerminalState::of);
        Ok(reader(&Foreground::of(&self.bound.target.pin)?, terminal, &self.command))
    }

    /// Finds out whether the line is empty. Our keys stay in the line until [`Self::take_back`].
    ///
    /// The marker is typed first and alone, because it is harmless in places where arrow keys are
    /// not. If the line `seems_empty` and a local shell's editor surely has it, both are sent
    /// together.
    pub fn find_empty(
        &mut self,
        reader: TerminalReader,
        seems_empty: bool,
        left: Duration,
    ) -> Result<OrObjection<()>> {
        self.patience = left.clamp(QUICK_ANSWER, SLOWEST_ANSWER);
        self.before_marker = Some(ending(&self.typed));
        let mut keys = answers::probe();
        if seems_empty && reader.is_certain && !reader.is_canonical {
            keys.insert_str(0, MARKER);
        } else if let Err(why) = self.show_marker(reader)? {
            return Ok(Err(why));
        }
        if reader.is_canonical {
            let answer = |it: &Self| answers::reprinted(&it.typed, it.view.column);
            self.before_marker = None;
            self.exchange(REPRINT, Stage::Marker, |it| answer(it).is_some())?;
            return Ok(answer(self).ok_or(RESTLESS).and_then(|it| it.then_some(()).ok_or(DRAFT)));
        }
        if !self.exchange(&keys, Stage::Probe, |it| answers::probed(&it.typed).is_some())? {
            return Ok(Err(if self.stage == Some(Stage::Probe) { SILENT } else { RESTLESS }));
        }
        let has_text_at_cursor = self.view.at_cursor().1.starts_with(|it| it != ' ');
        Ok(match answers::probed(&self.typed).map(|found| (found.answer, found.behind)) {
            // Where Right stops short of a line's end, a draft's last character may be left over.
            Some((Probed::Empty, 0)) if has_text_at_cursor => Err(DRAFT),
            Some((answer, 0)) if answer.is_empty() => Ok(()),
            Some((Probed::Inserted(_), 0)) => Err(NO_ARROWS),
            Some((Probed::Echoed, 0)) => Err(NO_EDITOR),
            _ => Err(DRAFT),
        })
    }

    fn show_marker(&mut self, reader: TerminalReader) -> Result<OrObjection<()>> {
        let is_shown = self.exchange(MARKER, Stage::Marker, |it| it.marker().is_some())?;
        let Some(Found { answer, behind }) = self.marker().filter(|_| is_shown) else {
            if self.stage.is_none() {
                return Ok(Err(RESTLESS));
            }
            return self.take_back_unseen_marker(reader).and(Ok(Err(SILENT)));
        };
        // An editor takes the terminal before it draws its prompt, so that may be new.
        self.before_marker = Some(ending(answer));
        Ok(if behind > 0 { Err(DRAFT) } else { Ok(()) })
    }

    /// Types `question` into a line that was found empty, and returns the answer. No answer counts
    /// as no.
    pub fn ask(&mut self, question: Question) -> Result<bool> {
        let Some(erasing) = self.emptying() else { return Ok(false) };
        self.patience = SLOWEST_ANSWER;
        let answer = |it: &Self| question.answer_in(&it.typed);
        let keys = erasing + &question.keys();
        Ok(self.exchange(&keys, Stage::Asked(question), |it| answer(it).is_some())?
            && answer(self).is_some_and(|it| it.answer.0 && it.behind == 0))
    }

    /// Erases the keys of any probe, as far as the screen shows them.
    pub fn take_back(&mut self) -> Result<()> {
        let deadline = self.client.deadline_after(SLOWEST_ANSWER);
        // Wait for any of our keys that have yet to show, or they would be left behind.
        let patience = if self.before_marker.is_some() { SLOWEST_ANSWER } else { TYPING_PAUSE };
        while self.stage.is_some() {
            let earlier = self.typed.clone();
            let Some((keys, behind, left)) = self.undoing() else {
                if self.wait(patience.min(deadline.left()), |it| it.undoing().is_some())? {
                    continue;
                }
                return self.press("", None).map(drop);
            };
            // An editor may redraw after each key, so wait until the last of these keys has shown.
            let is_done = |it: &Self| match (left, &it.before_marker) {
                (Some(_), _) => it
                    .marker()
                    .is_some_and(|marker| marker.behind == behind && !ends_in_probe(marker.answer)),
                (None, Some(before)) => it.typed.ends_with(before),
                (None, None) => it.typed != earlier && !it.typed.ends_with('@'),
            };
            if self.press(&keys, left)? {
                self.wait(QUICK_ANSWER, is_done)?;
            } else if deadline.has_passed() {
                break;
            } else {
                self.recapture()?;
            }
        }
        Ok(())
    }

    /// Runs `work`, and then erases any keys that it has left, even after an interrupt.
    ///
    /// After any other error the keys stay, and the tag tells the next caller what to erase.
    pub fn with_cleanup<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        work(self).and_then(|done| self.take_back().and(Ok(done))).inspect_err(|error| {
            if matches!(error, Error::Host(_)) {
                let _hurry = DeferredInterrupt::begin();
                _ = self.recapture().and_then(|()| self.take_back());
            }
        })
    }

    /// Returns the keys that undo the latest stage, how many characters a person has typed after
    /// that stage's keys, and the stage that remains.
    fn undoing(&self) -> Option<(String, usize, Option<Stage>)> {
        let (keys, behind, left) = match self.stage? {
            Stage::Marker => (answers::erase(MARKER.len()), self.marker()?.behind, None),
            Stage::Probe => {
                let Found { answer, behind } = answers::probed(&self.typed)?;
                (answers::undo_probe(answer), behind, (!answer.is_empty()).then_some(Stage::Marker))
            }
            Stage::Asked(question) => {
                question.answer_in(&self.typed).map(|it| (it.answer.1, it.behind, None))?
            }
        };
        Some((answers::stepping_over(behind, &keys), behind, left))
    }

    /// Returns the keys that empty the line, if it holds nothing but our own keys.
    fn emptying(&self) -> Option<String> {
        let Some((keys, 0, None)) = self.undoing() else { return None };
        Some(keys)
    }

    /// Erases a marker that did not appear at the cursor, and so went into a search, a password or
    /// a command's input. An editor in vi's command mode has dropped the marker instead, and treats
    /// Backspace as Left.
    fn take_back_unseen_marker(&mut self, reader: TerminalReader) -> Result<()> {
        let is_on_screen = self.view.rows.iter().any(|row| row.contains(MARKER));
        let is_dropped = reader.is_certain && self.reader()?.is_ok() && !is_on_screen;
        let keys = if is_dropped { String::new() } else { answers::erase(MARKER.len()) };
        self.client.deadline().try_until(|| {
            self.recapture()?;
            self.press(&keys, None)
        })?;
        let View { rows, column, .. } = self.view.clone();
        let has_moved = |it: &Self| it.view.column + MARKER.len().min(column) == column;
        if !is_dropped && !is_on_screen {
            self.wait(TYPING_PAUSE, has_moved)?;
        }
        if self.view.rows == rows && self.view.column < column {
            self.press(&RIGHT.repeat(column - self.view.column), None)?;
        }
        Ok(())
    }

    /// The marker, if it stands where the cursor was.
    fn marker(&self) -> Option<Found<&str>> {
        answers::marked(&self.typed).filter(|found| {
            let before = self.before_marker.as_deref();
            found.behind == 0 || before.is_some_and(|it| found.answer.ends_with(it))
        })
    }

    /// Presses `keys` and waits for their effect. Returns false if either fails.
    fn exchange(
        &mut self,
        keys: &str,
        next: Stage,
        is_done: impl Fn(&Self) -> bool,
    ) -> Result<bool> {
        let earlier = self.typed.clone();
        let has_effect = |it: &Self| it.typed != earlier && is_done(it);
        Ok(self.press(keys, Some(next))? && self.wait(self.patience, has_effect)?)
    }

    /// Presses `keys`, unless the cursor has moved since the last capture. Returns whether it did.
    fn press(&mut self, keys: &str, stage: Option<Stage>) -> Result<bool> {
        self.paste(keys, stage, ScreenGuard::at_cursor(&self.view, Vec::new()))
    }

    /// Erases our keys from a line that was found empty, runs `commands`, and enters `line`.
    ///
    /// tmux does it all in one step, so no crash can leave half a command in the line.
    pub fn enter(
        &mut self,
        line: &str,
        commands: Vec<Command>,
        needs_no_pipe: bool,
    ) -> Result<bool> {
        let Some(keys) = self.emptying() else { return Ok(false) };
        let pieces = &[Piece { text: line, is_paste: true }, Piece { text: "\r", is_paste: false }];
        let mut guard = ScreenGuard { pieces, ..ScreenGuard::at_cursor(&self.view, commands) };
        guard.facts.extend(needs_no_pipe.then(|| ("#{pane_pipe}".into(), "0".into())));
        // fish keeps a line out of its history only if the leading space was typed, and not pasted.
        self.paste(&(keys + " "), None, guard)
    }

    fn paste(
        &mut self,
        keys: &str,
        stage: Option<Stage>,
        mut guard: ScreenGuard<'_>,
    ) -> Result<bool> {
        let (id, prover) = (self.bound.target.id, Prover::new(self.client, 1));
        guard.afterwards.push(match Stage::numbered().find(|it| Some(it.0) == stage) {
            Some((_, number)) => tag::set(TAG, id, &[&number.to_string()]),
            None => tag::unset(TAG, id),
        });
        let (bytes, screen_guard) = (keys.as_bytes(), Some(&guard));
        let paste = Paste { bytes, brackets: Brackets::Never, expected: &[], screen_guard };
        let bound = prover.rebind(&self.bound, false)?;
        let is_pressed = paste.offer_with_version(&prover, &bound, &self.version)?;
        if is_pressed {
            self.stage = stage;
        }
        Ok(is_pressed)
    }

    /// Captures the pane until `is_done`, and at least once.
    fn wait(&mut self, patience: Duration, is_done: impl Fn(&Self) -> bool) -> Result<bool> {
        self.client.deadline_after(patience).try_until(|| self.recapture().map(|()| is_done(self)))
    }

    fn recapture(&mut self) -> Result<()> {
        (self.capture, self.view, self.typed) = capture_input(self.client, &self.bound.target.pin)?;
        Ok(())
    }
}

/// Returns the last four characters of `text`. They identify the prompt once our keys are erased.
fn ending(text: &str) -> String {
    text[text.char_indices().nth_back(3).map_or(0, |(at, _)| at)..].into()
}

/// Captures the pane of a live occupant. The returned text is the rows up to the cursor, as
/// `answers` takes them.
fn capture_input(client: &Client, pin: &Pin) -> Result<(Arc<Capture>, View, String)> {
    let take = |depth| capture(client, pin, depth, client.deadline()).map(Arc::new);
    let (capture, ()) = deep_enough(&mut { Depth::SCREEN }, take, |_| Ok(()))?;
    if let Some(gone) = Gone::of(capture.pane.clone()) {
        return Err(Error::unproven(pin, Proof::Gone(gone)));
    }
    let (screen, view) = (&capture.screen, View::from(&capture.screen));
    let rows = (screen.first..screen.cursor_row()).map(|row| {
        let text = String::from_utf8_lossy(screen.row_text(row));
        format!("{text}{}", " ".repeat(view.width.saturating_sub(text.width())))
    });
    let typed = rows.chain([view.at_cursor().0]).collect();
    Ok((capture, view, typed))
}

/// Keeps a caller that waits for an empty line from probing a person's draft over and over.
#[derive(Default)]
pub struct DraftCheck {
    /// The cursor's row and column that the last probe judged, and that probe's objection.
    probed: Option<((String, usize), &'static str)>,
    /// The cursor's present row and column, and the time since which they have not changed.
    standing: Option<((String, usize), Instant)>,
}

impl DraftCheck {
    fn place(view: &View) -> (String, usize) {
        (view.rows[view.row].clone(), view.column)
    }

    /// Returns the last probe's objection, or `None` if a new probe is due because the line has
    /// changed and then been left alone.
    pub(super) fn standing_objection(&mut self, view: &View) -> Option<&'static str> {
        let ((probed, objection), place) = (self.probed.as_ref()?, Self::place(view));
        let is_same = *probed == place;
        self.standing.take_if(|(earlier, _)| *earlier != place);
        let (_, since) = self.standing.get_or_insert((place, Instant::now()));
        (is_same || since.elapsed() < TYPING_PAUSE).then_some(objection)
    }

    pub(super) fn note(&mut self, view: &View, objection: &'static str) {
        // If the screen changed during a probe, nothing was learned, so the next may come at once.
        self.probed = (objection != RESTLESS).then(|| (Self::place(view), objection));
    }

    /// Probes the line of a shell, which may be behind a relay. Returns `None` if the line is empty
    /// and still as `view` shows it, and otherwise the reason not to type.
    pub(in crate::input) fn objection(
        &mut self,
        client: &Client,
        pin: &Pin,
        witnesses: &[Pin],
        view: &View,
        left: Duration,
    ) -> Result<Option<&'static str>> {
        let mut prober = Prober::new(client, pin, witnesses, TAG)?;
        let reader = match prober.reader()? {
            Ok(reader) => reader,
            // If processes are hidden, editors that are not shells get here too. They are not
            // probed, and that is no objection.
            Err(why) => return Ok(pin.process().and(Some(why))),
        };
        prober.take_back()?;
        if let Some(objection) = self.standing_objection(&prober.view) {
            return Ok(Some(objection));
        }
        let result = prober.with_cleanup(|it| it.find_empty(reader, false, left))?;
        // The prompt must be unchanged, or the caller may have seen only half of it, or leftovers
        // of our keys.
        let has_changed = prober.view.at_cursor().0 != view.at_cursor().0;
        let objection = result.err().filter(|why| *why != NO_ARROWS);
        objection.inspect(|why| self.note(&prober.view, why));
        Ok(objection.or(has_changed.then_some(RESTLESS)))
    }
}
