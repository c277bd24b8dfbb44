"""`dropin` and `unguarded`, judged by the tmux binary on a twin server."""

import concurrent.futures
import contextlib
import os
import re
import socket
import struct
import subprocess
import sys

import libtmux
import pytest

import rig
from paneproof import dropin

STATE = "#S #I #P #D #{pane_width}x#{pane_height} #{pane_in_mode} #{@x} #{buffer_sample}"
UNSTEADY = re.compile(
    rb"\(created .*?\)|/tmp/pp\w+|\d+ bytes|/dev/pts/\d+|tmux: (unknown )?option.*\n"
)
"""Also what the binary of 3.2 adds to the server's complaint about a flag."""
CASES = [
    ["display-message", "-p", "é\tb #{pane_current_path}"],
    ["neww", "-dP", "-n", "a;", "-c", "sub", ";", "lsw", "-F", "#W #{pane_start_path}"],
    ["set", "@x", "1;", "show", "-v", "@x", ";", "nonsense"],
    ["show", "-v", "@missing", ";", "display", "-p", "never"],
    ["my-alias"],
    ["load-buffer", "-", ";", "save-buffer", "-", ";", "save-buffer", "-a", "saved"],
    ["load-buffer", "missing"],
    ["set-buffer", "x", ";", "save-buffer", "sub"],
    ["source-file", "script", ";", "source-file", "-"],
    ["run-shell", "exit 3"],
    ["if-shell", "true", "display -p yes"],
    ["display", "-p", "x" * 17_000],
    ["-u", "-2", "--", "display", "-p", "é"],
    ["-V"],
    ["-Z"],
]


@pytest.fixture
def twins():
    with rig.Server() as one, rig.Server() as other:
        for server in one, other:
            (server.folder / "sub").mkdir()
            (server.folder / "script").write_text("set @x sourced\nshow -v @x\n")
            server("set", "-g", "default-command", "exec sleep 600")
            server("set", "-g", "automatic-rename", "off", ";", "rename-window", "first")
            server("set", "-s", "command-alias[99]", "my-alias=display -p aliased")
        yield one, other


def outcome(run, server, words, **options):
    command = ["tmux", "-S", "socket", *words]
    done = run(command, cwd=server.folder, capture_output=True, timeout=30, **options)
    state = server("list-panes", "-aF", STATE, check=False), rig.read(server.folder / "saved")
    return done.returncode, *(UNSTEADY.sub(b"", it) for it in (done.stdout, done.stderr)), state


def compare(twins, words, **options):
    options.setdefault("input", b"display -p given\n" + b"#" * 40_000)
    real = outcome(subprocess.run, twins[0], words, **options)
    assert outcome(dropin.run, twins[1], words, **options) == real, words


@pytest.mark.parametrize("env", [{"LANG": "C"}, {"LC_ALL": "C.UTF-8"}, {"TMUX": "x,1,0"}])
def test_lists_aliases_files_and_input_give_what_the_binary_gives(twins, env):
    for words in CASES:
        compare(twins, words, env=env | {"PATH": os.environ["PATH"]})


def test_every_command_gives_what_the_binary_gives(twins):
    names = twins[0]("list-commands", "-F", "#{command_list_name}").split()
    # The first two would never end, and the others tell of the server's own process.
    left_out = "wait-for", "kill-server", "show-messages", "show-environment", "server-access"
    for name in (it for it in names if it not in left_out):
        for arguments in (["-t", "%99"], ["-\x01"], ["word"], []):
            for server in twins:
                server("set", "-s", "exit-empty", "off", ";", "new", "-dnx", *rig.SLEEP)
            if name in ("new-window", "split-window", "respawn-pane") and arguments == ["word"]:
                continue
            compare(twins, [name, *arguments], input=b"")
            for server in twins:
                server("kill-session", "-a", check=False)


def test_a_plain_command_does_not_fork_and_others_do(server, monkeypatch):
    assert dropin.check_output(["echo", "forked"], text=True) == "forked\n"
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", "/nowhere")
    monkeypatch.setenv("TMUX", f"{server.socket},1,0")
    assert dropin.check_output(["tmux", "display", "-p", "#D"], text=True) == "%0\n"
    with pytest.raises(subprocess.CalledProcessError):
        dropin.check_call(["tmux", "has-session", "-t", "other"], stderr=dropin.DEVNULL)
    pane = dropin.Server(socket_path=server.socket).cmd("display", "-p", "#D", target="%0")
    assert (pane.stdout, pane.stderr, pane.returncode) == (["%0"], [], 0)
    monkeypatch.setenv("PATH", path)


def test_inherited_streams_are_the_callers_own(server):
    code = "from paneproof import dropin; sys.exit(dropin.call(['tmux', '-S', *sys.argv[1:]]))"
    words = server.socket, "load-buffer", "-", ";", "show-buffer", ";", "has", "-t", "x"
    done = subprocess.run(rig.script(code, *words), input=b"in", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (1, b"in", b"can't find session: x\n")


def test_a_missing_server_is_the_binarys_to_report_or_start(idle):
    command = ["tmux", "-f", os.devnull, "-S", idle.socket]
    real = subprocess.run([*command, "ls"], capture_output=True)
    assert vars(dropin.run([*command, "ls"], capture_output=True)) == vars(real)
    assert dropin.call([*command, "new-session", "-d", *rig.SLEEP]) == 0
    assert list(idle.panes()) == ["%0"]


def test_a_command_to_a_stalled_server_runs_at_most_once(server, tmux):
    with server.stalled():
        with pytest.raises(subprocess.TimeoutExpired):
            dropin.run(["tmux", "-S", server.socket, "set", "-ga", "@a", "x"], timeout=0.1)
        with pytest.raises(subprocess.TimeoutExpired):
            tmux.unguarded("set", "-ga", "@b", "x", timeout=0.1)
    assert {server.show("%0", f"#{{@{name}}}") for name in "ab"} <= {"", "x"}


def test_unguarded_runs_anything(server, tmux):
    done = tmux.unguarded("load-buffer", "-", ";", "show-buffer", ";", "nothing", input="é")
    assert (done.returncode, done.stderr) == (1, "unknown command: nothing\n")
    assert tmux.unguarded("load-buffer", "-", ";", "show-buffer", input="é").stdout == "é"


def test_the_server_is_libtmuxs(server):
    ours = dropin.Server(socket_path=server.socket)
    assert isinstance(ours, libtmux.Server)
    pane = ours.sessions[0].new_window(window_shell="cat").panes[0]
    pane.send_keys("hello")
    rig.until(lambda: pane.capture_pane() == ["hello"] * 2)
    assert not ours.has_session("other")
    code = "from paneproof import dropin; import sys; print('libtmux' in sys.modules)"
    assert rig.output([sys.executable, "-c", code]) == "False\n"


def test_a_full_split_spans_the_window(server, tmux):
    left = tmux.spawn(rig.SLEEP, split="%0", direction="left")
    below = tmux.spawn(rig.SLEEP, split=left, full=True)
    assert server.show(below.pane_id, "#{==:#{pane_width},#{window_width}}") == "1"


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
