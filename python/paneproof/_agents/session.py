"""One agent in one pane: finding its process, and saying what it is doing."""

from __future__ import annotations

import functools
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from paneproof._agents import claude, codex
from paneproof._agents.menu import Menu, call_shown, draft_in, menu_in, request_of
from paneproof._agents.record import Call, Kind, Process, Progress, Tie, Transcript, process_at
from paneproof._native import Client
from paneproof._values.agent import AgentStatus, Request
from paneproof._values.errors import InvalidInput, NotLive
from paneproof._values.pin import Pin

KINDS = {it.name: it for it in (claude.KIND, codex.KIND)}
_STARTING = 10.0
"""Seconds for which an agent may show its input and have no record."""
_WRITING = 2.0
"""Seconds by which a record may lag behind a dialog, or be half written."""


def kind_named_in(argv: Sequence[str]) -> Kind | None:
    """By a program, or by the script of an interpreter."""
    names = [os.path.basename(word) for word in argv if not word.startswith("-")][:2]
    is_script = names and names[0].startswith(("node", "bun", "python", "Python"))
    return next(
        (k for k in KINDS.values() if names and names[-bool(is_script)] in k.programs), None
    )


class Look(NamedTuple):
    """What is true of an agent now. It `may_change` with no file being written."""

    status: AgentStatus
    tie: Tie | None = None
    menu: Menu | None = None
    may_change: bool = False


