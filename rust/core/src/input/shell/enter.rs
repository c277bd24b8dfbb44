//! Entering a command, once the kernel and the line editor both say that a shell is waiting for one.

use std::sync::OnceLock;
use std::time::Duration;

use super::answers;
use super::probe::{DRAFT, DraftCheck, Prober, Verdict};
use super::quoting::{self, end_mark};
use super::reader::{Editing, Reader};
use super::running::{RunningCommand, TAG};
use crate::identity::Pin;
use crate::identity::program::is_program_of;
use crate::input::lock::InputLock;
use crate::limits;
use crate::os::{self, Deadline, Process};
use crate::output::{self, Mark, pipe};
use crate::proof::{Client, Error, Refusal, Result};
use crate::screen::question;
use crate::screen::view::View;
use crate::tmux::{Nonce, without_nul};

/// What POSIX makes the continuation prompt, until a shell is known to have another.
const USUAL_CONTINUATION: &str = "> ";
const CONTINUATION: &str = "its shell is waiting for the rest of a command";
const BUSY: &str = "the last command may still be running";
const NO_SHELL: &str = "it is not at the main prompt of bash, zsh, dash or fish";
/// How long a shell that has just drawn its prompt may take to show a key.
const FIRST_ANSWER: Duration = Duration::from_secs(1);

/// A shell that has been silent for this long, and has not begun its command, has dropped the line.
const SLOWEST_START: Duration = Duration::from_secs(5);

/// A command, and the terms of its delivery.
pub struct ShellCommand<'a> {
    /// Any number of lines.
    pub text: &'a [u8],
    /// Pins that must be live.
    pub witnesses: &'a [Pin],
    /// How long to wait for an idle shell.
    pub patience: Duration,
}

/// Waits for a shell at an empty main prompt, and enters the command there.
pub fn enter(client: &Client, pin: &Pin, command: &ShellCommand<'_>) -> Result<RunningCommand> {
    limits::within("the size in bytes of the command", command.text.len(), limits::COMMAND)?;
    without_nul(command.text)?;
    let (deadline, mut drafts) = (client.deadline_after(command.patience), DraftCheck::default());
    let (mut pin, mut outcome) = (pin.clone(), Err((DRAFT, Vec::new())));
    // The lock is given up between attempts, so that somebody can still press Ctrl-C.
    deadline.try_until(|| -> Result<bool> {
        let _lock = InputLock::take(client, &pin, deadline)?;
        let mut prober = Prober::new(client, &pin, command.witnesses, TAG)?;
        pin = prober.bound.target.pin.clone();
        let verdict = prober.or_take_back(|it| attempt(it, command, &mut drafts, deadline))?;
        outcome = verdict.map_err(|why| (why, prober.view.rows.join("\n").into_bytes()));
        Ok(outcome.is_ok())
    })?;
    outcome.map_err(|(why, screen)| {
        let why = format!("the command was not entered: {why}");
        Error::OnScreen(Error::refused(Refusal::NotReady, &pin, &why).into(), screen)
    })
}

fn attempt(
    prober: &mut Prober<'_>,
    command: &ShellCommand<'_>,
    drafts: &mut DraftCheck,
    deadline: Deadline,
) -> Result<Verdict<RunningCommand>> {
    let target = &prober.bound.target;
    let (pin, id, server) = (target.pin.clone(), target.id, target.server);
    let last = RunningCommand::parse(&prober.own_tag, &pin);
    if last.as_ref().is_some_and(|last| last.is_on_its_way(prober.client)) {
        return Ok(Err(BUSY));
    }
    // A pipe of ours may close itself at any moment, so this is asked before anything is typed.
    let has_own_pipe = prober.is_piped && pipe::own_reader(&server, id).is_some();
    let idle = match idle_shell(prober, last.as_ref(), drafts, deadline)? {
        Ok(idle) => idle,
        Err(why) => return Ok(Err(why)),
    };

    // tmux finds that a pipe's reader has ended only when the pane prints, as it has just done.
    let is_piped =
        prober.is_piped && !has_own_pipe && Prober::new(prober.client, &pin, &[], TAG)?.is_piped;
    let mut running = RunningCommand {
        nonce: Nonce::fresh()?.0[..12].into(),
        mark: idle.mark.to_string(),
        serial: last.map_or(0, |it| it.serial.wrapping_add(1)),
        reader: idle.reader.pid,
        ends_pane: pin.kernel_pid().is_some_and(|own| is_program_of(idle.reader.pid, own)),
        shell: idle.shell.into(),
        prompt: idle.prompt,
        may_exec: command.text.split(|byte| !byte.is_ascii_alphanumeric()).any(|it| it == b"exec"),
        has_file: !is_piped && server.visible().is_some(),
        pipe_reader: OnceLock::new(),
        pin,
    };
    let file = running.side_file(prober.client).filter(|file| file.renew().is_ok());
    running.has_file = file.is_some();
    let copying = file.map(|file| pipe::to_file(id, file.path(), &end_mark(&running.nonce)));
    let must_be_piped = (running.has_file && !has_own_pipe).then_some(false);
    let commands = copying.into_iter().chain([running.tagging(id)]).collect();
    if prober.enter(
        &quoting::line(idle.shell, command.text, &running.nonce),
        commands,
        must_be_piped,
    )? {
        return Ok(Ok(running));
    }
    prober.take_back()?;
    Ok(Err("its screen keeps changing"))
}

