"""Parsing an agent's command line, given the tables of its options. No I/O."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

SWITCH, ONE_VALUE, OPTIONAL_VALUE, MANY_VALUES = (0, 0), (1, 1), (0, 1), (1, 1 << 30)
"""The least and the most values that an option takes."""


class Syntax(NamedTuple):
    """How one agent reads its command line."""

    programs: Collection[str]
    commands: Collection[str]
    arities: Mapping[str, tuple[int, int]]
    """How many values each known option takes, by its long name."""
    unknown: tuple[int, int]
    """How many values any other option is assumed to take."""
    long_names: Mapping[str, str] = {}
    """The long name for each short name or alias."""
    attachments: Collection[str] = ()
    """The options whose values are sent to the model as a part of the prompt."""


class Part(NamedTuple):
    """An argument. `name` is an option's long name, `command`, `session`, `prompt` or `--`."""

    name: str
    values: list[str]
    words: list[str]
    """The words of the command line that make up this part."""

    @property
    def value(self) -> str:
        """The first value, or an empty string."""
        return self.values[0] if self.values else ""


class CommandLine(NamedTuple):
    """A command, split into the words that run the agent and the agent's arguments."""

    syntax: Syntax
    head: list[str]
    parts: list[Part]
    names_agent: bool
    """Whether the command names the agent.

    If not, the command is a wrapper, which may take some of the arguments for itself.
    """

    def has(self, *names: str) -> bool:
        """Whether any of these parts is given."""
        return any(it.name in names for it in self.parts)

    def values_of(self, name: str) -> list[str]:
        """Return the values of each part with this name."""
        return [value for it in self.parts if it.name == name for value in it.values]

    def prompt(self) -> str | None:
        """Return the first prompt: `None` if there is none, and empty for only attachments."""
        if prompts := self.values_of("prompt"):
            return prompts[-1]
        return "" if self.has(*self.syntax.attachments) else None

    def without_prompt(self) -> CommandLine:
        """Return the command without its prompt and that prompt's attachments."""
        prompt = [it for it in self.parts if it.name == "prompt"][-1:]
        kept = (it for it in self.parts if it.name not in self.syntax.attachments)
        return self._replace(parts=[it for it in kept if not (prompt and it is prompt[0])])

    def words(self, *added: str) -> list[str]:
        """Return the command's words, with `added` after its last option."""
        end = next((at for at, it in enumerate(self.parts) if it.name == "--"), len(self.parts))
        parts = [*self.parts[:end], Part("", [], [*added]), *self.parts[end:]]
        return [*self.head, *(word for it in parts for word in it.words)]


def parse(syntax: Syntax, argv: Sequence[str]) -> CommandLine:
    """Split a command as the agent would. A wrapper such as `env` may come first."""
    names = ["" if "=" in it else os.path.basename(it).partition("@")[0] for it in argv]
    places = [at for at, name in enumerate(names) if name in syntax.programs]
    # A wrapper's last argument may be a directory with the agent's name.
    start = 1 + next((at for at in places if at + 1 not in places), 0)
    line, words = CommandLine(syntax, [*argv[:start]], [], bool(places)), [*argv[start:]]
    while words:
        word, is_plain = words.pop(0), line.has("--")
        if word == "--" and not is_plain:
            line.parts.append(Part(word, [], [word]))
        elif word.startswith("-") and word != "-" and not is_plain:
            line.parts.append(_option(syntax, word, words))
        else:
            is_too_late = line.has("--", "command") or (line.names_agent and line.has("prompt"))
            is_command = word in syntax.commands and not is_too_late
            line.parts.append(Part("command" if is_command else "prompt", [word], [word]))
    return line


def _option(syntax: Syntax, word: str, rest: list[str]) -> Part:
    """Return the option that `word` begins, and remove its values from `rest`."""

    def described(name: str) -> tuple[str, int, int]:
        name = syntax.long_names.get(name, name)
        return name, *syntax.arities.get(name, syntax.unknown)

    if word.startswith("--") and "=" in word:
        name, _, value = word.partition("=")
        return Part(described(name)[0], [value], [word])
    name, _, most = described(word[:2])
    if len(word) > 2 and name in syntax.arities and most:
        return Part(name, [word[2:].removeprefix("=")], [word])
    (name, least, most), values = described(word), list[str]()
    while rest and len(values) < most and (len(values) < least or not rest[0].startswith("-")):
        values.append(rest.pop(0))
    return Part(name, values, [word, *values])
