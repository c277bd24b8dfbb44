"""The interface of an adapter, which speaks the protocol of one agent's channel.

An adapter turns the agent's messages into entries, and turns orders, such as to take a prompt or to
stop, into messages. It does no I/O itself, but uses an `Outlet` and a `Pane`, which tests replace.
"""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Protocol

import msgspec

from paneproof._agents.conversation import Conversation, TurnSoFar
from paneproof._agents.entries import Asked, Delivery, Entry
from paneproof._backend.waiting import Waiting
from paneproof._values.errors import OutcomeUnknown, Refused

ORDER_TIMEOUT = 30.0
"""Seconds that an agent has to answer an order, before the outcome counts as unknown."""


class Decision(NamedTuple):
    """A caller's answer to a request. A denial with no reason ends the turn."""

    allow: bool
    reason: str | None
    answers: list[list[str]]


class Outlet(Protocol):
    """Where an adapter sends its entries, messages and timers."""

    @property
    def conversation(self) -> Conversation:
        """The conversation that has been built from the entries. Adapters only read it."""

    def say(self, *entries: Entry) -> None:
        """Add entries to the conversation."""

    def send(self, peer: str, message: bytes) -> None:
        """Send a message to one of the agent's processes."""

    def later(self, seconds: float, callback: Callable[[], object]) -> None:
        """Run `callback` after `seconds`."""


class Pane(Protocol):
    """The waits and the actions on the screen that an adapter may use during one order."""

    def until(self, condition: Callable[[], object], seconds: float) -> Waiting[bool]:
        """Wait until messages have made a condition true. Returns false if `seconds` pass first."""

    def commit(self) -> Waiting[None]:
        """Prove the caller's pin. Call this after the last wait, and before the first message."""

    def commit_at_empty_input(self) -> Waiting[None]:
        """Do as `commit` does, but first wait for an empty input. Raises if none shows."""

    def press_enter(self) -> Waiting[None]:
        """Press Enter in the agent's input."""

    def type_command(self, command: str) -> Waiting[None]:
        """Type a command of the agent's interface, such as `/new`."""

    def close_dialog(self, is_open: Callable[[], object]) -> Waiting[None]:
        """Dismiss the dialog on the screen with Escape, if `is_open` is still true."""

    def unlock(self) -> None:
        """Release the input lock, so that others can type during a long wait."""


class Adapter(ABC):
    """Speaks one agent's protocol.

    An order raises `OutcomeUnknown` if it may have taken effect, and another error if it has not.
    """

    def __init__(self, outlet: Outlet) -> None:
        self._outlet, self._say, self._conversation = outlet, outlet.say, outlet.conversation

    @abstractmethod
    def receive(self, peer: str, message: bytes) -> None:
        """Handle one message. If this raises, the agent's state becomes `unknown`."""

    @abstractmethod
    def give(self, pane: Pane, text: str, delivery: Delivery) -> Waiting[bool]:
        """Give a prompt, and wait until its turn begins. Returns false if the agent is busy."""

    @abstractmethod
    def answer(self, pane: Pane, asked: Asked, decision: Decision) -> Waiting[bool]:
        """Answer a request. Returns false if somebody else has answered first."""

    @abstractmethod
    def steer(self, pane: Pane, text: str) -> Waiting[None]:
        """Add text to the open turn."""

    @abstractmethod
    def stop(self, pane: Pane) -> Waiting[None]:
        """Tell the open turn to stop, with its subagents."""

    @abstractmethod
    def compact(self, pane: Pane) -> Waiting[None]:
        """Have an idle agent summarise its conversation, and wait until it has."""

    @abstractmethod
    def clear(self, pane: Pane) -> Waiting[None]:
        """Tell an idle agent to start a new conversation."""

    def set_reason(self, pane: Pane, asked: Asked, reason: str | None) -> Waiting[bool]:
        """Set the reason that the model gets if its call is denied at a dialog.

        Returns false if the agent cannot take a reason for this call.
        """
        yield from ()
        return False

    def _require_idle(self) -> None:
        if not self._conversation.is_idle:
            raise Refused("nothing was done: the agent is not idle", "not_ready")

    def _open_turn(self) -> TurnSoFar:
        if (turn := self._conversation.open) is None:
            raise Refused("nothing was sent: no turn is running", "not_ready")
        return turn


class Orders:
    """Sends numbered orders as JSON, and matches the agent's answers to them.

    An answer is the agent's reason for refusing the order, or an empty string on success.
    """

    def __init__(self, outlet: Outlet) -> None:
        self._outlet, self._numbers = outlet, itertools.count()
        self._refusals: dict[int, str | None] = {}

    def send(self, verb: str, **details: object) -> int:
        """Send an order, and return its number."""
        order = {"do": verb, "number": (number := next(self._numbers)), **details}
        self._outlet.send("agent", msgspec.json.encode(order))
        return number

    def perform(
        self,
        pane: Pane,
        verb: str,
        seconds: float = ORDER_TIMEOUT,
        is_too_late: Callable[[], object] = lambda: False,
        /,
        **details: object,
    ) -> Waiting[str]:
        """Send an order, and return why the agent refused it, or an empty string."""
        self._refusals[number := self.send(verb, **details)] = None
        try:
            yield from pane.until(
                lambda: self._refusals[number] is not None or is_too_late(), seconds
            )
            if (refusal := self._refusals[number]) is None:
                raise OutcomeUnknown(
                    f"the agent has not answered the order to {verb}, which may still take effect"
                )
            return refusal
        finally:
            del self._refusals[number]

    def hear(self, number: int, refusal: str) -> None:
        """Store the agent's answer to an order."""
        if number in self._refusals:
            self._refusals[number] = refusal
