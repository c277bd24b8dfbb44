"""Finding an agent's turns by their ids: in memory, or through the journal in the transcript."""

from __future__ import annotations

import functools
import os
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from paneproof._agents.call import Call
from paneproof._agents.conversation import CLOCK_ERROR, TurnSoFar, add_usage
from paneproof._agents.entries import Began, Delivery, Opened, Said, Stopped, Used
from paneproof._agents.journal import IdJournal, digest, escaped, unescaped
from paneproof._agents.kind import Kind
from paneproof._agents.sources.source import Source
from paneproof._agents.sources.transcript import Replay, Transcript
from paneproof._backend.waiting import Sleep, Waiting, work
from paneproof._values.errors import StoreError

_CONVERSATIONS = "@paneproof.conversations"
"""The pane option that lists an occupant's conversations, so that an id outlasts `/clear`."""
_COARSEST_MTIME = 2.0
"""Seconds by which a file system may round the time of a write down."""
_SLOWEST_WRITE = 2.0
"""Seconds for which a subagent's answer is awaited in its transcript. It usually takes 0.1."""
_OWN_ID = "turn~"
_ID_OF_0_3 = "@paneproof.turn-"


def new_id() -> str:
    """Return an id for a prompt whose caller did not choose one."""
    return _OWN_ID + os.urandom(8).hex()


def id_of(turn: TurnSoFar) -> str:
    """Return the id that a turn's caller gave it, or else the agent's own key."""
    return unescaped(turn.delivery.id) if turn.delivery else turn.key


