"""The JSON form of each annotation. msgspec checks values against it, and writes its schema."""

from __future__ import annotations

import collections.abc as abc
import functools
import inspect
import operator
import os
import re
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, get_args, get_origin

import attrs
import msgspec

from paneproof._values.json import field_names
from paneproof._values.pin import Pane, Pin, as_pin


class Holder(msgspec.Struct):
    """Any result that has a pin, such as a pane."""

    pin: str


class Regex(msgspec.Struct, forbid_unknown_fields=True):
    """A regular expression in Python's syntax. Flags go inside it, as in `(?i)done`."""

    regex: str


class Match(msgspec.Struct):
    """`span` counts Unicode code points of the text. `groups[0]` is the whole match."""

    span: tuple[int, int]
    groups: list[str | None]


def _same(value: Any) -> Any:
    return value


class Form(NamedTuple):
    """A type that msgspec understands, and how JSON of that type becomes the API's value."""

    shape: Any
    load: Callable[[Any], Any] = _same

    def read(self, value: Any) -> Any:
        """Check `value`, and load it."""
        msgspec.convert(value, self.shape)
        return self.load(value)


FORMS: dict[Any, Form] = {
    Pin: Form(str, as_pin),
    re.Pattern: Form(Regex, lambda value: re.compile(value["regex"])),
    re.Match: Form(Match),
    os.PathLike: Form(str),
    object: Form(Any),
    # What a function does is asked of the side that gave it.
    abc.Callable: Form(bool),
}
"""The types whose form does not follow from their parts."""

_PIN_LIKE = Form(str | Holder, lambda it: as_pin(it if isinstance(it, str) else it["pin"]))


@functools.cache
def form(kind: Any) -> Form:
    """The form of an annotation."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin in FORMS:
        return FORMS[origin]
    if origin in (types.UnionType, typing.Union):
        return _union(parts)
    if origin is abc.Generator:
        return form(parts[2])
    if origin in (list, abc.Iterable, abc.Sequence) or (origin is tuple and parts[-1] is ...):
        item, build = form(parts[0]), tuple if origin is tuple else list
        return Form(types.GenericAlias(list, item.shape), lambda it: build(map(item.load, it)))
    if origin in (dict, abc.Mapping):
        return Form(types.GenericAlias(dict, (str, form(parts[1]).shape)))
    if origin is tuple:
        return Form(kind, tuple)
    if attrs.has(kind):
        return _value(kind)
    if typing.is_typeddict(kind):
        hints = typing.get_type_hints(kind).items()
        optional = kind.__optional_keys__
        fields = [
            Field(name, it, msgspec.UNSET if name in optional else REQUIRED) for name, it in hints
        ]
        return record(kind.__name__, fields)
    if hasattr(kind, "_fields"):
        forms = [form(it) for it in typing.get_type_hints(kind).values()]
        return Form(
            types.GenericAlias(tuple, tuple(it.shape for it in forms)),
            lambda items: kind(*(it.load(item) for it, item in zip(forms, items, strict=True))),
        )
    return Form(kind)


def _union(kinds: tuple[Any, ...]) -> Form:
    if Pin in kinds and str in kinds:
        forms = [_PIN_LIKE, *(Form(it) for it in kinds if it is types.NoneType)]
    else:
        forms = [form(it) for it in kinds]
    loaded = [it for it in forms if it.load is not _same]
    by_status = {getattr(kind, "status", None): kind for kind in kinds if attrs.has(kind)}

    def load(value: Any) -> Any:
        if value is None or not loaded or (isinstance(value, str) and Form(str) in forms):
            return value
        return (form(by_status[value["status"]]) if len(loaded) > 1 else loaded[0]).load(value)

    return Form(functools.reduce(operator.or_, [it.shape for it in forms]), load)


REQUIRED = inspect.Parameter.empty


class Field(NamedTuple):
    """One member of a JSON object."""

    name: str
    kind: Any
    default: Any = REQUIRED

    @property
    def is_nullable(self) -> bool:
        """Whether its type has `None`."""
        return self.kind is Any or types.NoneType in get_args(self.kind)


def record(name: str, fields: Iterable[Field], doc: str | None = None, **options: Any) -> Form:
    """The form of an object, which loads as a dict of those `fields` that it has."""
    fields = list(fields)
    forms = {field.name: form(field.kind) for field in fields}
    members: list[Any] = [
        (it.name, forms[it.name].shape, *(() if it.default is REQUIRED else [it.default]))
        for it in fields
    ]
    options.setdefault("forbid_unknown_fields", True)
    return Form(
        msgspec.defstruct(name, members, kw_only=True, namespace={"__doc__": doc}, **options),
        lambda given: {key: it.load(given[key]) for key, it in forms.items() if key in given},
    )


def _value(kind: Any) -> Form:
    """One of the API's classes. A later release may have given it more fields."""
    hints, own = typing.get_type_hints(kind), attrs.fields_dict(kind)
    tag = None if "status" in own else getattr(kind, "status", None)
    tag = tag if isinstance(tag, str) else None

    def field(name: str) -> Field:
        if name in own:
            default = own[name].default
            return Field(name, hints[name], REQUIRED if default is attrs.NOTHING else default)
        derived = getattr(kind, name)
        return Field(name, typing.get_type_hints(derived.fget)["return"] if derived else None)

    fields = [field(name) for name in field_names(kind) if not (tag and name == "status")]
    tagged = {"tag_field": "status", "tag": tag} if tag else {}
    doc = inspect.getdoc(kind)
    shape, load = record(kind.__name__, fields, doc, forbid_unknown_fields=False, **tagged)

    def build(given: Any) -> Any:
        loaded = load(given)
        origin = {"origin": loaded["pin"], "key": loaded["key"]} if kind is Pane else {}
        return kind(**{name: it for name, it in loaded.items() if name in own}, **origin)

    return Form(shape, build)


class Signature:
    """A function as a request. Its first parameter is not sent."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.hints = typing.get_type_hints(function)
        self.parameters = [*inspect.signature(function).parameters.values()][1:]
        self.result = self.hints["return"]
        self.callbacks: dict[str, tuple[Any, Any]] = {}
        """The type of each callback's one argument, and that of its answer."""
        for name, hint in self.hints.items():
            for kind in (hint, *get_args(hint)):
                if get_origin(kind) is abc.Callable:
                    (argument, *_), answer = get_args(kind)
                    self.callbacks[name] = argument, answer

    def named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """A call's arguments, each by its name."""
        return dict(zip((it.name for it in self.parameters), args, strict=False)) | kwargs


signature = functools.cache(Signature)


def subject(kind: Any) -> str:
    """The name under which a question carries a callback's argument."""
    return "pane" if kind is Pane else "value"
