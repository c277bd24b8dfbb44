"""The helper's server, which hosts a session on asyncio and takes its adapter's output.

The agent must outlive any fault in here, so each callback's errors are caught and saved.
"""

from __future__ import annotations

import asyncio
import functools
import os
import traceback
import typing
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from paneproof import _native
from paneproof._agents.adapter import Adapter, Outlet
from paneproof._agents.call import Call
from paneproof._agents.controls.channel import Channel
from paneproof._agents.entries import Entry, Said, Unreadable
from paneproof._agents.finding import is_alive
from paneproof._agents.helper import directories, messages
from paneproof._agents.helper.messages import Acting, Answer, Order, Outdated, Raised, Returned
from paneproof._agents.kind import Kind
from paneproof._agents.observer import Observer
from paneproof._agents.session import Session
from paneproof._agents.sources.channel import ChannelSource
from paneproof._backend.loop import drive
from paneproof._values.errors import Error, OutcomeUnknown, Refused
from paneproof._values.pin import Pin
from paneproof._values.proof import Unavailable

_KEPT_BYTES = 1 << 16
"""How much of a message that cannot be read is kept for `paneproof doctor`."""


class Lines:
    """Splits bytes into lines. A line that is longer than the limit becomes `None`."""

    def __init__(self) -> None:
        self._unread, self._is_too_long = bytearray(), False

    def feed(self, data: bytes) -> list[bytes | None]:
        """Return the lines that `data` completes."""
        *ends, rest = data.split(b"\n")
        lines: list[bytes | None] = []
        for end in ends:
            lines += [] if self._is_too_long else [bytes(self._unread) + end]
            self._unread, self._is_too_long = bytearray(), False
        self._unread += b"" if self._is_too_long else rest
        if len(self._unread) > messages.LONGEST:
            self._unread, self._is_too_long = bytearray(), True
            lines.append(None)
        return lines


class Host:
    """One agent's session, its socket for callers, and the outlet of its adapter."""

    def __init__(
        self,
        kind: Kind,
        directory: Path,
        make_adapter: Callable[[Outlet], Adapter],
        send: Callable[[str, bytes], None],
    ) -> None:
        self._directory, self.send, self._loop = directory, send, asyncio.get_running_loop()
        self.agent: _native.SystemProcess | None = None
        """The agent's process, once it is known. The helper ends when this process does."""
        self._source = ChannelSource()
        self.conversation = self._source.conversation
        self.adapter = make_adapter(self)
        observer = Observer(kind, self._source, is_direct=True)
        self.session = Session(observer, Channel(observer, self._source, self.adapter))
        self._loop.set_exception_handler(lambda _, fault: self._keep(repr(fault), b""))

    async def listen(self) -> None:
        """Start to serve callers."""
        await listen_at(self._directory / directories.SOCKET, lambda: _Caller(self))

    def say(self, *entries: Entry) -> None:
        """Add entries to the conversation, and wake the calls that wait for it."""
        self._source.take(*entries)
        self._source.announce(is_only_text={*map(type, entries)} == {Said})

    def later(self, seconds: float, callback: Callable[[], object]) -> None:
        """Run one of the adapter's callbacks after `seconds`."""
        self._loop.call_later(max(seconds, 0), self.guarded, callback, b"")

    def receive(self, peer: str, message: bytes | None) -> bool:
        """Give the adapter a message, and return false if the adapter fails on it.

        `None` stands for a message that was too long.
        """

        def take() -> None:
            if message is None:
                raise ValueError(f"a message is past the limit of {messages.LONGEST} bytes")
            self.adapter.receive(peer, message)

        return self.guarded(take, message or b"")

    def guarded(self, callback: Callable[[], object], message: bytes) -> bool:
        """Run adapter code. If it raises, make the agent's state unknown, and return false."""
        try:
            callback()
        except Exception as error:
            self._keep(traceback.format_exc(), message)
            self.say(Unreadable(f"a message of its channel is not understood ({error})"))
            return False
        return True

    def _keep(self, fault: str, message: bytes) -> None:
        with suppress(OSError):
            kept = fault.encode(errors="replace") + b"\n" + message[:_KEPT_BYTES]
            (self._directory / directories.FAULT).write_bytes(kept)


_TASKS: set[asyncio.Task[None]] = set()


