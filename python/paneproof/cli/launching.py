"""The commands that start a program in a pane."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import click

import paneproof as pp
from paneproof._agents import starts
from paneproof._agents.kinds import kinds
from paneproof._values.log import log
from paneproof.cli import arguments, output, parsing, requests
from paneproof.cli.server import ServerOptions

_F = TypeVar("_F", bound=Callable[..., Any])


def _size(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, int] | None:
    match = re.fullmatch(r"([0-9]{1,9})x([0-9]{1,9})", text or "")
    if text is not None and match is None:
        raise click.BadParameter("give columns and rows, such as 120x40.")
    return None if match is None else (int(match[1]), int(match[2]))


def _kind(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    if name is not None and name not in kinds():
        raise click.BadParameter(f"{name!r} is not one of {output.listed(list(kinds()))}.")
    return name


def _all(*options: Callable[[_F], _F]) -> Callable[[_F], _F]:
    def decorate(command: _F) -> _F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


_program = click.argument("argv", nargs=-1, metavar="[-- PROGRAM [ARGS]...]")
_program_options = _all(
    click.option("--cwd", type=arguments.FILE, help="Start the program in this directory."),
    click.option(
        "--env",
        type=arguments.PAIR,
        multiple=True,
        help="Set an environment variable for this pane alone. Can be repeated.",
    ),
    click.option(
        "--unset",
        multiple=True,
        metavar="NAME",
        help="Leave out an environment variable. Can be repeated.",
    ),
    click.option("--clear-env", is_flag=True, help="Inherit no environment variables."),
    click.option("--log", type=arguments.FILE, help="Append all the pane's output to this file."),
)
_pane_options = _all(
    click.option("--owner", help="Mark the pane as this owner's, for ls and teardown."),
    click.option("--remain-on-exit", is_flag=True, help="Keep the pane when its program ends."),
    click.option(
        "--history-limit", type=int, metavar="LINES", help="Keep this many lines of history."
    ),
    click.option("--session", metavar="NAME", help="Use this session, instead of 'paneproof'."),
    click.option(
        "--new-session/--no-new-session",
        default=None,
        help="Require the session to be new, or to exist. By default it is made if need be.",
    ),
    click.option("--window-name", metavar="NAME", help="Give the new window this name."),
    click.option(
        "--size", callback=_size, metavar="COLUMNSxROWS", help="Give the new window this size."
    ),
    click.option("--split", type=arguments.PANE, help="Split this pane, and make no new window."),
    click.option(
        "--direction",
        type=click.Choice(["below", "above", "left", "right"]),
        default="below",
        metavar="SIDE",
        help="Put the split below (the default), above, left or right.",
    ),
    click.option("--full", is_flag=True, help="Make the split span the whole window."),
    click.option(
        "--length", metavar="SIZE", help="Give the split this many cells, or a share such as 30%."
    ),
    click.option(
        "--ledger",
        type=arguments.FILE,
        help="Record the pane in this ledger, so that the next debt replay kills it.",
    ),
)
_agent_options = _all(
    click.option(
        "--kind",
        callback=_kind,
        metavar="AGENT",
        help="Treat the program as claude or codex, if it is a wrapper with another name.",
    ),
    click.option(
        "--direct/--no-direct",
        default=None,
        help="Require a direct channel to the agent, or use only its screen. By default a "
        "channel is used if there is one.",
    ),
)
_last_options = _all(arguments.witnesses, arguments.json)


def _for_api(server: ServerOptions, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options in the form that the library takes."""
    env = dict(options["env"]) | dict.fromkeys(options.pop("unset"))
    ledger = server.ledger(options["ledger"]) if options["ledger"] else None
    return options | {"argv": options["argv"] or None, "env": env, "ledger": ledger}


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        output.warn(record.getMessage())


@contextmanager
def _showing_warnings() -> Iterator[None]:
    """Show the library's warnings about a launch."""
    log.addHandler(handler := _Warnings(logging.WARNING))
    try:
        yield
    finally:
        log.removeHandler(handler)


def _announce(server: ServerOptions, agent: pp.Agent, key: str | None, as_json: bool) -> None:
    """Print an agent's pin, and say so if the agent is waiting for a reply."""
    output.emit_pin(agent.pin, as_json)
    # The agent has been started, so the command must not fail now.
    with suppress(pp.Error):
        if request := agent.status().request:
            output.warn(*requests.describe(request, agent.pin.pane_id, key, server))


@parsing.program_command(late_options="none")
@_program
@_program_options
@_pane_options
@_last_options
@click.pass_obj
def spawn(server: ServerOptions, /, as_json: bool, **options: Any) -> None:
    """Start a program in a new pane, and print the pane's pin.

    Without a PROGRAM, it starts your shell. It creates the session and the server if need be, and
    never takes your focus. Every word after PROGRAM goes to that program, so put paneproof's
    options first.

    Examples:

    \b
        paneproof spawn -- sleep 600
        paneproof spawn -L work --window-name logs -- tail -F app.log
    """
    tmux = server.tmux(options["split"], *options["witnesses"])
    with _showing_warnings():
        output.emit_pin(tmux.spawn(**_for_api(server, options)), as_json)


