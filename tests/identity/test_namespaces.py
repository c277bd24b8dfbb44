"""Pid reuse, hidden servers and reboots, in real namespaces."""

import subprocess

import pytest

import paneproof as pp
import rig


def test_a_pin_from_a_twin_namespace_is_never_live(idle, isolated, transport):
    code = """
        import os, rig
        server = rig.Server(start=False); server.close()
        server.socket = sys.argv[1]
        server.start()
        tmux = pp.Tmux(server.socket, transport=sys.argv[2])
        print(tmux.pin("%0"))
        for old in sys.argv[3:]:
            assert tmux.prove(old).status != "live"
            try:
                assert tmux.kill(old).status == "already_gone"
            except pp.ProofUnavailable:
                pass
            assert rig.runs(server.pid_of("%0"))
    """
    first = rig.output(isolated(code, idle.socket, transport)).strip()
    second = rig.output(isolated(code, idle.socket, transport, first))
    assert pp.Pin.parse(first).pid == pp.Pin.parse(second).pid


def test_a_newcomer_with_the_same_pid_in_the_same_pane_is_spared(isolated, transport):
    code = """
        import rig
        with rig.Server() as server:
            tmux = pp.Tmux(server.socket, transport=sys.argv[1])
            # A process's first respawn runs a trial of the pane's parent, which would take the pid.
            pp.Tmux(server.socket).respawn(server.window(), rig.SLEEP)
            pane, finish = server.dead()
            pin, snapshot = tmux.pin(pane), tmux.snapshot()
            rig.wait_for_clock_tick()
            finish()
            rig.reuse_pid(pin.pid, server)
            assert pp.Tmux(server.socket).respawn(pane, rig.SLEEP).pid == pin.pid
            for old in (pin, snapshot[pane]):
                print(tmux.prove(old).reason, tmux.teardown([old], reap=False)[0].status)
            assert rig.runs(pin.pid)
    """
    assert rig.output(isolated(code, transport)) == "identity_changed refused\n" * 2


def test_a_dead_panes_stale_pid_finds_no_members(isolated, transport):
    code = """
        import os, rig
        with rig.Server() as server:
            tmux = pp.Tmux(server.socket, transport=sys.argv[1])
            dead = tmux.spawn(rig.SLEEP, remain_on_exit=True)
            os.kill(dead.pid, 9)
            rig.reuse_pid(dead.pid, server)
            heir = pp.Tmux(server.socket).spawn(rig.SLEEP)
            assert heir.pid == dead.pid
            print(tmux.prove(dead.pane_id).reason, tmux.kill(dead.pane_id).status)
            print(tmux.kill(dead).status, tmux.prove(heir).status)
    """
    assert rig.output(isolated(code, transport)) == "dead already_gone\nalready_gone live\n"


def test_a_pid_that_is_reused_before_the_kill_gets_no_signal(isolated):
    code = """
        import contextlib, signal, subprocess, threading, rig
        with rig.Server() as server:
            pane, pids = server.family(
                "{} 'exec sleep 600' &", rig.STUBBORN,
                then="trap '' TERM; while :; do wait; done",
            )
            meek, newcomers = min(pids), []

            def reuse_the_pid_and_end_the_grace():
                try:
                    rig.reuse_pid(meek, server)
                    newcomers.append(subprocess.Popen(rig.SLEEP))
                finally:
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

            signal.signal(signal.SIGINT, signal.default_int_handler)
            threading.Thread(target=reuse_the_pid_and_end_the_grace).start()
            with contextlib.suppress(KeyboardInterrupt):
                pp.Tmux(server.socket).kill(pane, grace=600)
            assert newcomers[0].pid == meek
            print(newcomers[0].poll(), rig.runs(max(pids)))
    """
    assert rig.output(isolated(code)) == "None False\n"


def test_a_caller_without_a_session_is_listed_and_can_reap(isolated):
    code = """
        import os, rig
        from paneproof._native import process_table
        assert os.getsid(0) == 0
        with rig.Server() as server:
            pane, (child,) = server.family("setsid " + rig.STUBBORN)
            for whole in (True, False):
                pids = [row[0] for row in process_table(whole)]
                print(os.getpid() in pids, child in pids)
            print(pp.Tmux(server.socket).kill(pane, grace=0.1).status, rig.runs(child))
    """
    assert rig.output(isolated(code)) == "True True\nFalse True\nkilled False\n"


def test_a_hidden_server_is_proven_but_nothing_is_signalled(server, isolated, tmux, transport):
    pane, (child,) = server.family(rig.STUBBORN)
    code = """
        tmux = pp.Tmux(sys.argv[1], transport=sys.argv[2])
        print(tmux.prove(sys.argv[3]).status, tmux.kill(sys.argv[3]).status, tmux.pin("%0"))
    """
    said = rig.output(isolated(code, server.socket, transport, tmux.pin(pane))).split()
    assert said[:2] == ["live", "killed"]
    assert rig.runs(child)
    assert tmux.prove(said[2]).status == "live"
    server.restart()
    assert tmux.prove(said[2]).reason == "other_server"


def test_a_child_in_another_namespace_is_reported_and_not_signalled(server, isolated):
    enter = " ".join(rig.unshare("--pid", "--fork"))
    pane = server.window("sh", "-c", f"{enter} setsid sleep 600 & exec sleep 600")

    def inner():
        found = rig.psutil.Process(server.pid_of(pane)).children(recursive=True)
        return [process.pid for process in found if process.name() == "sleep"]

    (pid,) = rig.until(inner)
    server.track(pid)
    assert pp.Tmux(server.socket).kill(pane, grace=0.1).survivors == (pid,)


@pytest.mark.parametrize(("host", "reason"), [("", "server_exited"), ("other", "other_server")])
def test_only_an_earlier_boot_of_this_host_is_gone(server, tmp_path, host, reason):
    enter = rig.unshare("--mount", "--uts")
    if enter is None:
        pytest.skip("this machine forbids a new mount namespace")
    machine_id = rig.read(rig.Path("/etc/machine-id")).strip()
    if machine_id in (b"", b"uninitialized"):
        pytest.skip("needs a machine id, which many container images lack")
    pin = pp.Tmux(server.socket).pin("%0")
    ledger = pp.Ledger(tmp_path / "ledger")
    ledger.record(pin)
    (tmp_path / "boot").write_text("another boot\n")
    code = """
        import socket, subprocess
        boot_id = "/proc/sys/kernel/random/boot_id"
        subprocess.run(["mount", "--bind", sys.argv[1] + "/boot", boot_id], check=True)
        if sys.argv[2]:
            socket.sethostname(sys.argv[2])
        print(pp.Ledger(sys.argv[1] + "/ledger").replay()[0].reason)
    """
    done = subprocess.run(
        [*enter, *rig.script(code, tmp_path, host)], capture_output=True, text=True
    )
    assert done.stdout == reason + "\n", done.stderr
    assert len(list(ledger)) == bool(host)
    assert rig.runs(pin.pid)
