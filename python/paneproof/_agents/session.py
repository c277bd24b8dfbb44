"""The calls on an agent. Each is written once, and works with a channel or with keys."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress

import attrs
from msgspec.structs import replace

from paneproof._agents.call import Call, time_to_act
from paneproof._agents.controls.control import Control
from paneproof._agents.conversation import CLOCK_ERROR, RECORDING, TurnSoFar
from paneproof._agents.entries import Delivery
from paneproof._agents.history import History, id_of
from paneproof._agents.journal import digest
from paneproof._agents.observer import Observation, Observer
from paneproof._agents.requests import Response
from paneproof._backend.waiting import Deadline, Waiting, work
from paneproof._backend.waits import wait_idle
from paneproof._native import SystemProcess
from paneproof._values.agent import AgentStatus, Progress, Request, Turn, Usage
from paneproof._values.errors import (
    InvalidInput,
    NotLive,
    OutcomeUnknown,
    Refused,
    StoreError,
    WaitTimeout,
)

_STILL_BUSY = "the agent in {pane} was still busy, so nothing was sent"
_STILL_RUNNING = "the turn in {pane} is still running; call wait to go on waiting"
_GRACE = 2.0
"""Seconds that the commands of an interrupted turn have to end, before they are killed."""
_STILL = 0.2
"""Seconds for which the screen must stand still before a hook's message is read from it."""
_LEAVING = 1.0
"""Seconds that an agent may take to end, once a dialog has told it to."""


@attrs.frozen
class TurnUpdate:
    """A turn's new steps, and the turn itself if it has ended or needs input.

    Different sources divide a turn into different steps. So `counted_by` names the session that
    counted them.
    """

    id: str
    steps: list[Progress]
    counted_by: str | None
    turn: Turn | None


