"""What a person knows each pane by: its key, its name, its program and its agent."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import paneproof as pp
from paneproof.cli import requests
from paneproof.cli.server import NAME_FORMAT

# `--field` cannot give a name with an equals sign, so these clash with none of the user's.
_NAME, _PROGRAM = "=name", "=program"
FIELDS = {_NAME: NAME_FORMAT, _PROGRAM: "#{pane_current_command}"}
"""The fields that a watcher must ask tmux for, so that `Overview` can describe its panes."""


class Facts(NamedTuple):
    """What is shown of one pane. `name` is its `SESSION:WINDOW`. A dead pane has no `program`."""

    key: str | None = None
    name: str | None = None
    program: str | None = None
    agent: pp.AgentStatus | None = None

    def cells(self) -> tuple[object, ...]:
        """Return the columns for a pipe. Scripts count on their order."""
        state, request = (self.agent.state, self.agent.request) if self.agent else (None, None)
        return self.key, self.name, self.program, state, *requests.cells(request)


class Overview:
    """The facts of each pane, kept up to date from a watcher's events."""

    def __init__(self) -> None:
        self._facts: dict[str, tuple[int, Facts]] = {}
        """By each pane's id: the pid of its process, and the facts about that process."""

    def take(self, event: pp.Event) -> None:
        """Update the facts of the pane that `event` is about."""
        if (pane := event.pane) is None:
            return
        facts = self.of(pane)
        if event.kind == "agent":
            if self._facts.get(pane.id, (pane.pid,))[0] != pane.pid:
                return  # This is the end of an agent whose pane already has another process.
            # An agent that has ended may leave a shell behind in its pane.
            has_ended = event.agent is None or event.agent.state == "ended"
            facts = facts._replace(agent=None if has_ended else event.agent)
        else:
            program = None if pane.dead or event.kind == "exited" else pane.fields[_PROGRAM]
            facts = Facts(pane.key, pane.fields[_NAME], program, facts.agent)
        self._facts[pane.id] = pane.pid, facts

    def of(self, pane: pp.Pane) -> Facts:
        """Return the facts of a pane's process, and never those of an earlier or a later one."""
        pid, facts = self._facts.get(pane.id, (None, Facts()))
        return facts if pid == pane.pid else Facts(pane.key)

    def keep_only(self, panes: Sequence[pp.Pane]) -> None:
        """Forget the panes that have closed."""
        self._facts = {it.id: self._facts[it.id] for it in panes if it.id in self._facts}


def read(tmux: pp.Tmux) -> Overview:
    """Ask the server and each of its agents once."""
    overview = Overview()
    with tmux.watch(fields=FIELDS, agents=True) as watcher:
        for event in watcher.sync(True):
            overview.take(event)
    return overview


def users_fields(pane: pp.Pane) -> Mapping[str, str]:
    """Return the fields of a pane that the user has asked for."""
    return {name: value for name, value in pane.fields.items() if name not in FIELDS}