def in_background(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Start a task, and keep a reference to it until it ends, as asyncio requires."""
    _TASKS.add(task := asyncio.create_task(work))
    task.add_done_callback(_TASKS.discard)
    return task


async def listen_at(path: Path, make_protocol: Callable[[], asyncio.Protocol]) -> None:
    """Listen on a Unix socket, which appears at `path` only once it accepts connections."""
    draft = path.with_suffix(".new")
    await asyncio.get_running_loop().create_unix_server(make_protocol, draft, backlog=1024)
    draft.rename(path)


def peer_pid(transport: asyncio.BaseTransport) -> int | None:
    """Return the pid at the other end of a connection, or `None` if another user is there."""
    with suppress(OSError):
        pid, user = _native.peer_of(transport.get_extra_info("socket").fileno())
        return pid if user == os.getuid() else None
    return None


class _Caller(asyncio.Protocol):
    """A caller's connection. A call that has begun to act finishes even if its caller leaves."""

    def __init__(self, host: Host) -> None:
        self._host, self._lines = host, Lines()
        self._task: asyncio.Task[None] | None = None
        self._call: Call | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = typing.cast(asyncio.Transport, transport)
        if peer_pid(transport) is None:
            self._transport.abort()

    def data_received(self, data: bytes) -> None:
        if self._task is None and (lines := self._lines.feed(data)):
            self._task = in_background(self._serve(lines[0] or b""))

    def connection_lost(self, error: Exception | None) -> None:
        if self._task and not (self._call and self._call.has_acted):
            self._task.cancel()

    def announce_action(self) -> None:
        """Tell the caller that its call acts now. Raises if the caller has given up."""
        self._send(Acting())
        if self._transport.is_closing():
            raise Refused("nothing was sent: the caller has gone", "not_ready")

    def _send(self, answer: Answer) -> None:
        if not self._transport.is_closing():
            self._transport.write(msgspec.json.encode(answer) + b"\n")

    async def _serve(self, line: bytes) -> None:
        try:
            # An exiting agent may not have closed its channel yet. Send no answer then, so that the
            # caller reads the agent's record instead.
            if self._host.agent is None or is_alive(self._host.agent):
                self._send(await self._answer(line))
        except Error as error:
            self._send(_raised(error))
        except Exception as error:
            has_acted = self._call is not None and self._call.has_acted
            code = OutcomeUnknown.code if has_acted else "not_ready"
            self._send(Raised(code, f"the agent's helper could not carry out the call: {error!r}"))
        finally:
            self._transport.close()

    async def _answer(self, line: bytes) -> Answer:
        conversation = self._host.conversation
        if msgspec.json.decode(line, type=messages.Versioned).version != messages.VERSION:
            return Outdated(conversation.opened.session if conversation.opened else None)
        order = msgspec.json.decode(line, type=Order)
        self._call = _CallOfCaller(self, order)
        arguments = _arguments_of(order.method).decode(order.arguments)
        result = await drive(getattr(self._host.session, order.method)(self._call, *arguments))
        return Returned(msgspec.Raw(msgspec.json.encode(result)), conversation.opened)


class _CallOfCaller(Call):
    def __init__(self, caller: _Caller, order: Order) -> None:
        super().__init__(_core_for(order.server), _pin_for(order.pin), order.seconds)
        self._caller = caller

    def before_acting(self) -> None:
        self._caller.announce_action()


def _raised(error: Error) -> Raised:
    proof = error.proof
    outage = (proof.reason, proof.detail) if isinstance(proof, Unavailable) else None
    texts = str(error), error.screen
    message, screen = (it and it.encode(errors="replace").decode() for it in texts)
    return Raised(error.code, message or "", screen, outage)


_pin_for = functools.lru_cache(16)(Pin.parse)


@functools.lru_cache(16)
def _core_for(server: tuple[str, float, str, str]) -> _native.Client:
    path, timeout, transport, binary = server
    return _native.Client(
        path=path, name=None, timeout=timeout, transport=transport, binary=binary, config_file=None
    )


@functools.cache
def _arguments_of(method: str) -> msgspec.json.Decoder[Any]:
    """Return the decoder for a method's arguments after `call`. Raises for a private name."""
    _, *kinds, _ = typing.get_type_hints(vars(Session)[method.lstrip("_")]).values()
    return msgspec.json.Decoder(tuple[*kinds])  # type: ignore[valid-type]
