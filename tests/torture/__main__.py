"""Run the clients and the vandal, inject faults, and print what the oracle finds in the log."""

import argparse
import contextlib
import itertools
import math
import os
import random
import shutil
import signal
import sqlite3
import sys
from time import monotonic, sleep

import psutil

import paneproof as pp
import races
import rig
from torture import clients, oracle, saboteurs, vandal
from torture.arena import CLIENTS, FORK, HISTORY, KEEPERS, LINKED, SLACK, TALKERS, TIMEOUT, Arena

LOGS = rig.ROOT / "build/torture"


class Run:
    def __init__(self, server, seed, kind):
        self.server, self.kind, self.dice = server, kind, random.Random(seed)
        self.arena, self.lives = Arena(server, seed), itertools.count()
        self.daemons = {}
        self.start_server()
        clients.replay(self.arena)
        self.clients = [self.start_client(slot) for slot in range(CLIENTS)]
        self.vandal = FORK.Process(target=vandal.run, args=[self.arena], daemon=True)
        self.vandal.start()

    def start_server(self):
        self.server.start()
        # Make all these panes in one request, or a client could spawn in between and get one of the
        # ids in `KEEPERS` or `TALKERS`.
        new = "new-session", "-dPF#D", "-s"
        words = [*new, "spawned", *rig.SLEEP, ";", *new, "side", *rig.SLEEP, ";"]
        words += ["set-option", "-g", "history-limit", HISTORY, ";"]
        words += [*new, "talk", *self.arena.talker(self.dice, TALKERS[0]), ";"]
        for pane in TALKERS[1:]:
            words += ["new-window", "-dPF#D", "-ttalk:", *self.arena.talker(self.dice, pane), ";"]
        assert ("%0", *self.server(*words).split()) == KEEPERS + TALKERS
        for keeper in KEEPERS:
            self.server("respawn-pane", "-k", "-t", keeper, "cat")

    def start_client(self, slot):
        life = next(self.lives)
        client = FORK.Process(target=lambda: self.kind(self.arena, slot, life).run(), daemon=True)
        client.start()
        return client

    def kill_client(self, slot):
        client, start = self.clients[slot], monotonic()
        client.kill()
        client.join()
        self.arena.note("client killed", start, client=client.pid)
        assert client.exitcode == -signal.SIGKILL, "a client failed"

    def replace_client(self):
        self.kill_client(slot := self.dice.randrange(CLIENTS))
        self.clients[slot] = self.start_client(slot)

    def stall(self):
        with self.server.stalled():
            sleep(self.dice.uniform(0, 2 * TIMEOUT))
        self.arena.note("stall", monotonic())

    def remote_processes(self):
        """Return the `paneproof serve` processes at the remote end of the linked client's link."""
        with contextlib.suppress(psutil.Error):
            children = psutil.Process(self.clients[LINKED].pid).children()
            return [child for child in children if "serve" in child.cmdline()]
        return []

    def cut_link(self):
        for remote in self.remote_processes():
            start = monotonic()
            with contextlib.suppress(psutil.NoSuchProcess):
                remote.kill()
            self.arena.note("link cut", start, client=self.clients[LINKED].pid)

    def freeze_link(self):
        for remote in self.remote_processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                remote.suspend()
                try:
                    sleep(self.dice.uniform(0, 2 * TIMEOUT))
                finally:
                    remote.resume()
                self.arena.note("link frozen", monotonic())

    def delete_socket(self):
        os.unlink(self.server.socket)
        sleep(0.05)
        os.kill(self.server.pid, signal.SIGUSR1)
        rig.until(self.server.panes)
        self.arena.note("socket deleted", monotonic())

    def share_a_daemon(self):
        """Add a pane that starts a daemon, and connect to the daemon so that it counts as shared.

        Only then is the pane moved to the session in which the clients kill panes.
        """
        arena, path = self.arena, self.server.folder / f"daemon-{next(self.lives)}"
        command = arena.occupant(self.dice, rig.daemon(path))
        with arena.vandals_turn:
            start = monotonic()
            made = self.server("new-window", "-dPF#D #{pane_pid}", "-tside:", *command).split()
            arena.note("born", start, who=[arena.epoch.value, made[0], int(made[1])])
        self.server.track(rig.daemon_pids(path)[0])
        self.daemons[made[0]] = rig.connection(path)
        with arena.vandals_turn:
            self.server("move-window", "-d", "-s", made[0], "-t", "main:")

    def release_daemon(self, pane):
        with self.daemons.pop(pane) as connection:
            is_there = rig.answers(connection)
            self.arena.note("daemon kept" if is_there else "daemon lost", monotonic(), pane=pane)
            if is_there:
                connection.send(b"quit")

    def restart(self):
        with self.arena.vandals_turn:
            self.stop_server()
            self.start_server()
            self.arena.epoch.value += 1

    def stop_server(self):
        self.audit()
        for pane in list(self.daemons):
            self.release_daemon(pane)
        epoch, start = self.arena.epoch.value, monotonic()
        self.arena.epoch.value += 1
        self.server.stop()
        self.arena.note("stop", start, epoch=epoch)

    def listing(self):
        template = "#D #{pane_pid} #{==:#S/#{pane_current_command},spawned/sleep}"
        lines = map(str.split, self.server("list-panes", "-aF", template).splitlines())
        return {pane: (int(pid), is_spawned == "1") for pane, pid, is_spawned in lines}

    def audit(self):
        """Log the ledger's debts, and the occupants that were there throughout that reading."""
        start, before = monotonic(), self.listing()
        with contextlib.closing(sqlite3.connect(self.arena.ledger, 60)) as db:
            pins = [text.split(":") for (text,) in db.execute("SELECT pin FROM debts")]
        after = self.listing()
        panes = {
            pane: facts for pane, facts in before.items() if after.get(pane, [0])[0] == facts[0]
        }
        debts = [(parts[1], int(parts[2])) for parts in pins]
        self.arena.note("audit", start, epoch=self.arena.epoch.value, panes=panes, debts=debts)

    def play(self, operations, contested, seconds):
        arena = self.arena
        faults = [self.restart, *[self.stall, self.delete_socket] * 2, *[self.replace_client] * 10]
        faults += [self.audit] * 25 + [self.share_a_daemon] * 10 + [self.cut_link, self.freeze_link]
        if self.kind is saboteurs.CrashesTheServer:
            # Inject no faults. Each needs the server, which this client may kill at any moment.
            faults = [lambda: None]
        end = monotonic() + seconds
        while sum(arena.operations) < operations or sum(arena.contested) < contested:
            for event in self.dice.sample(faults, len(faults)):
                sleep(0.15)
                if monotonic() > end:
                    return self.finish()
                assert self.vandal.is_alive(), "the vandal failed"
                if not rig.runs(self.server.pid):
                    arena.note("crash", monotonic())
                    arena.note("stop", monotonic(), epoch=arena.epoch.value)
                    return None
                event()
        return self.finish()

    def finish(self):
        self.arena.is_over.value = 1
        self.vandal.join()
        for slot in range(CLIENTS):
            self.kill_client(slot)

        def leaked():
            clients.replay(self.arena)
            return self.server("list-panes", "-s", "-t", "spawned:", "-F#D").split()[1:]

        with contextlib.suppress(AssertionError):
            rig.until(lambda: not leaked(), timeout=3)
        for pane in leaked():
            self.arena.note("leak", monotonic(), pane=pane)
        self.stop_server()


