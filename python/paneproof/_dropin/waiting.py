"""Running a command inside the `communicate` or `wait` that follows its `Popen`."""

from __future__ import annotations

import math
import signal
import subprocess

from paneproof._dropin.call import Call, NeedsFork
from paneproof._dropin.callers import ends_what_it_starts, waits_at_once
from paneproof._dropin.checks import is_original

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

_STATUS_AFTER: dict[int, int] = {signal.SIGKILL: -signal.SIGKILL, signal.SIGTERM: 0}
"""The binary's exit status after each signal that ends it. It survives the other usual signals."""
_METHODS = "communicate", "_wait", "_internal_poll", "send_signal"


def defer(
    popen: Any, arguments: tuple[Any, ...], caller: FrameType, fork: Callable[[], object]
) -> bool:
    """Defer a new `Popen`'s command to the wait that follows. False if it must fork now."""
    if caller.f_globals.get("__name__") == "paneproof._dropin.copies" and caller.f_back:
        caller = caller.f_back
    is_contained = ends_what_it_starts(caller)
    is_unchanged = is_original(type(popen).communicate) and is_original(type(popen).wait)
    if not (is_unchanged and (is_contained or waits_at_once(caller))):
        return False
    try:
        _Waiting(popen, Call(popen, arguments, is_contained), fork, is_contained)
    except NeedsFork:
        return False
    return True


class _Waiting:
    """Replaces the methods of one `Popen` that need a child, until its command ends or forks.

    `may_time_out` says that the caller kills a command that times out. Any other caller might use
    the pid after a timeout, so for those a wait with a timeout calls `fork`.
    """

    def __init__(
        self, popen: Any, call: Call, fork: Callable[[], object], may_time_out: bool
    ) -> None:
        self._popen, self._call, self._execute_child = popen, call, fork
        self._may_time_out = may_time_out
        vars(popen).update({name: getattr(self, name) for name in _METHODS})

    def communicate(self, input: Any = None, timeout: Any = None) -> Any:
        """Run the command, and return what `Popen.communicate` would."""
        popen, call = self._popen, self._call
        try:
            if not call.has_started:
                self._start(self._encoded(input), timeout)
            has_ended = self._advance(timeout)
        except NeedsFork:
            self._fork()
            return popen.communicate(input, timeout)
        output, errors = call.run.printed()
        if not has_ended:
            raise subprocess.TimeoutExpired(popen.args, timeout, output or None, errors or None)
        call.close_pipes()
        result = self._decoded(output, popen.stdout), self._decoded(errors, popen.stderr)
        popen.communicate = lambda input=None, timeout=None: result
        return result

    def _wait(self, timeout: Any) -> Any:
        popen = self._popen
        try:
            if not self._call.has_started:
                if popen.stdin or popen.stdout or popen.stderr:
                    raise NeedsFork
                self._start(b"", timeout)
            if not self._advance(timeout):
                raise subprocess.TimeoutExpired(popen.args, timeout)
        except NeedsFork:
            self._fork()
        return popen._wait(timeout)

    def _internal_poll(self, *_: object, **__: object) -> Any:
        popen = self._popen
        # Every thread that makes a `Popen` polls those that were dropped before their end.
        if popen._waitpid_lock.acquire(False):
            try:
                if popen.returncode is None:
                    self._advance(0)
            except NeedsFork:
                self._fork()
            finally:
                popen._waitpid_lock.release()
        return popen.returncode

    def send_signal(self, sig: int) -> None:
        """End the wait. A command that was sent may still run, as if the binary had been killed."""
        if sig in _STATUS_AFTER:
            self._end(_STATUS_AFTER[sig])

    def _start(self, input: bytes, timeout: Any) -> None:
        is_usual = type(timeout) in (int, float) and 0 < timeout < 1e6
        if timeout is not None and not (self._may_time_out and is_usual):
            raise NeedsFork
        self._call.start(input)

    def _advance(self, timeout: float | None) -> bool:
        if self._popen.returncode is None:
            status = self._call.advance(math.inf if timeout is None else max(timeout, 0), True)
            if status is None:
                return False
            self._end(status)
        return True

    def _end(self, status: int) -> None:
        self._call.end(status)
        # Keep our `communicate` if there are pipes, since only it can return the output.
        self._restore(_METHODS[1:] if self._popen.stdout or self._popen.stderr else _METHODS)

    def _fork(self) -> None:
        self._restore(_METHODS)
        self._call.run.stop()
        if self._call.has_started:
            self._call.renew_pipes()
        try:
            self._execute_child()
        except BaseException:
            if not self._popen._closed_child_pipe_fds:
                self._call.end(255)
            raise

    def _restore(self, names: tuple[str, ...]) -> None:
        for name in names:
            del vars(self._popen)[name]

    def _encoded(self, input: Any) -> bytes:
        popen = self._popen
        if input is None or popen.stdin is None:
            return b""
        if not popen.text_mode and type(input) is bytes:
            return input
        if popen.text_mode and type(input) is str:
            try:
                return input.encode(popen.stdin.encoding, popen.stdin.errors)
            except (UnicodeError, LookupError):
                pass
        raise NeedsFork

    def _decoded(self, content: bytes, pipe: Any) -> Any:
        if pipe is None:
            return None
        if self._popen.text_mode:
            return self._popen._translate_newlines(content, pipe.encoding, pipe.errors)
        return content
