"""The commands that end a pane, or change what tmux keeps about it."""

from __future__ import annotations

from typing import Any

import click

import paneproof as pp
from paneproof.cli import common, output
from paneproof.cli.common import ServerOptions

Pins = tuple[pp.Pin, ...]


@click.command()
@common.pin_argument
@common.pid_option
@common.witness_option
@common.reap_option
@common.grace_option
@common.daemons_option
@click.option("--allow-self", is_flag=True, help="Even if this command runs in the pane.")
@common.json_option
@click.pass_obj
def kill(server: ServerOptions, /, pin: pp.Pin, as_json: bool, **options: Any) -> None:
    """Kill a pane if it is still the pinned one."""
    outcome = server.tmux(pin).kill(pin, **options)
    common.finish([outcome], outcome if as_json else None)


@click.command()
@click.argument("pins", type=common.PIN, nargs=-1)
@click.option("--owner", help="Also every pane with this owner.")
@common.store_option("ledger", required=False)
@common.witness_option
@common.reap_option
@common.grace_option
@common.daemons_option
@common.json_option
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
    """Kill many pins, with an outcome for each."""
    if not pins and owner is None:
        raise click.UsageError("give pins, or --owner")
    tmux = server.tmux(*pins, *options["witnesses"])
    if owner is not None:
        spared = {pin.pane_id for pin in (*pins, *options["witnesses"])}
        pins += tuple(pane.pin for pane in tmux.find(owner=owner) if pane.id not in spared)
    report = tmux.teardown(pins, ledger=server.ledger(ledger) if ledger else None, **options)
    common.finish(report, report if as_json else None)


@click.command()
@common.pin_argument
@click.argument("owner", required=False)
@click.option("--release", is_flag=True, help="Leave it with no owner.")
@common.store_option("ledger", required=False)
@common.witness_option
@common.json_option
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
    """Set a pane's owner, and print its new pin."""
    if release == (options["owner"] is not None):
        raise click.UsageError("give an OWNER or --release")
    store = server.ledger(ledger) if ledger else None
    common.show_pin(server.tmux(pin).claim(pin, ledger=store, **options), as_json)


@click.command(context_settings={"allow_interspersed_args": False})
@common.pin_argument
@click.argument("words", nargs=-1, required=True)
@common.witness_option
@common.json_option
@click.pass_obj
def command(
    server: ServerOptions, pin: pp.Pin, words: tuple[str, ...], witnesses: Pins, as_json: bool
) -> None:
    """Run one of the allowed tmux commands on a pane."""
    output.emit_result(server.tmux(pin).command(pin, *words, witnesses=witnesses), as_json)


COMMANDS = kill, teardown, claim, command
