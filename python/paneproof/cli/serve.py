"""The API for other hosts and other languages."""

import click

from paneproof.cli import output, parsing
from paneproof.cli.server import ServerOptions


@parsing.command()
@click.option("--schema", is_flag=True, help="Print the methods as OpenRPC, and serve nothing.")
@click.pass_obj
def serve(server: ServerOptions, schema: bool) -> None:
    """Offer the library as JSON-RPC on standard input and output.

    Each message is one line of JSON-RPC 2.0. Programs in other languages use this, and `--via` runs
    it on the remote host.

    Examples:

    \b
        paneproof serve
        paneproof serve --schema
    """
    # These are slow to load, and `paneproof --help` loads this module.
    from paneproof._serve import schema as document
    from paneproof._serve import server as rpc

    if schema:
        output.emit_json(document.schema())
    else:
        rpc.serve(server.tmux())


COMMANDS = (serve,)
