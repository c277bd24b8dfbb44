"""Generates editors and prompts for them, and reads what an editor has logged."""

import json
import shlex
import sys

import rig

HABITS = "gutter spinner footer folds deaf hasty newline continues slow lags person asks restless"
SCRIPT_ARGUMENTS = '-qfc "$0" /dev/null' if sys.platform == "linux" else '-q /dev/null sh -c "$0"'
"""What makes `script` run the command in `$0`. The BSDs' differs from util-linux's."""


def command(log, *habits):
    words = [sys.executable, "-IS", str(rig.HELPERS / "editor.py"), str(log), *habits]
    if "relay" in habits:
        relay = f"PANE_PID=$$ SHELL=/bin/sh exec script {SCRIPT_ARGUMENTS}"
        return ["sh", "-c", relay, shlex.join(words)]
    return words


def habits(dice):
    chosen = [each for each in (*HABITS.split(), "relay") if dice.random() < 0.22]
    return [dice.choice(["plain", "framed", "hidden", "parked"]), *chosen, str(dice.random())]


def prompt(dice, word):
    """A text that starts with `word`."""
    rest = ["", "", " for help", " and\\", " then:", "\ntwo\n\nfour", "\n> quoted", " é 界"]
    rest += [" " + "x" * dice.randrange(60, 170), " long" * 100, "\nmore" * 40]
    return word + dice.choice(rest)


def logged(log, kind):
    records = map(json.loads, rig.read(log).splitlines())
    return [record["text"] for record in records if record["kind"] == kind]
