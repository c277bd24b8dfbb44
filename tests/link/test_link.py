"""Links and `serve`. The behaviour tests also run over a link, with `--transports link`."""

import asyncio
import contextlib
import functools
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import acting_wait
import paneproof as pp
import rig
import sshd
from paneproof import aio
from paneproof._backend import loop, waiting
from rig import SLEEP, runs, until


def linked(server, via=(), **options):
    return pp.Tmux(server.socket, via=via, remote_command=rig.PANEPROOF, **options)


def far_pid(tmux):
    return tmux._backend.connection.stream().process.pid


def test_over_ssh_a_twin_is_never_taken_for_ours(server, tmp_path):
    if not sshd.is_possible():
        pytest.skip("needs root, and OpenSSH's server")
    here, ledger = pp.Tmux(server.socket), pp.Ledger(tmp_path / "ledger")
    with (
        sshd.serving(tmp_path, server.folder) as ssh,
        linked(server, ssh, config_file=os.devnull) as far,
    ):
        odd = "$(touch x) '\""
        theirs, ours = far.spawn(rig.IGNORES_HUP, owner=odd, ledger=ledger), here.pin("%0")
        assert (theirs.pane_id, theirs.socket_path, theirs.owner) == ("%0", server.socket, odd)
        for tmux, pin in ((here, theirs), (far, ours)):
            with pytest.raises(pp.ProofUnavailable, match="other_server"):
                tmux.kill(pin)
        ledger.record(theirs)
        assert [outcome.reason for outcome in ledger.replay()] == ["other_server"]
        assert ledger.replay(through=[far]) == (pp.Outcome(theirs, "killed"),)
    assert (runs(ours.pid), list(ledger)) == (True, [])


def test_a_container_is_reaped_through_a_link(idle, isolated):
    enter = isolated("")[:-3]
    with linked(idle, enter, config_file=os.devnull) as tmux:
        pin = tmux.spawn(["sh", "-c", "trap '' HUP; sleep 600 & echo ready; wait"])
        tmux.wait_for(pin, "ready")
        assert len(tmux.processes(pin)) == 2
        assert not pp.Tmux(idle.socket).kill(tmux.spawn(SLEEP)).ok
        assert tmux.kill(pin).ok


def test_a_shell_command_runs_over_a_link(server):
    with linked(server) as tmux:
        pin = tmux.spawn(["bash", "--norc"])
        assert tmux.run(pin, "echo far; false", 30) == pp.Completed("far\n", 1, False)


def test_a_banner_is_skipped_and_a_missing_paneproof_is_named(server):
    with linked(server, ["sh", "-c", 'printf "Hello\\nno end"; exec "$@"', "sh"]) as tmux:
        assert pickle.loads(pickle.dumps(tmux)).prove("%0").status == "live"
    proof = pp.Tmux(via=["env"], remote_command="no-paneproof").prove("%0")
    assert (proof.reason, "install paneproof" in proof.detail) == ("link_down", True)


def test_threads_that_start_a_far_watcher_at_once_share_one_subscription(server):
    def followers():
        return [thread for thread in threading.enumerate() if thread.name == "paneproof-watch"]

    with linked(server, timeout=30) as far, ThreadPoolExecutor(8) as pool:
        for _ in range(20):
            before, together = followers(), threading.Barrier(8)
            with far.watch() as watcher:
                list(pool.map(lambda it: (it[0].wait(), it[1].fileno()), [(together, watcher)] * 8))
                assert [event.kind for event in watcher.sync(fresh=True)] == ["appeared"]
                until(lambda before=before: len({*followers()} - {*before}) == 1)


def test_a_frozen_link_is_an_outage_and_delays_no_other_server(server):
    with rig.Server() as other, linked(server, timeout=2) as far:
        near = pp.Tmux(other.socket)
        with pp.watch([near, far]) as watcher:

            def seen():
                watcher.wait(1)
                return [(event.tmux, event.kind) for event in watcher.sync()]

            assert {(event.tmux, event.kind) for event in watcher.sync()} == {
                (near, "appeared"),
                (far, "appeared"),
            }
            os.kill(frozen := server.track(far_pid(far)), signal.SIGSTOP)
            other.window(), server.window()
            assert until(seen) == [(near, "appeared")]
            with pytest.raises(pp.OutcomeUnknown):
                far.send("%0", "x")
            events = []
            until(lambda: events.extend(seen()) or len(events) >= 3)
            assert events == [(far, kind) for kind in ("unavailable", "restored", "appeared")]
            assert len(watcher.snapshots[far]) == 2
            os.kill(frozen, signal.SIGKILL)


