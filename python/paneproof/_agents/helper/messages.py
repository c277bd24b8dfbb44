"""The messages between a caller and a helper: one order, and one or two answers, in JSON.

A helper may outlive the release that started it, so a change here or to a call of `Session` needs a
new `VERSION`. An order's `version` and the answer `Outdated` keep their form in every version.
"""

from __future__ import annotations

from typing import TypeAlias

from msgspec import Raw, Struct

from paneproof._agents.entries import Opened

VERSION = 2
LONGEST = 64 << 20
"""The most bytes in one line."""


class Versioned(Struct):
    """The part of an order that every helper can read."""

    version: int = 0


class Order(Struct, frozen=True):
    """A request to call one method of `Session`."""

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
    """The call is about to act. If this message cannot be sent, the call does nothing."""


class Returned(_Answer, frozen=True):
    """The call's result. `opened` lets the caller find the conversation if the helper dies."""

    value: Raw
    opened: Opened | None


class Raised(_Answer, frozen=True):
    """The call's exception."""

    code: str
    message: str
    screen: str | None = None
    outage: tuple[str, str] | None = None
    """The reason and the detail of the error's `Unavailable` proof, if it has one."""


class Outdated(_Answer, frozen=True):
    """The helper has another protocol version. `session` is its agent's conversation."""

    session: str | None


Answer: TypeAlias = Acting | Returned | Raised | Outdated
