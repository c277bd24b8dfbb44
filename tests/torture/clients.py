"""The clients under test. Each logs what it is about to do, and then the result that it got."""

import contextlib
import os
import random
import re
import signal
from time import monotonic, sleep

import psutil

import editors
import paneproof as pp
import rig
from torture.arena import GRACE, KEEPERS, LINKED, PATIENCE, SHELLS, TALKERS, TIMEOUT


class Interrupted(BaseException):
    """Raised in the middle of a kill, as Ctrl-C would raise `KeyboardInterrupt`."""


def family(pid):
    """Return a pane's process and its children, except for daemons, which have left the session."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{pid}/children") as file:
        return [each for each in (pid, *map(int, file.read().split())) if os.getsid(each) == pid]
    return [pid]


def scattered(pid, since):
    """Whether a scattered child of `pid` is running, apart from the pids in `since`."""
    for other in set(psutil.pids()) - set(since):
        with contextlib.suppress(OSError, psutil.Error):
            if psutil.Process(other).cmdline() == ["sleep", f"2.{pid}"] and rig.runs(other):
                return True
    return False


class Client:
    """The baseline, which lists the panes, compares the pid and then kills."""

    def __init__(self, arena, slot, life):
        self.arena, self.slot = arena, slot
        self.dice = random.Random(f"{arena.seed}/{slot}/{life}")

    def run(self):
        while True:
            self.step()
            self.arena.operations[self.slot] += 1

    def in_one_epoch(self, find):
        """Return the result of `find` and its epoch. The result is empty if the server changed."""
        epoch = self.arena.epoch.value
        found = find()
        return (found, epoch) if epoch == self.arena.epoch.value and epoch % 2 == 0 else ([], epoch)

    @contextlib.contextmanager
    def aiming(self, pane):
        """Tell the vandal which pane is about to be killed, so that it can race the kill."""
        arena, slot = self.arena, self.slot
        arena.hits[slot], arena.aims[slot] = 0, int(pane[1:])
        sleep(self.dice.uniform(0, 0.025))
        try:
            yield
        finally:
            arena.contested[slot] += arena.hits[slot] == arena.aims[slot]
            arena.aims[slot] = 0

    def step(self):
        arena, since = self.arena, monotonic()
        words = "list-panes", "-s", "-tmain:", "-F#D #{pane_pid}"
        lines, epoch = self.in_one_epoch(lambda: arena.server(*words, check=False).splitlines())
        panes = map(str.split, lines)
        if panes := [(pane, int(pid)) for pane, pid in panes if pane not in KEEPERS]:
            pane, pid = self.dice.choice(panes)
            facts = {
                "who": [epoch, pane, pid],
                "owner": "any",
                "reap": False,
                "client": os.getpid(),
            }
            with self.aiming(pane):
                arena.note("aim", start := monotonic(), **facts)
                status = "refused"
                if arena.server.panes().get(pane) == pid:
                    words = "kill-pane", "-t", pane, ";", "display-message", "-p", "killed"
                    status = arena.server(*words, check=False) or "refused"
                arena.note("kill", start, since=since, status=status, **facts)


class Paneproof(Client):
    floods = 0.05
    """The share of prompts whose answers are longer than the history."""

    def __init__(self, arena, slot, life):
        super().__init__(arena, slot, life)
        transport = "binary" if slot == 0 else "socket"
        link = {"via": [], "remote_command": rig.PANEPROOF} if slot == LINKED else {}
        self.tmux = pp.Tmux(arena.server.socket, timeout=TIMEOUT, transport=transport, **link)
        self.places = {}
        self.ledger = pp.Ledger(arena.ledger, timeout=TIMEOUT, transport=transport)
        self.watcher, self.watched = self.tmux.watch(refresh=0.05), {}
        self.pins, self.spawned, self.is_killing = [], [], False
        signal.signal(signal.SIGALRM, self.interrupt)

    def interrupt(self, *_):
        if self.is_killing:
            raise Interrupted

    def steps(self):
        """Return each operation, with the weight by which it is chosen."""
        steps = {self.prove: 75, self.kill: 30, self.claim: 15, self.sync: 10, self.spawn: 2}
        steps |= {self.record: 1, self.adopt: 1, self.replay: 1}
        return steps | {self.prompt: 2, self.read: 8}

    def step(self):
        steps = self.steps()
        (step,) = self.dice.choices(list(steps), list(steps.values()))
        with contextlib.suppress(pp.ProofUnavailable):
            step()

    @contextlib.contextmanager
    def timed(self, steps, more=0):
        """Log how long a call took and was allowed: a timeout for each step, and more on a link."""
        allowed = steps * TIMEOUT + more + 10 * (self.slot == LINKED)
        start = monotonic()
        try:
            yield start
        finally:
            self.arena.note("call", start, allowed=allowed)

    def pick(self, among=()):
        """Pin a random pane, and return the facts to log about it together with the pin."""
        with self.timed(1):
            panes, epoch = self.in_one_epoch(lambda: self.tmux.find(session="main"))
        panes = [pane for pane in panes if int(pane.id[1:]) in among] or panes
        if not (panes := [pane for pane in panes if pane.id not in KEEPERS]):
            raise pp.ProofUnavailable("nothing to pick")
        self.pins = [*self.pins[-20:], self.about(epoch, self.dice.choice(panes).pin)]
        return self.pins[-1]

    def about(self, epoch, pin):
        return {
            "who": [epoch, pin.pane_id, pin.pid],
            "owner": pin.owner,
            "client": os.getpid(),
        }, pin

    def prove(self):
        facts, pin = (
            self.dice.choice(self.pins) if self.pins and self.dice.random() < 0.7 else self.pick()
        )
        with self.timed(1) as start:
            proof = self.tmux.prove(pin)
        self.arena.note("proof", start, status=proof.status, reason=proof.reason, **facts)

    def kill(self):
        since, reap = monotonic(), self.dice.random() < 0.8
        facts, pin = (
            self.dice.choice(self.pins) if self.pins and self.dice.random() < 0.05 else self.pick()
        )
        witnesses = KEEPERS[: self.dice.choice([0, 0, 0, 1])]
        with self.aiming(pin.pane_id), self.timed(6, GRACE) as start:
            self.arena.note("aim", start, reap=reap, **facts)
            before = set(psutil.pids())
            pids, said = family(pin.pid), {"status": "unknown", "reason": "interrupted"}
            if self.dice.random() < 0.1 and self.slot != LINKED:
                signal.setitimer(signal.ITIMER_REAL, self.dice.uniform(1e-4, GRACE))
            with contextlib.suppress(Interrupted):
                try:
                    self.is_killing = True
                    outcome = self.end(pin, reap=reap, grace=GRACE, witnesses=witnesses)
                finally:
                    self.is_killing = False
                said = {"status": outcome.status, "reason": outcome.reason, "ok": outcome.ok}
            left = reap and any(map(rig.runs, pids))
            if reap and said.get("ok") and (said["status"], said["reason"]) == ("killed", None):
                said["scattered"] = scattered(pin.pid, before)
            self.arena.note("kill", start, since=since, reap=reap, left=left, **said, **facts)

    def end(self, pin, **options):
        return self.tmux.teardown([pin], **options)[0]

    def claim(self):
        """Claim a pane, preferably one that another client is about to kill."""
        facts, pin = self.pick(among=[*self.arena.aims])
        facts = facts | {"was": pin.owner, "owner": f"claim{self.dice.getrandbits(48)}"}
        sleep(self.dice.uniform(0, 0.02))
        self.arena.note("claiming", start := monotonic(), **facts)
        try:
            self.tmux.claim(pin, facts["owner"])
            self.arena.note("claimed", start, **facts)
        except (pp.Refused, pp.NotLive, pp.OwnerChanged, pp.IdentityChanged, pp.ProofUnavailable):
            self.arena.note("claim refused", start, **facts)
        except pp.OutcomeUnknown:
            pass

    def adopt(self):
        facts, pin = self.pick()
        # The debt falls due when this client is killed, and then any client's replay may kill the
        # pane.
        self.arena.note("aim", start := monotonic(), reap=True, **facts | {"client": None})
        with contextlib.suppress(pp.Refused, pp.NotLive, pp.OwnerChanged, pp.IdentityChanged):
            self.ledger.adopt(pin)
            self.arena.note("recorded", start, **facts)
            self.arena.note("adopted", start)

    def sync(self):
        with self.timed(1) as start:
            events, epoch = self.in_one_epoch(lambda: [self.watcher.sync()])
        if not events:
            self.watched.clear()
        for event in events[0] if events else ():
            key = event.pane and (event.pane.id, event.pane.pid)
            if event.kind == "exited" and key in self.watched:
                who = [self.watched.pop(key), *key]
                self.arena.note("proof", start, who=who, status="gone", reason="exited")
            elif event.kind in ("appeared", "replaced") and event.pane.session_id == "$0":
                self.watched[key] = epoch

    def spawn(self):
        place = {"session": "spawned", "new_session": False, "ledger": self.ledger}
        with contextlib.suppress(pp.Error):
            pins, epoch = self.in_one_epoch(
                lambda: [self.tmux.spawn(rig.SLEEP, owner="ours", **place)]
            )
            for facts, pin in (self.about(epoch, pin) for pin in pins):
                self.arena.note("spawned", monotonic(), **facts)
                self.spawned.append((facts, pin))
        if len(self.spawned) > 3:
            facts, pin = self.spawned.pop(0)
            self.arena.note("aim", monotonic(), reap=True, **facts)
            self.tmux.teardown([pin], ledger=self.ledger, grace=GRACE)

    def talker(self, among=SHELLS):
        with contextlib.suppress(pp.NotLive):
            for pin in (
                found := self.in_one_epoch(lambda: [self.tmux.pin(self.dice.choice(among))])
            )[0]:
                return self.about(found[1], pin)
        raise pp.ProofUnavailable("nobody to talk to")

    def prompt(self):
        facts, pin = self.talker(TALKERS)
        is_shell = pin.pane_id in SHELLS
        word = f"p{self.dice.getrandbits(60):x}{'!' * (self.dice.random() < self.floods)}"
        text = f"{word} " if is_shell else editors.prompt(self.dice, f"{word} ")
        self.arena.note("prompting", start := monotonic(), word=word, **facts)
        self.arena.talked_to.value, mark = int(pin.pane_id[1:]), None
        try:
            with self.timed(4, PATIENCE):
                mark, status = self.submit(pin, text).mark, "submitted"
        except pp.OutcomeUnknown:
            status = "unknown"
        except pp.Error:
            status = "refused"
        self.arena.note("prompt", start, word=word, status=status, **facts)
        if status != "submitted" and self.dice.random() < 0.5:
            # Clear the line as a person would, or the leftover text would block all later prompts.
            with contextlib.suppress(pp.Error):
                self.tmux.press(pin, "C-u")
        if mark is not None and is_shell:
            with self.timed(2, PATIENCE) as start:
                try:
                    status = self.wait(pin, re.compile(f"done.*{word}"), mark) and "found"
                except pp.Error as error:
                    status = error.code
            self.arena.note("wait", start, word=word, status=status, **facts)

    def submit(self, pin, text):
        return self.tmux.submit(pin, text, timeout=PATIENCE)

    def wait(self, pin, pattern, mark):
        return self.tmux.wait_for(pin, pattern, since=mark, timeout=PATIENCE)

    def read(self):
        facts, pin = self.talker()
        mark, after = self.places.get(pin, (None, None))
        with contextlib.suppress(pp.NotLive, pp.IdentityChanged), self.timed(1) as start:
            reading = self.reading(pin, mark)
            lines = [[*map(int, it)] for it in re.findall(r"o(\d+)n(\d+)\.", reading.text)]
            self.arena.note("read", start, after=after, lines=lines, lost=reading.lost, **facts)
            # A respawn keeps the history, so a first reading may hold an earlier occupant's lines.
            own = [number for pid, number in lines if pid == pin.pid]
            after = own[-1] if own else None if reading.lost else after
            self.places[pin] = reading.mark, after

    def reading(self, pin, mark):
        return self.tmux.read(pin, mark)

    def record(self):
        facts, pin = self.pick()
        # Any client's replay may kill the pane, so no `kill` record ever closes this aim.
        self.arena.note("aim", start := monotonic(), reap=True, **facts | {"client": None})
        self.ledger.record(pin)
        self.arena.note("recorded", start, **facts)

    def replay(self):
        self.ledger.replay(grace=GRACE)


def replay(arena):
    pp.Ledger(arena.ledger).replay(grace=GRACE)
