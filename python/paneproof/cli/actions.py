"""The commands that change panes."""

import re
from typing import Any

import click

import paneproof as pp
from paneproof.cli import common
from paneproof.cli.common import Server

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
def kill(server: Server, /, pin: pp.Pin, as_json: bool, **options: Any) -> None:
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
    server: Server,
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


def _size(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, int] | None:
    match = re.fullmatch(r"([0-9]{1,9})x([0-9]{1,9})", text or "")
    if text is not None and match is None:
        raise click.BadParameter("give columns and rows, such as 120x40")
    return None if match is None else (int(match[1]), int(match[2]))


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("argv", nargs=-1)
@click.option("--owner", help="Its owner.")
@click.option("--env", type=common.PAIR, multiple=True, help="A variable for this pane alone.")
@click.option("--unset", multiple=True, metavar="NAME", help="A variable that it must not have.")
@click.option("--clear-env", is_flag=True, help="Give it none of the server's variables.")
@click.option("--log", metavar="PATH", help="A file to append all its output to.")
@click.option("--cwd", metavar="PATH", help="Its folder.")
@click.option("--remain-on-exit", is_flag=True, help="Keep it on screen when its program ends.")
@click.option("--history-limit", type=int, help="Lines of history to keep.")
@click.option("--session", help="The exact name of its session.")
@click.option("--new-session/--no-new-session", default=None, help="Demand or forbid a new one.")
@click.option("--window-name", help="The name of its window.")
@click.option("--size", callback=_size, metavar="COLUMNSxROWS", help="The size of its window.")
@click.option("--split", type=common.PIN, help="Split this pane, and make no window.")
@click.option(
    "--direction", type=click.Choice(["below", "above", "left", "right"]), default="below"
)
@click.option("--length", help="Cells of the split, or a percentage.")
@click.option("--ledger", metavar="PATH", help="Record a debt, due as soon as this command ends.")
@common.witness_option
@common.json_option
@click.pass_obj
def spawn(
    server: Server,
    /,
    argv: tuple[str, ...],
    unset: tuple[str, ...],
    ledger: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Start ARGV, or a shell, in a new pane, and print its pin."""
    options["env"] = dict(options["env"]) | dict.fromkeys(unset)
    options["ledger"] = server.ledger(ledger) if ledger else None
    tmux = server.tmux(options["split"], *options["witnesses"])
    common.show_pin(tmux.spawn(argv or None, **options), as_json)


@click.command()
@common.pin_argument
@click.argument("owner", required=False)
@click.option("--release", is_flag=True, help="Leave it with no owner.")
@common.witness_option
@common.json_option
@click.pass_obj
def claim(
    server: Server, pin: pp.Pin, owner: str | None, release: bool, witnesses: Pins, as_json: bool
) -> None:
    """Set a pane's owner, and print its new pin."""
    if release == (owner is not None):
        raise click.UsageError("give an OWNER or --release")
    common.show_pin(server.tmux(pin).claim(pin, owner, witnesses=witnesses), as_json)


@click.command()
@common.pin_argument
@click.argument("text", required=False)
@click.option("--enter", is_flag=True, help="Press Enter after it.")
@click.option("--enter-delay", default=0.2, show_default=True, help="Seconds before the Enter.")
@click.option("--bracketed/--no-bracketed", default=True, help="Bracket it if the program asked.")
@click.option("--expect-command", metavar="NAME", help="What must be in the foreground.")
@common.witness_option
@click.pass_obj
def send(server: Server, /, pin: pp.Pin, text: str | None, **options: Any) -> None:
    """Paste TEXT, or standard input, into a pane. Put -- before text that starts with a dash."""
    server.tmux(pin).send(pin, common.read_input() if text is None else text, **options)


COMMANDS = kill, teardown, spawn, claim, send
