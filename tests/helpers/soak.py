"""soak.py SECONDS: runs the whole loop here and over a link, and watches memory and descriptors.

It fails if the client or the far side grows after the first third, or any of the three keeps more
descriptors. tmux itself never frees a guard's branch, so its growth is held to a bound a loop.
"""

import itertools
import os
import sys
import time

import psutil

import paneproof as pp
import rig

MOST_GROWTH, MOST_GROWTH_A_LOOP_IN_TMUX = 2 << 20, 16 << 10
STEP = 0.1


def loop(tmux, ledger, follower, key):
    env = {"HISTFILE": os.devnull, "PANEPROOF_KEY": key}
    pin = tmux.spawn(["bash", "--norc"], session="main", env=env, owner="soak", ledger=ledger)
    mark = tmux.submit(pin, "seq 100 140").mark
    tmux.wait_for(pin, "139\n140\n", since=mark)
    assert "\n120\n" in tmux.read(pin, mark).text
    follower.post(key, {"state": "idle"})
    assert follower.wait(key).data == {"state": "idle"}
    assert tmux.teardown([pin], ledger=ledger).ok


def measure(processes):
    """Between loops, with the fewest descriptors that each has for a while."""
    samples = [[it.num_fds() for it in processes if not time.sleep(0.02)] for _ in range(10)]
    return [it.memory_info().rss for it in processes], [*map(min, zip(*samples, strict=True))]


def main(seconds):
    with (
        rig.Server() as server,
        pp.Tmux(server.socket, timeout=30) as here,
        pp.Tmux(server.socket, timeout=30, via=[], remote_command=rig.PANEPROOF) as far,
        pp.watch([here, far], output=True) as watcher,
    ):
        # The rig's first pane would end after ten minutes, and the server with it.
        server.respawn("%0", "cat")
        stores = pp.Ledger(server.folder / "ledger"), pp.Follower(server.folder / "follower")
        watcher.sync()
        processes = [psutil.Process(), *psutil.Process().children(), psutil.Process(server.pid)]
        start, rows = time.monotonic(), []
        for loops, tmux in enumerate(itertools.cycle([here, far]), 1):
            loop(tmux, *stores, f"key{loops % 50}")
            watcher.sync()
            time.sleep(STEP)
            if time.monotonic() - start >= seconds * (len(rows) + 1) / 6:
                rows.append((loops, *measure(processes)))
            if len(rows) == 6:
                break

    print("| Loops | Client | Far side | tmux |\n|--:|--:|--:|--:|")
    for loops, sizes, descriptors in rows:
        cells = (f"{it / 1e6:.1f} MB, {n}" for it, n in zip(sizes, descriptors, strict=True))
        print(f"| {loops:,} | {' | '.join(cells)} |")
    (first, sizes, descriptors), (last, later_sizes, later_descriptors) = rows[1], rows[-1]
    bounds = MOST_GROWTH, MOST_GROWTH, MOST_GROWTH_A_LOOP_IN_TMUX * (last - first) + (1 << 19)
    if any(b - a > most for a, b, most in zip(sizes, later_sizes, bounds, strict=True)):
        sys.exit("memory grew")
    if any(b > a for a, b in zip(descriptors, later_descriptors, strict=True)):
        sys.exit("descriptors leaked")


if __name__ == "__main__":
    os.environ.pop("TMUX", None)
    main(float(sys.argv[1]))
