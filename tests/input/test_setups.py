"""`run` under generated start-up files, judged by `subprocess.run` of the same shell.

`CASES` is the number for each shell and way. `CASES=250` makes 2,000 on bash, zsh and fish.
"""

import os
import random
import subprocess

import pytest

import paneproof as pp
import rig
import setups
import shells
from shells import refused

pytestmark = [pytest.mark.one_transport, pytest.mark.long]
CASES, CASES_IN_A_SETUP = int(os.environ.get("CASES", 6)), 10
KINDS = [(it, way) for it in ("bash", "zsh", "fish", "debian-fish") for way in ("local", "ssh")]


def leave_draft_alone(shell, pin, dice):
    """The judge is what the shell runs when the person goes on typing, and presses Enter."""
    tmux, draft, file = shell.tmux, dice.choice(shells.DRAFTS), shell.folder / "draft"
    file.unlink(missing_ok=True)
    steps = 0 if shell.name == "dash" else dice.choice([0, 1, len(draft)])
    shell.type(pin, draft)
    if steps:
        tmux.press(pin, *["Left"] * steps)
        tmux.wait_idle(pin, 0.1)
    refused(tmux, pin)
    expected = f"{draft[: len(draft) - steps]}|{draft[len(draft) - steps :]}"
    if shell.name == "dash":
        tmux.send(pin, "|", bracketed=False)
        tmux.press(pin, "C-r")
        rig.until(lambda: f"\n{expected}" in tmux.capture(pin, join=True))
        tmux.press(pin, "C-u")
    else:
        tmux.press(pin, "|", *["Left"] * (len(draft) - steps + 1))
        tmux.send(pin, "echo '", bracketed=False)
        tmux.press(pin, *["Right"] * (len(draft) + 1))
        tmux.send(pin, "' >draft\r", bracketed=False)
        assert rig.until(lambda: rig.read(file)).decode() == f"{expected}\n"


def leave_continuation_alone(shell, pin):
    """The judge is what the shell runs when the person ends the command."""
    file = shell.folder / "continued"
    file.unlink(missing_ok=True)
    shell.type(pin, "echo one >continued &&\r")
    refused(shell.tmux, pin)
    shell.tmux.send(pin, "echo two >>continued\r", bracketed=False)
    rig.until(lambda: rig.read(file) == b"one\ntwo\n")


def await_prompt(shell, pin):
    """Waits, as a person does, until a prompt has followed the last command and come to rest."""

    def is_drawn():
        last_row = shell.tmux.wait_idle(pin, 0.1).rstrip().rpartition("\n")[2]
        # fish 4 leaves the cursor below a prompt that is too wide for the pane.
        is_below = shell.name == "fish" and last_row.endswith("$")
        return is_below or not shell.cursor(pin).startswith("0 ")

    rig.until(is_drawn)


@pytest.mark.parametrize("first", range(0, CASES, CASES_IN_A_SETUP))
@pytest.mark.parametrize(("kind", "route"), [*KINDS, ("dash", "local")])
def test_generated_cases_give_what_subprocess_gets_and_spoil_no_draft(
    request, tmux, tmp_path, kind, route, first
):
    if not setups.is_possible():
        pytest.skip("needs the shells' plugins, which .ci/programs fetches")
    name, dice = kind.removeprefix("debian-"), random.Random(f"{kind} {route} {first}")
    ssh = request.getfixturevalue("ssh") if route == "ssh" else None
    shell = shells.Shell(tmux, name, tmp_path, ssh)
    program = shell.argv[0] if kind == name else str(setups.DEBIAN_FISH)
    bare, shell.argv = [program, *shell.argv[1:]], [program]
    # What a person does before each command: nothing, a draft, or the first of two lines.
    doings = dice.choices([None, "draft", "continuation"], [16, 3, 1], k=CASES_IN_A_SETUP)
    doings = [None, "draft", *doings[2:]] if first == 0 else [None, *doings[1:]]
    doings = doings[: CASES - first]
    lines = setups.start_up(name, dice, is_full=(first, route) == (0, "local"))
    typed = sum(map(bool, doings)) + 1
    env = setups.furnish(tmp_path, lines, tmp_path.parent / "zcompdump", typed)
    pin = shell.start(env=env, size=dice.choice([(40, 10), (80, 24), (133, 50)]))

    for doing in doings:
        if doing:
            await_prompt(shell, pin)
        if doing == "draft":
            leave_draft_alone(shell, pin, dice)
        elif doing:
            leave_continuation_alone(shell, pin)
        command = shells.command(dice, name)
        real = subprocess.run([*bare, "-c", command], stdout=-1, stderr=-2)
        expected = pp.Completed(real.stdout.decode(), real.returncode, False)
        assert tmux.run(pin, command, 30) == expected, (lines, command)
    assert not {"ran", "entered", "pressed"} & set(os.listdir(tmp_path))
    if name == "dash":
        return

    # The trap on a key works, and the person's own line is still saved.
    await_prompt(shell, pin)
    tmux.press(pin, "C-g")
    rig.until((tmp_path / "pressed").exists)
    tmux.send(pin, "exit\r", bracketed=False)
    tmux.wait_exit(pin, 30)
    history = setups.history(name, tmp_path)
    ours = [it for it in history if "printf" in it or "QQ" in it or "@@" in it]
    assert (history[: len(setups.HISTORY)], ours, history[-1]) == (setups.HISTORY, [], "exit")
