"""What a watcher needs of each of its servers, and the queue that their events share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from paneproof import _native
from paneproof._backend.interface import Panes
from paneproof._values.event import Event
from paneproof._values.pin import PinLike
from paneproof._values.proof import Proof

_MOST_EVENTS = 10_000
"""While this many wait for a sync, sources add no more. They catch up by comparing afterwards."""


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
        self.wakeup.ring()

    def is_full(self) -> bool:
        """Whether sources should hold their events back."""
        return len(self.events) >= _MOST_EVENTS


class Source(Protocol):
    """One server of a watcher. It makes the queue's descriptor readable when a sync is due."""

    @property
    def socket_path(self) -> str | None:
        """The path of the server's socket, if that is known without asking."""

    def is_settled(self) -> bool:
        """Whether `catch_up` has nothing to do, provided that the descriptor is not readable."""

    def work_in_background(self) -> None:
        """Ask tmux from now on whenever that is due, on a thread of the source's own."""

    def catch_up(self) -> None:
        """Wait until the source knows what a blocking sync must report."""

    def request_listing(self) -> None:
        """Make a listing due now, whatever the kernel says."""

    def await_listing(self) -> None:
        """Wait for the listing that was last requested."""

    def queue_events(self, *, awaits_agents: bool) -> None:
        """Put the events that the source knows of in the queue."""

    def snapshot(self) -> Panes:
        """Return the panes as last known. This is the same object for as long as they are."""

    def kept_proofs(self, pins: tuple[PinLike, ...]) -> tuple[Proof, ...] | None:
        """Return the proof of each pin, if that takes no waiting."""

    def prove_many(self, pins: tuple[PinLike, ...]) -> tuple[Proof, ...]:
        """Return the proof of each pin."""

    def after_fork(self, queue: EventQueue) -> Source:
        """Return a source for a forked child, which goes on from the same panes."""

    def close(self) -> None:
        """Release the source's descriptors, and end its threads."""
