"""The watcher, for loops that reconcile on every tick."""

from __future__ import annotations

import math
from typing import Literal, Self

import attrs

from paneproof import _native
from paneproof._pin import Pane
from paneproof._proof import Unavailable
from paneproof._snapshot import Inventories, Snapshot


@_native.register
@attrs.frozen
class Event:
    """One thing that a sync found.

    `pane` is the pane as it is, or as it was last seen, and `before` as it was at the sync before.
    Both are `None` for `restored`, and for `unavailable`, which has a `cause`.
    """

    kind: Literal["appeared", "exited", "replaced", "moved", "changed", "unavailable", "restored"]
    pane: Pane | None = None
    before: Pane | None = None
    cause: Unavailable | None = None


class Watcher:
    """Follows the server on one socket, through stalls, exits and restarts. From `Tmux.watch`.

    Its view authorizes nothing: every action proves its pin afresh.
    """

    __slots__ = ("_inventories", "_is_quiet", "_native", "_snapshot")

    def __init__(self, native: _native.Watcher) -> None:
        self._native = native
        self._is_quiet = native.is_quiet
        self._snapshot: Snapshot | None = None
        self._inventories: Inventories = {}

    def sync(self, fresh: bool = False) -> tuple[Event, ...]:
        """What has happened since the last sync.

        One system call if the kernel reports no change and no refresh is due. With `fresh`, tmux
        is asked regardless. An outage is an event, not an exception.
        """
        if not fresh and self._is_quiet():
            return ()
        found = self._native.sync()
        self._snapshot = None
        return tuple(found)

    @property
    def snapshot(self) -> Snapshot:
        """The panes as last known. Raises `ProofUnavailable` until a sync has succeeded."""
        if self._snapshot is None:
            self._snapshot = Snapshot(self._native.snapshot(), self._inventories)
        return self._snapshot

    def wait(self, timeout: float | None = None) -> bool:
        """Block until a sync is due. False if `timeout` seconds pass first."""
        return self._native.wait(math.inf if timeout is None else timeout)

    def fileno(self) -> int:
        """A descriptor that is readable when a sync is due. Do not read or close it."""
        return self._native.fileno()

    def close(self) -> None:
        """Release the descriptors."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
