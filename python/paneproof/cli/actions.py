"""The commands that end a pane, or change what tmux keeps about it."""

from __future__ import annotations

from typing import Any

import click

import paneproof as pp
from paneproof.cli import arguments, errors, output, parsing
from paneproof.cli.server import ServerOptions

Pins = tuple[pp.Pin, ...]


@parsing.command()
@arguments.pane
@arguments.pid
@arguments.witnesses
@arguments.reap
@arguments.grace
@arguments.daemons
@click.option("--allow-self", is_flag=True, help="Kill the pane even if this command runs in it.")
@arguments.json
@click.pass_obj
def kill(server: ServerOptions, /, pin: pp.Pin, as_json: bool, **options: Any) -> None:
    """Kill a pane, and the processes that it has started.

    Given a pin, it kills nothing if the pane has another process or another owner by now, and exits
    with 4. A pin whose process has already gone counts as done.

    Example:

    \b
        paneproof kill builder
    """
    outcome = server.tmux(pin).kill(pin, **options)
    errors.finish_kills([outcome], outcome if as_json else None)


@parsing.command()
@click.argument("pins", type=arguments.PANE, nargs=-1, metavar="[PANE]...")
@click.option("--owner", help="Also kill every pane with this owner.")
@arguments.store("ledger", optional="Record each pane in this ledger until its kill is done.")
@arguments.witnesses
@arguments.reap
@arguments.grace
@arguments.daemons
@arguments.json
@click.pass_obj
def teardown(
    server: ServerOptions,
    /,
    pins: Pins,
    owner: str | None,
    ledger: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Kill many panes at once, and print the outcome of each.

    One refusal does not stop the rest, and the exit status is the highest among the outcomes. A
    bare id such as `%3` is refused, so give keys, names or pins.

    Examples:

    \b
        paneproof teardown builder reviewer
        paneproof teardown --owner nightly
    """
    if not pins and owner is None:
        raise click.UsageError("Name the panes to kill, or give --owner.")
    tmux = server.tmux(*pins, *options["witnesses"])
    if owner is not None:
        spared = {pin.pane_id for pin in (*pins, *options["witnesses"])}
        pins += tuple(pane.pin for pane in tmux.find(owner=owner) if pane.id not in spared)
    report = tmux.teardown(pins, ledger=server.ledger(ledger) if ledger else None, **options)
    if any(outcome.reason == "pid_missing" for outcome in report):
        output.warn("teardown does not kill by a bare id. Give a key or a pin, or use kill.")
    errors.finish_kills(report, report if as_json else None)


@parsing.command()
@arguments.pane
@click.argument("owner", required=False)
@click.option("--release", is_flag=True, help="Leave the pane with no owner.")
@arguments.store("ledger", optional="Update the pane's debt in this ledger.")
@arguments.witnesses
@arguments.json
@click.pass_obj
def claim(
    server: ServerOptions,
    /,
    pin: pp.Pin,
    release: bool,
    ledger: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Set a pane's owner, and print its new pin.

    An owner is any name that you choose. Pins from before the claim no longer work, so the former
    owner cannot kill the pane with one.

    Examples:

    \b
        paneproof claim builder nightly
        paneproof claim builder --release
    """
    if release == (options["owner"] is not None):
        raise click.UsageError("Give either an OWNER or --release.")
    store = server.ledger(ledger) if ledger else None
    output.emit_pin(server.tmux(pin).claim(pin, ledger=store, **options), as_json)


@parsing.program_command(late_options="none")
@arguments.pane
@click.argument("words", nargs=-1, required=True, metavar="TMUX_COMMAND...")
@arguments.witnesses
@arguments.json
@click.pass_obj
def command(
    server: ServerOptions, pin: pp.Pin, words: tuple[str, ...], witnesses: Pins, as_json: bool
) -> None:
    """Run a harmless tmux command, with a pane as its target.

    Commands that could kill a process, type, or act on another pane are refused. Put paneproof's
    options before the tmux command.

    Examples:

    \b
        paneproof command builder rename-window build
        paneproof command builder display-message -p '#{pane_width}'
    """
    output.emit_result(server.tmux(pin).command(pin, *words, witnesses=witnesses), as_json)


COMMANDS = kill, teardown, claim, command
