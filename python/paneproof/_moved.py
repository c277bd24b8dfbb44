"""Opening pickles of 0.1 and 0.2, which name the modules that their classes were in then."""

import importlib.machinery
import sys
import types

_OLD_MODULES = {
    f"paneproof._{name}"
    for names in ("errors follower ledger names outcome output", "pin proof terminal tmux")
    for name in names.split()
}


class OldModules:
    """An importer that makes such a module only when a pickle asks for it."""

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        """Declines every other name."""
        if name not in _OLD_MODULES:
            return None
        return importlib.machinery.ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, _: object) -> None:
        """Takes the default."""

    def exec_module(self, module: types.ModuleType) -> None:
        """The package itself has all the classes."""
        package = sys.modules["paneproof"]
        vars(module)["__getattr__"] = lambda name: getattr(package, name)
