"""The options that choose a tmux server, and the search for a pane on it by its key or name."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import Any, Literal

import attrs
import click

import paneproof as pp
from paneproof.cli import output

NAME_FORMAT = "#{session_name}:#{window_name}"


@attrs.define
class ServerOptions:
    """The server options of one command line, from before and after the command."""

    socket_path: str | None = None
    socket_name: str | None = None
    via: str | None = None
    remote_command: str | None = None
    transport: Literal["auto", "socket", "binary"] | None = None
    timeout: float = 5.0
    latest: pp.Tmux | None = None
    """The client that was made last, which is the one that an error is about."""

    @property
    def is_named(self) -> bool:
        """Whether `-S` or `-L` was given."""
        return self.socket_path is not None or self.socket_name is not None

    def tmux(self, *pins: pp.Pin | None) -> pp.Tmux:
        """Return the server that was named, else that of the first pin, else the default one."""
        if self.socket_path is not None and self.socket_name is not None:
            raise click.UsageError("-S and -L each choose a server. Give only one of them.")
        own = next((pin.socket_path for pin in pins if pin and pin.socket_path), None)
        try:
            via = None if self.via is None else shlex.split(self.via)
        except ValueError as error:
            raise click.UsageError(f"--via cannot be split into words: {error}.") from error
        self.latest = pp.Tmux(
            self.socket_path if self.is_named else own,
            socket_name=self.socket_name,
            timeout=self.timeout,
            transport=self.transport or "auto",
            via=via,
            remote_command=self.remote_command or "paneproof",
        )
        return self.latest

    def ledger(self, path: str) -> pp.Ledger:
        """Open the ledger at `path`, with this timeout and transport."""
        return pp.Ledger(path, timeout=self.timeout, transport=self.transport or "auto")

    def command_line(self, *words: str) -> str:
        """Return a paneproof command that a person can paste, for the server that is in use."""
        path = self.socket_path
        if self.latest and not self.is_named:
            is_default = self.via is None and self.latest.socket_path == pp.Tmux().socket_path
            path = None if is_default else self.latest.socket_path
        given = {"--via": self.via, "--remote-command": self.remote_command}
        given |= {"-S": path, "-L": self.socket_name}
        options = [word for flag, it in given.items() if it is not None for word in (flag, it)]
        return shlex.join(["paneproof", *options, *words])

    def find_pane(self, name: str) -> pp.Pin:
        """Return the pin of the one pane with this key or `SESSION:WINDOW`. Live panes go first."""
        tmux = self.tmux()
        session, colon, window = name.partition(":")
        panes = {it.id: it for it in tmux.find(key=name)}
        panes |= {it.id: it for it in (tmux.find(session, window) if colon else ())}
        found = [it for it in panes.values() if not it.dead] or [*panes.values()]
        if len(found) > 1:
            ids = ", ".join(pane.id for pane in found)
            raise pp.Refused(
                f"{name!r} names several panes, so nothing was done. Give one of these ids: {ids}.",
                "ambiguous",
            )
        if not found:
            error = pp.ProofUnavailable(_no_such_pane(name, tmux.find(fields={"": NAME_FORMAT})))
            error.add_note(f"To list the panes, run: {self.command_line('ls')}")
            raise error
        return found[0].pin


def _no_such_pane(name: str, panes: Sequence[pp.Pane]) -> str:
    """Say that no pane has this key or name, which is the likeliest one, and which there are."""
    keys = sorted({pane.key for pane in panes if pane.key})
    windows = sorted({pane.fields[""] for pane in panes})
    what, known = ("name", windows) if ":" in name else ("key", keys)
    meant = [pane.id for pane in panes if pane.id == f"%{name}"]
    meant += [window for window in windows if window.partition(":")[2] == name]
    guess = f" Did you mean {meant[0]!r}?" if meant else output.did_you_mean(name, keys + windows)
    others = f"The {what}s are {output.listed(known)}." if known else "None has a key."
    return f"No pane has the {what} {name!r}.{guess} {others}"


def _remember(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is None or option.name is None:
        return
    server = ctx.ensure_object(ServerOptions)
    if (earlier := getattr(server, option.name)) not in (None, value):
        raise click.UsageError(
            f"{option.opts[0]} is given twice, as {earlier!r} and {value!r}. Give it once.", ctx
        )
    setattr(server, option.name, value)


def options(*, hidden: bool) -> list[click.Parameter]:
    """Return the options that choose a server. They are read first, since a key needs them."""

    def option(*names: str, **settings: Any) -> click.Option:
        return click.Option(
            names, is_eager=True, expose_value=False, hidden=hidden, callback=_remember, **settings
        )

    return [
        option(
            "-L", "socket_name", metavar="NAME", help="Use the tmux server with this socket name."
        ),
        option(
            "-S", "socket_path", metavar="PATH", help="Use the tmux server at this socket path."
        ),
        option(
            "--via",
            metavar="COMMAND",
            help="Work on a remote host, through a command such as 'ssh build-1'.",
        ),
        option(
            "--remote-command",
            metavar="PATH",
            help="Where paneproof is on that host, if not on its PATH.",
        ),
        option(
            "--transport",
            type=click.Choice(["auto", "socket", "binary"]),
            metavar="KIND",
            help="Talk to tmux by its 'socket' or its 'binary'. The default is 'auto'.",
        ),
    ]
