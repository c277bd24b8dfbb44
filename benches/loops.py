"""Key following, and a whole sync loop."""

import tempfile
import time

import psutil

import paneproof as pp
from contenders import plain_rule
from stage import SLEEP, Stage
from timing import Target, check, cpu_seconds, race, ratio, timed

HERTZ = 100


def following(folder, count):
    def inventory():
        return [pp.Terminal(f"t{n}", f"a{n}", f"{'ab'[n % 2]}{n}") for n in range(count)]

    follower, kept = pp.Follower(f"{folder}/{count}"), inventory()
    aliases = {move.terminal: (move.source, move.target) for move in follower.sync(kept)}
    return {
        f"same objects, {count:,}": timed(lambda: follower.sync(kept), ()),
        f"new objects, {count:,}": timed(follower.sync, (), before=inventory),
        f"plain Python, {count:,}": timed(
            lambda new: plain_rule(new, aliases), aliases, before=inventory
        ),
    }


def loop(stage, tick, seconds, keys):
    """CPU seconds a tick. Once a second a pane is respawned under a new key, which must show."""
    resolve = tick()
    cpu, start = cpu_seconds(stage), time.monotonic()
    for number in range(seconds * HERTZ):
        if number % HERTZ == 0:
            key = next(keys)
            stage.fork("respawn-pane", "-k", "-t", "%50", "-e", f"APP_KEY={key}", *SLEEP)
        resolve = tick()
        if number % HERTZ == HERTZ - 1:
            check(resolve(key) == "%50", "the loop missed a change")
        time.sleep(max(0, start + (number + 1) / HERTZ - time.monotonic()))
    return (cpu_seconds(stage) - cpu) / (seconds * HERTZ)


def sync_loops(seconds):
    with Stage(100) as stage:
        for pane in stage.panes():
            stage("respawn-pane", "-k", "-t", pane, "-e", f"APP_KEY=key{pane}", *SLEEP)
        follower, exported, aliases = pp.Follower(stage.folder / "follower"), {}, {}

        def usual():
            terminals = []
            for pane, pid in stage.forked_pids().items():
                process = psutil.Process(pid)
                identity = pid, process.create_time()
                if exported.get(identity) is None:
                    exported[identity] = process.environ().get("APP_KEY")
                terminals.append(pp.Terminal(pane, exported[identity], pane))
            aliases.update(plain_rule(terminals, aliases))
            return lambda key: dict(aliases.values()).get(key)

        with stage.tmux.watch(fields={"key": "#{pane_id}"}) as watcher:

            def ours():
                watcher.sync()
                follower.sync(watcher.snapshot.terminals(exported="APP_KEY", shown="key"))
                return follower.resolve

            def idle():
                return lambda key: "%50"

            keys = map("new{}".format, range(10**6))
            rounds = [
                [loop(stage, tick, seconds, keys) for tick in (ours, usual, idle)] for _ in range(2)
            ]
    return [sum(costs) / len(costs) for costs in zip(*rounds, strict=True)]


def run(report, is_short):
    with tempfile.TemporaryDirectory() as folder:
        contenders = following(folder, 1000) | following(folder, 10_000)
        found = report.timings["unchanged `Follower.sync`"] = race(
            contenders, 2 if is_short else 20
        )
    ours, usual, idle = sync_loops(1 if is_short else 5)
    report.lesser_facts["CPU a tick of the 100 Hz loop"] = (
        f"{ours * 1e6:,.0f} µs, against {usual * 1e6:,.0f}; {idle * 1e6:,.0f} with an empty tick"
    )
    for kind in ("same objects", "new objects"):
        speed = ratio(found, "plain Python, 1,000", f"{kind}, 1,000")
        growth = ratio(found, f"{kind}, 10,000", f"{kind}, 1,000")
        report.lesser_targets += [
            Target(f"`Follower.sync` of {kind} against plain Python", speed, 3),
            Target(f"`Follower.sync` of {kind}, 10,000 over 1,000", growth, 12, True),
        ]
    report.targets.append(Target("CPU of the 100 Hz loop against the usual one", usual / ours, 100))
