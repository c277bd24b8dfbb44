"""Measures shell commands, many waits on one pane, long output and long transcripts."""

import json
import os
import re
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import paneproof as pp
import rig
from paneproof.testing import stand_in
from stage import Stage
from timing import Target, check, cpu_of, race, ratio, timed


def commands(stage, rounds):
    tmux = stage.tmux
    pin = tmux.spawn(["bash", "--norc"], env={"HISTFILE": os.devnull, "PS1": "$ "})

    def recipe():
        stage.fork(
            "send-keys", "-l", "-t", pin.pane_id, f"true; echo {(word := time.time_ns())} $?"
        )
        time.sleep(0.2)
        stage.fork("send-keys", "-t", pin.pane_id, "Enter")
        while f"\n{word} 0" not in stage.fork("capture-pane", "-p", "-t", pin.pane_id):
            time.sleep(0.1)

    contenders = {
        "run": timed(lambda: tmux.run(pin, "true").exit_status, 0),
        "submit": timed(lambda: tmux.submit(pin, "true").enters, 1),
        "type, sleep and poll": timed(recipe, None),
    }
    return race(contenders, rounds)


def crowd(stage, count):
    """Return the requests that `count` waits make on a printing pane, and their worst delay."""
    pane, say = stage.speaker()
    pin = stage.tmux.pin(pane)
    mark = stage.tmux.read(pin).mark

    def wait(_):
        return stage.tmux.wait_for(pin, "DONE", since=mark) and time.monotonic()

    with ThreadPoolExecutor(count) as pool:
        waits = pool.map(wait, range(count))
        time.sleep(2)
        before = stage.requests()
        for number in range(10):
            say(f"line {number}\n")
            time.sleep(0.1)
        said = time.monotonic()
        say("DONE\n")
        delay = max(waits) - said
    return len(stage.requests() - before), delay


def waking(stage, rows, rounds):
    stage("set-option", "-g", "history-limit", 100_000)
    pane, say = stage.speaker()
    pin, delays = stage.tmux.pin(pane), []
    mark = stage.tmux.read(pin).mark
    say("".join(f"row {number}\n" for number in range(rows)))
    for number in range(rounds):
        word, said = f"DONE {number}\n", []
        threading.Timer(1, lambda w=word, s=said: (s.append(time.monotonic()), say(w))).start()
        found = stage.tmux.wait_for(pin, word, since=mark)
        delays.append(time.monotonic() - said[0])
        check(len(re.findall("row", found.text)) == rows, "a wait missed some rows")
    return statistics.median(delays)


def reading(panes):
    """Return tmux's CPU seconds for reading every pane once, by `read` and by `read_many`."""
    with Stage(panes) as stage:
        marks = {it.pin: stage.tmux.read(it).mark for it in stage.tmux.snapshot()}
        rounds = 600 // panes

        def cost(read):
            before = cpu_of(stage.pid)
            for _ in range(rounds):
                check(not any(it.lost or it.text for it in read()), "a reading was wrong")
            return (cpu_of(stage.pid) - before) / rounds

        return {
            "read": cost(lambda: map(stage.tmux.read, marks, marks.values())),
            "read_many": cost(lambda: stage.tmux.read_many(marks, [*marks.values()])),
        }


def transcripts(stage, megabytes, rounds):
    agents = {size: pp.Agent.start(stage.tmux, stand_in()) for size in (0, megabytes)}
    for size, agent in agents.items():
        agent.ask("first")
        path = rig.transcript_of_stand_in(agent.pin.pid)
        turn = path.read_text() + json.dumps({"noise": "x" * 10_000}) + "\n"
        path.write_text(turn * max(1, size * 100))
    found = race(
        {it: timed(lambda a=a: a.ask("hi").answer, "hi") for it, a in agents.items()}, rounds
    )
    with stage.tmux.watch(refresh=3600, agents=True) as watcher:
        rig.until(lambda: not (watcher.sync() or watcher.wait(0.1)))
        quiet = race({"sync": timed(watcher.sync, (), calls=1000)}, 2)["sync"]["median_us"]
    stage.tmux.teardown(agent.pin for agent in agents.values())
    return ratio(found, megabytes, 0), quiet


def run(report, is_short):
    rounds, targets, facts = 1 if is_short else 5, report.targets, report.facts
    with Stage(1) as stage:
        ran = commands(stage, rounds)
        (one, _), (many, delay) = crowd(stage, 1), crowd(stage, 300)
        short, long = (waking(stage, rows, rounds) for rows in (800, 80_000))
        dearer, quiet = transcripts(stage, 10 if is_short else 100, rounds)
    more = (ran["run"]["median_us"] - ran["submit"]["median_us"]) / 1e3
    targets += [
        Target("ms that `run` takes more than `submit`", more, 15, True),
        Target("`run` against the recipe", ratio(ran, "type, sleep and poll", "run"), 10),
        Target("Requests of 300 waits on a pane over one", many / one, 3, True),
        Target("Waking with 80,000 rows since the mark over 800", long / short, 3, True),
        Target("A turn with a long transcript over an empty one", dearer, 1.5, True),
    ]
    facts['`run("true")` in bash'] = f"{ran['run']['median_us'] / 1e3:.1f} ms"
    report.lesser_facts["Waking the last of 300 waits on a pane"] = f"{delay * 1e3:.0f} ms"
    report.lesser_facts["Waking a wait with 80,000 rows since its mark"] = f"{long * 1e3:.1f} ms"
    report.lesser_facts["A quiet `sync` with `agents=True`"] = f"{quiet:.2f} µs"
    costs = {count: reading(count) for count in (30, 300)}
    for way in "read", "read_many":
        each = [f"{cost[way] * 1e3:.0f} ms for {count}" for count, cost in costs.items()]
        facts[f"tmux's CPU for `{way}` of all panes"] = ", ".join(each)
