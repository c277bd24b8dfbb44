"""Prompts to the real Claude Code and Codex. `PROMPTS=1000` makes the long run."""

import os
import random
import string
import subprocess
import time
from collections import Counter

import pytest

import paneproof as pp
import rig
from real_agents.model import Shell, answer_to

PROMPTS, EACH_START = int(os.environ.get("PROMPTS", 25)), 50
DIALOGS = {"claude": "Do you want to proceed?", "codex": "Would you like to run"}

SENDER = """
    pin = pp.Pin.parse(sys.argv[1])
    for number in range(3):
        pp.Tmux(pin.socket_path, timeout=60).submit(pin, f"{sys.argv[2]} {number}", timeout=120)
"""


def texts(dice):
    """Every one-letter reply, the footers' words, all lengths across a wrap, and long ones."""
    footers = (
        "to|for|on|esc|manual mode on|for shortcuts|Ask Codex to do anything|mock default|1|Yes"
    )
    while True:
        kinds = [
            dice.sample(string.ascii_letters, 52),
            footers.split("|") * 2,
            [("word " * 30)[: length - 1] + "." for length in dice.sample(range(105, 135), 30)],
            ["x" * length for length in dice.sample(range(105, 135), 30)],
            ["word " * 4000 + "end", "a line\n" * 2900 + "end", "1\n2\n3\n4\n5", "one\n\ntwo"] * 2,
        ]
        while any(kinds):
            yield from (kind.pop() for kind in kinds if kind)


def decline(program, pin):
    """As a person would. A dialog ignores keys in its first moment."""

    def is_closed():
        if DIALOGS[program.name] not in program.tmux.capture(pin):
            return True
        program.tmux.press(pin, "Escape")
        time.sleep(0.6)
        return False

    program.tmux.wait_for(pin, DIALOGS[program.name], quiet=0.1, timeout=60)
    rig.until(is_closed)


def test_each_prompt_reaches_the_model_once_and_approves_nothing(program):
    tmux, model, sent, enters = program.tmux, program.model, [], Counter()
    for number, text in zip(range(PROMPTS), texts(random.Random(1)), strict=False):
        if number % EACH_START == 0:
            pin = program.spawn()
        asks = number % 3 == 1
        model.plans[text] = [Shell("touch ran")] * asks
        receipt = tmux.submit(pin, text, timeout=120)
        sent.append(text)
        enters[receipt.enters] += 1
        rig.until(lambda: len(model.heard) >= len(sent), 60)
        assert model.heard == sent
        if asks:
            decline(program, pin)
        else:
            tmux.wait_for(pin, answer_to(text), timeout=60)
        assert not (program.folder / "ran").exists()
        if (number + 1) % EACH_START == 0:
            assert tmux.kill(pin, daemons=True).ok
    print("Prompts by their number of Enters:", dict(enters))


def test_senders_take_turns(codex):
    pin = codex.spawn()
    senders = [subprocess.Popen(rig.script(SENDER, pin, name)) for name in "abc"]
    assert [sender.wait() for sender in senders] == [0] * 3
    rig.until(lambda: len(codex.model.heard) >= 9, 60)
    assert sorted(codex.model.heard) == [f"{name} {n}" for name in "abc" for n in range(3)]


def test_an_open_dialog_gets_nothing(program):
    pin, program.model.plans["go"] = program.spawn(), [Shell("touch ran")]
    after = program.tmux.submit(pin, "go", timeout=120).after
    program.tmux.wait_for(pin, DIALOGS[program.name], since=after, quiet=0.3)
    for text, ready in ("y", None), ("1", "Yes"), ("two\nlines", None):
        with pytest.raises(pp.Refused, match="menu"):
            program.tmux.submit(pin, text, ready=ready, timeout=0.3)
    assert (program.model.heard, os.listdir(program.folder)) == (["go"], [])


def test_a_wait_from_after_finds_the_answer_and_not_the_prompt(program):
    pin = program.spawn()
    for text in "give the answer-now", "a line\n" * 9 + "answer-now":
        after = program.tmux.submit(pin, text, timeout=120).after
        found = program.tmux.wait_for(pin, "answer-now", answer_to(text), since=after)
        assert found.index == 1


def test_the_settings_menu_gets_nothing(claude):
    pin = claude.spawn()
    claude.tmux.wait_for(pin, "❯", timeout=120)
    claude.tmux.send(pin, "/config", enter=True)
    screen = claude.tmux.wait_for(pin, "Auto-compact", quiet=0.3) and claude.tmux.capture(pin)
    for ready in None, "❯":
        with pytest.raises(pp.Refused, match="menu"):
            claude.tmux.submit(pin, "auto", ready=ready, timeout=0.3)
    assert claude.tmux.capture(pin) == screen


def test_a_prompt_that_enter_only_edits_gets_no_receipt(claude):
    pin = claude.spawn()
    claude.tmux.wait_for(pin, "❯", timeout=120)
    with pytest.raises(pp.OutcomeUnknown, match="one Enter"):
        claude.tmux.submit(pin, "ends in \\", timeout=3)
    assert claude.model.heard == []


def test_a_hook_proves_a_prompt_of_many_lines(claude, tmp_path):
    follower, file = pp.Follower(tmp_path / "follower"), claude.home / ".claude/settings.json"
    words = "hooks", "install", "claude", "--file", file, "--follower", follower.path
    rig.output([*rig.PANEPROOF, *words])
    receipt = claude.tmux.submit(claude.spawn(), "1\n2\n3\n4\n5", follower=follower, timeout=120)
    assert receipt.evidence == "hook"


def test_the_question_of_trust_is_never_answered(codex):
    (codex.home / "hooks.json").write_text(
        '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}'
    )
    pin = codex.spawn()
    with pytest.raises((pp.Refused, pp.OutcomeUnknown), match=r"(?i)trust"):
        codex.tmux.submit(pin, "hello there", timeout=12)
    assert "trusted_hash" not in (codex.home / "config.toml").read_text()
    assert not codex.model.prompts
