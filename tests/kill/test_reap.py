"""Reaping and teardown. A grace of 600 s means that the test would hang if it were waited out."""

import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import paneproof as pp
import rig
from rig import STUBBORN, runs, until

NEW_SESSION = f"{sys.executable} -c 'import os, sys; os.setsid(); os.execvp(\"sh\", sys.argv[1:])' "


def handler(action):
    return f"{{}} 'trap \"{action}\" TERM; while :; do sleep 600 & wait; done' &"


def test_stubborn_detached_and_orphaned_children_are_all_reaped(server, tmux):
    pane, pids = server.family(STUBBORN, NEW_SESSION + STUBBORN, f"( {STUBBORN} )")
    assert tmux.kill(pane, grace=0.1) == pp.Outcome(pp.Pin(pane), "killed")
    assert not any(map(runs, pids))


def test_without_reap_they_live_on(server, tmux):
    pane, (child,) = server.family(STUBBORN)
    assert tmux.kill(pane, reap=False).status == "killed"
    assert runs(child)


def test_a_full_daemon_is_spared(server, tmux):
    pane, (daemon,) = server.family(f"( {NEW_SESSION}{STUBBORN} )")
    until(lambda: server.pid_of(pane) not in [p.pid for p in psutil.Process(daemon).parents()])
    assert tmux.kill(pane, grace=600).ok
    assert runs(daemon)


def test_descendants_finish_their_handlers_before_the_panes_own_process(server, tmux):
    log = server.folder / "log"
    own = f"trap 'echo own >> {log}; exit' TERM; {{ sleep 600 & }}; while :; do sleep 0.01; done"
    pane, _ = server.family(handler(f"sleep 0.3; echo child >> {log}; exit"), then=own)
    until(lambda: len(psutil.Process(server.pid_of(pane)).children()) > 1)
    assert tmux.kill(pane, grace=600).ok
    assert log.read_text() == "child\nown\n"


def test_a_child_that_never_finishes_does_not_cost_the_pane_its_term(server, tmux):
    log = server.folder / "log"
    own = f"trap 'echo own > {log}; exit' TERM; while :; do sleep 0.01; done"
    pane, (child,) = server.family(handler(":"), then=own)
    assert tmux.kill(pane, grace=2).ok
    assert (log.read_text(), runs(child)) == ("own\n", False)


def test_a_stopped_child_runs_its_handler(server, tmux):
    log = server.folder / "log"
    pane, (child,) = server.family(handler(f"echo done > {log}; exit"))
    os.kill(child, signal.SIGSTOP)
    assert tmux.kill(pane, grace=600).ok
    assert log.read_text() == "done\n"


def test_a_child_forked_during_the_grace_is_caught(server, tmux):
    file = server.folder / "late"
    late = server.folder / "late.sh"
    late.write_text(f"trap '' HUP TERM; sleep 600 & echo $! > {file}")
    pane, _ = server.family(handler(f"sh {late}; exit"))
    assert tmux.kill(pane, grace=600).ok
    assert not runs(server.track(int(file.read_text())))


def test_a_pane_that_keeps_forking_leaves_nothing(server, tmux):
    pane = server.window("sh", "-c", "trap '' HUP TERM; while :; do sleep 20 & sleep 0.005; done")
    leader = server.pid_of(pane)
    until(lambda: len(psutil.Process(leader).children()) > 5)
    assert tmux.kill(pane, grace=0.2).ok

    def in_session(pid):
        try:
            return os.getsid(pid) == leader and runs(pid)
        except ProcessLookupError:
            return False

    assert not any(map(in_session, psutil.pids()))


def test_a_pane_that_keeps_forking_into_new_sessions_leaves_nothing(server, tmux):
    if shutil.which("setsid") is None:
        pytest.skip("needs setsid")
    marker = f"20.{server.pid}"
    pane = server.window(
        "sh", "-c", f"trap '' HUP TERM; while :; do setsid sleep {marker} & sleep 0.001; done"
    )
    until(lambda: len(psutil.Process(server.pid_of(pane)).children()) > 5)
    assert tmux.kill(pane, grace=0.05).ok
    assert [
        p for p in psutil.process_iter(["cmdline"]) if marker in (p.info["cmdline"] or ())
    ] == []


