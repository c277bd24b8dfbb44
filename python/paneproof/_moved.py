"""Pickles name the module that a class was in when they were written."""

import sys
import types

_OLD_MODULES = (
    *("_errors", "_follower", "_ledger", "_names", "_outcome", "_output"),
    *("_pin", "_proof", "_terminal", "_tmux", "_watch"),
)


def keep_old_names() -> None:
    """Let each module of 0.1 and 0.2 stand for the package, which has all their classes."""
    for name in _OLD_MODULES:
        old = sys.modules[f"paneproof.{name}"] = types.ModuleType(f"paneproof.{name}")
        vars(old)["__getattr__"] = sys.modules["paneproof"].__getattribute__
