"""The commands of an agent's loop: prompt, wait and read."""

from __future__ import annotations

import re
from typing import Any

import click

import paneproof as pp
from paneproof.cli import common, output
from paneproof.cli.common import Server

_since = click.option("--since", metavar="MARK", help="Only what came after this mark.")
_expect = click.option("--expect-command", metavar="NAME", help="What must be in the foreground.")


@click.command()
@common.pin_argument
@click.argument("text", required=False)
@click.option("--ready", metavar="TEXT", help="What must be on the screen first.")
@click.option("--timeout", default=30.0, show_default=True, help="Seconds for the whole delivery.")
@_expect
@common.store_option("follower", required=False)
@common.witness_option
@common.json_option
@click.pass_obj
def submit(
    server: Server,
    /,
    pin: pp.Pin,
    text: str | None,
    follower: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Give TEXT, or standard input, to an agent or a shell, and print the mark before it."""
    text = common.read_input().rstrip("\r\n") if text is None else text
    store = pp.Follower(follower) if follower else None
    receipt = server.tmux(pin).submit(pin, text, follower=store, **options)
    output.emit_json(receipt) if as_json else output.emit(receipt.mark)


@click.command()
@common.pin_argument
@click.argument("keys", nargs=-1, required=True)
@click.option("--gap", default=0.0, help="Seconds between keys.")
@_expect
@common.witness_option
@click.pass_obj
def press(server: Server, /, pin: pp.Pin, keys: tuple[str, ...], **options: Any) -> None:
    """Press KEYS, such as C-c or Enter, in a pane."""
    server.tmux(pin).press(pin, *keys, **options)


@click.command()
@common.pin_argument
@_since
@common.json_option
@click.pass_obj
def read(server: Server, pin: pp.Pin, since: str | None, as_json: bool) -> None:
    """Print a pane's finished lines. The JSON also has the mark after them."""
    reading = server.tmux(pin).read(pin, since)
    if as_json:
        output.emit_json(reading)
        return
    if reading.lost:
        click.echo("paneproof: some lines may be missing or repeated", err=True)
    output.emit_text(reading.text, end="")


@click.command()
@common.pin_argument
@click.argument("patterns", nargs=-1)
@click.option("--regex", is_flag=True, help="The patterns are regular expressions.")
@click.option("--exit", "for_exit", is_flag=True, help="Wait until its process has ended.")
@_since
@click.option("--quiet", type=float, help="Seconds for which the screen must be still.")
@click.option("--timeout", default=30.0, show_default=True, help="Seconds to wait.")
@common.json_option
@click.pass_obj
def wait(
    server: Server,
    pin: pp.Pin,
    patterns: tuple[str, ...],
    regex: bool,
    for_exit: bool,
    since: str | None,
    quiet: float | None,
    timeout: float,
    as_json: bool,
) -> None:
    """Wait until one of the PATTERNS shows, or with none until the screen is still."""
    tmux, result = server.tmux(pin), object()
    if (since and not patterns) or (for_exit and (patterns or quiet)):
        raise click.UsageError("--since needs a pattern, and --exit takes neither one nor --quiet")
    if for_exit:
        result = tmux.wait_exit(pin, timeout)
        text = f"{result.reason}\n"
    elif patterns:
        try:
            wanted = [re.compile(each, re.MULTILINE) if regex else each for each in patterns]
        except re.error as error:
            raise click.UsageError(
                f"{error.pattern!r} is no regular expression: {error}"
            ) from error
        result = tmux.wait_for(pin, *wanted, since=since, quiet=quiet or 0, timeout=timeout)
        text = f"{result.match[0]}\n"
    else:
        result = text = tmux.wait_idle(pin, 0.5 if quiet is None else quiet, timeout)
    output.emit_json(result) if as_json else output.emit_text(text, end="")


@click.command()
@common.pin_argument
@common.json_option
@click.pass_obj
def ps(server: Server, pin: pp.Pin, as_json: bool) -> None:
    """List the processes that a kill of the pane would find."""
    family = server.tmux(pin).processes(pin)
    if as_json:
        output.emit_json(family)
        return
    flags = "foreground", "stopped", "shared"
    rows = [
        (
            it.pid,
            it.parent,
            ",".join(flag for flag in flags if getattr(it, flag)) or None,
            " ".join(it.argv),
        )
        for it in family
    ]
    output.emit_rows(("PID", "PARENT", "STATE", "COMMAND"), rows)


COMMANDS = submit, press, read, wait, ps
