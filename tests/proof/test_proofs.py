import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import paneproof as pp
import rig
from rig import until


def verdict(proof):
    return proof.status, proof.reason


def test_a_pinned_pane_is_live_and_described(server, tmux):
    pane = server.window()
    pin = tmux.pin(pane)
    assert (pin.pane_id, pin.pid, pin.owner) == (pane, server.pid_of(pane), None)
    assert pin.socket_path == server.socket
    match tmux.prove(pin):
        case pp.Live(seen):
            assert (seen.id, seen.pid, seen.dead, seen.exit_status) == (pane, pin.pid, False, None)
            assert (seen.session_id, seen.window_id, seen.fields) == ("$0", "@1", {})
            assert seen.pin == pin == tmux.snapshot()[pane].pin
            assert pickle.loads(pickle.dumps(seen)).pin == pin
        case other:
            pytest.fail(repr(other))


def test_both_transports_give_the_same_pin(server):
    pins = {pp.Tmux(server.socket, transport=way).pin("%0") for way in ("auto", "socket", "binary")}
    assert len(pins) == 1


def test_a_proof_is_neither_true_nor_false(tmux):
    for pane in ("%0", "%9", "bad"):
        with pytest.raises(TypeError):
            bool(tmux.prove(pane))


def test_a_respawned_pane_is_changed(server, tmux):
    pin = tmux.pin(server.started(*rig.IGNORES_HUP))
    newcomer = server.respawn(pin.pane_id)
    proof = tmux.prove(pin)
    assert (*verdict(proof), proof.pane.pid) == ("changed", "identity_changed", newcomer)
    with pytest.raises(pp.IdentityChanged, match=r"^Pane %1 runs another process") as raised:
        tmux.require_live(pin)
    assert (raised.value.code, raised.value.proof) == ("identity_changed", proof)
    assert pickle.loads(pickle.dumps(raised.value)).proof == proof


def test_a_closed_pane_is_absent(server, tmux):
    pin = tmux.pin(server.window())
    server("kill-pane", "-t", pin.pane_id)
    assert tmux.prove(pin) == tmux.prove(pin.pane_id) == pp.Gone("absent")
    with pytest.raises(pp.NotLive, match=r"^Pane %1 is not live"):
        tmux.pin(pin.pane_id)


def test_identity_survives_exec(server, tmux):
    go = server.folder / "go"
    pin = tmux.pin(server.window("sh", "-c", f"until [ -e {go} ]; do :; done; exec sleep 600"))
    go.touch()
    until(lambda: server.show(pin.pane_id, "#{pane_current_command}") == "sleep")
    assert tmux.prove(pin).status == "live"


def test_a_partial_pin_checks_only_what_it_names(server, tmux):
    pid = tmux.claim("%0", "team").pid
    assert tmux.prove(pp.Pin("%0")).status == "live"
    assert tmux.prove(pp.Pin("%0", pid=pid, owner="team")).status == "live"
    assert tmux.prove(pp.Pin("%0", pid=pid + 1, owner="other")).reason == "identity_changed"
    assert tmux.prove(pp.Pin("%0", owner="other")).reason == "owner_changed"


def test_an_expected_pid_or_owner_must_match(tmux):
    pin = tmux.claim("%0", "team")
    for given in (pin, "%0"):
        assert tmux.pin(given, pid=pin.pid, owner="team") == pin
        with pytest.raises(pp.IdentityChanged):
            tmux.require_live(given, pid=pin.pid + 1)
        with pytest.raises(pp.OwnerChanged, match=r"^Pane %0 has another owner"):
            tmux.pin(given, owner="other")


@pytest.mark.parametrize("pid", [0, -1])
def test_a_pid_of_zero_or_less_is_never_any(server, tmux, pid):
    assert verdict(tmux.prove(pp.Pin("%0", pid=pid))) == ("unavailable", "pid_missing")
    for pin in ("%0", tmux.pin("%0")):
        with pytest.raises(pp.Refused) as raised:
            tmux.kill(pin, pid=pid)
        assert raised.value.code == "pid_missing"
    assert "%0" in server.panes()


def test_a_pin_of_an_ended_server_is_gone_whoever_has_its_id(server, tmux):
    pin = tmux.pin("%0")
    server.stop()
    assert tmux.prove(pin) == pp.Gone("server_exited")
    assert tmux.prove("%0").reason == "no_server"
    server.start()
    assert tmux.prove(pin) == pp.prove(pin) == pp.Gone("server_exited")


def test_another_living_server_proves_nothing(server, connect):
    with rig.Server() as other:
        for pin in (connect(server).pin("%0"), pp.Pin("%0", socket_path=server.socket)):
            assert verdict(connect(other).prove(pin)) == ("unavailable", "other_server")
            assert pp.prove(pin).status == "live"


def test_a_deleted_socket_is_not_a_dead_server(server, tmux):
    pin = tmux.pin("%0")
    os.unlink(server.socket)
    assert verdict(tmux.prove(pin)) == ("unavailable", "no_server")
    old = server.pid
    server.start()
    assert tmux.prove(pin).reason == "other_server"
    server.stop()
    os.unlink(server.socket)
    os.kill(old, signal.SIGUSR1)
    until(lambda: tmux.prove(pin).status == "live")


