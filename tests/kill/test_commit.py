"""The commit point of a kill, and what may meet it."""

import contextlib
import math
import os
import random
import signal
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import paneproof as pp
import races
import rig
from rig import SLEEP, STUBBORN, runs, until


@pytest.fixture
def lingering(server, tmux):
    """A pin whose process notes TERM and goes on, what tells that it has, and what lets it end."""
    log, go = server.folder / "log", server.folder / "go"
    loop = f"trap 'echo > {log}' TERM; echo ready; until [ -e {go} ]; do sleep 0.01; done"
    pin = tmux.spawn(["sh", "-c", loop], env={"PANEPROOF_KEY": "key"})
    until(lambda: "ready" in tmux.capture(pin))
    yield pin, log.exists, go.touch
    go.touch()


@contextlib.contextmanager
def locked(path):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


def test_exactly_one_of_a_claim_and_a_kill_succeeds(server, tmux, transport):
    """The claim starts a random instant before or after the commit, and once far to each side."""
    dice, spread = random.Random(1), 0.001 if transport == "socket" else 0.01

    def race(pin, lead):
        may_claim = threading.Event()

        def claim():
            may_claim.wait()
            delay = -lead if -math.inf < lead < 0 else 0
            return races.attempt(delay, lambda: tmux.claim(pin, "new"))

        def authorize(pane):
            if lead > -math.inf:
                may_claim.set()
            if lead == math.inf:
                claiming.result()
            elif lead > 0:
                time.sleep(lead)

        claiming = pool.submit(claim)
        try:
            killed = races.attempt(0, lambda: tmux.kill(pin, authorize=authorize))
        finally:
            may_claim.set()
        return killed is not None, claiming.result() is not None, runs(pin.pid)

    leads = [math.inf, -math.inf, *(dice.uniform(-spread, spread) for _ in range(73))]
    with ThreadPoolExecutor(1) as pool:
        results = [*map(race, map(tmux.pin, server.windows(len(leads))), leads)]
    claim_won, kill_won = (False, True, True), (True, False, False)
    assert results[:2] == [claim_won, kill_won]
    assert set(results) == {claim_won, kill_won}


def test_a_claim_and_a_kill_each_win_races_that_nobody_has_arranged(server, tmux):
    counts = races.claim_against_kill(server, tmux, 75)
    assert set(counts) == {"kill won", "claim won"}
    assert min(counts.values()) >= 5


def test_nothing_takes_over_a_pane_that_is_being_killed(server, tmux, ledger, lingering):
    pin, has_term, let_end = lingering
    ledger.record(pin)
    with ThreadPoolExecutor() as pool:
        killing = pool.submit(tmux.kill, pin, grace=600)
        try:
            until(has_term)
            for take in (
                lambda: tmux.claim(pin, "new"),
                lambda: tmux.claim(pin, "new", ledger=ledger),
                lambda: ledger.finalize(pin),
                lambda: ledger.adopt(pin),
                lambda: tmux.ensure("key", SLEEP, name="n", names=pp.Names(server.folder)),
            ):
                with pytest.raises(pp.Refused, match="being killed") as raised:
                    take()
                assert raised.value.code == "not_ready"
        finally:
            let_end()
    assert killing.result().ok


def test_a_pane_whose_killers_have_all_died_can_be_claimed(server, tmux, ledger, lingering):
    pin, has_term, _ = lingering
    code = "pp.Tmux(sys.argv[1]).teardown([sys.argv[2]], ledger=pp.Ledger(sys.argv[3]), grace=600)"
    command = rig.script(code, server.socket, pin, ledger.path)
    with subprocess.Popen(command) as first:
        until(has_term)
        with subprocess.Popen(command) as second:
            until(lambda: len(server.show(pin.pane_id, "#{@paneproof-kill}").split()) == 2)
            second.kill()
        with pytest.raises(pp.Refused):
            tmux.claim(pin, "new")
        first.kill()
    claimed = tmux.claim(pin, "new")
    ledger.finalize(claimed)
    assert tmux.kill(claimed, grace=0).ok


def test_a_claim_while_a_replay_waits_for_its_ledger_wins(server, tmux, ledger):
    pin = tmux.pin(server.window())
    ledger.record(pin)
    has_read, is_locked = threading.Event(), threading.Event()

    def progress(done, due):
        has_read.set()
        is_locked.wait()

    with ThreadPoolExecutor() as pool:
        replaying = pool.submit(ledger.replay, progress=progress)
        has_read.wait()
        with locked(ledger.path):
            server("set-hook", "-g", "after-display-message", "set-option -g @proven yes")
            is_locked.set()
            until(lambda: server("show-options", "-gqv", "@proven"))
            tmux.claim(pin, "new")
    assert [outcome.reason for outcome in replaying.result()] == ["owner_changed"]
    assert runs(pin.pid)


