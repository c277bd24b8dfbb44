"""The commands that install and remove agents' hooks."""

import click

from paneproof._hooks import install as installer
from paneproof._hooks.agents import AGENTS
from paneproof.cli import arguments, output, parsing

_agent = click.argument("agent", type=click.Choice(list(AGENTS)))
_file = click.option(
    "--file", metavar="PATH", help="Change this settings file, instead of the user's own."
)


@parsing.group()
def hooks() -> None:
    """Install or remove hooks that report an agent's status.

    Hooks suit a status bar, which reads their reports with `paneproof status`. The commands `ask`,
    `ls` and `watch` do not need them.

    Example:

    \b
        paneproof hooks install claude --follower statuses.db
    """


@hooks.command()
@_agent
@_file
@arguments.store("follower")
def install(agent: str, file: str | None, follower: str) -> None:
    """Make an agent post its status to a follower store.

    It adds hooks to the agent's settings file. The other settings stay as they are.

    Example:

    \b
        paneproof hooks install claude --follower statuses.db
    """
    path = file or installer.settings_file(agent)
    has_written = installer.install(agent, path, follower)
    output.emit(output.line("installed" if has_written else "unchanged", path))


@hooks.command()
@_agent
@_file
@click.option(
    "--follower",
    metavar="PATH",
    expose_value=False,
    help="Ignored, so that the options of install work here too.",
)
def remove(agent: str, file: str | None) -> None:
    """Take paneproof's hooks out of an agent's settings.

    Example:

    \b
        paneproof hooks remove claude
    """
    path = file or installer.settings_file(agent)
    output.emit(output.line("removed" if installer.remove(path) else "unchanged", path))


COMMANDS = (hooks,)
