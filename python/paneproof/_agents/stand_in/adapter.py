"""The stand-in's channel, which carries entries and the answers to orders."""

from __future__ import annotations

import msgspec

from paneproof._agents.adapter import Adapter, Decision, Orders, Outlet, Pane
from paneproof._agents.entries import Asked, Delivery, Entry, without_lone_surrogates
from paneproof._backend.waiting import Waiting
from paneproof._values.errors import Refused


class _Performed(msgspec.Struct, tag="Performed"):
    number: int
    refusal: str


_MESSAGES = msgspec.json.Decoder(list[Entry | _Performed])


class StandInAdapter(Adapter):
    """Reads messages that are lists of entries. A list may also hold the answer to an order."""

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._orders = Orders(outlet)

    def receive(self, peer: str, message: bytes) -> None:
        items = _MESSAGES.decode(without_lone_surrogates(message))
        for item in items:
            if isinstance(item, _Performed):
                self._orders.hear(item.number, item.refusal)
        self._say(*(it for it in items if not isinstance(it, _Performed)))

    def give(self, pane: Pane, text: str, delivery: Delivery) -> Waiting[bool]:
        refusal = yield from self._perform(pane, "prompt", text=text, delivery=delivery)
        return refusal != "busy" and _accept(refusal)

    def answer(self, pane: Pane, asked: Asked, decision: Decision) -> Waiting[bool]:
        return not (
            yield from self._perform(pane, "decide", id=asked.call.id, **decision._asdict())
        )

    def steer(self, pane: Pane, text: str) -> Waiting[None]:
        _accept((yield from self._perform(pane, "steer", text=text)))

    def stop(self, pane: Pane) -> Waiting[None]:
        yield from self._perform(pane, "stop")

    def compact(self, pane: Pane) -> Waiting[None]:
        _accept((yield from self._perform(pane, "compact")))

    def clear(self, pane: Pane) -> Waiting[None]:
        _accept((yield from self._perform(pane, "clear")))

    def _perform(self, pane: Pane, verb: str, **details: object) -> Waiting[str]:
        yield from pane.commit()
        return (yield from self._orders.perform(pane, verb, **details))


def _accept(refusal: str) -> bool:
    if refusal:
        raise Refused(f"nothing was sent: {refusal}", "not_ready")
    return True


ADAPTER = StandInAdapter
