"""Prints `api.md` from the docstrings. `make docs` runs this, and a test checks the result."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

import paneproof as pp
from paneproof import dropin
from paneproof.testing import stand_in

PREAMBLE = """# API reference

This page is made from the docstrings, so `help()` says the same. The [tutorial](README.md)
explains its terms. Values are frozen attrs classes, and a path may be any `os.PathLike`. Wherever a
pin is taken (`PinLike`), its text, a pane id, a `Pane` or a libtmux `Pane` works too. A `Proof` is
a `Live`, a `Gone`, a `Changed` or an `Unavailable`.

The tests run every example, each with `import paneproof as pp` and these names: `tmux` is a private
server, `pin` is a bash on it with the prompt `$` and the owner `team:a`, and `ledger`, `follower`
and `names` are empty. `agent` is a stand-in that has had no prompt.
"""

DROPIN = "install", "uninstall", "create_subprocess_exec"
"""Its other names are those of `subprocess`."""

COMMANDS = """## What command allows

A command is allowed if it ends no process, types nothing, runs no other tmux command and names no
other pane. So flags that reach another pane, write into one or change what a person may do are left
out. A colon marks a flag that takes a value. For anything else, use `unguarded`.

| Command | Flags |
|---|---|
{rows}

`set-option` takes any `@` option but paneproof's own, and these, where `*` is any text: {options}.
It refuses hooks, and a global `window-size`, which can crash tmux 3.3."""


def commands() -> str:
    """From the core's own lists."""
    source = (Path(__file__).parents[1] / "rust/core/src/panes/command.rs").read_text()
    allowed = re.findall(r'allow\("(.*?)", ".*?", "(.*?)"\)', source)
    options = re.findall(r'OPTIONS: &str = "(.*?)"', source, re.DOTALL)[0].replace("\\", "").split()
    rows = "\n".join(f"| `{name}` | {flags or 'none'} |" for name, flags in allowed)
    return COMMANDS.format(rows=rows, options=", ".join(f"`{it}`" for it in options))


def entries() -> Iterator[tuple[str, Any]]:
    """Each public class and function, and after a class its own methods and properties."""
    for name in pp.__all__:
        value = getattr(pp, name)
        if inspect.isfunction(value) or inspect.isclass(value):
            yield name, value
        for member in vars(value) if inspect.isclass(value) else ():
            found = getattr(value, member)
            if member[0] != "_" and (inspect.isroutine(found) or isinstance(found, property)):
                yield f"{name}.{member}", found
    yield "stand_in", stand_in
    yield from ((f"dropin.{name}", getattr(dropin, name)) for name in DROPIN)


def is_call(value: Any) -> bool:
    """Whether users call it: a function, a method, or a class that they construct."""
    return inspect.isroutine(value) or value in (
        pp.Tmux,
        pp.Agent,
        pp.Ledger,
        pp.Follower,
        pp.Names,
    )


def signature(name: str, value: Any) -> str | None:
    """How it is called, or which fields it has."""
    if inspect.isclass(value) and attrs.has(value):
        return f"{name}({', '.join(it.name for it in attrs.fields(value) if it.name[0] != '_')})"
    if not is_call(value):
        return None
    whole = inspect.signature(value)
    shown = [it for it in whole.parameters.values() if it.name != "self" and it.name[0] != "_"]
    bare = inspect.Signature([it.replace(annotation=it.empty) for it in shown])
    result = "" if whole.return_annotation in ("None", None) else f" -> {whole.return_annotation}"
    call = re.sub(r"<function .*>(?=[,)])", "...", f"{name}{bare}")
    return call + re.sub(r"<class '(\w+)'>|Waiting\[(.*)\]", r"\1\2", result)


def page() -> str:
    """The whole reference."""
    parts = [PREAMBLE.rstrip()]
    for name, value in entries():
        words, prompt, example = (inspect.getdoc(value) or "").partition(">>>")
        parts.append(f"{'###' if '.' in name else '##'} {name}")
        parts += [f"`{call}`"] if (call := signature(name, value)) else []
        parts.append(words.strip())
        parts += [f"```pycon\n{prompt}{example}\n```"] if example else []
    return "\n\n".join([*parts, commands()]) + "\n"


if __name__ == "__main__":
    print(page(), end="")
