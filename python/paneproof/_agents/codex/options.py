"""Codex's command line, and how it keeps its meaning when its interface and app-server run apart.

Under `--remote` the interface refuses more folders, and on a resume all that is about permissions.
Those options are withheld from it, and the relay adds them to each request for a conversation.
"""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from paneproof._agents.kind import NoChannel

PROGRAMS = "codex", "codex.js"
_YOLO = "--dangerously-bypass-approvals-and-sandbox"
_TRUST_HOOKS = "--dangerously-bypass-hook-trust"
_UNREVIEWED = re.compile(rb'"trustStatus":"(?:untrusted|modified)"')
_LONG = {"-c": "--config", "-m": "--model", "-s": "--sandbox", "-a": "--ask-for-approval"}
_LONG |= {"-C": "--cd", "-i": "--image", "-p": "--profile", "-h": "--help", "-V": "--version"}
_LONG |= {"--yolo": _YOLO, "--not-so-yolo": "--approve-for-me"}
_FOR_BOTH = "--config", "--enable", "--disable", "--strict-config"
_PERMISSIONS: dict[str, dict[str, str | None]] = {
    "--sandbox": {"sandbox_mode": None},
    "--ask-for-approval": {"approval_policy": None},
    _YOLO: {"sandbox_mode": "danger-full-access", "approval_policy": "never"},
    "--approve-for-me": {
        "sandbox_mode": "workspace-write",
        "approval_policy": "on-request",
        "approvals_reviewer": "auto_review",
    },
}
"""The settings that each option stands for. `None` is the option's own value."""
_PICKING = "--last", "--all", "--include-non-interactive"
WITH_CHANNEL = {*_FOR_BOTH, *_PERMISSIONS, *_PICKING, "--profile", "--add-dir", "--model", "--cd"}
WITH_CHANNEL |= {"--image", "--search", "--no-alt-screen", "--no-daemon"}
WITH_CHANNEL |= {_TRUST_HOOKS}
WITHOUT_CHANNEL = {
    **dict.fromkeys(["--remote", "--remote-auth-token-env"], "names another app-server"),
    **dict.fromkeys(["--oss", "--local-provider", "--worktree"], "needs Codex in one process"),
    **dict.fromkeys(["--help", "--version"], "opens no conversation"),
}
_WITH_VALUE = {"--config", "--enable", "--disable", "--model", "--sandbox", "--ask-for-approval"}
_WITH_VALUE |= {"--cd", "--image", "--profile", "--add-dir", "--local-provider", "--remote"}
_WITH_VALUE |= {"--remote-auth-token-env"}
RESUMING = "resume", "fork"
OTHER_COMMANDS = {"agents", "exec", "e", "review", "login", "logout", "mcp", "plugin", "app"}
OTHER_COMMANDS |= {"app-server", "remote-control", "completion", "update", "doctor", "sandbox"}
OTHER_COMMANDS |= {"debug", "apply", "a", "queue", "archive", "delete", "migrate-rollouts", "help"}
OTHER_COMMANDS |= {"migrate-nfs-db", "unarchive", "cloud", "exec-server", "features", "mcp-server"}
_PARAMETERS = {"sandbox_mode": "sandbox", "approval_policy": "approvalPolicy"}
_PARAMETERS |= {"approvals_reviewer": "approvalsReviewer", "default_permissions": "permissions"}
"""The settings about permissions that have a place of their own in a request."""
_ABOUT_PERMISSIONS = *_PARAMETERS, "permissions", "network", "sandbox_workspace_write"
_OF_PROVIDER = "name", "base_url", "wire_api", "env_key", "requires_openai_auth"


class Part(NamedTuple):
    """An option by its long name, or else a `command`, a `session`, a `prompt` or `--`."""

    name: str
    value: str
    words: list[str]


def _parts(arguments: Sequence[str]) -> list[Part]:
    words, parts, is_plain = list(arguments), list[Part](), False
    while words:
        taken = [word := words.pop(0)]
        seen = _names(parts)
        if word == "--" and not is_plain:
            name, value, is_plain = word, "", True
        elif word.startswith("-") and word != "-" and not is_plain:
            name, sign, value = word.partition("=") if word[1] == "-" else (word[:2], "", word[2:])
            name, value = _LONG.get(name, name), value if sign else value.removeprefix("=")
            if name in _WITH_VALUE and not (value or sign) and words:
                taken.append(value := words.pop(0))
                while name == "--image" and words and not words[0].startswith("-"):
                    taken.append(words.pop(0))
        elif word in (*RESUMING, *OTHER_COMMANDS) and not seen & {"command", "--"}:
            name, value = "command", word
        else:
            name, value = "prompt", word
        parts.append(Part(name, value, taken))
    names = [it.name for it in parts]
    # With `--last`, a lone word is the prompt.
    if "command" in names and names.count("prompt") > ("--last" in names):
        at = names.index("prompt")
        parts[at] = parts[at]._replace(name="session")
    return parts


