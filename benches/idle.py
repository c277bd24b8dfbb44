"""Measures the cost of watching a server on which nothing happens."""

import time

from contenders import Control
from stage import Stage
from timing import check, cpu_of, cpu_seconds


def percent(loop, used, warm_up, seconds):
    """Return the percent of a core that `loop` uses. `used` returns the CPU seconds so far."""

    def follow(seconds):
        events, end = [], time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            loop.wait(left)
            events += loop.sync()
        return events

    loop.sync()
    follow(warm_up)
    before = used()
    check(not follow(seconds), "an idle server gave events")
    return (used() - before) / seconds * 100


def watching(stage, seconds, **options):
    with stage.tmux.watch(**options) as watcher:
        # Each pane is searched for an agent during its first five seconds.
        return percent(watcher, lambda: cpu_seconds(stage), 7 if options else 0.5, seconds)


def controlling(stage, seconds):
    with Control(stage.socket, []) as control:
        client = control.connection.client.pid
        return percent(control, lambda: cpu_seconds(stage) + cpu_of(client), 0.5, seconds)


def run(report, is_short):
    for panes in (100,) if is_short else (10, 100, 1000):
        seconds = 1 if is_short else 10
        with Stage(panes) as stage:
            found = report.idle[f"{panes:,} panes"] = {"a watcher": watching(stage, seconds)}
            if not is_short:
                name = "a watcher with `output` and `agents`"
                found[name] = watching(stage, seconds, output=True, agents=True)
            found["control mode"] = controlling(stage, seconds)
