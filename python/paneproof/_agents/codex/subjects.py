"""The command that one of Codex's calls would run, and the paths that it could write to."""

from __future__ import annotations

import re
from collections.abc import Iterator

from paneproof._agents.entries import ToolCall

SHELLS = "exec_command", "shell", "shell_command"
TOOLS = *SHELLS, "apply_patch", "request_permissions", "write_stdin"
"""Codex's built-in tools whose calls have a command or paths."""
_PATCHED = re.compile(r"(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*)")
_RIGHTS = "permissions", "additionalPermissions", "additional_permissions"


def subject_of(call: ToolCall) -> tuple[str | None, tuple[str, ...]]:
    """Return a call's shell command, and each path that it would open to writes."""
    if call.tool not in TOOLS:
        return None, ()
    given = call.input
    command = given.get("cmd", given.get("command")) if call.tool in SHELLS else None
    paths = [path for name in _RIGHTS for path in _writable(given.get(name))]
    if call.tool == "apply_patch":
        if isinstance(changes := given.get("changes"), list):
            paths += [path for it in changes for path in (it["path"], it["kind"].get("move_path"))]
        else:
            paths += map(str.strip, _PATCHED.findall(str(given.get("input"))))
        paths.append(given.get("grantRoot"))
    named = tuple(it for it in paths if isinstance(it, str))
    return command if isinstance(command, str) else None, named


def _writable(rights: object) -> Iterator[object]:
    """Yield the paths that `rights` make writable. A pattern or a special place counts as `/`."""
    match rights:
        case {"fileSystem": dict(files)} | {"file_system": dict(files)}:
            yield from files["write"] if isinstance(files.get("write"), list) else ()
            for entry in files["entries"] if isinstance(files.get("entries"), list) else ():
                match entry:
                    case {"access": "read" | "deny"}:
                        pass
                    case {"path": {"type": "path", "path": str(path)}}:
                        yield path
                    case _:
                        yield "/"
