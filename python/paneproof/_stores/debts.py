"""The rules of a debt: its row, and each change that the row may undergo.

| Change | Allowed | Effect |
|---|---|---|
| `record` | Always | Adds the debt, or replaces its terms |
| `record_teardown` | Always | As `record`, but keeps any debt on another pin of the pane |
| `hold` | While nobody is killing the pane | Makes the debt due when this process ends |
| `release` | While nobody is killing the pane, or by `Ledger.forget` | Drops the debt |
| `begin` | If the row is unchanged since its read | Records the killer |
| `settle` | If the row is unchanged since its read | Drops the debt, or records why it stays |
| `expect_owner`, `follow` | Around a claim or a respawn | Moves the debt to the new pin |
"""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from paneproof import _native
from paneproof._values.errors import InvalidInput, Refused
from paneproof._values.outcome import Outcome
from paneproof._values.pickling import GainsFields
from paneproof._values.pin import Pin
from paneproof._values.requests import Job

SCHEMA = """
    CREATE TABLE debts (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        place TEXT NOT NULL UNIQUE,
        socket BLOB NOT NULL,
        pin TEXT NOT NULL,
        witnesses TEXT NOT NULL,
        command TEXT,
        reap INTEGER NOT NULL,
        daemons INTEGER NOT NULL DEFAULT 0,
        holder TEXT,
        members TEXT NOT NULL DEFAULT '',
        earlier TEXT NOT NULL DEFAULT '',
        killers TEXT NOT NULL DEFAULT '',
        heir TEXT,
        reason TEXT
    )
"""
_KEPT = "id, place, socket, pin, witnesses, command, reap, holder, members, reason"
TO_VERSION_2 = f"""
    ALTER TABLE debts RENAME TO old;
    {SCHEMA};
    UPDATE sqlite_sequence SET name = 'debts' WHERE name = 'old';
    INSERT INTO debts ({_KEPT}) SELECT {_KEPT} FROM old;
    DROP TABLE old
"""
_SECONDARY_MARK = "#"
"""The separator in the `place` of a second debt on one pane and pid. The debt's pin follows it."""
_TERMS = "pin", "holder", "witnesses", "command", "reap", "daemons"
_AS_READ = " AND ".join(f"{column} IS :{column}" for column in ("id", *_TERMS))


@attrs.frozen(getstate_setstate=False)
class Debt(GainsFields):
    """A record in a `Ledger` that a pane must be killed.

    Attributes:
        id: The number of the record, which `Ledger.forget` takes.
        pin: The pane. It is `None` if the record cannot be read.
        witnesses: Other pins that must be live for the kill to happen.
        command: Words that the pane's start command must contain.
        reap: Whether the kill also ends the processes that the pane's process has started.
        reason: Why the last attempt did not settle the debt, if there was one.
        due: Whether `Ledger.replay` would try it now. A debt is not due while the process that
            spawned or adopted its pane is running.
        daemons: Whether the kill also ends fully detached daemons.
    """

    id: int
    pin: Pin | None
    witnesses: tuple[Pin, ...]
    command: str | None
    reap: bool
    reason: str | None
    due: bool
    daemons: bool = False


@attrs.frozen
class Terms:
    """The conditions of a kill, and how much it ends."""

    witnesses: Sequence[Pin] = ()
    command: str | None = None
    reap: bool = True
    daemons: bool = False


@attrs.frozen
class Entry:
    """A readable debt, with the extra facts that only the ledger needs."""

    debt: Debt
    pin: Pin
    socket: str
    holder: str | None = None
    members: Sequence[str] = ()
    """The recorded processes of the occupant's family that may still be running."""
    earlier: Sequence[str] = ()
    """The earlier occupants of the pane, which respawns have replaced."""
    pending_pin: Pin | None = None
    """The pin that the debt should have if an unconfirmed claim has taken effect."""
    is_being_killed: bool = False
    row: Mapping[str, Any] = attrs.field(factory=dict, eq=False)
    """The database row, as it was read."""
    replaced: Mapping[str, Any] | None = attrs.field(default=None, eq=False)
    """The row that a teardown has overwritten with this one, if any."""

    @property
    def is_secondary(self) -> bool:
        """Whether a teardown stored this debt beside another pin's, for the same pane and pid."""
        return _SECONDARY_MARK in self.row.get("place", "")

    def is_new_to(self, earlier: Entry | None) -> bool:
        """Whether this debt's terms have changed since it was read as `earlier`."""
        return earlier is not None and any(self.row[it] != earlier.row[it] for it in _TERMS)

    def job(self, *, is_replay: bool) -> Job:
        """Return the kill that settles this debt."""
        return {
            "pin": self.pin,
            "witnesses": self.debt.witnesses,
            "reap": self.debt.reap,
            "daemons": self.debt.daemons,
            "members": self.members,
            "earlier": self.earlier,
            "is_replay": is_replay,
            "is_disowned": self.debt.reason == "owner_changed",
            "command": self.debt.command,
        }


