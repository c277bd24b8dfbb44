"""A random policy answers generated tool calls, and the files on disk say which of them ran.

`MESSAGES=300` is the long form.
"""

import collections
import concurrent.futures
import os
import random

import pytest

import paneproof as pp
from real_agents.model import Shell, Together
from real_agents.programs import shown

pytestmark = pytest.mark.usefixtures("either_way")

SIZES = [(120, 40), (120, 40), (120, 40), (80, 24), (60, 15), (40, 10), (200, 50)]


def commands(dice, name):
    """Two to four, each with the files that it makes."""
    ending = " && true " + "x" * 70
    files = [f"{name}-{index}" for index in range(dice.randint(2, 4))]
    plain = [f"touch {file}" for file in files]
    match dice.choice(["plain", "nested", "prefix", "alike", "wide", "tall"]):
        case "nested":
            made = [plain[0], *(f"{it}; {plain[0]}-also" for it in plain[1:])]
        case "prefix":
            files = [name + "0" * count for count in range(len(files))]
            made = [f"touch {file}" for file in files]
        case "alike":
            made = [it + ending for it in plain]
        case "wide":
            made = [f"{it} && true {'word ' * dice.randint(20, 90)}end" for it in plain]
        case "tall":
            made = [it + "\ntrue same" * dice.randint(2, 12) for it in plain]
        case _:
            made = plain
    pairs = list(zip(made, files, strict=True))
    dice.shuffle(pairs)
    return dict(pairs)


def test_exactly_the_allowed_calls_run(program):
    dice, counts = random.Random(os.environ.get("SEED", 1)), collections.Counter()
    agent = program.start()
    assert agent.status().direct == program.direct
    rival = pp.Agent(program.tmux, agent.pin)

    def resize(size):
        program.tmux.command(agent.pin, "resize-window", "-x", str(size[0]), "-y", str(size[1]))

    def reply(caller, request, allow):
        try:
            return caller.reply(request, allow, timeout=60)
        except pp.Refused:
            return None

    for number in range(int(os.environ.get("MESSAGES", 6))):
        files, size = commands(dice, name := f"m{number}x"), dice.choice(SIZES)
        policy, allowed = {command: dice.random() < 0.75 for command in files}, set()
        program.model.plans[name] = [Together([Shell(it) for it in files])]
        resize(size)
        with shown(agent, program), concurrent.futures.ThreadPoolExecutor() as pool:
            turn = agent.ask(name, timeout=60)
            while request := turn.request:
                command = request.command
                counts[size, "requests"] += 1
                counts[size, "unproven"] += command is None
                if dice.random() < 0.15:
                    resize(size := dice.choice(SIZES))
                callers = [agent, rival] if dice.random() < 0.3 else [agent]
                allow = policy.get(command, False)
                replies = [pool.submit(reply, it, request, allow) for it in callers]
                taken = [it.result() for it in replies if it.result()]
                assert len(taken) <= 1
                if taken and allow:
                    allowed.add(files[command])
                turn = taken[0] if taken else agent.wait(timeout=60)
            made = {file for file in files.values() if (program.folder / file).exists()}
            # A denial ends the turn, which may cut off a call that was allowed just before.
            assert made == allowed or (made < allowed and turn.status == "interrupted"), files
            counts["cut off"] += made != allowed
    print(program.name, dict(counts))
    assert counts[(120, 40), "unproven"] <= counts[(120, 40), "requests"] / 20
