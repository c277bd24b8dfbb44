"""A caller's end of a channel."""

from __future__ import annotations

import socket
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import msgspec

from paneproof import _native
from paneproof._agents.channel import folder as folders
from paneproof._agents.channel import messages
from paneproof._agents.channel.messages import Answer, Failure, NeedsEnter, Order
from paneproof._backend.waiting import Deadline, Readable, Waiting, drive
from paneproof._values.errors import InvalidInput, OutcomeUnknown, error_for

_ANSWERS = msgspec.json.Decoder(Answer)
_PATIENCE = 65.0
"""Seconds for an answer, which may have to wait for a prompt that is on its way."""


class ChannelDown(Exception):
    """The helper is not there, or has gone. `was_sent` says whether it may have had the order."""

    def __init__(self, was_sent: bool) -> None:
        self.was_sent = was_sent


class Channel:
    """It holds no connection. Each is checked to lead to the very helper that the first did."""

    def __init__(self, folder: Path, helper: _native.SystemProcess) -> None:
        self.folder, self.helper = folder, helper

    @classmethod
    def find(cls, folder: Path, family: Callable[[], list[int]]) -> Channel | None:
        """The one in this folder, if a member of the occupant's `family` listens there."""
        try:
            connection, pid = _connect(folder)
        except ChannelDown:
            return None
        connection.close()
        helper = _native.SystemProcess.at(pid)
        return cls(folder, helper) if helper and pid in family() else None

    def ask(self, order: Order) -> Answer:
        """The answer to an order that changes nothing, and waits for no turn."""
        if (answer := drive(self.converse(order, _PATIENCE))) is None:
            raise error_for("not_ready", "nothing was done: the agent's channel does not answer")
        return answer

    def converse(
        self, order: Order, timeout: float | None, press_enter: Callable[[], object] = bool
    ) -> Waiting[Answer | None]:
        """The helper's answer, or `None` if the time is up. A failure is raised."""
        deadline, line, unread = Deadline(timeout), _line_of(order), bytearray()
        connection, pid = _connect(self.folder)
        with closing(connection):
            try:
                if pid != self.helper.pid or not self.helper.runs():
                    raise ChannelDown(False)
                connection.sendall(line)
            except OSError:
                raise ChannelDown(False) from None
            while (yield Readable(deadline.left(), connection.fileno())):
                try:
                    unread += (data := connection.recv(1 << 16))
                except OSError:
                    data = b""
                if not data:
                    raise ChannelDown(True)
                *lines, unread = unread.split(b"\n") if b"\n" in data else [unread]
                for answer in map(_ANSWERS.decode, lines):
                    if isinstance(answer, Failure):
                        raise error_for(answer.code, answer.message)
                    if not isinstance(answer, NeedsEnter):
                        return answer
                    press_enter()
        return None

    def act(
        self, order: Order, timeout: float | None, press_enter: Callable[[], object] = bool
    ) -> Answer:
        """The same for an order that changes something, and so is never given in another way."""
        try:
            answer = drive(self.converse(order, timeout, press_enter))
        except ChannelDown as down:
            if not down.was_sent:
                raise error_for(
                    "not_ready", "nothing was sent: the agent's channel is down"
                ) from None
            answer = None
        if answer is None:
            raise OutcomeUnknown("the agent's channel took the order, and has not said how it went")
        return answer


def _line_of(order: Order) -> bytes:
    try:
        line = msgspec.json.encode(order) + b"\n"
    except UnicodeEncodeError:
        raise InvalidInput("the text has half of a surrogate pair, which is no character") from None
    if len(line) > messages.LONGEST:
        raise InvalidInput(f"the text is past the limit of {messages.LONGEST} bytes")
    return line


def _connect(folder: Path) -> tuple[socket.socket, int]:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(5)
        connection.connect(f"{folder}/{folders.SOCKET}")
        return connection, _native.peer_of(connection.fileno())[0]
    except OSError:
        connection.close()
        raise ChannelDown(False) from None
