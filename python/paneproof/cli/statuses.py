"""The commands that read and write a follower store."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

import paneproof as pp
from paneproof._backend.waiting import Deadline
from paneproof.cli import arguments, output, parsing

_follower = arguments.store("follower")
_CHECK_EVERY = 0.05
"""Seconds between the checks for a store that does not exist yet."""


@contextmanager
def _existing(path: str) -> Iterator[pp.Follower]:
    with arguments.without_creating("follower", path) as found, pp.Follower(found) as follower:
        yield follower


def _await_store(path: str, timeout: float) -> float:
    """Wait until somebody else has created the store, and return the seconds that are left."""
    deadline = Deadline(timeout)
    output.warn(f"--follower {path!r} does not exist yet. Waiting for a post to create it.")
    while arguments.is_missing(path):
        if not deadline.left():
            raise pp.WaitTimeout(f"Timed out after {timeout:g} s: {path!r} still does not exist.")
        time.sleep(min(deadline.left(), _CHECK_EVERY))
    return deadline.left()


def _parse_json(what: str, text: str | None) -> Any:
    try:
        return json.loads(arguments.text_or_input(None if text == "-" else text))
    except (json.JSONDecodeError, RecursionError) as error:
        raise pp.InvalidInput(
            f"The {what} is not JSON: {error}. In a shell, put single quotes around it."
        ) from error


@parsing.group()
def status() -> None:
    """Post and read statuses that follow a terminal when it moves.

    A program posts under the key that it was started with. If your application later shows its
    terminal under another key, `sync` tells the store, and the status then shows under that key.

    Examples:

    \b
        paneproof status post tab-1 '{"state": "idle"}' --follower statuses.db
        paneproof status get tab-1 --follower statuses.db
    """


@status.command("get")
@click.argument("key")
@_follower
@arguments.json
def get_status(key: str, follower: str, as_json: bool) -> None:
    """Print the status that shows under a key, or null.

    With `--json`, it also prints where the status came from, and when.

    Example:

    \b
        paneproof status get tab-1 --follower statuses.db
    """
    with _existing(follower) as store:
        found = store.status(key)
    output.emit_json(found if as_json or found is None else found.data)


@status.command()
@click.argument("key")
@click.argument("data", required=False)
@_follower
@click.option(
    "--origin",
    type=click.Choice(["hook", "osc"]),
    default="hook",
    show_default=True,
    help="With hook, KEY is the one that the terminal's program was started with. With osc, it is "
    "the one under which your application shows the terminal.",
)
@click.option("--at", type=arguments.SECONDS, help="When it became true, in seconds since 1970.")
@click.option("--timeout", type=arguments.SECONDS, help="How long to wait for a locked store.")
def post(key: str, data: str | None, follower: str, **options: Any) -> None:
    """Post a status, which is any JSON value, under a key.

    Without DATA, it reads standard input.

    Example:

    \b
        paneproof status post tab-1 '{"state": "idle"}' --follower statuses.db
    """
    value = _parse_json("status", data)
    pp.Follower(follower).post(key, value, **options)


@status.command()
@click.argument("key")
@_follower
@click.option(
    "--state", "states", multiple=True, help="Wait for this state, such as idle. Can be repeated."
)
@arguments.timeout(30.0, "How long to wait.")
@arguments.json
def wait(key: str, follower: str, states: tuple[str, ...], timeout: float, as_json: bool) -> None:
    """Wait until a key has a status, and print it.

    Example:

    \b
        paneproof status wait tab-1 --state idle --follower statuses.db
    """
    if arguments.is_missing(follower):
        timeout = _await_store(follower, timeout)
    found = pp.Follower(follower).wait(key, timeout=timeout, state=states)
    output.emit_json(found if as_json else found.data)


@status.command()
@click.argument("key")
@_follower
def clear(key: str, follower: str) -> None:
    """Delete every status that shows under a key.

    Example:

    \b
        paneproof status clear tab-1 --follower statuses.db
    """
    with _existing(follower) as store:
        store.clear(key)


@status.command()
@click.argument("key")
@_follower
def resolve(key: str, follower: str) -> None:
    """Print the key under which posts to a key now show.

    Example:

    \b
        paneproof status resolve tab-1 --follower statuses.db
    """
    with _existing(follower) as store:
        output.emit_text(store.resolve(key))


@status.command()
@click.argument("terminals", required=False)
@_follower
def sync(terminals: str | None, follower: str) -> None:
    """Tell the store where every terminal is, and print the moves.

    TERMINALS is a JSON list, with an object for each terminal. The object has the terminal's `id`,
    the key that was `exported` to its program, and the key under which it is `shown` now. A
    terminal that is left out counts as closed. Without TERMINALS, it reads standard input.

    Example:

    \b
        paneproof status sync --follower statuses.db \\
            '[{"id": "pty1", "exported": "tab-1", "shown": "tab-2"}]'
    """
    try:
        inventory = [pp.Terminal(**each) for each in _parse_json("list of terminals", terminals)]
        output.emit_json(pp.Follower(follower).sync(inventory))
    except TypeError as error:
        raise pp.InvalidInput(
            "The terminals must be a JSON list of objects, each with id, exported and shown."
        ) from error


@status.command()
@click.argument("terminal")
@click.argument("key")
@_follower
def transfer(terminal: str, key: str, follower: str) -> None:
    """Move a terminal's status to a key now, ahead of the next sync.

    TERMINAL is an `id` that `sync` was given. A later `sync` that still shows the terminal under
    its previous key does not move the status back.

    Example:

    \b
        paneproof status transfer pty1 tab-3 --follower statuses.db
    """
    with _existing(follower) as store:
        output.emit_json(store.transfer(terminal, key))


@status.command()
@click.argument("terminal")
@_follower
def explain(terminal: str, follower: str) -> None:
    """Say why a terminal's status did or did not move.

    TERMINAL is an `id` that `sync` was given.

    Example:

    \b
        paneproof status explain pty1 --follower statuses.db
    """
    with _existing(follower) as store:
        output.emit_text(store.explain(terminal))


COMMANDS = (status,)
