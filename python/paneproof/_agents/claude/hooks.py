"""The user's own hooks, as far as they can be seen from outside Claude Code."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from paneproof._agents.claude import options
from paneproof._agents.helper import folder as folders
from paneproof._native import SystemProcess

_MANAGED = Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode")
HEEDING = 0.5
"""Seconds for which a dialog may stay on show after a hook has answered it."""
_LEAD = 2.0
"""Seconds by which the start of a hook may come before the word that its dialog is on show."""


class _Group(msgspec.Struct):
    matcher: str = ""


class _Settings(msgspec.Struct):
    hooks: dict[str, list[_Group]] = {}
    modules: list[object] = []


def tools_with(event: str, process: SystemProcess, home: Path) -> tuple[str, ...]:
    """Return patterns that find at least each tool which has a hook for this event."""
    patterns = []
    for text in _settings_of(process, home):
        try:
            settings = msgspec.json.decode(text, type=_Settings)
            patterns += [re.compile(it.matcher).pattern for it in settings.hooks.get(event, [])]
            patterns += [""] if settings.modules else []
        except (msgspec.DecodeError, re.error):
            patterns.append("")
    return tuple(patterns)


def is_judging(process: SystemProcess, home: Path, since: float) -> bool:
    """Whether a hook may yet answer the dialog that has been on show since then."""

    def is_hook(child: SystemProcess) -> bool:
        # An MCP server has that variable too, but no session of its own.
        with suppress(OSError):
            is_marked = child.variable("CLAUDE_PROJECT_DIR") and os.getsid(child.pid) == child.pid
            return bool(is_marked) and child.started_at() >= since - _LEAD
        return False

    has_child = any(map(is_hook, process.children()))
    return has_child and bool(tools_with("PermissionRequest", process, home))


def _settings_of(process: SystemProcess, home: Path) -> Iterator[bytes]:
    folder, command = process.folder() or Path("/"), options.parse(process.argv())
    files = [home / "settings.json", *home.glob("plugins/cache/*/*/*/hooks/hooks.json")]
    for place in folder, *folder.parents:
        files += [place / ".claude/settings.json", place / ".claude/settings.local.json"]
    for place in _MANAGED:
        files += [place / "managed-settings.json", *place.glob("managed-settings.d/*.json")]
    for given in command.values_of("--plugin-dir"):
        if not folders.named_in([given]):
            place = folder / given
            files += [place / "hooks/hooks.json", *place.glob("*/hooks/hooks.json")]
    for given in command.values_of("--settings"):
        if given.lstrip().startswith("{"):
            yield os.fsencode(given)
        else:
            files.append(folder / given)
    for file in files:
        with suppress(OSError):
            yield file.read_bytes()
