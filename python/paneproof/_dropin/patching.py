"""Patching the standard classes themselves, which also affects names imported earlier."""

from __future__ import annotations

import functools
import subprocess
import sys

from paneproof._dropin import checks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_REPLACED: dict[tuple[type, str], tuple[object, object]] = {}
"""The original and the replacement of each method that `install` has changed."""


def execute_child_over(original: Any, on_asyncio: Callable[[], object] = lambda: None) -> Any:
    """Return the replacement for `Popen._execute_child`.

    The replacement calls `on_asyncio` when an unpatched asyncio makes a `Popen` for tmux. That
    command still forks.
    """
    # While Python ends, imports fail and this module's globals may be gone.
    is_finalizing = sys.is_finalizing

    @functools.wraps(original)
    def execute_child(self: Any, *arguments: Any) -> None:
        if not is_finalizing() and checks.may_be_tmux(arguments[0]):
            caller = sys._getframe(1).f_back
            if caller and caller.f_globals.get("__name__") == "asyncio.unix_events":
                on_asyncio()
            elif caller and _defer(self, arguments, caller, lambda: original(self, *arguments)):
                return
        original(self, *arguments)

    return execute_child


def _defer(*arguments: Any) -> bool:
    try:
        from paneproof._dropin.waiting import defer

        return defer(*arguments)
    except ImportError:
        # A program may have given up its rights to the package's files since it started.
        return False


def _replace(owner: type, name: str, new: object) -> None:
    _REPLACED[owner, name] = vars(owner)[name], new
    setattr(owner, name, new)


def install() -> None:
    """Make `subprocess`, asyncio and libtmux run tmux commands without a fork where they can.

    A mock still gets its calls. Nothing changes under gevent, or on a Python whose private parts
    are not as expected.

    >>> dropin.install()
    >>> dropin.uninstall()
    """
    standard: Any = subprocess.Popen
    if not _REPLACED and checks.is_as_expected(standard):
        method = execute_child_over(standard._execute_child, _install_in_asyncio)
        _replace(standard, "_execute_child", method)
    # asyncio is slow to load, so if it is not loaded yet, it is patched at its first command.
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
