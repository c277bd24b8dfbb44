"""Quick checks that a command is tmux, and that CPython's private parts are as expected."""

from __future__ import annotations

import os
import subprocess
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ENDS = "p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite"
"""The descriptors of the three standard streams, as `subprocess` names them. -1 stands for none."""
PARAMETERS = (
    *("args", "executable", "preexec_fn", "close_fds", "pass_fds", "cwd", "env", "startupinfo"),
    *("creationflags", "shell", *ENDS, "restore_signals", "gid", "gids", "uid", "umask"),
    *("start_new_session", "process_group"),
)
"""The parameters of `Popen._execute_child`."""
_METHODS = "_execute_child", "_wait", "_internal_poll", "_close_pipe_fds", "_translate_newlines"


def may_be_tmux(args: object) -> bool:
    """Whether a command's program is named like tmux. Other commands pay for only this check."""
    if type(args) is not list and type(args) is not tuple:
        return False
    try:
        program = os.fspath(args[0])
    except (IndexError, TypeError):
        return False
    return bool(program[-4:] == ("tmux" if isinstance(program, str) else b"tmux"))


def is_original(function: object, module: types.ModuleType = subprocess) -> bool:
    """Whether a function is the module's own, and not a mock or a wrapper."""
    return type(function) is types.FunctionType and function.__globals__ is vars(module)


def is_original_class(popen: object) -> bool:
    """Whether a class is the standard `Popen`, and not gevent's or a mock."""
    return isinstance(popen, type) and is_original(vars(popen).get("__init__"))


def is_as_expected(popen: Any) -> bool:
    """Whether a class is the standard `Popen`, with the private methods that the drop-in uses."""
    return (
        is_original_class(popen)
        and all(is_original(unwrapped(popen, name)) for name in _METHODS)
        and parameters_of(unwrapped(popen, "_execute_child")) == PARAMETERS
    )


def parameters_of(method: types.FunctionType) -> tuple[str, ...]:
    """Return the names of a method's parameters after `self`."""
    return method.__code__.co_varnames[1 : method.__code__.co_argcount]


def unwrapped(base: Any, name: str) -> Any:
    """Return a method of a standard class as it was before `install`."""
    method = getattr(base, name, None)
    is_ours = getattr(method, "__globals__", {}).get("__name__", "").startswith("paneproof.")
    return method.__wrapped__ if method and is_ours else method
