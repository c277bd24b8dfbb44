"""Waits, written once for threads and for event loops.

A wait is a generator. Wherever it would block, it yields one of the four requests below. `drive`
carries them out on the caller's thread, and `loop.drive` on an event loop.
"""

from __future__ import annotations

import contextvars
import functools
import math
import os
import queue
import select
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple, TypeAlias, TypeVar

from paneproof import _native

_T = TypeVar("_T")
_SIGNAL_SLICE, _CANCEL_SLICE = 0.05, 0.25
"""Seconds between checks for Ctrl-C, and for what stands in for it on another thread."""


class Deadline:
    """The end of a caller's `timeout`, where `None` is never."""

    def __init__(self, timeout: float | None) -> None:
        self.timeout = _native.seconds("timeout", timeout)
        self.at = time.monotonic() + self.timeout

    def left(self) -> float:
        """Seconds until then."""
        return max(0.0, self.at - time.monotonic())

    def missed(self, goal: str) -> str:
        """The start of the message for a wait that has timed out."""
        return f"waited {round(self.timeout, 3):g} s in vain for {goal}"


class Mailbox:
    """Messages from another thread. An event loop sets `wake` to hear of them."""

    def __init__(self) -> None:
        self.messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.wake: Callable[[], object] = lambda: None

    def put(self, message: object) -> None:
        """Deliver one."""
        self.messages.put(message)
        self.wake()


class Work(NamedTuple):
    """Call something that blocks.

    An event loop runs only a few calls of one `lane` at once, and stops waiting for one after
    `seconds`, with `TimeoutError`. A call with no lane is interrupted if its task is cancelled.
    """

    call: Callable[[], Any]
    lane: str | None = None
    seconds: float = math.inf


class Sleep(NamedTuple):
    """Sleep for `seconds`, or until `sleeper` is due."""

    seconds: float
    sleeper: _native.Observer | _native.FileWatch | None = None


class Receive(NamedTuple):
    """Take the next message, or raise `queue.Empty` after `seconds`."""

    seconds: float
    mailbox: Mailbox


class Readable(NamedTuple):
    """Say whether a descriptor can be read within `seconds`."""

    seconds: float
    descriptor: int


Blocking: TypeAlias = Work | Sleep | Receive | Readable
Waiting: TypeAlias = Generator[Blocking, Any, _T]

BELL: contextvars.ContextVar[_native.Bell | None] = contextvars.ContextVar("bell", default=None)
"""What a new sleeper must ring, while an event loop is advancing its wait."""


@functools.cache
def hub() -> _native.Hub:
    """The one that wakes all of this process's waits."""
    return _native.Hub()


os.register_at_fork(after_in_child=hub.cache_clear)


def work(call: Callable[[], _T], lane: str | None = None, seconds: float = math.inf) -> Waiting[_T]:
    """`Work`, with the type of its result."""
    result: _T = yield Work(call, lane, seconds)
    return result


def file_watch() -> closing[_native.FileWatch]:
    """A sleeper that is due when the files that it is armed with may have changed."""
    return closing(_native.FileWatch(hub(), BELL.get()))


_thread = threading.local()


@contextmanager
def interrupted_by(check: Callable[[], None]) -> Iterator[None]:
    """Make this thread's calls ask `check` from time to time, which may raise as Ctrl-C does."""
    _thread.check = check
    _native.set_interrupt(check)
    try:
        yield
    finally:
        _native.set_interrupt(None)
        del _thread.check


def slices(seconds: float, signal_slice: float = _SIGNAL_SLICE) -> Iterator[float]:
    """`seconds` as sleeps between which this thread can be interrupted."""
    end, check = time.monotonic() + seconds, getattr(_thread, "check", None)
    # Only the main thread runs signal handlers, so only it needs to wake for them.
    longest = signal_slice if threading.current_thread() is threading.main_thread() else 3600
    while True:
        if check is not None:
            check()
        left = max(0.0, end - time.monotonic())
        yield (length := min(left, longest if check is None else _CANCEL_SLICE))
        if length == left:
            return


def has_reader(descriptor: int, seconds: float = 0) -> bool:
    """False as soon as the reader of a pipe has gone. macOS gives `POLLNVAL` for any terminal."""
    (events := select.poll()).register(descriptor, select.POLLHUP)
    found = sum(event for _, event in events.poll(seconds * 1000))
    if found == select.POLLNVAL:
        time.sleep(seconds)
    return found in (0, select.POLLNVAL)


def block(request: Blocking) -> Any:
    """Carry one request out on this thread."""
    if isinstance(request, Work):
        return request.call()
    if isinstance(request, Readable):
        (ready := select.poll()).register(request.descriptor, select.POLLIN)
        return any(ready.poll(seconds * 1000) for seconds in slices(request.seconds))
    for seconds in slices(request.seconds):
        if isinstance(request, Receive):
            with suppress(queue.Empty):
                return request.mailbox.messages.get(timeout=seconds)
        elif request.sleeper is None:
            time.sleep(seconds)
        elif request.sleeper.sleep(seconds):
            return None
    if isinstance(request, Receive):
        raise queue.Empty
    return None


def drive(waiting: Waiting[_T]) -> _T:
    """Carry a wait out on this thread."""
    with closing(waiting):
        try:
            request = next(waiting)
            while True:
                try:
                    answer = block(request)
                except Exception as error:
                    request = waiting.throw(error)
                else:
                    request = waiting.send(answer)
        except StopIteration as end:
            result: _T = end.value
            return result
