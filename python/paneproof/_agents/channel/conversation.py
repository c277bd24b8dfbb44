"""All that a helper knows of its agent. No I/O."""

from __future__ import annotations

from pathlib import Path

from paneproof._agents.entries import Asked, Began, Entry
from paneproof._agents.journal import Delivery, unescaped
from paneproof._agents.narration import Narration
from paneproof._agents.state import TurnSoFar, advance

_KEPT, _NARRATED = 1000, 20
"""How many turns are kept, and how many with their progress. The transcript has the rest."""


class HeldTurn:
    """One turn. Its `id` is its caller's, or else the agent's own key."""

    def __init__(self, so_far: TurnSoFar, delivery: Delivery | None) -> None:
        self.id = (delivery and unescaped(delivery.id)) or so_far.key
        self.so_far, self.delivery, self.narration = so_far, delivery, Narration()


class Conversation:
    """An adapter writes this, and the host reads it."""

    def __init__(self) -> None:
        self.home = Path()
        self.version: str | None = None
        self.sessions: list[str] = []
        """Each that has been on show. The last one is now."""
        self.transcript: Path | None = None
        self.turns: dict[str, HeldTurn] = {}
        self.latest: HeldTurn | None = None
        self.is_busy = False
        """It is at work outside any turn."""
        self.has_dialog = False
        self.answered_at = 0.0
        self.is_cut_off = False
        """The agent no longer speaks to its helper."""

    @property
    def session(self) -> str | None:
        """The one on show."""
        return self.sessions[-1] if self.sessions else None

    @property
    def open(self) -> HeldTurn | None:
        """The turn that is under way."""
        return self.latest if self.latest and self.latest.so_far.end is None else None

    @property
    def is_idle(self) -> bool:
        """Whether it can take a prompt."""
        return bool(self.sessions) and not (self.open or self.is_busy or self.has_dialog)

    def show(self, session: str, transcript: Path | None = None) -> None:
        """Note which conversation is on show."""
        self.sessions = [*(it for it in self.sessions[-100:] if it != session), session]
        self.transcript = transcript

    def asked(self, call_id: str) -> Asked | None:
        """The open request about this call."""
        each = self.open.so_far.asked if self.open else ()
        return next((it for it in each if it.call.id == call_id), None)

    def begin(self, began: Began, delivery: Delivery | None = None) -> None:
        """Start a turn. The last must have ended."""
        so_far = advance(None, began)
        assert so_far is not None
        self.latest = HeldTurn(so_far, delivery)
        self.turns[self.latest.id] = self.latest
        held = list(self.turns.values())
        if len(held) > _NARRATED:
            held[-_NARRATED - 1].narration = Narration()
        if len(held) > _KEPT:
            del self.turns[held[0].id]

    def say(self, entry: Entry) -> None:
        """Add to the turn that is under way, if there is one."""
        if (turn := self.open) is not None:
            turn.so_far = advance(turn.so_far, entry) or turn.so_far
            turn.narration.take(entry)
