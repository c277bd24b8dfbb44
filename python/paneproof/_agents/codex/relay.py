"""The WebSocket connections between Codex's interface and its app-server."""

from __future__ import annotations

import asyncio
import typing
from collections.abc import Callable

from websockets.client import ClientProtocol
from websockets.frames import DATA_OPCODES, Frame
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol
from websockets.uri import parse_uri

_LONGEST = 256 << 20
"""The most bytes in one message."""


class End(asyncio.Protocol):
    """A WebSocket connection. `on_message` gets each message, and an empty one at the close.

    Messages that are sent during the handshake are queued until it is over.
    """

    def __init__(self, on_message: Callable[[bytes], object], *, is_client: bool) -> None:
        self._protocol: ClientProtocol | ServerProtocol = ServerProtocol(max_size=_LONGEST)
        if is_client:
            self._protocol = ClientProtocol(parse_uri("ws://localhost/"), max_size=_LONGEST)
            self._protocol.send_request(self._protocol.connect())
        self._on_message, self._pieces, self._waiting = on_message, bytearray(), list[bytes]()
        self.transport: asyncio.Transport | None = None

    def send(self, message: bytes) -> None:
        """Send a message, now or after the handshake."""
        self._waiting.append(message)
        self._flush()

    def close(self) -> None:
        """Close the connection once its buffer has been sent."""
        if self.transport is not None:
            self.transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = typing.cast(asyncio.Transport, transport)
        self._flush()

    def data_received(self, data: bytes) -> None:
        self._protocol.receive_data(data)
        for event in self._protocol.events_received():
            if isinstance(event, Request) and isinstance(self._protocol, ServerProtocol):
                self._protocol.send_response(self._protocol.accept(event))
            elif isinstance(event, Frame) and event.opcode in DATA_OPCODES:
                self._pieces += event.data
                if event.fin and self._pieces:
                    message, self._pieces = bytes(self._pieces), bytearray()
                    self._on_message(message)
        self._flush()
        if self._protocol.close_rcvd or self._protocol.parser_exc:
            self.close()

    def connection_lost(self, error: Exception | None) -> None:
        self._on_message(b"")

    def _flush(self) -> None:
        if self.transport is None or self.transport.is_closing():
            return
        if self._protocol.state is State.OPEN:
            for message in self._waiting:
                self._protocol.send_text(message)
            self._waiting.clear()
        self.transport.write(b"".join(self._protocol.data_to_send()))
