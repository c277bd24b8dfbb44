"""Keeping other processes from deleting a write-ahead log that this one still uses.

The last connection to close deletes the log, and it knows that it is the last by a POSIX lock. But
a process loses such a lock when it closes any descriptor of the file, as it does when it makes a
backup. Linux also has a lock that belongs to one descriptor, so a long-lived connection takes that
lock too.
"""

from __future__ import annotations

import fcntl
import os
import struct
import sys

from paneproof._stores.connection import Connection

_SHARED_BYTES = 0x4000_0002, 510
"""The start and length of the range that SQLite locks while it has a log open."""
_MODE_OFFSET, _LOG_MODE = 18, b"\x02"
"""The offset and the value of the header byte which says that a file has a write-ahead log."""


class LogLockingConnection(Connection):
    """A connection whose log stays, whatever else its process does with the file."""

    _descriptor: int | None = None
    _is_locked = False

    def __init__(self, path: str) -> None:
        super().__init__(path)
        if sys.platform == "linux":
            self._descriptor = os.open(path, os.O_RDONLY)

    def prepare(self) -> None:
        # Before the file has a log, this lock would keep out every writer.
        if self._is_locked or self._descriptor is None:
            return
        if os.pread(self._descriptor, 1, _MODE_OFFSET) == _LOG_MODE:
            self._lock(fcntl.F_RDLCK)
            self._is_locked = True

    def close(self) -> None:
        try:
            if self._is_locked and self.pid == os.getpid():
                self._lock(fcntl.F_UNLCK)
            super().close()
        finally:
            descriptor, self._descriptor = self._descriptor, None
            if descriptor is not None:
                os.close(descriptor)

    def _lock(self, kind: int) -> None:
        if sys.platform == "linux" and self._descriptor is not None:
            request = struct.pack("hhqqi0q", kind, os.SEEK_SET, *_SHARED_BYTES, 0)
            fcntl.fcntl(self._descriptor, fcntl.F_OFD_SETLK, request)
