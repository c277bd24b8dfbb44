"""The calls that only a channel can carry: steering a turn, compacting and clearing."""

from __future__ import annotations

from paneproof._agents.channel import messages
from paneproof._agents.driver import Look, driver_of
from paneproof._agents.prompts import cleaned, type_command
from paneproof._agents.waits import is_idle, lock_input, require_channel, time_to_type, until
from paneproof._backend.steps import step
from paneproof._backend.waiting import drive
from paneproof._backend.waits import wait_idle
from paneproof._native import Client
from paneproof._values.errors import OutcomeUnknown, Refused, WaitTimeout
from paneproof._values.pin import Pin

_DRAWN = 0.5
"""Seconds for which a screen must stand still."""


@step(acts=True)
def steer_turn(core: Client, pin: Pin, text: str) -> None:
    """Add to the turn that is running."""
    channel = require_channel(core, pin, driver_of(pin).look(core), "steer")
    channel.act(messages.Steer(cleaned(text)), None)


@step(acts=True)
def compact_conversation(core: Client, pin: Pin, timeout: float | None) -> None:
    """Have an idle agent summarise its conversation."""
    require_channel(core, pin, driver_of(pin).look(core), "compact").act(
        messages.Compact(), timeout
    )


@step(acts=True)
def clear_conversation(core: Client, pin: Pin, timeout: float | None) -> None:
    """Have an idle agent start a new conversation."""
    driver, deadline = driver_of(pin), time_to_type(timeout)
    with lock_input(core, pin, deadline) as lock:
        channel = require_channel(core, pin, before := driver.look(core), "clear")
        if not is_idle(pin, before):
            raise Refused("nothing was done: the agent is not idle", "not_ready")
        if driver.kind.clearing is None:
            channel.act(messages.Clear(), deadline.left())
        else:
            # An interface takes no such command while it is still drawing the last answer.
            drive(wait_idle(core, pin, _DRAWN, deadline.left()))
            type_command(core, driver, lock, driver.kind.clearing, deadline)

        def is_new(look: Look) -> bool | None:
            return look.status.session_id != before.status.session_id or None

        try:
            drive(until(core, pin, is_new, "a new conversation", deadline.left()))
        except WaitTimeout:
            raise OutcomeUnknown(f"{pin.pane_id} was told to clear, and has not yet") from None
