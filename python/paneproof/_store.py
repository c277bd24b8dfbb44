"""The SQLite file behind a ledger or a follower.

It keeps SQLite's rollback journal. Between transactions a connection then holds no lock, so a
forked child can open its own, and there is no change of mode for first users to race over.
"""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar, Self

from paneproof._errors import StoreError
from paneproof._pin import Path

PATIENCE = 30.0
"""Seconds to wait for other processes to release a file."""


class _Connection(sqlite3.Connection):
    pid: int

    def __del__(self) -> None:
        # One that failed to open has nothing to close.
        with suppress(sqlite3.ProgrammingError):
            self.close()

    def patiently(self, statement: str) -> sqlite3.Cursor:
        """Run a statement that takes a lock. SQLite waits deaf to Ctrl-C, so only briefly."""
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return self.execute(statement)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise


class Store:
    """A versioned database, private to the user, that threads and processes may share."""

    _KIND: ClassVar[str]
    _APPLICATION_ID: ClassVar[int]
    _VERSION: ClassVar[int]
    _SCHEMA: ClassVar[str]
    _SYNCHRONOUS: ClassVar[str]

    def __init__(self, path: Path) -> None:
        self.path = os.path.abspath(path)
        self._threads = threading.local()
        with self._transaction(write=False) as db:
            is_new = self._is_new(db)
        if is_new:
            with self._transaction(write=True) as db:
                if self._is_new(db):
                    for statement in self._SCHEMA.split(";"):
                        db.execute(statement)
                    db.execute(f"PRAGMA application_id = {self._APPLICATION_ID}")
                    db.execute(f"PRAGMA user_version = {self._VERSION}")

    def close(self) -> None:
        """Release this thread's connection. The next call opens another."""
        self._threads.__dict__.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.path!r})"

    def _is_new(self, db: _Connection) -> bool:
        """Also refuses a file that is not this kind of store, in this version."""
        (application,) = db.patiently("PRAGMA application_id").fetchone()
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if application == self._APPLICATION_ID and version == self._VERSION:
            return False
        if application == self._APPLICATION_ID:
            raise self._error(f"its schema is version {version}; upgrade paneproof")
        if application or version or db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise self._error(f"it is a database, but no {self._KIND}; choose another path")
        return True

    def _error(self, cause: object) -> StoreError:
        self.close()
        return StoreError(f"cannot use the {self._KIND} {self.path!r}: {cause}")

    def _connection(self) -> _Connection:
        db: _Connection | None = getattr(self._threads, "db", None)
        if db is None or db.pid != os.getpid():
            os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
            with suppress(FileExistsError):
                os.close(os.open(os.path.realpath(self.path), os.O_CREAT | os.O_EXCL, 0o600))
            db = sqlite3.connect(
                self.path,
                timeout=0.05,
                isolation_level=None,
                check_same_thread=False,
                factory=_Connection,
            )
            db.pid = os.getpid()
            db.patiently(f"PRAGMA synchronous = {self._SYNCHRONOUS}")
            db.execute("PRAGMA fullfsync = ON")
            self._threads.db = db
        return db

    def _value(self, query: str) -> Any:
        """One value, without the cost of a transaction."""
        try:
            return self._connection().patiently(query).fetchall()[0][0]
        except (sqlite3.Error, OSError, IndexError) as error:
            raise self._error(error) from error

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[_Connection]:
        try:
            db = self._connection()
            try:
                db.patiently("BEGIN EXCLUSIVE" if write else "BEGIN")
                # Another release may have upgraded the file since it was opened.
                self._is_new(db)
                yield db
                db.execute("COMMIT")
            finally:
                db.rollback()
        except (sqlite3.Error, OSError) as error:
            raise self._error(error) from error
