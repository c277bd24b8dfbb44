"""Answering an agent's request, over its channel or on its screen."""

from __future__ import annotations

import re
import time
from contextlib import suppress

from paneproof._agents import requests
from paneproof._agents.channel import messages
from paneproof._agents.driver import Driver, Look, driver_of
from paneproof._agents.requests import Response
from paneproof._agents.screens import press
from paneproof._agents.turns import TurnStart, direct_start, latest_start
from paneproof._agents.waits import (
    RECORDING,
    lock_input,
    require_channel,
    time_to_type,
    until,
)
from paneproof._backend.steps import step
from paneproof._backend.waiting import Deadline, drive
from paneproof._native import Client, InputLock
from paneproof._values.agent import Request
from paneproof._values.errors import InvalidInput, OutcomeUnknown, Refused, WaitTimeout
from paneproof._values.pin import Pin

_DEAF = 0.6
"""Seconds for which a new dialog may ignore keys."""
_CONTENDED = 0.01
"""After a longer wait for the lock, another caller may have pressed a key that has yet to show."""
_LEAVING = 1.0
"""Seconds that a dialog may take to come or go, or an agent to end once a dialog has told it to."""


def _keys_for(look: Look, request: Request, response: Response) -> list[str]:
    """Either one key that answers the request on show, or moves that answer nothing."""
    requests.check(request, response)
    menu, choice = look.menu, response.choice
    if choice is None and not response.allow:
        return ["Escape"]
    if request.kind == "permission":
        if look.call is None or menu is None:
            raise Refused(
                "nothing was pressed: the screen does not prove which call this permission is for; "
                "deny it, enlarge the pane, or let a person answer",
                "not_ready",
            )
        if (key := menu.key_to_allow_once()) is None:
            raise InvalidInput("this permission has no choice that allows it only once")
        return [key]
    if menu is None or choice is None:
        raise Refused("nothing was pressed: the screen shows no choices", "not_ready")
    choices = requests.numbered_choices(menu, request.questions)
    if request.kind == "question" and not menu.key_to_allow_once():
        return [str(choices[choice])]
    if re.search(r"(?i)\balways\b|don.t ask", choice):
        raise InvalidInput("reply never makes a choice that lasts; use press")
    # A number confirms a choice in some dialogs, and only marks it in others.
    steps = choices[choice] - menu.marked
    if steps == 0:
        return ["Enter"]
    return ["Down" if steps > 0 else "Up"] * abs(steps)


def _gone(pin: Pin) -> Refused:
    return Refused(f"{pin.pane_id} no longer shows that request", "not_ready")


def _is_shown(request: Request, look: Look) -> bool:
    return look.status.request is not None and look.status.request.id == request.id


def _key_for(
    core: Client,
    driver: Driver,
    lock: InputLock,
    reply: tuple[Request, Response],
    deadline: Deadline,
    since: float,
) -> str:
    """The key that answers the request, once that has been on show for long enough to hear it."""
    (request, response), pin, has_moved = reply, driver.pin, False

    def decide(look: Look) -> str | None:
        nonlocal has_moved
        if look.status.state == "working" and look.doubt == "unproven":
            return None
        if look.status.request is None or not _is_shown(request, look):
            raise _gone(pin)
        keys = _keys_for(look, look.status.request, response)
        if min(driver.shown_for(), time.monotonic() - since) < _DEAF:
            return None
        if keys[0] not in ("Up", "Down"):
            return keys[0]
        if not has_moved:
            has_moved = True
            press(core, pin, lock, *keys)
        return None

    try:
        return drive(until(core, pin, decide, "the dialog", deadline.left()))
    except WaitTimeout as error:
        message = f"nothing was pressed: {pin.pane_id} does not clearly show that request"
        raise Refused._showing(message, error.screen, "not_ready") from None


def _for_the_screen(
    core: Client, pin: Pin, look: Look, request: Request, response: Response
) -> Response:
    """One key can give one of a question's own choices, and no text."""
    match response.answers, request.questions:
        case [[choice]], [question] if choice in question.choices and not question.multiple:
            return response._replace(choice=choice, answers=None)
    if response.reason is None and response.answers is None:
        return response
    require_channel(core, pin, look, "a reason or a free answer")
    if not _is_shown(request, look) and look.doubt is None:
        raise _gone(pin)
    raise Refused(
        "nothing was sent: only its dialog takes this reply now, and that takes no text",
        "unsupported",
    )


def _dismiss(core: Client, driver: Driver, request: Request, deadline: Deadline) -> None:
    """Close a request's dialog, which answers nothing. A person may have done so already."""

    def comes_to(has_menu: bool) -> bool:
        patience = Deadline(_LEAVING)
        while (driver.screen(core).menu is not None) != has_menu:
            if not patience.left():
                return False
            time.sleep(0.01)
        return True

    with lock_input(core, driver.pin, deadline) as lock:
        if comes_to(has_menu=True) and _is_shown(request, driver.look(core)):
            press(core, driver.pin, lock, "Escape")
            comes_to(has_menu=False)


@step(acts=True)
def answer_request(
    core: Client, pin: Pin, request: Request, response: Response, timeout: float | None
) -> TurnStart | None:
    """Answer this very request, and see that taken. Gives the turn that asked."""
    driver = driver_of(pin)
    look = driver.look(core)
    if (shown := look.status.request) and shown.id == request.id:
        requests.check(shown, response)
        if look.is_answerable:
            if shown.tool in driver.kind.lingering:
                _dismiss(core, driver, request, time_to_type(timeout))
            answers = response.answers if response.choice is None else [[response.choice]]
            allow = response.allow or answers is not None
            order = messages.Reply(request.id, allow, response.reason, answers)
            found = require_channel(core, pin, look, "this reply").act(order, None)
            if isinstance(found, messages.Found):
                return direct_start(found)
    response = _for_the_screen(core, pin, look, request, response)
    return _answer_on_screen(core, driver, request, response, time_to_type(timeout))


def _answer_on_screen(
    core: Client, driver: Driver, request: Request, response: Response, deadline: Deadline
) -> TurnStart | None:
    pin, asked_at = driver.pin, time.monotonic()
    with lock_input(core, pin, deadline) as lock:
        since = time.monotonic() if time.monotonic() > asked_at + _CONTENDED else 0
        key = _key_for(core, driver, lock, (request, response), deadline, since)
        record, start = driver.last_record, None
        if record and (driver.open_turn() or request.kind != "dialog"):
            start = latest_start(core, driver, record)
        press(core, pin, lock, key)

        def is_taken(look: Look) -> bool | None:
            return None if _is_shown(request, look) else True

        try:
            drive(
                until(core, pin, is_taken, "an effect", min(2 * RECORDING, max(deadline.left(), 2)))
            )
        except WaitTimeout:
            raise OutcomeUnknown(
                f"{pin.pane_id} got the key, and still shows the request"
            ) from None
    if start is None:
        with suppress(WaitTimeout):
            drive(
                until(core, pin, lambda it: it.status.state == "ended" or None, "its end", _LEAVING)
            )
    return start
