"""Reading an agent's screen, typing into it, and tying a dialog to a tool call.

The core parses the screen. An agent's helper loads this module, so it imports little.
"""

from __future__ import annotations

import enum
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from paneproof import _native
from paneproof._native import Client, InputLock
from paneproof._native import InputStyle as InputStyle

if TYPE_CHECKING:
    from paneproof._agents.entries import ToolCall
    from paneproof._values.errors import OutcomeUnknown
    from paneproof._values.pin import Pin
    from paneproof._values.requests import Typing

_ALLOW_ONCE = "Yes", "Yes (y)", "Yes, proceed", "Yes, proceed (y)"
_ALLOW_TOOL_ONCE = "Allow Run the tool and continue"
"""Codex asks about an MCP tool in a form, whose choices are padded to one width."""
_FREE_TEXT = "Type something", "Chat about", "None of the above"
EMPTYING = 3.0
"""Seconds for the input to become empty, before it counts as somebody's draft."""
_TYPING: Typing = {"expected": (), "witnesses": ()}
"""The caller already knows which program runs in the pane, so typing needs no further checks."""


class Menu(NamedTuple):
    """A menu that is waiting for a key."""

    labels: tuple[str, ...]
    above: tuple[str, ...]
    """The rows of the screen before the first label."""
    marked: int
    """The number of the label that Enter would choose, from 1."""
    has_keys: bool = True
    """Whether the keys 1, 2 and so on select the labels."""

    def choices(self, names: Sequence[str]) -> dict[str, int]:
        """Return the number of each choice, leaving out those that ask for free text.

        A label that is one of `names` followed by a description is listed under that name.
        """
        found: dict[str, int] = {}
        for number, label in enumerate(self.labels, 1):
            own = [name for name in names if f"{label}  ".startswith(f"{name}  ")]
            if own or not label.startswith(_FREE_TEXT):
                found.setdefault(max(own, key=len, default=label), number)
        return found

    def key_to_allow_once(self) -> str | None:
        """Return the key that allows a call once, and never the key of a permanent choice."""
        labels = enumerate((" ".join(it.split()) for it in self.labels), 1)
        once = (number for number, label in labels if label in (*_ALLOW_ONCE, _ALLOW_TOOL_ONCE))
        return next(map(str, once), None) if self.has_keys else None


class Screen(NamedTuple):
    """What an agent's pane shows at one moment."""

    rows: tuple[str, ...]
    menu: Menu | None
    draft: str | None
    """What the input holds, or `None` if no input is on show."""


def read_screen(core: Client, pin: Pin, style: InputStyle) -> Screen:
    """Capture the pane once, and return what it shows."""
    rows, parts, draft = _native.read_screen(core, pin, style)
    menu = None
    if parts is not None:
        labels, first_row, marked, has_keys = parts
        menu = Menu(tuple(labels), tuple(rows[:first_row]), marked, has_keys)
    return Screen(tuple(rows), menu, draft)


def type_text(
    core: Client,
    pin: Pin,
    style: InputStyle,
    text: str,
    seconds: float,
    *,
    in_pieces: bool,
    lock: InputLock,
) -> OutcomeUnknown | None:
    """Wait up to three seconds for an empty input, type `text`, and press Enter once.

    Returns `None` if the screen shows that the text was taken, and returns an `OutcomeUnknown` if
    it may have been. Raises if it was not taken. With `in_pieces`, the text is pasted a line at a
    time. `lock` is the input lock that the caller holds.
    """
    from paneproof._backend.waiting import hub
    from paneproof._values.errors import OutcomeUnknown

    limits = seconds, EMPTYING
    try:
        core.submit(
            hub(), pin, text, _TYPING, timeouts=limits, style=style, in_pieces=in_pieces, lock=lock
        )
    except OutcomeUnknown as error:
        return error
    return None


def press(core: Client, pin: Pin, lock: InputLock, *keys: str) -> None:
    """Press keys under the input lock that the caller holds."""
    core.press(pin, keys, _TYPING, lock=lock)


def squeezed(text: str) -> str:
    """Return `text` without the white space and the frame that a screen may add to it."""
    return re.sub(r"[\s│]", "", text)


def shows_exactly(rows: Sequence[str], text: str) -> bool:
    """Whether `rows` are all of `text`, wrapped, and nothing else.

    Within a row, the runs of spaces must be at the same places as in the text, but their lengths
    may differ. The screen may drop a tab.
    """
    rest = text.strip()
    for words in filter(None, map(str.split, rows)):
        pattern = r"\s+".join("\t*".join(map(re.escape, word)) for word in words)
        if not (found := re.match(pattern, rest)):
            return False
        rest = rest[found.end() :].lstrip()
    return not rest


class Match(enum.Enum):
    """How well a dialog matches one tool call."""

    EXACT = enum.auto()
    """The dialog shows enough to tell this call from any other."""
    POSSIBLE = enum.auto()
    """Dialogs about this tool show nothing that can be checked."""
    PARTIAL = enum.auto()
    """The dialog may be about this call, but shows only a part of it."""
    NONE = enum.auto()


def proven_call(calls: Sequence[ToolCall], match: Callable[[ToolCall], Match]) -> ToolCall | None:
    """Return the one call that a dialog can be about, if the dialog also shows enough of it."""
    candidates = [(call, found) for call in calls if (found := match(call)) is not Match.NONE]
    match candidates:
        case [(call, Match.EXACT)]:
            return call
        case [(call, Match.POSSIBLE)] if len(calls) == 1:
            return call
    return None
