"""The interface through which a session acts on its agent."""

from __future__ import annotations

from typing import Protocol

from paneproof._agents.call import Call
from paneproof._agents.entries import Delivery
from paneproof._agents.requests import Response
from paneproof._backend.waiting import Waiting
from paneproof._values.agent import Request


class Control(Protocol):
    """A way to act on an agent.

    An action raises `OutcomeUnknown` if it may have taken effect, and another error if it has not.
    The session holds the input lock for `give`, `stop`, `compact` and `clear`.
    """

    def normalized(self, text: str) -> str:
        """Return a prompt in the form in which the agent will record it."""

    def give(self, call: Call, text: str, delivery: Delivery) -> Waiting[bool]:
        """Give a prompt to an idle agent. Returns false if the agent turns out to be busy."""

    def answer(self, call: Call, request: Request, response: Response) -> Waiting[None]:
        """Answer this request and no other, and wait until the agent has taken the answer."""

    def stop(self, call: Call) -> Waiting[None]:
        """Stop the work of an agent that is not idle, and wait until it has stopped."""

    def steer(self, call: Call, text: str) -> Waiting[None]:
        """Add text to the turn that is under way."""

    def compact(self, call: Call) -> Waiting[None]:
        """Have an idle agent summarise its conversation, and wait until it has."""

    def clear(self, call: Call) -> Waiting[None]:
        """Tell an idle agent to start a new conversation."""
