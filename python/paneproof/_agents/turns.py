"""The steps of a turn: giving a prompt at most once, following it, answering and interrupting."""

from __future__ import annotations

import fcntl
import math
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import attrs

from paneproof._agents import notes
from paneproof._agents.menu import draft_in
from paneproof._agents.record import Progress, Transcript
from paneproof._agents.session import KINDS, Look, Session, describe, session_of
from paneproof._backend import steps
from paneproof._backend.steps import step
from paneproof._backend.waiting import Deadline, Sleep, Waiting, drive, file_watch, hub, work
from paneproof._backend.waits import timed_out
from paneproof._native import Client
from paneproof._values.agent import AgentStatus, Request, Turn
from paneproof._values.errors import (
    Error,
    InvalidInput,
    NotLive,
    OutcomeUnknown,
    ProofUnavailable,
    Refused,
    WaitTimeout,
)
from paneproof._values.pin import Pin
from paneproof._values.requests import Typing

_T = TypeVar("_T")
_PAUSES = 0.005, 0.25
"""The first and longest time between looks, while a change would write to no file."""
_RECORDING = 5.0
"""Seconds by which a transcript may lag behind a prompt, or behind the agent's state."""
_TYPING, _EMPTYING = 60.0, 3.0
"""Seconds for giving a prompt, and for the input to be empty before that."""
_DEAF = 0.6
"""Seconds for which a new dialog may ignore keys."""


class Place(NamedTuple):
    """A turn is the first that starts at `offset` or later in a transcript."""

    id: str
    path: str
    offset: int


