"""What is true of a pin now."""

from __future__ import annotations

from typing import ClassVar, Literal, NoReturn, TypeAlias

import attrs

from paneproof import _native
from paneproof._pin import Pane


class _Proof:
    __slots__ = ()

    def __bool__(self) -> NoReturn:
        raise TypeError("a proof is not true or false, since unknown is not gone; use .status")


@attrs.frozen
class Live(_Proof):
    """The pinned occupant runs in its pane."""

    pane: Pane
    status: ClassVar[Literal["live"]] = "live"
    reason: ClassVar[None] = None


@attrs.frozen
class Gone(_Proof):
    """There is positive evidence that the occupant is gone. `pane` is set if it is `dead`."""

    reason: Literal["absent", "dead", "server_exited"]
    pane: Pane | None = None
    status: ClassVar[Literal["gone"]] = "gone"


@attrs.frozen
class Changed(_Proof):
    """The pane is someone else's now."""

    reason: Literal["identity_changed", "owner_changed"]
    pane: Pane
    status: ClassVar[Literal["changed"]] = "changed"


@attrs.frozen
class Unavailable(_Proof):
    """Nothing is known: the pane may well be there. `detail` gives the cause in words."""

    reason: str
    detail: str = ""
    status: ClassVar[Literal["unavailable"]] = "unavailable"


Proof: TypeAlias = Live | Gone | Changed | Unavailable


def proof_from(parts: _native._ProofParts) -> Proof:
    status, reason, detail, pane = parts
    if pane is None:
        return Gone(reason) if status == "gone" else Unavailable(reason, detail)
    if status == "live":
        return Live(pane)
    return Gone(reason, pane) if status == "gone" else Changed(reason, pane)
