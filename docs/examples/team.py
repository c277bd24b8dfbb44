"""Gives tasks to a team of agents under one policy, shows their work, and leaves nothing behind.

    python team.py codex "fix the tests" "update the README" "tidy the imports"

If it is killed, run the same command again. It finds its agents, and gives no task twice.
"""

import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import paneproof as pp

SIZE = 3
COMMANDS = {"git diff", "git status", "make test"}
tmux = pp.Tmux(socket_name="team")
command, *tasks = sys.argv[1:]


def say(line: str) -> None:
    """One write, so that the threads' lines do not mix."""
    print(f"{line}\n", end="", flush=True)


def answer(agent: pp.Agent, request: pp.Request) -> pp.Turn:
    """The policy, for either agent: a few commands, and any file in this folder."""
    is_here = [Path(path).resolve().is_relative_to(Path.cwd()) for path in request.paths]
    if request.command in COMMANDS or (is_here and all(is_here)):
        return agent.reply(request)
    if request.kind == "dialog" or not agent.status().direct:
        return agent.reply(request, allow=False)
    if request.questions:
        return agent.reply(request, answers=[["Use your judgement."] for _ in request.questions])
    return agent.reply(request, allow=False, reason=f"You may run only {sorted(COMMANDS)}.")


def do(agent: pp.Agent, index: int) -> pp.Turn:
    """See one task through. `progress` starts at the turn's first step each time."""
    id, seen = agent.begin(tasks[index], id=f"task-{index}"), 0
    while True:
        for number, step in enumerate(agent.progress(id), 1):
            if number > seen and step.kind == "tool":
                say(f"task {index} uses {step.tool}")
            seen = max(seen, number)
        turn = agent.wait(id)
        if not (turn.request and (turn := answer(agent, turn.request)).request):
            say(f"task {index} {turn.status}: {turn.answer or turn.error}")
            return turn


def work(number: int) -> int:
    """Have one agent do its share of the tasks, and count their tokens."""
    owner, tokens = f"team:{number}", 0
    if found := tmux.find(owner=owner, no_server_ok=True):
        agent = pp.Agent(tmux, found[0])
    else:
        agent = pp.Agent.start(tmux, shlex.split(command), owner=owner, size=(120, 40))
    for index in range(number, len(tasks), SIZE):
        turn = do(agent, index)
        tokens += (turn.usage.input_tokens or 0) + (turn.usage.output_tokens or 0)
        if turn.status == "ended":
            break
    return tokens


with ThreadPoolExecutor(SIZE) as pool:
    say(f"{sum(pool.map(work, range(SIZE)))} tokens in all")
team = [pane for pane in tmux.find(no_server_ok=True) if (pane.owner or "").startswith("team:")]
report = tmux.teardown(team, daemons=True)
sys.exit(None if report.ok else f"some processes are left: {report}")
