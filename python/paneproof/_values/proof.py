"""What is true of a pin now."""

from __future__ import annotations

from typing import ClassVar, Literal, NamedTuple, NoReturn, TypeAlias

import attrs

from paneproof import _native
from paneproof._values.pin import Pane


class _Proof:
    __slots__ = ()

    def __bool__(self) -> NoReturn:
        raise TypeError("a proof is not true or false, since unknown is not gone; use .status")


@_native.register
@attrs.frozen
class Live(_Proof):
    """The pinned occupant runs in its pane."""

    pane: Pane
    status: ClassVar[Literal["live"]] = "live"
    reason: ClassVar[None] = None


@_native.register
@attrs.frozen
class Gone(_Proof):
    """There is positive evidence that the occupant is gone. `pane` is set if it is `dead`."""

    reason: Literal["absent", "dead", "server_exited"]
    pane: Pane | None = None
    status: ClassVar[Literal["gone"]] = "gone"


@_native.register
@attrs.frozen
class Changed(_Proof):
    """The pane is someone else's now."""

    reason: Literal["identity_changed", "owner_changed"]
    pane: Pane
    status: ClassVar[Literal["changed"]] = "changed"


@_native.register
@attrs.frozen
class Unavailable(_Proof):
    """Nothing is known: the pane may well be there. `detail` gives the cause in words."""

    reason: str
    detail: str = ""
    status: ClassVar[Literal["unavailable"]] = "unavailable"


Proof: TypeAlias = Live | Gone | Changed | Unavailable


@_native.register
class Diagnosis(NamedTuple):
    """What this machine and a server support. `problem` says why the server has no `version`."""

    handles: bool
    unique_ids: bool
    notices: bool
    version: str | None
    is_direct: bool
    is_visible: bool
    problem: str | None
