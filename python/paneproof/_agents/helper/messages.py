"""What passes between a caller and a helper: one order, and one or two lines of JSON in answer.

A helper may outlive the release that started it, so a change here or to a call of `Session` needs a
new `VERSION`. An order's `version` and the answer `Outdated` keep their form in every version.
"""

from __future__ import annotations

from typing import TypeAlias

from msgspec import Raw, Struct

from paneproof._agents.entries import Opened

VERSION = 2
LONGEST = 64 << 20
"""Bytes in one line."""


class Versioned(Struct):
    """The part of an order that every helper can read."""

    version: int = 0


class Order(Struct, frozen=True):
    """One call of a method of `Session`."""

    version: int
    method: str
    arguments: Raw
    seconds: float | None
    pin: str
    server: tuple[str, float, str, str]
    """The caller's socket, timeout, transport and tmux program."""


class _Answer(Struct, frozen=True, tag_field="answer", tag=True):
    pass


class Acting(_Answer, frozen=True):
    """The call is about to have its first effect. If this cannot be sent, the call has none."""


class Returned(_Answer, frozen=True):
    """The call's result, and the conversation, which the caller needs if the helper then dies."""

    value: Raw
    opened: Opened | None


class Raised(_Answer, frozen=True):
    """The call's exception."""

    code: str
    message: str
    screen: str | None = None
    outage: tuple[str, str] | None = None
    """The reason and the detail of its `Unavailable`."""


class Outdated(_Answer, frozen=True):
    """The helper speaks another version. Its agent has this conversation."""

    session: str | None


Answer: TypeAlias = Acting | Returned | Raised | Outdated
