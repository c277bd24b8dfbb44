"""The API for other hosts and other languages."""

import click

from paneproof.cli import output
from paneproof.cli.common import ServerOptions


@click.command()
@click.option("--schema", is_flag=True, help="Print the methods as OpenRPC, and serve nothing.")
@click.pass_obj
def serve(settings: ServerOptions, schema: bool) -> None:
    """Answer JSON-RPC 2.0 on standard input and output, one message a line."""
    from paneproof._serve import schema as document
    from paneproof._serve import server

    if schema:
        output.emit_json(document.schema())
    else:
        server.serve(settings.tmux())


COMMANDS = (serve,)
