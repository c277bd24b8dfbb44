"""The supervisor of the manual. `TEAM=6,36,10,2` sets agents, tasks, its kills and tmux's."""

import contextlib
import os
import random
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import paneproof as pp
import rig
from real_agents.model import Call, Say, Shell, answer_to

REASON = "You may run only ['git diff', 'git status', 'make test']."


@pytest.fixture
def team(program):
    def start(size, tasks):
        words = "--size", str(size), shlex.join(program.argv), *tasks
        env = program.env | {"TMUX_TMPDIR": os.environ["TMUX_TMPDIR"]}
        command = [sys.executable, rig.ROOT / "docs/examples/team.py", *words]
        started.append(
            subprocess.Popen(
                command, stdout=subprocess.PIPE, text=True, env=env, cwd=program.folder
            )
        )
        return started[-1]

    started = []
    yield start
    for supervisor in started:
        supervisor.kill()
        supervisor.communicate()


def channels_of(program):
    words = []
    for process in program.processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            words += process.cmdline()
    return {*re.findall(r"/tmp/paneproof-\d+/channel-[\w-]+", " ".join(words))}


def test_its_policy_runs_only_its_commands_and_only_in_its_folder(program, team):
    (other := program.folder / "other").mkdir()
    for folder in program.folder, other:
        (folder / "Makefile").write_text("test:\n\ttouch made\n")
    elsewhere = [Shell("cd other", escalates=False), Shell("make test")]
    if program.name == "codex":
        rights = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
        elsewhere = [Call("exec_command", {"cmd": "make test", "workdir": str(other), **rights})]
    plans = {"allowed": [Shell("make test")], "unlisted": [Shell("touch never")], "far": elsewhere}
    program.model.plans |= plans
    said, _ = team(1, plans).communicate(timeout=120)
    assert [task for task in plans if f"{task}: done" not in said] == []
    assert [*program.folder.rglob("made"), *program.folder.rglob("never")] == [
        program.folder / "made"
    ]
    assert REASON in str(program.model.last_request)


def test_after_its_own_kill_it_has_every_answer_and_counts_every_token(program, team):
    tasks = [f"chore {letter}" for letter in "abcdefg"]
    program.model.plans["chore g"] = [Shell("touch never"), Say(answer_to("chore g"))]
    # Codex hears the reason for the denial as one more prompt.
    program.model.plans[REASON] = program.model.plans["chore g"][1:]
    first = team(3, tasks)
    assert any(line.startswith("chore") for line in first.stdout)
    first.kill()
    first.wait()
    said, _ = (second := team(3, tasks)).communicate(timeout=120)

    assert second.returncode == 0
    assert [program.model.prompts[task] for task in tasks] == [1] * len(tasks)
    assert ("104 tokens in all" in said, (program.folder / "never").exists()) == (True, False)
    assert [task for task in tasks if answer_to(task) not in said] == []


def test_it_survives_its_own_kills_and_those_of_tmux_and_leaves_nothing(program, team):
    size, count, kills, outages = map(int, os.environ.get("TEAM", "2,6,2,1").split(","))
    tasks, dice, channels = [f"chore {number}." for number in range(count)], random.Random(1), set()
    for task in tasks:
        program.model.plans[task] = [lambda _, it=task: time.sleep(0.3) or Say(answer_to(it))]
    blows = ["supervisor"] * kills + ["tmux"] * outages
    dice.shuffle(blows)
    supervisor = team(size, tasks)
    for number, blow in enumerate(blows, 1):
        due = number * (count - size) // (len(blows) + 1)
        rig.until(lambda due=due: len({*tasks} & {*program.model.heard}) >= max(due, size), 180)
        time.sleep(dice.uniform(0.15, 0.3))
        channels |= channels_of(program)
        if blow == "tmux":
            subprocess.run(["tmux", "-L", "team", "kill-server"], check=True)
        else:
            supervisor.kill()
            supervisor.wait()
            supervisor = team(size, tasks)
    said, _ = supervisor.communicate(timeout=300)

    assert supervisor.returncode == 0
    assert {task: program.model.prompts[task] for task in tasks} == dict.fromkeys(tasks, 1)
    for task in tasks:
        answers = answer_to(task), answer_to(f"Go on with this task: {task}")
        assert any(f"{task}: done: {answer}" in said for answer in answers), said
    rig.until(lambda: not program.processes())
    assert pp.Tmux(socket_name="team").find(no_server_ok=True) == ()
    assert (bool(channels), [it for it in channels if Path(it).exists()]) == (True, [])
