"""Races between two actions on one pane, kept close on any machine."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import paneproof as pp
import rig


class Handicap:
    """Delays whichever of a kill and its rival has been winning, so that each wins about half.

    No fixed delay would do, since the machine's load decides how long each side takes.
    """

    def __init__(self):
        self.dice, self.level = random.Random(1), 0

    def delays(self):
        """Return the seconds that the kill and its rival wait before the next race."""
        seconds = 0.0002 * (1.2 ** abs(self.level) - 1) * self.dice.uniform(0, 2)
        assert seconds < 5, "one side wins every race, however late it starts"
        return (seconds, 0) if self.level > 0 else (0, seconds)

    def note(self, has_kill_won):
        self.level += 1 if has_kill_won else -1


def attempt(delay, action):
    time.sleep(delay)
    try:
        return action()
    except (pp.Refused, pp.NotLive, pp.OwnerChanged):
        return None


def claim_against_kill(server, tmux, rounds):
    """Counts who won. A race is `wrong` if both did, if neither did, or if a claimed pane died."""
    handicap, counts, claimed = Handicap(), Counter(), []
    with ThreadPoolExecutor(2) as pool:
        while counts.total() < rounds:
            for pin in map(tmux.pin, server.windows(25)):
                kill_delay, claim_delay = handicap.delays()
                killing = pool.submit(attempt, kill_delay, lambda pin=pin: tmux.kill(pin))
                claiming = pool.submit(attempt, claim_delay, lambda pin=pin: tmux.claim(pin, "new"))
                winners = [each is not None for each in (killing.result(), claiming.result())]
                handicap.note(winners[0])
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
