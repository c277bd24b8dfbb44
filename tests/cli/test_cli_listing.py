"""`ls` and `watch`: columns for a script, and a table for a person."""

import contextlib
import json
import re
import shlex
import subprocess

import pytest

import paneproof as pp
import rig
from paneproof.testing import stand_in
from rig import until

OWNER = "[red]:x:\x1b]0;x\x07\n"
SPELLED = "[red]:x:\\x1b]0;x\\x07\\n"


@contextlib.contextmanager
def watching(*options):
    """Runs `watch` into a pipe, and yields a way to read its next line. It ends with its reader."""
    command = [*rig.PANEPROOF, "watch", *options]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as watch:
        yield lambda: watch.stdout.readline().removesuffix("\n")
        watch.stdout.close()
        assert (watch.wait(60), watch.stderr.read()) == (0, "")


def test_ls_keeps_its_columns_and_fields_for_scripts(run, default):
    default("rename-window", "-t", "%0", "first")
    pin = pp.Tmux(default.socket).claim("%0", OWNER)
    assert run("ls", "--field", "name=#S").split("\t") == [
        *("%0", str(pin.pid), "live", "$0", "@0", SPELLED, "main"),
        *("-", "main:first", "sleep", "-", "-", "-"),
    ]
    (pane,) = json.loads(run("ls", "--json", "--field", "name=#S"))
    assert (pane["owner"], pane["fields"], pane["pin"]) == (OWNER, {"name": "main"}, str(pin))
    assert [pane[it] for it in ("key", "name", "program", "agent")] == [
        *(None, "main:first", "sleep", None)
    ]


def test_ls_has_an_agents_state_request_and_question_in_a_pipe(run, agent):
    id = agent.ask("question Which one? | Red | Blue").request.id
    row = run("ls").splitlines()[1].split("\t")
    assert (row[6], *row[9:]) == (
        *("reviewer", "needs_input"),
        *(f"{id} question AskUserQuestion Red / Blue", "Which one?"),
    )


@pytest.mark.parametrize("columns", [80, 200])
def test_ls_shows_a_person_each_pane_and_request(default, agent, on_terminal, columns):
    tmux = pp.Tmux(default.socket)
    tmux.wait_exit(tmux.ensure("job", ["sh", "-c", "exit 3"], remain_on_exit=True))
    for pane in default.panes():
        default("rename-window", "-t", pane, "w")
    tmux.claim("%0", OWNER)
    request = agent.ask("ask echo [bold] \u202e").request
    lines = on_terminal("paneproof ls", columns=columns).splitlines()
    rows = [re.split("  +", line) for line in lines]
    assert rows[:2] == [
        ["PANE", "KEY", "NAME", "PROGRAM", "STATE", "OWNER"],
        ["%0", "-", "main:w", "sleep", "running", SPELLED],
    ]
    assert ["%1", "reviewer", "paneproof:w", "stand-in", "needs input", "-"] in rows
    assert ["%2", "job", "paneproof:w", "-", "exited (3)", "-"] in rows
    assert lines[-4:] == [
        "The agent in %1 (reviewer) asks to use Bash.",
        "  Command: echo [bold] \\u202e",
        f"  Directory: {request.cwd}",
        f"  To reply: paneproof reply %1 {request.id} --allow (or --deny)",
    ]


def test_watch_prints_a_line_an_event_and_none_for_a_new_name(default):
    default("rename-window", "-t", "%0", "old")
    with watching("--field", "s=#{@shown}", "--refresh", "0.01") as next_line:
        start = ["%0", str(default.pid_of("%0")), "-"]
        assert next_line().split("\t") == [
            *("appeared", *start, ""),
            *("-", "main:old", "sleep", "-", "-", "-"),
        ]
        default("rename-window", "-t", "%0", "new")
        pane = default.window()
        assert next_line().split("\t")[:2] == ["appeared", pane]
        default("set-option", "-p", "-t", "%0", "@shown", "tab")
        assert next_line().split("\t")[:7] == ["changed", *start, "tab", "-", "main:new"]


def test_watch_waits_for_a_server_and_says_so(default):
    default.stop()
    with watching() as next_line:
        assert next_line() == "unavailable\tno_server"
        default.start()
        assert sorted(next_line().split("\t")[0] for _ in range(2)) == ["appeared", "restored"]


def test_watch_prints_json_with_only_the_users_fields(default):
    default("rename-window", "-t", "%0", "w")
    with watching("--json") as next_line:
        event = json.loads(next_line())
        assert (event["kind"], event["pane"]["fields"], event["name"]) == ("appeared", {}, "main:w")
        newcomer = default.respawn("%0")
        event = json.loads(next_line())
        assert (event["kind"], event["pane"]["pid"]) == ("replaced", newcomer)
        assert event["before"]["fields"] == {}


def test_watch_prints_each_state_of_an_agent(agent):
    with watching() as next_line:
        rows = (line.split("\t") for line in iter(next_line, ""))
        states = ((row[4], *row[7:]) for row in rows if row[0] == "agent")
        assert next(states) == ("reviewer", "idle", "-", "-")
        id = agent.ask("ask make").request.id
        assert ("reviewer", "needs_input", f"{id} permission Bash make", "-") in states
        agent.kill()
        assert ("reviewer", "ended", "-", "-") in states


def test_an_agent_that_quits_leaves_its_shell_running(default, terminal):
    tmux = pp.Tmux(default.socket, timeout=30)
    pin = tmux.ensure("k", ["bash", "--norc"])
    screen = terminal("paneproof watch")
    tmux.submit(pin, shlex.join(stand_in()))
    until(lambda: re.search(r"%1 +k .* stand-in +idle", screen()))
    pp.Agent(tmux, pin).ask("crash")
    until(lambda: re.search(r"%1 +k .* bash +running", screen()))


def test_watch_is_a_live_view_on_a_terminal(default, agent, terminal):
    screen = terminal("paneproof watch")

    def shows(pattern):
        return until(lambda: re.search(pattern, screen(), re.MULTILINE))

    shows(r"^%1 +reviewer +paneproof:\S+ +stand-in +idle")
    request = agent.ask("question Which one? | Red | Blue").request
    shows(r"^%1 +reviewer .* needs input")
    shows(r"Question: Which one\?\s+Choices: Red\s+Blue\s+To reply: paneproof reply %1 ")
    agent.reply(request, choice="Red")
    shows(r"^%1 +reviewer .* idle")
    assert "Which one?" not in screen()
    pp.Tmux(default.socket).respawn(agent, rig.SLEEP)
    shows(r"^%1 +reviewer .* sleep +running")
    default.stop()
    shows("Waiting for the server")
    default.start()
    until(lambda: "Waiting for the server" not in screen())
    shows(r"^%0 +- +main:")
