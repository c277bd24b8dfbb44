"""The supervisor of the manual. `TEAM=6,36,10,2` sets agents, tasks, its kills and tmux's."""

import contextlib
import os
import random
import re
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

import paneproof as pp
import rig
from real_agents.model import Call, Gate, Say, Shell, answer_to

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


class Shift:
    """One run of the supervisor over all tasks, during which it and tmux are killed."""

    def __init__(self, program, team):
        self.program, self.team, self.heard = program, team, program.model.heard
        self.size, count, *self.blows = map(int, os.environ.get("TEAM", "2,6,2,1").split(","))
        self.tasks = [f"chore {number}." for number in range(count)]
        self.may_answer, self.held = threading.Event(), set()
        self.may_answer.set()
        for task in self.tasks:
            program.model.plans[task] = [lambda _, task=task: self.answer(task)]

    def answer(self, task):
        time.sleep(0.3)
        if not self.may_answer.is_set():
            self.held.add(task)
        return Gate(Say(answer_to(task)), self.may_answer)

    @contextlib.contextmanager
    def while_the_model_works(self):
        """Keep each agent that has tasks left waiting for the model, with no prompt on its way."""
        shares = [{*self.tasks[number :: self.size]} for number in range(self.size)]
        self.held.clear()
        self.may_answer.clear()
        rig.until(lambda: all(it & self.held or it <= {*self.heard} for it in shares), 180)
        yield
        self.may_answer.set()

    def run(self, moment_of_an_outage):
        """Check that every task is done and nothing is left. Return how often each one arrived."""
        (kills, outages), dice, channels = self.blows, random.Random(1), set()
        blows = ["supervisor"] * kills + ["tmux"] * outages
        dice.shuffle(blows)
        supervisor = self.team(self.size, self.tasks)
        for number, blow in enumerate(blows, 1):
            due = max(self.size, number * (len(self.tasks) - self.size) // (len(blows) + 1))
            rig.until(lambda due=due: len({*self.tasks} & {*self.heard}) >= due, 180)
            time.sleep(dice.uniform(0.15, 0.3))
            channels |= channels_of(self.program)
            if blow == "tmux":
                with moment_of_an_outage():
                    subprocess.run(["tmux", "-L", "team", "kill-server"], check=True)
            else:
                supervisor.kill()
                supervisor.wait()
                supervisor = self.team(self.size, self.tasks)
        said, _ = supervisor.communicate(timeout=300)

        assert supervisor.returncode == 0
        for task in self.tasks:
            answers = answer_to(task), answer_to(f"Go on with this task: {task}")
            assert any(f"{task}: done: {answer}" in said for answer in answers), said
        rig.until(lambda: not self.program.processes())
        assert pp.Tmux(socket_name="team").find(no_server_ok=True) == ()
        assert (bool(channels), [it for it in channels if Path(it).exists()]) == (True, [])
        return {task: self.heard.count(task) for task in self.tasks}


def test_it_survives_its_own_kills_and_those_of_tmux_and_leaves_nothing(program, team):
    shift = Shift(program, team)
    assert shift.run(shift.while_the_model_works) == dict.fromkeys(shift.tasks, 1)


def test_a_task_is_done_even_if_its_agent_dies_before_it_calls_the_model(program, team):
    """tmux is killed at any instant, so a prompt may die with the agent that has just taken it."""
    shift = Shift(program, team)
    arrivals = shift.run(contextlib.nullcontext)
    assert {*arrivals.values()} <= {0, 1}
    unheard = [task for task, count in arrivals.items() if not count]
    assert [it for it in unheard if f"Go on with this task: {it}" not in shift.heard] == []