def test_a_link_that_is_cut_at_any_instant_does_nothing_twice_and_leaks_no_pane(server, tmp_path):
    (pane, typed), dice, ledger = (
        server.recorder(),
        random.Random(1),
        pp.Ledger(tmp_path / "ledger"),
    )
    before, confirmed = server.panes(), []
    with linked(server, timeout=30) as tmux:
        for number in range(int(os.environ.get("CUTS", 12))):
            (cut := threading.Timer(dice.uniform(0, 0.04), os.kill, [far_pid(tmux), 9])).start()
            with contextlib.suppress(pp.OutcomeUnknown, pp.ProofUnavailable):
                for step in range(2):
                    tmux.send(pane, f"{number}.{step} ")
                    confirmed.append(f"{number}.{step}")
                    tmux.kill(tmux.spawn(SLEEP, session="main", ledger=ledger))
            cut.join()
            until(lambda: tmux.prove(pane).status == "live")
        tmux.send(pane, "end")
        for debt in ledger:
            ledger.record(debt.pin)
        until(lambda: ledger.replay(through=[tmux]).ok and server.panes() == before)
    words = until(lambda: typed().endswith(b"end") and typed().decode().split())
    assert (len(words), set(confirmed) - set(words)) == (len(set(words)), set())


def test_a_committed_kill_finishes_without_its_caller(server):
    pane, (child,) = server.family(rig.STUBBORN)
    pin = pp.Tmux(server.socket).pin(pane)
    code = (
        "import rig; pp.Tmux(sys.argv[1], via=[], remote_command=rig.PANEPROOF).kill(sys.argv[2])"
    )
    with subprocess.Popen(rig.script(code, server.socket, pin)) as caller:
        until(lambda: not runs(pin.pid))
        caller.kill()
    until(lambda: not runs(child))


def test_async_waits_cross_a_link_and_outlast_it(server):
    pane, say = server.speaker()

    async def main():
        async with aio.Tmux(server.socket, via=[], remote_command=rig.PANEPROOF) as tmux:
            pin = await tmux.pin(pane)
            waiting = asyncio.create_task(tmux.wait_for(pin, "Done"))
            await tmux.wait_idle(pin, 0.05)
            os.kill(far_pid(tmux.blocking), signal.SIGKILL)
            say("Done\n")
            return (await waiting).match[0]

    assert asyncio.run(main()) == "Done"


def test_a_request_past_the_limit_is_refused_at_once(server):
    with linked(server) as tmux, pytest.raises(pp.InvalidInput, match="past the limit"):
        tmux.send("%0", "\U0001f600" * 3_000_000)


@pytest.mark.parametrize(
    ("via", "cause"),
    [
        (["sh", "-c", "exec cat"], "leave out `-t`"),
        (["sh", "-c", 'exec "$@" </dev/null', "-"], "pass its input on"),
        (["sh", "-c", "exec </dev/null; sleep 1.2", "-"], "pass its input on"),
        (["sh", "-c", "kill -TTIN $$"], "host key"),
        (["env", "paneproof --timeout 3"], "one program or a list of words"),
        (["sh", "-c", "while :; do echo banner; sleep 0.01; done"], "silent"),
    ],
)
def test_a_carrier_that_cannot_work_names_its_cause(server, monkeypatch, via, cause):
    monkeypatch.setattr("paneproof._link.stream._SLOWEST_START", 3)
    with linked(server, via, timeout=1) as tmux:
        proof = tmux.prove("%0")
    assert (proof.reason, cause in proof.detail) == ("link_down", True), proof


