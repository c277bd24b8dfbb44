"""Reading Codex's dialogs from its screen. This module does no I/O.

A dialog about a command has a question, a reason, and the command after `$ `. The model writes the
reason and the command, and can make them look like anything. So a dialog that seems to have two
questions or two commands proves nothing.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from paneproof._agents.codex.subjects import subject_of
from paneproof._agents.entries import ToolCall
from paneproof._agents.screens import InputStyle, Match, Menu, shows_exactly

_ABOUT_COMMAND = "Would you like to run"
_ABOUT_EDITS = "Would you like to make"
_DESTINATION, _FORM = "Destination: ", "Field 1/1"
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
    if not questions and call.tool.startswith("mcp__"):
        return _match_tool(rows, call)
    if len(questions) != 1:
        return Match.PARTIAL
    rows = rows[questions[0] :]
    if rows[0].startswith(_ABOUT_EDITS):
        if call.tool == "apply_patch":
            return _match_edits(rows, call)
        return Match.PARTIAL if "*** Begin Patch" in str(call.input) else Match.NONE
    if (command := subject_of(call)[0]) is None:
        # A script can run commands as part of its own call. Other tools run no commands.
        return Match.PARTIAL if "input" in call.input or call.tool == "write_stdin" else Match.NONE
    starts = [at for at, row in enumerate(rows) if row.startswith("$ ")]
    if len(starts) != 1 or rows[-1].startswith("[…"):
        return Match.PARTIAL
    return Match.EXACT if shows_exactly(rows[starts[0] :], f"$ {command.strip()}") else Match.NONE


def _match_tool(rows: list[str], call: ToolCall) -> Match:
    """Match an MCP call. A hook may have rewritten it, so the dialog must show all its input."""
    server, _, tool = call.tool.removeprefix("mcp__").partition("__")
    lines = [f'Allow the {server} MCP server to run tool "{tool}"?']
    for name, it in sorted(call.input.items()):
        lines.append(f"{name}: {it if isinstance(it, str) else msgspec.json.encode(it).decode()}")
    start = rows.index(_FORM) + 1 if rows.count(_FORM) == 1 else len(rows)
    return Match.POSSIBLE if shows_exactly(rows[start:], "\n".join(lines)) else Match.PARTIAL


def _match_edits(rows: list[str], call: ToolCall) -> Match:
    """Match a patch. A hook may have rewritten it, so the dialog must name exactly its files."""
    paths = sorted(os.path.normpath(os.path.join(call.cwd or "", it)) for it in subject_of(call)[1])
    start = next((at for at, row in enumerate(rows) if row.startswith(_DESTINATION)), len(rows))
    text = "\n".join(_DESTINATION + path for path in dict.fromkeys(paths))
    return Match.POSSIBLE if paths and shows_exactly(rows[start:], text) else Match.PARTIAL


def has_queue(rows: Sequence[str]) -> bool:
    """Whether the screen shows a queued message."""
    return any(row.startswith("  ↳ ") for row in rows)
