"""What an agent is doing, as two tables. Pure.

`advance` folds an agent's entries into its latest turn. Where there is no channel, `judge` gives
its state from that turn and the other evidence. All I/O is the driver's business.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from paneproof._agents.entries import (
    Asked,
    Began,
    Called,
    Ended,
    Ending,
    Entry,
    Erred,
    Prompted,
    RequestKind,
    Said,
    Settled,
    ToolCall,
    Used,
    Woke,
)

State: TypeAlias = Literal["starting", "idle", "working", "needs_input", "ended", "unknown"]
Activity: TypeAlias = Literal["idle", "working", "unknown"] | RequestKind
Doubt: TypeAlias = Literal["absent", "unrecorded", "unread", "unproven"]

_N = TypeVar("_N", int, float)

LAUNCHING = 60.0
"""Seconds for which a wrapper may have yet to run its agent."""
STARTING = 10.0
"""Seconds for which an agent may show its input and have no record."""
WRITING = 2.0
"""Seconds by which a record may lag behind a dialog, or be half written."""


class TurnSoFar(Struct, frozen=True):
    """What an agent has said of one turn."""

    key: str
    prompt: str | None = None
    began_at: float = 0.0
    end: Ending | None = None
    message: str = ""
    """Which message `answer` is from, since one may take several entries."""
    answer: str = ""
    error: str | None = None
    calls: tuple[ToolCall, ...] = ()
    """Those that may still be waiting for a permission."""
    asked: tuple[Asked, ...] = ()
    used: Used | None = None


def _sum(before: _N | None, more: _N | None) -> _N | None:
    if before is None:
        return more
    return before if more is None else before + more


def _with_more(used: Used | None, more: Used) -> Used:
    if used is None or (more.message is not None and more.message == used.message):
        return used or more
    return Used(
        more.model or used.model,
        _sum(used.input_tokens, more.input_tokens),
        _sum(used.output_tokens, more.output_tokens),
        _sum(used.cost_usd, more.cost_usd),
        more.message,
    )


def _ended(turn: TurnSoFar, how: Ending) -> TurnSoFar:
    return replace(turn, end=how, calls=(), asked=())


def advance(turn: TurnSoFar | None, entry: Entry) -> TurnSoFar | None:
    """The latest turn, once `entry` has been said."""
    if isinstance(entry, Began):
        return TurnSoFar(entry.key, entry.prompt, entry.at)
    if turn is None or turn.end is not None:
        return TurnSoFar(entry.key, "", entry.at) if isinstance(entry, Woke) else turn
    match entry:
        case Prompted(key) | Ended(key) if key not in (None, turn.key):
            return turn
        case Prompted(_, text):
            return replace(turn, prompt=text) if turn.prompt is None else turn
        case Said(message, text) if message == turn.message:
            return replace(turn, answer=turn.answer + text, error=None)
        case Said(message, text):
            return replace(turn, message=message, answer=text, error=None)
        case Called(call):
            return replace(turn, calls=(*turn.calls, call))
        case Asked(_, call):
            is_new = all(it.call.id != call.id for it in turn.asked)
            renewed = tuple(entry if it.call.id == call.id else it for it in turn.asked)
            return replace(turn, asked=(*renewed, entry) if is_new else renewed)
        case Settled(id):
            calls = tuple(it for it in turn.calls if it.id != id)
            return replace(
                turn, calls=calls, asked=tuple(it for it in turn.asked if it.call.id != id)
            )
        case Used():
            return replace(turn, used=_with_more(turn.used, entry))
        case Erred(text):
            return replace(turn, error=text)
        case Ended(_, None):
            return _ended(turn, "done" if turn.error is None else "failed")
        case Ended(_, "failed", text):
            return _ended(replace(turn, error=text), "failed")
        case Ended(_, how, text) if how is not None:
            return _ended(replace(turn, answer=text or ""), how)
    return turn


class Sight(NamedTuple):
    """What the screen shows."""

    has_input: bool
    menu: Literal["permission", "other"] | None
    proves_call: bool
    """Its dialog is about one of the open calls, and can be about no other."""


class Evidence(NamedTuple):
    """All that the state depends on."""

    is_running: bool
    has_had_session: bool = False
    was_starting: bool = False
    has_record: bool = False
    is_understood: bool = True
    awaits_channel: bool = False
    activity: Activity | None = None
    """The agent's own word for what it is doing, if it keeps one."""
    has_turn: bool = False
    is_turn_open: bool = False
    has_open_calls: bool = False
    sight: Sight | None = None
    """`None` until somebody has looked."""
    doubt: Doubt | None = None
    doubted_for: float = 0.0
    """The doubt of the last verdict, and the seconds for which each has had it."""

    def has_doubted(self, doubt: Doubt, seconds: float) -> bool:
        """Whether this doubt has lasted too long to be a moment's lag."""
        return self.doubt == doubt and self.doubted_for > seconds