def test_a_dead_pane_is_gone_with_its_status(server, tmux):
    pane, finish = server.dead(7)
    pin = tmux.pin(pane)
    finish()
    proof = tmux.prove(pin)
    assert (*verdict(proof), proof.pane.dead) == ("gone", "dead", True)
    assert until(lambda: tmux.prove(pane).pane.exit_status) == 7
    assert until(lambda: tmux.snapshot()[pane].exit_status) == 7
    assert tmux.prove(proof.pane).reason == "dead"


def test_a_running_process_that_closed_its_tty_is_live(server, tmux):
    server("set-option", "-g", "remain-on-exit", "on")
    pane = server.started("sh", "-c", "trap '' HUP; exec sleep 600 <&- >&- 2>&-")
    if server.release < (3, 7) and sys.platform == "linux":
        until(lambda: server.show(pane, "#{pane_dead}") == "1")
    assert tmux.prove(tmux.pin(pane)).status == "live"
    assert not tmux.snapshot()[pane].dead


def test_a_process_whose_main_thread_has_exited_is_live(server, tmux):
    if sys.platform != "linux":
        pytest.skip("only Linux shows such a process as a zombie")
    code = "import ctypes, threading, time; threading.Thread(target=time.sleep, args=[600]).start()"
    pane = server.window(sys.executable, "-c", code + "; ctypes.CDLL(None).pthread_exit(0)")
    until(lambda: not rig.runs(server.pid_of(pane)))
    assert tmux.prove(tmux.pin(pane)).status == "live"


def test_each_pane_is_listed_once(server, tmux):
    pin = tmux.pin(server.window())
    server("new-session", "-d", "-t", "main", "-s", "twin")
    server("new-session", "-d", "-s", "other", *rig.SLEEP)
    server("link-window", "-s", pin.pane_id, "-t", "other:")
    empty = server("split-window", "-dPF#D", "-t", "%0", "")
    snapshot = tmux.snapshot()
    assert sorted(pane.id for pane in snapshot) == sorted(server.panes())
    assert len(snapshot) == 4
    assert snapshot.prove(pin).status == tmux.prove(pin).status == "live"
    assert (snapshot[empty].pid, tmux.prove(empty).reason) == (0, "dead")
    assert [pane.id for pane in tmux.find(session="other", window=None)].count(pin.pane_id) == 1


def test_a_folder_cannot_forge_a_row(server, tmux, monkeypatch):
    monkeypatch.setenv("LANG", "C")
    monkeypatch.setenv("LC_ALL", "C")
    folder = server.folder / "한\t\\n $x\r\n%99 1 $0 @0  open\n"
    folder.mkdir()
    pane = server.started("sh", "-c", 'cd "$0"; exec sleep 600', folder)
    snapshot = tmux.snapshot(fields={"cwd": "#{pane_current_path}", "odd": "a,}%d#"})
    assert snapshot[pane].fields == {"cwd": str(folder), "odd": "a,}%d#"}
    assert [pane.id for pane in snapshot] == ["%0", pane]
    assert "%99" not in snapshot
    with pytest.raises(KeyError):
        snapshot["%99"]


def test_a_forged_tag_cannot_forge_a_row(server, tmux):
    server("set-option", "-p", "-t", "%0", "@paneproof-owner", "x open\n%99 1 $0 @0  open")
    assert [(pane.id, pane.owner) for pane in tmux.snapshot()] == [("%0", None)]


def test_a_snapshot_never_freezes_a_later_process(server, tmux):
    pane = server.window()
    snapshot = tmux.snapshot()
    server.respawn(pane)
    until(lambda: not rig.runs(snapshot[pane].pid))
    assert tmux.prove(snapshot[pane].pin).reason == "identity_changed"


def test_an_old_snapshot_does_not_call_a_newer_pane_gone(server, tmux):
    snapshot = tmux.snapshot()
    pin = tmux.pin(server.window())
    assert snapshot.prove(pin).status == "live"
    assert snapshot.prove(pp.Pin(pin.pane_id, pin.pid)).status == "live"
    assert snapshot.prove("%77").reason == "absent"


def test_find_takes_exact_names(server, tmux):
    server("new-session", "-d", "-s", "job-10", "-n", "build", *rig.SLEEP)
    tmux.claim("%1", "team:a")
    assert tmux.find(session="job-1") == tmux.find(window="buil") == tmux.find(owner="team") == ()
    (pane,) = tmux.find(session="job-10", window="build", owner="team:a")
    assert (pane,) == tmux.snapshot().owned_by("team:a")


@pytest.mark.local
def test_a_stalled_server_times_out_and_is_live_again(server, connect):
    pin = connect(server).pin("%0")
    before, children = rig.descriptors(), rig.psutil.Process().children()
    with server.stalled():
        assert verdict(connect(server, timeout=0.1).prove(pin)) == ("unavailable", "timeout")
        with pytest.raises(pp.ProofUnavailable, match=r"^Pane %0 cannot be checked"):
            connect(server, timeout=0.1).require_live(pin)
    assert connect(server).prove(pin).status == "live"
    assert rig.descriptors() == before
    assert set(rig.psutil.Process().children()) <= set(children)


