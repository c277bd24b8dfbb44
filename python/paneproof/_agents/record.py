"""What all agents' records have in common: a process that is tied to one, and a transcript."""

from __future__ import annotations

import datetime
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import attrs

Entry: TypeAlias = dict[str, Any]
_BLOCK = 1 << 16
_LONGEST_ENTRY = 64 << 20


class Process(NamedTuple):
    """`birth` is when it started, in the kernel's ticks; `None` if it has ended."""

    pid: int
    birth: str | None


class Call(NamedTuple):
    """A tool that the model has asked for."""

    id: str
    tool: str
    input: dict[str, Any]


@attrs.frozen
class Progress:
    """What a transcript has said of one turn so far. Its `key` is the agent's own."""

    key: str
    prompt: str | None = None
    prompted_at: float = 0.0
    end: Literal["done", "interrupted", "failed"] | None = None
    message: str = ""
    """Which message `answer` is from, since one may take several entries."""
    answer: str = ""
    error: str | None = None
    calls: tuple[Call, ...] = ()
    """Those that have not been started."""

    def without(self, call: str) -> Progress:
        """With this call started or over."""
        return attrs.evolve(self, calls=tuple(it for it in self.calls if it.id != call))


class Tie(NamedTuple):
    """A record that the kernel ties to a process, as of now.

    `activity` is `None` where the transcript must tell it. `since` is when it last changed.
    """

    version: str | None
    session_id: str
    transcript: Path | None
    files: tuple[Path, ...] = ()
    """Others whose changes matter."""
    activity: Literal["idle", "working", "permission", "question", "dialog", "unknown"] | None = (
        None
    )
    since: float = 0.0


class Kind(NamedTuple):
    """All that differs between agents."""

    name: str
    programs: tuple[str, ...]
    tie: Callable[[Process, Tie | None], Tie | None]
    """Given the last tie of the same process, if there is one, to save a search."""
    helpers: Callable[[Process, Path], Iterable[Path]]
    """The transcripts of the subagents that go with a transcript."""
    depth: int
    """How many folders lie between a transcript and the one that holds them all."""
    advance: Callable[[Progress | None, Entry], Progress | None]
    """Pure. It raises `LookupError`, `TypeError` or the like for what it needs and cannot read."""
    signs: tuple[bytes, ...]
    """Each entry that matters holds one of these. One that starts a turn holds the first."""
    flags: Callable[[list[str], str | None], list[str]]
    """What to add to a command for a tie, and to resume a session."""
    advice: str = ""
    """How to start it so that there is a tie."""
    quotes_pastes: bool = False
    refusals: tuple[tuple[str, str], ...] = ()
    """Patterns of prompts that would not reach the model as they are, each with the reason."""


MISREAD = LookupError, TypeError, AttributeError, ValueError


def time_of(entry: Entry) -> float:
    """When an entry was written."""
    return datetime.datetime.fromisoformat(entry["timestamp"]).timestamp()


def stat_of(pid: int | None) -> list[bytes]:
    """The kernel's facts of a process, from its state on. Raises `OSError` once it is gone."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()


def process_at(pid: int) -> Process:
    """Whichever has that pid now."""
    with suppress(OSError):
        facts = stat_of(pid)
        return Process(pid, None if facts[0] in b"ZX" else facts[19].decode())
    return Process(pid, None)


class Transcript:
    """A file of JSON lines, read on from where the last read ended.

    It follows the latest turn, or only the first that starts at `offset` or later.
    """

    def __init__(self, kind: Kind, path: Path, offset: int | None = None) -> None:
        self._kind, self.path, self._first = kind, path, offset
        self._file: tuple[int, int] | None = None
        self.offset = self.start = 0
        """Where the last whole line ends, and where the turn starts."""
        self.turn: Progress | None = None
        self.is_understood = True

    def read(self, *, up_to_prompt: bool = False) -> Progress | None:
        """Take in what has been written since."""

        def is_enough(turn: Progress) -> bool:
            return bool(turn.end) or (up_to_prompt and turn.prompt is not None)

        with suppress(FileNotFoundError), self.path.open("rb") as file:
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
        turn = self._advanced(self.turn, line)
        if turn is not None and (self.turn is None or turn.key != self.turn.key):
            if self._first is not None and self.turn is not None:
                turn = attrs.evolve(self.turn, end="failed" if self.turn.error else "interrupted")
            else:
                self.start, self.is_understood = self.offset, True
        self.turn = turn

    def _advanced(self, turn: Progress | None, line: bytes) -> Progress | None:
        if any(sign in line for sign in self._kind.signs):
            try:
                return self._kind.advance(turn, json.loads(line))
            except json.JSONDecodeError:
                pass  # A line that a crash cut short, or a piece of one that is past the limit.
            except (*MISREAD, RecursionError):
                self.is_understood = False
        return turn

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
                    if turn := self._advanced(None, block[at:line_end]):
                        yield start + at, turn.key
                end, is_last = start + skipped, False
