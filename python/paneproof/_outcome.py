"""What became of the panes of a kill, a teardown or a replay."""

from __future__ import annotations

from typing import Literal

import attrs

from paneproof import _native
from paneproof._errors import log
from paneproof._pin import Pin


@attrs.frozen
class Outcome:
    """What became of one pin. `survivors` are the pids of processes that should have ended.

    `pin` is `None` only for a debt that cannot be read.
    """

    pin: Pin | None
    status: Literal["killed", "already_gone", "refused", "unknown"]
    reason: str | None = None
    survivors: tuple[int, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether the pane is killed or gone, with no survivors."""
        return self.status in ("killed", "already_gone") and not self.survivors


class Report(tuple[Outcome, ...]):
    """One `Outcome` a pin, in order."""

    __slots__ = ()

    @property
    def ok(self) -> bool:
        """Whether every pane is killed or gone, with no survivors."""
        return all(outcome.ok for outcome in self)


def outcome_from(pin: Pin, parts: _native._OutcomeParts) -> Outcome:
    status, reason, survivors = parts
    log.info("kill %r: %s, reason %s, survivors %s", pin.pane_id, status, reason, survivors)
    return Outcome(pin, status, reason, tuple(survivors))
