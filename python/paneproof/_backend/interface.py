"""What the API and the stores need of a backend, which runs steps on the server's host."""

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
    """The arguments of `Tmux` that say how to talk to its server."""

    timeout: float = 5.0
    transport: str = "auto"
    binary: Path = "tmux"
    config_file: Path | None = None


class Panes(Protocol):
    """The panes inside a `Snapshot`: the core's own snapshot, or a plain list of panes."""

    def __len__(self) -> int: ...
    def panes(self) -> list[Pane]: ...
    def pane(self, id: str) -> Pane | None: ...
    def prove(self, pin: Pin) -> Proof: ...
    def terminals(self, exported: str, shown: str, known: _native.Inventory | None) -> Exported: ...


class Backend(Protocol):
    """Runs steps. `Local` runs them in this process, and `Link` on a remote host."""

    @property
    def socket_path(self) -> str: ...
    def run(self, step: Step[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T: ...
    def wait(
        self, step: Step[P, Waiting[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Waiting[T]: ...
    def snapshot(self, fields: dict[str, str], no_server_ok: bool) -> Panes: ...
    def close(self) -> None: ...


class Route(Protocol):
    """A `Tmux`, as seen by the modules below the API, which cannot import that class."""

    @property
    def _backend(self) -> Backend: ...


class PaneList:
    """A plain list of panes, for a remote server or for one that is not running.

    Their processes cannot be inspected from here, so `prove` and `terminals` ask the backend again.
    """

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
