"""The context of one call to a session: its pin, its deadline and whether it has acted."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from typing import TypeVar

from paneproof._backend.waiting import Deadline, Waiting, work
from paneproof._native import Client, InputLock
from paneproof._values.errors import Refused, WaitTimeout
from paneproof._values.pin import Pin
from paneproof._values.proof import Unavailable

_T = TypeVar("_T")
_ACTING = 2.0, 60.0
"""The least and the most seconds allowed for a prompt or a key, whatever the caller's timeout."""


def time_to_act(timeout: float | None) -> Deadline:
    """Return the deadline for typing or for an order, in a call that has `timeout` left."""
    return Deadline(min(max(Deadline(timeout).timeout, _ACTING[0]), _ACTING[1]))


class Call:
    """One caller's pin, deadline and input lock. A session's host may override its two hooks."""

    def __init__(self, core: Client, pin: Pin, timeout: float | None) -> None:
        self.core, self.pin, self.deadline = core, pin, Deadline(timeout)
        self.has_acted = False
        self.lock: InputLock | None = None

    def before_acting(self) -> None:
        """Run just before the call's first effect. Raising here prevents the effect."""

    def after_sleeping(self) -> None:
        """Run each time that the call has waited for the agent."""

    def ask_tmux(self, question: Callable[[], _T]) -> Waiting[_T]:
        """Run a function that reads from tmux and changes nothing."""
        return work(question, self.core.socket_path)

    def prove(self) -> Waiting[None]:
        """Raise unless the pinned process is still live in its pane."""
        yield from self.ask_tmux(lambda: self.core.require_live(self.pin, pid=None, owner=None))

    def timed_out(
        self,
        deadline: Deadline,
        situation: str,
        screen: str | None = None,
        outage: Unavailable | None = None,
    ) -> WaitTimeout:
        """Return the error for a deadline that has passed.

        `situation` says how things stood. Each `{pane}` in it is replaced with the pane's id.
        """
        situation = situation.format(pane=self.pin.pane_id)
        message = f"Timed out after {round(deadline.timeout, 3):g} s: {situation}"
        message += f" ({outage.reason}: {outage.detail})" if outage is not None else ""
        error = WaitTimeout(message) if screen is None else WaitTimeout._showing(message, screen)
        error.proof = outage
        return error

    def begin_acting(self) -> None:
        """Record that the call has an effect. Call this just before each action."""
        if not self.has_acted:
            self.before_acting()
            self.has_acted = True

    def locked(self) -> Waiting[AbstractContextManager[object]]:
        """Take the pane's input lock, so that nobody types between a check and a key press."""
        if self.lock is not None and self.lock.is_held:
            return nullcontext()
        lock = InputLock(self.core, self.pin, 0)
        if not lock.is_held:
            patience = time_to_act(self.deadline.left()).timeout
            lock = yield from work(lambda: InputLock(self.core, self.pin, patience))
        if not lock.is_held:
            busy = f"nothing was typed: another caller is typing into {self.pin.pane_id}"
            raise Refused(busy, "not_ready")
        self.lock = lock
        return closing(lock)