class Session:
    """Kept between calls, so that a transcript is never read twice."""

    def __init__(self, pin: Pin) -> None:
        self.pin, self._lock = pin, threading.RLock()
        self.kind: Kind | None = None
        self._process: Process | None = None
        self._last_tie: Tie | None = None
        self.latest: Transcript | None = None
        self._helpers: dict[Path, Transcript] = {}
        self._last = AgentStatus("", None, None, "starting")
        self._since: dict[str, float] = {}
        self.terminal: str | None = None

    def files(self) -> list[Path]:
        """Those whose changes may make the next look differ from the last."""
        tie = self._last_tie
        return [*tie.files, *filter(None, [tie.transcript])] if tie else []

    def age_of(self, fact: str) -> float:
        """Seconds for which each look has found this."""
        return time.monotonic() - self._since.get(fact, time.monotonic())

    def is_open(self, turn: Progress) -> bool:
        """A resumed session may hold a turn that an earlier process never ended."""
        ticks = int(self._process.birth or 0) if self._process else 0
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
        return turn.end is None and turn.prompted_at >= time.time() - age - 0.02

    def look(self, core: Client) -> Look:
        """Raises `InvalidInput` if the pane has never been seen to run an agent."""
        with self._lock:
            try:
                look, facts = self._look(core)
            except NotLive:
                if self.kind is None:
                    raise
                look, facts = Look(self._status("ended")), []
            self._last, self._last_tie = look.status, look.tie
            self._since = {fact: self._since.get(fact, time.monotonic()) for fact in facts}
            return look

    def _status(self, state: Any, tie: Tie | None = None, request: Any = None) -> AgentStatus:
        assert self.kind is not None
        version = (tie and tie.version) or self._last.version
        session = (tie and tie.session_id) or self._last.session_id
        return AgentStatus(self.kind.name, version, session, state, request)

    def _tie(self, core: Client) -> tuple[bool, Tie | None]:
        """Whether the agent runs, and its record."""
        if self.kind and self._process and process_at(self._process.pid) == self._process:
            return True, self.kind.tie(self._process, self._last_tie)
        self._process, named = None, None
        family = core.processes(self.pin)
        # A process shows no arguments while it starts another program.
        for _ in range(20):
            if all(process.argv for process in family[:1]):
                break
            time.sleep(0.005)
            family = core.processes(self.pin)
        terminals = {process.pid: _terminal_of(process.pid) for process in family}
        self.terminal = next(iter(terminals.values()), None)
        # An agent that an agent runs comes later, and does not read from the terminal.
        for process in (it for it in family if terminals[it.pid] == self.terminal):
            for kind in KINDS.values():
                if (tie := kind.tie(found := process_at(process.pid), None)) is not None:
                    self.kind, self._process = kind, found
                    return True, tie
            named = named or kind_named_in(process.argv)
        self.kind = named or self.kind
        if self.kind is None:
            core.require_live(self.pin, pid=None, owner=None)
            raise InvalidInput(f"{self.pin.pane_id} runs neither Claude Code nor Codex")
        return named is not None, None

    def _look(self, core: Client) -> tuple[Look, list[str]]:
        is_running, tie = self._tie(core)
        assert self.kind is not None
        if not is_running:
            # A wrapper may have yet to start it.
            is_over = self._last.session_id or self.age_of("absent") > _STARTING
            state = "ended" if is_over else "starting"
            return Look(self._status(state), may_change=True), ["absent"]
        if tie is None:
            return self._look_untied(self.screen(core))
        # What has been read of a session stays known, even if its transcript is deleted.
        if self.latest is None or tie.session_id not in self.latest.path.name:
            self.latest = Transcript(self.kind, tie.transcript) if tie.transcript else None
        turn = self.latest.read() if self.latest else None
        if tie.activity == "unknown" or (self.latest and not self.latest.is_understood):
            meanwhile = "starting" if self._last.state == "starting" else "working"
            state = "unknown" if self.age_of("unread") > _WRITING else meanwhile
            return Look(self._status(state, tie), tie, None, True), ["unread"]
        if tie.activity in ("idle", "working"):
            return Look(self._status(tie.activity, tie), tie), []
        return self._look_at_dialog(self.screen(core), tie, turn)

    def screen(self, core: Client) -> str:
        """What its pane shows."""
        return core.capture(self.pin, history=0, join=False, escapes=False, witnesses=())

    def _look_untied(self, screen: str) -> tuple[Look, list[str]]:
        if menu := menu_in(screen):
            request = request_of("dialog", menu, None, "")
            return Look(self._status("needs_input", None, request), None, menu, True), [request.id]
        state = "unknown" if self.age_of("untied") > _STARTING else "starting"
        return Look(self._status(state), may_change=True), ["untied"] * (
            draft_in(screen) is not None
        )

    def _look_at_dialog(
        self, screen: str, tie: Tie, turn: Progress | None
    ) -> tuple[Look, list[str]]:
        menu, is_open = menu_in(screen), turn is not None and self.is_open(turn)
        calls = [*(turn.calls if turn and is_open else ()), *self._helpers_calls(tie)]
        kind: Any = tie.activity
        if kind is None and menu is None:
            is_up = draft_in(screen) is not None and "Waiting for startup" not in screen
            state = "working" if is_open else "idle" if is_up else "starting"
            return Look(self._status(state, tie), tie, None, bool(calls) or not is_up), []
        if kind is None and menu:
            kind = (
                "dialog"
                if not is_open
                else "permission"
                if menu.key_to_allow_once()
                else "question"
            )
        call = call_shown(menu, calls) if menu and kind != "dialog" else None
        # A turn's last menu stays on the screen for a moment after the transcript has its end.
        may_lag = kind != "dialog" or (tie.activity is None and turn is not None)
        if may_lag and call is None and self.age_of("asking") < _WRITING:
            return Look(self._status("working", tie), tie, None, True), ["asking"]
        request = request_of(kind, menu, call, f"{tie.since}{self.latest and self.latest.offset}")
        facts = [request.id, *["asking"] * (call is None)]
        return Look(self._status("needs_input", tie, request), tie, menu, True), facts

    def _helpers_calls(self, tie: Tie) -> list[Call]:
        assert self.kind is not None
        assert self._process is not None
        paths = self.kind.helpers(self._process, tie.transcript) if tie.transcript else ()
        self._helpers = {it: self._helpers.get(it) or Transcript(self.kind, it) for it in paths}
        turns = (transcript.read() for transcript in self._helpers.values())
        return [call for turn in turns if turn and not turn.end for call in turn.calls]


def _terminal_of(pid: int) -> str | None:
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/fd/0")
    return None


@functools.lru_cache(4096)
def session_of(pin: Pin) -> Session:
    """That of a full pin."""
    return Session(pin)


os.register_at_fork(after_in_child=session_of.cache_clear)


def describe(request: Request) -> str:
    """In a few words."""
    return f"a {request.kind}" + (f" about {request.tool}" if request.tool else "")
