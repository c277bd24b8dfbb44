"""Printing: tables for a terminal, plain lines for a pipe, and never a pane's escape sequence."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from paneproof._backend.waiting import has_reader
from paneproof._values.json import pin_object, plain
from paneproof._values.pin import Pin

# rich is imported where it is used, so that a script does not wait for it to load.
if TYPE_CHECKING:
    from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_LISTED = 20


def printable(text: str, keep: str = "") -> str:
    """Spell out the control characters in `text`, except those in `keep`."""
    return _CONTROL.sub(lambda c: c[0] if c[0] in keep else ascii(c[0])[1:-1], text)


def emit(text: str, end: str = "\n") -> None:
    """Print at once. A closed pipe is not an error, and does not change the exit status."""
    rest = memoryview((text + end).encode("utf-8", "surrogateescape"))
    # Unbuffered, so that nothing is left for the interpreter to fail on when it exits.
    with suppress(BrokenPipeError):
        while rest:
            rest = rest[os.write(sys.stdout.fileno(), rest) :]


def emit_text(text: str, end: str = "\n") -> None:
    """Print users' text: unchanged into a pipe, and without control characters on a terminal."""
    emit(printable(text, keep="\n\t") if sys.stdout.isatty() else text, end)


def emit_json(value: object) -> None:
    """Print one line of JSON, in ASCII."""
    emit(json.dumps(value, default=plain))


def emit_result(text: str, as_json: bool, value: object = None) -> None:
    """Print users' text. As JSON, print the `value` that it comes from, or else the text."""
    if as_json:
        emit_json(text if value is None else value)
    else:
        emit_text(text, end="")


def emit_pin(pin: Pin, as_json: bool) -> None:
    """Print a pin's text, or its fields as JSON."""
    if as_json:
        emit_json(pin_object(pin))
    else:
        emit(str(pin))


def warn(*lines: str) -> None:
    """Print a message on standard error. Its first line begins with the name of the program."""
    click.echo("paneproof: " + "\n".join(printable(it, keep="\t") for it in lines), err=True)


def _cell(value: object) -> str:
    return "-" if value is None else printable(str(value))


def columns(*cells: object) -> str:
    """Join cells with tabs. `None` becomes `-`."""
    return "\t".join(map(_cell, cells))


def line(*cells: object) -> str:
    """Join cells as `columns` does, but leave out each `None` at the end."""
    while cells and cells[-1] is None:
        cells = cells[:-1]
    return columns(*cells)


def listed(names: Sequence[str]) -> str:
    """Quote some names for a sentence. A long list is cut short, and says so."""
    more = len(names) - _MOST_LISTED
    return ", ".join(map(repr, names[:_MOST_LISTED])) + (f" and {more} more" if more > 0 else "")


def did_you_mean(typed: str, known: Sequence[str]) -> str:
    """Return a sentence, after a space, that suggests the closest name. Empty if none is close."""
    import difflib  # Only a mistake needs it.

    return "".join(f" Did you mean {it!r}?" for it in difflib.get_close_matches(typed, known, 1))


def table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], styles: Mapping[str, str] = {}
) -> Table:
    """Make a table in which no text is markup. `styles` has the colours of certain words."""
    from rich.table import Table
    from rich.text import Text

    result = Table(box=None, pad_edge=False)
    for heading in headings:
        result.add_column(Text(_cell(heading)), overflow="fold")
    for row in rows:
        result.add_row(*(Text(cell, styles.get(cell, "")) for cell in map(_cell, row)))
    return result


def emit_rows(
    headings: Sequence[str], rows: Iterable[Sequence[object]], styles: Mapping[str, str] = {}
) -> None:
    """Print a table on a terminal. Into a pipe, print each row as a line, without headings."""
    if sys.stdout.isatty():
        from rich.console import Console

        Console().print(table(headings, rows, styles))
    else:
        emit("".join(f"{columns(*row)}\n" for row in rows), end="")


def is_read() -> bool:
    """Return false once the reader of a pipe has gone."""
    return has_reader(sys.stdout.fileno())
