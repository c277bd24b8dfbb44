"""Which of Codex's options mean the same when its interface and its app-server run apart. Pure."""

from __future__ import annotations

from collections.abc import Sequence

WHY_NO_CHANNEL = "PANEPROOF_NO_CHANNEL"
"""A Codex that was meant to have a channel gets the reason in this variable."""
_SETTINGS = "-c", "--config", "--enable", "--disable"
"""Both processes must get these."""
_WITH_VALUE = "-m", "--model", "-s", "--sandbox", "-a", "--ask-for-approval", "-C", "--cd"
_SWITCHES = "--dangerously-bypass-approvals-and-sandbox", "--yolo", "--no-alt-screen", "--last"


class Unsupported(Exception):
    """With this option Codex runs as one process, since a channel might change its meaning."""


def for_interface(command: Sequence[str], socket: str) -> list[str]:
    """Under `--remote`, Codex asks whether to trust its folder only if it is told the folder."""
    names_folder = any(word.startswith(("-C", "--cd")) for word in command[1:])
    return [*command, *([] if names_folder else ["--cd", "."]), "--remote", socket]


def for_app_server(arguments: Sequence[str], socket: str) -> list[str]:
    """The settings among the interface's arguments. `socket` is the value of our own `--remote`."""
    words, settings = list(arguments), list[str]()
    while words and (word := words.pop(0)) != "--":
        is_long = word.startswith("--")
        name, _, value = word.partition("=") if is_long else (word[:2], "", word[2:])
        if name in (*_SETTINGS, *_WITH_VALUE, "--remote") and not value and words:
            value = words.pop(0)
        if name in _SETTINGS:
            settings += [name, value.removeprefix("=")]
        elif word.startswith("-") and name not in (*_WITH_VALUE, *_SWITCHES) and value != socket:
            raise Unsupported(f"its option {name} may not work over a channel")
    return settings
