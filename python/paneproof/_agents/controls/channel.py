"""Acting on an agent over its channel. This runs in the helper."""

from __future__ import annotations

import time
from collections.abc import Callable

from msgspec.structs import replace

from paneproof._agents import requests
from paneproof._agents.adapter import ORDER_TIMEOUT, Adapter, Decision
from paneproof._agents.call import Call, time_to_act
from paneproof._agents.controls.keys import NOT_STOPPED, Keys
from paneproof._agents.entries import Asked, Delivery
from paneproof._agents.observer import Observer
from paneproof._agents.requests import Response
from paneproof._agents.screens import EMPTYING
from paneproof._agents.sources.channel import ChannelSource
from paneproof._backend.waiting import Deadline, Waiting
from paneproof._backend.waits import wait_idle
from paneproof._values.agent import Request
from paneproof._values.errors import OutcomeUnknown, Refused

_FRESH = 0.25
"""Seconds for which a capture of an empty input stays valid. No new dialog takes keys so soon."""
_DRAWING = 1.0
"""Seconds that a dialog may take to come or go."""
_STILL = 0.5
"""Seconds for which the screen must be still before a command is typed."""


class Channel:
    """The control of an agent with a channel. It presses keys only where a dialog needs them."""

    def __init__(self, observer: Observer, source: ChannelSource, adapter: Adapter) -> None:
        self._observer, self._source, self._adapter = observer, source, adapter
        self._conversation, self._keys = source.conversation, Keys(observer)

    def normalized(self, text: str) -> str:
        return text

    def give(self, call: Call, text: str, delivery: Delivery) -> Waiting[bool]:
        return self._adapter.give(self._pane(call), text, delivery)

    def answer(self, call: Call, request: Request, response: Response) -> Waiting[None]:
        if self._asked(request) is None:
            seen = yield from self._observer.observe(call)
            if self._asked(request) is None:
                if not seen.shows(request) and seen.judgement.doubt is None:
                    raise requests.answered(call.pin)
                return (yield from self._answer_on_screen(call, request, response))
        asked = self._asked(request)
        assert asked is not None
        requests.check(shown := requests.from_channel(self._observer.kind, asked), response)
        given = response.answers if response.choice is None else [[response.choice]]
        answers, pane = [*asked.answers, *(given or [])], self._pane(call)
        if given and len(given) < len(shown.questions):
            # The questions that are left make a request of their own.
            yield from pane.commit()
            if is_taken := self._asked(request) is asked:
                self._source.take(replace(asked, answers=tuple(answers)))
                self._source.announce()
        else:
            decision = Decision(response.allow or bool(given), response.reason, answers)
            decision = decision if decision.allow else decision._replace(answers=[])
            is_taken = yield from self._adapter.answer(pane, asked, decision)
        if not is_taken:
            raise requests.answered(call.pin)

    def stop(self, call: Call) -> Waiting[None]:
        request = (yield from self._observer.observe(call)).status.request
        if request is not None and request.kind == "dialog":
            return (yield from self._keys.stop(call))
        conversation = self._conversation

        def can_stop() -> object:
            return conversation.open or conversation.doing.activity == "compacting"

        if not can_stop():
            # The agent is carrying out a command, or is about to begin a turn.
            seen = yield from self._observer.until(
                call,
                lambda it: it if can_stop() or it.status.state != "working" else None,
                call.deadline,
                NOT_STOPPED,
            )
            return (yield from self.stop(call)) if seen.status.state == "working" else None
        turn = conversation.open
        yield from self._keys.refuse_queue(call)
        yield from self._adapter.stop(pane := self._pane(call))
        if not (
            yield from pane.until(lambda: turn.end if turn else conversation.is_idle, ORDER_TIMEOUT)
        ):
            raise OutcomeUnknown(
                f"the agent in {call.pin.pane_id} was told to stop, but is working"
            )
        return None

    def steer(self, call: Call, text: str) -> Waiting[None]:
        return self._adapter.steer(self._pane(call), text)

    def compact(self, call: Call) -> Waiting[None]:
        return self._adapter.compact(self._pane(call))

    def clear(self, call: Call) -> Waiting[None]:
        return self._adapter.clear(self._pane(call))

    def _pane(self, call: Call) -> _Pane:
        return _Pane(call, self._source, self._keys)

    def _asked(self, request: Request) -> Asked | None:
        """Return the channel's entry for a request, if the channel can still answer it."""
        answerable = (it for it in self._conversation.requests() if not it.is_on_screen)
        kind = self._observer.kind
        return next(
            (it for it in answerable if requests.from_channel(kind, it).id == request.id), None
        )

    def _answer_on_screen(self, call: Call, request: Request, response: Response) -> Waiting[None]:
        kind, pane = self._observer.kind, self._pane(call)
        told = self._conversation.requests() if response.reason is not None else []
        asked = next((it for it in told if requests.from_channel(kind, it).id == request.id), None)
        requests.check(request, response)
        if asked and (yield from self._adapter.set_reason(pane, asked, response.reason)):
            response = response._replace(reason=None)
        try:
            yield from self._keys.answer(call, request, response)
        except Refused as error:
            if asked:
                yield from self._adapter.set_reason(pane, asked, None)
            if error.code != "unsupported":
                raise
            only_keys = "this request can now be answered only at its dialog, which takes no text"
            raise Refused(f"nothing was sent: {only_keys}", "unsupported") from None


