"""Cleanup debt: stored duties to kill, which outlive a crash or an outage."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import Any

from paneproof import _native
from paneproof._backend import steps
from paneproof._backend.interface import Backend, Route, Settings, Transport
from paneproof._backend.local import Local
from paneproof._stores import debts
from paneproof._stores.debts import Debt, Entry, Terms
from paneproof._stores.journal import HURRIED, Journal
from paneproof._stores.store import Store
from paneproof._values.checks import checked
from paneproof._values.errors import IdentityChanged, InvalidInput, StoreError
from paneproof._values.log import log
from paneproof._values.outcome import Outcome, Report, logged
from paneproof._values.pin import Path, Pin, PinLike, as_pin, as_pins, server_of
from paneproof._values.proof import Gone, Live

_Server = tuple[str, str]
"""A socket's path and a server's identity. The identity is empty unless remote hosts are used."""


@checked
class Ledger(Store):
    """A list on disk of the panes that must be killed, so that a crash leaks none.

    Pass the ledger to `Tmux.spawn` or `Tmux.teardown`. Each pane is then recorded as a `Debt`. If
    your program dies, its panes keep running until `replay` kills them. Iterate over the ledger to
    see its debts.

    Use one ledger for each application. Many threads and processes may share it.

    Args:
        path: The SQLite file, which is created if it does not exist.
        timeout: As in `Tmux`, for the requests of `replay`, `adopt` and `finalize`.
        transport: As in `Tmux`.
        binary: As in `Tmux`.

    Raises:
        StoreError: The file is damaged, is unwritable, comes from a newer release, or belongs to
            another program. Any method may raise this. The file is left as it is.

    Examples:
        >>> list(pp.Ledger("other.db"))
        []
    """

    _KIND = "ledger"
    _APPLICATION_ID = int.from_bytes(b"ppLG")
    _SYNCHRONOUS = "EXTRA"
    _SCHEMA = debts.SCHEMA
    _MIGRATIONS = (debts.TO_VERSION_2,)

    def __init__(
        self,
        path: Path,
        *,
        timeout: float = 5.0,
        transport: Transport = "auto",
        binary: Path = "tmux",
    ) -> None:
        self._settings = timeout, transport, os.path.expanduser(binary)
        self._local(None)  # This refuses bad settings now, and not at the first replay.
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
        daemons: bool = False,
    ) -> Debt:
        """Add a debt that is due at once. It is safely on disk when this returns.

        This does not contact tmux. If the process already has a debt, its terms are replaced.

        Args:
            pin: The pane to kill.
            witnesses: Other pins that must be live for the kill to happen.
            command: Words that the pane's start command must contain, in a row.
            reap: Also end the processes that the pane's process has started.
            daemons: Also end fully detached daemons.

        Examples:
            >>> ledger.record(pin).due
            True
        """
        if command is not None and not command.strip():
            raise InvalidInput("command is empty. Give None to match any command.")
        pin, terms = as_pin(pin), Terms(as_pins(witnesses), command, reap, daemons)
        with self._transaction(write=True) as db:
            debt = debts.record(db, pin, _native.socket_path(None), terms).debt
        log.info("record %r: debt %d", pin.pane_id, debt.id)
        return debt

    def adopt(self, pin: PinLike, *, through: Route | None = None) -> Debt:
        """Keep a live pane for as long as this process runs, as after a restart.

        The pane's debt is not due again until this process ends. An existing debt keeps its terms,
        and a pane that has none gets one.

        Args:
            pin: The pane.
            through: The `Tmux` that reaches the pane, if it is on another host.

        Raises:
            Refused: The code is `not_ready`. The pane is being killed.
            Error: The pin is not proven live. `Tmux` lists the error for each case.

        Examples:
            >>> ledger.adopt(pin).due
            False
        """
        live = self._unmarked(as_pin(pin), through)
        with self._transaction(write=True) as db:
            debt = debts.hold(db, live, debts.owed_unless_being_killed(db, live)).debt
        log.info("adopt %s: debt %d", live.pane_id, debt.id)
        return debt

    def finalize(self, pin: PinLike, *, through: Route | None = None) -> None:
        """Drop the debt of a live pane that you want to keep for good.

        Call this once you have stored the pin somewhere else. If it raises, the debt stays.

        Args:
            pin: The pane.
            through: The `Tmux` that reaches the pane, if it is on another host.

        Raises:
            IdentityChanged: The process in the pane is not one that has a debt.
            Refused: The code is `not_ready`. The pane is being killed.
            Error: The pin is not proven live. `Tmux` lists the error for each case.

        Examples:
            >>> _ = ledger.adopt(pin)
            >>> ledger.finalize(pin)
            >>> list(ledger)
            []
        """
        live = self._unmarked(as_pin(pin), through)
        with self._transaction(write=True) as db:
            if not (entries := debts.owed_unless_being_killed(db, live)):
                raise IdentityChanged(
                    f"The process in {live.pane_id}, pid {live.pid}, has no debt in this ledger. "
                    "Nothing was changed. Finalize the pin that was recorded."
                )
            for entry in entries:
                debts.release(db, entry.debt.id)
        log.info("finalize %s", live.pane_id)

    def forget(self, debt_id: int) -> bool:
        """Drop a debt without looking at its pane.

        Args:
            debt_id: The `id` of the debt.

        Returns:
            Whether there was such a debt.

        Examples:
            >>> ledger.forget(ledger.record(pin).id), tmux.prove(pin).status
            (True, 'live')
        """
        with self._transaction(write=True) as db:
            return debts.release(db, debt_id)

    def replay(
        self,
        *,
        grace: float = 2.0,
        progress: Callable[[int, int], object] | None = None,
        through: Iterable[Route] = (),
    ) -> Report:
        """Kill the pane of each debt that is due, and drop the debts that this settles.

        A debt is settled when its outcome is `ok`. Any other stays in the ledger, with its
        `reason`.

        Args:
            grace: The most seconds between TERM and KILL. All the servers share one grace period.
            progress: A function that is given the number of debts tried and the number due. It is
                called at the start, and after each server.
            through: A `Tmux` for each other host. A debt on a host that none of them reaches stays.

        Returns:
            An outcome for each debt that was tried. The report is true only if all are `ok`.

        Examples:
            >>> _ = ledger.record(pin)
            >>> [outcome.status for outcome in ledger.replay()]
            ['killed']
        """
        self._check()
        backends = [tmux._backend for tmux in through]
        outcomes: dict[int, Outcome] = {}
        servers = defaultdict(list)
        for entry in self._entries():
            if isinstance(entry, Debt):
                outcomes[entry.id] = Outcome(None, "refused", entry.reason)
            elif entry.debt.due:
                servers[entry.socket, server_of(entry.pin) if backends else ""].append(entry)

        def collect(server: _Server) -> dict[int, Outcome]:
            backend = self._backend_for(servers[server][0], backends)
            found: dict[int, Outcome] = {}
            entries = servers[server]
            while entries := [self._with_heir(backend, entry) for entry in entries]:
                tried = self._collect(backend, entries, grace, is_replay=True)
                found |= {it.debt.id: each for it, each in zip(entries, tried, strict=True)}
                # A debt that was changed meanwhile is tried again, on its new terms.
                left = {it.debt.id: it for it in entries if not found[it.debt.id].ok}
                now = (it for it in (self._entries() if left else ()) if isinstance(it, Entry))
                entries = [it for it in now if it.debt.due and it.is_new_to(left.get(it.debt.id))]
            return found

        done, due = 0, sum(map(len, servers.values()))
        if progress:
            progress(done, due)
        for found in _at_once(collect, list(servers)):
            outcomes |= found
            done += len(found)
            if progress:
                progress(done, due)
        return Report(each for _, each in sorted(outcomes.items()) if each.reason != "withdrawn")

    def __iter__(self) -> Iterator[Debt]:
        return (entry if isinstance(entry, Debt) else entry.debt for entry in self._entries())

    def _local(self, socket: str | None) -> Backend:
        return Local(socket, None, Settings(*self._settings))

    def _backend_for(self, entry: Entry, backends: list[Backend]) -> Backend:
        """Return the first of `backends` that can prove the pin, or else the debt's own socket."""
        local = self._local(entry.socket)
        # A partial pin could mean a pane on any host.
        if entry.pin._seal is None or not backends:
            return local
        pool = ThreadPoolExecutor(len(backends) + 1)
        from_here = pool.submit(local.run, steps.prove, entry.pin)
        proofs = {pool.submit(backend.run, steps.prove, entry.pin): backend for backend in backends}
        pool.shutdown(wait=False)
        # A server behind a mounted socket hides its processes, so prefer a link that reaches it.
        for proof in as_completed(proofs):
            if proof.result().status != "unavailable":
                return proofs[proof]
        if from_here.result().status != "unavailable":
            return local
        # None of them works, so take the one whose failure tells the caller most.
        lost = (backend for it, backend in proofs.items() if it.result().reason == "link_down")
        return next(lost, local)

    def _unmarked(self, pin: Pin, through: Route | None) -> Pin:
        backend = self._local(pin.socket_path) if through is None else through._backend
        return backend.run(steps.require_unmarked, pin)

    def _check(self) -> None:
        """Look for damage, in the file itself and not in pages that a connection has cached."""
        self.close()
        with self._transaction(write=False) as db:
            self._refuse_damage(db)

    def _entries(self) -> list[Entry | Debt]:
        with self._transaction(write=False) as db:
            return debts.read_all(db)

    def _with_heir(self, backend: Backend, entry: Entry) -> Entry:
        """Return the entry with its new owner, if a claim took effect and its caller crashed."""
        if entry.pending_pin is None or not isinstance(
            backend.run(steps.prove, entry.pending_pin), Live | Gone
        ):
            return entry
        self._follow([entry.debt.id], entry.pending_pin)
        with self._transaction(write=False) as db:
            moved = (
                it for it in debts.owed_for(db, entry.pending_pin) if it.debt.id == entry.debt.id
            )
            return next((it for it in moved if it.debt.due), entry)

    def _follow(self, numbers: list[int], pin: Pin, is_newcomer: bool = False) -> None:
        with self._transaction(write=True) as db:
            debts.follow(db, numbers, pin, is_newcomer)

    def _collect(
        self, backend: Backend, entries: list[Entry], grace: float, *, is_replay: bool
    ) -> list[Outcome]:
        """Kill the panes of `entries`, and bring their rows up to date."""
        journal = Journal(self, entries, is_replay)
        jobs = [entry.job(is_replay=is_replay) for entry in entries]
        try:
            found = backend.run(steps.teardown, jobs, grace, journal.begin, journal.extend)
            outcomes = [logged(outcome) for outcome in found]
            self._settle(entries, outcomes, journal.killer)
        except BaseException:
            with suppress(StoreError), self._transaction(write=True, patience=HURRIED) as db:
                debts.end(db, journal.killer)
            raise
        return outcomes

    def _settle(self, entries: list[Entry], outcomes: list[Outcome], killer: str) -> None:
        try:
            with self._transaction(write=True) as db:
                debts.end(db, killer)
                for entry, outcome in zip(entries, outcomes, strict=True):
                    if outcome.reason != "withdrawn":
                        debts.settle(db, entry, outcome)
        except StoreError as error:
            message = f"The kills were carried out, but their debts stay in the ledger. {error}"
            raise StoreError(message) from error


def _at_once(
    collect: Callable[[_Server], dict[int, Outcome]], servers: list[_Server]
) -> Iterator[dict[int, Outcome]]:
    """Run `collect` for all servers at once, and yield each result as it is ready."""
    if len(servers) <= 1:
        yield from map(collect, servers)
        return
    pool = ThreadPoolExecutor(min(len(servers), 64))
    try:
        for future in as_completed([pool.submit(collect, server) for server in servers]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
