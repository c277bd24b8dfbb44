"""Cleanup debt: stored duties to kill, which outlive a crash or an outage."""

from __future__ import annotations

import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import attrs

from paneproof import _native
from paneproof._errors import IdentityChanged, InvalidInput, Refused, log
from paneproof._outcome import Outcome, Report, outcome_from
from paneproof._pin import Path, Pin, PinLike, as_pin, as_pins
from paneproof._store import Store

_COLUMNS = "id, pin, witnesses, command, reap, reason, holder, socket, members"


@attrs.frozen
class Debt:
    """A stored duty to kill a pin.

    `reason` is why it last stayed. It is not `due` while the process that spawned its pane runs.
    `pin` is `None` if the record cannot be read.
    """

    id: int
    pin: Pin | None
    witnesses: tuple[Pin, ...]
    command: str | None
    reap: bool
    reason: str | None
    due: bool


@attrs.define
class _Entry:
    """A readable debt, with what only the ledger needs."""

    debt: Debt
    pin: Pin
    socket: str
    members: list[str]


def _read(row: Sequence[Any]) -> _Entry | Debt:
    number, text, witnesses, command, reap, reason, holder, socket, members = row
    try:
        pin, witnesses = Pin.parse(text), tuple(map(Pin.parse, witnesses.split()))
        due = holder is None or _native.has_ended(holder)
        members = [member for member in members.split() if not _native.has_ended(member)]
        debt = Debt(number, pin, witnesses, command, bool(reap), reason, due)
        return _Entry(debt, pin, os.fsdecode(socket), members)
    except (InvalidInput, TypeError, AttributeError):
        return Debt(number, None, (), None, bool(reap), "unreadable", True)


def _debts_for(db: sqlite3.Connection, pin: Pin) -> list[tuple[int, Pin, bool]]:
    """The id, pin and `begun` of each debt, full or partial, on the pane and pid of a full pin."""
    partial = Pin(pin.pane_id, pin.pid, None, pin.socket_path)
    places = [_native.pin_place(each, "") for each in (pin, partial)]
    rows = db.execute(f"SELECT begun, {_COLUMNS} FROM debts WHERE place IN (?, ?)", places)
    entries = [(_read(row), bool(begun)) for begun, *row in rows.fetchall()]
    return [(e.debt.id, e.pin, begun) for e, begun in entries if isinstance(e, _Entry)]


def _record(
    db: sqlite3.Connection,
    pin: Pin,
    socket: str,
    witnesses: Sequence[Pin],
    command: str | None,
    reap: bool,
    holder: str | None = None,
) -> _Entry:
    if len(witnesses) > _native.MOST_WITNESSES:
        raise InvalidInput(
            f"{len(witnesses)} witnesses is past the limit of {_native.MOST_WITNESSES}"
        )
    socket = pin.socket_path or socket
    place = _native.pin_place(pin, socket)
    # What could not be read back must not be accepted.
    texts = [str(Pin.parse(str(each))) for each in (pin, *witnesses)]
    terms = os.fsencode(socket), texts[0], " ".join(texts[1:]), command, reap, holder
    db.execute(
        "INSERT INTO debts (place, socket, pin, witnesses, command, reap, holder)"
        " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (place)"
        " DO UPDATE SET (socket, pin, witnesses, command, reap, holder) = (?, ?, ?, ?, ?, ?)",
        (place, *terms, *terms),
    )
    query = f"SELECT {_COLUMNS} FROM debts WHERE place = ?"
    entry = _read(db.execute(query, (place,)).fetchone())
    if isinstance(entry, Debt):
        raise sqlite3.DataError(f"debt {entry.id} is for the same pane, and cannot be read")
    return entry


def _add_members(db: sqlite3.Connection, number: int, members: Iterable[str]) -> None:
    (stored,) = db.execute("SELECT members FROM debts WHERE id = ?", (number,)).fetchone()
    merged = " ".join(dict.fromkeys([*stored.split(), *members]))
    db.execute("UPDATE debts SET members = ? WHERE id = ?", (merged, number))


