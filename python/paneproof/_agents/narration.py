"""The steps of a turn that a caller may want to show. Pure."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from paneproof._agents.entries import Called, Entry, Said, Settled, ToolCall


class Happening(Struct, frozen=True):
    """As `paneproof.Progress`."""

    kind: Literal["text", "tool", "tool_done"]
    text: str | None = None
    call: ToolCall | None = None


class Narration:
    """Those of one turn so far."""

    def __init__(self) -> None:
        self.happenings: list[Happening] = []
        self._running: dict[str, ToolCall] = {}

    def take(self, entry: Entry) -> None:
        """Add what an entry tells, if anything."""
        match entry:
            case Said(_, text) if text:
                self.happenings.append(Happening("text", text))
            case Called(call):
                self._running[call.id] = call
                self.happenings.append(Happening("tool", call=call))
            case Settled(id, True) if id in self._running:
                self.happenings.append(Happening("tool_done", call=self._running.pop(id)))