class Session:
    """The calls on one agent. Each ends by its deadline, and may be cancelled."""

    def __init__(self, observer: Observer, control: Control) -> None:
        self._observer, self._control = observer, control
        self._conversation = observer.conversation
        self._history = History(observer.kind, observer.source)
        self._name = os.urandom(4).hex()

    def status(self, call: Call) -> Waiting[AgentStatus]:
        """Return what the agent is doing."""
        return (yield from self._observer.observe(call)).status

    def next_status(self, call: Call, last: AgentStatus | None) -> Waiting[AgentStatus]:
        """Wait until the agent's status is other than `last`."""
        return self._observer.until(
            call, lambda it: it.status if it.status != last else None, call.deadline
        )

    def begin(self, call: Call, text: str, id: str) -> Waiting[None]:
        """Give a prompt once the agent is idle, unless the prompt with this id has been given."""
        observer, text = self._observer, self._control.normalized(_cleaned(text))
        with observer.watching(call) as changes:
            while True:
                seen = yield from changes.next(call.deadline, _STILL_BUSY)
                if (yield from self._was_given(call, text, id)):
                    return
                if not self._is_idle(call, seen):
                    continue
                revision = self._conversation.revision
                with (yield from call.locked()):
                    # Another caller may have gone first.
                    yield from observer.source.read(call)
                    if self._conversation.revision != revision:
                        seen = yield from observer.judge(call)
                    was_settled = yield from self._settle_last_prompt(call)
                    if (yield from self._was_given(call, text, id)):
                        return
                    is_free = was_settled and self._is_idle(call, seen)
                    if is_free and (yield from self._give(call, text, id)):
                        return
                changes.hurry()

    def follow(
        self, call: Call, id: str | None, steps_read: int | None, counted_by: str | None
    ) -> Waiting[TurnUpdate]:
        """Wait until a turn has ended, needs a person, or has more than `steps_read` steps.

        With no `id`, follow the latest turn. Steps are returned only if `steps_read` is given.
        """
        if (found := (yield from self._find(call, id))) is None:
            return TurnUpdate(id or "", [], self._name, Turn(id or "", "ended"))
        if steps_read and counted_by not in (None, self._name):
            steps_read = None

        def current() -> TurnSoFar:
            return self._conversation.turns.get(found.key, found)

        def steps() -> list[Progress]:
            return [] if steps_read is None else current().steps[steps_read:]

        wants_latest, id = id is None and not found.end, id or id_of(found)
        with self._observer.watching(call, wants_text=steps_read is not None) as changes:
            while True:
                seen = yield from changes.next_unless(
                    lambda: current().end, call.deadline, _STILL_RUNNING
                )
                if seen is not None and not current().end:
                    self._observer.require_understood(call, seen)
                if wants_latest and current().is_empty:
                    # That turn was only a compaction, so the caller wants the turn before it.
                    return (yield from self.follow(call, None, steps_read, counted_by))
                turn = yield from self._as_turn(id, current(), seen and seen.status.request)
                if turn or steps():
                    return TurnUpdate(
                        id, steps(), self._name if steps_read is not None else counted_by, turn
                    )

    def reply(self, call: Call, request: Request, response: Response) -> Waiting[str | None]:
        """Answer this request and no other. Returns the id of the turn that asked, if any."""
        yield from self._observer.source.read(call)
        turn = self._conversation.open
        if turn is None and request.kind != "dialog":
            turn = self._conversation.latest
        yield from self._control.answer(call, request, response)
        if turn is not None:
            return id_of((yield from self._history.name(turn)))
        with suppress(WaitTimeout):
            yield from self._observer.until(
                call, lambda it: it.status.state == "ended" or None, Deadline(_LEAVING)
            )
        return None

    def interrupt(self, call: Call) -> Waiting[str | None]:
        """Stop the agent's work and its commands. Returns the turn's id, if there was one."""
        with (yield from call.locked()):
            seen = yield from self._observer.observe(call)
            self._observer.require_understood(call, seen)
            if seen.status.state in ("idle", "ended"):
                return None
            earlier = None if self._conversation.open else self._conversation.latest
            yield from self._control.stop(call)
        if not call.has_acted or (turn := self._conversation.latest) is None or turn is earlier:
            return None
        yield from self._end_commands(call, turn.began_at)
        return id_of((yield from self._history.name(turn)))

    def steer(self, call: Call, text: str) -> Waiting[None]:
        """Add text to the turn that is under way."""
        text = _cleaned(text)
        self._observer.require_running(call, (yield from self._observer.observe(call)))
        yield from self._control.steer(call, text)

    def compact(self, call: Call) -> Waiting[None]:
        """Have an idle agent summarise its conversation, and wait until it has."""
        with (yield from call.locked()):
            self._observer.require_running(call, (yield from self._observer.observe(call)))
            yield from self._control.compact(call)

    def clear(self, call: Call) -> Waiting[None]:
        """Have an idle agent start a new conversation, and wait until it has."""
        with (yield from call.locked()):
            self._observer.require_running(
                call, before := (yield from self._observer.observe(call))
            )
            yield from self._control.clear(call)
            try:
                yield from self._observer.until(
                    call,
                    lambda it: it.status.session_id != before.status.session_id or None,
                    time_to_act(call.deadline.left()),
                )
            except WaitTimeout:
                unseen = (
                    f"the agent in {call.pin.pane_id} was told to clear, but has not done so yet"
                )
                raise OutcomeUnknown(unseen) from None

    def _is_idle(self, call: Call, seen: Observation) -> bool:
        """Return true if the agent is idle, and false if it is busy.

        Raises if the agent has ended, shows a dialog, or is in an unknown state.
        """
        self._observer.require_running(call, seen)
        if (request := seen.status.request) is not None:
            about = f" about {request.tool}" if request.tool else ""
            shown = f"the agent in {call.pin.pane_id} shows a {request.kind}{about}"
            raise Refused(f"nothing was typed: {shown}. Answer it with reply first.", "not_ready")
        return seen.status.state == "idle"

    def _was_given(self, call: Call, text: str, id: str) -> Waiting[bool]:
        if self._conversation.opened is None:
            return False
        turn = self._history.in_memory(id)
        delivery = (turn and turn.delivery) or (yield from self._history.delivery_of(call, id))
        if delivery and not turn and delivery.stage == "begun":
            # The prompt's caller is still typing, or has died. Only the agent's record can tell
            # whether the prompt arrived.
            turn = yield from self._history.turn_of(delivery)
        if not (turn or (delivery and delivery.stage == "taken")):
            return False
        if delivery is None or delivery.text != digest(text):
            raise InvalidInput(f"nothing was sent: the id {id!r} was used for another text")
        return True

    def _settle_last_prompt(self, call: Call) -> Waiting[bool]:
        """Find out what became of a prompt whose caller died. Returns true if there was none.

        If that prompt was never given, its id is freed, so that no later prompt is mistaken for it.
        """
        assert self._conversation.opened is not None
        journal, session = self._history.journal, self._conversation.opened.session
        if (last := journal.last(session)) is None or last.stage != "begun":
            return True
        # A recent prompt gets time to appear in the transcript. An old one has had that time.
        is_recent = time.time() < journal.written_at(session) + 2 * RECORDING
        lag = Deadline(RECORDING if is_recent else 0)
        turn = yield from self._await_turn(call, last, min(lag.left(), call.deadline.left()))
        if turn or not lag.left():
            journal.write(replace(last, stage="taken" if turn else "unsent"))
        return False

    def _give(self, call: Call, text: str, id: str) -> Waiting[bool]:
        """Give a prompt, and journal it before and after. Returns false if the agent was busy."""
        delivery, journal = (yield from self._history.begin(call, id, text)), self._history.journal
        before = self._conversation.latest
        stage, patience = "begun", time_to_act(call.deadline.left())
        try:
            try:
                stage = (
                    "taken" if (yield from self._control.give(call, text, delivery)) else "unsent"
                )
            except OutcomeUnknown:
                if not (
                    yield from self._await_turn(call, delivery, min(RECORDING, patience.left()))
                ):
                    raise
                stage = "taken"
            except Exception:
                stage = "unsent"
                # A prompt that a hook has blocked may have begun a turn. Its id is free again.
                if turn := self._history.in_memory(id):
                    turn.delivery = None
                raise
        finally:
            if stage != "begun" or not call.has_acted:
                # The caller must learn what became of the prompt, even if the journal is full.
                with suppress(StoreError):
                    journal.write(
                        replace(delivery, stage="taken" if stage == "taken" else "unsent")
                    )
        if stage != "taken":
            return False

        def was_dropped() -> bool:
            latest = self._conversation.latest
            return latest is not None and latest is not before and latest.is_empty

        # Wait for the turn to show, or the next caller could mistake the agent for idle.
        turn = yield from self._await_turn(call, delivery, patience.left(), was_dropped)
        if turn is None and was_dropped():
            with suppress(StoreError):
                journal.write(replace(delivery, stage="unsent"))
            with suppress(WaitTimeout):
                yield from wait_idle(call.core, call.pin, _STILL, time_to_act(0).timeout)
            rows = (yield from self._observer.screen(call)).rows
            dropped = "nothing was sent: the agent dropped the prompt, probably because of a hook"
            raise Refused._showing(dropped, "\n".join(filter(str.strip, rows)), "not_ready")
        return True

    def _await_turn(
        self,
        call: Call,
        delivery: Delivery,
        seconds: float,
        is_lost: Callable[[], bool] = lambda: False,
    ) -> Waiting[TurnSoFar | None]:
        """Return a prompt's turn, if that shows within `seconds` and while the agent lives."""
        deadline = Deadline(seconds)
        with self._observer.watching(call) as changes, suppress(WaitTimeout):
            while True:
                yield from changes.next_unless(lambda: True, deadline)
                turn = yield from self._history.turn_of(delivery)
                if turn or self._has_ended() or is_lost():
                    return turn
        return None

    def _find(self, call: Call, id: str | None) -> Waiting[TurnSoFar | None]:
        """Return the turn with this id, or else the latest turn.

        Returns `None` if the agent has ended without such a turn.
        """
        history, conversation, turn = self._history, self._conversation, None
        if id is not None and (turn := history.in_memory(id)):
            return turn

        def has_caught_up(seen: Observation) -> bool | None:
            """Whether the transcript, which lags, has the turn that the agent is working on."""
            return bool(id or conversation.open or seen.status.state != "working") or None

        patience = Deadline(min(RECORDING, call.deadline.left()))
        try:
            yield from self._observer.until(call, has_caught_up, patience, _STILL_RUNNING)
        except WaitTimeout:
            if not call.deadline.left():
                raise
        if conversation.opened and id is None:
            turns = (it for it in reversed([*conversation.turns.values()]) if not it.is_empty)
            turn = next(turns, None) or (yield from history.from_transcript(None))
            if turn := turn or conversation.latest:
                yield from history.name(turn)
        elif conversation.opened and id is not None:
            try:
                turn = yield from self._find_by_id(call, id)
            except NotLive:
                return None
        if turn is None and not self._has_ended():
            raise InvalidInput(f"{call.pin.pane_id} has had no turn{f' {id!r}' if id else ''}")
        return turn

    def _find_by_id(self, call: Call, id: str) -> Waiting[TurnSoFar | None]:
        if (delivery := (yield from self._history.delivery_of(call, id))) is None:
            return self._history.in_memory(id) or (yield from self._history.from_transcript(id))
        if delivery.stage != "taken":
            return (yield from self._await_turn(call, delivery, 0))
        if lost := self._history.lost_turn(delivery):
            return (yield from self._await_turn(call, delivery, 0)) or lost
        turn = yield from self._await_turn(call, delivery, min(RECORDING, call.deadline.left()))
        if turn is None and not self._has_ended():
            if not call.deadline.left():
                raise call.timed_out(call.deadline, _STILL_RUNNING)
            raise OutcomeUnknown(
                f"the agent in {call.pin.pane_id} took the prompt, but its transcript does not "
                "show it; call wait again, or look at the pane"
            )
        return turn

    def _as_turn(self, id: str, turn: TurnSoFar, request: Request | None) -> Waiting[Turn | None]:
        """Return what a caller sees of a turn, or `None` while it is at work."""
        if not ((end := turn.end) or request):
            return None
        used = yield from self._history.usage_of(turn)
        usage = Usage(used.model, used.input_tokens, used.output_tokens, used.cost_usd)
        if end is None:
            return Turn(id, "needs_input", request=request, usage=usage)
        answer = turn.answer if end == "done" else None
        return Turn(id, end, answer, turn.error if end == "failed" else None, usage=usage)

    def _has_ended(self) -> bool:
        activity = self._conversation.doing.activity
        return activity == "gone" or (
            activity == "absent" and self._conversation.opened is not None
        )

    def _end_commands(self, call: Call, since: float) -> Waiting[None]:
        """End the commands of an interrupted turn, for an agent that leaves them running."""
        variable, agent = self._observer.kind.command_variable, self._observer.source.process
        if variable is None or agent is None or not agent.runs():
            return

        def is_command(process: SystemProcess) -> bool:
            is_marked = process.variable(variable) not in (None, agent.variable(variable))
            return is_marked and process.started_at() >= since - CLOCK_ERROR

        def end() -> object:
            members = (SystemProcess.at(it.pid) for it in call.core.processes(call.pin))
            commands = [it.pid for it in members if it and is_command(it)]
            return commands and call.core.end_commands(call.pin, commands, _GRACE)

        if survivors := (yield from work(end)):
            raise OutcomeUnknown(f"the turn has stopped, but its command still runs as {survivors}")


def _cleaned(text: str) -> str:
    """Return a prompt without a byte order mark, carriage returns or white space at its ends."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()
    if not text:
        raise InvalidInput("the prompt is empty")
    return text