def test_an_interrupt_cuts_the_grace_short_and_finishes_the_kill(server, tmux, ledger):
    pane, (child,) = server.family(STUBBORN)
    pin, before = tmux.pin(pane), signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt():
        until(lambda: not runs(pin.pid))
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        tmux.teardown([pin], ledger=ledger, grace=600)
    signal.signal(signal.SIGINT, before)
    assert not runs(child)
    assert ledger.replay().ok


def test_every_witness_fits_with_the_longest_owner(server, tmux):
    witnesses = [tmux.claim(pane, "é" * 512) for pane in server.windows(32)]
    pane, typed = server.recorder()
    tmux.send(pane, "a $b\n'c'", witnesses=witnesses)
    assert until(typed) == b"a $b\n'c'"
    assert tmux.kill(tmux.spawn(SLEEP, witnesses=witnesses), witnesses=witnesses).ok
    server.respawn(witnesses[20].pane_id)
    with pytest.raises(pp.Refused, match="witness"):
        tmux.kill(pane, witnesses=witnesses, reap=False)


def test_running_out_of_descriptors_after_term_says_what_was_done(server, transport, lingering):
    code = """
        import os, resource, threading, rig
        def starve():
            rig.until(lambda: os.path.exists(sys.argv[3]))
            resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
        threading.Thread(target=starve).start()
        try:
            pp.Tmux(sys.argv[1], transport=sys.argv[4]).kill(sys.argv[2], grace=1)
        except pp.OutcomeUnknown as error:
            print(error)
    """
    log = server.folder / "log"
    said = rig.output(rig.script(code, server.socket, lingering[0], log, transport))
    assert "were signalled" in said
    assert "nothing was done" not in said


def test_a_process_that_outlived_its_pane_is_reaped_only_on_the_callers_terms(server, tmux):
    pin = tmux.pin(server.started(*rig.IGNORES_HUP))
    server("kill-pane", "-t", pin.pane_id)
    assert tmux.kill(pin, pid=pin.pid + 1).survivors == (pin.pid,)
    assert runs(pin.pid)
    assert tmux.kill(pin, pid=pin.pid, authorize=lambda pane: True).ok
    assert not runs(pin.pid)


@pytest.mark.parametrize("crash", ["after the claim", "inside it"])
def test_a_debt_follows_a_claim_through_a_crash(server, ledger, crash):
    code = """
        import os
        tmux, ledger = pp.Tmux(sys.argv[1]), pp.Ledger(sys.argv[2])
        pin = tmux.spawn(["sleep", "600"], ledger=ledger)
        if sys.argv[3] == "inside it":
            ledger._follow = lambda *_: os._exit(0)
        tmux.claim(pin, "new", ledger=ledger)
    """
    rig.output(rig.script(code, server.socket, ledger.path, crash))
    assert [(each.pin.owner, each.status) for each in ledger.replay()] == [("new", "killed")]
    assert (list(ledger), list(server.panes())) == ([], ["%0"])


def test_a_refused_claim_leaves_the_debt_as_it_was(tmux, ledger):
    pin = tmux.spawn(SLEEP)
    ledger.record(pin)
    theirs = tmux.claim(pin, "new")
    with pytest.raises(pp.OwnerChanged):
        tmux.claim(pin, "new", ledger=ledger)
    assert [outcome.reason for outcome in ledger.replay()] == ["owner_changed"]
    assert runs(theirs.pid)


def test_an_adopted_pane_is_due_when_its_adopter_ends(server, tmux, ledger):
    owed, free = tmux.spawn(SLEEP), tmux.spawn(SLEEP)
    debt = ledger.record(owed, daemons=True)
    assert ledger.replay(progress=lambda done, due: done or ledger.adopt(owed)) == ()
    assert list(ledger) == [pp.Debt(debt.id, owed, (), None, True, None, False, daemons=True)]
    rig.output(rig.script("pp.Ledger(sys.argv[1]).adopt(sys.argv[2])", ledger.path, free))
    assert ledger.replay() == (pp.Outcome(free, "killed"),)
    assert runs(owed.pid)


def test_the_graces_of_many_servers_overlap(ledger, connect, tmp_path):
    """Each handler waits for all the others to have begun."""
    log = tmp_path / "log"
    wait = f"echo >> {log}; until [ $(wc -l < {log}) -ge 3 ]; do sleep 0.01; done; exit"
    with rig.Server() as first, rig.Server() as second, rig.Server() as third:
        for tmux in map(connect, (first, second, third)):
            pin = tmux.spawn(["sh", "-c", f"trap '{wait}' TERM; echo ready; read line"])
            until(lambda tmux=tmux, pin=pin: "ready" in tmux.capture(pin))
            ledger.record(pin)
        assert ledger.replay(grace=600).ok
