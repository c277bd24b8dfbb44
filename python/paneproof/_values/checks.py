"""Checks the arguments of public calls against their annotations, before anything is done.

A mistake is then reported under the argument's own name, and in the same words by every call.
Nothing is prepared until a function is first called, so an import pays almost nothing.
"""

from __future__ import annotations

import collections.abc as abc
import functools
import inspect
import operator
import os
import re
import types
import typing
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from paneproof._values.errors import InvalidInput
from paneproof._values.mistakes import class_name, wrong_type
from paneproof._values.pin import A_PIN, Path, Pin, PinLike, as_pin

_T = TypeVar("_T")
_UNFIT: Any = object()
_LISTS = abc.Sequence, abc.Iterable
_NOUNS: dict[Any, str] = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    types.NoneType: "None",
    Pin: A_PIN,
    os.PathLike: "a string or a path",
    re.Pattern: "a compiled pattern",
    abc.Callable: "a function",
    abc.Mapping: "a dict",
    abc.Sequence: "a list",
    abc.Iterable: "a list",
}
_OTHER_CALLS = {
    ("Tmux.spawn()", "key"): "To give a pane a key, use Tmux.ensure(key, argv).",
    ("Agent.start()", "key"): "To give an agent a key, use Agent.ensure(tmux, key, argv).",
}
"""The advice for an argument that belongs to another call."""
_UNCHECKED: set[object] = set()


def checked(target: _T) -> _T:
    """Make a function check its arguments. For a class, do so for `__init__` and public methods."""
    if not isinstance(target, type):
        return typing.cast(_T, _with_checks(target))
    for name, member in list(vars(target).items()):
        if name.startswith("_") and name != "__init__":
            continue
        if isinstance(member, classmethod):
            setattr(target, name, classmethod(_with_checks(member.__func__)))
        elif inspect.isfunction(member) and member not in _UNCHECKED:
            setattr(target, name, _with_checks(member))
    return target


def unchecked(method: _T) -> _T:
    """Exempt a method that sync loops call on every tick. It must explain its own failures."""
    _UNCHECKED.add(method)
    return method


def _with_checks(function: Any) -> Any:
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*_parameters_of(function).conform(args, kwargs), **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    return functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)


class _Parameter(NamedTuple):
    subject: str
    """The name by which an error refers to the parameter."""
    hint: Any
    plain_types: frozenset[type]
    is_optional: bool


