"""Every public call that can touch a server or a file, each ready to be made on a real one."""

import contextlib
import itertools
import os

import pytest

import paneproof as pp
import rig
from paneproof.testing import stand_in

NUMBERS = itertools.count()
PROMPTS = {"idle": "answer Ready.", "working": "stall", "needs_input": "ask make"}
"""What brings the stand-in into each state."""


class World:
    def __init__(self, server, connect, timeout=30):
        self.server, self.tmux, folder = server, connect(server, timeout), server.folder
        self.ledger = pp.Ledger(folder / "ledger", timeout=timeout)
        self.follower, self.names = pp.Follower(folder / "follower"), pp.Names(folder / "names")
        self.names.write("key", "name")
        self.follower.sync([pp.Terminal("terminal", "key", "key")])
        self.follower.post("key", 0)
        self.watcher, self.fleet = self.tmux.watch(), pp.watch([self.tmux])
        self.seen = {self.watcher: set(), self.fleet: set()}
        self.snapshot = self.tmux.snapshot({"key": "#D"})
        self.shell = self.tmux.spawn(["bash", "--norc"], env={"HISTFILE": os.devnull, "PS1": "$ "})
        self.tmux.wait_for(self.shell, "$ ")
        self.reader = self.tmux.spawn(["cat"])
        self.family, self.timeout, self.agents = None, timeout, {}

    def victim(self, has_debt=False):
        """A new pane with a child that only KILL ends."""
        pane, children = self.server.family(rig.STUBBORN)
        pin = self.tmux.pin(pane)
        self.family = pin, children, has_debt and self.ledger.record(pin)
        return pin

    def gone(self):
        pin = self.tmux.spawn(rig.SLEEP)
        self.tmux.kill(pin)
        return pin

    def after_a_command(self):
        self.tmux.run(self.shell, ":")
        return self.shell

    def start(self, direct, **options):
        env = {"TMPDIR": self.server.folder}
        return pp.Agent.start(self.tmux, stand_in(), direct=direct, env=env, **options)

    def agent(self, direct, state="idle"):
        """One for each state. It must take a prompt, whatever became of its last call."""
        if (direct, state) not in self.agents:
            self.agents[direct, state] = self.start(direct)
        agent = self.agents[direct, state]
        self.bring_to(agent, state)
        assert agent.status().direct == direct
        return agent

    def bring_to(self, agent, state):
        def has_taken_a_prompt():
            # A call that was cut short may have left a draft, which shows until C-u is drawn.
            with contextlib.suppress(pp.Refused):
                agent.interrupt()
                self.tmux.press(agent.pin, "C-u")
                return agent.begin(PROMPTS[state], timeout=60)

        rig.until(has_taken_a_prompt)
        rig.until(lambda: agent.status().state == state)

    def changed(self, watcher):
        self.server.window()
        return watcher

    def sync(self, watcher, fresh=True, block=True):
        for event in watcher.sync(fresh, block=block):
            if event.kind in ("appeared", "replaced"):
                self.seen[watcher].add(event.pane.id)
            elif event.kind == "exited":
                self.seen[watcher].discard(event.pane.id)

    def close(self):
        self.watcher.close()
        self.fleet.close()


def given(call, *arguments, **options):
    return lambda: call(*arguments, **options)


def new(prefix):
    return f"{prefix}{next(NUMBERS)}"


