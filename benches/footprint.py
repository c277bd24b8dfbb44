"""Measures memory, file descriptors and the time to import the package."""

import ctypes
import gc
import sys
import tracemalloc

import rig
from stage import SLEEP, Stage
from timing import Target, check, race, ratio


class Heap(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = (("counters", ctypes.c_size_t * 10),)


def rust_bytes():
    """Return the bytes that malloc has handed out, both from its heap and as separate mappings."""
    libc = ctypes.CDLL(None)
    libc.mallinfo2.restype = Heap
    gc.collect()
    counters = libc.mallinfo2().counters
    return counters[7] + counters[4]


def bytes_a_pane(count):
    """Return the bytes that a watcher uses for each pane, with every `Pane` object built.

    This adds Rust's heap to Python's. Python's large blocks are in both, and so count twice.
    """

    def watch():
        watcher = stage.tmux.watch()
        watcher.sync()
        check(len(list(watcher.snapshot)) == count, "the watcher missed panes")
        return watcher

    with Stage(count) as stage:
        before = rust_bytes()
        with watch():
            rust = rust_bytes() - before
        tracemalloc.start()
        with watch():
            python = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    return (rust + python) / count


def growth(scale):
    with Stage(10) as stage, stage.tmux.watch() as watcher:
        tmux, pin = stage.tmux, stage.tmux.pin("%0")

        def work(scale):
            for _ in range(int(1_000_000 * scale)):
                watcher.sync()
            for _ in range(int(100_000 * scale)):
                tmux.prove(pin)
            for _ in range(int(5000 * scale)):
                pane = tmux.spawn(SLEEP, session="main")
                watcher.sync()
                tmux.kill(pane, reap=False)
                watcher.sync()
            return rust_bytes(), sys.getallocatedblocks(), rig.descriptors()

        before, after = work(0.02), work(scale)
    check(after[2] == before[2], "descriptors leaked")
    return [late - early for early, late in zip(before, after, strict=True)]


def importing(name):
    statement = "from paneproof import *" if name == "paneproof" else f"import {name}"
    code = f"from time import perf_counter as now; t = now(); {statement}; print(now() - t)"
    # An installed package has its bytecode cached, whatever this environment says.
    return lambda: float(rig.output([sys.executable, "-E", "-c", code]))


def run(report, is_short):
    few, many = bytes_a_pane(100), bytes_a_pane(1000)
    report.lesser_facts["Bytes a watched pane, of 100 and of 1,000"] = f"{few:,.0f} and {many:,.0f}"
    scale = 0.02 if is_short else 1
    work = f"{1e6 * scale:,.0f} quiet syncs, {1e5 * scale:,.0f} proofs and {5e3 * scale:,.0f} panes"
    report.lesser_facts[f"Growth over {work}"] = (
        "{:+,} bytes from malloc, {:+,} Python blocks, {:+} descriptors".format(*growth(scale))
    )
    found = report.timings["import"] = race(
        {name: importing(name) for name in ("paneproof", "attrs")}, 1 if is_short else 8
    )
    report.lesser_targets += [
        Target("kB a watched pane", max(few, many) / 1000, 2, True),
        Target(
            "Importing all of paneproof over `import attrs`",
            ratio(found, "paneproof", "attrs"),
            2,
            True,
        ),
    ]
