"""Key following: statuses that show where a terminal is now, whatever key it was started with.

The rule is in the Rust core. This module stores its results, and resolves posts when they are read.
"""

from __future__ import annotations

import inspect
import json
import math
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeVar

import attrs

from paneproof import _native
from paneproof._backend import steps
from paneproof._backend.interface import Route, Settings
from paneproof._backend.local import Local
from paneproof._backend.waiting import Deadline, Sleep, Waiting, drive, file_watch, work
from paneproof._stores import posts
from paneproof._stores.connection import begin_use, end_use
from paneproof._stores.log_lock import LogLockingConnection
from paneproof._stores.store import Locked
from paneproof._values.checks import checked, conform, unchecked
from paneproof._values.errors import (
    Error,
    InvalidInput,
    ProofUnavailable,
    Refused,
    StoreError,
    WaitTimeout,
)
from paneproof._values.log import log
from paneproof._values.mistakes import wrong_type
from paneproof._values.pin import Pane, Path, Pin, PinLike, as_pin
from paneproof._values.terminal import Move, Terminal

MOST_DATA = 1 << 20
"""Bytes of JSON in one status."""
_PRUNE_SECONDS = 3600.0
"""Seconds by which old posts may outlast their expiry. Pruning reads every post, so it is rare."""

_PROOF_EVERY = 0.25
"""Seconds between a wait's proofs of its pin."""
_T = TypeVar("_T")

_GENERATION = "SELECT coalesce(max(number), 0) FROM generation"

# The posts that show under :key, best first. A hook post shows under the target of its key's alias.
# So does an osc post, unless a terminal is shown under the post's key. In that case the post
# belongs to that terminal.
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
    """A status that was posted to a `Follower`.

    Attributes:
        data: What was posted.
        origin: `hook` if a program in the terminal posted it, as an agent's hooks do. `osc` if your
            application posted it about the terminal. See `Follower.post`.
        posted_at: When it was stored, by `time.time()`.
    """

    data: Any
    origin: Literal["hook", "osc"]
    posted_at: float


