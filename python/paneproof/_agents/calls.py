"""The steps behind `Agent`. Each runs in the agent's helper, or else in this process."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

from paneproof._agents.call import Call
from paneproof._agents.controls.keys import Keys
from paneproof._agents.finding import Finding, find_agent
from paneproof._agents.helper import directories
from paneproof._agents.helper.client import Helper, HelperGone
from paneproof._agents.kind import Kind
from paneproof._agents.kinds import kinds
from paneproof._agents.observer import Observer
from paneproof._agents.requests import Response
from paneproof._agents.session import Session, TurnUpdate
from paneproof._agents.sources.record import RecordSource
from paneproof._backend.declaration import step
from paneproof._backend.waiting import Waiting
from paneproof._native import Client
from paneproof._values.agent import AgentStatus, Request
from paneproof._values.errors import InvalidInput, NotLive, OutcomeUnknown, WaitTimeout
from paneproof._values.log import log
from paneproof._values.pin import Pin, server_of

_P = ParamSpec("_P")
_T = TypeVar("_T")


class _HelperHasCome(Exception):
    """A helper has begun to listen. The call has done nothing yet, and starts again there."""


class _Hosts:
    """The two possible hosts of one occupant's session: a helper, and this process."""

    def __init__(self) -> None:
        self.kind: Kind | None = None
        self.helper: Helper | None = None
        self.source: RecordSource | None = None
        self.own: Session | None = None
        self._lock = threading.Lock()

    def prepare(self, call: Call, kind: str | None) -> Waiting[None]:
        """Find out which agent the pane runs. Raises `InvalidInput` if it has never run one."""
        self.kind = self.kind or kinds().get(kind or "")
        if self.own is not None:
            return
        try:
            found = yield from call.ask_tmux(lambda: find_agent(call.core, call.pin))
        except NotLive:
            if self.kind is None:
                raise
            found = Finding(None)
        if (agent := found.kind or self.kind) is None:
            yield from call.prove()
            raise InvalidInput(f"{call.pin.pane_id} runs neither Claude Code nor Codex")
        with self._lock:
            if self.own is None:
                self.kind, self.source = agent, RecordSource(agent, found)
                observer = Observer(agent, self.source, is_direct=False)
                self.own = Session(observer, Keys(observer))

    def may_have_helper(self) -> bool:
        """Whether the agent's arguments name a channel directory that has a socket."""
        directory = self.source.found.channel_directory if self.source else None
        return directory is not None and (directory / directories.SOCKET).exists()

    def find_helper(self, call: Call) -> Waiting[Helper | None]:
        """Return the agent's helper, if one listens."""
        if (
            self.helper is None
            and self.source
            and (directory := self.source.found.channel_directory)
        ):

            def is_in_pane(pid: int) -> bool:
                return any(it.pid == pid for it in call.core.processes(call.pin))

            with suppress(NotLive):
                if self.may_have_helper():
                    self.helper = yield from call.ask_tmux(
                        lambda: Helper.find(directory, is_in_pane)
                    )
        return self.helper

    def lose(self, helper: Helper, pin: Pin) -> None:
        """Forget a helper that has gone, and follow the conversation that it last reported."""
        assert self.source is not None
        if self.helper is helper:
            self.helper = None
            log.info("the helper of the agent in %s has gone", pin.pane_id)
        if helper.opened is not None:
            self.source.take(helper.opened)


@functools.lru_cache(4096)
def _hosts_of(server: str, pane: str, pid: int | None) -> _Hosts:
    """Return an occupant's hosts. They are cached so that a transcript is read only once."""
    return _Hosts()


os.register_at_fork(after_in_child=_hosts_of.cache_clear)


class _OwnCall(Call):
    """A call made in this process, which moves to a helper if one starts to listen."""

    def __init__(self, core: Client, pin: Pin, timeout: float | None) -> None:
        super().__init__(core, pin, timeout)
        self.hosts = _hosts_of(server_of(pin), pin.pane_id, pin.pid)
        self.knows_of_socket = False

    def after_sleeping(self) -> None:
        if not (self.has_acted or self.knows_of_socket) and self.hosts.may_have_helper():
            raise _HelperHasCome


