"""All that is known of one agent, and the one place that decides when its turns begin and end.

This module does no I/O: sources supply the entries, and callers supply the time. A turn ends in one
of these ways.

| The turn ends when | Its status |
|---|---|
| it has `Stopped`, is not `Held`, and has no open offer or goal | that of the `Stopped` entry |
| the next turn begins, or another conversation opens | that of its last stop, or else cut short |
| the agent has been idle for a while without writing its end | cut short |
| the agent has ended, or the turn is from an earlier process that never finished it | `ended` |

A turn that is cut short has `failed` if it last had an error, and is otherwise `interrupted`.

An *offer* is a plan or a question that appears in a transcript, and that the model does not wait
for. It becomes a request once the work has stopped. The reply to an offer is a prompt, which
continues the same turn.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from paneproof._agents import state
from paneproof._agents.entries import (
    Asked,
    Began,
    Called,
    Concluded,
    Delegated,
    Delivery,
    Doing,
    Ending,
    Entry,
    Erred,
    Held,
    Opened,
    Placed,
    Prompted,
    Pursuing,
    Redrawing,
    Released,
    Said,
    Settled,
    Stopped,
    Stopping,
    SubagentDone,
    ToolCall,
    Unreadable,
    Used,
    Woke,
)
from paneproof._agents.state import Doubt, Evidence, Judgement, Shown
from paneproof._values.agent import Progress

RECORDING = 5.0
"""Seconds by which a transcript may lag behind a prompt, or behind the agent's state."""
NEXT_STEP, _UNLIKELY_STEP = 30.0, 1.0
"""Seconds to wait for the next step towards an active goal, and towards one that is ending."""
CLOCK_ERROR = 0.02
"""Seconds by which the kernel's time for a process's start may be off."""
_MOST_TURNS, _MOST_BYTES = 1000, 32 << 20
"""How many ended turns are kept, and about how many bytes. The transcript has the rest."""
_STEP_BYTES = 100

_N = TypeVar("_N", int, float)


class TurnSoFar:
    """What is known of one turn. `key` is the agent's own id for the turn."""

    def __init__(self, began: Began, transcript: Path | None = None) -> None:
        self.key, self.began_at, self.prompt = began.key, began.at, began.prompt
        self.delivery: Delivery | None = began.delivery
        self.transcript = transcript
        """The file that the turn is read from, or `None` if it comes over a channel."""
        self.followed_at = math.inf
        """When the next turn began."""
        self.stop: Stopped | None = None
        """How the model's work last stopped, unless it has gone on since."""
        self.end: Ending | None = None
        self.is_stopping = False
        self.goal_pause = 0.0
        """Seconds to wait after a stop for another step towards a goal, or 0 without a goal."""
        self.step = began.key
        """The key of the latest of the agent's own turns that have been joined into this one."""
        self.answer = ""
        self.error: str | None = None
        self.calls: dict[str, ToolCall] = {}
        """The calls that may still be waiting for a permission."""
        self.asked: dict[str, Asked] = {}
        self.offers: dict[str, Asked] = {}
        self.used = Used()
        self.subagents_done: list[SubagentDone] = []
        self.steps: list[Progress] = []
        self.size = 0
        self._message, self._pieces = "", list[str]()
        self._running: dict[str, ToolCall] = {}
        self._conclusion: str | None = None
        self._directory = ""

    @property
    def is_empty(self) -> bool:
        """Whether the turn has ended with no prompt and no steps, as a compaction does."""
        return self.end == "done" and self.prompt is None and not self.steps

    @property
    def awaits_reply(self) -> bool:
        """Whether the work has stopped with an offer that nobody has answered."""
        return bool(self.offers and self.stop and self.stop.how == "done")

    @property
    def outcome(self) -> Stopped | None:
        """The stop with which the turn would end now, or `None` if it would be cut short."""
        return None if self.awaits_reply else self.stop

    def take(self, entry: Entry) -> None:
        """Add an entry to a turn that has not ended."""
        match entry:
            case Prompted(key, text) if key in (None, self.key) and self.prompt is None:
                self.prompt = text
            case Prompted(_, text, is_reply=True):
                questions = (it for it in self.offers.values() if it.kind == "question")
                self.offers = {it.call.id: it for it in questions if it.call.id not in text}
            case Said(message, text):
                if message != self._message:
                    self._message, self._pieces = message, []
                self._pieces.append(text)
                self.error = None
                if text:
                    self._add_step(Progress("text", text), len(text))
            case Concluded(conclusion):
                self._conclusion = conclusion
            case Placed(directory):
                self._directory = directory
            case Called(call):
                if call.cwd is not None:
                    cwd = os.path.join(self._directory, call.cwd)
                    call = replace(call, cwd=cwd if os.path.isabs(cwd) else None)
                self.calls[call.id] = self._running[call.id] = call
                step = Progress("tool", None, call.tool, call.input, call.id)
                self._add_step(step, len(str(call.input)))
            case Asked(_, call):
                (self.offers if entry.is_offer else self.asked)[call.id] = entry
            case Settled(id, has_ended):
                self.calls.pop(id, None)
                self.asked.pop(id, None)
                if has_ended and (ran := self._running.pop(id, None)):
                    self._add_step(Progress("tool_done", None, ran.tool, ran.input, id), 0)
            case Used() if entry.message is None or entry.message != self.used.message:
                self.used = add_usage(self.used, entry)
            case SubagentDone():
                self.subagents_done.append(entry)
            case Erred(text):
                self.error = text
            case Stopping():
                self.is_stopping = True
            case Stopped(key) if key in (None, self.step):
                self.stop = entry

    def finish(self, stop: Stopped | None) -> None:
        """End the turn as `stop` says, or as one that was cut short."""
        if stop is None or stop.how is None:
            self.end = "failed" if self.error is not None else "done" if stop else "interrupted"
            self.answer = "".join(self._pieces)
        elif stop.how == "failed":
            self.end, self.error = "failed", stop.text
        else:
            self.end, self.answer = stop.how, self._conclusion or stop.text or ""
        self.calls, self.asked, self._pieces, self._running = {}, {}, [], {}
        self.offers = {}

    def _add_step(self, step: Progress, size: int) -> None:
        self.steps.append(step)
        self.size += size + _STEP_BYTES


