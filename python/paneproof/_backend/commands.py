"""Running a command in a shell: entering it, and finding its output between its two marks."""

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
)
from paneproof._values.output import Completed
from paneproof._values.pin import Pin
from paneproof._values.proof import Gone

_PROMPT_SECONDS = 0.5, 3.0
"""The least and the most time that a shell gets to show its prompt, whatever the timeout."""
_PAUSES = 0.05, 0.5
"""The first and the longest silence after which the shell is checked on."""
_GOAL = "the end of the command, which goes on,"
_ESCAPE_SEQUENCE = re.compile(
    rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[]P^_Xk][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
)
_FAREWELL = re.compile(r"(?m)^(exit|logout)\n\Z")
"""What an interactive bash prints as it ends."""


class Entered(NamedTuple):
    """What another step needs to wait for a command."""

    pin: Pin
    record: str


@step(acts=True)
def enter_command(
    core: Client, pin: Pin, command: str, witnesses: list[Pin], timeout: float | None
) -> Entered:
    """Give a command to a shell that is waiting for one."""
    patience = min(max(Deadline(timeout).timeout, _PROMPT_SECONDS[0]), _PROMPT_SECONDS[1])
    text = command.encode("utf-8", "surrogateescape")
    running = RunningCommand.enter(core, pin, text, witnesses, patience)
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
    """What follows the first mark, and whether that was there."""
    before, mark, output = text.partition(f"pp{running.nonce}\n")
    return (output, True) if mark else (before, False)


def _between_marks(text: str, running: RunningCommand, lost: bool) -> Completed | None:
    if not (end := re.search(rf"(?:\A|\n)pp{running.nonce} (\d+)\b.*\n", text)):
        return None
    output, has_start = _after_start(text[: end.start()], running)
    return Completed(output, int(end[1]), lost or not has_start)


def _after_exit(text: str, running: RunningCommand, gone: Gone, lost: bool) -> Completed:
    """The status of a shell that the command has ended is the command's."""
    status = gone.pane.exit_status if gone.pane else None
    if status is None or not running.ends_pane:
        raise _abandoned(running)
    output, has_start = _after_start(text, running)
    if running.shell == "bash":
        output = _FAREWELL.sub("", output)
    return Completed(output, status, lost or not has_start or len(output) >= LONG_BURST)


class _Copy:
    """The file into which tmux pipes the pane, read on from where the last read ended."""

    def __init__(self, file: BinaryIO, running: RunningCommand) -> None:
        self._file, self._running, self._bytes = file, running, bytearray()
        self._end_mark, self._has_end_mark = f"\npp{running.nonce} ".encode(), False

    def read(self) -> bool:
        """Whether it has grown."""
        known = len(self._bytes)
        self._bytes += self._file.read()
        searched = max(0, known - len(self._end_mark))
        self._has_end_mark |= self._bytes.find(self._end_mark, searched) >= 0
        return len(self._bytes) > known

    def text(self) -> str:
        """Without escape sequences, and without the return that a terminal adds to each line."""
        plain = _ESCAPE_SEQUENCE.sub(b"", self._bytes).replace(b"\r\n", b"\n")
        return plain.decode("utf-8", "surrogateescape")

    def completed(self) -> Completed | None:
        return _between_marks(self.text(), self._running, False) if self._has_end_mark else None


def _wait_for_copy(
    core: Client, running: RunningCommand, deadline: Deadline
) -> Waiting[Completed | None]:
    """`None` if the copy will never be whole, so that the screen has to do."""
    try:
        file = None if running.file is None else running.file.open("rb")
    except FileNotFoundError:
        return None
    if file is None:
        return None
    with file, file_watch() as watch:
        copy, pause, is_over = _Copy(file, running), _PAUSES[0], False
        check_at, grown_at = Deadline(pause), time.monotonic()
        while True:
            watch.arm([file.name])
            if copy.read():
                pause, check_at, grown_at = _PAUSES[0], Deadline(_PAUSES[0]), time.monotonic()
            if completed := copy.completed():
                yield from work(lambda: _stop_copying(running), core.socket_path)
                return completed
            if not check_at.left():
                # The shell was found idle one silence ago, so no status is still on its way.
                if is_over:
                    return (yield from work(lambda: _without_status(core, running, copy)))
                with suppress(ProofUnavailable):
                    silence = time.monotonic() - grown_at
                    is_over = yield from work(functools.partial(_is_over, running, silence))
                if not is_over and not running.is_being_copied():
                    copy.read()
                    return copy.completed()
                pause = _PAUSES[0] if is_over else min(2 * pause, _PAUSES[1])
                check_at = Deadline(pause)
            if not deadline.left() and not is_over:
                screen = yield from work(lambda: screen_of(core, running.pin))
                raise timed_out(deadline, f"{_GOAL} in {running.pin.pane_id}", screen, None)
            yield Sleep(
                check_at.left() if is_over else min(check_at.left(), deadline.left()), watch
            )


def _is_over(running: RunningCommand, silence: float) -> bool:
    try:
        return running.is_abandoned(silence)
    except NotLive:
        return True
    except Refused:
        return False


def _stop_copying(running: RunningCommand) -> None:
    # The command's result stands, and a pipe that stays open closes itself.
    with suppress(Error):
        running.stop_copying()


def _without_status(core: Client, running: RunningCommand, copy: _Copy) -> Completed | None:
    if isinstance(proof := core.prove(running.pin), Gone):
        return _after_exit(copy.text(), running, proof, False)
    if not running.is_being_copied():
        return None
    _stop_copying(running)
    raise _abandoned(running)


def _wait_on_screen(
    core: Client, running: RunningCommand, deadline: Deadline
) -> Waiting[Completed]:
    wait = PaneWait(core, running.pin, "output", running.mark)
    observer = wait.observer

    def decide(is_still: bool) -> Completed | None:
        text, lost = observer.text(), observer.is_lost()
        if completed := _between_marks(text, running, lost):
            return completed
        if (gone := observer.end()) is not None:
            return _after_exit(text, running, gone, lost)
        if is_still and _is_over(running, 0) and core.prove(running.pin).status == "live":
            # The status may have come since this look.
            observer.look(deadline.left(), may_share=False)
            if completed := _between_marks(observer.text(), running, observer.is_lost()):
                return completed
            raise _abandoned(running)
        observer.advance()
        return None

    return (yield from wait.until(decide, _GOAL, _PAUSES[0], deadline.left()))
