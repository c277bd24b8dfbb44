"""A watcher's source for a server on this host. The core does most of the work."""

from __future__ import annotations

import copy

from paneproof import _native
from paneproof._backend.interface import Panes
from paneproof._values.pin import PinLike, as_pin
from paneproof._values.proof import Proof
from paneproof._watch.source import EventQueue, Options


class LocalSource:
    """Queues the events of the core's watcher, and the statuses of agents if those are wanted.

    `tmux` becomes the `tmux` attribute of each event. `Source` explains the methods.
    """

    def __init__(
        self, core: _native.Client, options: Options, queue: EventQueue, tmux: object
    ) -> None:
        self.socket_path: str | None = core.socket_path
        self._queue, self._tmux = queue, tmux
        self._watcher = core.watch(queue.wakeup, **options._asdict())
        self._agents = None
        if options.agents:
            from paneproof._watch.agents import AgentStatuses  # It loads asyncio, which is slow.

            self._agents = AgentStatuses(core, queue, tmux)
        self._requested = 0

    def is_settled(self) -> bool:
        return self._watcher.is_settled()

    def work_in_background(self) -> None:
        self._watcher.work_in_background()

    def catch_up(self) -> None:
        self._watcher.catch_up()

    def request_listing(self) -> None:
        self._requested = self._watcher.request_listing()

    def await_listing(self) -> None:
        self._watcher.await_listing(self._requested)

    def queue_events(self, *, awaits_agents: bool) -> None:
        agents = self._agents
        copies = agents.pane_events if agents else None
        self._watcher.take_events(self._queue.events, self._tmux, copies)
        if agents:
            agents.handle_events(waits=awaits_agents)

    def snapshot(self) -> Panes:
        return self._watcher.snapshot()

    def kept_proofs(self, pins: tuple[PinLike, ...]) -> tuple[Proof, ...] | None:
        return self._watcher.kept_proofs(pins)

    def prove_many(self, pins: tuple[PinLike, ...]) -> tuple[Proof, ...]:
        return self._watcher.prove_many(pins, as_pin)

    def after_fork(self, queue: EventQueue) -> LocalSource:
        child = copy.copy(self)
        child._queue, child._watcher = queue, self._watcher.after_fork(queue.wakeup)
        child._agents = self._agents and self._agents.after_fork(queue)
        return child

    def close(self) -> None:
        if self._agents:
            self._agents.close()
        self._watcher.close()
