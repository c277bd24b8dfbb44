"""The commands over plain files: names and marked blocks."""

from __future__ import annotations

from typing import Any

import click

import paneproof as pp
from paneproof.cli import common, output


@click.group()
def name() -> None:
    """Names that survive a reattach."""


@name.command("get")
@click.argument("key", envvar="PANEPROOF_KEY")
@common.store_option("names")
@common.json_option
def get_name(key: str, names: str, as_json: bool) -> None:
    """Print the name of KEY, which is $PANEPROOF_KEY unless given."""
    (output.emit_json if as_json else output.emit_text)(pp.Names(names).read(key))


@name.command("set")
@click.argument("key")
@click.argument("text", metavar="NAME")
@common.store_option("names")
def set_name(key: str, text: str, names: str) -> None:
    """Set the name of KEY."""
    pp.Names(names).write(key, text)


@name.command("remove")
@click.argument("key")
@common.store_option("names")
def remove_name(key: str, names: str) -> None:
    """Delete the name of KEY."""
    pp.Names(names).remove(key)


@click.command()
@click.argument("path", type=common.FILE)
@click.argument("text", required=False)
@click.option("--marker", required=True, help="The block's name.")
@click.option("--comment", nargs=2, metavar="OPEN CLOSE", help="How the file writes a comment.")
@common.json_option
def block(path: str, text: str | None, as_json: bool, **options: Any) -> None:
    """Make TEXT, or standard input, the marked block in a file. The rest of the file stays."""
    has_written = pp.install_block(path, common.read_input() if text is None else text, **options)
    said = output.line("installed" if has_written else "unchanged", path)
    output.emit_result(f"{said}\n", as_json, has_written)


COMMANDS = name, block
