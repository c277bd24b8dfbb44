"""The watcher, for loops that reconcile on every tick."""

from __future__ import annotations

import math
import os
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, Self

from paneproof._backend.interface import Panes, Route
from paneproof._backend.local import Local
from paneproof._backend.snapshot import Inventories, Snapshot
from paneproof._values.checks import checked, mismatch
from paneproof._values.errors import InvalidInput, ProofUnavailable
from paneproof._values.event import Event
from paneproof._values.pin import Pin, PinLike, as_pin, server_of
from paneproof._values.proof import Proof, Unavailable
from paneproof._watch.local import LocalSource
from paneproof._watch.source import EventQueue, Options, Source

_Pins = tuple[PinLike, ...]


class _Server:
    """One of a watcher's servers: its source, and the `Snapshot` that was last made of it."""

    def __init__(self, tmux: Route, source: Source) -> None:
        self.tmux, self.source = tmux, source
        self.pid = os.getpid()
        """The process whose descriptors and threads the source has."""
        self._inventories: Inventories = {}
        self._last: tuple[Panes, Snapshot] | None = None

    def snapshot(self) -> Snapshot:
        panes, last = self.source.snapshot(), self._last
        if last is None or last[0] is not panes:
            last = self._last = panes, Snapshot(panes, self._inventories)
        return last[1]

    def has_shown(self, pin: Pin) -> bool:
        """Whether the panes as last known include one with this id, on the server of `pin`."""
        with suppress(ProofUnavailable):
            pane = self.source.snapshot().pane(pin.pane_id)
            return pane is not None and server_of(pane.pin) == server_of(pin)
        return False


