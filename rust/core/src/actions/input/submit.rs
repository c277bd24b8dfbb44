//! Submitting a prompt to a line editor, on the evidence of its screen and its terminal.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::delivery::{Delivery, FRAME, Step, Whereabouts};
use super::paste::Brackets;
use super::portions::Portions;
use super::send::Typing;
use super::turn::Turn;
use super::view::View;
use crate::identity::Pin;
use crate::os::{self, Deadline, Terminal, TerminalState};
use crate::proof::{Client, Demand, Error, Prover, Refusal, Result};
use crate::watch::{Cut, Hub, Mark, Observer, Sight, Subject, mark_at, searchable};

/// The kernel gives no notice of a terminal's mode, or of input being read, so these are polled.
const FIRST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(25);
/// How long a raw terminal may stay blank before that is taken for an editor with no prompt.
const FIRST_FRAME: Duration = Duration::from_millis(500);

/// Given the text of a screen.
pub type Readiness<'a> = &'a mut dyn FnMut(&[u8]) -> Result<bool>;

/// A prompt, and the terms of its delivery.
pub struct Prompt<'a> {
    /// The text, with no control character but tab, CR and newline.
    pub text: &'a str,
    /// Says whether a screen shows an input that is ready for it.
    pub is_ready: Option<Readiness<'a>>,
    /// For the whole delivery.
    pub timeout: Duration,
    /// What must be in the foreground, and the witnesses.
    pub typing: Typing,
}

/// The evidence that a prompt left the input.
pub struct Receipt {
    /// How often Enter was pressed.
    pub enters: u32,
    /// The place in the pane's output just before the paste.
    pub mark: Mark,
}

/// Waits until the pane is ready, pastes the text, and presses Enter until it has left the input.
pub fn submit(
    client: &Client,
    hub: &Arc<Hub>,
    pin: &Pin,
    mut prompt: Prompt<'_>,
) -> Result<Receipt> {
    prompt.typing.vet(prompt.text)?;
    let portions = Portions::of(prompt.text, prompt.is_ready.is_some())?;
    let observer = Observer::new(hub, client, pin.clone(), Subject::Screen, None);
    let deadline = client.deadline_after(prompt.timeout);
    let mut courier = Courier { client, observer, deadline, start: Instant::now(), enters: 0 };
    let receipt = courier.deliver(&mut prompt, &portions);
    receipt.map_err(|error| match error {
        Error::Host(_) => error,
        _ => Error::OnScreen(error.into(), courier.observer.screen()),
    })
}

struct Courier<'a> {
    client: &'a Client,
    observer: Observer,
    deadline: Deadline,
    start: Instant,
    enters: u32,
}

