"""The ids that count for an agent that has no channel.

A tag lists the conversations of one occupant, so that an id outlasts `/clear`.
"""

from __future__ import annotations

from collections.abc import Iterator

from paneproof._agents.journal import Delivery, IdJournal, digest, escaped
from paneproof._agents.kind import Kind
from paneproof._agents.record import AgentRecord
from paneproof._native import Client
from paneproof._values.errors import StoreError
from paneproof._values.pin import Pin

_CONVERSATIONS = "@paneproof.conversations"


class Ids:
    """The ids that count for one agent now."""

    def __init__(self, core: Client, pin: Pin, kind: Kind, record: AgentRecord) -> None:
        self._core, self._pin, self._record = core, pin, record
        self._journal = IdJournal(record.home, kind.find_transcript)
        self._occupant = digest(f"{pin.pane_id} {pin.pid}")[:12]
        self._conversations: list[str] | None = None

    def of_this_conversation(self) -> list[Delivery]:
        """From the first to the last. This does not ask tmux."""
        return list(self._journal.read(self._record.session_id).values())

    def find(self, id: str) -> Delivery | None:
        """What is known of this id, in any conversation that the occupant has had."""
        if found := self._journal.read(self._record.session_id).get(escaped(id)):
            return found
        self._conversations, old = self._tags(_CONVERSATIONS, f"@paneproof.turn-{digest(repr(id))}")
        earlier = (self._journal.read(session).get(escaped(id)) for session in self._conversations)
        # 0.3 kept each id in a tag of its own.
        from_tag = Delivery(escaped(id), old[0], old[1], int(old[2])) if old else None
        return next(filter(None, earlier), from_tag)

    def write(self, delivery: Delivery) -> None:
        """Keep this as the last word on its id."""
        self._journal.write(delivery)
        if self._conversations is not None and delivery.session not in self._conversations:
            self._conversations.append(delivery.session)
            value = ":".join(["1", self._occupant, *self._conversations[-100:]])
            self._core.command(self._pin, ["set-option", "-p", _CONVERSATIONS, value], witnesses=())

    def _tags(self, *names: str) -> Iterator[list[str]]:
        """The words of each tag, if it is this occupant's."""
        for value in self._core.options(self._pin, names):
            version, _, rest = value.partition(":")
            if version not in ("", "1"):
                raise StoreError(f"{self._pin.pane_id} has tags of a newer paneproof; upgrade")
            occupant, *words = rest.split(":")
            yield words if occupant == self._occupant else []
