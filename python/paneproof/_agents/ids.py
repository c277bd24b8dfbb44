"""Which prompts a conversation has been given, by their ids. `docs/formats.md` has the format.

Each conversation has a journal in the agent's own folder, so an id outlasts the process, the pane
and the server. A tag lists the conversations of one occupant, so it outlasts `/clear` too.
"""

from __future__ import annotations

import functools
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from paneproof._agents.kind import AgentRecord, Kind
from paneproof._native import Client
from paneproof._values.errors import StoreError
from paneproof._values.pin import Pin

_FOLDER = "paneproof-ids"
_CONVERSATIONS = "@paneproof.conversations"
_UNUSED = 30 * 86400
"""Seconds after which the journal of a conversation that has no transcript any more is removed."""


class Delivery(msgspec.Struct, frozen=True):
    """If the prompt was given, it is the first at `offset` or later in the session's transcript."""

    id: str
    """Escaped to ASCII."""
    text: str
    """The prompt's digest."""
    session: str
    offset: int
    stage: Literal["begun", "taken", "unsent"] = "begun"
    version: int = 1


class _Versioned(msgspec.Struct):
    version: int


def digest(text: str) -> str:
    """Of a prompt, as an agent may trim it."""
    return hashlib.sha256(text.strip().encode("utf-8", "replace")).hexdigest()[:32]


def escaped(id: str) -> str:
    """An id as a journal holds it."""
    return id.encode("unicode_escape").decode()


def unescaped(id: str) -> str:
    """Undoes `escaped`."""
    return id.encode().decode("unicode_escape")


class _IdFile:
    """One conversation's file, read on from where the last read ended."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset, self._deliveries = path, 0, dict[str, Delivery]()

    def read(self) -> dict[str, Delivery]:
        """The last word on each id, in the order of those words."""
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            offset = file.seek(self._offset)
            for line in file:
                if line.endswith(b"\n"):
                    self._take(line)
                    offset += len(line)
            self._offset = offset
        return dict(self._deliveries)

    def _take(self, line: bytes) -> None:
        # A crash may have cut a line short.
        with suppress(msgspec.DecodeError):
            if msgspec.json.decode(line, type=_Versioned).version != 1:
                raise StoreError(f"{self._path} was written by a newer paneproof; upgrade")
            delivery = msgspec.json.decode(line, type=Delivery)
            self._deliveries.pop(delivery.id, None)
            if delivery.stage != "unsent":
                self._deliveries[delivery.id] = delivery


_id_file_at = functools.lru_cache(1024)(_IdFile)


class Ids:
    """The ids that count for one agent now."""

    def __init__(self, core: Client, pin: Pin, kind: Kind, record: AgentRecord) -> None:
        self._core, self._pin, self._kind, self._record = core, pin, kind, record
        self._occupant = digest(f"{pin.pane_id} {pin.pid}")[:12]
        self._conversations: list[str] | None = None

    def of_this_conversation(self) -> list[Delivery]:
        """From the first to the last. This does not ask tmux."""
        return list(self._read(self._record.session_id).values())

    def find(self, id: str) -> Delivery | None:
        """What is known of this id, in any conversation that the occupant has had."""
        if found := self._read(self._record.session_id).get(escaped(id)):
            return found
        self._conversations, old = self._tags(_CONVERSATIONS, f"@paneproof.turn-{digest(repr(id))}")
        earlier = (self._read(session).get(escaped(id)) for session in self._conversations)
        # 0.3 kept each id in a tag of its own.
        from_tag = Delivery(escaped(id), old[0], old[1], int(old[2])) if old else None
        return next(filter(None, earlier), from_tag)

    def write(self, delivery: Delivery) -> None:
        """Keep this as the last word on its id."""
        path = self._path(delivery.session)
        try:
            if not path.exists():
                path.parent.mkdir(mode=0o700, exist_ok=True)
                self._remove_unused()
            with open(path, "ab", opener=functools.partial(os.open, mode=0o600)) as file:
                file.write(b"\n" + msgspec.json.encode(delivery) + b"\n")
        except OSError as error:
            raise StoreError(f"cannot keep the id in {path}: {error.strerror}") from None
        if self._conversations is not None and delivery.session not in self._conversations:
            self._conversations.append(delivery.session)
            value = ":".join(["1", self._occupant, *self._conversations[-100:]])
            self._core.command(self._pin, ["set-option", "-p", _CONVERSATIONS, value], witnesses=())

    def _path(self, session: str) -> Path:
        return self._record.home / _FOLDER / f"{session}.jsonl"

    def _read(self, session: str) -> dict[str, Delivery]:
        return _id_file_at(self._path(session)).read()

    def _tags(self, *names: str) -> Iterator[list[str]]:
        """The words of each tag, if it is this occupant's."""
        for value in self._core.options(self._pin, names):
            version, _, rest = value.partition(":")
            if version not in ("", "1"):
                raise StoreError(f"{self._pin.pane_id} has tags of a newer paneproof; upgrade")
            occupant, *words = rest.split(":")
            yield words if occupant == self._occupant else []

    def _remove_unused(self) -> None:
        for path in (self._record.home / _FOLDER).glob("*.jsonl"):
            with suppress(OSError):
                is_old = time.time() - path.stat().st_mtime > _UNUSED
                if is_old and not self._kind.find_transcript(self._record.home, path.stem):
                    path.unlink()
