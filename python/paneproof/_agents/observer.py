"""Watching one agent: reading its sources, and waiting until something is true of it."""

from __future__ import annotations

import functools
import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from paneproof._agents import requests
from paneproof._agents.call import Call
from paneproof._agents.entries import Asked, Doing, ToolCall
from paneproof._agents.kind import Kind
from paneproof._agents.screens import Match, Menu, Screen, proven_call, read_screen
from paneproof._agents.sources.source import Sleeper, Source
from paneproof._agents.state import Judgement, Shown
from paneproof._backend.waiting import Deadline, Waiting
from paneproof._backend.waits import screen_of
from paneproof._values.agent import AgentStatus, Request
from paneproof._values.errors import NotLive, ProofUnavailable, Refused
from paneproof._values.proof import Unavailable

_T = TypeVar("_T")
_UNCHANGED = "the status of the agent in {pane} has not changed"
_PAUSES = 0.005, 0.25
"""The first and the longest pause between observations, when a change must be polled for."""


class Observation(NamedTuple):
    """What is true of an agent now."""

    status: AgentStatus
    judgement: Judgement
    asked: Asked | None = None
    """The entry for `status.request`, if that is known without the screen."""
    menu: Menu | None = None
    call: ToolCall | None = None
    """The call that the menu is proven to be about."""

    def shows(self, request: Request) -> bool:
        """Whether this request is the one that awaits an answer."""
        return self.status.request is not None and self.status.request.id == request.id


class Observer:
    """Joins a conversation to its source and to the agent's screen."""

    def __init__(self, kind: Kind, source: Source, *, is_direct: bool) -> None:
        self.kind, self.source, self.conversation = kind, source, source.conversation
        self._is_direct = is_direct
        self._shown: tuple[str, bool] | None = None
        self._shown_since = 0.0
        self._drawn: str | None = None
        """The id of the last call whose dialog has been seen."""

    def shown_for(self) -> float:
        """Return the seconds for which the current request has been showing."""
        return time.monotonic() - self._shown_since

    def screen(self, call: Call) -> Waiting[Screen]:
        """Capture the agent's pane, which also proves the pin."""
        return call.ask_tmux(lambda: read_screen(call.core, call.pin, self.kind.input_style))

    def observe(self, call: Call) -> Waiting[Observation]:
        """Read the source, and the screen too if the state depends on that."""
        yield from self.source.read(call)
        return (yield from self.judge(call))

    def judge(self, call: Call) -> Waiting[Observation]:
        """Return an observation without reading the source. This may capture the screen."""
        conversation, screen, calls = self.conversation, None, None
        while True:
            with self.source.lock:
                # A capture is no evidence about a call that began after it was requested.
                is_current, calls = conversation.open_calls() == calls, conversation.open_calls()
                if seen := self._conclude(screen if is_current else None, calls):
                    return seen
            try:
                screen = yield from self.screen(call)
            except NotLive:
                # The agent's process may outlast its pane for a moment.
                self.source.take(Doing("gone"))

    @contextmanager
    def watching(self, call: Call, *, wants_text: bool = False) -> Iterator[Changes]:
        """Provide a `Changes`, which gives an observation whenever the agent may have changed."""
        with self.source.sleeper(wants_text=wants_text) as sleeper:
            yield Changes(self, call, sleeper)

    def until(
        self,
        call: Call,
        decide: Callable[[Observation], _T | None],
        deadline: Deadline,
        situation: str = _UNCHANGED,
    ) -> Waiting[_T]:
        """Return the first result of `decide` that is not `None`.

        At the deadline this raises `WaitTimeout`. `Call.timed_out` explains `situation`.
        """
        with self.watching(call) as changes:
            while (result := decide((yield from changes.next(deadline, situation)))) is None:
                pass
        return result

    def require_understood(self, call: Call, seen: Observation) -> None:
        """Raise `Refused` if the agent's state is unknown."""
        if seen.status.state != "unknown":
            return
        doing, unreadable = self.conversation.doing, self.conversation.unreadable
        why = doing.flaw or (unreadable and unreadable.flaw)
        why = why or (self.kind.advice if doing.activity == "unrecorded" else "")
        why = why or f"the record of version {seen.status.version or 'unknown'} is not understood"
        message = f"{self.kind.name} in {call.pin.pane_id} cannot be followed: {why}"
        raise Refused(message, "not_ready")

    def require_running(self, call: Call, seen: Observation) -> None:
        """Raise if the agent has ended, or if its state is unknown."""
        self.require_understood(call, seen)
        if seen.status.state == "ended":
            raise NotLive(f"the agent in {call.pin.pane_id} has ended")

    def _conclude(self, screen: Screen | None, calls: list[ToolCall]) -> Observation | None:
        conversation, menu = self.conversation, screen and screen.menu
        shown = proven = asked = request = None
        if screen is not None:
            doing = conversation.doing
            if menu and calls and doing.activity != "dialog" and doing.is_about_call:
                proven = proven_call(calls, functools.partial(self._match, menu))
            shown = Shown(
                has_input=not menu and screen.draft is not None,
                menu=None if not menu else "permission" if menu.key_to_allow_once() else "other",
                proves_call=proven is not None,
            )
        if (judgement := conversation.judge(time.time(), shown)) is None:
            return None
        if judgement.request is not None:
            is_told = any(it.call is proven for it in conversation.requests())
            is_exact = is_told or (menu and proven and self._match(menu, proven) is Match.EXACT)
            moment = None if is_exact else self.source.moment()
            request = requests.from_screen(self.kind, judgement.request, menu, proven, moment)
        elif judgement.state == "needs_input":
            asked = next(it for it in conversation.requests() if not it.is_on_screen)
            if asked.call.id != self._drawn and time.time() < asked.drawn_by:
                if screen is None:
                    return None
                if menu and self._match(menu, asked.call) is not Match.NONE:
                    self._drawn = asked.call.id
                else:
                    judgement, asked = Judgement("working", may_change=True), None
            request = requests.from_channel(self.kind, asked) if asked else None
        # A new dialog ignores keys at first, even if the channel has long had its request.
        if (now_shown := (request.id, asked is None) if request else None) != self._shown:
            self._shown, self._shown_since = now_shown, time.monotonic()
        opened = conversation.opened
        version, session = (opened.version, opened.session) if opened else (None, None)
        is_direct = self._is_direct and opened is not None
        status = AgentStatus(self.kind.name, version, session, judgement.state, request, is_direct)
        return Observation(status, judgement, asked, menu, proven)

    def _match(self, menu: Menu, call: ToolCall) -> Match:
        process = self.source.process
        if any(re.search(it, call.tool) for it in self.conversation.doing.hooked):
            call = replace(call, may_differ=True)
        found = self.kind.match(menu, call, process.working_directory() if process else None)
        # Allowing the call could overtake a hook's denial, so it must stay unproven.
        may_be_vetoed = any(re.search(it, call.tool) for it in self.conversation.doing.vetoable)
        is_unsafe = may_be_vetoed and found is not Match.NONE and menu.key_to_allow_once()
        return Match.PARTIAL if is_unsafe else found


