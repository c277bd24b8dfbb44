"""Giving a prompt at most once, over the channel or by typing."""

from __future__ import annotations

import re
import time
import unicodedata
from contextlib import closing

from msgspec.structs import replace

from paneproof._agents.channel import messages
from paneproof._agents.driver import Driver, Look, driver_of
from paneproof._agents.ids import Ids
from paneproof._agents.journal import Delivery, digest, escaped, unescaped
from paneproof._agents.kind import Kind
from paneproof._agents.record import AgentRecord
from paneproof._agents.screens import press, type_text
from paneproof._agents.turns import TurnStart, direct_start, known_of, start_of
from paneproof._agents.waits import RECORDING, is_idle, require_channel, time_to_type, until
from paneproof._backend.steps import step
from paneproof._backend.waiting import Deadline, drive
from paneproof._native import Client, InputLock
from paneproof._values.errors import Error, InvalidInput, OutcomeUnknown, Refused, WaitTimeout
from paneproof._values.pin import Pin

_EMPTYING = 3.0
"""Seconds for the input to become empty, before it counts as somebody's draft."""
_FRESH = 0.25
"""Seconds for which the sight of an empty input holds. No dialog comes and takes keys so soon."""


def cleaned(text: str) -> str:
    """A prompt without what an editor adds to a file."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()
    if not text:
        raise InvalidInput("the prompt is empty")
    return text


def _keystrokes_for(text: str, kind: Kind) -> str:
    """What to type, for `text` to reach the model."""
    for pattern, reason in kind.refusals:
        if re.search(pattern, text):
            raise InvalidInput(f"with no channel, {reason}")
    # A first sign can make it a command, and one in the last word can open a list of completions.
    if not text[:1].isalnum():
        text = f" {text}"
    if text.strip() and re.search(r"[\\:@/$]", text.rsplit(maxsplit=1)[-1]):
        text = f"{text} "
    return text


class _Giving:
    """One prompt that is typed, by a caller who holds the input lock."""

    def __init__(
        self, core: Client, driver: Driver, record: AgentRecord, deadline: Deadline
    ) -> None:
        self._core, self._driver, self._record, self._deadline = core, driver, record, deadline
        self.ids = Ids(core, driver.pin, driver.kind, record)

    def start_of(self, delivery: Delivery) -> TurnStart | None:
        return start_of(self._driver, self._record, delivery)

    def recorded(self, delivery: Delivery, seconds: float) -> TurnStart | None:
        """Its turn, if the transcript shows that within `seconds` and the agent's life."""
        if start := self.start_of(delivery):
            return start

        def decide(look: Look) -> TurnStart | bool | None:
            return self.start_of(delivery) or look.status.state == "ended" or None

        try:
            found = drive(until(self._core, self._driver.pin, decide, "the prompt", seconds))
        except WaitTimeout:
            return None
        return found if isinstance(found, TurnStart) else None

    def settle_last(self) -> bool:
        """Find out what became of a prompt whose caller died. False if there is no such prompt.

        If it was never given, its id is freed, so that no later prompt is taken for it.
        """
        owed = self.ids.of_this_conversation()[-1:]
        if not owed or owed[0].stage != "begun":
            return False
        is_taken = self.recorded(owed[0], RECORDING) is not None
        self.ids.write(replace(owed[0], stage="taken" if is_taken else "unsent"))
        return True

    def give(self, lock: InputLock, keystrokes: str, delivery: Delivery) -> TurnStart:
        kind = self._driver.kind
        self._note(delivery)
        try:
            doubt = type_text(
                self._core,
                self._driver.pin,
                kind.input_style,
                keystrokes,
                self._deadline.left(),
                in_pieces=kind.quotes_pastes,
                lock=lock,
            )
        except Error:
            self._note(replace(delivery, stage="unsent"))
            raise
        start = self.recorded(
            delivery,
            min(RECORDING, self._deadline.left())
            if doubt
            else max(RECORDING, self._deadline.left()),
        )
        if start or not doubt:
            self._note(replace(delivery, stage="taken"))
        if start:
            return start
        if self._driver.look(self._core).status.state == "ended":
            return TurnStart(unescaped(delivery.id), "", 0)
        raise doubt or _unrecorded(self._driver.pin)

    def _note(self, delivery: Delivery) -> None:
        if delivery.id:
            self.ids.write(delivery)


