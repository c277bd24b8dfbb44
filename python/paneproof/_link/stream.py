"""One run of a link's command: its process, its messages, and noticing that it is lost."""

from __future__ import annotations

import collections
import itertools
import json
import os
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from paneproof._backend.waiting import Mailbox
from paneproof._link import codec, protocol
from paneproof._values.errors import error_for

Message = dict[str, Any]

_LONGEST_REPLY = 512 << 20
_SLOWEST_START = 10.0
"""Seconds that the command has to connect, unless the timeout is longer."""
_LAST_KILLS = 60.0
"""Seconds that the remote side has to finish its kills, once its input has ended."""
_NUMBERS = itertools.count(1)


class LinkDown(Exception):
    """The stream was lost before the whole message had been sent."""


class RemoteRequest(Mailbox):
    """A request, and the mailbox for the messages about it. `None` means the stream is lost."""

    def __init__(self, method: str, params: Message) -> None:
        super().__init__()
        self.number, self.is_abandoned = next(_NUMBERS), False
        self.stream: Stream | None = None
        self.line = codec.dump({"id": self.number, "method": method, "params": params})
        if len(self.line) > protocol.LONGEST_LINE:
            size = f"{len(self.line)} bytes of JSON, past the limit of {protocol.LONGEST_LINE}"
            raise error_for("invalid_input", f"the request is {size} on a link")

    def abandon(self) -> bool:
        """Cancel the request without blocking, and ignore its later callbacks.

        Returns false if the request is not in flight.
        """
        self.is_abandoned = True
        if self.stream is None or self.number not in self.stream.requests:
            return False
        self.stream.send_soon({"method": "cancel", "params": {"id": self.number}})
        return True


