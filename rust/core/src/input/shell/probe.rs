//! Asking a line editor what it holds, by typing into it, and taking all of that out again.
//!
//! The caller holds the input lock. A tag on the pane says how far the typing has got, and is set in
//! the same step. So if this process dies, the next one knows what to take out.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthStr;

use super::answers::{self, Found, MARKER, Probed, REPRINT};
use super::reader::{Editing, Reader, reader};
use crate::fault::Why;
use crate::identity::{Pane, Pin, tag};
use crate::input::foreground::Foreground;
use crate::input::paste::{Brackets, Paste, Piece, ScreenGuard};
use crate::os::{Deadline, DeferredInterrupt, TerminalState};
use crate::proof::{self, Bound, Client, Demand, Error, Gone, Proof, Prover, Result, read_pane};
use crate::screen::view::View;
use crate::text::number;
use crate::tmux::{Command, option};

const TAG: &str = "@paneproof-probe";
const SHAPE: &str =
    "#{history_size} #{pane_width} #{cursor_x} #{cursor_y} #{cursor_flag} #{alternate_on}";
/// In a small pane, the start of a question may scroll this far above the screen.
const ROWS_ABOVE: usize = 8;
/// How long an editor that has answered once may take over any later keys.
const SLOWEST_ANSWER: Duration = Duration::from_secs(3);
/// How long a draft must have been left alone before it is probed again.
const TYPING_PAUSE: Duration = Duration::from_millis(300);

/// Why a line cannot take a command now.
pub(super) type Verdict<T> = std::result::Result<T, &'static str>;
pub(super) const DRAFT: &str = "its input holds a draft";
const SILENT: &str = "nothing in it shows what is typed";
const RESTLESS: &str = "its screen keeps changing";

/// What of ours the line holds. Each stage includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Marker,
    Probe,
    /// With its number, from 1. Each takes the place of the one before.
    Question(usize),
}

impl Stage {
    fn number(self) -> usize {
        match self {
            Self::Marker => 0,
            Self::Probe => 1,
            Self::Question(number) => 1 + number,
        }
    }

    fn numbered(number: usize) -> Self {
        match number {
            0 => Self::Marker,
            1 => Self::Probe,
            _ => Self::Question(number - 1),
        }
    }
}

/// One occupant's line editor.
pub(super) struct Prober<'a> {
    pub client: &'a Client,
    pub bound: Bound,
    pub view: View,
    pub is_piped: bool,
    /// The value of the tag that the caller asked for.
    pub own_tag: Vec<u8>,
    /// The rows up to the cursor, as `answers` takes them.
    typed: String,
    /// The cursor's row before the marker, unless another process typed that.
    before_marker: Option<String>,
    stage: Option<Stage>,
    version: Vec<u8>,
    terminal: Option<PathBuf>,
    command: String,
    is_in_mode: bool,
}

impl<'a> Prober<'a> {
    /// Looks, and types nothing. `own_tag` names a tag to read on the way.
    pub fn new(client: &'a Client, pin: &Pin, witnesses: &[Pin], own_tag: &str) -> Result<Self> {
        let tags = [TAG, own_tag].map(tag::format);
        let state = "#{?pane_in_mode,1,0}#{pane_pipe}";
        let formats =
            [&tags[0], &tags[1], state, "#{version}", "#{pane_tty}", "#{pane_current_command}"];
        let (pane, view, typed) = look(client, pin, &proof::fields(&formats)?)?;
        let pin = if pin.seal.is_some() { pin.clone() } else { pane.pin()? };
        let bound = Prover::new(client, 1).bind(&pin, witnesses, Demand::LIVE)?;
        let [stage, own_tag, state, version, terminal, command] =
            pane.row.fields.try_into().expect("a row has each field that was asked for");
        let target = &bound.target;
        let stage = option::text(&stage, target.id, pane.row.pid);
        Ok(Self {
            client,
            view,
            is_piped: state.ends_with(b"1"),
            own_tag,
            typed,
            before_marker: None,
            stage: stage.and_then(|it| it.parse().ok()).map(Stage::numbered),
            version,
            terminal: target.server.shares_terminals().then(|| OsStr::from_bytes(&terminal).into()),
            command: String::from_utf8_lossy(&command).into(),
            is_in_mode: state.starts_with(b"1"),
            bound,
        })
    }

