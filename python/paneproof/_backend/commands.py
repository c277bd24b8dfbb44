"""Running a command in a shell, and finding its output between two printed marks."""

from __future__ import annotations

import functools
import re
import time
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from paneproof._backend.declaration import step
from paneproof._backend.waiting import Deadline, Sleep, Waiting, file_watch, work
from paneproof._backend.waits import PaneWait, screen_of, timed_out
from paneproof._native import LONG_BURST, Client, RunningCommand
from paneproof._values.errors import (
    Error,
    IdentityChanged,
    InvalidInput,
    NotLive,
    OutcomeUnknown,
    OwnerChanged,
    ProofUnavailable,
    Refused,
    WaitTimeout,
)
from paneproof._values.output import Completed
from paneproof._values.pin import Pin
from paneproof._values.proof import Gone, Proof

_SLOWEST_PIPE = 3.0
"""Seconds that the program which copies the output may take to start."""
_PAUSES = 0.05, 0.5
"""The first and the longest period of silence, in seconds, after which the shell is checked."""
_ESCAPE_SEQUENCE = re.compile(
    rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[]P^_Xk][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
)
_FAREWELL = re.compile(r"(?m)^(exit|logout)\n\Z")
"""What an interactive bash prints as it ends."""


class Entered(NamedTuple):
    """A command that has been entered, as `wait_command` needs to know it."""

    pin: Pin
    record: str


@step(acts=True)
def enter_command(
    core: Client, pin: Pin, command: str, witnesses: list[Pin], timeout: float | None
) -> Entered:
    """Give a command to a shell that is waiting for one."""
    text = command.encode("utf-8", "surrogateescape")
    running = RunningCommand.enter(core, pin, text, witnesses, Deadline(timeout).timeout)
    return Entered(running.pin, running.record)


@step(acts=False)
def wait_command(
    core: Client, pin: Pin, record: str | None, timeout: float | None
) -> Waiting[Completed]:
    """Wait for the end of the command with this record, or of the latest."""
    deadline = Deadline(timeout)
    if record is None:
        running = yield from work(lambda: RunningCommand.find(core, pin, None), core.socket_path)
    else:
        running = RunningCommand.find(core, pin, record)
    if running is None:
        raise InvalidInput(f"no command has been run in {pin.pane_id}")
    try:
        completed = yield from _wait_for_copy(core, running, deadline)
        return completed or (yield from _wait_on_screen(core, running, deadline))
    except (NotLive, IdentityChanged, OwnerChanged) as error:
        message = f"the command was entered in {pin.pane_id}, but gave no status: {error}"
        raise OutcomeUnknown(message, proof=error.proof) from None


def _abandoned(running: RunningCommand) -> OutcomeUnknown:
    return OutcomeUnknown(
        f"the command in {running.pin.pane_id} has ended without a status: somebody interrupted "
        "it, or it ended or replaced its shell"
    )


def _after_start(text: str, running: RunningCommand) -> tuple[str, bool]:
    """Return the text after the first mark, and whether that mark was there."""
    before, mark, output = text.partition(f"pp{running.nonce}\n")
    return (output, True) if mark else (before, False)


def _between_marks(text: str, running: RunningCommand, lost: bool) -> Completed | None:
    """Return the result if `text` has the end mark. Raises if that mark has no status."""
    if not (end := re.search(rf"(?:\A|\n)pp{running.nonce} (\d+|-).*\n", text)):
        return None
    if end[1] == "-":
        raise _abandoned(running)
    output, has_start = _after_start(text[: end.start()], running)
    # bash 3.2 reports a syntax error as 258.
    return Completed(output, int(end[1]) % 256, lost or not has_start)


def _not_finished(
    text: str,
    running: RunningCommand,
    screen: str | None,
    outage: Proof | None = None,
    lost: bool = False,
) -> WaitTimeout:
    """Return the error for a deadline that has passed, with the command's output so far."""
    message = (
        f"Timed out before the command in {running.pin.pane_id} gave its status. "
        "It has not been stopped, and wait_command waits for it again"
    )
    error = timed_out(message, screen, outage, lost)
    # Text before the first mark is only the shell's echo.
    output, has_start = _after_start(text, running)
    error.output = output if has_start or lost else ""
    return error


def _after_exit(text: str, running: RunningCommand, gone: Gone, lost: bool) -> Completed:
    """Return the result of a command that has ended its shell, whose status is the command's."""
    status = gone.pane.exit_status if gone.pane else None
    if status is None or not running.ends_pane:
        raise _abandoned(running)
    output, has_start = _after_start(text, running)
    if running.shell == "bash":
        output = _FAREWELL.sub("", output)
    return Completed(output, status, lost or not has_start or len(output) >= LONG_BURST)


