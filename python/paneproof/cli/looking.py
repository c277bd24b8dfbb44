"""The commands that say which panes there are, and what runs in them."""

from __future__ import annotations

import os
import shlex
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import click

import paneproof as pp
from paneproof._values.json import plain
from paneproof.cli import common, output, team
from paneproof.cli.common import ServerOptions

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
@click.option("--session", help="Only the session with exactly this name.")
@click.option("--window", help="Only the windows with exactly this name.")
@click.option("--no-server-ok", is_flag=True, help="With no server, list nothing.")
@common.field_option
@common.json_option
@click.pass_obj
def ls(server: ServerOptions, /, fields: Pairs, as_json: bool, **options: Any) -> None:
    """List the panes, with their keys, their programs and what their agents are doing."""
    if options["owner"] == "":
        raise pp.InvalidInput("the owner is empty")
    tmux = server.tmux()
    panes = tmux.find(fields=dict(fields), **options)
    facts = team.facts(tmux, panes)
    if as_json:
        output.emit_json([plain(pane) | facts[pane.id]._asdict() for pane in panes])
    elif sys.stdout.isatty():
        rows = [
            (pane.id, *facts[pane.id].cells(), pane.owner, *pane.fields.values()) for pane in panes
        ]
        output.emit_rows(("PANE", *team.HEADINGS, "OWNER", *dict(fields)), rows)
    else:
        pairs = zip(panes, _rows(panes), strict=True)
        output.emit_rows((), [(*row, *facts[pane.id].cells()) for pane, row in pairs])


@click.command("pin")
@common.pin_argument
@common.pid_option
@click.option("--owner", help="The owner that the pane must have.")
@common.json_option
@click.pass_obj
def pin_(
    server: ServerOptions, pin: pp.Pin, pid: int | None, owner: str | None, as_json: bool
) -> None:
    """Print a pin for the process that is in a pane now."""
    common.show_pin(server.tmux(pin).pin(pin, pid, owner), as_json)


@click.command()
@common.pin_argument
@common.pid_option
@common.json_option
@click.pass_obj
def prove(server: ServerOptions, pin: pp.Pin, pid: int | None, as_json: bool) -> None:
    """Say whether a pin is live, gone, changed or unavailable."""
    proof = server.tmux(pin).prove(common.with_pid(pin, pid))
    if as_json:
        output.emit_json(proof)
    else:
        output.emit(output.line(proof.status, proof.reason, getattr(proof, "detail", None)))
    sys.exit(common.EXIT[proof.status])


@click.command()
@common.json_option
@click.pass_obj
def whoami(server: ServerOptions, as_json: bool) -> None:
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
    while output.is_read():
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
@click.option("--output", "has_output", is_flag=True, help="Also say when a pane is written to.")
@common.field_option
@common.json_option
@click.pass_obj
def watch(
    server: ServerOptions, refresh: float, has_output: bool, fields: Pairs, as_json: bool
) -> None:
    """Follow the panes: a live view, or a line an event."""
    with (
        server.tmux().watch(refresh, dict(fields), has_output) as watcher,
        suppress(KeyboardInterrupt),
    ):
        if sys.stdout.isatty() and not as_json:
            _show_live(watcher, (*_HEADINGS, *dict(fields)))
            return
        for events in _batches(watcher):
            for event in events:
                if as_json:
                    output.emit_json(event)
                else:
                    output.emit(_describe(event))


@click.command()
@common.pin_argument
@common.json_option
@click.pass_obj
def ps(server: ServerOptions, pin: pp.Pin, as_json: bool) -> None:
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


@click.command()
@common.pin_argument
@click.option("--print", "only_print", is_flag=True, help="Print the command, and run nothing.")
@common.json_option
@click.pass_obj
def attach(server: ServerOptions, pin: pp.Pin, only_print: bool, as_json: bool) -> None:
    """Show a pane in this terminal."""
    argv = server.tmux(pin).attach_argv(pin)
    if not (only_print or as_json):
        os.execvp(argv[0], argv)
    output.emit_result(f"{shlex.join(argv)}\n", as_json, argv)


COMMANDS = ls, pin_, prove, ps, whoami, watch, attach
