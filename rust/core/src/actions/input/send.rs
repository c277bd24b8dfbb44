//! Typing into one pane. Text and keys both go by `paste-buffer`, which nothing diverts.

use std::time::Duration;

use super::keys;
use crate::identity::Pin;
use crate::limits;
use crate::proof::{Bound, Client, Demand, Error, Guard, Prover, Refusal, Result, Script};
use crate::tmux::rows::release;
use crate::tmux::{Command, without_nul};

/// How [`Client::send`] types.
#[derive(Clone, Debug, Default)]
pub struct Typing {
    /// Press Enter this long after the text.
    pub enter_after: Option<Duration>,
    /// Bracket the text if the program asked for that.
    pub bracketed: bool,
    /// The foreground command that must be there.
    pub expect_command: Option<String>,
}

struct Paste<'a> {
    bytes: &'a [u8],
    bracketed: bool,
    /// tmux 3.7 shows control characters as text unless told not to.
    verbatim: bool,
    expect_command: Option<&'a str>,
}

/// Types `text`. Refuses control characters other than tab, CR and newline.
pub fn send(
    client: &Client,
    pin: &Pin,
    text: &str,
    typing: &Typing,
    witnesses: &[Pin],
) -> Result<()> {
    limits::within("the size in bytes of the text", text.len(), limits::SENT_TEXT)?;
    if let Some((at, control)) =
        text.chars().enumerate().find(|(_, c)| c.is_control() && !"\t\r\n".contains(*c))
    {
        return Err(Error::Invalid(format!(
            "the text holds the control character {control:?} at index {at}; use press for keys"
        )));
    }
    let expect_command = typing.expect_command.as_deref();
    without_nul(expect_command.unwrap_or_default().as_bytes())?;
    let paste = Paste {
        bytes: text.as_bytes(),
        bracketed: typing.bracketed,
        verbatim: false,
        expect_command,
    };
    let enter = Paste { bytes: b"\r", bracketed: false, ..paste };

    let prover = Prover::new(client, 1);
    let bound = prover.bind(pin, witnesses, Demand::LIVE)?;
    let Some(delay) = typing.enter_after else { return paste.deliver(&prover, &bound) };
    if text.is_empty() {
        return enter.deliver(&prover, &bound);
    }
    paste.deliver(&prover, &bound)?;
    // Programs that guess at pastes by timing take an immediate Enter for part of the text.
    client.deadline_after(delay).until(|| false)?;
    let prover = Prover::new(client, 1);
    let pressed = prover.rebind(&bound, false).and_then(|bound| enter.deliver(&prover, &bound));
    pressed.map_err(|error| match error {
        Error::Host(_) => error,
        _ => Error::OutcomeUnknown(format!(
            "the text reached {}, but its Enter may not have ({error}); do not send it again \
             before looking at the pane",
            pin.label()
        )),
    })
}

/// Presses keys, by tmux's names for them. Refuses all if one is unknown.
pub fn press(
    client: &Client,
    pin: &Pin,
    names: &[String],
    expect_command: Option<&str>,
    witnesses: &[Pin],
) -> Result<()> {
    let encode = |application_cursor| -> Result<String> {
        let unknown = |name| {
            Error::Invalid(format!(
                "{name:?} is not a key such as C-c, Enter or Up; use send for text"
            ))
        };
        names
            .iter()
            .map(|name| keys::encode(name, application_cursor).ok_or_else(|| unknown(name)))
            .collect()
    };
    limits::within("the size in bytes of the keys", encode(false)?.len(), limits::SENT_TEXT)?;
    let prover = Prover::new(client, 1);
    let (bound, [cursor, version]) =
        prover.facts(pin, witnesses, ["#{keypad_cursor_flag}", "#{version}"], Demand::LIVE)?;
    let (bytes, verbatim) = (encode(cursor == b"1")?, release(&version)? >= (3, 7));
    Paste { bytes: bytes.as_bytes(), bracketed: false, verbatim, expect_command }
        .deliver(&prover, &bound)
}

impl Paste<'_> {
    fn deliver(&self, prover: &Prover<'_>, bound: &Bound) -> Result<()> {
        match self.attempt(prover, bound) {
            Err(Error::Refused(Refusal::NotReady, ..)) => {}
            result => return result,
        }
        let formats = ["#{pane_dead}", "#{pane_input_off}", "#{pane_current_command}"];
        let (bound, [closed, input_off, command]) =
            prover.facts(&bound.target.pin, &bound.witness_pins(), formats, Demand::LIVE)?;
        let command = String::from_utf8_lossy(&command);
        let why = match self.expect_command {
            _ if closed == b"1" => "its terminal is closed".into(),
            _ if input_off == b"1" => "its input is off; turn it on with select-pane -e".into(),
            Some(expected) if expected != command => {
                format!(
                    "expected {expected:?} in the foreground, found {command:?}; see why it ended"
                )
            }
            _ => {
                // A mode has a screen of its own, which hides whether the program wants brackets.
                let mut script = Script::new()?;
                let leave = Command::new("copy-mode").arg("-q").target(bound.target.id);
                script.guarded(&self.guard(&bound), &[leave], &[])?;
                prover.act(&bound, script)?;
                return self.attempt(prover, &prover.rebind(&bound, false)?);
            }
        };
        Err(Error::refused(
            Refusal::NotReady,
            &bound.target.pin,
            &format!("nothing was typed: {why}"),
        ))
    }

    /// A paste into a dead pane crashes tmux 3.3, and one with input off vanishes silently.
    fn guard(&self, bound: &Bound) -> Guard {
        let guard = bound.guard().require("#{pane_dead}#{pane_input_off}", "00");
        self.expect_command
            .iter()
            .fold(guard, |guard, name| guard.require("#{pane_current_command}", name))
    }

    fn attempt(&self, prover: &Prover<'_>, bound: &Bound) -> Result<()> {
        let (mut script, mut guard) = (Script::new()?, self.guard(bound));
        if self.bytes.is_empty() {
            script.guarded(&guard, &[], &[])?;
            return prover.act(bound, script).map(drop);
        }
        if self.bracketed {
            guard = guard.require("#{pane_in_mode}", "0");
        }
        // A named buffer never becomes the user's top one, and never pushes theirs out.
        let buffer = ["-b".into(), format!("paneproof-{}", &script.nonce.0[..12])];
        let paste = Command::new("paste-buffer")
            .target(bound.target.id)
            .arg("-dr")
            .args(buffer.clone())
            .args(self.bracketed.then_some("-p"))
            .args(self.verbatim.then_some("-S"));
        script.buffer = Some((buffer[1].clone(), self.bytes));
        script.guarded(&guard, &[paste], &[Command::new("delete-buffer").args(buffer)])?;
        prover.act(bound, script).map(drop)
    }
}
