"""`attach`, from outside tmux, from another server and from the same one."""

import shlex

import pytest

import rig
from rig import until


@pytest.fixture
def target(server):
    """A pane that shows `hello`, in a session of its own."""
    server("new-session", "-d", "-s", "other", *rig.SLEEP)
    return server.window("sh", "-c", "echo hello; exec sleep 600", session="other")


def attach(target):
    return shlex.join([*rig.PANEPROOF, "attach", target])


def shown_by_clients(server):
    return sorted(server("list-clients", "-F", "#{pane_id}").split())


@pytest.mark.parametrize("environment", ["unset TMUX", "TMUX=/another,1,0", "TMUX={},1,0"])
def test_a_terminal_outside_the_server_attaches(server, target, terminal, environment):
    # The terminal usually gets the name that this dead pane had, which tmux takes for nesting.
    dead, finish = server.dead()
    finish()
    until(lambda: server.show(dead, "#{pane_dead}") == "1")
    line = f"{environment.format(server.socket)}; paneproof attach {target} -S {server.socket}"
    screen = terminal(line)
    until(lambda: "hello" in screen())
    assert shown_by_clients(server) == [target]


@pytest.mark.parametrize("line", ["{}", "env -u TMUX -u TMUX_PANE {} -S $1", "{} </dev/null"])
def test_a_pane_of_the_same_server_switches_only_its_own_terminal(server, target, terminal, line):
    script = f"read go; {line.format(attach(target))}; exec cat"
    pane = server.window("sh", "-c", script, "sh", server.socket)
    server("new-session", "-d", "-s", "bystander", *rig.SLEEP)
    bystander = server.show("bystander:", "#D")
    screen = terminal(f"tmux -S {server.socket} attach -t {pane}")
    until(lambda: shown_by_clients(server) == [pane])
    terminal(f"tmux -S {server.socket} attach -t {bystander}")
    until(lambda: len(shown_by_clients(server)) == 2)
    server("send-keys", "-t", pane, "Enter")
    until(lambda: "hello" in screen())
    assert shown_by_clients(server) == sorted([target, bystander])


def test_a_pane_that_nobody_sees_switches_nobody(server, target, terminal):
    terminal(f"tmux -S {server.socket} attach -t %0")
    until(lambda: shown_by_clients(server) == ["%0"])
    pane = server.window("sh", "-c", f"{attach(target)}; exec cat", session="other")
    until(lambda: "no terminal is showing" in server("capture-pane", "-pJ", "-t", pane))
    assert shown_by_clients(server) == ["%0"]


def test_without_a_terminal_it_prints_the_command_or_says_why_not(server, target, run, on_terminal):
    words = "attach", target, "-S", server.socket
    assert run(*words, "--print") == f"tmux -S {server.socket} attach-session -t {target}"
    assert "needs a terminal" in on_terminal(f"paneproof {shlex.join(words)} </dev/null", status=1)
