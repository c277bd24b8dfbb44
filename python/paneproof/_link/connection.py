"""The connection to one remote `paneproof serve`, whose command is started on demand."""

from __future__ import annotations

import builtins
import math
import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any

from paneproof import _native
from paneproof._backend.waiting import slices
from paneproof._link import codec, protocol
from paneproof._link.stream import LinkDown, Message, RemoteRequest, Stream
from paneproof._values.errors import Error, WaitTimeout, error_for, unproven
from paneproof._values.proof import Proof, Unavailable


def link_down(cause: object) -> Unavailable:
    """Return the proof for a link that is down."""
    return Unavailable("link_down", f"the link is down: {cause}")


def outage_of(error: Error) -> Unavailable | None:
    """Return the proof of `error` if a lost link caused it, and otherwise `None`."""
    proof = error.proof
    return proof if isinstance(proof, Unavailable) and proof.reason == "link_down" else None


class Connection:
    """A connection that reopens itself. Threads share it, and a forked child opens its own."""

    def __init__(self, command: Sequence[str], settings: Message) -> None:
        self._command, self._settings = command, settings
        self._streams: list[Stream] = []
        self._opening = threading.Lock()
        self.hello: Message = {}
        """The remote side's latest reply to `hello`, with its versions and its socket's path."""
        _CONNECTIONS.add(self)
        weakref.finalize(self, _close, self._streams)

    def close(self) -> None:
        """End the command. The next request starts it again."""
        _close(self._streams)

    def is_open(self) -> bool:
        """Whether the remote side has answered, and has not been lost since."""
        return any(it.hello is not None and not it.cause for it in self._streams[:])

    def stream(self, timeout: float = math.inf) -> Stream:
        """Return the stream, and open it if needed.

        Concurrent callers share one attempt to open it, and all get the error if that fails.
        """
        try:
            with self._opening:
                if not self._streams or self._streams[0].cause:
                    self._streams[:] = [Stream(self._command, self._settings)]
                (stream,) = self._streams
            if not any(map(stream.is_settled.wait, slices(timeout))):
                raise LinkDown("it has not answered yet")
            if stream.hello is None:
                raise LinkDown(stream.cause)
        except LinkDown as error:
            raise unproven(link_down(error)) from None
        self.hello = self.result(stream.hello)
        if self.hello["protocol"] != protocol.VERSION:
            raise self._mismatch()
        return stream

    def send(self, request: RemoteRequest, timeout: float = math.inf) -> Stream:
        """Send `request`. If that fails, nothing has been done."""
        try:
            (stream := self.stream(timeout)).send(request)
        except LinkDown as error:
            raise unproven(link_down(error)) from None
        return stream

    def result(self, reply: Message) -> Any:
        """Return the result in a reply, or raise the reply's error."""
        if "error" not in reply:
            return reply["result"]
        code, message, data = (reply["error"][it] for it in ("code", "message", "data"))
        is_misunderstood = code in (protocol.NO_METHOD, protocol.BAD_PARAMETERS)
        if is_misunderstood and self.hello.get("paneproof", _native.VERSION) != _native.VERSION:
            raise self._mismatch()
        if code == protocol.BAD_PARAMETERS and data.get("type") in ("TypeError", "OverflowError"):
            raise getattr(builtins, data["type"])(message)
        error = error_for(data["code"], message, codec.load(data.get("proof"), Proof | None))
        if data.get("screen") is not None:
            error.screen = data["screen"]
        if isinstance(error, WaitTimeout):
            error.lost, error.output = data.get("lost", False), data.get("output")
        raise error

    def _mismatch(self) -> Error:
        versions = f"paneproof is {self.hello['paneproof']} there and {_native.VERSION} here"
        return unproven(Unavailable("unsupported", f"{versions}; upgrade the older of the two"))


def _close(streams: list[Stream]) -> None:
    while streams:
        streams.pop().close()


_CONNECTIONS: weakref.WeakSet[Connection] = weakref.WeakSet()


def _disown_streams() -> None:
    for connection in _CONNECTIONS:
        connection._opening = threading.Lock()
        while connection._streams:
            connection._streams.pop().disown()


os.register_at_fork(after_in_child=_disown_streams)
