"""Codex's screen. Pure.

A prompt about a command is a question, a reason, and the command behind `$ `. The model writes the
last two, and can make them look like anything. So a dialog with two questions or two commands
proves nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from paneproof._agents.entries import ToolCall
from paneproof._agents.menus import FAINT, Bearing, Menu, spells

_ABOUT_COMMAND = "Would you like to run"
_ABOUT_EDITS = "Would you like to make"


def match(menu: Menu, call: ToolCall, _: Path | None) -> Bearing:
    """How a dialog bears on a call."""
    if not menu.key_to_allow_once():
        return Bearing.POSSIBLE if "cmd" not in call.input else Bearing.NONE
    rows = [row.strip() for row in menu.above if row.strip()]
    questions = [
        at for at, row in enumerate(rows) if row.startswith((_ABOUT_COMMAND, _ABOUT_EDITS))
    ]
    command = call.input.get("cmd", call.input.get("command"))
    is_patch = any("*** Begin Patch" in str(value) for value in call.input.values())
    if len(questions) != 1:
        return Bearing.PARTIAL if isinstance(command, str) else Bearing.POSSIBLE
    rows = rows[questions[0] :]
    if rows[0].startswith(_ABOUT_EDITS):
        return Bearing.POSSIBLE if is_patch else Bearing.NONE
    if not isinstance(command, str):
        # A script runs its commands under its own call. Any other tool runs none.
        return Bearing.POSSIBLE if "input" in call.input else Bearing.NONE
    starts = [at for at, row in enumerate(rows) if row.startswith("$ ")]
    if len(starts) != 1 or rows[-1].startswith("[…"):
        return Bearing.PARTIAL
    return Bearing.EXACT if spells(rows[starts[0] :], f"$ {command.strip()}") else Bearing.NONE


def draft_in(rows: Sequence[str]) -> str | None:
    """The input is the lowest row with its marker, and shows a hint whenever it is empty."""
    if any("Waiting for startup" in row for row in rows):
        return None
    first = max((at for at, row in enumerate(rows) if row.startswith(("›", "!"))), default=None)
    if first is None:
        return None
    if rows[first].startswith(f"› {FAINT}"):
        return ""
    return "\n".join(rows[first:]).removeprefix("› ").partition("\n\n")[0] or "\n"


def has_queue(rows: Sequence[str]) -> bool:
    """Whether a message waits for its turn."""
    return any(row.startswith("  ↳ ") for row in rows)
