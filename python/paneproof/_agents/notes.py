"""What a pane remembers of the prompts that were given to it with an id. See `docs/formats.md`."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

from paneproof._native import Client
from paneproof._values.errors import StoreError
from paneproof._values.pin import Pin

LAST = "@paneproof.turn"
"""The option that names the note which was written last."""


def digest(text: str) -> str:
    """Of a prompt, as an agent may trim it."""
    return hashlib.sha256(text.strip().encode("utf-8", "replace")).hexdigest()[:32]


def name_for(id: str) -> str:
    """The option that holds the note of an id."""
    return f"{LAST}-{digest(repr(id))}"


class Note(NamedTuple):
    """The prompt is the first at `offset` or later in the session's transcript, if it was given."""

    text: str
    session: str
    offset: int


def _occupant(pin: Pin) -> str:
    return digest(f"{pin.pane_id} {pin.pid}")[:12]


def _value(core: Client, pin: Pin, name: str) -> list[str]:
    shown = core.command(pin, ["display-message", "-p", f"#{{{name}}}"], witnesses=()).strip()
    version, _, rest = shown.partition(":")
    if version not in ("", "1"):
        raise StoreError(f"{pin.pane_id} has notes of a newer paneproof; upgrade")
    occupant, *words = rest.split(":")
    return words if occupant == _occupant(pin) else []


def _set(core: Client, pin: Pin, name: str, *words: object) -> None:
    value = ":".join(map(str, (1, _occupant(pin), *words)))
    core.command(pin, ["set-option", "-p", name, value], witnesses=())


def read(core: Client, pin: Pin, name: str) -> Note | None:
    """This occupant's note by that name."""
    words = _value(core, pin, name)
    return Note(words[0], words[1], int(words[2])) if words else None


def write(core: Client, pin: Pin, name: str, note: Note) -> None:
    """Keep `note`, as the last one."""
    _set(core, pin, LAST, name)
    _set(core, pin, name, *note)


def last(core: Client, pin: Pin) -> str | None:
    """The name of the note that was written last."""
    return next(iter(_value(core, pin, LAST)), None)


def erase(core: Client, pin: Pin, name: str) -> None:
    """Forget a note."""
    _set(core, pin, name)
