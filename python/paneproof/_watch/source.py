"""The interface between a watcher and each of its servers, and the queue of their events."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from paneproof import _native
from paneproof._backend.interface import Panes
from paneproof._values.event import Event
from paneproof._values.pin import PinLike
from paneproof._values.proof import Proof

_MOST_EVENTS = 10_000
"""The size of a full queue. Sources then pause, and later catch up by comparing listings."""


class Options(NamedTuple):
    """The arguments of `Tmux.watch`."""

    refresh: float
    fields: dict[str, str]
    output: bool
    agents: bool


class EventQueue:
    """The events that no sync has returned yet. Any thread may add some."""

    def __init__(self, events: list[Event]) -> None:
        self.events = events
        self.wakeup = _native.Wakeup()

    def put(self, events: Iterable[Event]) -> None:
        """Add events, and make a sync due."""
        self.events.extend(list(events))
        self.wakeup.set()

    def is_full(self) -> bool:
        """Whether sources should hold their events back."""
        return len(self.events) >= _MOST_EVENTS


class Source(Protocol):
    """Follows one server for a watcher.

    A source makes the queue's descriptor readable when a sync is due. A listing is one request to
    tmux for all the panes.
    """

    @property
    def socket_path(self) -> str | None:
        """The path of the server's socket, or `None` if a remote host has not said it yet."""

    def is_settled(self) -> bool:
        """Whether `catch_up` has nothing to do, provided that the descriptor is not readable."""

    def work_in_background(self) -> None:
        """From now on, make each listing on a background thread, as soon as it is due."""

    def catch_up(self) -> None:
        """Wait until the source has found everything that a blocking sync must report."""

    def request_listing(self) -> None:
        """Make a listing due now, even if the kernel has reported no change."""

    def await_listing(self) -> None:
        """Wait for the listing that was last requested."""

    def queue_events(self, *, awaits_agents: bool) -> None:
        """Put the events that the source has found in the queue.

        With `awaits_agents`, first wait briefly for the present status of each agent.
        """

    def snapshot(self) -> Panes:
        """Return the panes as last known. The object stays the same while no pane changes."""

    def kept_proofs(self, pins: tuple[PinLike, ...]) -> tuple[Proof, ...] | None:
        """Return the proof of each pin if no waiting is needed, and otherwise `None`."""

    def prove_many(self, pins: tuple[PinLike, ...]) -> tuple[Proof, ...]:
        """Return the proof of each pin."""

    def after_fork(self, queue: EventQueue) -> Source:
        """Return a source for a forked child, which continues from the same panes."""

    def close(self) -> None:
        """Release the source's descriptors, and end its threads."""
