"""The public `Watcher`, which gathers the events of its servers' sources."""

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
        """The process that owns the source's descriptors and threads."""
        self._inventories: Inventories = {}
        self._last: tuple[Panes, Snapshot] | None = None

    def snapshot(self) -> Snapshot:
        panes, last = self.source.snapshot(), self._last
        if last is None or last[0] is not panes:
            last = self._last = panes, Snapshot(panes, self._inventories)
        return last[1]

    def has_pane(self, pin: Pin) -> bool:
        """Whether the panes as last known include one with this id, on the server of `pin`."""
        with suppress(ProofUnavailable):
            pane = self.source.snapshot().pane(pin.pane_id)
            return pane is not None and server_of(pane.pin) == server_of(pin)
        return False


class Watcher:
    """Reports changes to the panes of one tmux server or several.

    Make one with `Tmux.watch`, or with `paneproof.watch` for several servers. Then call `sync` in a
    loop to get the events. Close the watcher when you are done, or use it in a `with` block.

    A watcher keeps working when its server stalls, exits or restarts, and when a link is lost. It
    is safe to act on a pin from an old event, because every action proves its pin again.
    """

    __slots__ = (
        "__weakref__",
        "_events",
        "_has_begun",
        "_has_synced",
        "_is_due",
        "_is_inherited",
        "_is_multi_server",
        "_prove",
        "_queue",
        "_servers",
        "_snapshot",
    )

    def __init__(
        self, servers: Iterable[Route], options: Options, *, is_multi_server: bool
    ) -> None:
        self._events: list[Event] = []
        self._queue = queue = EventQueue(self._events)
        self._is_multi_server, self._is_inherited = is_multi_server, False
        # `_has_begun` is true after any sync, and `_has_synced` after one that waited for tmux.
        self._has_begun = self._has_synced = False
        self._servers: list[_Server] = []
        weakref.finalize(self, _close_sources, self._servers).atexit = False
        for tmux in dict.fromkeys(servers):
            source = _source_for(tmux, options, queue, tmux if is_multi_server else None)
            self._servers.append(_Server(tmux, source))
        self._snapshot: Snapshot | None = None
        self._bind_fast_paths()
        _WATCHERS.add(self)

    def sync(self, fresh: bool = False, *, block: bool = True) -> tuple[Event, ...]:
        """Return the events since the last sync.

        The first sync reports each pane as `appeared`. If the server does not answer, you get an
        `unavailable` event, and no exception.

        A sync asks tmux only if the kernel has reported a change or a refresh is due. Otherwise it
        costs one system call, so you can call it on every tick of a loop.

        A watcher from `paneproof.watch` waits for tmux only in its first sync and in a `fresh` one,
        so that one server's outage does not delay the others.

        Args:
            fresh: List the panes now, even if no listing is due.
            block: With `False`, never wait for tmux, and return only the events that are ready. A
                background thread then makes the listings, and a later sync returns their events.
                `wait` and `fileno` tell you when there are some.

        Raises:
            InvalidInput: The watcher is closed.

        Examples:
            >>> with tmux.watch() as watcher:
            ...     [event.kind for event in watcher.sync()]
            ['appeared']
        """
        if not (fresh or self._events or self._is_due()) and (not block or self._is_settled()):
            return ()
        self._gather(fresh, block)
        # Python handles signals at calls, and there is none from here to the return. So Ctrl-C
        # cannot lose the events after they have left the queue.
        events = (*self._events,)
        del self._events[:]
        return events

    def prove(self, pin: PinLike) -> Proof:
        """Return what `Tmux.prove` would now, usually without asking tmux.

        The watcher reuses its last proof of the pin until the kernel reports a change, which costs
        one system call. The result reflects every kill, respawn, claim, process exit and server
        exit that finished before this call. For a remote server, the call is one round trip.

        You need not call `sync` first, and proving does not use up any event.

        Examples:
            >>> with tmux.watch() as watcher:
            ...     watcher.prove(pin).status
            'live'
        """
        return (self._prove or self._prove_on_each)((pin,))[0]

    def prove_many(self, pins: Iterable[PinLike]) -> tuple[Proof, ...]:
        """Return what `prove` would for each pin, in the same order.

        For each server, this costs one system call while nothing has changed, and otherwise one
        request. It is quickest if you pass the same pin objects each time.

        Examples:
            >>> with tmux.watch() as watcher:
            ...     [proof.status for proof in watcher.prove_many([pin, "%99"])]
            ['live', 'gone']
        """
        given = tuple(pins) if type(pins) is list else pins_as_tuple(pins)
        return (self._prove or self._prove_on_each)(given)

    @property
    def snapshot(self) -> Snapshot:
        """The panes as last known, for a watcher of one server.

        Reading this does not ask tmux, with one exception: if you have only called
        `sync(block=False)` and no answer has been collected yet, it waits for the first answer.
        During an outage, it has the panes from before the outage.

        Raises:
            ProofUnavailable: No sync has had an answer from tmux yet.
            InvalidInput: The watcher has several servers. Use `snapshots`.
        """
        if self._snapshot is None:
            self._snapshot = self._only_snapshot()
        return self._snapshot

    def _only_snapshot(self) -> Snapshot:
        if len(self._servers) != 1:
            raise InvalidInput(
                f"This watcher has {len(self._servers)} servers, so it has no single snapshot. "
                "Use watcher.snapshots, which has one for each server."
            )
        try:
            return self._servers[0].snapshot()
        except ProofUnavailable:
            if self._has_synced or not self._has_begun:
                raise
        self._gather(fresh=False, block=True)
        self._queue.wakeup.set()
        return self._servers[0].snapshot()

    @property
    def snapshots(self) -> dict[Any, Snapshot]:
        """The panes as last known, in a dict from each server's `Tmux` to its `Snapshot`.

        A server that has never answered is left out.
        """
        found = {}
        for server in self._servers:
            with suppress(ProofUnavailable):
                found[server.tmux] = server.snapshot()
        return found

    @checked
    def wait(self, timeout: float | None = None) -> bool:
        """Wait until a sync is due, and return `False` if `timeout` seconds pass first.

        A sync is also due at each refresh, so the sync that follows may have no events.

        Examples:
            >>> with tmux.watch() as watcher:
            ...     watcher.wait(30)
            True
        """
        self._reopen_after_fork()
        seconds = math.inf if timeout is None else timeout
        return self._queue.wakeup.wait(0 if self._events else seconds) or bool(self._events)

    def fileno(self) -> int:
        """Return a file descriptor that is readable when a sync is due.

        Use it to wait for the watcher in `select`, `poll` or an event loop. Do not read from it,
        and do not close it.

        Examples:
            >>> with tmux.watch() as watcher:
            ...     select.select([watcher.fileno()], [], [], 30)[0] != []
            True
        """
        self._reopen_after_fork()
        return self._queue.wakeup.fileno()

    def close(self) -> None:
        """Release the watcher's file descriptors and threads, as leaving a `with` block does.

        Links to remote servers stay open.

        Examples:
            >>> tmux.watch().close()
        """
        _WATCHERS.discard(self)
        _close_sources(self._servers)
        if not self._is_inherited:
            # This wakes any thread that is in `wait`.
            self._queue.wakeup.set()
        self._queue.wakeup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _bind_fast_paths(self) -> None:
        """Store the bound methods that each tick calls, which saves Python frames on that path."""
        self._is_due: Callable[[], bool] = self._queue.wakeup.is_ready
        self._prove: Callable[[_Pins], tuple[Proof, ...]] | None = None
        if len(self._servers) == 1:
            self._prove = self._servers[0].source.prove_many

    def _is_settled(self) -> bool:
        """Whether a blocking sync has nothing to wait for, provided that no sync is due."""
        return self._has_synced if self._is_multi_server else self._servers[0].source.is_settled()

    def _gather(self, fresh: bool, block: bool) -> None:
        """Do the work of a sync, and leave its events in the queue."""
        self.fileno()
        sources = [server.source for server in self._servers]
        lists_all = fresh or (block and not self._has_synced)
        try:
            for source in sources:
                if lists_all:
                    source.request_listing()
                if self._is_multi_server or not block:
                    source.work_in_background()
            for source in sources:
                if block and lists_all:
                    source.await_listing()
                elif block and not self._is_multi_server:
                    source.catch_up()
            self._queue.wakeup.clear()
            for source in sources:
                source.queue_events(awaits_agents=block and lists_all)
        except BaseException:
            self._queue.wakeup.set()
            raise
        finally:
            self._snapshot = None
        self._has_begun, self._has_synced = True, self._has_synced or block

    def _kept_proofs(self, pins: _Pins) -> tuple[Proof, ...] | None:
        """Return the proofs if no waiting is needed, and otherwise `None`."""
        if self._is_inherited or len(self._servers) != 1:
            return None
        return self._servers[0].source.kept_proofs(pins)

    def _prove_on_each(self, pins: _Pins) -> tuple[Proof, ...]:
        """Prove each pin on its own server. A forked child's first proof also comes here."""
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
        """Return the servers that may have the pane of `pin`, with the likeliest first.

        Two hosts may use the same socket path. Trying the wrong one is harmless for a full pin,
        which that server refuses. A partial pin could match a pane on either, so it gets no server.
        """
        servers = [it for it in self._servers if it.source.socket_path == pin.socket_path]
        if pin.socket_path is not None and len(servers) == 1:
            return servers
        if not server_of(pin):
            return []
        return [it for it in self._servers if it.has_pane(pin)][:1] or servers or self._servers[:]

    def _reopen_after_fork(self) -> None:
        """Give a forked child its own descriptors and threads, if it does not have them yet.

        Otherwise the child would use up the kernel's notices that its parent is waiting for.
        """
        if self._is_inherited and self in _WATCHERS:
            queue = EventQueue(self._events)
            sources = [server.source.after_fork(queue) for server in self._servers]
            for server, source in zip(self._servers, sources, strict=True):
                server.source, server.pid = source, os.getpid()
            self._queue, self._is_inherited = queue, False
            self._bind_fast_paths()
        elif self._is_inherited:
            raise InvalidInput("The watcher is closed. Make a new one with watch().")


