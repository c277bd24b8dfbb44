"""Which prompts a conversation has been given, by their ids. `docs/formats.md` has the format.

Each conversation has a file in the agent's own folder, so an id outlasts the process, the pane and
the server.
"""

from __future__ import annotations

import functools
import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from paneproof._values.errors import StoreError

_UNUSED = 30 * 86400
"""Seconds after which the file of a conversation that has no transcript any more is removed."""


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


class IdJournal:
    """The files of all conversations in one agent's folder."""

    def __init__(self, home: Path, find_transcript: Callable[[Path, str], Path | None]) -> None:
        self._home, self._folder, self._find_transcript = (
            home,
            home / "paneproof-ids",
            find_transcript,
        )

    def read(self, session: str) -> dict[str, Delivery]:
        """The last word on each escaped id, in the order of those words."""
        return _id_file_at(self._folder / f"{session}.jsonl").read()

    def write(self, delivery: Delivery) -> None:
        """Keep this as the last word on its id."""
        path = self._folder / f"{delivery.session}.jsonl"
        try:
            if not path.exists():
                self._folder.mkdir(mode=0o700, exist_ok=True)
                self._remove_unused()
            with open(path, "ab", opener=functools.partial(os.open, mode=0o600)) as file:
                file.write(b"\n" + msgspec.json.encode(delivery) + b"\n")
        except OSError as error:
            raise StoreError(f"cannot keep the id in {path}: {error.strerror}") from None

    def _remove_unused(self) -> None:
        for path in self._folder.glob("*.jsonl"):
            with suppress(OSError):
                is_old = time.time() - path.stat().st_mtime > _UNUSED
                if is_old and not self._find_transcript(self._home, path.stem):
                    path.unlink()
