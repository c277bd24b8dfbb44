"""What the commands share: the server, the common options and the exit statuses."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar

import attrs
import click

import paneproof as pp
from paneproof._values.json import pin_object
from paneproof._values.pin import as_pin
from paneproof.cli.output import emit, emit_json, line

_F = TypeVar("_F", bound=Callable[..., Any])
_MOST_INPUT = 8 << 20

EXIT = {"live": 0, "killed": 0, "already_gone": 0, "gone": 3, "changed": 4, "refused": 4}
EXIT |= {"unavailable": 5, "unknown": 5}


def exit_status(error: Exception) -> int:
    """The exit status for an error."""
    match error:
        case pp.InvalidInput() | UnicodeError() | OverflowError():
            return 2
        case pp.NotLive():
            return EXIT["gone"]
        case pp.IdentityChanged() | pp.OwnerChanged() | pp.Refused():
            return EXIT["refused"]
        case pp.ProofUnavailable() | pp.OutcomeUnknown():
            return EXIT["unknown"]
        case pp.WaitTimeout():
            return 6
    return 1


@attrs.frozen
class ServerOptions:
    """The options before the command."""

    path: str | None
    name: str | None
    timeout: float
    transport: Literal["auto", "socket", "binary"]
    via: str | None
    remote_command: str

    @property
    def is_named(self) -> bool:
        """Whether `-S` or `-L` was given."""
        return self.path is not None or self.name is not None

    def tmux(self, *pins: pp.Pin | None) -> pp.Tmux:
        """The server that was named, else that of the first pin with one, else the default."""
        own = next((pin.socket_path for pin in pins if pin and pin.socket_path), None)
        path = self.path if self.is_named else own
        try:
            via = None if self.via is None else shlex.split(self.via)
        except ValueError as error:
            raise click.UsageError(f"--via cannot be split into words: {error}") from error
        return pp.Tmux(
            path,
            socket_name=self.name,
            timeout=self.timeout,
            transport=self.transport,
            via=via,
            remote_command=self.remote_command,
        )

    def ledger(self, path: str) -> pp.Ledger:
        """The ledger at `path`, with these settings."""
        return pp.Ledger(path, timeout=self.timeout, transport=self.transport)


class _PinType(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "pin"

    def convert(self, value: Any, param: Any, ctx: Any) -> pp.Pin:
        if not isinstance(value, str) or not value or re.match(r"%|\W*pp\d+:", value.strip()):
            return as_pin(value)
        tmux: pp.Tmux = ctx.find_object(ServerOptions).tmux()
        session, colon, window = value.partition(":")
        panes = {it.id: it for it in tmux.find(key=value)}
        panes |= {it.id: it for it in (tmux.find(session, window) if colon else ())}
        found = [it for it in panes.values() if not it.dead] or [*panes.values()]
        if len(found) > 1:
            ids = ", ".join(pane.id for pane in found)
            raise pp.Refused(f"{value!r} names {ids}; give one of those", "ambiguous")
        if not found:
            raise pp.ProofUnavailable(f"no pane has the key or the SESSION:WINDOW {value!r}")
        return found[0].pin


class _PairType(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "name=value"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[str, str]:
        name, equals, text = value.partition("=")
        if not (name and equals):
            self.fail(f"{value!r} is not NAME=VALUE", param, ctx)
        return name, text


PIN, PAIR, FILE = _PinType(), _PairType(), click.Path(readable=False)

pin_argument = click.argument("pin", type=PIN)
WANTS_JSON = "paneproof.json"
json_option = click.option(
    "--json",
    "as_json",
    is_flag=True,
    is_eager=True,
    callback=lambda ctx, param, is_given: ctx.meta.setdefault(WANTS_JSON, is_given),
    help="Print JSON.",
)
pid_option = click.option("--pid", type=int, help="The pid that the pane must have.")
grace_option = click.option("--grace", default=2.0, show_default=True, help="Seconds until KILL.")
reap_option = click.option("--reap/--no-reap", default=True, help="End its processes too.")
daemons_option = click.option("--daemons", is_flag=True, help="End its full daemons too.")
witness_option = click.option(
    "--witness", "witnesses", type=PIN, multiple=True, help="A pin that must be live."
)
field_option = click.option(
    "--field", "fields", type=PAIR, multiple=True, metavar="NAME=FORMAT", help="A tmux format."
)


def store_option(kind: str, *, required: bool = True) -> Callable[[_F], _F]:
    """`--KIND PATH`, or the variable `PANEPROOF_KIND`."""
    variable = f"PANEPROOF_{kind.upper()}"
    return click.option(
        f"--{kind}", type=FILE, envvar=variable, show_envvar=True, required=required
    )


def show_pin(pin: pp.Pin, as_json: bool) -> None:
    """Print just a pin's text, or its fields as JSON."""
    if as_json:
        emit_json(pin_object(pin))
    else:
        emit(str(pin))


def finish(outcomes: Iterable[pp.Outcome], as_json: object | None) -> None:
    """Print `outcomes`, or `as_json` in their place, and exit with the status of the worst."""
    status = 0
    for outcome in outcomes:
        status = max(status, EXIT[outcome.status], 0 if outcome.ok else 1)
        if as_json is None:
            survivors = ",".join(map(str, outcome.survivors)) or None
            emit(
                line(outcome.pin and outcome.pin.pane_id, outcome.status, outcome.reason, survivors)
            )
    if as_json is not None:
        emit_json(as_json)
    click.get_current_context().exit(status)


def read_input() -> str:
    """Standard input, which must be UTF-8. An endless one is refused before it fills memory."""
    content = sys.stdin.buffer.read(_MOST_INPUT + 1)
    if len(content) > _MOST_INPUT:
        raise pp.InvalidInput(f"the input is past the limit of {_MOST_INPUT} bytes")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise pp.InvalidInput(f"the input is not UTF-8 at byte {error.start}") from error


def pattern(text: str, is_regex: bool) -> str | re.Pattern[str]:
    """A pattern as the API takes it. In a regular expression, `^` and `$` match at each line."""
    try:
        return re.compile(text, re.MULTILINE) if is_regex else text
    except re.error as error:
        raise click.UsageError(f"{text!r} is no regular expression: {error}") from error


def with_pid(pin: pp.Pin, pid: int | None) -> pp.Pin:
    """`pin` with the pid that `--pid` gave it."""
    if pid is not None and pin.pid not in (None, pid):
        raise click.UsageError(f"the pin has the pid {pin.pid}; leave out --pid")
    return pin if pid is None else attrs.evolve(pin, pid=pid)