class Stream:
    """A running link command, and the requests that are in flight through it.

    The stream counts as lost if no message comes for `timeout` seconds while a request is in
    flight. A background thread reads the messages, and ends with the command. `cause` says why the
    stream was lost, and includes any error of that thread.
    """

    def __init__(self, command: Sequence[str], settings: Message) -> None:
        self.cause, self._timeout = "", settings["timeout"]
        self.requests: dict[int, RemoteRequest] = {}
        self.hello: Message | None = None
        self._has_gone_silent = False
        self.is_settled = threading.Event()
        """Set once `hello` has its reply, or will get none."""
        self._is_drained = threading.Event()
        self._writing, self._unsent = threading.Lock(), collections.deque[bytes]()
        self._heard_at = time.monotonic() + max(0, _SLOWEST_START - self._timeout)
        self._hello_request = RemoteRequest("hello", settings)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the stream)
        try:
            # The command gets its own process group, so that Ctrl-C at the caller's terminal does
            # not end it.
            self.process = subprocess.Popen(
                command, stdin=-1, stdout=-1, stderr=self._errors, bufsize=0, process_group=0
            )
        except OSError as error:
            self._errors.close()
            raise LinkDown(f"cannot run {command[0]!r}: {error.strerror}") from error
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self._input, self._output = self.process.stdin, self.process.stdout
        os.set_blocking(self._input.fileno(), False)
        self._reader = threading.Thread(target=self._read, name="paneproof-link", daemon=True)
        self._reader.start()
        with suppress(LinkDown):
            self.send(self._hello_request)

    def send(self, request: RemoteRequest) -> None:
        """Send a request, unless its caller has abandoned it while the link was opening."""
        if request.is_abandoned:
            return
        if not self.requests:
            self._heard_at = max(self._heard_at, time.monotonic())
        request.stream, self.requests[request.number] = self, request
        try:
            self._write(request.line)
        except LinkDown:
            self.requests.pop(request.number, None)
            raise
        if request.is_abandoned:
            request.abandon()

    def answer(self, question: Message, answer: Message) -> None:
        """Reply to the remote side, if it is still there."""
        with suppress(LinkDown):
            self._write(codec.dump({"id": question["id"]} | answer))

    def send_soon(self, message: Message) -> None:
        """Send a short message now, or when the command next has room."""
        self._unsent.append(codec.dump(message))
        self._flush()

    def _flush(self) -> None:
        if self._unsent and self._writing.acquire(blocking=False):
            try:
                with suppress(OSError, ValueError):
                    while self._unsent and self._input.write(self._unsent[0]):
                        self._unsent.popleft()
            finally:
                self._writing.release()

    def _write(self, line: bytes) -> None:
        """Write a whole line. A partial write ends the stream, so the line is never acted on."""
        rest = memoryview(line)
        with self._writing:
            # A pipe takes a short line whole or not at all, so an interrupt cannot cut one.
            may_be_cut = len(rest) > select.PIPE_BUF
            try:
                while rest and not self.cause:
                    rest = rest[self._input.write(rest) or 0 :]
                    if rest and not _is_ready(self._input, select.POLLOUT, self._timeout):
                        self._lose("it takes no more input")
            except (OSError, ValueError):
                # The reader thread is about to learn the cause, so let it report that. This may
                # take a while if the remote side is still starting.
                if self.hello is None:
                    return
                self._is_drained.wait(1.0)
                self._lose("it takes no more input")
            finally:
                if rest and may_be_cut:
                    self._lose("a message was cut short")
        if rest:
            raise LinkDown(self.cause)
        self._flush()

    def close(self) -> None:
        """End the command, and wait until each request has been told."""
        self._lose("it was closed")
        if threading.current_thread() is not self._reader:
            self._is_drained.wait()

    def disown(self) -> None:
        """Let go of the parent's command in a forked child, without ending that command."""
        self.cause, self.process.returncode = "it is the parent's", 0
        for file in (self._input, self._output, self._errors):
            file.close()

    def _lose(self, cause: str) -> None:
        self.cause = self.cause or cause
        self._input.close()

    def _read(self) -> None:
        try:
            self._lose(self._listen())
        except Exception as error:
            self._lose(f"what it sent could not be read: {error!r}")
        self.is_settled.set()
        while self.requests:
            with suppress(KeyError):
                self.requests.popitem()[1].put(None)
        # The remote side ends when its input does, once it has finished its kills.
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(0.5 if self.hello and not self._has_gone_silent else 0)
        self._output.close()
        self._errors.close()
        self._is_drained.set()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_LAST_KILLS if self.hello else 0)
        self.process.kill()
        self.process.wait()

    def _listen(self) -> str:
        """Deliver messages, and return why there are no more."""
        pending, pinged_at = bytearray(), 0.0
        while not self.cause:
            if _is_ready(self._output, select.POLLIN, min(self._timeout / 4, 0.25)):
                if not (data := self._output.read(1 << 16)):
                    return self._why_it_ended()
                pending += data
                if b"\n" in data:
                    *lines, pending = pending.split(b"\n")
                    for line in lines:
                        self._deliver(line)
                if len(pending) > _LONGEST_REPLY:
                    return f"a line is past the limit of {_LONGEST_REPLY} bytes"
                if self.hello and pending.startswith(b'{"jsonrpc"'):
                    self._heard_at = time.monotonic()
            elif self.hello is None and _is_stopped(self.process.pid):
                return (
                    "it stopped to ask something at the terminal, as ssh does about a host key or "
                    "a password; run the command once by hand"
                )
            now = time.monotonic()
            if self.requests and (silence := now - self._heard_at) > self._timeout:
                self._has_gone_silent = True
                return f"it has been silent for {silence:.1f} s"
            # A long wait is silent too, so ask for a sign of life.
            if self.requests and now - max(self._heard_at, pinged_at) > self._timeout / 4:
                self.send_soon({"id": 0, "method": "hello"})
                pinged_at = now
            self._flush()
        return self.cause

    def _why_it_ended(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(0.5)
        said = os.pread(self._errors.fileno(), 400, 0).decode(errors="replace").strip()
        cause = f"it ended, and said {said!r}" if said else "it ended"
        if self.hello is not None:
            return cause
        if self.process.returncode == 0:
            return f"{cause}; the command must pass its input on, as `docker exec -i` does"
        if self.process.returncode in (126, 127) or "not found" in said or "No such" in said:
            return (
                f"{cause}; install paneproof on the remote side, or set remote_command, which is "
                "one program or a list of words"
            )
        return cause

    def _deliver(self, line: bytearray) -> None:
        # A login may print a banner first, with or without a final newline.
        if (start := line.find(b'{"jsonrpc"')) < 0:
            return
        message = json.loads(line[start:])
        self._heard_at = time.monotonic()
        if message.get("method") == "hello":
            self._lose("it echoes its input, as a terminal does; leave out `-t`")
        elif "method" not in message:
            if (request := self.requests.pop(message["id"], None)) is self._hello_request:
                self.hello = message
                self.is_settled.set()
            elif request is not None:
                request.put(message)
        elif (asker := self.requests.get(message["params"]["request"])) and not asker.is_abandoned:
            asker.put(message)


def _is_ready(file: Any, event: int, seconds: float) -> bool:
    ready = select.poll()
    ready.register(file, event)
    return bool(ready.poll(min(seconds, 3600) * 1000))


def _is_stopped(pid: int) -> bool:
    """Whether the command has been stopped for using the terminal from the background."""
    with suppress(ChildProcessError, AttributeError):
        change = os.waitid(os.P_PID, pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT)
        return change is not None and change.si_status in (signal.SIGTTIN, signal.SIGTTOU)
    return False
