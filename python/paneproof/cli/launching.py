"""The commands that start a program in a pane."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

import paneproof as pp
from paneproof._agents.starts import starts_interface
from paneproof.cli import common
from paneproof.cli.common import ServerOptions

_F = TypeVar("_F", bound=Callable[..., Any])
_launcher = click.command(context_settings={"allow_interspersed_args": False})


def _size(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, int] | None:
    match = re.fullmatch(r"([0-9]{1,9})x([0-9]{1,9})", text or "")
    if text is not None and match is None:
        raise click.BadParameter("give columns and rows, such as 120x40")
    return None if match is None else (int(match[1]), int(match[2]))


def _all(*options: Callable[[_F], _F]) -> Callable[[_F], _F]:
    def decorate(command: _F) -> _F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


_program_options = _all(
    click.argument("argv", nargs=-1),
    click.option("--env", type=common.PAIR, multiple=True, help="A variable for this pane alone."),
    click.option(
        "--unset", multiple=True, metavar="NAME", help="A variable that it must not have."
    ),
    click.option("--clear-env", is_flag=True, help="Give it none of the server's variables."),
    click.option("--log", type=common.FILE, help="A file to append all its output to."),
    click.option("--cwd", type=common.FILE, help="Its working directory."),
    common.witness_option,
    common.json_option,
)
_SIDES = click.Choice(["below", "above", "left", "right"])
_pane_options = _all(
    click.option("--owner", help="Its owner."),
    click.option("--remain-on-exit", is_flag=True, help="Keep it on screen when its program ends."),
    click.option("--history-limit", type=int, help="Lines of history to keep."),
    click.option("--session", help="The exact name of its session."),
    click.option(
        "--new-session/--no-new-session", default=None, help="Demand or forbid a new one."
    ),
    click.option("--window-name", help="The name of its window."),
    click.option("--size", callback=_size, metavar="COLUMNSxROWS", help="The size of its window."),
    click.option("--split", type=common.PIN, help="Split this pane, and make no window."),
    click.option("--direction", type=_SIDES, default="below", help="Where the split goes."),
    click.option("--full", is_flag=True, help="Split across the whole window."),
    click.option("--length", help="Cells of the split, or a percentage."),
    click.option("--ledger", type=common.FILE, help="Record a debt, due once this command ends."),
)


_direct_option = click.option(
    "--direct/--no-direct", default=None, help="Demand or decline a channel for an agent."
)
_kind_option = click.option(
    "--kind", help="claude or codex, if ARGV is a wrapper with another name."
)


def _translated(server: ServerOptions, options: dict[str, Any]) -> dict[str, Any]:
    """The options as the API takes them."""
    env = dict(options["env"]) | dict.fromkeys(options.pop("unset"))
    ledger = server.ledger(options["ledger"]) if options["ledger"] else None
    return options | {"argv": options["argv"] or None, "env": env, "ledger": ledger}


@_launcher
@_program_options
@_pane_options
@click.pass_obj
def spawn(server: ServerOptions, /, as_json: bool, **options: Any) -> None:
    """Start ARGV, or a shell, in a new pane, and print its pin."""
    tmux = server.tmux(options["split"], *options["witnesses"])
    common.show_pin(tmux.spawn(**_translated(server, options)), as_json)


@click.command()
@common.pin_argument
@_program_options
@click.option("--reap/--no-reap", default=None, help="End the old processes first (the default).")
@common.grace_option
@common.store_option("ledger", required=False)
@click.pass_obj
def respawn(server: ServerOptions, /, pin: pp.Pin, as_json: bool, **options: Any) -> None:
    """Replace a pane's occupant, and print the new pin. Put -- before an ARGV with options."""
    common.show_pin(server.tmux(pin).respawn(pin, **_translated(server, options)), as_json)


@click.command()
@click.argument("key")
@_program_options
@click.option("--name", help="The name to write for KEY.")
@common.store_option("names", required=False)
@click.option("--key-env", default="PANEPROOF_KEY", show_default=True, help="KEY's variable.")
@_kind_option
@click.option("--resume", is_flag=True, help="A new agent goes on with KEY's last conversation.")
@_direct_option
@_pane_options
@click.pass_obj
def ensure(server: ServerOptions, /, names: str | None, as_json: bool, **options: Any) -> None:
    """Print the pin of the pane with KEY, or start one. Put -- before an ARGV with options.

    Claude Code or Codex is started as the command start does it.
    """
    tmux = server.tmux(options["split"], *options["witnesses"])
    for_agent = {name: options.pop(name) for name in ("kind", "resume", "direct")}
    given: dict[str, Any] = _translated(server, options) | {
        "names": pp.Names(names) if names else None
    }
    if for_agent["kind"] or starts_interface(options["argv"]):
        pin = pp.Agent.ensure(tmux, **for_agent, **given).pin
    elif for_agent["resume"] or for_agent["direct"] is not None:
        raise click.UsageError("--resume and --direct are for an agent; name its --kind")
    else:
        pin = tmux.ensure(**given)
    common.show_pin(pin, as_json)


@_launcher
@_program_options
@_kind_option
@click.option("--key", help="Find the agent with this key, or give the new one this key.")
@click.option("--resume", metavar="SESSION_ID", help="Go on with this conversation.")
@click.option("--resume-key", is_flag=True, help="Go on with the key's last conversation.")
@_direct_option
@_pane_options
@click.pass_obj
def start(
    server: ServerOptions, /, key: str | None, resume_key: bool, as_json: bool, **options: Any
) -> None:
    """Start Claude Code or Codex, and print its pin once it is ready."""
    if (key is None and resume_key) or (key is not None and options["resume"] is not None):
        raise click.UsageError("--resume-key goes with --key, and --resume goes without it")
    tmux = server.tmux(options["split"], *options["witnesses"])
    given = _translated(server, options) | {"argv": options["argv"]}
    if key is None:
        agent = pp.Agent.start(tmux, **given)
    else:
        given["resume"] = resume_key
        agent = pp.Agent.ensure(tmux, key, **given)
    common.show_pin(agent.pin, as_json)


COMMANDS = spawn, respawn, ensure, start
