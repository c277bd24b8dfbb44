"""spawn, respawn and claim."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import paneproof as pp
import rig
from rig import SLEEP, runs, until


def environment(pin):
    return psutil.Process(pin.pid).environ()


def test_spawn_starts_a_server_and_a_session_if_need_be(idle, connect):
    tmux = connect(idle)
    pin = tmux.spawn(SLEEP, session="job", env={"SECRET": "1"})
    assert psutil.Process(pin.pid).cmdline() == SLEEP
    assert [pane.pin for pane in tmux.find(session="job")] == [pin]
    later = idle.window(session="job")
    until(lambda: idle.show(later, "#{pane_current_command}") == "sleep")
    assert not {"SECRET", "PANEPROOF_GATE"} & set(environment(tmux.pin(later)))
    assert sorted(path.name for path in idle.folder.iterdir()) == ["socket"]


def test_a_fifo_that_a_crash_has_left_is_removed_and_one_in_use_is_not(server):
    def start():
        before = fifos()
        spawner = subprocess.Popen(rig.script(code, server.socket))
        return spawner, until(lambda: fifos() - before)

    def fifos():
        return {*server.folder.glob(".paneproof-gate-*")}

    code = "pp.Tmux(sys.argv[1], timeout=60).spawn(['sleep', '600'])"
    of_old_release = server.folder / ".paneproof-gate-0123456789abcdef"
    with server.stalled():
        (crashing, crashed), (waiting, in_use) = start(), start()
        until(lambda: psutil.Process(waiting.pid).net_connections("unix"))
        crashing.kill()
        crashing.wait()
        os.mkfifo(of_old_release)
        for path in of_old_release, *in_use:
            os.utime(path, (0, 0))
        latest, _ = start()
        assert fifos() & {*crashed, of_old_release, *in_use} == in_use
    assert (waiting.wait(), latest.wait(), fifos()) == (0, 0, set())


def test_racing_spawns_share_one_server_and_one_session(idle, connect):
    with ThreadPoolExecutor(6) as pool:
        pins = list(pool.map(lambda _: connect(idle).spawn(SLEEP, session="job"), range(6)))
    assert {pane.pin for pane in connect(idle).find(session="job")} == set(pins)
    assert len(set(pins)) == 6


def test_spawn_follows_a_server_that_is_just_exiting(idle, connect):
    tmux = connect(idle)
    for _ in range(10):
        assert tmux.kill(tmux.spawn(SLEEP), reap=False).status == "killed"


def test_a_session_is_chosen_by_its_exact_name(server, tmux):
    server("new-session", "-d", "-s", "job-10", *SLEEP)
    pin = tmux.spawn(SLEEP, session="job-1")
    assert server.show(pin.pane_id, "#S") == "job-1"
    assert (
        server.show(tmux.spawn(SLEEP, session="job-1", new_session=False).pane_id, "#S") == "job-1"
    )
    assert server.show(tmux.spawn(SLEEP).pane_id, "#S") == "paneproof"
    assert server.show(tmux.spawn(SLEEP, new_session=True).pane_id, "#{session_windows}") == "1"
    for session, new in (("job-1", True), ("job", False)):
        with pytest.raises(pp.CommandFailed, match=session):
            tmux.spawn(SLEEP, session=session, new_session=new)


def test_spawn_never_takes_the_focus(server, tmux):
    tmux.spawn(SLEEP, session="main")
    tmux.spawn(SLEEP, split="%0")
    assert server.show("main:", "#D") == "%0"


@pytest.mark.parametrize(
    ("direction", "edge"),
    [("below", "bottom"), ("above", "top"), ("left", "left"), ("right", "right")],
)
def test_a_split_goes_where_it_is_asked(server, tmux, direction, edge):
    pin = tmux.spawn(SLEEP, split="%0", direction=direction, length=5)
    assert server.show("%0", f"#{{pane_at_{edge}}}") == "0"
    assert "5" in server.show(pin.pane_id, "#{pane_width} #{pane_height}").split()


@pytest.mark.parametrize("session", ["main", "fresh"])
def test_every_option_applies_to_that_pane_alone_before_it_runs(server, tmux, session):
    if session == "main" and server.release >= (3, 7):
        pytest.skip("tmux 3.7 has one history limit for a whole session")
    server("set-environment", "-g", "INHERITED", "yes")
    pin = tmux.spawn(
        ["sh", "-c", 'echo "$(stty size) ${INHERITED-unset} $OWN"; echo; echo; exit 3'],
        session=session,
        size=(101, 37),
        history_limit=77,
        env={"INHERITED": None, "OWN": "mine"},
        remain_on_exit=True,
        owner="team",
    )
    assert until(lambda: tmux.prove(pin).pane.exit_status) == 3
    until(lambda: "37 101 unset mine" in tmux.capture(pin, history=None))
    assert server.show(pin.pane_id, "#{history_limit}") == "77"
    assert len(server.panes()) == 2
    other = tmux.spawn(SLEEP, session=session)
    assert server.show(other.pane_id, "#{remain-on-exit}") in ("off", "0")
    assert server.show(other.pane_id, "#{pane_width}") == {"main": "80", "fresh": "101"}[session]
    assert server.release >= (3, 7) or server.show(other.pane_id, "#{history_limit}") == "2000"
    assert (environment(other).get("INHERITED"), environment(other).get("OWN")) == ("yes", None)


def test_a_sessions_own_history_limit_is_restored_even_after_a_failure(server, tmux):
    server("set-option", "-t", "main", "history-limit", "555")
    while server("split-window", "-dPF#D", "-l1", "-t", "%0", *SLEEP, check=False):
        pass
    with pytest.raises(pp.CommandFailed):
        tmux.spawn(SLEEP, split="%0", history_limit=5)
    assert server("show-options", "-v", "-t", "main", "history-limit") == "555"


@pytest.mark.local
def test_a_pane_gets_the_callers_path_and_folder(server, tmux, monkeypatch):
    program = server.folder / "my agent;$x=1"
    program.write_text("#!/bin/sh\nexec sleep 600\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{server.folder}")
    monkeypatch.chdir(server.folder)
    process = psutil.Process(tmux.spawn([program.name]).pid)
    until(lambda: process.name() == "sleep")
    assert process.cwd() == str(server.folder)


def test_a_large_environment_arrives(tmux):
    value = "line\n" * 20_000
    assert environment(tmux.spawn(SLEEP, env={"PROMPT": value}))["PROMPT"] == value


@pytest.mark.parametrize(
    ("argv", "options", "error"),
    [
        (["no-such-program"], {}, pp.CommandFailed),
        (["/etc/passwd"], {}, pp.CommandFailed),
        (SLEEP, {"cwd": "/no/such/folder"}, pp.CommandFailed),
        ("sleep 600", {}, TypeError),
        ([], {}, pp.InvalidInput),
        (["sleep", "1\0"], {}, pp.InvalidInput),
        (SLEEP, {"env": {"A=B": "1"}}, pp.InvalidInput),
        (SLEEP, {"session": "a.b"}, pp.InvalidInput),
        (SLEEP, {"owner": ""}, pp.InvalidInput),
        (SLEEP, {"size": (0, 5)}, pp.InvalidInput),
        (SLEEP, {"history_limit": -1}, pp.InvalidInput),
        (SLEEP, {"split": "%0", "session": "main"}, pp.InvalidInput),
        (SLEEP, {"split": "%0", "direction": "up"}, pp.InvalidInput),
        (SLEEP, {"split": "%0", "length": "#(x)"}, pp.InvalidInput),
        (SLEEP, {"split": "%9"}, pp.NotLive),
        (SLEEP, {"witnesses": ["%9"]}, pp.Refused),
    ],
)
def test_a_bad_spawn_makes_nothing(server, tmux, argv, options, error):
    with pytest.raises(error):
        tmux.spawn(argv, **options)
    assert list(server.panes()) == ["%0"]
    assert [path.name for path in server.folder.iterdir()] == ["socket"]


def test_a_strangers_plain_respawn_runs_the_program_and_voids_the_tag(server, tmux):
    pin = tmux.spawn(SLEEP, owner="team", witnesses=["%0"])
    server("respawn-pane", "-k", "-t", pin.pane_id)
    until(lambda: psutil.Process(server.pid_of(pin.pane_id)).cmdline() == SLEEP)
    assert tmux.require_live(pin.pane_id).owner is None


def test_respawn_replaces_a_live_or_dead_occupant_and_keeps_its_owner(server, tmux):
    first = tmux.spawn(SLEEP, owner="team", remain_on_exit=True, cwd=server.folder)
    second = tmux.respawn(first, ["true"])
    until(lambda: tmux.prove(second).reason == "dead")
    third = tmux.respawn(second, SLEEP, env={"ROUND": "3"})
    assert tmux.pin(first.pane_id, owner="team") == third
    assert environment(third)["ROUND"] == "3"
    assert psutil.Process(third.pid).cwd() == str(server.folder)
    with pytest.raises(pp.IdentityChanged):
        tmux.respawn(first, SLEEP)
    assert runs(third.pid)
    assert tmux.respawn("%0", SLEEP).owner is None


def test_claim_is_compare_and_set(tmux):
    untagged = tmux.pin("%0")
    theirs = tmux.claim("%0", "theirs")
    for stale in (untagged, "%0", pp.Pin("%0", owner="ours")):
        with pytest.raises(pp.OwnerChanged):
            tmux.claim(stale, "ours")
    with pytest.raises(pp.OwnerChanged):
        tmux.kill(untagged, reap=False)
    assert tmux.claim(tmux.claim(theirs, "ours"), None) == untagged == tmux.pin("%0")


def test_one_of_many_racing_claims_wins(tmux):
    def claim(owner):
        try:
            return tmux.claim("%0", owner).owner
        except pp.OwnerChanged:
            return None

    with ThreadPoolExecutor(8) as pool:
        assert [*filter(None, pool.map(claim, "abcdefgh"))] == [tmux.pin("%0").owner]


@pytest.mark.parametrize("scope", ["-g", "-gw", "-w"])
def test_a_tag_is_not_inherited(server, tmux, scope):
    pin, sibling = tmux.claim("%0", "team"), server.split("%0")
    for value in ("team", server.show("%0", "#{@paneproof-owner}")):
        server("set-option", scope, "-t", "%0", "@paneproof-owner", value)
        assert [pane.id for pane in tmux.find(owner="team")] == ["%0"]
    tmux.claim(pin, None)
    assert tmux.find(owner="team") == ()
    assert tmux.kill(sibling, reap=False).status == "killed"


def test_a_tag_follows_its_pane_through_a_move(server, tmux):
    pin = tmux.spawn(SLEEP, owner="team")
    server("join-pane", "-d", "-s", pin.pane_id, "-t", "%0")
    assert tmux.require_live(pin).window_id == "@0"
