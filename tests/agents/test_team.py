import os
import shlex
import subprocess
import sys

import paneproof as pp
import rig
from agents.model import Say, Shell, answer_to


def test_the_team_example_survives_its_own_kill_and_leaves_nothing(program):
    tasks = [f"chore {letter}" for letter in "abcdefg"]
    program.model.plans["chore g"] = [Shell("touch never"), Say(answer_to("chore g"))]
    # Codex hears the reason for the denial as one more prompt.
    reason = "You may run only ['git diff', 'git status', 'make test']."
    program.model.plans[reason] = program.model.plans["chore g"][1:]
    agent = shlex.join(program.argv)
    command = [sys.executable, rig.ROOT / "docs/examples/team.py", agent, *tasks]
    place = {"env": program.env | {"TMUX_TMPDIR": os.environ["TMUX_TMPDIR"]}, "cwd": program.folder}

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **place) as first:
        assert any(line.startswith("task") for line in first.stdout)
        first.kill()
    said = rig.output(command, **place)

    assert [program.model.prompts[task] for task in tasks] == [1] * len(tasks)
    assert ("104 tokens in all" in said, (program.folder / "never").exists()) == (True, False)
    assert [task for task in tasks if answer_to(task) not in said] == []
    rig.until(lambda: not program.processes())
    assert pp.Tmux(socket_name="team").find(no_server_ok=True) == ()
