"""The commands over stored state: debts, names and statuses."""

import json
import sys
from typing import Any, Literal

import attrs
import click

import paneproof as pp
from paneproof.cli import common, output
from paneproof.cli.common import Server


@click.group()
def debt() -> None:
    """Duties to kill, kept in a ledger."""


@debt.command("list")
@common.store_option("ledger")
@common.json_option
@click.pass_obj
def list_debts(server: Server, ledger: str, as_json: bool) -> None:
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
@common.json_option
@click.pass_obj
def add(
    server: Server, /, pin: pp.Pin, ledger: str, pid: int | None, as_json: bool, **options: Any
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
def replay(server: Server, ledger: str, grace: float, as_json: bool) -> None:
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
def forget(server: Server, debt_id: int, ledger: str) -> None:
    """Drop a debt, and touch nothing."""
    if not server.ledger(ledger).forget(debt_id):
        raise click.ClickException(f"there is no debt {debt_id}; see `debt list`")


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


@click.group()
def status() -> None:
    """Statuses that follow their terminals."""


@status.command("get")
@click.argument("key")
@common.store_option("follower")
@common.json_option
def get_status(key: str, follower: str, as_json: bool) -> None:
    """Print the data that shows under KEY, or null."""
    found = pp.Follower(follower).status(key)
    output.emit_json(found if as_json or found is None else found.data)


@status.command()
@click.argument("key")
@click.argument("data", required=False)
@common.store_option("follower")
@click.option("--origin", type=click.Choice(["hook", "osc"]), default="hook", show_default=True)
def post(key: str, data: str | None, follower: str, origin: Literal["hook", "osc"]) -> None:
    """Post DATA, or standard input, under KEY. Either is JSON."""
    try:
        value = json.loads(common.read_input() if data in (None, "-") else data)
    except (json.JSONDecodeError, RecursionError) as error:
        raise pp.InvalidInput(f"the status is not JSON: {error}") from error
    pp.Follower(follower).post(key, value, origin=origin)


COMMANDS = debt, name, status
