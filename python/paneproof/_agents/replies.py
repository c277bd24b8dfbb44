"""Answering an agent's request, and interrupting its turn."""

from __future__ import annotations

import math
import re
import time

from paneproof._agents.menu import draft_in
from paneproof._agents.session import Look, Session, session_of
from paneproof._agents.turns import (
    RECORDING,
    TYPING,
    alone,
    require_understood,
    typing_terms,
    until,
)
from paneproof._backend import steps
from paneproof._backend.steps import step
from paneproof._backend.waiting import Deadline, drive
from paneproof._native import Client
from paneproof._values.agent import Request
from paneproof._values.errors import (
    InvalidInput,
    OutcomeUnknown,
    Refused,
    WaitTimeout,
)
from paneproof._values.pin import Pin

_DEAF = 0.6
"""Seconds for which a new dialog may ignore keys."""


def _keys_for(look: Look, allow: bool, choice: str | None) -> list[str]:
    """Either one key that answers the request on show, or moves that answer nothing."""
    menu, request = look.menu, look.status.request
    assert request is not None
    if choice is None and not allow:
        return ["Escape"]
    if request.kind == "permission":
        key = menu and menu.key_to_allow_once()
        if choice is not None or key is None:
            raise InvalidInput("a permission takes allow, and needs a choice that allows only once")
        return [key]
    if menu is None or choice is None or choice not in request.choices:
        raise InvalidInput(f"give allow=False, or as choice one of {list(request.choices)}")
    number = menu.choices(request.input)[choice]
    if request.kind == "question":
        return [str(number)]
    if re.search(r"(?i)\balways\b|don.t ask", choice):
        raise InvalidInput("reply never makes a choice that lasts; use press")
    # A number confirms a choice in some dialogs, and only marks it in others.
    return ["Down"] * (number - menu.marked) + ["Up"] * (menu.marked - number) or ["Enter"]


@step(acts=True)
def agent_reply(core: Client, pin: Pin, request: Request, allow: bool, choice: str | None) -> None:
    """Answer this very request, with one key, and see it taken."""
    session, has_moved = session_of(pin), False

    def is_shown(look: Look) -> bool:
        return look.status.request is not None and look.status.request.id == request.id

    def key_when_heard(look: Look) -> list[str] | None:
        nonlocal has_moved
        if look.status.state == "working" and look.may_change and session.age_of("asking"):
            return None
        if not is_shown(look):
            raise Refused(f"{pin.pane_id} no longer shows that request", "not_ready")
        keys = _keys_for(look, allow, choice)
        if session.age_of(request.id) < _DEAF:
            return None
        if keys[0] not in ("Up", "Down"):
            return keys
        if not has_moved:
            has_moved = True
            steps.press(core, pin, keys, typing_terms())
        return None

    with alone(pin) as is_alone:
        if not is_alone:
            raise Refused(f"another caller is typing into {pin.pane_id}", "not_ready")
        keys = drive(until(core, pin, key_when_heard, "the dialog", TYPING))
        steps.press(core, pin, keys, typing_terms())
        try:
            drive(until(core, pin, lambda it: not is_shown(it) or None, "an effect", 2 * RECORDING))
        except WaitTimeout:
            raise OutcomeUnknown(
                f"{pin.pane_id} got the key, and still shows the request"
            ) from None


@step(acts=True)
def agent_stop(core: Client, pin: Pin, timeout: float | None) -> bool:
    """Interrupt it, and leave its input empty. False if it was idle."""
    session, deadline = session_of(pin), Deadline(timeout)
    pressed_at = -math.inf

    def is_stopped(look: Look) -> bool | None:
        nonlocal pressed_at
        require_understood(pin, look)
        if look.status.state in ("idle", "ended"):
            return True
        # Escape approves nothing, but two in a row open a menu.
        if look.status.state != "starting" and time.monotonic() > pressed_at + 2:
            steps.press(core, pin, ["Escape"], typing_terms())
            pressed_at = time.monotonic()
        return None

    drive(until(core, pin, is_stopped, "the agent to stop", deadline.left()))
    if pressed_at < 0:
        return False
    _take_back_prompt(core, session, deadline)
    return True


def _take_back_prompt(core: Client, session: Session, deadline: Deadline) -> None:
    """Claude Code puts a prompt back in its input if the model had not begun to answer."""
    pin, waited = session.pin, Deadline(min(RECORDING, deadline.left()))
    while session.look(core).status.state == "idle" and waited.left():
        turn = session.latest.turn if session.latest else None
        if turn is None or not session.is_open(turn):
            return
        if draft_in(session.screen(core)):
            # With text in the input, this only empties it.
            steps.press(core, pin, ["C-c"], typing_terms())
            while draft_in(session.screen(core)) and waited.left():
                time.sleep(0.02)
            return
        time.sleep(0.02)
