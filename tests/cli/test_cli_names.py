"""The command line, as people use it: by keys and names."""

import json
import subprocess

import pytest

import paneproof as pp
import rig
from paneproof.testing import stand_in


@pytest.fixture
def run(server):
    def run(*words, status=0):
        command = [*rig.PANEPROOF, "-S", server.socket, *words]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode == status, done.stderr
        return done.stdout or done.stderr

    return run


def test_an_agent_is_driven_by_its_key(run):
    run("ensure", "--no-direct", "reviewer", "--", *stand_in())
    assert run("ask", "reviewer", "answer Fine.") == "Fine.\n"
    request = run("ask", "reviewer", "ask make\nanswer Made.", status=7).split()[2]
    row = run("ls").splitlines()[1].split("\t")
    assert (row[6], *row[9:]) == ("reviewer", "needs_input", f"{request} permission Bash make")
    assert "driven through its screen, since it was not started with one" in run("doctor")
    run("reply", "reviewer", "0" * 16, "--allow", status=4)
    assert run("reply", "reviewer", request, "--allow") == run("turn", "reviewer") == "Made.\n"
    assert "Put -- before" in run("ask", "reviewer", "- fix the bug", status=2)
    assert "killed" in run("kill", "reviewer")
    error = json.loads(run("capture", "reviewer", "--json", status=5))["error"]
    assert error["code"] == "proof_unavailable"


def test_a_shell_is_driven_by_its_window_and_two_matches_are_refused(server, run):
    run("spawn", "--session", "work", "--window-name", "builder", "--env", "PS1=$ ", "dash")
    assert run("run", "work:builder", "echo", "-n", "made;", "false", status=1) == "made"
    server.split("work:builder")
    assert "give one of those" in run("kill", "work:builder", status=4)


def test_crashes_leave_one_pane_and_their_status(server, run):
    for _ in range(3):
        run("ensure", "job", "--remain-on-exit", "--", "sh", "-c", "read line; exit 3")
        run("press", "job", "Enter")
        rig.until(lambda: run("wait", "job", "--exit") == "3\n")
    assert len(pp.Tmux(server.socket).find(key="job")) == len(server.panes()) - 1 == 1


def test_a_respawn_keeps_a_key_that_came_from_the_environment(tmux):
    pin = tmux.respawn(tmux.spawn(rig.SLEEP, env={"PANEPROOF_KEY": "k"}), rig.SLEEP)
    assert [pane.pin for pane in tmux.find(key="k")] == [pin]
