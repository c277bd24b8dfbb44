"""Finding the user's own hooks, as far as they can be seen from outside Claude Code."""

from __future__ import annotations

import functools
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from paneproof._agents.claude import options
from paneproof._agents.helper import directories
from paneproof._native import SystemProcess

_MANAGED = Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode")
DIALOG_CLOSE_DELAY = 0.5
"""Seconds for which a dialog may stay on show after a hook has answered it."""
_LEAD = 2.0
"""Seconds by which a hook may start before or after Claude Code reports its dialog."""
_FRONT_MATTER = re.compile(rb"\A\W*?---\s*\n(.*?)\n---", re.DOTALL)
_HOOK_TYPE = re.compile(rb"""\btype["']?\s*:\s*["']?(\w+)""")
_DEFINITIONS = "skills/*/SKILL.md", "agents/**/*.md", "commands/**/*.md"
"""The files of skills, subagents and commands, whose front matter can have hooks."""


class _Hook(msgspec.Struct):
    type: str = "command"


class _Group(msgspec.Struct):
    matcher: str = ""
    hooks: list[_Hook] = []


class _Settings(msgspec.Struct):
    hooks: dict[str, list[_Group]] = {}
    modules: list[object] = []


def tools_with(event: str, process: SystemProcess, home: Path) -> tuple[str, ...]:
    """Return patterns for the tools that have a hook for this event. They may match more."""
    return tuple(it.matcher for it in _groups_for(event, process, home))


def vetoable(process: SystemProcess, home: Path) -> tuple[str, ...]:
    """Return patterns for the tools whose permission is decided by a hook with no process.

    Such a hook calls a URL, a model or an MCP server, so nothing shows when it has finished.
    """
    groups = _groups_for("PermissionRequest", process, home)
    return tuple(it.matcher for it in groups if any(hook.type != "command" for hook in it.hooks))


def is_judging(process: SystemProcess, home: Path, since: float) -> bool:
    """Whether a hook may yet answer the dialog that opened at `since`."""

    def is_hook(child: SystemProcess) -> bool:
        # An MCP server has this environment variable too, but is not a session leader.
        with suppress(OSError):
            is_marked = child.variable("CLAUDE_PROJECT_DIR") and os.getsid(child.pid) == child.pid
            return bool(is_marked) and child.started_at() >= since - _LEAD
        return False

    may_run = time.time() < since + _LEAD or any(map(is_hook, process.children()))
    return may_run and bool(tools_with("PermissionRequest", process, home))


def _groups_for(event: str, process: SystemProcess, home: Path) -> Iterator[_Group]:
    """Yield the hooks for an event. An unreadable setting counts as a hook for every tool."""
    directory, command = process.working_directory() or Path("/"), options.parse(process.argv())
    plugins = [*home.glob("plugins/cache/*/*/*")]
    for given in command.values_of("--plugin-dir"):
        if not directories.named_in([given]):
            plugins += [directory / given, *(directory / given).glob("*")]
    added = (directory / it for it in command.values_of("--add-dir"))
    places = [home, *(it / ".claude" for it in (directory, *directory.parents, *added, *_MANAGED))]
    for text in _settings_in(places, plugins, directory, command.values_of("--settings")):
        try:
            settings = msgspec.json.decode(text, type=_Settings)
            for group in settings.hooks.get(event, []):
                pattern = "" if group.matcher == "*" else re.compile(group.matcher).pattern
                yield _Group(pattern, group.hooks)
            yield from [_Group()] if settings.modules else []
        except (msgspec.DecodeError, re.error):
            yield _Group()
    # Other definitions are YAML, or hold hooks at any depth, so they are only searched.
    files = [file for it in places + plugins for name in _DEFINITIONS for file in it.glob(name)]
    files += [it / ".claude-plugin/plugin.json" for it in plugins]
    for text in [*map(os.fsencode, command.values_of("--agents")), *map(_heading_of, files)]:
        if rest := text.partition(event.encode())[2]:
            yield _Group("", [_Hook(it.decode()) for it in _HOOK_TYPE.findall(rest)])


def _settings_in(
    places: list[Path], plugins: list[Path], directory: Path, given: list[str]
) -> Iterator[bytes]:
    """Yield the JSON of each source of settings. `given` has the values of `--settings`."""
    files = [it / name for it in places for name in ("settings.json", "settings.local.json")]
    files += [it / "hooks/hooks.json" for it in plugins]
    for place in _MANAGED:
        files += [place / "managed-settings.json", *place.glob("managed-settings.d/*.json")]
    for value in given:
        if value.lstrip().startswith("{"):
            yield os.fsencode(value)
        else:
            files.append(directory / value)
    for file in files:
        with suppress(OSError):
            yield file.read_bytes()


def _heading_of(file: Path) -> bytes:
    """Return a Markdown file's front matter, or all of another file."""
    try:
        return _heading_as_of(file, file.stat().st_ctime_ns)
    except OSError:
        return b""


@functools.lru_cache(4096)
def _heading_as_of(file: Path, _changed_at: int) -> bytes:
    text = file.read_bytes()
    if file.suffix != ".md":
        return text
    return found[1] if (found := _FRONT_MATTER.match(text)) else b""
