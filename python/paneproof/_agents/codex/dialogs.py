"""Codex's screen. Pure.

A prompt about a command is a question, a reason, and the command behind `$ `. The model writes the
last two, and can make them look like anything. So a dialog with two questions or two commands
proves nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from paneproof._agents.entries import ToolCall
from paneproof._agents.screens import InputStyle, Match, Menu, spells

_ABOUT_COMMAND = "Would you like to run"
_ABOUT_EDITS = "Would you like to make"
INPUT_STYLE = InputStyle(
    marker="›", mode_markers="!", always_hints=True, startup_notices=["Waiting for startup"]
)


def match(menu: Menu, call: ToolCall, _: Path | None) -> Match:
    """Return how well a dialog matches a call."""
    if not menu.key_to_allow_once():
        return Match.POSSIBLE if "cmd" not in call.input else Match.NONE
    rows = [row.strip() for row in menu.above if row.strip()]
    questions = [
        at for at, row in enumerate(rows) if row.startswith((_ABOUT_COMMAND, _ABOUT_EDITS))
    ]
    command = call.input.get("cmd", call.input.get("command"))
    is_patch = any("*** Begin Patch" in str(value) for value in call.input.values())
    if len(questions) != 1:
        return Match.PARTIAL if isinstance(command, str) else Match.POSSIBLE
    rows = rows[questions[0] :]
    if rows[0].startswith(_ABOUT_EDITS):
        return Match.POSSIBLE if is_patch else Match.NONE
    if not isinstance(command, str):
        # A script runs its commands under its own call. Any other tool runs none.
        return Match.POSSIBLE if "input" in call.input else Match.NONE
    starts = [at for at, row in enumerate(rows) if row.startswith("$ ")]
    if len(starts) != 1 or rows[-1].startswith("[…"):
        return Match.PARTIAL
    return Match.EXACT if spells(rows[starts[0] :], f"$ {command.strip()}") else Match.NONE


def has_queue(rows: Sequence[str]) -> bool:
    """Whether a message waits for its turn."""
    return any(row.startswith("  ↳ ") for row in rows)
