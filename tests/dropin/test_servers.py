"""The drop-in against servers that are missing, stalled, exiting or of another version."""

import concurrent.futures
import contextlib
import os
import shutil
import socket
import struct
import subprocess

import pytest
from judging import forks

import rig
from paneproof import dropin
from paneproof._native import TmuxRun


def test_it_hits_the_server_that_a_fork_would(server, idle, tmp_path, monkeypatch):
    idle.start()
    (wrapper := tmp_path / "tmux").write_text(
        f'#!/bin/sh\nexec {shutil.which("tmux")} -S {idle.socket} "$@"'
    )
    wrapper.chmod(0o755)
    command, expected = ["tmux", "display", "-p", "#{pid}"], f"{idle.pid}\n".encode()
    monkeypatch.setenv("TMUX", f"{server.socket},1,0")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path), prepend=":")
        assert dropin.check_output(command) == expected
    os.putenv("TMUX", f"{idle.socket},1,0")
    assert dropin.check_output(command) == expected


def test_a_missing_server_is_the_binarys_to_report_or_start(idle):
    command = ["tmux", "-f", os.devnull, "-S", idle.socket]
    real = subprocess.run([*command, "ls"], capture_output=True)
    assert vars(dropin.run([*command, "ls"], capture_output=True)) == vars(real)
    assert dropin.call([*command, "new-session", "-d", *rig.SLEEP]) == 0
    assert list(idle.panes()) == ["%0"]


def test_a_server_has_exited_by_the_time_that_its_last_session_is_killed(idle):
    command = ["tmux", "-S", idle.socket]
    for _ in range(10):
        idle.start()
        with forks(False):
            dropin.check_call([*command, "kill-session"])
        assert not rig.runs(idle.pid)


def test_a_server_that_another_client_keeps_alive_causes_no_timeout(server):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(server.socket)
        run = TmuxRun.prepare([b"-S", server.socket.encode(), b"kill-session"], None, None, None)
        run.start(b"", None, None, False)
        rig.until(lambda: run.advance(0, False) and not run.awaited_connection())
        assert run.advance(0, True) == (True, 0)
        assert rig.runs(server.pid)


def test_a_command_to_a_stalled_server_runs_at_most_once(server):
    with server.stalled(), forks(False), pytest.raises(subprocess.TimeoutExpired):
        dropin.run(["tmux", "-S", server.socket, "set", "-ga", "@a", "x"], timeout=0.1)
    assert server.show("%0", "#{@a}") in ("", "x")


def test_a_server_of_another_protocol_version_is_left_to_the_binary(tmp_path):
    """No tmux that can be had speaks one, so a socket gives the answer that such a server would."""
    other_version = struct.pack("=IIII", 12, 16, 9, 2**32 - 1)
    command = ["tmux", "-S", str(tmp_path / "socket"), "list-sessions"]
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(command[2])
        listener.listen()
        listener.settimeout(30)

        def answer():
            with listener.accept()[0] as client, contextlib.suppress(OSError):
                client.sendall(other_version)
                while client.recv(1 << 16):
                    pass

        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            answers = [pool.submit(answer) for _ in range(3)]
            real, ours = (it.run(command, capture_output=True) for it in (subprocess, dropin))
    assert [it.result() for it in answers] == [None] * 3
    for done in real, ours:
        assert (done.returncode, done.stderr[:25]) == (1, b"protocol version mismatch")
