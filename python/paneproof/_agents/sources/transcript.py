"""Reading an agent's transcript, a file of JSON lines, as entries."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from paneproof._agents.conversation import Conversation, TurnSoFar
from paneproof._agents.entries import (
    Began,
    Entry,
    Opened,
    Prompted,
    Stopped,
    Unreadable,
    Woke,
    without_lone_surrogates,
)
from paneproof._agents.kind import Kind

_BLOCK = 1 << 16
_LONGEST_LINE = 64 << 20


class Transcript:
    """A file that is read incrementally, starting at `offset` or else at the latest prompt."""

    def __init__(self, kind: Kind, path: Path, offset: int | None = None) -> None:
        self._kind, self.path, self._start = kind, path, offset
        self._file: tuple[int, int] | None = None
        self.offset = 0
        """Where the last whole line that was read ends."""

    def read(self) -> list[Entry]:
        """Return the entries that have been written since the last read."""
        return [entry for entries in self.lines() for entry in entries]

    def lines(self) -> Iterator[list[Entry]]:
        """Yield the entries of each new line. A file that has been replaced is read anew."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            facts = os.fstat(file.fileno())
            if self._file != (facts.st_dev, facts.st_ino) or facts.st_size < self.offset:
                self._file = facts.st_dev, facts.st_ino
                self.offset = self._latest_prompt() if self._start is None else self._start
            file.seek(self.offset)
            while (line := file.readline(_LONGEST_LINE)).endswith(b"\n") or (
                len(line) == _LONGEST_LINE
            ):
                self.offset += len(line)
                yield self._entries(line)

    def prompts(self) -> Iterator[str]:
        """Yield each prompt in the lines that have not been read."""
        for entry in itertools.chain.from_iterable(self.lines()):
            match entry:
                case Began(prompt=str(text)) | Prompted(text=text):
                    yield text

    def turns_backwards(self) -> Iterator[tuple[int, str]]:
        """Yield where each turn starts and its key, from the last to the first."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            end, marker = file.seek(0, os.SEEK_END), self._kind.line_markers[0]
            size, is_last = _BLOCK, True
            while end:
                start = file.seek(max(0, end - size))
                block = file.read(end - start)
                skipped = block.find(b"\n", 0, -1) + 1 if start else 0
                if start and not skipped and size < _LONGEST_LINE:
                    size *= 2
                    continue
                at = block.rfind(b"\n") + 1 if is_last else len(block)
                while (found := block.rfind(marker, skipped, at)) >= 0:
                    line_end, at = block.find(b"\n", found), block.rfind(b"\n", 0, found) + 1
                    for entry in self._entries(block[at:line_end]):
                        if isinstance(entry, Began | Woke):
                            yield start + at, entry.key
                end, is_last = start + skipped, False

    def _latest_prompt(self) -> int:
        """Return the offset of the last turn that has its own prompt.

        Later lines may belong to a compaction, or may continue that turn, as a reply to an offer
        does.
        """
        for at, _ in self.turns_backwards():
            for entry in itertools.chain.from_iterable(
                Transcript(self._kind, self.path, at).lines()
            ):
                match entry:
                    case Began(prompt=str()) | Prompted(is_reply=False):
                        return at
                    case Prompted() | Stopped() | Woke():
                        break
        return 0

    def _entries(self, line: bytes) -> list[Entry]:
        if any(marker in line for marker in self._kind.line_markers):
            try:
                return self._kind.decode(without_lone_surrogates(line))
            except (msgspec.ValidationError, RecursionError):
                return [Unreadable()]
            except (msgspec.DecodeError, UnicodeDecodeError):
                pass  # A line that a crash cut short, or a piece of one that is past the limit.
        return []


class Replay:
    """A separate conversation, read from a subagent's transcript or from earlier turns."""

    def __init__(self, kind: Kind, path: Path, opened: Opened, offset: int | None = None) -> None:
        self._transcript = Transcript(kind, path, offset)
        self.conversation = Conversation(opened.started_at)
        self.conversation.transcript, self._opened = path, opened

    def read(self) -> Conversation:
        """Read all new entries, and return the conversation."""
        self.conversation.take([self._opened, *self._transcript.read()], time.time())
        return self.conversation

    def turns(self) -> Iterator[TurnSoFar]:
        """Yield each turn in order. The last one may not have ended."""
        conversation = self.conversation
        for entries in self._transcript.lines():
            before = conversation.latest
            # Time stands still until the last line, so that a goal's steps stay in one turn.
            conversation.take(entries, 0)
            if before and before is not conversation.latest:
                yield before
        conversation.take([self._opened], time.time())
        if conversation.latest:
            yield conversation.latest
