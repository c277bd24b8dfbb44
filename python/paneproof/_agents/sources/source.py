"""The interface between an observer and the source of a conversation's entries."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from paneproof._agents import last_conversation
from paneproof._agents.call import Call
from paneproof._agents.conversation import Conversation
from paneproof._agents.entries import Entry, Opened
from paneproof._backend.waiting import Waiting
from paneproof._native import SystemProcess


class Sleeper(Protocol):
    """Lets one call sleep until its source may have new entries."""

    def arm(self) -> None:
        """Start to listen for changes. Call this before each read of the source."""

    def hears_all(self) -> bool:
        """Whether every entry since `arm` will end the sleep. If not, the caller must poll."""

    def sleep(self, seconds: float) -> Waiting[None]:
        """Sleep for up to `seconds`."""


class Source(ABC):
    """Supplies the entries of one conversation."""

    def __init__(self) -> None:
        self.conversation = Conversation()
        self.lock = threading.RLock()
        """Threads hold this to change or judge the conversation, and never while they wait."""
        self.process: SystemProcess | None = None
        """The agent's own process, or one with the same directory and environment variables."""

    def take(self, *entries: Entry) -> None:
        """Give entries to the conversation. With no entries, only the time is updated."""
        with self.lock:
            before = self.conversation.opened
            self.conversation.take(entries, time.time())
            if (opened := self.conversation.opened) is not before and opened is not None:
                self._note(opened, before)

    def _note(self, opened: Opened, before: Opened | None) -> None:
        """Save a new conversation's id, so that a later agent with the same key can resume it."""
        is_new, process = before is None or before.session != opened.session, self.process
        if is_new and process and process.runs():
            file = process.variable(last_conversation.VARIABLE)
            if file:
                last_conversation.note(Path(file), opened)

    def moment(self) -> object:
        """Return a value that differs between two requests which otherwise look the same."""
        return self.conversation.doing.since

    @abstractmethod
    def read(self, call: Call) -> Waiting[None]:
        """Bring the conversation up to date."""

    @abstractmethod
    def sleeper(self, *, wants_text: bool) -> AbstractContextManager[Sleeper]:
        """Return a sleeper. It need not wake for pieces of text unless those are wanted."""
