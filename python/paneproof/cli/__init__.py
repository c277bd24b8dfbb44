"""The command line. Only this package imports click and rich.

`common` has the shared options, `output` prints, and `team` names panes for a person. Each other
module has a group of commands.
"""

import importlib
import os
import sys
from typing import Any

import click

import paneproof as pp
from paneproof.cli.common import WANTS_JSON, ServerOptions, exit_status
from paneproof.cli.output import emit_json, printable

_COMMANDS = {
    "looking": "ls pin prove ps whoami watch attach",
    "launching": "spawn respawn ensure start",
    "actions": "kill teardown claim command",
    "typing": "submit send press",
    "turns": "ask turn reply steer interrupt compact clear run",
    "reading": "capture read wait",
    "debts": "debt",
    "statuses": "status",
    "files": "name block",
    "hooks": "hooks",
    "serve": "serve",
    "doctor": "doctor",
    "demo": "demo",
    "completion": "completion",
}
"""Each module's commands. Only the one that is run is loaded."""


class _Main(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(" ".join(_COMMANDS.values()).split())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        homes = (home for home, names in _COMMANDS.items() if cmd_name in names.split())
        commands = (
            each
            for home in homes
            for each in importlib.import_module(f"paneproof.cli.{home}").COMMANDS
        )
        return next((command for command in commands if command.name == cmd_name), None)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        if sys.stdout is None:
            # Every write to this fails, and a command that prints nothing still works.
            sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
        try:
            return super().main(*args, **kwargs)
        except OSError as error:
            click.echo(f"paneproof: {printable(error.strerror or str(error))}", err=True)
            # The interpreter would try once more to write what is left.
            os._exit(1)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (pp.Error, UnicodeError, OverflowError) as error:
            if ctx.meta.get(WANTS_JSON):
                facts = {name: getattr(error, name, None) for name in ("proof", "screen")}
                code = getattr(error, "code", "invalid_input")
                emit_json({"error": {"code": code, "message": str(error), **facts}})
            kept = "" if getattr(error, "screen", None) is None else "\n"
            click.echo(f"paneproof: {printable(str(error), keep=kept)}", err=True)
            ctx.exit(exit_status(error))
        except click.NoSuchOption as error:
            hint = "Put -- before text that starts with a dash."
            raise click.UsageError(f"{error.format_message()} {hint}", error.ctx) from None
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(
    cls=_Main, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.option("-S", "path", metavar="PATH", help="The server's socket.")
@click.option("-L", "name", metavar="NAME", help="The name of the server's socket.")
@click.option("--timeout", default=5.0, show_default=True, help="Seconds that tmux has to answer.")
@click.option("--transport", type=click.Choice(["auto", "socket", "binary"]), default="auto")
@click.option("--via", metavar="COMMAND", help="What reaches another host, such as 'ssh build-1'.")
@click.option("--remote-command", default="paneproof", help="What runs paneproof there.")
@click.version_option(pp.__version__, prog_name="paneproof")
@click.pass_context
def main(ctx: click.Context, /, **settings: Any) -> None:
    """Prove tmux panes, and act only on what is proven.

    A PIN is a pane's key, an exact SESSION:WINDOW, a pane id such as %3, or a pin's text, which
    brings its own server.

    \b
    Exit status: 0 live or done, 1 error, 2 usage, 3 gone,
    4 changed or refused, 5 unavailable or unknown, 6 timed out,
    7 an agent needs input.
    """
    ctx.obj = ServerOptions(**settings)