GRACE = 0.02
CALLS = {
    "Tmux.pin": lambda w: given(w.tmux.pin, "%0"),
    "Tmux.prove": lambda w: given(w.tmux.prove, w.shell),
    "Tmux.require_live": lambda w: given(w.tmux.require_live, w.shell),
    "Tmux.snapshot": lambda w: w.tmux.snapshot,
    "Tmux.find": lambda w: w.tmux.find,
    "Tmux.processes": lambda w: given(w.tmux.processes, w.shell),
    "Tmux.attach_argv": lambda w: given(pp.Tmux(w.server.socket, timeout=1).attach_argv, w.shell),
    "Tmux.watch": lambda w: lambda: w.tmux.watch().close(),
    "Tmux.kill": lambda w: given(w.tmux.kill, w.victim(), grace=GRACE),
    "Tmux.teardown": lambda w: given(w.tmux.teardown, [w.victim()], ledger=w.ledger, grace=GRACE),
    "Tmux.spawn": lambda w: given(w.tmux.spawn, rig.SLEEP, session="made"),
    "Tmux.spawn with a ledger": lambda w: given(
        w.tmux.spawn, rig.SLEEP, session="made", ledger=w.ledger
    ),
    "Tmux.respawn": lambda w: given(
        w.tmux.respawn, w.victim(True), rig.SLEEP, ledger=w.ledger, reap=True, grace=GRACE
    ),
    "Tmux.ensure": lambda w: given(
        w.tmux.ensure, new("key"), rig.SLEEP, name="n", names=w.names, ledger=w.ledger
    ),
    "Tmux.claim": lambda w: given(w.tmux.claim, w.victim(True), "owner", w.ledger),
    "Tmux.submit": lambda w: given(w.tmux.submit, w.shell, new(" : "), timeout=w.timeout),
    "Tmux.run": lambda w: given(w.tmux.run, w.shell, ":", w.timeout),
    "Tmux.wait_command": lambda w: given(w.tmux.wait_command, w.after_a_command(), w.timeout),
    "Tmux.send": lambda w: given(w.tmux.send, w.reader, "x", enter=True, enter_delay=0.001),
    "Tmux.press": lambda w: given(w.tmux.press, w.reader, "Enter"),
    "Tmux.capture": lambda w: given(w.tmux.capture, w.shell),
    "Tmux.read": lambda w: given(w.tmux.read, w.shell),
    "Tmux.read_many": lambda w: given(w.tmux.read_many, [w.shell]),
    "Tmux.command": lambda w: given(w.tmux.command, w.shell, "clear-history"),
    "Tmux.wait_for": lambda w: given(w.tmux.wait_for, w.shell, "$ ", timeout=w.timeout),
    "Tmux.wait_idle": lambda w: given(w.tmux.wait_idle, w.shell, 0.01, w.timeout),
    "Tmux.wait_exit": lambda w: given(w.tmux.wait_exit, w.gone(), w.timeout),
    "Snapshot.prove": lambda w: given(w.snapshot.prove, w.shell),
    "Snapshot.owned_by": lambda w: given(w.snapshot.owned_by, "owner"),
    "Snapshot.terminals": lambda w: given(w.snapshot.terminals, "KEY", "key"),
    "Watcher.sync": lambda w: given(w.sync, w.changed(w.watcher)),
    "Watcher.prove": lambda w: given(w.changed(w.watcher).prove, w.reader),
    "Watcher.wait": lambda w: given(w.watcher.wait, 0.01),
    "Watcher.prove_many": lambda w: given(w.changed(w.watcher).prove_many, [w.reader, w.gone()]),
    "Watcher.sync of many": lambda w: given(w.sync, w.changed(w.fleet)),
    "Watcher.sync without blocking": lambda w: given(w.sync, w.changed(w.fleet), block=False),
    "Watcher.wait of many": lambda w: given(w.fleet.wait, 0.01),
    "Ledger.record": lambda w: given(w.ledger.record, w.victim()),
    "Ledger.adopt": lambda w: given(w.ledger.adopt, w.victim(True)),
    "Ledger.finalize": lambda w: given(w.ledger.finalize, w.ledger.record(w.victim()).pin),
    "Ledger.forget": lambda w: given(w.ledger.forget, w.ledger.record(w.gone()).id),
    "Ledger.replay": lambda w: w.victim(True) and given(w.ledger.replay, grace=GRACE),
    "Follower.sync": lambda w: given(
        w.follower.sync, [pp.Terminal("terminal", "key", "key"), pp.Terminal("t", "a", new("b"))]
    ),
    "Follower.post": lambda w: given(w.follower.post, "key", 1),
    "Follower.status": lambda w: given(w.follower.status, "key"),
    "Follower.wait": lambda w: given(w.follower.wait, "key"),
    "Follower.clear": lambda w: given(w.follower.clear, "other"),
    "Follower.resolve": lambda w: given(w.follower.resolve, "key"),
    "Follower.transfer": lambda w: given(w.follower.transfer, "terminal", "key"),
    "Follower.explain": lambda w: given(w.follower.explain, "terminal"),
    "Names.write": lambda w: given(w.names.write, "key", "name"),
    "Names.read": lambda w: given(w.names.read, "key"),
    "Names.remove": lambda w: given(w.names.remove, "other"),
    "install_block": lambda w: given(
        pp.install_block, w.names.directory / "a.md", new("text"), marker="m"
    ),
    "whoami": lambda w: given(pp.whoami, pp.Tmux(w.server.socket, timeout=1)),
}
"""Each prepares what its call needs, and gives the call."""


def agent_calls(direct):
    def reply(w):
        agent = w.agent(direct, "needs_input")
        return given(agent.reply, agent.status().request, timeout=w.timeout)

    def progress(w):
        agent = w.agent(direct)
        return lambda: list(agent.progress(timeout=w.timeout))

    def ensure(w):
        options = {"direct": direct, "env": {"TMPDIR": w.server.folder}}
        call = given(pp.Agent.ensure, w.tmux, f"agent {direct}", stand_in(), True, **options)
        call()
        return call

    def needing_a_channel(call, *arguments):
        def is_refused():
            with pytest.raises(pp.Refused):
                call(*arguments)

        return given(call, *arguments) if direct else is_refused

    return {
        "start": lambda w: given(w.start, direct, session="made"),
        "ensure": ensure,
        "kill": lambda w: given(w.start(direct).kill, grace=GRACE),
        "status": lambda w: w.agent(direct).status,
        "status of one just found": lambda w: given(
            lambda pin: pp.Agent(w.tmux, pin).status(), w.agent(direct).pin.pane_id
        ),
        "ask": lambda w: given(w.agent(direct).ask, "hello", new("id"), w.timeout),
        "begin": lambda w: given(w.agent(direct).begin, "hello", timeout=w.timeout),
        "wait": lambda w: given(w.agent(direct).wait, timeout=w.timeout),
        "progress": progress,
        "reply": reply,
        "interrupt": lambda w: given(w.agent(direct, "working").interrupt, w.timeout),
        "steer": lambda w: needing_a_channel(w.agent(direct, "working").steer, "stall", w.timeout),
        "compact": lambda w: needing_a_channel(w.agent(direct).compact, w.timeout),
        "clear": lambda w: needing_a_channel(w.agent(direct).clear, w.timeout),
    }


CALLS |= {f"Agent.{name} with a channel": it for name, it in agent_calls(True).items()}
CALLS |= {f"Agent.{name} without a channel": it for name, it in agent_calls(False).items()}

OTHERS = {"prove", "require_live", "kill", "watch", "Names.path", "Pin.parse"}
OTHERS |= {"Tmux.close", "Watcher.close", "Watcher.fileno"}
"""These only compute, release, or hand over to a call above."""
OTHERS |= {"Tmux.unguarded"}
"""This gives what the binary would, as `test_dropin.py` checks."""
