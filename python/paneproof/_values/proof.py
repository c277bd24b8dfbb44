"""What is true of a pin now."""

from __future__ import annotations

from typing import ClassVar, Literal, NamedTuple, NoReturn, TypeAlias

import attrs

from paneproof import _native
from paneproof._values.pin import Pane


class _Proof:
    __slots__ = ()

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "A proof is neither true nor false, because a pane that cannot be proven live may "
            "still exist. Compare its .status with 'live' or 'gone'."
        )


@_native.register
@attrs.frozen
class Live(_Proof):
    """The proof that the pinned process runs in its pane, with the pinned owner.

    Attributes:
        pane: The pane.
    """

    pane: Pane
    status: ClassVar[Literal["live"]] = "live"
    reason: ClassVar[None] = None


@_native.register
@attrs.frozen
class Gone(_Proof):
    """The proof that the pinned process is gone. It always rests on positive evidence.

    Attributes:
        reason: `absent` if there is no such pane, `dead` if its process has ended, and
            `server_exited` if its server has ended.
        pane: The dead pane, with its exit status, if tmux still shows it.
    """

    reason: Literal["absent", "dead", "server_exited"]
    pane: Pane | None = None
    status: ClassVar[Literal["gone"]] = "gone"


@_native.register
@attrs.frozen
class Changed(_Proof):
    """The proof that the pane exists, but is no longer the one that was pinned.

    Attributes:
        reason: `identity_changed` if it runs another process, and `owner_changed` if the same
            process has another owner.
        pane: The pane as it is now.
    """

    reason: Literal["identity_changed", "owner_changed"]
    pane: Pane
    status: ClassVar[Literal["changed"]] = "changed"


@_native.register
@attrs.frozen
class Unavailable(_Proof):
    """The result when nothing could be proven. The pane may well still exist, so keep the pin.

    Attributes:
        reason: A stable word for the cause, such as `no_server`, `timeout` or `link_down`.
        detail: The cause, in words for a person.
    """

    reason: str
    detail: str = ""
    status: ClassVar[Literal["unavailable"]] = "unavailable"


Proof: TypeAlias = Live | Gone | Changed | Unavailable
"""What is true of a pin. Branch on its class or its `status`, since `bool(proof)` raises."""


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
