"""Times contenders side by side. A contender is a function that returns the seconds of one call."""

import random
import resource
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

BLOCK = 5
GROSS = 4
TRIES = 3
"""How often to repeat a count that other programs can only raise. The lowest result is used."""


@dataclass
class Target:
    """A goal for a figure. `measured` must be at least `goal`, or at most with `is_ceiling`."""

    name: str
    measured: float
    goal: float
    is_ceiling: bool = False

    @property
    def is_met(self):
        return self.measured <= self.goal if self.is_ceiling else self.measured >= self.goal

    @property
    def is_gross_loss(self):
        """Whether the goal is missed by far more than a busy machine could explain."""
        return (
            self.measured > self.goal * GROSS
            if self.is_ceiling
            else self.measured < self.goal / GROSS
        )


def check(condition, what):
    """Stop the benchmark with the message `what` unless `condition` holds."""
    if not condition:
        raise SystemExit(f"benchmark failed: {what}")


def timed(call, expected, *, before=None, calls=1):
    """Return a contender that times `call`, and then checks its answer against `expected`."""

    def sample():
        arguments = () if before is None else (before(),)
        start = time.perf_counter()
        for _ in range(calls):
            answer = call(*arguments)
        seconds = (time.perf_counter() - start) / calls
        check(
            expected(answer) if callable(expected) else answer == expected, f"{call} gave {answer}"
        )
        return seconds

    return sample


def race(contenders, rounds, settle=lambda: None):
    """Time the contenders in turns, and return the median and the 99th percentile of each.

    Each round gives every contender a block of calls, in a shuffled order. A block's first call is
    not counted, because it warms the caches that the previous contender has just emptied.
    """
    dice, samples = random.Random(1), {name: [] for name in contenders}
    for _ in range(rounds):
        for name in dice.sample(list(contenders), len(contenders)):
            block = []
            for _ in range(1 + BLOCK):
                settle()
                block.append(contenders[name]() * 1e6)
            samples[name] += block[1:]
    return {
        name: {
            "median_us": statistics.median(times),
            "p99_us": statistics.quantiles(times, n=100, method="inclusive")[98],
            "samples": len(times),
        }
        for name, times in samples.items()
    }


def ratio(results, slow, fast):
    return results[slow]["median_us"] / results[fast]["median_us"]


def cpu_of(pid):
    """Return the CPU seconds of a process, far more precisely than `/proc/PID/stat` does."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def cpu_seconds(server):
    """Return the CPU seconds of this process, its ended children and the server."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return cpu_of(server.pid) + sum(usage.ru_utime + usage.ru_stime for usage in usages)
