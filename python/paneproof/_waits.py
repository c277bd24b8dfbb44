"""What each wait is waiting for. The core says when to look; this decides on what was seen.

A wait is advanced by `look`, between sleeps. `run` does that on the caller's thread, and `aio` on
an event loop.
"""

from __future__ import annotations

import functools
import math
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from paneproof import _native
from paneproof._errors import Error, InvalidInput, WaitTimeout
from paneproof._output import Found
from paneproof._pin import Pin
from paneproof._proof import Gone

Pattern: TypeAlias = str | re.Pattern[str]
_T = TypeVar("_T")
_SLICE = 0.05
"""Seconds between the main thread's checks for Ctrl-C."""
_CANCEL_SLICE = 0.25


@functools.cache
def hub() -> _native.Hub:
    """The one that wakes all of this process's waits."""
    return _native.Hub()


os.register_at_fork(after_in_child=hub.cache_clear)


def seconds(what: str, value: float | None) -> float:
    """A caller's number of seconds, where `None` is for ever."""
    if value is not None and not value >= 0:
        raise InvalidInput(f"{what} must be zero or more seconds, not {value}")
    return math.inf if value is None else value


def compiled(patterns: Sequence[Pattern]) -> list[re.Pattern[str]]:
    """Each pattern as a regular expression. A string stands for itself."""
    for pattern in patterns:
        if not isinstance(getattr(pattern, "pattern", pattern), str):
            raise TypeError(f"a pattern is a string or a compiled one, not {pattern!r}")
    if not patterns or "" in patterns:
        raise InvalidInput("give at least one pattern, and no empty string")
    return [re.compile(re.escape(each)) if isinstance(each, str) else each for each in patterns]


def first_match(patterns: Sequence[re.Pattern[str]], text: str) -> tuple[int, re.Match[str]] | None:
    """The pattern that matches earliest in `text`, by its index; of several, the first."""
    matches = [
        (index, found) for index, each in enumerate(patterns) if (found := each.search(text))
    ]
    return min(matches, key=lambda pair: pair[1].start(), default=None)


class Wait(Generic[_T]):
    """One wait on one occupant."""

    _SUBJECT: Literal["text", "screen", "exit"]
    _goal: str

    def __init__(self, pin: Pin, timeout: float | None, quiet: float = 0.0) -> None:
        self._pin, self._timeout = pin, seconds("timeout", timeout)
        self._quiet = seconds("quiet", quiet)
        self._since: str | None = None
        self._deadline = time.monotonic() + self._timeout
        self._changed_at = self._still_at = math.inf
        self._outage: str | None = "tmux was never asked"
        self._screen = ""

    def observer(self, client: _native.Client, bell: _native.Bell | None) -> _native.Observer:
        """The core's half of this wait."""
        subject, since = self._SUBJECT, self._since
        return _native.Observer(hub(), client, self._pin, subject=subject, since=since, bell=bell)

    def left(self) -> float:
        """Seconds until the deadline."""
        return max(0.0, self._deadline - time.monotonic())

    def patience(self) -> float:
        """Seconds after which it must look, even if the pane shows no sign of change."""
        return min(self._deadline, self._still_at) - time.monotonic()

    def look(self, observer: _native.Observer) -> _T | None:
        """Look once, and give the result if the wait is over."""
        start = time.monotonic()
        observer.look(self.left())
        had_outage, self._outage = self._outage is not None, observer.outage
        if self._outage is not None:
            self._still_at = math.inf
        else:
            if observer.has_changed or had_outage:
                self._changed_at = time.monotonic()
            self._screen = observer.screen()
            is_still = not self._quiet or start >= self._changed_at + self._quiet
            self._still_at = math.inf if is_still else self._changed_at + self._quiet
            if (result := self._decide(observer, is_still)) is not None:
                return result
            observer.require_live()
        if not self.left():
            raise self.timed_out()
        return None

    def as_call(self) -> tuple[list[Any], dict[str, Any]]:
        """Its subject and the arguments of its `Tmux` method, for the far side of a link."""
        options: dict[str, Any] = {"timeout": self.left()}
        options |= {} if self._SUBJECT == "exit" else {"quiet": self._quiet}
        return [self._SUBJECT, self._pin], options

    def outlast(self, error: Error) -> None:
        """Raise `error`, unless it is a link's outage and there is time to wait that out."""
        if error.proof is None or error.proof.reason != "link_down":
            raise error
        self._outage = str(error)
        if not self.left():
            raise self.timed_out()

    def timed_out(self) -> WaitTimeout:
        """The error for a deadline that has passed."""
        waited = round(self._timeout, 3)
        message = f"waited {waited:g} s in vain for {self._goal} in {self._pin.pane_id}"
        outage = f" ({self._outage})" if self._outage else ""
        return WaitTimeout._showing(message + outage, self._screen)

    def _decide(self, observer: _native.Observer, is_still: bool) -> _T | None:
        raise NotImplementedError


