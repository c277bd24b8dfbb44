"""Waits that are written once, and can run on a thread or on an event loop.

A wait is a generator, whose type is `Waiting`. Wherever it would block, it yields one of four
requests: `Work`, `Sleep`, `Receive` or `Readable`. `drive` performs those requests on the caller's
thread, and `loop.drive` performs them on an event loop.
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
"""Seconds between checks for Ctrl-C, and between calls of an `interrupted_by` check."""


class Deadline:
    """The moment at which a caller's `timeout` ends. A timeout of `None` never ends."""

    def __init__(self, timeout: float | None) -> None:
        self.timeout = _native.seconds("timeout", timeout)
        self.at = time.monotonic() + self.timeout

    def left(self) -> float:
        """Return the seconds until the deadline, or zero if it has passed."""
        return max(0.0, self.at - time.monotonic())

    def missed(self, goal: str) -> str:
        """Return the start of the message for a wait for `goal` that has timed out."""
        return f"Timed out after {round(self.timeout, 3):g} s while waiting for {goal}"


class Mailbox:
    """A queue of messages from another thread. An event loop sets `wake` to be told of each."""

    def __init__(self) -> None:
        self.messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.wake: Callable[[], object] = lambda: None

    def put(self, message: object) -> None:
        """Add a message, and wake the receiver."""
        self.messages.put(message)
        self.wake()


class Work(NamedTuple):
    """A request to call a function that blocks.

    A thread simply makes the call, and the other fields apply only on an event loop. There, the
    calls of one `lane`, which is usually a server, share a few threads, and raise `TimeoutError`
    after `seconds`. A call with no lane gets a thread to itself, and is interrupted if its task is
    cancelled.
    """

    call: Callable[[], Any]
    lane: str | None = None
    seconds: float = math.inf


class Sleep(NamedTuple):
    """A request to sleep for `seconds`, or until `sleeper` is due if that comes first."""

    seconds: float
    sleeper: _native.Observer | _native.FileWatch | None = None


class Receive(NamedTuple):
    """A request for the next message in `mailbox`. It raises `queue.Empty` after `seconds`."""

    seconds: float
    mailbox: Mailbox


class Readable(NamedTuple):
    """A request to wait until `descriptor` is readable. It gives false after `seconds`."""

    seconds: float
    descriptor: int


Blocking: TypeAlias = Work | Sleep | Receive | Readable
Waiting: TypeAlias = Generator[Blocking, Any, _T]

WAKEUP_PIPE: contextvars.ContextVar[_native.WakeupPipe | None] = contextvars.ContextVar(
    "wakeup_pipe", default=None
)
"""The pipe through which a new sleeper must wake its event loop, or `None` on a plain thread."""


@functools.cache
def hub() -> _native.Hub:
    """Return this process's hub: the core's background threads, which wake all of its waits."""
    return _native.Hub()


os.register_at_fork(after_in_child=hub.cache_clear)


def work(call: Callable[[], _T], lane: str | None = None, seconds: float = math.inf) -> Waiting[_T]:
    """Yield a `Work` request, and return its result with the right type."""
    result: _T = yield Work(call, lane, seconds)
    return result


def file_watch() -> closing[_native.FileWatch]:
    """Return a sleeper that is due when the files given to its `arm` method may have changed."""
    return closing(_native.FileWatch(hub(), WAKEUP_PIPE.get()))


_thread = threading.local()


@contextmanager
def interrupted_by(check: Callable[[], None]) -> Iterator[None]:
    """Make this thread's waits call `check` regularly. It interrupts them by raising."""
    _thread.check = check
    _native.set_interrupt(check)
    try:
        yield
    finally:
        _native.set_interrupt(None)
        del _thread.check


def slices(seconds: float, signal_slice: float = _SIGNAL_SLICE) -> Iterator[float]:
    """Split `seconds` into shorter sleeps, between which this thread can be interrupted."""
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
    """Whether a pipe still has a reader. Waits up to `seconds` for the reader to go."""
    (events := select.poll()).register(descriptor, select.POLLHUP)
    found = sum(event for _, event in events.poll(seconds * 1000))
    # macOS cannot poll a terminal, and gives POLLNVAL at once.
    if found == select.POLLNVAL:
        time.sleep(seconds)
    return found in (0, select.POLLNVAL)


def block(request: Blocking) -> Any:
    """Perform one request on this thread, and return its result."""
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
    """Run a wait on this thread, and return its result."""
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
