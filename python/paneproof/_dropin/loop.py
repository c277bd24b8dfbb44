"""asyncio's subprocesses, with no fork for tmux. A loop waits for a pid, which there is none of."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import subprocess
from asyncio import base_subprocess, unix_events
from collections.abc import Callable, Coroutine
from typing import Any

from paneproof._dropin import popen

LOOP: Any = getattr(unix_events, "_UnixSelectorEventLoop", None)
METHOD = "_make_subprocess_transport"
_PARAMETERS = "self", "protocol", "args", "shell", "stdin", "stdout", "stderr", "bufsize", "extra"
_BLOCKING = 0.002
"""Seconds for which a command may hold the loop up, which is less than a fork does."""


def is_as_expected() -> bool:
    """Whether the loop's private parts have the form that is relied on here."""
    method: Any = popen.unwrapped(LOOP, METHOD)
    return (
        popen.is_original(method, unix_events)
        and method.__code__.co_varnames[: method.__code__.co_argcount] == _PARAMETERS
        and all(hasattr(_Transport, name) for name in ("_process_exited", "_wait"))
    )


class _NeedsFork(Exception):
    pass


@functools.cache
def _unforked(base: Any) -> Any:
    def _execute_child(self: Any, *arguments: Any) -> None:
        if not popen.start_without_fork(self, arguments, _BLOCKING):
            raise _NeedsFork

    return type("Popen", (base,), {"_execute_child": _execute_child})


class _Transport(base_subprocess.BaseSubprocessTransport):
    _proc: Any

    def _start(self, **options: Any) -> None:  # type: ignore[override]
        self._proc = _unforked(subprocess.Popen)(**options)

    def follow(self, loop: asyncio.AbstractEventLoop) -> None:
        """Tell the loop of the end, as its watcher of children would."""
        child = self._proc._forkless

        def tell() -> None:
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(self._process_exited, child.status)

        child.when_ended(tell)

    def send_signal(self, signal: int) -> None:
        """Later versions of asyncio would signal the pid."""
        self._check_proc()
        self._proc._forkless.send_signal(signal)

    def terminate(self) -> None:
        self.send_signal(15)

    def kill(self) -> None:
        self.send_signal(9)


def method_over(original: Any) -> Callable[..., Coroutine[Any, Any, Any]]:
    """What stands in for the loop's way to make a transport."""

    @functools.wraps(original)
    async def make(loop: Any, protocol: Any, args: Any, *rest: Any, **options: Any) -> Any:
        if popen.may_be_tmux(args) and popen.is_as_expected(subprocess.Popen):
            with contextlib.suppress(_NeedsFork):
                waiter = loop.create_future()
                transport = _Transport(loop, protocol, args, *rest, waiter=waiter, **options)  # type: ignore[misc]
                transport.follow(loop)
                try:
                    await waiter
                except (Exception, asyncio.CancelledError):
                    transport.close()
                    await transport._wait()
                    raise
                return transport
        return await original(loop, protocol, args, *rest, **options)

    return make


class _LoopWithMethod:
    """A loop as it would be after `install`."""

    def __init__(self, loop: Any) -> None:
        self._loop, make = loop, method_over(popen.unwrapped(LOOP, METHOD))
        setattr(self, METHOD, functools.partial(make, loop))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loop, name)


async def create_subprocess_exec(program: Any, *args: Any, **options: Any) -> Any:
    """As asyncio's. A mock of that, or a loop of another kind, gets the call."""
    loop, module = asyncio.get_running_loop(), asyncio.subprocess
    functions = asyncio.create_subprocess_exec, module.create_subprocess_exec
    if not (
        type(loop) is LOOP
        and is_as_expected()
        and all(popen.is_original(it, module) for it in functions)
        and popen.is_original(getattr(loop.subprocess_exec, "__func__", None), asyncio.base_events)
    ):
        return await asyncio.create_subprocess_exec(program, *args, **options)
    options = {"stdin": None, "stdout": None, "stderr": None, **options}
    limit = options.pop("limit", 2**16)
    patched: Any = _LoopWithMethod(loop)
    transport, protocol = await LOOP.subprocess_exec(
        patched,
        lambda: module.SubprocessStreamProtocol(limit=limit, loop=loop),
        program,
        *args,
        **options,
    )
    return module.Process(transport, protocol, loop)
