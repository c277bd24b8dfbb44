"""Printing: tables for a terminal, plain lines for a pipe, and never a pane's escape sequence."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from paneproof._backend.waiting import has_reader
from paneproof._values.agent import Request
from paneproof._values.json import plain

# rich is imported where it is used, so that a shell hook does not wait for it.
if TYPE_CHECKING:
    from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """`text` with its control characters, but those in `keep`, spelled out."""
    return _CONTROL.sub(lambda c: c[0] if c[0] in keep else ascii(c[0])[1:-1], text)


def emit(text: str, end: str = "\n") -> None:
    """Print at once. A closed pipe is no error, and does not change the exit status."""
    rest = memoryview((text + end).encode("utf-8", "surrogateescape"))
    # Unbuffered, so that nothing is left for the interpreter to fail on when it exits.
    with suppress(BrokenPipeError):
        while rest:
            rest = rest[os.write(sys.stdout.fileno(), rest) :]


def emit_text(text: str, end: str = "\n") -> None:
    """Print users' text: as it is into a pipe, and made harmless on a terminal."""
    emit(printable(text, keep="\n\t") if sys.stdout.isatty() else text, end)


def emit_json(value: object) -> None:
    """Print one line of JSON, in ASCII."""
    emit(json.dumps(value, default=plain))


def _cell(value: object) -> str:
    return "-" if value is None else printable(str(value))


def line(*cells: object) -> str:
    """Cells between tabs, with `-` for `None`, and none for those at the end."""
    while cells and cells[-1] is None:
        cells = cells[:-1]
    return "\t".join(map(_cell, cells))


def asked(request: Request | None) -> str | None:
    """What an agent is asking, with the id that `reply` takes."""
    if request is None:
        return None
    subject = request.command or " ".join(request.paths)
    detail = subject if request.kind == "permission" else " / ".join(request.choices)
    return " ".join(str(it) for it in (request.id, request.kind, request.tool, detail) if it)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """A table in which no text is markup."""
    from rich.table import Table
    from rich.text import Text

    result = Table(box=None, pad_edge=False)
    for heading in headings:
        result.add_column(Text(_cell(heading)), overflow="fold")
    for row in rows:
        result.add_row(*(Text(_cell(value)) for value in row))
    return result


def emit_rows(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table on a terminal, and otherwise one line a row, with every column."""
    if sys.stdout.isatty():
        from rich.console import Console

        Console().print(table(headings, rows))
    else:
        emit("".join("\t".join(map(_cell, row)) + "\n" for row in rows), end="")


def emit_result(text: str, as_json: bool, value: object = None) -> None:
    """Print users' text, or as JSON that text or the `value` that it comes from."""
    if as_json:
        emit_json(text if value is None else value)
    else:
        emit_text(text, end="")


def is_read() -> bool:
    """False once the reader of a pipe has gone."""
    return has_reader(sys.stdout.fileno())
