"""`paneproof serve`: JSON-RPC 2.0 on standard input and output, one message a line."""

from __future__ import annotations

import itertools
import json
import math
import os
import queue
import re
import select
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

import attrs
import msgspec

from paneproof import _native
from paneproof._api.tmux import Tmux
from paneproof._backend.interface import Transport
from paneproof._backend.waiting import has_reader, interrupted_by
from paneproof._link import codec, protocol
from paneproof._link.protocol import (
    API_ERROR,
    BAD_PARAMETERS,
    BAD_REQUEST,
    BUSY,
    CANCELLED,
    INTERNAL,
    NO_METHOD,
    NOT_JSON,
)
from paneproof._serve.methods import API, BACKEND, Method
from paneproof._values.errors import Error, Refused, WaitTimeout

_NO_ID = object()
_OPTIONAL_ANSWER = 0.5
"""Seconds to wait for an answer that the call can do without."""
_AFTER_INPUT = 0.5
"""Seconds for which a wait with no deadline goes on once the input has ended."""
_DATA_CODES = {
    API_ERROR: "error",
    BUSY: "not_ready",
    CANCELLED: "cancelled",
    INTERNAL: "outcome_unknown",
}
"""The default `code` in an error's data, for each JSON-RPC error code."""
_UNFIT_PARAMETERS = (
    msgspec.ValidationError,  # In msgspec 0.19 this is not a `ValueError`.
    ValueError,
    TypeError,
    OverflowError,
    RecursionError,
    re.error,
)


class _Cancelled(BaseException):
    """Stands in for Ctrl-C in a request that its client has cancelled."""


class _RunningCall:
    def __init__(
        self, server: RpcServer, number: Any, method: Method, given: dict[str, Any]
    ) -> None:
        self.server, self.number, self.method, self.given = server, number, method, given
        self.tmux, self.cancelled = server.tmux, threading.Event()

    @property
    def is_endless(self) -> bool:
        """Whether the call has no deadline."""
        name = self.method.timeout_parameter
        default = next((it.default for it in self.method.fields if it.name == name), None)
        return self.given.get(name, default) in (None, math.inf)

    def check(self) -> None:
        """Raise if the call has been cancelled. For a committed kill, that only ends its grace."""
        if self.cancelled.is_set():
            raise _Cancelled

    def ask(self, method: str, params: dict[str, Any], must_answer: bool) -> Any:
        timeout = None if must_answer else _OPTIONAL_ANSWER
        answer = self.server.ask(self, method, params | {"request": self.number}, timeout) or {}
        if must_answer and ("result" not in answer or self.cancelled.is_set()):
            raise Refused(
                f"The client did not agree to {method}, so nothing was done.", "not_authorized"
            )
        return answer.get("result")

    def notify(self, method: str, params: dict[str, Any]) -> None:
        self.server.send({"method": method, "params": params | {"request": self.number}})


@attrs.frozen
class Hello:
    """The versions of the protocol and of paneproof, and the socket of the server."""

    protocol: int
    paneproof: str
    socket_path: str


_UNCHANGED: Any = msgspec.UNSET


def _hello(
    call: _RunningCall,
    socket_path: str | None = _UNCHANGED,
    socket_name: str | None = _UNCHANGED,
    timeout: float = _UNCHANGED,
    transport: Transport = _UNCHANGED,
    binary: str = _UNCHANGED,
    config_file: str | None = _UNCHANGED,
) -> Hello:
    """Change the settings that are named, and no others, for the requests that follow."""
    if call.given:
        names_socket = socket_path is not _UNCHANGED or socket_name is not _UNCHANGED
        unnamed: dict[str, Any] = {"socket_path": None, "socket_name": None} if names_socket else {}
        call.server.tmux = Tmux(**call.tmux.__getstate__() | unnamed | call.given)
    return Hello(protocol.VERSION, _native.VERSION, call.server.tmux.socket_path)


