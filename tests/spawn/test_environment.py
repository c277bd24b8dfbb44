"""A pane gets the caller's environment variables as they are at the call, over the server's."""

import json
import os
import subprocess
import sys

import psutil
import pytest

import paneproof as pp
import rig
from rig import until

# Python, because macOS hides the variables of its own programs.
WAITS = [sys.executable, "-IS", "-c", "input()"]

# What the real agents give to a command that they run.
IN_CLAUDE = {
    "CLAUDECODE": "1",
    "AI_AGENT": "claude-code_agent",
    "CLAUDE_PID": "11",
    "CLAUDE_CODE_CHILD_SESSION": "1",
    "CLAUDE_CODE_SESSION_ID": "4152f4f8",
    "CLAUDE_CODE_MESSAGING_TOKEN": "b49676df",
    "GIT_EDITOR": "true",
}
IN_CODEX = {"CODEX_CI": "1", "CODEX_THREAD_ID": "01a2d58b", "NO_COLOR": "1", "GIT_PAGER": "cat"}
IN_PANE = {"PANEPROOF_KEY": "mine", "PANEPROOF_NAME": "Me", "PANEPROOF_CONVERSATION_FILE": "/f"}
IN_TERMINAL = {"COLUMNS": "7", "KITTY_WINDOW_ID": "3", "GPG_TTY": "/dev/pts/77", "STY": "1.tty"}


def variables(pin):
    return psutil.Process(pin.pid).environ()


@pytest.fixture(params=["spawn", "respawn", "ensure", "command line", "serve"])
def launch(request, idle, connect):
    """Starts a program in one of the ways that there are, and gives its variables."""
    tmux, command = connect(idle), [*rig.PANEPROOF, "-S", idle.socket]

    def launch():
        before = set(idle.panes())
        match request.param:
            case "spawn":
                return variables(tmux.spawn(WAITS))
            case "respawn":
                return variables(tmux.respawn(tmux.spawn(WAITS), WAITS))
            case "ensure":
                return variables(tmux.ensure(f"key-{len(before)}", WAITS))
            case "command line":
                rig.output([*command, "spawn", "--", *WAITS])
            case "serve":
                call = {"jsonrpc": "2.0", "id": 1, "method": "spawn", "params": {"argv": WAITS}}
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
                with subprocess.Popen([*command, "serve"], **pipes) as served:
                    print(json.dumps(call), file=served.stdin, flush=True)
                    until(lambda: "result" in json.loads(served.stdout.readline()))
        (pane,) = set(idle.panes()) - before
        return variables(tmux.pin(pane))

    return launch


@pytest.mark.local
@pytest.mark.one_transport
def test_a_pane_gets_the_callers_present_values(idle, launch, monkeypatch):
    for name in ("API_KEY", "REVOKED", "odd and revoked", "CONFIGURED"):
        monkeypatch.setenv(name, "old")
    assert launch()["API_KEY"] == "old"
    idle("set-environment", "-g", "CONFIGURED", "by the server")
    for name in ("REVOKED", "odd and revoked", "CONFIGURED"):
        monkeypatch.delenv(name)
    expected = {"API_KEY": "new", "ADDED": "", "odd name": "'$x\n", "OPTIND": "x", "UID": "7"}
    for name, value in expected.items():
        monkeypatch.setenv(name, value)
    expected |= {"REVOKED": None, "odd and revoked": None, "CONFIGURED": "by the server"}
    if rig.hides_system_variables():
        # The server's new value cannot be told from the one that it started with.
        expected["CONFIGURED"] = None
    found = launch()
    assert {name: found.get(name) for name in expected} == expected


@pytest.mark.local
def test_env_comes_last_and_clear_env_takes_only_the_path(server, tmux, monkeypatch):
    server("set-environment", "-g", "SERVERS", "1")
    for name in ("CHANGED", "UNSET", "KEPT"):
        monkeypatch.setenv(name, "caller's")
    names = "CHANGED", "UNSET", "KEPT", "SERVERS", "PATH"
    for is_cleared, rest in (False, ["caller's", "1"]), (True, [None, None]):
        pin = tmux.spawn(WAITS, env={"CHANGED": "given", "UNSET": None}, clear_env=is_cleared)
        assert [*map(variables(pin).get, names)] == ["given", None, *rest, os.environ["PATH"]]


