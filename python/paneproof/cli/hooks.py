"""Installing and removing agents' hooks."""

import click

from paneproof._hooks import install as installer
from paneproof._hooks.agents import AGENTS
from paneproof.cli import common, output

_agent = click.argument("agent", type=click.Choice(list(AGENTS)))
_file = click.option("--file", metavar="PATH", help="Its settings file, if not the user's own.")


@click.group()
def hooks() -> None:
    """Hooks that post an agent's status."""


@hooks.command()
@_agent
@_file
@common.store_option("follower")
def install(agent: str, file: str | None, follower: str) -> None:
    """Make an agent report to a follower's store. Other entries of its settings stay."""
    path = file or installer.settings_file(agent)
    has_written = installer.install(agent, path, follower)
    output.emit(output.line("installed" if has_written else "unchanged", path))


@hooks.command()
@_agent
@_file
@click.option("--follower", metavar="PATH", expose_value=False, help="Allowed, and not needed.")
def remove(agent: str, file: str | None) -> None:
    """Take paneproof's hooks out of an agent's settings."""
    path = file or installer.settings_file(agent)
    output.emit(output.line("removed" if installer.remove(path) else "unchanged", path))


COMMANDS = (hooks,)
