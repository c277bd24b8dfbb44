"""The agents that there are: one for each folder beside this file."""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Sequence
from pathlib import Path

from paneproof._agents.kind import Kind

_INTERPRETERS = "node", "bun", "python", "Python"


@functools.cache
def kinds() -> dict[str, Kind]:
    """Each by its name."""
    folders = sorted(it.parent.name for it in Path(__file__).parent.glob("*/kind.py"))
    return {name: importlib.import_module(f"{__package__}.{name}.kind").KIND for name in folders}


def kind_named_in(argv: Sequence[str]) -> Kind | None:
    """By a program, a package with or without its version, or the script of an interpreter."""
    names = [os.path.basename(word).partition("@")[0] for word in argv if not word.startswith("-")]
    if len(names) > 1 and names[0].startswith(_INTERPRETERS):
        del names[0]
    return next((kind for kind in kinds().values() if names and names[0] in kind.programs), None)
