"""Acting on an agent by typing at its screen."""

from __future__ import annotations

import os
import re
import signal
import time
import unicodedata
from collections.abc import Callable
from contextlib import suppress

from paneproof._agents import requests, screens
from paneproof._agents.call import Call, time_to_act
from paneproof._agents.conversation import RECORDING, TurnSoFar
from paneproof._agents.entries import Asked, Delivery, Stopping
from paneproof._agents.finding import find_agent
from paneproof._agents.observer import Observation, Observer
from paneproof._agents.requests import Response
from paneproof._agents.screens import Screen, squeezed
from paneproof._agents.sources import record
from paneproof._backend.waiting import Deadline, Sleep, Waiting, work
from paneproof._values.agent import Request
from paneproof._values.errors import InvalidInput, OutcomeUnknown, Refused, WaitTimeout

NOT_STOPPED = "the agent in {pane} could not be stopped yet, so nothing was done"
_DIALOG_KEY_DELAY = 0.6
"""Seconds for which a new dialog may ignore keys."""
_CONTENDED = 0.01
"""The seconds of waiting for the lock after which another caller may have just pressed a key."""
_BETWEEN_ESCAPES = 2.0
"""Seconds between two presses of Escape.

Escape approves nothing, but two in quick succession open a menu or erase a draft.
"""
_LAG = 2.0
"""Seconds for which the screen may lag, as by showing a message as queued after it was taken."""
_RETURNING = 1.0
"""Seconds that a dropped prompt may take to be back in the input."""
_OVER = "gone", "absent"
_POLLING = 0.02


