"""Proofs, snapshots and quiet syncs."""

import os
import select

import libtmux
import psutil

from paneproof import _native
from stage import Stage
from timing import Target, race, ratio, timed

PROVE = {10: 10, 100: 5, 1000: 3}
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
    """Other processes come and go, so answers are checked for those that are known to stay."""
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


def run(report, is_short):
    for panes in PROVE:
        with Stage(panes) as stage:
            rounds = {10: 100, 100: 40, 1000: 20}[panes] // (20 if is_short else 1)
            found = report.reads[f"{panes:,} panes"] = contest(stage, rounds, stage.settle)
            if panes == 100:
                table = report.others["process table"] = process_table(stage, rounds)
        report.targets += [
            Target(f"{name}, {panes:,} panes", ratio(found, slow, fast), goal, "floor" in name)
            for name, slow, fast, goal in [
                ("`prove` against the fork", "fork", "prove", PROVE[panes]),
                ("`snapshot` against libtmux", "libtmux", "snapshot", 20),
                ("`snapshot` against fork and psutil", "fork and psutil", "snapshot", 5),
                (
                    "Quiet `sync` against fork and psutil",
                    "fork and psutil",
                    "quiet sync",
                    QUIET[panes],
                ),
                ("`prove` over its floor", "prove", "floor of prove", 1.2),
                ("`snapshot` over its floor", "snapshot", "floor of snapshot", 1.2),
            ]
        ]
    quiet = {size: results["quiet sync"] for size, results in report.reads.items()}
    report.targets += [
        Target(
            "Quiet `sync`, 1,000 panes over 10", ratio(quiet, "1,000 panes", "10 panes"), 1.5, True
        ),
        Target(
            "Quiet `sync` over `epoll.poll(0)`",
            ratio(found, "quiet sync", "epoll.poll(0)"),
            3,
            True,
        ),
        Target("Whole process table against psutil", ratio(table, "psutil", "whole"), 10),
    ]
    with Stage(10, CHATTY) as stage:
        report.reads["10 printing"] = contest(
            stage, 1 if is_short else 10, lambda: None, is_idle=False
        )
