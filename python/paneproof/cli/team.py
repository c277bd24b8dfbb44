"""What a person knows each pane by."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import paneproof as pp
from paneproof.cli import output

HEADINGS = "KEY", "NAME", "PROGRAM", "AGENT", "ASKS"
_FIELDS = {"name": "#{session_name}:#{window_name}", "program": "#{pane_current_command}"}


class Facts(NamedTuple):
    """`name` is its `SESSION:WINDOW`. A dead pane has no `program`."""

    key: str | None = None
    name: str | None = None
    program: str | None = None
    agent: pp.AgentStatus | None = None

    def cells(self) -> tuple[object, ...]:
        """One for each heading."""
        state, asked = self.agent and self.agent.state, self.agent and self.agent.request
        return self.key, self.name, self.program, state, output.asked(asked or None)


def facts(tmux: pp.Tmux, panes: Sequence[pp.Pane]) -> dict[str, Facts]:
    """By the pane's id. Of a pane that has had a respawn since it was listed, nothing is known."""
    with tmux.watch(fields=_FIELDS, agents=True) as watcher:
        events = [(it.pane, it.agent) for it in watcher.sync(True) if it.pane]
    shown = {_occupant(pane): pane.fields for pane, _ in events}
    agents = {_occupant(pane): agent for pane, agent in events if agent}

    def of(pane: pp.Pane) -> Facts:
        occupant = _occupant(pane)
        fields = shown.get(occupant, {})
        program = None if pane.dead else fields.get("program")
        return Facts(pane.key, fields.get("name"), program, agents.get(occupant))

    return {pane.id: of(pane) for pane in panes}


def _occupant(pane: pp.Pane) -> tuple[str, int]:
    return pane.id, pane.pid or 0
