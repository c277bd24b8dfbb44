"""Finding a turn, and following it over the channel or in the transcript."""

from __future__ import annotations

import functools
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import attrs
from msgspec.structs import replace

from paneproof._agents import requests
from paneproof._agents.channel import messages
from paneproof._agents.channel.client import Channel, ChannelDown
from paneproof._agents.driver import Driver, Look, driver_of
from paneproof._agents.ids import Ids
from paneproof._agents.journal import Delivery, digest, escaped, unescaped
from paneproof._agents.kind import Kind
from paneproof._agents.narration import Happening
from paneproof._agents.record import AgentRecord
from paneproof._agents.state import TurnSoFar
from paneproof._agents.transcript import Transcript
from paneproof._agents.waits import RECORDING, require_understood, until
from paneproof._backend.steps import step
from paneproof._backend.waiting import Deadline, Sleep, Waiting, drive, work
from paneproof._backend.waits import screen_of, timed_out
from paneproof._native import Client
from paneproof._values.agent import Progress, Request, Turn, Usage
from paneproof._values.errors import OutcomeUnknown, WaitTimeout
from paneproof._values.pin import Pin

_GOAL = "the end of the turn, which goes on,"
_DRAWING = 0.02
"""Seconds between looks for a dialog that the channel has left to the screen."""


class TurnStart(NamedTuple):
    """A turn is the first that starts at `offset` or later in the transcript at `path`.

    The channel knows one that `is_direct` by its id. Should the channel go down, that is the first
    from `offset` on in the `session` whose prompt has the digest `text`.
    """

    id: str
    path: str
    offset: int
    is_direct: bool = False
    session: str = ""
    text: str = ""


@attrs.frozen
class News:
    """The steps that a caller has not heard, and the turn if it has ended or needs input."""

    progress: list[Progress]
    turn: Turn | None


def direct_start(found: messages.Found) -> TurnStart:
    """That of a turn which the channel has told of."""
    if (given := found.delivery) is None:
        return TurnStart(found.id, "", 0, True)
    return TurnStart(found.id, "", given.offset, True, given.session, given.text)


def start_of(driver: Driver, record: AgentRecord, delivery: Delivery) -> TurnStart | None:
    """Where the transcript has the delivery's prompt."""
    path = driver.latest.path if driver.latest else None
    if path is None or delivery.session not in path.name:
        path = driver.kind.find_transcript(record.home, delivery.session)
    offset = delivery.offset
    while path and (
        turn := (read := Transcript(driver.kind, path, offset)).read(up_to_prompt=True)
    ):
        if digest(turn.prompt or "") == delivery.text:
            return TurnStart(unescaped(delivery.id) or turn.key, str(path), read.start)
        if turn.prompt is None and turn.end is None:
            break
        offset = read.start + 1
    return None


def latest_start(core: Client, driver: Driver, record: AgentRecord) -> TurnStart | None:
    """The latest turn as of the last look, with its id if it was given one."""
    if driver.latest_direct is not None:
        return direct_start(driver.latest_direct)
    driver.read_latest(record)
    if (latest := driver.latest) is None or latest.turn is None:
        return None
    own = TurnStart(latest.turn.key, str(latest.path), latest.start)
    for delivery in Ids(core, driver.pin, driver.kind, record).of_this_conversation()[-1:]:
        if (start := start_of(driver, record, delivery)) and start[1:] == own[1:]:
            return start
    return own


def known_of(look: Look, ids: Ids, id: str) -> messages.Found | Delivery | None:
    """The turn with this id if the channel has it, or else the journal's word on that id."""
    with suppress(ChannelDown):
        match look.channel and look.channel.ask(messages.Find(id)):
            case messages.Found() as found:
                return found
            case messages.Earlier(delivery):
                return delivery
            case messages.Done():
                return None
    return ids.find(id)


@step(acts=False)
def find_turn(core: Client, pin: Pin, id: str | None) -> TurnStart | None:
    """The turn with this id, or the latest."""
    driver = driver_of(pin)
    look = driver.look(core)

    def is_recorded(look: Look) -> bool | None:
        is_open = look.channel or look.has_subagents or driver.open_turn()
        return bool(is_open or look.status.state != "working") or None

    # A transcript lags, and the turn before must not be taken for the one under way.
    if id is None and not is_recorded(look):
        with suppress(WaitTimeout):
            drive(until(core, pin, is_recorded, "the turn", RECORDING))
    if (record := driver.last_record) is None:
        return None
    if id is None or (driver.latest_direct and driver.latest_direct.id == id):
        return latest_start(core, driver, record)
    known = known_of(look, Ids(core, pin, driver.kind, record), id)
    if isinstance(known, messages.Found):
        return direct_start(known)
    if known is not None:
        # A prompt that was taken is awaited in the transcript, which may lag.
        awaited = direct_start(messages.Found(id, 0, known)) if known.stage == "taken" else None
        return start_of(driver, record, known) or awaited
    driver.read_latest(record)
    if (latest := driver.latest) is None:
        return None
    starts = (at for at, key in latest.turns_backwards() if key == id)
    return next((TurnStart(id, str(latest.path), at) for at in starts), None)


