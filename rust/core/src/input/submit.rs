//! Submitting a prompt to a line editor: the captures, pastes and waits that `delivery` asks for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::delivery::{Delivery, NextStep, SETTLING};
use super::delivery_tag::{self, DeliveryTag};
use super::foreground::Foreground;
use super::lock::InputLock;
use super::opening::{InputJudge, Opening, Readiness, SLOW_DRAWING};
use super::paste::{Brackets, Paste, ScreenGuard};
use super::searches;
use super::send::Typing;
use super::shell::{DraftCheck, may_be_shell};
use super::text::{in_pieces, tidied};
use crate::identity::{Pin, tag};
use crate::os::{self, Deadline, TerminalState};
use crate::output::{Cut, Mark, mark_at, read_screen, searchable};
use crate::proof::{Client, Demand, Error, Gone, Proof, Prover, Refusal, Result};
use crate::screen::InputStyle;
use crate::screen::editor::{EditorInput, Layout};
use crate::screen::view::View;
use crate::wait::{Hub, Observation, Observer, Subject};

/// The pause between polls grows from `FIRST_PAUSE` to `LONGEST_PAUSE`. The kernel gives no notice
/// when a terminal's mode changes or its input is read.
const FIRST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(25);
/// The longest sleep between two checks for an interrupt.
const LONGEST_SLEEP: Duration = Duration::from_millis(60);
/// How long an agent gets to show that it took a text, once it has redrawn after the Enter.
const CONFIRMATION: Duration = Duration::from_secs(1);

/// A prompt, and the options for its delivery.
pub struct Prompt<'a> {
    /// The text, with no control character but tab, CR and newline.
    pub text: &'a str,
    /// Says whether a screen shows an input that is ready for the prompt.
    pub is_ready: Option<Readiness<'a>>,
    /// How the program draws its input, if it is an agent whose transcript the caller can read.
    ///
    /// The input must then be empty according to this style too. Enter is pressed only once, since
    /// the caller can find out from the transcript whether the text was taken.
    pub style: Option<&'a InputStyle>,
    /// Paste the text a short line at a time, for an editor that would treat a long paste as a
    /// quotation.
    pub is_in_pieces: bool,
    /// The time limit for the whole delivery.
    pub timeout: Duration,
    /// The time limit for the wait for an empty input, if that is less than `timeout`.
    pub patience: Duration,
    /// What must be in the foreground, and the witnesses.
    pub typing: Typing,
}

/// The evidence that a prompt was taken.
pub struct Receipt {
    /// How often Enter was pressed.
    pub enters: u32,
    /// The place in the pane's output just before the paste.
    pub mark: Mark,
    /// The place just after the prompt's own echo.
    pub after: Mark,
}

/// Waits for an empty input, pastes the text, presses Enter, and waits until the text is taken.
pub fn submit(client: &Client, hub: &Arc<Hub>, pin: &Pin, prompt: Prompt<'_>) -> Result<Receipt> {
    prompt.typing.vet(prompt.text)?;
    let text = &tidied(prompt.text)?;
    let mut submission = Submission {
        client,
        text,
        observer: Observer::new(hub, client, pin.clone(), Subject::Screen, None),
        deadline: client.deadline_after(prompt.timeout),
        patience: prompt.patience,
        start: Instant::now(),
        enters: 0,
        pasted: if prompt.is_in_pieces { in_pieces(text) } else { text.clone() },
        judge: InputJudge {
            is_ready: prompt.is_ready,
            has_many_lines: text.contains('\n'),
            cursor: None,
        },
        style: prompt.style,
        drafts: DraftCheck::default(),
        typing: prompt.typing,
    };
    submission.deliver().map_err(|error| match error {
        Error::Host(_) => error,
        _ => Error::OnScreen(error.into(), submission.observer.screen()),
    })
}

/// One call of [`submit`].
struct Submission<'a, 'b> {
    client: &'a Client,
    text: &'a str,
    pasted: String,
    judge: InputJudge<'b>,
    style: Option<&'b InputStyle>,
    drafts: DraftCheck,
    typing: Typing,
    observer: Observer,
    deadline: Deadline,
    patience: Duration,
    start: Instant,
    enters: u32,
}