def _unrecorded(pin: Pin) -> OutcomeUnknown:
    return OutcomeUnknown(f"{pin.pane_id} took the prompt, but its record lacks it")


def type_command(
    core: Client, driver: Driver, lock: InputLock, command: str, deadline: Deadline
) -> None:
    """Give one of the interface's own commands. The caller holds the input lock."""
    style, seconds = driver.kind.input_style, deadline.left()
    if doubt := type_text(core, driver.pin, style, command, seconds, in_pieces=False, lock=lock):
        raise doubt


def _require_empty_input(core: Client, driver: Driver) -> None:
    """Only the screen tells an input for prompts from one for the shell."""
    patience = Deadline(_EMPTYING)
    while driver.screen(core).draft != "":
        if not patience.left():
            message = f"nothing was sent: {driver.pin.pane_id} holds a draft, or shows no input"
            raise Refused._showing(message, "\n".join(driver.screen(core).rows), "not_ready")
        time.sleep(0.02)


def _give_directly(
    core: Client, driver: Driver, lock: InputLock, look: Look, order: messages.Begin
) -> TurnStart | None:
    channel = require_channel(core, driver.pin, look, "this prompt")
    if driver.kind.takes_prompts_through_input:
        _require_empty_input(core, driver)
    seen_at = time.monotonic()

    def press_enter() -> None:
        if time.monotonic() > seen_at + _FRESH and not driver.screen(core).draft:
            raise Refused(f"nothing was sent: {driver.pin.pane_id} shows no input", "not_ready")
        press(core, driver.pin, lock, "Enter")

    if not isinstance(found := channel.act(order, None, press_enter), messages.Found):
        return None
    driver.latest_direct = found
    return _same_text(found.delivery, order.text, direct_start(found))


@step(acts=True)
def give_prompt(
    core: Client, pin: Pin, text: str, id: str | None, timeout: float | None
) -> TurnStart | None:
    """Give a prompt, or find it given. `None` if the agent is busy, and nothing was done."""
    driver, deadline, text = driver_of(pin), time_to_type(timeout), cleaned(text)
    with closing(InputLock(core, pin, deadline.left())) as lock:
        look = driver.look(core)
        if look.record is None or not look.record.session_id:
            is_idle(pin, look)
            return None
        if driver.kind.composes_accents and look.channel is None:
            text = unicodedata.normalize("NFC", text)
        giving = _Giving(core, driver, look.record, deadline)
        earlier = known_of(look, giving.ids, id) if id else None
        if isinstance(earlier, messages.Found):
            return _same_text(earlier.delivery, text, direct_start(earlier))
        if earlier is not None:
            if start := giving.start_of(earlier):
                return _same_text(earlier, text, start)
            if earlier.stage == "taken":
                if start := giving.recorded(earlier, min(RECORDING, deadline.left())):
                    return _same_text(earlier, text, start)
                raise _unrecorded(pin)
        if not (lock.is_held and is_idle(pin, look)):
            return None
        if look.channel is not None:
            return _give_directly(core, driver, lock, look, messages.Begin(text, id))
        keystrokes = _keystrokes_for(text, driver.kind)
        if giving.settle_last():
            return None
        offset = driver.latest.offset if driver.latest else 0
        delivery = Delivery(escaped(id or ""), digest(text), look.record.session_id, offset)
        return giving.give(lock, keystrokes, delivery)


def _same_text(earlier: Delivery | None, text: str, start: TurnStart) -> TurnStart:
    if earlier is None or earlier.text != digest(text):
        raise InvalidInput(f"the id {start.id!r} was used for another text")
    return start