class ForText(Wait[Found]):
    """`Tmux.wait_for`."""

    _SUBJECT = "text"

    def __init__(
        self,
        pin: Pin,
        patterns: Sequence[Pattern],
        since: str | None,
        quiet: float,
        timeout: float | None,
    ) -> None:
        super().__init__(pin, timeout, quiet)
        self._given, self._patterns, self._since = patterns, compiled(patterns), since
        self._goal = " or ".join(
            repr((each if isinstance(each, str) else each.pattern)[:200]) for each in patterns
        )

    def observer(self, client: _native.Client, bell: _native.Bell | None) -> _native.Observer:
        """One that knows the patterns, and so need not look at each turn of a spinner."""
        observer = super().observer(client, bell)
        observer.sift_with([pattern.search for pattern in self._patterns])
        return observer

    def as_call(self) -> tuple[list[Any], dict[str, Any]]:
        """With its patterns and its mark."""
        arguments, options = super().as_call()
        return [*arguments, *self._given], options | {"since": self._since}

    def _decide(self, observer: _native.Observer, is_still: bool) -> Found | None:
        text = observer.text()
        found = first_match(self._patterns, text)
        if found is None:
            self._still_at = math.inf
        else:
            # From here on every change matters, since it ends the stillness.
            observer.sift_with([])
        if found is None or not (is_still or observer.end() is not None):
            return None
        line = text.count("\n", 0, max(found[1].end() - 1, 0))
        return Found(*found, text, observer.mark_after(line))


class ForIdle(Wait[str]):
    """`Tmux.wait_idle`."""

    _SUBJECT = "screen"
    _goal = "a still screen"

    def _decide(self, observer: _native.Observer, is_still: bool) -> str | None:
        return self._screen if is_still and observer.end() is None else None


class ForExit(Wait[Gone]):
    """`Tmux.wait_exit`."""

    _SUBJECT = "exit"
    _goal = "the end of the process"

    def _decide(self, observer: _native.Observer, is_still: bool) -> Gone | None:
        return observer.end()


_thread = threading.local()


@contextmanager
def interrupted_by(check: Callable[[], None]) -> Iterator[None]:
    """Make this thread's calls ask `check` from time to time, which may raise as Ctrl-C does."""
    _thread.check = check
    _native.set_interrupt(check)
    try:
        yield
    finally:
        _native.set_interrupt(None)
        del _thread.check


def run(wait: Wait[_T], client: _native.Client) -> _T:
    """Carry a wait out on this thread."""
    observer = wait.observer(client, None)
    # Only the main thread runs signal handlers, so only it needs to wake for them.
    longest = _SLICE if threading.current_thread() is threading.main_thread() else math.inf
    check = getattr(_thread, "check", None)
    longest = longest if check is None else _CANCEL_SLICE
    try:
        while (result := wait.look(observer)) is None:
            is_due = False
            while not is_due:
                if check is not None:
                    check()
                is_due = (left := wait.patience()) <= 0 or observer.sleep(min(left, longest))
        return result
    finally:
        # A traceback keeps frames alive, and with them the observer's place in the hub.
        observer.close()
