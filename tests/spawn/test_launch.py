"""A spawned program starts as it would under `subprocess`, and people are left alone."""

import ast
import contextlib
import functools
import itertools
import os
import signal
import subprocess
import sys

import hypothesis
import psutil
import pytest
from hypothesis import strategies

import paneproof as pp
import rig
from rig import SLEEP, runs, until

# It reads the kernel's own record, since Python changes its locale and some signals as it starts.
SELF_PORTRAIT = """
import os, sys
status = [line for line in open("/proc/self/status") if line.startswith(("Umask", "SigBlk"))]
variables = open("/proc/self/environ", "rb").read().split(b"\\0")[:-1]
words = open("/proc/self/cmdline", "rb").read().split(b"\\0")[5:]
facts = words, sorted(variables), os.getcwd(), status, len(os.listdir("/proc/self/fd"))
open(sys.argv[1] + ".new", "w").write(repr(facts))
os.rename(sys.argv[1] + ".new", sys.argv[1])
"""
OURS = b"TMUX=", b"TMUX_PANE=", b"TERM=", b"TERM_PROGRAM", b"SHELL=", b"PANEPROOF_OCCUPANT="
TEXT = strategies.binary(max_size=12) | strategies.sampled_from([b"$x;", b"#{a}\n", b"'\\\x81\""])
TEXT = TEXT.map(lambda text: text.replace(b"\0", b""))
SPECIAL = (
    b"A IFS UID SHELLOPTS _ SHLVL PWD OLDPWD PS1 OPTIND -i BASH_FUNC_f%% PANEPROOF_GO1".split()
)
NAME = strategies.sampled_from(SPECIAL) | TEXT.filter(lambda name: name and b"=" not in name)


def portrait(folder, start, words, env):
    if sys.platform != "linux":
        pytest.skip("reads /proc")
    file = folder / "portrait"
    start([sys.executable, "-IS", "-c", SELF_PORTRAIT, file, *words], env=env, cwd=folder)
    facts = ast.literal_eval(until(lambda: rig.read(file)).decode())
    file.unlink()
    return facts


def assert_alike(server, tmux, words, env):
    env = {b"PATH": os.environb[b"PATH"]} | env
    expected = portrait(server.folder, subprocess.run, words, env)
    for is_cleared, log in itertools.product((True, False), (None, server.folder / "log")):
        spawn = functools.partial(tmux.spawn, clear_env=is_cleared, log=log)

        found = list(portrait(server.folder, spawn, words, env))
        assert not [
            pair for pair in found[1] if pair.startswith(b"PANEPROOF_G") and pair not in expected[1]
        ]
        is_kept = (
            (lambda pair: not pair.startswith(OURS))
            if is_cleared
            else set(expected[1]).__contains__
        )
        found[1] = [*filter(is_kept, found[1])]
        assert tuple(found) == expected


@hypothesis.settings(max_examples=20, phases=[hypothesis.Phase.generate])
@hypothesis.given(words=strategies.lists(TEXT, max_size=4), env=strategies.dictionaries(NAME, TEXT))
def test_arguments_and_variables_arrive_exactly(server, tmux, words, env):
    assert_alike(server, tmux, words, env)


def test_the_largest_arguments_and_variables_arrive(server, tmux):
    most = (128 << 10) - 1
    env = {b"A": b"a" * (most - 2), b"odd name": b"b" * (most - 9), b"C": b"\n" * 100_000}
    assert_alike(server, tmux, [b"x" * most, b"'" * 25_000], env)
    assert_alike(server, tmux, [b"%d" % number for number in range(12_000)], {})
    for too_much in ({"A": "a" * 140_000}, {f"A{n}": "a" * 100_000 for n in range(100)}):
        with pytest.raises(pp.InvalidInput, match="past the limit"):
            tmux.spawn(SLEEP, env=too_much)


@pytest.mark.parametrize("name", ["-agent", "a=b"])
def test_a_program_may_have_any_name(server, tmux, name):
    os.symlink(sys.executable, server.folder / name)
    argv = [name, "-c", "input()"]
    pin = tmux.spawn(argv, env={"PATH": str(server.folder), "odd name": "1"})
    assert psutil.Process(pin.pid).cmdline() == argv


