"""Both real agents on a mock model, over the channel and through the screen.

`make bench-agents` seals and runs it. The CPU is that of the caller and tmux.
"""

import os
import statistics
import time

import rig
from agents.model import Model, Say, Shell
from agents.programs import Claude, Codex
from report import figure, table, target_table
from timing import Target, check, cpu_seconds

ROUNDS = 30
GOALS = {"prompt to model": 2, "approval to effect": 10, "CPU of a turn": 2}


def sample(server, program, agent, name):
    """The milliseconds for each of `GOALS`."""
    heard, file = [], program.folder / name
    program.model.plans[name] = [lambda _: heard.append(time.time()) or Say("Done.")]
    cpu, asked_at = cpu_seconds(server), time.time()
    check(agent.ask(name).answer == "Done.", "an answer was wrong")
    cpu = cpu_seconds(server) - cpu

    program.model.plans[f"make {name}"] = [Shell(f"date +%s.%N > {name}")]
    request = agent.ask(f"make {name}").request
    allowed_at = time.time()
    agent.reply(request)
    return [1e3 * it for it in (heard[0] - asked_at, float(file.read_text()) - allowed_at, cpu)]


def measure(kind):
    with rig.Server() as server, Model() as model:
        program, agents, samples = kind(server, model), {}, {"channel": [], "screen": []}
        for way in samples:
            program.direct = way == "channel"
            agents[way] = program.start()
        for number in range(ROUNDS):
            for way, agent in agents.items():
                program.tmux.wait_idle(agent.pin, 0.3)
                samples[way].append(sample(server, program, agent, f"{way}-{number}"))
        program.close()
    return {
        way: [*map(statistics.median, zip(*each, strict=True))] for way, each in samples.items()
    }


def main():
    os.environ.pop("TMUX", None)
    rows, targets = [], []
    for kind in Claude, Codex:
        found = measure(kind)
        rows += [[f"{kind.name}, {way}", *map(figure, each)] for way, each in found.items()]
        for (name, goal), fast, slow in zip(GOALS.items(), *found.values(), strict=True):
            targets.append(Target(f"{kind.name}: {name}", slow / fast, goal))
    print(table(["Median, ms", *GOALS], rows), target_table(targets), sep="\n\n")


main()