    /// Who is reading the terminal now, if that may be a shell.
    pub fn reader(&self) -> Result<Verdict<Reader>> {
        if self.is_in_mode {
            return Ok(Err("it is in a mode such as copy mode, in which somebody may be reading"));
        }
        let terminal = self.terminal.as_deref().and_then(TerminalState::of);
        Ok(reader(&Foreground::of(&self.bound.target.pin)?, terminal, &self.command))
    }

    /// Who edits the line, unless a shell's editor says that it is not empty. `None` is an editor
    /// that cannot say.
    ///
    /// The line then holds our keys, until they are taken back or entered over. One that
    /// `seems_empty`, behind a prompt that is known, takes one exchange less.
    pub fn find_empty(
        &mut self,
        reader: Reader,
        seems_empty: bool,
        by: Deadline,
    ) -> Result<Verdict<Option<Editing>>> {
        self.before_marker = Some(self.view.at_cursor().0);
        let has_editor = reader.shell.map(|(_, editing)| editing == Editing::ByShell);
        let mut keys = answers::probe();
        if seems_empty && reader.is_certain && has_editor == Some(true) {
            keys.insert_str(0, MARKER);
        } else if let Err(why) = self.show_marker(reader, by)? {
            return Ok(Err(why));
        }
        if has_editor == Some(false) {
            return Ok(Ok(Some(Editing::ByTerminal)));
        }
        let is_answered = |it: &Self| answers::probed(&it.typed).is_some();
        if !self.press(&keys, Some(Stage::Probe))? {
            return Ok(Err(RESTLESS));
        }
        if !self.wait(by, is_answered)? {
            return Ok(Err(SILENT));
        }
        match answers::probed(&self.typed).map(|found| (found.answer, found.behind)) {
            Some((Probed::Empty, 0)) => Ok(Ok(Some(Editing::ByShell))),
            Some((Probed::Inserted(_), 0)) => Ok(Ok(None)),
            Some((Probed::Echoed, 0)) if self.take_back_stage()? => {
                Ok(Ok(Some(Editing::ByTerminal)))
            }
            _ => Ok(Err(DRAFT)),
        }
    }

    /// The marker goes first and alone, since arrow keys act in places where it does not.
    fn show_marker(&mut self, reader: Reader, by: Deadline) -> Result<Verdict<()>> {
        let earlier = self.typed.clone();
        if !self.press(MARKER, Some(Stage::Marker))? {
            return Ok(Err(RESTLESS));
        }
        if !self.wait(by, |it| it.typed != earlier && it.marker().is_some())? {
            self.take_back_unseen_marker(reader)?;
            return Ok(Err(SILENT));
        }
        // An editor takes the terminal before it draws its prompt, which has then not been judged.
        let was_blank = self.before_marker.as_deref().is_some_and(|it| it.trim().is_empty());
        let row = self.view.at_cursor().0;
        if was_blank && row.strip_suffix(MARKER).is_some_and(|it| !it.trim().is_empty()) {
            return Ok(Err(RESTLESS));
        }
        Ok(if self.marker().is_some_and(|it| it.behind > 0) { Err(DRAFT) } else { Ok(()) })
    }

    /// Whether a line that the terminal edits is empty. This moves it to a row of its own.
    pub fn find_empty_by_reprint(&mut self) -> Result<Verdict<()>> {
        let answer = |it: &Self| answers::reprinted(&it.typed, it.view.column);
        let earlier = self.typed.clone();
        self.before_marker = None;
        if !self.ask(REPRINT, Stage::Marker, |it| it.typed != earlier && answer(it).is_some())? {
            return Ok(Err(RESTLESS));
        }
        Ok(if answer(self) == Some(true) { Ok(()) } else { Err(DRAFT) })
    }

