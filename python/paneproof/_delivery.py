"""A prompt whose arrival an agent's hook can prove."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import attrs

from paneproof._errors import Error, OutcomeUnknown
from paneproof._output import Receipt

if TYPE_CHECKING:
    from paneproof._stores.follower import Follower

_HOOK_SECONDS = 5.0
"""How long after the text has left the input a hook may take to report it."""


def reported(
    follower: Follower, key: str, text: str, timeout: float, submit: Callable[[float], Receipt]
) -> Receipt:
    """Call `submit` with the seconds left, and add the evidence of a hook if one reports `text`."""
    deadline = time.monotonic() + timeout

    def left() -> float:
        return max(0.0, deadline - time.monotonic())

    delivery = follower._expect(text, key, timeout)
    try:
        receipt = submit(left())
    except Error as error:
        # A text that may be in the input may yet be submitted, and then it binds its session.
        if not isinstance(error, OutcomeUnknown):
            follower._withdraw(delivery)
        raise
    is_reported = follower._is_reported(delivery, min(left(), _HOOK_SECONDS))
    return attrs.evolve(receipt, evidence="hook") if is_reported else receipt
