"""Which prompts a conversation has been given, by their ids. `docs/formats.md` has the format.

Each conversation has a file in the agent's own directory, so an id outlasts the process, the pane
and the server.
"""

from __future__ import annotations

import functools
import hashlib
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from paneproof import _native
from paneproof._agents.entries import Delivery
from paneproof._values.errors import StoreError

_DIRECTORY = "paneproof-ids"
_UNUSED = 30 * 86400
"""Seconds after which a conversation's file is removed, if its transcript no longer exists."""


class Versioned(msgspec.Struct):
    """The part of a stored object that every release can read."""

    version: int


def digest(text: str) -> str:
    """Return a digest of a prompt. White space at its ends is ignored, since agents trim it."""
    return hashlib.sha256(text.strip().encode("utf-8", "replace")).hexdigest()[:32]


def escaped(id: str) -> str:
    """Return an id as a journal stores it, in ASCII."""
    return id.encode("unicode_escape").decode()


def unescaped(id: str) -> str:
    """Return the id that `escaped` was given."""
    return id.encode().decode("unicode_escape")


class _IdFile:
    """An incremental reader of one conversation's journal file."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset, self._deliveries = path, 0, dict[str, Delivery]()
        self._lock = threading.Lock()

    def find(self, id: str | None) -> Delivery | None:
        """Return the latest entry for an escaped id, or with `None` the latest of all."""
        with self._lock:
            self._read_new_lines()
            if id is None:
                return next(reversed(self._deliveries.values()), None)
            return self._deliveries.get(id)

    def taken(self) -> list[Delivery]:
        """Return the entry of each prompt that the agent is known to have taken."""
        with self._lock:
            self._read_new_lines()
            return [it for it in self._deliveries.values() if it.stage == "taken"]

    def _read_new_lines(self) -> None:
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._offset)
            while (line := file.readline()).endswith(b"\n"):
                self._take(line)
                self._offset += len(line)

    def _take(self, line: bytes) -> None:
        if not line.strip():
            return
        # A crash may have cut a line short.
        with suppress(msgspec.DecodeError):
            if msgspec.json.decode(line, type=Versioned).version != 1:
                raise StoreError(f"{self._path} was written by a newer paneproof; upgrade")
            delivery = msgspec.json.decode(line, type=Delivery)
            self._deliveries.pop(delivery.id, None)
            if delivery.stage != "unsent":
                self._deliveries[delivery.id] = delivery


_id_file_at = functools.lru_cache(1024)(_IdFile)
os.register_at_fork(after_in_child=_id_file_at.cache_clear)


def copy_ids(old_home: Path, old_session: str, home: Path, session: str) -> None:
    """Add the prompts that one conversation has taken to the journal of another."""
    if taken := _IdFile(_path_in(old_home, old_session)).taken():
        (path := _path_in(home, session)).parent.mkdir(mode=0o700, exist_ok=True)
        _append(path, b"\n".join(map(msgspec.json.encode, taken)))


def _path_in(home: Path, session: str) -> Path:
    return home / _DIRECTORY / f"{session}.jsonl"


def _append(path: Path, lines: bytes) -> None:
    with open(path, "ab", opener=functools.partial(os.open, mode=0o600)) as file:
        file.write(b"\n" + lines + b"\n")


class IdJournal:
    """The journal files of all the conversations in one agent's directory."""

    def __init__(self, home: Path, find_transcript: Callable[[Path, str], Path | None]) -> None:
        self._home, self._find_transcript = home, find_transcript
        self._directory = home / _DIRECTORY

    def find(self, session: str, id: str) -> Delivery | None:
        """Return the latest entry for an id in one conversation."""
        return _id_file_at(self._path_of(session)).find(escaped(id))

    def last(self, session: str) -> Delivery | None:
        """Return the entry for the last prompt that was given, or may have been given."""
        return _id_file_at(self._path_of(session)).find(None)

    def written_at(self, session: str) -> float:
        """Return when a conversation's file was last written."""
        return self._path_of(session).stat().st_mtime

    def stamp(self) -> object:
        """Return a value that changes whenever a journal file is created."""
        return _native.stamp(bytes(self._directory)) or (self._directory.exists() and object())

    def write(self, delivery: Delivery) -> None:
        """Append an entry, which replaces any earlier one for its id."""
        path = self._path_of(delivery.session)
        try:
            if not path.exists():
                self._directory.mkdir(mode=0o700, exist_ok=True)
                self._remove_unused()
            _append(path, msgspec.json.encode(delivery))
        except OSError as error:
            raise StoreError(f"cannot keep the id in {path}: {error.strerror}") from None

    def _path_of(self, session: str) -> Path:
        return _path_in(self._home, session)

    def _remove_unused(self) -> None:
        for path in self._directory.glob("*.jsonl"):
            with suppress(OSError):
                is_old = time.time() - path.stat().st_mtime > _UNUSED
                if is_old and not self._find_transcript(self._home, path.stem):
                    path.unlink()
