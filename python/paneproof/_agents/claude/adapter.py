"""The helper of Claude Code's channel. The mod starts it, and it ends with its standard input."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import signal
import sys
import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

from paneproof._agents.channel import folder as folders
from paneproof._agents.channel.adapter import TAKING, Prompt, Word
from paneproof._agents.channel.conversation import Conversation
from paneproof._agents.channel.host import Host
from paneproof._agents.channel.tasks import Scheduler, Stream, Task, by_line, until
from paneproof._agents.claude import events, record
from paneproof._agents.entries import (
    Asked,
    Began,
    Called,
    Ended,
    Erred,
    Said,
    Settled,
    ToolCall,
    Used,
)
from paneproof._agents.lines import mended
from paneproof._values.errors import InvalidInput, OutcomeUnknown, Refused

_EVENTS = msgspec.json.Decoder(events.Event)
_MENTION = re.compile(r'(?<!\S)@(?:"[\w ./#:+~-]+"|[\w./#:+~-]+)')
_STAND_IN = "⋯"
"""The input holds this in a prompt's place, so that no text of a caller's can be a command."""
_GAP = 0.3
"""Seconds for which it may seem idle between a subagent's end and its own turn about that, or seem
to wait after a request has been answered."""
_LAST_KEY = 1.0
"""Seconds for which the Enter of a caller that has gone may still be on its way."""
_DELEGATING = "Agent", "Task"


class ClaudeAdapter:
    """Makes one turn of all that Claude Code does for one prompt, however often its loop starts."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.conversation = self._talk = Conversation()
        self._talk.home = record.home_of(os.environ.get, Path.cwd())
        self._scheduler, self.mod = scheduler, Stream(scheduler, (0, 1), by_line(self._hear))
        self._numbers, self._refusals = itertools.count(), dict[int, str]()
        self._state, self._counted_cost = events.State("idle"), 0.0
        self._origin: str | None = None
        """That of the prompt whose start is awaited."""
        self._prompt: Prompt | None = None
        self._dropped: str | None = None
        self._loop: str | None = None
        """The id of the main loop's turn, while that runs."""
        self._ending: Ended | None = None
        """How the turn ends, unless more work comes."""
        self._is_amid_tools = self._is_stopping = self._may_go_on = False
        self._steers: list[str] = []
        self._runs: dict[str, events.Run | None] = {}
        """For each call that a caller is allowing, how it was really allowed."""
        scheduler.start(self._end_turns())
        scheduler.start(self._notice_dialogs())

    def find_transcript(self, home: Path, session: str) -> Path | None:
        return record.find_transcript(home, session)

    def _hear(self, line: bytes) -> None:
        with contextlib.suppress(msgspec.DecodeError):
            self._take(_EVENTS.decode(mended(line)))

    def _take(self, event: events.Event) -> None:
        talk = self._talk
        match event:
            case events.Session(id, version) if id != talk.session:
                self._end_now(Ended(how="interrupted"))
                talk.version = version
                talk.show(id, record.find_transcript(talk.home, id))
            case events.State(status, agents, cost):
                self._state, talk.is_busy = event, status == "busy"
                self._may_go_on |= agents > 0
                if cost is not None:
                    talk.say(Used(cost_usd=max(0.0, cost - self._counted_cost)))
                    self._counted_cost = cost
            case events.Submitted(origin):
                self._origin = origin
            case events.Dropped(why):
                self._dropped, self._origin = why, None
            case events.Start():
                self._start(event)
            case events.Text(message, text):
                talk.say(Said(message, text))
            case events.Response():
                self._count(event)
            case events.Outage(text):
                talk.say(Erred(text))
            case events.Complete():
                self._loop, self._ending = None, self._ending_of(event)
            case events.Ask(id, tool, given):
                self._wake(id)
                is_question = tool == "AskUserQuestion"
                talk.say(
                    Asked("question" if is_question else "permission", ToolCall(id, tool, given))
                )
            case events.Use(id, tool, given):
                self._may_go_on |= tool in _DELEGATING
                talk.say(Called(ToolCall(id, tool, given)))
            case events.Left(id) if asked := talk.asked(id):
                talk.say(replace(asked, is_on_screen=True))
            case events.Run(id):
                if id in self._runs:
                    self._runs[id] = event
                talk.say(Settled(id))
            case events.Return(id):
                if self._runs.get(id) is None:
                    self._runs.pop(id, None)
                talk.say(Settled(id, has_ended=True))
            case events.Performed(number, refusal):
                self._refusals[number] = refusal

    def _start(self, start: events.Start) -> None:
        origin, self._origin, self._loop = self._origin, None, start.id
        prompt = self._prompt if origin == "caller" else None
        is_steer = start.text in self._steers
        if self._talk.open and (origin == "task-notification" or is_steer):
            if is_steer:
                self._steers.remove(start.text)
            if self._is_stopping:
                self._send("abort", id=start.id)
        else:
            self._end_now(self._ending or Ended(how="interrupted"))
            self._talk.begin(
                Began(start.id, time.time(), start.text), prompt.delivery if prompt else None
            )
            self._prompt = None if prompt else self._prompt
        self._ending, self._is_amid_tools = None, False

    def _wake(self, key: str) -> None:
        """A subagent may ask for something when no turn is open."""
        if self._talk.open is None:
            self._talk.begin(Began(key, time.time(), ""))
            self._ending, self._may_go_on = Ended(how="done"), True

    def _count(self, response: events.Response) -> None:
        tokens = response.input_tokens
        if tokens is not None:
            tokens += response.cache_read_input_tokens + response.cache_creation_input_tokens
        model = response.model if response.is_main else None
        self._talk.say(Used(model, tokens, response.output_tokens))
        if response.is_main:
            self._is_amid_tools = response.stop == "tool_use"

    def _ending_of(self, complete: events.Complete) -> Ended:
        """A denial with no reason stops the loop between a call and the model's next word."""
        if self._is_stopping or complete.reason == "aborted":
            return Ended(how="interrupted")
        if complete.reason != "answer":
            said = self._talk.open.so_far.error if self._talk.open else None
            return Ended(how="failed", text=said or complete.answer or complete.reason)
        return Ended(how="interrupted" if self._is_amid_tools else "done", text=complete.answer)

    def _end_now(self, ending: Ended) -> None:
        self._talk.say(Ended(how="interrupted") if self._is_stopping else ending)
        self._ending, self._steers, self._is_stopping, self._may_go_on = None, [], False, False

    def _end_turns(self) -> Task[None]:
        def is_at_rest() -> bool:
            return bool(self._ending) and self._state.status == "idle" and not self._state.agents

        while True:
            yield from until(is_at_rest)
            if self._may_go_on or self._steers:
                yield from until(lambda: not is_at_rest(), _GAP)
                yield from until(lambda: not is_at_rest() or not self._origin, 10 * _GAP)
            if is_at_rest() and self._ending:
                self._end_now(self._ending)

    def _notice_dialogs(self) -> Task[None]:
        def is_unexplained() -> bool:
            turn = self._talk.open
            return self._state.status == "waiting" and not (turn and turn.so_far.asked)

        while True:
            yield from until(is_unexplained)
            self._talk.has_dialog = not (yield from until(lambda: not is_unexplained(), _GAP))
            yield from until(lambda: not is_unexplained())
            self._talk.has_dialog = False

    def _send(self, verb: str, **details: object) -> int:
        number = next(self._numbers)
        self.mod.send(msgspec.json.encode({"do": verb, "number": number, **details}) + b"\n")
        return number

    def _order(self, verb: str, seconds: float = TAKING, /, **details: object) -> Task[str]:
        """Gives the mod's refusal, which is empty if there is none."""
        number = self._send(verb, **details)
        if not (yield from until(lambda: number in self._refusals, seconds)):
            raise OutcomeUnknown(f"Claude Code has not said whether it did the {verb}")
        return self._refusals.pop(number)

    def begin(self, prompt: Prompt) -> Task[bool]:
        """Only an Enter brings all that typing does. The mod then swaps the exact text in."""
        # Claude Code attaches the files that were named in the input.
        shown = " ".join([_STAND_IN, *_MENTION.findall(prompt.text), _STAND_IN])
        if refusal := (yield from self._order("fill", text=prompt.text, shown=shown)):
            raise Refused(f"nothing was sent: its input is not free ({refusal})", "not_ready")
        self._prompt, self._dropped = prompt, None
        prompt.ask_for_enter()

        def is_decided() -> bool:
            return self._prompt is None or self._dropped is not None

        yield from until(lambda: is_decided() or not prompt.has_caller(), TAKING)
        if not (yield from until(is_decided, _LAST_KEY)):
            if not (yield from self._order("unfill")):
                raise Refused("nothing was sent: no Enter reached its input", "not_ready")
            if not (yield from until(is_decided, TAKING)):
                raise OutcomeUnknown("the prompt has left its input, and no turn has begun")
        if self._dropped not in (None, "busy"):
            raise Refused(f"the prompt was turned down: {self._dropped}", "not_authorized")
        return self._dropped is None

    def reply(self, asked: Asked, word: Word) -> Task[bool]:
        id, decision = asked.call.id, _decision(asked.call, word)
        if id in self._runs:
            return False
        self._runs[id] = None
        try:
            if (yield from self._order("decide", id=id, decision=decision)):
                return False
            self._talk.say(Settled(id))
            if not word.allow:
                return True
            # A person's No may have been just ahead, so only the call's run shows that this won.
            turn = self._talk.open
            if turn and not (
                yield from until(lambda: self._runs.get(id, True) or turn.so_far.end, TAKING)
            ):
                raise OutcomeUnknown("Claude Code has not said whether the call was allowed")
            run = self._runs.get(id)
            return run is not None and (
                not word.answers or run.answers == _answers(asked.call, word)
            )
        finally:
            self._runs.pop(id, None)

    def steer(self, text: str) -> Task[None]:
        if text.startswith("/"):
            raise InvalidInput("Claude Code takes no steering that starts with a slash")
        steers = self._steers
        steers.append(text)
        number = self._send("steer", text=text)
        # It answers only when the text enters, which may be after a long command.
        yield from until(lambda: number in self._refusals, _GAP / 3)
        if refusal := self._refusals.pop(number, ""):
            steers.remove(text)
            raise Refused(f"nothing was sent: {refusal}", "not_ready")

    def interrupt(self) -> Task[None]:
        if not self._is_stopping:
            self._is_stopping = True
            if (yield from self._order("abort", id=self._loop)) == "queued":
                self._is_stopping = False
                raise Refused("nothing was done: somebody has queued a message", "not_ready")

    def compact(self) -> Task[None]:
        yield from self._command("compact")

    def clear(self) -> Task[None]:
        yield from self._command("clear")

    def _command(self, verb: str) -> Task[None]:
        if refusal := (yield from self._order(verb, 3600)):
            raise Refused(f"Claude Code did not {verb}: {refusal}", "not_ready")
        yield from until(lambda: not self._talk.is_busy, TAKING)


