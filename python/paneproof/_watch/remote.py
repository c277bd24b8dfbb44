"""A watcher's source for a remote server. It reconnects whenever its link is lost."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import attrs

from paneproof import _native
from paneproof._backend import steps
from paneproof._backend.interface import PaneList
from paneproof._backend.waiting import Deadline, Receive, block, slices
from paneproof._link import codec
from paneproof._link.connection import link_down, outage_of
from paneproof._link.link import Link
from paneproof._link.stream import RemoteRequest
from paneproof._values.errors import Error, unproven
from paneproof._values.event import Event
from paneproof._values.pin import Pane, PinLike, as_pins, server_of
from paneproof._values.proof import Gone, Proof, Unavailable
from paneproof._watch.source import EventQueue, Options

_NUMBERS = itertools.count()
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
"""Seconds between attempts to start the remote watcher. Each failure doubles the pause."""
_DELIVERY = 2.0
"""Seconds that the background thread gets to queue a sync that has already arrived."""


@attrs.frozen
class Sync:
    """What one sync of the remote watcher has found.

    If the panes may have changed, `ids` lists them all in order, and `panes` has only those that
    have changed. Otherwise `ids` is `None`.
    """

    events: list[Event]
    ids: list[str] | None
    panes: list[Pane]


class RemoteSource:
    """Runs a watcher on the remote host, and queues its events from a background thread.

    The thread starts a new remote watcher whenever the last one is lost. `tmux` becomes the `tmux`
    attribute of each event. `Source` explains the public methods.
    """

    def __init__(self, link: Link, options: Options, queue: EventQueue, tmux: object) -> None:
        _native.seconds("refresh", options.refresh)
        _native.check_formats(options.fields)
        self._link, self._options, self._queue, self._tmux = link, options, queue, tmux
        self._number = next(_NUMBERS)
        self._listed: PaneList | None = None
        self._outage: Unavailable | None = None
        self._subscription: RemoteRequest | None = None
        self._listing: RemoteRequest | None = None
        self._has_answer, self._is_closed = threading.Event(), threading.Event()
        self._is_subscribed = False
        # Racing callers may each start a thread. Only the thread that takes this lock goes on.
        self._thread_lock = threading.Lock()
        queue.wakeup.set()

    @property
    def socket_path(self) -> str | None:
        return self._link.connection.hello.get("socket_path")

    def is_settled(self) -> bool:
        return self._has_answer.is_set()

    def work_in_background(self) -> None:
        if not self._thread_lock.locked():
            threading.Thread(target=self._run, name="paneproof-watch", daemon=True).start()

    def catch_up(self) -> None:
        """Wait for the first sync only, since the remote watcher sends each later one unasked."""
        self.work_in_background()
        any(map(self._has_answer.wait, slices(float("inf"))))

    def request_listing(self) -> None:
        self._listing = None
        if self._is_subscribed:
            with suppress(Error):
                self._link.connection.send(
                    sent := RemoteRequest("backend.refresh", self._identifier())
                )
                self._listing = sent

    def await_listing(self) -> None:
        if (listing := self._listing) and (subscription := self._subscription):
            self._listing = None
            block(Receive(float("inf"), listing))
            # The remote watcher sends its sync before its reply. So the thread reaches this marker
            # only after it has queued that sync's events.
            subscription.put(is_taken := threading.Event())
            is_taken.wait(_DELIVERY)
        self.catch_up()

    def queue_events(self, *, awaits_agents: bool) -> None:
        """Do nothing, because the background thread has already queued the events."""

    def snapshot(self) -> PaneList:
        if self._listed is None:
            not_yet = Unavailable(
                "query_failed", "the watcher has not synced yet, so call sync first"
            )
            raise unproven(not_yet if self._outage is None else self._outage)
        return self._listed

    def kept_proofs(self, pins: tuple[PinLike, ...]) -> None:
        """Return `None`, because what is known here always lags behind the remote server."""

    def prove_many(self, pins: tuple[PinLike, ...]) -> tuple[Proof, ...]:
        """Prove the pins in one round trip. A link that is down is left to the thread to reopen."""
        request = RemoteRequest(
            "backend.prove_watched", self._identifier() | {"pins": as_pins(pins)}
        )
        if (outage := self._outage) is not None and self._is_link_down():
            return (outage,) * len(pins)
        try:
            stream = self._link.connection.send(request)
            if (reply := block(Receive(float("inf"), request))) is None:
                return (link_down(stream.cause),) * len(pins)
            return tuple(codec.load(self._link.connection.result(reply), list[Proof]))
        except Error as error:
            if (outage := outage_of(error)) is None:
                raise
            return (outage,) * len(pins)
        finally:
            request.abandon()

    def after_fork(self, queue: EventQueue) -> RemoteSource:
        child = RemoteSource(self._link, self._options, queue, self._tmux)
        child._listed = self._listed
        return child

    def close(self) -> None:
        self._is_closed.set()
        self._has_answer.set()
        if self._subscription:
            self._subscription.put(None)

    def _identifier(self) -> dict[str, Any]:
        """Return the parameter that identifies this source's remote watcher in a request."""
        return {"number": self._number}

    def _is_link_down(self) -> bool:
        was_lost = self._outage is not None and self._outage.reason == "link_down"
        return was_lost and not self._link.connection.is_open()

    def _put(self, events: list[Event]) -> None:
        for event in events:
            if event.kind in ("unavailable", "restored"):
                self._outage = event.cause
        tmux = self._tmux
        self._queue.put(events if tmux is None else [attrs.evolve(it, tmux=tmux) for it in events])

    def _run(self) -> None:
        """Run the background thread, which follows one remote watcher after another."""
        if not self._thread_lock.acquire(blocking=False):
            return
        pause = _FIRST_PAUSE
        while not self._is_closed.is_set():
            stable_after = Deadline(pause)
            try:
                self._follow()
            except Exception as error:
                cause = getattr(error, "proof", None)
                if not isinstance(cause, Unavailable):
                    cause = Unavailable("query_failed", f"the remote watcher failed: {error!r}")
                if self._outage is None:
                    self._put([Event("unavailable", cause=cause)])
                self._outage = cause
            if self._is_subscribed and not stable_after.left():
                pause = _FIRST_PAUSE
            self._is_subscribed = False
            self._has_answer.set()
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
        """Queue the events of one remote watcher, until it fails or the queue is full."""
        has_caught_up = False
        for sync in self._syncs():
            events, panes = sync.events, None
            if sync.ids is not None:
                known = {pane.id: pane for pane in (*self._panes(), *sync.panes)}
                panes = [known[id] for id in sync.ids]
            if not has_caught_up:
                events, has_caught_up = self._missed_events(events, panes), panes is not None
            if panes is not None:
                self._listed = PaneList(self._link, self._options.fields, panes)
            self._put(events)
            self._is_subscribed = True
            self._has_answer.set()
            if self._queue.is_full():
                return

    def _syncs(self) -> Iterator[Sync]:
        """Start a remote watcher, and yield its syncs. Closing the generator ends that watcher."""
        self._number = next(_NUMBERS)
        request = RemoteRequest("backend.watch", self._identifier() | self._options._asdict())
        self._subscription = request
        if self._is_closed.is_set():
            return
        stream = self._link.connection.send(request)
        try:
            while (message := request.messages.get()) is not None:
                if isinstance(message, threading.Event):
                    message.set()
                elif "method" in message:
                    yield codec.load(message["params"]["sync"], Sync)
                else:
                    self._link.connection.result(message)
                    return
        finally:
            request.abandon()
        if not self._is_closed.is_set():
            raise unproven(link_down(stream.cause))

    def _panes(self) -> list[Pane]:
        return self._listed.panes() if self._listed is not None else []

    def _missed_events(self, events: list[Event], panes: list[Pane] | None) -> list[Event]:
        """Return the events since the panes were last known, given a new remote watcher's sync.

        A new watcher reports every pane as `appeared`, so its own events cannot be passed on.
        """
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
        # Any pane that is still there may have printed something during the outage.
        stayed = (it for it in panes if self._options.output and it.id in known and not it.dead)
        return found + [Event("output", pane, known[pane.id]) for pane in stayed]