def _split(command: Sequence[str]) -> tuple[list[str], list[Part], bool]:
    """Return the words that run Codex, its arguments, and whether those are surely its own."""
    names = [os.path.basename(word).partition("@")[0] for word in command]
    named = [at for at, name in enumerate(names) if name in PROGRAMS and "=" not in command[at]]
    # A wrapper's last argument may be a folder of that name.
    at = next((at for at in named if at + 1 not in named), None)
    return [*command[: (at or 0) + 1]], _parts(command[(at or 0) + 1 :]), at is not None


def has_interface(command: Sequence[str]) -> bool:
    """Whether a command opens a conversation, unlike `codex exec`."""
    return not any(
        it.name in ("--help", "--version") or (it.name == "command" and it.value not in RESUMING)
        for it in _split(command)[1]
    )


def has_prompt(command: Sequence[str]) -> bool:
    """Whether the process with this command begins a turn by itself."""
    parts = _parts(command[1:])
    return any(it.name in ("prompt", "--image") and it.value for it in parts)


def require_channel(command: Sequence[str]) -> None:
    """Raise `NoChannel` if one would change a command's meaning. A wrapper may have any option."""
    _, parts, is_own = _split(command)
    _require_channel([it for it in parts if is_own or it.name in WITHOUT_CHANNEL])


def _require_channel(parts: list[Part]) -> None:
    for name, value, _ in parts:
        if name == "command" and value not in RESUMING:
            raise NoChannel(f"its command {value} opens no conversation")
        if name.startswith("-") and name not in (*WITH_CHANNEL, "--"):
            raise NoChannel(f"its option {name} {WITHOUT_CHANNEL.get(name, 'is not known')}")


def _joined(
    head: list[str], parts: list[Part], is_own: bool, ours: list[str], session: str | None
) -> list[str]:
    """Put our options and the session to resume ahead of a prompt."""
    names = [it.name for it in parts]
    end = names.index("--") if "--" in names else len(parts)
    before, after = parts[:end], parts[end:]
    if session and is_own:
        prompt = [it for it in parts if it.name == "prompt"]
        before = [it for it in before if it.name not in ("command", "session", "prompt", *_PICKING)]
        after = [Part("--", "", ["--"]), *prompt] if prompt else []
    first = (word for it in before if it.name != "--no-daemon" for word in it.words)
    last = (word for it in after for word in it.words)
    return [*head, *first, *ours, *(["resume", session] if session else []), *last]


def in_one_process(command: Sequence[str], session: str | None) -> list[str]:
    """Return the command of a Codex that keeps its own record."""
    head, parts, is_own = _split(command)
    is_remote = any(it.name == "--remote" for it in parts)
    return _joined(head, parts, is_own, [] if is_remote else ["--no-daemon"], session)


def for_interface(
    command: Sequence[str], session: str | None, socket: str
) -> tuple[list[str], list[Part]]:
    """Return the interface's command, and the options that are withheld from it."""
    head, parts, is_own = _split(command)
    resumes = session or any(it.name == "command" for it in parts)

    def is_refused(part: Part) -> bool:
        key = part.value.partition("=")[0].strip() if part.name == "--config" else ""
        if part.name == "--add-dir" or key.startswith("sandbox_workspace_write"):
            return True
        is_permission = part.name in _PERMISSIONS or key.partition(".")[0] in _ABOUT_PERMISSIONS
        return bool(resumes) and (is_permission or part.name == "--profile")

    # Under `--remote`, Codex asks whether to trust its folder only if it is told the folder.
    folder = [] if any(it.name == "--cd" for it in parts) else ["--cd", "."]
    kept = [it for it in parts if not is_refused(it)]
    interface = _joined(head, kept, is_own, [*folder, "--remote", socket], session)
    return interface, [*filter(is_refused, parts)]