    /// Puts a question to the editor of a line that was found empty, and gives what that became.
    pub fn put_question(&mut self, keys: &str) -> Result<Verdict<String>> {
        let last = if let Some(Stage::Question(number)) = self.stage { number } else { 0 };
        let erasing =
            answers::answer_to(&self.typed, last).map(|it| answers::erase_answer(it.answer, last));
        let keys = [&erasing.unwrap_or_default(), keys, &answers::end_of(last + 1)].concat();
        let is_answered = |it: &Self| answers::answer_to(&it.typed, last + 1).is_some();
        if !self.ask(&keys, Stage::Question(last + 1), is_answered)? {
            return Ok(Err(RESTLESS));
        }
        let found = answers::answer_to(&self.typed, last + 1).filter(|it| it.behind == 0);
        Ok(found.map(|it| it.answer.into()).ok_or(DRAFT))
    }

    /// Leaves the line as it was before anybody probed it, as far as the screen shows how.
    pub fn take_back(&mut self) -> Result<()> {
        let deadline = self.client.deadline_after(SLOWEST_ANSWER);
        // Keys of ours that are still on their way must have shown, or they would be left behind.
        let patience = deadline.at_most(if self.before_marker.is_some() {
            SLOWEST_ANSWER
        } else {
            TYPING_PAUSE
        });
        while self.stage.is_some() && !deadline.has_passed() {
            if !self.wait_unless(patience, |it| it.undoing().is_some())? {
                self.press("", None)?;
            } else {
                self.take_back_stage()?;
            }
        }
        Ok(())
    }

