"""Panes with no open terminal get the same proofs on every tmux, though 3.8 gives them no pid."""

import pytest

import paneproof as pp
import rig
from rig import runs, until

CLOSES_TERMINAL = "sh", "-c", "trap '' HUP; exec sleep 600 <&- >&- 2>&-"


@pytest.fixture(autouse=True)
def remain_on_exit(server):
    server("set-option", "-g", "remain-on-exit", "on")


def respawn(server, pane, *command):
    """Return the newcomer's pid, which is asked for before it can close its terminal."""
    show = "display-message", "-p", "-t", pane, "#{pane_pid}"
    return server.track(int(server("respawn-pane", "-k", "-t", pane, *command, ";", *show)))


def replace_and_exit(server, pane):
    server.collect(respawn(server, pane, "sh", "-c", "exit 3"))
    until(lambda: server.show(pane, "#{pane_dead}") == "1")


def test_an_empty_pane_is_dead_and_can_be_removed(server, tmux):
    empty = server("split-window", "-dPF#D", "-t", "%0", "")
    with rig.relayed(server) as path:
        for client in (tmux, pp.Tmux(path)):
            pane = client.snapshot({"id": "#D"})[empty]
            assert (pane.pid, pane.dead, pane.fields) == (0, True, {"id": empty})
            assert client.prove(empty).reason == "dead"
    assert tmux.prove(pp.Pin(empty, pid=server.pid)).reason == "identity_changed"
    assert tmux.kill(empty).status == "already_gone"
    assert empty not in server.panes()


@pytest.mark.parametrize("origin", ["spawned", "claimed", "beside a spawned one"])
def test_a_strangers_dead_occupant_is_not_the_pinned_one(server, tmux, origin):
    if origin == "claimed":
        pin = tmux.claim(server.window(), "team")
    else:
        earlier, spawned = tmux.pin(server.window()), tmux.spawn(rig.SLEEP)
        pin = spawned if origin == "spawned" else earlier
    replace_and_exit(server, pin.pane_id)
    until(lambda: not runs(pin.pid))
    assert tmux.prove(pin).reason == tmux.snapshot().prove(pin).reason == "identity_changed"
    for act in (tmux.kill, tmux.capture, lambda pin: tmux.respawn(pin, rig.SLEEP)):
        with pytest.raises(pp.IdentityChanged):
            act(pin)
    assert tmux.kill(tmux.prove(pin).pane).status == "already_gone"
    assert pin.pane_id not in server.panes()


@pytest.mark.parametrize("is_claimed", [False, True])
def test_the_guard_spares_a_strangers_dead_pane_while_the_pinned_process_runs(
    server, tmux, is_claimed
):
    pin = tmux.pin(server.started(*rig.IGNORES_HUP))
    pin = tmux.claim(pin, "team") if is_claimed else pin
    # On tmux 3.8 this removes the record of occupants, so that a claim's tag goes stale.
    server("set-option", "-gqu", "pane-created")
    replace_and_exit(server, pin.pane_id)
    with pytest.raises(pp.IdentityChanged):
        tmux.kill(pin, reap=False)
    assert pin.pane_id in server.panes()


def test_an_owner_and_the_users_own_hook_outlast_the_record_of_occupants(server, tmux):
    has_hook = server.release >= (3, 8)
    if has_hook:
        server("set-hook", "-g", "pane-created", "set-option -ga @created x")
    pin = tmux.respawn(tmux.spawn(rig.SLEEP, owner="team"), ["sh", "-c", "read line; exit 4"])
    tmux.press(pin, "Enter")
    assert tmux.wait_exit(pin, 30).pane.owner == "team"
    assert until(lambda: tmux.prove(pin).pane.exit_status) == 4
    assert server("show-options", "-gqv", "@created") == "xx" * has_hook


@pytest.mark.parametrize("reap", [False, True])
def test_a_process_that_closed_its_terminal_is_pinned_and_killed(server, tmux, reap):
    old = tmux.pin(server.started(*rig.IGNORES_HUP))
    pid = respawn(server, old.pane_id, *CLOSES_TERMINAL)
    until(lambda: rig.psutil.Process(pid).name() == "sleep")
    pin = tmux.pin(old.pane_id)
    assert (pin.pid, tmux.prove(old).reason) == (pid, "identity_changed")
    assert tmux.kill(pin, reap=reap).status == "killed"
    assert (pin.pane_id in server.panes(), runs(pid), runs(old.pid)) == (False, not reap, True)


def test_a_pane_that_is_just_ending_always_has_a_proof(server, tmux):
    for _ in range(20):
        pane = server("new-window", "-dPF#D", "true", "x")
        while (proof := tmux.prove(pane)).status == "live":
            pass
        assert proof.reason == "dead", proof


def test_a_pane_is_removed_though_its_process_ends_while_the_guard_is_on_its_way(server, tmux):
    """With no grace period, the removal races with the effect of TERM."""
    for pin in map(tmux.pin, server.windows(40)):
        assert tmux.kill(pin, grace=0) == pp.Outcome(pin, "killed")
    assert list(server.panes()) == ["%0"]
