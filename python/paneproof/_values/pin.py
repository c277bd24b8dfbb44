"""Pins and panes, and the other things that may stand for a pin."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from types import EllipsisType
from typing import Any, Protocol, TypeAlias

import attrs

from paneproof import _native

Path: TypeAlias = str | os.PathLike[str]


def _socket(path: Path | None) -> str | None:
    if path is None:
        return None
    path = os.fspath(path)
    return path if path.startswith("/") else os.path.abspath(path)


@_native.register
@attrs.frozen
class Pin:
    """One occupant of one pane, frozen.

    `Tmux.pin` and `Tmux.spawn` give full pins, which also hold the identity of the server and of
    the process. One that you construct is partial: it means whichever server answers on its
    socket, and checks only what it names. `str(pin)` is one line that `Pin.parse` reads back.
    """

    pane_id: str
    pid: int | None = None
    owner: str | None = None
    socket_path: str | None = attrs.field(default=None, converter=_socket)
    _seal: str | None = attrs.field(default=None, repr=False, alias="_seal")

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.pane_id, str):
            raise TypeError(f"a pane id is a string such as '%3', not {self.pane_id!r}")
        if self.pid is not None and not isinstance(self.pid, int):
            raise TypeError(f"a pid is an int, not {self.pid!r}")
        if self.owner is not None:
            _native.check_name("owner", self.owner)

    def __str__(self) -> str:
        return _native.pin_text(self)

    @classmethod
    def parse(cls, text: str) -> Pin:
        """Read a pin's text.

        Text that is damaged, of a newer format or a bare id is `InvalidInput`.

        >>> pp.Pin.parse(str(pin)) == pin
        True
        """
        pin = _native.parse_pin(text, or_id=False)
        return pin if cls is Pin else cls(*attrs.astuple(pin))


@_native.register
@attrs.frozen(getstate_setstate=False)
class Pane:
    """A pane as it was seen.

    A dead one has the `exit_status` of its process, or the `exit_signal` that ended it, if tmux or
    the kernel has said so.
    """

    id: str
    pid: int
    dead: bool
    exit_status: int | None
    session_id: str
    window_id: str
    owner: str | None
    fields: Mapping[str, str] = attrs.field(hash=False)
    _origin: _native.Origin | Pin = attrs.field(eq=False, repr=False)
    exit_signal: int | None = None
    _key: str | EllipsisType | None = attrs.field(default=None, eq=False, repr=False)
    """`...` if the occupant's tag has no key, and its variables have yet to be read."""

    @property
    def pin(self) -> Pin:
        """The full pin of the occupant that was seen, never of a later one."""
        pin = self._origin
        if not isinstance(pin, Pin):
            pin = pin.pin(id=self.id, pid=self.pid, dead=self.dead, owner=self.owner)
            object.__setattr__(self, "_origin", pin)
        return pin

    @property
    def key(self) -> str | None:
        """The key that `ensure` or `PANEPROOF_KEY` gave the occupant, or None.

        It is never the key of a later occupant, and reading it never asks tmux. If a pane was
        started without paneproof, its key is read from its process, so that must still run.

        >>> tmux.prove(tmux.ensure("tab-1", ["sleep", "600"])).pane.key
        'tab-1'
        """
        key = self._key
        if isinstance(key, EllipsisType):
            key = _native.exported_key(self.pin)
            object.__setattr__(self, "_key", key)
        return key

    def __reduce__(self) -> tuple[Any, ...]:
        public = attrs.astuple(self, recurse=False)[:-3]
        return Pane, (*public, self.pin, self.exit_signal, self.key)


class _LibtmuxPane(Protocol):
    @property
    def pane_id(self) -> str | None: ...
    @property
    def pane_pid(self) -> str | None: ...
    @property
    def server(self) -> Any: ...


class _HasPin(Protocol):
    @property
    def pin(self) -> Pin: ...


PinLike: TypeAlias = Pin | Pane | str | _LibtmuxPane | _HasPin
"""A pin, its text, a pane id, a `Pane`, an `Agent` or a libtmux `Pane`."""


def as_pin(given: PinLike) -> Pin:
    if isinstance(given, Pin):
        return given
    if hasattr(given, "pin"):
        return as_pin(given.pin)
    if isinstance(given, str):
        return _native.parse_pin(given, or_id=True) if ":" in given else Pin(given)
    if not (hasattr(given, "pane_id") and hasattr(given, "server")):
        raise TypeError(f"expected a Pin, a Pane or a pane id such as '%3', not {given!r}")
    socket = given.server.socket_path or _native.socket_path(given.server.socket_name)
    return Pin(given.pane_id or "", int(given.pane_pid) if given.pane_pid else None, None, socket)


def as_pins(given: Iterable[PinLike]) -> list[Pin]:
    if isinstance(given, str):
        raise TypeError(f"expected several pins; put {given!r} in a list")
    return [as_pin(pin) for pin in given]


def server_of(pin: Pin) -> str:
    """What tells a full pin's server from all others: its seal, less the occupant's part."""
    return (pin._seal or "").rpartition(".")[0]
