//! One guarded paste, and the reasons for which a pane cannot take it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::foreground::Foreground;
use super::searches::Search;
use crate::os::{LONGEST_LINE, TerminalState};
use crate::proof::{Bound, Demand, Error, Guard, Prover, Refusal, Result, Script};
use crate::tmux::Command;
use crate::tmux::rows::release;

/// Whether text goes between the sequences that mark a paste.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Brackets {
    /// It does not.
    #[default]
    Never,
    /// If the program has asked for that.
    IfAsked,
    /// Even if it has not, as when it runs behind something that hides its request.
    Always,
}

#[derive(Clone, Copy)]
pub(super) struct Paste<'a> {
    pub bytes: &'a [u8],
    pub brackets: Brackets,
    /// One of these must be in the foreground, unless there are none.
    pub expected: &'a [String],
    pub errand: Option<&'a Errand>,
}

/// What goes with a paste that was decided on from a screen. Such a paste never ends a mode.
pub(super) struct Errand {
    /// The cursor must still be in this column and row, and be shown or not.
    pub cursor: (usize, usize, bool),
    /// These must still come out the same.
    pub searches: Vec<Search>,
    /// This runs in the same step.
    pub afterwards: Command,
}

/// What the guard of a paste demands, and what it must know.
struct Conditions<'a> {
    command: Option<&'a [u8]>,
    /// tmux 3.7 shows control characters as text unless told not to.
    escapes_controls: bool,
}

impl Paste<'_> {
    pub fn deliver(self, prover: &Prover<'_>, bound: &Bound) -> Result<()> {
        match self.offer(prover, bound)? {
            true => Ok(()),
            false => Err(prover.explain(bound, Refusal::NotReady)),
        }
    }

    /// False if the pane changed at the last moment, and so nothing was typed.
    ///
    /// Plain text takes one request. tmux is asked first only where its answer matters.
    pub fn offer(self, prover: &Prover<'_>, bound: &Bound) -> Result<bool> {
        let foreground = Foreground::of(&bound.target.pin)?;
        let is_plain = self.bytes.iter().all(|it| !it.is_ascii_control() || b"\t\r\n".contains(it));
        if is_plain
            && self.brackets != Brackets::Always
            && self.expected.len() <= 1
            && self.longest_line() <= LONGEST_LINE
            && foreground.stopped().is_none()
        {
            let command = self.expected.first().map(|name| name.as_bytes());
            if self.attempt(prover, bound, &Conditions { command, escapes_controls: false })? {
                return Ok(true);
            }
        }
        self.offer_after_asking(prover, bound)
    }

    fn offer_after_asking(self, prover: &Prover<'_>, bound: &Bound) -> Result<bool> {
        let formats = [
            "#{pane_dead}#{pane_input_off}",
            "#{pane_in_mode}",
            "#{version}",
            "#{pane_tty}",
            "#{pane_current_command}",
        ];
        let (bound, [state, modes, version, terminal, command]) =
            prover.facts(&bound.target.pin, &bound.witness_pins(), formats, Demand::LIVE)?;
        let foreground = Foreground::of(&bound.target.pin)?;
        let is_expected = self.expected.is_empty()
            || self.expected.iter().any(|name| name.as_bytes() == command)
            || foreground.runs_one_of(self.expected);
        let would_be_cut = || {
            self.longest_line() > LONGEST_LINE
                && bound.target.server.shares_terminals()
                && TerminalState::of(OsStr::from_bytes(&terminal).as_ref())
                    .is_some_and(|it| it.is_canonical)
        };
        let why = match (&state[..], foreground.stopped()) {
            ([b'1', _], _) => "its terminal is closed".into(),
            ([_, b'1'], _) => "its input is off; turn it on with select-pane -e".into(),
            (_, Some(pid)) => format!("the process {pid} in its foreground is stopped; resume it"),
            _ if !is_expected => {
                let names: Vec<_> = self.expected.iter().map(|name| format!("{name:?}")).collect();
                let (names, found) = (names.join(" or "), String::from_utf8_lossy(&command));
                format!("expected {names} in the foreground, found {found:?}; see why it ended")
            }
            _ if would_be_cut() => format!(
                "its terminal is in canonical mode, and would cut a line at {LONGEST_LINE} bytes"
            ),
            _ => {
                let command = (!self.expected.is_empty()).then_some(&command[..]);
                let terms = Conditions { command, escapes_controls: release(&version)? >= (3, 7) };
                // A mode has a screen of its own, which hides whether the program wants brackets.
                if modes != b"0" && self.brackets == Brackets::IfAsked && self.errand.is_none() {
                    let mut script = Script::new()?;
                    let leave = Command::new("copy-mode").arg("-q").target(bound.target.id);
                    script.guarded(&terms.guard(&bound), &[leave], &[])?;
                    prover.act(&bound, script)?;
                }
                return self.attempt(prover, &prover.rebind(&bound, false)?, &terms);
            }
        };
        let why = format!("nothing was typed: {why}");
        Err(Error::refused(Refusal::NotReady, &bound.target.pin, &why))
    }

    fn longest_line(self) -> usize {
        let lines = self.bytes.split(|byte| b"\r\n".contains(byte));
        lines.map(<[u8]>::len).max().unwrap_or(0)
    }

    fn attempt(self, prover: &Prover<'_>, bound: &Bound, terms: &Conditions<'_>) -> Result<bool> {
        let was_done = |result| match result {
            Err(Error::Refused(Refusal::NotReady, ..)) => Ok(false),
            result => result.and(Ok(true)),
        };
        let (mut script, mut guard) = (Script::new()?, terms.guard(bound));
        if self.bytes.is_empty() {
            script.guarded(&guard, &[], &[])?;
            return was_done(prover.act(bound, script));
        }
        if self.brackets == Brackets::IfAsked {
            guard = guard.require("#{pane_in_mode}", "0");
        }
        if let Some(Errand { cursor: (column, row, is_shown), .. }) = self.errand {
            let cursor = format!("{column}/{row}/{}", u8::from(*is_shown));
            guard = guard.require("#{cursor_x}/#{cursor_y}/#{cursor_flag}", cursor);
        }
        for (pattern, row) in self.errand.iter().flat_map(|it| &it.searches) {
            guard = guard.require(&format!("#{{C/r:{pattern}}}"), row.to_string());
        }
        // A named buffer never becomes the user's top one, and never pushes theirs out.
        let name = format!("paneproof-{}", &script.nonce.0[..12]);
        let paste = Command::new("paste-buffer")
            .target(bound.target.id)
            .args(["-dr", "-b", &name])
            .args((self.brackets == Brackets::IfAsked).then_some("-p"))
            .args(terms.escapes_controls.then_some("-S"));
        let action =
            Vec::from_iter([paste].into_iter().chain(self.errand.map(|it| it.afterwards.clone())));
        script.guarded(&guard, &action, &[Command::new("delete-buffer").args(["-b", &name])])?;
        let bracketed = (self.brackets == Brackets::Always)
            .then(|| [b"\x1b[200~", self.bytes, b"\x1b[201~"].concat());
        script.buffer = Some((name, bracketed.as_deref().unwrap_or(self.bytes)));
        was_done(prover.act(bound, script))
    }
}

impl Conditions<'_> {
    /// A paste into a dead pane crashes tmux 3.3, and one with input off vanishes silently.
    fn guard(&self, bound: &Bound) -> Guard {
        let guard = bound.guard().require("#{pane_dead}#{pane_input_off}", "00");
        self.command
            .iter()
            .fold(guard, |guard, name| guard.require("#{pane_current_command}", name))
    }
}
