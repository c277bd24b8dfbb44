"""Kills that meet forks, claims and changes to their debts at the worst moments."""

import concurrent.futures
import contextlib
import functools
import os
import signal
import sqlite3
import sys

import psutil
import pytest

import paneproof as pp
import rig
from rig import SLEEP, runs, until

NOHUP = "nohup sleep 600 >/dev/null 2>&1 & echo $! > {}; read line"


@pytest.fixture
def habit(server, tmux):
    """Spawns a pane with a habit. Gives its pin, and a way to read the pids that it has noted."""

    def spawn(name, then=None, count=1):
        file = server.folder / f"{name}-{len(list(server.folder.iterdir()))}"
        argv = [sys.executable, "-IS", str(rig.HELPERS / "habits.py"), name, str(file)]
        pin = tmux.spawn(argv if then is None else ["sh", "-c", f'"$@" & {then}', "sh", *argv])
        until(lambda: len(rig.read(file).split()) >= count)
        return pin, file

    return spawn


def pids_in(server, file):
    return [server.track(int(pid)) for pid in file.read_text().split()]


@pytest.fixture
def with_job(server, tmux):
    def spawn(**options):
        file = server.folder / "job"
        pin = tmux.spawn(["sh", "-c", NOHUP.format(file)], **options)
        job = server.track(int(until(lambda: rig.read(file))))
        until(lambda: psutil.Process(job).name() == "sleep")
        return pin, job

    return spawn


def end(tmux, pin):
    os.kill(pin.pid, signal.SIGKILL)
    tmux.wait_exit(pin, timeout=30)


def rows(ledger):
    with contextlib.closing(sqlite3.connect(ledger.path)) as db:
        return db.execute("SELECT * FROM debts").fetchall()


@pytest.mark.parametrize("name", ["scatters", "tidies"])
def test_children_that_are_born_during_a_teardown_end_too(server, tmux, ledger, habit, name):
    for _ in range(4):
        pin, file = habit(name, count=3)
        (outcome,) = tmux.teardown([pin], ledger=ledger)
        assert (outcome, list(ledger)) == (pp.Outcome(pin, "killed"), [])
        assert not any(map(runs, pids_in(server, file)))


@pytest.mark.one_transport
def test_an_earlier_occupants_daemon_does_not_hide_a_child_that_gets_away(server, tmux):
    """Neither occupant has a marker, so only time tells their daemons apart."""
    go, old, new = (server.folder / name for name in ("go", "old", "new"))
    daemon = "setsid sh -c 'echo $$ > \"$0\"; exec sleep 600' {} &"
    first = f"trap '' HUP; until [ -e {go} ]; do sleep 0.01; done; {daemon.format(old)}"
    leave = f"sleep 0.05; ({daemon.format(new)}); until [ -s {new} ]; do sleep 0.01; done"
    second = f"leave() {{ {leave}; exit; }}; trap leave TERM; : > {go}; read line"
    pane = server.window("sh", "-c", f": > {old}; {first}")
    until(old.exists)
    server("respawn-pane", "-k", "-t", pane, "sh", "-c", second)
    stranger = server.track(int(until(lambda: rig.read(old))))
    outcome = tmux.kill(tmux.pin(pane), grace=10)
    (child,) = pids_in(server, new)
    assert runs(stranger)
    assert outcome.survivors == ((child,) if runs(child) else ())


@pytest.mark.one_transport
def test_a_daemon_that_keeps_hopping_is_ended_or_not_ok(server, tmux):
    """Each of its processes inherits the writing end of a FIFO, which is closed once none runs."""
    os.mkfifo(fifo := server.folder / "held")
    for number in range(3):
        file, reader = server.folder / f"hops-{number}", os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
        argv = [sys.executable, "-IS", rig.HELPERS / "habits.py", "hops", file]
        pin = tmux.spawn(["sh", "-c", f'"$@" 9>{fifo} & read line', "sh", *argv])
        with open(reader, "rb", buffering=0) as held:
            until(functools.partial(rig.read, file))
            assert held.read(1) is None
            if tmux.kill(pin, daemons=True, grace=0.1).ok:
                assert held.read(1) == b""
            file.unlink()
            until(lambda held=held: held.read(1) == b"")


