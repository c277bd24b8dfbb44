"""Who is reaped, who is spared, and what is left when an occupant has gone."""

import os
import signal

import psutil
import pytest

import paneproof as pp
import rig
from rig import SLEEP, runs, until


@pytest.fixture
def with_helper(server, tmux):
    """Spawns a shell that starts a helper, which ignores the hang-up, and exits after one line."""

    def spawn(prefix="", form="{} &", **options):
        file = server.folder / f"helper-{len(server.tracked)}"
        helper = f"""{prefix} sh -c "trap '' HUP; echo \\$\\$ > {file}; exec sleep 600" """
        pin = tmux.spawn(["sh", "-c", f"{form.format(helper)}\nread line"], **options)
        pid = server.track(int(until(lambda: rig.read(file))))
        until(lambda: psutil.Process(pid).cmdline() == SLEEP)
        return pin, pid

    return spawn


@pytest.fixture
def with_daemon(server, tmux):
    path = server.folder / "daemon"
    pin = tmux.spawn(["sh", "-c", f"{rig.daemon(path)} exec sleep 600"])
    return pin, path, tuple(map(server.track, rig.daemon_pids(path)))


def end(pin):
    os.kill(pin.pid, signal.SIGKILL)
    until(lambda: not runs(pin.pid))


@pytest.mark.parametrize("daemons", [False, True])
def test_a_daemon_that_serves_a_stranger_is_spared(tmux, ledger, with_daemon, daemons):
    pin, path, pids = with_daemon
    with rig.connection(path) as client:
        assert [(it.pid, it.shared) for it in tmux.processes(pin)] == [
            (pin.pid, False),
            *((pid, True) for pid in pids),
        ]
        (outcome,) = tmux.teardown([pin], ledger=ledger, daemons=daemons, grace=600)
        assert (outcome.ok, outcome.spared, list(ledger)) == (True, pids, [])
        assert rig.answers(client)
    assert not runs(pin.pid)


def test_a_daemon_whose_clients_have_left_is_reaped(tmux, with_daemon):
    pin, path, pids = with_daemon
    rig.connection(path).close()
    assert tmux.kill(pin) == pp.Outcome(pin, "killed")
    assert not any(map(runs, pids))


def test_a_daemon_is_reaped_with_all_of_its_clients(tmux, with_daemon):
    pin, path, pids = with_daemon
    code = "import rig; kept = rig.connection(sys.argv[1]); print('ready'); input()"
    client = tmux.spawn(rig.script(code, path))
    until(lambda: "ready" in tmux.capture(client))
    assert [outcome.spared for outcome in tmux.teardown([pin, client])] == [(), ()]
    assert not any(map(runs, pids))


@pytest.mark.parametrize("remain", [False, True])
def test_what_a_crashed_occupant_left_is_reaped(tmux, ledger, with_helper, remain):
    pin, helper = with_helper(remain_on_exit=remain)
    _, bystander = with_helper()
    end(pin)
    (outcome,) = tmux.teardown([tmux.prove(pin).pane or pin], ledger=ledger)
    assert (outcome.status, outcome.ok, list(ledger)) == ("already_gone", True, [])
    assert (runs(helper), runs(bystander)) == (False, True)


def test_a_stale_session_id_alone_gets_no_signal_and_keeps_the_debt(tmux, ledger, with_helper):
    pin, helper = with_helper("env -u PANEPROOF_OCCUPANT")
    end(pin)
    assert tmux.teardown([pin], ledger=ledger)[0].survivors == (helper,)
    assert (runs(helper), [debt.reason for debt in ledger]) == (True, ["survivors"])
    os.kill(helper, signal.SIGKILL)
    assert ledger.replay().ok