class Keys:
    """The control of an agent without a channel, and of dialogs that a channel cannot answer."""

    def __init__(self, observer: Observer) -> None:
        self._observer, self._kind = observer, observer.kind

    def normalized(self, text: str) -> str:
        return unicodedata.normalize("NFC", text) if self._kind.composes_accents else text

    def give(self, call: Call, text: str, delivery: Delivery) -> Waiting[bool]:
        for pattern, reason in self._kind.refusals:
            if re.search(pattern, text):
                raise InvalidInput(f"with no channel, {reason}")
        # A symbol at the start can make the text a command, and one in the last word can open a
        # popup. A space prevents both.
        text = text if text[:1].isalnum() else f" {text}"
        text = f"{text} " if re.search(r"[\\:@/$]", text.rsplit(maxsplit=1)[-1]) else text
        yield from self.screen_comes_to(call, lambda it: not self._kind.is_suspended(it.rows), _LAG)
        before, deadline = self._observer.conversation.latest, time_to_act(call.deadline.left())
        try:
            yield from self.type(call, text, in_pieces=self._kind.quotes_pastes)
        except OutcomeUnknown:
            if not (yield from self._erase_if_dropped(call, text, before, deadline)):
                raise
        else:
            yield from self._erase_if_dropped(call, text, before, deadline)
        return True

    def answer(self, call: Call, request: Request, response: Response) -> Waiting[None]:
        requests.check(request, response)
        match response.answers, request.questions:
            case [[choice]], [question] if choice in question.choices and not question.multiple:
                response = response._replace(choice=choice, answers=None)
        is_offer = self._offer_for(request) is not None
        if response.reason is not None or (response.answers is not None and not is_offer):
            yield from _needs_channel(call, "a reason or a free answer")

        def has_moved_on(seen: Observation) -> bool | None:
            # The id of an unproven request changes while its dialog closes. So a new id counts only
            # once it has lasted.
            is_doubtful = seen.status.request is not None and seen.judgement.doubt == "unproven"
            is_passing = is_doubtful and self._observer.shown_for() < _DIALOG_KEY_DELAY
            return not (seen.shows(request) or is_passing) or None

        asked_at = time.monotonic()
        with (yield from call.locked()):
            since = time.monotonic() if time.monotonic() > asked_at + _CONTENDED else 0
            if is_offer:
                yield from self._answer_offer(call, request, response)
            else:
                key = yield from self._key_for(call, request, response, since)
                yield from self.press(call, key)
            patience = Deadline(min(2 * RECORDING, time_to_act(call.deadline.left()).timeout))
            try:
                yield from self._observer.until(call, has_moved_on, patience)
            except WaitTimeout:
                unmoved = f"{call.pin.pane_id} got the reply, but still shows the request"
                raise OutcomeUnknown(unmoved) from None

    def stop(self, call: Call) -> Waiting[None]:
        observer, next_press, had_draft = self._observer, 0.0, False
        deadline = Deadline(max(call.deadline.left(), time_to_act(0).timeout))
        while (seen := (yield from observer.observe(call))).status.state not in ("idle", "ended"):
            observer.require_understood(call, seen)
            if not deadline.left():
                raise _unstopped(call)
            if seen.asked and seen.asked.is_offer:
                yield from self._decline(call, seen.asked)
            elif seen.status.state != "starting" and time.monotonic() >= next_press:
                if seen.menu is None:
                    yield from self.refuse_queue(call)
                had_draft = had_draft or bool((yield from observer.screen(call)).draft)
                # Check again, since those captures took time, and an idle agent must not get an
                # Escape.
                if (yield from observer.observe(call)).status.state in ("working", "needs_input"):
                    yield from self.press(call, "Escape")
                    next_press = time.monotonic() + _BETWEEN_ESCAPES
            yield Sleep(_POLLING)
        if call.has_acted and not had_draft:
            yield from self._erase_returned_prompt(call, Deadline(min(RECORDING, deadline.left())))
        if call.has_acted:
            observer.source.take(Stopping())

    def steer(self, call: Call, text: str) -> Waiting[None]:
        return _needs_channel(call, "steer")

    def compact(self, call: Call) -> Waiting[None]:
        return _needs_channel(call, "compact")

    def clear(self, call: Call) -> Waiting[None]:
        return _needs_channel(call, "clear")

    def press(self, call: Call, *keys: str) -> Waiting[None]:
        """Press keys under the call's lock."""
        lock = call.lock
        assert lock is not None
        call.begin_acting()
        yield from work(lambda: screens.press(call.core, call.pin, lock, *keys))

    def type(self, call: Call, text: str, *, in_pieces: bool = False) -> Waiting[None]:
        """Type into an empty input under the call's lock, and press Enter."""
        lock = call.lock
        assert lock is not None
        style, seconds = self._kind.input_style, time_to_act(call.deadline.left()).timeout
        call.begin_acting()
        doubt = yield from work(
            lambda: screens.type_text(
                call.core, call.pin, style, text, seconds, in_pieces=in_pieces, lock=lock
            )
        )
        if doubt is not None:
            raise doubt

    def screen_comes_to(
        self, call: Call, is_wanted: Callable[[Screen], object], seconds: float
    ) -> Waiting[Screen]:
        """Return the first screen that `is_wanted` accepts, or the last one after `seconds`.

        An agent that has suspended itself is resumed.
        """
        patience = Deadline(seconds)
        while not is_wanted(screen := (yield from self._observer.screen(call))) and patience.left():
            if self._kind.is_suspended(screen.rows):
                found = yield from call.ask_tmux(lambda: find_agent(call.core, call.pin))
                if found.process and found.process.runs():
                    with suppress(ProcessLookupError):
                        os.kill(found.process.pid, signal.SIGCONT)
            yield Sleep(_POLLING)
        return screen

    def refuse_queue(self, call: Call) -> Waiting[None]:
        """Raise if somebody has queued a message, which stopping the turn would send."""
        has_queue = self._kind.has_queue
        screen = yield from self.screen_comes_to(call, lambda it: not has_queue(it.rows), _LAG)
        if has_queue(screen.rows):
            why = f"somebody has queued a message in {call.pin.pane_id}, which would then be sent"
            if call.has_acted:
                raise OutcomeUnknown(f"the agent got one Escape but is still working, and {why}")
            raise Refused(f"nothing was pressed: {why}", "not_ready")

    def _offer_for(self, request: Request) -> Asked | None:
        offers = (it for it in self._observer.conversation.requests() if it.is_offer)
        return next(
            (it for it in offers if requests.from_channel(self._kind, it).id == request.id), None
        )

    def _answer_offer(self, call: Call, request: Request, response: Response) -> Waiting[None]:
        """Reply to an offer: answer its questions, approve its plan, or decline it."""
        answers = response.answers if response.choice is None else [[response.choice]]
        if answers and len(answers) < len(request.questions):
            raise Refused(
                "nothing was sent: without a channel, give answers for all its questions at once",
                "unsupported",
            )
        if (offer := self._offer_for(request)) and offer.kind == "permission":
            yield from self.screen_comes_to(call, lambda it: it.menu, _LAG)
            yield Sleep(_DIALOG_KEY_DELAY)
        menu = (yield from self._observer.screen(call)).menu
        if offer is None or not (yield from self._observer.observe(call)).shows(request):
            raise requests.answered(call.pin)
        if not (response.allow or answers):
            return (yield from self._decline(call, offer))
        acceptance = self._kind.acceptance_of(offer.call, answers or [])
        if offer.kind == "question":
            return (yield from self.type(call, acceptance))
        if menu is None or (number := menu.choices([acceptance]).get(acceptance)) is None:
            raise Refused(
                "nothing was pressed: the screen does not offer to approve the plan; deny it, "
                "enlarge the pane, or let a person answer",
                "not_ready",
            )
        return (yield from self.press(call, str(number)))

    def _decline(self, call: Call, offer: Asked) -> Waiting[None]:
        """End the turn that made an offer. For a plan, also close its dialog."""
        if offer.kind == "permission":
            label = self._kind.acceptance_of(offer.call, [])

            def has_dialog(screen: Screen) -> bool:
                return screen.menu is not None and label in screen.menu.choices([label])

            if has_dialog((yield from self.screen_comes_to(call, has_dialog, _LAG))):
                yield from self.press(call, "Escape")
                yield from self.screen_comes_to(call, lambda it: not has_dialog(it), _LAG)
        call.begin_acting()
        yield from work(lambda: record.decline(call, offer))

    def _key_for(
        self, call: Call, request: Request, response: Response, since: float
    ) -> Waiting[str]:
        """Return the key that answers the request, once its dialog is old enough to take keys."""
        observer, deadline, has_moved = self._observer, time_to_act(call.deadline.left()), False
        with observer.watching(call) as changes:
            while True:
                try:
                    seen = yield from changes.next(deadline)
                except WaitTimeout as error:
                    unclear = f"{call.pin.pane_id} does not clearly show that request"
                    message = f"nothing was pressed: {unclear}"
                    raise Refused._showing(message, error.screen, "not_ready") from None
                if seen.status.state == "working" and seen.judgement.doubt == "unproven":
                    continue
                if not seen.shows(request):
                    raise requests.answered(call.pin)
                keys = _keys_for(seen, response)
                if min(observer.shown_for(), time.monotonic() - since) < _DIALOG_KEY_DELAY:
                    continue
                if keys[0] not in ("Up", "Down"):
                    return keys[0]
                if not has_moved:
                    has_moved = True
                    yield from self.press(call, *keys)

    def _erase_if_dropped(
        self, call: Call, text: str, before: TurnSoFar | None, deadline: Deadline
    ) -> Waiting[bool]:
        """Wait for a prompt's turn, and return whether the agent dropped the prompt instead.

        Claude Code puts a dropped prompt back in its input, so this erases it.
        """
        conversation = self._observer.conversation
        with self._observer.watching(call) as changes, suppress(WaitTimeout):
            while conversation.latest is before and conversation.doing.activity not in _OVER:
                yield from changes.next_unless(lambda: True, deadline)
        if (turn := conversation.latest) is None or turn is before or not turn.is_empty:
            return False
        screen = yield from self.screen_comes_to(call, lambda it: it.draft, _RETURNING)
        yield from self._erase(call, text.strip(), screen, Deadline(RECORDING))
        return True

    def _erase(self, call: Call, prompt: str, screen: Screen, deadline: Deadline) -> Waiting[None]:
        """Erase the draft if it is the prompt or the end of it. Any other text is left alone."""
        whole, draft = squeezed(prompt), squeezed(screen.draft or "")
        if whole.endswith(draft) and len(draft) >= min(len(whole), 20):
            # Ctrl-C would also erase the draft, but two in a row end the agent.
            yield from self.press(call, *["BSpace"] * (len(prompt) + len("  ")))
            yield from self.screen_comes_to(call, lambda it: not it.draft, deadline.left())

    def _erase_returned_prompt(self, call: Call, deadline: Deadline) -> Waiting[None]:
        """Erase a prompt that Claude Code has put back in its input after an early interrupt."""
        observer = self._observer
        while (yield from observer.observe(call)).status.state == "idle" and deadline.left():
            if (turn := observer.conversation.open) is None or turn.prompt is None:
                return
            if (screen := (yield from observer.screen(call))).draft:
                return (yield from self._erase(call, turn.prompt, screen, deadline))
            yield Sleep(_POLLING)


