"""`paneproof serve`: JSON-RPC 2.0 on standard input and output, one message a line."""

from __future__ import annotations

import itertools
import json
import os
import queue
import re
import select
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from paneproof import _native, _waits
from paneproof._errors import Error, OutcomeUnknown, Refused
from paneproof._json import plain
from paneproof._link import calls, methods, protocol, steps
from paneproof._link.tagged import encode
from paneproof._tmux import Tmux

NOT_JSON, BAD_REQUEST, NO_METHOD, BAD_PARAMETERS, INTERNAL = -32700, -32600, -32601, -32602, -32603
API_ERROR, BUSY, CANCELLED = -32000, -32001, -32800
_CORE = {f"core.{name}" for name in protocol.CORE_READS | protocol.CORE_ACTIONS}
_SETTINGS = {"socket_path", "socket_name", "timeout", "transport", "binary", "config_file"}
_NO_ID = object()


class _Call:
    def __init__(self, server: Server, number: Any, name: str) -> None:
        self._server, self.number = server, number
        self.tmux, self.cancelled = server.tmux, threading.Event()
        self.is_watch = name.endswith("watch")
        self.is_wait = self.is_watch or "wait" in name

    def check(self) -> None:
        """Raise if it has been cancelled. For a committed kill that cuts the grace short."""
        if self.cancelled.is_set() and self.is_wait:
            raise Error("the wait was cancelled", "cancelled")
        if self.cancelled.is_set():
            raise OutcomeUnknown("the request was cancelled, and may have had its effect")

    def ask(self, method: str, params: Any) -> Any:
        answer = self._server.ask(self, method, params | {"request": self.number})
        if answer is None or "result" not in answer or self.cancelled.is_set():
            raise Refused(f"the client did not agree to {method}", "not_authorized")
        return answer["result"]

    def notify(self, method: str, params: dict[str, Any]) -> None:
        self._server.send({"method": method, "params": params | {"request": self.number}})


class _Question(NamedTuple):
    """What a call has asked its client. `None` among the answers says that none will come."""

    call: _Call
    answers: queue.SimpleQueue[dict[str, Any] | None]


