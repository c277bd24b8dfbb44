"""Ways to run the command line: in this process, which is quick, and on a real terminal."""

import io
import os
import shlex
import sys
from typing import NamedTuple

import pytest

import paneproof as pp
import rig
from paneproof.cli import main
from paneproof.testing import stand_in


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd, monkeypatch, tmp_path):
    """Runs a command line in this process. What would be a traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def cli(*words, stdin=b""):
        content = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        capfd.readouterr()
        with pytest.raises(SystemExit) as ending:
            main.main([str(word) for word in words], "paneproof")
        return Done(ending.value.code, *capfd.readouterr())

    return cli


@pytest.fixture
def run(cli):
    """Checks a command's exit status, and returns its output, or else its message."""

    def run(*words, status=0, stdin=b""):
        done = cli(*words, stdin=stdin)
        assert done.status == status, done
        return (done.out or done.err).removesuffix("\n")

    return run


@pytest.fixture
def default(server, monkeypatch):
    """A private server, which commands use unless they name another."""
    monkeypatch.setenv("TMUX", f"{server.socket},{server.pid},0")
    return server


@pytest.fixture
def agent(default):
    """A stand-in agent with the key `reviewer`."""
    return pp.Agent.ensure(pp.Tmux(default.socket, timeout=30), "reviewer", stand_in())


@pytest.fixture
def terminal():
    """Runs a shell's command line in a pane of another server, and returns a way to read that pane.

    In the line, `paneproof` is the command under test, and its default server is the test's.
    """
    with rig.Server() as outer:

        def start(line, columns=80, rows=50):
            outer("resize-window", "-t", pane := outer.window(), "-x", columns, "-y", rows)
            script = f'paneproof() {{ {shlex.join(rig.PANEPROOF)} "$@"; }}\n{line}\n'
            tmux = f"TMUX={os.environ.get('TMUX', '')}"
            outer.respawn(pane, "env", tmux, "sh", "-c", f'{script}echo "[exit $?]"; exec cat')
            return lambda *flags: outer("capture-pane", "-p", *flags, "-t", pane)

        start.server = outer
        yield start


@pytest.fixture
def on_terminal(terminal):
    """Runs a line on a terminal to its end, and returns all that it has left there."""

    def on_terminal(line, status=0, **size):
        screen = terminal(line, **size)
        rig.until(lambda: "[exit " in screen())
        shown, _, ending = screen("-JS-").rstrip().rpartition("[exit ")
        assert ending == f"{status}]", shown
        return "\n".join(line.rstrip() for line in shown.splitlines())

    return on_terminal
