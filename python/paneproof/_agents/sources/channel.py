"""The source for an agent that has a channel. This runs in the helper."""

from __future__ import annotations

import os
import queue
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from paneproof._agents.call import Call
from paneproof._agents.sources.source import Sleeper, Source
from paneproof._backend.waiting import Mailbox, Receive, Waiting
from paneproof._native import SystemProcess


class _Sleeper:
    def __init__(self, wants_text: bool) -> None:
        self.wants_text, self.mailbox = wants_text, Mailbox()

    def arm(self) -> None:
        if not self.mailbox.messages.empty():
            self.mailbox = Mailbox()

    def hears_all(self) -> bool:
        return True

    def sleep(self, seconds: float) -> Waiting[None]:
        with suppress(queue.Empty):
            yield Receive(seconds, self.mailbox)


class ChannelSource(Source):
    """A source that has nothing to read, because an adapter pushes each entry to it."""

    def __init__(self) -> None:
        super().__init__()
        self.process = SystemProcess.at(os.getpid())
        self._sleepers: set[_Sleeper] = set()

    def announce(self, *, is_only_text: bool = False) -> None:
        """Wake the calls that the latest messages may concern."""
        for sleeper in self._sleepers:
            if (sleeper.wants_text or not is_only_text) and sleeper.mailbox.messages.empty():
                sleeper.mailbox.put(None)

    def read(self, call: Call) -> Waiting[None]:
        self.take()
        yield from ()

    @contextmanager
    def sleeper(self, *, wants_text: bool) -> Iterator[Sleeper]:
        self._sleepers.add(sleeper := _Sleeper(wants_text))
        try:
            yield sleeper
        finally:
            self._sleepers.discard(sleeper)
