"""Reports the statuses of the agents in a local server's panes as a watcher's events."""

from __future__ import annotations

import asyncio
import threading
import time
from contextlib import suppress

import attrs

from paneproof import _native
from paneproof._agents import calls
from paneproof._agents.finding import has_agent_below
from paneproof._backend.loop import drive
from paneproof._values.agent import AgentStatus
from paneproof._values.errors import Error, InvalidInput
from paneproof._values.event import Event
from paneproof._values.pin import Pane
from paneproof._watch.source import EventQueue

_SEARCHES = 1.0, 5.0
"""Seconds after a new program takes a terminal at which the pane is searched for an agent again."""
_FIRST_STATUSES = 2.0
"""Seconds for which a first or a fresh sync waits for the agents' statuses."""
_RETRY = 0.25
"""Seconds until an agent is asked again, after an error or while the queue is full."""


@attrs.define(eq=False)
class _Occupant:
    """The process in one pane, which may be running an agent."""

    pane: Pane
    status: AgentStatus | None = None
    """The status that was last reported, or `None` if no running agent is known."""
    foreground: object = None
    """The pane's foreground program when the pane was last searched for an agent."""
    task: asyncio.Task[None] | None = None
    is_current: asyncio.Event = attrs.Factory(asyncio.Event)
    """Set once `task` has reported the agent's status, has found no agent, or has failed."""


class AgentStatuses:
    """Waits for each agent's next status, on an event loop in a background thread.

    So an agent that does not answer delays no other agent. It delays only a first or a fresh sync,
    and by at most `_FIRST_STATUSES`.
    """

    def __init__(self, core: _native.Client, queue: EventQueue, tmux: object) -> None:
        self.pane_events: list[Event] = []
        """The server's events that the thread has not handled yet. They always include `output`."""
        self._core, self._queue, self._tmux = core, queue, tmux
        self._occupants: dict[str, _Occupant] = {}
        self._loop, self._is_closed = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="paneproof-agents", daemon=True)
        self._thread.start()

    def handle_events(self, *, waits: bool) -> None:
        """Have the thread handle `pane_events`.

        With `waits`, also ask each agent for its status now, and wait briefly for the answers.
        """
        if waits:
            asyncio.run_coroutine_threadsafe(self._catch_up(), self._loop).result()
        elif self.pane_events:
            self._loop.call_soon_threadsafe(self._update_occupants)

    def after_fork(self, queue: EventQueue) -> AgentStatuses:
        """Return a copy for a forked child, which continues from the same statuses."""
        child = AgentStatuses(self._core, queue, self._tmux)
        known = list(self._occupants.values())
        child._occupants = {it.pane.id: _Occupant(it.pane, it.status) for it in known}
        child.pane_events += [*(Event("output", it.pane) for it in known), *self.pane_events]
        return child

    def close(self) -> None:
        """End the thread."""
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._is_closed.set)
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._is_closed.wait())

    async def _catch_up(self) -> None:
        self._update_occupants()
        agents = [it for it in self._occupants.values() if it.status and it.is_current.is_set()]
        for occupant in agents:
            self._restart_task(occupant)
        with suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_STATUSES):
                for occupant in list(self._occupants.values()):
                    await occupant.is_current.wait()

    def _update_occupants(self) -> None:
        events = self.pane_events[:]
        del self.pane_events[: len(events)]
        for event in events:
            if (pane := event.pane) is None:
                continue
            if event.kind in ("exited", "replaced") and (old := self._occupants.pop(pane.id, None)):
                self._cancel(old)
                self._report(old, _ended(old.status), pane if event.kind == "exited" else old.pane)
            if event.kind != "exited" and not pane.dead:
                occupant = self._occupants.setdefault(pane.id, _Occupant(pane))
                occupant.pane = pane
                self._recheck(occupant, may_have_new_owner=event.kind == "changed")

    def _recheck(self, occupant: _Occupant, *, may_have_new_owner: bool) -> None:
        """Restart the occupant's task if its pane may now have a new program, pin or dialog."""
        if occupant.status is None:
            foreground, occupant.foreground = occupant.foreground, _foreground(occupant.pane)
            if foreground != occupant.foreground or occupant.task is None:
                self._restart_task(occupant)
        elif may_have_new_owner or occupant.status.state == "idle" or occupant.task is None:
            self._restart_task(occupant)

    def _restart_task(self, occupant: _Occupant) -> None:
        self._cancel(occupant)
        occupant.is_current = asyncio.Event()
        occupant.task = self._loop.create_task(self._follow(occupant, occupant.is_current))

    def _cancel(self, occupant: _Occupant) -> None:
        if occupant.task is not None:
            occupant.task.cancel()
        occupant.is_current.set()

    async def _follow(self, occupant: _Occupant, is_current: asyncio.Event) -> None:
        """Search the pane for an agent, and then report each of its statuses until it ends."""
        start = time.monotonic()
        for later in (*_SEARCHES, None):
            process = occupant.pane.pid and _native.SystemProcess.at(occupant.pane.pid)
            if occupant.status or (process and has_agent_below(process)):
                break
            is_current.set()
            if later is None:
                return
            await asyncio.sleep(start + later - time.monotonic())
        last = None
        while not (last and last.state == "ended"):
            while self._queue.is_full():
                await asyncio.sleep(_RETRY)
            try:
                last = await drive(
                    calls.next_agent_status(self._core, occupant.pane.pin, last, None)
                )
                self._report(occupant, last, occupant.pane)
            except InvalidInput:
                break
            except Error:
                is_current.set()
                await asyncio.sleep(_RETRY)
            is_current.set()
        occupant.foreground = None
        is_current.set()

    def _report(self, occupant: _Occupant, status: AgentStatus | None, pane: Pane) -> None:
        """Queue an `agent` event if `status` is new. An end is reported only for a known agent."""
        has_ended = status is None or status.state == "ended"
        if status != occupant.status and not (has_ended and occupant.status is None):
            self._queue.put([Event("agent", pane, tmux=self._tmux, agent=status)])
        occupant.status = None if has_ended else status


def _ended(status: AgentStatus | None) -> AgentStatus | None:
    return status and attrs.evolve(status, state="ended", request=None, direct=False)


def _foreground(pane: Pane) -> object:
    """Return something that changes when another program takes the pane's terminal."""
    process = _native.SystemProcess.at(pane.pid) if pane.pid else None
    leader = process and process.foreground_leader()
    return (leader.pid, leader.argv()) if leader else None
