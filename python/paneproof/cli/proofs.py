"""The commands that make a pin, and that check one."""

from __future__ import annotations

import sys

import click

import paneproof as pp
from paneproof.cli import arguments, errors, output, parsing
from paneproof.cli.server import ServerOptions


@parsing.command("pin")
@arguments.pane
@arguments.pid
@click.option("--owner", help="Require the pane to have this owner.")
@arguments.json
@click.pass_obj
def make_pin(
    server: ServerOptions, pin: pp.Pin, pid: int | None, owner: str | None, as_json: bool
) -> None:
    """Print a pin for the process that is in a pane now.

    A key or an id means whichever process has it at the moment. A pin means this process alone, so
    a later command that is given the pin never acts on another.

    Example:

    \b
        paneproof pin builder
    """
    output.emit_pin(server.tmux(pin).pin(pin, pid, owner), as_json)


@parsing.command()
@arguments.pane
@arguments.pid
@arguments.json
@click.pass_obj
def prove(server: ServerOptions, pin: pp.Pin, pid: int | None, as_json: bool) -> None:
    """Say whether a pinned process is still in its pane.

    It prints one of four words, and then the reason. `live` exits with 0, and `gone` with 3.
    `changed`, with 4, means that the pane has another process or another owner. `unavailable`, with
    5, means that tmux could not tell, so the process may still be there.

    Example:

    \b
        paneproof prove %0
    """
    proof = server.tmux(pin).prove(arguments.with_pid(pin, pid))
    if as_json:
        output.emit_json(proof)
    else:
        output.emit(output.line(proof.status, proof.reason, getattr(proof, "detail", None)))
    sys.exit(errors.EXIT[proof.status])


@parsing.command()
@arguments.json
@click.pass_obj
def whoami(server: ServerOptions, as_json: bool) -> None:
    """Print the pin of the pane in which this command runs.

    It follows the chain of parent processes, so a stale `TMUX_PANE` does not mislead it.

    Example:

    \b
        paneproof whoami
    """
    pin = pp.whoami(server.tmux() if server.is_named else None)
    if pin is None:
        where = " of that server" if server.is_named else ""
        raise click.ClickException(
            f"This command is not running in a tmux pane{where}. For any other pane, use "
            "paneproof pin PANE."
        )
    output.emit_pin(pin, as_json)


COMMANDS = make_pin, prove, whoami