def _read(row: sqlite3.Row) -> Entry | Debt:
    number, reap, holder = row["id"], bool(row["reap"]), row["holder"]
    try:
        pin, witnesses = Pin.parse(row["pin"]), tuple(map(Pin.parse, row["witnesses"].split()))
        due = holder is None or _native.has_ended(holder)
        terms = witnesses, row["command"], reap, row["reason"], due, bool(row["daemons"])
        killers = (killer.partition("#")[0] for killer in row["killers"].split())
        return Entry(
            debt=Debt(number, pin, *terms),
            pin=pin,
            socket=os.fsdecode(row["socket"]),
            holder=holder,
            members=[each for each in row["members"].split() if not _native.has_ended(each)],
            earlier=row["earlier"].split(),
            pending_pin=None if row["heir"] is None else Pin.parse(row["heir"]),
            is_being_killed=not all(map(_native.has_ended, killers)),
            row=dict(row),
        )
    except (InvalidInput, TypeError, AttributeError):
        return Debt(number, None, (), None, reap, "unreadable", True)


def read_all(db: sqlite3.Connection) -> list[Entry | Debt]:
    """Return every debt, oldest first. An unreadable row gives a `Debt` and not an `Entry`."""
    return [_read(row) for row in db.execute("SELECT * FROM debts ORDER BY id")]


def owed_for(db: sqlite3.Connection, pin: Pin) -> list[Entry]:
    """Return each debt, full or partial, on the pane and pid of a full pin."""
    partial = Pin(pin.pane_id, pin.pid, None, pin.socket_path)
    places = [_native.debt_row_key(each, "") for each in (pin, partial)]
    query = (
        "SELECT * FROM debts WHERE place BETWEEN ?1 AND ?1 || '$' OR place BETWEEN ?2 AND ?2 || '$'"
    )
    rows = db.execute(f"{query} ORDER BY id", places).fetchall()
    return [entry for entry in map(_read, rows) if isinstance(entry, Entry)]


def record(
    db: sqlite3.Connection,
    pin: Pin,
    socket: str,
    terms: Terms,
    holder: str | None = None,
    suffix: str = "",
) -> Entry:
    """Store a debt on `pin`. `socket` is its server's socket, unless the pin names one."""
    _native.check_reap_options(reap=terms.reap, daemons=terms.daemons)
    if (count := len(terms.witnesses)) > _native.MOST_WITNESSES:
        raise InvalidInput(f"{count} witnesses is past the limit of {_native.MOST_WITNESSES}.")
    socket = pin.socket_path or socket
    # Parse each pin's text now, so that nothing is stored which could not be read back.
    text, *witnesses = (str(Pin.parse(str(each))) for each in (pin, *terms.witnesses))
    values = attrs.asdict(terms, recurse=False) | {"witnesses": " ".join(witnesses)}
    values |= {"pin": text, "socket": os.fsencode(socket), "holder": holder}
    columns, names = ", ".join(values), ", ".join(f":{column}" for column in values)
    values["place"] = _native.debt_row_key(pin, socket) + suffix
    db.execute(
        f"INSERT INTO debts (place, {columns}) VALUES (:place, {names})"
        f" ON CONFLICT (place) DO UPDATE SET ({columns}) = ({names}),"
        " reason = CASE WHEN pin = :pin THEN reason END",
        values,
    )
    entry = _read(db.execute("SELECT * FROM debts WHERE place = :place", values).fetchone())
    if isinstance(entry, Debt):
        raise sqlite3.DataError(f"debt {entry.id} is for the same pane, and cannot be read")
    return entry


def record_teardown(db: sqlite3.Connection, pin: Pin, socket: str, terms: Terms) -> Entry:
    """Store the debt of a teardown, so that `settle` can undo this if the kill is refused."""
    query, place = "SELECT * FROM debts WHERE place = ?", _native.debt_row_key(pin, socket)
    old = db.execute(query, (place,)).fetchone()
    if old is None or old["pin"] == str(pin):
        return attrs.evolve(record(db, pin, socket, terms), replaced=old and dict(old))
    entry = record(db, pin, socket, terms, suffix=f"{_SECONDARY_MARK}{pin}")
    if isinstance(other := _read(old), Entry) and other.pin._seal in (None, pin._seal):
        add_words(db, entry.debt.id, "members", other.members)
        add_words(db, entry.debt.id, "earlier", other.earlier)
        return attrs.evolve(entry, members=other.members, earlier=other.earlier)
    return entry