@parsing.program_command(late_options="all")
@arguments.pane
@_program
@_program_options
@click.option(
    "--reap/--no-reap", default=None, help="End all the old processes first. This is the default."
)
@arguments.grace
@arguments.store("ledger", optional="Move the pane's debt in this ledger to the new program.")
@_last_options
@click.pass_obj
def respawn(server: ServerOptions, /, pin: pp.Pin, as_json: bool, **options: Any) -> None:
    """Replace the program in a pane, and print the new pin.

    The pane keeps its place, its key and its owner. Put `--` before a PROGRAM that has options.

    Example:

    \b
        paneproof respawn builder -- bash --norc
    """
    with _showing_warnings():
        output.emit_pin(server.tmux(pin).respawn(pin, **_for_api(server, options)), as_json)


@parsing.program_command(late_options="all")
@click.argument("key")
@_program
@click.option("--name", help="Give the key this display name, which paneproof name get prints.")
@arguments.store("names", optional="The directory in which to store that name.")
@click.option(
    "--key-env",
    default="PANEPROOF_KEY",
    show_default=True,
    metavar="NAME",
    help="The environment variable in which the program gets its key.",
)
@click.option("--resume", is_flag=True, help="Have a new agent resume the key's last conversation.")
@_agent_options
@_program_options
@_pane_options
@_last_options
@click.pass_obj
def ensure(server: ServerOptions, /, names: str | None, as_json: bool, **options: Any) -> None:
    """Find the pane that has a key, or start it, and print its pin.

    A KEY is any name that you choose, and other commands take it as their PANE. Running `ensure`
    again finds the same pane, and starts nothing. Claude Code and Codex are started as `start` does
    it. Put `--` before a PROGRAM that has options.

    Examples:

    \b
        paneproof ensure builder -- bash --norc
        paneproof ensure reviewer --resume -- codex -s read-only
    """
    tmux = server.tmux(options["split"], *options["witnesses"])
    for_agent = {name: options.pop(name) for name in ("kind", "resume", "direct")}
    given: dict[str, Any] = _for_api(server, options) | {
        "names": pp.Names(names) if names else None
    }
    with _showing_warnings():
        if for_agent["kind"] or starts.starts_interface(options["argv"]):
            _announce(server, pp.Agent.ensure(tmux, **for_agent, **given), given["key"], as_json)
        elif for_agent["resume"] or for_agent["direct"] is not None:
            raise click.UsageError(
                "--resume and --direct are for an agent, and this program is not claude or codex. "
                "If it is a wrapper for one, add --kind."
            )
        else:
            output.emit_pin(tmux.ensure(**given), as_json)


@parsing.program_command(late_options="none")
@click.argument("argv", nargs=-1, required=True, metavar="AGENT [ARGS]...")
@click.option("--key", help="Give the agent this key. If one already has it, start nothing.")
@click.option("--resume", metavar="SESSION_ID", help="Resume the conversation with this id.")
@click.option("--resume-key", is_flag=True, help="Resume the last conversation that --key had.")
@_agent_options
@_program_options
@_pane_options
@_last_options
@click.pass_obj
def start(
    server: ServerOptions, /, key: str | None, resume_key: bool, as_json: bool, **options: Any
) -> None:
    """Start Claude Code or Codex, and print its pin once it is ready.

    AGENT is `claude` or `codex`, which must be installed and logged in. Every word after it goes to
    the agent, so put paneproof's options first. With `--key`, later commands can name the agent by
    that key.

    It waits up to a minute, until the agent is idle or shows a dialog, such as the one that asks
    whether to trust a directory. Answer a dialog with `reply`, or yourself after `attach`. Then
    give the agent work with `ask`, and end it with `kill`.

    Examples:

    \b
        paneproof start --key reviewer claude
        paneproof start --key builder --resume-key codex -s workspace-write
    """
    if key is None and resume_key:
        raise click.UsageError("--resume-key needs --key, to know whose conversation to resume.")
    if key is not None and options["resume"] is not None:
        raise click.UsageError("--resume cannot go with --key. Use --resume-key, or drop --key.")
    if options["kind"] is None and starts.kind_in(list(options["argv"])) is None:
        raise click.UsageError(
            f"{options['argv'][0]!r} is not claude or codex. If it is a wrapper for one, add "
            "--kind. For any other program, use spawn or ensure."
        )
    tmux = server.tmux(options["split"], *options["witnesses"])
    given = _for_api(server, options)
    with _showing_warnings():
        if key is None:
            agent = pp.Agent.start(tmux, **given)
        else:
            given["resume"] = resume_key
            agent = pp.Agent.ensure(tmux, key, **given)
    _announce(server, agent, key, as_json)


COMMANDS = spawn, ensure, start, respawn
