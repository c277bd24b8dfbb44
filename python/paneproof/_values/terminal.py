"""The values of key following."""

from typing import Literal, NamedTuple

import attrs

from paneproof import _native


@_native.register
@attrs.frozen
class Terminal:
    """One terminal of an inventory: the key that it exported, and the one it is shown under."""

    id: str
    exported: str | None = None
    shown: str | None = None
    connected: bool = True


@_native.register
@attrs.frozen
class Move:
    """A terminal's status showed under `source`, and shows under `target` now."""

    kind: Literal["transfer", "return", "clear"]
    terminal: str
    source: str
    target: str | None


@_native.register
class Exported(NamedTuple):
    """A snapshot's terminals, and the seconds until an occupant is to be read again, if ever.

    `terminals` is `None` if they were put in the caller's `Inventory`.
    """

    terminals: list[Terminal] | None
    pause: float | None
