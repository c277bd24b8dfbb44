"""What takes the place of the native client and its snapshots when the core is far away."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from paneproof._errors import Error, OutcomeUnknown
from paneproof._link import protocol
from paneproof._link.link import Link, is_down
from paneproof._link.watcher import FarWatcher
from paneproof._outcome import Outcome
from paneproof._pin import Pane, Pin
from paneproof._proof import Proof
from paneproof._terminal import Exported
from paneproof._waits import Wait

RETRY = 0.25
"""Seconds between a wait's attempts to open a link that is down."""


class FarClient:
    """Each of the core's methods crosses the link as it is, but for those below."""

    def __init__(self, command: Sequence[str], settings: dict[str, Any]) -> None:
        self.link = Link(command, settings)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in protocol.CORE_READS and name not in protocol.CORE_ACTIONS:
            raise AttributeError(name)
        return functools.partial(self.link.call, name)

    @property
    def socket_path(self) -> str:
        """The path on the far side."""
        return self.link.socket_path

    def prove(self, pin: Pin) -> Proof:
        """A link that is down is a proof like any other outage."""
        try:
            proof: Proof = self.link.call("prove", pin)
        except Error as error:
            if not is_down(error) or error.proof is None:
                raise
            proof = error.proof
        return proof

    def teardown(self, jobs: Sequence[Any], **options: Any) -> list[Outcome]:
        """So is it here, for each pin."""
        try:
            return list(self.link.call("teardown", jobs, **options))
        except Error as error:
            if not (is_down(error) or isinstance(error, OutcomeUnknown)):
                raise
            reason = "link_down" if is_down(error) else error.code
            return [Outcome(job["pin"], "unknown", reason) for job in jobs]

    def snapshot(self, fields: dict[str, str]) -> FarSnapshot:
        """Every pane."""
        return FarSnapshot(self, fields, self.link.call("snapshot", fields))

    def watch(self, **options: Any) -> FarWatcher:
        """A watcher to which the far side sends each change."""
        return FarWatcher(
            self.link, options, functools.partial(FarSnapshot, self, options["fields"])
        )

    def wait(self, wait: Wait[Any]) -> Any:
        """One round trip. A link that is down is waited out."""
        while True:
            try:
                arguments, options = wait.as_call()
                return self.link.call("wait", *arguments, **options)
            except Error as error:
                wait.outlast(error)
            time.sleep(min(RETRY, wait.left()))


@attrs.frozen
class FarSnapshot:
    """The far processes cannot be looked at from here, so a proof or an inventory asks again."""

    _client: FarClient
    _fields: dict[str, str]
    _panes: list[Pane]

    def __len__(self) -> int:
        return len(self._panes)

    def panes(self) -> list[Pane]:
        """Each pane."""
        return self._panes

    def pane(self, id: str) -> Pane | None:
        """The pane with this id."""
        return next((pane for pane in self._panes if pane.id == id), None)

    def prove(self, pin: Pin) -> Proof:
        """A fresh proof."""
        return self._client.prove(pin)

    def terminals(self, exported: str, shown: str, known: object) -> Exported:
        """A fresh inventory."""
        return Exported(
            list(self._client.link.call("terminals", self._fields, exported, shown)), None
        )