class _Copy:
    """An incremental reader of the file into which tmux pipes the pane's output."""

    def __init__(self, file: BinaryIO, running: RunningCommand) -> None:
        self._file, self._bytes = file, bytearray()
        self._end_mark, self._end = f"\npp{running.nonce} ".encode(), -1
        file.readline()  # The file's heading.

    def read(self) -> bool:
        """Read any new output, and return whether there was some."""
        known = len(self._bytes)
        self._bytes += self._file.read()
        if self._end < 0:
            self._end = self._bytes.find(self._end_mark, max(0, known - len(self._end_mark)))
        return len(self._bytes) > known

    def is_empty(self) -> bool:
        return not self._bytes

    def is_whole(self) -> bool:
        """Whether the line with the end mark has come."""
        return self._end >= 0 and self._bytes.find(b"\n", self._end + 1) >= 0

    def text(self) -> str:
        """Return the text without escape sequences, and without each line's carriage return."""
        plain = _ESCAPE_SEQUENCE.sub(b"", self._bytes).replace(b"\r\n", b"\n")
        return plain.decode("utf-8", "surrogateescape")


def _wait_for_copy(
    core: Client, running: RunningCommand, deadline: Deadline
) -> Waiting[Completed | None]:
    """Wait for the result in the piped copy. Returns `None` if the screen must be read instead."""
    try:
        file = None if running.file is None else running.file.open("rb")
    except FileNotFoundError:
        return None
    if file is None:
        return None
    with file:
        copy = _Copy(file, running)
        yield from _follow(core, running, copy, file.name, deadline)
    if copy.is_whole():
        yield from work(lambda: _stop_copying(running), core.socket_path)
        return _between_marks(copy.text(), running, False)
    return (yield from work(lambda: _without_status(core, running, copy), core.socket_path))


def _follow(
    core: Client, running: RunningCommand, copy: _Copy, path: str, deadline: Deadline
) -> Waiting[None]:
    """Read the copy until it has the end mark, or until no more output can arrive in it."""
    pause, is_over = _PAUSES[0], False
    check_at, grown_at = Deadline(pause), time.monotonic()
    with file_watch() as watch:
        while True:
            watch.arm([path])
            if copy.read():
                pause, check_at, grown_at = _PAUSES[0], Deadline(_PAUSES[0]), time.monotonic()
            if copy.is_whole():
                return
            if not check_at.left():
                # One more pause has passed since the end was noticed, so no mark is still on its
                # way.
                if is_over:
                    return
                silence = time.monotonic() - grown_at
                if not (is_over := _has_copy_ended(running, copy, silence)):
                    with suppress(ProofUnavailable):
                        is_over = yield from work(functools.partial(_is_over, running, silence))
                pause = _PAUSES[0] if is_over else min(2 * pause, _PAUSES[1])
                check_at = Deadline(pause)
            if not deadline.left() and not is_over:
                screen = yield from work(lambda: screen_of(core, running.pin))
                raise _not_finished(copy.text(), running, screen)
            yield Sleep(
                check_at.left() if is_over else min(check_at.left(), deadline.left()), watch
            )


def _has_copy_ended(running: RunningCommand, copy: _Copy, silence: float) -> bool:
    return not running.is_being_copied() and (not copy.is_empty() or silence > _SLOWEST_PIPE)


def _is_over(running: RunningCommand, silence: float) -> bool:
    try:
        return running.is_abandoned(silence)
    except NotLive:
        return True
    except Refused:
        return False


def _stop_copying(running: RunningCommand) -> None:
    # Errors are ignored: the command's result is still valid, and an open pipe closes itself.
    with suppress(Error):
        running.stop_copying()


def _without_status(core: Client, running: RunningCommand, copy: _Copy) -> Completed | None:
    # A copy that has ended may lack some output, and only the screen can tell. tmux 3.8 ends it
    # whenever the pane's process exits.
    if isinstance(proof := core.prove(running.pin), Gone) and running.is_being_copied():
        return _after_exit(copy.text(), running, proof, False)
    _stop_copying(running)
    return None


def _wait_on_screen(
    core: Client, running: RunningCommand, deadline: Deadline
) -> Waiting[Completed]:
    wait = PaneWait(core, running.pin, "output", running.mark)
    observer, text = wait.observer, ""

    def decide(is_still: bool) -> Completed | None:
        nonlocal text
        text, lost = observer.text(), observer.is_lost()
        if completed := _between_marks(text, running, lost):
            return completed
        if (gone := observer.end()) is not None:
            return _after_exit(text, running, gone, lost)
        if is_still and _is_over(running, 0) and core.prove(running.pin).status == "live":
            # The status may have been printed since the last capture.
            observer.capture(deadline.left(), may_share=False)
            if completed := _between_marks(observer.text(), running, observer.is_lost()):
                return completed
            raise _abandoned(running)
        observer.advance()
        return None

    try:
        return (yield from wait.until(decide, "the command", _PAUSES[0], deadline.left()))
    except WaitTimeout as error:
        raise _not_finished(text, running, error.screen, error.proof, error.lost) from None
