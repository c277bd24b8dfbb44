"""The command line. Only this package imports click and rich.

These modules are shared by the commands:

- `parsing` has the classes of commands, and tells paneproof's options from a program's own.
- `server` has the options that choose a tmux server, and finds a pane by its key or name.
- `arguments` has the arguments and options that several commands take.
- `output` prints results, and `errors` prints failures and chooses the exit status.
- `requests` describes what an agent asks, and `overview` adds keys and agents to a list of panes.

Each other module holds commands, and `_TASKS` says which. A command's docstring is its help, and
also its section of the manual, so it must read well as plain text and as Markdown.
"""

import importlib
import os
import sys
from typing import Any, NoReturn

import click

import paneproof as pp
from paneproof.cli import errors, parsing, server

_TASKS = {
    "Get started": {"demo": "demo", "doctor": "doctor", "completion": "completion"},
    "Start programs and agents": {"launching": "spawn ensure start respawn"},
    "See what is running": {"listing": "ls watch ps", "attach": "attach"},
    "Work with an agent": {"turns": "ask turn reply steer interrupt compact clear"},
    "Type into a pane and read its output": {
        "typing": "run submit send press",
        "reading": "capture read wait",
    },
    "Identify and change a pane": {"proofs": "pin prove whoami", "actions": "claim command"},
    "Kill and clean up": {"actions": "kill teardown", "debts": "debt"},
    "Keep names and statuses": {"files": "name block", "statuses": "status", "hooks": "hooks"},
    "Serve other programs": {"serve": "serve"},
}
"""The commands under each heading of the help, by the module that holds them."""

_MODULES = {
    command: module
    for task in _TASKS.values()
    for module, commands in task.items()
    for command in commands.split()
}

_EXIT_STATUSES = """\b
Exit status:
  0  done, or the pane is live     4  changed, refused or interrupted
  1  another error                 5  unavailable or unknown
  2  wrong usage or input          6  a wait timed out
  3  the pane is gone              7  an agent needs input
"""


class _Main(parsing.Group):
    """The top command. It loads only the module of the command that is run, to start quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"paneproof.cli.{_MODULES[cmd_name]}")
        commands: tuple[click.Command, ...] = module.COMMANDS
        return next(command for command in commands if command.name == cmd_name)

    def sections(self, ctx: click.Context) -> dict[str, list[str]]:
        return {heading: " ".join(task.values()).split() for heading, task in _TASKS.items()}

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_paragraph()
        formatter.write_text(_EXIT_STATUSES)

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        if sys.stdout is None:
            # Every write to this fails, and a command that prints nothing still works.
            sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
        kwargs["standalone_mode"] = False
        try:
            status: int | None = super().main(*args, **kwargs)
        except click.ClickException as error:
            errors.report_usage(error)
            status = error.exit_code
        except click.Abort:
            status = errors.INTERRUPTED
        except OSError as error:
            errors.report_system(error)
            # At its exit, the interpreter would try once more to write what is left.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = 1
        sys.exit(status or 0)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (pp.Error, UnicodeError, OverflowError) as error:
            errors.report(error, ctx)
            ctx.exit(errors.exit_status(error))
        except KeyboardInterrupt:
            ctx.exit(errors.INTERRUPTED)


@click.group(
    "paneproof",
    cls=_Main,
    params=server.options(hidden=False),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--timeout",
    default=5.0,
    show_default=True,
    metavar="SECONDS",
    help="How long tmux may take to answer. Put this one before the command.",
)
@click.version_option(pp.__version__, prog_name="paneproof")
@click.pass_context
def main(ctx: click.Context, timeout: float) -> None:
    """Run programs and agents in tmux panes, and never act on the wrong one.

    Most commands take a PANE. That is the key which `ensure` or `start` gave the pane, an exact
    `SESSION:WINDOW`, an id such as `%3`, or a pin. A pin is the text that `spawn` prints. It names
    one process on one server, and never a later process in that pane, so scripts should keep it.

    The options that choose a server may come before or after the command. For a command's own
    options and examples, run `paneproof COMMAND --help`.

    Examples:

    \b
        paneproof ensure builder -- bash
        paneproof run builder 'echo hello'
        paneproof ls
        paneproof kill builder
    """
    ctx.ensure_object(server.ServerOptions).timeout = timeout
