"""The supported agents: one for each directory beside this file that has a `kind.py`."""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Sequence
from pathlib import Path

from paneproof._agents.kind import Kind

_INTERPRETERS = "node", "bun", "python", "Python"


def package_of(name: str) -> str:
    """Return the package of the agent with this name."""
    return f"{__package__}.{name.replace('-', '_')}"


def kind_called(name: str) -> Kind:
    """Import one agent by its name, without importing the others."""
    kind: Kind = importlib.import_module(f"{package_of(name)}.kind").KIND
    return kind


@functools.cache
def kinds() -> dict[str, Kind]:
    """Return each agent by its name."""
    directories = sorted(it.parent.name for it in Path(__file__).parent.glob("*/kind.py"))
    return {kind.name: kind for kind in map(kind_called, directories)}


def kind_named_in(argv: Sequence[str]) -> Kind | None:
    """Return the agent that is named by a program, a package, or the script of an interpreter."""
    names = [os.path.basename(word).partition("@")[0] for word in argv if not word.startswith("-")]
    if len(names) > 1 and names[0].startswith(_INTERPRETERS):
        del names[0]
    return next((kind for kind in kinds().values() if names and names[0] in kind.programs), None)
