//! Entering a command, once the kernel and the line editor both say that a shell is waiting for
//! one.

use std::time::{Duration, Instant};

use super::dash::{self, Prompts};
use super::probe::{DRAFT, DraftCheck, NO_EDITOR, OrObjection, Prober, RESTLESS, SILENT};
use super::questions::Question;
use super::quoting::{self, Shell, end_mark};
use super::reader::{NOT_READING, TerminalReader, leads_to_shell};
use super::running::{RunningCommand, TAG};
use crate::identity::Pin;
use crate::identity::program::is_program_of;
use crate::input::lock::InputLock;
use crate::limits;
use crate::os::{self, Process};
use crate::output::pipe;
use crate::proof::{Client, Error, Refusal, Result};
use crate::screen::question;
use crate::screen::view::{View, normalized};
use crate::tmux::{Command, Nonce, without_nul};

const BUSY: &str = "the last command may still be running";
const NO_PROMPT: &str = "it shows no prompt";
const NOT_MAIN: &str =
    "it is not known to be at the main prompt of bash, zsh, fish or a local dash";
/// The least and the most time that a shell gets to become idle, whatever the timeout.
const PATIENCE: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(3));
/// Up to this age, a shell that reads no command may still be in its start-up files.
const SLOWEST_LOGIN: Duration = Duration::from_secs(60);
/// A shell that has been silent for this long, and has not begun its command, has dropped the line.
const SLOWEST_START: Duration = Duration::from_secs(5);

/// A command, and the options for entering it.
pub struct ShellCommand<'a> {
    /// The command, which may have any number of lines.
    pub text: &'a [u8],
    /// Pins that must be live.
    pub witnesses: &'a [Pin],
    /// The caller's timeout. Only a shell that is still starting is given all of it.
    pub timeout: Duration,
}

/// Waits for a shell at an empty main prompt, and enters the command there.
pub fn enter(client: &Client, pin: &Pin, command: &ShellCommand<'_>) -> Result<RunningCommand> {
    limits::within("the size in bytes of the command", command.text.len(), limits::COMMAND)?;
    without_nul(command.text)?;
    let (start, patience) = (Instant::now(), command.timeout.clamp(PATIENCE.0, PATIENCE.1));
    let (mut pin, mut drafts) = (pin.clone(), DraftCheck::default());
    let mut outcome = Err((DRAFT, Vec::new()));
    // The lock is released between attempts, so that somebody can still press Ctrl-C.
    client.deadline_after(command.timeout.max(patience)).try_until(|| -> Result<bool> {
        let _lock = InputLock::take(client, &pin, client.deadline_after(patience))?;
        let mut prober = Prober::new(client, &pin, command.witnesses, TAG)?;
        pin = prober.bound.target.pin.clone();
        let last = RunningCommand::parse(&prober.own_tag, &pin);
        let left = patience.saturating_sub(start.elapsed());
        let result =
            prober.with_cleanup(|it| attempt(it, command, last.as_ref(), &mut drafts, left))?;
        outcome = result.map_err(|why| (why, prober.view.rows.join("\n").into_bytes()));
        let Err((why, _)) = outcome else { return Ok(true) };
        Ok(start.elapsed() >= patience && !(last.is_none() && may_be_starting(&pin, why)))
    })?;
    outcome.map_err(|(why, screen)| {
        let why = format!("the command was not entered: {why}");
        Error::OnScreen(Error::refused(Refusal::NotReady, &pin, &why).into(), screen)
    })
}

/// Whether a refusal for this reason may only mean that the shell has yet to finish starting.
fn may_be_starting(pin: &Pin, why: &str) -> bool {
    let is_new_shell = |it: Process| it.age(os::now()) < SLOWEST_LOGIN && leads_to_shell(it.pid);
    [NOT_READING, NO_PROMPT, NO_EDITOR, SILENT, RESTLESS].contains(&why)
        && pin.process().is_some_and(is_new_shell)
}

