"""What the host needs of each agent's own protocol."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from paneproof._agents.channel.conversation import Conversation
from paneproof._agents.channel.tasks import Task
from paneproof._agents.entries import Asked
from paneproof._agents.journal import Delivery

TAKING = 30.0
"""Seconds that an agent may take over an order, before its outcome counts as unknown."""


class Word(NamedTuple):
    """What a caller says to a request. A denial with no reason ends the turn."""

    allow: bool
    reason: str | None
    answers: list[list[str]]


class Prompt(NamedTuple):
    """A prompt on its way, and the caller who gives it."""

    text: str
    delivery: Delivery
    ask_for_enter: Callable[[], None]
    has_caller: Callable[[], bool]


class Adapter(Protocol):
    """Each task raises `Refused` if it has done nothing, and `OutcomeUnknown` if it cannot tell."""

    conversation: Conversation

    def find_transcript(self, home: Path, session: str) -> Path | None:
        """As the agent's kind does."""

    def begin(self, prompt: Prompt) -> Task[bool]:
        """Give a prompt, and see its turn begin. False if the agent turns out to be busy."""

    def reply(self, asked: Asked, word: Word) -> Task[bool]:
        """False if somebody else's answer has won."""

    def steer(self, text: str) -> Task[None]:
        """Add to the open turn."""

    def interrupt(self) -> Task[None]:
        """Have the open turn stop, with its subagents."""

    def compact(self) -> Task[None]:
        """Have an idle agent summarise its conversation, and see that done."""

    def clear(self) -> Task[None]:
        """Have an idle agent start a new conversation."""
