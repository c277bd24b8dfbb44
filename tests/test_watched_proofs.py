"""`watcher.prove`, judged by `tmux.prove`; and rest, judged by the server's context switches.

`OPERATIONS=200000` is the long form.
"""

import asyncio
import contextlib
import os
import random
import resource
import signal
import subprocess
import threading
import time

import psutil
import pytest

import paneproof as pp
import rig
from paneproof import aio
from paneproof.testing import stand_in

pytestmark = pytest.mark.one_transport

OTHER = """
    import os, time
    tmux = pp.Tmux(sys.argv[1], timeout=60)
    for line in sys.stdin:
        verb, *words = line.split()
        try:
            if verb == "claim":
                tmux.claim(words[0], words[1])
            elif verb == "kill":
                tmux.kill(words[0], reap=False)
            else:
                tmux.unguarded(verb, *words)
        except pp.Error:
            pass
        print(flush=True)"""
DEAF = ["env", "--ignore-signal=HUP", "sleep", "600"]


def facts(proof):
    pane = getattr(proof, "pane", None)
    return proof.status, getattr(proof, "reason", None), pane and (pane.pid, pane.owner, pane.dead)


def switches(server):
    return psutil.Process(server.pid).num_ctx_switches()


def is_kept(server, watcher, pin):
    """Other tests' terminals are notices too, so a caller tries again."""
    before = switches(server)
    return watcher.prove(pin).status == "live" and switches(server) == before


@contextlib.contextmanager
def another_process(server):
    with subprocess.Popen(rig.script(OTHER, server.socket), stdin=-1, stdout=-1, text=True) as it:

        def do(*words):
            print(*words, file=it.stdin, flush=True)
            assert it.stdout.readline()

        yield do


def test_it_never_disagrees_with_tmux_straight_after_an_operation(server, tmux):
    dice, live, old, wrong = random.Random(os.environ.get("SEED", 1)), [], [], []
    verbs = ["kill-pane", "kill-window", "respawn", "claim", "kill", "die", "swap", "burst"]
    # With no refresh, only the kernel's notices can be what keeps it right.
    with tmux.watch(refresh=3600) as watcher, another_process(server) as do:
        for number in range(int(os.environ.get("OPERATIONS", 600))):
            if len(live) < 4:
                for _ in range(3):
                    do("new-window", "-d", "-t=main:", *dice.choice([rig.SLEEP, DEAF]))
                live = [it.pin for it in tmux.snapshot() if it.id != "%0" and not it.dead]
            pin = live.pop(dice.randrange(len(live)))
            pane, process = pin.pane_id, psutil.Process(pin.pid)
            given = dice.choice([pin, pin, str(pin), pane])
            assert watcher.prove(given).status == "live"
            match verb := "restart" if number % 300 == 299 else dice.choice(verbs):
                case "restart":
                    server.close()
                    server.folder.mkdir()
                    server.tracked, live = [], []
                    server.start()
                case "respawn":
                    do("respawn-pane", "-k", "-t", pane, *DEAF)
                case "claim":
                    do("claim", pin, f"owner{number}")
                case "kill":
                    do("kill", pin)
                case "die":
                    do("set", "-p", "-t", pane, "remain-on-exit", "on")
                    process.kill()
                    rig.until(lambda pid=pin.pid: not rig.runs(pid))
                case "swap":
                    do("swap-pane", "-d", "-s", pane, "-t", "%0", ";", "kill-pane", "-t", pane)
                case "burst":
                    do("new-window", "-d", "-t=main:", *rig.SLEEP, ";", "kill-pane", "-t", pane)
                case _:
                    do(verb, "-t", pane)
            for each in given, *dice.sample(old, min(len(old), 1)), *live[:1]:
                if (ours := facts(watcher.prove(each))) != (theirs := facts(tmux.prove(each))):
                    wrong.append((number, verb, ours, theirs))
            old = [*old[-20:], pin]
            if verb in ("respawn", "claim"):
                live.append(tmux.pin(pane))
            if verb == "die":
                do("kill-pane", "-t", pane)
            if verb != "claim":
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            if dice.random() < 0.1:
                watcher.sync()
    assert wrong == []


@pytest.mark.local
@pytest.mark.usefixtures("notices")
def test_it_does_not_ask_and_takes_no_event(server, tmux):
    pin, other = (tmux.pin(server.window()) for _ in range(2))
    with tmux.watch(refresh=3600) as watcher:
        watcher.sync()
        rig.until(lambda: is_kept(server, watcher, pin))
        tmux.kill(other)
        assert watcher.prove(other).status == "gone"
        assert [event.kind for event in watcher.sync()] == ["exited"]
        assert watcher.prove("nonsense") == tmux.prove("nonsense")
        os.unlink(server.socket)
        assert watcher.prove(pin) == tmux.prove(pin)


