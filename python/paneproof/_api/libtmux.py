"""libtmux's server, with no fork for a command."""

from __future__ import annotations

from typing import Any

import libtmux
from libtmux.common import tmux_cmd

from paneproof._backend import forkless

_COLOURS = {None: [], 0: [], 256: ["-2"]}


class Server(libtmux.Server):
    """libtmux does not send its listings through `cmd`, so those still fork."""

    def cmd(self, cmd: str, *args: Any, target: str | int | None = None) -> tmux_cmd:
        """As libtmux's own, but the result has no `process`."""
        if self.colors not in _COLOURS:
            return super().cmd(cmd, *args, target=target)
        named = {"f": self.config_file, "S": self.socket_path, "L": self.socket_name}
        words = [getattr(self, "tmux_bin", None) or "tmux", *_COLOURS[self.colors]]
        words += [f"-{flag}{value}" for flag, value in named.items() if value]
        words += map(str, [cmd, *(() if target is None else ("-t", target)), *args])
        options = {"encoding": "utf-8", "errors": "backslashreplace"}
        try:
            done = forkless.run(words, capture_output=True, **options)
        except FileNotFoundError:
            raise libtmux.exc.TmuxCommandNotFound from None
        result = tmux_cmd.__new__(tmux_cmd)
        result.cmd, result.returncode = words, done.returncode
        result.stderr = [line for line in done.stderr.split("\n") if line]
        result.stdout = text.split("\n") if (text := done.stdout.rstrip("\n")) else []
        if "has-session" in words and not result.stdout:
            result.stdout = result.stderr[:1]
        return result
