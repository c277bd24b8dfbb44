"""Key following: statuses that show where a terminal is now, whatever key it was started with.

The rule is in the Rust core. This module stores its results, and resolves posts when they are read.
"""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections.abc import Iterable
from typing import Any, Literal

import attrs

from paneproof import _native
from paneproof._errors import InvalidInput
from paneproof._log import log
from paneproof._pin import Path
from paneproof._stores.store import Store
from paneproof._terminal import Move, Terminal

MOST_DATA = 1 << 20
"""Bytes of JSON in one status."""
MOST_UNCLAIMED = 10_000
"""Statuses kept under keys that no terminal claims."""
UNCLAIMED_SECONDS = 7 * 24 * 3600
PRUNE_EVERY = 64

_GENERATION = "SELECT coalesce(max(number), 0) FROM generation"
_UNCLAIMED = """NOT EXISTS (
    SELECT 1 FROM terminals WHERE source = posts.key OR target = posts.key OR shown = posts.key
)"""

# The posts that show under :key, best first. A hook post goes where its key's alias points. So
# does an osc post, unless a terminal is shown under that key, since then it is that terminal's.
_SHOWING = """
    WITH routes (key, target, is_alias) AS (
        SELECT source, target, 1 FROM terminals WHERE target = :key
        UNION ALL
        SELECT :key, coalesce((SELECT max(target) FROM terminals WHERE source = :key), :key), 0
    )
    SELECT posts.id, data, origin, posted_at FROM routes JOIN posts USING (key)
    WHERE :key = CASE
        WHEN origin = 'osc' AND EXISTS (
            SELECT 1 FROM terminals WHERE connected
            AND (target = posts.key OR shown = posts.key AND target IS NULL)
        ) THEN posts.key ELSE routes.target END
    ORDER BY
        origin = 'hook' DESC,
        origin = 'hook' AND EXISTS (
            SELECT 1 FROM terminals WHERE connected AND source = posts.key
        ) DESC,
        origin = 'hook' AND is_alias DESC,
        posts.id DESC
"""


@attrs.frozen
class Status:
    """What was posted, by what, and when by the wall clock."""

    data: Any
    origin: Literal["hook", "osc"]
    posted_at: float


