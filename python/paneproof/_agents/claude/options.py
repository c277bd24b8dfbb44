"""Claude Code's command line. Pure.

A test holds these tables against its `--help`. A flag that they lack keeps its channel.
"""

from __future__ import annotations

import os
from typing import NamedTuple

PROGRAMS = "claude", "claude-code"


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

_WITHOUT_INTERFACE = COMMANDS | _set(
    "--background --bg --desktop -h --help -p --print -v --version"
)
_WITHOUT_MODS = _set("--bare --safe-mode")
_UNFOLLOWED = {
    "--ax-screen-reader": "draws no input that can be told from other text",
    "--cloud": "does its work on another machine",
    "--environment": "does its work on another machine",
    "--tmux": "does its work in another pane",
}
_CHOOSING_SESSION = _set("-c --continue --from-pr -r --resume --session-id --teleport")


class Option(NamedTuple):
    """A flag or a subcommand, its values, and the words that spell it. A prompt has no name."""

    name: str
    values: list[str]
    words: list[str]


class Command(NamedTuple):
    """The words up to the program's, its options, and the words from `--` on."""

    program: list[str]
    options: list[Option]
    rest: list[str]

    def prompt(self) -> str:
        """Return the prompt that it starts with, which is empty if there is none."""
        given = [it.words[0] for it in self.options if not it.name]
        return next(iter([*given, *self.rest[1:]]), "")

    def values_of(self, name: str) -> list[str]:
        """Return all that a flag is given."""
        return [value for it in self.options if it.name == name for value in it.values]

    def why_unfollowed(self) -> str:
        """Say why neither a channel nor the screen could serve, if that is so."""
        names = (it.name for it in self.options if it.name in _UNFOLLOWED)
        return next((f"with {name}, Claude Code {_UNFOLLOWED[name]}" for name in names), "")

    def why_no_channel(self) -> str:
        """Say what rules a channel out, if anything does."""
        for name, _, _ in self.options:
            if name in _WITHOUT_MODS:
                return f"{name} turns mods off"
            if name in _WITHOUT_INTERFACE:
                return f"with {name}, Claude Code holds no conversation in its pane"
        return ""

    def has_interface(self) -> bool:
        """Whether it holds a conversation in its pane that can be followed."""
        return not any(
            it.name in _WITHOUT_INTERFACE or it.name in _UNFOLLOWED for it in self.options
        )

    def with_flags(self, session: str | None, *flags: str) -> list[str]:
        """Return its words with more flags. A session takes the place of one that it chooses."""
        replaced = _CHOOSING_SESSION if session is not None else frozenset()
        if any(it.name == "--fork-session" for it in self.options):
            replaced -= {"--session-id"}
        # Nothing that is left out may let a list of values run on into the prompt.
        resuming = [] if session is None else ["--resume", session]
        words = []
        for name, _, own in self.options:
            words += resuming if name in replaced else own
        is_named = any(it.name in replaced for it in self.options)
        return [*self.program, *words, *([] if is_named else resuming), *flags, *self.rest]


def parse(argv: list[str]) -> Command:
    """Take a command apart as Claude Code would. A wrapper such as `env` may come first."""
    names = (os.path.basename(word).partition("@")[0] for word in argv)
    at = 1 + next((at for at, name in enumerate(names) if name in PROGRAMS), 0)
    program, options, has_operand = argv[:at], [], False
    while at < len(argv) and (word := argv[at]) != "--":
        end = at + 1
        if not word.startswith("-"):
            options.append(Option(word if word in COMMANDS and not has_operand else "", [], [word]))
            has_operand = True
        elif word.startswith("--") and "=" in word:
            name, _, value = word.partition("=")
            options.append(Option(name, [value], [word]))
        else:
            end += word in WITH_VALUE or word in WITH_VALUES
            most = len(argv) if word in WITH_VALUES else end if word in SWITCHES else at + 2
            while end < min(most, len(argv)) and not argv[end].startswith("-"):
                end += 1
            options.append(Option(word, argv[at + 1 : end], argv[at:end]))
        at = end
    return Command(program, options, argv[at:])
