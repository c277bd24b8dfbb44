"""The near end of a far watcher, which outlasts its link."""

from __future__ import annotations

import itertools
import queue
import threading
from contextlib import suppress

import attrs

from paneproof import _native
from paneproof._backend import steps
from paneproof._backend.interface import Backend, Listed
from paneproof._backend.waiting import Mailbox
from paneproof._link import wire
from paneproof._link.carrier import Carrier, down
from paneproof._link.inbox import Inbox
from paneproof._link.stream import FarRequest
from paneproof._values.errors import Error, unproven
from paneproof._values.event import Event
from paneproof._values.pin import Pane, Pin, server_of
from paneproof._values.proof import Gone, Proof, Unavailable

_NUMBERS = itertools.count()
_RETRY = 0.5
"""Seconds between attempts to open a link that is down."""


@attrs.frozen
class Sync:
    """What one far sync found. `ids` lists the panes if any changed, and `panes` those that did."""

    events: list[Event]
    ids: list[str] | None
    panes: list[Pane]


class FarWatcher:
    """In the place of the native watcher. Its thread takes what the far side sends.

    The next `sync` raises that thread's error.
    """

    def __init__(
        self,
        link: Backend,
        carrier: Carrier,
        refresh: float,
        fields: dict[str, str],
        output: bool,
        agents: bool,
    ) -> None:
        self._link, self._carrier = link, carrier
        self._refresh, self._fields, self._output = refresh, fields, output
        self._agents = agents
        self._inbox, self._has_news, self._number = Inbox(), threading.Event(), next(_NUMBERS)
        self._mailbox = Mailbox()
        self._panes: list[Pane] | None = None
        self._outage: Unavailable | None = None
        self._error: Exception | None = None
        self._is_subscribed = False
        # Callers may start several threads at once. The one that takes this stays.
        self._taken_by_thread = threading.Lock()

    def is_quiet(self) -> bool:
        """Whether a sync would find nothing."""
        return self._has_news.is_set() and not (
            self._inbox.events or self._inbox.is_closed or self._error
        )

    def sync(self, *, fresh: bool, into: list[Event]) -> None:
        """The first sync waits for the far side's first, and so does a fresh one for its next."""
        self.fileno()
        if fresh and self._is_subscribed:
            with suppress(Error):
                self._carrier.send(
                    request := FarRequest("backend.refresh", {"number": self._number})
                )
                request.messages.get()
                self._mailbox.put(taken := threading.Event())
                taken.wait(_RETRY * 4)
        self._has_news.wait()
        if self._error is not None:
            raise self._error
        self._inbox.move(into)

    def kept_proof(self, pin: object) -> None:
        """What is known here is always behind the far side."""

    def prove(self, pin: Pin, given: object) -> Proof:
        """One round trip, as any proof."""
        self._inbox.fileno()
        return self._link.run(steps.prove, pin)

    def snapshot(self) -> Listed:
        """The panes as last known."""
        if self._panes is None:
            raise unproven(self._outage or Unavailable("query_failed", "call sync first"))
        return Listed(self._link, self._fields, self._panes)

    def wait(self, timeout: float) -> bool:
        """Block until there are events."""
        self.fileno()
        return not self._has_news.is_set() or self._inbox.wait(timeout)

    def fileno(self) -> int:
        """Readable while there are events. Nothing is sent before this is first asked for."""
        descriptor = self._inbox.fileno()
        if not self._taken_by_thread.locked():
            threading.Thread(target=self._run, name="paneproof-watch", daemon=True).start()
        return descriptor

    def after_fork(self) -> FarWatcher:
        """One that goes on from the same view."""
        twin = FarWatcher(
            self._link, self._carrier, self._refresh, self._fields, self._output, self._agents
        )
        twin._panes = self._panes
        return twin

    def close(self) -> None:
        """Stop the far watcher too."""
        self._inbox.close()
        self._mailbox.put(None)

    def _run(self) -> None:
        if not self._taken_by_thread.acquire(blocking=False):
            return
        while not self._inbox.is_closed:
            try:
                self._follow()
            except Exception as error:
                cause = getattr(error, "proof", None)
                if not isinstance(cause, Unavailable):
                    self._error = error
                    self._inbox.put([Event("unavailable")])
                    return
                if self._outage is None:
                    self._inbox.put([Event("unavailable", cause=cause)])
                self._outage = cause
            finally:
                self._is_subscribed = False
                self._has_news.set()
            with suppress(queue.Empty):
                self._mailbox.messages.get(timeout=_RETRY)

    def _follow(self) -> None:
        options = {"refresh": self._refresh, "fields": self._fields, "output": self._output}
        options["agents"] = self._agents
        request = self._mailbox = FarRequest("backend.watch", {"number": self._number} | options)
        if self._inbox.is_closed:
            return
        stream, has_caught_up = self._carrier.send(request), False
        try:
            while (message := request.messages.get()) is not None:
                if isinstance(message, threading.Event):
                    message.set()
                    continue
                if "method" not in message:
                    self._carrier.result(message)
                    return
                sync: Sync = wire.form(Sync).read(message["params"]["sync"])
                events, panes = sync.events, None
                if sync.ids is not None:
                    known = {pane.id: pane for pane in (*(self._panes or ()), *sync.panes)}
                    panes = [known[it] for it in sync.ids]
                if not has_caught_up:
                    events, has_caught_up = self._caught_up(events, panes), panes is not None
                for event in events:
                    if event.kind in ("unavailable", "restored"):
                        self._outage = event.cause
                self._panes = self._panes if panes is None else panes
                self._inbox.put(events)
                self._is_subscribed = True
                self._has_news.set()
        finally:
            request.abandon()
        raise unproven(down(stream.cause))

    def _caught_up(self, events: list[Event], panes: list[Pane] | None) -> list[Event]:
        """A new far watcher says that every pane has appeared. This says what really changed."""
        if panes is None:
            return events if self._outage is None else []
        found = [] if self._outage is None else [Event("restored")]
        servers, known = {server_of(pane.pin) for pane in panes}, {}
        for pane in self._panes or ():
            if server_of(pane.pin) in servers:
                known[pane.id] = pane
            elif not pane.dead and isinstance(self._link.run(steps.prove, pane.pin), Gone):
                found.append(Event("exited", pane, pane))
        found += [Event(*change) for change in _native.changes([*known.values()], panes)]
        found += [event for event in events if event.kind == "agent"]
        # Any of them may have printed meanwhile.
        stayed = (pane for pane in panes if self._output and pane.id in known and not pane.dead)
        return found + [Event("output", pane, known[pane.id]) for pane in stayed]
