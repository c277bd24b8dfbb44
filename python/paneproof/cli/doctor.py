"""The command that checks this machine, and says what follows from anything that is missing."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import click

import paneproof as pp
from paneproof._agents import starts
from paneproof._agents.kinds import kinds
from paneproof._backend import steps
from paneproof._hooks import install
from paneproof._hooks.agents import AGENTS
from paneproof.cli import arguments, errors, output, overview, parsing
from paneproof.cli.server import ServerOptions

_FEATURES = {
    "transport": (
        "socket",
        "paneproof talks to tmux without starting a process",
        "binary: each request starts a tmux process, which is slower",
    ),
    "server processes": (
        "visible",
        "a kill can end the processes that a pane has started",
        "hidden: a kill closes only the pane, and a server's exit cannot be proven",
    ),
    "process handles": (
        "supported",
        "a signal cannot reach a process that has reused a pid",
        "missing: each process is checked just before its signal instead",
    ),
    "unique process ids": (
        "supported",
        "a reused pid is always noticed",
        "missing: a pid that is reused within one clock tick goes unnoticed",
    ),
    "kernel notices": (
        "they arrive",
        "output and exits are noticed at once",
        "missing: watchers ask tmux each time, which is slower",
    ),
}
"""For each feature: the word for having it, what that gives, and what follows without it."""


class _Check(NamedTuple):
    name: str
    ok: bool
    detail: str
    meaning: str = ""
    """More words for a person, which the JSON leaves out."""


def _feature(name: str, is_present: bool) -> _Check:
    word, meaning, otherwise = _FEATURES[name]
    return _Check(name, True, word, meaning) if is_present else _Check(name, False, otherwise)


def _binary(tmux: pp.Tmux) -> _Check:
    """Check that tmux is installed on the server's host, and is new enough."""
    try:
        version = tmux.unguarded("-V").stdout.strip()
    except (pp.Error, OSError):
        return _Check("binary", False, errors.NO_TMUX)
    except subprocess.TimeoutExpired:
        version = ""
    if not version:
        return _Check("binary", False, f"The tmux on PATH does not run. {errors.INSTALL_TMUX}")
    # A development build, such as "tmux master", has no number.
    number = re.match(r"tmux (\d+)\.(\d+)", version)
    if number and (int(number[1]), int(number[2])) < errors.OLDEST_TMUX:
        return _Check("binary", False, f"{version} is too old. {errors.INSTALL_TMUX}")
    return _Check("binary", True, version, "installed")


def _installed_agents() -> Iterator[_Check]:
    """Look for each agent on PATH. None is run, since even `--version` may update it or log in."""
    for name in [name for name in kinds() if name != "stand-in"]:
        path = shutil.which(name)
        yield _Check(name, bool(path), f"installed at {path}" if path else "not found on PATH")


def _hooks() -> _Check:
    """Say which agents have paneproof's hooks, and when one last posted."""
    found = []
    for agent in AGENTS:
        try:
            for path in sorted(install.followers(install.settings_file(agent))):
                when = pp.Follower(path)._last_hook() if os.path.exists(path) else None
                last = f"last posted {time.time() - when:,.0f} s ago" if when else "none has posted"
                found.append(f"installed for {agent}, {last}")
        except pp.Error as error:
            found.append(f"unknown for {agent}: {error}")
    otherwise = "not installed: only `paneproof status` needs them"
    return _Check("hooks", bool(found), "; ".join(found) or otherwise)


def _how_driven(tmux: pp.Tmux, pin: pp.Pin, agent: pp.AgentStatus) -> tuple[bool, str]:
    """Say whether an agent can be driven, and how."""
    name = agent.kind if agent.version in (None, agent.kind) else f"{agent.kind} {agent.version}"
    if agent.direct and agent.state == "unknown":
        return False, f"{name}: {tmux._backend.run(starts.explain_channel, pin)}"
    if agent.direct:
        return True, f"{name}: driven over its channel"
    if agent.session_id is None or agent.state == "unknown":
        problem = "not understood" if agent.session_id else "not found"
        return False, f"{name}: the record that it keeps of its session is {problem}"
    why = tmux._backend.run(starts.explain_channel, pin)
    return True, f"{name}: driven through its screen, since {why}"


def _running_agents(tmux: pp.Tmux) -> Iterator[_Check]:
    panes, known = tmux.find(no_server_ok=True), overview.read(tmux)
    for pane in panes:
        if agent := known.of(pane).agent:
            yield _Check(f"agent {pane.id}", *_how_driven(tmux, pane.pin, agent))


def _checks(server: ServerOptions) -> Iterator[_Check]:
    tmux, is_local = server.tmux(), server.via is None
    facts = tmux._backend.run(steps.diagnose)
    yield _Check("paneproof", True, pp.__version__)
    yield _binary(tmux)
    if facts.version is not None:
        yield _Check("server", True, f"tmux {facts.version} on {tmux.socket_path}")
        yield _feature("transport", facts.is_direct)
        yield _feature("server processes", facts.is_visible)
    elif tmux.prove("%0").reason == "no_server":
        detail = f"no_server: none is running on {tmux.socket_path}, and spawn will start one"
        yield _Check("server", False, detail)
    else:
        yield _Check("server", False, str(facts.problem))
    yield _feature("process handles", facts.handles)
    yield _feature("unique process ids", facts.unique_ids)
    yield _feature("kernel notices", facts.notices)
    if is_local:
        yield _hooks()
    if facts.version is not None:
        yield from _running_agents(tmux)
    if is_local:
        yield from _installed_agents()


@parsing.command()
@arguments.json
@click.pass_obj
def doctor(server: ServerOptions, as_json: bool) -> None:
    """Check that tmux works here, and say which agents are installed.

    It exits with 1 if tmux is missing or too old. paneproof works without anything else that it
    lists, and each line says what is lost. It starts no server and no agent. With `--via`, it
    checks tmux on the remote host, and does not look for agents or hooks.

    Example:

    \b
        paneproof doctor
    """
    checks = list(_checks(server))
    if as_json:
        output.emit_json([{"check": it.name, "ok": it.ok, "detail": it.detail} for it in checks])
    else:
        rows = [
            (it.name, "yes" if it.ok else "no", ": ".join(filter(None, (it.detail, it.meaning))))
            for it in checks
        ]
        output.emit_rows(("CHECK", "OK", "DETAIL"), rows, {"yes": "green", "no": "yellow"})
    binary = next(it for it in checks if it.name == "binary")
    if not binary.ok:
        raise click.ClickException(binary.detail)
    if sys.stdout.isatty() and not as_json:
        output.emit("\ntmux is installed, which is all that paneproof requires.")


COMMANDS = (doctor,)