class Ledger(Store):
    """The debts of one application, in a SQLite file that many processes may share.

    Raises `StoreError` for a file that is damaged, unwritable or of a newer schema, and then kills
    nothing and leaves the file as it is. The keyword arguments are those of `Tmux`, and apply to
    `replay` and `finalize`.
    """

    _KIND = "ledger"
    _APPLICATION_ID = int.from_bytes(b"ppLG")
    _VERSION = 1
    _SYNCHRONOUS = "EXTRA"
    _SCHEMA = """
        CREATE TABLE debts (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            place TEXT NOT NULL UNIQUE,
            socket BLOB NOT NULL,
            pin TEXT NOT NULL,
            witnesses TEXT NOT NULL,
            command TEXT,
            reap INTEGER NOT NULL,
            holder TEXT,
            members TEXT NOT NULL DEFAULT '',
            begun INTEGER NOT NULL DEFAULT 0,
            reason TEXT
        )
    """

    def __init__(
        self, path: Path, *, timeout: float = 5.0, transport: str = "auto", binary: Path = "tmux"
    ) -> None:
        self._settings = timeout, transport, binary
        super().__init__(path)
        self._check()

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), {"_settings": self._settings}

    def record(
        self,
        pin: PinLike,
        *,
        witnesses: Iterable[PinLike] = (),
        command: str | None = None,
        reap: bool = True,
    ) -> Debt:
        """Store a duty to kill `pin`, due at once and durable on return. Asks tmux nothing.

        `command` is words that the pane's start command must hold. Recording an occupant again
        replaces the terms of its debt.
        """
        if command is not None and not command.strip():
            raise InvalidInput("the command is empty; give None to match any")
        pin, witnesses = as_pin(pin), as_pins(witnesses)
        with self._transaction(write=True) as db:
            debt = _record(db, pin, _native.socket_path(None), witnesses, command, reap).debt
        log.info("record %r: debt %d", pin.pane_id, debt.id)
        return debt

    def replay(
        self, *, grace: float = 2.0, progress: Callable[[int, int], object] | None = None
    ) -> Report:
        """Try each debt that is due, on its own server, and remove those that are settled.

        `progress` gets the number tried and the number due, at the start and after each server.
        """
        self._check()
        outcomes: dict[int, Outcome] = {}
        servers = defaultdict(list)
        for entry in self._entries():
            if isinstance(entry, Debt):
                outcomes[entry.id] = Outcome(None, "refused", entry.reason)
            elif entry.debt.due:
                servers[entry.socket].append(entry)
        done, due = 0, sum(map(len, servers.values()))
        for socket, entries in servers.items():
            if progress:
                progress(done, due)
            found = self._collect(self._client(socket), entries, grace, replay=True)
            for entry, outcome in zip(entries, found, strict=True):
                # That is a debt which someone else has settled or dropped meanwhile.
                if outcome.reason != "not_authorized":
                    outcomes[entry.debt.id] = outcome
            done += len(entries)
        if progress:
            progress(done, due)
        return Report(outcome for _, outcome in sorted(outcomes.items()))

    def finalize(self, pin: PinLike) -> None:
        """Keep the pane and drop its debt, now that the caller has stored the pin elsewhere.

        Raises, and keeps the debt, unless the very occupant that was recorded is still live.
        """
        pin = as_pin(pin)
        live = self._client(pin.socket_path).require_live(pin, None, None).pin
        with self._transaction(write=True) as db:
            debts = [debt for debt in _debts_for(db, live) if debt[1]._seal in (None, live._seal)]
            if not debts:
                raise IdentityChanged(
                    f"tmux pane identity changed: {live.pane_id}: expected an occupant with a "
                    f"debt, found pid {live.pid}, which has none; finalize the recorded pin"
                )
            if any(begun for _, _, begun in debts):
                raise Refused(f"{live.pane_id} is being killed; its debt stays", "not_ready")
            db.executemany("DELETE FROM debts WHERE id = ?", [debt[:1] for debt in debts])
        log.info("finalize %s", live.pane_id)

    def forget(self, debt_id: int) -> bool:
        """Drop a debt and touch nothing. False if there was none with that id."""
        with self._transaction(write=True) as db:
            return db.execute("DELETE FROM debts WHERE id = ?", (debt_id,)).rowcount > 0

    def __iter__(self) -> Iterator[Debt]:
        return (entry if isinstance(entry, Debt) else entry.debt for entry in self._entries())

    def _client(self, socket: str | None) -> _native.Client:
        return _native.Client(socket, None, *self._settings, None)

    def _check(self) -> None:
        """Look for damage, in the file itself and not in pages that a connection has cached."""
        self.close()
        with self._transaction(write=False) as db:
            (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise self._error(f"it is damaged: {verdict}")

    def _entries(self) -> list[_Entry | Debt]:
        with self._transaction(write=False) as db:
            rows = db.execute(f"SELECT {_COLUMNS} FROM debts ORDER BY id").fetchall()
        return [_read(row) for row in rows]

    def _hold(self, pin: Pin) -> None:
        """Record a new pane's debt, which falls due when this process ends."""
        with self._transaction(write=True) as db:
            _record(db, pin, "", (), None, True, _native.this_process())

    def _hand_over(self, old: Pin) -> Callable[[Pin], None]:
        """Prepare for a respawn of `old`, and return what moves its debt to the newcomer."""
        with self._transaction(write=True) as db:
            numbers = [number for number, _, _ in _debts_for(db, old)]
            for number in numbers:
                # A respawn only hangs up, so the old process may live on.
                _add_members(db, number, filter(None, [_native.pinned_process(old)]))

        def move(new: Pin) -> None:
            with self._transaction(write=True) as db:
                db.executemany(
                    "UPDATE OR REPLACE debts SET place = ?, pin = ?, command = NULL WHERE id = ?",
                    [(_native.pin_place(new, ""), str(new), number) for number in numbers],
                )

        return move

    def _teardown(
        self,
        client: _native.Client,
        pins: list[Pin],
        witnesses: list[Pin],
        reap: bool,
        grace: float,
    ) -> list[Outcome]:
        self._check()
        entries = []
        with self._transaction(write=True) as db:
            for pin in pins:
                if client.is_exempt(pin, witnesses):
                    # No row has this id, so a later replay cannot do what is refused now.
                    debt = Debt(0, pin, tuple(witnesses), None, reap, None, True)
                    entries.append(_Entry(debt, pin, client.socket_path, []))
                else:
                    entries.append(_record(db, pin, client.socket_path, witnesses, None, reap))
        return self._collect(client, entries, grace, replay=False)

    def _collect(
        self, client: _native.Client, entries: list[_Entry], grace: float, *, replay: bool
    ) -> list[Outcome]:
        """Kill the panes of `entries`, and bring their rows up to date."""
        # A respawn gives a row another pin, and then it is no longer this debt.
        rows = [(entry.debt.id, str(entry.pin)) for entry in entries]

        def commit(begun: list[tuple[int, list[str]]]) -> list[int]:
            dropped = []
            with self._transaction(write=True) as db:
                for index, members in begun:
                    statement = "UPDATE debts SET begun = 1 WHERE id = ? AND pin = ?"
                    if db.execute(statement, rows[index]).rowcount:
                        _add_members(db, rows[index][0], members)
                    elif replay:
                        dropped.append(index)
            return dropped

        jobs = [(e.pin, e.debt.witnesses, e.debt.reap, e.members, e.debt.command) for e in entries]
        found = client.teardown(jobs, replay, grace, commit)
        outcomes = [outcome_from(e.pin, parts) for e, parts in zip(entries, found, strict=True)]
        with self._transaction(write=True) as db:
            for row, outcome in zip(rows, outcomes, strict=True):
                if outcome.ok:
                    db.execute("DELETE FROM debts WHERE id = ? AND pin = ?", row)
                else:
                    is_gone = outcome.status in ("killed", "already_gone")
                    db.execute(
                        "UPDATE debts SET begun = 0, reason = ? WHERE id = ? AND pin = ?",
                        ("survivors" if is_gone else outcome.reason, *row),
                    )
        return outcomes
