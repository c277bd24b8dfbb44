"""Gives tasks to a team of agents, prints their answers, and leaves nothing behind.

    python team.py "codex --no-daemon" "fix the tests" "update the README" "tidy the imports"

If it is killed, run the same command again. It finds its agents, and gives no task twice.
"""

import shlex
import sys
from concurrent.futures import ThreadPoolExecutor

import paneproof as pp

SIZE = 3
tmux = pp.Tmux(socket_name="team")
command, *tasks = sys.argv[1:]


def work(number: int) -> pp.Pin:
    """Have one agent do its share of the tasks, one after another."""
    pin = tmux.ensure(f"worker-{number}", shlex.split(command), owner="team", size=(120, 40))
    agent = pp.Agent(tmux, pin)
    for index in range(number, len(tasks), SIZE):
        turn = agent.ask(tasks[index], id=f"task-{index}")
        while turn.request:
            print(f"task {index} may not use {turn.request.tool}\n", end="")
            turn = agent.reply(turn.request, allow=False)
        print(f"task {index} {turn.status}: {turn.answer or turn.error}\n", end="", flush=True)
        if turn.status == "ended":
            break
    return pin


with ThreadPoolExecutor(SIZE) as pool:
    report = tmux.teardown(list(pool.map(work, range(SIZE))), daemons=True)
sys.exit(None if report.ok else f"some processes are left: {report}")