class History:
    """The prompts that one occupant has been given. Use it only once a conversation has opened."""

    def __init__(self, kind: Kind, source: Source) -> None:
        self._kind, self._source, self._conversation = kind, source, source.conversation
        self._tags: dict[str, list[str]] = {}
        self._tags_as_of: object = None

    @property
    def _opened(self) -> Opened:
        assert self._conversation.opened is not None
        opened, process = self._conversation.opened, self._source.process
        if opened.started_at or process is None:
            return opened
        return replace(opened, started_at=process.started_at())

    @property
    def journal(self) -> IdJournal:
        """The journal in the agent's directory."""
        return IdJournal(Path(self._opened.home), self._kind.find_transcript)

    def in_memory(self, id: str) -> TurnSoFar | None:
        """Return the turn with this id or key, if the conversation still holds it."""
        turns, wanted = self._conversation.turns, escaped(id)
        own = (it for it in reversed([*turns.values()]) if it.delivery and it.delivery.id == wanted)
        return next(own, None) or turns.get(id)

    def delivery_of(self, call: Call, id: str) -> Waiting[Delivery | None]:
        """Return the latest journal entry for an id, from any of the occupant's conversations."""
        journal = self.journal
        if found := journal.find(self._opened.session, id):
            return found
        tags = yield from self._read_tags(call)
        for session in reversed(tags.get(_CONVERSATIONS, [])):
            if found := journal.find(session, id):
                return found
        old = tags.get(_ID_OF_0_3 + digest(repr(id)))
        return Delivery(escaped(id), old[0], old[1], int(old[2])) if old else None

    def begin(self, call: Call, id: str, text: str) -> Waiting[Delivery]:
        """Record in the journal that a prompt is about to be given."""
        session = self._opened.session
        known = (yield from self._read_tags(call)).get(_CONVERSATIONS, [])
        if session not in known:
            value = ":".join(["1", _occupant(call), *known[-99:], session])
            words = ["set-option", "-p", _CONVERSATIONS, value]
            yield from work(lambda: call.core.command(call.pin, words, witnesses=()))
            self._tags[_CONVERSATIONS] = [*known, session]
        try:
            offset = os.stat(self._transcript_of(session) or "").st_size
        except OSError:
            offset = 0
        delivery = Delivery(escaped(id), digest(text), session, offset, at=time.time())
        try:
            self.journal.write(delivery)
        except StoreError:
            # A caller who gave no id has not asked that the prompt be remembered.
            if not id.startswith(_OWN_ID):
                raise
        return delivery

    def turn_of(self, delivery: Delivery) -> Waiting[TurnSoFar | None]:
        """Return the turn of a prompt, or `None` if nothing shows it yet."""
        known = self.in_memory(unescaped(delivery.id))
        if known and known.delivery:
            return known
        if (turn := (yield from work(lambda: self._search(delivery), "transcripts"))) is None:
            return None
        live = [it for it in [*self._conversation.turns.values()] if it.key == turn.key]
        # The live conversation may be about to read the same lines, so leave an open turn to it.
        if not live and turn.end is None and delivery.session == self._opened.session:
            return None
        turn = live[0] if live else _ended(turn)
        turn.delivery = turn.delivery or delivery
        return turn

    def from_transcript(self, key: str | None) -> Waiting[TurnSoFar | None]:
        """Read the turn with this key from the transcript, or else the last non-empty turn."""

        def search() -> TurnSoFar | None:
            if (path := self._transcript_of(self._opened.session)) is None:
                return None
            if key is None:
                turns = map(_ended, Replay(self._kind, path, self._opened).turns())
                return next((it for it in reversed([*turns]) if not it.is_empty), None)
            for at, found in Transcript(self._kind, path).turns_backwards():
                if found == key:
                    return next(map(_ended, Replay(self._kind, path, self._opened, at).turns()))
            return None

        return work(search, "transcripts")

    def lost_turn(self, delivery: Delivery) -> TurnSoFar | None:
        """Return an `ended` turn for a prompt that an earlier process took but never recorded."""
        if not 0 < delivery.at < self._opened.started_at - CLOCK_ERROR:
            return None
        turn = TurnSoFar(Began(delivery.id, delivery.at, delivery=delivery))
        turn.finish(Stopped(how="ended"))
        return turn

    def usage_of(self, turn: TurnSoFar) -> Waiting[Used]:
        """Return what a turn has used. Subagents have their own transcripts, which are added in."""
        if (transcript := turn.transcript) is None:
            return turn.used

        def add_subagents() -> Used:
            total = turn.used
            for path in self._kind.kept_subagents(transcript):
                with suppress(OSError):
                    if path.stat().st_mtime >= turn.began_at - _COARSEST_MTIME:
                        total = self._add_subagent(total, path, turn)
            return total

        for done in turn.subagents_done:
            has_answer = functools.partial(self._has_answer, transcript, done.subagent)
            while time.time() < done.at + _SLOWEST_WRITE:
                if (yield from work(has_answer, "transcripts")):
                    break
                yield Sleep(0.02)
        return (yield from work(add_subagents, "transcripts"))

    def name(self, turn: TurnSoFar) -> Waiting[TurnSoFar]:
        """Give a turn the id of the journal's last prompt, if that prompt began it."""
        last = None if turn.delivery else self.journal.last(self._opened.session)
        if last and last.text == digest(turn.prompt or ""):
            found = yield from self.turn_of(last)
            turn.delivery = last if found and found.key == turn.key else turn.delivery
        return turn

    def _search(self, delivery: Delivery) -> TurnSoFar | None:
        if (path := self._transcript_of(delivery.session)) is None:
            return None
        turns = Replay(self._kind, path, self._opened, delivery.offset).turns()
        return next((it for it in turns if digest(it.prompt or "") == delivery.text), None)

    def _has_answer(self, transcript: Path, subagent: str) -> bool:
        """Whether a subagent's transcript ends with something that it has said."""
        paths = (it for it in self._kind.kept_subagents(transcript) if it.stem.endswith(subagent))
        entries = (it for path in paths for it in Transcript(self._kind, path, 0).read())
        steps = [it for it in entries if not isinstance(it, Used)]
        return bool(steps) and isinstance(steps[-1], Said)

    def _add_subagent(self, total: Used, transcript: Path, turn: TurnSoFar) -> Used:
        """Add what a subagent has used between the start of `turn` and the start of the next."""
        message = None
        for entry in Transcript(self._kind, transcript, 0).read():
            if isinstance(entry, Used) and entry.message not in (None, message):
                message = entry.message
                if turn.began_at <= entry.at < turn.followed_at:
                    total = add_usage(total, replace(entry, model=None))
        return total

    def _transcript_of(self, session: str) -> Path | None:
        opened = self._opened
        if session == opened.session and opened.transcript and os.path.exists(opened.transcript):
            return Path(opened.transcript)
        return self._kind.find_transcript(Path(opened.home), session)

    def _read_tags(self, call: Call) -> Waiting[dict[str, list[str]]]:
        """Return the fields of each pane option in which this occupant's ids are tracked.

        The result is cached until a journal file appears. That is safe because a conversation is
        added to the option before its journal is created.
        """
        if (as_of := self.journal.stamp()) == self._tags_as_of:
            return self._tags
        words = ["show-options", "-p"]
        shown = yield from call.ask_tmux(lambda: call.core.command(call.pin, words, witnesses=()))
        tags = {}
        for name, _, value in (line.partition(" ") for line in shown.splitlines()):
            if name == _CONVERSATIONS or name.startswith(_ID_OF_0_3):
                version, occupant, *rest = [*value.strip("\"'").split(":"), ""]
                if version != "1":
                    raise StoreError(f"{call.pin.pane_id} has tags of a newer paneproof; upgrade")
                tags[name] = rest[:-1] if occupant == _occupant(call) else []
        self._tags, self._tags_as_of = tags, as_of
        return tags


def _occupant(call: Call) -> str:
    return digest(f"{call.pin.pane_id} {call.pin.pid}")[:12]


def _ended(turn: TurnSoFar) -> TurnSoFar:
    """End a past turn whose end was never written."""
    if turn.end is None:
        turn.finish(turn.outcome)
    return turn