class Follower(Store):
    """Aliases and statuses, in a SQLite file that one host shares with its hooks."""

    _KIND = "follower store"
    _APPLICATION_ID = int.from_bytes(b"ppFW")
    _SYNCHRONOUS = "NORMAL"
    _MIGRATIONS = ()
    _SCHEMA = """
        CREATE TABLE terminals (
            id TEXT PRIMARY KEY, exported TEXT, shown TEXT, connected INTEGER NOT NULL,
            source TEXT, target TEXT, places_left TEXT NOT NULL
        );
        CREATE INDEX terminals_by_source ON terminals (source);
        CREATE INDEX terminals_by_target ON terminals (target);
        CREATE INDEX terminals_by_shown ON terminals (shown);
        CREATE TABLE posts (
            id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, origin TEXT NOT NULL,
            data TEXT NOT NULL, posted_at REAL NOT NULL, UNIQUE (key, origin)
        );
        CREATE TABLE generation (number INTEGER NOT NULL);
        INSERT INTO generation VALUES (0)
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._loaded: tuple[int, _native.Aliases] | None = None
        # An inventory that changes nothing while the terminals are at this generation.
        self._settled: tuple[int, _native.Inventory] | None = None
        self._file = os.fsencode(self.path)
        self._stamped: tuple[object, int] = None, 0

    def sync(self, terminals: Iterable[Terminal]) -> tuple[Move, ...]:
        """Take the whole inventory, and apply every move that follows from it at once.

        A terminal that is missing has exited. Writes nothing when nothing has changed.
        """
        terminals, settled = tuple(terminals), self._settled
        if settled and settled[1].equals(terminals) and settled[0] == self._generation():
            return ()
        if not all(isinstance(terminal, Terminal) for terminal in terminals):
            raise TypeError("an inventory holds Terminal objects only")
        inventory = _native.Inventory(terminals)
        with self._transaction(write=False) as db:
            generation, aliases = self._aliases(db)
        plan = aliases.plan(inventory)
        moves: tuple[Move, ...] = ()
        if any(plan.values()):
            with self._transaction(write=True) as db:
                latest, aliases = self._aliases(db)
                moves = _apply(db, plan if latest == generation else aliases.plan(inventory))
            generation = latest + 1
        self._settled = generation, inventory
        return moves

    def post(self, key: str, data: Any, *, origin: Literal["hook", "osc"] = "hook") -> None:
        """Store a status under the key that the poster knows. `data` is anything JSON can hold."""
        _native.check_name("key", key)
        if origin not in ("hook", "osc"):
            raise InvalidInput(f"{origin!r} is no origin; use 'hook' or 'osc'")
        try:
            text = json.dumps(data, separators=(",", ":"), allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInput(f"the status cannot be stored as JSON: {error}") from error
        if len(text) > MOST_DATA:
            raise InvalidInput(f"the status is {len(text)} bytes, past the limit of {MOST_DATA}")
        with self._transaction(write=True) as db:
            statement = "REPLACE INTO posts (key, origin, data, posted_at) VALUES (?, ?, ?, ?)"
            number = db.execute(statement, (key, origin, text, time.time())).lastrowid or 0
            if number % PRUNE_EVERY == 0:
                _prune(db)

    def status(self, key: str) -> Status | None:
        """The status that shows under `key` now. A hook's outranks an osc's."""
        with self._transaction(write=False) as db:
            row = db.execute(_SHOWING + "LIMIT 1", {"key": key}).fetchone()
        return None if row is None else Status(self._decode(row[1]), row[2], row[3])

    def clear(self, key: str) -> None:
        """Delete every post that shows under `key`. Aliases stay."""
        with self._transaction(write=True) as db:
            db.execute(f"DELETE FROM posts WHERE id IN (SELECT id FROM ({_SHOWING}))", {"key": key})

    def resolve(self, key: str) -> str:
        """Where posts to `key` show: one hop, or `key` itself."""
        with self._transaction(write=False) as db:
            query = "SELECT coalesce(max(target), :key) FROM terminals WHERE source = :key"
            return str(db.execute(query, {"key": key}).fetchone()[0])

    def transfer(self, terminal: str, key: str) -> Move | None:
        """Show a terminal's status under `key` now, ahead of the inventories.

        It holds while they still show the place that the terminal left. Refused if the terminal
        is unknown, or another exports either key. `None` if it was there already.
        """
        with self._transaction(write=True) as db:
            moves = _apply(db, self._aliases(db)[1].transfer(terminal, key))
        return moves[0] if moves else None

    def explain(self, terminal: str) -> str:
        """Why a terminal did or did not move at the last sync, in one sentence."""
        with self._transaction(write=False) as db:
            return self._aliases(db)[1].explain(terminal)

    def _generation(self) -> int:
        """One `stat` while the file is untouched, where SQLite would make nine system calls."""
        stamp, stamped = _native.stamp(self._file), self._stamped
        if stamp is None or stamp != stamped[0]:
            with self._transaction(write=False) as db:
                stamped = self._stamped = stamp, db.execute(_GENERATION).fetchone()[0]
        return stamped[1]

    def _decode(self, text: str) -> Any:
        try:
            return json.loads(text)
        except ValueError as error:
            raise self._error(f"it is damaged: {error}") from error

    def _aliases(self, db: sqlite3.Connection) -> tuple[int, _native.Aliases]:
        (generation,) = db.execute(_GENERATION).fetchone()
        loaded = self._loaded
        if loaded is None or loaded[0] != generation:
            rows = map(dict, db.execute("SELECT * FROM terminals ORDER BY id"))
            records: list[Any] = [
                row
                | {
                    "connected": bool(row["connected"]),
                    "places_left": self._decode(row["places_left"] or "[]"),
                }
                for row in rows
            ]
            loaded = self._loaded = generation, _native.Aliases(records)
        return loaded


def _apply(db: sqlite3.Connection, plan: _native._Plan) -> tuple[Move, ...]:
    db.executemany(
        "REPLACE INTO terminals"
        " VALUES (:id, :exported, :shown, :connected, :source, :target, :places_left)",
        [
            {**row, "places_left": json.dumps(row["places_left"]) if row["places_left"] else ""}
            for row in plan["stored"]
        ],
    )
    db.executemany("DELETE FROM terminals WHERE id = ?", [(each,) for each in plan["exited"]])
    db.executemany("DELETE FROM posts WHERE key = :key AND origin = :origin", plan["cleared"])
    db.execute("UPDATE generation SET number = number + 1")
    _prune(db)
    for move in plan["moves"]:
        log.info("%s %r: %r to %r", *attrs.astuple(move))
    return tuple(plan["moves"])


def _prune(db: sqlite3.Connection) -> None:
    db.execute(
        f"""DELETE FROM posts WHERE {_UNCLAIMED} AND (posted_at < ? OR id <= (
            SELECT id FROM posts WHERE {_UNCLAIMED} ORDER BY id DESC LIMIT 1 OFFSET ?
        ))""",
        (time.time() - UNCLAIMED_SECONDS, MOST_UNCLAIMED),
    )
