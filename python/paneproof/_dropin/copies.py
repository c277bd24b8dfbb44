"""The drop-in's own `Popen`, and copies of the `subprocess` functions that use it."""

from __future__ import annotations

import functools
import subprocess
import sys
import types

from paneproof._dropin.checks import is_as_expected, is_original, unwrapped
from paneproof._dropin.patching import execute_child_over

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _in_dropin(name: str) -> Any:
    """Return a function that looks `name` up at each call, so that a test may patch `dropin`."""
    return lambda *args, **options: getattr(sys.modules["paneproof.dropin"], name)(*args, **options)


@functools.cache
def _rebound(function: types.FunctionType) -> Any:
    names = vars(subprocess) | {name: _in_dropin(name) for name in ("Popen", "run", "call")}
    copy = types.FunctionType(function.__code__, names, argdefs=function.__defaults__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def copy_of(name: str) -> Any:
    """Return the drop-in's form of a function. A mock of the standard one still gets the call."""
    # While Python ends, `sys.modules` is empty and this module's globals may be gone.
    is_finalizing, module = sys.is_finalizing, subprocess

    def function(*args: Any, **options: Any) -> Any:
        present = getattr(module, name)
        if not is_finalizing() and is_original(present):
            present = _rebound(present)
        return present(*args, **options)

    if is_original(standard := getattr(subprocess, name)):
        functools.update_wrapper(function, standard)
    function.__module__, function.__name__, function.__qualname__ = "paneproof.dropin", name, name
    return function


@functools.cache
def subclass_of(base: Any) -> Any:
    """Return `dropin.Popen`, for a program that has not called `install`."""
    module = subprocess  # While Python ends, this module's globals may be gone.

    def __new__(cls: Any, *arguments: Any, **options: Any) -> Any:
        if module.Popen is not base and cls is subclass:
            return module.Popen(*arguments, **options)
        return object.__new__(cls)

    functools.update_wrapper(__new__, base.__init__)
    methods = {}
    if is_as_expected(base):
        methods["_execute_child"] = execute_child_over(unwrapped(base, "_execute_child"))
    facts = {"__new__": __new__, "__doc__": base.__doc__, "__module__": "paneproof.dropin"}
    subclass = _StandsForItsBase("Popen", (base,), methods | facts)
    return subclass


class _StandsForItsBase(type):
    """Makes `isinstance(process, dropin.Popen)` true of any process."""

    def __instancecheck__(cls, value: object) -> bool:
        is_ours = cls.__module__ == "paneproof.dropin"
        return isinstance(value, cls.__mro__[1]) if is_ours else super().__instancecheck__(value)
