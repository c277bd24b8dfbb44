"""The whole loop on five real Codex panes and a mock model. `make bench-codex` seals and runs it.

The CPU is that of this process, its forks and tmux. Codex's own would drown the differences.
"""

import os
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import paneproof as pp
import rig
from agents.model import Model, Say
from agents.programs import Codex
from team import BEFORE_ENTER, poll
from timing import cpu_seconds

PANES, PROMPTS = 5, 10


def with_paneproof(server, agent, task, answered):
    return agent.ask(task).answer


def with_subprocess(server, agent, task, answered):
    server("send-keys", "-l", "-t", agent.pin.pane_id, task)
    time.sleep(BEFORE_ENTER)
    server("send-keys", "-t", agent.pin.pane_id, "Enter")
    return poll(lambda: server("capture-pane", "-pJ", "-t", agent.pin.pane_id), f"finished {task}")


def with_nobody(server, agent, task, answered):
    """The floor types blindly, and the model tells it of the end."""
    tmux = pp.Tmux(server.socket)
    tmux.unguarded("send-keys", "-l", "-t", agent.pin.pane_id, task)
    time.sleep(BEFORE_ENTER)
    tmux.unguarded("send-keys", "-t", agent.pin.pane_id, "Enter")
    answered.wait()
    time.sleep(BEFORE_ENTER)
    return f"finished {task}"


def converse(way, server, model, agent):
    dice = random.Random(agent.pin.pane_id)
    for number in range(PROMPTS):
        task, answered, times = f"{way.__name__} {agent.pin.pid} {number}.", threading.Event(), []

        def answer(_, task=task, answered=answered, times=times):
            time.sleep(dice.uniform(1, 2))
            times.append(time.monotonic())
            answered.set()
            return Say(f"a line about {task}\n" * 9 + f"finished {task}")

        model.plans[task] = [answer]
        assert f"finished {task}" in way(server, agent, task, answered)
        yield time.monotonic() - times[0]


def measure(way, server, program):
    agents = [pp.Agent.start(program.tmux, program.argv, **program.options()) for _ in range(PANES)]
    for agent in agents:
        agent.ask("Warm up.")
    before = cpu_seconds(server)
    with ThreadPoolExecutor(PANES) as pool:
        each = pool.map(lambda it: [*converse(way, server, program.model, it)], agents)
        delay = statistics.median(delay for delays in each for delay in delays)
    cpu = cpu_seconds(server) - before
    program.tmux.teardown([agent.pin for agent in agents], daemons=True)
    return cpu, delay


def main():
    os.environ.pop("TMUX", None)
    with rig.Server() as server, Model() as model:
        program = Codex(server, model)
        floor, _ = measure(with_nobody, server, program)
        print(f"nobody: {floor:.2f} s of CPU")
        for way in with_paneproof, with_subprocess:
            cpu, delay = measure(way, server, program)
            print(f"{way.__name__[5:]}: {cpu - floor:.2f} s more, {delay * 1e3:.0f} ms of delay")


main()
