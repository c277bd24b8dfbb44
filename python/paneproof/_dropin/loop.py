"""asyncio's subprocesses, with no fork for tmux.

The command runs while its subprocess is being created, so the caller gets a subprocess that has
already finished. If the command takes too long for that, the caller gets a real shell instead,
which exits when the command does. Either way, any pid that is still running belongs to a real
child, which can be signalled and waited for.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import socket
import subprocess
import sys
from asyncio import base_subprocess, unix_events
from collections.abc import Callable, Coroutine
from typing import Any

from paneproof._dropin import checks
from paneproof._dropin.call import Call, NeedsFork
from paneproof._dropin.checks import is_original, may_be_tmux, unwrapped

LOOP: Any = getattr(unix_events, "_UnixSelectorEventLoop", None)
METHOD = "_make_subprocess_transport"
_PARAMETERS = "protocol", "args", "shell", "stdin", "stdout", "stderr", "bufsize", "extra"
_TRANSPORT_METHODS = "_process_exited", "_pipe_data_received", "_wait"
_BLOCKING = 0.002
"""Seconds for which a command may block the event loop. A fork blocks it for longer."""
_TICK = 0.002
"""Seconds between polls of a standard stream. The program may be watching that stream itself."""
_PATIENCE = 0.05
"""Seconds for which a command is awaited before a shell stands in for it."""
_STAND_IN = """trap 'exit 0' TERM; trap '' HUP INT USR1 USR2
read -r status || exit 1
[ "$status" = fork ] && exec "$@" </dev/null; exit "$status"
"""
"""The script of the shell that stands in for a slow command.

It handles signals as the tmux binary does, until it reads a status or is told to run the binary.
"""


def is_as_expected() -> bool:
    """Whether the loop's private parts have the form that is relied on here."""
    method = unwrapped(LOOP, METHOD)
    return (
        is_original(method, unix_events)
        and checks.parameters_of(method) == _PARAMETERS
        and all(hasattr(_FinishedTransport, name) for name in _TRANSPORT_METHODS)
    )


def method_over(original: Any) -> Callable[..., Coroutine[Any, Any, Any]]:
    """Return the replacement for the loop's method that makes a subprocess's transport."""
    # While Python ends, imports fail and this module's globals may be gone.
    is_finalizing = sys.is_finalizing

    @functools.wraps(original)
    async def make(loop: Any, protocol: Any, args: Any, *rest: Any, **options: Any) -> Any:
        if not is_finalizing() and may_be_tmux(args):
            with contextlib.suppress(NeedsFork):
                given = dict(zip(_PARAMETERS[2:], rest, strict=False)) | options
                return await _without_fork(original, loop, protocol, args, given)
        return await original(loop, protocol, args, *rest, **options)

    return make


async def _without_fork(
    original: Any, loop: Any, protocol: Any, args: Any, given: dict[str, Any]
) -> Any:
    """Return the transport of a command that runs in this process, or raise `NeedsFork`."""
    popen = _prepare(args, given)
    command = _Command(loop, popen.call)
    try:
        if not command.status.done():
            await asyncio.wait([command.status], timeout=_PATIENCE)
        if not command.status.done():
            return await command.with_stand_in(original, protocol, args, given)
        if (status := command.status.result()) is None:
            raise NeedsFork
    except BaseException:
        command.discard()
        raise
    popen.call.renew_pipes()
    popen.call.end(status)
    del popen.call
    waiter = loop.create_future()
    transport = _FinishedTransport(loop, protocol, args, **given, waiter=waiter, popen=popen)
    command.deliver(transport)
    try:
        await waiter
    except BaseException:
        transport.close()
        raise
    finally:
        loop.call_soon(transport._process_exited, status)
    return transport


def _prepare(args: Any, given: dict[str, Any]) -> Any:
    """Return a `Popen` that has checked its arguments, and has a `call` in place of a child."""
    # Input through a pipe would come too late, and a caller that asks for a process group needs a
    # real one.
    wants_group = given.get("start_new_session") or given.get("process_group") is not None
    if given["stdin"] == subprocess.PIPE or wants_group:
        raise NeedsFork
    if not checks.is_as_expected(subprocess.Popen):
        raise NeedsFork
    options = {name: value for name, value in given.items() if name != "extra"}
    return _childless(subprocess.Popen)(args, **options)


