"""SQLite connections that are safe around a fork.

SQLite tracks a process's locks in memory, so a forked child would believe that it holds its
parent's locks. Therefore a fork waits until no connection is in use, and then closes them all. The
next use opens a new connection. Threads wait for a fork, but never for each other.
"""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from _weakrefset import WeakSet  # A hook has no time to load `weakref`.

_forking = threading.RLock()
_uses: dict[object, int] = {}
"""The id of the thread behind each use of a connection that is under way."""
_connections: WeakSet[Connection] = WeakSet()


def begin_use(use: object) -> None:
    """Keep other threads from forking until `end_use`."""
    thread = threading.get_ident()
    if _uses and thread in list(_uses.values()):
        _uses[use] = thread  # A fork may be waiting for this very thread.
    else:
        with _forking:
            _uses[use] = thread


def end_use(use: object) -> None:
    """End a use, if it is under way."""
    _uses.pop(use, None)


def _before_fork() -> None:
    _forking.acquire()
    while set(_uses.values()) - {threading.get_ident()}:
        time.sleep(0.0005)
    for db in list(_connections):
        if db.pid and not db.in_transaction:
            db.release()


def _after_fork_in_parent() -> None:
    try:  # noqa: SIM105 (a hook has no time to load `contextlib`)
        _forking.release()
    except RuntimeError:
        pass  # An interrupt came before the lock was acquired.


def _after_fork_in_child() -> None:
    global _forking
    _forking = threading.RLock()
    _uses.clear()


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
)


class Connection(sqlite3.Connection):
    """A connection for one thread. Open and use it only between `begin_use` and `end_use`."""

    pid = 0
    """The process that opened the connection, or 0 once it is released."""

    def __init__(self, path: str) -> None:
        super().__init__(path, timeout=0, isolation_level=None, check_same_thread=False)
        self.pid, self.row_factory = os.getpid(), sqlite3.Row
        _connections.add(self)

    def __del__(self) -> None:
        if self.pid:
            self.release()

    def prepare(self) -> None:
        """Get ready for a use. Raises `BlockingIOError` if the use must wait."""

    def release(self) -> None:
        """Close the connection. The last one to close moves the write-ahead log into the file."""
        use = object()
        try:
            begin_use(use)
            self.close()
        finally:
            self.pid = 0
            end_use(use)
