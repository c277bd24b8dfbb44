"""The waits on one pane: for text, for a still screen, and for an exit.

The core's observer says when to capture the pane. The code here decides, after each capture,
whether the wait is over.
"""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import NamedTuple, TypeAlias, TypeVar

from paneproof import _native
from paneproof._backend.declaration import Resume, step
from paneproof._backend.waiting import WAKEUP_PIPE, Deadline, Sleep, Waiting, hub, work
from paneproof._values.errors import Error, InvalidInput, WaitTimeout
from paneproof._values.pin import Pin
from paneproof._values.proof import Gone, Proof, Unavailable

Pattern: TypeAlias = str | re.Pattern[str]
_T = TypeVar("_T")
_LAST_CAPTURE = 0.3
"""Seconds by which a capture may outlast its wait's deadline."""


def compiled(patterns: Sequence[Pattern]) -> list[re.Pattern[str]]:
    """Return each pattern as a regular expression. A string is matched literally."""
    for pattern in patterns:
        if not isinstance(getattr(pattern, "pattern", pattern), str):
            raise TypeError(
                f"A pattern must be a string, or a regular expression compiled from one, "
                f"not {pattern!r}."
            )
    if not patterns or "" in patterns:
        raise InvalidInput("Give at least one pattern to wait for. A pattern must not be empty.")
    return [re.compile(re.escape(each)) if isinstance(each, str) else each for each in patterns]


def first_match(patterns: Sequence[re.Pattern[str]], text: str) -> tuple[int, re.Match[str]] | None:
    """Return the earliest match in `text`, with its pattern's index. A tie goes to the first."""
    matches = [
        (index, found) for index, each in enumerate(patterns) if (found := each.search(text))
    ]
    return min(matches, key=lambda pair: pair[1].start(), default=None)


def screen_of(core: _native.Client, pin: Pin) -> str | None:
    """Return a pane's screen for an error message, or `None` if it cannot be read."""
    with suppress(Error):
        return core.capture(pin, history=0, join=False, escapes=False, witnesses=())
    return None


def timed_out(
    message: str, screen: str | None, outage: Proof | None, lost: bool = False
) -> WaitTimeout:
    """Return the error for a deadline that has passed, with the outage and the last screen."""
    cause = f" ({outage.reason}: {outage.detail})" if isinstance(outage, Unavailable) else ""
    message += cause
    error = WaitTimeout(message) if screen is None else WaitTimeout._showing(message, screen)
    error.proof, error.lost = outage, lost
    return error


class PaneWait:
    """A wait that captures one pane whenever it may have changed."""

    def __init__(
        self, core: _native.Client, pin: Pin, subject: str, since: str | None = None
    ) -> None:
        self._lane, self._pin = core.socket_path, pin
        self.observer = _native.Observer(
            hub(), core, pin, subject=subject, since=since, wakeup_pipe=WAKEUP_PIPE.get()
        )

    def until(
        self, decide: Callable[[bool], _T | None], goal: str, quiet: float, timeout: float | None
    ) -> Waiting[_T]:
        """Call `decide` after each capture, and return its first result that is not `None`.

        `decide` is told whether the screen has been still for `quiet` seconds. `goal` names what
        the wait is for, in the message of a timeout.
        """
        deadline, quiet = Deadline(timeout), _native.seconds("quiet", quiet)
        observer, screen, changed_at, lost = self.observer, "", math.inf, False
        outage: Unavailable | None = Unavailable("timeout", "tmux has not answered")

        def capture() -> _T | None:
            nonlocal outage, screen, changed_at, lost
            start = time.monotonic()
            # Another wait's capture may be slightly old. That will not do to show that the screen
            # is still now, or that the wait has timed out.
            observer.capture(left := deadline.left(), may_share=left > 0 and not quiet)
            had_outage, outage = outage is not None, observer.outage()
            if outage is not None:
                return None
            if observer.has_changed or had_outage:
                changed_at = time.monotonic()
            screen, lost = observer.screen(), observer.is_lost()
            if (result := decide(not quiet or start >= changed_at + quiet)) is None:
                observer.require_live()
            return result

        # Close the observer here, or a traceback could keep it alive and registered with the hub.
        with closing(observer):
            while True:
                start = time.monotonic()
                try:
                    result = yield from work(capture, self._lane, deadline.left() + _LAST_CAPTURE)
                except TimeoutError:
                    break
                if result is not None:
                    return result
                if not deadline.left():
                    break
                still_at = changed_at + quiet
                awaits_stillness = quiet and outage is None and start < still_at
                wake_at = min(deadline.at, still_at if awaits_stillness else math.inf)
                yield Sleep(max(0.0, wake_at - time.monotonic()), observer)
        raise timed_out(deadline.missed(f"{goal} in {self._pin.pane_id}"), screen, outage, lost)


class TextMatch(NamedTuple):
    """The data from which the API builds a `Found`.

    `pattern` is the index of the pattern that matched, and `start` is the match's offset in `text`.
    """

    pattern: int
    start: int
    text: str
    mark: str
    lost: bool


def _unanchored(pattern: re.Pattern[str]) -> re.Pattern[str]:
    """Return a form of `pattern` for searching a few rows that are cut out of the whole text.

    Anchors to the start and end of the text are removed, and `^` and `$` match at every row.
    """
    source = re.sub(r"\\.", lambda it: "(?:)" if it[0][1] in "AZz" else it[0], pattern.pattern)
    return re.compile(source, pattern.flags | re.MULTILINE)


@step(acts=False, resume=Resume(position="since", report="started"))
def wait_for(
    core: _native.Client,
    pin: Pin,
    patterns: Sequence[Pattern],
    since: str | None,
    quiet: float,
    timeout: float | None,
    started: Callable[[str], None] | None = None,
) -> Waiting[TextMatch]:
    """Wait until the pane prints one of `patterns`.

    If the first capture has no match, `started` is called with a mark. A link passes that mark as
    `since` when it sends the wait again.
    """
    searches, wait = compiled(patterns), PaneWait(core, pin, "text", since)
    observer = wait.observer
    # The filter saves a capture for each frame of a spinner.
    observer.set_filter([_unanchored(pattern).search for pattern in searches])

    def decide(is_still: bool) -> TextMatch | None:
        nonlocal started
        text = observer.text()
        if (found := first_match(searches, text)) is None:
            if started is not None:
                started(observer.mark())
            started = None
            observer.advance()
            return None
        # There is a match. From now on any change matters, because it restarts the quiet time.
        observer.set_filter([])
        if not is_still and observer.end() is None:
            return None
        index, match = found
        mark = observer.mark_after(text.count("\n", max(match.end() - 1, 0)))
        return TextMatch(index, match.start(), text, mark, observer.is_lost())

    goal = " or ".join(repr((it if isinstance(it, str) else it.pattern)[:200]) for it in patterns)
    return wait.until(decide, goal, quiet, timeout)


@step(acts=False)
def wait_idle(core: _native.Client, pin: Pin, quiet: float, timeout: float | None) -> Waiting[str]:
    """Wait until the screen has been still for `quiet` seconds, and return it."""
    wait = PaneWait(core, pin, "screen")

    def decide(is_still: bool) -> str | None:
        return wait.observer.screen() if is_still and wait.observer.end() is None else None

    return wait.until(decide, "a still screen", quiet, timeout)


@step(acts=False)
def wait_exit(core: _native.Client, pin: Pin, timeout: float | None) -> Waiting[Gone]:
    """Wait until the occupant has gone, and return the proof."""
    wait = PaneWait(core, pin, "exit")
    return wait.until(lambda _: wait.observer.end(), "the end of the process", 0, timeout)
