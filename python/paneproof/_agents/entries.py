"""What an agent's transcript can say, in words that are the same for every agent."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

import attrs

Ending: TypeAlias = Literal["done", "interrupted", "failed"]


class ToolCall(NamedTuple):
    """A tool that the model has asked for. The model wrote `input`, so that may hold anything."""

    id: str
    tool: str
    input: dict[str, object]


@attrs.frozen
class Began:
    """A turn has begun. Its `key` is the agent's own, and its prompt may come later."""

    key: str
    at: float
    prompt: str | None = None


@attrs.frozen
class Prompted:
    """A prompt has joined the turn with this key."""

    key: str | None
    text: str


@attrs.frozen
class Said:
    """A part of a message of the model's."""

    message: str
    text: str


@attrs.frozen
class Called:
    """The model has asked for a tool."""

    call: ToolCall


@attrs.frozen
class Settled:
    """The call with this id has started or ended, so it waits for no permission."""

    id: str


@attrs.frozen
class Erred:
    """The model could not be reached. The agent may yet try again."""

    text: str


@attrs.frozen
class Ended:
    """The turn with this key, or the present one, is over. `text` is its answer or its error.

    With no `how`, it has failed if its last word was an error, and is otherwise done.
    """

    key: str | None = None
    how: Ending | None = None
    text: str | None = None


Entry: TypeAlias = Began | Prompted | Said | Called | Settled | Erred | Ended