@pytest.mark.parametrize("is_told", ["by its pin", "by its debt", "after the server"])
def test_a_former_owner_never_signals_what_the_next_one_left(
    server, tmux, ledger, with_job, is_told
):
    ours, job = with_job(owner="a")
    ledger.record(ours)
    theirs = tmux.claim(ours, "b")
    if is_told == "by its debt":
        assert [it.reason for it in ledger.replay()] == ["owner_changed"]
        for record in server.folder.glob(".paneproof-claims-*"):
            record.unlink()
    end(tmux, theirs)
    if is_told == "after the server":
        server.stop()
    if is_told != "by its debt":
        with pytest.raises(pp.OwnerChanged):
            tmux.kill(ours)
    assert (ledger.replay(), runs(job)) == ((pp.Outcome(ours, "refused", "owner_changed"),), True)
    assert (tmux.kill(theirs).ok, runs(job)) == (True, False)
    assert (ledger.replay().ok, list(server.folder.glob(".paneproof-claims-*"))) == (True, [])


def test_an_owner_whose_claim_was_undone_or_refused_still_reaps(tmux, with_job):
    pin, job = with_job(owner="a")
    stale = tmux.claim(pin, "b")
    assert tmux.claim(stale, "a") == pin
    with pytest.raises(pp.OwnerChanged):
        tmux.claim(stale, "d")
    end(tmux, pin)
    assert (tmux.kill(pin).ok, runs(job)) == (True, False)


def test_a_session_id_is_not_trusted_across_a_wait(isolated):
    code = """
        import contextlib, os, sqlite3, subprocess, threading, rig
        with rig.Server() as server:
            tmux, ledger = pp.Tmux(server.socket), pp.Ledger(server.folder / "ledger")
            pin, stranger = tmux.pin(server.window()), []
            ledger.record(pin)
            begin = ledger._transaction
            def late(*, write, **options):
                if write and not stranger:
                    os.kill(pin.pid, 9)
                    rig.reuse_pid(pin.pid, server)
                    said = subprocess.run(
                        ["sh", "-c", "sleep 600 >&- 2>&- & echo $$ $!"],
                        start_new_session=True, stdout=-1,
                    ).stdout
                    stranger.extend(map(int, said.split()))
                return begin(write=write, **options)
            ledger._transaction = late
            ledger.replay()
            print(stranger[0] == pin.pid, rig.runs(stranger[1]))
    """
    assert rig.output(isolated(code)) == "True True\n"


@pytest.mark.parametrize("refusal", ["owner_changed", "witness_failed"])
def test_a_refused_teardown_leaves_a_debt_as_it_was(tmux, ledger, refusal):
    old = tmux.spawn(SLEEP, owner="a", ledger=ledger)
    if refusal == "owner_changed":
        tmux.claim(old, "b", ledger=ledger)
    before, witnesses = rows(ledger), ["%99"] * (refusal == "witness_failed")
    (outcome,) = tmux.teardown([old], ledger=ledger, witnesses=witnesses, daemons=True)
    assert (outcome.reason, rows(ledger)) == (refusal, before)


def test_a_teardown_settles_the_debt_of_an_earlier_owner(tmux, ledger):
    pin = tmux.claim(tmux.spawn(SLEEP, owner="a", ledger=ledger), "b")
    assert (tmux.teardown([pin], ledger=ledger).ok, list(ledger)) == (True, [])


def test_a_teardown_beside_another_debt_outlasts_an_outage(server, connect, ledger):
    tmux = connect(server)
    pin = tmux.claim(tmux.spawn(SLEEP, owner="a", ledger=ledger), "b")
    with server.stalled():
        assert not connect(server, timeout=0.2).teardown([pin], ledger=ledger).ok
    assert (ledger.replay(), list(ledger)) == ((pp.Outcome(pin, "killed"),), [])


def test_a_second_debt_kills_when_the_first_is_forgotten(server, tmux, ledger):
    witness = tmux.spawn(SLEEP, owner="a")
    pin = tmux.spawn(SLEEP, split=witness)
    first = ledger.record(pin)
    ledger.record(pp.Pin(pin.pane_id, pin.pid, None, server.socket), witnesses=[witness])
    report = ledger.replay(progress=lambda done, due: ledger.forget(first.id))
    assert ([it.status for it in report], runs(pin.pid)) == (["killed"], False)


