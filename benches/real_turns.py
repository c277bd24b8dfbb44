"""Measures Claude Code and Codex on a mock model, both over the channel and through the screen.

Run it with `make bench-agents`, which cuts it off from the network. The CPU time is that of the
caller and of tmux.
"""

import os
import statistics
import time

import psutil

import rig
from real_agents.model import Model, Say, Shell
from real_agents.programs import Claude, Codex
from report import figure, table, target_table
from timing import Target, check, cpu_seconds

ROUNDS, STARTS = 30, 7
GOALS = {"prompt to model": 2, "approval to effect": 10, "CPU of a turn": 2}


def sample(server, program, agent, name):
    """Run two turns, and return the milliseconds for each of `GOALS`."""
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


def start_costs(program):
    """Start an agent, and return the CPU seconds of its helper and of the rest of its pane."""
    program.direct = True
    agent = program.start()
    program.tmux.wait_idle(agent.pin, 1)
    occupant, costs = psutil.Process(agent.pin.pid), {True: 0, False: 0}
    for process in occupant, *occupant.children(recursive=True):
        is_helper = any(os.path.basename(word) == "helper.py" for word in process.cmdline())
        costs[is_helper] += sum(process.cpu_times()[:4])
    program.tmux.kill(agent.pin)
    return costs[True], costs[False]


def measure_starts(kind):
    with rig.Server() as server, Model() as model:
        program = kind(server, model)
        costs = [start_costs(program) for _ in range(STARTS)]
        program.close()
    return [*map(statistics.median, zip(*costs, strict=True))]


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
        helper, agent = measure_starts(kind)
        print(f"{kind.name} starts for {agent:.2f} s of CPU, and its helper for {helper:.2f} s.")
        targets.append(Target(f"{kind.name}: its start over its helper's", agent / helper, 10))
    print(table(["Median, ms", *GOALS], rows), target_table(targets), sep="\n\n")


main()
