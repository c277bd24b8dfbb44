"""Following an agent and its turn, until something is true of them."""

from __future__ import annotations

import fcntl
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import attrs

from paneproof._agents.record import Progress, Transcript
from paneproof._agents.session import KINDS, Look, describe, session_of
from paneproof._backend.steps import step
from paneproof._backend.waiting import Deadline, Sleep, Waiting, file_watch, work
from paneproof._backend.waits import timed_out
from paneproof._native import Client
from paneproof._values.agent import AgentStatus, Turn
from paneproof._values.errors import (
    NotLive,
    ProofUnavailable,
    Refused,
)
from paneproof._values.pin import Pin
from paneproof._values.requests import Typing

_T = TypeVar("_T")
_PAUSES = 0.005, 0.25
"""The first and longest time between looks, while a change would write to no file."""
RECORDING = 5.0
"""Seconds by which a transcript may lag behind a prompt, or behind the agent's state."""
TYPING = 60.0
"""Seconds for giving a prompt or a reply."""


class Place(NamedTuple):
    """A turn is the first that starts at `offset` or later in a transcript."""

    id: str
    path: str
    offset: int


def until(
    core: Client, pin: Pin, decide: Callable[[Look], _T | None], goal: str, timeout: float | None
) -> Waiting[_T]:
    """Ask `decide` whenever the agent may have changed. An outage of tmux is waited out."""
    session, deadline, pause = session_of(pin), Deadline(timeout), _PAUSES[0]
    with file_watch() as watch:

        def look() -> tuple[_T | None, bool]:
            watch.arm(armed := session.files(), session.terminal)
            seen = session.look(core)
            is_heard = seen.tie and seen.tie.transcript and armed == session.files()
            return decide(seen), seen.may_change or not is_heard

        while True:
            outage = None
            try:
                result, must_poll = yield from work(look, core.socket_path)
            except ProofUnavailable as error:
                if getattr(outage := error.proof, "reason", None) == "processes_hidden":
                    raise
                result, must_poll = None, True
            if result is not None:
                return result
            if not deadline.left():
                raise timed_out(deadline, f"{goal} in {pin.pane_id}", "", outage)
            yield Sleep(min(deadline.left(), pause if must_poll else math.inf), watch)
            pause = min(pause * 1.5, _PAUSES[1]) if must_poll else _PAUSES[0]


def require_understood(pin: Pin, look: Look) -> None:
    """Refuse to go on with an agent whose state is unknown."""
    status = look.status
    if status.state == "unknown":
        why = KINDS[status.kind].advice if look.tie is None else ""
        why = why or f"the record of version {status.version or 'unknown'} is not understood"
        raise Refused(f"{status.kind} in {pin.pane_id} cannot be followed: {why}", "not_ready")


def is_idle(pin: Pin, look: Look) -> bool:
    """False if it will be. Raises if it will not."""
    require_understood(pin, look)
    if (request := look.status.request) is not None:
        message = f"nothing was typed: the agent in {pin.pane_id} shows {describe(request)}"
        raise Refused(message, "not_ready")
    if look.status.state == "ended":
        raise NotLive(f"the agent in {pin.pane_id} has ended")
    return look.status.state == "idle"


@contextmanager
def alone(pin: Pin) -> Iterator[bool]:
    """Whether this caller alone may type, until it leaves or dies."""
    try:
        descriptor = os.open(f"/proc/{pin.pid}", os.O_RDONLY)
    except FileNotFoundError:
        raise NotLive(f"the agent in {pin.pane_id} has ended") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
        else:
            yield True
    finally:
        os.close(descriptor)


def typing_terms() -> Typing:
    """The record has shown what runs in the pane, so typing has no terms of its own."""
    return {"expected": [], "witnesses": []}


@step(acts=False)
def agent_status(core: Client, pin: Pin, kind: str | None = None) -> AgentStatus:
    """What the agent is doing. `kind` is what the caller knows it to be, if it does."""
    session = session_of(pin)
    session.kind = session.kind or KINDS.get(kind or "")
    return session.look(core).status


@step(acts=False)
def agent_started(core: Client, pin: Pin, timeout: float | None) -> Waiting[AgentStatus]:
    """Wait until it is no longer starting."""

    def decide(look: Look) -> AgentStatus | None:
        return None if look.status.state == "starting" else look.status

    return until(core, pin, decide, "the agent to start", timeout)


@step(acts=False)
def agent_idle(core: Client, pin: Pin, timeout: float | None) -> Waiting[bool]:
    """Wait until it can be given a prompt."""
    return until(core, pin, lambda it: is_idle(pin, it) or None, "an idle agent", timeout)


def _ending(turn: Progress, look: Look, lag: float) -> Progress:
    """Claude Code writes nothing when it is interrupted before the first token."""
    tie = look.tie
    if turn.end or not tie or tie.activity != "idle" or tie.since < turn.prompted_at:
        return turn
    if turn.error is not None:
        return attrs.evolve(turn, end="failed")
    return attrs.evolve(turn, end="interrupted") if time.time() - tie.since >= lag else turn


@step(acts=False)
def agent_follow(
    core: Client, pin: Pin, place: Place, timeout: float | None, was_stopped: bool = False
) -> Waiting[Turn]:
    """Wait until a turn has ended or needs a person."""
    session, transcripts = session_of(pin), list[Transcript]()

    def decide(look: Look) -> Turn | None:
        assert session.kind is not None
        transcripts[:] = transcripts or [Transcript(session.kind, Path(place.path), place.offset)]
        turn = transcripts[0].read() if place.path else None
        if turn and not session.is_open(turn):
            turn = attrs.evolve(turn, end=turn.end or "interrupted")
        turn = turn and _ending(turn, look, 0 if was_stopped else RECORDING)
        if turn and turn.end:
            answer = turn.answer if turn.end == "done" else None
            return Turn(place.id, turn.end, answer, turn.error if turn.end == "failed" else None)
        require_understood(pin, look)
        if look.status.state == "ended":
            return Turn(place.id, "ended")
        request = look.status.request
        return Turn(place.id, "needs_input", request=request) if request else None

    return until(core, pin, decide, "the end of the turn, which goes on,", timeout)
