"""Parsing Claude Code's command line. This module does no I/O.

A test checks these tables against `claude --help`. An unknown flag does not rule out a channel.
"""

from __future__ import annotations

from collections.abc import Sequence

from paneproof._agents import command_line
from paneproof._agents.command_line import CommandLine


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


SWITCHES = _set("""
    --allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader --background
    --bare --bg --brief --chrome -c --continue --dangerously-skip-permissions --desktop
    --disable-slash-commands --exclude-dynamic-system-prompt-sections --fork-session
    --forward-subagent-text -h --help --ide --include-hook-events --include-partial-messages
    --no-chrome --no-session-persistence -p --print --replay-user-messages --restricted --safe-mode
    --strict-mcp-config --tmux --verbose -v --version""")
WITH_VALUE = _set("""
    --agent --agents --append-system-prompt --autocompact --debug-file --effort --environment
    --fallback-model --input-format --json-schema --max-budget-usd --model -n --name
    --output-format --permission-mode --permission-prompts --plugin-dir --plugin-url
    --remote-control-session-name-prefix --session-id --setting-sources --settings --system-prompt
    --system-prompt-snapshot""")
WITH_OPTIONAL_VALUE = _set("""
    --cloud -d --debug --from-pr --prompt-suggestions --remote-control -r --resume --teleport
    -w --worktree""")
WITH_VALUES = _set("""
    --add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools --file
    --mcp-config --tools""")
COMMANDS = _set("""
    accept-program agents attach auth auto-mode doctor gateway import install kill logs mcp plugin
    plugins purge respawn rm setup-token stop ultrareview update upgrade""")

SYNTAX = command_line.Syntax(
    programs=("claude", "claude-code"),
    commands=COMMANDS,
    arities={
        **dict.fromkeys(SWITCHES, command_line.SWITCH),
        **dict.fromkeys(WITH_VALUE, command_line.ONE_VALUE),
        **dict.fromkeys(WITH_OPTIONAL_VALUE, command_line.OPTIONAL_VALUE),
        **dict.fromkeys(WITH_VALUES, command_line.MANY_VALUES),
    },
    unknown=command_line.OPTIONAL_VALUE,
)

_WITHOUT_INTERFACE = _set("command --background --bg --desktop -h --help -p --print -v --version")
_WITHOUT_MODS = _set("--bare --safe-mode")
_UNFOLLOWED = {
    "--ax-screen-reader": "draws no input that can be told from other text",
    "--cloud": "does its work on another machine",
    "--environment": "does its work on another machine",
    "--tmux": "does its work in another pane",
}
_CHOOSING_SESSION = _set("-c --continue --from-pr -r --resume --session-id --teleport")


def parse(argv: Sequence[str]) -> CommandLine:
    """Split a command as Claude Code would."""
    return command_line.parse(SYNTAX, argv)


def why_unfollowed(command: CommandLine) -> str:
    """Say why neither a channel nor the screen can follow the agent, or return an empty string."""
    names = (it.name for it in command.parts if it.name in _UNFOLLOWED)
    return next((f"with {name}, Claude Code {_UNFOLLOWED[name]}" for name in names), "")


def why_no_channel(command: CommandLine) -> str:
    """Say which argument rules out a channel, or return an empty string."""
    for name, _, words in command.parts:
        if name in _WITHOUT_MODS:
            return f"{name} turns mods off"
        if name in _WITHOUT_INTERFACE:
            return f"with {words[0]}, Claude Code holds no conversation in its pane"
    return ""


def has_interface(argv: Sequence[str]) -> bool:
    """Whether a command holds a conversation in its pane that can be followed."""
    return not parse(argv).has(*_WITHOUT_INTERFACE, *_UNFOLLOWED)


def with_flags(command: CommandLine, session: str | None, *flags: str) -> list[str]:
    """Return a command's words with `flags` added.

    If `session` is given, it replaces any session that the command itself chooses.
    """
    if session is None:
        return command.words(*flags)
    resuming = ["--resume", session]
    replaced = _CHOOSING_SESSION - ({"--session-id"} if command.has("--fork-session") else set())
    # Replacing a flag in place keeps an earlier list of values from running on into the prompt.
    parts = [it._replace(words=resuming) if it.name in replaced else it for it in command.parts]
    return command._replace(parts=parts).words(
        *([] if command.has(*replaced) else resuming), *flags
    )
