"""Measures a sync loop on a busy server.

The loop has 100 ticks a second. Each tick syncs, follows keys and makes 100 proofs.
"""

import argparse
import contextlib
import gc
import math
import os
import random
import re
import statistics
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

sys.path.append(str(Path(__file__).parent.parent / "tests/helpers"))

import rig
from audit import Audit, Beliefs
from churn import PINS, ROUND, Churner
from contenders import CONTENDERS
from report import loop_table, target_table
from timing import TRIES, Target, check, cpu_of, cpu_seconds

HERTZ = 100
WARM_UP = 0.3
FULL_ROUNDS = 9
SHORT_ROUNDS = {"paneproof": 3, "control": 3}
"""The rounds of the short form. It takes three to include each kind of change to a pin."""
GOALS = {100: (2, 3, 1.6), 1000: (8, 10, 3)}
"""The goals against control mode, by the number of panes.

They are how many times quicker the mean tick must be, the same for the 99th percentile, and the
most CPU as a multiple of control mode's.
"""


@dataclass
class Tally:
    """The totals of one contender's rounds."""

    ticks: list = field(default_factory=list)
    round_means: list = field(default_factory=list)
    seconds: float = 0
    own_cpu: float = 0
    tmux_cpu: float = 0
    behind: dict = field(default_factory=lambda: {"proof": 0, "view": 0})

    def percent(self, cpu):
        return cpu / self.seconds * 100

    def figures(self, nobody):
        cpu = tmux = None
        if nobody:
            tmux = self.percent(self.tmux_cpu) - nobody.percent(nobody.tmux_cpu)
            cpu = self.percent(self.own_cpu) - nobody.percent(nobody.own_cpu) + tmux
        return {
            "mean_ms": statistics.mean(self.ticks) * 1e3,
            "p99_ms": sorted(self.ticks)[math.ceil(len(self.ticks) * 0.99) - 1] * 1e3,
            "cpu_percent": cpu,
            "tmux_percent": tmux,
            "hertz": len(self.ticks) / self.seconds,
            "proof_behind_ms": self.behind["proof"] * 1e3,
            "view_behind_ms": self.behind["view"] * 1e3,
        }


def ticking(tick, start, seconds):
    """Return each tick's start, end and answer. A loop that falls behind catches up if it can."""
    ticks, now = [], time.monotonic
    while (begun := now()) < start + seconds:
        answer = tick()
        ticks.append((begun, now(), answer))
        if (pause := start + len(ticks) / HERTZ - now()) > 0:
            time.sleep(pause)
    return ticks


def children_cpu(churner):
    """Return the CPU seconds of this process's living children, other than the churner."""
    seconds = 0
    for child in psutil.Process().children():
        with contextlib.suppress(OSError):
            seconds += cpu_of(child.pid) if child.pid != churner.pid else 0
    return seconds


def play(server, churner, name, number, tally):
    """Run one round of one contender, add it to `tally`, and check its answers."""
    churner.ask("prepare")
    pinned, facts = churner.answer()
    with CONTENDERS[name](server.socket, pinned) as contender:
        warm_up = ticking(contender.tick, time.monotonic(), 1 / HERTZ)
        gc.collect()
        children = children_cpu(churner)
        warm_up += ticking(contender.tick, time.monotonic(), WARM_UP)

        churner.ask("play", number, start := time.monotonic())
        cpu, tmux = cpu_seconds(server), cpu_of(server.pid)
        ticks = ticking(contender.tick, start, ROUND)
        cpu, tmux = cpu_seconds(server) - cpu, cpu_of(server.pid) - tmux
        tally.seconds += time.monotonic() - start
        tally.ticks += (durations := [end - begun for begun, end, _ in ticks])
        tally.round_means.append(statistics.mean(durations))
        tally.own_cpu += cpu - tmux + children_cpu(churner) - children
        tally.tmux_cpu += tmux
        log = churner.answer()
        if name == "nobody":
            return

        beliefs = Beliefs(pinned)
        for _, _, answer in warm_up:
            beliefs.after(answer)
        audit = Audit(name, beliefs, facts, log, contender.proof_delay)
        is_done = [audit.is_up_to_date(*tick) for tick in ticks][-1]
        tally.behind = {kind: max(it, tally.behind[kind]) for kind, it in audit.behind.items()}
        # The last changes must show too. The pause for the audit is not held against the loop.
        audit.excuse(time.monotonic() - ticks[-1][1])
        while not is_done:
            for tick in ticking(contender.tick, time.monotonic(), 1 / HERTZ):
                is_done = audit.is_up_to_date(*tick)


