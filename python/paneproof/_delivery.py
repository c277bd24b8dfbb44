"""A prompt whose arrival an agent's hook can prove."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import attrs

from paneproof._errors import Error, OutcomeUnknown
from paneproof._output import Receipt
from paneproof._pin import Pin

if TYPE_CHECKING:
    from paneproof._stores.follower import Follower

_HOOK_SECONDS = 5.0
"""How long after the text has left the input a hook may take to report it."""


def reported(
    follower: Follower,
    pin: Pin,
    key: str,
    text: str,
    timeout: float,
    submit: Callable[[float], Receipt],
) -> Receipt:
    """Call `submit` with the seconds left, and add the evidence of a hook if one reports `text`."""
    deadline = time.monotonic() + timeout

    def left() -> float:
        return max(0.0, deadline - time.monotonic())

    delivery = follower._expect(text, key, timeout, str(pin))
    try:
        receipt = submit(left())
    except Error as error:
        # A text that may be in the input may yet be submitted, and then it binds its session.
        if not isinstance(error, OutcomeUnknown):
            follower._withdraw(delivery)
        raise
    if follower._is_reported(delivery, min(left(), _HOOK_SECONDS)):
        return attrs.evolve(receipt, evidence="hook")
    if (other := follower._reported_instead(delivery)) is not None:
        follower._withdraw(delivery)
        raise OutcomeUnknown(f"{pin.pane_id} took a prompt, but its hook reported {other!r}")
    return receipt
