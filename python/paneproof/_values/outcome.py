"""What became of the panes of a kill, a teardown or a replay."""

from __future__ import annotations

from typing import Literal

import attrs

from paneproof import _native
from paneproof._values.log import log
from paneproof._values.pickling import GainsFields
from paneproof._values.pin import Pin


@_native.register
@attrs.frozen(getstate_setstate=False)
class Outcome(GainsFields):
    """What became of one pin.

    `survivors` are the pids of processes that should have ended, or that may be the occupant's.
    `spared` are those that are left running on purpose: shared daemons, which other processes need,
    and full daemons that carry the occupant's marker. `pin` is `None` only for a debt that cannot
    be read.
    """

    pin: Pin | None
    status: Literal["killed", "already_gone", "refused", "unknown"]
    reason: str | None = None
    survivors: tuple[int, ...] = ()
    spared: tuple[int, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether the pane is gone, and all that was to end with it is known to have ended."""
        return _native.is_ok(self.status, self.reason, bool(self.survivors))


class Report(tuple[Outcome, ...]):
    """One `Outcome` a pin, in order."""

    __slots__ = ()

    @property
    def ok(self) -> bool:
        """Whether every outcome is `ok`."""
        return all(outcome.ok for outcome in self)


@_native.register
@attrs.frozen
class Process:
    """One process of an occupant's family. A reap spares it if it is `shared`."""

    pid: int
    parent: int
    argv: tuple[str, ...]
    foreground: bool
    stopped: bool
    shared: bool


def logged(outcome: Outcome) -> Outcome:
    """Log an outcome, and return it."""
    facts = outcome.status, outcome.reason, outcome.survivors, outcome.spared
    pane = outcome.pin and outcome.pin.pane_id
    log.info("kill %r: %s, reason %s, survivors %s, spared %s", pane, *facts)
    return outcome