def test_a_wait_on_a_frozen_link_ends_by_its_own_deadline(server):
    with linked(server, timeout=600) as tmux:
        os.kill(pid := far_pid(tmux), signal.SIGSTOP)
        try:
            with pytest.raises(pp.WaitTimeout) as caught:
                tmux.wait_for("%0", "never", timeout=0.2)
        finally:
            os.kill(pid, signal.SIGCONT)
    assert caught.value.proof.reason == "link_down"


def test_a_far_side_of_another_release_is_named(server):
    old = """if 1:
        import json, sys
        for line in sys.stdin:
            asked = json.loads(line)
            hello = {"result": {"protocol": 1, "paneproof": "0.0.9", "socket_path": "/s"}}
            error = {"error": {"code": -32601, "message": "", "data": {"code": "invalid_input"}}}
            reply = hello if asked["method"] == "hello" else error
            print(json.dumps({"jsonrpc": "2.0", "id": asked["id"]} | reply), flush=True)
    """
    with (
        linked(server, [sys.executable, "-c", old]) as tmux,
        pytest.raises(pp.ProofUnavailable, match=r"0\.0\.9 there .* upgrade the older"),
    ):
        tmux.capture("%0")


def test_a_wait_with_no_mark_finds_what_scrolled_by_while_its_link_was_down(server, tmp_path):
    pane, say = server.speaker()
    # The carrier logs what it is sent, and starts only while there is no file to stop it.
    script = f'[ -e {tmp_path}/down ] && exit 1; tee -a {tmp_path}/sent | "$@"'
    options = {"via": ["sh", "-c", script, "-"], "remote_command": rig.PANEPROOF, "timeout": 30}
    with pp.Tmux(server.socket, **options) as tmux, ThreadPoolExecutor() as pool:
        waiting = pool.submit(tmux.wait_for, pane, "DONE", timeout=60)
        rig.until(lambda: b"question-" in rig.read(tmp_path / "sent"))
        (tmp_path / "down").touch()
        tmux.close()
        say("DONE\n" + "more\n" * 100 + "END\n")
        rig.until(lambda: "END" in server("capture-pane", "-pt", pane))
        (tmp_path / "down").unlink()
        assert waiting.result().match[0] == "DONE"


@pytest.fixture
def acting(server, tmp_path):
    """A link, a way to make a wait that acts over it, and the words that the wait has logged."""
    log, program = tmp_path / "log", [sys.executable, acting_wait.__file__]
    log.touch()
    with pp.Tmux(server.socket, via=[], remote_command=program, timeout=600) as tmux:
        act = functools.partial(
            tmux._backend.wait, acting_wait.act_and_wait, pp.Pin("%0"), str(log)
        )
        yield tmux, act, lambda: log.read_text().split()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_wait_that_acts_is_not_sent_again_when_its_link_fails(server, acting, fault):
    tmux, act, logged = acting
    pid = server.track(far_pid(tmux))
    with ThreadPoolExecutor() as pool:
        result = pool.submit(waiting.drive, act(600, 0.1))
        until(logged)
        os.kill(pid, fault)
        with pytest.raises(pp.OutcomeUnknown):
            result.result(30)
    assert logged() == ["acted"]
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def test_a_wait_that_acts_may_answer_after_its_deadline(acting):
    _, act, logged = acting
    assert (waiting.drive(act(2, 0)), logged()) == ("answered", ["acted", "ended"])


def test_a_wait_that_acts_does_nothing_if_its_link_is_down():
    backend = pp.Tmux(via=["false"])._backend
    with pytest.raises(pp.ProofUnavailable, match="link_down"):
        waiting.drive(backend.wait(acting_wait.act_and_wait, pp.Pin("%0"), "", 0, 1))


def test_waits_that_act_hold_no_thread_and_are_cancelled_with_their_tasks(acting):
    tmux, act, logged = acting
    far_pid(tmux)

    async def main():
        before = threading.active_count()
        tasks = [asyncio.create_task(loop.drive(act(0, None))) for _ in range(20)]
        while len(logged()) < len(tasks):
            assert not (await asyncio.wait(tasks, timeout=0.01))[0]
        assert threading.active_count() - before <= 4
        for task in tasks:
            task.cancel()

    asyncio.run(main())
    until(lambda: logged().count("ended") == 20)
