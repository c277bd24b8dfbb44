"""The helper of Codex's channel. It is the pane's own process, and ends with the interface.

The helper runs the user's command with `--remote`. Even if that command has wrappers, the process
that connects is Codex itself. So the app-server is started with that process's program, settings,
environment and directory. If a wrapper adds an option that rules out a channel, the start fails and
says why.
"""

from __future__ import annotations

import asyncio
import functools
import itertools
import os
import signal
import socket
import subprocess
import sys
import typing
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from paneproof import _native
from paneproof._agents.codex import options
from paneproof._agents.codex.adapter import CodexAdapter
from paneproof._agents.codex.kind import KIND
from paneproof._agents.codex.relay import End
from paneproof._agents.helper import directories
from paneproof._agents.helper.server import Host, in_background, listen_at, peer_pid
from paneproof._agents.kind import NoChannel
from paneproof._backend.waiting import Deadline

_STARTING, _ENDING = 20.0, 1.0
"""Seconds that the app-server gets to start listening, and to exit once it is told to."""


def _take_terminal() -> None:
    before = signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    with suppress(OSError):
        os.tcsetpgrp(0, os.getpgrp())
    signal.signal(signal.SIGTTOU, before)


class _Interface(End):
    """A connection from the interface. `pair` connects it to the app-server."""

    def __init__(
        self, on_message: Callable[[bytes], object], pair: Callable[[int], object]
    ) -> None:
        super().__init__(on_message, is_client=False)
        self._pair = pair

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if (pid := peer_pid(transport)) is None:
            self.close()
        else:
            self._pair(pid)


class _Launcher:
    def __init__(self, directory: Path, command: tuple[str, ...], session: str) -> None:
        self._directory, address = directory, f"unix://{directory}/interface"
        home = options.home_in(os.environ.get, Path())
        self._command, self._withheld = options.for_interface(command, session, address, home)
        self._server: subprocess.Popen[bytes] | None = None
        self._setup: options.Server | None = None
        self._child: _native.SystemProcess | None = None
        self._starting, self._numbers = asyncio.Lock(), itertools.count()
        self._ends: dict[str, End] = {}
        self.why_not = ""
        """Why the interface's last connection found no app-server."""

    async def run(self) -> int:
        """Serve until the interface has ended, and return its status."""
        loop, has_changed = asyncio.get_running_loop(), asyncio.Event()
        self._host = Host(KIND, self._directory, CodexAdapter, self._send)
        await self._host.listen()
        await listen_at(self._directory / "interface", self._accept)
        loop.add_signal_handler(signal.SIGCHLD, has_changed.set)
        # Put the interface alone in the foreground, so that tmux and `expect_command` see it as the
        # pane's program.
        interface = subprocess.Popen(self._command, process_group=0, preexec_fn=_take_terminal)
        self._child = _native.SystemProcess.at(interface.pid)

        def pass_on(number: int) -> None:
            if interface.poll() is None:
                os.killpg(interface.pid, number)
            if self._server is not None:
                self._server.kill()

        for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
            loop.add_signal_handler(number, pass_on, number)
        try:
            while interface.poll() is None:
                # Resume the interface after a Ctrl-Z, since there is no shell to do that.
                os.killpg(interface.pid, signal.SIGCONT)
                await has_changed.wait()
                has_changed.clear()
        finally:
            self._end_server()
            _take_terminal()
        return interface.returncode

    def _accept(self) -> End:
        number = next(self._numbers)
        interface, server = f"interface {number}", f"agent {number}"
        self._ends[server] = End(functools.partial(self._relay, server, interface), is_client=True)
        self._ends[interface] = _Interface(
            functools.partial(self._relay, interface, server),
            lambda pid: in_background(self._connect(pid, interface, server)),
        )
        return self._ends[interface]

    def _relay(self, sender: str, receiver: str, message: bytes) -> None:
        if self._setup and sender.startswith("interface"):
            message = self._setup.amended(message)
        elif self._setup and self._host.conversation.opened is None:
            message = self._setup.for_start(message)
        if not self._host.receive(sender, message) and message:
            self._send(receiver, message)
        if not message:
            for end in filter(None, (self._ends.pop(it, None) for it in (sender, receiver))):
                end.close()

    def _send(self, peer: str, message: bytes) -> None:
        if end := self._ends.get(peer):
            end.send(message)

    async def _connect(self, pid: int, interface: str, server: str) -> None:
        """Join a connection from the interface to the app-server, which is started if needed."""
        try:
            async with self._starting:
                if self._server is None or self._server.poll() is not None:
                    self._end_server()
                    self._server = self._start_server(pid)
                connection, self.why_not = await self._reach(self._server), ""
            if (end := self._ends.get(server)) is None:
                return connection.close()
            await asyncio.get_running_loop().create_unix_connection(lambda: end, sock=connection)
        except (OSError, NoChannel) as error:
            self.why_not = str(error)
            self._relay(server, interface, b"")
        return None

    def _start_server(self, pid: int) -> subprocess.Popen[bytes]:
        interface = _native.SystemProcess.at(pid)
        cwd, variables = (
            (interface.working_directory(), interface.variables()) if interface else (None, None)
        )
        if interface is None or cwd is None or variables is None:
            raise NoChannel("the directory and environment of its process cannot be read")
        command, self._host.agent = interface.argv(), self._child
        home = options.home_in(interface.variable, cwd)
        self._setup = options.Server(command, self._withheld, cwd, home)
        if self._server is None and options.has_prompt(command):
            typing.cast(CodexAdapter, self._host.adapter).expect_prompt()
        listening = "--listen", f"unix://{self._directory}/server"
        # On a hang-up the app-server would finish its turn, so it gets a parent-death signal.
        return subprocess.Popen(
            [command[0], "app-server", *self._setup.arguments, *listening],
            executable=interface.executable(),
            cwd=cwd,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=_native.end_with_parent,
        )

    async def _reach(self, server: subprocess.Popen[bytes]) -> socket.socket:
        deadline = Deadline(_STARTING)
        while server.poll() is None and deadline.left():
            with socket.socket(socket.AF_UNIX) as connection, suppress(OSError):
                connection.setblocking(False)
                connection.connect(os.path.realpath(self._directory / "server"))
                if _native.peer_of(connection.fileno())[0] == server.pid:
                    return connection.dup()
            await asyncio.sleep(0.005)
        raise NoChannel("its app-server did not start")

    def _end_server(self) -> None:
        real_socket = (self._directory / "server").resolve()
        if self._server is not None:
            self._server.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._server.wait(_ENDING)
            self._server.kill()
            self._server.wait()
        # The `server` path is a link to a socket elsewhere, and a killed server leaves both behind.
        for path in real_socket, self._directory / "server":
            path.unlink(missing_ok=True)


def main(directory: str, session: str, *command: str) -> int:
    """Run `command` with a channel. `session` is the session to resume, or is empty."""
    own = _native.SystemProcess.at(os.getpid())
    # Python sets this variable by itself if there is no locale. Do not pass that on to Codex.
    if own is not None and own.variable("LC_CTYPE") is None:
        os.environ.pop("LC_CTYPE", None)
    launcher = _Launcher(Path(directory), command, session)
    with directories.held(Path(directory)):
        status = asyncio.new_event_loop().run_until_complete(launcher.run())
    if status > 0 and launcher.why_not:
        sys.stderr.write(f"Codex can have no channel: {launcher.why_not}; try direct=False\n")
    if status < 0:
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return status
