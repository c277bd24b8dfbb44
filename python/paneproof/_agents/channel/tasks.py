"""A helper's scheduler and its streams. asyncio would triple the time that a helper takes to start.

A task is a generator that yields whenever it waits for a condition, and is run again after each
event. No write ever blocks, so a peer that stops reading stalls nobody.
"""

from __future__ import annotations

import contextlib
import math
import os
import selectors
import time
from collections.abc import Callable, Generator
from typing import TypeAlias, TypeVar

_T = TypeVar("_T")
Task: TypeAlias = Generator[float, None, _T]
"""It yields the time by which it must run again."""


def until(condition: Callable[[], object], seconds: float = math.inf) -> Task[bool]:
    """Wait for a condition. False if `seconds` pass first."""
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= end:
            return False
        yield end
    return True


class Scheduler:
    """Runs the tasks, and calls back for each descriptor that is ready."""

    def __init__(self) -> None:
        self.selector = selectors.DefaultSelector()
        self._tasks: dict[Task[object], float] = {}

    def start(self, task: Task[object]) -> None:
        """It first runs when the present event has been taken."""
        self._tasks[task] = 0.0

    def on_readable(self, descriptor: int, callback: Callable[[], object]) -> None:
        """Call back each time."""
        self.selector.register(descriptor, selectors.EVENT_READ, lambda _: callback())

    def run_until(self, is_over: Callable[[], object]) -> None:
        """Serve events."""
        while not is_over():
            pause = min(self._tasks.values(), default=math.inf) - time.monotonic()
            for key, events in self.selector.select(None if pause == math.inf else max(0, pause)):
                key.data(events)
            self._run_tasks()

    def _run_tasks(self) -> None:
        """What one task does may be what another waits for."""
        before: dict[Task[object], float] = {}
        while before != self._tasks:
            before = dict(self._tasks)
            for task in before:
                try:
                    self._tasks[task] = next(task)
                except StopIteration:
                    del self._tasks[task]


class Stream:
    """Bytes both ways. It owns its descriptors, which may be one and the same."""

    def __init__(
        self, scheduler: Scheduler, ends: tuple[int, int], on_bytes: Callable[[bytes], object]
    ) -> None:
        self._selector, self._on_bytes = scheduler.selector, on_bytes
        (self._input, self._output), self._unsent = ends, bytearray()
        self.is_open, self._is_closing = True, False
        for descriptor in ends:
            os.set_blocking(descriptor, False)
        self._selector.register(self._input, selectors.EVENT_READ, self._serve)

    def send(self, data: bytes) -> None:
        """Now, or when the peer has room."""
        if self.is_open:
            was_waiting = bool(self._unsent)
            self._unsent += data
            if not was_waiting and not self._flush():
                self._await_room(True)

    def finish(self) -> None:
        """Close it once all has been sent."""
        self._is_closing = True
        if not self._unsent:
            self.close()

    def close(self) -> None:
        """At once."""
        if self.is_open:
            self.is_open = False
            for descriptor in {self._input, self._output}:
                with contextlib.suppress(KeyError):
                    self._selector.unregister(descriptor)
                os.close(descriptor)

    def _await_room(self, is_wanted: bool) -> None:
        if self._input == self._output:
            writing = selectors.EVENT_WRITE if is_wanted else 0
            self._selector.modify(self._input, selectors.EVENT_READ | writing, self._serve)
        elif is_wanted:
            self._selector.register(self._output, selectors.EVENT_WRITE, self._serve)
        else:
            self._selector.unregister(self._output)

    def _flush(self) -> bool:
        """Whether nothing is left to send."""
        try:
            del self._unsent[: os.write(self._output, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()
        return not self._unsent

    def _serve(self, events: int) -> None:
        if self.is_open and events & selectors.EVENT_WRITE and self._flush():
            self._await_room(False)
            if self._is_closing:
                self.close()
        if self.is_open and events & selectors.EVENT_READ:
            try:
                data = os.read(self._input, 1 << 16)
            except BlockingIOError:
                return
            except OSError:
                data = b""
            if not data:
                self.close()
            self._on_bytes(data)


def by_line(on_line: Callable[[bytes], object]) -> Callable[[bytes], None]:
    """What takes a stream's bytes, and hands on each whole line."""
    unread = bytearray()

    def take(data: bytes) -> None:
        unread.extend(data)
        if b"\n" in data:
            *lines, unread[:] = unread.split(b"\n")
            for line in lines:
                on_line(bytes(line))

    return take