impl Submission<'_, '_> {
    fn deliver(&mut self) -> Result<Receipt> {
        let (_lock, delivery_tag, before) = self.paste_when_ready()?;
        let mark = mark_at(self.observer.rows(), Cut::AfterAll, None);
        // A shell does not detect pastes by timing, so its Enter needs no delay.
        let is_shell = Foreground::of(self.observer.pin()).is_ok_and(|it| it.is_idle_shell());
        let settling = if is_shell { Duration::ZERO } else { SETTLING };
        let mut delivery = Delivery::new(
            self.text,
            (&delivery_tag.input, &before),
            settling,
            self.deadline.left(),
        );

        match self.press_enter_until_taken(&mut delivery, &delivery_tag) {
            Ok(Some(entered)) => {
                // The prompt was taken. If the tag cannot be removed, the only harm is that the
                // same text is refused once.
                _ = self.remove_delivery_tag();
                let is_echoed = delivery_tag.input.layout == Layout::Plain;
                let after = if is_echoed { entered } else { mark.clone().behind(self.text) };
                Ok(Receipt { enters: self.enters, mark, after })
            }
            Ok(None) => Err(Error::OutcomeUnknown(self.account(delivery.is_in_input()))),
            Err(error) => Err(error.after(&self.account(false))),
        }
    }

    /// Waits for an empty input and pastes the text. The lock is released between attempts, so that
    /// somebody can still answer a menu or press Ctrl-C.
    fn paste_when_ready(&mut self) -> Result<(InputLock, DeliveryTag, View)> {
        let (mut pause, mut lock) = (FIRST_PAUSE, Some(self.lock_input()?));
        loop {
            let opening = match self.capture()? {
                Ok(view) => (self.opening(&view, lock.is_some())?, view),
                Err(outage) if self.deadline.has_passed() => return Err(outage),
                Err(_) => (Opening::Closed("tmux does not answer"), View::default()),
            };
            let why = match (opening, lock.take()) {
                ((Opening::Closed(why), _), _) => why,
                (_, None) => {
                    lock = Some(self.lock_input()?);
                    continue;
                }
                ((Opening::Pasted(delivery_tag), view), Some(lock)) => {
                    return Ok((lock, delivery_tag, view));
                }
                ((Opening::LeftOver(length), view), Some(_lock)) => {
                    self.erase(length, &view)?;
                    "an earlier prompt was cut off, and is still in its input"
                }
                ((Opening::Empty(input), view), Some(lock)) => {
                    let objection = self.objection_of_editor(&input, &view)?;
                    let delivery_tag = DeliveryTag::new(self.text, input);
                    if objection.is_none()
                        && self.offer(&self.pasted, Brackets::IfAsked, &view, &delivery_tag)?
                    {
                        return Ok((lock, delivery_tag, view));
                    }
                    objection.unwrap_or("its screen keeps changing")
                }
            };
            if self.deadline.has_passed() || self.start.elapsed() > self.patience {
                return Err(self.refusal(why));
            }
            self.sleep(&mut pause, None)?;
        }
    }

