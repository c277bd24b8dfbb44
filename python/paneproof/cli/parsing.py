"""The classes of commands: how they read a command line, and how they lay out their help."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any, Literal

import click

from paneproof.cli import output, server

_TEXT_ARGUMENTS = {"text", "patterns", "data"}
_DASH_ADVICE = "Put -- before text that starts with a dash."
_SYNONYMS = {"list": "ls", "new": "spawn", "exec": "run", "stop": "kill", "help": "--help"}
"""The commands that people expect from other tools, each with the one that does the job here."""
_OTHER_COMMANDS = {("spawn", "--key"): "To give a pane a key, use ensure KEY -- PROGRAM."}
"""The advice for an option that belongs to another command."""


class Command(click.Command):
    """A command that also takes the options which choose a server, and explains usage errors."""

    allow_extra_args = True

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        # Otherwise click cuts the summary short in lists of commands.
        self.short_help = inspect.cleandoc(self.help or "").partition("\n")[0]
        self._own = list(self.params)
        if not any("-L" in param.opts for param in self.params):
            self.params += server.options(hidden=True)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Point to the main help for what all commands share."""
        if self.callback and "server" in inspect.signature(self.callback).parameters:
            formatter.write_paragraph()
            if any(param.metavar == "PANE" for param in self.params):
                formatter.write_text(
                    "A PANE is a key, a SESSION:WINDOW, an id such as %3, or a pin."
                )
            formatter.write_text("-L, -S and --via choose the tmux server. See paneproof --help.")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse as click does, and add advice to the errors that a text can cause."""
        if ctx.resilient_parsing or isinstance(self, click.Group):
            return super().parse_args(ctx, args)
        takes_text = any(param.name in _TEXT_ARGUMENTS for param in self.params)
        try:
            for word, *_ in self._split(ctx, args) if takes_text else ():
                # click would read "-Show me" as the option -S, with the value "how me".
                if _is_option(word) and " " in word.partition("=")[0]:
                    raise click.NoSuchOption(word, ctx=ctx)
            extra = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if advice := _OTHER_COMMANDS.get((self.name or "", error.option_name)):
                raise click.UsageError(f"{error.message} {advice}", ctx) from None
            if takes_text:
                raise click.UsageError(f"{error.format_message()} {_DASH_ADVICE}", ctx) from None
            raise
        if extra:
            advice = " Put quotes around a text that has spaces." if takes_text else ""
            ctx.fail(f"There are too many arguments: {output.listed(extra)}.{advice}")
        return extra

    def _split(self, ctx: click.Context, args: list[str]) -> Iterator[list[str]]:
        """Yield each argument, and each option with its values, up to a `--`."""
        value_counts = {
            name: param.nargs
            for param in self.get_params(ctx)
            if isinstance(param, click.Option) and not param.is_flag
            for name in param.opts
        }
        start = 0
        while start < len(args) and args[start] != "--":
            end = start + 1 + value_counts.get(args[start], 0)
            if end > len(args) and not ctx.resilient_parsing:
                ctx.fail(f"Option {args[start]!r} requires an argument.")
            yield args[start:end]
            start = end


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


LateOptions = Literal["none", "known", "all"]


class ProgramCommand(Command):
    """A command whose last argument is the command line of the user's own program.

    `late_options` says which options are paneproof's when they come after the program's name, with
    no `--` before it. With `"none"`, all are the program's. With `"known"`, those that the command
    declares are paneproof's. With `"all"`, any other is an error too. The options that choose a
    server, and `--help`, are never taken from there.
    """

    def __init__(self, *args: Any, late_options: LateOptions, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self._late_options = late_options

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Put the program's words behind a `--`, where click takes none of them for an option."""
        arguments_left = sum(isinstance(param, click.Argument) for param in self.params)
        start = 0
        for words in self._split(ctx, args):
            arguments_left -= not _is_option(words[0])
            if not arguments_left:
                late, program = self._sort_late_words(ctx, args[start:])
                return super().parse_args(ctx, [*args[:start], *late, "--", *program])
            start += len(words)
        return super().parse_args(ctx, args)

    def _sort_late_words(self, ctx: click.Context, args: list[str]) -> tuple[list[str], list[str]]:
        """Divide the words from the program's name on into paneproof's and the program's."""
        if self._late_options == "none":
            return [], args
        declared = {name for it in self._own for name in (*it.opts, *it.secondary_opts)}
        late: list[str] = []
        program: list[str] = []
        for words in self._split(ctx, args):
            name = words[0].partition("=")[0]
            if _is_option(name) and name in declared:
                late += words
            elif _is_option(name) and self._late_options == "all" and not ctx.resilient_parsing:
                ctx.fail(
                    f"{name!r} comes after the program {args[0]!r}. If it is that program's "
                    "option, put -- before the program. If it is paneproof's, move it to the front."
                )
            else:
                program += words
        rest = args[len(late) + len(program) :]
        return late, program + (rest[1:] if self._late_options == "all" else rest)


class Group(Command, click.Group):
    """A command that has subcommands. It lists them in the order of their definitions."""

    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the names of the subcommands."""
        return list(self.commands)

    def sections(self, ctx: click.Context) -> dict[str, list[str]]:
        """Return the subcommands under each heading of the help."""
        return {"Commands": self.list_commands(ctx)}

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write each section, with the summaries of all sections in one column."""
        width = max(map(len, self.list_commands(ctx)))
        for heading, names in self.sections(ctx).items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(heading):
                formatter.write_dl([(f"{it.name:{width}}", it.short_help or "") for it in commands])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse as click does, and say where the options of a subcommand go."""
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            ctx.fail(f"{error.message} Put a command's own options after the command.")

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Find the subcommand, or say which one may have been meant."""
        name, known = args[0], self.list_commands(ctx)
        if name not in known and not ctx.resilient_parsing:
            meant = _SYNONYMS.get(name)
            is_synonym = meant in (*known, "--help")
            guess = f" Did you mean {meant!r}?" if is_synonym else output.did_you_mean(name, known)
            ctx.fail(f"There is no command {name!r}.{guess}")
        return super().resolve_command(ctx, args)


def command(name: str | None = None) -> Callable[[Callable[..., Any]], Command]:
    """Make a function a command."""
    return click.command(name, Command)


def program_command(*, late_options: LateOptions) -> Callable[[Callable[..., Any]], Command]:
    """Make a function a command that ends with a program and its arguments."""
    return click.command(None, ProgramCommand, late_options=late_options)


def group() -> Callable[[Callable[..., Any]], Group]:
    """Make a function a command that has subcommands."""
    return click.group(None, Group)
