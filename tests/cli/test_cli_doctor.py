"""`doctor`: what it finds, when it fails, and that it starts nothing."""

import json
import shlex
import sys

import pytest

import rig


@pytest.fixture
def doctor(cli, tmp_path, monkeypatch):
    """Runs `doctor` with only these shell scripts on PATH. Returns its status and its checks."""

    def doctor(**scripts):
        for name, script in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(tmp_path))
            done = cli("doctor", "--json")
        return done.status, {it["check"]: (it["ok"], it["detail"]) for it in json.loads(done.out)}

    return doctor


def test_no_server_is_no_failure_and_none_is_started(run, idle):
    assert "server\tno\tno_server" in run("doctor")
    assert list(idle.folder.iterdir()) == []


def test_a_server_and_the_kernel_are_described(run, default):
    checks = {row["check"]: row for row in json.loads(run("doctor", "--json"))}
    assert checks["transport"] == {"check": "transport", "ok": True, "detail": "socket"}
    assert checks["unique process ids"]["ok"] == rig.has_unique_ids() or sys.platform != "linux"


@pytest.mark.parametrize(
    ("script", "status", "detail"),
    [
        (None, 1, "not installed"),
        ("exit 127", 1, "does not run"),
        ("echo tmux 3.1c", 1, "tmux 3.1c is too old"),
        ("echo tmux 3.2", 0, "tmux 3.2"),
        ("echo tmux 3.10", 0, "tmux 3.10"),
        ("echo tmux next-3.8", 0, "tmux next-3.8"),
    ],
)
def test_it_fails_without_a_tmux_that_will_do(doctor, script, status, detail):
    found, checks = doctor(**{"tmux": script} if script else {})
    assert (found, checks["binary"][0]) == (status, status == 0)
    assert detail in checks["binary"][1]


def test_with_via_it_checks_the_remote_tmux(cli, tmp_path):
    (remote := tmp_path / "remote").write_text(
        f'#!/bin/sh\nexec {shlex.join(rig.PANEPROOF)} "$@"\n'
    )
    remote.chmod(0o755)
    assert cli("doctor", "--via", "env", "--remote-command", remote).status == 0
    done = cli("doctor", "--via", f"env PATH={tmp_path}", "--remote-command", remote)
    assert (done.status, "tmux is not installed" in done.err) == (1, True)


def test_it_says_which_agents_are_installed_and_runs_none(doctor, tmp_path):
    status, checks = doctor(tmux="echo tmux 3.4", codex=f": >{tmp_path}/ran")
    assert (status, checks["claude"]) == (0, (False, "not found on PATH"))
    assert checks["codex"] == (True, f"installed at {tmp_path}/codex")
    assert not (tmp_path / "ran").exists()