def _answers(call: ToolCall, word: Word) -> dict[str, str]:
    asked = msgspec.convert(call.input["questions"], list[dict[str, object]])
    return {
        str(it["question"]): ", ".join(said) for it, said in zip(asked, word.answers, strict=True)
    }


def _decision(call: ToolCall, word: Word) -> dict[str, object]:
    if not word.allow and word.reason is not None:
        return {"behavior": "deny", "message": word.reason}
    if not word.allow:
        return {"behavior": "deny", "message": "The user has denied this.", "interrupt": True}
    if word.answers:
        return {"behavior": "allow", "updatedInput": call.input | {"answers": _answers(call, word)}}
    if call.tool == "ExitPlanMode":
        # In this mode each step of the plan still asks.
        mode = {"type": "setMode", "mode": "default", "destination": "session"}
        return {"behavior": "allow", "updatedInput": call.input, "updatedPermissions": [mode]}
    return {"behavior": "allow"}


def main(folder: str) -> None:
    """Serve until Claude Code has gone."""
    for number in signal.SIGHUP, signal.SIGTERM:
        signal.signal(number, lambda *_: sys.exit())
    with folders.held(Path(folder)):
        scheduler = Scheduler()
        adapter = ClaudeAdapter(scheduler)
        Host(scheduler, Path(folder), adapter)
        scheduler.run_until(lambda: not adapter.mod.is_open)
