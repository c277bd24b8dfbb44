"""The JSON form of the API's values, which the command line prints and `serve` sends."""

import re
from typing import Any

import attrs

from paneproof._pin import Pane, Pin
from paneproof._proof import Changed, Gone, Live, Unavailable


def plain(value: object) -> Any:
    """A value of the API as JSON, under the API's own field names."""
    if isinstance(value, Pin):
        return str(value)
    if isinstance(value, re.Match):
        return {"span": value.span(), "groups": [value[0], *value.groups()]}
    kind = type(value)
    if not attrs.has(kind):
        raise TypeError(f"{value!r} has no JSON form")
    names = [
        field.name
        for field in attrs.fields(kind)
        if not field.name.startswith("_") and field.name != "tmux"
    ]
    if isinstance(value, Pane):
        names.append("pin")
    elif isinstance(value, Live | Gone | Changed | Unavailable):
        names[:0] = ["status", "reason"]
    return {name: getattr(value, name) for name in names}


def pin_object(pin: Pin) -> dict[str, Any]:
    """A pin that is a call's whole result: its fields, and its text as `pin`."""
    return {**attrs.asdict(pin, filter=lambda field, _: field.name != "_seal"), "pin": str(pin)}
