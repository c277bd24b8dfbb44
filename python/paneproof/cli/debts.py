"""The commands that read and settle a ledger."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import attrs
import click

import paneproof as pp
from paneproof.cli import arguments, errors, output, parsing
from paneproof.cli.server import ServerOptions

_ledger = arguments.store("ledger")


@contextmanager
def _existing(server: ServerOptions, path: str) -> Iterator[pp.Ledger]:
    with arguments.without_creating("ledger", path) as found, server.ledger(found) as ledger:
        yield ledger


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """Yield a function that shows a replay's progress, or `None` if there is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "Replaying debts", MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, due: bar.update(task, completed=done, total=due)


@parsing.group()
def debt() -> None:
    """Keep a list of panes to kill, which survives a crash.

    The list is a file called a ledger, and each entry is a debt. A debt stays until the processes
    of its pane are proven to have ended. If somebody has respawned the pane, a replay ends only the
    old processes, and the pane goes on running its new program.

    Examples:

    \b
        paneproof debt add builder --ledger cleanup.db
        paneproof debt replay --ledger cleanup.db
    """


@debt.command("list")
@_ledger
@arguments.json
@click.pass_obj
def list_debts(server: ServerOptions, ledger: str, as_json: bool) -> None:
    """List the debts, and why the last replay left each one.

    A debt is `held` while the program that spawned its pane is running, and is `due` otherwise.

    Example:

    \b
        paneproof debt list --ledger cleanup.db
    """
    with _existing(server, ledger) as store:
        debts = list(store)
    if as_json:
        output.emit_json(debts)
        return
    rows = []
    for it in debts:
        pane_id, pid = (it.pin.pane_id, it.pin.pid) if it.pin else (None, None)
        rows.append((it.id, pane_id, pid, "due" if it.due else "held", it.reason))
    output.emit_rows(("ID", "PANE", "PID", "STATE", "REASON"), rows)


@debt.command()
@arguments.pane
@_ledger
@arguments.pid
@click.option("--command", help="Kill the pane only if its start command has these words.")
@arguments.witnesses
@arguments.reap
@arguments.daemons
@arguments.json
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
    """Record a pane for the next replay to kill, and print the debt's id.

    A bare id such as `%3` does not say which process or server is meant. A replay kills such a pane
    only if you also give `--pid`, and a `--witness` that has an owner.

    Example:

    \b
        paneproof debt add builder --ledger cleanup.db
    """
    socket = pin.socket_path or server.tmux(*options["witnesses"]).socket_path
    pin = attrs.evolve(arguments.with_pid(pin, pid), socket_path=socket)
    recorded = server.ledger(ledger).record(pin, **options)
    output.emit_json(recorded if as_json else recorded.id)


@debt.command()
@_ledger
@arguments.grace
@arguments.json
@click.pass_obj
def replay(server: ServerOptions, ledger: str, grace: float, as_json: bool) -> None:
    """Kill the pane of every debt that is due.

    It prints the outcome of each, and exits with the highest status among them.

    Example:

    \b
        paneproof debt replay --ledger cleanup.db
    """
    through = [] if server.via is None else [server.tmux()]
    with _existing(server, ledger) as store, _progress_bar() as progress:
        report = store.replay(grace=grace, through=through, progress=progress)
    errors.finish_kills(report, report if as_json else None)


@debt.command()
@click.argument("debt_id", metavar="ID", type=int)
@_ledger
@click.pass_obj
def forget(server: ServerOptions, debt_id: int, ledger: str) -> None:
    """Drop a debt by its id, and leave its pane alone.

    Example:

    \b
        paneproof debt forget 1 --ledger cleanup.db
    """
    with _existing(server, ledger) as store:
        if not store.forget(debt_id):
            raise click.ClickException(
                f"The ledger has no debt {debt_id}. To see the ids, run paneproof debt list."
            )


@debt.command()
@arguments.pane
@_ledger
@click.pass_obj
def finalize(server: ServerOptions, pin: pp.Pin, ledger: str) -> None:
    """Drop the debt of a live pane that you want to keep.

    The debt stays unless the very process that was recorded is still in the pane.

    Example:

    \b
        paneproof debt finalize builder --ledger cleanup.db
    """
    with _existing(server, ledger) as store:
        store.finalize(pin, through=server.tmux(pin))


COMMANDS = (debt,)
