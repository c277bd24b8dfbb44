"""The protocol as an OpenRPC document."""

from __future__ import annotations

import inspect
from typing import Any, get_args

import msgspec

from paneproof._link import protocol, wire
from paneproof._serve.methods import API, Method
from paneproof._serve.server import OWN_METHODS
from paneproof._values.agent import Progress
from paneproof._values.event import Event
from paneproof._values.pin import Pane, Pin
from paneproof._values.proof import Proof

_PIN_FIELDS = {"pane_id": str, "pid": int | None, "owner": str | None, "socket_path": str | None}
_PIN = wire.record(
    "Pin",
    [wire.Field(*it) for it in (_PIN_FIELDS | {"pin": str}).items()],
    "One occupant of one pane. `pin` is its text, which is what you store.",
    forbid_unknown_fields=False,
)
_ERROR = wire.record(
    "ErrorData",
    [
        wire.Field("code", str),
        wire.Field("proof", Proof | None, None),
        wire.Field("screen", str | None, None),
        wire.Field("lost", bool, False),
    ],
    "The `data` of every error. Branch on `code`.",
    forbid_unknown_fields=False,
)
_ERRORS = {
    protocol.NOT_JSON: "The line is not JSON.",
    protocol.BAD_REQUEST: "The message is no request.",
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
    """Every method, error and event."""
    shapes: list[tuple[Any, dict[str, Any]]] = []

    def of(shape: Any, **more: Any) -> dict[str, Any]:
        """A schema that is filled in below, when all of them are known."""
        shapes.append((shape, more))
        return more

    def parameter(field: wire.Field) -> dict[str, Any]:
        is_required = field.default is wire.REQUIRED
        has_default = not is_required and field.default is not msgspec.UNSET
        default = {"default": field.default} if has_default else {}
        facts = of(wire.form(field.kind).shape, **default)
        return {"name": field.name, "required": is_required, "schema": facts}

    def result(kind: Any) -> dict[str, Any]:
        shape = wire.form(kind).shape
        if kind is Pin or Pin in get_args(kind):
            shape = _PIN.shape if kind is Pin else _PIN.shape | None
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
                    parameter(wire.Field(key, kind)),
                    parameter(wire.Field("request", int | str)),
                ],
                "result": result(answer),
            }
            for name, (key, kind, answer) in _FROM_SERVER.items()
        ],
    }
    errors = {
        str(-code): {"code": code, "message": message, "data": of(_ERROR.shape)}
        for code, message in _ERRORS.items()
    }
    found, components = msgspec.json.schema_components(
        [shape for shape, _ in shapes], ref_template="#/components/schemas/{name}"
    )
    for (_, place), facts in zip(shapes, found, strict=True):
        place |= facts
    return document | {"components": {"schemas": components, "errors": errors}}
