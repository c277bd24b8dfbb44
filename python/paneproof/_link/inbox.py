"""Events that other threads have found, behind a descriptor that shows when there are any."""

from __future__ import annotations

import select
import socket
import threading
from collections.abc import Iterable

from paneproof._native import seconds
from paneproof._values.errors import InvalidInput
from paneproof._values.event import Event


class Inbox:
    """Any thread may put events in, and one takes them out."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.is_closed, self._lock = False, threading.Lock()
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(False)

    def put(self, events: Iterable[Event]) -> None:
        """Add events. After `close` they are dropped."""
        with self._lock:
            was_empty = not self.events
            self.events += events
            if was_empty and self.events and not self.is_closed:
                self._writer.send(b".")

    def move(self, into: list[Event]) -> None:
        """Take every event out."""
        self.fileno()
        with self._lock:
            try:
                self._reader.recv(64)
            except BlockingIOError:
                pass
            finally:
                into += self.events
                del self.events[:]

    def wait(self, timeout: float | None) -> bool:
        """Block until there are events. False if `timeout` seconds pass first."""
        ready, timeout = select.poll(), seconds("timeout", timeout)
        ready.register(self.fileno(), select.POLLIN)
        return bool(self.events or ready.poll(None if timeout > 1e6 else timeout * 1000))

    def fileno(self) -> int:
        """The descriptor."""
        if self.is_closed:
            raise InvalidInput("the watcher is closed")
        return self._reader.fileno()

    def close(self) -> None:
        """Release the descriptor."""
        with self._lock:
            self.is_closed = True
            self._writer.close()
            self._reader.close()

    def __del__(self) -> None:
        self._writer.close()
        self._reader.close()