@functools.cache
def _childless(base: Any) -> Any:
    def _execute_child(self: Any, *arguments: Any) -> None:
        self.call = Call(self, arguments, may_borrow=False)

    return type("Popen", (base,), {"_execute_child": _execute_child})


class _FinishedTransport(base_subprocess.BaseSubprocessTransport):
    def _start(self, popen: Any, **_: Any) -> None:  # type: ignore[override]
        self._proc = popen


class _Command:
    """Starts a call, and advances it from the loop whenever it can go on."""

    def __init__(self, loop: asyncio.AbstractEventLoop, call: Call) -> None:
        self._loop, self._call = loop, call
        self._unwatch: Callable[[], object] = lambda: None
        self.status: asyncio.Future[int | None] = loop.create_future()
        """The exit status, or `None` if nothing has run and the binary must run instead."""
        call.start()
        try:
            self._advance(_BLOCKING)
        except BaseException:
            self.discard()
            raise

    def _advance(self, timeout: float = 0) -> None:
        self._unwatch()
        try:
            if (status := self._call.advance(timeout, False)) is not None:
                self.status.set_result(status)
        except NeedsFork:
            self.status.set_result(None)
        finally:
            if not self.status.done():
                self._watch()

    def _watch(self) -> None:
        loop = self._loop
        if (connection := self._call.run.awaited_connection()) is None:
            self._unwatch = loop.call_later(_TICK, self._advance).cancel
            return
        descriptor, is_writing = connection
        (loop.add_writer if is_writing else loop.add_reader)(descriptor, self._advance)
        remove = loop.remove_writer if is_writing else loop.remove_reader

        def unwatch() -> None:
            self._unwatch = lambda: None
            remove(descriptor)

        self._unwatch = unwatch

    def deliver(self, transport: Any) -> None:
        """Give the transport's protocol what has been printed for its pipes."""
        for descriptor, content in enumerate(self._call.run.printed(), 1):
            pipe = transport._pipes.get(descriptor)
            if content and not (pipe and pipe.disconnected):
                transport._pipe_data_received(descriptor, content)

    def discard(self) -> None:
        """Stop the call, and close the pipes that were made for it."""
        self._unwatch()
        self.status.cancel()
        self._call.end(0)
        self._call.close_pipes()

    async def with_stand_in(
        self, original: Any, protocol: Any, args: Any, given: dict[str, Any]
    ) -> Any:
        """Return the transport of a stand-in shell, which exits when the command ends.

        Killing the shell also stops the command.
        """
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                shell = ["/bin/sh", "-c", _STAND_IN, "tmux", *args]
                transport = await original(self._loop, protocol, shell, **given | {"stdin": theirs})
        except BaseException:
            ours.close()
            raise

        def on_status(_: object) -> None:
            if not self.status.cancelled() and transport.get_returncode() is None:
                self.deliver(transport)
                status = self.status.result()
                with contextlib.suppress(OSError):
                    ours.send(b"fork\n" if status is None else b"%d\n" % status)

        def on_exit() -> None:
            self._loop.remove_reader(ours)
            ours.close()
            self.discard()

        self.status.add_done_callback(on_status)
        self._loop.add_reader(ours, on_exit)
        return transport


class _LoopWithMethod:
    """A proxy for a loop, which behaves as the loop would after `install`."""

    def __init__(self, loop: Any) -> None:
        self._loop, make = loop, method_over(unwrapped(LOOP, METHOD))
        setattr(self, METHOD, functools.partial(make, loop))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loop, name)


async def create_subprocess_exec(program: Any, *args: Any, **options: Any) -> Any:
    """Do as asyncio's function does. A mock, or another kind of loop, gets the call unchanged."""
    loop, module = asyncio.get_running_loop(), asyncio.subprocess
    functions = asyncio.create_subprocess_exec, module.create_subprocess_exec
    if not (
        type(loop) is LOOP
        and is_as_expected()
        and all(is_original(it, module) for it in functions)
        and is_original(getattr(loop.subprocess_exec, "__func__", None), asyncio.base_events)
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
