"""Reading an agent's transcript without reading any of it twice."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from paneproof._agents.entries import Entry
from paneproof._agents.kind import Kind
from paneproof._agents.lines import mended
from paneproof._agents.narration import Narration
from paneproof._agents.state import TurnSoFar, advance

_BLOCK = 1 << 16
_LONGEST_ENTRY = 64 << 20


class Transcript:
    """A file of JSON lines, read on from where the last read ended.

    It follows the latest turn, or only the first that starts at `offset` or later.
    """

    def __init__(self, kind: Kind, path: Path, offset: int | None = None) -> None:
        self._kind, self.path, self._first = kind, path, offset
        self._lock = threading.Lock()
        self._file: tuple[int, int] | None = None
        self.offset = self.start = 0
        """Where the last whole line ends, and where the turn starts."""
        self.turn: TurnSoFar | None = None
        self.is_understood = True
        self.narration = Narration()
        """That of the turn, if it follows only one."""

    def read(self, *, up_to_prompt: bool = False) -> TurnSoFar | None:
        """Take in what has been written since."""

        def is_enough(turn: TurnSoFar) -> bool:
            return bool(turn.end) or (up_to_prompt and turn.prompt is not None)

        with self._lock, suppress(FileNotFoundError), self.path.open("rb") as file:
            facts = os.fstat(file.fileno())
            if self._file != (facts.st_dev, facts.st_ino) or facts.st_size < self.offset:
                self._file, self.turn = (facts.st_dev, facts.st_ino), None
                starts = (at for at, _ in self.turns_backwards())
                self.offset = next(starts, facts.st_size) if self._first is None else self._first
            file.seek(self.offset)
            while not (self._first is not None and self.turn and is_enough(self.turn)):
                line = file.readline(_LONGEST_ENTRY)
                if not line.endswith(b"\n") and len(line) < _LONGEST_ENTRY:
                    break
                self._take(line)
                self.offset += len(line)
        return self.turn

    def _take(self, line: bytes) -> None:
        entries = self._entries(line)
        turn = functools.reduce(advance, entries, self.turn)
        if self._first is not None and self.turn is not None:
            for entry in entries:
                self.narration.take(entry)
        if turn is not None and (self.turn is None or turn.key != self.turn.key):
            if self._first is not None and self.turn is not None:
                turn = replace(self.turn, end="failed" if self.turn.error else "interrupted")
            else:
                self.start, self.is_understood = self.offset, True
        self.turn = turn

    def _entries(self, line: bytes) -> list[Entry]:
        if any(sign in line for sign in self._kind.signs):
            try:
                return self._kind.decode(mended(line))
            except (msgspec.ValidationError, RecursionError):
                self.is_understood = False
            except (msgspec.DecodeError, UnicodeDecodeError):
                pass  # A line that a crash cut short, or a piece of one that is past the limit.
        return []

    def turns_backwards(self) -> Iterator[tuple[int, str]]:
        """Where each turn starts and its key, from the last to the first."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            end, sign = file.seek(0, os.SEEK_END), self._kind.signs[0]
            size, is_last = _BLOCK, True
            while end:
                start = file.seek(max(0, end - size))
                block = file.read(end - start)
                skipped = block.find(b"\n", 0, -1) + 1 if start else 0
                if start and not skipped and size < _LONGEST_ENTRY:
                    size *= 2
                    continue
                at = block.rfind(b"\n") + 1 if is_last else len(block)
                while (found := block.rfind(sign, skipped, at)) >= 0:
                    line_end, at = block.find(b"\n", found), block.rfind(b"\n", 0, found) + 1
                    if turn := functools.reduce(advance, self._entries(block[at:line_end]), None):
                        yield start + at, turn.key
                end, is_last = start + skipped, False
