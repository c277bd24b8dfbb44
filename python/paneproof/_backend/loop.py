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
from contextlib import closing, suppress
from typing import Any, TypeVar

from paneproof import _native
from paneproof._backend.waiting import (
    BELL,
    Blocking,
    Readable,
    Receive,
    Sleep,
    Waiting,
    Work,
    interrupted_by,
)

_T = TypeVar("_T")
_LOOKS_AT_ONCE = 4
"""For each server. More would only queue in tmux, and each needs a descriptor."""


@functools.cache
def _callers() -> ThreadPoolExecutor:
    """A call never queues behind another, which may be a kill in its grace or waiting for it."""
    return ThreadPoolExecutor(1 << 20, "paneproof-call")


@functools.lru_cache(256)
def _lookers(lane: str) -> ThreadPoolExecutor:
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
        self.bell, self.waits = _native.Bell(), 0
        self.rung: dict[int, asyncio.Event] = {}
        loop.add_reader(self.bell.fileno(), self._answer)

    def _answer(self) -> None:
        for number in self.bell.answer():
            if number in self.rung:
                self.rung[number].set()


_RINGERS: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Ringer]
_RINGERS = weakref.WeakKeyDictionary()


async def drive(waiting: Waiting[_T]) -> _T:
    """Carry a wait out. It holds a thread only for its `Work`."""
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    ringer = _RINGERS[loop] = _RINGERS.get(loop) or _Ringer(loop)
    context.run(BELL.set, ringer.bell)
    ringer.waits += 1
    try:
        with closing(waiting):
            request = context.run(waiting.send, None)
            while True:
                try:
                    answer = await _carry_out(request, ringer)
                except (Exception, asyncio.CancelledError) as error:
                    request = context.run(waiting.throw, error)
                else:
                    request = context.run(waiting.send, answer)
    except StopIteration as end:
        result: _T = end.value
        return result
    finally:
        ringer.waits -= 1
        if not ringer.waits:
            loop.remove_reader(_RINGERS.pop(loop).bell.fileno())


async def _carry_out(request: Blocking, ringer: _Ringer) -> Any:
    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    end = loop.time() + request.seconds
    match request:
        case Work(call, None):
            return await until_cancelled(call)
        case Work(call, lane, seconds):
            async with _timeout(seconds):
                return await loop.run_in_executor(_lookers(lane), call)
        case Sleep(seconds, None):
            await asyncio.sleep(seconds)
        case Sleep(_, sleeper) if sleeper is not None:
            ringer.rung[number := sleeper.id] = woken
            try:
                while (pause := min(sleeper.due_in(), end - loop.time())) > 0:
                    await _at_most(pause, woken)
            finally:
                del ringer.rung[number]
        case Readable(seconds, descriptor):
            loop.add_reader(descriptor, woken.set)
            try:
                await _at_most(seconds, woken)
            finally:
                loop.remove_reader(descriptor)
            return woken.is_set()
        case Receive(_, mailbox):
            mailbox.wake = functools.partial(_wake, loop, woken)
            while mailbox.messages.empty() and (pause := end - loop.time()) > 0:
                await _at_most(pause, woken)
            return mailbox.messages.get_nowait()
    return None


def _wake(loop: asyncio.AbstractEventLoop, woken: asyncio.Event) -> None:
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(woken.set)


async def _at_most(seconds: float, woken: asyncio.Event) -> None:
    woken.clear()
    with suppress(TimeoutError):
        async with _timeout(seconds):
            await woken.wait()


def _timeout(seconds: float) -> asyncio.Timeout:
    return asyncio.timeout(None if seconds == math.inf else seconds)
