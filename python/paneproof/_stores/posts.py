"""The part of a follower's store that a hook needs: the schema, posts, and each session's key."""

from __future__ import annotations

import re
import sqlite3
import time

from paneproof import _native
from paneproof._stores.store import Store

MOST_UNCLAIMED = 10_000
"""The most statuses that are kept under keys which no terminal claims."""
UNCLAIMED_SECONDS = 7 * 24 * 3600
"""Seconds for which a status is kept under a key that no terminal claims."""
PRUNE_EVERY = 64
"""Old posts are dropped after this many new ones."""
DELIVERY_SECONDS = 120
"""Seconds after a submit's timeout for which its prompt can still tie a session to the pane."""

_UNCLAIMED = """NOT EXISTS (
    SELECT 1 FROM terminals WHERE source = posts.key OR target = posts.key OR shown = posts.key
)"""

_VERSION_1 = """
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
_TO_VERSION_2 = """
    CREATE TABLE times (
        key TEXT NOT NULL, origin TEXT NOT NULL, at REAL NOT NULL, PRIMARY KEY (key, origin)
    );
    CREATE INDEX posts_by_age ON posts (posted_at, key);
    CREATE TABLE sessions (id TEXT PRIMARY KEY, key TEXT, seen_at REAL NOT NULL);
    CREATE TABLE deliveries (
        id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL, key TEXT NOT NULL,
        expires_at REAL NOT NULL, is_reported INTEGER NOT NULL DEFAULT 0
    )
"""
_TO_VERSION_3 = """
    ALTER TABLE deliveries ADD COLUMN pin TEXT;
    ALTER TABLE deliveries ADD COLUMN other TEXT
"""
_TO_VERSION_4 = ""
"""Version 4 changes no table. It has a write-ahead log, which earlier releases would not watch."""
_MOST_SHOWN = 2000


class Posts(Store):
    """A follower's store, without the API's values."""

    _KIND = "follower store"
    _APPLICATION_ID = int.from_bytes(b"ppFW")
    # A commit then waits for no disk. A power cut may undo the last ones, and damages nothing.
    _JOURNAL_MODE = "wal"
    _SYNCHRONOUS = "NORMAL"
    _SCHEMA = f"{_VERSION_1}; {_TO_VERSION_2}; {_TO_VERSION_3}"
    _MIGRATIONS = _TO_VERSION_2, _TO_VERSION_3, _TO_VERSION_4


def digest(prompt: str) -> bytes:
    """Hash a prompt, ignoring what agents change in one: its spaces, and tags around a paste."""
    from hashlib import blake2b  # Loads OpenSSL, which most of a hook's runs can do without.

    prompt = re.sub("</?pasted_content[^>]*>", "", prompt)
    words = " ".join(prompt.removeprefix("\ufeff").split())
    return blake2b(words.encode("utf-8", "replace"), digest_size=16).digest()


def write(db: sqlite3.Connection, key: str, origin: str, text: str, at: float | None) -> None:
    """Store a post, unless a later one is already there. Now and then, also drop old posts."""
    query = "SELECT at FROM times JOIN posts USING (key, origin) WHERE key = ? AND origin = ?"
    now, (latest,) = time.time(), db.execute(query, (key, origin)).fetchone() or (None,)
    if at is not None and latest is not None and at < latest:
        return
    db.execute("REPLACE INTO times VALUES (?, ?, ?)", (key, origin, now if at is None else at))
    statement = "REPLACE INTO posts (key, origin, data, posted_at) VALUES (?, ?, ?, ?)"
    if (db.execute(statement, (key, origin, text, now)).lastrowid or 0) % PRUNE_EVERY == 0:
        prune(db)


def prune(db: sqlite3.Connection) -> None:
    """Drop old posts that no terminal claims. It reads only indexes, and never a post's data."""
    oldest = time.time() - UNCLAIMED_SECONDS
    unclaimed = f"SELECT id FROM posts INDEXED BY posts_by_age WHERE {_UNCLAIMED}"
    db.execute(f"DELETE FROM posts WHERE id IN ({unclaimed} AND posted_at < ?)", (oldest,))
    surplus = f"{unclaimed} ORDER BY id DESC LIMIT -1 OFFSET ?"
    db.execute(f"DELETE FROM posts WHERE id IN ({surplus})", (MOST_UNCLAIMED,))
    db.execute("DELETE FROM times WHERE key NOT IN (SELECT key FROM posts)")
    db.execute("DELETE FROM sessions WHERE seen_at < ?", (oldest,))


def expect(db: sqlite3.Connection, prompt: str, key: str, seconds: float, pin: str | None) -> int:
    """Record that a prompt is being sent to the pane of `key`, and return the delivery's id."""
    now = time.time()
    db.execute("DELETE FROM deliveries WHERE expires_at < ?", (now,))
    statement = "INSERT INTO deliveries (digest, key, expires_at, pin) VALUES (?, ?, ?, ?)"
    terms = digest(prompt), key, now + min(seconds, UNCLAIMED_SECONDS) + DELIVERY_SECONDS, pin
    return db.execute(statement, terms).lastrowid or 0


def assign_key(
    db: sqlite3.Connection, session: str, sure_key: str | None, prompt: str | None, is_start: bool
) -> str:
    """Return the key under which a session posts now: its pane's key, or else its own id.

    `sure_key` is the key of the hook's pane, if the hook's ancestry leaves no doubt about that
    pane. It can still be wrong for a session that runs in a daemon which its client has left. So it
    changes a known session's key only when that session starts or takes a prompt.
    """
    known = db.execute("SELECT key FROM sessions WHERE id = ?", (session,)).fetchone()
    # A session that starts again may have been resumed in another pane.
    before = key = None if known is None or is_start else known["key"]
    if sure_key is not None and (known is None or is_start or prompt is not None):
        key = sure_key
    if prompt is not None:
        key = _report(db, prompt, key)
    db.execute("REPLACE INTO sessions VALUES (?, ?, ?)", (session, key, time.time()))

    if key is not None and before is None:
        query = "SELECT data, at FROM posts JOIN times USING (key, origin)"
        query += " WHERE key = ? AND origin = 'hook'"
        for earlier in db.execute(query, (session,)).fetchall():
            db.execute("DELETE FROM posts WHERE key = ? AND origin = 'hook'", (session,))
            write(db, key, "hook", earlier["data"], earlier["at"])
    return session if key is None else key


def _report(db: sqlite3.Connection, prompt: str, key: str | None) -> str | None:
    """Tell the senders of a prompt that a session took it, and return that session's key.

    If the session has no key yet, it gets the key of the pane that was sent this text, provided
    that there is only one such pane. The pane must also be a client of the process that runs the
    hook, because an agent elsewhere may be given the same words.
    """
    query = "SELECT * FROM deliveries WHERE digest = ? AND NOT is_reported AND expires_at > ?"
    deliveries = db.execute(query, (digest(prompt), time.time())).fetchall()
    if key is None:
        keys = {
            it["key"] for it in deliveries if it["pin"] is None or _native.has_client_in(it["pin"])
        }
        key = keys.pop() if len(keys) == 1 else None
    if own := [delivery["id"] for delivery in deliveries if delivery["key"] == key]:
        db.execute("UPDATE deliveries SET is_reported = 1 WHERE id = ?", own[:1])
    else:
        other = prompt[:_MOST_SHOWN].encode("utf-8", "replace").decode()
        db.execute(
            "UPDATE deliveries SET other = ? WHERE key = ? AND NOT is_reported", (other, key)
        )
    return key
