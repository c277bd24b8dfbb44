"""Compares waits, reads and prompts with polling `tmux capture-pane` in a subprocess."""

import os
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import paneproof as pp
import rig
from stage import Stage
from timing import Target, check, cpu_seconds, race, ratio, timed

TICKER = "import itertools, time\nfor n in itertools.count(): print(n); time.sleep(0.2)"


def capture(stage, pane):
    return stage.fork("capture-pane", "-p", "-t", pane)


def cpu_of(stage, work):
    """Return the CPU seconds for each second of `work`, including the server's."""
    cpu, start = cpu_seconds(stage), time.monotonic()
    work()
    return (cpu_seconds(stage) - cpu) / (time.monotonic() - start)


def polling_cpu(stage, panes, rounds):
    """Return the share of a core that polling at 5 Hz needs, even if the machine cannot keep up."""
    cpu = cpu_seconds(stage)
    for _ in range(rounds):
        start = time.monotonic()
        for pane in panes:
            capture(stage, pane)
        time.sleep(max(0, start + 0.2 - time.monotonic()))
    return (cpu_seconds(stage) - cpu) / rounds * 5


def delays(stage, rounds):
    (pane, say), dice = stage.speaker(), random.Random(1)
    pin = stage.tmux.pin(pane)

    def poll(word):
        while word not in capture(stage, pane):
            time.sleep(0.05)

    def delay(wait):
        word, said = f"w{dice.getrandbits(32)}.", []
        timer = threading.Timer(
            dice.uniform(0.06, 0.113), lambda: (said.append(time.perf_counter()), say(word + "\n"))
        )
        timer.start()
        wait(word)
        return time.perf_counter() - said[0]

    waits = (lambda word: stage.tmux.wait_for(pin, word), poll)
    return map(statistics.median, zip(*([*map(delay, waits)] for _ in range(rounds)), strict=True))


def following(seconds):
    with Stage(18) as stage:
        tmux, lines = stage.tmux, {}
        for _ in range(2):
            tmux.spawn([rig.sys.executable, "-c", TICKER], session="main")
        marks = {pane.id: tmux.read(pane).mark for pane in tmux.snapshot()}
        with tmux.watch(output=True) as watcher:
            watcher.sync()

            def follow():
                end = time.monotonic() + seconds
                while time.monotonic() < end:
                    watcher.wait()
                    for pane in (event.pane for event in watcher.sync() if event.kind == "output"):
                        reading = tmux.read(pane, marks[pane.id])
                        marks[pane.id] = reading.mark
                        lines.setdefault(pane.id, []).extend(map(int, reading.text.split()))

            ours = cpu_of(stage, follow)
        check(
            [len(it) - 1 == it[-1] - it[0] for it in lines.values()] == [True] * 2,
            "lines were lost",
        )
        return ours, polling_cpu(stage, marks, 5 * seconds)


def waiting(stage, panes, seconds, measure):
    """Return the result of `measure` while one thread waits on each pane.

    Afterwards, each wait but the first is given its text and must return.
    """

    def wait(pane):
        with suppress(pp.NotLive):
            return stage.tmux.wait_for(pane, "needle", timeout=600)

    with ThreadPoolExecutor(len(panes)) as pool:
        waits = [pool.submit(wait, pane) for pane in panes]
        time.sleep(1.5)
        measured = measure(lambda: time.sleep(seconds))
        for pane in panes[1:]:
            stage.tmux.send(pane, "needle")
        check(all(each.result() for each in waits[1:]), "a wait did not return")
        stage("kill-pane", "-t", panes[0])
    return measured


def own_cpu(work):
    cpu, start = time.process_time(), time.monotonic()
    work()
    return (time.process_time() - cpu) / (time.monotonic() - start)


