"""The commands that print a pane's output, or wait for it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

import paneproof as pp
from paneproof._backend import steps
from paneproof.cli import arguments, output, parsing
from paneproof.cli.server import ServerOptions

_since = click.option(
    "--since",
    metavar="MARK",
    help="Take only the output after this mark, which submit or read --json has printed.",
)


@parsing.command()
@arguments.pane
@click.option("--history", default=0, metavar="LINES", help="Include this many lines of history.")
@click.option("--all", "everything", is_flag=True, help="Include all the history.")
@click.option("--join", is_flag=True, help="Join the lines that the terminal has wrapped.")
@click.option(
    "--escapes",
    is_flag=True,
    help="Keep the escape sequences of colours. On a terminal they are spelled out.",
)
@arguments.witnesses
@arguments.json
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
    """Print what is on a pane's screen.

    Examples:

    \b
        paneproof capture builder
        paneproof capture builder --all --join > build.log
    """
    lines = None if everything else history
    output.emit_result(server.tmux(pin).capture(pin, history=lines, **options), as_json)


@parsing.command()
@arguments.pane
@_since
@click.option("--follow", "-f", is_flag=True, help="Go on printing until the pane's program ends.")
@arguments.json
@click.pass_obj
def read(
    server: ServerOptions, pin: pp.Pin, since: str | None, follow: bool, as_json: bool
) -> None:
    """Print a pane's finished lines, or follow them as they come.

    With `--json`, it also prints a mark. Pass that to `--since` next time, to get each line once.

    Examples:

    \b
        paneproof read builder
        paneproof read builder --follow
    """
    tmux = server.tmux(pin)
    for reading in _follow(tmux, pin, since) if follow else [tmux.read(pin, since)]:
        if reading.lost and not as_json:
            output.warn("Some lines may be missing or repeated.")
        output.emit_result(reading.text, as_json, reading)


def _follow(tmux: pp.Tmux, pin: pp.Pin, mark: str | None) -> Iterator[pp.Reading]:
    """Yield each reading with new text, until the program has gone or nobody reads the output."""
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
                    # A full-screen program's whole screen comes back each time, marked as lost.
                    if reading.text != last if reading.lost else reading.text:
                        yield reading
                    mark, last, is_due = reading.mark, reading.text, False
            if is_over:
                return
            watcher.wait(0.5)
            is_due |= any(it.pane is None or it.pane.id == pin.pane_id for it in watcher.sync())


@parsing.command()
@arguments.pane
@click.argument("patterns", nargs=-1)
@click.option("--regex", is_flag=True, help="Take the patterns as regular expressions.")
@click.option("--exit", "for_exit", is_flag=True, help="Wait for the pane's program to end.")
@_since
@click.option(
    "--quiet", type=arguments.SECONDS, help="Wait until the screen has been still for this long."
)
@arguments.timeout(30.0, "How long to wait.")
@arguments.json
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
    """Wait for a text to show, for a still screen, or for an exit.

    With PATTERNS, it waits until one of them shows, and prints the text that matched. With none, it
    waits until the screen has been still for half a second, and prints the screen. With `--exit`,
    it prints the program's exit status if tmux has kept the pane, and otherwise why it is gone. To
    wait for an agent, use `turn`.

    Examples:

    \b
        paneproof wait builder passed failed --timeout 600
        paneproof wait builder --exit
    """
    tmux, result = server.tmux(pin), object()
    if since and not patterns:
        raise click.UsageError("--since needs a pattern to wait for.")
    if for_exit and (patterns or quiet):
        raise click.UsageError("--exit cannot go with a pattern or with --quiet.")
    if for_exit:
        result = tmux.wait_exit(pin, timeout)
        status = result.pane and result.pane.exit_status
        text = f"{result.reason if status is None else status}\n"
    elif patterns:
        wanted = [arguments.pattern(each, regex) for each in patterns]
        result = tmux.wait_for(pin, *wanted, since=since, quiet=quiet or 0, timeout=timeout)
        text = f"{result.match[0]}\n"
    else:
        result = text = tmux.wait_idle(pin, 0.5 if quiet is None else quiet, timeout)
    output.emit_result(text, as_json, result)


COMMANDS = capture, read, wait
