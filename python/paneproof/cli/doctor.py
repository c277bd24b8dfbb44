"""What this machine supports, and what follows from anything missing."""

import os
import subprocess
import time

import click

import paneproof as pp
from paneproof._agents import starts
from paneproof._backend import steps
from paneproof._hooks import install
from paneproof._hooks.agents import AGENTS
from paneproof.cli import common, output, team
from paneproof.cli.common import ServerOptions

# What follows when a check does not pass.
_CHECKS = {
    "binary": "missing: spawn cannot start a server, and the binary transport cannot run",
    "server": "nothing can be proven until a server of tmux 3.2 or later answers",
    "transport": "binary: every request forks tmux",
    "server processes": "hidden: nothing is reaped or server_exited, and every sync asks tmux",
    "process handles": "missing: identity is checked just before each signal instead",
    "unique process ids": "missing: a pid reused within one clock tick cannot be told apart",
    "kernel notices": "missing: every sync asks tmux",
    "hooks": "not installed: no agent posts its status; see `paneproof hooks install`",
}
# What it means when one does.
_PURPOSES = {
    "paneproof": "the version of this library",
    "binary": "the tmux that starts a server",
    "server": "the one that commands act on",
    "transport": "no request forks",
    "server processes": "a kill can end a pane's processes",
    "process handles": "no signal reaches a reused pid",
    "unique process ids": "a reused pid is always told apart",
    "kernel notices": "output and exits are noticed at once",
    "hooks": "agents report their status",
}


def _binary_version(timeout: float) -> str | None:
    try:
        done = subprocess.run(["tmux", "-V"], capture_output=True, text=True, timeout=timeout)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip() or None


def _hooks() -> str:
    """Each agent that has our hooks, and when one last posted."""
    found = []
    for agent in AGENTS:
        try:
            for path in sorted(install.followers(install.settings_file(agent))):
                when = pp.Follower(path)._last_hook() if os.path.exists(path) else None
                last = f"last posted {time.time() - when:,.0f} s ago" if when else "none has posted"
                found.append(f"installed for {agent}, {last}")
        except pp.Error as error:
            found.append(f"unknown for {agent}: {error}")
    return "; ".join(found)


def _how_driven(tmux: pp.Tmux, pin: pp.Pin, agent: pp.AgentStatus) -> tuple[bool, str]:
    """Whether an agent can be driven, and how."""
    name = f"{agent.kind} {agent.version or ''}".strip()
    if agent.direct and agent.state == "unknown":
        return False, f"{name}: {tmux._backend.run(starts.explain_channel, pin)}"
    if agent.direct:
        return True, f"{name}: driven over its channel"
    if agent.session_id is None or agent.state == "unknown":
        return (
            False,
            f"{name}: its record is {'not understood' if agent.session_id else 'not found'}",
        )
    why = tmux._backend.run(starts.explain_channel, pin)
    return True, f"{name}: driven through its screen, since {why}"


@click.command()
@common.json_option
@click.pass_obj
def doctor(server: ServerOptions, as_json: bool) -> None:
    """Say what this machine supports. Starts no server."""
    tmux = server.tmux()
    facts = tmux._backend.run(steps.diagnose)
    found: dict[str, str | bool | None] = {}
    if server.via is None:
        found["binary"] = _binary_version(server.timeout)
    if facts.version is None:
        found["server"] = None
    else:
        found["server"] = f"tmux {facts.version} on {tmux.socket_path}"
        found["transport"] = facts.is_direct and "socket"
        found["server processes"] = facts.is_visible and "visible"
    found["process handles"] = facts.handles and "supported"
    found["unique process ids"] = facts.unique_ids and "supported"
    found["kernel notices"] = facts.notices and "they arrive"
    if server.via is None:
        found["hooks"] = _hooks()

    rows = [("paneproof", True, pp.__version__)]
    for check, value in found.items():
        cause = f"{facts.problem}; " if check == "server" else ""
        rows.append((check, bool(value), str(value or cause + _CHECKS[check])))
    panes = () if facts.version is None else tmux.find(no_server_ok=True)
    known = team.facts(tmux, panes) if panes else {}
    for pane in panes:
        if agent := known[pane.id].agent:
            rows.append((f"agent {pane.id}", *_how_driven(tmux, pane.pin, agent)))
    if as_json:
        output.emit_json([{"check": check, "ok": ok, "detail": text} for check, ok, text in rows])
    else:
        explained = [
            (
                check,
                "yes" if ok else "no",
                f"{text}: {_PURPOSES[check]}" if ok and check in _PURPOSES else text,
            )
            for check, ok, text in rows
        ]
        output.emit_rows(("CHECK", "OK", "DETAIL"), explained)


COMMANDS = (doctor,)