class Server:
    """Serves one client, each request on a thread of its own."""

    def __init__(self, tmux: Tmux, output: int) -> None:
        self.tmux, self._output, self._writing = tmux, output, threading.Lock()
        self._core, self._workers = steps.Core(), ThreadPoolExecutor(protocol.MOST_IN_FLIGHT)
        self._calls: set[_Call] = set()
        self._questions: dict[str, _Question] = {}
        self._numbers, self._has_input = itertools.count(), True

    def serve(self, source: BinaryIO) -> None:
        """Answer until the input ends, and then finish what was begun."""
        while line := source.readline(protocol.LONGEST_LINE + 1):
            if len(line) > protocol.LONGEST_LINE:
                self._fail(
                    None,
                    BAD_REQUEST,
                    f"the line is past the limit of {protocol.LONGEST_LINE} bytes",
                )
                while line and not line.endswith(b"\n"):
                    line = source.readline(1 << 20)
            elif line.strip():
                self._receive(line)
        self._has_input = False
        self._give_up_questions()
        # Waits go on for as long as somebody reads their answers.
        reader = select.poll()
        reader.register(self._output, select.POLLHUP)
        while not all(call.is_watch for call in list(self._calls)) and not reader.poll(20):
            pass
        for call in list(self._calls):
            if call.is_wait:
                call.cancelled.set()
        self._workers.shutdown()

    def send(self, message: dict[str, Any]) -> None:
        """Write one message. A client that has gone is no error."""
        rest = memoryview(json.dumps({"jsonrpc": "2.0"} | message, default=plain).encode() + b"\n")
        with self._writing, suppress(OSError):
            while rest:
                rest = rest[os.write(self._output, rest) :]

    def ask(self, call: _Call, method: str, params: dict[str, Any]) -> dict[str, Any] | None:
        """The client's reply, or `None` if its input has ended or it has cancelled the request."""
        number = f"question-{next(self._numbers)}"
        question = self._questions[number] = _Question(call, queue.SimpleQueue())
        self.send({"id": number, "method": method, "params": params})
        try:
            # The end of the input, or the cancellation, may have come before the question.
            self._give_up_questions()
            return question.answers.get()
        finally:
            del self._questions[number]

    def _give_up_questions(self) -> None:
        """Wake each call that waits for an answer which can no longer come, or count."""
        for question in list(self._questions.values()):
            if question.call.cancelled.is_set() or not self._has_input:
                question.answers.put(None)

    def _fail(self, number: Any, code: int, message: str, /, **data: Any) -> None:
        if number is not _NO_ID:
            word = {
                API_ERROR: "error",
                BUSY: "not_ready",
                CANCELLED: "cancelled",
                INTERNAL: "outcome_unknown",
            }
            data = {"code": word.get(code, "invalid_input")} | data
            self.send({"id": number, "error": {"code": code, "message": message, "data": data}})

    def _receive(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError) as error:
            return self._fail(None, NOT_JSON, f"the line is not JSON: {error}")
        if not isinstance(message, dict) or not isinstance(
            message.get("id"), str | int | float | None
        ):
            return self._fail(
                None, BAD_REQUEST, "a message is one object, with a string or a number as its id"
            )
        number, name = message.get("id", _NO_ID), message.get("method")
        if name is None and (question := self._questions.get(number)):
            return question.answers.put(message)
        if message.get("jsonrpc") != "2.0" or not isinstance(name, str):
            return self._fail(
                message.get("id"), BAD_REQUEST, 'a request has "jsonrpc": "2.0" and a "method"'
            )
        if not isinstance(params := message.get("params") or {}, dict):
            return self._fail(number, BAD_PARAMETERS, "parameters go by name, in an object")
        return self._start(number, name, params)

    def _start(self, number: Any, name: str, params: dict[str, Any]) -> None:
        call = _Call(self, number, name)
        if name in ("hello", "cancel"):
            self._answer(
                call, lambda: self._hello(params) if name == "hello" else self._cancel(params["id"])
            )
        elif name not in methods.API and name not in _CORE:
            self._fail(number, NO_METHOD, f"there is no method {name[:100]!r}")
        elif len(self._calls) >= protocol.MOST_IN_FLIGHT:
            self._fail(
                number, BUSY, f"{protocol.MOST_IN_FLIGHT} requests are in flight; nothing was done"
            )
        else:
            self._calls.add(call)
            core = name.removeprefix("core.")
            run = calls.run_api if name in methods.API else self._core.run
            self._workers.submit(self._answer, call, lambda: run(call, core, params), name in _CORE)

    def _answer(self, call: _Call, work: Callable[[], Any], is_core: bool = False) -> None:
        try:
            with _waits.interrupted_by(call.check):
                result = work()
            if call.number is not _NO_ID:
                self.send({"id": call.number, "result": result})
        except Error as error:
            code = CANCELLED if error.code == "cancelled" else API_ERROR
            proof = encode(error.proof) if is_core else error.proof
            self._fail(
                call.number, code, str(error), code=error.code, proof=proof, screen=error.screen
            )
        except (
            TypeError,
            ValueError,
            LookupError,
            AttributeError,
            OverflowError,
            re.error,
        ) as error:
            self._fail(call.number, BAD_PARAMETERS, str(error)[:1000], type=type(error).__name__)
        except Exception as error:
            self._fail(call.number, INTERNAL, repr(error)[:1000])
        finally:
            self._calls.discard(call)

    def _hello(self, settings: dict[str, Any]) -> dict[str, Any]:
        if settings.keys() - _SETTINGS:
            raise TypeError(f"hello takes only {', '.join(sorted(_SETTINGS))}")
        if settings:
            self.tmux = Tmux(**settings)
        return {
            "protocol": protocol.VERSION,
            "paneproof": _native.VERSION,
            "socket_path": self.tmux.socket_path,
        }

    def _cancel(self, number: Any) -> None:
        for call in list(self._calls):
            if call.number == number:
                call.cancelled.set()
        self._give_up_questions()


def serve(tmux: Tmux) -> None:
    """Serve on this process's standard streams."""
    # A carrier that is cut may hang up on this process, which must still finish its kills.
    signal.signal(signal.SIGHUP, lambda *_: None)
    with open(0, "rb", closefd=False) as source:
        Server(tmux, 1).serve(source)
