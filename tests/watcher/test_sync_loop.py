"""Watchers on a busy server, checked against tmux's own listing and against `tmux.prove`.

Set `OPERATIONS=100000` and `JOBS=5000` in the environment for the long forms of these tests.
"""

import contextlib
import os
import random
import subprocess
import sys
import time

import psutil
import pytest

import rig
from proofs import facts

pytestmark = pytest.mark.one_transport

OTHER_PROCESS = """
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
IGNORES_HUP = ["env", "--ignore-signal=HUP", "sleep", "600"]
FIELDS = {"note": "#{@note}"}
VERBS = ["kill-pane", "kill-window", "respawn", "claim", "kill", "die", "swap", "burst", "note"]


@contextlib.contextmanager
def another_process(server):
    with subprocess.Popen(
        rig.script(OTHER_PROCESS, server.socket), stdin=-1, stdout=-1, text=True
    ) as it:

        def do(*words):
            print(*words, file=it.stdin, flush=True)
            assert it.stdout.readline()

        yield do


class Replay:
    """Rebuilds the set of running panes from nothing but a watcher's events."""

    def __init__(self, watcher, block):
        self.watcher, self.block, self.panes = watcher, block, {}

    def sync(self, fresh=False):
        for event in self.watcher.sync(fresh, block=self.block):
            if event.pane is None:
                continue
            if event.kind != "replaced":
                assert (event.pane.id in self.panes) == (event.kind != "appeared"), event
            self.panes[event.pane.id] = event.pane
            if event.kind == "exited":
                del self.panes[event.pane.id]
        return self.panes

    def view(self):
        return {pane.id: pane for pane in self.watcher.snapshot}


def operate(server, do, dice, verb, pin):
    pane = pin.pane_id
    match verb:
        case "restart":
            server.close()
            server.folder.mkdir()
            server.tracked = []
            server.start()
        case "respawn":
            do("respawn-pane", "-k", "-t", pane, *IGNORES_HUP)
        case "claim":
            do("claim", pin, f"owner{dice.random()}")
        case "kill":
            do("kill", pin)
        case "die":
            do("set", "-p", "-t", pane, "remain-on-exit", "on")
            os.kill(pin.pid, 9)
            rig.until(lambda: not rig.runs(pin.pid))
        case "swap":
            do("swap-pane", "-d", "-s", pane, "-t", "%0", ";", "kill-pane", "-t", pane)
        case "burst":
            do("new-window", "-d", "-t=main:", *rig.SLEEP, ";", "kill-pane", "-t", pane)
        case "note":
            do("set", "-p", "-t", pane, "@note", dice.choice(["a", "b\\n", "\\\\", "é$x"]))
        case _:
            do(verb, "-t", pane)


def test_generated_operations_leave_no_watcher_with_a_wrong_proof_or_view(server, tmux):
    dice, live, old, wrong = random.Random(os.environ.get("SEED", 1)), [], [], []
    # The refresh is an hour, so only the kernel's notices can keep these watchers right.
    with (
        tmux.watch(3600, FIELDS) as blocking,
        tmux.watch(3600, FIELDS) as unblocked,
        another_process(server) as do,
    ):
        replays = Replay(blocking, block=True), Replay(unblocked, block=False)
        for number in range(int(os.environ.get("OPERATIONS", 600))):
            if len(live) < 4:
                for _ in range(3):
                    do("new-window", "-d", "-t=main:", *dice.choice([rig.SLEEP, IGNORES_HUP]))
                live = [it.pin for it in tmux.snapshot() if it.id != "%0" and not it.dead]
            pin = live.pop(dice.randrange(len(live)))
            process, given = psutil.Process(pin.pid), dice.choice([pin, pin, str(pin), pin.pane_id])
            assert [it.prove(given).status for it in (blocking, unblocked)] == ["live"] * 2

            verb = "restart" if number % 300 == 299 else dice.choice(VERBS)
            operate(server, do, dice, verb, pin)
            live = [] if verb == "restart" else live
            pins = [given, *dice.sample(old, min(len(old), dice.randrange(3))), *live[:1]]
            watchers = dice.sample([blocking, unblocked], 2)
            proofs = [it.prove_many(pins) if number % 2 else map(it.prove, pins) for it in watchers]
            ours = [[*map(facts, it)] for it in proofs]
            if ours != [theirs := [facts(tmux.prove(it)) for it in pins]] * 2:
                wrong.append((number, verb, ours, theirs))

            old = [*old[-20:], pin]
            if verb in ("respawn", "claim", "note"):
                live.append(tmux.pin(pin.pane_id))
            if verb == "die":
                do("kill-pane", "-t", pin.pane_id)
            if verb not in ("claim", "note"):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            for replay in replays:
                if dice.random() < 0.3:
                    replay.sync()
            if number % 20 == 19:
                truth = {pane.id: pane for pane in tmux.snapshot(FIELDS)}
                assert {id: it.pid for id, it in truth.items()} == server.panes()
                assert replays[0].sync(fresh=True) == truth == replays[0].view()
                replays[1].sync(fresh=True)
                rig.until(lambda truth=truth: replays[1].sync() == truth == replays[1].view())
    assert wrong == [], wrong[0]


@pytest.fixture
def busy_cores():
    spin = [sys.executable, "-IS", "-c", "while True: pass"]
    spinners = [subprocess.Popen(spin) for _ in range(min(os.cpu_count(), 2))]
    yield
    for spinner in spinners:
        spinner.kill()
        spinner.wait()


@pytest.mark.usefixtures("busy_cores", "notices")
@pytest.mark.parametrize("block", [True, False])
def test_each_job_that_prints_and_ends_has_its_exit_with_no_refresh(server, tmux, block):
    os.mkfifo(go := server.folder / "go")
    delays = []
    with tmux.watch(refresh=3600) as watcher:

        def await_event(kind, pane):
            while (kind, pane) not in [(it.kind, it.pane.id) for it in watcher.sync(block=block)]:
                assert watcher.wait(30), f"{pane} never {kind}"

        for number in range(int(os.environ.get("JOBS", 30))):
            job = f"read x < {go}; seq {1000 + number * 37 % 4000}"
            remains = "on" if number % 3 == 0 else "off"
            words = ["set", "-g", "remain-on-exit", remains, ";", "new-window", "-dPF#D", job]
            pane = tmux.unguarded(*words).stdout.strip()
            await_event("appeared", pane)
            go.write_text("\n")
            start = time.monotonic()
            await_event("exited", pane)
            delays.append(time.monotonic() - start)
            tmux.unguarded("kill-pane", "-t", pane)
    print(f"The slowest of {len(delays)} took {max(delays):.3f} s from its start to its event.")