_NO_SERVER = Unavailable(
    "other_server",
    "the pin does not say which of the watcher's servers it is on, so use a full pin",
)


def pins_as_tuple(pins: Iterable[PinLike]) -> _Pins:
    """Return the pins as a tuple. Refuses a string, which would be taken as a list of letters."""
    if isinstance(pins, str) or not hasattr(pins, "__iter__"):
        raise mismatch(pins, Iterable[PinLike], "Watcher.prove_many(): pins")
    return tuple(pins)


def _close_sources(servers: list[_Server]) -> None:
    for server in servers:
        if server.pid == os.getpid():
            server.source.close()


def _source_for(tmux: Route, options: Options, queue: EventQueue, event_tmux: object) -> Source:
    if isinstance(backend := tmux._backend, Local):
        return LocalSource(backend.core, options, queue, event_tmux)
    from paneproof._watch.remote import RemoteSource  # Slow to load, and seldom needed.

    link: Any = backend
    return RemoteSource(link, options, queue, event_tmux)


@checked
def watch(
    servers: Iterable[Route],
    refresh: float = 0.25,
    fields: Mapping[str, str] | None = None,
    output: bool = False,
    agents: bool = False,
) -> Watcher:
    """Return one `Watcher` for several servers, which may be any mix of local and remote ones.

    Each event's `tmux` attribute says on which server it happened, and `Watcher.snapshots` has the
    panes of each server.

    Args:
        servers: A `paneproof.Tmux` for each server. An `aio.Tmux` is not accepted.
        refresh: The seconds between listings of each server's panes, as in `Tmux.watch`.
        fields: tmux formats to read for each pane. A new value is an event.
        output: Also report which panes have printed something.
        agents: Also report each new status of Claude Code or Codex in a pane.

    Examples:
        >>> with pp.watch([tmux]) as watcher:
        ...     [event.tmux is tmux for event in watcher.sync()]
        [True]
    """
    return Watcher(
        servers, Options(refresh, dict(fields or {}), output, agents), is_multi_server=True
    )


_WATCHERS: weakref.WeakSet[Watcher] = weakref.WeakSet()
"""Every watcher that is open."""


def _mark_inherited() -> None:
    for watcher in _WATCHERS:
        watcher._is_inherited, watcher._is_due, watcher._prove = True, lambda: True, None


os.register_at_fork(after_in_child=_mark_inherited)
