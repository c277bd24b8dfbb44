import collections
import os
import threading
import time

import pytest

import paneproof as pp
import races
import rig
from rig import runs, until

RACES = int(os.environ.get("RESPAWN_RACES", 1000))
both_ways = pytest.mark.parametrize("reap", [False, True])


@both_ways
def test_kill_removes_the_pinned_pane_and_then_it_is_already_gone(server, tmux, reap):
    pin = tmux.pin(server.window())
    assert tmux.kill(pin, reap=reap) == pp.Outcome(pin, "killed", None, ())
    assert list(server.panes()) == ["%0"]
    assert [tmux.kill(pin, reap=reap).status for _ in range(2)] == ["already_gone"] * 2


@both_ways
@pytest.mark.parametrize("command", [rig.SLEEP, rig.IGNORES_HUP])
def test_kill_spares_a_respawned_pane(server, tmux, reap, command):
    pin = tmux.pin(server.started(*command))
    newcomer = server.respawn(pin.pane_id)
    with pytest.raises(pp.IdentityChanged):
        tmux.kill(pin, reap=reap)
    assert server.pid_of(pin.pane_id) == newcomer
    assert runs(newcomer)


@both_ways
def test_a_respawn_or_retag_inside_authorize_is_refused(server, tmux, reap):
    pane = server.started(*rig.IGNORES_HUP)
    with pytest.raises(pp.IdentityChanged):
        tmux.kill(pane, reap=reap, authorize=lambda seen: server.respawn(seen.id))
    with pytest.raises(pp.OwnerChanged):
        tmux.kill(pane, reap=reap, authorize=lambda seen: tmux.claim(seen, "theirs"))
    assert runs(server.pid_of(pane))


def test_authorize_decides(server, tmux):
    pin, seen = tmux.pin(server.window()), []

    async def undecided(pane):
        return False

    with pytest.raises(pp.Refused) as raised:
        tmux.kill(pin, authorize=lambda pane: False)
    assert raised.value.code == "not_authorized"
    with pytest.raises(ZeroDivisionError):
        tmux.kill(pin, authorize=lambda pane: 1 / 0)
    with pytest.raises(TypeError, match="async"):
        tmux.kill(pin, authorize=undecided)
    assert runs(pin.pid)
    assert pp.kill(pin, pid=pin.pid, authorize=seen.append).status == "killed"
    assert [pane.pin for pane in seen] == [pin]