def _unstopped(call: Call) -> OutcomeUnknown | WaitTimeout:
    if call.has_acted:
        return OutcomeUnknown(f"the agent in {call.pin.pane_id} was told to stop, but is working")
    return call.timed_out(call.deadline, NOT_STOPPED)


def _needs_channel(call: Call, purpose: str) -> Waiting[None]:
    yield from call.prove()
    raise Refused(
        f"nothing was sent: {purpose} needs a channel, and {call.pin.pane_id} has none; "
        "Agent.start gives one, and `paneproof doctor` says why it has not",
        "unsupported",
    )


def _keys_for(seen: Observation, response: Response) -> list[str]:
    """Return one key that answers the request, or else arrow keys that only move to a choice."""
    request, menu, choice = seen.status.request, seen.menu, response.choice
    assert request is not None
    requests.check(request, response)
    if choice is None and not response.allow:
        return ["Escape"]
    if request.kind == "permission":
        if seen.call is None or menu is None:
            raise Refused(
                "nothing was pressed: the screen does not prove which call this permission is for; "
                "deny it, enlarge the pane, or let a person answer",
                "not_ready",
            )
        if (key := menu.key_to_allow_once()) is None:
            raise InvalidInput("this permission has no choice that allows it only once")
        return [key]
    if menu is None or choice is None:
        raise Refused("nothing was pressed: the screen shows no choices", "not_ready")
    choices = requests.numbered_choices(menu, request.questions)
    if request.kind == "question" and not menu.key_to_allow_once():
        return [str(choices[choice])]
    if re.search(r"(?i)\balways\b|don.t ask", choice):
        raise InvalidInput("nothing was pressed: reply makes no permanent choice; use press")
    # A number confirms a choice in some dialogs, and only marks it in others.
    steps = choices[choice] - menu.marked
    return ["Down" if steps > 0 else "Up"] * abs(steps) or ["Enter"]
