"""The backend that runs steps in this process."""

from __future__ import annotations

from paneproof import _native
from paneproof._backend.interface import P, PaneList, Panes, Settings, Step, T
from paneproof._backend.waiting import Waiting
from paneproof._values.pin import Path


class Local:
    """Calls each step directly, with this backend's client of the core as its first argument."""

    def __init__(self, path: Path | None, name: str | None, settings: Settings) -> None:
        self.core = _native.Client(path=path, name=name, **settings._asdict())

    @property
    def socket_path(self) -> str:
        return self.core.socket_path

    def run(self, step: Step[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return step(self.core, *args, **kwargs)

    def wait(self, step: Step[P, Waiting[T]], /, *args: P.args, **kwargs: P.kwargs) -> Waiting[T]:
        return step(self.core, *args, **kwargs)

    def snapshot(self, fields: dict[str, str], no_server_ok: bool) -> Panes:
        found = self.core.snapshot(fields, no_server_ok)
        return PaneList(self, fields, []) if found is None else found

    def close(self) -> None:
        pass