    /// Asks a shell's editor whether it is empty, since a prompt and a draft can look alike.
    fn objection_of_editor(
        &mut self,
        input: &EditorInput,
        view: &View,
    ) -> Result<Option<&'static str>> {
        if input.layout != Layout::Plain || !view.may_be_shell || self.style.is_some() {
            return Ok(None);
        }
        let (pin, witnesses) = (self.observer.pin(), &self.typing.witnesses);
        self.drafts.objection(self.client, pin, witnesses, view, self.deadline.left())
    }

    fn opening(&mut self, view: &View, has_lock: bool) -> Result<Opening> {
        let stillness = self.judge.stillness(view);
        if !view.is_editing {
            return Ok(Opening::Closed(
                "no line editor has its terminal; use send for such programs",
            ));
        }
        if view.has_unread {
            return Ok(Opening::Closed("its program is not reading its input"));
        }
        let (pin, formats) =
            (self.observer.pin(), ["#{pane_in_mode}", &tag::format(delivery_tag::TAG)]);
        let (_, [modes, delivery_tag]) =
            Prover::new(self.client, 1).facts(pin, &[], formats, Demand::LIVE)?;
        let delivery_tag = DeliveryTag::parse(&delivery_tag, pin);
        let own = delivery_tag.as_ref().filter(|delivery_tag| delivery_tag.is_about(self.text));
        if let Some(own) =
            own.filter(|it| !it.has_enter && it.input.holding(view, self.text).is_some())
        {
            return Ok(Opening::Pasted(own.clone()));
        }
        if let Some(length) =
            delivery_tag.as_ref().and_then(|it| it.left_over(view)).filter(|_| modes == b"0")
        {
            return Ok(Opening::LeftOver(length));
        }
        if modes != b"0" {
            return Ok(Opening::Closed(
                "it is in a mode such as copy mode, in which somebody may be reading",
            ));
        }
        if let Some(style) = self.style
            && !self.is_empty(style, view)?
        {
            return Ok(Opening::Closed("its input holds a draft, or is not on show"));
        }
        let screen = searchable(self.observer.rows());
        let is_early = self.start.elapsed() < SLOW_DRAWING;
        Ok(Opening::Closed(
            match (self.judge.empty_input(view, &screen, stillness)?, &delivery_tag) {
                (Err(why), _) => why,
                (Ok(input), Some(delivery_tag)) if !input.may_follow(&delivery_tag.input) => {
                    "an earlier prompt was cut off, and may be in its input; clear that first"
                }
                (_, Some(delivery_tag)) if !delivery_tag.has_enter && is_early => {
                    "an earlier prompt may yet show"
                }
                // A caller that reads a transcript knows what became of the earlier text.
                (Ok(_), Some(_))
                    if has_lock && self.style.is_none() && own.is_some_and(|it| it.has_enter) =>
                {
                    self.remove_delivery_tag()?;
                    return Err(self.refusal(
                        "an earlier call pressed Enter on the same text, and did not see it taken; \
                     the next call will give it again",
                    ));
                }
                (Ok(input), _) => return Ok(Opening::Empty(input)),
            },
        ))
    }

    /// Whether an agent's input is empty, with the cursor at its start and no menu visible.
    fn is_empty(&self, style: &InputStyle, view: &View) -> Result<bool> {
        if !style.is_bare_prompt(&view.at_cursor().0) {
            return Ok(false);
        }
        let screen = read_screen(self.client, self.observer.pin(), style)?;
        Ok(screen.menu.is_none() && screen.draft.as_deref() == Some(""))
    }

    /// Watches the screen and presses Enter until the text is taken. Returns the place at which
    /// Enter was last pressed, or `None` if the text was not seen to be taken in time.
    fn press_enter_until_taken(
        &mut self,
        delivery: &mut Delivery<'_>,
        delivery_tag: &DeliveryTag,
    ) -> Result<Option<Mark>> {
        let (pasted, mut pause, mut due, mut entered) = (Instant::now(), FIRST_PAUSE, None, None);
        let mut last_shown = pasted;
        while !self.deadline.has_passed() {
            self.sleep(
                &mut pause,
                due.take().map(|at: Duration| at.saturating_sub(pasted.elapsed())),
            )?;
            let view = match self.capture() {
                Ok(Ok(view)) => view,
                Ok(Err(_outage)) => {
                    delivery.note_outage();
                    continue;
                }
                Err(error) if entered.is_some() && has_exited(&error) => return Ok(entered),
                Err(error) => return Err(error),
            };
            let decision = delivery.next(view.clone(), pasted.elapsed());
            // An agent that redraws with the text still there may have put it back, as when a hook
            // blocks it. Only its transcript can tell, so the wait for confirmation starts.
            let is_redrawn = entered.is_some() && delivery.is_in_input();
            if (delivery.shows_text() && !is_redrawn) || view.has_unread {
                last_shown = Instant::now();
            }
            let has_had_its_enter = self.style.is_some() && entered.is_some();
            match decision {
                NextStep::Done => return Ok(entered),
                _ if has_had_its_enter && last_shown.elapsed() > CONFIRMATION => break,
                NextStep::Enter if has_had_its_enter => {}
                NextStep::Wait(until) => due = until,
                NextStep::Enter if self.press_enter(&view, delivery_tag)? => {
                    delivery.note_enter(pasted.elapsed());
                    entered = Some(mark_at(self.observer.rows(), Cut::AfterAll, None));
                    pause = FIRST_PAUSE;
                }
                NextStep::Enter => {}
                NextStep::Paste => {
                    _ = self.offer(&self.pasted, Brackets::IfAsked, &view, delivery_tag)?
                }
            }
        }
        Ok(None)
    }

    /// Presses Enter, or returns false if the input has changed since `view`. An Enter that tmux
    /// does not confirm is counted as pressed.
    fn press_enter(&mut self, view: &View, delivery_tag: &DeliveryTag) -> Result<bool> {
        let result = self.offer("\r", Brackets::Never, view, &delivery_tag.with_enter());
        self.enters += u32::from(matches!(result, Ok(true) | Err(Error::OutcomeUnknown(_))));
        result
    }

    /// Pastes `text` and sets `delivery_tag`, or returns false if the input has changed since
    /// `view`.
    fn offer(
        &self,
        text: &str,
        brackets: Brackets,
        view: &View,
        delivery_tag: &DeliveryTag,
    ) -> Result<bool> {
        let prover = Prover::new(self.client, 1);
        let bound = prover.bind(self.observer.pin(), &self.typing.witnesses, Demand::LIVE)?;
        // A cursor that is parked outside the input does not move when somebody types, or when a
        // menu replaces the input.
        let is_parked = delivery_tag.input.layout == Layout::Parked;
        let parked = is_parked.then(|| delivery_tag.input.holding(view, self.text)).flatten();
        let mut screen_guard =
            ScreenGuard::at_cursor(view, vec![delivery_tag.command(bound.target.id)]);
        for (pattern, row) in parked.iter().flat_map(|it| searches::for_input(view, it.span.last)) {
            screen_guard.facts.push((format!("#{{C/r:{pattern}}}"), row.to_string()));
        }
        (self.client.settings.interrupt)()?;
        Paste { screen_guard: Some(&screen_guard), ..self.typing.paste(text, brackets) }
            .offer(&prover, &bound)
    }

    /// Erases the text that an earlier call has left, unless the cursor has moved since `view`.
    /// The earlier call's tag is removed only if the program is seen to erase.
    fn erase(&mut self, length: usize, view: &View) -> Result<()> {
        let prover = Prover::new(self.client, 1);
        let bound = prover.bind(self.observer.pin(), &self.typing.witnesses, Demand::LIVE)?;
        let screen_guard = ScreenGuard::at_cursor(view, Vec::new());
        let keys = "\x7f".repeat(length);
        Paste { screen_guard: Some(&screen_guard), ..self.typing.paste(&keys, Brackets::Never) }
            .offer(&prover, &bound)?;
        // A half-erased text could be mistaken for a prompt, so wait until the last key has been
        // read.
        let is_erased = self.deadline.at_most(SLOW_DRAWING).try_until(|| -> Result<bool> {
            Ok(self
                .capture()?
                .is_ok_and(|now| !now.has_unread && now.at_cursor() != view.at_cursor()))
        })?;
        if is_erased { self.remove_delivery_tag() } else { Ok(()) }
    }

    fn remove_delivery_tag(&self) -> Result<()> {
        let prover = Prover::new(self.client, 1);
        let bound = prover.bind(self.observer.pin(), &[], Demand::LIVE)?;
        prover.act_once(&bound, &[tag::unset(delivery_tag::TAG, bound.target.id)]).map(drop)
    }

    fn lock_input(&self) -> Result<InputLock> {
        InputLock::held_or_taken(
            self.typing.lock.as_ref(),
            self.client,
            self.observer.pin(),
            self.deadline,
        )
    }

    fn refusal(&self, why: &str) -> Error {
        Error::refused(Refusal::NotReady, self.observer.pin(), &format!("nothing was typed: {why}"))
    }

    /// Describes, for an error message, what was done with a text that was not seen to be taken.
    fn account(&self, is_in_input: bool) -> String {
        let enters = match self.enters {
            0 => "no Enter".into(),
            1 => "one Enter".into(),
            more => format!("{more} Enters"),
        };
        let fate = match (self.enters, is_in_input) {
            (_, true) => "it is still in the input",
            (0, false) => "it is not known to be alone in the input",
            (_, false) => "it is not known whether it was taken",
        };
        let pane = self.observer.pin().label();
        format!("the prompt was pasted into {pane} with {enters} after it, and {fate}")
    }

    /// Captures the pane. The inner error is an outage, which may pass. The outer error is final.
    fn capture(&mut self) -> Result<Result<View>> {
        // Read the terminal's state first, so that it is no newer than the screen.
        let (terminal, writes) = (self.terminal(), self.observer.writes());
        match self.observer.capture(self.deadline.left(), false)? {
            Observation::Known { end: Some(gone), .. } => Err(self.observer.not_live(gone)),
            Observation::Known { .. } => {
                Ok(Ok(self.view(terminal.or_else(|| self.terminal()), writes)))
            }
            Observation::Outage(error) => Ok(Err(error)),
        }
    }

    fn sleep(&self, pause: &mut Duration, most: Option<Duration>) -> Result<()> {
        self.observer.sleep(most.unwrap_or(*pause).min(LONGEST_SLEEP).min(self.deadline.left()));
        *pause = (*pause * 3 / 2).min(LONGEST_PAUSE);
        Ok((self.client.settings.interrupt)()?)
    }

    fn terminal(&self) -> Option<TerminalState> {
        self.observer.terminal().and_then(TerminalState::of)
    }

    /// Combines the last capture with the terminal's state. A terminal that cannot be seen is
    /// assumed to be a relay's, with no unread input.
    fn view(&self, terminal: Option<TerminalState>, writes: u64) -> View {
        let own = self.observer.pin().process().and_then(|own| os::inspect(own.pid).ok()?);
        View {
            is_editing: terminal.is_none_or(|it| !(it.is_canonical || it.echoes)),
            may_be_shell: Foreground::of(self.observer.pin())
                .is_ok_and(|it| may_be_shell(&it, terminal)),
            has_unread: terminal.is_some_and(|it| it.has_unread),
            may_be_relayed: terminal.is_none_or(|it| !it.makes_signals),
            is_own_foreground: own.is_some_and(|(entry, _)| entry.foreground),
            writes,
            ..View::from(self.observer.rows())
        }
    }
}

/// Whether the occupant has ended, and no signal is known to have ended it.
fn has_exited(error: &Error) -> bool {
    match error.proof() {
        Some(Proof::Gone(Gone::Dead(pane))) => pane.exit_signal().is_none(),
        proof => matches!(proof, Some(Proof::Gone(_))),
    }
}
