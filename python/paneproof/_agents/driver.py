"""One agent in one pane: gathering the evidence of what it is doing."""

from __future__ import annotations

import functools
import os
import threading
import time
from pathlib import Path
from typing import NamedTuple, get_args

from paneproof._agents import requests, screens
from paneproof._agents.channel import folder as folders
from paneproof._agents.channel import messages
from paneproof._agents.channel.client import Channel, ChannelDown
from paneproof._agents.entries import RequestKind, ToolCall
from paneproof._agents.finding import find_agent
from paneproof._agents.kind import Kind
from paneproof._agents.record import AgentRecord
from paneproof._agents.screens import Match, Menu
from paneproof._agents.state import (
    WRITING,
    Activity,
    Doubt,
    Evidence,
    Sight,
    State,
    TurnSoFar,
    Verdict,
    judge,
)
from paneproof._agents.transcript import Transcript
from paneproof._native import Client, SystemProcess
from paneproof._values.agent import AgentStatus, Request
from paneproof._values.errors import InvalidInput, NotLive, Refused
from paneproof._values.pin import Pin

_CLOCK_ERROR = 0.02
"""Seconds by which the kernel's time for a process's start may be off."""


class Look(NamedTuple):
    """What is true of an agent now. It `may_change` with no file being written."""

    status: AgentStatus
    record: AgentRecord | None = None
    may_change: bool = False
    menu: Menu | None = None
    call: ToolCall | None = None
    """The call that the menu is proven to be about."""
    doubt: Doubt | None = None
    channel: Channel | None = None
    """The one that all this is from."""
    is_answerable: bool = False
    """The channel has told of its request, and takes the reply."""
    has_subagents: bool = False
    """Some are at work, and the main transcript may not say so."""


