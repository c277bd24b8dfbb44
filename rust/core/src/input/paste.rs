//! One guarded paste, and the reasons for which a pane cannot take it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::foreground::Foreground;
use crate::os::{LONGEST_LINE, TerminalState};
use crate::proof::{Bound, Demand, Error, Guard, Prover, Refusal, Result, Script};
use crate::screen::view::View;
use crate::tmux::Command;
use crate::tmux::rows::release;

/// Whether text is sent as a bracketed paste.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Brackets {
    /// Never use brackets.
    #[default]
    Never,
    /// Use brackets if the program has asked for them.
    IfAsked,
    /// Always use brackets, as for a program behind a relay that hides its request for them.
    Always,
}

#[derive(Clone, Copy)]
pub(super) struct Paste<'a> {
    pub bytes: &'a [u8],
    pub brackets: Brackets,
    /// One of these programs must be in the foreground. An empty list allows any program.
    pub expected: &'a [String],
    pub screen_guard: Option<&'a ScreenGuard<'a>>,
}

/// The further checks and actions of a paste that was decided on from a capture. Such a paste never
/// takes the pane out of a mode such as copy mode.
pub(super) struct ScreenGuard<'a> {
    /// Formats, each with the value that it must still have.
    pub facts: Vec<(String, String)>,
    /// Commands that run in the same step as the paste.
    pub afterwards: Vec<Command>,
    /// Texts that are typed after those commands.
    pub pieces: &'a [Piece<'a>],
}

/// A further text to type. It is bracketed if `is_paste` is set and the program has asked for that.
pub(super) struct Piece<'a> {
    pub text: &'a str,
    pub is_paste: bool,
}

impl ScreenGuard<'_> {
    /// Requires the cursor's place and visibility to be the same as in `view`.
    pub fn at_cursor(view: &View, afterwards: Vec<Command>) -> Self {
        let cursor = format!("{}/{}/{}", view.column, view.row, u8::from(view.shows_cursor));
        let facts = vec![("#{cursor_x}/#{cursor_y}/#{cursor_flag}".into(), cursor)];
        Self { facts, afterwards, pieces: &[] }
    }
}

/// What a paste and its guard need to know.
struct Conditions<'a> {
    command: Option<&'a [u8]>,
    /// tmux would paste control characters as visible text unless told not to, as it does from 3.7.
    escapes_controls: bool,
}

impl Paste<'_> {
    pub fn deliver(self, prover: &Prover<'_>, bound: &Bound) -> Result<()> {
        match self.offer(prover, bound)? {
            true => Ok(()),
            false => Err(prover.explain(bound, Refusal::NotReady)),
        }
    }

    /// Pastes the bytes. Returns false if the pane changed at the last moment, and so nothing was
    /// typed.
    ///
    /// Plain text takes one request. The pane's state is queried first only when it matters.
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
                if modes != b"0"
                    && self.brackets == Brackets::IfAsked
                    && self.screen_guard.is_none()
                {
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

    /// Pastes without querying the pane first, for a caller that has just captured it and knows
    /// tmux's `version`. Returns false if the pane has changed, and so nothing was typed.
    pub fn offer_with_version(
        self,
        prover: &Prover<'_>,
        bound: &Bound,
        version: &[u8],
    ) -> Result<bool> {
        let escapes_controls = release(version)? >= (3, 7);
        self.attempt(prover, bound, &Conditions { command: None, escapes_controls })
    }

    fn longest_line(self) -> usize {
        let lines = self.bytes.split(|byte| b"\r\n".contains(byte));
        lines.map(<[u8]>::len).max().unwrap_or(0)
    }

    fn attempt(self, prover: &Prover<'_>, bound: &Bound, terms: &Conditions<'_>) -> Result<bool> {
        let (mut script, id) = (Script::new()?, bound.target.id);
        let (occupant, mut guard) = (terms.guard(bound), terms.guard(bound));
        let pieces = self.screen_guard.map_or(&[][..], |it| it.pieces);
        if self.brackets == Brackets::IfAsked || pieces.iter().any(|it| it.is_paste) {
            guard = guard.require("#{pane_in_mode}", "0");
        }
        for (format, value) in self.screen_guard.iter().flat_map(|it| &it.facts) {
            guard = guard.require(format, value);
        }
        // A named buffer never becomes the user's top buffer, and never pushes their buffers out.
        let stem = format!("paneproof-{}", &script.nonce.0[..12]);
        let name = |number: usize| format!("{stem}-{number}");
        let paste = |number, is_paste: bool| {
            Command::new("paste-buffer")
                .target(id)
                .args(["-dr", "-b", &name(number)])
                .args(is_paste.then_some("-p"))
                .args(terms.escapes_controls.then_some("-S"))
        };
        let deletion = |number| Command::new("delete-buffer").args(["-b", &name(number)]);

        let bracketed = (self.brackets == Brackets::Always)
            .then(|| [b"\x1b[200~", self.bytes, b"\x1b[201~"].concat());
        let mut action = Vec::new();
        if !self.bytes.is_empty() {
            script.buffers.push((name(0), bracketed.as_deref().unwrap_or(self.bytes)));
            action.push(paste(0, self.brackets == Brackets::IfAsked));
        }
        action.extend(self.screen_guard.iter().flat_map(|it| it.afterwards.clone()));
        for (piece, number) in pieces.iter().zip(1..) {
            script.buffers.push((name(number), piece.text.as_bytes()));
            // A user's hook on the previous command may have let the pane's occupant or owner
            // change.
            let unused = Vec::from_iter((number..=pieces.len()).map(deletion));
            action.extend(occupant.checks("paneproof-pane-changed-while-typing", &unused)?);
            action.push(paste(number, piece.is_paste));
        }
        let first = usize::from(self.bytes.is_empty());
        script.guarded(&guard, &action, &Vec::from_iter((first..=pieces.len()).map(deletion)))?;
        match prover.act(bound, script) {
            Err(Error::Refused(Refusal::NotReady, ..)) => Ok(false),
            result => result.and(Ok(true)),
        }
    }
}

impl Conditions<'_> {
    /// Requires a live pane that takes input. A paste into a dead pane crashes tmux 3.3, and a
    /// paste into a pane whose input is off vanishes silently.
    fn guard(&self, bound: &Bound) -> Guard {
        let guard = bound.guard().require("#{pane_dead}#{pane_input_off}", "00");
        self.command
            .iter()
            .fold(guard, |guard, name| guard.require("#{pane_current_command}", name))
    }
}