def history_costs(stage, rounds):
    def reader(lines, limit):
        stage("set-option", "-g", "history-limit", limit)
        pane, say = stage.speaker()
        pin, numbers = stage.tmux.pin(pane), iter(range(10**9))

        def say_lines(count):
            text = "".join(f"line {next(numbers)}\n" for _ in range(count))
            say(text)
            rig.until(lambda: text.splitlines()[-1] in stage.tmux.capture(pin))

        say_lines(lines)
        marks = [stage.tmux.read(pin).mark]

        def read(_):
            marks.append((reading := stage.tmux.read(pin, marks.pop())).mark)
            return reading.text.count("\n"), reading.lost

        return timed(read, (10, False), before=lambda: say_lines(10))

    sizes = {"500 lines": (500, 100_000), "50,000 lines": (50_000, 100_000)}
    sizes["50,000 lines, full"] = 51_000, 50_000
    return race({name: reader(*size) for name, size in sizes.items()}, rounds, stage.settle)


def growth(count):
    """Return the bytes by which the server grows for each call of each kind."""
    calls = {
        "proof": lambda tmux, pin: tmux.prove(pin),
        "capture": lambda tmux, pin: tmux.capture(pin),
        "read": lambda tmux, pin: tmux.read(pin),
        "wait": lambda tmux, pin: tmux.wait_idle(pin, 0),
        "key press": lambda tmux, pin: tmux.press(pin, "C-u"),
    }
    found = {}
    for name, call in calls.items():
        with Stage(1) as stage:
            pin, sizes, times = (
                stage.tmux.pin("%0"),
                [],
                count // (10 if name == "key press" else 1),
            )
            for number in (1500, times):
                for _ in range(number):
                    call(stage.tmux, pin)
                sizes.append(stage.process.memory_info().rss)
        found[name] = (sizes[1] - sizes[0]) / times
    return found


def prompts(stage, rounds):
    pin = stage.tmux.spawn(["bash", "--norc"], env={"HISTFILE": os.devnull})

    def recipe():
        stage.fork("send-keys", "-l", "-t", pin.pane_id, "echo hello")
        time.sleep(0.2)
        stage.fork("send-keys", "-t", pin.pane_id, "Enter")

    submit = timed(lambda: stage.tmux.submit(pin, "echo hello").enters, 1)
    return race({"submit": submit, "paste, sleep 0.2 s, Enter": timed(recipe, None)}, rounds)


def run(report, is_short):
    seconds, facts, targets = 1 if is_short else 5, report.facts, report.targets
    with Stage(1) as stage:
        ours, usual = delays(stage, 5 if is_short else 40)
        read = report.timings["read of ten lines"] = history_costs(stage, 1 if is_short else 10)
        sent = report.timings["a prompt to bash"] = prompts(stage, 1 if is_short else 3)
    facts["From a write to its notice"] = f"{ours * 1e3:.2f} ms, against {usual * 1e3:.0f} ms"
    targets.append(Target("`wait_for`'s delay against polling every 50 ms", usual / ours, 25))
    for name in ("50,000 lines", "50,000 lines, full"):
        targets.append(
            Target(f"`read` with {name} over 500", ratio(read, name, "500 lines"), 1.5, True)
        )
    targets.append(
        Target("`submit` against the recipe", ratio(sent, "paste, sleep 0.2 s, Enter", "submit"), 2)
    )

    ours, usual = following(seconds)
    targets.append(Target("CPU of reading 20 panes against polling at 5 Hz", usual / ours, 30))
    with Stage(101) as stage:
        panes = list(stage.panes())[1:]
        usual = polling_cpu(stage, panes, seconds)
        ours = waiting(stage, panes, seconds, lambda work: cpu_of(stage, work))
    targets.append(Target("CPU of waiting on 100 silent panes against that", usual / ours, 100))
    with Stage(20) as stage:
        panes = [stage.window("yes", "some output from an agent"), *list(stage.panes())[1:20]]
        flood = waiting(stage, panes, seconds, own_cpu)
    targets.append(Target("Cores that 20 waits use while one pane floods", flood, 0.1, True))

    count = 1000 if is_short else 20_000
    grown = ", ".join(f"{name} {size:z,.0f}" for name, size in growth(count).items())
    facts[f"Bytes that the server grows by a call, over {count:,}"] = grown