class Driver:
    """Kept between calls, so that a transcript is never read twice."""

    def __init__(self, pin: Pin) -> None:
        self.pin, self._lock = pin, threading.RLock()
        self.known_kind: Kind | None = None
        self.process: SystemProcess | None = None
        self.terminal: Path | None = None
        self.latest: Transcript | None = None
        self.last_record: AgentRecord | None = None
        """It stays known after the agent has ended."""
        self.latest_direct: messages.Found | None = None
        """The latest turn that its channel has told of. This too stays known."""
        self._folder: Path | None = None
        self.channel: Channel | None = None
        self._subagents: dict[Path, Transcript] = {}
        self._last = Look(AgentStatus("", None, None, "starting"))
        self._doubted_since = self._shown_since = 0.0

    @property
    def kind(self) -> Kind:
        """The agent that a look has found."""
        assert self.known_kind is not None
        return self.known_kind

    def files(self) -> list[Path]:
        """Those whose changes may make the next look differ from the last."""
        record = self._last.record
        if record is None:
            return []
        return [*record.files, *filter(None, [record.transcript]), *self._busy_subagents()]

    def _busy_subagents(self) -> list[Path]:
        return [path for path, it in self._subagents.items() if it.turn and self.is_open(it.turn)]

    def shown_for(self) -> float:
        """Seconds for which each look has found the request that the last one did."""
        return time.monotonic() - self._shown_since

    def is_open(self, turn: TurnSoFar) -> bool:
        """A resumed session may hold a turn that an earlier process never ended."""
        started_at = self.process.started_at() if self.process else 0
        return turn.end is None and turn.began_at >= started_at - _CLOCK_ERROR

    def open_turn(self) -> TurnSoFar | None:
        """The turn that was under way at the last look."""
        turn = self.latest.turn if self.latest else None
        return turn if turn and self.is_open(turn) else None

    def look(self, core: Client) -> Look:
        """Raises `InvalidInput` if the pane has never been seen to run an agent."""
        with self._lock:
            try:
                look = self._look(core)
            except NotLive:
                if self.known_kind is None:
                    raise
                look = Look(self._status("ended", None))
            if look.doubt != self._last.doubt:
                self._doubted_since = time.monotonic()
            if _id_of(look.status.request) != _id_of(self._last.status.request):
                self._shown_since = time.monotonic()
            self._last, self.last_record = look, look.record or self.last_record
            return look

    def screen(self, core: Client) -> screens.Screen:
        """What its pane shows."""
        return screens.read_screen(core, self.pin, self.kind.input_style)

    def _status(
        self, state: State, record: AgentRecord | None, request: Request | None = None
    ) -> AgentStatus:
        last = self._last.status
        version = (record and record.version) or last.version
        session = (record and record.session_id) or last.session_id
        is_direct = record is not None and self.channel is not None
        return AgentStatus(self.kind.name, version, session, state, request, is_direct)

    def _look(self, core: Client) -> Look:
        if look := self._look_over_channel(core):
            return look
        is_running, record = self._find_record(core)
        return self._look_over_channel(core, may_connect=True) or self._look_at_record(
            core, is_running, record
        )

    def _look_over_channel(self, core: Client, *, may_connect: bool = False) -> Look | None:
        """`None` unless the agent has a channel, and that has a conversation."""
        channel, self.channel = self.channel, None
        if may_connect and self._folder is not None:
            channel = Channel.find(
                self._folder, lambda: [it.pid for it in core.processes(self.pin)]
            )
        try:
            summary = channel and channel.ask(messages.GetSummary())
        except ChannelDown:
            return None
        if not (channel and isinstance(summary, messages.Summary) and summary.session):
            return None
        if summary.protocol != messages.VERSION:
            raise Refused(f"another release of paneproof started the agent in {self.pin.pane_id}")
        self.channel, self.process = channel, self.process or channel.helper
        self.latest_direct = summary.latest
        transcript = Path(summary.transcript) if summary.transcript else None
        files = (channel.folder / folders.CHANGED,)
        record = AgentRecord(
            summary.version, summary.session, Path(summary.home), transcript, files
        )
        return self._look_at_summary(core, summary, record)._replace(channel=channel)

    def _look_at_summary(
        self, core: Client, summary: messages.Summary, record: AgentRecord
    ) -> Look:
        """The screen counts only for a dialog that the channel cannot answer."""
        if asked := next((it for it in summary.asked if not it.is_on_screen), None):
            request = requests.from_channel(self.kind, asked)
            return Look(self._status("needs_input", record, request), record, is_answerable=True)
        if activity := self._awaited_on_screen(core, summary):
            evidence = self._with_doubt(Evidence(True, has_record=True, activity=activity))
            calls = [it.call for it in summary.asked] or [*summary.calls]
            return self._look_at_screen(core, evidence, record, calls)
        return Look(self._status("working" if summary.is_working else "idle", record), record)

    def _awaited_on_screen(self, core: Client, summary: messages.Summary) -> Activity | None:
        """What kind of dialog the screen must be asked about, if any."""
        if summary.asked:
            return summary.asked[0].kind
        if summary.has_dialog:
            # A permission must never pass for a plain dialog, which takes any choice unproven.
            own = self.process and self.kind.find_record(self.process, None)
            return own.activity if own and own.activity in get_args(RequestKind) else None
        may_be_answered = time.time() < summary.answered_at + WRITING
        if summary.is_working or may_be_answered or not self.kind.has_unreported_dialogs:
            return None
        menu = self.screen(core).menu
        return "dialog" if menu and not menu.key_to_allow_once() else None

    def _with_doubt(self, evidence: Evidence) -> Evidence:
        return evidence._replace(
            doubt=self._last.doubt, doubted_for=time.monotonic() - self._doubted_since
        )

    def _look_at_record(self, core: Client, is_running: bool, record: AgentRecord | None) -> Look:
        calls = self._read_transcripts(record) if record else []
        if record is not None:
            self.latest_direct = None
        has_subagents = record is not None and not record.activity and bool(self._busy_subagents())
        evidence = Evidence(
            is_running,
            has_had_session=self._last.status.session_id is not None,
            was_starting=self._last.status.state == "starting",
            has_record=record is not None,
            is_understood=self.latest is None or self.latest.is_understood,
            awaits_channel=bool(
                record
                and record.activity == "idle"
                and self._folder
                and folders.is_helper_coming(self._folder, record.since)
            ),
            activity=record and record.activity,
            has_turn=self.latest is not None and self.latest.turn is not None,
            is_turn_open=has_subagents or (record is not None and self.open_turn() is not None),
            has_open_calls=bool(calls),
        )
        if verdict := judge(evidence := self._with_doubt(evidence)):
            status = self._status(verdict.state, record)
            look = Look(status, record, verdict.may_change, doubt=verdict.doubt)
        else:
            look = self._look_at_screen(core, evidence, record, calls)
        return look._replace(has_subagents=has_subagents)

    def _look_at_screen(
        self, core: Client, evidence: Evidence, record: AgentRecord | None, calls: list[ToolCall]
    ) -> Look:
        screen = self.screen(core)
        menu, call, is_exact = screen.menu, None, False
        if menu and calls and evidence.activity != "dialog":
            folder = self.process.folder() if self.process else None
            match = functools.partial(self._match, menu, folder)
            call = screens.proven_call(calls, match)
            is_exact = call is not None and bool(self.channel or match(call) is Match.EXACT)
        sight = Sight(menu is None and screen.draft is not None, None, call is not None)
        if menu:
            sight = sight._replace(menu="permission" if menu.key_to_allow_once() else "other")
        verdict = judge(evidence._replace(sight=sight))
        assert isinstance(verdict, Verdict)
        request = None
        if verdict.request:
            moment = f"{record and record.since} {self.latest and self.latest.offset}"
            request = requests.from_screen(
                self.kind, verdict.request, menu, call, None if is_exact else moment
            )
        status = self._status(verdict.state, record, request)
        return Look(status, record, verdict.may_change, menu, call, verdict.doubt)

    def _match(self, menu: Menu, folder: Path | None, call: ToolCall) -> Match:
        return self.kind.match(menu, call, folder)

    def _find_record(self, core: Client) -> tuple[bool, AgentRecord | None]:
        """Whether the agent runs, and its record."""
        if self.known_kind and self.process and self.process.runs():
            return True, self.known_kind.find_record(self.process, self._last.record)
        found = find_agent(core, self.pin)
        self.process, self.terminal = found.process, found.terminal
        self.known_kind, self._folder = found.kind or self.known_kind, found.channel_folder
        if self.known_kind is None:
            core.require_live(self.pin, pid=None, owner=None)
            raise InvalidInput(f"{self.pin.pane_id} runs neither Claude Code nor Codex")
        return found.kind is not None, found.record

    def read_latest(self, record: AgentRecord) -> None:
        """Take in what has been written. That stays known, even if the transcript is deleted."""
        with self._lock:
            path = self.latest and self.latest.path
            if (
                not path
                or record.session_id not in path.name
                or record.transcript not in (None, path)
            ):
                self.latest = (
                    Transcript(self.kind, record.transcript) if record.transcript else None
                )
            if self.latest:
                self.latest.read()

    def _read_transcripts(self, record: AgentRecord) -> list[ToolCall]:
        """Gives the calls that a dialog could be about."""
        self.read_latest(record)
        if record.activity in ("idle", "working") or not (self.process and record.transcript):
            return []
        paths = self.kind.subagent_transcripts(self.process, record.transcript)
        known = self._subagents
        self._subagents = {path: known.get(path) or Transcript(self.kind, path) for path in paths}
        turns = [self.open_turn(), *(each.read() for each in self._subagents.values())]
        return [call for turn in turns if turn and self.is_open(turn) for call in turn.calls]


def _id_of(request: Request | None) -> str | None:
    return request.id if request else None


@functools.lru_cache(4096)
def driver_of(pin: Pin) -> Driver:
    """That of a full pin."""
    return Driver(pin)


os.register_at_fork(after_in_child=driver_of.cache_clear)
