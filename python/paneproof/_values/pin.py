"""Pins and panes, and the other things that may stand for a pin."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeAlias

import attrs

from paneproof import _native
from paneproof._values.mistakes import wrong_type

Path: TypeAlias = str | os.PathLike[str]
"""A path. A leading `~` means the home directory on the host where the path is used."""
A_PIN = "a pin, or a pane id such as '%3'"


def _socket(path: Path | None) -> str | None:
    if path is None:
        return None
    if not isinstance(path, str | os.PathLike):
        raise wrong_type("Pin(): socket_path", "a string or a path", path)
    path = os.fspath(path)
    return path if path.startswith("/") else os.path.abspath(os.path.expanduser(path))


@_native.register
@attrs.frozen
class Pin:
    """An immutable reference to one process in one pane, which is called the pane's occupant.

    tmux reuses pane ids after a restart, and keeps a pane's id when its process is replaced. A pin
    does not follow such changes, so an action on it reaches the process that you meant, or nothing.

    `Tmux.spawn`, `Tmux.pin` and `Pane.pin` give *full* pins, which also identify the server and
    the process. A pin that you construct is *partial*: it means whichever server answers on its
    socket, and only the fields that you give are checked.

    To store a pin, use `str(pin)`. That is one line, which `Pin.parse` and every call accept.

    Attributes:
        pane_id: tmux's id of the pane, such as `"%3"`.
        pid: The process id of the occupant.
        owner: The owner that the occupant must have. See `Tmux.claim`.
        socket_path: The absolute path of the server's socket.
    """

    pane_id: str
    pid: int | None = None
    owner: str | None = None
    socket_path: str | None = attrs.field(default=None, converter=_socket)
    _seal: str | None = attrs.field(default=None, repr=False, alias="_seal")

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.pane_id, str):
            raise wrong_type("Pin(): pane_id", "a string such as '%3'", self.pane_id)
        if self.pid is not None and not isinstance(self.pid, int):
            raise wrong_type("Pin(): pid", "a whole number", self.pid)
        if self.owner is not None:
            if not isinstance(self.owner, str):
                raise wrong_type("Pin(): owner", "a string", self.owner)
            _native.check_name("owner", self.owner)

    def __str__(self) -> str:
        return _native.pin_text(self)

    @classmethod
    def parse(cls, text: str) -> Pin:
        """Return the pin that `str(pin)` turned into `text`.

        Raises:
            InvalidInput: The text is damaged, is in a newer format, or is only a pane id.

        Examples:
            >>> pp.Pin.parse(str(pin)) == pin
            True
        """
        if not isinstance(text, str):
            raise wrong_type("Pin.parse(): text", "a string from str(pin)", text)
        pin = _native.parse_pin(text, or_id=False)
        return pin if cls is Pin else cls(*attrs.astuple(pin))


@_native.register
@attrs.frozen(getstate_setstate=False)
class Pane:
    """A pane as it was when tmux listed it. The object does not change afterwards.

    Attributes:
        id: tmux's id of the pane, such as `"%3"`.
        pid: The process id of its occupant.
        dead: Whether the occupant has ended, while tmux still shows the pane.
        exit_status: The exit status of a dead occupant, if tmux or the kernel has reported one.
        session_id: tmux's id of its session, such as `"$0"`.
        window_id: tmux's id of its window, such as `"@1"`.
        owner: The occupant's owner, if it has one.
        fields: The value of each tmux format that you asked for, under the name that you gave it.
        exit_signal: The signal that ended a dead occupant, if tmux or the kernel has reported one.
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
    _key: str | _native.Origin | None = attrs.field(default=None, eq=False, repr=False)
    """The key, or an `Origin` if the key has yet to be read from the occupant's environment."""

    @property
    def pin(self) -> Pin:
        """The full pin of the occupant that was listed, even if the pane has another by now."""
        pin = self._origin
        if not isinstance(pin, Pin):
            pin = pin.pin(id=self.id, pid=self.pid, dead=self.dead, owner=self.owner)
            object.__setattr__(self, "_origin", pin)
        return pin

    @property
    def key(self) -> str | None:
        """The key that `Tmux.ensure` or `PANEPROOF_KEY` gave the occupant, or `None`.

        It is never the key of a later occupant, and reading it never asks tmux. If the pane was
        started without paneproof, the key is read from its process, which must still be running.

        Examples:
            >>> tmux.prove(tmux.ensure("tab-1", ["sleep", "600"])).pane.key
            'tab-1'
        """
        key = self._key
        if isinstance(key, _native.Origin):
            key = key.exported_key(self.pin)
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
"""What every call takes for a pin: a `Pin`, its text, a pane id such as `"%3"`, a `Pane`, an
`Agent`, or a libtmux `Pane`."""


def as_pin(given: PinLike) -> Pin:
    """Return the pin that `given` stands for."""
    if isinstance(given, Pin):
        return given
    if isinstance(given, str):
        return _native.parse_pin(given, or_id=True) if ":" in given else Pin(given)
    if hasattr(given, "pin"):
        if callable(pin := given.pin):
            raise wrong_type("pin", A_PIN, given)
        return as_pin(pin)
    if not (hasattr(given, "pane_id") and hasattr(given, "server")):
        raise wrong_type("pin", A_PIN, given)
    socket = given.server.socket_path or _native.socket_path(given.server.socket_name)
    return Pin(given.pane_id or "", int(given.pane_pid) if given.pane_pid else None, None, socket)


def as_pins(given: Iterable[PinLike]) -> list[Pin]:
    """Return the pin that each item stands for."""
    return [as_pin(pin) for pin in given]


def server_of(pin: Pin) -> str:
    """Return the part of a full pin's `_seal` that identifies its server."""
    return (pin._seal or "").rpartition(".")[0]
