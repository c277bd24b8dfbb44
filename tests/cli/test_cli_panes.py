"""Starting, naming, proving, typing into, reading and killing panes."""

import json
import subprocess

import paneproof as pp
import rig
from rig import until


def test_a_pin_goes_from_spawn_to_kill_and_brings_its_server(run, server):
    program = "sh", "-c", "echo $A; cat"
    pin = run("-S", server.socket, "spawn", "--env", "A=b=c", "--size", "50x9", *program)
    assert run("-S", server.socket, "pin", "%1") == pin
    run("wait", pin, "b=c")
    run("send", pin, "--enter", stdin="typed")
    until(lambda: server("capture-pane", "-p", "-t", "%1").count("typed") == 2)
    assert run("capture", pin).split() == ["b=c", "typed", "typed"]
    owned = run("claim", pin, "team")
    assert json.loads(run("prove", owned, "--json"))["pane"]["owner"] == "team"
    assert run("prove", pin, status=4) == "changed\towner_changed"
    assert json.loads(run("kill", pin, "--json", status=4))["error"]["code"] == "owner_changed"
    assert run("kill", owned) == "%1\tkilled"
    assert json.loads(run("kill", owned, "--json"))["status"] == "already_gone"
    assert json.loads(run("prove", owned, "--json", status=3)) == {
        "status": "gone",
        "reason": "absent",
        "pane": None,
    }


def test_prove_tells_a_missing_pane_from_a_malformed_id(run, default):
    assert run("prove", "%9", status=3) == "gone\tabsent"
    assert run("prove", "%01", status=5).startswith("unavailable\tinvalid_pane_id\t")


def test_the_whole_loop_runs_from_a_shell(run, server):
    names, ledger = ("--names", "names"), ("--ledger", "ledger")
    ensure = "-S", server.socket, "ensure", "k", "--name", "n", *names, "--", "bash", "--norc"
    pin = run(*ensure)
    assert json.loads(run(*ensure[:4], "--json", *ensure[4:]))["pin"] == pin
    assert run("name", "get", "k", *names) == "n"
    assert run("ps", pin).endswith("bash --norc")
    assert run("command", pin, "display-message", "-p", "#D") == "%1"
    mark = run("submit", pin, "echo is $((6 * 7))", "--expect-command=x", "--expect-command=bash")
    assert run("wait", pin, "--regex", r"is \d+$", "--since", mark) == "is 42"
    assert "\nis 42" in run("wait", pin, "never", "--timeout=0.1", status=6)
    run("debt", "add", pin, *ledger)
    newcomer = run("claim", run("respawn", pin, "--reap", *ledger, "cat"), "team", *ledger)
    assert [it["pin"] for it in json.loads(run("debt", "list", "--json", *ledger))] == [newcomer]
    run("debt", "finalize", newcomer, *ledger)
    assert run("debt", "list", *ledger) == ""
    run("press", newcomer, "C-d")
    # Until tmux has closed the pane, the wait would print the program's exit status.
    rig.until(lambda: "%1" not in server.panes())
    assert run("wait", newcomer, "--exit") == "absent"


def test_a_shell_is_driven_by_its_window_and_two_matches_are_refused(run, default):
    run("spawn", "--session", "work", "--window-name", "builder", "--", "bash", "--norc")
    assert run("run", "work:builder", "echo", "-n", "made;", "false", status=1) == "made"
    default.split("work:builder")
    assert "Give one of these ids: %1, %2." in run("kill", "work:builder", status=4)


def test_a_run_that_times_out_prints_the_output_so_far(cli, run, default, monkeypatch):
    pin = run("ensure", "k", "--", "bash", "--norc")
    command = "echo so far $((6 * 7)); cat"
    with subprocess.Popen([*rig.PANEPROOF, "run", "k", command]) as caller:
        run("wait", "k", "so far 42")
        caller.kill()
    # The deadline must pass after the command has printed, however slow the machine is.
    monkeypatch.setattr(pp.Tmux, "run", lambda tmux, pin, _, limit: tmux.wait_command(pin, limit))
    done = cli("run", "k", "--timeout", "0.1", command)
    assert (done.status, done.out) == (6, "so far 42\n")
    assert done.err.splitlines() == [
        "paneproof: Timed out after 0.1 s. The command is still running in %1.",
        "To stop it, run: paneproof press %1 C-c",
    ]
    error = json.loads(run("run", pin, "--timeout", "0.1", "--json", command, status=6))["error"]
    assert (error["code"], error["output"]) == ("wait_timeout", "so far 42\n")


def test_crashes_leave_one_pane_and_their_status(run, default):
    for _ in range(3):
        pin = run("ensure", "job", "--remain-on-exit", "--", "sh", "-c", "read line; exit 3")
        run("press", "job", "Enter")
        assert run("wait", pin, "--exit") == "3"
    assert len(pp.Tmux(default.socket).find(key="job")) == len(default.panes()) - 1 == 1


def test_a_respawn_keeps_a_key_that_came_from_the_environment(run, default):
    run("spawn", "--env", "PANEPROOF_KEY=k", *rig.SLEEP)
    assert run("respawn", "k", *rig.SLEEP) == run("pin", "k")


def test_read_follows_a_pane_until_it_ends(server):
    pane, say = server.speaker()
    say("one\n")
    command = [*rig.PANEPROOF, "-S", server.socket, "read", "--follow", pane]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as reader:
        assert reader.stdout.readline() == "one\n"
        say("two\n")
        assert reader.stdout.readline() == "two\n"
        server("kill-pane", "-t", pane)
        assert (reader.stdout.read(), reader.wait()) == ("", 0)


def test_whoami_prints_the_pin_of_its_own_pane(server, tmp_path):
    said = tmp_path / "said"
    pin = pp.Tmux(server.socket).spawn(
        ["sh", "-c", '"$@" whoami > "$0"; cat', said, *rig.PANEPROOF]
    )
    assert until(lambda: rig.read(said)).decode() == f"{pin}\n"