def test_a_full_backlog_is_a_timeout_too(server):
    tmux = pp.Tmux(server.socket, timeout=0.002)
    with server.stalled():
        assert {tmux.prove("%0").status for _ in range(200)} == {"unavailable"}
    assert pp.Tmux(server.socket).prove("%0").status == "live"


def test_no_socket_is_no_server_and_none_is_started(idle, connect):
    tmux = connect(idle)
    assert verdict(tmux.prove("%0")) == ("unavailable", "no_server")
    assert tmux.find(no_server_ok=True) == ()
    for look in (tmux.find, tmux.snapshot):
        with pytest.raises(pp.ProofUnavailable) as raised:
            look()
        assert raised.value.proof.reason == "no_server"
    assert list(idle.folder.iterdir()) == []


def test_a_server_with_no_sessions_has_an_empty_snapshot(server, tmux):
    pin = tmux.pin("%0")
    server("set-option", "-s", "exit-empty", "off")
    server("kill-session", "-t", "main")
    assert list(tmux.snapshot()) == []
    assert tmux.prove(pin) == pp.Gone("absent")


@pytest.mark.parametrize("hook", ["display-message -p '%5 5 $0 @0  open'", "kill-window -t @99"])
def test_hooks_that_print_or_fail_change_no_result(server, tmux, hook):
    pin = tmux.pin(server.window())
    for name in ("list-panes", "kill-pane", "set-option"):
        server("set-hook", "-g", f"after-{name}", hook)
    assert [pane.id for pane in tmux.snapshot()] == ["%0", "%1"]
    assert tmux.kill(tmux.claim(pin, "team"), reap=False).status == "killed"
    assert tmux.prove(pin).reason == "absent"


def test_a_hook_that_blocks_gives_unavailable_or_the_right_result(server, connect):
    for name in ("list-panes", "display-message"):
        server("set-hook", "-g", f"after-{name}", "wait-for never")
    assert connect(server).prove("%0").status == "live"
    with pytest.raises(pp.ProofUnavailable, match="timeout"):
        connect(server, timeout=0.3).snapshot()


def test_looking_leaves_no_trace(server, tmux, transport):
    for hook in ("client-attached", "client-detached", "client-session-changed"):
        server("set-hook", "-g", hook, "set-option -g @fired yes")
    options, before = server("show-options", "-g"), rig.descriptors()
    for _ in range(500 if transport == "socket" else 50):
        assert tmux.prove("%0").status == "live"
        assert len(tmux.snapshot()) == 1
    assert (server("list-clients"), server("show-options", "-g")) == ("", options)
    assert rig.descriptors() == before


def test_threads_and_forked_children_share_a_tmux(server, tmux):
    pin = tmux.pin("%0")
    with ThreadPoolExecutor(8) as pool:
        assert {proof.status for proof in pool.map(tmux.prove, [pin] * 100)} == {"live"}
    code = """
        import os
        tmux = pp.Tmux(sys.argv[1]); pin = tmux.pin("%0")
        child = os.fork()
        print(tmux.prove(pin).status, flush=True)
        if child: os.wait()
    """
    assert rig.output(rig.script(code, server.socket)).count("live") == 2
    assert pickle.loads(pickle.dumps(tmux)).prove(pin).status == "live"


def test_a_wait_releases_the_gil_and_survives_signals(server, transport):
    code = """
        import os, signal, threading
        ticks = []
        signal.signal(signal.SIGALRM, lambda *_: ticks.append(1))
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        def resume():
            while len(ticks) < 50: pass
            os.kill(int(sys.argv[3]), signal.SIGCONT)
        threading.Thread(target=resume).start()
        print(pp.Tmux(sys.argv[1], transport=sys.argv[2], timeout=60).prove("%0").status)
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    with server.stalled():
        assert rig.output(rig.script(code, server.socket, transport, server.pid)) == "live\n"


def test_ctrl_c_interrupts_a_wait(server, connect):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    tmux = connect(server, timeout=600)

    def wait():
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        tmux.prove("%0")

    with server.stalled(), pytest.raises(KeyboardInterrupt):
        wait()
    signal.signal(signal.SIGINT, before)


def test_the_socket_is_found_as_tmux_finds_it(server, idle, monkeypatch):
    folder = idle.folder / f"tmux-{os.getuid()}"
    assert pp.Tmux().socket_path == str(folder / "default")
    subprocess.run(["tmux", "-f", os.devnull, "-L", "named", "new", "-d", *rig.SLEEP], check=True)
    monkeypatch.setenv("TMUX", f"{server.socket},{server.pid},0")
    assert pp.require_live("%0").pid == server.pid_of("%0")
    assert pp.Tmux(socket_name="named").prove("%0").status == "live"
    folder.chmod(0o777)
    assert pp.Tmux(socket_name="named").prove("%0").reason == "denied"
