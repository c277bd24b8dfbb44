"""What a caller asks of a helper, and what it hears. A connection has one line of JSON each way.

A helper may outlive the release that started it, so a change here needs a new `VERSION`.
"""

from __future__ import annotations

import hashlib
from typing import TypeAlias

from msgspec import Struct

from paneproof._agents.entries import Asked, ToolCall
from paneproof._agents.journal import Delivery
from paneproof._agents.narration import Happening
from paneproof._agents.state import TurnSoFar

VERSION = 1
LONGEST = 64 << 20
"""Bytes in one line."""


def request_id(call_id: str, answered: int = 0) -> str:
    """The same whether a request is known from the channel or from the screen."""
    return hashlib.sha256(ascii((call_id, answered)).encode()).hexdigest()[:16]


class Message(Struct, tag=True, frozen=True):
    """Its `type` is the name of its class."""


class GetSummary(Message, frozen=True):
    """Gives a `Summary`."""


class Find(Message, frozen=True):
    """Gives `Found` for the turn with this id, `Earlier`, or `Done` for no such turn."""

    id: str


class Begin(Message, frozen=True):
    """Gives `Found`, or `Done` if the agent is busy. `NeedsEnter` may come first."""

    text: str
    id: str | None


class Wait(Message, frozen=True):
    """Gives `Report`, once the turn ends or needs input, or has more steps than `heard`."""

    id: str
    heard: int | None = None


class Reply(Message, frozen=True):
    """Gives `Found` for the turn that asked, or `Done` if the request is for the screen."""

    request: str
    allow: bool
    reason: str | None
    answers: list[list[str]] | None


class Steer(Message, frozen=True):
    """Gives `Done`."""

    text: str


class Interrupt(Message, frozen=True):
    """Gives `Found` once the turn has stopped, or `Done` if there was none."""


class Compact(Message, frozen=True):
    """Gives `Done`."""


class Clear(Message, frozen=True):
    """Gives `Done`."""


class Found(Message, frozen=True):
    """A turn of this helper's time. If a caller gave its prompt, it has that `delivery`."""

    id: str
    began_at: float
    delivery: Delivery | None


class Summary(Message, frozen=True):
    """What the agent is doing. It has no `session` while it is starting."""

    protocol: int
    session: str | None
    version: str | None
    home: str
    transcript: str | None
    is_working: bool
    has_dialog: bool
    """It waits for a person, over something that only its screen shows."""
    asked: tuple[Asked, ...]
    calls: tuple[ToolCall, ...]
    """Those that such a dialog could be about."""
    answered_at: float
    """When a request that its interface was showing last got its answer over the channel."""
    latest: Found | None


class Earlier(Message, frozen=True):
    """The journal has the id, so the transcript must say what became of it."""

    delivery: Delivery


class Report(Message, frozen=True):
    """A turn as it stands, and its happenings after those that were heard."""

    turn: TurnSoFar
    has_dialog: bool
    happenings: list[Happening]


class NeedsEnter(Message, frozen=True):
    """The prompt is in the agent's input, and the caller must press Enter."""


class Done(Message, frozen=True):
    """There is nothing more to say."""


class Failure(Message, frozen=True):
    """An exception, by its code."""

    code: str
    message: str


Order: TypeAlias = GetSummary | Find | Begin | Wait | Reply | Steer | Interrupt | Compact | Clear
Answer: TypeAlias = Summary | Found | Earlier | Report | NeedsEnter | Done | Failure
