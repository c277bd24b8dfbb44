"""The source that reads an agent's own files. This runs in the caller."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from paneproof._agents.call import Call
from paneproof._agents.entries import (
    Asked,
    Began,
    Delegated,
    Doing,
    Entry,
    Held,
    Opened,
    Released,
    Stopped,
)
from paneproof._agents.finding import Finding, find_agent, is_alive
from paneproof._agents.helper import directories
from paneproof._agents.journal import digest
from paneproof._agents.kind import Kind, Record
from paneproof._agents.sources.source import Sleeper, Source
from paneproof._agents.sources.transcript import Replay, Transcript
from paneproof._backend.waiting import Sleep, Waiting, file_watch
from paneproof._native import FileWatch
from paneproof._values.errors import NotLive

_SUBAGENTS = "subagents"
_DECLINED = "@paneproof.declined"
"""The pane option that names the last offer that a caller declined. No transcript records that."""


def decline(call: Call, offer: Asked) -> None:
    """Mark an offer as declined in a pane option. Each caller that sees the mark ends the turn."""
    words = ["set-option", "-p", _DECLINED, _tag_for(offer)]
    call.core.command(call.pin, words, witnesses=())


def _tag_for(offer: Asked) -> str:
    return f"1:{digest(offer.call.id)}"


class RecordSource(Source):
    """Finds the agent's process and its files, and reads no part of a transcript twice."""

    def __init__(self, kind: Kind, found: Finding) -> None:
        super().__init__()
        self._kind, self.found, self.process = kind, found, found.process
        self._reading = threading.Lock()
        self._record: Record | None = None
        self._transcript: Transcript | None = None
        self._subagents: dict[Path, Replay] = {}

    def moment(self) -> object:
        return super().moment(), self._transcript and self._transcript.offset

    def read(self, call: Call) -> Waiting[None]:
        return call.ask_tmux(lambda: self._read(call))

    @contextmanager
    def sleeper(self, *, wants_text: bool) -> Iterator[Sleeper]:
        with file_watch() as watch:
            yield _Sleeper(self, watch)

    def files(self) -> list[Path]:
        """Return the files whose changes matter. There are none until there is a transcript."""
        if self._record is None or self._transcript is None:
            return []
        busy = (path for path, it in self._subagents.items() if it.conversation.open)
        return [*self._record.files, self._transcript.path, *busy]

    def _read(self, call: Call) -> None:
        with self._reading:
            # Check the process first. If it has ended, the transcript then has all that it wrote.
            doing, record = self._find_record(call)
            opened = self._opened(record)
            entries: list[Entry] = []
            if opened and opened.session:
                entries += self._switch_to(opened)
            entries += self._transcript.read() if self._transcript else []
            self._record = record
            if record and record.until_first_turn and not self._has_turn(entries):
                doing = doing if doing.activity == "connecting" else record.until_first_turn
            self.take(*self._read_subagents(doing, opened), *entries, doing)
            self._end_if_declined(call)

    def _has_turn(self, entries: list[Entry]) -> bool:
        """Whether the agent's present process has begun a turn, given the newest entries."""
        times = [it.at for it in entries if isinstance(it, Began)]
        times += [it.began_at for it in [self.conversation.latest] if it]
        return self.process is not None and max(times, default=0) >= self.process.started_at()

    def _end_if_declined(self, call: Call) -> None:
        with self.lock:
            tags = [_tag_for(it) for it in self.conversation.requests() if it.is_offer]
        words = ["show-options", "-pqv", _DECLINED]
        with suppress(NotLive):
            if tags and call.core.command(call.pin, words, witnesses=()).strip() in tags:
                self.take(Stopped(how="interrupted", is_final=True))

    def _find_record(self, call: Call) -> tuple[Doing, Record | None]:
        if self.process and is_alive(self.process):
            record = self._kind.find_record(self.process, self._record)
        else:
            try:
                self.found = find_agent(call.core, call.pin)
                if self.found.process is None:
                    # A dead pane can still have processes, so only a proof shows that the pane is
                    # live.
                    call.core.require_live(call.pin, pid=None, owner=None)
            except NotLive:
                return Doing("gone"), None
            self.process, record = self.found.process, self.found.record
            if self.found.kind is not self._kind:
                self.process = None
                return Doing("absent"), None
        if record is None:
            return Doing("unrecorded"), None
        directory, doing = self.found.channel_directory, record.doing
        # An agent with a prompt in its command is at work before its helper listens.
        is_ready = doing.activity in ("idle", "working", "deliberating", "permission", "question")
        if is_ready and directory and directories.is_helper_coming(directory, doing.since):
            return Doing("connecting"), record
        return doing, record

    def _opened(self, record: Record | None) -> Opened | None:
        """Return the current conversation, which stays known after the agent has ended."""
        if record and self.process:
            return replace(record.opened, started_at=self.process.started_at())
        last = self.conversation.opened
        if last and not (last.transcript and Path(last.transcript).exists()):
            path = self._kind.find_transcript(Path(last.home), last.session)
            return replace(last, transcript=path and str(path))
        return last

    def _switch_to(self, opened: Opened) -> list[Entry]:
        """Follow the transcript of `opened`, after reading the last one to its end."""
        old, last = self._transcript, self.conversation.opened
        if opened.transcript is None and last and last.session == opened.session:
            opened = replace(opened, transcript=last.transcript)
        if (old and str(old.path)) == opened.transcript:
            return [opened]
        path = opened.transcript
        self._transcript = Transcript(self._kind, Path(path)) if path else None
        self.conversation.transcript = Path(path) if path else None
        return [*(old.read() if old else []), opened]

    def _read_subagents(self, doing: Doing, opened: Opened | None) -> list[Entry]:
        """Return entries for the subagents' work, if the agent's own activity does not cover it."""
        is_needed = doing.activity in ("unsaid", "permission", "question", "dialog")
        if not (is_needed and self.process and self._transcript and opened):
            return [Delegated(()), Released(_SUBAGENTS)]
        known, paths = self._subagents, self._kind.subagents(self.process, self._transcript.path)
        self._subagents = {it: known.get(it) or Replay(self._kind, it, opened) for it in paths}
        turns = [turn for it in self._subagents.values() if (turn := it.read().open)]
        is_held = turns and doing.activity == "unsaid"
        calls = tuple(call for turn in turns for call in turn.calls.values())
        return [Delegated(calls), Held(_SUBAGENTS) if is_held else Released(_SUBAGENTS)]


class _Sleeper:
    def __init__(self, source: RecordSource, watch: FileWatch) -> None:
        self._source, self._watch, self._armed = source, watch, list[Path]()

    def arm(self) -> None:
        self._armed = self._source.files()
        self._watch.arm(self._armed, self._source.found.terminal)

    def hears_all(self) -> bool:
        return bool(self._armed) and self._armed == self._source.files()

    def sleep(self, seconds: float) -> Waiting[None]:
        yield Sleep(seconds, self._watch)
