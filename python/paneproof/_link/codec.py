"""Converting the API's values to and from JSON, for a link and for `serve`.

msgspec checks the values, builds them and describes their types. The text itself is read and
written by `json`, since msgspec refuses a lone surrogate.
"""

from __future__ import annotations

import collections.abc as abc
import functools
import json
import operator
import os
import re
import types
import typing
from collections.abc import Callable
from typing import Any, get_args, get_origin, get_type_hints

import attrs
import msgspec

from paneproof._values.errors import Error
from paneproof._values.json import field_types, plain
from paneproof._values.pin import Pane, Pin, as_pin


def dump(message: dict[str, Any]) -> bytes:
    """Return a JSON-RPC message as one line."""
    return json.dumps({"jsonrpc": "2.0"} | message, default=plain).encode() + b"\n"


def load(value: Any, annotation: Any) -> Any:
    """Check parsed JSON against an annotation, and return the value that it stands for."""
    try:
        return msgspec.convert(value, shape(annotation), dec_hook=_convert)
    except msgspec.ValidationError as error:
        # A damaged pin keeps the API's own error, which msgspec has wrapped.
        cause: BaseException | None = error
        while cause and not isinstance(cause, Error):
            cause = cause.__cause__
        raise cause or error from None


class Converted(type):
    """A type for msgspec, whose values are loaded as `sent` and then passed to `build`."""

    sent: Any
    build: Callable[[Any], Any]

    def __instancecheck__(cls, _: object) -> bool:
        return True


def _converted(sent: Any, build: Callable[[Any], Any]) -> Converted:
    def build_unless_null(value: Any) -> Any:
        return None if value is None else build(value)

    return Converted("Converted", (), {"sent": sent, "build": build_unless_null})


def _convert(kind: Any, value: Any) -> Any:
    try:
        loaded = msgspec.convert(value, kind.sent, dec_hook=_convert)
    except msgspec.ValidationError as error:
        raise ValueError(error) from error  # msgspec adds the value's path only to other errors.
    return kind.build(loaded)


class Holder(msgspec.Struct):
    """Any result that has a pin, such as a pane."""

    pin: str


class Regex(msgspec.Struct, forbid_unknown_fields=True):
    """A regular expression in Python's syntax. Flags go inside it, as in `(?i)done`."""

    regex: str


SHAPES: dict[Any, Any] = {
    Pin: _converted(str, as_pin),
    re.Pattern: _converted(Regex, lambda it: it if isinstance(it, str) else re.compile(it.regex)),
    os.PathLike: str,
    object: Any,
    abc.Callable: bool,  # Only a flag is sent. The function runs on the side that gave it.
}
"""The types whose JSON does not follow from their parts."""
_PIN_LIKE = _converted(str | Holder, lambda it: as_pin(getattr(it, "pin", it)))


@functools.cache
def shape(annotation: Any) -> Any:
    """Return the type that msgspec needs for an annotation. Often that is the annotation."""
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin in SHAPES:
        return SHAPES[origin]
    if origin in (types.UnionType, typing.Union):
        return _union(parts)
    if origin is abc.Generator:
        return shape(parts[2])
    if attrs.has(origin):
        return _value(origin)
    if typing.is_typeddict(origin):
        hints = get_type_hints(origin, include_extras=True)
        return typing.TypedDict(origin.__name__, {k: shape(it) for k, it in hints.items()})  # type: ignore[operator]
    if hasattr(origin, "_fields"):
        items: Any = types.GenericAlias(tuple, (*get_type_hints(origin).values(),))
        return origin if shape(items) == items else _converted(shape(items), origin._make)
    if origin is typing.NotRequired:
        return origin[shape(*parts)]
    if origin in (list, abc.Sequence, abc.Iterable):
        return _list(shape(*parts))
    if parts and origin is not typing.Literal:
        return origin[tuple(map(shape, parts))]
    return annotation


def _list(item: Any) -> Any:
    """Return the shape of a list. Converting it as a whole saves a msgspec call for each item."""
    if not isinstance(item, Converted):
        return list[item]
    return _converted(_list(item.sent), lambda items: [*map(item.build, items)])


def _union(parts: tuple[Any, ...]) -> Any:
    """Return the shape of a union.

    msgspec allows no converted type inside a union, so such a union is converted as a whole.
    """
    members = [*map(shape, parts)]
    if Pin in parts and str in parts:
        members = [_PIN_LIKE, *{types.NoneType}.intersection(parts)]
    sent = (it.sent if isinstance(it, Converted) else it for it in members)
    union = functools.reduce(operator.or_, sent)
    return next((_converted(union, it.build) for it in members if isinstance(it, Converted)), union)


def _value(kind: Any) -> Any:
    """Return the shape of an attrs class.

    That is the class itself, unless it has a derived field or a converted one.
    """
    own, hints = attrs.fields_dict(kind), field_types(kind)
    if hints.keys() == own.keys() and all(shape(it) == it for it in hints.values()):
        return kind
    # The `status` field tells the classes of proofs apart.
    tag = kind.status if isinstance(getattr(kind, "status", None), str) else None
    defaults = {name: [it.default] for name, it in own.items() if it.default is not attrs.NOTHING}
    fields: list[Any] = [
        (name, shape(hint), *defaults.get(name, ()))
        for name, hint in hints.items()
        if not (tag and name == "status")
    ]
    sent = msgspec.defstruct(
        kind.__name__,
        fields,
        namespace={"__doc__": kind.__doc__, "_kind": kind, "_own": [*own.keys() & hints]},
        kw_only=True,
        tag_field=tag and "status",
        tag=tag,
    )
    return _converted(sent, _build_value)


def _build_value(sent: Any) -> Any:
    private = {"origin": sent.pin, "key": sent.key} if sent._kind is Pane else {}
    return sent._kind(**{name: getattr(sent, name) for name in sent._own}, **private)
