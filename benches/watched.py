"""Proofs from a watcher, a watcher at rest, and a loop of proofs beside control mode."""

import subprocess
import sys
import time

from control import Connection
from stage import Stage
from timing import Target, check, cpu_of, cpu_seconds, race, ratio, timed

GOALS = {10: 25, 100: 50, 1000: 500}
HERTZ, PINS = 100, 100
QUIETLY = "-f", "no-output,ignore-size"
CHANGER = """
import itertools, sys, time, paneproof as pp
tmux = pp.Tmux(sys.argv[1], timeout=60)
pin = tmux.pin("%1")
for number in itertools.count():
    pin = tmux.claim(pin, f"owner-{number}")
    time.sleep(0.1)
"""


def question(pane):
    return f"list-panes -t {pane} -F '#{{pane_id}} #{{pane_pid}} #{{pane_dead}}'\n".encode()


def proofs(stage, rounds):
    pin = stage.tmux.pin("%5")
    with Connection(stage.socket, *QUIETLY) as control, stage.tmux.watch() as watcher:
        watcher.sync()
        asked = question(pin.pane_id)
        contenders = {
            "watcher.prove": timed(lambda: watcher.prove(pin).pane.pid, pin.pid, calls=100),
            "control mode": timed(
                lambda: control.send(asked) or control.reply(), f"{pin.pane_id} {pin.pid} 0\n"
            ),
        }
        return race(contenders, rounds)


def resting(stage, seconds, **options):
    """The percent of a core that a watcher in its loop and tmux take together."""
    with stage.tmux.watch(**options) as watcher:

        def follow(seconds):
            end = time.monotonic() + seconds
            while (left := end - time.monotonic()) > 0:
                watcher.wait(left)
                watcher.sync()

        # Each pane is searched for an agent during its first five seconds.
        follow(7 if options else 1)
        before = cpu_seconds(stage)
        follow(seconds)
        return (cpu_seconds(stage) - before) / seconds * 100


def ticking(stage, seconds):
    """The CPU seconds of a tick that proves 100 pins, while another process claims a pane.

    Control mode is given its cheapest way, one listing a tick. It falls behind the 100 Hz.
    What the claims cost tmux while nobody looks is taken off both.
    """
    pins = [stage.tmux.pin(pane) for pane in list(stage.panes())[-PINS:]]
    listing = b"list-panes -a -F '#{pane_id} #{pane_pid} #{pane_dead}'\n"

    def cost(tick, pid=None, claiming=0):
        def used():
            return cpu_seconds(stage) + (cpu_of(pid) if pid else 0)

        before, start, ticks = used(), time.monotonic(), 0
        while time.monotonic() < start + seconds:
            check(tick(), "a live pin was not proven")
            ticks += 1
            time.sleep(max(0, start + ticks / HERTZ - time.monotonic()))
        return (used() - before - claiming * (time.monotonic() - start)) / ticks

    def by_watcher():
        watcher.sync()
        return all(watcher.prove(pin).status == "live" for pin in pins)

    def by_control_mode():
        control.send(listing)
        rows = set(control.reply().splitlines())
        return all(f"{pin.pane_id} {pin.pid} 0" in rows for pin in pins)

    with subprocess.Popen([sys.executable, "-c", CHANGER, stage.socket]) as changer:
        try:
            time.sleep(1)
            before = cpu_of(stage.pid)
            time.sleep(seconds)
            claiming = (cpu_of(stage.pid) - before) / seconds
            with stage.tmux.watch() as watcher:
                watcher.sync()
                by_watcher()
                ours = cost(by_watcher, claiming=claiming)
            with Connection(stage.socket, *QUIETLY) as control:
                return ours, cost(by_control_mode, control.client.pid, claiming)
        finally:
            changer.kill()


def run(report, is_short):
    for panes, goal in list(GOALS.items())[: 2 if is_short else 3]:
        size, seconds = f"{panes:,} panes", 1 if is_short else 10
        with Stage(panes) as stage:
            found = proofs(stage, 2 if is_short else 20)
            report.calls.setdefault(size, {})["watcher.prove"] = found["watcher.prove"]
            speed = ratio(found, "control mode", "watcher.prove")
            report.targets.append(
                Target(f"`watcher.prove` against control mode, {size}", speed, goal)
            )
            for options in [{}] if is_short else [{}, {"output": True, "agents": True}]:
                name = f"% of a core at rest, {size}{', with output and agents' * bool(options)}"
                report.targets.append(Target(name, resting(stage, seconds, **options), 0.1, True))
            if panes == 1000:
                ours, theirs = ticking(stage, seconds)
                report.targets.append(
                    Target("A tick of 100 proofs against control mode", theirs / ours, 20)
                )
