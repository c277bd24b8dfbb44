"""The dialog on an agent's screen, which says what a key would choose. Pure."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from paneproof._agents.record import MISREAD, Call
from paneproof._values.agent import Request

MARKERS = "❯›"
_ITEM = re.compile(rf"[\s│]*[{MARKERS}]?\s*(\d)\. (\S.*?)[\s│]*")
_HINT = re.compile(r"(?i)\b(esc|enter)\b.*\b(cancel|confirm|select|continue|submit|exit|quit)")
_ONCE = re.compile(r"Yes(, proceed)?( \(y\))?")
_FREE_TEXT = "Type something", "Chat about", "None of the above"
_SUBJECTS = "command", "cmd", "url", "file_path"
"""The inputs of a tool that a dialog shows."""


class Menu(NamedTuple):
    """`labels` go with the keys 1, 2 and so on. `above` is all before them, with no spaces."""

    labels: tuple[str, ...]
    above: str
    marked: int
    """The number of the label that Enter would choose."""

    def choices(self, given: Mapping[str, Any] | None) -> dict[str, int]:
        """The number of each. A label may go on with a description, which a call's input tells."""
        names: list[str] = []
        with suppress(*MISREAD):
            asked = (given or {})["questions"]
            names = [f"{option['label']}" for each in asked for option in each["options"]]
        found: dict[str, int] = {}
        for number, label in enumerate(self.labels, 1):
            own = [name for name in names if f"{label}  ".startswith(f"{name}  ")]
            if own or not label.startswith(_FREE_TEXT):
                found.setdefault(max(own, key=len, default=label), number)
        return found

    def key_to_allow_once(self) -> str | None:
        """Never that of a choice which lasts."""
        once = (number for number, label in enumerate(self.labels, 1) if _ONCE.fullmatch(label))
        return next(map(str, once), None)


def _marked_row(rows: Sequence[str]) -> int | None:
    marked = [at for at, row in enumerate(rows) if row.lstrip(" │").startswith(tuple(MARKERS))]
    return marked[-1] if marked else None


def draft_in(screen: str) -> str | None:
    """What the first row of the input shows, which may be a hint. `None` if there is no input."""
    rows = screen.splitlines()
    at = _marked_row(rows)
    return None if at is None or menu_in(screen) else rows[at].lstrip(" │")[1:].strip()


def menu_in(screen: str) -> Menu | None:
    """An input is marked like a menu and comes last, so only the lowest marker counts."""
    rows = screen.splitlines()
    marked = _marked_row(rows)
    if marked is None or not _ITEM.fullmatch(rows[marked]):
        return None
    items = [(at, it[1], it[2]) for at, row in enumerate(rows) if (it := _ITEM.fullmatch(row))]
    first = max((at for at, number, _ in items if number == "1" and at <= marked), default=None)
    if first is None or not any(map(_HINT.search, rows[marked + 1 :])):
        return None
    labels: list[str] = []
    for at, number, label in items:
        if at >= first and int(number) == len(labels) + 1:
            labels.append(label)
    chosen = next(int(number) for at, number, _ in items if at == marked)
    return Menu(tuple(labels), _squeezed("".join(rows[:first])), chosen)


def _squeezed(text: str) -> str:
    return re.sub(r"[\s│]", "", text)


def _subject(call: Call) -> str:
    name = next((it for it in _SUBJECTS if isinstance(call.input.get(it), str)), None)
    text = call.input[name] if name else ""
    return _squeezed(os.path.basename(text) if name == "file_path" else text)[-60:]


def call_shown(menu: Menu, calls: Sequence[Call]) -> Call | None:
    """The waiting call whose subject stands lowest above the menu, or the only one."""

    def place(call: Call) -> tuple[int, int]:
        at = menu.above.rfind(subject := _subject(call)) if _subject(call) else -1
        return (-1, 0) if at < 0 else (at + len(subject), len(subject))

    best = max(calls, key=place, default=None)
    return (
        best if best and (place(best)[0] >= 0 or (len(calls) == 1 and not _subject(best))) else None
    )


def request_of(
    kind: Literal["permission", "question", "dialog"], menu: Menu | None, call: Call | None, at: str
) -> Request:
    """`at` differs between two requests that no call tells apart."""
    labels = tuple(menu.choices(call and call.input)) if menu else ()
    # One call can ask several questions, and only the text above the choices tells which.
    shown = menu.above[-80:] if menu and (call is None or kind == "question") else ""
    id = hashlib.sha256(ascii((call.id if call else at, labels, shown)).encode()).hexdigest()[:16]
    return Request(kind, call and call.tool, call and call.input, labels, id)