class Watcher:
    """Follows one server or many, through stalls, exits, restarts and lost links.

    `Tmux.watch` makes one for a single server, and `paneproof.watch` for several. What it shows
    authorizes nothing: every action proves its pin afresh.
    """

    __slots__ = (
        "__weakref__",
        "_events",
        "_has_begun",
        "_has_synced",
        "_is_due",
        "_is_inherited",
        "_is_over_many",
        "_prove",
        "_queue",
        "_servers",
        "_snapshot",
    )

    def __init__(self, servers: Iterable[Route], options: Options, *, is_over_many: bool) -> None:
        self._events: list[Event] = []
        self._queue = queue = EventQueue(self._events)
        self._is_over_many, self._is_inherited = is_over_many, False
        # Whether there has been a sync, and whether there has been one that waited for tmux.
        self._has_begun = self._has_synced = False
        self._servers: list[_Server] = []
        weakref.finalize(self, _close_sources, self._servers).atexit = False
        for tmux in dict.fromkeys(servers):
            source = _source_for(tmux, options, queue, tmux if is_over_many else None)
            self._servers.append(_Server(tmux, source))
        self._snapshot: Snapshot | None = None
        self._use_own_sources()
        _WATCHERS.add(self)

    def sync(self, fresh: bool = False, *, block: bool = True) -> tuple[Event, ...]:
        """Return what has happened since the last sync. An outage is an event, not an exception.

        While the kernel reports no change and no refresh is due, this is one system call.
        Otherwise it asks tmux, as it always does with `fresh`.

        With `block=False` it never waits for tmux. A thread of the watcher's then asks whenever
        that is due, and a later sync returns the events. `fileno` and `wait` wake for them.

        A watcher from `paneproof.watch` waits only in its first sync and in a `fresh` one, so that
        one server's outage delays no other.

        >>> with tmux.watch() as watcher:
        ...     [event.kind for event in watcher.sync()]
        ['appeared']
        """
        if not (fresh or self._events or self._is_due()) and (not block or self._is_settled()):
            return ()
        self._gather(fresh, block)
        # No call comes between these two lines and the return, so no interrupt can either.
        events = (*self._events,)
        del self._events[:]
        return events

    def prove(self, pin: PinLike) -> Proof:
        """Return what `Tmux.prove` would now, in one system call if nothing has changed.

        It is never behind a kill, respawn, claim, death or server exit that finished before the
        call. It needs no `sync`, and takes no event from one. Over a link it asks the far side.

        >>> with tmux.watch() as watcher:
        ...     watcher.prove(pin).status
        'live'
        """
        return (self._prove or self._prove_on_each)((pin,))[0]

    def prove_many(self, pins: Iterable[PinLike]) -> tuple[Proof, ...]:
        """Return what `prove` would for each pin, in their order.

        For each server this is one system call while nothing has changed, and otherwise one
        request. Pass the same pin objects each time, since those are the quickest to look up.

        >>> with tmux.watch() as watcher:
        ...     [proof.status for proof in watcher.prove_many([pin, "%99"])]
        ['live', 'gone']
        """
        given = tuple(pins) if type(pins) is list else several(pins)
        return (self._prove or self._prove_on_each)(given)

    @property
    def snapshot(self) -> Snapshot:
        """The panes as last known. Raises `ProofUnavailable` until a sync has had an answer.

        After a first sync that did not block, this waits for that answer. A watcher of several
        servers has `snapshots` instead.
        """
        if self._snapshot is None:
            self._snapshot = self._only_snapshot()
        return self._snapshot

    def _only_snapshot(self) -> Snapshot:
        if len(self._servers) != 1:
            raise InvalidInput(f"this watcher has {len(self._servers)} servers; use snapshots")
        try:
            return self._servers[0].snapshot()
        except ProofUnavailable:
            if self._has_synced or not self._has_begun:
                raise
        self._gather(fresh=False, block=True)
        self._queue.wakeup.ring()
        return self._servers[0].snapshot()

    @property
    def snapshots(self) -> dict[Any, Snapshot]:
        """The panes as last known of each server that has answered, by its `Tmux`."""
        found = {}
        for server in self._servers:
            with suppress(ProofUnavailable):
                found[server.tmux] = server.snapshot()
        return found

    @checked
    def wait(self, timeout: float | None = None) -> bool:
        """Block until a sync is due. Return false if `timeout` seconds pass first.

        >>> with tmux.watch() as watcher:
        ...     watcher.wait(30)
        True
        """
        self._leave_parent()
        seconds = math.inf if timeout is None else timeout
        return self._queue.wakeup.wait(0 if self._events else seconds) or bool(self._events)

    def fileno(self) -> int:
        """Return a descriptor that is readable when a sync is due. Do not read or close it.

        >>> with tmux.watch() as watcher:
        ...     select.select([watcher.fileno()], [], [], 30)[0] != []
        True
        """
        self._leave_parent()
        return self._queue.wakeup.fileno()

    def close(self) -> None:
        """Release the descriptors and threads, as leaving a `with` block does. Links stay open.

        >>> tmux.watch().close()
        """
        _WATCHERS.discard(self)
        _close_sources(self._servers)
        if not self._is_inherited:
            # This wakes any thread that is in `wait`.
            self._queue.wakeup.ring()
        self._queue.wakeup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _use_own_sources(self) -> None:
        """Bind the calls of each tick. A tick starts with cold caches, so each frame counts."""
        self._is_due: Callable[[], bool] = self._queue.wakeup.is_ready
        self._prove: Callable[[_Pins], tuple[Proof, ...]] | None = None
        if len(self._servers) == 1:
            self._prove = self._servers[0].source.prove_many

    def _is_settled(self) -> bool:
        """Whether a blocking sync has nothing to wait for, given that none is due."""
        return self._has_synced if self._is_over_many else self._servers[0].source.is_settled()

    def _gather(self, fresh: bool, block: bool) -> None:
        """Do the work of a sync, and leave its events in the queue."""
        self.fileno()
        sources = [server.source for server in self._servers]
        lists_all = fresh or (block and not self._has_synced)
        try:
            for source in sources:
                if lists_all:
                    source.request_listing()
                if self._is_over_many or not block:
                    source.work_in_background()
            for source in sources:
                if block and lists_all:
                    source.await_listing()
                elif block and not self._is_over_many:
                    source.catch_up()
            self._queue.wakeup.silence()
            for source in sources:
                source.queue_events(awaits_agents=block and lists_all)
        except BaseException:
            self._queue.wakeup.ring()
            raise
        finally:
            self._snapshot = None
        self._has_begun, self._has_synced = True, self._has_synced or block

    def _kept_proofs(self, pins: _Pins) -> tuple[Proof, ...] | None:
        """Return the proofs if that takes no waiting."""
        if self._is_inherited or len(self._servers) != 1:
            return None
        return self._servers[0].source.kept_proofs(pins)

    def _prove_on_each(self, pins: _Pins) -> tuple[Proof, ...]:
        """Prove each pin on the server that it is from."""
        self.fileno()
        if self._prove is not None:
            return self._prove(pins)
        parsed = [as_pin(pin) for pin in pins]
        untried = {index: self._servers_for(pin) for index, pin in enumerate(parsed)}
        proofs: list[Proof] = [_NO_SERVER] * len(pins)
        while untried := {index: servers for index, servers in untried.items() if servers}:
            batches: dict[_Server, list[int]] = {}
            for index, servers in untried.items():
                batches.setdefault(servers.pop(0), []).append(index)
            for server, indices in batches.items():
                found = server.source.prove_many(tuple(parsed[index] for index in indices))
                for index, proof in zip(indices, found, strict=True):
                    if proof.reason != "other_server":
                        proofs[index], untried[index] = proof, []
        return tuple(proofs)

    def _servers_for(self, pin: Pin) -> list[_Server]:
        """Return the servers that may have the pane of `pin`, the likeliest first.

        Two hosts may use the same path. A full pin is refused by the wrong one, but a partial pin
        would pass for a pane of either.
        """
        servers = [it for it in self._servers if it.source.socket_path == pin.socket_path]
        if pin.socket_path is not None and len(servers) == 1:
            return servers
        if not server_of(pin):
            return []
        return [it for it in self._servers if it.has_shown(pin)][:1] or servers or self._servers[:]

    def _leave_parent(self) -> None:
        """Give a forked child its own descriptors and threads, so that it steals no notice."""
        if self._is_inherited and self in _WATCHERS:
            queue = EventQueue(self._events)
            sources = [server.source.after_fork(queue) for server in self._servers]
            for server, source in zip(self._servers, sources, strict=True):
                server.source, server.pid = source, os.getpid()
            self._queue, self._is_inherited = queue, False
            self._use_own_sources()
        elif self._is_inherited:
            raise InvalidInput("the watcher is closed")


