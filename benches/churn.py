"""The process that keeps changing a server for the sync loop's benchmark, and logs each change.

The true state of the server is a dict of *facts*. It maps a pane's id to its pid, an exported key
to the key that it is shown under, and `proof of %3` to the status of that pane's pin.
"""

import collections
import itertools
import json
import random
import subprocess
import sys
import time

import paneproof as pp

ROUND = 2.0
"""Seconds in a round, which makes and kills four panes, changes a pin and moves a key.
"""
PRINTERS, PINS, JOBS = 20, 100, 4
SLEEP = ["sleep", "7200"]
PRINT = ["bash", "--norc", "-c", "while :; do echo output from an agent; read -t 0.1; done"]


def proof_of(pane):
    return f"proof of {pane}"


class Workload:
    """Keeps `count` long-lived panes, and a few short jobs. Each new job replaces the oldest."""

    def __init__(self, socket, count):
        self.socket, self.count, self.numbers = socket, count, itertools.count(1)
        self.facts, self.keys = {}, {}
        self.standing = self.make(PRINTERS, PRINT) + self.make(count - PRINTERS)
        self.jobs = collections.deque(self.make(JOBS))
        self.tmux("kill-pane", "-t", "%0")
        # tmux renames each new window once, half a second after it opens.
        time.sleep(1)

    def tmux(self, *words):
        command = ["tmux", "-S", self.socket, *words]
        return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)

    def make(self, count, command=SLEEP):
        """Make panes that each export a key and are shown under it."""
        panes = []
        while len(panes) < count:
            numbers, words = list(itertools.islice(self.numbers, min(40, count - len(panes)))), []
            for number in numbers:
                key, target = f"key-{number}", f"-t=main:{number}"
                words += "new-window", "-dPF#D #{pane_pid}", target, f"-eAPP_KEY={key}", *command
                words += ";", "set-option", "-p", target, "@shown", key, ";"
            for number, line in zip(numbers, self.tmux(*words).splitlines(), strict=True):
                pane, pid = line.split()
                key = self.keys[pane] = f"key-{number}"
                self.facts |= {pane: int(pid), key: key}
                panes.append(pane)
        return panes

    # Each change below returns, for every fact that it touches, the values that the fact may go
    # through, in order.

    def start_job(self):
        self.jobs += self.make(1)
        pane = self.jobs[-1]
        return {pane: [None, self.facts[pane]], self.keys[pane]: [None, self.keys[pane]]}

    def end_job(self):
        return self.close(self.jobs.popleft())

    def close(self, pane):
        self.tmux("kill-pane", "-t", pane)
        return {name: [self.facts.pop(name), None] for name in (pane, self.keys.pop(pane))}

    def kill(self, pane):
        self.standing.remove(pane)
        return self.close(pane) | {proof_of(pane): ["live", "gone"]}

    def respawn(self, pane):
        key, old = self.keys[pane], self.facts[pane]
        respawn = "respawn-pane", "-k", "-t", pane, f"-eAPP_KEY={key}", *SLEEP
        self.facts[pane] = int(self.tmux(*respawn, ";", "display", "-pt", pane, "#{pane_pid}"))
        return {
            pane: [old, None, self.facts[pane]],
            key: [None, self.facts[key]],
            proof_of(pane): ["live", "gone", "changed"],
        }

    def claim(self, pane):
        tmux = pp.Tmux(self.socket, timeout=60)
        tmux.claim(tmux.pin(pane), f"owner-{next(self.numbers)}")
        return {proof_of(pane): ["live", "changed"]}

    def move(self, pane):
        key, place = self.keys[pane], f"place-{next(self.numbers)}"
        self.tmux("set-option", "-p", "-t", pane, "@shown", place)
        old, self.facts[key] = self.facts[key], place
        return {key: [old, place]}

    def prepare(self):
        """Replace the pane that the last round killed. Return the panes to pin, and the facts."""
        self.standing += self.make(self.count - len(self.standing))
        pinned = self.standing[:PINS]
        return pinned, self.facts | {proof_of(pane): "live" for pane in pinned}

    def play(self, number, start):
        """Make one round's changes, which depend only on `number`, and return their log."""
        dice, log = random.Random(number), []
        changed, moved = dice.sample(self.standing[PRINTERS:PINS], 2)
        change = (self.kill, self.respawn, self.claim)[number % 3]
        plan = {at: [self.start_job, self.end_job] for at in (0.05, 0.55, 1.05, 1.55)}
        plan |= {0.3: [lambda: change(changed)], 0.8: [lambda: self.move(moved)]}
        for at, actions in sorted(plan.items()):
            # Without the jitter, each change would meet the same phase of a tick and of a refresh.
            time.sleep(max(0, start + at + dice.uniform(0, 0.15) - time.monotonic()))
            for action in actions:
                begun, values = time.monotonic(), action()
                log.append({"begun": begun, "done": time.monotonic(), "values": values})
        return log


class Churner(subprocess.Popen):
    """Runs a `Workload` in a process of its own."""

    def __init__(self, socket, count):
        command = [sys.executable, __file__, socket, str(count)]
        super().__init__(command, stdin=-1, stdout=-1, text=True, bufsize=1)

    def ask(self, method, *arguments):
        print(json.dumps([method, *arguments]), file=self.stdin)

    def answer(self):
        return json.loads(self.stdout.readline())


if __name__ == "__main__":
    workload = Workload(sys.argv[1], int(sys.argv[2]))
    for method, *arguments in map(json.loads, sys.stdin):
        print(json.dumps(getattr(workload, method)(*arguments)), flush=True)
