"""Stopping an agent's turn, and the command that it is running."""

from __future__ import annotations

import math
import time

from paneproof._agents.channel import messages
from paneproof._agents.driver import Driver, Look, driver_of
from paneproof._agents.screens import press, squeezed
from paneproof._agents.turns import TurnStart, direct_start, latest_start
from paneproof._agents.waits import (
    RECORDING,
    lock_input,
    require_channel,
    require_understood,
    time_to_type,
    until,
)
from paneproof._backend.steps import step
from paneproof._backend.waiting import Deadline, drive
from paneproof._native import Client, InputLock, SystemProcess
from paneproof._values.errors import OutcomeUnknown, Refused
from paneproof._values.pin import Pin

_BETWEEN_KEYS = 2.0
"""Escape approves nothing, but two in a row open a menu or erase a draft."""
_GRACE = 2.0
_LOOKING = 0.02


@step(acts=True)
def stop_turn(core: Client, pin: Pin, timeout: float | None) -> TurnStart | None:
    """Interrupt the agent, and wait until its work has stopped. `None` if it was idle."""
    driver, deadline = driver_of(pin), Deadline(timeout)
    with lock_input(core, pin, time_to_type(timeout)) as lock:
        look = driver.look(core)
        if look.channel is None or (look.status.request and look.status.request.kind == "dialog"):
            return _stop_with_escape(core, driver, lock, deadline)
        return _stop_directly(core, driver, look, deadline)


def _stop_directly(
    core: Client, driver: Driver, look: Look, deadline: Deadline
) -> TurnStart | None:
    if look.status.state == "idle":
        return None
    if _has_queue(core, driver):
        raise _queued(driver.pin, is_pressed=False)
    channel = require_channel(core, driver.pin, look, "this interrupt")
    found = channel.act(messages.Interrupt(), max(deadline.left(), _GRACE))
    if not isinstance(found, messages.Found):
        return None
    _end_commands(core, driver, found.began_at)
    return direct_start(found)


def _stop_with_escape(
    core: Client, driver: Driver, lock: InputLock, deadline: Deadline
) -> TurnStart | None:
    pin, pressed_at, had_draft = driver.pin, -math.inf, False

    def is_stopped(look: Look) -> bool | None:
        nonlocal pressed_at, had_draft
        require_understood(pin, look)
        if look.status.state in ("idle", "ended"):
            return True
        if look.status.state == "starting" or time.monotonic() < pressed_at + _BETWEEN_KEYS:
            return None
        if look.menu is None and _has_queue(core, driver):
            raise _queued(pin, is_pressed=pressed_at > 0)
        had_draft = had_draft or bool(driver.screen(core).draft)
        # Those two looks took time, and an idle agent must get no Escape.
        if driver.look(core).status.state in ("working", "needs_input"):
            press(core, pin, lock, "Escape")
            pressed_at = time.monotonic()
        return None

    drive(until(core, pin, is_stopped, "the agent to stop", deadline.left()))
    if pressed_at < 0 or not (driver.last_record and driver.latest and driver.latest.turn):
        return None
    _end_commands(core, driver, driver.latest.turn.began_at)
    if not had_draft:
        _erase_returned_prompt(core, driver, lock, Deadline(min(RECORDING, deadline.left())))
    return latest_start(core, driver, driver.last_record)


def _has_queue(core: Client, driver: Driver) -> bool:
    """An interface that lags may still show as queued what the agent has taken."""
    patience = Deadline(_GRACE)
    while (has_queue := driver.kind.has_queue(driver.screen(core).rows)) and patience.left():
        time.sleep(_LOOKING)
    return has_queue


def _queued(pin: Pin, is_pressed: bool) -> Refused | OutcomeUnknown:
    why = f"somebody has queued a message in {pin.pane_id}, which an interrupt would send"
    if is_pressed:
        return OutcomeUnknown(f"the agent got one Escape and works on, and {why}")
    return Refused(f"nothing was pressed: {why}", "not_ready")


def _end_commands(core: Client, driver: Driver, since: float) -> None:
    """Codex leaves the commands of an interrupted turn running."""
    variable, agent = driver.kind.command_variable, driver.process
    if variable is None or agent is None or not agent.runs():
        return

    def is_command(process: SystemProcess) -> bool:
        is_marked = process.variable(variable) not in (None, agent.variable(variable))
        return is_marked and process.started_at() >= since - _LOOKING

    members = filter(None, (SystemProcess.at(it.pid) for it in core.processes(driver.pin)))
    commands = [process.pid for process in members if is_command(process)]
    if commands and (survivors := core.end_commands(driver.pin, commands, _GRACE)):
        raise OutcomeUnknown(f"the turn has stopped, but its command still runs as {survivors}")


def _erase_returned_prompt(
    core: Client, driver: Driver, lock: InputLock, deadline: Deadline
) -> None:
    """Claude Code puts a prompt back in an empty input if the model had not begun to answer."""
    while driver.look(core).status.state == "idle" and deadline.left():
        if (turn := driver.open_turn()) is None or turn.prompt is None:
            return
        if draft := driver.screen(core).draft:
            # A long prompt shows only its end. Anything else is what a person has typed since.
            if squeezed(turn.prompt).endswith(squeezed(draft)) and len(squeezed(draft)) >= min(
                len(squeezed(turn.prompt)), 20
            ):
                _erase(core, driver, lock, len(turn.prompt) + len("  "), deadline)
            return
        time.sleep(_LOOKING)


def _erase(core: Client, driver: Driver, lock: InputLock, length: int, deadline: Deadline) -> None:
    """Ctrl-C would do it too, but two of those end the agent."""
    press(core, driver.pin, lock, *["BSpace"] * length)
    while driver.screen(core).draft and deadline.left():
        time.sleep(_LOOKING)
