"""Lets pickles from versions 0.1 and 0.2 load, although the modules that they name have moved."""

import importlib.machinery
import sys
import types

_OLD_MODULES = {
    f"paneproof._{name}"
    for names in ("errors follower ledger names outcome output", "pin proof terminal tmux")
    for name in names.split()
}


class OldModules:
    """An import hook that creates one of the old modules when a pickle asks for it."""

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        """Return a spec if `name` is one of the old modules, and otherwise `None`."""
        if name not in _OLD_MODULES:
            return None
        return importlib.machinery.ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, _: object) -> None:
        """Return `None`, so that Python creates an ordinary module."""

    def exec_module(self, module: types.ModuleType) -> None:
        """Forward every attribute of the old module to the package, which has all the classes."""
        package = sys.modules["paneproof"]
        vars(module)["__getattr__"] = lambda name: getattr(package, name)
