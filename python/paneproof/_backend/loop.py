"""Runs blocking calls and waits for asyncio."""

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
    WAKEUP_PIPE,
    Blocking,
    Readable,
    Receive,
    Sleep,
    Waiting,
    Work,
    interrupted_by,
)

_T = TypeVar("_T")
_REQUESTS_AT_ONCE = 4
"""The most requests that waits make to one server at once.

More would only queue up in tmux, and each one needs a descriptor.
"""


@functools.cache
def _call_threads() -> ThreadPoolExecutor:
    """Return the threads for blocking calls, whose number is in effect unlimited.

    A call must never queue behind another. That one may be a kill in its grace period, or may be
    waiting for this very call.
    """
    return ThreadPoolExecutor(1 << 20, "paneproof-call")


@functools.lru_cache(256)
def _lane_threads(lane: str) -> ThreadPoolExecutor:
    """Return the threads for one lane, so that a stalled server delays no other server's waits."""
    return ThreadPoolExecutor(_REQUESTS_AT_ONCE, "paneproof-wait")


os.register_at_fork(after_in_child=_call_threads.cache_clear)
os.register_at_fork(after_in_child=_lane_threads.cache_clear)


async def in_thread(function: Callable[..., _T], /, *args: Any, **kwargs: Any) -> _T:
    """Call `function` as `asyncio.to_thread` does, but with no limit on concurrent calls."""
    call = functools.partial(contextvars.copy_context().run, function, *args, **kwargs)
    return await asyncio.get_running_loop().run_in_executor(_call_threads(), call)


async def until_cancelled(function: Callable[..., _T], /, *args: Any, **kwargs: Any) -> _T:
    """Call `function` in a thread, and interrupt it as Ctrl-C would if the task is cancelled."""
    is_wanted = True

    def check() -> None:
        if not is_wanted:
            raise asyncio.CancelledError

    try:
        return await in_thread(interrupted_by(check)(function), *args, **kwargs)
    finally:
        is_wanted = False


class _Dispatcher:
    """Wakes the waits of one event loop when the core writes their ids to the wake-up pipe.

    It exists only while the loop has waits.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.wakeup_pipe, self.waits = _native.WakeupPipe(), 0
        self.sleeping: dict[int, asyncio.Event] = {}
        loop.add_reader(self.wakeup_pipe.fileno(), self._dispatch)

    def _dispatch(self) -> None:
        for number in self.wakeup_pipe.drain():
            if number in self.sleeping:
                self.sleeping[number].set()


_DISPATCHERS: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Dispatcher]
_DISPATCHERS = weakref.WeakKeyDictionary()


async def drive(waiting: Waiting[_T]) -> _T:
    """Run a wait on the event loop, and return its result. Only its `Work` takes a thread."""
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    dispatcher = _DISPATCHERS[loop] = _DISPATCHERS.get(loop) or _Dispatcher(loop)
    context.run(WAKEUP_PIPE.set, dispatcher.wakeup_pipe)
    dispatcher.waits += 1
    try:
        with closing(waiting):
            request = context.run(waiting.send, None)
            while True:
                try:
                    answer = await _perform(request, dispatcher)
                except (Exception, asyncio.CancelledError) as error:
                    request = context.run(waiting.throw, error)
                else:
                    request = context.run(waiting.send, answer)
    except StopIteration as end:
        result: _T = end.value
        return result
    finally:
        dispatcher.waits -= 1
        if not dispatcher.waits:
            loop.remove_reader(_DISPATCHERS.pop(loop).wakeup_pipe.fileno())


async def _perform(request: Blocking, dispatcher: _Dispatcher) -> Any:
    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    end = loop.time() + request.seconds
    match request:
        case Work(call, None):
            return await until_cancelled(call)
        case Work(call, lane, seconds):
            async with _timeout(seconds):
                return await loop.run_in_executor(_lane_threads(lane), call)
        case Sleep(seconds, None):
            await asyncio.sleep(seconds)
        case Sleep(_, sleeper) if sleeper is not None:
            dispatcher.sleeping[number := sleeper.id] = woken
            try:
                while (pause := min(sleeper.due_in(), end - loop.time())) > 0:
                    await _wait_until_woken(pause, woken)
            finally:
                del dispatcher.sleeping[number]
        case Readable(seconds, descriptor):
            loop.add_reader(descriptor, woken.set)
            try:
                await _wait_until_woken(seconds, woken)
            finally:
                loop.remove_reader(descriptor)
            return woken.is_set()
        case Receive(_, mailbox):
            mailbox.wake = functools.partial(_wake, loop, woken)
            while mailbox.messages.empty() and (pause := end - loop.time()) > 0:
                await _wait_until_woken(pause, woken)
            return mailbox.messages.get_nowait()
    return None


def _wake(loop: asyncio.AbstractEventLoop, woken: asyncio.Event) -> None:
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(woken.set)


async def _wait_until_woken(seconds: float, woken: asyncio.Event) -> None:
    woken.clear()
    with suppress(TimeoutError):
        async with _timeout(seconds):
            await woken.wait()


def _timeout(seconds: float) -> asyncio.Timeout:
    return asyncio.timeout(None if seconds == math.inf else seconds)