@pytest.mark.local
@pytest.mark.parametrize("own", [IN_CLAUDE, IN_CODEX, IN_PANE, IN_TERMINAL], ids=[*"cxpt"])
def test_the_callers_own_agent_pane_and_terminal_are_left_out(idle, connect, monkeypatch, own):
    settings = {"CLAUDE_CONFIG_DIR": "/c", "CODEX_HOME": "/x", "PANEPROOF_LEDGER": "/l"}
    for name, value in (own | settings).items():
        monkeypatch.setenv(name, value)
    tmux = connect(idle)
    found = variables(tmux.spawn(WAITS))
    assert (own.keys() & found.keys(), settings.items() <= found.items()) == (set(), True)
    assert own.items() <= variables(tmux.spawn(WAITS, env=own)).items()


def test_a_server_that_an_agent_started_does_not_pass_that_agent_on(idle, connect, monkeypatch):
    with monkeypatch.context() as inside:
        for name, value in (IN_PANE | {"CLAUDE_CODE_CHILD_SESSION": "1", "OTHER": "1"}).items():
            inside.setenv(name, value)
        idle.start()
    found = variables(connect(idle).spawn(WAITS))
    assert {*IN_PANE, "CLAUDE_CODE_CHILD_SESSION", "OTHER"} & found.keys() == {"OTHER"}


@pytest.mark.parametrize("variable", ["PANEPROOF_KEY", "APP_KEY"])
def test_a_pane_does_not_hand_its_key_to_the_panes_that_it_starts(server, tmux, variable):
    code = f"pp.Tmux(sys.argv[1]).spawn({WAITS!r}); print('spawned'); input()"
    argv = rig.script(code, server.socket)
    pin = tmux.ensure("lead", argv, key_env=variable)
    for _ in range(2):
        tmux.wait_for(pin, "spawned")
        assert tmux.ensure("lead", argv, key_env=variable) == pin
        pin = tmux.respawn(pin, argv)


@pytest.mark.local
def test_a_pane_has_its_own_tmux_variables_and_no_stale_display(server, tmux, monkeypatch):
    server("set-environment", "-g", "SSH_AUTH_SOCK", "stale")
    server("set-environment", "-g", "DISPLAY", "stale")
    server("set-environment", "-g", "the server's", "own")
    for name, value in {"TMUX": "/other,1,0", "TMUX_PANE": "%77", "SSH_AUTH_SOCK": "new"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("DISPLAY", raising=False)
    for env in (None, os.environ):
        pin = tmux.spawn(WAITS, env=env)
        found = variables(pin)
        assert (found["TMUX_PANE"], found["TMUX"].split(",")[0]) == (pin.pane_id, server.socket)
        names = "SSH_AUTH_SOCK", "DISPLAY", "the server's"
        assert [*map(found.get, names)] == ["new", None, "own"]


def test_only_env_crosses_a_link(server, monkeypatch):
    monkeypatch.setenv("NEAR", "1")
    via = ["env", "-u", "NEAR", "FAR=1"]
    with pp.Tmux(server.socket, via=via, remote_command=rig.PANEPROOF, timeout=30) as tmux:
        found = variables(tmux.spawn(WAITS, env={"GIVEN": "1"}))
    assert {"NEAR", "FAR", "GIVEN"} & found.keys() == {"FAR", "GIVEN"}


@pytest.mark.local
@pytest.mark.parametrize("is_cleared", [False, True])
def test_no_value_reaches_tmux_or_a_command_line(server, tmux, monkeypatch, is_cleared):
    monkeypatch.setenv("CALLERS", "hush")
    monkeypatch.setenv("the caller's", "hush")
    pin = tmux.spawn(WAITS, env={"A": "hush", "odd name": "hush"}, clear_env=is_cleared)
    assert [*variables(pin).values()].count("hush") == (2 if is_cleared else 4)
    assert "hush" not in server.show(pin.pane_id, "#{pane_start_command}")
    for words in ["show-messages"], ["show-environment", "-g"], ["show-environment"]:
        assert "hush" not in server(*words, check=False)


@pytest.mark.local
def test_a_very_large_environment_arrives_or_is_refused(server, tmux, monkeypatch):
    large = {f"LARGE{n}": "'\n" * 50_000 for n in range(4)} | {f"V{n}": "x" for n in range(3000)}
    with monkeypatch.context() as caller:
        for name, value in large.items():
            caller.setenv(name, value)
        assert large.items() <= variables(tmux.spawn(WAITS)).items()
        caller.setenv("TOO_LARGE", "x" * 140_000)
        with pytest.raises(pp.InvalidInput, match=r"TOO_LARGE.*past the limit"):
            tmux.spawn(WAITS)
    assert len(server.panes()) == 2