def test_a_server_inherits_nothing_from_its_starter(idle):
    code = """
        import fcntl, os, signal
        os.chdir(sys.argv[2])
        lock = os.open("lock", os.O_CREAT | os.O_RDWR)
        os.set_inheritable(lock, True)
        fcntl.flock(lock, fcntl.LOCK_EX)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        pp.Tmux(sys.argv[1], config_file=os.devnull).spawn(["sleep", "600"], session="main")
    """
    rig.output(rig.script(code, idle.socket, idle.folder))
    process = psutil.Process(int(idle.show("%0", "#{pid}")))
    assert (process.cwd(), process.open_files()) == ("/", [])
    if sys.platform == "linux":
        status = rig.Path(f"/proc/{idle.pid_of(idle.window())}/status")
        until(lambda: "sleep" in status.read_text())
        masks = dict(line.split(":") for line in status.read_text().splitlines() if "Sig" in line)
        assert (int(masks["SigBlk"], 16), int(masks["SigIgn"], 16) & 1 << signal.SIGALRM - 1) == (
            0,
            0,
        )


@contextlib.contextmanager
def person(tmux, pin, size):
    """Attaches from a terminal of this size."""
    with rig.Server() as outer:
        pp.Tmux(outer.socket).spawn(tmux.attach_argv(pin), size=size, env={"TMUX": None})
        until(lambda: tmux.command(pin, "list-clients"))
        yield


def size_of(server, pin):
    return tuple(map(int, server.show(pin.pane_id, "#{window_width} #{window_height}").split()))


@pytest.mark.local
def test_a_size_holds_until_a_person_looks(server, tmux):
    first = tmux.spawn(SLEEP, session="job", size=(150, 50))
    assert size_of(server, tmux.spawn(SLEEP, session="job")) == size_of(server, first) == (150, 50)
    with person(tmux, first, (100, 31)):
        until(lambda: size_of(server, first) == (100, 30))
        second = tmux.spawn(SLEEP, session="job", size=(120, 40))
        assert size_of(server, second) == (120, 40)
        tmux.command(second, "select-window")
        until(lambda: size_of(server, second) == (100, 30))


@pytest.mark.parametrize("session", ["main", "other"])
@pytest.mark.local
def test_somebodys_tiny_terminal_makes_no_tiny_pane(server, tmux, session):
    with person(tmux, "%0", (3, 2)):
        assert size_of(server, tmux.spawn(SLEEP, session=session)) == (80, 24)


@pytest.mark.parametrize("reap", [False, True])
@pytest.mark.parametrize("zoomed", ["0", "1"])
def test_a_zoom_outlasts_a_split_and_a_kill(server, tmux, reap, zoomed):
    server.split("%0")
    if zoomed == "1":
        server("resize-pane", "-Z", "-t", "%0")
    pin = tmux.spawn(SLEEP, split="%1")
    assert server.show("main:", "#D #{window_zoomed_flag}") == f"%0 {zoomed}"
    assert tmux.kill(pin, reap=reap) == pp.Outcome(pin, "killed")
    assert server.show("main:", "#D #{window_zoomed_flag}") == f"%0 {zoomed}"


@pytest.mark.parametrize("first", ["", "run-shell true ;"], ids=["at once", "within its reply"])
def test_a_server_that_dies_during_a_spawn_is_reported(server, tmux, first):
    server("set-hook", "-g", "after-new-window", f"{first} run-shell 'kill -9 {server.pid}'")
    with pytest.raises(pp.CommandFailed, match="server ended"):
        tmux.spawn(SLEEP, session="main")
    assert (runs(server.pid), server.panes()) == (False, {})


def test_find_takes_fields_and_no_server_can_mean_no_panes(idle, tmux, connect):
    (pane,) = tmux.find(session="main", fields={"name": "#S"})
    assert pane.fields == {"name": "main"}
    empty = connect(idle).snapshot(no_server_ok=True)
    assert (list(empty), "%0" in empty, empty.prove("%0").reason) == ([], False, "no_server")
