"""A server at the far end of a link, as a source of a watcher. It outlasts its link."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import attrs

from paneproof import _native
from paneproof._backend import steps
from paneproof._backend.interface import Listed
from paneproof._backend.waiting import Deadline, Receive, block, slices
from paneproof._link import codec
from paneproof._link.carrier import link_down, outage_of
from paneproof._link.link import Link
from paneproof._link.stream import FarRequest
from paneproof._values.errors import Error, unproven
from paneproof._values.event import Event
from paneproof._values.pin import Pane, PinLike, as_pins, server_of
from paneproof._values.proof import Gone, Proof, Unavailable
from paneproof._watch.source import EventQueue, Options

_NUMBERS = itertools.count()
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
"""Seconds between attempts to reach the far watcher. Each failure doubles the pause."""
_DELIVERY = 2.0
"""Seconds that the thread has to take in a sync which has already arrived."""


@attrs.frozen
class Sync:
    """What one far sync found. `ids` lists the panes if any changed, and `panes` those that did."""

    events: list[Event]
    ids: list[str] | None
    panes: list[Pane]


class FarSource:
    """Runs a watcher on the far side. A thread takes what that sends, and renews it if lost.

    `tmux` is what its events name as their server.
    """

    def __init__(self, link: Link, options: Options, queue: EventQueue, tmux: object) -> None:
        _native.seconds("refresh", options.refresh)
        _native.check_formats(options.fields)
        self._link, self._options, self._queue, self._tmux = link, options, queue, tmux
        self._number = next(_NUMBERS)
        self._listed: Listed | None = None
        self._outage: Unavailable | None = None
        self._subscription: FarRequest | None = None
        self._listing: FarRequest | None = None
        self._has_heard, self._is_closed = threading.Event(), threading.Event()
        self._is_subscribed = False
        # Callers may start several threads at once. The one that takes this stays.
        self._taken_by_thread = threading.Lock()
        queue.wakeup.ring()

    @property
    def socket_path(self) -> str | None:
        return self._link.carrier.hello.get("socket_path")

    def is_settled(self) -> bool:
        return self._has_heard.is_set()

    def work_in_background(self) -> None:
        if not self._taken_by_thread.locked():
            threading.Thread(target=self._run, name="paneproof-watch", daemon=True).start()

    def catch_up(self) -> None:
        """Only the first sync waits, since the far side sends each change as it finds it."""
        self.work_in_background()
        any(map(self._has_heard.wait, slices(float("inf"))))

    def request_listing(self) -> None:
        self._listing = None
        if self._is_subscribed:
            with suppress(Error):
                self._link.carrier.send(sent := FarRequest("backend.refresh", self._name()))
                self._listing = sent

    def await_listing(self) -> None:
        if (listing := self._listing) and (subscription := self._subscription):
            self._listing = None
            block(Receive(float("inf"), listing))
            # The far side has sent its sync before its reply, so this comes after that sync.
            subscription.put(is_taken := threading.Event())
            is_taken.wait(_DELIVERY)
        self.catch_up()

    def queue_events(self, *, awaits_agents: bool) -> None:
        """The thread has queued them."""

    def snapshot(self) -> Listed:
        if self._listed is None:
            not_yet = Unavailable("query_failed", "the watcher has not synced yet; call sync first")
            raise unproven(not_yet if self._outage is None else self._outage)
        return self._listed

    def kept_proofs(self, pins: tuple[PinLike, ...]) -> None:
        """What is known here is always behind the far side."""

    def prove_many(self, pins: tuple[PinLike, ...]) -> tuple[Proof, ...]:
        """One round trip. While the link is down, only the thread tries to open it."""
        request = FarRequest("backend.prove_watched", self._name() | {"pins": as_pins(pins)})
        if (outage := self._outage) is not None and self._is_link_down():
            return (outage,) * len(pins)
        try:
            stream = self._link.carrier.send(request)
            if (reply := block(Receive(float("inf"), request))) is None:
                return (link_down(stream.cause),) * len(pins)
            return tuple(codec.load(self._link.carrier.result(reply), list[Proof]))
        except Error as error:
            if (outage := outage_of(error)) is None:
                raise
            return (outage,) * len(pins)
        finally:
            request.abandon()

    def after_fork(self, queue: EventQueue) -> FarSource:
        child = FarSource(self._link, self._options, queue, self._tmux)
        child._listed = self._listed
        return child

    def close(self) -> None:
        self._is_closed.set()
        self._has_heard.set()
        if self._subscription:
            self._subscription.put(None)

    def _name(self) -> dict[str, Any]:
        return {"number": self._number}

    def _is_link_down(self) -> bool:
        was_lost = self._outage is not None and self._outage.reason == "link_down"
        return was_lost and not self._link.carrier.is_open()

    def _put(self, events: list[Event]) -> None:
        for event in events:
            if event.kind in ("unavailable", "restored"):
                self._outage = event.cause
        tmux = self._tmux
        self._queue.put(events if tmux is None else [attrs.evolve(it, tmux=tmux) for it in events])

    def _run(self) -> None:
        if not self._taken_by_thread.acquire(blocking=False):
            return
        pause = _FIRST_PAUSE
        while not self._is_closed.is_set():
            is_lasting = Deadline(pause)
            try:
                self._follow()
            except Exception as error:
                cause = getattr(error, "proof", None)
                if not isinstance(cause, Unavailable):
                    cause = Unavailable("query_failed", f"the far watcher failed: {error!r}")
                if self._outage is None:
                    self._put([Event("unavailable", cause=cause)])
                self._outage = cause
            if self._is_subscribed and not is_lasting.left():
                pause = _FIRST_PAUSE
            self._is_subscribed = False
            self._has_heard.set()
            self._pause(Deadline(pause))
            pause = min(pause * 2, _LONGEST_PAUSE)

    def _pause(self, pause: Deadline) -> None:
        """Wait for the pause to end, and for room in the queue.

        The pause ends early if another call has opened a link that was down.
        """
        was_down = self._is_link_down()
        while not self._is_closed.wait(_FIRST_PAUSE):
            is_back = was_down and not self._is_link_down()
            if (is_back or not pause.left()) and not self._queue.is_full():
                return

    def _follow(self) -> None:
        """Queue the events of one far watcher, until it fails or the queue is full."""
        has_caught_up = False
        for sync in self._syncs():
            events, panes = sync.events, None
            if sync.ids is not None:
                known = {pane.id: pane for pane in (*self._panes(), *sync.panes)}
                panes = [known[id] for id in sync.ids]
            if not has_caught_up:
                events, has_caught_up = self._caught_up(events, panes), panes is not None
            if panes is not None:
                self._listed = Listed(self._link, self._options.fields, panes)
            self._put(events)
            self._is_subscribed = True
            self._has_heard.set()
            if self._queue.is_full():
                return

    def _syncs(self) -> Iterator[Sync]:
        """Start a far watcher, and yield what it sends. Closing this ends that watcher."""
        self._number = next(_NUMBERS)
        request = FarRequest("backend.watch", self._name() | self._options._asdict())
        self._subscription = request
        if self._is_closed.is_set():
            return
        stream = self._link.carrier.send(request)
        try:
            while (message := request.messages.get()) is not None:
                if isinstance(message, threading.Event):
                    message.set()
                elif "method" in message:
                    yield codec.load(message["params"]["sync"], Sync)
                else:
                    self._link.carrier.result(message)
                    return
        finally:
            request.abandon()
        if not self._is_closed.is_set():
            raise unproven(link_down(stream.cause))

    def _panes(self) -> list[Pane]:
        return self._listed.panes() if self._listed is not None else []

    def _caught_up(self, events: list[Event], panes: list[Pane] | None) -> list[Event]:
        """Return what has really changed, where a new far watcher says that every pane appeared."""
        if panes is None:
            return events if self._outage is None else []
        found = [] if self._outage is None else [Event("restored")]
        servers, known = {server_of(pane.pin) for pane in panes}, {}
        for pane in self._panes():
            if server_of(pane.pin) in servers:
                known[pane.id] = pane
            elif not pane.dead and isinstance(self._link.run(steps.prove, pane.pin), Gone):
                found.append(Event("exited", pane, pane))
        found += [Event(*change) for change in _native.changes([*known.values()], panes)]
        found += [event for event in events if event.kind == "agent"]
        # Any of them may have printed meanwhile.
        stayed = (it for it in panes if self._options.output and it.id in known and not it.dead)
        return found + [Event("output", pane, known[pane.id]) for pane in stayed]
