"""The watcher, for loops that reconcile on every tick."""

from __future__ import annotations

import math
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from paneproof._api.snapshot import Inventories, Snapshot
from paneproof._backend.interface import Changes
from paneproof._values.event import Event
from paneproof._values.pin import Pane, PinLike, as_pin
from paneproof._values.proof import Proof


class Watcher:
    """Follows the server on one socket, through stalls, exits and restarts. From `Tmux.watch`.

    Its view authorizes nothing: every action proves its pin afresh.
    """

    __slots__ = (
        "__weakref__",
        "_inventories",
        "_is_quiet",
        "_kept_proof",
        "_own",
        "_pending",
        "_pid",
        "_snapshot",
    )

    def __init__(self, native: Changes) -> None:
        self._adopt(native)
        self._snapshot: Snapshot | None = None
        self._inventories: Inventories = {}
        # The core puts events here, where they stay if an interrupt keeps them from being returned.
        self._pending: list[Event] = []
        _WATCHERS.add(self)

    def _adopt(self, native: Changes) -> None:
        self._own, self._pid = native, os.getpid()
        self._is_quiet: Callable[[], bool] = native.is_quiet
        self._kept_proof: Callable[[object], Proof | None] = native.kept_proof

    @property
    def _native(self) -> Changes:
        """A forked child gets its own descriptors, and takes none of its parent's notices."""
        if self._pid != os.getpid():
            self._adopt(self._own.after_fork())
        return self._own

    def sync(self, fresh: bool = False) -> tuple[Event, ...]:
        """What has happened since the last sync.

        One system call if the kernel reports no change and no refresh is due. With `fresh`, tmux is
        asked regardless. An outage is an event, not an exception.

        >>> with tmux.watch() as watcher:
        ...     [event.kind for event in watcher.sync()]
        ['appeared']
        """
        if not (fresh or self._pending) and self._is_quiet():
            return ()
        try:
            self._native.sync(fresh=fresh, into=self._pending)
        finally:
            self._snapshot = None
        # No call comes between these two lines and the return, so no interrupt can either.
        events = (*self._pending,)
        del self._pending[:]
        return events

    def prove(self, pin: PinLike) -> Proof:
        """What `Tmux.prove` would give now, in one system call if nothing has changed.

        It is never behind a kill, respawn, claim, death or server exit that finished before the
        call. It needs no `sync`, and takes no event from one. Over a link it asks the far side.

        >>> with tmux.watch() as watcher:
        ...     watcher.prove(pin).status
        'live'
        """
        if (proof := self._kept_proof(pin)) is not None:
            return proof
        parsed = as_pin(pin)
        return self._native.prove(parsed, pin if isinstance(pin, Pane | str) else parsed)

    @property
    def snapshot(self) -> Snapshot:
        """The panes as last known. Raises `ProofUnavailable` until a sync has succeeded."""
        if self._snapshot is None:
            self._snapshot = Snapshot(self._native.snapshot(), self._inventories)
        return self._snapshot

    def wait(self, timeout: float | None = None) -> bool:
        """Block until a sync is due. False if `timeout` seconds pass first.

        >>> with tmux.watch() as watcher:
        ...     watcher.wait(30)
        True
        """
        return bool(self._pending) or self._native.wait(math.inf if timeout is None else timeout)

    def fileno(self) -> int:
        """A descriptor that is readable when a sync is due. Do not read or close it.

        >>> with tmux.watch() as watcher:
        ...     select.select([watcher.fileno()], [], [], 30)[0] != []
        True
        """
        return self._native.fileno()

    def close(self) -> None:
        """Release the descriptors.

        Leaving a `with` block does the same.

        >>> tmux.watch().close()
        """
        _WATCHERS.discard(self)
        if self._pid == os.getpid():
            self._own.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@contextmanager
def turn_at(lock: threading.Lock, timeout: float) -> Iterator[bool]:
    """Hold a watcher's lock; false if others keep it for `timeout`, who report what there is."""
    has_turn = lock.acquire(timeout=min(timeout, threading.TIMEOUT_MAX))
    try:
        yield has_turn
    finally:
        if has_turn:
            lock.release()


_WATCHERS: weakref.WeakSet[Watcher] = weakref.WeakSet()


def _distrust_inherited_notices() -> None:
    for watcher in _WATCHERS:
        watcher._is_quiet, watcher._kept_proof = bool, lambda _: None


os.register_at_fork(after_in_child=_distrust_inherited_notices)
