"""Relays, socket activation, blank machine ids, and what newer versions of tmux say."""

import errno
import os
import socket
import subprocess

import pytest

import impostor
import paneproof as pp
import rig
from rig import runs, until


def kinds(events):
    return [event.kind for event in events]


def test_a_restarted_relay_is_an_outage(server):
    with rig.relayed(server) as path:
        watcher = pp.Tmux(path).watch()
        assert kinds(watcher.sync()) == ["appeared"]
    with rig.relayed(server), watcher:
        assert kinds(watcher.sync()) == ["unavailable", "restored"]
        assert pp.Tmux(path).prove(watcher.snapshot["%0"]).status == "live"


def test_a_hidden_servers_successor_does_not_prove_its_end(server):
    with rig.relayed(server) as path:
        watcher = pp.Tmux(path).watch()
        watcher.sync()
        server.restart()
        with watcher:
            assert kinds(watcher.sync()) == ["unavailable", "restored", "appeared"]


def test_a_teardown_through_a_relay_keeps_its_debt(server, tmp_path):
    pane, ledger = server.started(*rig.IGNORES_HUP), pp.Ledger(tmp_path / "ledger")
    with rig.relayed(server) as path:
        tmux = pp.Tmux(path)
        pin = tmux.pin(pane)
        with pytest.raises(pp.ProofUnavailable, match="processes_hidden"):
            tmux.processes(pin)
        with pytest.raises(pp.Refused):
            tmux.respawn(pin, rig.SLEEP, reap=True)
        for status, report in (
            ("killed", tmux.teardown([pin], ledger=ledger)),
            ("already_gone", ledger.replay()),
        ):
            assert (report, report.ok) == ((pp.Outcome(pin, status, "processes_hidden"),), False)
        assert [debt.reason for debt in ledger] == ["processes_hidden"]
        assert tmux.kill(tmux.pin(server.window()), reap=False).ok
    assert runs(pin.pid)


def test_a_relay_that_has_the_servers_pid_is_not_taken_for_it(server, isolated):
    code = """
        import pathlib, types, rig
        pathlib.Path("/proc/sys/kernel/ns_last_pid").write_text(str(int(sys.argv[2]) - 1))
        folder = pathlib.Path(sys.argv[1])
        with rig.relayed(types.SimpleNamespace(folder=folder, socket=folder / "socket")) as path:
            assert rig.runs(int(sys.argv[2]))
            pin = pp.Tmux(path).pin("%0")
        print(pp.prove(pin).status)
    """
    assert rig.output(isolated(code, server.folder, server.pid)) == "unavailable\n"


def test_hosts_without_a_machine_id_are_not_taken_for_one_host(server, tmp_path):
    if (enter := rig.unshare("--mount")) is None or not os.path.exists("/etc/machine-id"):
        pytest.skip("needs a mount namespace, and a machine id to cover")
    (tmp_path / "boot").write_text("another boot\n")
    code = """
        import subprocess, rig
        subprocess.run(["mount", "--bind", "/dev/null", "/etc/machine-id"], check=True)
        pin = pp.Tmux(sys.argv[1]).pin("%0")
        boot_id = "/proc/sys/kernel/random/boot_id"
        subprocess.run(["mount", "--bind", sys.argv[2], boot_id], check=True)
        print(rig.output(rig.script("print(pp.prove(sys.argv[1]).status)", pin)).strip())
    """
    said = rig.output([*enter, *rig.script(code, server.socket, tmp_path / "boot")])
    assert said == "unavailable\n"


def test_a_server_that_did_not_open_its_own_socket_is_visible(server):
    """As under socket activation, where the kernel names whoever called `listen`."""
    if not rig.has_unique_ids():
        pytest.skip("needs a recent Linux, to borrow the server's descriptor")
    libc = rig.ctypes.CDLL(None, use_errno=True)
    handle = libc.syscall(434, server.pid, 0)
    pin = pp.Tmux(server.socket).pin(server.started(*rig.IGNORES_HUP))
    for entry in rig.psutil.Process(server.pid).net_connections("unix"):
        if entry.laddr == server.socket:
            if (borrowed := libc.syscall(438, handle, entry.fd, 0)) < 0:
                if rig.ctypes.get_errno() == errno.EBADF:
                    continue  # A connection that has just closed.
                pytest.skip("this user may not borrow a descriptor")
            with socket.socket(fileno=borrowed) as listener:
                if listener.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                    listener.listen()
    os.close(handle)
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(server.socket)
        assert client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED) == os.getpid()
    assert pp.Tmux(server.socket).pin(pin.pane_id) == pin
    assert pp.Tmux(server.socket).kill(pin).ok
    assert not runs(pin.pid)


@pytest.mark.parametrize("tag", [b"", b"1:%1:6:team"])
def test_a_dead_pane_without_a_pid_is_dead_as_on_tmux_3_8(idle, tag):
    dead, server = b"%1  $0 @1 " + tag + b" 7/", b"tmux next-3.8 1 1 done"

    def answer(request):
        texts = (
            (b"%0 5 $0 @0  open", dead, server)
            if b"list-pane" in request
            else (server, dead, b"end")
        )
        return [impostor.printed(impostor.frames(request, *texts)) + impostor.EXIT]

    with impostor.serving(idle.socket, answer):
        tmux = pp.Tmux(idle.socket)
        assert [(pane.dead, pane.exit_status) for pane in tmux.snapshot()] == [
            (False, None),
            (True, 7),
        ]
        assert tmux.prove(pp.Pin("%1", 6)).reason == "dead"
        assert tmux.prove(pp.Pin("%1", 9)).reason == ("identity_changed" if tag else "dead")


@pytest.mark.parametrize(
    "line",
    [
        "set-option destroy-unattached on",
        "set -g after-resize-pane kill-server",
        "set-hook -g pane-exited kill-server",
        "set -p @paneproof-owner x",
        "swap-pane -d",
    ],
)
def test_command_refuses_what_would_kill_or_reach_other_panes(server, tmux, line):
    with pytest.raises(pp.Refused):
        tmux.command(server.window(), *line.split())
    assert list(server.panes()) == ["%0", "%1"]


def test_command_lists_clients_and_moves_between_windows(server, tmux):
    pane = server.window()
    with subprocess.Popen(["tmux", "-C", "-S", server.socket, "attach"], stdin=-1, stdout=-1):
        until(lambda: tmux.command(pane, "list-clients", "-F", "#S") == "main\n")
    for name, current in (("next-window", pane), ("last-window", "%0"), ("previous-window", pane)):
        tmux.command(pane, name)
        assert server.show("main:", "#D") == current
