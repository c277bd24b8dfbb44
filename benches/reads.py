"""Measures proofs, snapshots, and syncs that find no change."""

import contextlib
import itertools
import os
import select

import libtmux
import psutil

from paneproof import _native
from stage import Stage
from timing import Target, race, ratio, timed

PROVE = {10: 12, 100: 8, 1000: 4}
QUIET = {10: 2_000, 100: 8_000, 1000: 60_000}
CHATTY = ["sh", "-c", "while :; do echo 'some output from an agent'; done"]


def contest(stage, rounds, settle, is_idle=True):
    tmux, pids = stage.tmux, stage.panes()
    pin = tmux.pin(list(pids)[len(pids) // 2])
    server = libtmux.Server(socket_path=stage.socket)
    with (
        stage.floor() as floor,
        tmux.watch(refresh=3600, output=is_idle) as watcher,
        select.epoll() as epoll,
    ):
        while watcher.sync() or watcher.wait(0.1):
            pass
        contenders = {
            "prove": timed(
                lambda: tmux.prove(pin), lambda proof: proof.pane.pid == pids[pin.pane_id]
            ),
            "floor of prove": floor(pin.pane_id),
            "snapshot": timed(lambda: {pane.id: pane.pid for pane in tmux.snapshot()}, pids),
            "floor of snapshot": floor("all"),
            "quiet sync": timed(watcher.sync, (), calls=1000),
            "epoll.poll(0)": timed(epoll.poll, [], before=lambda: 0, calls=1000),
            "fork": timed(stage.forked_pids, pids),
            "fork and psutil": timed(stage.forked_identities, pids),
            "libtmux": timed(lambda: {p.pane_id: int(p.pane_pid) for p in server.panes}, pids),
        }
        return race(contenders, rounds, settle)


def process_table(stage, rounds):
    """Time readings of the process table. Only processes that are known to stay are checked."""
    panes = {(pid, stage.pid) for pid in stage.panes().values()}
    known = panes | {(os.getpid(), os.getppid())}
    contenders = {
        "whole": timed(
            lambda: _native.process_table(whole=True),
            lambda table: known <= {row[:2] for row in table},
        ),
        "as a reap reads it": timed(
            lambda: _native.process_table(whole=False),
            lambda table: panes <= {row[:2] for row in table},
        ),
        "psutil": timed(
            lambda: list(psutil.process_iter(["ppid", "create_time"])),
            lambda table: known <= {(each.pid, each.info["ppid"]) for each in table},
        ),
    }
    return race(contenders, rounds)


def sharded(rounds):
    """Return the microseconds of a proof when 1,000 panes are spread over ten servers."""
    with contextlib.ExitStack() as stack:
        stages = [stack.enter_context(Stage(100)) for _ in range(10)]
        turns = itertools.cycle([(it.tmux, it.tmux.pin("%50")) for it in stages])
        prove = timed(lambda it: it[0].prove(it[1]).status, "live", before=lambda: next(turns))
        return race({"prove": prove}, rounds)["prove"]["median_us"]


def run(report, is_short):
    for panes in PROVE:
        size = f"{panes:,} panes"
        with Stage(panes) as stage:
            rounds = {10: 60, 100: 40, 1000: 20}[panes] // (20 if is_short else 1)
            busy = report.reads[size] = contest(stage, rounds, lambda: None)
            idle = report.timings[f"{size}, from idle"] = contest(stage, rounds, stage.settle)
            if panes == 100:
                table = report.timings["process table"] = process_table(stage, rounds)

        def worse(name, slow, fast, goal, both=(busy, idle), size=size):
            return Target(f"{name}, {size}", min(ratio(it, slow, fast) for it in both), goal)

        report.targets.append(worse("`prove` against the fork", "fork", "prove", PROVE[panes]))
        (report.lesser_targets if panes == 10 else report.targets).append(
            worse("`snapshot` against libtmux", "libtmux", "snapshot", 20 if panes == 10 else 25)
        )
        report.lesser_targets += [
            worse("`snapshot` against fork and psutil", "fork and psutil", "snapshot", 5),
            worse("Quiet `sync` against that", "fork and psutil", "quiet sync", QUIET[panes]),
        ]
        for call in ("prove", "snapshot"):
            over = ratio(idle, call, f"floor of {call}")
            report.lesser_targets.append(
                Target(f"`{call}` over its floor, {size}", over, 1.2, True)
            )
    quiet = {size: results["quiet sync"] for size, results in report.reads.items()}
    growth = ratio(quiet, "1,000 panes", "10 panes")
    report.lesser_targets += [
        Target("Quiet `sync`, 1,000 panes over 10", growth, 1.5, True),
        Target("Quiet `sync` over `epoll`", ratio(idle, "quiet sync", "epoll.poll(0)"), 3, True),
        Target("Whole process table against psutil", ratio(table, "psutil", "whole"), 10),
    ]
    report.facts["`prove` among 1,000 panes as ten servers of 100"] = (
        f"{sharded(2 if is_short else 40):,.0f} µs; {busy['prove']['median_us']:,.0f} as one"
    )
    with Stage(10, CHATTY) as stage:
        found = contest(stage, 1 if is_short else 10, lambda: None, is_idle=False)
    report.reads["10, nine flooding"] = found
    speed = ratio(found, "fork", "prove")
    report.targets.append(Target("`prove` against the fork while nine panes flood", speed, 3))
