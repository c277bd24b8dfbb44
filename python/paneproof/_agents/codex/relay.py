"""Passing WebSocket messages between Codex's interface and its app-server."""

from __future__ import annotations

from collections.abc import Callable

from websockets.client import ClientProtocol
from websockets.frames import DATA_OPCODES, Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import Protocol, State
from websockets.server import ServerProtocol
from websockets.uri import parse_uri

from paneproof._agents.channel.tasks import Scheduler, Stream


class _End:
    """One WebSocket. What is sent before its handshake is over waits for that."""

    def __init__(
        self,
        scheduler: Scheduler,
        descriptor: int,
        protocol: Protocol,
        on_message: Callable[[bytes | None], object],
    ) -> None:
        self._protocol, self._on_message = protocol, on_message
        self._pieces, self._waiting = bytearray(), list[bytes]()
        self.stream = Stream(scheduler, (descriptor, descriptor), self._receive)
        self._flush()

    def send(self, message: bytes) -> None:
        self._waiting.append(message)
        self._flush()

    def _flush(self) -> None:
        while self._waiting and self._protocol.state is State.OPEN:
            self._protocol.send_text(self._waiting.pop(0))
        if data := b"".join(self._protocol.data_to_send()):
            self.stream.send(data)

    def _receive(self, data: bytes) -> None:
        if data:
            self._protocol.receive_data(data)
        for event in self._protocol.events_received():
            if isinstance(event, Request) and isinstance(self._protocol, ServerProtocol):
                self._protocol.send_response(self._protocol.accept(event))
            elif isinstance(event, Frame) and event.opcode in DATA_OPCODES:
                self._pieces += event.data
                if event.fin:
                    message, self._pieces = bytes(self._pieces), bytearray()
                    self._on_message(message)
            elif isinstance(event, Frame) and event.opcode is Opcode.CLOSE:
                data = b""
        self._flush()
        if not data:
            self._on_message(None)


class Relay:
    """One connection of the interface. A message is passed on if its callback says so."""

    def __init__(
        self,
        scheduler: Scheduler,
        descriptors: tuple[int, int],
        from_interface: Callable[[Relay, bytes], bool],
        from_server: Callable[[Relay, bytes], bool],
        on_close: Callable[[Relay], None],
    ) -> None:
        self._on_close = on_close
        client = ClientProtocol(parse_uri("ws://localhost/"), max_size=None)
        client.send_request(client.connect())
        self._interface = _End(
            scheduler,
            descriptors[0],
            ServerProtocol(max_size=None),
            lambda it: self._pass(it, from_interface, self._server),
        )
        self._server: _End = _End(
            scheduler,
            descriptors[1],
            client,
            lambda it: self._pass(it, from_server, self._interface),
        )

    def to_server(self, message: bytes) -> None:
        """As if the interface had sent it."""
        self._server.send(message)

    def to_interface(self, message: bytes) -> None:
        """As if the app-server had sent it."""
        self._interface.send(message)

    def _pass(
        self, message: bytes | None, is_passed: Callable[[Relay, bytes], bool], to: _End
    ) -> None:
        if message is None:
            self._interface.stream.finish()
            self._server.stream.finish()
            self._on_close(self)
        elif is_passed(self, message):
            to.send(message)