@pytest.mark.local
@pytest.mark.usefixtures("notices")
def test_proofs_are_kept_though_the_server_never_sleeps(server, connect):
    tmux = connect(server, timeout=1)
    pin = tmux.pin(server.window())
    server.windows(4, "yes")

    def is_kept_after_a_terminal_opened(watcher):
        server.window()
        watcher.prove(pin)
        with server.stalled():
            return watcher.prove(pin).status == "live"

    with tmux.watch(refresh=3600) as watcher:
        watcher.prove(pin)
        rig.until(lambda: is_kept_after_a_terminal_opened(watcher))


def test_panes_with_no_agent_are_searched_without_asking_tmux(server, tmux):
    server.windows(count := 60)
    before = switches(server).voluntary
    with tmux.watch(agents=True) as watcher:
        assert [event.kind for event in watcher.sync()] == ["appeared"] * (count + 1)
    assert switches(server).voluntary - before < count


def test_a_hook_that_delays_the_closing_of_a_terminal_hides_no_kill(server, tmux):
    pin = tmux.pin(server.started(*DEAF))
    server("set-hook", "-g", "window-renamed", "wait-for never")
    with tmux.watch(refresh=3600) as watcher:
        server("rename-window", "-t", pin.pane_id, "blocks")
        assert [watcher.prove(pin).status for _ in range(2)] == ["live"] * 2
        server("kill-window", "-t", pin.pane_id)
        assert watcher.prove(pin).status == "gone"


def test_a_move_and_a_stopped_server_are_seen_with_no_sync(server, connect):
    tmux = connect(server, timeout=1)
    pin = tmux.pin(server.window())
    with tmux.watch(refresh=0.05) as watcher:
        before = watcher.prove(pin).pane.window_id
        server("join-pane", "-s", pin.pane_id, "-t", "%0")
        rig.until(lambda: watcher.prove(pin).pane.window_id != before)
        with server.stalled():
            rig.until(lambda: watcher.prove(pin).status == "unavailable")
        assert watcher.prove(pin).status == "live"


@pytest.mark.local
def test_a_death_is_seen_when_descriptors_are_short_or_notices_overflow(server, tmux):
    pins, limits = [*map(tmux.pin, server.windows(40))], resource.getrlimit(resource.RLIMIT_NOFILE)
    server("set", "-g", "remain-on-exit", "on")
    resource.setrlimit(resource.RLIMIT_NOFILE, (rig.descriptors() * 2 + 24, limits[1]))
    try:
        with tmux.watch(refresh=3600) as watcher:
            assert {watcher.prove(pin).status for pin in pins * 2} == {"live"}
            for pin in pins[0], pins[-1]:
                with server.stalled():
                    os.kill(pin.pid, signal.SIGKILL)
                    rig.until(lambda pid=pin.pid: not rig.runs(pid))
                assert watcher.prove(pin).reason == "dead"
            for number in range(20_000):
                (server.folder / f"noise{number % 2}").write_text("x")
            tmux.claim(pins[1], "another")
            assert watcher.prove(pins[1]).reason == "owner_changed"
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_hidden_server_and_an_event_loop_get_right_answers(server):
    async def statuses(socket):
        tmux = aio.Tmux(socket)
        pin = await tmux.pin(server.window())
        async with tmux.watch(refresh=3600) as watcher:
            found = [(await watcher.prove(pin)).status for _ in range(2)]
            server("kill-pane", "-t", pin.pane_id)
            return [*found, (await watcher.prove(pin)).status]

    with rig.relayed(server) as relay:
        for socket in relay, server.socket:
            assert asyncio.run(statuses(socket)) == ["live", "live", "gone"]


@pytest.mark.local
@pytest.mark.usefixtures("notices")
def test_watchers_and_a_wait_at_rest_wake_neither_tmux_nor_each_other(server, tmux):
    pin, (pane, say) = tmux.pin(server.window()), server.speaker()
    pp.Agent.start(tmux, stand_in())
    wait = threading.Thread(target=tmux.wait_for, args=[pane, "end"], kwargs={"timeout": None})
    wait.start()
    with contextlib.ExitStack() as stack:
        stack.callback(wait.join)
        stack.callback(say, "end")
        watchers = [
            stack.enter_context(tmux.watch(0.05, output=output, agents=agents))
            for output, agents in [(False, False), (True, False), (False, True)]
        ]

        def tick():
            return [event.kind for watcher in watchers for event in watcher.sync()]

        def rests():
            before, end = switches(server), time.monotonic() + 1.2
            while time.monotonic() < end:
                tick()
                watchers[0].prove(pin)
                watchers[0].wait(0.05)
            return switches(server) == before

        rig.until(rests)
        server("join-pane", "-s", pin.pane_id, "-t", "%0")
        kinds = []
        rig.until(lambda: kinds.extend(tick()) or kinds.count("moved") == 3)


def test_a_field_that_changes_while_tmux_sleeps_is_still_seen(server, tmux):
    os.mkfifo(go := server.folder / "go")
    server.window("sh", "-c", f"read x < {go}; cd /usr; exec sleep 600")
    with tmux.watch(0.02, fields={"folder": "#{pane_current_path}"}) as watcher:
        for _ in range(10):
            watcher.wait()
            watcher.sync()
        go.write_text("\n")
        rig.until(lambda: "/usr" in [it.pane.fields["folder"] for it in watcher.sync()])
