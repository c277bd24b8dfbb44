"""Orders a ledger's writes and tmux's actions so that a crash between any two leaks nothing."""

from __future__ import annotations

import functools
from contextlib import suppress

import attrs

from paneproof import _native
from paneproof._backend import steps
from paneproof._backend.interface import Backend
from paneproof._stores import debts
from paneproof._stores.debts import Debt, Entry, Terms
from paneproof._stores.ledger import Ledger
from paneproof._values.errors import Error, OutcomeUnknown, StoreError
from paneproof._values.log import log
from paneproof._values.outcome import Outcome, logged
from paneproof._values.pin import Pin
from paneproof._values.requests import Job, Respawn, Spawn


def log_action(action: str, pin: Pin) -> Pin:
    """Log an action, and return the pin that it gave."""
    log.info("%s %s: pid %s, owner %r", action, pin.pane_id, pin.pid, pin.owner)
    return pin


def hold(ledger: Ledger, pin: Pin, only_if_owed: bool = False) -> None:
    """Make a pane's debt fall due when this process ends.

    A pane that has no debt gets one, unless `only_if_owed` is true.
    """
    with ledger._transaction(write=True) as db:
        entries = debts.owed_unless_being_killed(db, pin)
        if entries or not only_if_owed:
            debts.hold(db, pin, entries)


def spawn(backend: Backend, ledger: Ledger | None, options: Spawn) -> Pin:
    """Make a pane, and store its debt before its program runs."""
    if ledger is not None:
        keep = functools.partial(hold, ledger)
        return log_action("spawn", backend.run(steps.spawn, options, keep, log.warning))
    made: list[Pin] = []
    try:
        return log_action("spawn", backend.run(steps.spawn, options, made.append, log.warning))
    except BaseException as error:
        # After an interrupt nobody would have the pin, so kill the new pane.
        if made and not isinstance(error, Error):
            job = Job(pin=made[0], witnesses=[], reap=True, daemons=False)
            backend.run(steps.teardown, [job], 0, None, None)
        raise


def respawn(backend: Backend, ledger: Ledger | None, pin: Pin, options: Respawn) -> Pin:
    """Replace an occupant. The old family may outlive a hang-up, so it is recorded first."""
    if ledger is None:
        return backend.run(steps.respawn, pin, options, None)
    pin = backend.run(steps.freeze, pin)
    members = backend.run(steps.members, pin)
    with ledger._transaction(write=True) as db:
        numbers = [entry.debt.id for entry in debts.owed_for(db, pin)]
        for number in numbers:
            debts.add_words(db, number, "members", members)
            debts.add_words(db, number, "earlier", filter(None, [_native.founder(pin)]))
    keep = functools.partial(ledger._follow, numbers, is_newcomer=True)
    return backend.run(steps.respawn, pin, options, keep)


def claim(
    backend: Backend, ledger: Ledger | None, pin: Pin, owner: str | None, witnesses: list[Pin]
) -> Pin:
    """Change an owner. The debt records the new owner first, so that a replay can try both."""
    if ledger is None:
        return backend.run(steps.claim, pin, owner, witnesses)
    pin = attrs.evolve(backend.run(steps.freeze, pin), owner=pin.owner)
    pending_pin = attrs.evolve(pin, owner=owner)
    with ledger._transaction(write=True) as db:
        numbers = [entry.debt.id for entry in debts.owed_unless_being_killed(db, pending_pin)]
        debts.expect_owner(db, numbers, pending_pin)
    try:
        claimed = backend.run(steps.claim, pin, owner, witnesses)
    except Error as error:
        if not isinstance(error, OutcomeUnknown):
            with ledger._transaction(write=True) as db:
                debts.expect_owner(db, numbers, None)
        raise
    with suppress(StoreError):
        ledger._follow(numbers, claimed)
    return claimed


def teardown(
    backend: Backend, ledger: Ledger | None, pins: list[Pin], terms: Terms, grace: float
) -> list[Outcome]:
    """Kill many panes, and record every pin before any is killed."""
    if ledger is None:
        jobs = [
            Job(pin=pin, witnesses=terms.witnesses, reap=terms.reap, daemons=terms.daemons)
            for pin in pins
        ]
        return [*map(logged, backend.run(steps.teardown, jobs, grace, None, None))]
    ledger._check()
    exempt, entries = backend.run(steps.exempt, pins, terms.witnesses), []
    with ledger._transaction(write=True) as db:
        for pin, is_exempt in zip(pins, exempt, strict=True):
            if is_exempt:
                # No row has the id 0, so nothing is stored, and a later replay cannot kill this
                # pane.
                debt = Debt(0, pin, tuple(terms.witnesses), None, terms.reap, None, True)
                entries.append(Entry(debt, pin, backend.socket_path))
            else:
                entries.append(debts.record_teardown(db, pin, backend.socket_path, terms))
    return ledger._collect(backend, entries, grace, is_replay=False)
