import contextlib
import os
import pickle
import random
import sqlite3
import subprocess
import threading

import pytest

import paneproof as pp
import rig
from rig import SLEEP, runs, until


def results(report):
    return [(outcome.status, outcome.reason) for outcome in report]


def edit(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(statement)


def test_replay_kills_on_each_debts_own_server_and_settles(server, tmux, ledger, connect):
    with rig.Server() as other:
        pins = [tmux.pin(server.window()), connect(other).pin(other.window())]
        debts = [ledger.record(pin) for pin in pins]
        assert list(pp.Ledger(ledger.path)) == debts
        assert ledger.record(pins[0]).id == debts[0].id
        steps = []
        report = ledger.replay(progress=lambda *step: steps.append(step))
        assert report == tuple(pp.Outcome(pin, "killed") for pin in pins)
        assert steps == [(0, 2), (1, 2), (2, 2)]
    assert list(ledger) == list(ledger.replay()) == []
    assert os.stat(ledger.path).st_mode & 0o777 == 0o600


def test_a_pickled_ledger_keeps_its_settings(server, tmux, ledger):
    pin = tmux.pin(server.window())
    ledger.record(pin)
    helpless = pp.Ledger(ledger.path, transport="binary", binary=server.folder / "missing")
    assert results(pickle.loads(pickle.dumps(helpless)).replay()) == results(helpless.replay())
    assert runs(pin.pid)
    assert results(pickle.loads(pickle.dumps(ledger)).replay()) == [("killed", None)]


def test_a_debt_stays_while_the_server_is_stalled(server, tmux, ledger, transport):
    pin = tmux.pin(server.window())
    ledger.record(pin)
    with server.stalled():
        report = pp.Ledger(ledger.path, timeout=0.2, transport=transport).replay()
    assert results(report) == [("unknown", "timeout")]
    assert [debt.reason for debt in ledger] == ["timeout"]
    assert results(ledger.replay()) == [("killed", None)]


def test_a_debt_from_before_a_restart_settles_and_kills_nothing(server, tmux, ledger):
    ledger.record(tmux.pin("%0"))
    server.restart()
    assert results(ledger.replay()) == [("already_gone", "server_exited")]
    assert (list(ledger), runs(server.pid_of("%0"))) == ([], True)


def test_a_debt_whose_terms_fail_stays_with_its_reason(server, tmux, ledger):
    leader, elsewhere = tmux.claim("%0", "team"), tmux.claim(server.window(), "team")
    pins = [tmux.pin(server.split("%0")) for _ in range(8)]
    partial = [pp.Pin(pin.pane_id, pin.pid, socket_path=server.socket) for pin in pins]
    ledger.record(pp.Pin(pins[0].pane_id, socket_path=server.socket), witnesses=[leader])
    ledger.record(partial[1])
    ledger.record(partial[2], witnesses=[elsewhere])
    ledger.record(partial[3], witnesses=[pins[0]])
    ledger.record(pins[4], command="sleep 60")
    ledger.record(pins[5], witnesses=[pp.Pin("%0", owner="other")])
    ledger.record(pins[6])
    tmux.claim(pins[6], "theirs")
    newer = ledger.record(pins[7])
    edit(ledger.path, f"UPDATE debts SET pin = 'pp2:' || pin WHERE id = {newer.id}")
    reasons = ["pid_missing", *["owner_missing"] * 3, "command_changed", "witness_failed"]
    reasons += ["owner_changed", "unreadable"]
    assert results(ledger.replay()) == [("refused", reason) for reason in reasons]
    assert [debt.reason for debt in ledger] == reasons
    assert all(runs(pin.pid) for pin in pins)
    assert (ledger.forget(newer.id), ledger.forget(newer.id)) == (True, False)


def test_a_debt_whose_terms_hold_is_collected(server, tmux, ledger):
    leader = tmux.claim("%0", "team")
    pane = server.split("%0", "exec sleep 600")
    ledger.record(
        pp.Pin(pane, server.pid_of(pane), None, server.socket),
        witnesses=[leader],
        command="sleep 600",
    )
    ledger.record(tmux.spawn(["sh", "-c", "read x", "$a b"]), command="read x $a b", reap=False)
    assert results(ledger.replay()) == [("killed", None)] * 2


def test_a_partial_debt_settles_only_when_nothing_has_its_pid(server, ledger):
    pane = server.started(*rig.IGNORES_HUP)
    pid = server.pid_of(pane)
    ledger.record(pp.Pin(pane, pid, socket_path=server.socket))
    server("kill-pane", "-t", pane)
    assert results(ledger.replay()) == [("unknown", "pid_running")]
    os.kill(pid, 9)
    until(lambda: not runs(pid))
    assert results(ledger.replay()) == [("already_gone", "absent")]


def test_teardown_records_before_it_acts_but_never_a_witness(server, connect, ledger):
    leader, worker = connect(server).pin("%0"), connect(server).pin(server.window())
    with server.stalled():
        report = connect(server, 0.2).teardown([leader, worker], ledger=ledger, witnesses=[leader])
    assert results(report) == [("refused", "witness_failed"), ("unknown", "timeout")]
    assert [(debt.pin, debt.witnesses) for debt in ledger] == [(worker, (leader,))]
    assert connect(server).teardown([worker], ledger=ledger).ok
    assert list(ledger) == []


def test_a_reaper_killed_between_term_and_kill_is_finished_by_replay(server, tmux, ledger):
    pane, (child,) = server.family(rig.STUBBORN)
    pin = tmux.pin(pane)
    code = "pp.Tmux(sys.argv[1]).teardown([sys.argv[2]], ledger=pp.Ledger(sys.argv[3]), grace=600)"
    with subprocess.Popen(rig.script(code, server.socket, pin, ledger.path)) as reaper:
        # Where a handler cannot be told from an ignored signal, the leader is left until late.
        until(lambda: not runs(pin.pid) or rig.sys.platform != "linux")
        reaper.kill()
    assert runs(child)
    assert ledger.replay(grace=0.1).ok
    assert (runs(child), list(ledger)) == (False, [])


def test_a_spawned_panes_debt_falls_due_when_its_spawner_ends(server, tmux, ledger):
    code = """
        ledger = pp.Ledger(sys.argv[2])
        print(pp.Tmux(sys.argv[1]).spawn(["sleep", "600"], ledger=ledger), flush=True)
        input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(rig.script(code, server.socket, ledger.path), **pipes) as spawner:
        pin = pp.Pin.parse(spawner.stdout.readline())
        assert ([debt.due for debt in ledger], ledger.replay()) == ([False], ())
        spawner.kill()
    assert ledger.replay() == (pp.Outcome(pin, "killed"),)


@pytest.mark.long
def test_a_spawner_killed_at_any_instant_leaks_no_pane(server, ledger, transport):
    server("set-option", "-g", "remain-on-exit", "on")
    before = server.panes()
    code = """
        import os, random, time
        tmux, dice = pp.Tmux(sys.argv[1], transport=sys.argv[3]), random.Random(1)
        places = [{"session": "main"}, {"new_session": True}, {"session": "main", "size": (50, 20)}]
        def spawn(place):
            ledger = pp.Ledger(sys.argv[2])
            tmux.spawn(["sleep", "600"], owner="team", ledger=ledger, **place)
        start = time.monotonic(); spawn(places[0]); span = time.monotonic() - start
        for round in range(200):
            if (child := os.fork()) == 0:
                while True:
                    spawn(places[round % 3])
            time.sleep(dice.uniform(0, min(span, 0.1) * 1.5))
            os.kill(child, 9)
            os.waitpid(child, 0)
    """
    rig.output(rig.script(code, server.socket, ledger.path, transport))
    assert list(ledger)
    until(lambda: ledger.replay().ok and server.panes() == before)
    assert list(ledger) == []


def test_finalize_keeps_only_the_very_pane_that_was_recorded(server, tmux, ledger):
    kept, respawned, closed = (tmux.spawn(SLEEP, ledger=ledger) for _ in range(3))
    server.respawn(respawned.pane_id)
    server("kill-pane", "-t", closed.pane_id)
    for pin in (respawned, tmux.pin(respawned.pane_id)):
        with pytest.raises(pp.IdentityChanged):
            ledger.finalize(pin)
    with pytest.raises(pp.NotLive):
        ledger.finalize(closed)
    ledger.finalize(tmux.claim(kept, "team"))
    assert [debt.pin for debt in ledger] == [respawned, closed]


def test_a_debt_that_is_finalized_during_a_replay_is_spared(server, tmux, ledger):
    pin = tmux.pin(server.window())
    ledger.record(pin)
    assert ledger.replay(progress=lambda done, due: done or ledger.finalize(pin)) == ()
    assert runs(pin.pid)


def test_respawn_moves_the_debt_and_remembers_the_old_process(server, tmux, ledger):
    old = tmux.pin(server.started(*rig.IGNORES_HUP))
    debt = ledger.record(old)
    new = tmux.respawn(old, SLEEP, ledger=ledger)
    assert [(each.id, each.pin) for each in ledger] == [(debt.id, new)]
    assert ledger.replay().ok
    assert not runs(old.pid)
    assert not runs(new.pid)


def test_a_debt_follows_the_respawn_of_a_pane_that_was_pinned_dead(tmux, ledger):
    old = tmux.spawn(["true"], remain_on_exit=True, ledger=ledger)
    until(lambda: tmux.prove(old).reason == "dead")
    new = tmux.respawn(old.pane_id, SLEEP, ledger=ledger)
    assert [debt.pin for debt in ledger] == [new]


def garble(path):
    with open(path, "r+b") as file:
        file.write(b"not a database" * 20)


def garble_a_page(path):
    with open(path, "r+b") as file:
        file.seek(4096)
        file.write(random.Random(1).randbytes(4096))


@pytest.mark.parametrize(
    "damage",
    [
        garble,
        garble_a_page,
        lambda path: os.truncate(path, 5000),
        lambda path: edit(path, "PRAGMA user_version = 99"),
        lambda path: edit(path, "PRAGMA application_id = 7"),
    ],
)
def test_an_unusable_ledger_kills_nothing_and_is_kept(server, tmux, ledger, damage):
    pin = tmux.pin(server.window())
    ledger.record(pin)
    damage(ledger.path)
    content = rig.Path(ledger.path).read_bytes()
    for call in (
        ledger.replay,
        lambda: pp.Ledger(ledger.path),
        lambda: tmux.teardown([pin], ledger=ledger),
        lambda: tmux.spawn(["touch", server.folder / "ran"], ledger=ledger),
    ):
        with pytest.raises(pp.StoreError, match="Cannot use the ledger"):
            call()
    assert list(server.panes()) == ["%0", pin.pane_id]
    assert not (server.folder / "ran").exists()
    assert rig.Path(ledger.path).read_bytes() == content


@pytest.mark.parametrize("trouble", ["read-only", "full"])
def test_a_ledger_that_cannot_be_written_kills_nothing(server, tmux, ledger, trouble):
    pin = tmux.pin(server.window())
    ledger.record(pin, reap=False)
    code = """
        import os, resource
        ledger = pp.Ledger(sys.argv[1])
        if sys.argv[2] == "full":
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        else:
            os.chmod(ledger.path, 0o400)
        for call in (ledger.replay, lambda: ledger.record("%5")):
            try:
                call()
            except pp.StoreError as error:
                print(error.code)
    """
    # Root may write to anything, unless it gives up that right.
    is_root = os.getuid() == 0
    weaken = ["setpriv", "--bounding-set=-dac_override"] if is_root else []
    assert (
        rig.output(weaken + rig.script(code, ledger.path, trouble)).split() == ["store_error"] * 2
    )
    assert runs(pin.pid)
    assert [debt.pin for debt in ledger] == [pin]


def test_many_processes_create_and_fill_one_ledger(tmp_path):
    code = """
        import os
        children, (may_start, start) = [], os.pipe()
        for number in range(12):
            if (child := os.fork()) == 0:
                os.read(may_start, 1)
                ledger = pp.Ledger(sys.argv[1])
                for each in range(5):
                    ledger.record(pp.Pin(f"%{number}", each + 1))
                os._exit(0)
            children.append(child)
        os.write(start, bytes(len(children)))
        assert all(os.waitpid(child, 0)[1] == 0 for child in children)
    """
    path = tmp_path / "new" / "ledger"
    rig.output(rig.script(code, path))
    assert len({debt.pin for debt in pp.Ledger(path)}) == 60


@contextlib.contextmanager
def writing_in_a_thread(ledger, may_end):
    """Holds a write open until `may_end` is set. Gives an event that is set just before it ends."""
    has_begun, is_ending = threading.Event(), threading.Event()

    def write():
        with ledger._transaction(write=True):
            has_begun.set()
            may_end.wait(10)
            is_ending.set()

    thread = threading.Thread(target=write)
    thread.start()
    has_begun.wait()
    try:
        yield is_ending
    finally:
        may_end.set()
        thread.join()


def test_a_status_is_read_while_another_thread_writes_a_ledger(tmp_path):
    ledger, follower = pp.Ledger(tmp_path / "ledger"), pp.Follower(tmp_path / "follower")
    follower.post("A", "idle")
    with writing_in_a_thread(ledger, threading.Event()) as is_ending:
        assert follower.status("A").data == "idle"
        assert not is_ending.is_set()


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_fork_waits_for_another_threads_write_and_its_child_can_write(tmp_path):
    ledger, may_end = pp.Ledger(tmp_path / "ledger"), threading.Event()
    with writing_in_a_thread(ledger, may_end) as is_ending:
        threading.Timer(0.05, may_end.set).start()
        if (child := os.fork()) == 0:
            try:
                if is_ending.is_set():
                    ledger.record(pp.Pin("%9", 1, socket_path="other"))
            finally:
                os._exit(0)
    os.waitpid(child, 0)
    assert [debt.pin.pane_id for debt in ledger] == ["%9"]
