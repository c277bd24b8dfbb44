"""The commands that change nothing."""

import select
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import click

import paneproof as pp
from paneproof.cli import common, output
from paneproof.cli.common import Server

Pairs = tuple[tuple[str, str], ...]
_HEADINGS = ("PANE", "PID", "STATE", "SESSION", "WINDOW", "OWNER")
_RECENT_EVENTS = 8


def _rows(panes: Iterable[pp.Pane]) -> Iterator[tuple[object, ...]]:
    for pane in panes:
        state = "dead" if pane.dead else "live"
        facts = pane.id, pane.pid, state, pane.session_id, pane.window_id, pane.owner
        yield (*facts, *pane.fields.values())


@click.command()
@click.option("--owner", help="Only this owner's panes.")
@common.field_option
@common.json_option
@click.pass_obj
def ls(server: Server, owner: str | None, fields: Pairs, as_json: bool) -> None:
    """List the panes."""
    snapshot = server.tmux().snapshot(dict(fields))
    panes = tuple(snapshot) if owner is None else snapshot.owned_by(owner)
    if as_json:
        output.emit_json(panes)
    else:
        output.emit_rows((*_HEADINGS, *dict(fields)), _rows(panes))


@click.command("pin")
@common.pin_argument
@common.pid_option
@click.option("--owner", help="The owner that the pane must have.")
@common.json_option
@click.pass_obj
def pin_(server: Server, pin: pp.Pin, pid: int | None, owner: str | None, as_json: bool) -> None:
    """Freeze a live pane, and print its pin."""
    common.show_pin(server.tmux(pin).pin(pin, pid, owner), as_json)


@click.command()
@common.pin_argument
@common.pid_option
@common.json_option
@click.pass_obj
def prove(server: Server, pin: pp.Pin, pid: int | None, as_json: bool) -> None:
    """Say whether a pin is live, gone, changed or unavailable."""
    proof = server.tmux(pin).prove(common.with_pid(pin, pid))
    if as_json:
        output.emit_json(proof)
    else:
        output.emit(output.line(proof.status, proof.reason, getattr(proof, "detail", None)))
    sys.exit(common.EXIT[proof.status])


@click.command()
@common.pin_argument
@click.option("--history", default=0, help="Lines of history to include.")
@click.option("--all", "everything", is_flag=True, help="Include all history.")
@click.option("--join", is_flag=True, help="Unwrap long lines.")
@click.option("--escapes", is_flag=True, help="Keep colours; spelled out on a terminal.")
@common.json_option
@click.pass_obj
def capture(
    server: Server, /, pin: pp.Pin, history: int, everything: bool, as_json: bool, **options: Any
) -> None:
    """Print a pane's screen."""
    lines = None if everything else history
    text = server.tmux(pin).capture(pin, history=lines, **options)
    if as_json:
        output.emit_json(text)
    else:
        output.emit_text(text, end="")


@click.command()
@common.json_option
@click.pass_obj
def whoami(server: Server, as_json: bool) -> None:
    """Print the pin of the pane that this runs in."""
    pin = pp.whoami(server.tmux() if server.is_named else None)
    if pin is None:
        raise click.ClickException("this process does not run in a tmux pane")
    common.show_pin(pin, as_json)


def _describe(event: pp.Event) -> str:
    if event.pane is not None:
        pane = event.pane
        return output.line(event.kind, pane.id, pane.pid, pane.owner, *pane.fields.values())
    return output.line(event.kind, None if event.cause is None else event.cause.reason)


def _batches(watcher: pp.Watcher) -> Iterator[tuple[pp.Event, ...]]:
    """The events of each sync, until nobody reads the output any more."""
    reader = select.poll()
    reader.register(sys.stdout, 0)
    while not reader.poll(0):
        yield watcher.sync()
        watcher.wait(0.5)


def _show_live(watcher: pp.Watcher, headings: tuple[str, ...]) -> None:
    from rich.console import Group
    from rich.live import Live
    from rich.text import Text

    recent: deque[str] = deque(maxlen=_RECENT_EVENTS)
    with Live(auto_refresh=False) as view:
        for events in filter(None, _batches(watcher)):
            recent += (f"{time.strftime('%X')}  {_describe(event)}" for event in events)
            panes: Iterable[pp.Pane] = ()
            with suppress(pp.ProofUnavailable):
                panes = watcher.snapshot
            log = Text("\n".join(recent), style="dim")
            view.update(Group(log, "", output.table(headings, _rows(panes))), refresh=True)


@click.command()
@click.option("--refresh", default=0.25, show_default=True, help="Seconds between listings.")
@common.field_option
@common.json_option
@click.pass_obj
def watch(server: Server, refresh: float, fields: Pairs, as_json: bool) -> None:
    """Follow the panes: a live view, or a line an event."""
    with server.tmux().watch(refresh, dict(fields)) as watcher, suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and not as_json:
            _show_live(watcher, (*_HEADINGS, *dict(fields)))
            return
        for events in _batches(watcher):
            for event in events:
                if as_json:
                    output.emit_json(event)
                else:
                    output.emit(_describe(event))


COMMANDS = ls, pin_, prove, capture, whoami, watch