def _until(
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


def _require_understood(pin: Pin, look: Look) -> None:
    status = look.status
    if status.state == "unknown":
        why = KINDS[status.kind].advice if look.tie is None else ""
        why = why or f"the record of version {status.version or 'unknown'} is not understood"
        raise Refused(f"{status.kind} in {pin.pane_id} cannot be followed: {why}", "not_ready")


def _is_idle(pin: Pin, look: Look) -> bool:
    """False if it will be. Raises if it will not."""
    _require_understood(pin, look)
    if (request := look.status.request) is not None:
        message = f"nothing was typed: the agent in {pin.pane_id} shows {describe(request)}"
        raise Refused(message, "not_ready")
    if look.status.state == "ended":
        raise NotLive(f"the agent in {pin.pane_id} has ended")
    return look.status.state == "idle"


@contextmanager
def _alone(pin: Pin) -> Iterator[bool]:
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


def _typing() -> Typing:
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

    return _until(core, pin, decide, "the agent to start", timeout)


@step(acts=False)
def agent_idle(core: Client, pin: Pin, timeout: float | None) -> Waiting[bool]:
    """Wait until it can be given a prompt."""
    return _until(core, pin, lambda it: _is_idle(pin, it) or None, "an idle agent", timeout)


def _typed(text: str, session: Session) -> str:
    """What to type, for `text` to reach the model. Spaces keep it from being a command."""
    assert session.kind is not None
    for pattern, reason in session.kind.refusals:
        if re.search(pattern, text):
            raise InvalidInput(reason)
    lead = " " * (not text[:1].isalnum())
    return lead + text + " " * bool(re.search(r"[\\:@/$]\S*\Z", text))


def _place_of(session: Session, note: notes.Note) -> Place | None:
    """Where the transcript has the note's prompt."""
    latest = session.latest
    if latest is None or session.kind is None:
        return None
    path = latest.path
    if note.session not in path.name:
        root = path.parents[session.kind.depth]
        path = next(root.rglob(f"*{note.session}.jsonl"), path.with_name(note.session))
    offset = note.offset
    while turn := (transcript := Transcript(session.kind, path, offset)).read(up_to_prompt=True):
        if notes.digest(turn.prompt or "") == note.text:
            return Place(turn.key, str(path), transcript.start)
        if turn.prompt is None and turn.end is None:
            break
        offset = transcript.start + 1
    return None


def _recorded(core: Client, pin: Pin, note: notes.Note, seconds: float) -> Place | None:
    session = session_of(pin)
    if place := _place_of(session, note):
        return place

    def decide(look: Look) -> list[Place | None] | None:
        place = _place_of(session, note)
        return [place] if place or look.status.state == "ended" else None

    try:
        return drive(_until(core, pin, decide, "the prompt", seconds))[0]
    except WaitTimeout:
        return None


def _submit(core: Client, session: Session, typed: str, note: notes.Note) -> Error | None:
    """Gives the error of a prompt that may have been taken. Raises that of one which was not."""
    typing = _typing()
    typing["is_in_pieces"] = bool(session.kind and session.kind.quotes_pastes)

    def is_taken(_: str) -> bool:
        if session.latest is None or note.session not in session.latest.path.name:
            session.look(core)
        return _place_of(session, note) is not None

    limits = _TYPING, _EMPTYING
    try:
        core.submit(hub(), session.pin, typed, typing, judges=(None, is_taken), timeouts=limits)
    except OutcomeUnknown as error:
        return error
    return None


@step(acts=True)
def agent_give(core: Client, pin: Pin, text: str, id: str | None) -> Place | None:
    """Give a prompt, or find it given. `None` if the agent is busy, and nothing was done."""
    session, name = session_of(pin), id and notes.name_for(id)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()
    with _alone(pin) as is_alone:
        look = session.look(core)
        typed = _typed(text, session)
        if note := name and notes.read(core, pin, name):
            if note.text != notes.digest(text):
                raise InvalidInput(f"the id {id!r} was used for another text")
            if place := _place_of(session, note):
                return place._replace(id=id or "")
        if not (is_alone and _is_idle(pin, look)):
            return None
        # A caller that died may have given its prompt, which the record has yet to show. If it has
        # not, its note goes, so that no later prompt is taken for it.
        last = notes.last(core, pin)
        if last and (owed := notes.read(core, pin, last)) and not _place_of(session, owed):
            if not _recorded(core, pin, owed, _RECORDING) and last != name:
                notes.erase(core, pin, last)
            if note and (place := _place_of(session, note)):
                return place._replace(id=id or "")
            if not _is_idle(pin, look := session.look(core)):
                return None
        assert look.tie is not None
        offset = session.latest.offset if session.latest else 0
        note = notes.Note(notes.digest(text), look.tie.session_id, offset)
        if name:
            notes.write(core, pin, name, note)
        doubt = _submit(core, session, typed, note)
        if place := _recorded(core, pin, note, _RECORDING if doubt else _TYPING):
            return place._replace(id=id or place.id)
        if session.look(core).status.state == "ended":
            return Place(id or "", "", 0)
        raise doubt or OutcomeUnknown(f"{pin.pane_id} took the prompt, but its record lacks it")


@step(acts=False)
def agent_find(core: Client, pin: Pin, id: str | None) -> Place | None:
    """The turn with this id, or the latest."""
    session = session_of(pin)
    session.look(core)
    if (latest := session.latest) is None:
        return None
    if id is None:
        return Place(latest.turn.key, str(latest.path), latest.start) if latest.turn else None
    if note := notes.read(core, pin, notes.name_for(id)):
        return (place := _place_of(session, note)) and place._replace(id=id)
    starts = (at for at, key in latest.turns_backwards() if key == id)
    return next((Place(id, str(latest.path), at) for at in starts), None)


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
        turn = turn and _ending(turn, look, 0 if was_stopped else _RECORDING)
        if turn and turn.end:
            answer = turn.answer if turn.end == "done" else None
            return Turn(place.id, turn.end, answer, turn.error if turn.end == "failed" else None)
        _require_understood(pin, look)
        if look.status.state == "ended":
            return Turn(place.id, "ended")
        request = look.status.request
        return Turn(place.id, "needs_input", request=request) if request else None

    return _until(core, pin, decide, "the end of the turn, which goes on,", timeout)


def _keys_for(look: Look, allow: bool, choice: str | None) -> list[str]:
    """Either one key that answers the request on show, or moves that answer nothing."""
    menu, request = look.menu, look.status.request
    assert request is not None
    if choice is None and not allow:
        return ["Escape"]
    if request.kind == "permission":
        key = menu and menu.key_to_allow_once()
        if choice is not None or key is None:
            raise InvalidInput("a permission takes allow, and needs a choice that allows only once")
        return [key]
    if menu is None or choice is None or choice not in request.choices:
        raise InvalidInput(f"give allow=False, or as choice one of {list(request.choices)}")
    number = menu.choices(request.input)[choice]
    if request.kind == "question":
        return [str(number)]
    if re.search(r"(?i)\balways\b|don.t ask", choice):
        raise InvalidInput("reply never makes a choice that lasts; use press")
    # A number confirms a choice in some dialogs, and only marks it in others.
    return ["Down"] * (number - menu.marked) + ["Up"] * (menu.marked - number) or ["Enter"]


@step(acts=True)
def agent_reply(core: Client, pin: Pin, request: Request, allow: bool, choice: str | None) -> None:
    """Answer this very request, with one key, and see it taken."""
    session, has_moved = session_of(pin), False

    def is_shown(look: Look) -> bool:
        return look.status.request is not None and look.status.request.id == request.id

    def key_when_heard(look: Look) -> list[str] | None:
        nonlocal has_moved
        if look.status.state == "working" and look.may_change and session.age_of("asking"):
            return None
        if not is_shown(look):
            raise Refused(f"{pin.pane_id} no longer shows that request", "not_ready")
        keys = _keys_for(look, allow, choice)
        if session.age_of(request.id) < _DEAF:
            return None
        if keys[0] not in ("Up", "Down"):
            return keys
        if not has_moved:
            has_moved = True
            steps.press(core, pin, keys, _typing())
        return None

    with _alone(pin) as is_alone:
        if not is_alone:
            raise Refused(f"another caller is typing into {pin.pane_id}", "not_ready")
        keys = drive(_until(core, pin, key_when_heard, "the dialog", _TYPING))
        steps.press(core, pin, keys, _typing())
        try:
            drive(
                _until(core, pin, lambda it: not is_shown(it) or None, "an effect", 2 * _RECORDING)
            )
        except WaitTimeout:
            raise OutcomeUnknown(
                f"{pin.pane_id} got the key, and still shows the request"
            ) from None


@step(acts=True)
def agent_stop(core: Client, pin: Pin, timeout: float | None) -> bool:
    """Interrupt it, and leave its input empty. False if it was idle."""
    session, deadline = session_of(pin), Deadline(timeout)
    pressed_at = -math.inf

    def is_stopped(look: Look) -> bool | None:
        nonlocal pressed_at
        _require_understood(pin, look)
        if look.status.state in ("idle", "ended"):
            return True
        # Escape approves nothing, but two in a row open a menu.
        if look.status.state != "starting" and time.monotonic() > pressed_at + 2:
            steps.press(core, pin, ["Escape"], _typing())
            pressed_at = time.monotonic()
        return None

    drive(_until(core, pin, is_stopped, "the agent to stop", deadline.left()))
    if pressed_at < 0:
        return False
    _take_back_prompt(core, session, deadline)
    return True


def _take_back_prompt(core: Client, session: Session, deadline: Deadline) -> None:
    """Claude Code puts a prompt back in its input if the model had not begun to answer."""
    pin, waited = session.pin, Deadline(min(_RECORDING, deadline.left()))
    while session.look(core).status.state == "idle" and waited.left():
        turn = session.latest.turn if session.latest else None
        if turn is None or not session.is_open(turn):
            return
        if draft_in(session.screen(core)):
            # With text in the input, this only empties it.
            steps.press(core, pin, ["C-c"], _typing())
            while draft_in(session.screen(core)) and waited.left():
                time.sleep(0.02)
            return
        time.sleep(0.02)
