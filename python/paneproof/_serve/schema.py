"""The protocol as an OpenRPC document."""

from __future__ import annotations

import inspect
import re
import subprocess
from collections.abc import Iterator
from typing import Any

import attrs
import msgspec

from paneproof._backend.snapshot import Snapshot
from paneproof._link import codec, protocol
from paneproof._serve.methods import API, REQUIRED, Field, Method, Ran
from paneproof._serve.server import OWN_METHODS
from paneproof._values.agent import Progress
from paneproof._values.event import Event
from paneproof._values.json import field_types
from paneproof._values.outcome import Outcome, Report
from paneproof._values.pin import Pane, Pin
from paneproof._values.proof import Proof
from paneproof._watch.watcher import Watcher


class Match(msgspec.Struct):
    """A match. `span` counts Unicode code points, and `groups[0]` is the whole match."""

    span: tuple[int, int]
    groups: list[str | None]


@attrs.frozen
class ErrorData:
    """The `data` of every error. Branch on `code`."""

    code: str
    proof: Proof | None = None
    screen: str | None = None
    lost: bool = False
    output: str | None = None


_PIN: Any = msgspec.defstruct(
    "Pin",
    [*(field_types(Pin) | {"pin": str}).items()],
    namespace={"__doc__": "One occupant of one pane. `pin` is its text, which is what you store."},
)
"""The shape of a pin that is a call's whole result."""
# These are only ever results, so only the schema needs their shapes.
codec.SHAPES |= {Snapshot: codec.shape(list[Pane]), Report: codec.shape(list[Outcome])}
codec.SHAPES |= {re.Match: Match, subprocess.CompletedProcess: Ran, Watcher: None, Iterator: None}

_ERRORS = {
    protocol.NOT_JSON: "The line is not JSON.",
    protocol.BAD_REQUEST: "The message is not a request.",
    protocol.NO_METHOD: "There is no such method.",
    protocol.BAD_PARAMETERS: "The parameters do not fit the schema. Nothing was done.",
    protocol.INTERNAL: "Something unexpected failed. The action may have happened.",
    protocol.API_ERROR: "The call raised one of the API's errors.",
    protocol.BUSY: "Too many requests are in flight. Nothing was done.",
    protocol.CANCELLED: "The wait was cancelled.",
}
_FROM_SERVER = {
    "event": ("event", Event, None),
    "progress": ("step", Progress, None),
    "authorize": ("pane", Pane, bool),
}


def schema() -> dict[str, Any]:
    """Return the document, with every method, error and event."""
    components: dict[str, Any] = {}

    def of(shape: Any) -> dict[str, Any]:
        """Return the schema of a shape, and add the classes that it refers to to `components`."""
        shape = shape.sent if isinstance(shape, codec.Converted) else shape
        (found,), classes = msgspec.json.schema_components(
            [shape], schema_hook=of, ref_template="#/components/schemas/{name}"
        )
        components.update(classes)
        return found

    def parameter(field: Field) -> dict[str, Any]:
        is_required = field.default is REQUIRED
        has_default = not is_required and field.default is not msgspec.UNSET
        default = {"default": field.default} if has_default else {}
        facts = default | of(codec.shape(field.kind))
        return {"name": field.name, "required": is_required, "schema": facts}

    def result(kind: Any) -> dict[str, Any]:
        shape = {Pin: _PIN, Pin | None: _PIN | None}.get(kind) or codec.shape(kind)
        return {"name": "result", "schema": of(shape)}

    def described(name: str, method: Method) -> dict[str, Any]:
        summary = (inspect.getdoc(method.function) or "").split("\n\n")[0]
        return {
            "name": name,
            "summary": " ".join(summary.split()),
            "paramStructure": "by-name",
            "params": [*map(parameter, method.fields)],
            "result": result(method.signature.result),
            "errors": [{"$ref": f"#/components/errors/{-code}"} for code in _ERRORS],
        }

    document = {
        "openrpc": "1.3.2",
        "info": {"title": "paneproof serve", "version": str(protocol.VERSION)},
        "methods": [described(*it) for it in (API | OWN_METHODS).items()],
        "x-sent-by-server": [
            {
                "name": name,
                "params": [
                    parameter(Field(key, kind)),
                    parameter(Field("request", int | str)),
                ],
                "result": result(answer),
            }
            for name, (key, kind, answer) in _FROM_SERVER.items()
        ],
    }
    errors = {
        str(-code): {"code": code, "message": message, "data": of(codec.shape(ErrorData))}
        for code, message in _ERRORS.items()
    }
    return document | {"components": {"schemas": components, "errors": errors}}
