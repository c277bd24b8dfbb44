"""The implementations of a sync loop that are compared.

Each has a `tick` method, which returns the events, terminals, moves and proofs of one iteration.
"""

import contextlib
import os
import select
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import libtmux

import paneproof as pp
from control import Connection

REFRESH = 0.25
OPTIONS = "#{@shown}\t#{@paneproof-owner}"
ROW = "#{pane_id}\t#{pane_pid}\t#{pane_dead}\t" + OPTIONS


class Contender(contextlib.ExitStack):
    """Follows the server on `socket`, and proves the present occupants of `panes`."""

    label: str
    proof_delay = 0.0
    """The seconds by which a proof may be behind."""


class Nobody(Contender):
    label = "nobody looking"

    def __init__(self, socket, panes):
        super().__init__()

    def tick(self):
        return None


class Paneproof(Contender):
    label = "paneproof, `sync(block=False)` and `prove_many`"

    def __init__(self, socket, panes):
        super().__init__()
        tmux = pp.Tmux(socket, timeout=60)
        seen = {pane.id: pane for pane in tmux.snapshot()}
        self.pins = [seen[pane].pin for pane in panes]
        self.follower = pp.Follower(f"{self.enter_context(tempfile.TemporaryDirectory())}/follower")
        self.watcher = self.enter_context(tmux.watch(refresh=REFRESH, fields={"key": "#{@shown}"}))

    def tick(self):
        events = self.watcher.sync(block=False)
        terminals = self.watcher.snapshot.terminals(exported="APP_KEY", shown="key")
        return events, terminals, self.follower.sync(terminals), self.watcher.prove_many(self.pins)


class Blocking(Paneproof):
    label = "paneproof, `sync()` and `prove`"

    def tick(self):
        watcher = self.watcher
        events = watcher.sync()
        terminals = watcher.snapshot.terminals(exported="APP_KEY", shown="key")
        moves = self.follower.sync(terminals)
        return events, terminals, moves, [watcher.prove(pin) for pin in self.pins]


class Row(NamedTuple):
    id: str
    pid: int
    dead: bool
    shown: str
    owner: str


class Event(NamedTuple):
    kind: str
    pane: Row


class Terminal(NamedTuple):
    id: str
    exported: str | None
    shown: str
    connected: bool


class Move(NamedTuple):
    terminal: str
    target: str | None


def plain_rule(terminals, aliases):
    """The key-following rule in plain Python, in memory, without explicit transfers."""
    live = [t for t in terminals if t.connected]
    claims = Counter([t.exported for t in live] + [t.shown for t in live if t.shown != t.exported])
    exports, new = {t.exported for t in live}, {}
    for t in terminals:
        if t.connected and t.exported and t.shown:
            if t.exported != t.shown and claims[t.exported] == claims[t.shown] == 1:
                new[t.id] = t.exported, t.shown
        elif t.id in aliases and aliases[t.id][0] not in exports:
            new[t.id] = aliases[t.id]
    return new


def exported(pid):
    with contextlib.suppress(OSError):
        for entry in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
            if entry.startswith(b"APP_KEY="):
                return entry.partition(b"=")[2].decode()
    return None


