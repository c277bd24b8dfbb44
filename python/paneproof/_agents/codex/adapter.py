"""Codex's channel: all that passes between its interface and its app-server.

The adapter's peers are `interface N` and `agent N`, the two ends of each connection. An empty
message means that a connection has closed. The adapter forwards each message as its last step, so
if it fails on a message, the relay can still forward that. Every answer to a request passes through
here, including a person's, so the adapter knows which answer came first.

Codex keeps its notifications in order, but a response can overtake them. So only notifications
begin and end turns.
"""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from paneproof._agents.adapter import ORDER_TIMEOUT, Adapter, Decision, Outlet, Pane
from paneproof._agents.codex import approvals, protocol
from paneproof._agents.codex.approvals import PLAN
from paneproof._agents.codex.protocol import Envelope, ThreadTurn
from paneproof._agents.conversation import NEXT_STEP, TurnSoFar
from paneproof._agents.entries import (
    Asked,
    Began,
    Called,
    Concluded,
    Delivery,
    Doing,
    Entry,
    Held,
    Opened,
    Prompted,
    Redrawing,
    Released,
    Said,
    Settled,
    Stopped,
    ToolCall,
    Used,
    Woke,
)
from paneproof._backend.waiting import Waiting
from paneproof._values.errors import InvalidInput, OutcomeUnknown, Refused

_T = TypeVar("_T")
_OPENING = "initialize", "thread/start", "thread/resume", "thread/fork", "thread/revert"
_HIDDEN, _HIDDEN_FOR_SUBAGENT = 0.25, 2.0
"""Seconds for which a request waits for a caller, before a person sees it."""
_DRAWING = 0.5
"""Seconds that the interface gets to draw a dialog."""
_COMING, _GOAL, _FOLLOW_UP = "a turn is coming", "goal", "a follow-up prompt"
"""Reasons for which the agent is `Held`."""
_JUDGING = 10.0
"""Seconds for which a caller waits for hooks to pass its prompt. A later block fails the turn."""
_RETRIES = 0.1, 0.2, 0.4, 0.8, 1.6, 3.2
"""Seconds before each retry of a request that Codex was too overloaded to take."""


class _Request(NamedTuple):
    """A request from the app-server that nobody has answered."""

    number: int | str
    method: str
    thread: str


class _Connection:
    """One connection of the interface. Each app-server numbers its requests from the start."""

    def __init__(self, number: str) -> None:
        self.interface, self.server = f"interface {number}", f"agent {number}"
        self.opening: dict[object, str] = {}
        """The method of each pending request in `_OPENING`, by the request's id."""
        self.requests: dict[str, _Request] = {}
        self.shown: dict[object, float] = {}
        """The time at which each request was forwarded to the interface."""
        self.answered: set[object] = set()
        self.responses: dict[object, Envelope | None] = {}
        """The response to each of our own requests, or `None` until it has come."""
        self.orders: dict[object, tuple[bytes, Iterator[float]]] = {}
        """Our requests that await a response, each with the pauses before its remaining retries."""
        self.starting: set[object] = set()
        """The interface's requests for a turn that await a response."""


def _read(raw: msgspec.Raw | bytes, form: type[_T]) -> _T:
    return msgspec.json.decode(raw, type=form)


def _text(text: str) -> list[dict[str, str]]:
    if len(text) > protocol.LONGEST:
        raise InvalidInput(protocol.TOO_LONG)
    return [{"type": "text", "text": text}]