def _as_turn(
    id: str, so_far: TurnSoFar | None, request: Request | None, is_gone: bool = False
) -> Turn | None:
    """`None` while it is at work."""
    used = so_far and so_far.used
    usage = (
        Usage(used.model, used.input_tokens, used.output_tokens, used.cost_usd) if used else Usage()
    )
    if so_far and so_far.end:
        answer = so_far.answer if so_far.end == "done" else None
        return Turn(
            id, so_far.end, answer, so_far.error if so_far.end == "failed" else None, usage=usage
        )
    if is_gone:
        return Turn(id, "ended", usage=usage)
    return Turn(id, "needs_input", request=request, usage=usage) if request else None


def _news(happenings: list[Happening], turn: Turn | None) -> News | None:
    steps = [
        Progress(it.kind, it.text, *((it.call.tool, it.call.input) if it.call else ()))
        for it in happenings
    ]
    return News(steps, turn) if steps or turn else None


def _follow_channel(
    core: Client, driver: Driver, channel: Channel, order: messages.Wait, deadline: Deadline
) -> Waiting[News]:
    # A deadline that has passed still gets the turn as it stands.
    while isinstance(
        report := (yield from channel.converse(order, max(deadline.left(), 5 * _DRAWING))),
        messages.Report,
    ):
        request = None
        if asked := next((it for it in report.turn.asked if not it.is_on_screen), None):
            request = requests.from_channel(driver.kind, asked)
        elif not report.turn.end and (report.turn.asked or report.has_dialog):
            request = (yield from work(lambda: driver.look(core), core.socket_path)).status.request
        if news := _news(report.happenings, _as_turn(order.id, report.turn, request)):
            return news
        if not deadline.left():
            break
        yield Sleep(_DRAWING)
    screen = yield from work(lambda: screen_of(core, driver.pin))
    raise timed_out(deadline, f"{_GOAL} in {driver.pin.pane_id}", screen, None)


def _after_channel(core: Client, driver: Driver, start: TurnStart) -> Waiting[TurnStart]:
    """The same turn in the transcript. It has no path if the agent ended before writing it."""
    delivery = Delivery(escaped(start.id), start.text, start.session, start.offset)

    def decide(look: Look) -> TurnStart | None:
        if (
            start.text
            and (record := driver.last_record)
            and (found := start_of(driver, record, delivery))
        ):
            return found
        return TurnStart(start.id, "", 0) if look.status.state == "ended" else None

    try:
        return (yield from until(core, driver.pin, decide, "the turn", RECORDING))
    except WaitTimeout:
        raise OutcomeUnknown(
            f"the channel in {driver.pin.pane_id} is down, and no record has the turn"
        ) from None


def _with_unwritten_end(turn: TurnSoFar, look: Look, lag: float) -> TurnSoFar:
    """Claude Code writes nothing when it is interrupted before the first token."""
    record = look.record
    if turn.end or not record or record.activity != "idle" or record.since < turn.began_at:
        return turn
    if turn.error is not None:
        return replace(turn, end="failed")
    return replace(turn, end="interrupted") if time.time() - record.since >= lag else turn


@functools.lru_cache(64)
def _transcript_of(kind: Kind, path: str, offset: int) -> Transcript:
    """Kept, since a caller who follows a turn's progress comes back for each step."""
    return Transcript(kind, Path(path), offset)


def _judge_transcript(
    driver: Driver, start: TurnStart, heard: int | None, lag: float, look: Look
) -> News | None:
    transcript = _transcript_of(driver.kind, start.path, start.offset)
    turn = transcript.read() if start.path else None
    if turn and not driver.is_open(turn):
        turn = replace(turn, end=turn.end or "interrupted")
    is_latest = driver.latest is not None and driver.latest.start == transcript.start
    if turn and turn.end == "done" and look.has_subagents and is_latest:
        turn = replace(turn, end=None)
    turn = turn and _with_unwritten_end(turn, look, lag)
    if not (turn and turn.end):
        require_understood(driver.pin, look)
    result = _as_turn(start.id, turn, look.status.request, look.status.state == "ended")
    return _news([] if heard is None else transcript.narration.happenings[heard:], result)


@step(acts=False)
def follow_turn(
    core: Client,
    pin: Pin,
    start: TurnStart,
    timeout: float | None,
    heard: int | None = None,
    was_stopped: bool = False,
) -> Waiting[News]:
    """Wait until a turn has ended or needs a person, or has had more steps than were `heard`."""
    driver, deadline = driver_of(pin), Deadline(timeout)
    if start.is_direct:
        channel = driver.channel or (yield from work(lambda: driver.look(core))).channel
        if channel is not None:
            with suppress(ChannelDown):
                order = messages.Wait(start.id, heard)
                return (yield from _follow_channel(core, driver, channel, order, deadline))
        # The transcript counts its steps in another way, so it can tell no more of them.
        start, heard = (yield from _after_channel(core, driver, start)), None
    decide = functools.partial(
        _judge_transcript, driver, start, heard, 0 if was_stopped else RECORDING
    )
    return (yield from until(core, pin, decide, _GOAL, deadline.left() if timeout else timeout))
