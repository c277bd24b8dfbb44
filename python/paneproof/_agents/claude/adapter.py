"""Claude Code's channel: the lines that the mod sends, and the orders that it carries out."""

from __future__ import annotations

import math
import os
import re
import time

import msgspec
from msgspec.structs import replace

from paneproof._agents import forms
from paneproof._agents.adapter import ORDER_TIMEOUT, Adapter, Decision, Orders, Outlet, Pane
from paneproof._agents.claude import events, hooks, record
from paneproof._agents.conversation import TurnSoFar
from paneproof._agents.entries import (
    Asked,
    Began,
    Called,
    Delivery,
    Doing,
    Erred,
    Held,
    Opened,
    Released,
    RequestKind,
    Said,
    Settled,
    Stopped,
    ToolCall,
    Used,
    Woke,
    without_lone_surrogates,
)
from paneproof._agents.journal import digest
from paneproof._backend.waiting import Waiting
from paneproof._native import SystemProcess
from paneproof._values.errors import Error, InvalidInput, OutcomeUnknown, Refused

_EVENTS = msgspec.json.Decoder(events.Event)
_MENTION = re.compile(r'(?<!\S)@(?:"[\w ./#:+~-]+"|[\w./#:+~-]+)')
_PLACEHOLDER = "⋯"
"""The text that stands for a prompt in the input, so that the prompt cannot run as a command."""
_GAP = 0.3
"""Seconds for which Claude Code's status may lag.

It may seem idle just after a subagent has ended, or waiting just after a request was answered.
"""
_STARTING = 3.0
"""Seconds that Claude Code may take to start on a prompt that it has given itself."""
_LAST_KEY = 1.0
"""Seconds for which an Enter that tmux has not confirmed may still be on its way."""
_DRAWING = 1.0
"""Seconds for which a request waits for its dialog."""
_REQUEST_TIMEOUTS = {True: 30.0, None: 3.0, False: 0.0}
"""Seconds to wait for the mod to report a dialog's request, for each value of `_hears_requests`."""
_DELEGATING = "Agent", "Task"
_LOOP, _CONTINUATION, _COMMAND, _FIRST = "its loop", "a continuation", "a command", "a first prompt"
"""Reasons for which the agent is `Held`."""