fn attempt(
    prober: &mut Prober<'_>,
    command: &ShellCommand<'_>,
    last: Option<&RunningCommand>,
    drafts: &mut DraftCheck,
    left: Duration,
) -> Result<OrObjection<RunningCommand>> {
    let (client, target) = (prober.client, &prober.bound.target);
    let (pin, id, server) = (target.pin.clone(), target.id, target.server);
    if last.is_some_and(|last| last.is_on_its_way(client)) {
        return Ok(Err(BUSY));
    }
    // A pipe of ours may close itself at any moment, so this is asked before anything is typed.
    let has_own_pipe = prober.is_piped && pipe::own_reader(&server, id).is_some();
    let initial = match prober.reader()? {
        Ok(reader) => InitialState::of(prober, reader, last)?,
        Err(why) => return Ok(Err(why)),
    };
    let mark = prober.mark();
    let shell = match initial.idle_shell(prober, drafts, left)? {
        Ok(shell) => shell,
        Err(why) => return Ok(Err(why)),
    };

    // tmux finds that a pipe's reader has ended only when the pane prints, as it has just done.
    let is_piped =
        prober.is_piped && !has_own_pipe && Prober::new(client, &pin, &[], TAG)?.is_piped;
    let mut running = RunningCommand {
        nonce: Nonce::fresh()?.0[..12].into(),
        mark: mark.to_string(),
        serial: last.map_or(0, |it| it.serial.wrapping_add(1)),
        reader: initial.reader.pid,
        ends_pane: pin.kernel_pid().is_some_and(|own| is_program_of(initial.reader.pid, own)),
        shell: shell.name().into(),
        prompt: initial.prompt(),
        may_exec: may_leave_shell(command.text),
        has_file: !is_piped && server.visible().is_some(),
        pin: pin.clone(),
    };
    let file = running.side_file(client).filter(|file| file.renew().is_ok());
    running.has_file = file.is_some();
    // The first pipe on a pane also removes all of the pane's output files when the pane ends.
    let cleanup = pin.kernel_pid().filter(|_| !last.is_some_and(|it| it.has_file));
    let copying = file.map(|it| pipe::to_file(id, it.path(), &end_mark(&running.nonce), cleanup));
    let tagging = Command::new("set-option").arg("-p").target(id).arg(TAG).arg(running.value());
    let commands = copying.into_iter().chain([tagging]).collect();
    let line = quoting::line(shell, command.text, &running.nonce);
    let is_entered = prober.enter(&line, commands, running.has_file && !has_own_pipe)?;
    Ok(is_entered.then_some(running).ok_or(RESTLESS))
}

/// Whether a command in `text` may end or replace the shell. The `exec` in `docker exec` does not
/// count.
fn may_leave_shell(text: &[u8]) -> bool {
    let is_keyword = |word: &&str| ["then", "else", "do", "and", "or", "builtin"].contains(word);
    String::from_utf8_lossy(text).split([';', '&', '|', '\n', '{', ')']).any(|command| {
        let name = command.split_whitespace().find(|word| !is_keyword(word));
        matches!(name, Some("exec" | "exit" | "logout"))
    })
}

/// What was known before anything was typed.
struct InitialState<'a> {
    client: &'a Client,
    view: View,
    reader: TerminalReader,
    /// The last command that the same shell or relay was given.
    last: Option<&'a RunningCommand>,
}

impl<'a> InitialState<'a> {
    /// Erases any probe that a dead caller has left, and records the screen after that.
    fn of<'p: 'a>(
        prober: &mut Prober<'p>,
        reader: TerminalReader,
        last: Option<&'a RunningCommand>,
    ) -> Result<Self> {
        prober.take_back()?;
        let last = last.filter(|it| it.reader == reader.pid);
        Ok(Self { client: prober.client, view: prober.view.clone(), reader, last })
    }

    /// Finds the shell that is waiting for a command. On success, its line still holds the probe's
    /// keys. `left` is how much longer the caller is willing to wait.
    fn idle_shell(
        &self,
        prober: &mut Prober<'_>,
        drafts: &mut DraftCheck,
        left: Duration,
    ) -> Result<OrObjection<Shell>> {
        if let Some(why) = self.objection(left).or_else(|| drafts.standing_objection(&self.view)) {
            return Ok(Err(why));
        }
        let seems_empty = self.is_known_prompt() && self.view.at_cursor().1.is_empty();
        let result = match prober.find_empty(self.reader, seems_empty, left)? {
            Ok(()) if self.reader.is_canonical => Ok(Shell::Posix),
            Ok(()) => self.ask_editor(prober)?,
            Err(why) => Err(why),
        };
        if let Err(why) = result {
            prober.take_back()?;
            // The objection is about the line as it was. Its prompt may have been drawn since.
            drafts.note(&self.view, why);
        }
        Ok(result)
    }

    /// The text before the cursor, which may end in a draft.
    fn prompt(&self) -> String {
        normalized(&self.view.at_cursor().0)
    }

    fn is_known_prompt(&self) -> bool {
        self.last.is_some_and(|last| !last.prompt.is_empty() && last.prompt == self.prompt())
    }

    fn has_text_below(&self) -> bool {
        (self.view.row + 1..self.view.rows.len()).any(|row| !self.view.is_blank(row))
    }

