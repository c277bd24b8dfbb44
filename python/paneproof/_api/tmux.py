"""One tmux server: the way to it, and its two escape hatches. Other modules have the rest."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from typing import Any, Self

from paneproof._api.arguments import Witnesses
from paneproof._api.launching import Launching
from paneproof._api.prompting import Prompting
from paneproof._api.reading import Observing
from paneproof._backend import steps
from paneproof._backend.interface import Settings, Transport
from paneproof._backend.local import Local
from paneproof._backend.waiting import Deadline
from paneproof._values.log import log
from paneproof._values.pin import Path, PinLike, as_pin, as_pins


class Tmux(Observing, Prompting, Launching):
    """A way to one server. It holds no connection, so threads and forked children may share it.

    With no path or name, the socket is found as tmux itself finds it. `timeout` is the seconds that
    tmux has for each step of a call. `config_file` is for a server that `spawn` starts.

    `via` is a command such as `["ssh", "host"]` that reaches another host or a container, where
    `remote_command` runs paneproof. Paths are then the far side's, and stores stay here.

    Every action takes `witnesses`, pins on the same server that must be live for it to happen. One
    whose pin is not live raises `NotLive`, `IdentityChanged`, `OwnerChanged` or `ProofUnavailable`,
    and does nothing.

    The `socket` transport speaks tmux's own protocol and never forks, `binary` runs tmux, and
    `auto` uses the binary only for a server whose protocol it does not know.

    >>> pp.Tmux(socket_name="agents").find(no_server_ok=True)
    ()
    """

    __slots__ = ()

    def __init__(
        self,
        socket_path: Path | None = None,
        *,
        socket_name: str | None = None,
        timeout: float = 5.0,
        transport: Transport = "auto",
        binary: Path = "tmux",
        config_file: Path | None = None,
        via: Sequence[Path] | None = None,
        remote_command: Path | Sequence[Path] = "paneproof",
    ) -> None:
        self._settings = Settings(timeout, transport, binary, config_file)
        # Over a link this only checks the settings.
        self._backend = Local(socket_path, socket_name, self._settings)
        self._route = {}
        if via is not None:
            from paneproof._link.link import Link  # Slow to load, and most callers have none.

            if isinstance(via, str | bytes):
                raise TypeError("via is a list that no shell interprets, such as ['ssh', 'host']")
            far = {
                "socket_path": socket_path,
                "socket_name": socket_name,
            } | self._settings._asdict()
            is_one_word = isinstance(remote_command, str | os.PathLike)
            program: Any = [remote_command] if is_one_word else remote_command
            self._backend = Link([os.fspath(word) for word in (*via, *program, "serve")], far)
            self._route = far | {"via": list(via), "remote_command": remote_command}

    @property
    def socket_path(self) -> str:
        """The absolute path of the server's socket, on the far side of a link."""
        return self._backend.socket_path

    def close(self) -> None:
        """End the link, if there is one. The next call opens another.

        >>> tmux.close()
        >>> tmux.prove(pin).status
        'live'
        """
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Tmux(via={self._route['via']!r})" if self._route else f"Tmux({self.socket_path!r})"

    def __getstate__(self) -> dict[str, Any]:
        return self._route or {"socket_path": self.socket_path} | self._settings._asdict()

    def __setstate__(self, state: tuple[Any, ...] | dict[str, Any]) -> None:
        if isinstance(state, tuple):  # As 0.1 and 0.2 wrote it.
            state = {"socket_path": state[0]} | Settings(*state[1])._asdict()
        Tmux.__init__(self, **state)

    def command(self, pin: PinLike, *words: str, witnesses: Witnesses = ()) -> str:
        r"""Run one tmux command with the pane as its target, and return what it printed.

        The words are tmux's own syntax, so do not pass untrusted text. Refuses another target, and
        any command, flag or option that the manual does not list.

        >>> tmux.command(pin, "display-message", "-p", "#{pane_width}")
        '80\n'
        """
        pin = as_pin(pin)
        printed = self._backend.run(steps.command, pin, words, as_pins(witnesses))
        log.info("command %s: %s", pin.pane_id, words[0])
        return printed

    def unguarded(
        self, *words: str, input: str | None = None, timeout: float | None = None
    ) -> subprocess.CompletedProcess[str]:
        r"""Run any tmux command, with no proof and no fork, and give what the binary would.

        It raises `subprocess.TimeoutExpired` after `timeout`, or else the `Tmux`'s own, and the
        command may then still run. The words are tmux's own syntax, so do not pass untrusted text.

        >>> tmux.unguarded("list-sessions", "-F", "#{session_name}").stdout
        'paneproof\n'
        """
        own, transport, binary, config = self._settings
        seconds = min(Deadline(own if timeout is None else timeout).timeout, 86400 * 20)
        given = [*(() if config is None else ("-f", os.fspath(config))), *map(os.fspath, words)]
        status, *printed = self._backend.run(
            steps.unguarded, os.fspath(binary), given, input or "", seconds, transport == "binary"
        )
        if status is None:
            raise subprocess.TimeoutExpired(list(words), seconds)
        return subprocess.CompletedProcess(list(words), status, *printed)
