"""The statuses of the agents in a local server's panes, as events of a watcher."""

from __future__ import annotations

import select
import threading
import time
from collections import deque
from contextlib import closing
from pathlib import Path

import attrs

from paneproof import _native
from paneproof._agents.driver import Look, driver_of
from paneproof._agents.finding import has_agent_below
from paneproof._backend.waiting import hub
from paneproof._values.agent import AgentStatus
from paneproof._values.errors import ProofUnavailable
from paneproof._values.event import Event
from paneproof._values.pin import Pane
from paneproof._watch.source import EventQueue

_SEARCHES = 0.0, 1.0, 5.0
"""Seconds after a program takes a terminal at which its processes are searched for an agent."""
_FIRST_STATUSES = 2.0
"""Seconds for which a first or a fresh sync waits for the agents' statuses."""
_SHORTEST_SLEEP = 0.01


@attrs.define(eq=False)
class _Occupant:
    """A pane's program, which may be an agent."""

    pane: Pane
    is_stirred: bool = True
    """It may have changed since it was last searched or looked at."""
    is_being_looked_at: bool = False
    next_check: float = 0.0
    """Until then, only new output or a new stamp makes another look due."""
    may_change: bool = False
    """Its status may change with no output, and with no file being written."""
    foreground: object = None
    searches: list[float] = attrs.Factory(list)
    """When it is next searched for an agent."""
    status: AgentStatus | None = None
    """What the watcher last said of its agent, if it has one."""
    files: list[Path] = attrs.Factory(list)
    stamps: list[object] = attrs.Factory(list)
    """The stamps of its agent's files, from before the last look."""


