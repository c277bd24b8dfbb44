"""Patching the standard classes, so that names which were imported earlier are reached too."""

from __future__ import annotations

import subprocess
import sys

from paneproof._dropin import popen

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REPLACED: dict[tuple[type, str], tuple[object, object]] = {}
"""For each method, what it was and what it is."""


def _replace(owner: type, name: str, new: object) -> None:
    _REPLACED[owner, name] = vars(owner)[name], new
    setattr(owner, name, new)


def install() -> None:
    """From now on this process does not fork for tmux, in `subprocess`, asyncio or libtmux.

    A mock still gets its calls. On a Python whose private parts are not as expected, or under
    gevent, it changes nothing.

    >>> dropin.install()
    >>> dropin.uninstall()
    """
    standard: Any = subprocess.Popen
    if not _REPLACED and popen.is_as_expected(standard):
        method = popen.execute_child_over(standard._execute_child, _install_in_asyncio)
        _replace(standard, "_execute_child", method)
    # asyncio is slow to load, so a program that has yet to is left until its first command.
    if _REPLACED and "asyncio.unix_events" in sys.modules:
        _install_in_asyncio()


def _install_in_asyncio() -> None:
    from paneproof._dropin import loop

    if (loop.LOOP, loop.METHOD) not in _REPLACED and loop.is_as_expected():
        _replace(loop.LOOP, loop.METHOD, loop.method_over(getattr(loop.LOOP, loop.METHOD)))


def uninstall() -> None:
    """Undo `install`. A command that is under way goes on.

    >>> dropin.uninstall()
    """
    while _REPLACED:
        (owner, name), (old, new) = _REPLACED.popitem()
        if vars(owner).get(name) is new:
            setattr(owner, name, old)
