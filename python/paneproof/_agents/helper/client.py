"""A caller's end of a helper's socket."""

from __future__ import annotations

import functools
import socket
import typing
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec

from paneproof import _native
from paneproof._agents.call import Call, time_to_act
from paneproof._agents.entries import Opened
from paneproof._agents.helper import directories, messages
from paneproof._agents.helper.messages import Acting, Answer, Order, Outdated, Raised, Returned
from paneproof._backend.waiting import Deadline, Readable, Sleep, Waiting
from paneproof._values.errors import InvalidInput, OutcomeUnknown, Refused, error_for
from paneproof._values.proof import Unavailable

_LATENESS = 0.5
"""Seconds by which a helper's answer may come after a call's deadline. A link allows more."""
_RETRY = 0.005
"""Seconds between attempts to write to a helper whose socket is full."""
_ANSWERS = msgspec.json.Decoder(Answer)
_PROVEN_AGAIN = "not_live", "identity_changed", "owner_changed"


class HelperGone(Exception):
    """The helper has ended or lost its socket. `Call.has_acted` says if the call had acted."""


class Helper:
    """A client of the helper that listens in a directory. Each call has its own connection."""

    def __init__(self, directory: Path, process: _native.SystemProcess) -> None:
        self._directory, self.process = directory, process
        self.opened: Opened | None = None
        """The agent's conversation, as the helper last reported it."""

    @classmethod
    def find(cls, directory: Path, is_in_pane: Callable[[int], bool]) -> Helper | None:
        """Return the helper of this directory, if a process of the agent's pane listens there."""
        with suppress(OSError), closing(_connect(directory)) as connection:
            pid = _native.peer_of(connection.fileno())[0]
            process = _native.SystemProcess.at(pid)
            return cls(directory, process) if process and is_in_pane(pid) else None
        return None

    def call(
        self, call: Call, method: Callable[..., Any], arguments: tuple[object, ...], *, acts: bool
    ) -> Waiting[Any]:
        """Run `method` in the helper's session. The deadline holds even if the helper hangs."""
        seconds = call.deadline.left()
        patience = Deadline(max(seconds, time_to_act(0).timeout if acts else 0) + _LATENESS)
        try:
            order = Order(
                messages.VERSION,
                method.__name__,
                msgspec.Raw(msgspec.json.encode(arguments)),
                seconds if seconds < 1e8 else None,
                str(call.pin),
                call.core.settings,
            )
            line = msgspec.json.encode(order) + b"\n"
        except UnicodeEncodeError:
            raise InvalidInput(
                "the text has half of a surrogate pair, which is no character"
            ) from None
        if len(line) > messages.LONGEST:
            raise InvalidInput(f"the text is past the limit of {messages.LONGEST} bytes")
        try:
            answer = yield from self._exchange(call, line, patience, _ANSWERS.decode)
        except msgspec.ValidationError:
            # A helper of 0.4 has another protocol, in which this message asks for its session.
            old = b'{"type": "GetSummary"}\n'
            summary = yield from self._exchange(call, old, patience, msgspec.json.decode)
            answer = Outdated(summary and summary.get("session"))
        match answer:
            case Returned(value, opened):
                self.opened = opened or self.opened
                return _result_of(method).decode(value)
            case Raised(code, message, screen, outage):
                if code in _PROVEN_AGAIN:
                    # The helper's error carries no proof, so prove the pin here to raise one that
                    # does.
                    yield from call.prove()
                error = error_for(code, message, Unavailable(*outage) if outage else None)
                error.screen = screen
                raise error
            case Outdated(session):
                raise Refused(
                    f"nothing was done: another release of paneproof started the agent in "
                    f"{call.pin.pane_id}; kill it, and start it again with resume={session!r}",
                    "unsupported",
                )
        if call.has_acted:
            raise OutcomeUnknown(
                f"the helper in {call.pin.pane_id} began the {method.__name__}, but did not "
                "report its result in time; it may still take effect"
            )
        silent = "the helper in {pane} did not answer, so nothing was sent"
        raise call.timed_out(call.deadline, silent)

    def _exchange(
        self, call: Call, line: bytes, patience: Deadline, decode: Callable[[bytearray], Any]
    ) -> Waiting[Any]:
        """Send a line, and return the last answer, or `None` if none comes in time."""
        try:
            if (connection := (yield from self._send(line, patience))) is None:
                return None
        except OSError:
            raise HelperGone from None
        with closing(connection):
            unread, is_late = bytearray(), False
            while True:
                if not is_late and not (yield Readable(patience.left(), connection.fileno())):
                    # The helper acts only after it has sent `Acting`. Shutting the connection down
                    # makes that fail, so the call cannot begin to act late.
                    is_late = True
                    with suppress(OSError):
                        connection.shutdown(socket.SHUT_RDWR)
                try:
                    unread += (data := connection.recv(1 << 16))
                except OSError:
                    data = b""
                if not data and is_late:
                    return None
                if not data or len(unread) > 4 * messages.LONGEST:
                    raise HelperGone
                *lines, unread = unread.split(b"\n") if b"\n" in data else [unread]
                for answer in map(decode, lines):
                    if not isinstance(answer, Acting):
                        return answer
                    call.has_acted = True

    def _send(self, line: bytes, patience: Deadline) -> Waiting[socket.socket | None]:
        """Return a connection that has sent `line`, or `None` if the helper has no room in time."""
        connection, rest = None, memoryview(line)
        try:
            while rest and patience.left():
                try:
                    connection = connection or self._connect()
                    rest = rest[connection.send(rest) :]
                except BlockingIOError:
                    yield Sleep(_RETRY)
        finally:
            if rest and connection:
                connection.close()
        return None if rest else connection

    def _connect(self) -> socket.socket:
        connection = _connect(self._directory)
        if _native.peer_of(connection.fileno())[0] != self.process.pid or not self.process.runs():
            connection.close()
            raise HelperGone
        return connection


def _connect(directory: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.setblocking(False)
        connection.connect(f"{directory}/{directories.SOCKET}")
    except OSError:
        connection.close()
        raise
    return connection


@functools.cache
def _result_of(method: Callable[..., Any]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(typing.get_args(typing.get_type_hints(method)["return"])[-1])
