"""A watcher's changes, with those of the agents in its panes."""

from __future__ import annotations

import selectors
import time
from pathlib import Path
from typing import NamedTuple

from paneproof import _native
from paneproof._agents.driver import Look, driver_of
from paneproof._agents.finding import has_agent_below
from paneproof._backend.interface import Changes, Panes
from paneproof._backend.waiting import hub, slices
from paneproof._values.errors import Error, ProofUnavailable
from paneproof._values.event import Event
from paneproof._values.pin import Pane, Pin

_SEARCHES = 0.0, 1.0, 5.0
"""Seconds after a program takes a terminal at which its processes are searched for an agent."""


def _foreground(occupant: _native.SystemProcess) -> tuple[int, list[str]] | None:
    """Changes when another program takes the pane's terminal."""
    leader = occupant.foreground_leader()
    return (leader.pid, leader.argv()) if leader else None


class _Followed(NamedTuple):
    """An agent as of its last look."""

    pane: Pane
    look: Look
    files: list[Path]
    stamps: list[object]
    """Those of its files, from before the look."""


def _stamps(files: list[Path]) -> list[object]:
    """A file that was written too lately to have a stamp gets one that equals no other."""
    return [_native.stamp(bytes(file)) or object() for file in files]


class WithAgents:
    """One descriptor stands for the panes' and the records', so a quiet sync is one system call.

    A pane is searched, and an agent looked at, only once it has printed or its files have changed.
    """

    def __init__(self, core: _native.Client, panes: Changes, reports_output: bool) -> None:
        self._core, self._panes, self._reports_output = core, panes, reports_output
        self.kept_proof, self.prove = panes.kept_proof, panes.prove
        self._bell = _native.Bell()
        self._files = _native.FileWatch(hub(), self._bell)
        self._either = selectors.DefaultSelector()
        for descriptor in panes.fileno(), self._bell.fileno():
            self._either.register(descriptor, selectors.EVENT_READ)
        self._agents: dict[Pin, _Followed] = {}
        self._stirred: dict[Pin, Pane] = {}
        """The panes that are owed a search or a look."""
        self._searches: dict[Pin, tuple[object, list[float]]] = {}

    def is_quiet(self) -> bool:
        return not self._either.select(0)

    def sync(self, *, fresh: bool, into: list[Event]) -> None:
        first = len(into)
        try:
            self._panes.sync(fresh=fresh, into=into)
        finally:
            for event in into[first:]:
                self._stirred |= {it.pin: it for it in (event.before, event.pane) if it}
            if not self._reports_output:
                into[first:] = [event for event in into[first:] if event.kind != "output"]
        if self._bell.answer():
            self._listen()
        for pin, it in self._agents.items():
            if fresh or it.look.may_change or it.stamps != _stamps(it.files):
                self._stirred.setdefault(pin, it.pane)
        for pin, pane in list(self._stirred.items()):
            self._attend(pin, pane, into)

    def _attend(self, pin: Pin, pane: Pane, into: list[Event]) -> None:
        try:
            if pin in self._agents or self._finds_agent(pin):
                self._look(pin, pane, into)
        except ProofUnavailable:
            if pin in self._agents:
                return
        except Error:
            pass
        if pin in self._agents or not self._searches.get(pin, (None, []))[1]:
            del self._stirred[pin]

    def _listen(self) -> None:
        if self._agents:
            self._files.arm([file for it in self._agents.values() for file in it.files])
        else:
            self._files.close()

    def _finds_agent(self, pin: Pin) -> bool:
        """Searches the pane, if a search is due."""
        occupant = _native.SystemProcess.at(pin.pid) if pin.pid else None
        if occupant is None or (foreground := _foreground(occupant)) is None:
            self._searches.pop(pin, None)
            return False
        now = time.monotonic()
        if pin not in self._searches or self._searches[pin][0] != foreground:
            self._searches[pin] = foreground, [now + it for it in _SEARCHES]
        times = self._searches[pin][1]
        if not times or times[0] > now:
            return False
        del times[0]
        return has_agent_below(occupant)

    def _look(self, pin: Pin, pane: Pane, into: list[Event]) -> None:
        driver, before = driver_of(pin), self._agents.get(pin)
        stamps = _stamps(before.files if before else [])
        look = driver.look(self._core)
        if look.status.state == "ended":
            self._agents.pop(pin, None)
            self._searches.pop(pin, None)
            is_news = before is not None
        else:
            self._agents[pin] = _Followed(pane, look, driver.files(), stamps)
            is_news = before is None or before.look.status != look.status
        if is_news:
            into.append(Event("agent", pane, agent=look.status))
        if before is None or before.files != driver.files():
            self._listen()

    def after_fork(self) -> Changes:
        child = WithAgents(self._core, self._panes.after_fork(), self._reports_output)
        child._agents, child._stirred = dict(self._agents), dict(self._stirred)
        child._listen()
        return child

    def snapshot(self) -> Panes:
        return self._panes.snapshot()

    def wait(self, timeout: float) -> bool:
        return any(map(self._either.select, slices(timeout, _native.LONGEST_SLEEP)))

    def fileno(self) -> int:
        descriptor: int = self._either.fileno()  # type: ignore[attr-defined, unused-ignore]
        return descriptor

    def close(self) -> None:
        self._files.close()
        self._either.close()
        self._panes.close()
