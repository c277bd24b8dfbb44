"""Adding our hook to an agent's settings file, and taking it out again."""

from __future__ import annotations

import codecs
import functools
import json
import math
import os
import shlex
import shutil
import sys
from contextlib import suppress
from typing import Any

from paneproof import _native
from paneproof._hooks.agents import AGENTS
from paneproof._stores import files
from paneproof._values.errors import Refused

_PROGRAM, _MODULE = "paneproof-hook", "_paneproof_entry.hook"
_MODULE_OF_0_2 = "paneproof._hooks.hook"
_NEVER_FAILING = " || true"
_SECONDS = 30
"""The timeout that the agent is told to give the hook. Only a very busy machine reaches it."""


def settings_file(agent: str) -> str:
    """Return the path of the file in which an agent keeps its user's hooks."""
    known = AGENTS[agent]
    moved = os.environ.get(known.variable)
    directory = os.path.join(moved, known.below) if moved else os.path.expanduser(known.directory)
    return os.path.join(directory, known.file)


def install(agent: str, path: str, follower: str) -> bool:
    """Make the file run our hook once for each event. Returns true if the file changed."""
    beside = shutil.which(_PROGRAM, path=os.path.dirname(sys.executable))
    program = [beside] if beside else [sys.executable, "-m", _MODULE]
    command = shlex.join([*program, "--follower", os.path.abspath(os.path.expanduser(follower))])
    command += _NEVER_FAILING * AGENTS[agent].blocks
    entry = {"type": "command", "command": command, "timeout": _SECONDS * AGENTS[agent].second}
    return files.edit(path, lambda content: _edited(content, path, AGENTS[agent].events, entry))


def remove(path: str) -> bool:
    """Remove paneproof's hooks from the file, and no others. Returns true if there were any."""
    path = os.path.expanduser(path)
    return os.path.exists(path) and files.edit(path, lambda content: _edited(content, path, [], {}))


def followers(path: str) -> set[str]:
    """Return the stores that the hooks in a file post to."""
    with files.reporting(path), suppress(FileNotFoundError), open(path, "rb") as file:
        groups = [
            group
            for each in _parse(file.read(), path).get("hooks", {}).values()
            if isinstance(each, list)
            for group in each
        ]
        return {
            follower
            for group in groups
            for entry in _entries(group)
            if (follower := _follower(entry))
        }
    return set()


def _entries(group: Any) -> list[Any]:
    entries = group.get("hooks") if isinstance(group, dict) else None
    return entries if isinstance(entries, list) else []


def _follower(entry: Any) -> str | None:
    """Return the store that an entry posts to, if `install` could have written the entry."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        match shlex.split(entry["command"].removesuffix(_NEVER_FAILING)):
            case [program, "--follower", follower] if os.path.basename(program) == _PROGRAM:
                return follower
            case [_, "-m", module, "--follower", follower] if module in (_MODULE, _MODULE_OF_0_2):
                return follower
    return None


def _refusal(path: str, why: str) -> Refused:
    return Refused(f"{path!r} {why}. The file was not changed.", "ambiguous")


def _is_commented(error: json.JSONDecodeError) -> bool:
    return error.doc.startswith(("//", "/*"), error.pos)


def _parse(content: bytes, path: str) -> dict[str, Any]:
    refusal = functools.partial(_refusal, path)

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise refusal("has a key twice in one object; remove one")
        return found

    def finite(text: str) -> float:
        if not math.isfinite(number := float(text)):
            raise refusal(f"has {text}, which is not a finite number")
        return number

    try:
        text = content.decode("utf-8-sig").rstrip() or "{}"
        settings = json.loads(
            text, object_pairs_hook=without_repeats, parse_float=finite, parse_constant=finite
        )
    except RecursionError as error:
        raise refusal("is nested too deeply") from error
    except UnicodeDecodeError as error:
        raise refusal("is not UTF-8; save it as UTF-8") from error
    except json.JSONDecodeError as error:
        if _is_commented(error) and (plain := _native.without_comments(error.doc)):
            return _parse(plain.encode(), path)
        raise refusal(f"is not JSON, in line {error.lineno}: {error.msg}") from error
    if not (isinstance(settings, dict) and isinstance(settings.get("hooks", {}), dict)):
        raise refusal('is not a JSON object whose "hooks" is an object')
    return settings


def _edited(content: bytes, path: str, events: list[str], entry: dict[str, Any]) -> bytes:
    settings = _parse(content, path)
    hooks = settings.setdefault("hooks", {})
    for event in dict.fromkeys([*hooks, *events]):
        groups = hooks.setdefault(event, [])
        if not isinstance(groups, list):
            if event in events:
                raise _refusal(path, f"has no list under {event!r}")
            continue
        ours = [(group, old) for group in groups for old in _entries(group) if _follower(old)]
        # Update an entry in place, since an agent may remember its trust by the entry's position.
        if event in events and ours:
            ours.pop(0)[1].update(entry)
        elif event in events:
            groups.append({"hooks": [entry]})
        for group, old in ours:
            group["hooks"].remove(old)
            if not group["hooks"]:
                groups.remove(group)
        if ours and not groups:
            del hooks[event]
    before = _parse(content, path)
    if not hooks and before.get("hooks") != {}:
        del settings["hooks"]
    return content if settings == before else _with_settings(content, path, settings)


def _with_settings(content: bytes, path: str, settings: dict[str, Any]) -> bytes:
    """Return the content with these settings, and with as few other changes as possible."""
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    edited = _native.with_value(content.decode("utf-8-sig"), json.dumps(settings))
    if edited is None or _parse(edited.encode(), path) != settings:
        raise _refusal(path, "has a value that cannot be kept as it is written")
    return mark + edited.encode()
