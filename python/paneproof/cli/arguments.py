"""The arguments and options that several commands take."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import attrs
import click

import paneproof as pp
from paneproof._values.pin import as_pin
from paneproof.cli import errors, output
from paneproof.cli.server import ServerOptions

_F = TypeVar("_F", bound=Callable[..., Any])
_MOST_INPUT = 8 << 20
_STORES = {
    "ledger": "The ledger: a file that lists the panes to clean up.",
    "follower": "The follower store: a file that holds statuses.",
    "names": "The directory that holds names.",
}


class _PaneType(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "pane"

    def convert(self, value: Any, param: Any, ctx: Any) -> pp.Pin | None:
        if ctx.resilient_parsing:  # A shell is completing a word, and must not wait for tmux.
            return None
        if value == "":
            self.fail("it is empty. Give a key, a SESSION:WINDOW, an id or a pin.", param, ctx)
        if not isinstance(value, str) or re.match(r"%|\W*pp\d+:", value.strip()):
            return as_pin(value)
        server: ServerOptions = ctx.ensure_object(ServerOptions)
        return server.find_pane(value)


class _PairType(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "name=value"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[str, str]:
        name, equals, text = value.partition("=")
        if not (name and equals):
            self.fail(f"{value!r} is not of the form NAME=VALUE.", param, ctx)
        return name, text


class _SecondsType(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "seconds"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        try:
            return float(value)
        except ValueError:
            self.fail(f"{value!r} is not a number of seconds, such as 30 or 0.5.", param, ctx)


def _check_pid(ctx: click.Context, param: click.Parameter, pid: int | None) -> int | None:
    if pid is not None and not 0 <= pid < 2**31:
        raise click.BadParameter(f"no process can have the pid {pid}.")
    return pid


PANE, PAIR, SECONDS, FILE = _PaneType(), _PairType(), _SecondsType(), click.Path(readable=False)

pane = click.argument("pin", type=PANE, metavar="PANE")
json = click.option(
    "--json",
    "as_json",
    is_flag=True,
    is_eager=True,
    callback=lambda ctx, param, is_given: ctx.meta.setdefault(errors.WANTS_JSON, is_given),
    help="Print the result, or the error, as JSON.",
)
pid = click.option(
    "--pid", type=int, callback=_check_pid, metavar="PID", help="Require the pane to have this pid."
)
grace = click.option(
    "--grace",
    type=SECONDS,
    default=2.0,
    show_default=True,
    help="How long processes have between SIGTERM and SIGKILL.",
)
reap = click.option(
    "--reap/--no-reap",
    default=True,
    help="Also end the processes that the pane has started. This is the default.",
)
daemons = click.option(
    "--daemons", is_flag=True, help="Also end those that have detached as daemons."
)
witnesses = click.option(
    "--witness",
    "witnesses",
    type=PANE,
    multiple=True,
    help="Act only if this other pane is live. Can be repeated.",
)


def timeout(default: float | None, help: str) -> Callable[[_F], _F]:
    """Return the option `--timeout` of a command that waits."""
    help += " By default there is no limit." if default is None else ""
    return click.option("--timeout", type=SECONDS, default=default, show_default=True, help=help)


def store(kind: str, *, optional: str | None = None) -> Callable[[_F], _F]:
    """Return the option `--KIND PATH`, which defaults to `$PANEPROOF_KIND`.

    The option is required, unless `optional` says what giving it does.
    """
    return click.option(
        f"--{kind}",
        type=FILE,
        envvar=f"PANEPROOF_{kind.upper()}",
        show_envvar=True,
        required=optional is None,
        help=optional or _STORES[kind],
    )


def is_missing(path: str) -> bool:
    """Return whether a store is known not to exist. One that cannot be reached may well exist."""
    try:
        os.stat(os.path.expanduser(path))
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


@contextmanager
def without_creating(kind: str, path: str) -> Iterator[str]:
    """Yield the path of a store for a command that adds nothing to it.

    If the store does not exist, as on a first run or after a typing mistake, this says so and
    yields a temporary path. The command then does just what it does with an empty store.
    """
    if not is_missing(path):
        yield path
        return
    import tempfile  # Slow to load, and seldom needed.

    notice = f"--{kind} {path!r} does not exist, so it counts as empty. It was not created."
    with tempfile.TemporaryDirectory() as directory:
        try:
            yield os.path.join(directory, kind)
        except Exception as error:
            error.add_note(notice)
            raise
    output.warn(notice)


def text_or_input(text: str | None) -> str:
    """Return `text`, or else all of standard input, which must be UTF-8 and must end."""
    if text is not None:
        return text
    if sys.stdin is None:
        raise click.UsageError("No text was given, and standard input is closed.")
    if sys.stdin.isatty():
        output.warn("No text was given. Type it here, and end it with Ctrl-D on a new line.")
    content = sys.stdin.buffer.read(_MOST_INPUT + 1)
    if len(content) > _MOST_INPUT:
        raise pp.InvalidInput(f"Standard input is longer than the limit of {_MOST_INPUT} bytes.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise pp.InvalidInput(
            f"Standard input is not UTF-8 at byte {error.start}. Convert it to UTF-8 first."
        ) from error


def pattern(text: str, is_regex: bool) -> str | re.Pattern[str]:
    """Return a pattern for the API. In a regular expression, `^` and `$` match at each line."""
    try:
        return re.compile(text, re.MULTILINE) if is_regex else text
    except re.error as error:
        raise click.UsageError(
            f"{text!r} is not a regular expression: {error}. For plain text, leave out --regex."
        ) from error


def with_pid(pin: pp.Pin, pid: int | None) -> pp.Pin:
    """Return `pin` with the pid that `--pid` gave it."""
    if pid is not None and pin.pid not in (None, pid):
        raise click.UsageError(f"That pin already has the pid {pin.pid}. Leave out --pid.")
    return pin if pid is None else attrs.evolve(pin, pid=pid)
