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
    """The result of killing one pin. An outcome is true only if it is `ok`.

    Attributes:
        pin: The pin. It is `None` only for a debt whose record cannot be read.
        status: `killed` if this call ended the pinned process or what it had left running, and
            `already_gone` if it had ended before. `refused` if a condition did not hold, and
            `unknown` if the result is not known.
        reason: A stable word that explains the status, such as `identity_changed`.
        survivors: The pids of processes that still run, although they should have ended or may
            belong to the occupant.
        spared: The pids of processes that were left running on purpose. Those are daemons that
            other processes use, and fully detached daemons unless you gave `daemons=True`.
    """

    pin: Pin | None
    status: Literal["killed", "already_gone", "refused", "unknown"]
    reason: str | None = None
    survivors: tuple[int, ...] = ()
    spared: tuple[int, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether the pinned process, and every other that was to end, is known to have ended.

        The pane is then gone too, unless somebody had respawned it. In that case `reason` is
        `identity_changed`: the old processes have been ended, and the pane goes on running its new
        program.
        """
        return _native.is_ok(self.status, self.reason, bool(self.survivors))

    def __bool__(self) -> bool:
        return self.ok


class Report(tuple[Outcome, ...]):
    """A tuple with one `Outcome` for each pin, in order. A report is true only if it is `ok`.

    An empty report is `ok`, and therefore true. Use `len(report)` to learn whether it is empty.
    """

    __slots__ = ()

    @property
    def ok(self) -> bool:
        """Whether every outcome is `ok`."""
        return all(outcome.ok for outcome in self)

    def __bool__(self) -> bool:
        return self.ok


@_native.register
@attrs.frozen
class Process:
    """One process of an occupant's family, as `Tmux.processes` lists it.

    Attributes:
        pid: Its process id.
        parent: The process id of its parent.
        argv: Its command line.
        foreground: Whether it is in the foreground of the pane's terminal.
        stopped: Whether a signal has stopped it.
        shared: Whether it is part of a daemon that other processes use. A kill spares those.
    """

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