class ClaudeAdapter(Adapter):
    """Joins all of Claude Code's work on one prompt into one turn, even if its loop restarts."""

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._orders = Orders(outlet)
        self._state, self._counted_cost = events.State("idle"), 0.0
        self._origin: str | None = None
        """The origin of the prompt that has been submitted and has not started yet."""
        self._delivery: Delivery | None = None
        self._dropped: str | None = None
        self._loop: str | None = None
        """Claude Code's id for the current run of its main loop, or `None` between runs."""
        self._stopping: TurnSoFar | None = None
        self._is_amid_tools = self._may_go_on = False
        self._steers: list[str] = []
        self._unjudged_steers = 0
        self._runs: dict[str, events.Run | None] = {}
        """Each call that a caller is allowing, with its `Run` event once that has come."""
        self._checked: dict[str, ToolCall] = {}
        """The calls that may need a permission, and for which the mod has seen no request yet."""
        self._judged: set[str] = set()
        """The ids of the calls whose permission the user's hooks or the channel will decide."""
        self._hears_requests: bool | None = None
        self._forms: dict[str, events.Form] = {}
        self._filled: events.Filled | None = None
        self._is_compacting = False
        self._unexplained: events.State | None = None
        """Claude Code's current state, if that is `waiting` and no known request explains it."""

    def receive(self, peer: str, message: bytes) -> None:
        self._take(_EVENTS.decode(without_lone_surrogates(message)))
        self._hold_turn()
        self._explain_waiting()

    def _take(self, event: events.Event) -> None:
        say, opened, turn = self._say, self._conversation.opened, self._conversation.open
        match event:
            case events.Session(id, version) if opened is None or id != opened.session:
                if opened is None and event.has_first_prompt:
                    say(Held(_FIRST, record.FIRST_PROMPT))
                say(Opened(id, version, str(record.own_home())), self._doing())
            case events.State(_, agents, cost):
                self._state, self._may_go_on = event, self._may_go_on or agents > 0
                if cost is not None:
                    say(Used(cost_usd=max(0.0, cost - self._counted_cost)))
                    self._counted_cost = cost
                say(self._doing(), *[Released(_FIRST)] * (event.status != "busy"))
            case events.Compacting(is_under_way):
                self._is_compacting = is_under_way
                say(self._doing())
            case events.Submitted(origin, cost):
                self._origin = origin
                # A resumed session includes its earlier cost, which is not part of this turn.
                if turn is None and cost is not None:
                    self._counted_cost = cost
                if self._conversation.is_held(_CONTINUATION):
                    say(Held(_CONTINUATION, _STARTING))
            case events.Dropped(why):
                self._dropped, self._origin = why, None
            case events.Start():
                self._start(event)
            case events.Text(message, text):
                say(Said(message, text))
            case events.Response():
                self._count(event)
            case events.Outage(text):
                say(Erred(text))
            case events.Complete():
                self._loop = None
                say(self._stop_of(event))
            case events.Checked(id, tool, given):
                self._checked[id] = ToolCall(id, tool, given)
            case events.Judging(id):
                self._checked.pop(id, None)
                self._judged.add(id)
                self._hears_requests = True
            case events.Form(id, server, message, schema) if turn:
                questions = forms.questions_in(message, schema)
                if questions is not None and id not in self._forms:
                    self._forms[id] = event
                    given = {"message": message, "requestedSchema": schema, "questions": questions}
                    call = ToolCall(id, f"mcp__{server}__", given)
                    say(Asked("question" if questions else "permission", call))
            case events.Filled(id):
                self._forms.pop(id, None)
                self._filled = event
                say(Settled(id))
            case events.Ask(id, tool, given, cwd, is_hidden):
                if turn is None:
                    self._may_go_on = True
                    say(Held(_LOOP), Woke(id, time.time(), is_subagent=True))
                drawn_by = 0 if is_hidden else time.time() + _DRAWING
                say(Asked(_kind_of(tool), ToolCall(id, tool, given, cwd), drawn_by=drawn_by))
            case events.Use(id, tool, given):
                self._may_go_on |= tool in _DELEGATING
                say(Called(ToolCall(id, tool, given)))
            case events.Left(id):
                self._judged.discard(id)
                if turn and id in turn.asked:
                    say(replace(turn.asked[id], is_on_screen=True))
            case events.Run(id):
                if id in self._runs:
                    self._runs[id] = event
                self._settle(Settled(id))
            case events.Return(id):
                if self._runs.get(id) is None:
                    self._runs.pop(id, None)
                self._settle(Settled(id, has_ended=True))
            case events.Performed(number, refusal):
                self._orders.hear(number, refusal)
                say()

    def _settle(self, settled: Settled) -> None:
        self._checked.pop(settled.id, None)
        self._judged.discard(settled.id)
        self._say(settled)

    def _start(self, start: events.Start) -> None:
        origin, self._origin, self._loop, self._is_amid_tools = self._origin, None, start.id, False
        is_steer = start.text in self._steers
        if self._conversation.open and (origin == "task-notification" or is_steer):
            if is_steer:
                self._steers.remove(start.text)
            if self._is_stopping():
                self._orders.send("abort", id=start.id)
            self._say(Held(_LOOP), Woke(start.id, time.time()))
            return
        # A background command may end just as our prompt is sent. Its notification and our prompt
        # can then start in either order.
        is_own = origin == "caller" and not start.text.startswith("<task-notification>")
        delivery = self._delivery
        if delivery and not (is_own or delivery.text == digest(start.text)):
            delivery = None
        self._delivery = None if delivery else self._delivery
        self._steers, self._may_go_on = [], False
        if not self._state.agents:
            self._checked, self._judged, self._forms = {}, set(), {}
        self._say(Held(_LOOP), Began(start.id, time.time(), start.text, delivery), Released(_FIRST))

    def _count(self, response: events.Response) -> None:
        tokens = response.input_tokens
        if tokens is not None:
            tokens += response.cache_read_input_tokens + response.cache_creation_input_tokens
        self._say(
            Used(response.model if response.is_main else None, tokens, response.output_tokens)
        )
        if response.is_main:
            has_calls = bool(self._conversation.open_calls())
            self._is_amid_tools = response.stop == "tool_use" if response.stop else has_calls

    def _stop_of(self, complete: events.Complete) -> Stopped:
        """Return how the loop has stopped. A stop right after a tool call comes from a denial."""
        turn = self._conversation.open
        if self._is_stopping() or complete.reason == "aborted":
            return Stopped(how="interrupted")
        if complete.reason != "answer":
            return Stopped(
                None, "failed", (turn and turn.error) or complete.answer or complete.reason
            )
        return Stopped(None, "interrupted" if self._is_amid_tools else "done", complete.answer)

    def _is_stopping(self) -> bool:
        return self._stopping is not None and self._stopping is self._conversation.open

    def _hold_turn(self) -> None:
        """Keep the turn open while anything works on it, and briefly after if it may continue."""
        is_at_rest = self._loop is None and self._state.status == "idle" and not self._state.agents
        is_open, is_held = self._conversation.open, self._conversation.is_held(_LOOP)
        if is_open and not is_at_rest:
            if not is_held or self._conversation.is_held(_CONTINUATION):
                self._say(Held(_LOOP), Released(_CONTINUATION))
        elif is_held:
            self._say(Held(_CONTINUATION, self._continuation() if is_open else 0), Released(_LOOP))

    def _continuation(self) -> float:
        if self._unjudged_steers and not self._is_stopping():
            return ORDER_TIMEOUT
        if self._may_go_on or self._steers:
            return _STARTING if self._origin else _GAP
        return 0

    def _doing(self) -> Doing:
        if self._is_compacting:
            return Doing("compacting")
        return Doing("idle" if self._state.status == "idle" else "working")

    def _explain_waiting(self) -> None:
        """Let the screen explain why Claude Code is waiting, once no request can be expected."""
        is_unexplained = self._state.status == "waiting" and not (
            self._conversation.requests() or self._judged
        )
        if (state := self._state if is_unexplained else None) is self._unexplained:
            return
        self._unexplained = state
        self._say(self._doing())

        since = time.time()

        def leave(was_judged: bool = False) -> None:
            if state is not self._unexplained or state is None:
                return
            doing = record.waiting(state.waiting_for, time.time())
            # Managed settings can hide requests from the mod. Then only the checked calls are
            # known.
            unheard = [*self._checked.values()] if doing.is_about_call else []
            agent = SystemProcess.at(os.getppid()) if unheard else None
            if unheard and time.time() < since + _REQUEST_TIMEOUTS[self._hears_requests]:
                self._outlet.later(_GAP, leave)
            elif agent and hooks.is_judging(agent, record.own_home(), since):
                self._outlet.later(_GAP, lambda: leave(was_judged=True))
            elif was_judged:
                self._outlet.later(hooks.DIALOG_CLOSE_DELAY, leave)
            else:
                if agent:
                    self._hears_requests = bool(self._hears_requests)
                    doing = replace(doing, vetoable=hooks.vetoable(agent, record.own_home()))
                asked = (Asked(_kind_of(it.tool), it, is_on_screen=True) for it in unheard)
                self._say(doing, *asked)

        if state is not None:
            self._outlet.later(_GAP, leave)

    def give(self, pane: Pane, text: str, delivery: Delivery) -> Waiting[bool]:
        """Give a prompt by pressing Enter on a placeholder, which the mod replaces with the text.

        Only a real Enter gives the prompt what a typed one gets, such as skills and files.
        """
        yield from pane.commit_at_empty_input()
        if not self._conversation.is_idle:
            return False
        # Claude Code attaches the files that were named in the input.
        shown = " ".join([_PLACEHOLDER, *_MENTION.findall(text), _PLACEHOLDER])
        if refusal := (yield from self._orders.perform(pane, "fill", text=text, shown=shown)):
            raise Refused(f"nothing was sent: its input is not free ({refusal})", "not_ready")
        self._delivery, self._dropped, failure = delivery, None, None
        try:
            yield from pane.press_enter()
        except Error as error:
            failure = error

        def is_decided() -> bool:
            return self._delivery is None or self._dropped is not None

        if not (yield from pane.until(is_decided, _LAST_KEY if failure else ORDER_TIMEOUT)):
            if not (yield from self._orders.perform(pane, "unfill")):
                unsent = Refused("nothing was sent: no Enter reached its input", "not_ready")
                raise unsent if failure is None or isinstance(failure, OutcomeUnknown) else failure
            if not (yield from pane.until(is_decided, ORDER_TIMEOUT)):
                raise OutcomeUnknown("the prompt has left its input, and no turn has begun")
        if self._dropped not in (None, "busy"):
            raise Refused(f"the prompt was turned down: {self._dropped}", "not_authorized")
        return self._dropped is None

    def answer(self, pane: Pane, asked: Asked, decision: Decision) -> Waiting[bool]:
        if form := self._forms.get(asked.call.id):
            return (yield from self._fill(pane, form, decision))
        yield from pane.commit()
        id, turn, verdict = asked.call.id, self._conversation.open, _verdict(asked.call, decision)
        if id in self._runs or turn is None:
            return False
        self._runs[id] = None
        try:
            if (yield from self._orders.perform(pane, "decide", id=id, decision=verdict)):
                return False
            self._say(Settled(id))
            self._explain_waiting()
            if not decision.allow:
                return True
            # A person may have denied the call just before. Only the call's run proves that this
            # answer won.
            if not (
                yield from pane.until(lambda: self._runs.get(id, True) or turn.end, ORDER_TIMEOUT)
            ):
                raise OutcomeUnknown("Claude Code has not said whether the call was allowed")
            run = self._runs.get(id)
            return run is not None and (
                not decision.answers or run.answers == _answers(asked.call, decision)
            )
        finally:
            self._runs.pop(id, None)

    def set_reason(self, pane: Pane, asked: Asked, reason: str | None) -> Waiting[bool]:
        yield from pane.commit()
        return not (yield from self._orders.perform(pane, "reason", id=asked.call.id, text=reason))

    def _fill(self, pane: Pane, form: events.Form, decision: Decision) -> Waiting[bool]:
        """Answer a form: close it with Escape, and let the mod substitute the real answer."""
        answer: dict[str, object] = {"action": "decline"}
        if decision.allow:
            answer = {
                "action": "accept",
                "content": forms.content_for(form.schema, decision.answers),
            }

        def is_on_show() -> bool:
            ids = [it.call.id for it in self._conversation.requests()]
            return ids[:1] == [form.id] and not self._judged

        if not is_on_show():
            raise Refused("nothing was sent: another dialog may be in front of it", "not_ready")
        yield from pane.commit()
        if refusal := (yield from self._orders.perform(pane, "form", id=form.id, answer=answer)):
            if refusal == "answered":
                return False
            raise Refused(f"nothing was sent: {refusal}", "unsupported")
        try:
            yield from pane.close_dialog(is_on_show)
            if not (yield from pane.until(lambda: form.id not in self._forms, ORDER_TIMEOUT)):
                raise OutcomeUnknown("Claude Code has not said whether the form was answered")
        finally:
            self._orders.send("form", id=form.id)
        if self._filled != events.Filled(form.id, is_ours=True):
            return False
        if not decision.allow:
            yield from self.steer(pane, decision.reason) if decision.reason else self.stop(pane)
        return True

    def steer(self, pane: Pane, text: str) -> Waiting[None]:
        """Add text to the turn. The user's hooks may not run until a long command has ended."""
        if text.startswith("/"):
            raise InvalidInput("Claude Code takes no steering that starts with a slash")
        yield from pane.commit()
        turn, steers = self._open_turn(), self._steers
        steers.append(text)
        self._unjudged_steers += 1
        try:
            refusal = yield from self._orders.perform(
                pane, "steer", math.inf, lambda: turn.end, text=text
            )
            if refusal:
                steers.remove(text)
                raise Refused(f"the text was turned down: {refusal}", "not_authorized")
        finally:
            self._unjudged_steers -= 1
            if self._conversation.is_held(_CONTINUATION):
                self._say(Held(_CONTINUATION, self._continuation()))

    def stop(self, pane: Pane) -> Waiting[None]:
        yield from pane.commit()
        if self._is_compacting:
            yield from self._orders.perform(pane, "abort")
        if self._is_stopping() or (turn := self._conversation.open) is None:
            return
        self._stopping = turn
        if (yield from self._orders.perform(pane, "abort", id=self._loop)) == "queued":
            self._stopping = None
            raise Refused("nothing was done: somebody has queued a message", "not_ready")
        if self._loop is None:
            self._say(Stopped(turn.key, "interrupted"))
        if self._conversation.is_held(_CONTINUATION):
            self._say(Held(_CONTINUATION, self._continuation()))

    def compact(self, pane: Pane) -> Waiting[None]:
        return self._command(pane, "compact")

    def clear(self, pane: Pane) -> Waiting[None]:
        return self._command(pane, "clear")

    def _command(self, pane: Pane, verb: str) -> Waiting[None]:
        yield from pane.commit()
        self._require_idle()
        self._say(Held(_COMMAND))
        try:
            pane.unlock()
            if refusal := (yield from self._orders.perform(pane, verb, math.inf)):
                raise Refused(f"Claude Code did not {verb}: {refusal}", "not_ready")
            yield from pane.until(lambda: self._state.status != "busy", ORDER_TIMEOUT)
        finally:
            self._say(Released(_COMMAND))


def _kind_of(tool: str) -> RequestKind:
    return "question" if tool == "AskUserQuestion" else "permission"


def _answers(call: ToolCall, decision: Decision) -> dict[str, str]:
    asked = msgspec.convert(call.input["questions"], list[dict[str, object]])
    pairs = zip(asked, decision.answers, strict=True)
    return {str(it["question"]): ", ".join(said) for it, said in pairs}


def _verdict(call: ToolCall, decision: Decision) -> dict[str, object]:
    """Return a decision in the format that Claude Code's hooks use."""
    if not decision.allow and decision.reason is not None:
        return {"behavior": "deny", "message": decision.reason}
    if not decision.allow:
        return {"behavior": "deny", "message": "The user has denied this.", "interrupt": True}
    if decision.answers:
        given = call.input | {"answers": _answers(call, decision)}
        return {"behavior": "allow", "updatedInput": given}
    if call.tool == "ExitPlanMode":
        # Claude Code goes back to the mode that it was in before the plan.
        return {"behavior": "allow", "updatedInput": call.input}
    return {"behavior": "allow"}


ADAPTER = ClaudeAdapter
