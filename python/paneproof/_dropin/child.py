"""What stands in for the process of the tmux binary."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import os
import signal
import threading
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from paneproof._native import TmuxRun

_PIDS = itertools.cycle(range(2**31 - 1, 2**31 - 2**12, -1))
"""No kernel gives these out, so a signal to one reaches nobody."""
_SLICE = 0.02
"""Seconds within which a signal takes effect."""
_LAST_WORDS = 2.0
"""Seconds that unfinished commands get when the program ends, as the binary would outlive it."""
_FATAL = {signal.SIGKILL: -signal.SIGKILL, signal.SIGTERM: 0}
"""The status that each gives the binary. It outlives the other usual signals."""


class Child:
    """One that has not ended by the time that it is made is carried on by a thread."""

    __slots__ = ("_callbacks", "_has_ended", "_signalled", "pid", "status")

    def __init__(self, run: TmuxRun, status: int | None) -> None:
        self.pid, self.status = next(_PIDS), status
        if status is None:
            self._has_ended, self._callbacks = threading.Event(), list["Callable[[], object]"]()
            self._signalled: int | None = None
            _UNFINISHED.add(self)
            threading.Thread(target=self._finish, args=[run], daemon=True).start()

    def _finish(self, run: TmuxRun) -> None:
        status = None
        try:
            while status is None and self._signalled is None:
                may_have_run, status = run.advance(_SLICE, True)
                # It is too late to run the binary, which would fail too.
                if not may_have_run:
                    break
        finally:
            run.stop()
            self.status = next(it for it in (status, self._signalled, 1) if it is not None)
            self._has_ended.set()
            _UNFINISHED.discard(self)
            self._call_back()

    def _call_back(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._callbacks.pop()()

    def wait(self, timeout: float | None) -> int | None:
        """Its status, or `None` if `timeout` seconds pass first."""
        if self.status is None:
            self._has_ended.wait(timeout)
        return self.status

    def when_ended(self, callback: Callable[[], object]) -> None:
        """Have `callback` called once, now or from another thread."""
        if self.status is not None:
            callback()
            return
        self._callbacks.append(callback)
        if self.status is not None:
            self._call_back()

    def send_signal(self, number: int) -> None:
        """A command that has been sent may still run, as after the binary's death."""
        if self.status is None and self._signalled is None:
            self._signalled = _FATAL.get(number)  # type: ignore[call-overload]


_UNFINISHED: set[Child] = set()


@atexit.register
def _let_finish() -> None:
    end = time.monotonic() + _LAST_WORDS
    for child in list(_UNFINISHED):
        child.wait(max(0.0, end - time.monotonic()))


def _disown() -> None:
    """As `subprocess` takes it, a child that is another process's has ended well."""
    while _UNFINISHED:
        _UNFINISHED.pop().status = 0


os.register_at_fork(after_in_child=_disown)
