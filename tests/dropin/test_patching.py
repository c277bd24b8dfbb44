"""How the drop-in gets into a program, and what it leaves alone."""

import asyncio
import contextlib
import os
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE, check_output
from unittest import mock

import libtmux
import pytest
from judging import forks, installed, on_a_loop

import rig
from paneproof import dropin


@pytest.fixture
def is_installed():
    with installed():
        yield


def test_each_way_in_runs_a_plain_command_without_a_fork(server, monkeypatch):
    monkeypatch.setenv("TMUX", f"{server.socket},1,0")
    command, spelled = ["tmux", "display", "-p", "#D"], {"shell": False, "bufsize": -1}
    with forks(True):
        assert dropin.check_output(["echo", "forked"], text=True) == "forked\n"
        assert subprocess.check_output(command) == b"%0\n"
    with forks(False):
        assert dropin.check_output(command, close_fds=True, **spelled) == b"%0\n"
        assert dropin.check_call(command, stdout=subprocess.DEVNULL, timeout=30) == 0
        given = asyncio.run(on_a_loop(dropin.create_subprocess_exec, command, stdout=PIPE))
        assert given == (b"%0\n", None, 0)


def test_a_command_that_did_not_fork_has_the_pid_of_no_process(server):
    def finished():
        child = dropin.Popen(["tmux", "-S", server.socket, "has"])
        child.wait()
        return child

    with forks(False):
        child = finished()
    for send in os.kill, os.killpg:
        with pytest.raises(ProcessLookupError):
            send(child.pid, 0)


@pytest.mark.usefixtures("is_installed")
def test_install_reaches_earlier_imports_and_libtmux(server):
    command = ["tmux", "-S", server.socket, "display", "-p", "#D"]
    with forks(False):
        assert check_output(command) == b"%0\n"
        given = asyncio.run(on_a_loop(asyncio.create_subprocess_exec, command, stdout=PIPE))
        assert given == (b"%0\n", None, 0)
    assert libtmux.Server(socket_path=server.socket).panes
    with forks(False):
        assert [it.pane_id for it in libtmux.Server(socket_path=server.socket).panes] == ["%0"]
    dropin.uninstall()
    with forks(True):
        check_output(command)


@pytest.mark.usefixtures("is_installed")
def test_libtmux_works_once_it_is_installed_and_is_never_imported_for_that(server):
    ours = libtmux.Server(socket_path=server.socket)
    pane = ours.sessions[0].new_window(window_shell="cat").panes[0]
    pane.send_keys("hello")
    rig.until(lambda: pane.capture_pane() == ["hello"] * 2)
    assert not ours.has_session("other")
    code = "from paneproof import dropin; import sys; print('libtmux' in sys.modules)"
    assert rig.output([sys.executable, "-c", code]) == "False\n"


@pytest.mark.parametrize("name", ["run", "check_call", "call", "Popen"])
@pytest.mark.parametrize("module", [subprocess, dropin])
@pytest.mark.usefixtures("is_installed")
def test_a_mock_gets_the_call_and_the_server_does_not(server, module, name):
    command = ["tmux", "-S", server.socket, "kill-session"]
    with mock.patch.object(module, name, autospec=True) as fake:
        with contextlib.suppress(subprocess.CalledProcessError):
            getattr(dropin, "check_call" if name == "call" else name)(command)
        assert fake.call_args.args[0] == command
    with mock.patch.object(module, "Popen", side_effect=KeyError), pytest.raises(KeyError):
        dropin.check_output(command)
    with mock.patch("libtmux.server.tmux_cmd") as fake:
        libtmux.Server(socket_path=server.socket).cmd("kill-session")
    assert (fake.call_count, list(server.panes())) == (1, ["%0"])


@pytest.mark.usefixtures("is_installed")
def test_a_mock_of_a_method_gets_the_call(server):
    with mock.patch.object(subprocess.Popen, "communicate", return_value=(b"mocked", None)):
        assert check_output(["tmux", "-S", server.socket, "has"]) == b"mocked"


def test_a_whole_program_runs_as_python_would_run_it(server, tmp_path):
    (tmp_path / "beside.py").write_text("")
    (tmp_path / "program.py").write_text(
        "import asyncio, beside, resource, subprocess, sys\n"
        "async def main(): await (await asyncio.create_subprocess_exec(*sys.argv[1:])).wait()\n"
        "print(__name__, sys.argv, sys.path[0], flush=True)\n"
        "subprocess.run(sys.argv[1:])\n"
        "print(resource.getrusage(-1).ru_minflt > 0, file=sys.stderr)\n"
        "asyncio.run(main())\n"
        "1 / 0"
    )
    for words in [tmp_path / "program.py"], ["-m", "program"]:
        words += ["tmux", "-S", server.socket, "ls", "-F#S"]
        real, ours = (
            subprocess.run([sys.executable, *it, *words], capture_output=True, cwd=tmp_path)
            for it in ([], ["-m", "paneproof.dropin"])
        )
        assert (ours.returncode, ours.stdout) == (real.returncode, real.stdout)
        assert ours.stderr == real.stderr.replace(b"True", b"False")


def test_importing_it_patches_nothing_and_loads_little():
    code = """import subprocess, sys
before, methods = set(sys.modules), dict(vars(subprocess.Popen))
from paneproof.dropin import *
assert (dict(vars(subprocess.Popen)), PIPE) == (methods, subprocess.PIPE)
print(*set(sys.modules) - before)"""
    loaded = rig.output([sys.executable, "-c", code]).split()
    assert len(loaded) < 14, loaded
    assert {"attrs", "asyncio", "paneproof._native"}.isdisjoint(loaded)


def test_pytest_runs_under_the_drop_in_with_warnings_as_errors(tmp_path):
    """pytest warns if a plugin's package is already imported. Only a wheel lists that package."""
    (record := tmp_path / "wheel-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: wheel\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[pytest11]\npaneproof = _paneproof_entry.plugin\n")
    (record / "RECORD").write_text("paneproof/__init__.py,,\n")
    (tmp_path / "paneproof").symlink_to(Path(dropin.__file__).parent)
    (tmp_path / "test_it.py").write_text("def test_it(): pass")
    command = [sys.executable, "-m", "paneproof.dropin", "-m", "pytest", "-Werror", "test_it.py"]
    assert "1 passed" in rig.output(command, cwd=tmp_path)


def test_inherited_streams_are_the_callers_own(server):
    code = "from paneproof import dropin; sys.exit(dropin.call(['tmux', '-S', *sys.argv[1:]]))"
    words = server.socket, "load-buffer", "-", ";", "show-buffer", ";", "has", "-t", "x"
    done = subprocess.run(rig.script(code, *words), input=b"in", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (1, b"in", b"can't find session: x\n")