def torture(kind, seed, operations, contested, seconds=math.inf):
    with rig.Server(start=False) as server:
        run = Run(server, seed, kind)
        try:
            run.play(operations, contested, seconds)
        finally:
            for process in (*run.clients, run.vandal):
                process.kill()
                process.join()
            for connection in run.daemons.values():
                connection.close()
            LOGS.mkdir(parents=True, exist_ok=True)
            shutil.copy(run.arena.log_path, LOGS / f"{kind.__name__.lower()}.jsonl")
        counts, evidence = oracle.judge(run.arena.records())
    counts["operations"] = sum(run.arena.operations)
    return counts, evidence


def blind_detectors(seed):
    """Return the kinds of bug that the oracle fails to find in a client that has them."""
    found = {}

    def fires(fault, kind):
        for seconds in (2, 4, 8, 16, 32, 64):
            if not found.get(kind, {}).get(fault):
                found[kind] = torture(kind, seed, math.inf, 0, seconds)[0]
        return found[kind][fault]

    kinds = {"wrong kills": clients.Client, **saboteurs.BY_FAULT}
    return [fault for fault in oracle.FAULTS if not fires(fault, kinds[fault])]


def main():
    parser = argparse.ArgumentParser(prog="torture", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--operations", type=int, default=100_000)
    parser.add_argument("--contested", type=int, default=10_000)
    parser.add_argument("--races", type=int, default=10_000)
    given = parser.parse_args()
    for name in ("TMUX", "TMUX_PANE"):
        os.environ.pop(name, None)

    ours, evidence = torture(clients.Paneproof, given.seed, given.operations, given.contested)
    theirs, _ = torture(clients.Client, given.seed, 0, min(given.contested, 2000))
    rows = {name: name for name in ("operations", "contested kills", "deaths by clients")}
    rows |= {name: name for name in ("reaping kills", "interrupted kills")}
    rows |= {"signals judged": "signal", "claims": "claimed", "adoptions": "adopted"}
    rows |= {"prompts submitted": "submitted", "waits": "wait", "reads": "read"}
    rows |= {"links cut": "link cut", "links frozen": "link frozen"}
    rows |= {"shared daemons": "daemon kept"}
    rows |= {"verdicts judged": "proof", "panes spawned": "spawned", "debts recorded": "recorded"}
    rows |= {"stalls": "stall", "servers": "stop", "sockets deleted": "socket deleted"}
    rows |= {"verdicts with two possible owners": "excused owners"}
    rows |= {"kills after another's, which left a full daemon": "excused orphans"}
    rows |= {"clients killed": "client killed"} | {f"**{name}**": name for name in oracle.FAULTS}
    print(f"Seed {given.seed}, {rig.output(['tmux', '-V']).strip()}, slack {SLACK} s\n")
    print("| | paneproof | list, then kill |\n|---|--:|--:|")
    for label, key in rows.items():
        print(f"| {label} | {ours[key]:,} | {theirs[key]:,} |")
    for fault in evidence[:20]:
        print(*fault, file=sys.stderr)
    if evidence or ours["contested kills"] < given.contested:
        sys.exit(f"the torture run failed; its log is in {LOGS}")
    with rig.Server() as server:
        raced = races.claim_against_kill(server, pp.Tmux(server.socket), given.races)
    print(f"\nClaims against kills: {dict(raced)}")
    if raced["wrong"]:
        sys.exit("a race between a claim and a kill went wrong")
    if blind := blind_detectors(given.seed):
        sys.exit(f"the oracle missed planted faults, so it proves nothing of them: {blind}")
    print(f"Each of the oracle's {len(oracle.FAULTS)} detectors found its planted fault.")


if __name__ == "__main__":
    main()
