"""A short, true story on a private tmux server."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable

import click

import paneproof as pp
from _paneproof_entry.stand_in import stand_in
from paneproof import dropin
from paneproof.cli.output import emit

_ROUNDS = 50
# If this process is killed outright, the server still ends when its last pane does.
_SLEEP = ["sleep", "120"]


class _Stage:
    def __init__(self, directory: str) -> None:
        self.tmux = pp.Tmux(f"{directory}/socket", transport="socket", config_file=os.devnull)

    def fork(self, *words: str) -> str:
        command = ["tmux", "-N", "-S", self.tmux.socket_path, *words]
        return subprocess.run(command, capture_output=True, text=True, timeout=10).stdout

    def listed(self) -> dict[str, int]:
        lines = self.fork("list-panes", "-a", "-F", "#{pane_id} #{pane_pid}").splitlines()
        return {pane: int(pid) for pane, pid in map(str.split, lines)}

    def worker(self) -> pp.Pin:
        pin = self.tmux.spawn(_SLEEP, owner="demo")
        emit(f"   our worker runs in {pin.pane_id} as pid {pin.pid}")
        return pin

    def respawn_as_stranger(self, pane: str) -> int:
        self.fork("respawn-pane", "-k", "-t", pane, *_SLEEP)
        stranger = self.listed()[pane]
        emit(f"   before the kill, a stranger respawns {pane} as pid {stranger}")
        return stranger

    def report(self, pane: str, pid: int | None) -> None:
        emit(
            f"   pid {pid} {'still has' if self.listed().get(pane) == pid else 'has lost'} its pane"
        )


def _median(call: Callable[[], object]) -> float:
    times = []
    for _ in range(_ROUNDS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def _play(stage: _Stage) -> None:
    tmux = stage.tmux
    keeper = tmux.spawn(_SLEEP)
    version = stage.fork("display-message", "-p", "#{version}").strip()
    emit(f"paneproof {pp.__version__}, socket transport, on a private tmux {version} server")

    emit("\n1. The usual recipe: list the panes, compare the pid, kill")
    pin = stage.worker()
    if stage.listed()[pin.pane_id] == pin.pid:
        emit("   the listing shows our pid")
        stranger = stage.respawn_as_stranger(pin.pane_id)
        stage.fork("kill-pane", "-t", pin.pane_id)
        emit(f"   tmux kill-pane -t {pin.pane_id}")
        stage.report(pin.pane_id, stranger)

    emit("\n2. The same race with paneproof")
    pin, strangers = stage.worker(), []
    try:
        tmux.kill(pin, authorize=lambda pane: strangers.append(stage.respawn_as_stranger(pane.id)))
    except pp.IdentityChanged as error:
        emit(f"   kill refused: {error.code}")
    stage.report(pin.pane_id, strangers[0])

    emit("\n3. A rightful kill")
    pin = stage.worker()
    emit(f"   kill: {tmux.kill(pin).status}")
    proof = tmux.prove(pin)
    emit(f"   prove: {proof.status} ({proof.reason})")

    emit("\n4. A whole turn, with a stand-in for the agent")
    agent = pp.Agent.start(tmux, stand_in({"tests": "ask make test\nanswer All 42 tests pass."}))
    turn = agent.ask("Fix the tests.")
    assert turn.request is not None
    emit(f"   ask:   {turn.status}, {turn.request.kind} for {turn.request.command!r}")
    turn = agent.reply(turn.request, allow=True)
    emit(f"   reply: {turn.status}, {turn.answer!r}")
    emit(f"   kill:  {tmux.kill(agent.pin).status}")

    emit(f"\n5. What asking costs (median of {_ROUNDS})")
    command = ["tmux", "-S", tmux.socket_path, "list-panes", "-a"]
    forked = _median(lambda: subprocess.run(command, capture_output=True))
    emit(f"   subprocess.run of list-panes {forked:7,.1f} µs")
    with tmux.watch() as watcher:
        _compare(
            forked,
            (
                ("dropin.run of the same", lambda: dropin.run(command, capture_output=True)),
                ("prove", lambda: tmux.prove(keeper)),
                ("watcher.prove", lambda: watcher.prove(keeper)),
            ),
        )


def _compare(forked: float, calls: tuple[tuple[str, Callable[[], object]], ...]) -> None:
    for name, call in calls:
        cost = _median(call)
        emit(f"   {name:28} {cost:7,.1f} µs, {forked / cost:,.0f} times faster")


@click.command()
def demo() -> None:
    """Show a wrong kill, a refused one, a right one, an agent's turn and the speed."""
    if shutil.which("tmux") is None:
        raise click.ClickException("the demo needs tmux 3.2 or later on PATH")
    # Not TMPDIR, which can be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="paneproof-", dir="/tmp") as directory:
        stage = _Stage(directory)
        try:
            _play(stage)
        finally:
            stage.fork("kill-server")


COMMANDS = (demo,)