class Conversation:
    """One agent's conversation and turns, and what it is doing."""

    def __init__(self, resumed_at: float = 0.0) -> None:
        """For a replay, `resumed_at` is when the agent's present process started."""
        self._resumed_at = resumed_at
        self.transcript: Path | None = None
        """The file that the entries are read from, or `None` for a channel."""
        self.opened: Opened | None = None
        self.doing = Doing("unrecorded")
        self.unreadable: Unreadable | None = None
        self.turns: dict[str, TurnSoFar] = {}
        """The turns by their keys, from the oldest to the latest."""
        self.latest: TurnSoFar | None = None
        self.revision = 0
        """A count that rises with each entry that is more than a piece of text."""
        self._holds: dict[str, float] = {}
        """Each reason why the agent is at work, with the time at which that reason expires."""
        self._undecided: list[Entry] = []
        """The first entries after an offer, held until the prompt shows whether it is the reply."""
        self._delegated: tuple[ToolCall, ...] = ()
        self._redrawn_at = self._doubted_since = 0.0
        self._last = Judgement("starting")
        self._size = 0

    @property
    def open(self) -> TurnSoFar | None:
        """The turn that is under way."""
        return self.latest if self.latest and self.latest.end is None else None

    @property
    def is_idle(self) -> bool:
        """Whether the entries show nothing that would keep the agent from taking a prompt."""
        return self.doing.activity in ("idle", "quiet") and not (self.open or self._holds)

    def is_held(self, reason: str) -> bool:
        """Whether the agent is at work for this reason."""
        return reason in self._holds

    def requests(self) -> list[Asked]:
        """Return the requests that are known without the screen, oldest first."""
        if (turn := self.open) is None:
            return []
        is_offering = turn.awaits_reply and not (self._holds or self._undecided)
        return [*(turn.offers if is_offering else turn.asked).values()]

    def open_calls(self) -> list[ToolCall]:
        """Return the calls that a dialog on the screen could be about."""
        own = self.open.calls.values() if self.open else ()
        return [it.call for it in self.requests()] or [*own, *self._delegated]

    def take(self, entries: Iterable[Entry], now: float) -> None:
        """Add a batch of entries from a source, and end the turn if its end is due."""
        for entry in entries:
            self.revision += not isinstance(entry, Said)
            self._take(entry, now)
        self._holds = {reason: until for reason, until in self._holds.items() if until > now}
        if (turn := self.open) and now >= self._ends_at(turn):
            has_gone = self.doing.activity in ("gone", "absent") and turn.outcome is None
            self._finish(turn, Stopped(how="ended") if has_gone else turn.outcome)

    def due_at(self) -> float:
        """Return the next time at which something will change even without a new entry."""
        return min([*self._holds.values(), self._ends_at(self.open) if self.open else math.inf])

    def judge(self, now: float, shown: Shown | None = None) -> Judgement | None:
        """Return what the agent is doing, or `None` if that cannot be told without its screen."""
        requests, turn = self.requests(), self.open
        evidence = Evidence(
            requests[0].kind if requests and self._has_record() else self.doing.activity,
            is_understood=self.unreadable is None and self.doing.activity != "unknown",
            has_had_session=self.opened is not None,
            was_starting=self._last.state == "starting",
            has_turn=self.latest is not None,
            is_turn_open=turn is not None,
            is_held=bool(self._holds),
            has_open_calls=bool(self.open_calls()),
            answerable=next((it.kind for it in requests if not it.is_on_screen), None),
            is_redrawing=now < self._redrawn_at,
            shown=shown,
            doubt=self._last.doubt,
            doubted_for=now - self._doubted_since,
        )
        if (judgement := state.judge(evidence)) is not None:
            self._note_doubt(judgement.doubt, now)
            self._last = judgement
        return judgement

    def _has_record(self) -> bool:
        return self.doing.activity not in ("gone", "absent", "unrecorded")

    def _note_doubt(self, doubt: Doubt | None, now: float) -> None:
        if doubt != self._last.doubt:
            self._doubted_since = now

    def _take(self, entry: Entry, now: float) -> None:
        turn = self.open
        match entry:
            case Opened():
                if turn and self.opened and entry.session != self.opened.session:
                    self._finish(turn, turn.outcome)
                self.opened = entry
            case Doing():
                self.doing = self.doing if self.doing.activity == "gone" else entry
            case Unreadable():
                self.unreadable = entry
            case Redrawing():
                self._redrawn_at = now + state.WRITING
            case Delegated(calls):
                self._delegated = calls
            case Held(reason, seconds):
                self._holds[reason] = now + seconds
            case Released(reason):
                self._holds.pop(reason, None)
            case _ if self._undecided:
                self._undecided.append(entry)
                if not isinstance(entry, Used | Placed):
                    self._decide(now)
            case Began() if turn and turn.awaits_reply:
                self._undecided = [entry]
            case Began():
                self._begin(entry)
            case Woke(key, at, is_subagent) if turn is None:
                self._begin(Began(key, at, "")).stop = Stopped() if is_subagent else None
            case Woke(is_subagent=False) if turn:
                turn.stop = None
            case Pursuing(str(key), at):
                is_resumed = turn and turn.began_at < self._started_at() <= at
                if turn is None or is_resumed or not (turn.goal_pause or turn.key == key):
                    turn = self._begin(Began(key, at, ""))
                turn.goal_pause, turn.step, turn.stop = NEXT_STEP, key, None
            case Pursuing(is_ending=is_ending) if turn and (turn.goal_pause or not is_ending):
                turn.goal_pause = _UNLIKELY_STEP if is_ending else NEXT_STEP
            case _ if turn:
                turn.take(entry)
                if turn.stop and turn.stop.is_final:
                    self._finish(turn, turn.stop)

    def _decide(self, now: float) -> None:
        """Continue the open turn if the prompt replies to its offer. Otherwise begin a turn."""
        (began, *entries), self._undecided = self._undecided, []
        assert isinstance(began, Began)
        if (turn := self.open) and any(isinstance(it, Prompted) and it.is_reply for it in entries):
            turn.step, turn.stop = began.key, None
            turn.take(Concluded(None))
        else:
            self._begin(began)
        for entry in entries:
            self._take(entry, now)

    def _begin(self, began: Began) -> TurnSoFar:
        """Begin a turn. Its key may be known, since a transcript that has moved is read again."""
        if (last := self.latest) and last.key != began.key:
            last.followed_at = began.at
            if last.end is None:
                self._finish(last, last.outcome)
        turn, known = TurnSoFar(began, self.transcript), self.turns.pop(began.key, None)
        if known is not None:
            turn.delivery = known.delivery
            self._size -= known.size if known.end else 0
        self.turns[turn.key] = self.latest = turn
        self.unreadable = None
        while len(self.turns) > 2 and (len(self.turns) > _MOST_TURNS or self._size > _MOST_BYTES):
            self._size -= self.turns.pop(next(iter(self.turns))).size
        return turn

    def _finish(self, turn: TurnSoFar, stop: Stopped | None) -> None:
        if self.unreadable and stop and stop.how == "done":
            stop = Stopped(
                how="failed", text=f"the turn's result is not known: {self.unreadable.flaw}"
            )
        is_earlier = turn.began_at < max(self._started_at(), self._resumed_at - CLOCK_ERROR)
        if is_earlier and stop is None and turn.error is None:
            stop = Stopped(how="ended")
        turn.finish(stop)
        self._size += turn.size
        self._undecided = []
        self.revision += 1

    def _started_at(self) -> float:
        return self.opened.started_at - CLOCK_ERROR if self.opened else 0

    def _ends_at(self, turn: TurnSoFar) -> float:
        """Return when an open turn ends, unless an entry comes first."""
        activity, since = self.doing.activity, self.doing.since
        if activity in ("gone", "absent") or turn.began_at < self._started_at():
            return 0
        if turn.awaits_reply:
            return math.inf
        if turn.stop is not None:
            return max([*self._holds.values(), turn.goal_pause and turn.stop.at + turn.goal_pause])
        # Claude Code writes nothing when it is interrupted before the first token.
        if activity == "idle" and since >= turn.began_at:
            return 0 if turn.is_stopping or turn.error is not None else since + RECORDING
        return math.inf


def _sum(before: _N | None, more: _N | None) -> _N | None:
    if before is None:
        return more
    return before if more is None else before + more


def add_usage(used: Used, more: Used) -> Used:
    """Return the sum of two amounts, under the later one's model if that has one."""
    return Used(
        more.model or used.model,
        _sum(used.input_tokens, more.input_tokens),
        _sum(used.output_tokens, more.output_tokens),
        _sum(used.cost_usd, more.cost_usd),
        more.message,
    )
