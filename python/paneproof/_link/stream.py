"""One run of a carrier: its process, the messages through it, and noticing that it is lost."""

from __future__ import annotations

import itertools
import json
import os
import select
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

Message = dict[str, Any]
Deliver = Callable[[Message | None], object]
"""Given each message about one request, on the stream's own thread; or `None`, once it is lost."""

_LONGEST_REPLY = 512 << 20
_SLOWEST_START = 10.0
"""Seconds that a carrier has to connect, unless the timeout is longer."""


class LinkDown(Exception):
    """The stream is lost, and the message was not sent whole."""


class Stream:
    """It counts as lost once it has been silent for `timeout` with a request in flight."""

    def __init__(self, command: Sequence[str], timeout: float) -> None:
        self.pid, self.cause = os.getpid(), ""
        self._timeout, self._numbers = timeout, itertools.count(1)
        self._requests: dict[int, Deliver] = {}
        self._writing, self._heard_at = (
            threading.Lock(),
            time.monotonic() + max(0, _SLOWEST_START - timeout),
        )
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the stream)
        try:
            # In a group of its own, so that Ctrl-C at the caller's terminal does not cut it.
            self._process = subprocess.Popen(
                command, stdin=-1, stdout=-1, stderr=self._errors, bufsize=0, process_group=0
            )
        except OSError as error:
            self._errors.close()
            raise LinkDown(f"cannot run {command[0]!r}: {error.strerror}") from error
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._input, self._output = self._process.stdin, self._process.stdout
        os.set_blocking(self._input.fileno(), False)
        self._reader = threading.Thread(target=self._read, name="paneproof-link", daemon=True)
        self._reader.start()

    def new_number(self) -> int:
        """The id for a request."""
        return next(self._numbers)

    def request(self, number: int, method: str, params: Message, deliver: Deliver) -> None:
        """Send a request."""
        if not self._requests:
            self._heard_at = max(self._heard_at, time.monotonic())
        self._requests[number] = deliver
        try:
            self.send({"id": number, "method": method, "params": params})
        except LinkDown:
            self._requests.pop(number, None)
            raise

    def is_awaited(self, number: int) -> bool:
        """Whether a request has had no reply yet."""
        return number in self._requests

    def cancel(self, number: int) -> None:
        """Hear no more of a request, and ask that it end."""
        if self._requests.pop(number, None) is not None:
            with suppress(LinkDown):
                self.send({"method": "cancel", "params": {"id": number}})

    def send(self, message: Message) -> None:
        """Write one message. One that is cut short ends the stream, and so can never be read."""
        rest = memoryview(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        with self._writing:
            # A short one is written whole or not at all, so an interrupt cannot cut it.
            may_be_cut = len(rest) > select.PIPE_BUF
            try:
                while rest and not self.cause:
                    rest = rest[self._input.write(rest) or 0 :]
                    if rest and not self._is_ready(self._input, select.POLLOUT, self._timeout):
                        self._lose("it takes no more input")
            except (OSError, ValueError):
                # Its reader is about to learn why.
                self._reader.join(0.5)
                self._lose("it takes no more input")
            finally:
                if rest and may_be_cut:
                    self._lose("a message was cut short")
        if rest:
            raise LinkDown(self.cause)

    def close(self) -> None:
        """End the carrier, and wait until it has."""
        self._lose("it was closed")
        if threading.current_thread() is not self._reader:
            self._reader.join()

    def disown(self) -> None:
        """In a forked child: let go of the parent's carrier, without ending it."""
        self.cause, self._process.returncode = "it is the parent's", 0
        for file in (self._input, self._output, self._errors):
            file.close()

    def _lose(self, cause: str) -> None:
        self.cause = self.cause or cause
        self._input.close()

    @staticmethod
    def _is_ready(file: Any, event: int, seconds: float) -> bool:
        ready = select.poll()
        ready.register(file, event)
        return bool(ready.poll(min(seconds, 3600) * 1000))

    def _read(self) -> None:
        try:
            self._lose(self._listen())
        finally:
            self._lose("it failed")
            while self._requests:
                with suppress(KeyError, RuntimeError):
                    self._requests.popitem()[1](None)
            # The far side ends when its input does, once it has finished its kills.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0 if "silent" in self.cause else 0.5)
            self._output.close()
            self._errors.close()
            threading.Thread(target=self._collect, daemon=True).start()

    def _collect(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(60)
        self._process.kill()
        self._process.wait()

    def _listen(self) -> str:
        """Deliver messages, and return why there are no more."""
        pending, step = bytearray(), min(self._timeout / 4, 0.5)
        while not self.cause:
            if not self._is_ready(self._output, select.POLLIN, step):
                silence = time.monotonic() - self._heard_at
                if self._requests and silence > self._timeout:
                    return f"it has been silent for {silence:.1f} s"
                # A long wait is silent too, so ask for a sign of life.
                if self._requests and silence > self._timeout / 4 and self._writing.acquire(False):
                    with suppress(OSError, ValueError):
                        self._input.write(b'{"jsonrpc": "2.0", "id": 0, "method": "hello"}\n')
                    self._writing.release()
                continue
            if not (data := self._output.read(1 << 16)) or len(pending) > _LONGEST_REPLY:
                said = os.pread(self._errors.fileno(), 400, 0).decode(errors="replace").strip()
                return f"it ended, and said {said!r}" if said else "it ended"
            self._heard_at = time.monotonic()
            pending += data
            if b"\n" in data:
                *lines, pending = pending.split(b"\n")
                for line in lines:
                    self._deliver(line)
        return self.cause

    def _deliver(self, line: bytearray) -> None:
        # A login may print a banner first, with or without a line's end.
        if (start := line.find(b'{"jsonrpc"')) < 0:
            return
        message = json.loads(line[start:])
        if "method" not in message:
            deliver = self._requests.pop(message["id"], None)
        elif (
            deliver := self._requests.get(message["params"]["request"])
        ) is None and "id" in message:
            refusal = {"id": message["id"], "error": {"code": -32800, "message": "cancelled"}}
            threading.Thread(target=self._send_quietly, args=[refusal], daemon=True).start()
        if deliver is not None:
            deliver(message)

    def _send_quietly(self, message: Message) -> None:
        with suppress(LinkDown):
            self.send(message)