class CodexAdapter(Adapter):
    """Joins a prompt's work, its subagents' work and the work on an approved plan into one turn."""

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._connections: dict[str, _Connection] = {}
        self._connection: _Connection | None = None
        """The connection over which the current conversation was opened."""
        self._numbers, self._home, self._thread = itertools.count(), "", ""
        self._settings = protocol.ThreadSettings()
        self._prompt: tuple[str, Delivery] | None = None
        self._running: dict[str, str | None] = {}
        """The threads that work on the open turn, each with Codex's id of its turn once known."""
        self._seen_turns: set[str] = set()
        self._totals: dict[str, protocol.Tokens | None] = {}
        self._streamed = self._answer = ""
        self._plan: ToolCall | None = None
        self._stopping: TurnSoFar | None = None
        self._may_go_on = self._has_goal = self._expects_prompt = self._is_prompted = False
        self._follow_ups = 0
        """How many of our prompts that continue the open turn are on their way."""
        self._asides: list[str] = []
        """The ids of the questions that the model does not wait for. Each keeps the turn open."""
        self._blocked: str | None = None
        """The message of the hook that blocked the latest turn's prompt, if one did."""

    def expect_prompt(self) -> None:
        """Note that the interface will give its first conversation a prompt by itself."""
        self._expects_prompt = True

    def receive(self, peer: str, message: bytes) -> None:
        side, _, number = peer.partition(" ")
        connection = self._connections.setdefault(number, _Connection(number))
        if not message:
            self._lose(self._connections.pop(number))
        elif side == "interface":
            self._from_interface(connection, message)
        else:
            self._from_server(connection, message)

    def _from_interface(self, connection: _Connection, message: bytes) -> None:
        envelope = _read(message, Envelope)
        if envelope.method in _OPENING:
            connection.opening[envelope.id] = envelope.method
        elif envelope.method == "turn/start":
            # Count the agent as busy, or a caller's prompt would join this turn and get its answer.
            if _read(envelope.params, protocol.OfThread).thread_id == self._thread:
                connection.starting.add(envelope.id)
                self._say(Held(_COMING, ORDER_TIMEOUT))
        elif envelope.method is None:
            if envelope.id in connection.answered:
                return
            self._withdraw(connection, envelope.id)
        self._outlet.send(connection.server, message)

    def _from_server(self, connection: _Connection, message: bytes) -> None:
        envelope = _read(message, Envelope)
        if envelope.method is None and envelope.id is None and not envelope.error:
            raise ValueError("a message has neither a method nor an id")
        if envelope.method is None and str(envelope.id).startswith("paneproof-"):
            return self._hear(connection, envelope)
        if envelope.method is None:
            if envelope.id in connection.starting:
                connection.starting.remove(envelope.id)
                if envelope.error or self._thread in self._running:
                    self._say(Released(_COMING))
            if (method := connection.opening.pop(envelope.id, None)) and not envelope.error:
                self._open(connection, method, envelope.result)
        elif connection is self._connection:
            if envelope.id is not None and envelope.method in approvals.METHODS:
                return self._ask(connection, envelope, message)
            if envelope.method == "serverRequest/resolved":
                return self._resolve(connection, _read(envelope.params, protocol.Resolved), message)
            self._take(envelope.method, envelope.params)
        return self._outlet.send(connection.interface, message)

    def _hear(self, connection: _Connection, response: Envelope) -> None:
        """Take the response to one of our requests, or retry the request if Codex is overloaded."""
        order, pauses = connection.orders.get(response.id, (b"", iter(())))
        is_overloaded = response.error and response.error.code == protocol.OVERLOADED
        running = dict(self._running)

        def give_up() -> None:
            connection.orders.pop(response.id, None)
            if response.id in connection.responses:
                connection.responses[response.id] = response
            self._say()

        def try_again() -> None:
            # A prompt must not join a turn that somebody has begun since.
            if self._running.keys() - running.keys() or self._conversation.is_held(_COMING):
                return give_up()
            return self._outlet.send(connection.server, order)

        if is_overloaded and (pause := next(pauses, None)):
            return self._outlet.later(pause, try_again)
        return give_up()

    def _open(self, connection: _Connection, method: str, result: msgspec.Raw) -> None:
        if method == "initialize":
            self._home = _read(result, protocol.Initialized).codex_home
            return
        opened = _read(result, protocol.ThreadOpened)
        if (thread := opened.thread).ephemeral or thread.parent_thread_id:
            return
        if thread.id != self._thread or connection is not self._connection:
            self._cut_short()
            self._has_goal = False
        if self._expects_prompt:
            self._expects_prompt = False
            self._say(Held(_COMING, ORDER_TIMEOUT))
        self._connection, self._thread = connection, thread.id
        model = opened.model or self._settings.model
        self._settings = protocol.ThreadSettings(model, opened.reasoning_effort)
        self._say(Opened(thread.id, thread.cli_version, self._home, thread.path), Doing("quiet"))

    def _lose(self, connection: _Connection) -> None:
        if connection is self._connection:
            self._connection = None
            lost = Doing("unknown", flaw="its interface has lost its app-server")
            self._say(*map(Settled, connection.requests), lost)

    def _take(self, method: str, params: msgspec.Raw) -> None:
        match method:
            case "turn/started":
                started = _read(params, protocol.TurnNotice)
                self._start(started.thread_id, started.turn)
            case "turn/completed":
                if (ended := _read(params, protocol.TurnNotice)).thread_id in self._running:
                    self._complete(ended.thread_id, ended.turn)
            case "thread/settings/updated":
                if (new := _read(params, protocol.SettingsNotice)).thread_id == self._thread:
                    effort, self._settings = self._settings.effort, new.thread_settings
                    # Plan mode has its own reasoning effort. Keep the earlier one for implementing
                    # the plan.
                    if self._settings.is_planning():
                        self._settings.effort = effort
            case "item/agentMessage/delta":
                if (piece := _read(params, protocol.Delta)).thread_id == self._thread:
                    self._streamed = piece.item_id
                    self._say(Said(piece.item_id, piece.delta))
            case "item/started" | "item/completed":
                if (notice := _read(params, protocol.ItemNotice)).thread_id in self._running:
                    item, is_main = notice.known_item(), notice.thread_id == self._thread
                    if method == "item/completed":
                        self._finish(item, is_main)
                    elif call := approvals.call_in(item):
                        self._say(Called(call))
            case "thread/tokenUsage/updated":
                self._count(_read(params, protocol.UsageNotice))
            case "thread/goal/updated" | "thread/goal/cleared":
                if (goal := _read(params, protocol.GoalNotice)).thread_id == self._thread:
                    self._has_goal = goal.goal is not None and goal.goal.status == "active"
                    self._say(*([] if self._has_goal else [Released(_GOAL)]))
            case "hook/completed":
                run = (hook := _read(params, protocol.HookNotice)).run
                is_early = run.event_name in ("userPromptSubmit", "sessionStart")
                is_ours = hook.thread_id == self._thread and not self._is_prompted
                if is_early and is_ours and run.status in ("blocked", "stopped"):
                    words = " ".join(it.text for it in run.entries)
                    self._blocked = f"a hook has blocked the prompt: {words}"

    def _count(self, notice: protocol.UsageNotice) -> None:
        """Add a response's tokens once. Codex repeats its last count, also after a resume."""
        thread, usage = notice.thread_id, notice.token_usage
        is_new = self._totals.get(thread) != usage.total
        if thread in self._running or thread == self._thread:
            self._totals[thread] = usage.total
        if is_new and thread in self._running and notice.turn_id == self._running[thread]:
            self._say(Used(self._settings.model, usage.last.input_tokens, usage.last.output_tokens))

    def _start(self, thread: str, turn: ThreadTurn) -> None:
        is_for_ours = thread in self._running or turn.root_turn_id in self._seen_turns
        if turn.id in self._seen_turns or not (thread == self._thread or is_for_ours):
            return
        entries: list[Entry] = [Woke(turn.id, time.time(), is_subagent=thread != self._thread)]
        if thread == self._thread:
            if not (self._conversation.open and (self._may_go_on or self._follow_ups)):
                (text, delivery), self._prompt = self._prompt or (None, None), None
                entries = [Began(turn.id, time.time(), text, delivery)]
            entries += [Settled(self._plan.id), Released(PLAN)] if self._plan else []
            entries += [Released(_COMING), Released(_GOAL), Concluded(None)]
            self._may_go_on, self._plan, self._answer = False, None, ""
            self._blocked, self._is_prompted = None, False
        self._running[thread] = turn.id
        self._seen_turns.add(turn.id)
        self._say(Held(thread), *entries)
        if self._is_stopping():
            self._send("turn/interrupt", threadId=thread, turnId=turn.id)

    def _finish(self, item: protocol.Item | None, is_main: bool) -> None:
        match item:
            case protocol.CollabAgentToolCall(_, "spawnAgent", threads):
                for thread in set(threads) - self._totals.keys():
                    self._running.setdefault(thread, None)
                    self._say(Held(thread))
            case protocol.UserMessage(_, parts) if is_main:
                self._blocked, self._is_prompted = None, True
                text = "".join(str(it.get("text", "")) for it in parts)
                self._say(Prompted(None, text))
                self._drop_asides([it for it in self._asides if it.split()[0] in text])
            case protocol.AgentMessage(id, text, phase, delivery, questions) if is_main:
                self._say(*([] if id == self._streamed else [Said(id, text)]))
                if questions:
                    # The message's own id is settled below, so the request needs a different id.
                    asked = approvals.asked_aside(f"{id} asked", questions)
                    self._asides.append(asked.call.id)
                    self._say(Held(asked.call.id), asked)
                elif delivery != "async":
                    self._answer = text
                    self._say(*protocol.conclusion(phase, text))
            case protocol.Plan(id, text) if is_main:
                self._plan = ToolCall(id, PLAN, {"plan": text})
        if item is not None:
            self._say(Settled(item.id, has_ended=True))

    def _complete(self, thread: str, turn: ThreadTurn) -> None:
        assert self._connection is not None
        del self._running[thread]
        self._totals.setdefault(thread, None)
        for request in [it for it in self._connection.requests.values() if it.thread == thread]:
            self._withdraw(self._connection, request.number)
        if thread == self._thread:
            stop = Stopped(how="interrupted")
            if self._blocked is not None:
                stop = Stopped(how="failed", text=self._blocked)
            elif turn.status == "completed" and not self._is_stopping():
                stop = Stopped(how="done", text=self._answer)
            elif turn.status == "failed" and not self._is_stopping():
                stop = Stopped(how="failed", text=turn.error.message if turn.error else "")
            self._plan = self._plan if stop.how == "done" else None
            self._say(stop)
            if stop.how != "done":
                self._drop_asides(self._asides)
            elif self._has_goal and not self._settings.is_planning():
                self._say(Held(_GOAL, NEXT_STEP))
            self._may_go_on = stop.how == "done" and (self._has_goal or bool(self._asides))
        if self._plan and not self._running and not self._is_stopping():
            self._may_go_on = True
            self._say(Held(PLAN), Asked("permission", self._plan))
        self._say(Released(thread))

    def _cut_short(self) -> None:
        """End the open turn as interrupted, when no more messages will come from its threads."""
        holds = [*self._running, *self._asides, PLAN, _GOAL]
        self._running, self._asides, self._plan = {}, [], None
        self._say(Stopped(how="interrupted", is_final=True), *map(Released, holds))

    def _drop_asides(self, ids: list[str]) -> None:
        self._asides = [it for it in self._asides if it not in ids]
        self._say(*map(Settled, ids), *map(Released, ids))

    def _is_stopping(self) -> bool:
        return self._stopping is not None and self._stopping is self._conversation.open

    def _ask(self, connection: _Connection, envelope: Envelope, message: bytes) -> None:
        """Hold a request back for a moment, since a caller may answer before a person needs to."""
        assert envelope.id is not None
        assert envelope.method is not None
        request, turn = _read(envelope.params, protocol.Approval), self._conversation.open
        if request.thread_id not in self._running or turn is None:
            return self._outlet.send(connection.interface, message)
        key = f"{envelope.id} {request.item_id} {request.turn_id or turn.key}"
        asked = approvals.asked_by(envelope.method, envelope.params, key, turn.calls.values())
        connection.requests[key] = _Request(envelope.id, envelope.method, request.thread_id)
        is_main = request.thread_id == self._thread

        def show() -> None:
            if key in connection.requests:
                self._outlet.send(connection.interface, message)
                connection.shown[envelope.id] = time.monotonic()
                # The interface never closes a subagent's dialog, so from now on the request can be
                # answered only at that dialog.
                if not is_main and key in turn.asked:
                    self._say(replace(turn.asked[key], is_on_screen=True))

        self._say(asked)
        return self._outlet.later(_HIDDEN if is_main else _HIDDEN_FOR_SUBAGENT, show)

    def _resolve(
        self, connection: _Connection, resolved: protocol.Resolved, message: bytes
    ) -> None:
        """Tell the interface that a request is answered, once it has had time to draw the dialog.

        If the interface is told earlier, it leaves the dialog open for ever.
        """
        self._withdraw(connection, resolved.request_id)
        if (shown_at := connection.shown.pop(resolved.request_id, None)) is None:
            return self._outlet.send(connection.interface, message)
        self._say(Redrawing())
        pause = shown_at + _DRAWING - time.monotonic()
        return self._outlet.later(pause, lambda: self._outlet.send(connection.interface, message))

    def _withdraw(self, connection: _Connection, number: object) -> None:
        for key in [key for key, it in connection.requests.items() if it.number == number]:
            del connection.requests[key]
            self._say(Settled(key))

    def _connected(self) -> _Connection:
        if self._connection is None:
            raise Refused("nothing was sent: Codex has lost its app-server", "not_ready")
        return self._connection

    def _send(self, method: str, **params: object) -> str:
        number = f"paneproof-{next(self._numbers)}"
        request = {"id": number, "method": method, "params": params}
        connection, order = self._connected(), msgspec.json.encode(request)
        connection.orders[number] = order, iter(_RETRIES)
        self._outlet.send(connection.server, order)
        return number

    def _call(self, pane: Pane, method: str, **params: object) -> Waiting[msgspec.Raw]:
        connection, number = self._connected(), self._send(method, **params)
        connection.responses[number] = None
        yield from pane.until(
            lambda: connection.responses[number] or connection is not self._connection,
            ORDER_TIMEOUT,
        )
        if (response := connection.responses.pop(number)) is None:
            raise OutcomeUnknown(f"Codex has not answered {method}")
        if response.error:
            raise Refused(f"Codex has refused {method}: {response.error.message}", "not_ready")
        return response.result

    def _start_turn(self, pane: Pane, text: str, **more: object) -> Waiting[None]:
        """Send a prompt, and wait until the turn that it has begun or joined is announced."""
        connection, params = self._connection, {"threadId": self._thread, "input": _text(text)}
        result = yield from self._call(pane, "turn/start", **params, **more)
        try:
            id = _read(result, protocol.TurnTaken).turn.id
        except msgspec.DecodeError as error:
            raise OutcomeUnknown(
                f"Codex's answer to the prompt is not understood: {error}"
            ) from None
        yield from pane.until(
            lambda: id in self._seen_turns or connection is not self._connection, ORDER_TIMEOUT
        )
        if id not in self._seen_turns:
            raise OutcomeUnknown("Codex has taken the prompt, but has not begun a turn for it")

    def _continue_turn(self, pane: Pane, text: str, **more: object) -> Waiting[None]:
        """Send a prompt that belongs to the open turn, even if Codex ends its own meanwhile."""
        self._follow_ups += 1
        self._say(Held(_FOLLOW_UP))
        try:
            yield from self._start_turn(pane, text, **more)
        finally:
            self._follow_ups -= 1
            if not self._follow_ups:
                self._say(Released(_FOLLOW_UP))

    def give(self, pane: Pane, text: str, delivery: Delivery) -> Waiting[bool]:
        _text(text)
        yield from pane.commit()
        if not self._conversation.is_idle:
            return False
        self._prompt = text, delivery
        try:
            yield from self._start_turn(pane, text)
        except Refused:
            self._prompt = None
            raise
        # The user's hooks may block the prompt before Codex records it.
        if (turn := self._conversation.latest) is not None:
            yield from pane.until(lambda: self._is_prompted or turn.end or turn.asked, _JUDGING)
            if turn.end and turn.error and turn.error == self._blocked:
                raise Refused(f"nothing was sent: {turn.error}", "not_ready")
        return True

    def answer(self, pane: Pane, asked: Asked, decision: Decision) -> Waiting[bool]:
        for text in [decision.reason or "", *itertools.chain(*decision.answers)]:
            _text(text)
        if asked.call.tool == approvals.ASIDE:
            return (yield from self._answer_aside(pane, asked, decision))
        if asked.call.tool == PLAN:
            return (yield from self._answer_plan(pane, asked, decision))
        yield from pane.commit()
        if (request := (connection := self._connected()).requests.get(asked.call.id)) is None:
            return False
        is_cancelled = not decision.allow and decision.reason is None
        response = {
            "id": request.number,
            "result": approvals.response_to(request.method, asked.call, decision),
        }
        self._withdraw(connection, request.number)
        connection.answered.add(request.number)
        # A denial cannot carry a reason. So send the reason as steering first, while the turn is
        # still waiting for the answer.
        if decision.reason is not None:
            place = {"threadId": request.thread, "expectedTurnId": self._running[request.thread]}
            with suppress(Refused, OutcomeUnknown):
                yield from self._call(pane, "turn/steer", **place, input=_text(decision.reason))
        if not is_cancelled or request.method in (approvals.COMMAND, approvals.PATCH):
            self._outlet.send(connection.server, msgspec.json.encode(response))
        if is_cancelled:
            self._interrupt()
        return True

    def _answer_aside(self, pane: Pane, asked: Asked, decision: Decision) -> Waiting[bool]:
        """Answer a question that the model does not wait for. The answer is sent as a prompt."""
        reply = decision.allow and approvals.reply_aside(asked.call, decision.answers)
        yield from pane.commit()
        if asked not in self._conversation.requests():
            return False
        self._say(Settled(asked.call.id))
        if text := reply or decision.reason:
            try:
                yield from self._continue_turn(pane, text)
            except (Refused, InvalidInput):
                self._say(asked)
                raise
        else:
            self._interrupt()
        self._drop_asides([asked.call.id])
        return True

    def _answer_plan(self, pane: Pane, asked: Asked, decision: Decision) -> Waiting[bool]:
        """Approve or reject a plan. Its dialog is the interface's own, so a key must close it."""

        def is_open() -> bool:
            return asked in self._conversation.requests()

        yield from pane.close_dialog(is_open)
        yield from pane.commit()
        if not is_open():
            return False
        self._say(Settled(asked.call.id))
        try:
            if decision.allow:
                model, effort = self._settings.model, self._settings.effort
                settings = {
                    "model": model,
                    "reasoning_effort": effort,
                    "developer_instructions": None,
                }
                mode = {"mode": "default", "settings": settings}
                yield from self._continue_turn(pane, approvals.IMPLEMENT, collaborationMode=mode)
            elif decision.reason is not None:
                yield from self._continue_turn(pane, decision.reason)
            else:
                self._cut_short()
        except Refused:
            self._say(asked)
            raise
        return True

    def steer(self, pane: Pane, text: str) -> Waiting[None]:
        given = _text(text)
        yield from pane.commit()
        self._open_turn()
        if turn := self._running.get(thread := self._thread):
            yield from self._call(
                pane, "turn/steer", threadId=thread, expectedTurnId=turn, input=given
            )
        else:
            yield from self._continue_turn(pane, text)

    def stop(self, pane: Pane) -> Waiting[None]:
        yield from pane.commit()
        self._interrupt()

    def _interrupt(self) -> None:
        if not self._is_stopping():
            if self._has_goal:
                self._send("thread/goal/set", threadId=self._thread, status="paused")
            for thread, turn in self._running.items():
                if turn is not None:
                    self._send("turn/interrupt", threadId=thread, turnId=turn)
            self._stopping = self._conversation.open
        if not self._running:
            self._cut_short()
        elif self._thread not in self._running:
            self._say(Stopped(how="interrupted"), Released(_GOAL))
            self._drop_asides(self._asides)

    def compact(self, pane: Pane) -> Waiting[None]:
        yield from pane.commit()
        self._require_idle()
        conversation, before = self._conversation, self._conversation.latest
        yield from self._call(pane, "thread/compact/start", threadId=self._thread)
        if not (yield from pane.until(lambda: conversation.latest is not before, ORDER_TIMEOUT)):
            raise OutcomeUnknown("Codex has not begun to compact")
        pane.unlock()
        turn = conversation.latest
        assert turn is not None
        yield from pane.until(lambda: turn.end, math.inf)
        if turn.end != "done":
            raise Refused(f"Codex did not compact: {turn.error or turn.end}", "not_ready")

    def clear(self, pane: Pane) -> Waiting[None]:
        """Type `/new`, since only the interface can switch to a new conversation."""
        self._require_idle()
        return pane.type_command("/new")
