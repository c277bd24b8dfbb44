"""The watchers that run for a client, each for as long as its request does."""

from __future__ import annotations

import select
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Protocol

from paneproof._api.tmux import Tmux
from paneproof._values.errors import InvalidInput, ProofUnavailable
from paneproof._values.pin import Pane, Pin, PinLike
from paneproof._values.proof import Proof
from paneproof._watch.remote import Sync
from paneproof._watch.watcher import Watcher

_LONGEST_SLEEP = 0.25
"""Seconds for which a watch may outlast its cancellation."""


class Call(Protocol):
    """One request, as its method sees it."""

    tmux: Tmux
    number: int | float | str | None
    cancelled: threading.Event

    def ask(self, method: str, params: dict[str, Any], must_answer: bool) -> Any:
        """Put a question to the client, and wait for its answer."""

    def notify(self, method: str, params: dict[str, Any]) -> None:
        """Tell the client something about this request."""


class _Running(NamedTuple):
    watcher: Watcher
    sync: Callable[[bool], None]
    """Runs a sync and sends its events. The argument says whether the sync must be fresh."""


_RUNNING: dict[object, _Running] = {}
"""Each watcher by the id of its request, or for a link by `("link", number)`."""


def _run(call: Call, name: object, running: _Running, *, is_first_fresh: bool) -> None:
    """Run the watcher's syncs as they fall due, until the request is cancelled."""
    with running.watcher as watcher:
        _RUNNING[name] = running
        try:
            running.sync(is_first_fresh)
            (due := select.poll()).register(watcher, select.POLLIN)
            while not call.cancelled.is_set():
                if due.poll(_LONGEST_SLEEP * 1000):
                    running.sync(False)
        finally:
            _RUNNING.pop(name, None)


def send_events(call: Call, watcher: Watcher) -> None:
    """Send each event of a client's `watch` request."""

    def sync(fresh: bool) -> None:
        for event in watcher.sync(fresh):
            call.notify("event", {"event": event})

    _run(call, call.number, _Running(watcher, sync), is_first_fresh=False)


def _proofs(tmux: Tmux, name: object, pins: Sequence[PinLike]) -> list[Proof]:
    """Prove pins through the named watcher if it is running, and otherwise without it."""
    if running := _RUNNING.get(name):
        # The watcher may be closing at this very moment.
        with suppress(InvalidInput):
            return list(running.watcher.prove_many(pins))
    if len(pins) <= 1:
        return [tmux.prove(pin) for pin in pins]
    with tmux.watch() as watcher:
        return list(watcher.prove_many(pins))


def prove(tmux: Tmux, watch: int | float | str, pin: PinLike) -> Proof:
    """Prove a pin. This is nearly free while the `watch` request with the id `watch` runs."""
    return _proofs(tmux, watch, [pin])[0]


def prove_many(tmux: Tmux, watch: int | float | str, pins: Sequence[PinLike]) -> list[Proof]:
    """Prove each pin as `watcher.prove` does, with at most one request to tmux."""
    return _proofs(tmux, watch, pins)


def feed(
    call: Call, number: int, refresh: float, fields: dict[str, str], output: bool, agents: bool
) -> None:
    """Run a link's watcher until cancelled, and send each sync's events and changed panes."""
    watcher = call.tmux.watch(refresh, fields, output, agents)
    in_order, sent = threading.Lock(), set[Pane]()

    def sync(fresh: bool) -> None:
        nonlocal sent
        with _acquired(in_order, call.tmux._settings.timeout) as is_held:
            if not is_held:
                return
            events, ids, changed = [*watcher.sync(fresh)], None, []
            if fresh or any(event.kind not in ("output", "agent") for event in events):
                with suppress(ProofUnavailable):
                    panes, same = list(watcher.snapshot), sent - {event.pane for event in events}
                    ids, changed = [it.id for it in panes], [it for it in panes if it not in same]
                    sent = set(panes)
            if events or fresh:
                call.notify("sync", {"sync": Sync(events, ids, changed)})

    _run(call, ("link", number), _Running(watcher, sync), is_first_fresh=True)


@contextmanager
def _acquired(lock: threading.Lock, timeout: float) -> Iterator[bool]:
    """Hold `lock`, and yield whether it was taken within `timeout`.

    If it was not, the thread that holds it will report the events.
    """
    is_held = lock.acquire(timeout=min(timeout, threading.TIMEOUT_MAX))
    try:
        yield is_held
    finally:
        if is_held:
            lock.release()


def refresh(call: Call, number: int) -> None:
    """Have the link's watcher with this number ask tmux now."""
    if running := _RUNNING.get(("link", number)):
        running.sync(True)


def prove_watched(call: Call, number: int, pins: list[Pin]) -> list[Proof]:
    """Prove pins through the link's watcher with this number."""
    return _proofs(call.tmux, ("link", number), pins)