_NO_SERVER = Unavailable(
    "other_server", "the pin does not say which of the watcher's servers it is on; use a full pin"
)


def several(pins: Iterable[PinLike]) -> _Pins:
    """Return the pins as a tuple. Refuses one pin's text, which would be taken letter by letter."""
    if isinstance(pins, str) or not hasattr(pins, "__iter__"):
        raise mismatch(pins, Iterable[PinLike], "Watcher.prove_many(): pins")
    return tuple(pins)


def _close_sources(servers: list[_Server]) -> None:
    for server in servers:
        if server.pid == os.getpid():
            server.source.close()


def _source_for(tmux: Route, options: Options, queue: EventQueue, name: object) -> Source:
    if isinstance(backend := tmux._backend, Local):
        return LocalSource(backend.core, options, queue, name)
    from paneproof._watch.far import FarSource  # Slow to load, and most callers have no link.

    link: Any = backend
    return FarSource(link, options, queue, name)


@checked
def watch(
    servers: Iterable[Route],
    refresh: float = 0.25,
    fields: Mapping[str, str] | None = None,
    output: bool = False,
    agents: bool = False,
) -> Watcher:
    """Make one watcher over any mix of local and far servers, each a blocking `Tmux`.

    The options are those of `Tmux.watch`. Each event's `tmux` says where it happened.

    >>> with pp.watch([tmux]) as watcher:
    ...     [event.tmux is tmux for event in watcher.sync()]
    [True]
    """
    return Watcher(servers, Options(refresh, dict(fields or {}), output, agents), is_over_many=True)


_WATCHERS: weakref.WeakSet[Watcher] = weakref.WeakSet()
"""Each that is open."""


def _mark_inherited() -> None:
    for watcher in _WATCHERS:
        watcher._is_inherited, watcher._is_due, watcher._prove = True, lambda: True, None


os.register_at_fork(after_in_child=_mark_inherited)
