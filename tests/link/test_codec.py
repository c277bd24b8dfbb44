"""Values cross between a link and `serve` unchanged."""

import json
import re
from typing import NamedTuple

import msgspec
import pytest

import paneproof as pp
from paneproof._backend.declaration import STEPS
from paneproof._link import codec
from paneproof._link.signature import signature_of
from paneproof._serve.methods import BACKEND
from paneproof._values.requests import Job

NOT_UTF8 = "caf\udce9"
PIN = pp.Pin("%3", 12, "team", "/socket")
REQUEST = pp.Request("question", input={"a": [1]}, questions=(pp.Question(NOT_UTF8, ("x",)),))


class Plain(NamedTuple):
    turn: pp.Turn | None
    steps: list[pp.Progress]


class Pinned(NamedTuple):
    pin: pp.Pin
    plain: Plain | None


def crossed(value, annotation):
    return codec.load(json.loads(codec.dump({"result": value}))["result"], annotation)


@pytest.mark.parametrize(
    ("value", "annotation"),
    [
        (NOT_UTF8, str),
        (float("inf"), float | None),
        (None, pp.Pin | None),
        ([NOT_UTF8, re.compile("a+")], list[str | re.Pattern[str]]),
        (Job(pin=PIN, witnesses=[PIN], reap=True, daemons=False), Job),
        (pp.Outcome(PIN, "killed", survivors=(1,)), pp.Outcome),
        ([pp.Gone("absent"), pp.Unavailable("timeout", NOT_UTF8)], list[pp.Proof]),
        (Plain(pp.Turn("a", "needs_input", request=REQUEST), [pp.Progress("text")]), Plain | str),
        (Pinned(PIN, Plain(None, [])), Pinned | None),
    ],
)
def test_a_value_crosses_unchanged(value, annotation):
    found = crossed(value, annotation)
    assert (type(found), found) == (type(value), value)


def test_a_pane_keeps_its_pin_and_its_key(server):
    tmux = pp.Tmux(server.socket)
    pin = tmux.ensure("tab-1", ["sleep", "600"])
    pane = crossed(tmux.prove(pin), pp.Proof).pane
    assert (pane, pane.pin, pane.key) == (tmux.require_live(pin), pin, "tab-1")


def test_a_damaged_pin_is_the_apis_error_and_a_wrong_type_is_not():
    with pytest.raises(pp.InvalidInput):
        codec.load([{"pin": "pp1:damaged", "status": "killed", "ok": True}], list[pp.Outcome])
    with pytest.raises(msgspec.ValidationError, match=r"got `int` - at `\$\[0\]`"):
        codec.load([3], list[pp.Pin])


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.__name__)
def test_a_step_declares_only_parameters_that_it_has_and_types_that_can_be_loaded(step):
    declared, signature = STEPS[step], signature_of(step)
    named = {*(declared.resume or ()), *declared.optional_callbacks}
    if getattr(BACKEND.get(f"backend.{step.__name__}"), "lasts", None) == "while read":
        named |= {declared.timeout_parameter, declared.pin_parameter}
    assert named <= signature.hints.keys()
    for annotation in [*signature.hints.values()][1:]:
        with pytest.raises(msgspec.ValidationError, match="Expected"):
            codec.load(object(), annotation)
