"""Giving a prompt at most once, and finding its turn in the transcript."""

from __future__ import annotations

import re

from paneproof._agents import notes
from paneproof._agents.record import Transcript
from paneproof._agents.session import Look, Session, session_of
from paneproof._agents.turns import (
    RECORDING,
    TYPING,
    Place,
    alone,
    is_idle,
    typing_terms,
    until,
)
from paneproof._backend.steps import step
from paneproof._backend.waiting import drive, hub
from paneproof._native import Client
from paneproof._values.errors import (
    Error,
    InvalidInput,
    OutcomeUnknown,
    WaitTimeout,
)
from paneproof._values.pin import Pin

_EMPTYING = 3.0
"""Seconds for the input to become empty, before it counts as somebody's draft."""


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
        return drive(until(core, pin, decide, "the prompt", seconds))[0]
    except WaitTimeout:
        return None


def _submit(core: Client, session: Session, typed: str, note: notes.Note) -> Error | None:
    """Gives the error of a prompt that may have been taken. Raises that of one which was not."""
    typing = typing_terms()
    typing["is_in_pieces"] = bool(session.kind and session.kind.quotes_pastes)

    def is_taken(_: str) -> bool:
        if session.latest is None or note.session not in session.latest.path.name:
            session.look(core)
        return _place_of(session, note) is not None

    limits = TYPING, _EMPTYING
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
    with alone(pin) as is_alone:
        look = session.look(core)
        typed = _typed(text, session)
        if note := name and notes.read(core, pin, name):
            if note.text != notes.digest(text):
                raise InvalidInput(f"the id {id!r} was used for another text")
            if place := _place_of(session, note):
                return place._replace(id=id or "")
        if not (is_alone and is_idle(pin, look)):
            return None
        # A caller that died may have given its prompt, which the record has yet to show. If it has
        # not, its note goes, so that no later prompt is taken for it.
        last = notes.last(core, pin)
        if last and (owed := notes.read(core, pin, last)) and not _place_of(session, owed):
            if not _recorded(core, pin, owed, RECORDING) and last != name:
                notes.erase(core, pin, last)
            if note and (place := _place_of(session, note)):
                return place._replace(id=id or "")
            if not is_idle(pin, look := session.look(core)):
                return None
        assert look.tie is not None
        offset = session.latest.offset if session.latest else 0
        note = notes.Note(notes.digest(text), look.tie.session_id, offset)
        if name:
            notes.write(core, pin, name, note)
        doubt = _submit(core, session, typed, note)
        if place := _recorded(core, pin, note, RECORDING if doubt else TYPING):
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
