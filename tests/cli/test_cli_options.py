"""Which words are paneproof's options, and which belong to the user's own program."""

import json
import os
import shlex
import sys

import pytest

import paneproof as pp
import rig


@pytest.fixture
def recorder(tmp_path, monkeypatch):
    """Puts a program named `record` on PATH, and returns a way to read the arguments it got."""
    (program := tmp_path / "record").write_text(
        f'#!/bin/sh\nprintf "%s\\n" record "$@" >{tmp_path}/new; mv {tmp_path}/new {tmp_path}/got\n'
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return lambda: rig.until(lambda: rig.read(tmp_path / "got")).decode().splitlines()


@pytest.mark.parametrize(
    "line",
    [
        "-L work pin k",
        "pin -L work k",
        "pin k -L work",
        "pin k -Lwork",
        "-L work pin k -L work",
        "pin k -S {socket}",
        "ensure k -L work -- sleep 600",
        "ensure -L work k sleep 600",
        "pin k --via env --remote-command {paneproof} -L work",
    ],
)
def test_a_server_is_chosen_before_or_after_the_command(run, default, line):
    paneproof = os.path.join(os.path.dirname(sys.executable), "paneproof")
    if "--via" in line and not os.path.exists(paneproof):
        pytest.skip("needs the installed script")
    run("ensure", "k", "sleep", "600")
    work = pp.Tmux(socket_name="work", config_file=os.devnull)
    pin = work.ensure("k", rig.SLEEP)
    assert run(*line.format(socket=work.socket_path, paneproof=paneproof).split()) == str(pin)


@pytest.mark.parametrize("line", ["debt -S {} add %0", "debt add %0 -S {}"])
def test_a_server_is_chosen_around_a_subcommand(run, server, line):
    debt = json.loads(run(*line.format(server.socket).split(), "--ledger=ledger", "--json"))
    assert pp.Pin.parse(debt["pin"]).socket_path == server.socket


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("spawn --", "record -L"),
        ("spawn", "record -L x -S y --via z --json --help -- -h"),
        ("spawn --window-name -L", "record -lS"),
        ("ensure k --", "record -L x --name y"),
        ("respawn %0 --", "record -S x"),
        ("run shell", "record -L x -lS --via=z"),
        ("run shell", "record -h --help"),
        ("run shell", "record checkout -- file"),
        ("run shell --timeout 60 --", "record --json --timeout 1"),
    ],
)
def test_a_program_gets_all_its_options(run, default, recorder, ours, theirs):
    if ours.startswith("run"):
        run("ensure", "shell", "--", "bash", "--norc")
    run(*ours.split(), *theirs.split())
    assert recorder() == theirs.split()


def test_an_agent_gets_all_its_options(cli, default, recorder):
    done = cli("start", "--kind", "codex", "--no-direct", "record", "-S", "x", "-L", "y", "--json")
    assert "at its start" in done.err
    assert "-S x -L y --json" in " ".join(recorder())


@pytest.mark.parametrize("option", ["-L x", "-Sx", "--via=x", "-h", "-l"])
@pytest.mark.parametrize("command", ["ensure k", "respawn %0"])
def test_an_option_that_could_be_either_starts_nothing(run, default, idle, command, option):
    before = default.panes()
    assert "put -- before the program" in run(*f"{command} sleep 600 {option}".split(), status=2)
    assert (default.panes(), list(idle.folder.glob("tmux-*/*"))) == (before, [])


def test_a_commands_own_options_may_still_come_last(run, default):
    pin = json.loads(run("ensure", "k", "bash", "--owner", "me", "--json", "--", "--norc"))
    assert (pin["owner"], run("ps", "k").endswith("bash --norc")) == ("me", True)
    done = json.loads(run(*shlex.split("run k 'echo hello' --timeout 60 --json")))
    assert done["output"] == "hello\n"
