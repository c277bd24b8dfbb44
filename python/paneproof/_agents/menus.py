"""A dialog or an input on an agent's screen, and the call that a dialog is about. Pure."""

from __future__ import annotations

import enum
import itertools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from paneproof._agents.entries import ToolCall

MARKERS = "❯›"
_ITEM = re.compile(rf"[\s│]*[{MARKERS}]?\s*(\d)\. (\S.*?)[\s│]*")
_MARK = re.compile(rf" +[{MARKERS}] [ ✔]*(?=\S)")
_HINT = re.compile(r"(?i)\b(esc|enter)\b.*\b(cancel|confirm|select|continue|submit|exit|quit)")
_ONCE = re.compile(r"Yes(, proceed)?( \(y\))?")
_FREE_TEXT = "Type something", "Chat about", "None of the above"
_STYLE = re.compile(r"\x1b\[([0-9;:]*)m|\x1b\][^\x1b]*\x1b\\")
_COLOUR = re.compile(r"\b[345]8;(?:5;\d+|2;\d+;\d+;\d+)")
FAINT = "\0"
"""Stands for each character of a hint, in the rows that `without_hints` gives."""


class Menu(NamedTuple):
    """`labels` go with the keys 1, 2 and so on, if `has_keys`. `above` is the rows before them."""

    labels: tuple[str, ...]
    above: tuple[str, ...]
    marked: int
    """The number of the label that Enter would choose."""
    has_keys: bool = True

    def choices(self, names: Sequence[str]) -> dict[str, int]:
        """The number of each. A label may go on with a description after one of these `names`."""
        found: dict[str, int] = {}
        for number, label in enumerate(self.labels, 1):
            own = [name for name in names if f"{label}  ".startswith(f"{name}  ")]
            if own or not label.startswith(_FREE_TEXT):
                found.setdefault(max(own, key=len, default=label), number)
        return found

    def key_to_allow_once(self) -> str | None:
        """Never that of a choice which lasts."""
        once = (number for number, label in enumerate(self.labels, 1) if _ONCE.fullmatch(label))
        return next(map(str, once), None) if self.has_keys else None


def marked_row(rows: Sequence[str]) -> int | None:
    """The lowest row that starts as an input or a chosen item does."""
    marked = [at for at, row in enumerate(rows) if row.lstrip(" │").startswith(tuple(MARKERS))]
    return marked[-1] if marked else None


def menu_in(rows: Sequence[str]) -> Menu | None:
    """An input is marked like a menu and comes last, so only the lowest marker counts."""
    marked = marked_row(rows)
    if marked is None or not _HINT.search(" ".join(rows[marked + 1 :])):
        return None
    if not _ITEM.fullmatch(rows[marked]):
        return _menu_without_keys(rows, marked)
    items = [(at, it[1], it[2]) for at, row in enumerate(rows) if (it := _ITEM.fullmatch(row))]
    first = max((at for at, number, _ in items if number == "1" and at <= marked), default=None)
    if first is None:
        return None
    labels: list[str] = []
    for at, number, label in items:
        if at >= first and int(number) == len(labels) + 1:
            labels.append(label)
    chosen = next(int(number) for at, number, _ in items if at == marked)
    return Menu(tuple(labels), tuple(rows[:first]), chosen)


def _menu_without_keys(rows: Sequence[str], marked: int) -> Menu | None:
    """Its marker is indented, unlike an input's, and its labels stand in one column."""
    if not (start := _MARK.match(rows[marked])):
        return None
    column = start.end()

    def is_item(at: int) -> bool:
        return 0 <= at < len(rows) and len(rows[at]) - len(rows[at].lstrip(" ✔")) == column

    first = next(at for at in itertools.count(marked, -1) if not is_item(at - 1))
    end = next(at for at in itertools.count(marked + 1) if not is_item(at))
    labels = tuple(row[column:].strip() for row in rows[first:end])
    return Menu(labels, tuple(rows[:first]), marked - first + 1, has_keys=False)


def without_hints(styled: str) -> list[str]:
    """The rows of a capture that has its escape sequences, with `FAINT` for all faint text."""
    parts, is_faint = [], False
    for number, part in enumerate(_STYLE.split(styled)):
        if number % 2 == 0:
            parts.append(re.sub(r"[^\s─]", FAINT, part) if is_faint else part)
        elif part is not None:
            for code in _COLOUR.sub("38", part).split(";"):
                is_faint = code == "2" or (is_faint and code not in ("", "0", "22"))
    return [row.rstrip() for row in "".join(parts).splitlines()]


def squeezed(text: str) -> str:
    """Without what wrapping and frames add."""
    return re.sub(r"[\s│]", "", text)


def spells(rows: Sequence[str], text: str) -> bool:
    """Whether `rows` are all of `text`, wrapped, and nothing else.

    Within a row, each run of spaces must be in the text too, and no other. A tab may be dropped.
    """
    rest = text.strip()
    for words in filter(None, map(str.split, rows)):
        pattern = r"\s+".join("\t*".join(map(re.escape, word)) for word in words)
        if not (found := re.match(pattern, rest)):
            return False
        rest = rest[found.end() :].lstrip()
    return not rest


class Bearing(enum.Enum):
    """How a dialog bears on one call."""

    EXACT = enum.auto()
    """It shows all that tells this call from any other."""
    POSSIBLE = enum.auto()
    """Dialogs about this tool show nothing that can be checked."""
    PARTIAL = enum.auto()
    """It may be about this call, but shows only a part of it."""
    NONE = enum.auto()


def proven_call(calls: Sequence[ToolCall], match: Callable[[ToolCall], Bearing]) -> ToolCall | None:
    """The one call that a dialog can be about, if it also shows enough of that."""
    candidates = [(call, found) for call in calls if (found := match(call)) is not Bearing.NONE]
    match candidates:
        case [(call, Bearing.EXACT)]:
            return call
        case [(call, Bearing.POSSIBLE)] if len(calls) == 1:
            return call
    return None