    /// Returns the reason why not even the marker may be typed, if there is one. For a shell with a
    /// line editor, the screen can only forbid typing: it never proves that the shell is idle.
    fn objection(&self, left: Duration) -> Option<&'static str> {
        let (view, prompt) = (&self.view, self.prompt());
        let is_last_unfinished = || {
            let may_run = |it: &&RunningCommand| !it.may_exec && it.is_being_copied();
            self.last.filter(may_run).is_some_and(|it| it.ending(self.client).is_none())
        };
        if self.reader.is_canonical {
            let mark = self.last.map(|it| end_mark(&it.nonce));
            let is_main = dash::is_at_main_prompt(view, &self.prompts(), mark.as_deref());
            let may_be_busy = !self.reader.is_certain && is_last_unfinished();
            return (!is_main || may_be_busy).then_some(NOT_MAIN);
        }
        // Behind a relay, a missing prompt may only be late, so wait for it at first.
        let is_early = left > PATIENCE.1 / 2;
        if self.reader.is_certain || self.is_known_prompt() {
            None
        } else if prompt.is_empty()
            && (is_early || (0..view.rows.len()).all(|it| view.is_blank(it)))
        {
            Some(NO_PROMPT)
        } else if view.is_alternate || self.has_text_below() {
            Some("a full-screen program may have it")
        } else if question::offers_choices(&view.at_cursor().0) {
            Some("it asks a question; use send to answer")
        } else {
            ((prompt.is_empty() || prompt.ends_with(':')) && is_last_unfinished()).then_some(BUSY)
        }
    }

    /// Returns the prompts of a shell without a line editor: those that it last reported, or else
    /// those in its environment.
    fn prompts(&self) -> Prompts {
        self.last.and_then(|it| it.reported_prompts(self.client)).unwrap_or_else(|| {
            let variables = os::environment(self.reader.pid).ok().flatten().unwrap_or_default();
            let inherited = |name, default: &[u8]| {
                String::from_utf8_lossy(os::variable(&variables, name).unwrap_or(default)).into()
            };
            Prompts { main: inherited("PS1", b"$"), continuation: inherited("PS2", b">") }
        })
    }

    /// Asks the line editor, whose line is empty, which shell it is and whether it would take a new
    /// command.
    fn ask_editor(&self, prober: &mut Prober<'_>) -> Result<OrObjection<Shell>> {
        let mut names = vec!["bash", "zsh", "fish"];
        names.sort_by_key(|name| self.last.is_none_or(|last| last.shell != *name));
        if let Some(known) = self.reader.shell.filter(|it| names.contains(it)) {
            names = vec![known];
        }
        for name in names {
            let shell = match name {
                "bash" if prober.ask(Question::Bash)? => Shell::Bash,
                "bash" if prober.ask(Question::OldBash)? && prober.ask(Question::IsOldBash)? => {
                    Shell::OldBash
                }
                "zsh" if prober.ask(Question::Zsh)? || prober.ask(Question::CompletingZsh)? => {
                    Shell::Zsh
                }
                "fish" if prober.ask(Question::Fish)? => Shell::Fish,
                _ => continue,
            };
            let may_have_lines = self.view.column == 0 || self.has_text_below();
            let may_have_draft =
                shell == Shell::Zsh && may_have_lines && !prober.ask(Question::ZshCrossesLines)?;
            return Ok(if may_have_draft { Err(DRAFT) } else { Ok(shell) });
        }
        Ok(Err(NOT_MAIN))
    }
}

impl RunningCommand {
    /// Whether the command is over even though its end mark has not been seen.
    ///
    /// A command is over when its shell has ended, or a shell is waiting for another command, as
    /// after `exec bash`. `silence` is how long the pane has printed nothing. If the command itself
    /// asks a question, `drafts` keeps that from being probed twice.
    pub fn is_abandoned(
        &self,
        client: &Client,
        drafts: &mut DraftCheck,
        silence: Duration,
    ) -> Result<bool> {
        if self.reader != 0 && Process::at(self.reader)?.is_none() {
            return Ok(true);
        }
        let Some(_lock) = InputLock::within(client, &self.pin, Duration::ZERO)? else {
            return Ok(false);
        };
        let mut prober = Prober::new(client, &self.pin, &[], TAG)?;
        if Self::parse(&prober.own_tag, &self.pin).is_some_and(|it| it.nonce != self.nonce) {
            return Ok(true);
        }
        let Some(reader) = prober.reader()?.ok().filter(|it| it.pid == self.reader) else {
            return Ok(false);
        };
        // Behind a relay, a probe would land in the input of any command that is merely slow.
        let initial = InitialState::of(&mut prober, reader, Some(self))?;
        let may_be_over = reader.is_certain || initial.is_known_prompt() || self.may_exec;
        if !may_be_over || !(silence > SLOWEST_START || self.has_begun(client)?) {
            return Ok(false);
        }
        let result = prober.with_cleanup(|it| initial.idle_shell(it, drafts, PATIENCE.1))?;
        Ok(result.is_ok_and(|shell| shell.name() == self.shell || self.may_exec))
    }
}
