"""A helper that runs as the agent's child, and exchanges lines with it through pipes."""

from __future__ import annotations

import asyncio
import importlib
import os
import signal
import sys
from pathlib import Path

from paneproof._agents.helper import directories
from paneproof._agents.helper.server import Host, Lines
from paneproof._agents.kind import Kind
from paneproof._agents.kinds import kind_called, package_of
from paneproof._native import SystemProcess


class _FromAgent(asyncio.Protocol):
    def __init__(self, host: Host, has_ended: asyncio.Event) -> None:
        self._host, self._has_ended, self._lines = host, has_ended, Lines()

    def data_received(self, data: bytes) -> None:
        for line in self._lines.feed(data):
            self._host.receive("agent", line)

    def connection_lost(self, error: Exception | None) -> None:
        self._has_ended.set()


async def _serve(kind: Kind, directory: Path) -> None:
    loop, has_ended = asyncio.get_running_loop(), asyncio.Event()
    for number in signal.SIGHUP, signal.SIGTERM:
        loop.add_signal_handler(number, has_ended.set)
    to_agent, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout.buffer)
    adapter = importlib.import_module(f"{package_of(kind.name)}.adapter").ADAPTER
    host = Host(kind, directory, adapter, lambda _, message: to_agent.write(message + b"\n"))
    host.agent = SystemProcess.at(os.getppid())
    await loop.connect_read_pipe(lambda: _FromAgent(host, has_ended), sys.stdin.buffer)
    await host.listen()
    await has_ended.wait()


def main(directory: str, kind: str) -> None:
    """Serve until the agent has gone."""
    # Claude Code passes its flags on to its teammates, which must not take its channel over.
    if not directories.claim(Path(directory)):
        return
    with directories.held(Path(directory)):
        asyncio.new_event_loop().run_until_complete(_serve(kind_called(kind), Path(directory)))