@pytest.mark.parametrize("has_crashed", [False, True])
def test_a_full_daemon_ends_only_if_that_is_asked_for(tmux, with_helper, has_crashed):
    (first, kept), (second, ended) = (with_helper("setsid", "( {} & )") for _ in range(2))
    for pin, daemon in ((first, kept), (second, ended)):
        until(lambda pin=pin, pid=daemon: pid not in [it.pid for it in tmux.processes(pin)])
        if has_crashed:
            end(pin)
    assert tmux.kill(first).ok
    assert tmux.kill(second, daemons=True).ok
    assert (runs(kept), runs(ended)) == (True, False)
    with pytest.raises(pp.InvalidInput):
        tmux.kill(first, daemons=True, reap=False)


@pytest.mark.parametrize("starter", ["paneproof", "tmux"])
def test_an_agents_own_panes_and_their_server_outlive_it(idle, tmux, starter):
    code = """
        import os, subprocess
        if sys.argv[2] == "tmux":
            subprocess.run(["tmux", "-S", sys.argv[1], "new-session", "-d", "sleep", "600"])
        print(pp.Tmux(sys.argv[1]).spawn(["sleep", "600"], env=os.environ).pid, "made")
        input()
    """
    agent = tmux.spawn(rig.script(code, idle.socket, starter))
    until(lambda: "made" in tmux.capture(agent))
    before = idle.panes()
    assert tmux.kill(agent, daemons=True).ok
    assert idle.panes() == before != {}


def test_the_next_kill_reaps_what_a_respawn_left(tmux, with_helper):
    pin, helper = with_helper()
    pin = tmux.respawn(tmux.respawn(pin, SLEEP, reap=False), SLEEP, reap=False)
    assert runs(helper)
    assert tmux.kill(pin).ok
    assert not runs(helper)


def test_a_replay_reaps_what_a_respawn_left_after_the_pane_has_gone(tmux, ledger, with_helper):
    pin, helper = with_helper("setsid")
    ledger.record(pin)
    end(tmux.respawn(pin, SLEEP, ledger=ledger))
    assert ledger.replay().ok
    assert not runs(helper)


def test_a_replay_reaps_the_old_family_and_spares_a_strangers_newcomer(server, ledger, with_helper):
    pin, helper = with_helper()
    ledger.record(pin)
    newcomer = server.respawn(pin.pane_id)
    assert ledger.replay() == (pp.Outcome(pin, "killed", "identity_changed"),)
    assert (runs(helper), runs(newcomer)) == (False, True)


@pytest.mark.parametrize("remain", [False, True])
def test_respawn_can_end_the_old_family_first(server, tmux, with_helper, remain):
    log = server.folder / "log"
    form = f"trap 'echo term > {log}; exit' TERM; {{}} &"
    pin, helper = with_helper(form=form, owner="team", remain_on_exit=remain)
    options = server("show-options", "-pq", "-t", pin.pane_id, "remain-on-exit")
    new = tmux.respawn(pin, SLEEP, reap=True, grace=600)
    assert (runs(helper), log.read_text()) == (False, "term\n")
    assert tmux.pin(pin.pane_id, owner="team") == new
    assert server("show-options", "-pq", "-t", pin.pane_id, "remain-on-exit") == options
    assert tmux.claim(new, "other").pid == new.pid


def test_processes_describes_the_family(tmux, with_helper):
    pin, helper = with_helper("setsid")
    os.kill(helper, signal.SIGSTOP)
    until(lambda: psutil.Process(helper).status() == psutil.STATUS_STOPPED)
    own, other = tmux.processes(pin)
    assert (own.pid, own.argv[0], own.foreground, own.stopped) == (pin.pid, "sh", True, False)
    assert other == pp.Process(helper, pin.pid, tuple(SLEEP), False, True, False)


def test_a_pane_says_which_signal_ended_it(server, tmux):
    if server.release < (3, 3):
        pytest.skip("tmux 3.2 does not keep it")
    pin = tmux.spawn(SLEEP, remain_on_exit=True)
    end(pin)
    assert until(lambda: tmux.snapshot()[pin.pane_id].exit_signal) == signal.SIGKILL
    assert (tmux.prove(pin).pane.exit_signal, tmux.prove(pin).pane.exit_status) == (9, None)
