"""A kill and a claim of one pane, a random instant apart."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import paneproof as pp
import rig


def attempt(delay, action):
    time.sleep(delay)
    try:
        return action()
    except (pp.Refused, pp.NotLive, pp.OwnerChanged):
        return None


def claim_against_kill(server, tmux, rounds, spread=0.003):
    """Counts who won. A race is `wrong` if both did, if neither did, or if a claimed pane died."""
    dice, counts, claimed = random.Random(1), Counter(), []
    with ThreadPoolExecutor(2) as pool:
        while counts.total() < rounds:
            for pin in map(tmux.pin, server.windows(25)):
                killing = pool.submit(attempt, 0, lambda pin=pin: tmux.kill(pin))
                claiming = pool.submit(
                    attempt, dice.uniform(0, spread), lambda pin=pin: tmux.claim(pin, "new")
                )
                winners = [each is not None for each in (killing.result(), claiming.result())]
                if winners == [False, True]:
                    claimed.append(claiming.result())
                else:
                    is_right = winners[0] and not winners[1] and not rig.runs(pin.pid)
                    counts["kill won" if is_right else "wrong"] += 1
            for pin in claimed:
                counts["claim won" if rig.runs(pin.pid) else "wrong"] += 1
            tmux.teardown(claimed, reap=False)
            claimed.clear()
    return counts
