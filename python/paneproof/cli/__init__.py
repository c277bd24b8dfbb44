"""The command line. Only this package imports click and rich."""

from typing import Any

import click

import paneproof as pp
from paneproof.cli import actions, demo, doctor, looking, stores
from paneproof.cli.common import Server, exit_status
from paneproof.cli.output import printable


class _Main(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (pp.Error, UnicodeError, OverflowError) as error:
            click.echo(f"paneproof: {printable(str(error))}", err=True)
            ctx.exit(exit_status(error))
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("-S", "path", metavar="PATH", help="The server's socket.")
@click.option("-L", "name", metavar="NAME", help="The name of the server's socket.")
@click.option("--timeout", default=5.0, show_default=True, help="Seconds that tmux has to answer.")
@click.option("--transport", type=click.Choice(["auto", "socket", "binary"]), default="auto")
@click.version_option(pp.__version__, prog_name="paneproof")
@click.pass_context
def main(ctx: click.Context, /, **settings: Any) -> None:
    """Prove tmux panes, and act only on what is proven.

    A PIN is a pin's text, which brings its own server, or a pane id such as %3.

    \b
    Exit status: 0 live or done, 1 error, 2 usage, 3 gone,
    4 changed or refused, 5 unavailable or unknown.
    """
    ctx.obj = Server(**settings)


for _module in (looking, actions, stores, doctor, demo):
    for _command in _module.COMMANDS:
        main.add_command(_command)
