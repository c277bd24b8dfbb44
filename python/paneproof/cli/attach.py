"""The command that shows a pane in the user's terminal, from outside tmux or inside it."""

from __future__ import annotations

import os
import shlex
import shutil
from contextlib import suppress

import click

import paneproof as pp
from paneproof.cli import arguments, errors, output, parsing
from paneproof.cli.server import ServerOptions


@parsing.command()
@arguments.pane
@click.option(
    "--print",
    "only_print",
    is_flag=True,
    help="Run nothing, and print the tmux command that attaches from outside tmux.",
)
@arguments.json
@click.pass_obj
def attach(server: ServerOptions, pin: pp.Pin, only_print: bool, as_json: bool) -> None:
    """Show a pane in this terminal.

    Outside tmux, it attaches to the pane's session. Press Ctrl-B and then D to detach, and the pane
    goes on running. In a pane of the same server, it switches your terminal to that pane. In a pane
    of another server, it attaches inside that pane, and you detach with Ctrl-B, Ctrl-B and D.

    Example:

    \b
        paneproof attach reviewer
    """
    tmux = server.tmux(pin)
    argv = tmux.attach_argv(pin)
    if only_print or as_json:
        output.emit_result(f"{shlex.join(argv)}\n", as_json, argv)
        return
    if shutil.which(argv[0]) is None:
        raise click.ClickException(errors.NO_TMUX)
    if (own := _own_pane(tmux)) is not None:
        switch = "switch-client", "-c", _terminal_showing(tmux, own), "-t", pin.pane_id
        os.execvp(argv[0], [argv[0], "-S", tmux.socket_path, *switch])
    if not os.isatty(0):
        raise click.ClickException(
            "attach needs a terminal on standard input. To print the pane's screen, run: "
            + server.command_line("capture", pin.pane_id)
        )
    # With TMUX set, tmux refuses a terminal whose name a dead pane of this server once had.
    os.execvpe(argv[0], argv, {name: it for name, it in os.environ.items() if name != "TMUX"})


def _own_pane(tmux: pp.Tmux) -> pp.Pane | None:
    """Return the pane of this server from which the command was given, if there is one.

    The terminal decides, since `TMUX` can be inherited by another terminal, or be removed. Only a
    command with no terminal on its input, as under `xargs`, goes by the environment.
    """
    panes = [pane for pane in tmux.find(fields={"tty": "#{pane_tty}"}) if not pane.dead]
    if os.isatty(0):
        return next((pane for pane in panes if pane.fields["tty"] == os.ttyname(0)), None)
    with suppress(OSError):
        if os.path.samefile(os.environ.get("TMUX", "").rsplit(",", 2)[0], tmux.socket_path):
            return next((pane for pane in panes if pane.id == os.environ.get("TMUX_PANE")), None)
    return None


def _terminal_showing(tmux: pp.Tmux, pane: pp.Pane) -> str:
    """Return the name of the client that shows `pane` and was used last.

    Left to itself, tmux would fall back on any client, which may be another person's.
    """
    listing = tmux.unguarded("list-clients", "-F", "#{client_activity} #{window_id} #{client_name}")
    clients = (line.split(" ", 2) for line in listing.stdout.splitlines())
    showing = [(int(it[0]), it[2]) for it in clients if it[1:2] == [pane.window_id]]
    if not showing:
        raise pp.Refused(
            f"This command runs in {pane.id}, which no terminal is showing, so there is nothing to "
            "switch. Run it in a terminal of your own.",
            "not_ready",
        )
    return max(showing)[1]


COMMANDS = (attach,)
