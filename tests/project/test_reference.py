"""The reference has each public name, and each call has an example that runs."""

import asyncio
import doctest
import inspect
import os
import re
import select

import pytest

import paneproof as pp
import rig
from paneproof import aio, dropin
from paneproof.testing import stand_in

CONSTRUCTED = pp.Tmux, pp.Agent, pp.Ledger, pp.Follower, pp.Names
MODULE_FUNCTIONS = {
    "testing.stand_in": stand_in,
    "dropin.install": dropin.install,
    "dropin.uninstall": dropin.uninstall,
    "dropin.create_subprocess_exec": dropin.create_subprocess_exec,
}


def public_objects():
    """Yield each public name with its object, and after a class each of its own members."""
    for name in pp.__all__:
        yield name, (value := getattr(pp, name))
        members = vars(value) if inspect.isclass(value) else ()
        yield from ((f"{name}.{it}", getattr(value, it)) for it in members if it[0] != "_")
    yield from MODULE_FUNCTIONS.items()


def needs_example(value):
    """Every call needs an example, and a property may have one."""
    if isinstance(value, property):
        return ">>>" in inspect.getdoc(value)
    return inspect.isroutine(value) or any(value is it for it in CONSTRUCTED)


CALLS = {name: value for name, value in public_objects() if needs_example(value)}


def test_each_public_name_is_in_the_reference():
    """`make docs` also checks that each of their members has reached the built pages."""
    pages = "".join(it.read_text() for it in rig.ROOT.glob("docs/reference/api/*.md"))
    names = [*pp.__all__, *(f"aio.{it}" for it in aio.__all__), *MODULE_FUNCTIONS]
    assert [name for name in names if f"::: paneproof.{name}\n" not in pages] == []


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
