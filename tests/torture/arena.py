"""What the processes of one run share: a server, a log and a few counters."""

import json
import multiprocessing
import os
from time import monotonic

FORK = multiprocessing.get_context("fork")
CLIENTS = 4
KEEPERS = "%0", "%1", "%2"
"""The first panes of the sessions `main`, `spawned` and `side`. Nobody aims at them."""
TIMEOUT, GRACE, SLACK = 0.25, 0.05, 1.0

# Each ignores the hang-up and lingers, so that only the guard can tell that it was replaced. If it
# or its child gets a stray signal, the pane closes, and the oracle finds a death with no cause.
OCCUPANTS = [
    ["sh", "-c", "trap '' HUP; read line; exec sleep 0.1"],
    ["sh", "-c", "trap '' HUP; cat; exec sleep 0.1"],
]


class Arena:
    def __init__(self, server, seed):
        self.server, self.seed = server, seed
        self.ledger = server.folder / "ledger"
        self.log_path = server.folder / "log"
        self.log = os.open(self.log_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        # Odd while the server is being replaced.
        self.epoch = FORK.RawValue("i", 0)
        self.is_over = FORK.RawValue("i", 0)
        self.vandals_turn = FORK.Lock()
        # By client, and without locks, since a client may be killed at any instant.
        self.aims, self.hits, self.operations, self.contested = (
            FORK.RawArray("i", CLIENTS) for _ in range(4)
        )

    def note(self, kind, start, **facts):
        """Log something that happened between `start` and now."""
        record = {"kind": kind, "start": start, "end": monotonic(), **facts}
        os.write(self.log, json.dumps(record).encode() + b"\n")

    def records(self):
        with open(self.log_path) as file:
            return [json.loads(line) for line in file]