@pytest.mark.long
def test_no_kill_is_wrong_against_a_tight_loop_of_respawns(server, tmux, transport):
    """tmux itself logs the occupant that each closed pane had: its last respawn's."""
    log, target, pause, stop = [], [None], [0], threading.Event()
    quick = pp.Tmux(server.socket, timeout=30)

    def respawn(pane):
        words = "respawn-pane", "-k", "-t", pane, *rig.SLEEP, ";"
        said = quick.unguarded(*words, "display-message", "-pt", pane, "#D #{pane_pid}").stdout
        log.append(said.split())

    def respawner():
        while not stop.wait(pause[0]):
            respawn(target[0])

    def await_respawn(pane):
        count = len(log)
        until(lambda: len(log) > count)

    def try_kill(meanwhile=lambda pane: None):
        if target[0] in killed:
            spare[:] = spare or server.windows(50)
            target[0] = spare.pop()
        pin = tmux.pin(target[0])
        meanwhile(pin.pane_id)
        try:
            assert tmux.kill(pin, reap=False).status == "killed"
        except pp.IdentityChanged:
            return False
        killed[pin.pane_id] = pin.pid
        return True

    killed, spare, target[0] = {}, [], server.window()
    # The load decides who wins a race, so these two show that either side can.
    assert [try_kill(respawn), try_kill()] == [False, True]
    wins, rounds = collections.Counter(), RACES if transport == "socket" else RACES // 5
    handicap, thread = races.Handicap(), threading.Thread(target=respawner)
    thread.start()
    try:
        for _ in range(rounds // 4):
            # A kill that waits for a respawn to end races with the next.
            pause[0] = 0
            wins.update([try_kill(), try_kill(await_respawn)])
        for _ in range(rounds // 2):
            delay, pause[0] = handicap.delays()
            handicap.note(has_won := try_kill(lambda pane, delay=delay: time.sleep(delay)))
            wins[has_won] += 1
    finally:
        stop.set()
        thread.join()
    last = {pane: int(pid) for pane, pid in filter(None, log)}
    assert {pane: last.get(pane, pid) for pane, pid in killed.items()} == killed
    assert min(wins[True], wins[False]) > 20


@both_ways
def test_kill_spares_the_same_id_on_a_restarted_server(server, tmux, reap):
    pin = tmux.pin("%0")
    server.restart()
    assert tmux.kill(pin, reap=reap) == pp.Outcome(pin, "already_gone", "server_exited")
    assert runs(server.pid_of("%0"))


@both_ways
def test_kill_spares_another_living_server(server, connect, reap):
    with rig.Server() as other, pytest.raises(pp.ProofUnavailable, match="other_server"):
        connect(other).kill(connect(server).pin("%0"), reap=reap)
    assert runs(server.pid_of("%0"))


@both_ways
def test_the_last_pane_can_be_killed_twice(server, tmux, reap):
    pin = tmux.pin("%0")
    assert [tmux.kill(pin, reap=reap).status for _ in range(2)] == ["killed", "already_gone"]
    until(lambda: not runs(server.pid))


def test_a_kill_that_meets_an_exiting_server_is_already_gone(idle, connect):
    tmux = connect(idle)
    for _ in range(20):
        pin = tmux.spawn(["sh", "-c", "trap '' HUP; read line; exec sleep 0.1"])
        assert [tmux.kill(pin, reap=False).status for _ in range(2)] == ["killed", "already_gone"]


@both_ways
def test_kill_removes_a_dead_pane(server, tmux, reap):
    pane, finish = server.dead()
    pin = tmux.pin(pane)
    finish()
    assert tmux.kill(pin, reap=reap) == pp.Outcome(pin, "already_gone", "dead")
    assert pane not in server.panes()


@both_ways
def test_a_server_that_stops_inside_authorize_is_never_success(server, connect, reap):
    pin = connect(server).pin(server.window())
    with pytest.raises((pp.OutcomeUnknown, pp.ProofUnavailable)):
        connect(server, timeout=1).kill(pin, reap=reap, authorize=lambda pane: server.stall())
    assert runs(pin.pid)


def test_a_kill_that_runs_late_is_still_guarded(server, connect):
    pane = server.started(*rig.IGNORES_HUP)
    pin = connect(server).pin(pane)
    newcomer = server.respawn(pane)
    with server.stalled(), pytest.raises(pp.OutcomeUnknown):
        connect(server, timeout=1).kill(pin, reap=False)
    assert server.pid_of(pane) == newcomer


def test_a_blocking_hook_leaves_the_outcome_unknown(server, connect):
    pin = connect(server).pin(server.window())
    server("set-hook", "-g", "after-kill-pane", "wait-for never")
    with pytest.raises(pp.OutcomeUnknown):
        connect(server, timeout=2).kill(pin, reap=False)
    until(lambda: list(server.panes()) == ["%0"])


def test_aliases_do_not_divert_a_kill(server, tmux):
    pin = tmux.pin(server.window())
    for name in ("kill-pane", "if-shell", "list-commands"):
        server("set-option", "-sa", "command-alias", f"{name}=kill-server")
    assert tmux.kill(pin, reap=False).status == "killed"
    assert list(server.panes()) == ["%0"]


@both_ways
@pytest.mark.parametrize("when", ["before", "inside authorize"])
@pytest.mark.parametrize("change", ["respawn", "retag", "close"])
def test_a_failed_witness_spares_the_target(server, tmux, reap, when, change):
    leader = tmux.claim(server.started(*rig.IGNORES_HUP), "team")
    worker = tmux.pin(server.window())

    def happen(pane=None):
        match change:
            case "respawn":
                server.respawn(leader.pane_id)
            case "retag":
                tmux.claim(leader, "other")
            case "close":
                server("kill-pane", "-t", leader.pane_id)

    authorize = happen() if when == "before" else happen
    with pytest.raises(pp.Refused) as raised:
        tmux.kill(worker, witnesses=["%0", leader], reap=reap, authorize=authorize)
    assert raised.value.code == "witness_failed"
    assert runs(worker.pid)
    assert tmux.kill(worker, witnesses=["%0"], reap=reap).status == "killed"
    assert tmux.kill(worker, witnesses=[leader], reap=reap).status == "already_gone"


def test_a_witness_must_be_on_the_same_server(server, tmux, connect):
    with rig.Server() as other, pytest.raises(pp.Refused, match="witness"):
        tmux.kill(tmux.pin(server.window()), witnesses=[connect(other).pin("%0")], reap=False)


def test_the_callers_own_pane_needs_allow_self(server, transport):
    code = """
        import pathlib, signal
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        tmux, said = pp.Tmux(transport=sys.argv[2]), []
        own = pp.whoami()
        for reap in (False, True):
            try:
                tmux.kill(own, reap=reap)
            except pp.Refused as error:
                said.append(error.code)
        ledger = pp.Ledger(sys.argv[1] + ".ledger")
        said += [tmux.teardown([own], ledger=ledger)[0].reason, len(list(ledger))]
        said.append(tmux.kill(own, allow_self=True, grace=0.1).status)
        pathlib.Path(sys.argv[1]).write_text(" ".join(map(str, said)))
    """
    said = server.folder / "said"
    shell = "sh", "-c", 'trap "" HUP; "$@"; exit', "sh"
    pane = server.window(*shell, *rig.script(code, said, transport))
    assert until(lambda: rig.read(said)) == b"own_pane own_pane own_pane 0 killed"
    assert pane not in server.panes()


def test_actions_and_refusals_are_logged(server, tmux, caplog):
    pin = tmux.pin(server.window())
    with caplog.at_level("INFO", "paneproof"):
        with pytest.raises(pp.Refused):
            tmux.kill(pin, authorize=lambda pane: False)
        tmux.kill(pin)
    assert "not_authorized" in caplog.messages[0]
    assert "killed" in caplog.messages[1]


def test_a_libtmux_pane_brings_its_server_and_its_pid(server, idle):
    import libtmux

    first, second = libtmux.Server(socket_path=server.socket), libtmux.Server(socket_name="named")
    second.cmd("-f", os.devnull, "new-session", "-d", *rig.SLEEP)
    server.windows(2)
    _, stale, fresh = first.panes
    server.respawn(stale.pane_id)
    assert pp.require_live(second.panes[0]).pin.socket_path.endswith("/named")
    assert pp.Tmux(server.socket).prove(second.panes[0]).reason == "other_server"
    report = pp.Tmux(server.socket).teardown([stale, fresh])
    assert [outcome.status for outcome in report] == ["refused", "killed"]
