"""mypy catches a misspelt option of any call that passes options on, and of all of `aio`."""

import inspect
import re
import subprocess
import sys

import pytest

from paneproof import aio

pytest.importorskip("mypy")

PRELUDE = """
import paneproof as pp
from paneproof import aio

async def main(
    tmux: pp.Tmux, Tmux: aio.Tmux, Agent: aio.Agent, Follower: aio.Follower, Watcher: aio.Watcher
) -> None:
    options: pp.SpawnOptions = {"cwd": "~", "ledger": "ledger.db"}
"""
TAKING_OPTIONS = [
    "pp.Agent.start(tmux, ['claude'], {})",
    "pp.Agent.ensure(tmux, 'key', ['claude'], name='a', {})",
    "tmux.ensure('key', ['sh'], {})",
    "await aio.Agent.start(Tmux, ['claude'], {})",
    "await aio.Agent.ensure(Tmux, 'key', ['claude'], name='a', {})",
    "await Tmux.ensure('key', ['sh'], {})",
]
MISSPELT = 'Unexpected keyword argument "sesion"'
LINES = {it.format("session='a'"): None for it in TAKING_OPTIONS}
LINES |= {it.format("**options"): None for it in TAKING_OPTIONS}
LINES |= {it.format("sesion='a'"): MISSPELT for it in TAKING_OPTIONS}
LINES |= {it.format("session=1"): 'Argument "session"' for it in TAKING_OPTIONS}
LINES |= {
    f"{kind}.{name}(sesion='a')": MISSPELT
    for kind in aio.__all__
    for name, _ in inspect.getmembers(getattr(aio, kind), inspect.isroutine)
    if name[0] != "_"
}
LINES |= {
    "aio.Tmux(sesion='a')": MISSPELT,
    "(await Tmux.run('%0', 'true')).exit_status + tmux.run('%0', 'true').exit_status": None,
    "(await Agent.ask('text')).answr": 'has no attribute "answr"',
    "Tmux.kill('%0')": "must be used",
    "with Tmux: pass": 'has no attribute "__enter__"',
}
"""Each line of a program, and what mypy must say of it."""


def test_mypy_reports_each_mistake_and_nothing_else(tmp_path):
    (tmp_path / "program.py").write_text(PRELUDE + "".join(f"    {it}\n" for it in LINES))
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir=cache", "program.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    lines, said = [*PRELUDE.splitlines(), *LINES], {}
    for number, error in re.findall(r"(?m)^program.py:(\d+): error: (.*)", done.stdout):
        said[lines[int(number) - 1]] = said.get(lines[int(number) - 1], "") + error
    assert said.keys() == {line for line, error in LINES.items() if error}, done.stdout
    assert [line for line in said if LINES[line] not in said[line]] == [], done.stdout
