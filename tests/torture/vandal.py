"""The vandal: a process that respawns, retags, moves, links and closes panes with plain tmux."""

import itertools
import random
import time

from torture.arena import CLIENTS, KEEPERS, TALKERS

FEWEST_PANES = 16


def show(word, pane):
    """Return a command that prints `word` and the pane's occupant.

    No hooks are set, so nothing can happen between the commands of one request. tmux can still find
    a pane that was closed in the same pass of its loop, but that pane has no session, and prints
    nothing.
    """
    return ["display-message", "-p", "-t", pane, f"#{{?session_id,{word} #D #{{pane_pid}},}}", ";"]


def deed(arena, dice, pane, other, owner):
    respawn = ["respawn-pane", "-k", "-t", pane, *arena.occupant(dice), ";"]
    tag = ["set-option", "-pF", "-t", pane, "@paneproof-owner", f"1:#D:#{{pane_pid}}:{owner}", ";"]
    deeds = {
        12: [*show("ended", pane), *respawn, *show("born", pane)],
        4: [*tag, *show("tagged", pane)],
        2: [*show("ended", pane), "kill-pane", "-t", pane],
        1: dice.choice(
            [
                ["join-pane", "-d", "-s", pane, "-t", other],
                ["break-pane", "-d", "-s", pane, "-t", "main:"],
                ["link-window", "-d", "-s", pane, "-t", "side:"],
            ]
        ),
    }
    return dice.choices(list(deeds.values()), list(deeds))[0]


def run(arena):
    dice, panes, epoch = random.Random(arena.seed), [], 0
    for turn in itertools.count():
        if arena.is_over.value:
            return
        aiming = [it for it in range(CLIENTS) if arena.aims[it] not in (0, arena.hits[it])]
        # Act mostly when a client is about to kill a pane that the vandal has not touched yet.
        if not aiming and dice.random() < 0.95:
            time.sleep(0.001)
            continue
        client = dice.choice(aiming or range(CLIENTS))
        aim = arena.aims[client]
        if panes and epoch != arena.epoch.value:
            panes = []
        words = ["list-panes", "-s", "-t", "main:", "-F", "listed #D #{pane_pid}", ";"]
        for _ in range(FEWEST_PANES - len(panes)):
            words += [
                "new-window",
                "-dPF",
                "born #D #{pane_pid}",
                "-tmain:",
                *arena.occupant(dice),
                ";",
            ]
        talker, arena.talked_to.value = f"%{arena.talked_to.value}", 0
        if talker in TALKERS and dice.random() < 0.15:
            respawn = ["respawn-pane", "-k", "-t", talker, *arena.talker(dice, talker), ";"]
            words += [*show("silenced", talker), *respawn]
        if panes:
            pane = f"%{aim}" if f"%{aim}" in panes else dice.choice(panes)
            words += deed(arena, dice, pane, dice.choice(panes), f"team{turn}")
        # While the socket is missing, these commands fail and start no server.
        with arena.vandals_turn:
            if panes and epoch != arena.epoch.value:
                continue
            start, epoch = time.monotonic(), arena.epoch.value
            lines = [line.split() for line in arena.server(*words, check=False).splitlines()]
            lines = [line for line in lines if len(line) == 3]
            for word, pane, pid in lines:
                if word != "listed":
                    arena.note(word, start, who=[epoch, pane, int(pid)], owner=f"team{turn}")
        if lines:
            panes = [*{pane: 0 for word, pane, _ in lines if pane not in KEEPERS + TALKERS}]
        if any(word in ("ended", "tagged") and pane == f"%{aim}" for word, pane, _ in lines):
            arena.hits[client] = aim
