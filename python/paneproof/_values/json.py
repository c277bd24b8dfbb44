"""The JSON form of the API's values, which the command line prints and `serve` sends."""

import functools
import os
import re
from typing import Any, ClassVar, get_args, get_origin, get_type_hints

import attrs

from paneproof._values.outcome import Outcome
from paneproof._values.pin import Pane, Pin
from paneproof._values.proof import Changed, Gone, Live, Unavailable

_DERIVED: dict[type, list[str]] = {Pane: ["pin", "key"], Outcome: ["ok"]}
_DERIVED |= {kind: ["status", "reason"] for kind in (Live, Gone, Changed, Unavailable)}
_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}


@functools.cache
def field_names(kind: type) -> list[str]:
    """Return the names of the attributes that the JSON form of one of the API's classes has."""
    own = [it.name for it in attrs.fields(kind) if not it.name.startswith("_")]
    return [name for name in dict.fromkeys(_DERIVED.get(kind, []) + own) if name != "tmux"]


def field_types(kind: type) -> dict[str, Any]:
    """Return the annotation of each of those attributes. A derived one has its property's."""
    hints = get_type_hints(kind)

    def of(name: str) -> Any:
        if isinstance(derived := getattr(kind, name), property):
            return get_type_hints(derived.fget)["return"]
        return get_args(hints[name])[0] if get_origin(hints[name]) is ClassVar else hints[name]

    return {name: of(name) for name in field_names(kind)}


def plain(value: Any) -> Any:
    """Convert a value of the API for JSON, under the API's own field names."""
    if isinstance(value, Pin):
        return str(value)
    if attrs.has(kind := value.__class__):
        return {name: getattr(value, name) for name in field_names(kind)}
    if isinstance(value, re.Match):
        return {"span": value.span(), "groups": [value[0], *value.groups()]}
    if isinstance(value, re.Pattern):
        flags = "".join(letter for letter, flag in _FLAGS.items() if value.flags & flag)
        return {"regex": (flags and f"(?{flags})") + value.pattern}
    return os.fsdecode(value)


def pin_object(pin: Pin) -> dict[str, Any]:
    """Return the JSON of a pin that is a call's whole result: its fields, and its text as `pin`."""
    return {**attrs.asdict(pin, filter=lambda field, _: field.name != "_seal"), "pin": str(pin)}
