"""Key following: statuses that show where a terminal is now, whatever key it was started with.

The rule is in the Rust core. This module stores its results, and resolves posts when they are read.
"""

from __future__ import annotations

import json
import math
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal

import attrs

from paneproof import _native
from paneproof._errors import InvalidInput, StoreError, WaitTimeout
from paneproof._log import log
from paneproof._pin import Path
from paneproof._stores import posts
from paneproof._stores.posts import MOST_UNCLAIMED, PRUNE_EVERY, UNCLAIMED_SECONDS
from paneproof._stores.store import Locked
from paneproof._terminal import Move, Terminal
from paneproof._waits import seconds

MOST_DATA = 1 << 20
"""Bytes of JSON in one status."""
_LONGEST_UNREAD = 1.0
"""Seconds for which an unchanged sync goes on without a look at a file that others keep locked."""

_GENERATION = "SELECT coalesce(max(number), 0) FROM generation"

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


def in_state(states: Sequence[str]) -> Callable[[Status], bool]:
    """Accepts a hook's status with one of `states`, or with none any status."""
    return lambda it: not states or (isinstance(it.data, dict) and it.data.get("state") in states)


class Follower(posts.Posts):
    """Aliases and statuses, in a SQLite file that one host shares with its hooks.

    Refuses, with `StoreError`, a file that is damaged, of a newer schema or another program's.

    >>> print(pp.Follower("other.db").status("A"))
    None
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._loaded: tuple[int, _native.Aliases] | None = None
        # An inventory that changes nothing while the terminals are at this generation.
        self._settled: tuple[int, _native.Inventory] | None = None
        self._file = os.fsencode(self.path)
        self._stamped: tuple[object, int] = None, 0
        self._read_at = -math.inf

    def sync(self, terminals: Iterable[Terminal]) -> tuple[Move, ...]:
        """Take the whole inventory, and apply every move that follows from it at once.

        A terminal that is missing has exited. Writes nothing when nothing has changed.

        Refuses an id that comes twice, and an id or key that is too long.

        >>> follower.sync([pp.Terminal("pty1", exported="A", shown="B")])
        (Move(kind='transfer', terminal='pty1', source='A', target='B'),)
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

    def post(
        self,
        key: str,
        data: Any,
        *,
        origin: Literal["hook", "osc"] = "hook",
        at: float | None = None,
        timeout: float | None = None,
    ) -> None:
        """Store a status under the key that the poster knows. `data` is anything JSON can hold.

        `at` is when it became true, by `time.time()`, and it never replaces a post from later.
        Raises `StoreError` if others keep the file locked for `timeout` seconds, by default 30.

        A `hook` post belongs to the terminal that exports the key, and an `osc` post to the one
        that is shown under it. Refuses data that is not JSON or is too large.

        >>> follower.post("A", "idle", at=20)
        >>> follower.post("A", "working", at=10)
        >>> follower.status("A").data
        'idle'
        """
        if at is not None and not math.isfinite(at):
            raise InvalidInput(f"at must be a time in seconds, not {at}")
        patience = None if timeout is None else seconds("timeout", timeout)
        _native.check_name("key", key)
        if origin not in ("hook", "osc"):
            raise InvalidInput(f"{origin!r} is no origin; use 'hook' or 'osc'")
        try:
            text = json.dumps(data, separators=(",", ":"), allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInput(f"the status cannot be stored as JSON: {error}") from error
        if len(text) > MOST_DATA:
            raise InvalidInput(f"the status is {len(text)} bytes, past the limit of {MOST_DATA}")
        with self._transaction(write=True, patience=patience) as db:
            number = posts.write(db, key, origin, text, at)
            if number and number % PRUNE_EVERY == 0:
                posts.prune(db, MOST_UNCLAIMED, UNCLAIMED_SECONDS)

    def status(self, key: str) -> Status | None:
        """The status that shows under `key` now. A hook's outranks an osc's.

        It refuses nothing.

        >>> _ = follower.sync([pp.Terminal("pty1", exported="A", shown="B")])
        >>> follower.post("A", "idle")
        >>> follower.status("B").data, follower.status("A")
        ('idle', None)
        """
        return self._status(key, None)

    def _status(self, key: str, patience: float | None) -> Status | None:
        with self._transaction(write=False, patience=patience) as db:
            row = db.execute(_SHOWING + "LIMIT 1", {"key": key}).fetchone()
        return None if row is None else Status(self._decode(row[1]), row[2], row[3])

    def wait(
        self,
        key: str,
        until: Callable[[Status], object] = lambda status: True,
        timeout: float | None = 30.0,
    ) -> Status:
        """The status under `key`, once `until` accepts it. It sleeps until the store changes.

        Only the latest post is kept, so a state that passes quickly may never be seen. Raises
        `WaitTimeout` at the deadline.

        Refuses a negative `timeout`.

        >>> follower.post("A", {"state": "idle"})
        >>> follower.wait("A", lambda status: status.data["state"] == "idle").origin
        'hook'
        """
        status = None
        for left in self._changes(seconds("timeout", timeout)):
            with suppress(Locked):
                status = self._status(key, left)
            if status is not None and until(status):
                return status
        last = "none" if status is None else repr(status.data)[:300]
        raise WaitTimeout(
            f"waited {timeout:g} s in vain for a status of {key!r}; the last was {last}"
        )

    def _changes(self, timeout: float) -> Iterator[float]:
        """Yields the seconds left: at once, and whenever the file may have changed."""
        deadline, own = time.monotonic() + timeout, self._threads
        # It is kept, because closing one takes the kernel some milliseconds.
        if getattr(own, "watcher", None) != os.getpid():
            own.watch, own.watcher = _native.FileWatch(self.path), os.getpid()
        watch = own.watch
        yield timeout
        while (left := deadline - time.monotonic()) > 0:
            watch.sleep(left)
            yield max(0.0, deadline - time.monotonic())

    def _expect(self, prompt: str, key: str, timeout: float, pin: str | None = None) -> int:
        with self._transaction(write=True, patience=timeout) as db:
            return posts.expect(db, prompt, key, timeout, pin)

    def _withdraw(self, delivery: int) -> None:
        with suppress(StoreError), self._transaction(write=True, patience=1.0) as db:
            db.execute("DELETE FROM deliveries WHERE id = ?", (delivery,))

    def _is_reported(self, delivery: int, timeout: float) -> bool:
        """Whether a hook reports the prompt in time. The prompt is out, so nothing here fails."""
        for left in self._changes(timeout):
            with suppress(StoreError), self._transaction(write=False, patience=left) as db:
                query = "SELECT 1 FROM deliveries WHERE id = ? AND is_reported"
                if db.execute(query, (delivery,)).fetchone():
                    return True
        return False

    def _reported_instead(self, delivery: int) -> str | None:
        """The text that the pane's hook gave while this prompt was awaited, if it gave one."""
        with suppress(StoreError), self._transaction(write=False, patience=1.0) as db:
            for (other,) in db.execute("SELECT other FROM deliveries WHERE id = ?", (delivery,)):
                return None if other is None else str(other)
        return None

    def _last_hook(self) -> float | None:
        with self._transaction(write=False) as db:
            (when,) = db.execute("SELECT max(seen_at) FROM sessions").fetchone()
        return None if when is None else float(when)

    def clear(self, key: str) -> None:
        """Delete every post that shows under `key`. Aliases stay.

        It refuses nothing.

        >>> follower.post("A", "idle")
        >>> follower.clear("A")
        >>> print(follower.status("A"))
        None
        """
        with self._transaction(write=True) as db:
            db.execute(f"DELETE FROM posts WHERE id IN (SELECT id FROM ({_SHOWING}))", {"key": key})

    def resolve(self, key: str) -> str:
        """Where posts to `key` show: one hop, or `key` itself.

        It refuses nothing.

        >>> _ = follower.sync([pp.Terminal("pty1", exported="A", shown="B")])
        >>> follower.resolve("A")
        'B'
        """
        with self._transaction(write=False) as db:
            query = "SELECT coalesce(max(target), :key) FROM terminals WHERE source = :key"
            return str(db.execute(query, {"key": key}).fetchone()[0])

    def transfer(self, terminal: str, key: str) -> Move | None:
        """Show a terminal's status under `key` now, ahead of the inventories.

        It holds while they still show the place that the terminal left. Refused if the terminal is
        unknown, or another exports either key. `None` if it was there already.

        >>> _ = follower.sync([pp.Terminal("pty1", exported="A", shown="B")])
        >>> follower.transfer("pty1", "C").target
        'C'
        """
        with self._transaction(write=True) as db:
            moves = _apply(db, self._aliases(db)[1].transfer(terminal, key))
        return moves[0] if moves else None

    def explain(self, terminal: str) -> str:
        """Why a terminal did or did not move at the last sync, in one sentence.

        It refuses nothing.

        >>> _ = follower.sync([pp.Terminal("pty1", exported="A", shown="B")])
        >>> "B" in follower.explain("pty1")
        True
        """
        with self._transaction(write=False) as db:
            return self._aliases(db)[1].explain(terminal)

    def _generation(self) -> int:
        """One `stat` while the file is untouched, where SQLite would make nine system calls."""
        stamp, stamped = _native.stamp(self._file), self._stamped
        if stamp is None or stamp != stamped[0]:
            # Hooks lock the file often, and change no alias. The next sync looks again.
            patience = 0 if time.monotonic() < self._read_at + _LONGEST_UNREAD else None
            with suppress(Locked), self._transaction(write=False, patience=patience) as db:
                stamped = self._stamped = stamp, db.execute(_GENERATION).fetchone()[0]
                self._read_at = time.monotonic()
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
    posts.prune(db, MOST_UNCLAIMED, UNCLAIMED_SECONDS)
    for move in plan["moves"]:
        log.info("%s %r: %r to %r", *attrs.astuple(move))
    return tuple(plan["moves"])