    /// Runs `work`, and takes back what it has typed if it fails, even by an interrupt.
    pub fn or_take_back<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        work(self).inspect_err(|error| {
            if matches!(error, Error::Host(_)) {
                let _hurry = DeferredInterrupt::begin();
                _ = self.look_again().and_then(|()| self.take_back());
            }
        })
    }

    /// The keys that take the latest stage out, and the stage that they leave.
    fn undoing(&self) -> Option<(String, Option<Stage>)> {
        let (keys, behind, left) = match self.stage? {
            Stage::Marker => (answers::erase(MARKER.len()), self.marker()?.behind, None),
            Stage::Probe => {
                let Found { answer, behind } = answers::probed(&self.typed)?;
                match answer {
                    Probed::Empty => (answers::erase_empty_line(), behind, None),
                    _ => (answers::undo_probe(answer), behind, Some(Stage::Marker)),
                }
            }
            Stage::Question(number) => {
                let Found { answer, behind } = answers::answer_to(&self.typed, number)?;
                (answers::erase_answer(answer, number) + &answers::erase_empty_line(), behind, None)
            }
        };
        Some((answers::stepping_over(behind, &keys), left))
    }

    /// False if the line had changed, or the editor has not shown the result.
    fn take_back_stage(&mut self) -> Result<bool> {
        let Some((keys, left)) = self.undoing() else { return Ok(false) };
        let earlier = self.typed.matches('@').count();
        if !self.press(&keys, left)? {
            self.look_again()?;
            return Ok(false);
        }
        let is_done = |it: &Self| match left {
            Some(_) => it.marker().is_some() && answers::is_probe_gone(&it.typed),
            None => it.typed.matches('@').count() + MARKER.len() <= earlier,
        };
        self.wait(self.client.deadline_after(TYPING_PAUSE), is_done)
    }

    /// A marker that is not at the cursor is in a search, a password or a command's input. But an
    /// editor that can be seen to have read it, and shows it nowhere, has thrown it away.
    fn take_back_unseen_marker(&mut self, reader: Reader) -> Result<()> {
        let is_on_screen = self.view.rows.iter().any(|row| row.contains(MARKER));
        let is_dropped = reader.is_certain && self.reader()?.is_ok() && !is_on_screen;
        let keys = if is_dropped { String::new() } else { answers::erase(MARKER.len()) };
        self.client.deadline().try_until(|| {
            self.look_again()?;
            self.press(&keys, None)
        })?;
        Ok(())
    }

    /// The marker, if it stands where the cursor was.
    fn marker(&self) -> Option<Found<&str>> {
        answers::marked(&self.typed).filter(|found| {
            let before = self.before_marker.as_deref();
            found.behind == 0 || before.is_some_and(|it| found.answer.ends_with(it))
        })
    }

    /// Presses `keys` and waits for their effect. False if either fails.
    fn ask(&mut self, keys: &str, stage: Stage, is_done: impl Fn(&Self) -> bool) -> Result<bool> {
        Ok(self.press(keys, Some(stage))?
            && self.wait(self.client.deadline_after(SLOWEST_ANSWER), is_done)?)
    }

    /// False if the cursor has moved since the last look, and so nothing was pressed.
    fn press(&mut self, keys: &str, stage: Option<Stage>) -> Result<bool> {
        let id = self.bound.target.id;
        let tagging = match stage {
            Some(stage) => tag::set(TAG, id, &[&stage.number().to_string()]),
            None => tag::unset(TAG, id),
        };
        let is_pressed = self.paste(keys, vec![tagging], &[], None)?;
        if is_pressed {
            self.stage = stage;
        }
        Ok(is_pressed)
    }

    /// Erases our keys from a line that was found empty, runs `commands`, and enters `line`.
    ///
    /// tmux does it all in one step, so no crash can leave half a command in the line.
    pub fn enter(
        &mut self,
        line: &str,
        mut commands: Vec<Command>,
        is_piped: Option<bool>,
    ) -> Result<bool> {
        let Some((keys, None)) = self.undoing() else { return Ok(false) };
        commands.push(tag::unset(TAG, self.bound.target.id));
        let pieces = [Piece { text: line, is_paste: true }, Piece { text: "\r", is_paste: false }];
        let is_entered = self.paste(&keys, commands, &pieces, is_piped)?;
        self.stage.take_if(|_| is_entered);
        Ok(is_entered)
    }

    fn paste(
        &self,
        keys: &str,
        afterwards: Vec<Command>,
        pieces: &[Piece<'_>],
        is_piped: Option<bool>,
    ) -> Result<bool> {
        let mut screen_guard = ScreenGuard::at_cursor(&self.view, afterwards);
        screen_guard
            .facts
            .extend(is_piped.map(|it| ("#{pane_pipe}".into(), u8::from(it).to_string())));
        screen_guard.pieces = pieces;
        let prover = Prover::new(self.client, 1);
        let bound =
            prover.bind(&self.bound.target.pin, &self.bound.witness_pins(), Demand::LIVE)?;
        let paste = Paste {
            bytes: keys.as_bytes(),
            brackets: Brackets::Never,
            expected: &[],
            screen_guard: Some(&screen_guard),
        };
        paste.offer_to_release(&prover, &bound, &self.version)
    }

    /// Looks until `is_done`, and at least once.
    fn wait(&mut self, deadline: Deadline, is_done: impl Fn(&Self) -> bool) -> Result<bool> {
        deadline.try_until(|| self.look_again().map(|()| is_done(self)))
    }

    /// The same, but the last look may do.
    fn wait_unless(&mut self, deadline: Deadline, is_done: impl Fn(&Self) -> bool) -> Result<bool> {
        Ok(is_done(self) || self.wait(deadline, is_done)?)
    }

    fn look_again(&mut self) -> Result<()> {
        (_, self.view, self.typed) = look(self.client, &self.bound.target.pin, &[])?;
        Ok(())
    }
}

/// The screen, and the rows up to the cursor as `answers` takes them. `facts` is a value of [`SHAPE`].
fn seen(captured: &[u8], facts: &[u8]) -> Option<(View, String)> {
    let numbers = facts.split(|&byte| byte == b' ').map(number).collect::<Option<Vec<usize>>>()?;
    let [history, width, column, row, shows_cursor, is_alternate] = numbers[..] else {
        return None;
    };
    let text = String::from_utf8_lossy(captured);
    let mut above: Vec<String> = text.lines().map(|row| row.trim_end().into()).collect();
    let rows = above.split_off(history.min(ROWS_ABOVE).min(above.len()));
    rows.get(row)?;
    let (shows_cursor, is_alternate) = (shows_cursor == 1, is_alternate == 1);
    let view =
        View { rows, width, history, column, row, shows_cursor, is_alternate, ..View::default() };
    let padded = |row: &String| format!("{row}{}", " ".repeat(width.saturating_sub(row.width())));
    let earlier: String = above.iter().chain(&view.rows[..row]).map(padded).collect();
    let typed = earlier + &view.at_cursor().0;
    Some((view, typed))
}

