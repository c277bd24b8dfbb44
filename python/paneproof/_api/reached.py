"""What each part of `Tmux` stands on."""

from __future__ import annotations

from typing import Any

from paneproof._backend.interface import Backend, Settings


class Reached:
    """A way to one server."""

    __slots__ = ("_backend", "_route", "_settings")
    _backend: Backend
    _settings: Settings
    _route: dict[str, Any]
    """The arguments that made a link. Empty if there is none."""


def members_of(kind: type) -> dict[str, object]:
    """The public members of a class, with those that its parts give it, in the manual's order."""
    parts = [it for it in reversed(kind.__mro__) if issubclass(it, Reached)] or [kind]
    return {name: it for part in parts for name, it in vars(part).items() if name[0] != "_"}
