"""A prompt whose arrival an agent's hook can prove."""

from __future__ import annotations

from collections.abc import Callable

import attrs

from paneproof._backend.waiting import Deadline
from paneproof._stores.follower import Follower
from paneproof._values.errors import Error, OutcomeUnknown
from paneproof._values.output import Receipt
from paneproof._values.pin import Pin

_HOOK_SECONDS = 5.0
"""How long after the text has left the input a hook may take to report it."""


def reported(
    follower: Follower,
    pin: Pin,
    key: str,
    text: str,
    deadline: Deadline,
    submit: Callable[[float], Receipt],
) -> Receipt:
    """Call `submit` with the seconds left, and add the evidence of a hook if one reports `text`."""
    delivery = follower._expect(text, key, deadline.timeout, str(pin))
    try:
        receipt = submit(deadline.left())
    except Error as error:
        # A text that may be in the input may yet be submitted, and then it binds its session.
        if not isinstance(error, OutcomeUnknown):
            follower._withdraw(delivery)
        raise
    if follower._is_reported(delivery, min(deadline.left(), _HOOK_SECONDS)):
        return attrs.evolve(receipt, evidence="hook")
    if (other := follower._reported_instead(delivery)) is not None:
        follower._withdraw(delivery)
        raise OutcomeUnknown(f"{pin.pane_id} took a prompt, but its hook reported {other!r}")
    return receipt