/// A shell that is waiting for a command. Its line holds the keys by which it was asked.
struct Idle {
    reader: Reader,
    shell: &'static str,
    prompt: String,
    /// The place in the output before those were typed.
    mark: Mark,
}

/// If there is none, the line is as it was.
fn idle_shell(
    prober: &mut Prober<'_>,
    last: Option<&RunningCommand>,
    drafts: &mut DraftCheck,
    deadline: Deadline,
) -> Result<Verdict<Idle>> {
    let reader = match prober.reader()? {
        Ok(reader) => reader,
        Err(why) => return Ok(Err(why)),
    };
    prober.take_back()?;
    let last = last.filter(|last| last.reader == reader.pid);
    let scene = Scene { client: prober.client, view: prober.view.clone(), reader, last };
    if let Some(why) = scene.objection_to_typing().or_else(|| drafts.standing_verdict(&scene.view))
    {
        return Ok(Err(why));
    }
    let mark = output::mark_now(prober.client, &prober.bound.target.pin)?;
    let seems_empty = scene.is_known_prompt() && scene.view.at_cursor().1.is_empty();
    let patience = prober.client.deadline_after(deadline.left().max(FIRST_ANSWER));
    let verdict = match prober.find_empty(reader, seems_empty, patience)? {
        Ok(Some(Editing::ByShell)) => scene.ask_editor(prober)?,
        Ok(Some(Editing::ByTerminal)) => match scene.objection_without_editor() {
            Some(why) => Err(why),
            None => prober.find_empty_by_reprint()?.and(Ok("sh")),
        },
        Ok(None) => Err(NO_SHELL),
        Err(why) => Err(why),
    };
    if let Err(why) = verdict {
        prober.take_back()?;
        drafts.note(&prober.view, why);
    }
    Ok(verdict.map(|shell| Idle { reader, shell, mark, prompt: answers::visible(&scene.prompt()) }))
}

/// What was known before anything was typed.
struct Scene<'a> {
    client: &'a Client,
    view: View,
    reader: Reader,
    /// The last command that the same shell or relay was given.
    last: Option<&'a RunningCommand>,
}

