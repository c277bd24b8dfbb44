"""What a ledger stores during a kill, in case the killer crashes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from paneproof import _native
from paneproof._stores import debts
from paneproof._stores.debts import Entry
from paneproof._stores.store import Store
from paneproof._values.errors import StoreError
from paneproof._values.requests import Begun

HURRIED = 0.2
"""Seconds to wait for the file when a kill is under way, or has been interrupted."""


class Journal:
    """The callbacks through which the core updates the ledger during a teardown."""

    def __init__(self, ledger: Store, entries: Sequence[Entry], is_replay: bool) -> None:
        self._ledger, self._entries, self._is_replay = ledger, entries, is_replay
        self.killer = f"{_native.this_process()}#{os.urandom(4).hex()}"

    def begin(self, jobs: list[Begun]) -> list[int]:
        """Store each job's processes, and return the indices of the jobs to withdraw.

        A job is withdrawn if it is part of a replay, and its debt has changed since it was read.
        """
        withdrawn = []
        with self._ledger._transaction(write=True) as db:
            for job in jobs:
                entry = self._entries[job["index"]]
                if debts.begin(db, entry, self.killer):
                    debts.add_words(db, entry.debt.id, "members", job["members"])
                elif self._is_replay:
                    withdrawn.append(job["index"])
        return withdrawn

    def extend(self, jobs: list[Begun]) -> None:
        """Store more processes, if the file is not locked. The kill goes on either way."""
        with suppress(StoreError), self._ledger._transaction(write=True, patience=HURRIED) as db:
            for job in jobs:
                debts.add_words(db, self._entries[job["index"]].debt.id, "members", job["members"])
