"""Giving a prompt at most once, and finding its turn in the transcript."""

from __future__ import annotations

import re
from contextlib import closing

from msgspec.structs import replace

from paneproof._agents import ids
from paneproof._agents.driver import Driver, Look, driver_of
from paneproof._agents.ids import Delivery, Ids
from paneproof._agents.kind import AgentRecord, Kind
from paneproof._agents.menus import MARKERS
from paneproof._agents.transcript import Transcript
from paneproof._agents.waits import RECORDING, TurnStart, is_idle, time_to_type, until
from paneproof._backend.steps import step
from paneproof._backend.waiting import Deadline, drive, hub
from paneproof._native import Client, InputLock
from paneproof._values.errors import Error, InvalidInput, OutcomeUnknown, WaitTimeout
from paneproof._values.pin import Pin
from paneproof._values.requests import Judges, Typing

_EMPTYING = 3.0
"""Seconds for the input to become empty, before it counts as somebody's draft."""
_BEFORE_EMPTY_INPUT = re.compile(rf"[{MARKERS}]\s")


def _keystrokes_for(text: str, kind: Kind) -> str:
    """What to type, for `text` to reach the model."""
    for pattern, reason in kind.refusals:
        if re.search(pattern, text):
            raise InvalidInput(reason)
    # A first sign can make it a command, and one in the last word can open a list of completions.
    if not text[:1].isalnum():
        text = f" {text}"
    if text.strip() and re.search(r"[\\:@/$]", text.rsplit(maxsplit=1)[-1]):
        text = f"{text} "
    return text


def _start_of(driver: Driver, record: AgentRecord, delivery: Delivery) -> TurnStart | None:
    """Where the transcript has the delivery's prompt."""
    path = driver.latest.path if driver.latest else None
    if path is None or delivery.session not in path.name:
        path = driver.kind.find_transcript(record.home, delivery.session)
    offset = delivery.offset
    while path and (
        turn := (read := Transcript(driver.kind, path, offset)).read(up_to_prompt=True)
    ):
        if ids.digest(turn.prompt or "") == delivery.text:
            return TurnStart(ids.unescaped(delivery.id) or turn.key, str(path), read.start)
        if turn.prompt is None and turn.end is None:
            break
        offset = read.start + 1
    return None


class _Giving:
    """One prompt on its way, by a caller who holds the input lock."""

    def __init__(
        self, core: Client, driver: Driver, record: AgentRecord, deadline: Deadline
    ) -> None:
        self._core, self._driver, self._record, self._deadline = core, driver, record, deadline
        self.ids = Ids(core, driver.pin, driver.kind, record)

    def start_of(self, delivery: Delivery) -> TurnStart | None:
        return _start_of(self._driver, self._record, delivery)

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

    def give(self, keystrokes: str, delivery: Delivery) -> TurnStart:
        self._note(delivery)
        try:
            doubt = self._submit(keystrokes, delivery)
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
            return TurnStart(ids.unescaped(delivery.id), "", 0)
        raise doubt or _unrecorded(self._driver.pin)

    def _note(self, delivery: Delivery) -> None:
        if delivery.id:
            self.ids.write(delivery)

    def _submit(self, keystrokes: str, delivery: Delivery) -> OutcomeUnknown | None:
        """Gives the error if the prompt may have been taken, and raises it if it was not."""
        core, driver, seconds = self._core, self._driver, self._deadline.left()

        def is_empty(before_cursor: str) -> bool:
            return bool(_BEFORE_EMPTY_INPUT.fullmatch(before_cursor)) and driver.draft(core) == ""

        def is_taken(_: str) -> bool:
            if driver.latest is None or delivery.session not in driver.latest.path.name:
                driver.look(core)
            return self.start_of(delivery) is not None

        typing = Typing(expected=[], witnesses=[], is_in_pieces=driver.kind.quotes_pastes)
        judges = Judges(is_ready=None, is_empty=is_empty, is_taken=is_taken)
        limits = seconds, _EMPTYING
        try:
            core.submit(hub(), driver.pin, keystrokes, typing, judges=judges, timeouts=limits)
        except OutcomeUnknown as error:
            return error
        return None


def _unrecorded(pin: Pin) -> OutcomeUnknown:
    return OutcomeUnknown(f"{pin.pane_id} took the prompt, but its record lacks it")


@step(acts=True)
def give_prompt(
    core: Client, pin: Pin, text: str, id: str | None, timeout: float | None
) -> TurnStart | None:
    """Give a prompt, or find it given. `None` if the agent is busy, and nothing was done."""
    driver, deadline = driver_of(pin), time_to_type(timeout)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()
    with closing(InputLock(core, pin, deadline.left())) as lock:
        look = driver.look(core)
        keystrokes = _keystrokes_for(text, driver.kind)
        if look.record is None or not look.record.session_id:
            is_idle(pin, look)
            return None
        giving = _Giving(core, driver, look.record, deadline)
        if earlier := id and giving.ids.find(id):
            if start := giving.start_of(earlier):
                return _same_text(earlier, text, start)
            if earlier.stage == "taken":
                if start := giving.recorded(earlier, min(RECORDING, deadline.left())):
                    return _same_text(earlier, text, start)
                raise _unrecorded(pin)
        if not (lock.is_held and is_idle(pin, look)) or giving.settle_last():
            return None
        offset = driver.latest.offset if driver.latest else 0
        session = look.record.session_id
        return giving.give(
            keystrokes, Delivery(ids.escaped(id or ""), ids.digest(text), session, offset)
        )


def _same_text(earlier: Delivery, text: str, start: TurnStart) -> TurnStart:
    if earlier.text != ids.digest(text):
        raise InvalidInput(f"the id {start.id!r} was used for another text")
    return start


def latest_start(core: Client, driver: Driver, record: AgentRecord) -> TurnStart | None:
    """The latest turn, with its id if it was given one."""
    if (latest := driver.latest) is None or latest.turn is None:
        return None
    own = TurnStart(latest.turn.key, str(latest.path), latest.start)
    for delivery in Ids(core, driver.pin, driver.kind, record).of_this_conversation()[-1:]:
        if (start := _start_of(driver, record, delivery)) and start[1:] == own[1:]:
            return start
    return own


@step(acts=False)
def find_turn(core: Client, pin: Pin, id: str | None) -> TurnStart | None:
    """The turn with this id, or the latest."""
    driver = driver_of(pin)
    driver.look(core)
    if (latest := driver.latest) is None or (record := driver.last_record) is None:
        return None
    if id is None:
        return latest_start(core, driver, record)
    if delivery := Ids(core, pin, driver.kind, record).find(id):
        return _start_of(driver, record, delivery)
    starts = (at for at, key in latest.turns_backwards() if key == id)
    return next((TurnStart(id, str(latest.path), at) for at in starts), None)
