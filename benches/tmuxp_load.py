"""tmuxp, unchanged, loads 20 panes with and without the drop-in. `make test-dropin` runs this."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 7
PROGRAM = """
import atexit, os, subprocess, sys, _posixsubprocess
from tmuxp.cli import cli

forks, fork = [], _posixsubprocess.fork_exec
subprocess._USE_POSIX_SPAWN = False
subprocess._fork_exec = lambda *given: forks.append(1) or fork(*given)
atexit.register(lambda: print(len(forks), file=sys.stderr))
cli(sys.argv[1:])
"""


def load(folder, runner):
    """The forks and the CPU seconds of tmuxp and its children."""
    socket = f"{folder}/socket-{os.urandom(4).hex()}"
    tmux = ["tmux", "-f", os.devnull, "-S", socket]
    words = ["load", "-d", "-f", os.devnull, "-S", socket, f"{folder}/workspace.json"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    try:
        command = [sys.executable, *runner, f"{folder}/program.py", *words]
        done = subprocess.run(command, capture_output=True, check=True)
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        assert subprocess.check_output([*tmux, "list-panes", "-a"]).count(b"\n") == 20
    finally:
        subprocess.run([*tmux, "kill-server"])
    return int(done.stderr.split()[-1]), cpu


def main():
    os.environ["SHELL"] = "/bin/sh"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    windows = [{"layout": "tiled", "panes": ["true"] * 4}] * 5
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "workspace.json").write_text(
            json.dumps({"session_name": "s", "windows": windows})
        )
        Path(folder, "program.py").write_text(PROGRAM)
        for name, runner in ("plain", []), ("drop-in", ["-m", "paneproof.dropin"]):
            forks, cpu = map(
                statistics.median, zip(*(load(folder, runner) for _ in range(ROUNDS)), strict=True)
            )
            print(f"tmuxp, {name}: {forks} forks, {cpu * 1e3:.0f} ms of CPU")


main()
