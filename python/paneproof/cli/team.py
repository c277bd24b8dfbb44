"""What a person knows each pane by."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import paneproof as pp
from paneproof._backend import steps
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
    """By the pane's id."""
    keys = {id: key for id, _, key in tmux._backend.run(steps.keys)}
    shown = {it.id: it.fields for it in tmux.find(fields=_FIELDS, no_server_ok=True)}
    agents = {}
    with suppress(pp.Error), tmux.watch(agents=True) as watcher:
        agents = {it.pane.id: it.agent for it in watcher.sync(True) if it.pane and it.agent}

    def of(pane: pp.Pane) -> Facts:
        fields, agent = shown.get(pane.id, {}), agents.get(pane.id)
        program = None if pane.dead else fields.get("program")
        return Facts(keys.get(pane.id), fields.get("name"), program, agent)

    return {pane.id: of(pane) for pane in panes}
