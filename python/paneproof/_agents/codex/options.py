"""Parsing Codex's command line, and dividing it between the interface and the app-server.

With `--remote`, the interface refuses additional directories. On a resume it also refuses every
option about permissions. So those options are withheld from the interface, and the relay adds them
to each request that opens a conversation.
"""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from paneproof._agents import command_line
from paneproof._agents.command_line import CommandLine, Part
from paneproof._agents.kind import NoChannel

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
_WITH_VALUE |= {"--cd", "--profile", "--add-dir", "--local-provider", "--remote"}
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
_OF_INTERFACE = {"tui", "notice", "features", "history", "file_opener", "disable_paste_burst"}
_OF_INTERFACE |= {"hide_agent_reasoning", "show_raw_agent_reasoning", "check_for_update_on_startup"}
"""The settings that the interface reads for itself."""
SYNTAX = command_line.Syntax(
    programs=("codex", "codex.js"),
    commands={*RESUMING, *OTHER_COMMANDS},
    arities=dict.fromkeys(_WITH_VALUE, command_line.ONE_VALUE)
    | {"--image": command_line.MANY_VALUES},
    unknown=command_line.SWITCH,
    long_names=_LONG,
    attachments=("--image",),
)


def parse(argv: Sequence[str]) -> CommandLine:
    """Split a command as Codex would. The first word after `resume` or `fork` is a session."""
    command = command_line.parse(SYNTAX, argv)
    names = [it.name for it in command.parts]
    # With `--last`, a lone word is the prompt.
    if "command" in names and names.count("prompt") > ("--last" in names):
        at = names.index("prompt")
        command.parts[at] = command.parts[at]._replace(name="session")
    return command


def home_in(variable: Callable[[str], str | None], directory: Path) -> Path:
    """Return where Codex keeps its files, given its environment and working directory."""
    return directory / (variable("CODEX_HOME") or f"{variable('HOME') or Path.home()}/.codex")


def has_interface(argv: Sequence[str]) -> bool:
    """Whether a command opens a conversation, unlike `codex exec`."""
    command = parse(argv)
    return not command.has("--help", "--version") and {*command.values_of("command")} <= {*RESUMING}


def has_prompt(argv: Sequence[str]) -> bool:
    """Whether the process with this command begins a turn by itself."""
    command = parse(argv)
    return bool(command.prompt()) or command.has(*SYNTAX.attachments)


def require_channel(argv: Sequence[str]) -> None:
    """Raise `NoChannel` if a channel would change the meaning of a command.

    Unknown options are accepted for a wrapper, since they may be the wrapper's own.
    """
    command = parse(argv)
    _require_channel(
        [it for it in command.parts if command.names_agent or it.name in WITHOUT_CHANNEL]
    )


def _require_channel(parts: list[Part]) -> None:
    for name, _, words in parts:
        if name == "command" and words[0] not in RESUMING:
            raise NoChannel(f"its command {words[0]} opens no conversation")
        if name.startswith("-") and name not in (*WITH_CHANNEL, "--"):
            raise NoChannel(f"its option {name} {WITHOUT_CHANNEL.get(name, 'is not known')}")


def _joined(command: CommandLine, ours: list[str], session: str | None) -> list[str]:
    """Return a command's words, with our options and the session to resume ahead of its prompt."""
    parts = [it for it in command.parts if it.name != "--no-daemon"]
    if session and command.names_agent:
        prompt = [it for it in parts if it.name == "prompt"]
        replaced = "command", "session", "prompt", "--", *_PICKING
        parts = [it for it in parts if it.name not in replaced]
        parts += [Part("--", [], ["--"]), *prompt] if prompt else []
    return command._replace(parts=parts).words(*ours, *(["resume", session] if session else []))


def in_one_process(argv: Sequence[str], session: str | None) -> list[str]:
    """Return a command that runs Codex without a shared daemon, so that it keeps its own record."""
    command = parse(argv)
    return _joined(command, [] if command.has("--remote") else ["--no-daemon"], session)


