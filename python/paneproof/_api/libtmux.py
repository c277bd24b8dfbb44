"""libtmux's server, with no fork for a command."""

from __future__ import annotations

import logging
import shlex
from typing import Any

import libtmux
from libtmux.common import logger, tmux_cmd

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
        if is_logged := logger.isEnabledFor(logging.DEBUG):
            logger.debug("tmux command dispatched", extra={"tmux_cmd": shlex.join(words)})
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
        if is_logged:
            logger.debug("tmux command completed", extra=_facts_of(result))
        return result


def _facts_of(result: tmux_cmd) -> dict[str, object]:
    """The fields that libtmux documents for its log."""
    facts: dict[str, object] = {"tmux_cmd": shlex.join(result.cmd)}
    for name, lines in ("stdout", result.stdout), ("stderr", result.stderr):
        facts |= {f"tmux_{name}": lines[:100], f"tmux_{name}_len": len(lines)}
    return facts | {"tmux_exit_code": result.returncode}
