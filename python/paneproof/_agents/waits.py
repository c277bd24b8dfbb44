"""Following an agent until something is true of it, and what all calls do before they act."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from paneproof._agents.channel.client import Channel
from paneproof._agents.driver import Look, driver_of
from paneproof._agents.kinds import kinds
from paneproof._backend.steps import step
from paneproof._backend.waiting import Deadline, Sleep, Waiting, file_watch, work
from paneproof._backend.waits import screen_of, timed_out
from paneproof._native import Client, InputLock
from paneproof._values.agent import AgentStatus
from paneproof._values.errors import NotLive, ProofUnavailable, Refused
from paneproof._values.pin import Pin
from paneproof._values.proof import Unavailable

_T = TypeVar("_T")
_PAUSES = 0.005, 0.25
"""The first and longest time between looks, while a change would write to no file."""
RECORDING = 5.0
"""Seconds by which a transcript may lag behind a prompt, or behind the agent's state."""
_TYPING = 2.0, 60.0
"""The least and the most seconds that a prompt or a key gets, whatever the caller's timeout."""
NOTHING_SENT = "an idle agent, so nothing was sent,"


def time_to_type(timeout: float | None) -> Deadline:
    """The deadline for typing, in a call that has `timeout` left."""
    return Deadline(min(max(Deadline(timeout).timeout, _TYPING[0]), _TYPING[1]))


def lock_input(core: Client, pin: Pin, deadline: Deadline) -> closing[InputLock]:
    """The pane's input lock, under which evidence is gathered and keys are pressed."""
    if not (lock := InputLock(core, pin, deadline.left())).is_held:
        raise Refused(
            f"nothing was typed: another caller is typing into {pin.pane_id}", "not_ready"
        )
    return closing(lock)


def require_channel(core: Client, pin: Pin, look: Look, purpose: str) -> Channel:
    """The channel of an occupant that is still the pin's."""
    core.require_live(pin, pid=None, owner=None)
    if look.status.state == "ended":
        raise NotLive(f"the agent in {pin.pane_id} has ended")
    if look.channel is None:
        raise Refused(
            f"nothing was sent: {purpose} needs a channel, and {pin.pane_id} has none; "
            "Agent.start gives one, and `paneproof doctor` says why it has not",
            "unsupported",
        )
    return look.channel


def until(
    core: Client, pin: Pin, decide: Callable[[Look], _T | None], goal: str, timeout: float | None
) -> Waiting[_T]:
    """Ask `decide` whenever the agent may have changed. An outage of tmux is waited out."""
    driver, deadline, pause = driver_of(pin), Deadline(timeout), _PAUSES[0]
    with file_watch() as watch:

        def look() -> tuple[_T | None, bool]:
            watch.arm(armed := driver.files(), driver.terminal)
            seen = driver.look(core)
            is_heard = (
                seen.record and (seen.channel or seen.record.transcript) and armed == driver.files()
            )
            return decide(seen), seen.may_change or not is_heard

        while True:
            outage = None
            try:
                result, must_poll = yield from work(look, core.socket_path)
            except ProofUnavailable as error:
                if (
                    isinstance(outage := error.proof, Unavailable)
                    and outage.reason == "processes_hidden"
                ):
                    raise
                result, must_poll = None, True
            if result is not None:
                return result
            if not deadline.left():
                screen = None if outage else (yield from work(lambda: screen_of(core, pin)))
                raise timed_out(deadline, f"{goal} in {pin.pane_id}", screen, outage)
            yield Sleep(min(deadline.left(), pause if must_poll else math.inf), watch)
            pause = min(pause * 1.5, _PAUSES[1]) if must_poll else _PAUSES[0]


def require_understood(pin: Pin, look: Look) -> None:
    """Refuse to go on with an agent whose state is unknown."""
    status = look.status
    if status.state == "unknown":
        why = kinds()[status.kind].advice if look.record is None else look.record.flaw
        why = why or f"the record of version {status.version or 'unknown'} is not understood"
        raise Refused(f"{status.kind} in {pin.pane_id} cannot be followed: {why}", "not_ready")


def is_idle(pin: Pin, look: Look) -> bool:
    """False if it will be. Raises if it will not."""
    require_understood(pin, look)
    if (request := look.status.request) is not None:
        about = f" about {request.tool}" if request.tool else ""
        message = f"nothing was typed: the agent in {pin.pane_id} shows a {request.kind}{about}"
        raise Refused(message, "not_ready")
    if look.status.state == "ended":
        raise NotLive(f"the agent in {pin.pane_id} has ended")
    return look.status.state == "idle"


@step(acts=False)
def agent_status(core: Client, pin: Pin, kind: str | None = None) -> AgentStatus:
    """What the agent is doing. `kind` is what the caller knows it to be, if it does."""
    driver = driver_of(pin)
    driver.known_kind = driver.known_kind or kinds().get(kind or "")
    return driver.look(core).status


@step(acts=False)
def wait_for_start(core: Client, pin: Pin, timeout: float | None) -> Waiting[AgentStatus]:
    """Wait until it is no longer starting."""

    def decide(look: Look) -> AgentStatus | None:
        return None if look.status.state == "starting" else look.status

    return until(core, pin, decide, "the agent to start", timeout)


@step(acts=False)
def wait_until_idle(core: Client, pin: Pin, timeout: float | None) -> Waiting[bool]:
    """Wait until it can be given a prompt."""
    return until(core, pin, lambda look: is_idle(pin, look) or None, NOTHING_SENT, timeout)
