"""Prompts to other agents, shells and REPLs, directly and behind `ssh -t`.

A spy between the terminal and each program would change what `submit` sees, so the judges are what
the program did with each prompt, and tmux's count of the pastes.
"""

import functools
import os
import random
import shlex
import shutil
import sys
from collections import Counter

import pytest

import paneproof as pp
import rig
import sshd
from real_agents.model import answer_to

PROMPTS, EACH_START = int(os.environ.get("OTHER_PROMPTS", 100)), 20
pytestmark = pytest.mark.skipif("MORE" not in os.environ, reason="`make test-more-agents` runs it")

PYTHON = "_ = open('heard', 'a').write({!r} + chr(10))"
EDITORS = {
    "bash": (["bash", "--norc"], "echo {!r} >>heard"),
    "zsh": (["zsh", "-f"], "echo {!r} >>heard"),
    "python": ([sys.executable, "-q"], PYTHON),
    "pdb": ([sys.executable, "-c", "import pdb; pdb.set_trace(); pass"], PYTHON),
    "node": (["node"], "fs.appendFileSync('heard', {!r} + '\\n')"),
}


@pytest.fixture(params=["directly", "ssh"])
def spawn(request, server, tmp_path):
    tmux = pp.Tmux(server.socket, timeout=30)
    if request.param == "directly":
        yield lambda argv, env, cwd: tmux.spawn(argv, env=env, cwd=cwd, clear_env=True)
        return
    if not sshd.is_possible():
        pytest.skip("needs sshd, and root")
    (tmp_path / "private").mkdir()
    with sshd.serving(tmp_path, tmp_path / "private") as (*ssh, host):

        def spawn(argv, env, cwd):
            words = ["env", "-iC", cwd, "TERM=screen", *map("=".join, env.items()), *argv]
            return tmux.spawn([*ssh, "-t", host, shlex.join(map(str, words))])

        yield spawn


def converse(server, start, template, heard, wait=None):
    """No prompt gets a second Enter or a false receipt. Prints how many ended in which way."""
    tmux, dice, ends, taken = pp.Tmux(server.socket), random.Random(1), Counter(), []
    server("set-hook", "-g", "after-paste-buffer", "set-option -ga @pastes x")
    for number in range(PROMPTS):
        if number % EACH_START == 0:
            pin = start()
        word = dice.choice(["n", "y", f"word {number}", "w" * dice.randrange(20, 170)])
        server("set-option", "-g", "@pastes", "")
        try:
            receipt = tmux.submit(pin, template.format(word), timeout=60)
            taken.append(word)
            ends["receipt"] += 1
        except pp.Error as error:
            print(error)
            ends[error.code] += 1
            break
        rig.until(lambda: len(heard()) >= len(taken), 60)
        assert (heard(), server("show-options", "-gv", "@pastes")) == (taken, "xx")
        if wait:
            wait(pin, receipt.mark)
        if (number + 1) % EACH_START == 0:
            tmux.kill(pin)
    print(dict(ends))
    assert ends == {"receipt": PROMPTS}


@pytest.mark.parametrize("name", EDITORS)
def test_a_shell_or_repl_takes_each_prompt_once(server, spawn, name):
    (program, *flags), template = EDITORS[name]
    env = {"HOME": str(server.folder), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
    start = functools.partial(spawn, [shutil.which(program), *flags], env, server.folder)
    file = server.folder / "heard"
    converse(server, start, template, lambda: rig.read(file).decode().splitlines())


@pytest.mark.parametrize("name", ["aider", "vibe", "gptme"])
def test_an_agent_takes_each_prompt_once(server, start, spawn, name):
    program = start(name)
    # gptme's warnings are all alike, and no mark can be found in a history that they overflow.
    server("set-option", "-g", "history-limit", 100_000)

    def begin():
        program.model.places.clear()
        # gptme would offer to resume its last conversation.
        fresh = ["--name", f"from-{len(program.model.heard)}"] * (name == "gptme")
        return spawn(program.argv + fresh, program.env, program.folder)

    def heard():
        # aider adds a reminder of its own.
        return [text.partition("\n")[0] for text in program.model.heard]

    def wait(pin, mark):
        answer = answer_to(program.model.heard[-1])
        # gptme's warnings push it off the screen. Vibe may show it in the place of an equal one.
        since = mark if name == "gptme" else None
        program.tmux.wait_for(pin, answer, since=since, quiet=0.1, timeout=60)

    converse(server, begin, "{}", heard, wait)
