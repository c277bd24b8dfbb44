"""The decision tables that turn evidence about an agent into its state. No I/O."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from paneproof._agents.entries import Activity, RequestKind

State: TypeAlias = Literal["starting", "idle", "working", "needs_input", "ended", "unknown"]
Doubt: TypeAlias = Literal["absent", "unrecorded", "unread", "unproven"]

LAUNCHING = 60.0
"""Seconds that a wrapper may take to start its agent."""
STARTING = 10.0
"""Seconds for which an agent may show its input and have no record."""
WRITING = 2.0
"""Seconds by which a record may lag behind a dialog, or be half written."""


class Shown(NamedTuple):
    """What the screen says of the agent's state."""

    has_input: bool
    menu: Literal["permission", "other"] | None
    proves_call: bool
    """Whether the dialog is about one of the open calls, and can be about no other."""


class Evidence(NamedTuple):
    """All that the state depends on."""

    activity: Activity
    is_understood: bool = True
    has_had_session: bool = False
    was_starting: bool = False
    has_turn: bool = False
    is_turn_open: bool = False
    is_held: bool = False
    has_open_calls: bool = False
    answerable: RequestKind | None = None
    """The kind of the first request that is known without the screen."""
    is_redrawing: bool = False
    shown: Shown | None = None
    """`None` until the screen has been read."""
    doubt: Doubt | None = None
    doubted_for: float = 0.0
    """How many seconds `doubt`, which is that of the last judgement, has lasted."""

    def has_doubted(self, doubt: Doubt, seconds: float) -> bool:
        """Whether this doubt has lasted for more than `seconds`."""
        return self.doubt == doubt and self.doubted_for > seconds

    def has_lost_record(self) -> bool:
        """Whether the agent's record has disappeared during a turn."""
        return self.activity == "unrecorded" and self.is_turn_open

    def is_busy(self) -> bool:
        """Whether the agent or a subagent has work under way."""
        return self.is_turn_open or self.is_held


class Judgement(NamedTuple):
    """An agent's state. If it `may_change` without a new entry, callers poll it."""

    state: State
    may_change: bool = False
    doubt: Doubt | None = None
    request: RequestKind | None = None


_BY_ENTRIES: list[tuple[Callable[[Evidence], bool], Judgement]] = [
    (lambda it: it.activity == "gone", Judgement("ended")),
    (
        lambda it: (
            it.activity == "absent" and (it.has_had_session or it.has_doubted("absent", LAUNCHING))
        ),
        Judgement("ended", True, "absent"),
    ),
    # A wrapper may not have started the agent yet.
    (lambda it: it.activity == "absent", Judgement("starting", True, "absent")),
    (
        lambda it: not it.is_understood and it.has_doubted("unread", WRITING),
        Judgement("unknown", True, "unread"),
    ),
    (lambda it: not it.is_understood and it.was_starting, Judgement("starting", True, "unread")),
    (lambda it: not it.is_understood, Judgement("working", True, "unread")),
    # An agent that loses its record during a turn is exiting. Its screen may show an old dialog.
    (
        lambda it: it.has_lost_record() and it.has_doubted("unrecorded", STARTING),
        Judgement("unknown", True, "unrecorded"),
    ),
    (Evidence.has_lost_record, Judgement("working", True, "unrecorded")),
    (lambda it: it.activity == "connecting", Judgement("starting", True)),
    # Another caller can decline an offer without a trace in the agent's record.
    (lambda it: it.activity == "unsaid" and bool(it.answerable), Judgement("needs_input", True)),
    (lambda it: it.answerable is not None, Judgement("needs_input")),
    (lambda it: it.activity in ("working", "compacting"), Judgement("working")),
    (lambda it: it.activity == "deliberating", Judgement("working", True, "unproven")),
    (lambda it: it.activity == "idle" and it.is_held, Judgement("working")),
    (lambda it: it.activity == "idle", Judgement("idle")),
    (lambda it: it.activity == "quiet" and it.is_busy(), Judgement("working")),
    (lambda it: it.activity == "quiet" and it.is_redrawing, Judgement("idle", True)),
    # A turn that has no open call asks for nothing.
    (
        lambda it: it.activity == "unsaid" and it.is_busy() and not it.has_open_calls,
        Judgement("working"),
    ),
]
"""The rules that need no screen. The first match decides. With no match, the screen decides."""


def _is_unproven(it: Evidence, on: Shown) -> bool:
    """Whether to keep waiting at a dialog that the record may yet explain, or that may be stale."""
    if it.activity == "dialog" or (it.activity == "unsaid" and not it.has_turn):
        return False
    return not (on.proves_call or it.has_doubted("unproven", WRITING))


def _asking(kind: RequestKind, doubt: Doubt | None = "unproven") -> Judgement:
    return Judgement("needs_input", True, doubt, kind)


def _shows_no_menu(it: Evidence, on: Shown) -> bool:
    return it.activity == "unsaid" and on.menu is None


_BY_SCREEN: list[tuple[Callable[[Evidence, Shown], bool], Judgement]] = [
    (lambda it, on: it.activity == "unrecorded" and on.menu is not None, _asking("dialog", None)),
    (lambda it, on: it.activity == "unrecorded" and not on.has_input, Judgement("starting", True)),
    (
        lambda it, on: it.activity == "unrecorded" and it.has_doubted("unrecorded", STARTING),
        Judgement("unknown", True, "unrecorded"),
    ),
    (lambda it, on: it.activity == "unrecorded", Judgement("starting", True, "unrecorded")),
    # A permission must never count as a plain dialog, where any choice is made without proof.
    (lambda it, on: it.activity == "quiet" and on.menu == "other", _asking("dialog", None)),
    (lambda it, on: it.activity == "quiet", Judgement("idle")),
    (lambda it, on: _shows_no_menu(it, on) and it.is_busy(), Judgement("working", True)),
    (lambda it, on: _shows_no_menu(it, on) and not on.has_input, Judgement("starting", True)),
    (lambda it, on: _shows_no_menu(it, on) and it.has_open_calls, Judgement("idle", True)),
    (_shows_no_menu, Judgement("idle")),
    (_is_unproven, Judgement("working", True, "unproven")),
    (lambda it, on: it.activity == "permission", _asking("permission")),
    (lambda it, on: it.activity == "question", _asking("question")),
    (lambda it, on: it.activity == "dialog", _asking("dialog")),
    (
        lambda it, on: on.menu == "permission" and (it.is_busy() or on.proves_call),
        _asking("permission"),
    ),
    (lambda it, on: it.is_busy(), _asking("question")),
    (lambda it, on: True, _asking("dialog")),
]


def judge(evidence: Evidence) -> Judgement | None:
    """Return the agent's state, or `None` if the screen is needed and has not been read."""
    for holds, judgement in _BY_ENTRIES:
        if holds(evidence):
            return judgement
    if (shown := evidence.shown) is None:
        return None
    judgement = next(judgement for holds, judgement in _BY_SCREEN if holds(evidence, shown))
    return judgement._replace(doubt=None) if shown.proves_call else judgement