def _cancel(call: _RunningCall, id: int | float | str | None) -> None:
    """End the request with this id, as Ctrl-C would."""
    call.server.cancel(id)


OWN_METHODS = {"hello": Method(_hello, "call"), "cancel": Method(_cancel, "call")}
"""The methods that are carried out before the next line is read."""
_METHODS = API | BACKEND | OWN_METHODS


class _OpenQuestion(NamedTuple):
    """A question from a call to its client. A `None` in `answers` means no answer will come."""

    call: _RunningCall
    answers: queue.SimpleQueue[dict[str, Any] | None]


class RpcServer:
    """Serves one client, each request on a thread of its own."""

    def __init__(self, tmux: Tmux, output: int) -> None:
        self.tmux, self._output, self._writing = tmux, output, threading.Lock()
        self._workers = ThreadPoolExecutor(protocol.MOST_IN_FLIGHT)
        self._calls: set[_RunningCall] = set()
        self._questions: dict[str, _OpenQuestion] = {}
        self._numbers, self._has_input = itertools.count(), True

    def serve(self, source: BinaryIO) -> None:
        """Answer until the input ends, and then finish what was begun."""
        while line := source.readline(protocol.LONGEST_LINE + 1):
            if len(line) > protocol.LONGEST_LINE:
                self._fail(
                    None,
                    BAD_REQUEST,
                    f"The line is past the limit of {protocol.LONGEST_LINE} bytes.",
                )
                while line and not line.endswith(b"\n"):
                    line = source.readline(1 << 20)
            elif line.strip():
                self._receive(line)
        self._has_input = False
        self._give_up_questions()
        self._end_waits()
        self._workers.shutdown()

    def _end_waits(self) -> None:
        """Let each wait go on to its deadline, for as long as somebody reads the answers."""
        ended_at = time.monotonic()
        while calls := list(self._calls):
            is_unread = not has_reader(self._output, 0.01)
            is_late = time.monotonic() > ended_at + _AFTER_INPUT
            for call in calls:
                if call.method.lasts == "while connected" or (
                    call.method.lasts == "while read"
                    and (is_unread or (is_late and call.is_endless))
                ):
                    call.cancelled.set()
            if is_unread:
                break

    def send(self, message: dict[str, Any]) -> None:
        """Write one message. Nothing is raised if the client has gone."""
        rest = memoryview(codec.dump(message))
        with self._writing, suppress(OSError):
            while rest:
                try:
                    rest = rest[os.write(self._output, rest) :]
                except BlockingIOError:
                    select.select([], [self._output], [])

    def ask(
        self, call: _RunningCall, method: str, params: dict[str, Any], timeout: float | None
    ) -> dict[str, Any] | None:
        """Return the client's reply, or `None` if its input has ended or it has cancelled."""
        number = f"question-{next(self._numbers)}"
        question = self._questions[number] = _OpenQuestion(call, queue.SimpleQueue())
        self.send({"id": number, "method": method, "params": params})
        try:
            # The end of the input, or the cancellation, may have come before the question.
            self._give_up_questions()
            return question.answers.get(timeout=timeout)
        except queue.Empty:
            return None
        finally:
            del self._questions[number]

    def _give_up_questions(self) -> None:
        """Wake each call that awaits an answer, if it is cancelled or the input has ended."""
        for question in list(self._questions.values()):
            if question.call.cancelled.is_set() or not self._has_input:
                question.answers.put(None)

    def _fail(self, number: Any, code: int, message: str, /, **data: Any) -> None:
        if number is not _NO_ID:
            data = {"code": _DATA_CODES.get(code, "invalid_input")} | data
            self.send({"id": number, "error": {"code": code, "message": message, "data": data}})

    def _receive(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError) as error:
            return self._fail(None, NOT_JSON, f"The line is not JSON: {error}.")
        if not (isinstance(message, dict) and _is_id(message.get("id"))):
            return self._fail(
                None, BAD_REQUEST, "A message must be one object, whose id is a string or a number."
            )
        number, name = message.get("id", _NO_ID), message.get("method")
        if name is None and (question := self._questions.get(number)):
            return question.answers.put(message)
        if name is None and ("result" in message or "error" in message):
            return None  # This answers a question that is no longer open.
        if message.get("jsonrpc") != "2.0" or not isinstance(name, str):
            return self._fail(
                message.get("id"), BAD_REQUEST, 'A request needs "jsonrpc": "2.0" and a "method".'
            )
        if not isinstance(params := message.get("params") or {}, dict):
            return self._fail(number, BAD_PARAMETERS, "Give the parameters by name, in an object.")
        return self._start(number, name, params)

    def _start(self, number: Any, name: str, params: dict[str, Any]) -> None:
        if (method := _METHODS.get(name)) is None:
            message = f"There is no method {name[:100]!r}. `paneproof serve --schema` lists them."
            return self._fail(number, NO_METHOD, message)
        try:
            call = _RunningCall(self, number, method, method.arguments(params))
        except Error as error:
            return self._fail(number, API_ERROR, str(error), code=error.code)
        except _UNFIT_PARAMETERS as error:
            return self._fail(number, BAD_PARAMETERS, f"{name}: {error}"[:1000], type="TypeError")
        if name in OWN_METHODS:
            return self._answer(call)
        if len(self._calls) >= protocol.MOST_IN_FLIGHT:
            message = (
                f"{protocol.MOST_IN_FLIGHT} requests are in flight, so nothing was done. "
                "Send this one again when another has finished."
            )
            return self._fail(number, BUSY, message)
        self._calls.add(call)
        self._workers.submit(self._answer, call)
        return None

    def _answer(self, call: _RunningCall) -> None:
        number = call.number
        try:
            with interrupted_by(call.check):
                result = call.method.run(call, dict(call.given))
            if number is not _NO_ID:
                self.send({"id": number, "result": result})
        except _Cancelled:
            if not call.method.acts:
                self._fail(number, CANCELLED, "The wait was cancelled.")
            else:
                message = "The request was cancelled, but may have had its effect."
                self._fail(number, API_ERROR, message, code="outcome_unknown")
        except Error as error:
            facts: dict[str, Any] = {
                "code": error.code,
                "proof": error.proof,
                "screen": error.screen,
            }
            if isinstance(error, WaitTimeout):
                facts |= {"lost": error.lost, "output": error.output}
            self._fail(number, API_ERROR, str(error), **facts)
        except subprocess.TimeoutExpired as error:
            self._fail(number, API_ERROR, str(error), code="outcome_unknown")
        except Exception as error:
            if _is_unreadable(error):
                kind = type(error).__name__
                self._fail(number, BAD_PARAMETERS, str(error)[:1000], type=kind)
            else:
                self._fail(number, INTERNAL, repr(error)[:1000])
        finally:
            self._calls.discard(call)

    def cancel(self, number: Any) -> None:
        """Interrupt each request with this id."""
        for call in list(self._calls):
            if call.number == number:
                call.cancelled.set()
        self._give_up_questions()


def _is_unreadable(error: BaseException | None) -> bool:
    """Whether the core could not take an argument, and so did nothing.

    For a field or an item of an argument, the error comes wrapped in a `TypeError`.
    """
    while isinstance(error, TypeError):
        error = error.__cause__
    return isinstance(error, UnicodeEncodeError | OverflowError)


def _is_id(value: object) -> bool:
    return math.isfinite(value) if type(value) is float else type(value) in (str, int, type(None))


def serve(tmux: Tmux) -> None:
    """Serve on this process's standard streams."""
    # A lost ssh connection may hang up on this process, which must still finish its kills.
    signal.signal(signal.SIGHUP, lambda *_: None)
    os.set_blocking(0, True)
    with open(0, "rb", closefd=False) as source:
        RpcServer(tmux, 1).serve(source)
