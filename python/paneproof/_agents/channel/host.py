"""The helper's socket, and what it does for each order of a caller."""

from __future__ import annotations

import contextlib
import os
import socket
from pathlib import Path

import msgspec
from msgspec.structs import replace

from paneproof import _native
from paneproof._agents.channel import folder as folders
from paneproof._agents.channel import messages
from paneproof._agents.channel.adapter import TAKING, Adapter, Prompt, Word
from paneproof._agents.channel.conversation import HeldTurn
from paneproof._agents.channel.messages import (
    Answer,
    Begin,
    Clear,
    Compact,
    Done,
    Earlier,
    Failure,
    Find,
    Found,
    GetSummary,
    Interrupt,
    NeedsEnter,
    Order,
    Reply,
    Report,
    Steer,
    Summary,
    Wait,
)
from paneproof._agents.channel.tasks import Scheduler, Stream, Task, by_line, until
from paneproof._agents.entries import Asked
from paneproof._agents.journal import Delivery, IdJournal, digest, escaped
from paneproof._values.errors import Error, InvalidInput, OutcomeUnknown, Refused


def listen_at(path: Path) -> socket.socket:
    """A socket in a private folder."""
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    listener.listen(128)
    listener.setblocking(False)
    return listener


def accept_own_user(listener: socket.socket) -> tuple[int, int] | None:
    """The next connection's descriptor and its peer's pid, unless that is another user's."""
    with contextlib.suppress(OSError), listener.accept()[0] as connection:
        pid, user = _native.peer_of(connection.fileno())
        if user == os.getuid():
            return connection.detach(), pid
    return None


def _found(turn: HeldTurn) -> Found:
    return Found(turn.id, turn.so_far.began_at, turn.delivery)


