"""Reading Claude Code's dialogs from its screen. This module does no I/O.

A permission dialog has a horizontal rule, a title, perhaps a description, the subject between two
dashed rules, and a question. All text from the model is indented, so the model cannot forge a rule.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from paneproof._agents.entries import ToolCall
from paneproof._agents.screens import InputStyle, Match, Menu, shows_exactly, squeezed

FILE_TOOLS = {"Write": "file_path", "Edit": "file_path", "NotebookEdit": "notebook_path"}
_FILE_QUESTION = re.compile(
    r"Doyouwantto(?:create|overwrite|makethiseditto|\w+?thiscell(?:into|from))(.*)\?"
)
_LINE = re.compile(r" *\d+ ([-+ ]?)| +([-+]?)")
INPUT_STYLE = InputStyle(marker="❯", mode_markers="!", rule="─", hints=[('Try "', '"')])


def _rules(rows: Sequence[str], letter: str) -> list[int]:
    return [at for at, row in enumerate(rows) if row.startswith(letter * 3)]


def match(menu: Menu, call: ToolCall, directory: Path | None) -> Match:
    """Return how well a dialog matches a call.

    If a hook may have rewritten the call, the dialog must show all of the call.
    """
    found = _match(menu, call, directory)
    is_unproven = found is Match.POSSIBLE and call.may_differ and menu.key_to_allow_once()
    return Match.PARTIAL if is_unproven else found


def _match(menu: Menu, call: ToolCall, directory: Path | None) -> Match:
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
        if not file:
            return _unless(is_about_command)
        if squeezed(os.path.basename(path)) != file[1]:
            return Match.NONE
        # The heading has the file's path, unless that has scrolled away.
        if heading is None:
            return Match.PARTIAL if call.may_differ else Match.EXACT
        is_shown = _names(heading, path, call, directory)
        if is_shown and call.may_differ:
            is_shown = _shows_change(subject or (), call, heading[0].strip() == "Create file")
        return Match.EXACT if is_shown else Match.PARTIAL
    if file:
        return Match.NONE
    if call.tool == "Bash" and isinstance(command, str):
        if subject is None:
            return Match.PARTIAL
        if all(row.startswith(" │") for row in subject):
            subject = tuple(row.removeprefix(" │") for row in subject)
        return Match.EXACT if shows_exactly(subject, command) else Match.NONE
    if call.tool == "WebFetch" and subject is not None:
        is_shown = shows_exactly(subject, f"url: {url} prompt: {call.input.get('prompt')}")
        return Match.EXACT if is_shown else _unless(is_about_command)
    return _unless(is_about_command)


def _unless(is_about_another_tool: bool) -> Match:
    return Match.NONE if is_about_another_tool else Match.POSSIBLE


def _names(heading: Sequence[str], path: str, call: ToolCall, directory: Path | None) -> bool:
    """Whether a heading shows this path, either whole or relative to the agent's directory."""
    own = call.cwd or call.made_in
    bases = [own] if own else []
    # A subagent may have its own worktree, which the dialog does not take into account.
    if directory and (not own or "/.claude/worktrees/" in own):
        bases.append(str(directory))
    paths = [path, *(os.path.relpath(os.path.join(base, path), base) for base in bases)]
    rows = itertools.takewhile(lambda row: not row.startswith(" This will modify "), heading[1:])
    return squeezed("".join(rows)) in map(squeezed, paths)


def _shows_change(rows: Sequence[str], call: ToolCall, is_new: bool) -> bool:
    """Whether numbered lines show what a call would write, apart from white space."""
    before = after = ""
    for row in rows:
        if line := _LINE.match(row):
            sign = "" if is_new else line[1] or line[2] or ""
            text = squeezed(row[line.end() - len(line[1] or line[2] or "") + len(sign) :])
            before, after = before + text * (sign != "+"), after + text * (sign != "-")
    if call.tool == "Write":
        return after == squeezed(str(call.input.get("content")))
    old, new = (squeezed(str(call.input.get(it))) for it in ("old_string", "new_string"))
    return call.tool == "Edit" and old in before and before.replace(old, new) == after


def is_suspended(rows: Sequence[str]) -> bool:
    """Whether Claude Code is suspended after a Ctrl-Z, and no shell has taken its place."""
    return squeezed("".join(rows)).endswith("Run`fg`tobringitback·ctrl+_toundotyping")


def has_queue(rows: Sequence[str]) -> bool:
    """Whether the screen shows a queued message."""
    return any(row.strip().startswith("⎿") and row.split()[1:3] == ["Queued", "·"] for row in rows)