@pytest.mark.parametrize(("before", "after"), [("%0", "%99"), ("%99", "%0")])
def test_a_replay_goes_by_the_witnesses_that_a_debt_has_now(tmux, ledger, before, after):
    pin = tmux.spawn(SLEEP)
    ledger.record(pin, witnesses=[before])
    report = ledger.replay(progress=lambda done, _: done or ledger.record(pin, witnesses=[after]))
    assert (report.ok, runs(pin.pid)) == (after == "%0", after != "%0")


def test_a_kill_from_inside_ends_the_rest_before_its_own_hang_up(server, transport):
    file = server.folder / "stubborn"
    code = """
        import rig
        rig.until(lambda: rig.read(rig.Path(sys.argv[3])))
        pp.Tmux(sys.argv[1], transport=sys.argv[2]).kill(pp.whoami(), allow_self=True, grace=0.1)
    """
    stubborn = f'sh -c \'trap "" HUP TERM; echo $$ > {file}; exec sleep 600\' & exec "$@"'
    pane = server.window(
        "sh", "-c", stubborn, "sh", *rig.script(code, server.socket, transport, file)
    )
    child = server.track(int(until(lambda: rig.read(file))))
    until(lambda: pane not in server.panes())
    assert not runs(child)


def test_a_daemon_that_forks_for_each_client_is_spared_whole(server, tmux, habit):
    pin, file = habit("forks", "read line")
    with rig.connection(f"{file}.socket") as client:
        until(lambda: len(pids_in(server, file)) == 2)
        assert tmux.kill(pin) == pp.Outcome(pin, "killed", spared=tuple(pids_in(server, file)))
        with rig.connection(f"{file}.socket") as later:
            assert (rig.answers(client), rig.answers(later)) == (True, True)


@pytest.mark.parametrize("daemons", [False, True])
def test_a_server_and_the_full_daemon_that_it_serves_live_or_end_together(
    server, tmux, habit, daemons
):
    pin, file = habit("helped", "read line", count=4)
    listener, *others = pids_in(server, file)
    until(lambda: sum(map(runs, others)) == 2)
    everybody = {listener, *filter(runs, others)}
    outcome = tmux.kill(pin, daemons=daemons)
    left = set(filter(runs, everybody))
    assert (outcome.ok, set(outcome.spared)) == (True, left)
    assert left == (set() if daemons else everybody)


def test_a_full_daemon_that_is_left_running_is_named(server, tmux):
    file = server.folder / "daemon"
    pin = tmux.spawn(
        ["sh", "-c", f"(setsid sh -c 'echo $$ > {file}; exec sleep 600' &); read line"]
    )
    daemon = server.track(int(until(lambda: rig.read(file))))
    until(lambda: daemon not in [it.pid for it in tmux.processes(pin)])
    assert (tmux.kill(pin), runs(daemon)) == (pp.Outcome(pin, "killed", spared=(daemon,)), True)


def test_a_respawn_reports_what_its_reap_left(server, tmux):
    file = server.folder / "job"
    pin = tmux.spawn(["env", "-i", "sh", "-c", NOHUP.format(file)], remain_on_exit=True)
    job = server.track(int(until(lambda: rig.read(file))))
    until(lambda: psutil.Process(job).name() == "sleep")
    end(tmux, pin)
    with pytest.raises(pp.OutcomeUnknown, match=rf"survivors \[{job}\]"):
        tmux.respawn(pin, SLEEP)
    assert runs(tmux.respawn(pin, SLEEP, reap=False).pid)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc/net/unix")
def test_a_server_whose_socket_was_moved_is_not_taken_for_none(server, tmux):
    os.rename(server.socket, server.folder / "moved")
    names = pp.Names(server.folder / "names")
    for call in (
        lambda: tmux.find(no_server_ok=True),
        lambda: tmux.snapshot(no_server_ok=True),
        lambda: tmux.ensure("key", SLEEP, name="n", names=names),
    ):
        with pytest.raises(pp.ProofUnavailable, match="SIGUSR1"):
            call()
    os.rename(server.folder / "moved", server.socket)
    server.stop()
    assert tmux.find(no_server_ok=True) == ()


def test_a_server_that_has_just_started_is_not_taken_for_one_without_a_socket(idle):
    tmux = pp.Tmux(idle.socket, config_file=os.devnull)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        for _ in range(20):
            starting = pool.submit(idle.start)
            while not starting.done():
                assert len(tmux.find(no_server_ok=True)) <= 1
            assert len(tmux.find(no_server_ok=True)) == 1
            idle.stop()