def owed_unless_being_killed(db: sqlite3.Connection, live: Pin) -> list[Entry]:
    """Return the debts of a live occupant. Raises if a running process is killing it."""
    entries = [entry for entry in owed_for(db, live) if entry.pin._seal in (None, live._seal)]
    if any(entry.is_being_killed for entry in entries):
        raise Refused(f"{live.pane_id} is being killed, so its debt was not changed.", "not_ready")
    return entries


def hold(db: sqlite3.Connection, live: Pin, entries: Sequence[Entry]) -> Entry:
    """Merge an occupant's `entries`, if any, into one debt that is due when this process ends."""
    follow(db, [entry.debt.id for entry in entries], live)
    terms = Terms()
    for debt in (entry.debt for entry in entries):
        terms = Terms(debt.witnesses, debt.command, debt.reap, debt.daemons)
    return record(db, live, "", terms, _native.this_process())


def release(db: sqlite3.Connection, number: int) -> bool:
    """Drop a debt, and return whether it existed."""
    return db.execute("DELETE FROM debts WHERE id = ?", (number,)).rowcount > 0


def add_words(db: sqlite3.Connection, number: int, column: str, words: Iterable[str]) -> None:
    """Add to a column that holds a set of words, newest first."""
    for (stored,) in db.execute(f"SELECT {column} FROM debts WHERE id = ?", (number,)).fetchall():
        merged = [*dict.fromkeys([*words, *stored.split()])]
        kept = merged[: _native.MOST_EARLIER] if column == "earlier" else merged
        db.execute(f"UPDATE debts SET {column} = ? WHERE id = ?", (" ".join(kept), number))


def begin(db: sqlite3.Connection, entry: Entry, killer: str) -> bool:
    """Record who is killing a debt's pane. Return false if the debt has changed since its read."""
    statement = f"UPDATE debts SET killers = killers || ' ' || :killer WHERE {_AS_READ}"
    return bool(entry.row) and db.execute(statement, {**entry.row, "killer": killer}).rowcount > 0


def end(db: sqlite3.Connection, killer: str) -> None:
    """Take a killer's name off every debt."""
    statement = "UPDATE debts SET killers = replace(killers, :name, '') WHERE instr(killers, :name)"
    db.execute(statement, {"name": f" {killer}"})


def settle(db: sqlite3.Connection, entry: Entry, outcome: Outcome) -> None:
    """Update a debt with the outcome of its kill.

    An `ok` outcome drops the debt. If a teardown was refused, any debt that it overwrote or stood
    beside is left as it was before. In other cases the debt stays, with the outcome's reason.
    """
    if not entry.row:
        return
    is_refused = outcome.status == "refused"
    if outcome.ok or (is_refused and entry.is_secondary):
        db.execute(f"DELETE FROM debts WHERE {_AS_READ}", entry.row)
    elif is_refused and entry.replaced is not None:
        columns = *_TERMS, "members"
        changes = ", ".join(f"{column} = :old_{column}" for column in columns)
        old = {f"old_{column}": entry.replaced[column] for column in columns}
        db.execute(f"UPDATE debts SET {changes} WHERE {_AS_READ}", {**entry.row, **old})
    else:
        has_survivors = outcome.survivors and outcome.status in ("killed", "already_gone")
        reason = "survivors" if has_survivors else outcome.reason
        # An outage says nothing about the owner, so it must not replace `owner_changed`. The next
        # replay needs that reason.
        if not (entry.debt.reason == "owner_changed" and outcome.status == "unknown"):
            statement = f"UPDATE debts SET reason = :why WHERE {_AS_READ}"
            db.execute(statement, {**entry.row, "why": reason})
    if outcome.ok and entry.is_secondary:
        for other in owed_for(db, entry.pin):
            if other.pin._seal in (None, entry.pin._seal) and not other.is_being_killed:
                release(db, other.debt.id)


def expect_owner(db: sqlite3.Connection, numbers: Iterable[int], pending_pin: Pin | None) -> None:
    """Store the pin that a claim will make, in case its caller crashes. `None` clears it."""
    text = None if pending_pin is None else str(pending_pin)
    db.executemany("UPDATE debts SET heir = ? WHERE id = ?", [(text, each) for each in numbers])


def follow(
    db: sqlite3.Connection, numbers: Iterable[int], pin: Pin, is_newcomer: bool = False
) -> None:
    """Move debts to a full pin. For a respawn's new occupant, also drop the start command."""
    db.executemany(
        "UPDATE OR REPLACE debts SET place = ?, pin = ?, heir = NULL, reason = NULL,"
        " command = CASE WHEN NOT ? THEN command END WHERE id = ?",
        [(_native.debt_row_key(pin, ""), str(pin), is_newcomer, number) for number in numbers],
    )
