"""One watcher over many servers, near and far."""

from __future__ import annotations

import os
import select
import socket
import threading
import weakref
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self

import attrs

from paneproof._api.snapshot import Snapshot
from paneproof._api.tmux import Tmux
from paneproof._api.watch import turn_at
from paneproof._link.inbox import Inbox
from paneproof._values.errors import ProofUnavailable
from paneproof._values.event import Event


class FleetWatcher:
    """From `paneproof.watch`. Each server has a thread, so that one's outage delays no other.

    Each event's `tmux` says where it happened. If a thread fails, `wait` wakes and `sync` raises.
    """

    def __init__(
        self,
        servers: Iterable[Tmux],
        refresh: float,
        fields: Mapping[str, str] | None,
        output: bool,
        agents: bool = False,
    ) -> None:
        self._watchers = {
            tmux: tmux.watch(refresh, fields, output, agents) for tmux in dict.fromkeys(servers)
        }
        self._pending: list[Event] = []
        self._has_synced = False
        self._start()
        _FLEETS.add(self)

    def _start(self) -> None:
        self._turns = {tmux: threading.Lock() for tmux in self._watchers}
        self._own_inbox, (self._stopped, self._stop) = Inbox(), socket.socketpair()
        self._error: Exception | None = None
        self._threads = [
            threading.Thread(target=self._follow, args=[tmux], daemon=True)
            for tmux in self._watchers
        ]
        self._is_inherited = False
        for thread in self._threads:
            thread.start()

    @property
    def _inbox(self) -> Inbox:
        """A forked child has none of the threads, so it starts its own."""
        if self._is_inherited and not self._own_inbox.is_closed:
            self._pending += self._own_inbox.events
            self._stop.close()
            self._stopped.close()
            self._start()
        return self._own_inbox

    def sync(self, fresh: bool = False) -> tuple[Event, ...]:
        """What has happened since the last sync. The first, and a `fresh` one, ask every server.

        >>> with pp.watch([tmux]) as watcher:
        ...     [event.kind for event in watcher.sync()]
        ['appeared']
        """
        inbox = self._inbox
        if fresh or not self._has_synced:
            with ThreadPoolExecutor(len(self._watchers) or 1) as pool:
                list(pool.map(lambda tmux: self._sync(tmux, fresh), self._watchers))
            self._has_synced = True
        if self._error is not None:
            raise self._error
        if inbox.events or inbox.is_closed:
            inbox.move(self._pending)
        events = (*self._pending,)
        del self._pending[:]
        return events

    @property
    def snapshots(self) -> dict[Tmux, Snapshot]:
        """The panes as last known, of each server that has answered."""
        found = {}
        for tmux, watcher in self._watchers.items():
            with suppress(ProofUnavailable):
                found[tmux] = watcher.snapshot
        return found

    def wait(self, timeout: float | None = None) -> bool:
        """Block until there are events. False if `timeout` seconds pass first.

        >>> with pp.watch([tmux]) as watcher:
        ...     watcher.wait(30)
        True
        """
        return bool(self._pending) or self._inbox.wait(timeout)

    def fileno(self) -> int:
        """A descriptor that is readable while there are events. Do not read or close it.

        >>> with pp.watch([tmux]) as watcher:
        ...     select.select([watcher.fileno()], [], [], 30)[0] != []
        True
        """
        return self._inbox.fileno()

    def close(self) -> None:
        """Stop watching. The servers' links stay open.

        Leaving a `with` block does the same.

        >>> pp.watch([tmux]).close()
        """
        if not self._is_inherited:
            # Closing would tell the threads nothing while a forked child holds a copy.
            with suppress(OSError):
                self._stop.shutdown(socket.SHUT_RDWR)
        self._stop.close()
        for thread in self._threads:
            thread.join()
        for watcher in self._watchers.values():
            watcher.close()
        if not self._is_inherited:
            self._own_inbox.close()
        self._own_inbox.is_closed = True
        self._stopped.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _sync(self, tmux: Tmux, fresh: bool) -> None:
        with turn_at(self._turns[tmux], tmux._settings.timeout) as has_turn:
            events = self._watchers[tmux].sync(fresh) if has_turn else ()
            self._own_inbox.put([attrs.evolve(event, tmux=tmux) for event in events])

    def _follow(self, tmux: Tmux) -> None:
        due = select.poll()
        due.register(self._watchers[tmux], select.POLLIN)
        due.register(self._stopped, select.POLLIN)
        try:
            while self._stopped.fileno() not in dict(due.poll()):
                self._sync(tmux, False)
        except Exception as error:
            self._error = error
            self._own_inbox.put([Event("unavailable", tmux=tmux)])


_FLEETS: weakref.WeakSet[FleetWatcher] = weakref.WeakSet()


def _mark_inherited() -> None:
    for fleet in _FLEETS:
        fleet._is_inherited = True


os.register_at_fork(after_in_child=_mark_inherited)


def watch(
    servers: Iterable[Tmux],
    refresh: float = 0.25,
    fields: Mapping[str, str] | None = None,
    output: bool = False,
    agents: bool = False,
) -> FleetWatcher:
    """One watcher over any mix of local and far servers. The options are those of `Tmux.watch`.

    Each server is a blocking `Tmux`.

    >>> with pp.watch([tmux]) as watcher:
    ...     [event.tmux is tmux for event in watcher.sync()]
    [True]
    """
    return FleetWatcher(servers, refresh, fields, output, agents)
