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
from paneproof._agents.menus import FAINT, Bearing, Menu, spells, squeezed

FILE_TOOLS = {"Write": "file_path", "Edit": "file_path", "NotebookEdit": "notebook_path"}
_FILE_QUESTION = re.compile(
    r"Doyouwantto(?:create|overwrite|makethiseditto|\w+?thiscell(?:into|from))(.*)\?"
)
_HINT = re.compile(rf'.?{FAINT}[\s{FAINT}]*|Try ".*"')
"""The cursor may stand on a hint's first letter. Without colours, only its words tell it."""


def _rules(rows: Sequence[str], letter: str) -> list[int]:
    return [at for at, row in enumerate(rows) if row.startswith(letter * 3)]


def match(menu: Menu, call: ToolCall, folder: Path | None) -> Bearing:
    """How a dialog bears on a call."""
    if not menu.key_to_allow_once():
        is_asking = "questions" in call.input or call.tool.endswith("PlanMode")
        return Bearing.POSSIBLE if is_asking else Bearing.NONE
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
        return Bearing.NONE
    if call.tool == "Bash" and isinstance(command, str):
        if subject is None:
            return Bearing.PARTIAL
        if all(row.startswith(" │") for row in subject):
            subject = tuple(row.removeprefix(" │") for row in subject)
        return Bearing.EXACT if spells(subject, command) else Bearing.NONE
    if call.tool == "WebFetch" and subject is not None:
        is_shown = spells(subject, f"url: {url} prompt: {call.input.get('prompt')}")
        return Bearing.EXACT if is_shown else _unless(is_about_command)
    return _unless(is_about_command)


def _unless(is_about_another_tool: bool) -> Bearing:
    return Bearing.NONE if is_about_another_tool else Bearing.POSSIBLE


def _match_file(
    path: str, name: str, heading: Sequence[str] | None, folder: Path | None
) -> Bearing:
    """The question names the file. The heading has its path, unless that has scrolled away."""
    if squeezed(os.path.basename(path)) != name:
        return Bearing.NONE
    if heading is None or folder is None:
        return Bearing.EXACT
    shown = squeezed("".join(heading[1:]))
    paths = path, os.path.relpath(folder / path, folder)
    return Bearing.EXACT if shown in map(squeezed, paths) else Bearing.POSSIBLE


def draft_in(rows: Sequence[str]) -> str | None:
    """The input stands between the two lowest rules."""
    rules = _rules(rows, "─")
    if len(rules) < 2 or not (typed := rows[rules[-2] + 1 : rules[-1]]):
        return None
    if typed[0].startswith("!"):
        return "\n".join(typed)
    if not typed[0].startswith(("❯", FAINT)):
        return None
    text = "\n".join([typed[0][2:], *typed[1:]])
    return "" if _HINT.fullmatch(text) else text


def has_queue(rows: Sequence[str]) -> bool:
    """Whether a message waits for its turn."""
    return any(row.strip().startswith("⎿") and row.split()[1:3] == ["Queued", "·"] for row in rows)
