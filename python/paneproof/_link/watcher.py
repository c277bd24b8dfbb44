"""The near end of a far watcher, which outlasts its link."""

from __future__ import annotations

import itertools
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paneproof._errors import Error, ProofUnavailable
from paneproof._inbox import Inbox
from paneproof._link.link import Link, result_of, unavailable
from paneproof._link.stream import Message
from paneproof._link.tagged import decode
from paneproof._pin import Pane
from paneproof._proof import Gone, Unavailable
from paneproof._watch import Event

_NUMBERS = itertools.count()
_RETRY = 0.5
"""Seconds between attempts to open a link that is down."""


class FarWatcher:
    """In the place of the native watcher. A thread takes what the far side sends."""

    def __init__(
        self, link: Link, options: Message, as_snapshot: Callable[[list[Pane]], Any]
    ) -> None:
        self._link, self._options, self._as_snapshot = link, options, as_snapshot
        self._inbox, self._has_news, self._number = Inbox(), threading.Event(), next(_NUMBERS)
        self._messages: queue.SimpleQueue[Message | threading.Event | None] = queue.SimpleQueue()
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
                self._link.call("refresh", self._number)
                self._messages.put(taken := threading.Event())
                taken.wait(_RETRY * 4)
        self._has_news.wait()
        if self._error is not None:
            raise self._error
        self._inbox.move(into)

    def snapshot(self) -> Any:
        """The panes as last known."""
        if self._panes is None:
            cause = self._outage or Unavailable("query_failed", "call sync first")
            message = f"tmux pane proof unavailable: {cause.reason}: {cause.detail}"
            raise ProofUnavailable(message, proof=cause)
        return self._as_snapshot(self._panes)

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
        twin = FarWatcher(self._link, self._options, self._as_snapshot)
        twin._panes = self._panes
        return twin

    def close(self) -> None:
        """Stop the far watcher too."""
        self._inbox.close()
        self._messages.put(None)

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
                self._messages.get(timeout=_RETRY)

    def _follow(self) -> None:
        # What an earlier subscription has left unread must not pass for this one's.
        self._messages = queue.SimpleQueue()
        if self._inbox.is_closed:
            return None
        stream, number = self._link.start(
            "watch", [self._number], self._options, self._messages.put
        )
        has_caught_up = False
        try:
            while (message := self._messages.get()) is not None:
                if isinstance(message, threading.Event):
                    message.set()
                    continue
                if "method" not in message:
                    return result_of(message)  # type: ignore[no-any-return]
                events, panes = (
                    decode(message["params"]["events"]),
                    decode(message["params"]["panes"]),
                )
                if panes is not None:
                    known = {pane.id: pane for pane in self._panes or ()}
                    panes = [known[it] if isinstance(it, str) else it for it in panes]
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
            stream.cancel(number)
        raise unavailable(stream.cause)

    def _caught_up(self, events: list[Event], panes: list[Pane] | None) -> list[Event]:
        """A new far watcher says that every pane has appeared. This says what really changed."""
        if panes is None:
            return events if self._outage is None else []
        known = {pane.id: pane for pane in self._panes or ()}
        found = [] if self._outage is None else [Event("restored")]
        for pane in panes:
            before = known.pop(pane.id, None)
            is_same = before is not None and (before.pin._seal, before.pid) == (
                pane.pin._seal,
                pane.pid,
            )
            is_same |= before is not None and before.pid == pane.pid and pane.dead
            if before is None or not is_same:
                found.append(Event("appeared" if before is None else "replaced", pane, before))
            elif (before.session_id, before.window_id) != (pane.session_id, pane.window_id):
                found.append(Event("moved", pane, before))
            if (
                before
                and is_same
                and not pane.dead
                and (before.owner, before.fields) != (pane.owner, pane.fields)
            ):
                found.append(Event("changed", pane, before))
            if pane.dead and not (before and is_same and before.dead):
                found.append(Event("exited", pane, before))
            elif before and self._options["output"]:
                found.append(Event("output", pane, before))
        gone = (
            pane
            for pane in known.values()
            if not pane.dead and isinstance(self._link.call("prove", pane.pin), Gone)
        )
        return found + [Event("exited", pane, pane) for pane in gone]
