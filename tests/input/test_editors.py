"""submit on generated editors, which are the judges. `EDITORS=1000` makes the long run."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import editors
import paneproof as pp
import rig

EDITORS, AT_ONCE = int(os.environ.get("EDITORS", 24)), 8
HINDRANCES = {"deaf", "newline", "person", "restless"}


def converse(server, tmux, seed):
    """Gives each fault of four prompts to one editor."""
    dice, log = random.Random(seed), server.folder / f"editor-{seed}"
    habits = editors.habits(dice)
    pin, faults = tmux.spawn(editors.command(log, *habits)), []
    text = ""
    for _ in range(4):
        # Its prompt for more swallows a paste.
        is_continued = "continues" in habits and text.endswith(":")
        text = editors.prompt(dice, dice.choice(["n", "y", "1", "help", "go", "to"]))
        before, is_doubtful = (
            len(editors.logged(log, "heard")),
            HINDRANCES & {*habits} or "\\" in text or is_continued,
        )
        try:
            said = tmux.submit(pin, text, timeout=2 if is_doubtful else 20)
        except (pp.Refused, pp.OutcomeUnknown) as error:
            said = error
        heard = editors.logged(log, "heard")[before:]
        if isinstance(said, pp.OutcomeUnknown):
            is_right = is_doubtful and heard in ([], [text])
        else:
            is_right = (
                heard == [text] if isinstance(said, pp.Receipt) else is_doubtful and not heard
            )
        faults += [] if is_right else [(seed, habits, text, heard, said)]
        if not isinstance(said, pp.Receipt):
            break
    tmux.kill(pin)
    return faults + [(seed, habits, "answered") for _ in editors.logged(log, "answered")]


@pytest.mark.long
@pytest.mark.one_transport
@pytest.mark.parametrize("first", range(0, EDITORS, AT_ONCE))
def test_no_question_is_answered_and_no_receipt_is_false(server, tmux, first):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        found = pool.map(lambda seed: converse(server, tmux, seed), range(first, first + AT_ONCE))
        faults = [fault for each in found for fault in each]
    assert not faults, "\n".join(" ".join(map(str, fault)) for fault in faults)


def test_the_judge_notices_a_key_that_answers(server):
    log = server.folder / "log"
    pane = server.window(*editors.command(log, "menu"))
    rig.until(lambda: server("send-keys", "-t", pane, "Enter") or editors.logged(log, "answered"))
    assert editors.logged(log, "heard") == []
