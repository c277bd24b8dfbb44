"""Gives tasks to a team of agents under one policy, shows their work, and leaves nothing running.

    python team.py codex "fix the tests" "update the README" "tidy the imports"

If it is killed, or the machine restarts, run the same command again. It finds or resumes its
agents, and gives no task twice. It needs no files of its own for that.
"""

import argparse
import asyncio
import shlex
import sys
from pathlib import Path

import paneproof as pp
from paneproof import aio

COMMANDS = {"git diff", "git status", "make test"}
ROOT = Path.cwd().resolve()
ATTEMPTS = 20

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--size", type=int, default=3, help="how many agents work at once")
parser.add_argument("command", type=shlex.split)
parser.add_argument("tasks", nargs="+")
given = parser.parse_args()


def is_allowed(request: pp.Request) -> bool:
    """Allow a few commands in the project's directory, and edits to files below it."""
    if not all(Path(path).is_relative_to(ROOT) for path in request.paths):
        return False
    if request.command is not None:
        return request.command in COMMANDS and request.cwd == str(ROOT)
    return bool(request.paths)  # This denies plans, and every tool that names no path.


async def answer(agent: aio.Agent, request: pp.Request) -> None:
    """Reply without waiting for the turn's end, so that its progress can be shown."""
    options: dict = {"allow": False, "reason": f"You may run only {sorted(COMMANDS)}."}
    if request.kind == "dialog":
        options = {"allow": False}
    elif request.questions:
        options = {"answers": [["Use your judgement."] for _ in request.questions]}
    elif is_allowed(request):
        options = {}
    try:
        await agent.reply(request, timeout=10, **options)
    except pp.WaitTimeout:
        pass
    except pp.Refused:
        # A person may have answered first.
        if (await agent.status()).request == request:
            raise


async def see_through(agent: aio.Agent, prompt: str, id: str) -> pp.Turn:
    """Give a prompt at most once for this id, and follow its turn to the end."""
    await agent.begin(prompt, id, timeout=None)
    steps = 0
    while True:
        async for step in agent.progress(id, start=steps):
            steps += 1
            if step.kind == "tool":
                print(f"{id} uses {step.tool}", flush=True)
        if (turn := await agent.wait(id)).request is None:
            return turn
        await answer(agent, turn.request)


async def member(tmux: aio.Tmux, number: int) -> aio.Agent:
    """Return the agent with this number. If it is not running, resume its last conversation."""
    key = f"{ROOT}: agent {number}"
    options = {"owner": f"team {ROOT}", "cwd": ROOT, "size": (120, 40)}
    return await aio.Agent.ensure(tmux, key, given.command, resume=True, direct=True, **options)


async def do(tmux: aio.Tmux, number: int, task: str) -> pp.Turn:
    """Have one agent finish a task, even if the agent or tmux dies on the way."""
    prompt, deaths = task, 0
    for _ in range(ATTEMPTS):
        try:
            turn = await see_through(await member(tmux, number), prompt, f"{task} ({deaths})")
        except (pp.NotLive, pp.ProofUnavailable, pp.OutcomeUnknown, pp.CommandFailed) as error:
            print(f"{task}: {error}", file=sys.stderr)
            await asyncio.sleep(1)
            continue
        if turn.status != "ended":
            print(f"{task}: {turn.status}: {turn.answer or turn.error}", flush=True)
            return turn
        prompt, deaths = f"Go on with this task: {task}", deaths + 1
    raise SystemExit(f"{task}: gave up after {ATTEMPTS} attempts")


async def work(tmux: aio.Tmux, number: int) -> int:
    """Have one agent do its share of the tasks, and count their tokens."""
    used = [(await do(tmux, number, task)).usage for task in given.tasks[number :: given.size]]
    return sum((it.input_tokens or 0) + (it.output_tokens or 0) for it in used)


async def main() -> None:
    """Do all the tasks, and then end the team."""
    async with aio.Tmux(socket_name="team") as tmux:
        tokens = await asyncio.gather(*(work(tmux, number) for number in range(given.size)))
        print(f"{sum(tokens)} tokens in all")
        team = await tmux.find(owner=f"team {ROOT}", no_server_ok=True)
        if not (report := await tmux.teardown(team, daemons=True)).ok:
            sys.exit(f"some processes are left: {report}")


asyncio.run(main())
