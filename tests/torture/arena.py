"""What the processes of one run share: a server, a log and a few counters."""

import json
import multiprocessing
import os
from time import monotonic

import editors

FORK = multiprocessing.get_context("fork")
CLIENTS = 4
KEEPERS = "%0", "%1", "%2"
"""The first panes of the sessions `main`, `spawned` and `side`. No process may kill these."""
SHELLS, EDITORS = ("%3", "%4", "%5", "%6"), ("%7", "%8", "%9")
TALKERS = SHELLS + EDITORS
"""The panes of the session `talk`, which take prompts. The vandal may respawn them, and no more."""
HISTORY, PATIENCE = 100, 3.0
LINKED = 1
"""The slot of the client that works over a link."""
TIMEOUT, GRACE, SLACK = 0.25, 0.05, 1.0

# The occupants are shell scripts. Each ignores SIGHUP and lingers after its terminal closes, so
# that only the guard can tell that it was replaced. Each logs every SIGTERM that it gets, under its
# pane's id and pid.
_NOTE = r"""note() { echo "{\"kind\": \"signal\", \"at\": [\"$TMUX_PANE\", $$]}" >> "$0"; }"""
_START = f"{_NOTE}; trap '' HUP; trap 'note; exit' TERM; exec 3<&0"
_HELPER = "(trap 'note; exit' TERM; read line <&3; exec sleep 0.1) &"
_STUBBORN = "(trap note TERM; read line <&3 || read line <&3; exec sleep 0.1) &"
# The scatterer keeps starting children in sessions of their own, and starts one more at SIGTERM.
# Each child outlives the kill unless the kill finds it, and has its pane's pid in its arguments.
_SCATTER = 'setsid sleep "2.$$" &'
_SCATTERER = (
    f"(trap '{_SCATTER} exit' TERM; for n in 1 2 3 4 5 6 7 8; do {_SCATTER} sleep 0.02; done;"
    " read line <&3) &"
)
_END = "read line; exec sleep 0.1"
# A talker logs each line that it is given, and answers with numbered lines. If the line has a `!`,
# the answer is longer than the pane's history.
_TALK = r"""
while read -er -p '> ' line; do
    echo "{\"kind\": \"heard\", \"at\": [\"$TMUX_PANE\", $$], \"text\": \"$line\"}" >> "$0"
    [[ $line = *!* ]] && count=150 || count=5
    while ((count--)); do echo "o$$n$((++number))."; done
    echo "done $line"
done
"""


class Arena:
    def __init__(self, server, seed):
        self.server, self.seed = server, seed
        self.ledger = server.folder / "ledger"
        self.log_path = server.folder / "log"
        self.log = os.open(self.log_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        # The epoch tells one server from the next. It is odd while the server is being replaced.
        self.epoch = FORK.RawValue("i", 0)
        self.is_over = FORK.RawValue("i", 0)
        self.vandals_turn = FORK.Lock()
        self.talked_to = FORK.RawValue("i", 0)
        # These arrays have one item for each client. They have no locks, because a client may be
        # killed at any instant.
        self.aims, self.hits, self.operations, self.contested = (
            FORK.RawArray("i", CLIENTS) for _ in range(4)
        )

    def occupant(self, dice, helper=None):
        """Return a pane's command. Its child, if any, is plain, ignores SIGTERM or scatters."""
        helper = helper or dice.choice(["", _HELPER, _HELPER, _STUBBORN, _SCATTERER])
        return ["sh", "-c", f"{_START}; {helper} {_END}", self.log_path]

    def talker(self, dice, pane):
        if pane in EDITORS:
            return editors.command(self.log_path, *editors.habits(dice))
        return ["env", "INPUTRC=/dev/null", "bash", "--norc", "-c", _TALK, self.log_path]

    def note(self, kind, start, **facts):
        """Log something that happened between `start` and now."""
        record = {"kind": kind, "start": start, "end": monotonic(), **facts}
        os.write(self.log, json.dumps(record).encode() + b"\n")

    def records(self):
        with open(self.log_path) as file:
            return [json.loads(line) for line in file]
