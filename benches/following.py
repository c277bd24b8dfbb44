"""Measures `Follower.sync` when one terminal has changed, and when none has."""

import itertools
import tempfile

import attrs

import paneproof as pp
from contenders import plain_rule
from report import figure
from timing import Target, race, ratio, timed

COUNTS = 1000, 10_000


def inventory(count):
    """Return `count` terminals, of which every second one needs an alias."""
    return [pp.Terminal(f"t{n}", f"a{n}", f"{'ab'[n % 2]}{n}") for n in range(count)]


def unchanged(folder, count):
    follower, kept = pp.Follower(f"{folder}/unchanged-{count}"), inventory(count)
    aliases = {move.terminal: (move.source, move.target) for move in follower.sync(kept)}
    return {
        f"same objects, {count:,}": timed(lambda: follower.sync(kept), ()),
        f"new objects, {count:,}": timed(follower.sync, (), before=lambda: inventory(count)),
        f"plain Python, {count:,}": timed(
            lambda new: plain_rule(new, aliases), aliases, before=lambda: inventory(count)
        ),
    }


def one_changed(folder, count, is_rebuilt):
    """Time syncs that each move one key. With `is_rebuilt`, all the terminals are new objects."""
    follower, terminals = pp.Follower(f"{folder}/{is_rebuilt}-{count}"), inventory(count)
    follower.sync(tuple(terminals))
    numbers, expected = itertools.count(), []

    def change():
        number = next(numbers)
        old = terminals[index := number * 337 % count]
        terminals[index] = attrs.evolve(old, shown=f"c{number}")
        expected[:] = [pp.Move("transfer", old.id, old.shown, f"c{number}")]
        return tuple(map(attrs.evolve, terminals) if is_rebuilt else terminals)

    return timed(follower.sync, lambda moves: list(moves) == expected, before=change)


def run(report, is_short):
    rounds = 2 if is_short else 20
    with tempfile.TemporaryDirectory() as folder:
        contenders = unchanged(folder, 1000) | unchanged(folder, 10_000)
        found = report.timings["unchanged `Follower.sync`"] = race(contenders, rounds)
        for is_rebuilt, others in (False, "the same objects"), (True, "equal new objects"):
            changed = race({it: one_changed(folder, it, is_rebuilt) for it in COUNTS}, rounds)
            few, many = (changed[count]["median_us"] / 1e3 for count in COUNTS)
            report.facts[f"`Follower.sync` of one changed terminal; the others are {others}"] = (
                f"{figure(few)} ms among 1,000, {figure(many)} ms among 10,000"
            )
            if not is_rebuilt:
                name = "`Follower.sync` of one changed terminal"
                report.targets += [
                    Target(f"ms for {name} among 1,000", few, 0.5, True),
                    Target(f"{name}, 10,000 over 1,000", many / few, 2, True),
                ]
    for kind in ("same objects", "new objects"):
        speed = ratio(found, "plain Python, 1,000", f"{kind}, 1,000")
        growth = ratio(found, f"{kind}, 10,000", f"{kind}, 1,000")
        report.lesser_targets += [
            Target(f"`Follower.sync` of {kind} against plain Python", speed, 3),
            Target(f"`Follower.sync` of {kind}, 10,000 over 1,000", growth, 12, True),
        ]
