"""The reference is current, and each call in it has a true example."""

import asyncio
import doctest
import inspect
import os
import re
import runpy
import select

import pytest

import paneproof as pp
import rig
from paneproof import dropin
from paneproof.testing import stand_in

REFERENCE = runpy.run_path(str(rig.ROOT / "docs/reference.py"))
CALLS = {name: value for name, value in REFERENCE["entries"]() if REFERENCE["is_call"](value)}


def test_the_page_is_current():
    assert (rig.ROOT / "docs/api.md").read_text("utf-8") == REFERENCE["page"](), "run `make docs`"


@pytest.mark.parametrize("name", CALLS)
def test_the_example_of_a_call_runs(name, private_tmux, tmp_path, monkeypatch):
    text = inspect.getdoc(CALLS[name])
    monkeypatch.chdir(tmp_path)
    env = {"PS1": "$ ", "HISTFILE": os.devnull, "BASH_SILENCE_DEPRECATION_WARNING": "1"}
    pin = private_tmux.spawn(["bash", "--norc"], owner="team:a", env=env)
    private_tmux.wait_for(pin, "$ ")
    given = {"pp": pp, "re": re, "select": select, "tmux": private_tmux, "pin": pin}
    given |= {"ledger": pp.Ledger("l"), "follower": pp.Follower("f"), "names": pp.Names("n")}
    given |= {"stand_in": stand_in, "dropin": dropin, "asyncio": asyncio}
    if "agent." in text:
        given["agent"] = pp.Agent.start(private_tmux, stand_in())
    example = doctest.DocTestParser().get_doctest(text, given, name, None, None)
    failed, tried = doctest.DocTestRunner().run(example)
    assert (failed, tried > 0) == (0, True)
