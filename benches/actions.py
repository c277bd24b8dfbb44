"""Measures kills, teardowns and replays, and counts the requests that each call makes."""

import contextlib
import ctypes
import os
import time
import tracemalloc

import psutil

import paneproof as pp
import rig
from stage import SLEEP, Stage
from timing import TRIES, Target, check, race, ratio, timed

GRACE = 0.5
IN_CLOSE_NOWRITE, IN_OPEN = 0x10, 0x20


def usual_kill(stage, pin, reap):
    """Kill a pane as careful programs do without paneproof: list twice, kill, and list again."""
    if stage.forked_pids().get(pin.pane_id) != pin.pid:
        return "refused"
    tree = psutil.Process(pin.pid).children(recursive=True) if reap else []
    if stage.forked_pids().get(pin.pane_id) != pin.pid:
        return "refused"
    for process in tree:
        process.terminate()
    stage.fork("kill-pane", "-t", pin.pane_id)
    return "unknown" if pin.pane_id in stage.forked_pids() else "killed"


def kills(stage, rounds):
    def victim():
        pin = stage.tmux.spawn(SLEEP, session="main")
        stage.settle()
        return pin

    calls = {
        "kill(reap=False)": lambda pin: stage.tmux.kill(pin, reap=False).status,
        "the usual recipe": lambda pin: usual_kill(stage, pin, False),
        "kill()": lambda pin: stage.tmux.kill(pin).status,
        "the recipe with psutil": lambda pin: usual_kill(stage, pin, True),
    }
    return race(
        {name: timed(call, "killed", before=victim) for name, call in calls.items()}, rounds
    )


@contextlib.contextmanager
def table_reads():
    """Count the readings of the process table, by watching an unrelated process's `stat`."""
    libc, counted = ctypes.CDLL(None), []
    # A reap skips processes that have no session, and the benchmark itself may have none.
    bystander = psutil.Popen(SLEEP, start_new_session=True)
    with bystander, open(f"/proc/{bystander.pid}/stat"):
        notices = libc.inotify_init1(os.O_NONBLOCK)
        libc.inotify_add_watch(
            notices, f"/proc/{bystander.pid}/stat".encode(), IN_OPEN | IN_CLOSE_NOWRITE
        )
        try:
            yield counted
            counted.append(len(os.read(notices, 1 << 20)) // 32)
        finally:
            os.close(notices)
            bystander.kill()


def teardown(stage):
    """Tear down 50 panes, and return the readings of the process table and the seconds taken."""
    pins = [stage.tmux.pin(stage.family(rig.STUBBORN)[0]) for _ in range(50)]
    with table_reads() as reads:
        start = time.perf_counter()
        check(stage.tmux.teardown(pins, grace=GRACE).ok, "the teardown left something")
        seconds = time.perf_counter() - start
    return reads[0], seconds


def quiet_syncs(stage, watcher):
    """Check that 1,000 syncs of an idle server make no requests.

    Counting attaches a client, which makes tmux change its socket's mode, and the first sync
    notices that. So the count for a single sync is subtracted.
    """

    def requests(syncs):
        def call():
            for _ in range(syncs):
                watcher.sync()

        return min(stage.requests_of("sync", call) for _ in range(TRIES))

    more = requests(1001) - requests(1)
    check(more <= 0, f"1,000 quiet syncs made {more} requests, not 0")
    return {"1,000 quiet syncs": more}


def counts(stage):
    tmux = stage.tmux
    pins = [tmux.pin(pane) for pane in stage.windows(22)]
    reaped = [tmux.pin(pane) for pane in stage.windows(201)]
    with tmux.watch(refresh=3600) as watcher:
        return {
            **stage.count("prove", lambda: tmux.prove(pins[0]), 1),
            **stage.count("snapshot", tmux.snapshot, 1),
            **stage.count("first sync", watcher.sync, 1),
            **quiet_syncs(stage, watcher),
            **stage.count("send", lambda: tmux.send(pins[0], "x"), 1),
            **stage.count("spawn", lambda: tmux.spawn(SLEEP, owner="team"), 4),
            **stage.count("read", lambda: tmux.read(pins[0]), 1),
            **stage.count("kill", lambda: tmux.kill(reaped[0]), 4),
            **stage.count("teardown(200)", lambda: tmux.teardown(reaped[1:]), 5),
            **stage.count("kill(reap=False)", lambda: tmux.kill(pins[1], reap=False), 1),
            **stage.count(
                "teardown(20, reap=False)", lambda: tmux.teardown(pins[2:], reap=False), 1
            ),
        }


def replay(stage, count):
    """Return the seconds and the peak bytes of a replay of `count` debts whose panes have gone."""
    ledger = pp.Ledger(stage.folder / f"ledger-{count}")
    pin = stage.tmux.spawn(SLEEP)
    stage.tmux.kill(pin)
    pins = [pp.Pin(f"%{100_000 + n}", pin.pid, None, stage.socket, pin._seal) for n in range(count)]
    costs = []
    for is_traced in (False, True):
        with stage.stalled():
            pp.Tmux(stage.socket, timeout=0.01).teardown(pins, ledger=ledger)
        if is_traced:
            tracemalloc.start()
        start = time.perf_counter()
        outcomes = ledger.replay()
        costs.append(
            tracemalloc.get_traced_memory()[1] if is_traced else time.perf_counter() - start
        )
        check(outcomes.ok and len(outcomes) == count, "a replay left debts")
    tracemalloc.stop()
    return costs


def run(report, is_short):
    with Stage(9) as stage:
        found = report.timings["kill, 10 panes"] = kills(stage, 2 if is_short else 40)
        speed = ratio(found, "the usual recipe", "kill(reap=False)")
        report.lesser_targets.append(
            Target("`kill(reap=False)` against the usual recipe", speed, 8)
        )
        reads, seconds = min(teardown(stage) for _ in range(TRIES))
        check(reads <= 3, f"a teardown read the process table {reads} times")
        report.lesser_facts["Teardown of 50 panes with stubborn children"] = (
            f"{seconds:.2f} s with a grace of {GRACE} s"
        )
        report.lesser_facts["That teardown's looks at an unrelated process"] = str(reads)
        made = counts(stage).items()
        report.lesser_facts["Requests a call, none with a fork"] = ", ".join(
            f"{k} {v}" for k, v in made
        )
        few, many = replay(stage, 1000), replay(stage, 10_000)
        report.lesser_facts["Replay of 1,000 and of 10,000 debts"] = (
            f"{few[0] * 1e3:.0f} and {many[0] * 1e3:.0f} ms; "
            f"{few[1] / 1e6:.1f} and {many[1] / 1e6:.1f} MB of Python objects at the peak"
        )