@checked
class Follower(posts.Posts):
    """A store of statuses that follow their terminals from one key to another.

    A hook posts under the key that its terminal was started with, even after your application has
    moved that terminal to another key. Give `sync` all your terminals regularly. The follower then
    keeps an *alias* from the old key to the new one, and `status` finds the post under the new key.

    Your application and its hooks share the file, which must be on a local disk.

    Args:
        path: The SQLite file, which is created if it does not exist.

    Raises:
        StoreError: The file is damaged, comes from a newer release, or belongs to another program.
            Any method may raise this.

    Examples:
        >>> print(pp.Follower("other.db").status("A"))
        None
    """

    _CONNECTION = LogLockingConnection

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._transaction(write=False):
            pass  # The write-ahead log may be new, and this use locks it.
        # The terminals as they were at one generation. Only a write transaction may change them.
        self._loaded: tuple[int, _native.Aliases] | None = None
        self._file = os.fsencode(self.path)
        self._stamped: tuple[object, int] = None, 0
        self._pruned_until = -math.inf

    @unchecked
    def sync(self, terminals: Iterable[Terminal]) -> tuple[Move, ...]:
        """Update the aliases from the current list of terminals, all in one step.

        Nothing is written if nothing has changed, so you can call this on every tick.

        Args:
            terminals: All the terminals, as from `Snapshot.terminals`. One that is missing counts
                as having exited.

        Returns:
            The moves that this call has made.

        Raises:
            InvalidInput: Two terminals have the same id.

        Examples:
            >>> follower.sync([pp.Terminal("pty1", exported="A", shown="B")])
            (Move(kind='transfer', terminal='pty1', source='A', target='B'),)
        """
        try:
            terminals, loaded = tuple(terminals), self._loaded
            if loaded and loaded[1].is_synced(terminals) and loaded[0] == self._generation():
                return ()
            return self._change(lambda aliases: aliases.sync(terminals))
        except TypeError as error:
            failure = error
        _check_terminals(terminals)
        raise failure

    def post(
        self,
        key: str,
        data: Any,
        *,
        origin: Literal["hook", "osc"] = "hook",
        at: float | None = None,
        timeout: float | None = None,
    ) -> None:
        """Store a status under `key`. It replaces the previous one of the same origin.

        There are two origins, because two kinds of poster know a terminal by different keys.

        - A `hook` post comes from a program inside the terminal, such as an agent's hook. It knows
          only the key in its environment, so the post follows the terminal that exports that key.
        - An `osc` post comes from your application, which knows the key under which it shows the
          terminal. The name is that of the OSC escape sequences with which a program sets its title
          or reports progress. paneproof never reads those, and never makes such a post itself.

        Args:
            key: The key that the poster knows.
            data: Anything that JSON can hold, up to 1 MiB.
            origin: `hook` if `key` is the terminal's exported key, or `osc` if it is its shown key.
            at: When the status became true, by `time.time()`. It never replaces a later status.
            timeout: The most seconds to wait while others have the file locked. The default is 30.

        Raises:
            InvalidInput: `data` is not JSON, or is too large.
            StoreError: The file stayed locked.

        Examples:
            >>> follower.post("A", "idle", at=20)
            >>> follower.post("A", "working", at=10)
            >>> follower.status("A").data
            'idle'
        """
        if at is not None and not math.isfinite(at):
            raise InvalidInput(f"at must be a time from time.time(), not {at}.")
        patience = None if timeout is None else _native.seconds("timeout", timeout)
        _native.check_name("key", key)
        try:
            text = json.dumps(data, separators=(",", ":"), allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInput(f"data cannot be stored as JSON: {error}.") from error
        if len(text) > MOST_DATA:
            raise InvalidInput(f"data is {len(text)} bytes of JSON, past the limit of {MOST_DATA}.")
        with self._transaction(write=True, patience=patience) as db:
            posts.write(db, key, origin, text, at)

    def status(self, key: str) -> Status | None:
        """Return the status that shows under `key` now, or `None` if there is none.

        A `hook` post takes precedence over an `osc` post.

        Examples:
            >>> _ = follower.sync([pp.Terminal("pty1", exported="A", shown="B")])
            >>> follower.post("A", "idle")
            >>> follower.status("B").data, follower.status("A")
            ('idle', None)
        """
        with self._transaction(write=False) as db:
            return self._status(db, key)

    def _status(self, db: sqlite3.Connection, key: str) -> Status | None:
        row = db.execute(_SHOWING + "LIMIT 1", {"key": key}).fetchone()
        return None if row is None else Status(self._decode(row[1]), row[2], row[3])

    def wait(
        self,
        key: str,
        until: Callable[[Status], object] = lambda status: True,
        timeout: float | None = 30.0,
        *,
        state: str | Sequence[str] | None = None,
        since: float | None = None,
        pin: PinLike | None = None,
        through: Route | None = None,
    ) -> Status:
        """Wait until a matching status shows under `key`, and return it.

        The wait sleeps until the store changes.

        Args:
            key: The key.
            until: A function that is given a status, and returns true to accept it.
            timeout: The most seconds to wait, or `None` for no limit.
            state: The value that the status must have in `data["state"]`, or several values.
            since: A `time.time()`. Statuses that were posted earlier are ignored.
            pin: The pane that is expected to post. The wait ends if its process does.
            through: The `Tmux` that reaches `pin`, if it is on another host.

        Raises:
            WaitTimeout: No such status showed in time.
            NotLive: The process of `pin` ended first.

        Notes:
            Only the latest post is kept, so a state that passes quickly may never be seen.

        Examples:
            >>> follower.post("A", {"state": "idle"})
            >>> follower.wait("A", state=["idle", "needs_input"]).origin
            'hook'
        """
        return drive(self._wait(key, until, timeout, state, since, pin, through))

    def _wait(
        self,
        key: str,
        until: Callable[[Status], object],
        timeout: float | None,
        state: str | Sequence[str] | None,
        since: float | None,
        pin: PinLike | None,
        through: Route | None,
    ) -> Waiting[Status]:
        if inspect.iscoroutinefunction(until):
            raise TypeError("Follower.wait(): until must be a plain function, not an async one.")
        deadline, states = Deadline(timeout), [state] if isinstance(state, str) else state
        pin, last = None if pin is None else as_pin(pin), None

        def check() -> Status | None:
            nonlocal last
            # Prove first, so that a status which the occupant posted as it ended still counts.
            end = None if pin is None else _end_of(pin, through)
            with suppress(Locked), self._transaction(write=True, patience=deadline.left()) as db:
                last = self._status(db, key)
            if last is not None and (since is None or last.posted_at >= since):
                has_state = isinstance(last.data, dict) and last.data.get("state") in (states or ())
                if (has_state or not states) and until(last):
                    return last
            if end is not None:
                raise end
            return None

        if found := (yield from self._await(check, deadline, _PROOF_EVERY if pin else math.inf)):
            return found
        seen = "none" if last is None else repr(last.data)[:300]
        raise WaitTimeout(deadline.missed(f"a status of {key!r}; the last was {seen}"))

    def _await(
        self, check: Callable[[], _T | None], deadline: Deadline, every: float = math.inf
    ) -> Waiting[_T | None]:
        """Call `check` now and whenever the file changes, until it finds something or time is up.

        `check` must take the write lock, since a commit becomes visible only after its last write
        to the log.
        """
        log_path = os.path.realpath(self.path) + "-wal"
        with file_watch() as watch:
            while True:
                watch.arm([log_path])
                if (found := (yield from work(check))) is not None or not deadline.left():
                    return found
                yield Sleep(min(deadline.left(), every), watch)

    def _expect(self, prompt: str, key: str, timeout: float, pin: str | None = None) -> int:
        with self._transaction(write=True, patience=timeout) as db:
            return posts.expect(db, prompt, key, timeout, pin)

    def _withdraw(self, delivery: int) -> None:
        with suppress(StoreError), self._transaction(write=True, patience=1.0) as db:
            db.execute("DELETE FROM deliveries WHERE id = ?", (delivery,))

    def _is_reported(self, delivery: int, timeout: float) -> bool:
        """Return whether a hook reports the prompt in time.

        The prompt has already been sent, so errors of the store are ignored.
        """
        deadline = Deadline(timeout)

        def check() -> object:
            with (
                suppress(StoreError),
                self._transaction(write=True, patience=deadline.left()) as db,
            ):
                query = "SELECT 1 FROM deliveries WHERE id = ? AND is_reported"
                return db.execute(query, (delivery,)).fetchone()
            return None

        return drive(self._await(check, deadline)) is not None

    def _reported_instead(self, delivery: int) -> str | None:
        """Return the other text that the pane's hook reported during this delivery, if any."""
        with suppress(StoreError), self._transaction(write=False, patience=1.0) as db:
            for (other,) in db.execute("SELECT other FROM deliveries WHERE id = ?", (delivery,)):
                return None if other is None else str(other)
        return None

    def _last_hook(self) -> float | None:
        with self._transaction(write=False) as db:
            (when,) = db.execute("SELECT max(seen_at) FROM sessions").fetchone()
        return None if when is None else float(when)

    def clear(self, key: str) -> None:
        """Delete every status that shows under `key`. Aliases stay as they are.

        Examples:
            >>> follower.post("A", "idle")
            >>> follower.clear("A")
            >>> print(follower.status("A"))
            None
        """
        with self._transaction(write=True) as db:
            db.execute(f"DELETE FROM posts WHERE id IN (SELECT id FROM ({_SHOWING}))", {"key": key})

    def resolve(self, key: str) -> str:
        """Return the key under which posts to `key` show: its alias's target, or else `key` itself.

        Only one alias is followed, never a chain of them.

        Examples:
            >>> _ = follower.sync([pp.Terminal("pty1", exported="A", shown="B")])
            >>> follower.resolve("A")
            'B'
        """
        with self._transaction(write=False) as db:
            query = "SELECT coalesce(max(target), :key) FROM terminals WHERE source = :key"
            return str(db.execute(query, {"key": key}).fetchone()[0])

    def transfer(self, terminal: str, key: str) -> Move | None:
        """Move a terminal's status to `key` now, before `sync` is told of the move.

        Use this when your application has moved a terminal, and its list of terminals lags behind.
        A `sync` that still shows the terminal under its previous key does not move the status back.
        Once a `sync` shows it under `key`, or under a new key, the list decides again.

        Args:
            terminal: The `id` of a `Terminal` that `sync` was given. A pane id alone is not one.
            key: The key under which its status is to show.

        Returns:
            The move, or `None` if the status showed there already.

        Raises:
            Refused: The terminal is unknown, or another terminal exports the old or the new key.

        Examples:
            >>> _ = follower.sync([pp.Terminal("pty1", exported="A", shown="B")])
            >>> follower.transfer("pty1", "C").target
            'C'
        """
        try:
            moves = self._change(lambda aliases: aliases.transfer(terminal, key))
        except Refused as error:
            with self._transaction(write=False) as db:
                raise Refused(_with_advice_on_id(db, terminal, str(error)), error.code) from None
        return moves[0] if moves else None

    def explain(self, terminal: str) -> str:
        """Return a sentence that says why a terminal did or did not move at the last `sync`.

        Args:
            terminal: The `id` of a `Terminal` that `sync` was given. A pane id alone is not one.

        Examples:
            >>> _ = follower.sync([pp.Terminal("pty1", exported="A", shown="B")])
            >>> "B" in follower.explain("pty1")
            True
        """
        with self._transaction(write=True) as db:
            self._loaded = loaded = self._aliases(db)
            return _with_advice_on_id(db, terminal, loaded[1].explain(terminal))

    def _generation(self) -> int | None:
        """Return the number of changes to the terminals, or `None` if that needs a transaction.

        This usually costs one `stat`, because posts go to the write-ahead log, and only `_change`
        touches the file itself.
        """
        stamp, stamped = _native.stamp(self._file), self._stamped
        if stamp is not None:
            if stamp == stamped[0]:
                return stamped[1]
            # The lock shows that whoever touched the file has finished.
            with suppress(Locked), self._transaction(write=True, patience=0) as db:
                self._stamped = stamped = stamp, db.execute(_GENERATION).fetchone()[0]
                return stamped[1]
        use = object()
        try:
            begin_use(use)
            return int(self._connection().execute(_GENERATION).fetchall()[0][0])
        except (sqlite3.Error, OSError):
            return None
        finally:
            end_use(use)

    def _change(self, decide: Callable[[_native.Aliases], _native._Plan]) -> tuple[Move, ...]:
        """Apply a change to the terminals in memory, and store the records that it changed."""
        with self._transaction(write=True) as db:
            generation, aliases = self._aliases(db)
            # If anything fails before the commit, memory is ahead of the file and must be dropped.
            self._loaded = None
            plan = decide(aliases)
            if any(plan.values()):
                os.utime(self._file)
                _store(db, plan)
                generation += 1
                until = time.time() - posts.UNCLAIMED_SECONDS
                if until > self._pruned_until + _PRUNE_SECONDS:
                    self._pruned_until = until
                    posts.prune(db)
        self._loaded = generation, aliases
        for move in plan["moves"]:
            log.info("%s %r: %r to %r", move.kind, move.terminal, move.source, move.target)
        return tuple(plan["moves"])

    def _decode(self, text: str) -> Any:
        try:
            return json.loads(text)
        except ValueError as error:
            raise self._error(f"it is damaged: {error}") from error

    def _aliases(self, db: sqlite3.Connection) -> tuple[int, _native.Aliases]:
        (generation,) = db.execute(_GENERATION).fetchone()
        loaded = self._loaded
        if loaded is None or loaded[0] != generation:
            rows = map(dict, db.execute("SELECT * FROM terminals"))
            records: list[Any] = [
                row
                | {
                    "connected": bool(row["connected"]),
                    "places_left": self._decode(row["places_left"] or "[]"),
                }
                for row in rows
            ]
            loaded = generation, _native.Aliases(records)
        return loaded


def _with_advice_on_id(db: sqlite3.Connection, terminal: str, message: str) -> str:
    """Return `message`, which also says where to get an id if `terminal` is not a known one."""
    if db.execute("SELECT 1 FROM terminals WHERE id = ?", (terminal,)).fetchone():
        return message
    return (
        f"{message.removesuffix('.')}. Give the id of a Terminal that sync was given. Those from "
        "Snapshot.terminals have the form SERVER:%3, so a pane id alone is not one."
    )


def _check_terminals(terminals: object) -> None:
    """Raise an error that says what is wrong with the argument of `sync`, if anything is."""
    subject = "Follower.sync(): terminals"
    if isinstance(terminals, tuple) and terminals and isinstance(terminals[0], Pane):
        advice = "Pass snapshot.terminals(exported=..., shown=...), which makes one for each pane."
        raise wrong_type(f"{subject}[0]", "a paneproof.Terminal", terminals[0], advice)
    for index, terminal in enumerate(conform(terminals, Iterable[Terminal], subject)):
        for name, hint in Terminal.__annotations__.items():
            conform(getattr(terminal, name), hint, f"{subject}[{index}].{name}")


def _end_of(pin: Pin, through: Route | None) -> Error | None:
    """Return the error for an occupant that is proven gone or changed, or else `None`."""
    backend = through._backend if through else Local(pin.socket_path, None, Settings())
    try:
        backend.run(steps.require_live, pin, None, None)
    except Error as error:
        return None if isinstance(error, ProofUnavailable) else error
    return None


def _store(db: sqlite3.Connection, plan: _native._Plan) -> None:
    for row in plan["stored"]:
        db.execute(
            "REPLACE INTO terminals"
            " VALUES (:id, :exported, :shown, :connected, :source, :target, :places_left)",
            {**row, "places_left": json.dumps(row["places_left"]) if row["places_left"] else ""},
        )
    for terminal in plan["exited"]:
        db.execute("DELETE FROM terminals WHERE id = ?", (terminal,))
    for post in plan["cleared"]:
        db.execute("DELETE FROM posts WHERE key = :key AND origin = :origin", post)
    db.execute("UPDATE generation SET number = number + 1")
