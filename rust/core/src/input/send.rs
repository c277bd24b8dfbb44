//! Typing text and keys, without checking what the program does with them.

use std::borrow::Cow;
use std::time::Duration;

use super::keys::{self, Encoding};
use super::lock::InputLock;
use super::paste::{Brackets, Paste};
use crate::identity::Pin;
use crate::limits;
use crate::proof::{Bound, Client, Demand, Error, Prover, Result};
use crate::tmux::without_nul;

/// How [`send`] and [`press`] type.
#[derive(Clone, Default)]
pub struct Typing {
    /// The time between the text and its Enter, or between keys. With `None`, no Enter follows the
    /// text, and keys are sent together.
    pub pause: Option<Duration>,
    /// Whether the text is marked as a paste.
    pub brackets: Brackets,
    /// Leave control characters out of the text, rather than refuse it.
    pub strips_controls: bool,
    /// One of these programs or scripts must be in the foreground. An empty list allows any.
    pub expected: Vec<String>,
    /// Pins that must be live.
    pub witnesses: Vec<Pin>,
    /// The pane's input lock, if the caller holds it. Otherwise the call takes it.
    pub lock: Option<InputLock>,
}

impl Typing {
    /// Checks the size of `text`, and refuses or strips control characters other than tab, CR and
    /// newline.
    pub(super) fn vet<'a>(&self, text: &'a str) -> Result<Cow<'a, str>> {
        limits::within("the size in bytes of the text", text.len(), limits::SENT_TEXT)?;
        self.expected.iter().try_for_each(|name| without_nul(name.as_bytes()).map(drop))?;
        let is_control = |it: char| it.is_control() && !"\t\r\n".contains(it);
        match text.chars().enumerate().find(|(_, it)| is_control(*it)) {
            None => Ok(text.into()),
            Some(_) if self.strips_controls => Ok(text.replace(is_control, "").into()),
            Some((at, control)) => Err(Error::Invalid(format!(
                "the text holds the control character {control:?} at index {at}; use press for keys"
            ))),
        }
    }

    pub(super) fn paste<'a>(&'a self, text: &'a str, brackets: Brackets) -> Paste<'a> {
        Paste { bytes: text.as_bytes(), brackets, expected: &self.expected, screen_guard: None }
    }
}

/// Types `text`, and perhaps Enter, under the input lock.
pub fn send(client: &Client, pin: &Pin, text: &str, typing: &Typing) -> Result<()> {
    let text = typing.vet(text)?;
    let prover = Prover::new(client, 1);
    let _lock = InputLock::held_or_taken(typing.lock.as_ref(), client, pin, prover.deadline)?;
    let bound = prover.bind(pin, &typing.witnesses, Demand::LIVE)?;
    // Programs that detect pastes by timing treat an immediate Enter as part of the text.
    let mut pastes = vec![typing.paste(&text, typing.brackets)];
    if typing.pause.is_some() {
        pastes.retain(|_| !text.is_empty());
        pastes.push(typing.paste("\r", Brackets::Never));
    }
    deliver_each(&prover, &bound, &pastes, typing.pause).map_err(|(done, error)| match done {
        0 => error,
        _ => error.after(&format!(
            "the text reached {}, but its Enter may not have; look at the pane before sending again",
            pin.label()
        )),
    })
}

/// Presses keys, by tmux's names for them, under the input lock. If any key cannot be typed, none
/// is pressed.
pub fn press(client: &Client, pin: &Pin, names: &[String], typing: &Typing) -> Result<()> {
    let encode =
        |encoding| names.iter().map(|it| keys::encode(it, encoding)).collect::<Result<Vec<_>>>();
    typing.vet(&encode(Encoding::RICHEST)?.concat().replace(char::is_control, " "))?;
    let prover = Prover::new(client, 1);
    let _lock = InputLock::held_or_taken(typing.lock.as_ref(), client, pin, prover.deadline)?;
    let (bound, [facts]) =
        prover.facts(pin, &typing.witnesses, [Encoding::FORMAT], Demand::LIVE)?;
    let keys = encode(Encoding::parse(&facts))?;
    let keys = if typing.pause.is_some() { keys } else { vec![keys.concat()] };
    let pastes: Vec<_> = keys.iter().map(|key| typing.paste(key, Brackets::Never)).collect();
    deliver_each(&prover, &bound, &pastes, typing.pause).map_err(|(done, error)| match done {
        0 => error,
        _ => error.after(&format!("{done} of the keys reached {}", pin.label())),
    })
}

/// Delivers the pastes with `pause` between them. An error comes with the number of pastes that
/// were delivered before it.
fn deliver_each(
    prover: &Prover<'_>,
    bound: &Bound,
    pastes: &[Paste<'_>],
    pause: Option<Duration>,
) -> std::result::Result<(), (usize, Error)> {
    let later = |paste: &Paste<'_>| {
        prover.client.deadline_after(pause.unwrap_or_default()).sleep()?;
        let prover = Prover::new(prover.client, 1);
        paste.deliver(&prover, &prover.rebind(bound, false)?)
    };
    pastes.iter().enumerate().try_for_each(|(done, paste)| {
        if done == 0 { paste.deliver(prover, bound) } else { later(paste) }.map_err(|it| (done, it))
    })
}