class AgentStatuses:
    """Follows agents on a thread of its own, so that one which does not answer delays no sync.

    A pane is searched, and an agent looked at, only once it has printed or its files have changed.
    """

    def __init__(
        self, core: _native.Client, refresh: float, queue: EventQueue, tmux: object
    ) -> None:
        self.pane_events: list[Event] = []
        """The server's events that the thread has yet to take in, with each `output` among them."""
        self._core, self._refresh, self._queue, self._tmux = core, refresh, queue, tmux
        self._occupants: dict[str, _Occupant] = {}
        """Each pane that has an agent, or that has been searched for one, by its id."""
        self._looks: deque[tuple[_Occupant, Look | Exception]] = deque()
        self._waiters: list[threading.Event] = []
        self._doubts_all = self._is_closed = False
        self._bell: _native.Bell | None = _native.Bell()
        self._thread = threading.Thread(target=self._run, name="paneproof-agents", daemon=True)
        self._thread.start()

    def look_at_all(self) -> None:
        """Have the next `attend` look at each agent, whatever its files say."""
        self._doubts_all = True

    def attend(self, *, waits: bool) -> None:
        """Have the thread take in `pane_events`. With `waits`, give it a moment to finish."""
        if waits:
            self._waiters.append(is_done := threading.Event())
        if waits or self.pane_events or self._doubts_all:
            self._wake()
        if waits:
            is_done.wait(_FIRST_STATUSES)

    def after_fork(self, queue: EventQueue) -> AgentStatuses:
        """Return a follower for a forked child, which goes on from the same statuses."""
        child = AgentStatuses(self._core, self._refresh, queue, self._tmux)
        child._occupants = {
            id: _Occupant(it.pane, status=it.status) for id, it in self._occupants.items()
        }
        child.pane_events += self.pane_events
        child._wake()
        return child

    def close(self) -> None:
        """End the thread. A look that is under way ends by itself."""
        self._is_closed = True
        self._wake()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _wake(self) -> None:
        if bell := self._bell:
            bell.ring()

    def _run(self) -> None:
        assert self._bell is not None
        (rung := select.poll()).register(self._bell.fileno(), select.POLLIN)
        with closing(_native.FileWatch(hub(), self._bell)) as files:
            while not self._is_closed:
                rung.poll(min(max(self._refresh, _SHORTEST_SLEEP), 3600) * 1000)
                was_written = files.id in self._bell.answer()
                waiters = self._waiters[:]
                self._take_in_events()
                self._take_in_looks()
                if paths := [file for it in self._occupants.values() for file in it.files]:
                    files.arm(paths)
                if not self._queue.is_full():
                    self._start_looks(was_written=was_written)
                if not any(it.is_being_looked_at for it in self._occupants.values()):
                    for waiter in waiters:
                        self._waiters.remove(waiter)
                        waiter.set()
        del files
        self._bell = None

    def _take_in_events(self) -> None:
        events = self.pane_events[:]
        del self.pane_events[: len(events)]
        for event in events:
            if (pane := event.pane) is None:
                continue
            known = self._occupants.get(pane.id)
            if known and event.kind in ("exited", "replaced"):
                del self._occupants[pane.id]
                self._end(known, pane if event.kind == "exited" else known.pane)
                known = None
            if known:
                known.pane, known.is_stirred = pane, True
            elif event.kind != "exited" and not pane.dead:
                self._occupants[pane.id] = _Occupant(pane)

    def _take_in_looks(self) -> None:
        while self._looks:
            occupant, look = self._looks.popleft()
            occupant.is_being_looked_at = False
            if self._occupants.get(occupant.pane.id) is not occupant:
                continue
            if isinstance(look, Exception):
                occupant.may_change = isinstance(look, ProofUnavailable)
            elif look.status.state == "ended":
                self._end(occupant, occupant.pane)
            else:
                occupant.files = driver_of(occupant.pane.pin).files()
                occupant.may_change = look.may_change
                self._tell(occupant, occupant.pane, look.status)

    def _end(self, occupant: _Occupant, pane: Pane) -> None:
        if (last := occupant.status) is not None:
            self._tell(
                occupant, pane, attrs.evolve(last, state="ended", request=None, direct=False)
            )
        occupant.status, occupant.files, occupant.foreground = None, [], None

    def _tell(self, occupant: _Occupant, pane: Pane, status: AgentStatus) -> None:
        if status != occupant.status:
            occupant.status = status
            self._queue.put([Event("agent", pane, tmux=self._tmux, agent=status)])

    def _start_looks(self, *, was_written: bool) -> None:
        doubts_all, self._doubts_all, now = self._doubts_all, False, time.monotonic()
        for occupant in self._occupants.values():
            stamps = _stamps(occupant.files)
            if occupant.status is not None:
                has_new_files = stamps != occupant.stamps or (was_written and None in stamps)
                occupant.is_stirred |= doubts_all or has_new_files
            if occupant.is_being_looked_at:
                continue
            if occupant.status is None:
                is_due = occupant.is_stirred and _finds_agent(occupant)
            else:
                is_due, occupant.is_stirred = occupant.is_stirred, False
            is_in_doubt = occupant.may_change or None in stamps
            if is_due or (is_in_doubt and now >= occupant.next_check):
                occupant.stamps, occupant.is_being_looked_at = stamps, True
                occupant.next_check = now + self._refresh
                threading.Thread(target=self._look, args=[occupant], daemon=True).start()

    def _look(self, occupant: _Occupant) -> None:
        try:
            self._looks.append((occupant, driver_of(occupant.pane.pin).look(self._core)))
        except Exception as error:
            self._looks.append((occupant, error))
        self._wake()


def _finds_agent(occupant: _Occupant) -> bool:
    """Search a pane if a search is due. It stays stirred for as long as one is still to come."""
    process = _native.SystemProcess.at(occupant.pane.pid) if occupant.pane.pid else None
    leader = process and process.foreground_leader()
    if not (process and leader):
        occupant.is_stirred = False
        return False
    now, foreground = time.monotonic(), (leader.pid, leader.argv())
    if foreground != occupant.foreground:
        occupant.foreground, occupant.searches = foreground, [now + it for it in _SEARCHES]
    is_due = bool(occupant.searches) and occupant.searches[0] <= now
    del occupant.searches[:is_due]
    occupant.is_stirred = bool(occupant.searches)
    return is_due and has_agent_below(process)


def _stamps(files: list[Path]) -> list[object]:
    """A file that was written too lately to have a stamp gets `None`."""
    return [_native.stamp(bytes(file)) for file in files]
