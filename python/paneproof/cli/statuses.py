"""The commands over a follower's store."""

from __future__ import annotations

import json
from typing import Any

import click

import paneproof as pp
from paneproof.cli import common, output


@click.group()
def status() -> None:
    """Statuses that follow their terminals."""


@status.command("get")
@click.argument("key")
@common.store_option("follower")
@common.json_option
def get_status(key: str, follower: str, as_json: bool) -> None:
    """Print the data that shows under KEY, or null."""
    found = pp.Follower(follower).status(key)
    output.emit_json(found if as_json or found is None else found.data)


@status.command()
@click.argument("key")
@click.argument("data", required=False)
@common.store_option("follower")
@click.option("--origin", type=click.Choice(["hook", "osc"]), default="hook", show_default=True)
@click.option("--at", type=float, help="When it became true, in seconds since 1970.")
@click.option("--timeout", type=float, help="Seconds to wait for a locked store.")
def post(key: str, data: str | None, follower: str, **options: Any) -> None:
    """Post DATA, or standard input, under KEY. Either is JSON."""
    value = _parsed("status", data)
    pp.Follower(follower).post(key, value, **options)


def _parsed(what: str, text: str | None) -> Any:
    try:
        return json.loads(common.read_input() if text in (None, "-") else text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise pp.InvalidInput(f"the {what} is not JSON: {error}") from error


@status.command()
@click.argument("key")
@common.store_option("follower")
@click.option("--state", "states", multiple=True, help="A state to wait for, such as idle.")
@click.option("--timeout", default=30.0, show_default=True, help="Seconds to wait.")
@common.json_option
def wait(key: str, follower: str, states: tuple[str, ...], timeout: float, as_json: bool) -> None:
    """Wait until KEY has a status, or one with such a state, and print its data."""
    found = pp.Follower(follower).wait(key, timeout=timeout, state=states)
    output.emit_json(found if as_json else found.data)


@status.command()
@click.argument("key")
@common.store_option("follower")
def clear(key: str, follower: str) -> None:
    """Delete every post that shows under KEY."""
    pp.Follower(follower).clear(key)


@status.command()
@click.argument("key")
@common.store_option("follower")
def resolve(key: str, follower: str) -> None:
    """Print the key under which posts to KEY show."""
    output.emit_text(pp.Follower(follower).resolve(key))


@status.command()
@click.argument("terminals", required=False)
@common.store_option("follower")
def sync(terminals: str | None, follower: str) -> None:
    """Take the whole inventory as a JSON list, or from standard input, and print the moves."""
    try:
        inventory = [pp.Terminal(**each) for each in _parsed("inventory", terminals)]
        output.emit_json(pp.Follower(follower).sync(inventory))
    except TypeError as error:
        raise pp.InvalidInput(f"give objects with id, exported and shown: {error}") from error


@status.command()
@click.argument("terminal")
@click.argument("key")
@common.store_option("follower")
def transfer(terminal: str, key: str, follower: str) -> None:
    """Show a terminal's status under KEY now, and print the move."""
    output.emit_json(pp.Follower(follower).transfer(terminal, key))


@status.command()
@click.argument("terminal")
@common.store_option("follower")
def explain(terminal: str, follower: str) -> None:
    """Say why a terminal did or did not move."""
    output.emit_text(pp.Follower(follower).explain(terminal))


COMMANDS = (status,)
