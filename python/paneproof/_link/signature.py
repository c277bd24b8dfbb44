"""A function's parameters and result, as both ends of a link need them."""

from __future__ import annotations

import collections.abc
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from paneproof._values.pin import Pane


class Callback(NamedTuple):
    """The types of a callback's one argument and of its answer."""

    argument: Any
    answer: Any

    @property
    def key(self) -> str:
        """The name under which a request carries the argument."""
        return "pane" if self.argument is Pane else "value"


class Signature:
    """The parameters and result of a function, without the first parameter, which is not sent."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.hints = get_type_hints(function)
        self.parameters = [*inspect.signature(function).parameters.values()][1:]
        self.result = self.hints["return"]
        self.callbacks: dict[str, Callback] = {}
        for name, hint in self.hints.items():
            for kind in (hint, *get_args(hint)):
                if get_origin(kind) is collections.abc.Callable:
                    (argument, *_), answer = get_args(kind)
                    self.callbacks[name] = Callback(argument, answer)

    def named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Return a call's arguments, each by its name."""
        return dict(zip((it.name for it in self.parameters), args, strict=False)) | kwargs


signature_of = functools.cache(Signature)
