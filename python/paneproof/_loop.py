"""Carrying calls and waits out for an event loop."""

from __future__ import annotations

import asyncio
import contextvars
import functools
import math
import os
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from paneproof import _native
from paneproof._errors import Error
from paneproof._waits import Wait, interrupted_by

if TYPE_CHECKING:
    from paneproof._link.far import FarClient

_T = TypeVar("_T")
_LOOKS_AT_ONCE = 4
"""For each server. More would only queue in tmux, and each needs a descriptor."""
_LAST_LOOK = 0.3
"""Seconds by which a look may outlast its wait's deadline."""


@functools.cache
def _callers() -> ThreadPoolExecutor:
    """A call never queues behind another, which may be a kill in its grace or waiting for it."""
    return ThreadPoolExecutor(1 << 20, "paneproof-call")


@functools.lru_cache(256)
def _lookers(socket: str) -> ThreadPoolExecutor:
    """One for each server, so that a stalled one delays no other."""
    return ThreadPoolExecutor(_LOOKS_AT_ONCE, "paneproof-look")


os.register_at_fork(after_in_child=_callers.cache_clear)
os.register_at_fork(after_in_child=_lookers.cache_clear)


async def in_thread(function: Callable[..., _T], /, *args: Any, **kwargs: Any) -> _T:
    """As `asyncio.to_thread`, but with no limit on the calls that run at once."""
    call = functools.partial(contextvars.copy_context().run, function, *args, **kwargs)
    return await asyncio.get_running_loop().run_in_executor(_callers(), call)


async def until_cancelled(function: Callable[..., _T], /, *args: Any, **kwargs: Any) -> _T:
    """As `in_thread`, but cancelling the caller interrupts the call, as Ctrl-C would."""
    is_wanted = True

    def check() -> None:
        if not is_wanted:
            raise asyncio.CancelledError

    try:
        return await in_thread(interrupted_by(check)(function), *args, **kwargs)
    finally:
        is_wanted = False


class _Ringer:
    """The bell of one loop, for as long as it has waits."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.bell = _native.Bell()
        self.rung: dict[int, asyncio.Event] = {}
        loop.add_reader(self.bell.fileno(), self._answer)

    def _answer(self) -> None:
        for number in self.bell.answer():
            if number in self.rung:
                self.rung[number].set()


_RINGERS: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Ringer]
_RINGERS = weakref.WeakKeyDictionary()


async def run(wait: Wait[_T], client: _native.Client) -> _T:
    """Carry a wait out. It holds a thread only while it looks."""
    loop, rung = asyncio.get_running_loop(), asyncio.Event()
    ringer = _RINGERS[loop] = _RINGERS.get(loop) or _Ringer(loop)
    observer, number = None, None
    try:
        observer = wait.observer(client, ringer.bell)
        ringer.rung[number := observer.id] = rung
        while True:
            looking = loop.run_in_executor(_lookers(client.socket_path), wait.look, observer)
            try:
                done, _ = await asyncio.wait([looking], timeout=_finite(wait.left() + _LAST_LOOK))
            finally:
                looking.cancel()
            if not done:
                raise wait.timed_out()
            if (result := looking.result()) is not None:
                return result
            while (pause := min(observer.due_in(), wait.patience())) > 0:
                rung.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_finite(pause)):
                        await rung.wait()
    finally:
        if observer is not None and number is not None:
            observer.close()
            del ringer.rung[number]
        if not ringer.rung:
            loop.remove_reader(_RINGERS.pop(loop).bell.fileno())


def _finite(seconds: float) -> float | None:
    return None if seconds == math.inf else seconds


async def run_far(wait: Wait[_T], client: FarClient) -> _T:
    """Carry a wait out over a link. It holds a thread only while it sends."""
    from paneproof._link import far, link

    loop = asyncio.get_running_loop()
    while True:
        replies: asyncio.Queue[Any] = asyncio.Queue()

        def deliver(message: object, replies: asyncio.Queue[Any] = replies) -> None:
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(replies.put_nowait, message)

        try:
            starter = _lookers(f"link {id(client)}")
            stream, number = await loop.run_in_executor(
                starter, client.link.start, "wait", *wait.as_call(), deliver
            )
            try:
                if (reply := await replies.get()) is None:
                    raise link.unavailable(stream.cause)
            finally:
                starter.submit(stream.cancel, number)
            result: _T = link.result_of(reply)
            return result
        except Error as error:
            wait.outlast(error)
        await asyncio.sleep(min(far.RETRY, wait.left()))