def contest(panes, rounds):
    """Run each contender for its number of `rounds`, in turns. Return the tally of each."""
    check(panes >= PINS, f"there must be at least {PINS} panes to prove")
    dice, tallies = random.Random(1), {name: Tally() for name in rounds}
    with rig.Server() as server, Churner(server.socket, panes) as churner:
        for number in range(max(rounds.values())):
            for name in dice.sample(list(rounds), len(rounds)):
                if number < rounds[name]:
                    play(server, churner, name, number, tallies[name])
    return tallies


def figures(tallies):
    nobody = tallies.get("nobody")
    return {
        CONTENDERS[name].label: it.figures(nobody)
        for name, it in tallies.items()
        if it is not nobody
    }


def targets(panes, found):
    """Compare the non-blocking loop with control mode, if both were run at a size with goals."""
    ours, control = (found.get(CONTENDERS[name].label) for name in ("paneproof", "control"))
    if not (ours and control and panes in GOALS):
        return []
    (mean, slow, cpu), size = GOALS[panes], f"{panes:,} panes"
    compared = [
        Target(
            f"Mean tick against control mode, {size}", control["mean_ms"] / ours["mean_ms"], mean
        ),
        Target(
            f"99th percentile of a tick against control mode, {size}",
            control["p99_ms"] / ours["p99_ms"],
            slow,
        ),
    ]
    if ours["cpu_percent"] is not None:
        # Noise can make a short run seem to cost nothing, and that must not meet the target.
        is_measured = min(ours["cpu_percent"], control["cpu_percent"]) > 0
        over = ours["cpu_percent"] / control["cpu_percent"] if is_measured else math.inf
        compared.append(
            Target(f"CPU of the sync loop over control mode's, {size}", over, cpu, True)
        )
    return compared


def published(name):
    page = (rig.ROOT / "docs/performance.md").read_text("utf-8")
    row = re.search(rf"^\| {re.escape(name)} \| ([0-9.,]+) \|", page, re.MULTILINE)
    check(row, f"docs/performance.md has no {name!r}; run make bench ARGS='--write --only sync'")
    return float(row[1].replace(",", ""))


def require_half_of_published(name, panes, tallies):
    """Fail if the ratio of the mean ticks is under half of the one in the manual.

    Other programs can only lengthen a tick. So before it fails, this repeats the rounds of both
    contenders, and takes the shortest of each round.
    """
    least, means = published(name) / 2, {it: tallies[it].round_means for it in SHORT_ROUNDS}

    def ratio():
        return sum(means["control"]) / sum(means["paneproof"])

    for _ in range(TRIES):
        if ratio() >= least:
            break
        for contender, again in contest(panes, SHORT_ROUNDS).items():
            means[contender] = list(map(min, means[contender], again.round_means))
    check(ratio() >= least, f"{name} is {ratio():.2f}, under half of the published {least * 2:g}")


def run(report, is_short):
    for panes in GOALS:
        rounds = dict.fromkeys(CONTENDERS, 1 if is_short else FULL_ROUNDS)
        if is_short:
            rounds |= SHORT_ROUNDS
            if panes > 100:
                del rounds["fork"], rounds["libtmux"]
        tallies = contest(panes, rounds)
        found = report.loops[f"{panes:,} panes"] = figures(tallies)
        mean, *others = targets(panes, found)
        # A few rounds are too few to judge by anything but the mean tick.
        (report.lesser_targets if is_short else report.targets).extend([mean, *others])
        if is_short:
            require_half_of_published(mean.name, panes, tallies)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--panes", type=int, nargs="+", default=list(GOALS))
    parser.add_argument(
        "--seconds", type=float, default=6, help="for each contender; 6 has each kind of change"
    )
    parser.add_argument(
        "--only",
        type=lambda names: names.split(","),
        default=list(CONTENDERS),
        help=f"some of {','.join(CONTENDERS)}; the CPU is shown only if nobody is among them",
    )
    given = parser.parse_args()
    if unknown := set(given.only) - set(CONTENDERS):
        parser.error(f"there is no contender {unknown.pop()!r}")
    for name in ("TMUX", "TMUX_PANE"):
        os.environ.pop(name, None)
    for panes in given.panes:
        found = figures(contest(panes, dict.fromkeys(given.only, math.ceil(given.seconds / ROUND))))
        print(loop_table(f"{panes:,} panes", found), end="\n\n")
        if compared := targets(panes, found):
            print(target_table(compared), end="\n\n")


if __name__ == "__main__":
    main()
