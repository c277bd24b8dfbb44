"""The functions of `subprocess`, running their own code on the drop-in's `Popen`."""

from __future__ import annotations

import functools
import subprocess
import sys
import types

from paneproof._dropin.popen import is_original

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _in_dropin(name: str) -> Any:
    """It is looked up at each call, so that a test may patch `dropin` as it would `subprocess`."""
    return lambda *args, **options: getattr(sys.modules["paneproof.dropin"], name)(*args, **options)


@functools.cache
def _rebound(function: types.FunctionType) -> Any:
    names = vars(subprocess) | {name: _in_dropin(name) for name in ("Popen", "run", "call")}
    copy = types.FunctionType(function.__code__, names, argdefs=function.__defaults__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def copy_of(name: str) -> Any:
    """Whatever has replaced the function of this name, such as a mock, gets the call."""

    def function(*args: Any, **options: Any) -> Any:
        present = getattr(subprocess, name)
        return (_rebound(present) if is_original(present) else present)(*args, **options)

    if is_original(standard := getattr(subprocess, name)):
        functools.update_wrapper(function, standard)
    function.__module__, function.__name__, function.__qualname__ = "paneproof.dropin", name, name
    return function