@pytest.mark.parametrize("shell", [["sh", "-i"], ["bash", "--norc"], None])
def test_an_idle_shell_does_not_cost_the_grace(server, tmux, shell):
    pin = tmux.spawn(shell)
    tmux.send(pin, "echo $((6 * 7))", enter=True, enter_delay=0)
    until(lambda: "42" in tmux.capture(pin))
    assert tmux.kill(pin, grace=600).ok
    assert not runs(pin.pid)


def test_a_newcomer_that_arrives_during_the_grace_is_spared(server, tmux):
    log, go = server.folder / "log", server.folder / "go"
    pane, (child,) = server.family(
        handler(f"trap : HUP; echo > {log}; until [ -e {go} ]; do sleep 0.01; done; exit")
    )
    with ThreadPoolExecutor() as pool:
        killing = pool.submit(tmux.kill, tmux.pin(pane), grace=600)
        until(log.exists)
        newcomer = server.respawn(pane)
        go.touch()
    assert (killing.result().status, killing.result().reason) == ("killed", "identity_changed")
    assert (server.pid_of(pane), runs(newcomer), runs(child)) == (newcomer, True, False)


def test_a_pinned_process_that_outlived_its_pane_is_ended(server, tmux):
    pin = tmux.pin(server.started(*rig.IGNORES_HUP))
    server("kill-pane", "-t", pin.pane_id)
    assert tmux.kill(pin, witnesses=["%9"]).survivors == (pin.pid,)
    assert tmux.kill(pin) == pp.Outcome(pin, "already_gone", "absent")
    assert not runs(pin.pid)


def test_teardown_gives_one_outcome_a_pin_in_order(server, tmux):
    closed, respawned, live = (tmux.pin(pane) for pane in server.windows(3))
    server("kill-pane", "-t", closed.pane_id)
    server.respawn(respawned.pane_id)
    leader = tmux.pin("%0")
    pins = [closed, respawned, live, live, leader, pp.Pin("%2"), pp.Pin("%2", pid=0)]
    report = tmux.teardown(pins, witnesses=[leader])
    assert [outcome.pin for outcome in report] == pins
    assert [(outcome.status, outcome.reason) for outcome in report] == [
        ("already_gone", "absent"),
        ("refused", "identity_changed"),
        ("killed", None),
        ("already_gone", "absent"),
        ("refused", "witness_failed"),
        ("refused", "pid_missing"),
        ("refused", "pid_missing"),
    ]
    assert not report.ok
    assert list(server.panes()) == ["%0", "%2"]
    assert tmux.teardown([]).ok


def test_only_our_panes_in_a_shared_window_die(server, tmux):
    ours = [tmux.spawn(rig.SLEEP, split="%0", owner="team:a", length=2) for _ in range(2)]
    theirs = tmux.spawn(rig.SLEEP, split="%0", owner="team:ab")
    assert tmux.teardown(tmux.snapshot().owned_by("team:a")).ok
    assert list(server.panes()) == ["%0", theirs.pane_id]
    assert not any(runs(pin.pid) for pin in ours)


@pytest.mark.parametrize("reap", [False, True])
def test_a_teardown_larger_than_one_request_kills_every_pane(server, tmux, reap):
    server("set-option", "-g", "remain-on-exit", "on")
    server.windows(120)
    report = tmux.teardown(list(tmux.snapshot())[1:], reap=reap, witnesses=[tmux.pin("%0")])
    assert [outcome.status for outcome in report] == ["killed"] * 120
    assert list(server.panes()) == ["%0"]


def test_graces_overlap(server, tmux):
    """Each handler waits for all the others to have begun."""
    log = server.folder / "log"
    wait = f"echo >> {log}; until [ \\$(wc -l < {log}) -ge 5 ]; do sleep 0.01; done; exit"
    pins = [tmux.pin(server.family(handler(wait))[0]) for _ in range(5)]
    assert tmux.teardown(pins, grace=600).ok


def test_teardown_of_a_stalled_server_signals_nothing(server, connect):
    pins = [connect(server).pin(pane) for pane in server.windows(3)]
    with server.stalled():
        report = connect(server, timeout=0.2).teardown(pins)
    assert {(outcome.status, outcome.reason) for outcome in report} == {("unknown", "timeout")}
    assert all(runs(pin.pid) for pin in pins)
