"""Claude Code's screen. Pure.

A permission prompt is a rule, a title, perhaps a description, the subject between two dashed rules,
and a question. All that the model wrote is indented, so it cannot forge a rule.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from paneproof._agents.entries import ToolCall
from paneproof._agents.screens import InputStyle, Match, Menu, spells, squeezed

FILE_TOOLS = {"Write": "file_path", "Edit": "file_path", "NotebookEdit": "notebook_path"}
_FILE_QUESTION = re.compile(
    r"Doyouwantto(?:create|overwrite|makethiseditto|\w+?thiscell(?:into|from))(.*)\?"
)
INPUT_STYLE = InputStyle(marker="❯", mode_markers="!", rule="─", hints=[('Try "', '"')])


def _rules(rows: Sequence[str], letter: str) -> list[int]:
    return [at for at, row in enumerate(rows) if row.startswith(letter * 3)]


def match(menu: Menu, call: ToolCall, folder: Path | None) -> Match:
    """Return how well a dialog matches a call."""
    if not menu.key_to_allow_once():
        is_asking = "questions" in call.input or call.tool.endswith("PlanMode")
        return Match.POSSIBLE if is_asking else Match.NONE
    top = max(_rules(menu.above, "─"), default=-1)
    rows = menu.above[top + 1 :]
    dashes = _rules(rows, "╌")
    heading = rows[: dashes[0]] if top >= 0 and dashes else None
    subject = rows[dashes[-2] + 1 : dashes[-1]] if len(dashes) > 1 else None
    file = _FILE_QUESTION.fullmatch(squeezed("".join(rows[dashes[-1] + 1 :]))) if dashes else None
    is_about_command = "".join(heading or ()).startswith(" Bash command")

    command, url = call.input.get("command"), call.input.get("url")
    if isinstance(path := call.input.get(FILE_TOOLS.get(call.tool, "")), str):
        return _match_file(path, file[1], heading, folder) if file else _unless(is_about_command)
    if file:
        return Match.NONE
    if call.tool == "Bash" and isinstance(command, str):
        if subject is None:
            return Match.PARTIAL
        if all(row.startswith(" │") for row in subject):
            subject = tuple(row.removeprefix(" │") for row in subject)
        return Match.EXACT if spells(subject, command) else Match.NONE
    if call.tool == "WebFetch" and subject is not None:
        is_shown = spells(subject, f"url: {url} prompt: {call.input.get('prompt')}")
        return Match.EXACT if is_shown else _unless(is_about_command)
    return _unless(is_about_command)


def _unless(is_about_another_tool: bool) -> Match:
    return Match.NONE if is_about_another_tool else Match.POSSIBLE


def _match_file(path: str, name: str, heading: Sequence[str] | None, folder: Path | None) -> Match:
    """The question names the file. The heading has its path, unless that has scrolled away."""
    if squeezed(os.path.basename(path)) != name:
        return Match.NONE
    if heading is None or folder is None:
        return Match.EXACT
    shown = squeezed("".join(heading[1:]))
    paths = path, os.path.relpath(folder / path, folder)
    return Match.EXACT if shown in map(squeezed, paths) else Match.POSSIBLE


def has_queue(rows: Sequence[str]) -> bool:
    """Whether a message waits for its turn."""
    return any(row.strip().startswith("⎿") and row.split()[1:3] == ["Queued", "·"] for row in rows)