/// One look at a live occupant, with the value of each of `fields`.
fn look(client: &Client, pin: &Pin, fields: &[String]) -> Result<(Pane, View, String)> {
    let id = pin.target().map_err(|bad| Error::unproven(pin, Proof::Unavailable(bad)))?;
    let capture = Command::new("capture-pane").arg("-p").target(id).arg(format!("-S-{ROWS_ABOVE}"));
    let fields = [fields, &[SHAPE.into()]].concat();
    let (mut pane, printed) = read_pane(client, &[vec![capture]], pin, &fields, client.deadline())?;
    if let Some(gone) = Gone::of(pane.clone()) {
        return Err(Error::unproven(pin, Proof::Gone(gone)));
    }
    let seen = pane.row.fields.pop().and_then(|facts| seen(&printed[0], &facts));
    let (view, typed) =
        seen.ok_or_else(|| Why::MalformedSnapshot.because("the reply holds a malformed screen"))?;
    Ok((pane, view, typed))
}

/// Keeps a caller that waits for an empty line from probing a person's draft over and over.
#[derive(Default)]
pub struct DraftCheck {
    /// The cursor's row and column as the last probe left them, and that probe's verdict.
    probed: Option<((String, usize), &'static str)>,
    /// The same as they have stood since the given time.
    standing: Option<((String, usize), Instant)>,
}

impl DraftCheck {
    fn place(view: &View) -> (String, usize) {
        (view.rows[view.row].clone(), view.column)
    }

    /// The last verdict, unless the line has changed since and has then been left alone.
    pub(super) fn standing_verdict(&mut self, view: &View) -> Option<&'static str> {
        let ((probed, verdict), place) = (self.probed.as_ref()?, Self::place(view));
        let is_same = *probed == place;
        self.standing.take_if(|(earlier, _)| *earlier != place);
        let (_, since) = self.standing.get_or_insert((place, Instant::now()));
        (is_same || since.elapsed() < TYPING_PAUSE).then_some(verdict)
    }

    pub(super) fn note(&mut self, view: &View, verdict: &'static str) {
        // A screen that moved under a probe has said nothing, so the next may come at once.
        self.probed = (verdict != RESTLESS).then(|| (Self::place(view), verdict));
    }

    /// Why the line of a shell, or of what is behind a relay, is not known to be empty.
    ///
    /// `None` too for any other program, which is not asked.
    pub(in crate::input) fn objection(
        &mut self,
        client: &Client,
        pin: &Pin,
        witnesses: &[Pin],
        deadline: Deadline,
    ) -> Result<Option<&'static str>> {
        let mut prober = Prober::new(client, pin, witnesses, TAG)?;
        let Ok(reader) = prober.reader()? else { return Ok(None) };
        prober.take_back()?;
        // Behind a relay there may be any editor, so it is spared the keys where no draft shows.
        let (before, after) = prober.view.at_cursor();
        if !reader.is_certain && !before.contains(char::is_alphanumeric) && after.is_empty() {
            return Ok(None);
        }
        if let Some(verdict) = self.standing_verdict(&prober.view) {
            return Ok(Some(verdict));
        }
        let verdict = prober.or_take_back(|it| {
            match it.find_empty(reader, false, deadline.at_most(SLOWEST_ANSWER))? {
                Ok(Some(Editing::ByTerminal)) => it.find_empty_by_reprint(),
                verdict => Ok(verdict.map(drop)),
            }
        })?;
        prober.take_back()?;
        verdict.err().inspect(|why| self.note(&prober.view, why));
        Ok(verdict.err())
    }
}