class Changes:
    """The series of observations for one call. If tmux stops answering, this keeps waiting."""

    def __init__(self, observer: Observer, call: Call, sleeper: Sleeper) -> None:
        self._observer, self._call, self._sleeper = observer, call, sleeper
        self._pause: float | None = None
        """The length of the next sleep while polling, or `None` before the first observation."""
        self._must_poll = False
        self._outage: Unavailable | None = None

    def hurry(self) -> None:
        """Make the next observation come soon, because the last one is already out of date."""
        self._must_poll = True

    def next(self, deadline: Deadline, situation: str = _UNCHANGED) -> Waiting[Observation]:
        """Return the first observation at once, and each later one after a sleep."""
        seen = yield from self.next_unless(lambda: False, deadline, situation)
        assert seen is not None
        return seen

    def next_unless(
        self, is_enough: Callable[[], object], deadline: Deadline, situation: str = _UNCHANGED
    ) -> Waiting[Observation | None]:
        """Do as `next` does, but return `None` if `is_enough` is true after reading the source.

        That saves a capture of the screen.
        """
        observer, call = self._observer, self._call
        while True:
            yield from self._sleep(deadline, situation)
            self._sleeper.arm()
            try:
                yield from observer.source.read(call)
                seen = None if is_enough() else (yield from observer.judge(call))
            except ProofUnavailable as error:
                if not isinstance(error.proof, Unavailable) or (
                    error.proof.reason == "processes_hidden"
                ):
                    raise
                self._outage, self._must_poll = error.proof, True
                continue
            self._outage, may_change = None, seen is not None and seen.judgement.may_change
            self._must_poll = may_change or not self._sleeper.hears_all()
            return seen

    def _sleep(self, deadline: Deadline, situation: str) -> Waiting[None]:
        call, pause = self._call, self._pause
        self._pause = min(pause * 1.5, _PAUSES[1]) if pause and self._must_poll else _PAUSES[0]
        if pause is None:
            return
        if not deadline.left():
            screen = None
            if self._outage is None:
                screen = yield from call.ask_tmux(lambda: screen_of(call.core, call.pin))
            raise call.timed_out(deadline, situation, screen, self._outage)
        with self._observer.source.lock:
            due_in = max(self._observer.conversation.due_at() - time.time(), 0)
        pause = pause if self._must_poll else math.inf
        yield from self._sleeper.sleep(min(deadline.left(), due_in, pause))
        call.after_sleeping()