def for_interface(
    argv: Sequence[str], session: str | None, socket: str, home: Path
) -> tuple[list[str], list[Part]]:
    """Return the interface's command, and the options that are withheld from it."""
    command = parse(argv)
    resumes = session or command.has("command")

    def is_refused(part: Part) -> bool:
        key = part.value.partition("=")[0].strip() if part.name == "--config" else ""
        if part.name == "--add-dir" or key.startswith("sandbox_workspace_write"):
            return True
        is_permission = part.name in _PERMISSIONS or key.partition(".")[0] in _ABOUT_PERMISSIONS
        return bool(resumes) and (is_permission or part.name == "--profile")

    # With `--remote`, Codex asks whether to trust its directory only if `--cd` is given.
    cd_option = [] if command.has("--cd") else ["--cd", "."]
    kept: list[Part] = []
    for part in command.parts:
        if not is_refused(part):
            kept.append(part)
        elif part.name == "--profile":
            # The profile's settings go before the first `--config`, which must override them.
            at = next((at for at, it in enumerate(kept) if it.name == "--config"), len(kept))
            kept.insert(at, Part("--config", [], _for_interface(home, part.value)))
    interface = _joined(command._replace(parts=kept), [*cd_option, "--remote", socket], session)
    return interface, [*filter(is_refused, command.parts)]


class Server:
    """The app-server's arguments and settings, derived from the interface's real command."""

    def __init__(self, command: Sequence[str], withheld: list[Part], cwd: Path, home: Path) -> None:
        parts = [it for it in parse(command).parts if it.name != "--remote"] + withheld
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
        """Mark hooks as trusted in a message from the app-server, if the user gave `_TRUST_HOOKS`.

        On a resume, the interface asks about new hooks despite that option, in case the app-server
        is already running the conversation. Our app-server never is. No trust is stored.
        """
        if not self._trusts_hooks:
            return message
        return _UNREVIEWED.sub(b'"trustStatus":"trusted"', message)

    def amended(self, message: bytes) -> bytes:
        """Add the withheld options to the interface's request for a conversation."""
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
    """Return the settings that options stand for. A dedicated option wins over `--config`."""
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
    for name, value in ((it.name, it.value) for it in parts):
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
    directories = (it / ".codex" for it in (cwd, *cwd.parents))
    return {it / "config.toml": _table(it / "config.toml") for it in directories if it != home}


def _own_roots(home: Path, cwd: Path, settings: dict[str, Any]) -> list[str]:
    """Return the user's writable directories. Codex protects a `.git` only in workspace roots."""
    whole, key = _merged(_table(home / "config.toml"), settings), "sandbox_workspace_write"
    if "default_permissions" in whole or any(key in it for it in _of_projects(home, cwd).values()):
        return []
    return [it for it in whole.get(key, {}).get("writable_roots", ()) if os.path.isabs(it)]


def _profile(home: Path, name: str, cwd: Path) -> dict[str, Any]:
    """Return a profile as plain settings, since an app-server takes no `--profile`.

    Plain settings would win over a project's, so this raises `NoChannel` if the two disagree.
    """
    profile = _table(home / f"{name}.config.toml")
    for path, project in _of_projects(home, cwd).items():
        if _merged(profile, project) != _merged(project, profile):
            raise NoChannel(f"its profile {name} and {path} disagree")
    paths = (key for key in profile if key.endswith(("_file", "_dir", "_home", "_json")))
    return profile | {key: str(home / os.path.expanduser(profile[key])) for key in paths}


def _for_provider(profile: dict[str, Any]) -> list[str]:
    """Return the options for a profile's provider, which decides whether a login is needed.

    The provider's secrets stay off the command line.
    """
    if (name := profile.get("model_provider")) is None:
        return []
    provider = profile.get("model_providers", {}).get(name, {})
    pairs = {f"model_providers.{name}.{it}": provider[it] for it in _OF_PROVIDER if it in provider}
    return _as_options(pairs | {"model_provider": name})


def _for_interface(home: Path, name: str) -> list[str]:
    """Return the options that give the interface its own settings from a withheld profile."""
    try:
        profile = _table(home / f"{name}.config.toml")
    except (NoChannel, OSError):
        return []  # Starting the app-server reads the file too, and reports the error.
    return _as_options({key: it for key, it in profile.items() if key in _OF_INTERFACE})


def _as_options(settings: dict[str, Any]) -> list[str]:
    return [f"--config={key}={_as_toml(it)}" for key, it in settings.items()]


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_toml(key)}={_as_toml(it)}" for key, it in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_as_toml, value))}]"
    return msgspec.json.encode(value).decode()