class Host:
    """An order that acts is carried out to its end, even if its caller has gone."""

    def __init__(self, scheduler: Scheduler, folder: Path, adapter: Adapter) -> None:
        self._scheduler, self._adapter, self._talk = scheduler, adapter, adapter.conversation
        self._is_acting = False
        self._answers: dict[str, list[list[str]]] = {}
        """For a call with several questions, the answers that it has been given so far."""
        self._changed = os.open(folder / folders.CHANGED, os.O_WRONLY | os.O_CREAT, 0o600)
        self._listener = listen_at(folder / folders.SOCKET)
        scheduler.on_readable(self._listener.fileno(), self._accept)
        scheduler.start(self._announce_changes())

    def _announce_changes(self) -> Task[None]:
        while True:
            last = self._summary(), self._talk.is_cut_off
            os.pwrite(self._changed, b".", 0)
            yield from until(lambda: (self._summary(), self._talk.is_cut_off) != last)  # noqa: B023

    def _accept(self) -> None:
        def take(line: bytes) -> None:
            self._scheduler.start(self._serve(line, caller))

        if accepted := accept_own_user(self._listener):
            caller = Stream(self._scheduler, (accepted[0], accepted[0]), by_line(take))

    def _serve(self, line: bytes, caller: Stream) -> Task[None]:
        try:
            answer = yield from self._carry_out(msgspec.json.decode(line, type=Order), caller)
        except msgspec.DecodeError as error:
            answer = Failure("invalid_input", f"the channel does not know this order: {error}")
        except Error as error:
            answer = Failure(error.code, str(error))
        except Exception as error:
            # The agent must outlive any fault of its helper.
            answer = Failure(OutcomeUnknown.code, f"the channel's helper has failed: {error!r}")
        # A caller takes silence for a channel that is down.
        if not self._talk.is_cut_off:
            caller.send(msgspec.json.encode(answer) + b"\n")
        caller.finish()

    def _carry_out(self, order: Order, caller: Stream) -> Task[Answer]:
        match order:
            case GetSummary():
                return self._summary()
            case Wait():
                return (yield from self._wait(order, caller))
            case Find():
                yield from until(lambda: not self._is_acting)
                return self._find(order.id)
            case Reply():
                return (yield from self._reply(order))
            case Steer():
                if self._talk.open is None:
                    raise Refused("nothing was sent: no turn is running", "not_ready")
                yield from self._adapter.steer(order.text)
                return Done()
            case Interrupt():
                return (yield from self._interrupt())
        yield from until(lambda: not self._is_acting)
        self._is_acting = True
        try:
            return (yield from self._act_when_idle(order, caller))
        finally:
            self._is_acting = False

    def _act_when_idle(self, order: Begin | Compact | Clear, caller: Stream) -> Task[Answer]:
        if isinstance(order, Begin):
            return (yield from self._begin(order, caller))
        if not self._talk.is_idle:
            raise Refused("nothing was done: the agent is not idle", "not_ready")
        yield from self._adapter.compact() if isinstance(order, Compact) else self._adapter.clear()
        return Done()

    def _summary(self) -> Summary:
        talk = self._talk
        return Summary(
            messages.VERSION,
            talk.session,
            talk.version,
            str(talk.home),
            str(talk.transcript) if talk.transcript else None,
            talk.open is not None or talk.is_busy or self._is_acting,
            talk.has_dialog,
            talk.open.so_far.asked if talk.open else (),
            talk.open.so_far.calls if talk.open and talk.has_dialog else (),
            talk.answered_at,
            _found(talk.latest) if talk.latest else None,
        )

    def _journal(self) -> IdJournal:
        return IdJournal(self._talk.home, self._adapter.find_transcript)

    def _find(self, id: str) -> Answer:
        if turn := self._talk.turns.get(id):
            return _found(turn)
        for session in reversed(self._talk.sessions):
            if delivery := self._journal().read(session).get(escaped(id)):
                return Earlier(delivery)
        return Done()

    def _wait(self, order: Wait, caller: Stream) -> Task[Answer]:
        if (turn := self._talk.turns.get(order.id)) is None:
            raise InvalidInput(f"the agent has had no turn {order.id!r}")

        def is_due() -> bool:
            has_news = order.heard is not None and len(turn.narration.happenings) > order.heard
            return bool(has_news or turn.so_far.end or turn.so_far.asked or self._talk.has_dialog)

        yield from until(lambda: is_due() or self._talk.is_cut_off or not caller.is_open)
        happenings = [] if order.heard is None else turn.narration.happenings[order.heard :]
        return Report(
            replace(turn.so_far, prompt=None, calls=()), self._talk.has_dialog, happenings
        )

    def _begin(self, order: Begin, caller: Stream) -> Task[Answer]:
        talk = self._talk
        if order.id and order.id in talk.turns:
            return self._find(order.id)
        if not (talk.is_idle and talk.session and caller.is_open):
            return Done()
        talk.transcript = talk.transcript or self._adapter.find_transcript(talk.home, talk.session)
        offset = (
            talk.transcript.stat().st_size if talk.transcript and talk.transcript.exists() else 0
        )
        delivery = Delivery(escaped(order.id or ""), digest(order.text), talk.session, offset)

        def note(delivery: Delivery) -> None:
            if order.id:
                self._journal().write(delivery)

        def ask_for_enter() -> None:
            caller.send(msgspec.json.encode(NeedsEnter()) + b"\n")

        note(delivery)
        prompt = Prompt(order.text, delivery, ask_for_enter, lambda: caller.is_open)
        try:
            is_taken = yield from self._adapter.begin(prompt)
        except Refused:
            note(replace(delivery, stage="unsent"))
            raise
        note(replace(delivery, stage="taken" if is_taken else "unsent"))
        begun = (it for it in reversed(talk.turns.values()) if it.delivery is delivery)
        return _found(next(begun)) if is_taken else Done()

    def _reply(self, order: Reply) -> Task[Answer]:
        turn, lost = self._talk.open, "the agent no longer has that request; it has been answered"
        each = turn.so_far.asked if turn else ()
        named = (it for it in each if messages.request_id(it.call.id, it.answered) == order.request)
        if (asked := next(named, None)) is None or turn is None:
            if self._talk.has_dialog:
                return Done()
            raise Refused(lost, "not_ready")
        if asked.is_on_screen:
            return Done()
        answers = self._with_earlier_answers(asked, order)
        if answers is not None:
            word = Word(order.allow, order.reason, answers)
            if not (yield from self._adapter.reply(asked, word)):
                raise Refused(lost, "not_ready")
        return _found(turn)

    def _with_earlier_answers(self, asked: Asked, order: Reply) -> list[list[str]] | None:
        """`None` if some questions are left, which then make a request of their own."""
        answers = [*self._answers.pop(asked.call.id, []), *(order.answers or [])]
        questions = asked.call.input.get("questions")
        if asked.kind != "question" or not order.allow or not isinstance(questions, list):
            return []
        if len(answers) >= len(questions):
            return answers
        self._answers[asked.call.id] = answers
        self._talk.say(replace(asked, answered=len(answers)))
        return None

    def _interrupt(self) -> Task[Answer]:
        yield from until(lambda: not self._is_acting or self._talk.open)
        if (turn := self._talk.open) is None:
            return Done()
        yield from self._adapter.interrupt()
        if not (yield from until(lambda: turn.so_far.end, TAKING)):
            raise OutcomeUnknown("the agent was told to stop, and works on")
        return _found(turn)