class Verdict(NamedTuple):
    """A state. One that `may_change` can do so with no file being written, so it is polled."""

    state: State
    may_change: bool = False
    doubt: Doubt | None = None
    request: RequestKind | None = None


def _is_unread(it: Evidence) -> bool:
    return it.has_record and (it.activity == "unknown" or not it.is_understood)


def _is_at_work(it: Evidence) -> bool:
    """An agent with no word of its own asks for nothing in a turn that has no open call."""
    if it.activity is None:
        return it.is_turn_open and not it.has_open_calls
    return it.activity == "working"


_BY_RECORD: list[tuple[Callable[[Evidence], bool], Verdict]] = [
    (lambda it: not it.is_running and it.has_had_session, Verdict("ended", True, "absent")),
    (
        lambda it: not it.is_running and it.has_doubted("absent", LAUNCHING),
        Verdict("ended", True, "absent"),
    ),
    # A wrapper may have yet to start it.
    (lambda it: not it.is_running, Verdict("starting", True, "absent")),
    (
        lambda it: _is_unread(it) and it.has_doubted("unread", WRITING),
        Verdict("unknown", True, "unread"),
    ),
    (lambda it: _is_unread(it) and it.was_starting, Verdict("starting", True, "unread")),
    (_is_unread, Verdict("working", True, "unread")),
    (lambda it: it.awaits_channel, Verdict("starting", True)),
    (lambda it: it.activity == "idle", Verdict("idle")),
    (_is_at_work, Verdict("working")),
]
"""The first row that holds decides. If none does, the screen has to."""


def _is_unproven(it: Evidence, sight: Sight) -> bool:
    """Whether the record may be about to explain a dialog, or the screen to drop an old one."""
    if it.activity == "dialog" or (it.activity is None and not it.has_turn):
        return False
    return not (sight.proves_call or it.has_doubted("unproven", WRITING))


def _asking(kind: RequestKind, doubt: Doubt | None = "unproven") -> Verdict:
    return Verdict("needs_input", True, doubt, kind)


_BY_SCREEN: list[tuple[Callable[[Evidence, Sight], bool], Verdict]] = [
    (lambda it, on: not it.has_record and on.menu is not None, _asking("dialog", None)),
    (lambda it, on: not it.has_record and not on.has_input, Verdict("starting", True)),
    (
        lambda it, on: not it.has_record and it.has_doubted("unrecorded", STARTING),
        Verdict("unknown", True, "unrecorded"),
    ),
    (lambda it, on: not it.has_record, Verdict("starting", True, "unrecorded")),
    (
        lambda it, on: it.activity is None and on.menu is None and it.is_turn_open,
        Verdict("working", True),
    ),
    (
        lambda it, on: it.activity is None and on.menu is None and not on.has_input,
        Verdict("starting", True),
    ),
    (
        lambda it, on: it.activity is None and on.menu is None and it.has_open_calls,
        Verdict("idle", True),
    ),
    (lambda it, on: it.activity is None and on.menu is None, Verdict("idle")),
    (_is_unproven, Verdict("working", True, "unproven")),
    (lambda it, on: it.activity == "permission", _asking("permission")),
    (lambda it, on: it.activity == "question", _asking("question")),
    (lambda it, on: it.activity == "dialog", _asking("dialog")),
    (
        lambda it, on: on.menu == "permission" and (it.is_turn_open or on.proves_call),
        _asking("permission"),
    ),
    (lambda it, on: it.is_turn_open, _asking("question")),
    (lambda it, on: True, _asking("dialog")),
]


def judge(evidence: Evidence) -> Verdict | None:
    """The agent's state. `None` if that takes a look at the screen, and `evidence` has none."""
    for holds, verdict in _BY_RECORD:
        if holds(evidence):
            return verdict
    if (sight := evidence.sight) is None:
        return None
    verdict = next(verdict for holds, verdict in _BY_SCREEN if holds(evidence, sight))
    return verdict._replace(doubt=None) if sight.proves_call else verdict
