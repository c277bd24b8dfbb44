"""`Tmux.unguarded`, which runs any command by the drop-in's means."""

import subprocess

import pytest

import rig


def test_a_command_to_a_stalled_server_runs_at_most_once(server, tmux):
    with server.stalled(), pytest.raises(subprocess.TimeoutExpired):
        tmux.unguarded("set", "-ga", "@b", "x", timeout=0.1)
    assert server.show("%0", "#{@b}") in ("", "x")


def test_unguarded_runs_anything(server, tmux):
    done = tmux.unguarded("load-buffer", "-", ";", "show-buffer", ";", "nothing", input="é")
    assert (done.returncode, done.stderr) == (1, "unknown command: nothing\n")
    assert tmux.unguarded("load-buffer", "-", ";", "show-buffer", input="é").stdout == "é"


def test_a_command_that_ran_before_a_bad_usage_is_not_run_again(server, tmux):
    done = tmux.unguarded("if-shell", f"echo ran >> {server.folder}/log", "rename-window")
    assert (done.returncode, rig.read(server.folder / "log")) == (1, b"ran\n")


def test_a_full_split_spans_the_window(server, tmux):
    left = tmux.spawn(rig.SLEEP, split="%0", direction="left")
    below = tmux.spawn(rig.SLEEP, split=left, full=True)
    assert server.show(below.pane_id, "#{==:#{pane_width},#{window_width}}") == "1"
