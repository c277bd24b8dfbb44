import os
import shlex
import subprocess
import sys

import paneproof as pp
import rig
from agents.model import answer_to


def test_the_team_example_survives_its_own_kill_and_leaves_nothing(program):
    tasks = [f"chore {letter}" for letter in "abcdefg"]
    agent = shlex.join([*program.argv, *program.ALONE])
    command = [sys.executable, rig.ROOT / "docs/examples/team.py", agent, *tasks]
    place = {"env": program.env | {"TMUX_TMPDIR": os.environ["TMUX_TMPDIR"]}, "cwd": program.folder}

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **place) as first:
        assert any(line.startswith("task") for line in first.stdout)
        first.kill()
    said = rig.output(command, **place)

    assert program.model.prompts == dict.fromkeys(tasks, 1)
    assert [task for task in tasks if answer_to(task) not in said] == []
    rig.until(lambda: not program.processes())
    assert pp.Tmux(socket_name="team").find(no_server_ok=True) == ()