class _Parameters:
    """The parameters of one function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._call = function.__qualname__.removesuffix(".__init__") + "()"
        self._positional: list[_Parameter] = []
        self._named: dict[str, _Parameter] = {}
        self._variadic: _Parameter | None = None
        hints = get_type_hints(function)
        for name, it in inspect.signature(function).parameters.items():
            hint = hints.get(name, Any)
            if it.kind is it.VAR_POSITIONAL:
                self._variadic = self._parameter(f"each of {name}", hint)
            elif it.kind is it.VAR_KEYWORD:
                options = get_type_hints(*get_args(hint))
                self._named |= {key: self._parameter(key, options[key]) for key in options}
            else:
                parameter = self._parameter(name, hint, it.default is not it.empty)
                if it.kind is not it.KEYWORD_ONLY:
                    self._positional.append(parameter)
                if name in hints:
                    self._named[name] = parameter

    def _parameter(self, name: str, hint: Any, is_optional: bool = True) -> _Parameter:
        return _Parameter(f"{self._call}: {name}", hint, _plain_types(hint), is_optional)

    def conform(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """Return the positional arguments as `conform` leaves them, and update `kwargs`."""
        conformed = [
            value if it.hint is Any or type(value) in it.plain_types else self._by_place(value, it)
            for value, it in zip(args, self._positional, strict=False)
        ]
        conformed += map(self._conform_extra, args[len(conformed) :])
        for name, value in kwargs.items():
            if (it := self._named.get(name)) is None:
                raise self._unknown(name)
            if type(value) not in it.plain_types:
                kwargs[name] = _conform(value, it)
        return conformed

    def _conform_extra(self, value: object) -> Any:
        if self._variadic is None:
            names = self._names(lambda it: it not in self._positional)
            advice = f" Pass these by name: {', '.join(names)}." if names else ""
            raise TypeError(f"{self._call} was given too many positional arguments.{advice}")
        if isinstance(value, list | tuple):
            advice = "Pass the items as separate arguments, or put * before the list."
            raise wrong_type(self._variadic.subject, _noun(self._variadic.hint), value, advice)
        return self._by_place(value, self._variadic)

    def _by_place(self, value: object, parameter: _Parameter) -> Any:
        """Conform a positional argument. A number that does not fit is often meant as a timeout."""
        try:
            return _conform(value, parameter)
        except TypeError as error:
            if type(value) in (int, float) and "timeout" in self._named and parameter.is_optional:
                raise TypeError(f"{error} For a timeout, write timeout={value}.") from None
            raise

    def _names(self, is_wanted: Callable[[_Parameter], object] = lambda _: True) -> list[str]:
        return [name for name, it in self._named.items() if name[0] != "_" and is_wanted(it)]

    def _unknown(self, name: str) -> TypeError:
        from difflib import get_close_matches  # Only a mistake should pay for loading it.

        advice = f"It takes {', '.join(self._names()) or 'none by name'}."
        if close := get_close_matches(name, self._names(), 1, cutoff=0.65):
            advice = f"Did you mean {close[0]!r}?"
        advice = _OTHER_CALLS.get((self._call, name), advice)
        return TypeError(f"{self._call} has no argument named {name!r}. {advice}")


_parameters_of = functools.cache(_Parameters)


def _conform(value: object, parameter: _Parameter) -> Any:
    return conform(value, parameter.hint, parameter.subject)


def conform(value: object, hint: Any, subject: str) -> Any:
    """Return `value` in the form that `hint` names, or raise an error about `subject`.

    Any iterable becomes a list, and whatever stands for a pin becomes a `Pin`.
    """
    for member in _members(hint):
        if (fitted := _fit(value, member, subject)) is not _UNFIT:
            return fitted
    raise mismatch(value, hint, subject)


def mismatch(value: object, hint: Any, subject: str) -> Exception:
    """Return the error for a `value` that does not fit `hint`."""
    advice = ""
    for member in _members(hint):
        if get_origin(member) is Literal:
            return InvalidInput(str(wrong_type(subject, _noun(hint), value)))
        if member == abc.Sequence[Path] and isinstance(value, str):
            advice = "No shell reads it, so give each word as an item, as shlex.split does."
        elif get_origin(member) in _LISTS and _is_one(value, *get_args(member)):
            advice = "Put it in a list."
    return wrong_type(subject, _noun(hint), value, advice)


def _is_one(value: object, hint: Any) -> bool:
    return value is not None and any(_fit(value, it, "") is not _UNFIT for it in _members(hint))


@functools.cache
def _members(hint: Any) -> tuple[Any, ...]:
    """Return the alternatives of a union. `Pin` and `PathLike` stand for all their other forms."""
    members = get_args(hint) if get_origin(hint) in (types.UnionType, typing.Union) else (hint,)
    if Pin in members:
        return Pin, *(it for it in members if it not in get_args(PinLike))
    return tuple(it for it in members if it is not str or os.PathLike[str] not in members)


@functools.cache
def _plain_types(hint: Any) -> frozenset[type]:
    """Return the classes whose instances fit `hint` as they are."""
    implied = {float: int, os.PathLike[str]: str}
    members = *_members(hint), *map(implied.get, _members(hint))
    return frozenset(it for it in members if isinstance(it, type))


def _fit(value: Any, hint: Any, subject: str) -> Any:
    """Return `value` in the form of `hint`, which is no union, or else `_UNFIT`."""
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Any, object) or type(value) is hint:
        return value
    if kind is Pin:
        try:
            return as_pin(value)
        except TypeError:
            return _UNFIT
    if kind is os.PathLike:
        return os.fsdecode(value) if isinstance(value, str | bytes | os.PathLike) else _UNFIT
    if kind in (int, float):
        method, convert = ("__index__", operator.index) if kind is int else ("__float__", float)
        return convert(value) if hasattr(value, method) and type(value) is not bool else _UNFIT
    if kind is Literal:
        return value if value in parts else _UNFIT
    if kind is tuple:
        if not isinstance(value, list | tuple) or len(value) != len(parts):
            return _UNFIT
        return tuple(_each(value, parts[0], f"{subject}[{{}}]"))
    if kind is abc.Mapping and isinstance(value, kind):
        # `subprocess` takes `os.environb` as an environment, so names may be bytes.
        names = [os.fsdecode(it) if isinstance(it, bytes) else it for it in value]
        keys = _each(names, parts[0], subject.replace(": ", ": the keys of ", 1))
        values = _each(value.values(), parts[1], f"{subject}[{{!r}}]", keys)
        return dict(zip(keys, values, strict=True))
    if kind in _LISTS:
        is_unordered = kind is abc.Sequence and isinstance(value, abc.Set | abc.Mapping)
        if is_unordered or isinstance(value, str | bytes) or not isinstance(value, abc.Iterable):
            return _UNFIT
        return _each(value, parts[0], f"{subject}[{{}}]")
    if _is_protocol(kind):
        needed = (name for name, it in vars(kind).items() if isinstance(it, property))
        return value if all(hasattr(value, name) for name in needed) else _UNFIT
    return value if isinstance(value, kind) else _UNFIT


def _each(
    items: abc.Iterable[Any], hint: Any, subject: str, labels: list[Any] | None = None
) -> list[Any]:
    """Conform each item. `subject` has a place for its label, or else for its index."""
    plain = _plain_types(hint)
    return [
        it if type(it) in plain else conform(it, hint, subject.format(labels[at] if labels else at))
        for at, it in enumerate(items)
    ]


def _is_protocol(kind: Any) -> bool:
    return typing.Protocol in getattr(kind, "__bases__", ())


def _noun(hint: Any) -> str:
    """Describe `hint` in words."""
    nouns: list[str] = []
    for member in _members(hint):
        kind, parts = get_origin(member) or member, get_args(member)
        if kind is Literal:
            nouns += map(repr, parts)
        elif kind is tuple:
            nouns.append(f"a pair of {_noun(parts[0]).removeprefix('a ')}s")
        elif _is_protocol(kind):
            nouns.append("a paneproof.Tmux")  # The stores know a `Tmux` only by a protocol.
        else:
            nouns.append(_NOUNS.get(kind) or f"a {class_name(kind)}")
    return (", or " if " or " in "".join(nouns) else " or ").join(nouns)
