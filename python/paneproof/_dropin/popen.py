"""How a `Popen` runs tmux without a fork. Its pipes and all else are the standard library's.

This relies on private parts of CPython, which `is_as_expected` checks.
"""

from __future__ import annotations

import functools
import os
import signal
import subprocess
import sys
import types
import weakref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from paneproof._dropin.child import Child
    from paneproof._native import TmuxRun

_PARAMETERS = (
    *("self", "args", "executable", "preexec_fn", "close_fds", "pass_fds", "cwd", "env"),
    *("startupinfo", "creationflags", "shell", "p2cread", "p2cwrite", "c2pread", "c2pwrite"),
    *("errread", "errwrite", "restore_signals", "gid", "gids", "uid", "umask"),
    *("start_new_session", "process_group"),
)
_METHODS = "_execute_child", "_wait", "_internal_poll", "send_signal", "_close_pipe_fds"
_IN_CONSTRUCTOR = 0.05
"""Seconds for which a command is awaited at once, before a thread takes it over."""


def is_original(function: object, module: types.ModuleType = subprocess) -> bool:
    """Whether it is the module's own, and no mock or wrapper."""
    return type(function) is types.FunctionType and function.__globals__ is vars(module)


def is_original_class(popen: object) -> bool:
    """Whether it is the standard `Popen`, and not gevent's or a mock."""
    return isinstance(popen, type) and is_original(vars(popen).get("__init__"))


def is_as_expected(popen: Any) -> bool:
    """Whether this class is the standard one, in a form that these methods know."""
    methods = (unwrapped(popen, name) for name in _METHODS)
    if not (is_original_class(popen) and all(map(is_original, methods))):
        return False
    code = unwrapped(popen, "_execute_child").__code__
    return bool(code.co_varnames[: code.co_argcount] == _PARAMETERS)


def may_be_tmux(args: object) -> bool:
    """A quick test, which is all that any other command pays."""
    if type(args) is not list and type(args) is not tuple:
        return False
    try:
        program = os.fspath(args[0])
    except (IndexError, TypeError):
        return False
    return bool(program[-4:] == ("tmux" if isinstance(program, str) else b"tmux"))


def _prepare(given: dict[str, Any]) -> TmuxRun | None:
    """`None` for all that needs a process, and all that `subprocess` would refuse."""
    from paneproof._native import TmuxRun

    if (
        any(given[it] is not None for it in ("executable", "preexec_fn", "gid", "gids", "uid"))
        or (given["shell"] or given["pass_fds"] or given["umask"] != -1)
        or given["process_group"] not in (-1, 0)
        or (given["start_new_session"] and given["process_group"] == 0)
        # A write to a closed pipe would end this process.
        or signal.getsignal(signal.SIGPIPE) != signal.SIG_IGN
    ):
        return None
    env, cwd, variables = given["env"], given["cwd"], None
    try:
        program, *arguments = map(os.fsencode, given["args"])
        folder = None if cwd is None else os.fsdecode(cwd)
        if env is not None:
            pairs = [(os.fsencode(name), os.fsencode(value)) for name, value in env.items()]
            if any(b"=" in name or not name for name, _ in pairs):
                return None
            variables = [b"=".join(pair) for pair in pairs]
        name = os.fsdecode(program)
        places = [name] if "/" in name else [f"{it or '.'}/{name}" for it in _search_path(env)]
    except (TypeError, ValueError, AttributeError):
        return None
    return TmuxRun.prepare(arguments, variables, folder, places)


def _search_path(env: Any) -> list[str]:
    """`os.get_exec_path` takes as long as the rest of a call, for a warning about bytes."""
    return os.environ.get("PATH", os.defpath).split(":") if env is None else os.get_exec_path(env)


def start_without_fork(
    popen: Any, arguments: tuple[Any, ...], patience: float = _IN_CONSTRUCTOR
) -> bool:
    """Do what `_execute_child` would. False if nothing was done, and that has to."""
    from paneproof._dropin.child import Child

    given = dict(zip(_PARAMETERS[1:], arguments, strict=True))
    if (run := _prepare(given)) is None:
        return False
    ends = given["p2cread"], given["c2pwrite"], given["errwrite"]
    try:
        run.start(*(standard if it == -1 else it for standard, it in enumerate(ends)))
    except (OSError, OverflowError):
        return False
    try:
        sys.audit(
            "subprocess.Popen", given["args"][0], [*given["args"]], given["cwd"], given["env"]
        )
        may_have_run, status = run.advance(patience, False)
    except BaseException:
        run.stop()
        raise
    if may_have_run:
        popen._forkless = child = Child(run, status)
        popen.pid, popen._child_created = child.pid, True
        _ChildMethods(popen, child)
        popen._close_pipe_fds(*(given[name] for name in _PARAMETERS[11:17]))
    return may_have_run


def execute_child_over(original: Any, on_asyncio: Callable[[], object] = lambda: None) -> Any:
    """What stands in for `_execute_child`.

    asyncio waits for a pid, so a `Popen` that it has made by itself forks. `on_asyncio` is told.
    """

    @functools.wraps(original)
    def execute_child(self: Any, *arguments: Any) -> None:
        if may_be_tmux(arguments[0]):
            if sys._getframe(2).f_globals.get("__name__") == "asyncio.unix_events":
                on_asyncio()
            elif start_without_fork(self, arguments):
                return
        original(self, *arguments)

    return execute_child


class _ChildMethods:
    """The methods of a `Popen` that would use its pid. They go on that object, and no other."""

    __slots__ = ("_child", "_popen")

    def __init__(self, popen: Any, child: Child) -> None:
        self._popen, self._child = weakref.ref(popen), child
        popen._wait, popen._internal_poll, popen.send_signal = self.wait, self.poll, self.signal

    def poll(self, *_: object, **__: object) -> int | None:
        popen, status = self._popen(), self._child.status
        if popen is not None and popen.returncode is None:
            popen.returncode = status
        return status

    def wait(self, timeout: float | None) -> int | None:
        if self._child.wait(timeout) is None:
            raise subprocess.TimeoutExpired(getattr(self._popen(), "args", ""), timeout or 0)
        return self.poll()

    def signal(self, sig: int) -> None:
        if self.poll() is None:
            self._child.send_signal(sig)


@functools.cache
def subclass_of(base: Any) -> Any:
    """The `Popen` of a program that has not called `install`."""

    def __new__(cls: Any, *arguments: Any, **options: Any) -> Any:
        if subprocess.Popen is not base and cls is subclass:
            return subprocess.Popen(*arguments, **options)
        return object.__new__(cls)

    functools.update_wrapper(__new__, base.__init__)
    methods = {}
    if is_as_expected(base):
        methods["_execute_child"] = execute_child_over(unwrapped(base, "_execute_child"))
    facts = {"__new__": __new__, "__doc__": base.__doc__, "__module__": "paneproof.dropin"}
    subclass = _StandsForItsBase("Popen", (base,), methods | facts)
    return subclass


def unwrapped(base: Any, name: str) -> Any:
    """A method of a standard class, as it was before `install`."""
    method = getattr(base, name, None)
    is_ours = "paneproof" in getattr(method, "__globals__", {}).get("__name__", "")
    return method.__wrapped__ if method and is_ours else method


class _StandsForItsBase(type):
    """Makes `isinstance(process, dropin.Popen)` true of any process."""

    def __instancecheck__(cls, value: object) -> bool:
        is_ours = cls.__module__ == "paneproof.dropin"
        return isinstance(value, cls.__mro__[1]) if is_ours else super().__instancecheck__(value)
