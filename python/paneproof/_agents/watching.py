"""A watcher's changes, with those of the agents in its panes."""

from __future__ import annotations

import selectors
import time
from contextlib import suppress
from pathlib import Path

from paneproof import _native
from paneproof._agents.driver import driver_of
from paneproof._backend.interface import Changes, Panes
from paneproof._backend.waiting import hub, slices
from paneproof._values.agent import AgentStatus
from paneproof._values.errors import Error
from paneproof._values.event import Event
from paneproof._values.pin import Pane, Pin

_SEARCHES = 0.0, 1.0, 5.0
"""Seconds after a program takes a terminal at which its processes are searched for an agent."""


def _foreground(pid: int | None) -> tuple[int, list[str]] | None:
    """Changes when another program takes the pane's terminal."""
    occupant = _native.SystemProcess.at(pid) if pid else None
    leader = occupant and occupant.foreground_leader()
    return (leader.pid, leader.argv()) if leader else None


class WithAgents:
    """One descriptor stands for the panes' and the records', so a quiet sync is one system call."""

    def __init__(self, core: _native.Client, panes: Changes) -> None:
        self._core, self._panes, self._bell = core, panes, _native.Bell()
        self._files, self._armed = _native.FileWatch(hub(), self._bell), list[Path]()
        self._either = selectors.DefaultSelector()
        for descriptor in panes.fileno(), self._bell.fileno():
            self._either.register(descriptor, selectors.EVENT_READ)
        self._agents: dict[Pin, tuple[Pane, AgentStatus]] = {}
        self._searches: dict[Pin, tuple[object, list[float]]] = {}

    def is_quiet(self) -> bool:
        return not self._either.select(0)

    def sync(self, *, fresh: bool, into: list[Event]) -> None:
        self._panes.sync(fresh=fresh, into=into)
        self._bell.answer()
        self._files.arm(self._armed)
        try:
            panes = {it.pin: it for it in self._panes.snapshot().panes()}
        except Error:
            return
        self._searches = {pin: it for pin, it in self._searches.items() if pin in panes}
        self._armed = []
        for pin, pane in ({pin: it[0] for pin, it in self._agents.items()} | panes).items():
            if pin in self._agents or self._is_worth_searching(pin):
                with suppress(Error):
                    self._look(pin, pane, into)
        # Arming again would forget a change that has come meanwhile.
        if self._files.due_in():
            self._files.arm(self._armed)

    def _is_worth_searching(self, pin: Pin) -> bool:
        foreground, now = _foreground(pin.pid), time.monotonic()
        if pin not in self._searches or self._searches[pin][0] != foreground:
            self._searches[pin] = foreground, [now + it for it in _SEARCHES if foreground]
        times = self._searches[pin][1]
        if is_due := bool(times) and times[0] <= now:
            del times[0]
        return is_due

    def _look(self, pin: Pin, pane: Pane, into: list[Event]) -> None:
        look = driver_of(pin).look(self._core)
        self._armed += driver_of(pin).files()
        _, before = self._agents.pop(pin, (None, None))
        has_ended = look.status.state == "ended"
        if look.status != before and not (has_ended and before is None):
            into.append(Event("agent", pane, agent=look.status))
        if not has_ended:
            self._agents[pin] = pane, look.status

    def after_fork(self) -> Changes:
        child = WithAgents(self._core, self._panes.after_fork())
        child._agents = dict(self._agents)
        return child

    def snapshot(self) -> Panes:
        return self._panes.snapshot()

    def wait(self, timeout: float) -> bool:
        return any(map(self._either.select, slices(timeout)))

    def fileno(self) -> int:
        descriptor: int = self._either.fileno()  # type: ignore[attr-defined, unused-ignore]
        return descriptor

    def close(self) -> None:
        self._files.close()
        self._either.close()
        self._panes.close()
