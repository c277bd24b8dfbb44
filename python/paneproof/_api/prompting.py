"""Gives a program a prompt or a shell a command, and waits for the evidence that it was taken."""

from __future__ import annotations

from collections.abc import Callable

import attrs

from paneproof._backend import commands, steps, waits
from paneproof._backend.interface import Backend
from paneproof._backend.waiting import Deadline, Waiting, work
from paneproof._stores.follower import Follower
from paneproof._values.errors import Error, OutcomeUnknown
from paneproof._values.log import log
from paneproof._values.output import Completed, Receipt
from paneproof._values.pin import Pin
from paneproof._values.requests import Typing

_HOOK_SECONDS = 5.0
"""How long after the text has left the input a hook may take to report it."""


def submit(
    backend: Backend,
    pin: Pin,
    text: str,
    typing: Typing,
    ready: waits.Pattern | None,
    timeout: float | None,
    follower: Follower | None,
) -> Receipt:
    """Carry out `Tmux.submit`."""
    deadline = Deadline(timeout)
    pattern = None if ready is None else waits.compiled([ready])[0]
    if follower is not None:
        pin = backend.run(steps.freeze, pin)

    def type_prompt(seconds: float | None) -> Receipt:
        return backend.run(steps.submit, pin, text, typing, pattern, seconds)

    if follower is None:
        receipt = type_prompt(timeout)
    else:
        key = backend.run(steps.key_of, pin)
        receipt = _with_hook_evidence(follower, pin, key, text, deadline, type_prompt)
    log.info("submit %s: %d characters, %d Enters", pin.pane_id, len(text), receipt.enters)
    return receipt


def _with_hook_evidence(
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
        # If the text may be in the input, keep its delivery. Somebody may yet submit the text,
        # which then ties the session to this pane.
        if not isinstance(error, OutcomeUnknown):
            follower._withdraw(delivery)
        raise
    if follower._is_reported(delivery, min(deadline.left(), _HOOK_SECONDS)):
        return attrs.evolve(receipt, evidence="hook")
    if (other := follower._reported_instead(delivery)) is not None:
        follower._withdraw(delivery)
        raise OutcomeUnknown(
            f"{pin.pane_id} took a prompt, but its hook reported another text: {other!r}. "
            "Look at the pane before you submit again."
        )
    return receipt


def run(
    backend: Backend, pin: Pin, command: str, witnesses: list[Pin], timeout: float | None
) -> Waiting[Completed]:
    """Carry out `Tmux.run`."""
    deadline = Deadline(timeout)
    entered = yield from work(
        lambda: backend.run(commands.enter_command, pin, command, witnesses, timeout)
    )
    log.info("run %s: %d characters", pin.pane_id, len(command))
    return (yield from backend.wait(commands.wait_command, *entered, deadline.left()))
