"""The commands that type into a pane."""

from __future__ import annotations

from typing import Any

import click

import paneproof as pp
from paneproof.cli import common, output
from paneproof.cli.common import ServerOptions

_expect = click.option(
    "--expect-command",
    multiple=True,
    metavar="NAME",
    callback=lambda ctx, param, names: names or None,
    help="What must be in the foreground. Repeat it to allow several.",
)


@click.command()
@common.pin_argument
@click.argument("text", required=False)
@click.option("--ready", metavar="TEXT", help="What must be on the screen first.")
@click.option("--regex", is_flag=True, help="That is a regular expression.")
@click.option("--timeout", default=30.0, show_default=True, help="Seconds for the whole delivery.")
@_expect
@common.store_option("follower", required=False)
@common.witness_option
@common.json_option
@click.pass_obj
def submit(
    server: ServerOptions,
    /,
    pin: pp.Pin,
    text: str | None,
    regex: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Give TEXT, or standard input, to an agent or a shell, and print the mark before it."""
    text = common.read_input().rstrip("\r\n") if text is None else text
    options["ready"] = options["ready"] and common.pattern(options["ready"], regex)
    options["follower"] = pp.Follower(options["follower"]) if options["follower"] else None
    receipt = server.tmux(pin).submit(pin, text, **options)
    output.emit_result(f"{receipt.mark}\n", as_json, receipt)


@click.command()
@common.pin_argument
@click.argument("text", required=False)
@click.option("--enter", is_flag=True, help="Press Enter after it.")
@click.option("--enter-delay", default=0.2, show_default=True, help="Seconds before the Enter.")
@click.option("--bracketed/--no-bracketed", default=True, help="Bracket it if the program asked.")
@click.option("--always-bracketed", is_flag=True, help="Bracket it in any case.")
@click.option(
    "--controls",
    type=click.Choice(["refuse", "strip"]),
    default="refuse",
    help="What to do about control characters.",
)
@_expect
@common.witness_option
@click.pass_obj
def send(
    server: ServerOptions, /, pin: pp.Pin, text: str | None, always_bracketed: bool, **options: Any
) -> None:
    """Paste TEXT, or standard input, into a pane. Put -- before text that starts with a dash."""
    options |= {"bracketed": "always"} if always_bracketed else {}
    server.tmux(pin).send(pin, common.read_input() if text is None else text, **options)


@click.command()
@common.pin_argument
@click.argument("keys", nargs=-1, required=True)
@click.option("--gap", default=0.0, help="Seconds between keys.")
@_expect
@common.witness_option
@click.pass_obj
def press(server: ServerOptions, /, pin: pp.Pin, keys: tuple[str, ...], **options: Any) -> None:
    """Press KEYS, such as C-c or Enter, in a pane."""
    server.tmux(pin).press(pin, *keys, **options)


COMMANDS = submit, send, press
