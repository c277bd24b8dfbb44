"""Every pane of a server at one moment."""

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
"""What `terminals` last found. A watcher's snapshots share it, to reuse what has not changed."""


class Snapshot:
    """Each pane once, by id or by iteration. `Pane` objects are built when they are first read."""

    __slots__ = ("_inventories", "_looked_up", "_native", "_panes", "_terminals")

    def __init__(self, native: Panes, inventories: Inventories) -> None:
        self._native = native
        self._inventories = inventories
        self._panes: list[Pane] | None = None
        self._looked_up: dict[str, Pane] = {}
        # Each result of `terminals`, and the time until which it stands.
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
                raise KeyError(pane_id)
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
        """The proof as of this snapshot. Asks tmux again only if the process table disagrees.

        >>> tmux.snapshot().prove(pin).status
        'live'
        """
        return self._native.prove(as_pin(pin))

    @checked
    def owned_by(self, owner: str) -> tuple[Pane, ...]:
        """The panes, dead ones too, whose occupant has exactly this owner.

        >>> [pane.id for pane in tmux.snapshot().owned_by("team:a")]
        ['%0']
        """
        _native.check_name("owner", owner)
        return tuple(pane for pane in self if pane.owner == owner)

    def terminals(self, exported: str, shown: str) -> tuple[Terminal, ...]:
        """The panes as an inventory for `Follower.sync`.

        `exported` is a variable in each pane's real environment, and `shown` one of the snapshot's
        fields. A dead pane is not connected.

        >>> snapshot = tmux.snapshot(fields={"key": "#{pane_id}"})
        >>> [terminal.shown for terminal in snapshot.terminals(exported="APP_KEY", shown="key")]
        ['%0']
        """
        key = exported, shown
        last = self._terminals.get(key)
        if last is not None and monotonic() < last[1]:
            return last[0]
        # It is taken out while it changes, so another thread or a forked child makes its own.
        inventory = self._inventories.pop(key, None) or _native.Inventory()
        listed, pause = self._native.terminals(exported, shown, inventory)
        terminals = inventory.terminals if listed is None else tuple(listed)
        self._inventories[key] = inventory
        self._terminals[key] = terminals, math.inf if pause is None else monotonic() + pause
        return terminals
