"""Calls over a link, which is opened on demand and never sends anything twice."""

from __future__ import annotations

import builtins
import os
import queue
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from paneproof._errors import Error, OutcomeUnknown, error_for
from paneproof._link import protocol
from paneproof._link.stream import Deliver, LinkDown, Message, Stream
from paneproof._link.tagged import decode, encode
from paneproof._proof import Unavailable

_HURRY = 2.0
"""Seconds for which an interrupted caller waits for its action to end."""


def unavailable(cause: object) -> Error:
    """The error for a link that is lost when nothing has been done."""
    proof = Unavailable("link_down", f"the link is down: {cause}")
    return error_for(
        "proof_unavailable", f"tmux pane proof unavailable: link_down: {proof.detail}", proof
    )


def is_down(error: Error) -> bool:
    """Whether `error` came from `unavailable`."""
    return error.proof is not None and error.proof.reason == "link_down"


def result_of(reply: Message) -> Any:
    """The value in a reply to a core method. Raises its error."""
    if "error" not in reply:
        return decode(reply["result"])
    message, data = reply["error"]["message"], reply["error"]["data"]
    if data.get("type") in ("TypeError", "OverflowError"):
        raise getattr(builtins, data["type"])(message)
    error = error_for(data["code"], message, decode(data.get("proof")))
    if data.get("screen") is not None:
        error.screen = data["screen"]
    raise error


class Link:
    """The way to one far `paneproof serve`. Threads share it, and a forked child opens its own."""

    def __init__(self, command: Sequence[str], settings: Message) -> None:
        self._command, self._settings = command, settings
        self._streams: list[Stream] = []
        self._opening, self._socket_path = threading.Lock(), ""
        self._failure: tuple[int, str] = 0, ""
        _LINKS.add(self)
        weakref.finalize(self, _close, self._streams)

    @property
    def socket_path(self) -> str:
        """The path on the far side."""
        if not self._socket_path:
            self.stream()
        return self._socket_path

    def close(self) -> None:
        """End the carrier. The next call starts another."""
        _close(self._streams)

    def stream(self) -> Stream:
        """The open stream. Callers that waited for one attempt to open it share its failure."""
        failures = self._failure[0]
        with self._opening:
            if self._streams and not self._streams[0].cause:
                return self._streams[0]
            if self._failure[0] == failures:
                try:
                    self._streams[:] = [self._open()]
                    return self._streams[0]
                except LinkDown as error:
                    self._failure = failures + 1, str(error)
            raise unavailable(self._failure[1])

    def _open(self) -> Stream:
        stream = Stream(self._command, self._settings["timeout"])
        replies: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        advice = "install paneproof 0.2 or later on the far side, or set remote_command"
        try:
            try:
                stream.request(stream.new_number(), "hello", self._settings, replies.put)
                reply = replies.get()
            except LinkDown:
                reply = None
            if reply is None:
                raise LinkDown(f"{stream.cause}; {advice}")
            hello = reply.get("result") or result_of(reply)
            if hello["protocol"] != protocol.VERSION:
                raise LinkDown(
                    f"the far side has paneproof {hello['paneproof']}; install ours there"
                )
        except BaseException:
            stream.close()
            raise
        self._socket_path = hello["socket_path"]
        return stream

    def start(
        self, name: str, arguments: Sequence[Any], options: Message, deliver: Deliver
    ) -> tuple[Stream, int]:
        """Send a core method. Its messages go to `deliver`."""
        params, stream = _params(arguments, options, []), self.stream()
        _request(stream, number := stream.new_number(), name, params, deliver)
        return stream, number

    def call(self, name: str, /, *arguments: Any, **options: Any) -> Any:
        """Carry a core method out, and run its callbacks on this thread."""
        callbacks: dict[str, Callable[[Any], Any]] = {}
        named = [it for it in ("authorize", "store", "journal") if options.get(it) is not None]
        for which in named:
            given = options.pop(which)
            callbacks |= (
                {"begin": given.begin, "extend": given.extend}
                if which == "journal"
                else {which: given}
            )
        inbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        params, stream = _params(arguments, options, named), self.stream()
        number = stream.new_number()
        try:
            _request(stream, number, name, params, inbox.put)
            message = _converse(stream, inbox, callbacks, None)
        except BaseException:
            # As here, an interrupt makes an action hurry, and it is over when the caller goes on.
            if name in protocol.CORE_ACTIONS and stream.is_awaited(number):
                with suppress(LinkDown, queue.Empty):
                    stream.send({"method": "cancel", "params": {"id": number}})
                    _converse(stream, inbox, {}, _HURRY)
            raise
        finally:
            stream.cancel(number)
        if message is not None:
            return result_of(message)
        if name in protocol.CORE_READS:
            raise unavailable(stream.cause)
        raise OutcomeUnknown(
            f"the link was lost during the {name} ({stream.cause}); it may have happened or may "
            "yet, so prove the pane before trying again"
        )


def _params(arguments: Sequence[Any], options: Message, callbacks: list[str]) -> Message:
    if (size := sum(map(_size, arguments))) > protocol.LONGEST_LINE // 7:
        message = f"the request is {size} characters, past the limit of a link"
        raise error_for("invalid_input", message)
    return {"arguments": encode([*arguments]), "options": encode(options), "callbacks": callbacks}


def _request(stream: Stream, number: int, name: str, params: Message, deliver: Deliver) -> None:
    try:
        stream.request(number, f"core.{name}", params, deliver)
    except LinkDown as error:
        raise unavailable(error) from None


def _converse(
    stream: Stream,
    inbox: queue.SimpleQueue[Message | None],
    callbacks: dict[str, Callable[[Any], Any]],
    patience: float | None,
) -> Message | None:
    """Answer the far side's questions until its reply comes, or `None` if the stream is lost."""
    while (message := inbox.get(timeout=patience)) is not None and "method" in message:
        answer: Message = {"error": {"code": -32000, "message": "the callback failed"}}
        try:
            if (callback := callbacks.get(message["method"])) is not None:
                answer = {"result": encode(callback(decode(message["params"]["value"])))}
        finally:
            with suppress(LinkDown):
                stream.send({"id": message["id"]} | answer)
    return message


def _size(value: Any) -> int:
    """The characters in the text among `value`, each of which JSON may write as six."""
    if isinstance(value, dict | list | tuple):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str) else 0


def _close(streams: list[Stream]) -> None:
    while streams:
        streams.pop().close()


_LINKS: weakref.WeakSet[Link] = weakref.WeakSet()


def _disown_streams() -> None:
    for link in _LINKS:
        link._opening = threading.Lock()
        while link._streams:
            link._streams.pop().disown()


os.register_at_fork(after_in_child=_disown_streams)
