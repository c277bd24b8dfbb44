"""Prompts to the real Codex. `PROMPTS=1000` makes the long run."""

import os
import subprocess
from collections import Counter

import pytest

import paneproof as pp
import rig
from agents.model import answer_to

PROMPTS = int(os.environ.get("PROMPTS", 40))

SENDER = """
    pin = pp.Pin.parse(sys.argv[1])
    for number in range(int(sys.argv[3])):
        pp.Tmux(pin.socket_path, timeout=60).submit(pin, f"{sys.argv[2]} {number}", timeout=120)
"""


def test_each_prompt_reaches_the_model_once(codex):
    tmux, expected = codex.tmux, Counter()

    def ask(pin, prompt):
        expected[prompt] += 1
        receipt = tmux.submit(pin, prompt, timeout=120)
        tmux.wait_for(pin, answer_to(prompt), since=receipt.mark, timeout=120)

    # Of each 40: one at the first instant, four of 20 kB, and fifteen from three processes at once.
    for turn in range(PROMPTS // 40):
        pin = codex.spawn()
        for number in range(21):
            ask(pin, f"plain {turn} {number}")
        for number, filler in enumerate(["word " * 4000, "a line\n" * 2900] * 2):
            ask(pin, f"long {turn} {number} {filler}end")
        names = [f"sender {turn} {name}" for name in "abc"]
        expected.update(f"{name} {number}" for name in names for number in range(5))
        senders = [subprocess.Popen(rig.script(SENDER, pin, name, 5)) for name in names]
        assert [sender.wait() for sender in senders] == [0] * 3
        rig.until(lambda: codex.model.prompts.total() >= expected.total(), 60)
        assert tmux.kill(pin).ok
    assert codex.model.prompts == expected


def test_the_question_of_trust_is_never_answered(codex):
    (codex.home / "hooks.json").write_text(
        '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}'
    )
    pin = codex.spawn()
    with pytest.raises(pp.OutcomeUnknown, match=r"(?i)trust"):
        codex.tmux.submit(pin, "hello there", timeout=12)
    assert "trusted_hash" not in (codex.home / "config.toml").read_text()
    assert not codex.model.prompts
