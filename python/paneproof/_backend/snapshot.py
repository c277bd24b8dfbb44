"""The public `Snapshot`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from time import monotonic

from paneproof import _native
from paneproof._backend.interface import Panes
from paneproof._values.checks import checked
from paneproof._values.mistakes import wrong_type
from paneproof._values.pin import Pane, PinLike, as_pin
from paneproof._values.proof import Proof
from paneproof._values.terminal import Terminal

Inventories = dict[tuple[str, str], _native.Inventory]
"""The caches of `terminals`, by its arguments. The snapshots of one watcher share them."""


class Snapshot:
    """All the panes of a server at one moment. `Tmux.snapshot` and `Watcher.snapshot` give one.

    Iterate over a snapshot to get each `Pane`, or look one up by its id, as in `snapshot["%3"]`,
    which raises `KeyError` if there is no such pane. `len` and `in` work too. A pane that is in
    several sessions appears only once.
    """

    __slots__ = ("_inventories", "_looked_up", "_native", "_panes", "_terminals")

    def __init__(self, native: Panes, inventories: Inventories) -> None:
        self._native = native
        self._inventories = inventories
        self._panes: list[Pane] | None = None
        self._looked_up: dict[str, Pane] = {}
        # Each result of `terminals`, and the time at which it expires.
        self._terminals: dict[tuple[str, str], tuple[tuple[Terminal, ...], float]] = {}

    def __len__(self) -> int:
        return len(self._native)

    def __iter__(self) -> Iterator[Pane]:
        if self._panes is None:
            self._panes = self._native.panes()
        return iter(self._panes)

    def __getitem__(self, pane_id: str) -> Pane:
        if pane_id not in self._looked_up:
            pane = self._pane(pane_id)
            if pane is None:
                error = KeyError(pane_id)
                error.add_note(
                    "The snapshot has no pane with this id. The pane may have closed, or be newer "
                    "than the snapshot. To look a pane up by its key or its name, use Tmux.find."
                )
                raise error
            self._looked_up[pane_id] = pane
        return self._looked_up[pane_id]

    def __contains__(self, pane: str | Pane) -> bool:
        return self._pane(pane.id if isinstance(pane, Pane) else pane) is not None

    def _pane(self, pane_id: str) -> Pane | None:
        if not isinstance(pane_id, str):
            advice = "For a pin, use prove(pin). To get the panes in order, use list(snapshot)."
            raise wrong_type("A snapshot's key", "a pane id such as '%3'", pane_id, advice)
        return self._native.pane(pane_id)

    def __repr__(self) -> str:
        return f"<Snapshot of {len(self)} panes>"

    def prove(self, pin: PinLike) -> Proof:
        """Return the proof of `pin` as of this snapshot.

        For a local server, this asks tmux again only if the process table disagrees with the
        snapshot. For a remote server, it always asks again.

        Examples:
            >>> tmux.snapshot().prove(pin).status
            'live'
        """
        return self._native.prove(as_pin(pin))

    @checked
    def owned_by(self, owner: str) -> tuple[Pane, ...]:
        """Return the panes whose occupant has exactly this owner, including dead ones.

        Examples:
            >>> [pane.id for pane in tmux.snapshot().owned_by("team:a")]
            ['%0']
        """
        _native.check_name("owner", owner)
        return tuple(pane for pane in self if pane.owner == owner)

    def terminals(self, exported: str, shown: str) -> tuple[Terminal, ...]:
        """Return a `Terminal` for each pane, to pass to `Follower.sync`.

        The terminal of a dead pane is not `connected`.

        Args:
            exported: The environment variable that holds the key which each pane's process exports.
            shown: The name of the field that holds the key under which each pane is shown.

        Raises:
            InvalidInput: `shown` is not one of the `fields` that the snapshot was taken with.

        Examples:
            >>> snapshot = tmux.snapshot(fields={"key": "#{pane_id}"})
            >>> [terminal.shown for terminal in snapshot.terminals(exported="APP_KEY", shown="key")]
            ['%0']
        """
        key = exported, shown
        try:
            terminals, expires_at = self._terminals[key]
        except (KeyError, TypeError):
            expires_at = -math.inf
        if monotonic() < expires_at:
            return terminals
        for name, value in ("exported", exported), ("shown", shown):
            if not isinstance(value, str):
                raise wrong_type(f"Snapshot.terminals(): {name}", "a string", value)
        # Remove the cache while it is being updated, so that another thread or a forked child makes
        # its own and never sees this one half changed.
        inventory = self._inventories.pop(key, None) or _native.Inventory()
        listed, pause = self._native.terminals(exported, shown, inventory)
        terminals = inventory.terminals if listed is None else tuple(listed)
        self._inventories[key] = inventory
        self._terminals[key] = terminals, math.inf if pause is None else monotonic() + pause
        return terminals
