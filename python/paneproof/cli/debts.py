"""The commands over a ledger."""

from __future__ import annotations

import sys
from typing import Any

import attrs
import click

import paneproof as pp
from paneproof.cli import common, output
from paneproof.cli.common import ServerOptions


@click.group()
def debt() -> None:
    """Duties to kill, kept in a ledger."""


@debt.command("list")
@common.store_option("ledger")
@common.json_option
@click.pass_obj
def list_debts(server: ServerOptions, ledger: str, as_json: bool) -> None:
    """List the debts, and why each last stayed."""
    debts = list(server.ledger(ledger))
    if as_json:
        output.emit_json(debts)
        return
    output.emit_rows(
        ("ID", "PANE", "PID", "STATE", "REASON"),
        (
            (
                d.id,
                d.pin and d.pin.pane_id,
                d.pin and d.pin.pid,
                "due" if d.due else "held",
                d.reason,
            )
            for d in debts
        ),
    )


@debt.command()
@common.pin_argument
@common.store_option("ledger")
@common.pid_option
@click.option("--command", help="Words that its start command must hold.")
@common.witness_option
@common.reap_option
@common.daemons_option
@common.json_option
@click.pass_obj
def add(
    server: ServerOptions,
    /,
    pin: pp.Pin,
    ledger: str,
    pid: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Record a debt, and print its id. A pane id needs --pid and an owned witness."""
    socket = pin.socket_path or server.tmux(*options["witnesses"]).socket_path
    pin = attrs.evolve(common.with_pid(pin, pid), socket_path=socket)
    recorded = server.ledger(ledger).record(pin, **options)
    output.emit_json(recorded if as_json else recorded.id)


@debt.command()
@common.store_option("ledger")
@common.grace_option
@common.json_option
@click.pass_obj
def replay(server: ServerOptions, ledger: str, grace: float, as_json: bool) -> None:
    """Try every debt that is due."""
    through = [] if server.via is None else [server.tmux()]
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

        columns = SpinnerColumn(), "Replaying debts", MofNCompleteColumn(), TimeElapsedColumn()
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=None)
            report = server.ledger(ledger).replay(
                grace=grace,
                through=through,
                progress=lambda done, due: bar.update(task, completed=done, total=due),
            )
    else:
        report = server.ledger(ledger).replay(grace=grace, through=through)
    common.finish(report, report if as_json else None)


@debt.command()
@click.argument("debt_id", metavar="ID", type=int)
@common.store_option("ledger")
@click.pass_obj
def forget(server: ServerOptions, debt_id: int, ledger: str) -> None:
    """Drop a debt, and touch nothing."""
    if not server.ledger(ledger).forget(debt_id):
        raise click.ClickException(f"there is no debt {debt_id}; see `debt list`")


@debt.command()
@common.pin_argument
@common.store_option("ledger")
@click.pass_obj
def finalize(server: ServerOptions, pin: pp.Pin, ledger: str) -> None:
    """Keep a live pane, and drop its debt."""
    server.ledger(ledger).finalize(pin, through=server.tmux(pin))


COMMANDS = (debt,)