impl Courier<'_> {
    fn deliver(&mut self, prompt: &mut Prompt<'_>, portions: &Portions) -> Result<Receipt> {
        let (_turn, before) = self.wait_until_ready(prompt)?;
        let (mark, typing) = (mark_at(self.observer.rows(), Cut::AfterAll), &prompt.typing);
        let Portions { first, rest } = portions;

        self.paste(typing, first, Brackets::IfAsked)?;
        let mut delivery = Delivery::new(before, first, prompt.timeout);
        let mut result = self.next_step(&mut delivery);
        if matches!(result, Ok(Step::Enter)) && !rest.is_empty() {
            delivery = delivery.continued(self.view(), rest);
            result = self
                .paste(typing, rest, Brackets::IfAsked)
                .and_then(|()| self.next_step(&mut delivery));
        }
        loop {
            result = match result {
                Ok(Step::Enter) => self.press_enter(typing, &mut delivery),
                Ok(Step::Withdraw) => {
                    self.withdraw_enter().and_then(|()| self.next_step(&mut delivery))
                }
                Ok(Step::Done) => return Ok(Receipt { enters: self.enters, mark }),
                Ok(Step::GiveUp) => {
                    return Err(Error::OutcomeUnknown(self.account("it is still in the input")));
                }
                Ok(Step::Wait) => return Err(Error::OutcomeUnknown(self.unfinished(&delivery))),
                Err(error) => return Err(error.after(&self.unfinished(&delivery))),
            };
        }
    }

    /// Waits without the turn, so that somebody can still answer a menu or press Ctrl-C.
    fn wait_until_ready(&mut self, prompt: &mut Prompt<'_>) -> Result<(Turn, View)> {
        let mut turn = Some(Turn::take(self.client, self.observer.pin(), self.deadline)?);
        let (mut pause, mut is_due) = (FIRST_PAUSE, true);
        loop {
            let obstacle = match if is_due { self.look() } else { Ok(None) }? {
                Some(outage) if self.deadline.has_passed() => return Err(outage),
                Some(_) => Some("tmux does not answer"),
                None => self.obstacle(prompt)?,
            };
            match (obstacle, turn.take()) {
                (None, Some(turn)) => return Ok((turn, self.view())),
                (None, None) => {
                    turn = Some(Turn::take(self.client, self.observer.pin(), self.deadline)?);
                    is_due = true;
                }
                (Some(why), _) if self.deadline.has_passed() => {
                    let why = format!("nothing was typed: {why}");
                    return Err(Error::refused(Refusal::NotReady, self.observer.pin(), &why));
                }
                (Some(_), turn) => {
                    drop(turn);
                    is_due = self.sleep(&mut pause)?;
                }
            }
        }
    }

    fn obstacle(&self, prompt: &mut Prompt<'_>) -> Result<Option<&'static str>> {
        let view = self.view();
        let is_shown = prompt.is_ready.as_mut().map(|it| it(&searchable(self.observer.rows())));
        Ok(match is_shown.transpose()? {
            _ if !view.is_editing => {
                Some("no line editor has its terminal; use send for such programs")
            }
            _ if view.has_unread => Some("its program is not reading its input"),
            Some(false) => Some("the pattern in ready is not on its screen"),
            None if view.is_blank() && self.start.elapsed() < FIRST_FRAME => {
                Some("it has drawn nothing")
            }
            _ => None,
        })
    }

    /// Looks until the next step is something other than to wait, or the deadline has passed.
    fn next_step(&mut self, delivery: &mut Delivery) -> Result<Step> {
        let (mut pause, mut step) = (FIRST_PAUSE, Step::Wait);
        while step == Step::Wait && !self.deadline.has_passed() {
            if delivery.whereabouts == Whereabouts::Left {
                self.deadline.at_most(FRAME).sleep()?;
            } else {
                self.sleep(&mut pause)?;
            }
            // The terminal comes first: what it says of the input must be no newer than the screen.
            let state = self.terminal();
            if self.look()?.is_none() {
                step = delivery.next(&self.view_with(state), self.start.elapsed());
            }
        }
        Ok(step)
    }

    fn press_enter(&mut self, typing: &Typing, delivery: &mut Delivery) -> Result<Step> {
        self.paste(typing, "\r", Brackets::Never)?;
        self.enters += 1;
        self.next_step(delivery)
    }

    /// A terminal that was opened before a proof of the pin is that occupant's, and nobody's after it.
    fn withdraw_enter(&mut self) -> Result<()> {
        if let Some(terminal) = self.observer.terminal().and_then(Terminal::open)
            && self.look()?.is_none()
        {
            terminal.drop_lone_key();
        }
        Ok(())
    }

    fn paste(&self, typing: &Typing, text: &str, brackets: Brackets) -> Result<()> {
        let prover = Prover::new(self.client, 1);
        let bound = prover.bind(self.observer.pin(), &typing.witnesses, Demand::LIVE)?;
        typing.paste(text, brackets).deliver(&prover, &bound)
    }

    /// The account of a delivery that was cut short. Where the text was last seen says nothing of
    /// where it is, since an Enter may have taken it after that.
    fn unfinished(&self, delivery: &Delivery) -> String {
        self.account(match delivery.whereabouts {
            Whereabouts::NeverShown => "it was not seen in the input",
            _ => "it is not known whether it is still in the input",
        })
    }

    /// What was done to the text, and its `fate`.
    fn account(&self, fate: &str) -> String {
        let enters = match self.enters {
            0 => "no Enter".into(),
            1 => "one Enter".into(),
            more => format!("{more} Enters"),
        };
        let pane = self.observer.pin().label();
        format!("the prompt was pasted into {pane} and got {enters}, and {fate}")
    }

    /// Gives the error of an outage, which may pass. Any other is final.
    fn look(&mut self) -> Result<Option<Error>> {
        match self.observer.look(self.deadline.left())? {
            Sight::Seen { end: Some(gone), .. } => Err(self.observer.not_live(gone)),
            Sight::Seen { .. } => Ok(None),
            Sight::Outage(error) => Ok(Some(error)),
        }
    }

    /// True if the screen may have changed.
    fn sleep(&self, pause: &mut Duration) -> Result<bool> {
        let is_due = self.observer.sleep((*pause).min(self.deadline.left()));
        *pause = (*pause * 3 / 2).min(LONGEST_PAUSE);
        (self.client.settings.interrupt)()?;
        Ok(is_due)
    }

    fn terminal(&self) -> Option<TerminalState> {
        self.observer.terminal().and_then(TerminalState::of)
    }

    fn view(&self) -> View {
        self.view_with(self.terminal())
    }

    /// A terminal that cannot be seen is taken to be an editor's, with nothing unread.
    fn view_with(&self, state: Option<TerminalState>) -> View {
        let screen = self.observer.rows();
        let cursor = (screen.shape.cursor_x, screen.shape.cursor_y as usize);
        let rows = (screen.shape.history..screen.end().max(screen.cursor_row() + 1))
            .map(|row| screen.row_text(row));
        let mut view = View::new(rows, screen.shape.shows_cursor.then_some(cursor));
        let own = self.observer.pin().process().and_then(|own| os::inspect(own.pid).ok()?);
        view.is_editing = state.is_none_or(|state| !(state.is_canonical || state.echoes));
        view.has_unread = state.is_some_and(|state| state.has_unread);
        view.is_own_foreground = own.is_some_and(|(entry, _)| entry.foreground);
        view
    }
}
