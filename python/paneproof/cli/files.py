"""The commands that keep plain files: names, and marked blocks."""

from __future__ import annotations

from typing import Any

import click

import paneproof as pp
from paneproof.cli import arguments, output, parsing

_names = arguments.store("names")


@parsing.group()
def name() -> None:
    """Keep a display name for each key, which survives a reattach.

    Each name is a plain file. A program in a pane can read its current name there, even though its
    environment variables were fixed when it started.

    Examples:

    \b
        paneproof name set builder 'Nightly build' --names names
        paneproof name get builder --names names
    """


@name.command("get")
@click.argument("key", envvar="PANEPROOF_KEY", required=False)
@_names
@arguments.json
def get_name(key: str | None, names: str, as_json: bool) -> None:
    """Print the name of a key.

    In a pane that has a key, you can leave KEY out. For a key with no name, it prints the
    environment variable `PANEPROOF_NAME`, or else `unknown`.

    Example:

    \b
        paneproof name get builder --names names
    """
    if key is None:
        raise click.UsageError(
            "Give a KEY. You can leave it out only in a pane that has a key, where the environment "
            "variable PANEPROOF_KEY holds it."
        )
    with arguments.without_creating("names", names) as directory:
        (output.emit_json if as_json else output.emit_text)(pp.Names(directory).read(key))


@name.command("set")
@click.argument("key")
@click.argument("text", metavar="NAME")
@_names
def set_name(key: str, text: str, names: str) -> None:
    """Set the name of a key.

    Example:

    \b
        paneproof name set builder 'Nightly build' --names names
    """
    pp.Names(names).write(key, text)


@name.command("remove")
@click.argument("key")
@_names
def remove_name(key: str, names: str) -> None:
    """Delete the name of a key.

    Example:

    \b
        paneproof name remove builder --names names
    """
    pp.Names(names).remove(key)


@parsing.command()
@click.argument("path", type=arguments.FILE)
@click.argument("text", required=False)
@click.option("--marker", required=True, metavar="NAME", help="The name that marks the block.")
@click.option(
    "--comment",
    nargs=2,
    metavar="OPEN CLOSE",
    help="How a comment begins and ends in this file, if its extension does not tell.",
)
@arguments.json
def block(path: str, text: str | None, as_json: bool, **options: Any) -> None:
    """Add or update one marked block of text in a file.

    Use it for your own instructions in a file such as `AGENTS.md`. The rest of the file stays as it
    is. Without TEXT, it reads standard input.

    Example:

    \b
        paneproof block AGENTS.md 'Run the tests first.' --marker my-tool
    """
    has_written = pp.install_block(path, arguments.text_or_input(text), **options)
    said = output.line("installed" if has_written else "unchanged", path)
    output.emit_result(f"{said}\n", as_json, has_written)


COMMANDS = name, block