class Peer(Contender):
    """A loop without paneproof. It parses only the rows that changed, and stores nothing on disk.

    A subclass provides `listing`, which returns the text of all the rows.
    """

    def __init__(self, socket, panes):
        super().__init__()
        self.socket, self.text, self.lines, self.rows = socket, "", set(), {}
        self.terminals, self.inventory, self.aliases, self.starting = {}, (), {}, set()
        self.connect()
        rows = {row.id: row for row in map(self.parse, self.listing().splitlines())}
        self.pins = [(pane, rows[pane].pid, rows[pane].owner) for pane in panes]

    def connect(self):
        """Prepare for `listing`."""

    def is_due(self):
        return True

    @staticmethod
    def parse(line):
        pane, pid, dead, shown, owner = line.split("\t")
        return Row(pane, int(pid), dead == "1", shown, owner)

    def sync(self):
        if not self.is_due() or (text := self.listing()) == self.text:
            return ()
        lines = set(text.splitlines())
        left = [line.partition("\t")[0] for line in self.lines - lines]
        left, events = {pane: self.rows.pop(pane) for pane in left}, []
        for row in map(self.parse, lines - self.lines):
            self.rows[row.id] = row
            kind = "exited" if row.dead else "changed" if left.pop(row.id, None) else "appeared"
            events.append(Event(kind, row))
        self.text, self.lines = text, lines
        return events + [Event("exited", row) for row in left.values()]

    def follow(self, events):
        if not events and not self.starting:
            return ()
        panes, self.starting = self.starting | {event.pane.id for event in events}, set()
        for pane in panes:
            if row := self.rows.get(pane):
                key = exported(row.pid)
                self.terminals[pane] = Terminal(pane, key, row.shown, not row.dead)
                if key is None:
                    self.starting.add(pane)
            else:
                del self.terminals[pane]
        self.inventory = tuple(self.terminals.values())
        old, self.aliases = self.aliases, plain_rule(self.inventory, self.aliases)
        moves = [Move(pane, None) for pane in old.keys() - self.aliases.keys()]
        return moves + [Move(pane, to) for pane, (_, to) in self.aliases.items() - old.items()]

    def tick(self):
        events = self.sync()
        moves, find = self.follow(events), self.rows.get
        proofs = [
            "gone"
            if (row := find(pane)) is None or row.dead
            else "live"
            if row.pid == pid and row.owner == owner
            else "changed"
            for pane, pid, owner in self.pins
        ]
        return events, self.inventory, moves, proofs


class Control(Peer):
    """Lists the panes when tmux reports a window, and else at each refresh."""

    label = "control mode"
    proof_delay = REFRESH
    QUESTION = f"list-panes -a -F '{ROW}'\n".encode()

    def connect(self):
        self.connection = self.enter_context(Connection(self.socket, "-f", "no-output,ignore-size"))
        self.pipe, self.unread, self.due = self.connection.client.stdout.fileno(), b"", 0
        self.poll = select.poll()
        self.poll.register(self.pipe, select.POLLIN)

    def wait(self, timeout):
        self.poll.poll(max(0, min(timeout, self.due - time.monotonic())) * 1000)

    def is_due(self):
        if self.poll.poll(0):
            self.unread += os.read(self.pipe, 1 << 20)
        if self.unread:
            notices, _, self.unread = self.unread.rpartition(b"\n")
            if b"window-add" in notices or b"window-close" in notices:
                return True
        return time.monotonic() >= self.due or not self.text

    def listing(self):
        self.due = time.monotonic() + REFRESH
        self.connection.send(self.QUESTION)
        data = self.unread
        while (end := data.rfind(b"\n%end ")) < 0 or not data.endswith(b"\n"):
            if not (more := os.read(self.pipe, 1 << 20)):
                raise EOFError("the control-mode client has ended")
            data += more
        # The listing covers every notice that came before it.
        self.unread = data[data.index(b"\n", end + 1) + 1 :]
        return data[data.index(b"\n", data.index(b"%begin ")) + 1 : end].decode()


class Fork(Peer):
    label = "a fork on every tick"

    def listing(self):
        command = ["tmux", "-u", "-S", self.socket, "list-panes", "-a", "-F", ROW]
        return subprocess.check_output(command, text=True)


class Libtmux(Peer):
    """Lists the panes with libtmux. Its panes lack user options, so those take a second command."""

    label = "libtmux"

    def connect(self):
        self.server = libtmux.Server(socket_path=self.socket)

    def listing(self):
        panes = self.server.panes
        lines = self.server.cmd(
            "list-panes", "-a", "-F", f"#{{pane_id}} #{{pane_dead}}\t{OPTIONS}."
        )
        rest = dict(line.removesuffix(".").split(" ", 1) for line in lines.stdout)
        return "\n".join(
            f"{it.pane_id}\t{it.pane_pid}\t{rest[it.pane_id]}" for it in panes if it.pane_id in rest
        )


CONTENDERS = {
    "paneproof": Paneproof,
    "blocking": Blocking,
    "control": Control,
    "fork": Fork,
    "libtmux": Libtmux,
    "nobody": Nobody,
}
