"""The helper of Codex's channel. It is the pane's own process, and ends as the interface does.

It runs the user's command with `--remote`. Whatever wrappers that has, the process which connects
is Codex itself, so the app-server gets that one's program, settings, variables and folder. If no
conversation ever opens that way, the command is run again as one process, with no channel.
"""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from paneproof import _native
from paneproof._agents.channel import folder as folders
from paneproof._agents.channel.host import Host, accept_own_user, listen_at
from paneproof._agents.channel.tasks import Scheduler
from paneproof._agents.codex import options
from paneproof._agents.codex.adapter import CodexAdapter
from paneproof._agents.codex.relay import Relay

_STARTING, _ENDING = 20.0, 1.0
"""Seconds that the app-server has to listen, and to end once it is told to."""


def _take_terminal() -> None:
    before = signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    with suppress(OSError):
        os.tcsetpgrp(0, os.getpgrp())
    signal.signal(signal.SIGTTOU, before)


class _Launcher:
    def __init__(self, folder: Path) -> None:
        self._folder, self._scheduler = folder, Scheduler()
        self.adapter = CodexAdapter(self._scheduler)
        self.address, self.why_not = f"unix://{folder}/interface", ""
        self._server: subprocess.Popen[bytes] | None = None
        self.is_told_to_end = False
        self._listener = listen_at(folder / "interface")
        self._scheduler.on_readable(self._listener.fileno(), self._accept)
        Host(self._scheduler, folder, self.adapter)

    def run(self, command: list[str]) -> int:
        """Serve until the interface has ended, and give its status."""
        woken, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker)
        self._scheduler.on_readable(woken, lambda: os.read(woken, 64))
        signal.signal(signal.SIGCHLD, lambda *_: None)
        # In the foreground by itself, it is what tmux and `expected=` take for the pane's program.
        interface = subprocess.Popen(command, process_group=0, preexec_fn=_take_terminal)

        def tell(number: int) -> None:
            if interface.poll() is None:
                os.killpg(interface.pid, number)

        def pass_on(number: int, _: object) -> None:
            self.is_told_to_end = True
            tell(number)
            if self._server is not None:
                self._server.kill()

        for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
            signal.signal(number, pass_on)
        # No shell is here to bring it back after a Ctrl-Z.
        signal.signal(signal.SIGCHLD, lambda *_: tell(signal.SIGCONT))
        try:
            self._scheduler.run_until(lambda: interface.poll() is not None)
        finally:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            self._end_server()
            _take_terminal()
        return interface.returncode

    def _accept(self) -> None:
        if (accepted := accept_own_user(self._listener)) is None:
            return
        descriptor, pid = accepted
        try:
            if self._server is None or self._server.poll() is not None:
                self._end_server()
                self._server = self._start_server(pid)
            ends = descriptor, self._connect(self._server)
        except (OSError, options.Unsupported) as error:
            self.why_not = str(error)
            os.close(descriptor)
        else:
            Relay(
                self._scheduler,
                ends,
                self.adapter.from_interface,
                self.adapter.from_server,
                self.adapter.lose,
            )

    def _start_server(self, pid: int) -> subprocess.Popen[bytes]:
        interface = _native.SystemProcess.at(pid)
        if interface is None or (variables := interface.variables()) is None:
            raise options.Unsupported("its process cannot be looked at")
        name, *arguments = interface.argv()
        settings = options.for_app_server(arguments, self.address)
        # On a hang-up it would finish its turn, so it must not outlive this process by itself.
        return subprocess.Popen(
            [name, "app-server", *settings, "--listen", f"unix://{self._folder}/server"],
            executable=interface.executable(),
            cwd=interface.folder(),
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=_native.end_with_parent,
        )

    def _connect(self, server: subprocess.Popen[bytes]) -> int:
        end = time.monotonic() + _STARTING
        while server.poll() is None and time.monotonic() < end:
            with socket.socket(socket.AF_UNIX) as connection, suppress(OSError):
                connection.connect(os.path.realpath(self._folder / "server"))
                if _native.peer_of(connection.fileno())[0] == server.pid:
                    return connection.detach()
            time.sleep(0.005)
        raise options.Unsupported("its app-server did not start")

    def _end_server(self) -> None:
        real_socket = (self._folder / "server").resolve()
        if self._server is not None:
            self._server.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._server.wait(_ENDING)
            self._server.kill()
            self._server.wait()
        # Its path is a link to a socket elsewhere, which a killed server leaves behind.
        for path in real_socket, self._folder / "server":
            path.unlink(missing_ok=True)


def main(folder: str, session: str, *command: str) -> int:
    """`session` is the one to resume, or empty."""
    own = _native.SystemProcess.at(os.getpid())
    # Python sets this by itself where there is no locale.
    if own is not None and own.variable("LC_CTYPE") is None:
        os.environ.pop("LC_CTYPE", None)
    resuming = ["resume", session] if session else []
    with folders.held(Path(folder)):
        launcher = _Launcher(Path(folder))
        status = launcher.run([*options.for_interface(command, launcher.address), *resuming])
    if status > 0 and not (launcher.adapter.conversation.session or launcher.is_told_to_end):
        os.environ[options.WHY_NO_CHANNEL] = launcher.why_not or "it did not start with --remote"
        for number in signal.SIGPIPE, signal.SIGXFSZ:
            signal.signal(number, signal.SIG_DFL)
        os.execvp(command[0], [*command, "--no-daemon", *resuming])
    if status < 0:
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return status
