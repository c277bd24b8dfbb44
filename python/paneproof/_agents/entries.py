"""What an agent can say of its work, in words that are the same for every agent."""

from __future__ import annotations

from typing import Literal, TypeAlias

from msgspec import Struct

Ending: TypeAlias = Literal["done", "interrupted", "failed"]
RequestKind: TypeAlias = Literal["permission", "question", "dialog"]


class ToolCall(Struct, frozen=True):
    """A tool that the model has asked for. The model wrote `input`, so that may hold anything."""

    id: str
    tool: str
    input: dict[str, object]


class Began(Struct, frozen=True):
    """A turn has begun. Its `key` is the agent's own, and its prompt may come later."""

    key: str
    at: float
    prompt: str | None = None


class Woke(Struct, frozen=True):
    """The agent has given itself a prompt. That begins a turn only if none is under way."""

    key: str
    at: float


class Prompted(Struct, frozen=True):
    """A prompt has joined the turn with this key."""

    key: str | None
    text: str


class Said(Struct, frozen=True):
    """A part of a message of the model's."""

    message: str
    text: str


class Called(Struct, frozen=True):
    """The model has asked for a tool."""

    call: ToolCall


class Asked(Struct, frozen=True):
    """The agent waits for somebody's word on a call. Only a channel says this."""

    kind: RequestKind
    call: ToolCall
    answered: int = 0
    """How many of the call's questions have their answers."""
    is_on_screen: bool = False
    """The channel has left it to the agent's own dialog."""


class Settled(Struct, frozen=True):
    """The call with this id waits for nobody any more. It has started, or has even ended."""

    id: str
    has_ended: bool = False


class Used(Struct, frozen=True):
    """More has been spent. A `message` that is counted twice in a row counts once."""

    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    message: str | None = None


class Erred(Struct, frozen=True):
    """The model could not be reached. The agent may yet try again."""

    text: str


class Ended(Struct, frozen=True):
    """The turn with this key, or the present one, is over. `text` is its answer or its error.

    With no `how`, it has failed if its last word was an error, and is otherwise done.
    """

    key: str | None = None
    how: Ending | None = None
    text: str | None = None


Entry: TypeAlias = Began | Woke | Prompted | Said | Called | Asked | Settled | Used | Erred | Ended