class Server:
    """What the app-server must be told, given the command with which the interface really runs."""

    def __init__(self, command: Sequence[str], withheld: list[Part], cwd: Path, home: Path) -> None:
        parts = [it for it in _parts(command[1:]) if it.name != "--remote"] + withheld
        _require_channel(parts)
        given = {it.name: it.value for it in parts}
        self._trusts_hooks = _TRUST_HOOKS in given
        cwd = Path(os.path.normpath(cwd / given.get("--cd", "")))
        profile = _profile(home, given["--profile"], cwd) if "--profile" in given else {}
        self.arguments = _for_provider(profile)
        self.arguments += [word for it in parts if it.name in _FOR_BOTH for word in it.words]
        self._settings = _merged(profile, _settings_in(parts)) if profile or withheld else {}
        own = {*_settings_in(withheld), *(profile if "--profile" in _names(withheld) else ())}
        self._parameters = {
            name: self._settings[key] for key, name in _PARAMETERS.items() if key in own
        }
        if "sandbox" in self._parameters or "permissions" in self._parameters:
            self._parameters = {"sandbox": None, "permissions": None} | self._parameters
        more = [os.path.normpath(cwd / it.value) for it in parts if it.name == "--add-dir"]
        if more or "writable_roots" in self._settings.get("sandbox_workspace_write", ()):
            roots = [str(cwd), *more, *_own_roots(home, cwd, self._settings)]
            self._parameters["runtimeWorkspaceRoots"] = roots

    def for_start(self, message: bytes) -> bytes:
        """Return a message of the app-server's from before a conversation has opened.

        On a resume the interface asks about new hooks in spite of the user's option not to, in case
        the app-server has that conversation running already. Ours never has. No trust is stored.
        """
        if not self._trusts_hooks:
            return message
        return _UNREVIEWED.sub(b'"trustStatus":"trusted"', message)

    def amended(self, message: bytes) -> bytes:
        """Return a message of the interface's, with what that could not say itself."""
        if not (self._settings or self._parameters) or b'"thread/' not in message:
            return message
        request = msgspec.json.decode(message)
        if request.get("method") not in ("thread/start", "thread/resume", "thread/fork"):
            return message
        # The interface has conversations of its own, for titles and the like.
        if (params := request["params"]).get("threadSource") not in (None, "user"):
            return message
        config = _merged(self._settings, params.get("config") or {})
        request["params"] = params | self._parameters | {"config": config}
        return msgspec.json.encode(request)


def _names(parts: list[Part]) -> set[str]:
    return {it.name for it in parts}


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    both = (key for key, it in over.items() if type(it) is type(under.get(key)) is dict)
    return under | over | {key: _merged(under[key], over[key]) for key in both}


def _settings_in(parts: list[Part]) -> dict[str, Any]:
    """An option of its own wins over `--config`."""
    settings: dict[str, Any] = {}
    for part in (it for it in parts if it.name == "--config"):
        path, _, text = map(str.strip, part.value.partition("="))
        try:
            value = tomllib.loads(f"it = {text}")["it"]
        except tomllib.TOMLDecodeError:
            value = text.strip("\"'")
        for key in reversed(path.split(".")):
            value = {key: value}
        settings = _merged(settings, value)
    for name, value, _ in parts:
        if name in ("--enable", "--disable"):
            settings = _merged(settings, {"features": {value: name == "--enable"}})
        settings |= {key: it or value for key, it in _PERMISSIONS.get(name, {}).items()}
        settings |= {"web_search": "live"} if name == "--search" else {}
    return settings


def _table(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text()) if path.exists() else {}
    except ValueError as error:
        raise NoChannel(f"{path} cannot be read: {error}") from None


def _of_projects(home: Path, cwd: Path) -> dict[Path, dict[str, Any]]:
    folders = (it / ".codex" for it in (cwd, *cwd.parents))
    return {it / "config.toml": _table(it / "config.toml") for it in folders if it != home}


def _own_roots(home: Path, cwd: Path, settings: dict[str, Any]) -> list[str]:
    """The user's writable folders. Codex guards their `.git` only if they are named as roots."""
    whole, key = _merged(_table(home / "config.toml"), settings), "sandbox_workspace_write"
    if "default_permissions" in whole or any(key in it for it in _of_projects(home, cwd).values()):
        return []
    return [it for it in whole.get(key, {}).get("writable_roots", ()) if os.path.isabs(it)]


def _profile(home: Path, name: str, cwd: Path) -> dict[str, Any]:
    """An app-server takes no profile. As plain settings it would win over a project's own."""
    profile = _table(home / f"{name}.config.toml")
    for path, project in _of_projects(home, cwd).items():
        if _merged(profile, project) != _merged(project, profile):
            raise NoChannel(f"its profile {name} and {path} disagree")
    paths = (key for key in profile if key.endswith(("_file", "_dir", "_home", "_json")))
    return profile | {key: str(home / os.path.expanduser(profile[key])) for key in paths}


def _for_provider(profile: dict[str, Any]) -> list[str]:
    """The provider decides whether a login is needed. Its secrets stay off the command line."""
    if (name := profile.get("model_provider")) is None:
        return []
    provider = profile.get("model_providers", {}).get(name, {})
    pairs = {f"model_providers.{name}.{it}": provider[it] for it in _OF_PROVIDER if it in provider}
    pairs["model_provider"] = name
    return [f"--config={key}={msgspec.json.encode(it).decode()}" for key, it in pairs.items()]
