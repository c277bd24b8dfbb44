"""Measures a proof over ssh, the round trips of each call, and a watcher of many servers."""

import contextlib
import os
import statistics
import time

import paneproof as pp
import rig
import sshd
from stage import SLEEP, Stage
from timing import Target, check, race, ratio, timed

DELAY = """
import os, sys, time
while data := os.read(0, 1 << 16):
    time.sleep(0.05)
    os.write(1, data)
"""


def over_ssh(stage, rounds):
    (private := stage.folder / "far").mkdir()
    with (
        sshd.serving(stage.folder, private) as ssh,
        sshd.shared(ssh, stage.folder) as shared,
        pp.Tmux(
            private / "socket", via=ssh, remote_command=rig.PANEPROOF, config_file=os.devnull
        ) as far,
    ):
        pin, local = [far.spawn(SLEEP) for _ in range(10)][5], stage.tmux.pin("%5")
        listing = [*shared, f"tmux -S {private}/socket list-panes -a"]
        contenders = {
            "remote prove": timed(lambda: far.prove(pin).status, "live"),
            "local prove": timed(lambda: stage.tmux.prove(local).status, "live"),
            "ssh with ControlMaster": timed(lambda: rig.output(listing).count("\n"), 10),
        }
        return race(contenders, rounds)


def round_trips(stage):
    """Count each call's round trips, from its time when every request is delayed by 50 ms."""
    via = ["sh", "-c", 'delay=$1; shift; "$0" -c "$delay" | "$@"', rig.sys.executable, DELAY]
    with pp.Tmux(stage.socket, via=via, remote_command=rig.PANEPROOF) as far:
        pin, trips = far.spawn(SLEEP), {}
        for name, call in {
            "prove": far.prove,
            "read": far.read,
            "wait": lambda it: far.wait_idle(it, 0),
            "kill": far.kill,
        }.items():
            start = time.perf_counter()
            call(pin)
            trips[name] = int((time.perf_counter() - start) / 0.05)
    return trips


def fleet(hosts, panes):
    with contextlib.ExitStack() as stack:
        stages = [stack.enter_context(Stage(panes)) for _ in range(hosts)]
        links = [
            stack.enter_context(
                pp.Tmux(it.socket, via=[], remote_command=rig.PANEPROOF, timeout=60)
            )
            for it in stages
        ]
        watcher, delays = stack.enter_context(pp.watch(links)), []
        check(len(watcher.sync()) == hosts * panes, "the watcher missed panes")
        for stage in stages:
            stage.tmux.kill(stage.tmux.pin("%3"), reap=False)
            start = time.perf_counter()
            watcher.wait()
            check([event.kind for event in watcher.sync()] == ["exited"], "a change was missed")
            delays.append(time.perf_counter() - start)
        return statistics.median(delays)


def run(report, is_short):
    with Stage(10) as stage:
        if sshd.is_possible():
            found = report.timings["10 panes"] = over_ssh(stage, 1 if is_short else 10)
            report.targets += [
                Target(
                    "A remote `prove` against ssh",
                    ratio(found, "ssh with ControlMaster", "remote prove"),
                    15,
                ),
                Target(
                    "A remote `prove` over a local one",
                    ratio(found, "remote prove", "local prove"),
                    4,
                    True,
                ),
            ]
        trips = round_trips(stage).items()
        report.lesser_facts["Round trips over a link"] = ", ".join(f"{k} {v}" for k, v in trips)
    hosts = 2 if is_short else 20
    report.targets.append(
        Target(
            f"ms until a change shows, of {hosts} links with 50 panes",
            fleet(hosts, 50) * 1e3,
            5,
            True,
        )
    )
