import os
import subprocess
import sys

import paneproof as pp
import rig
from agents.model import answer_to


def test_the_team_example_survives_its_own_kill_and_leaves_nothing(codex, tmp_path):
    follower = pp.Follower(tmp_path / "follower")
    assert codex.tmux.kill(codex.spawn_and_trust(follower), daemons=True).ok
    tasks = [f"chore {letter}" for letter in "abcdefg"]
    command = [sys.executable, rig.ROOT / "docs/examples/team.py", *tasks]
    command += ["--follower", follower.path, "--agent", *codex.argv]
    place = {"env": os.environ | codex.env, "cwd": codex.folder}

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **place) as first:
        assert any(": task 4: " in line for line in first.stdout)
        first.kill()
    agents = pp.Tmux(socket_name="team-a")
    assert len(agents.find(owner="team-a")) == 3
    said = rig.output(command, **place)

    prompts = [f"Task {number}: {task}" for number, task in enumerate(tasks, 1)]
    assert codex.model.prompts == dict.fromkeys(prompts, 1)
    assert [prompt for prompt in prompts if answer_to(prompt) not in said] == []
    assert "team-a-0: task 7: idle" in said
    rig.until(lambda: not codex.processes())
    assert (agents.find(no_server_ok=True), os.listdir(codex.folder)) == ((), [])
