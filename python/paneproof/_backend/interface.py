"""What the API and the stores need of a backend, which runs steps beside a server."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Concatenate, Literal, NamedTuple, ParamSpec, Protocol, TypeAlias, TypeVar

from paneproof import _native
from paneproof._backend import steps
from paneproof._backend.waiting import Waiting
from paneproof._values.pin import Pane, Path, Pin
from paneproof._values.proof import Proof
from paneproof._values.terminal import Exported

P = ParamSpec("P")
T = TypeVar("T")
Step: TypeAlias = Callable[Concatenate[_native.Client, P], T]
Transport: TypeAlias = Literal["auto", "socket", "binary"]


class Settings(NamedTuple):
    """The arguments of `Tmux` that say how its server is asked."""

    timeout: float = 5.0
    transport: str = "auto"
    binary: Path = "tmux"
    config_file: Path | None = None


class Panes(Protocol):
    """What is behind a `Snapshot`."""

    def __len__(self) -> int: ...
    def panes(self) -> list[Pane]: ...
    def pane(self, id: str) -> Pane | None: ...
    def prove(self, pin: Pin) -> Proof: ...
    def terminals(self, exported: str, shown: str, known: _native.Inventory | None) -> Exported: ...


class Backend(Protocol):
    """`Local` and `Link` are the two that there are."""

    @property
    def socket_path(self) -> str: ...
    def run(self, step: Step[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T: ...
    def wait(
        self, step: Step[P, Waiting[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Waiting[T]: ...
    def snapshot(self, fields: dict[str, str], no_server_ok: bool) -> Panes: ...
    def close(self) -> None: ...


class Route(Protocol):
    """A `Tmux`, for the stores, which know no more of it than this."""

    @property
    def _backend(self) -> Backend: ...


class Listed:
    """Panes whose processes cannot be looked at from here, so that a proof asks again."""

    def __init__(self, backend: Backend, fields: dict[str, str], panes: Sequence[Pane]) -> None:
        self._backend, self._fields = backend, fields
        self._panes = {pane.id: pane for pane in panes}

    def __len__(self) -> int:
        return len(self._panes)

    def panes(self) -> list[Pane]:
        return list(self._panes.values())

    def pane(self, id: str) -> Pane | None:
        return self._panes.get(id)

    def prove(self, pin: Pin) -> Proof:
        return self._backend.run(steps.prove, pin)

    def terminals(self, exported: str, shown: str, known: object) -> Exported:
        if not self._panes:
            return Exported([], None)
        return Exported(self._backend.run(steps.terminals, self._fields, exported, shown), None)
