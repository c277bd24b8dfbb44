"""Finds the pane that carries a key, or spawns it, so that racing callers get the same one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from paneproof._api import arguments, bookkeeping
from paneproof._backend import leftovers, steps
from paneproof._backend.interface import Route
from paneproof._stores.ledger import Ledger
from paneproof._stores.names import Names
from paneproof._values.outcome import Report
from paneproof._values.pin import Pane, Path, Pin, as_pins


class _Spawner(Route, Protocol):
    """The calls of `Tmux` that `ensure` makes. A subclass may have overridden them."""

    def find(self, *, no_server_ok: bool, key: str | None = None) -> tuple[Pane, ...]: ...
    def teardown(self, pins: Iterable[Pane], *, reap: bool) -> Report: ...


def ensure(
    tmux: _Spawner,
    key: str,
    argv: Sequence[Path] | None,
    name: str | None,
    names: Names | Path | None,
    key_env: str,
    options: dict[str, Any],
    spawn: Callable[..., Pin],
) -> Pin:
    """Carry out `Tmux.ensure`. `options` are the arguments for `spawn`."""
    if isinstance(names, str | os.PathLike):
        names = Names(names)
    exported = {} if name is None else Names._exported(name)
    locks, owner = names or Names(leftovers.parent_directory()), options.get("owner")
    witnesses = options["witnesses"] = as_pins(options.get("witnesses", ()))
    # Callers that queue behind a stalled server find that out for themselves.
    with locks._locked(meanwhile=lambda: tmux.find(no_server_ok=True)):
        program = os.fsdecode(argv[0]) if argv else None
        found = tmux._backend.run(steps.adopt, key, key_env, owner, program, witnesses)
        if names is not None and name is not None:
            names.write(key, name)
        if found is not None:
            with arguments.opened(Ledger, options.get("ledger")) as ledger:
                if ledger is not None:
                    bookkeeping.hold(ledger, found, only_if_owed=True)
            return bookkeeping.log_action("reattach", found)
        options["env"] = {**(options.get("env") or {}), **exported}
        dead = [pane for pane in tmux.find(key=key, no_server_ok=True) if pane.dead]
        pin = spawn(argv, _key=(key, key_env), **options)
        if replaced := [pane for pane in dead if pane.owner in (None, owner)]:
            tmux.teardown(replaced, reap=False)
        return pin