class _Pane:
    """The implementation of `adapter.Pane` for one call."""

    def __init__(self, call: Call, source: ChannelSource, keys: Keys) -> None:
        self._call, self._source, self._keys = call, source, keys
        self._empty_at = 0.0

    def until(self, condition: Callable[[], object], seconds: float) -> Waiting[bool]:
        deadline, conversation = Deadline(seconds), self._source.conversation
        with self._source.sleeper(wants_text=False) as sleeper:
            while not condition() and deadline.left():
                sleeper.arm()
                yield from sleeper.sleep(min(deadline.left(), conversation.due_at() - time.time()))
                self._source.take()
        return bool(condition())

    def commit(self) -> Waiting[None]:
        yield from self._call.prove()
        self._call.begin_acting()

    def commit_at_empty_input(self) -> Waiting[None]:
        """Wait for an empty input. Only the screen shows whether it is in shell mode."""
        call = self._call
        patience = min(EMPTYING, time_to_act(call.deadline.left()).timeout)
        screen = yield from self._keys.screen_comes_to(call, lambda it: it.draft == "", patience)
        if screen.draft != "":
            message = f"nothing was sent: {call.pin.pane_id} holds a draft, or shows no input"
            raise Refused._showing(message, "\n".join(screen.rows), "not_ready")
        self._empty_at = time.monotonic()
        call.begin_acting()

    def press_enter(self) -> Waiting[None]:
        call = self._call
        if time.monotonic() > self._empty_at + _FRESH:
            screen = yield from self._keys.screen_comes_to(call, lambda it: it.draft, _DRAWING)
            if not screen.draft:
                raise Refused(f"nothing was sent: {call.pin.pane_id} shows no input", "not_ready")
        yield from self._keys.press(call, "Enter")

    def type_command(self, command: str) -> Waiting[None]:
        call = self._call
        # The interface ignores such a command while it is still drawing the last answer.
        yield from wait_idle(call.core, call.pin, _STILL, time_to_act(call.deadline.left()).timeout)
        yield from self._keys.type(call, command)

    def close_dialog(self, is_open: Callable[[], object]) -> Waiting[None]:
        call, keys = self._call, self._keys
        with (yield from call.locked()):
            screen = yield from keys.screen_comes_to(call, lambda it: it.menu, _DRAWING)
            if screen.menu and is_open():
                yield from keys.press(call, "Escape")
                yield from keys.screen_comes_to(call, lambda it: not it.menu, _DRAWING)

    def unlock(self) -> None:
        if self._call.lock is not None:
            self._call.lock.close()
