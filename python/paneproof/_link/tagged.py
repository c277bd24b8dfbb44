"""Values between two paneproofs: JSON in which each object says what it is."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

import attrs

from paneproof._errors import InvalidInput
from paneproof._outcome import Outcome, Process
from paneproof._output import Found, Reading, Receipt
from paneproof._pin import Pane, Pin
from paneproof._proof import Changed, Diagnosis, Gone, Live, Unavailable
from paneproof._terminal import Terminal
from paneproof._watch import Event

_VALUES = (
    Pin,
    Pane,
    Live,
    Gone,
    Changed,
    Unavailable,
    Outcome,
    Process,
    Reading,
    Receipt,
    Found,
    Event,
    Terminal,
)
_BUILD: dict[str, Callable[..., Any]] = {kind.__name__: kind for kind in (*_VALUES, Diagnosis)}
_BUILD |= {"tuple": lambda items: tuple(items), "dict": lambda items: dict(items)}
_BUILD |= {"Pattern": lambda pattern, flags: re.compile(pattern, flags)}
_BUILD |= {"Match": lambda pattern, text: pattern.search(text)}
_FIELDS = {kind: [(it.name, it.alias) for it in attrs.fields(kind)] for kind in _VALUES}


def encode(value: Any) -> Any:
    """`value` as what JSON can hold."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [encode(each) for each in value]
    kind = Pin if isinstance(value, Pin) else type(value)
    if kind in _FIELDS:
        fields = {
            alias: value.pin if name == "_origin" else getattr(value, name)
            for name, alias in _FIELDS[kind]
        }
    elif isinstance(value, Diagnosis):
        fields = value._asdict()
    elif isinstance(value, tuple):
        kind, fields = tuple, {"items": list(value)}
    elif isinstance(value, dict):
        kind, fields = dict, {"items": [list(pair) for pair in value.items()]}
    elif isinstance(value, re.Pattern):
        fields = {"pattern": value.pattern, "flags": value.flags}
    elif isinstance(value, re.Match):
        fields = {"pattern": value.re, "text": value.string}
    else:
        return os.fsdecode(value)
    return {"$": kind.__name__} | {str(name): encode(each) for name, each in fields.items()}


def decode(value: Any) -> Any:
    """Undo `encode`. Only the kinds above can be made."""
    if isinstance(value, list):
        return [decode(each) for each in value]
    if not isinstance(value, dict):
        return value
    if value.get("$") not in _BUILD:
        raise InvalidInput(
            "the link carried a value of an unknown kind; upgrade paneproof on both sides"
        )
    return _BUILD[value["$"]](**{name: decode(each) for name, each in value.items() if name != "$"})
