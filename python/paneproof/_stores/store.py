"""The SQLite file behind a ledger or a follower: its transactions, versions and errors."""

from __future__ import annotations

import os
import sqlite3
import threading
import time

from paneproof._native import Finally
from paneproof._stores.connection import Connection, begin_use, end_use
from paneproof._values.errors import StoreError

# A hook imports this module, and has no time to load `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar, Self

PATIENCE = 30.0
"""Seconds to wait for other processes to release a file."""

_LONGEST_PAUSE = 0.005


class Locked(StoreError):
    """Others kept the file locked for as long as the caller was willing to wait."""


def _is_busy(error: BaseException) -> bool:
    name: str = getattr(error, "sqlite_errorname", "")
    return name.startswith("SQLITE_BUSY") or isinstance(error, BlockingIOError)


class _Transaction(Finally):
    """A transaction. Its wait for the file's lock delays no fork, and Ctrl-C can interrupt it."""

    def __init__(self, store: Store, begin: str, patience: float) -> None:
        self._store, self._begin, self._deadline = store, begin, time.monotonic() + patience
        self._db: Connection | None = None

    def __enter__(self) -> sqlite3.Connection:
        pause = 0.0002
        while True:
            try:
                begin_use(self)
                self._db = self._store._connection()
                self._db.execute(self._begin).fetchall()
                # Another release may have upgraded the file since it was opened.
                self._store._version(self._db)
                return self._db
            except BaseException as error:
                try:
                    self._release()
                finally:
                    self._release()
                if not _is_busy(error):
                    self._translate(error)
                    raise
                if time.monotonic() >= self._deadline:
                    raise Locked(self._store._message(error)) from error
            time.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)

    def _finish(self, error: BaseException | None) -> None:
        try:
            if error is None and self._db is not None and self._db.in_transaction:
                self._db.execute("COMMIT")
        except sqlite3.Error as failure:
            error = failure
        self._translate(error)

    def _release(self) -> None:
        try:
            if self._db is not None and self._db.pid:
                self._db.rollback()
                self._db = None
        finally:
            end_use(self)

    def _translate(self, error: BaseException | None) -> None:
        if isinstance(error, sqlite3.Error | OSError):
            raise self._store._error(error) from error


class Store:
    """A versioned database, private to the user, that threads and processes may share."""

    _KIND: ClassVar[str]
    _APPLICATION_ID: ClassVar[int]
    _SYNCHRONOUS: ClassVar[str]
    _CONNECTION: ClassVar[type[Connection]] = Connection
    _JOURNAL_MODE: ClassVar[str | None] = None
    _SCHEMA: ClassVar[str]
    _MIGRATIONS: ClassVar[tuple[str, ...]]
    """The statements that upgrade the schema, one version at a time, starting with version 2."""

    def __init__(self, path: str | os.PathLike[str], patience: float = PATIENCE) -> None:
        self.path = os.path.abspath(os.path.expanduser(path))
        """The absolute path of the file."""
        self._threads = threading.local()
        if os.path.isdir(self.path):
            raise self._error("it is a directory. Give the path of a file")
        with self._transaction(write=False, patience=patience) as db:
            is_current = self._version(db) == self._newest
            (mode,) = db.execute("PRAGMA journal_mode").fetchone()
        if not is_current:
            with self._transaction(write=True, patience=patience) as db:
                self._migrate(db)
        if self._JOURNAL_MODE not in (None, mode):
            with _Transaction(self, f"PRAGMA journal_mode = {self._JOURNAL_MODE}", patience):
                pass  # That statement cannot run in a transaction, so it replaces `BEGIN`.

    def close(self) -> None:
        """Close this thread's connection, as a `with` block does. A later call reopens it."""
        # Close the connection explicitly. Its statement cache refers back to it, so otherwise it
        # would stay open until the next garbage collection.
        if (db := self._threads.__dict__.pop("db", None)) is not None:
            db.release()
        self._threads.__dict__.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.path!r})"

    @property
    def _newest(self) -> int:
        return 1 + len(self._MIGRATIONS)

    def _version(self, db: sqlite3.Connection) -> int:
        """Return the file's version, or 0 if it is empty. Refuses a newer or a foreign file."""
        (application,) = db.execute("PRAGMA application_id").fetchone()
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if application == self._APPLICATION_ID and not 0 < version <= self._newest:
            raise self._error(f"its schema is version {version}, so upgrade paneproof")
        if application != self._APPLICATION_ID and (
            application or version or db.execute("SELECT 1 FROM sqlite_master").fetchone()
        ):
            raise self._error(f"it is a database, but no {self._KIND}, so choose another path")
        return int(version)

    def _migrate(self, db: sqlite3.Connection) -> None:
        self._refuse_damage(db)
        version = self._version(db)
        # A deleted store may have left the index of its log, and another process may be using that.
        if not version and os.path.exists(index := os.path.realpath(self.path) + "-shm"):
            os.unlink(index)
        for migration in self._MIGRATIONS[version - 1 :] if version else [self._SCHEMA]:
            for statement in migration.split(";"):
                db.execute(statement)
        db.execute(f"PRAGMA application_id = {self._APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {self._newest}")

    def _refuse_damage(self, db: sqlite3.Connection) -> None:
        (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise self._error(f"it is damaged: {verdict}")

    def _error(self, cause: object) -> StoreError:
        self.close()
        return StoreError(self._message(cause))

    def _message(self, cause: object) -> str:
        return f"Cannot use the {self._KIND} {self.path!r}: {cause}."

    def _connection(self) -> Connection:
        db: Connection | None = getattr(self._threads, "db", None)
        if db is None or db.pid != os.getpid():
            os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
            if not os.path.exists(self.path):
                os.close(os.open(os.path.realpath(self.path), os.O_CREAT, 0o600))
            db = self._CONNECTION(self.path)
            db.prepare()
            db.execute(f"PRAGMA synchronous = {self._SYNCHRONOUS}")
            db.execute("PRAGMA fullfsync = ON")
            self._threads.db = db
        db.prepare()
        return db

    def _transaction(self, *, write: bool, patience: float | None = None) -> _Transaction:
        begin = "BEGIN EXCLUSIVE" if write else "BEGIN"
        return _Transaction(self, begin, PATIENCE if patience is None else patience)
