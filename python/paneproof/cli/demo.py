"""A tour of the library on a private tmux server. Each result that it prints really happened."""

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
from paneproof.cli import errors, parsing
from paneproof.cli.output import emit

_ROUNDS = 50
# If this process is killed outright, the server still ends when its last pane does.
_SLEEP = ["sleep", "120"]


class _Server:
    """The private server. The tmux binary plays the other program, and judges each result."""

    def __init__(self, directory: str) -> None:
        self.tmux = pp.Tmux(f"{directory}/socket", transport="socket", config_file=os.devnull)

    def run_tmux(self, *words: str) -> str:
        command = ["tmux", "-N", "-S", self.tmux.socket_path, *words]
        return subprocess.run(command, capture_output=True, text=True, timeout=10).stdout

    def pids(self) -> dict[str, int]:
        lines = self.run_tmux("list-panes", "-a", "-F", "#{pane_id} #{pane_pid}").splitlines()
        return {pane: int(pid) for pane, pid in map(str.split, lines)}

    def start_worker(self) -> pp.Pin:
        pin = self.tmux.spawn(_SLEEP, owner="demo")
        emit(f"   We start a worker in pane {pin.pane_id}, with pid {pin.pid}.")
        return pin

    def reuse(self, pane: str) -> int:
        self.run_tmux("respawn-pane", "-k", "-t", pane, *_SLEEP)
        pid = self.pids()[pane]
        emit(f"   Just then, somebody else starts a job in {pane}, with pid {pid}.")
        return pid

    def tell_fate(self, pane: str, pid: int) -> None:
        fate = "is still running" if self.pids().get(pane) == pid else "was killed by mistake"
        emit(f"   Result: their job {fate}.")


def _kill_by_hand(server: _Server) -> None:
    emit("\n1. Without paneproof, a cleanup can kill the wrong process")
    pin = server.start_worker()
    if server.pids()[pin.pane_id] == pin.pid:
        emit(f"   To clean up, we check that {pin.pane_id} still has our pid. It does.")
        other = server.reuse(pin.pane_id)
        server.run_tmux("kill-pane", "-t", pin.pane_id)
        emit(f"   We run: tmux kill-pane -t {pin.pane_id}")
        server.tell_fate(pin.pane_id, other)


def _refused_kill(server: _Server) -> None:
    emit("\n2. With paneproof, the same kill is refused")
    pin, others = server.start_worker(), []
    emit("   We keep its pin, which identifies that very process, and call kill(pin).")
    try:
        server.tmux.kill(pin, authorize=lambda pane: others.append(server.reuse(pane.id)))
    except pp.IdentityChanged as error:
        emit(f"   kill(pin) raises {type(error).__name__}.")
    server.tell_fate(pin.pane_id, others[0])


def _right_kill(server: _Server) -> None:
    emit("\n3. If the pane is still ours, the kill goes through")
    pin = server.start_worker()
    emit(f"   kill(pin) says: {server.tmux.kill(pin).status}.")
    emit(f"   prove(pin) confirms it: {server.tmux.prove(pin).status}.")


def _agents_turn(tmux: pp.Tmux) -> None:
    emit("\n4. Drive an agent (a stand-in for Claude Code or Codex, with no model)")
    plans = {"tests": "ask make test\nanswer All 42 tests pass."}
    with pp.Agent.start(tmux, stand_in(plans)) as agent:
        emit(f"   We ask: {(prompt := 'Fix the tests.')}")
        request = agent.ask(prompt).request
        assert request is not None
        emit(f"   It needs our {request.kind} to run: {request.command}")
        emit(f"   We allow that, and it answers: {agent.reply(request, allow=True).answer}")


def _microseconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(_ROUNDS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def _speeds(tmux: pp.Tmux, pin: pp.Pin) -> None:
    emit(f"\n5. How long it takes to check on a pane (the median of {_ROUNDS} calls)")
    command = ["tmux", "-S", tmux.socket_path, "list-panes", "-a"]
    baseline = _microseconds(lambda: subprocess.run(command, capture_output=True))
    emit(f"   {'tmux list-panes, through subprocess':38} {baseline:8,.1f} µs")
    with tmux.watch() as watcher:
        calls: dict[str, Callable[[], object]] = {
            "the same, through paneproof.dropin": lambda: dropin.run(command, capture_output=True),
            "prove(pin), which asks tmux": lambda: tmux.prove(pin),
            "a watcher's prove(pin), with no change": lambda: watcher.prove(pin),
        }
        for name, call in calls.items():
            cost = _microseconds(call)
            emit(f"   {name:38} {cost:8,.1f} µs, {baseline / cost:,.0f} times faster")


@parsing.command()
def demo() -> None:
    """Show what paneproof does, in a few seconds.

    It shows a cleanup that kills the wrong process, how paneproof prevents that, an agent's turn,
    and some timings. It runs on a private tmux server, and needs no real agent.

    Example:

    \b
        paneproof demo
    """
    if shutil.which("tmux") is None:
        raise click.ClickException(errors.NO_TMUX)
    # Not TMPDIR, which can be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="paneproof-", dir="/tmp") as directory:
        server = _Server(directory)
        try:
            first = server.tmux.spawn(_SLEEP)
            version = server.run_tmux("display-message", "-p", "#{version}").strip()
            emit(f"This is paneproof {pp.__version__}, on a private tmux {version} server.")
            emit("Your own tmux sessions are not touched.")
            _kill_by_hand(server)
            _refused_kill(server)
            _right_kill(server)
            _agents_turn(server.tmux)
            _speeds(server.tmux, first)
        finally:
            server.run_tmux("kill-server")
    emit("\nNext, `paneproof doctor` checks this machine, and `paneproof --help` lists")
    emit("the commands.")


COMMANDS = (demo,)