def _hosted(
    call: _OwnCall,
    method: Callable[Concatenate[Session, Call, _P], Waiting[_T]],
    *arguments: _P.args,
    **_: _P.kwargs,
) -> Waiting[_T]:
    """Run a method of the agent's session, in its helper or else in this process."""
    hosts, acts = call.hosts, method in _ACTIONS
    yield from hosts.prepare(call, None)
    while True:
        call.knows_of_socket = hosts.may_have_helper() if hosts.helper is None else True
        if helper := (yield from hosts.find_helper(call)):
            try:
                result: _T = yield from helper.call(call, method, arguments, acts=acts)
                return result
            except HelperGone:
                hosts.lose(helper, call.pin)
                # Only `begin` can be repeated safely, since the journal records its prompt.
                if call.has_acted and method is not Session.begin:
                    lost = f"the helper in {call.pin.pane_id} ended during the {method.__name__}"
                    raise OutcomeUnknown(f"{lost}, which may have happened") from None
                call.has_acted = False
        assert hosts.own is not None
        try:
            own: Any = method
            return (yield from own(hosts.own, call, *arguments))  # type: ignore[no-any-return]
        except _HelperHasCome:
            continue


_ACTIONS = {Session.begin, Session.reply, Session.interrupt}
_ACTIONS |= {Session.steer, Session.compact, Session.clear}


@step(acts=False)
def agent_status(
    core: Client, pin: Pin, kind: str | None, timeout: float | None
) -> Waiting[AgentStatus]:
    """Return what the agent is doing. `kind` is the agent's kind, if the caller knows it."""
    call = _OwnCall(core, pin, timeout)
    yield from call.hosts.prepare(call, kind)
    try:
        return (yield from _hosted(call, Session.status))
    except WaitTimeout:
        assert call.hosts.kind is not None
        opened = call.hosts.helper and call.hosts.helper.opened
        version, session = (opened.version, opened.session) if opened else (None, None)
        return AgentStatus(call.hosts.kind.name, version, session, "unknown", None, True)


@step(acts=False)
def next_agent_status(
    core: Client, pin: Pin, last: AgentStatus | None, timeout: float | None
) -> Waiting[AgentStatus]:
    """Wait until the agent's status is other than `last`."""
    return _hosted(_OwnCall(core, pin, timeout), Session.next_status, last)


@step(acts=True)
def begin_turn(core: Client, pin: Pin, text: str, id: str, timeout: float | None) -> Waiting[None]:
    """Give a prompt at most once."""
    return _hosted(_OwnCall(core, pin, timeout), Session.begin, text, id)


@step(acts=False)
def follow_turn(
    core: Client,
    pin: Pin,
    id: str | None,
    timeout: float | None,
    heard: int | None = None,
    counted_by: str | None = None,
) -> Waiting[TurnUpdate]:
    """Wait until a turn has ended, needs a person, or has more than `heard` steps."""
    return _hosted(_OwnCall(core, pin, timeout), Session.follow, id, heard, counted_by)


@step(acts=True)
def answer_request(
    core: Client, pin: Pin, request: Request, response: Response, timeout: float | None
) -> Waiting[str | None]:
    """Answer a request, and return the id of the turn that asked."""
    return _hosted(_OwnCall(core, pin, timeout), Session.reply, request, response)


@step(acts=True)
def stop_turn(core: Client, pin: Pin, timeout: float | None) -> Waiting[str | None]:
    """Interrupt the agent, and return the id of the turn that it stopped."""
    return _hosted(_OwnCall(core, pin, timeout), Session.interrupt)


@step(acts=True)
def steer_turn(core: Client, pin: Pin, text: str, timeout: float | None) -> Waiting[None]:
    """Add text to the turn that is under way."""
    return _hosted(_OwnCall(core, pin, timeout), Session.steer, text)


@step(acts=True)
def compact_conversation(core: Client, pin: Pin, timeout: float | None) -> Waiting[None]:
    """Have an idle agent summarise its conversation."""
    return _hosted(_OwnCall(core, pin, timeout), Session.compact)


@step(acts=True)
def clear_conversation(core: Client, pin: Pin, timeout: float | None) -> Waiting[None]:
    """Have an idle agent start a new conversation."""
    return _hosted(_OwnCall(core, pin, timeout), Session.clear)
