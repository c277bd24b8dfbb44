"""`subprocess` and libtmux, with no fork for tmux. Nothing is proven, and nothing is patched.

The bytes, the status and the exceptions are those that the binary would give. What needs the
binary, such as attaching or starting a server, and what is not tmux at all, goes to `subprocess`.
So does a call with options other than the usual ones, or with a file as a stream. A command that
may have run is never run again that way.

`Server` is a `libtmux.Server`, and libtmux is imported only for that. Any other name is that of
`subprocess`, so `from paneproof import dropin as subprocess` is all that a program needs.
"""

from __future__ import annotations

import subprocess
from typing import Any

from paneproof._backend import forkless

__all__ = ["call", "check_call", "check_output", "run"]


def run(args: Any, *more: Any, **options: Any) -> subprocess.CompletedProcess[Any]:
    """As `subprocess.run`.

    >>> dropin.run(["tmux", "-S", tmux.socket_path, "has-session"]).returncode
    0
    """
    return subprocess.run(args, *more, **options) if more else forkless.run(args, **options)


def call(args: Any, *more: Any, **options: Any) -> int:
    """As `subprocess.call`.

    >>> dropin.call(["tmux", "-S", tmux.socket_path, "has-session"])
    0
    """
    if options.keys() & {"input", "check", "capture_output"}:
        return subprocess.call(args, *more, **options)
    return run(args, *more, **options).returncode


def check_call(args: Any, *more: Any, **options: Any) -> int:
    """As `subprocess.check_call`.

    >>> dropin.check_call(["tmux", "-S", tmux.socket_path, "has-session"])
    0
    """
    if status := call(args, *more, **options):
        raise subprocess.CalledProcessError(status, args)
    return 0


def check_output(args: Any, *more: Any, **options: Any) -> Any:
    """As `subprocess.check_output`.

    >>> dropin.check_output(["tmux", "-S", tmux.socket_path, "display", "-p", "#D"])
    b'%0\\n'
    """
    if options.keys() & {"stdout", "check"} or options.get("input", "") is None:
        return subprocess.check_output(args, *more, **options)
    return run(args, *more, stdout=subprocess.PIPE, check=True, **options).stdout


def __getattr__(name: str) -> Any:
    if name == "Server":
        from paneproof._api.libtmux import Server

        return Server
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(subprocess, name)
