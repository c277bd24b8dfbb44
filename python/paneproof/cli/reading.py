"""The commands that give a pane's output, or wait for it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

import paneproof as pp
from paneproof._backend import steps
from paneproof.cli import common, output
from paneproof.cli.common import ServerOptions

_since = click.option("--since", metavar="MARK", help="Only what came after this mark.")


@click.command()
@common.pin_argument
@click.option("--history", default=0, help="Lines of history to include.")
@click.option("--all", "everything", is_flag=True, help="Include all history.")
@click.option("--join", is_flag=True, help="Unwrap long lines.")
@click.option("--escapes", is_flag=True, help="Keep colours; spelled out on a terminal.")
@common.witness_option
@common.json_option
@click.pass_obj
def capture(
    server: ServerOptions,
    /,
    pin: pp.Pin,
    history: int,
    everything: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Print a pane's screen."""
    lines = None if everything else history
    output.emit_result(server.tmux(pin).capture(pin, history=lines, **options), as_json)


@click.command()
@common.pin_argument
@_since
@click.option("--follow", "-f", is_flag=True, help="Go on until its process has ended.")
@common.json_option
@click.pass_obj
def read(
    server: ServerOptions, pin: pp.Pin, since: str | None, follow: bool, as_json: bool
) -> None:
    """Print a pane's finished lines. The JSON also has the mark after them."""
    tmux = server.tmux(pin)
    for reading in _following(tmux, pin, since) if follow else [tmux.read(pin, since)]:
        if reading.lost and not as_json:
            click.echo("paneproof: some lines may be missing or repeated", err=True)
        output.emit_result(reading.text, as_json, reading)


def _following(tmux: pp.Tmux, pin: pp.Pin, mark: str | None) -> Iterator[pp.Reading]:
    """Each reading that has news, until the occupant has gone or nobody reads the output."""
    last = None
    with tmux.watch(output=True) as watcher:
        watcher.sync()
        pin, is_due, is_over = tmux._backend.run(steps.freeze, pin), True, False
        while output.is_read():
            if is_due:
                try:
                    is_over = isinstance(tmux.prove(pin), pp.Gone)
                    reading = tmux.read(pin, mark)
                except pp.NotLive:
                    return
                except pp.ProofUnavailable:
                    is_over = False
                else:
                    # The alternate screen is given whole each time, as lost.
                    if reading.text != last if reading.lost else reading.text:
                        yield reading
                    mark, last, is_due = reading.mark, reading.text, False
            if is_over:
                return
            watcher.wait(0.5)
            is_due |= any(it.pane is None or it.pane.id == pin.pane_id for it in watcher.sync())


@click.command()
@common.pin_argument
@click.argument("patterns", nargs=-1)
@click.option("--regex", is_flag=True, help="The patterns are regular expressions.")
@click.option("--exit", "for_exit", is_flag=True, help="Wait for its end, and print its status.")
@_since
@click.option("--quiet", type=float, help="Seconds for which the screen must be still.")
@click.option("--timeout", default=30.0, show_default=True, help="Seconds to wait.")
@common.json_option
@click.pass_obj
def wait(
    server: ServerOptions,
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
        status = result.pane and result.pane.exit_status
        text = f"{result.reason if status is None else status}\n"
    elif patterns:
        wanted = [common.pattern(each, regex) for each in patterns]
        result = tmux.wait_for(pin, *wanted, since=since, quiet=quiet or 0, timeout=timeout)
        text = f"{result.match[0]}\n"
    else:
        result = text = tmux.wait_idle(pin, 0.5 if quiet is None else quiet, timeout)
    output.emit_result(text, as_json, result)


COMMANDS = capture, read, wait