impl Scene<'_> {
    /// The text before the cursor, which may end in a draft.
    fn prompt(&self) -> String {
        // Each time that the terminal prints its line again, it leaves the prompt further above.
        let above = self.view.rows[..self.view.row].iter().rev();
        let reprinted = above.map_while(|row| answers::before_reprint(row)).last();
        reprinted.filter(|_| self.view.column == 0).map_or(self.view.at_cursor().0, String::from)
    }

    fn is_known_prompt(&self) -> bool {
        let prompt = answers::visible(&self.prompt());
        !prompt.is_empty() && self.last.is_some_and(|last| last.prompt == prompt)
    }

    fn has_text_below(&self) -> bool {
        (self.view.row + 1..self.view.rows.len()).any(|row| !self.view.is_blank(row))
    }

    /// Whether nobody has seen the end of the last command.
    fn is_last_unfinished(&self) -> bool {
        self.last.is_some_and(|last| {
            !last.may_exec
                && last.is_being_copied()
                && last.reported_continuation(self.client).is_none()
        })
    }

    fn is_blank_or_question(&self) -> bool {
        self.prompt().trim_end().chars().last().is_none_or(|last| [':', '?'].contains(&last))
    }

    fn objection_to_typing(&self) -> Option<&'static str> {
        match self.reader.shell {
            // Printing the line again would scroll the only sign of this away.
            Some((_, Editing::ByTerminal)) if self.objection_without_editor().is_some() => {
                self.objection_without_editor()
            }
            _ if self.reader.is_certain || self.is_known_prompt() => None,
            _ if (0..self.view.rows.len()).all(|row| self.view.is_blank(row)) => {
                Some("it has drawn nothing")
            }
            _ if self.view.is_alternate || self.has_text_below() => {
                Some("a full-screen program may have it")
            }
            _ if self.is_last_unfinished() && self.is_blank_or_question() => Some(BUSY),
            _ if question::offers_choices(&self.prompt()) => {
                Some("it asks a question; use send to answer")
            }
            _ => None,
        }
    }

    /// With no editor to ask, and no word from the kernel, any command that reads a line looks alike.
    fn objection_without_editor(&self) -> Option<&'static str> {
        let prompt = self.prompt();
        let continuation = self.known_continuation();
        let starts_with_it =
            !continuation.is_empty() && answers::visible(&prompt).starts_with(&continuation);
        match () {
            _ if self.is_known_prompt() => None,
            _ if starts_with_it && !self.is_first_line() => Some(CONTINUATION),
            _ if self.reader.is_certain => None,
            _ if self.is_last_unfinished() => Some(BUSY),
            _ if self.is_blank_or_question() => Some("it shows a question, or no prompt"),
            _ => None,
        }
    }

    /// The name of the shell, if its editor says that it would take a new command.
    fn ask_editor(&self, prober: &mut Prober<'_>) -> Result<Verdict<&'static str>> {
        let name = self.reader.shell.map(|(name, _)| name);
        let mut said = match prober.put_question(&answers::which_shell(name))? {
            Ok(said) => said,
            Err(why) => return Ok(Err(why)),
        };
        let has_vi_keys = answers::has_vi_keys(&said);
        if answers::shell_in(&said).is_none() && !has_vi_keys && name.is_none_or(|it| it == "zsh") {
            said = prober.put_question(&answers::whether_zsh())?.unwrap_or_default();
        }
        let continuation = match answers::shell_in(&said) {
            None => return Ok(Err(NO_SHELL)),
            // With vi's keys its arrows stop at a line's end, so the probe saw only one line.
            Some("zsh") if has_vi_keys && (self.view.column == 0 || self.has_text_below()) => {
                return Ok(Err(DRAFT));
            }
            Some("bash") if self.is_known_prompt() => return Ok(Ok("bash")),
            Some("bash") if has_vi_keys => self.known_continuation(),
            Some("bash") => match prober.put_question(&answers::continuation_prompt())? {
                Ok(said) => answers::visible(&said),
                Err(why) => return Ok(Err(why)),
            },
            Some(shell) => return Ok(Ok(shell)),
        };
        let is_continuation =
            answers::visible(&self.prompt()) == continuation && !self.is_first_line();
        Ok(if is_continuation { Err(CONTINUATION) } else { Ok("bash") })
    }

    /// That of a shell which cannot be asked: as it last said, or was started with, or as is usual.
    fn known_continuation(&self) -> String {
        let inherited = || {
            let variables =
                os::environment(self.reader.shell.and(Some(self.reader.pid))?).ok()??;
            Some(String::from_utf8_lossy(os::variable(&variables, "PS2")?).into())
        };
        let reported = self.last.and_then(|last| last.reported_continuation(self.client));
        answers::visible(&reported.or_else(inherited).unwrap_or(USUAL_CONTINUATION.into()))
    }

    /// Whether nothing has been entered yet. Only that tells the two prompts apart if they are equal.
    fn is_first_line(&self) -> bool {
        self.last.is_none()
            && self.view.history == 0
            && (0..self.view.row).all(|row| self.view.is_blank(row))
    }
}

impl RunningCommand {
    /// Whether the command is over although its shell has printed no status, or has yet to.
    ///
    /// That is so when the shell has ended, or is waiting for another command: after Ctrl-C, say, or
    /// `exec bash`. `silence` is how long the pane has printed nothing. `drafts` keeps a question that the command itself asks from being probed twice.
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
        let scene = Scene { client, view: prober.view.clone(), reader, last: Some(self) };
        let recent = &scene.view.rows[scene.view.row.saturating_sub(4)..=scene.view.row];
        let is_interrupted = recent.iter().any(|row| row.contains("^C"));
        // Behind a relay, a probe would land in the input of any command that is merely slow.
        let may_be_over =
            reader.is_certain || is_interrupted || scene.is_known_prompt() || self.may_exec;
        if !may_be_over
            || (!reader.is_certain && scene.view.column == 0)
            || !(silence > SLOWEST_START || self.has_begun(client)?)
        {
            return Ok(false);
        }
        let verdict = prober.or_take_back(|it| {
            idle_shell(it, Some(self), drafts, client.deadline_after(Duration::ZERO))
        })?;
        prober.take_back()?;
        Ok(match verdict {
            Ok(idle) => idle.shell == self.shell || self.may_exec,
            Err(why) => why == DRAFT && is_interrupted && reader.is_certain,
        })
    }

    /// Until then the editor that has the terminal may be the one that is still taking the line.
    fn has_begun(&self, client: &Client) -> Result<bool> {
        let reading = output::read(client, &self.pin, Some(&self.mark.parse()?))?;
        Ok(self.begins_in(&reading.text)
            || match self.file(client) {
                Some(file) => std::fs::read(file).is_ok_and(|it| self.begins_in(&it)),
                None => reading.is_lost,
            })
    }
}
