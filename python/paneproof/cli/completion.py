"""Completion for shells."""

import click
from click.shell_completion import get_completion_class

from paneproof.cli import output, parsing


@parsing.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete these commands.

    Save the script, and load it with `source` in your shell's start-up file.

    Example:

    \b
        paneproof completion bash > ~/.paneproof-completion.bash
    """
    completer = get_completion_class(shell)
    assert completer is not None
    output.emit(completer(ctx.find_root().command, {}, "paneproof", "_PANEPROOF_COMPLETE").source())


COMMANDS = (completion,)
