"""Following Codex by what passes between its interface and its app-server.

Every answer to a request passes through here, a person's too. So the first one wins, and that is
known. The thread on show is the one that the interface last opened.
"""

from __future__ import annotations

import contextlib
import itertools
import shlex
import time
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from paneproof._agents.channel.adapter import TAKING, Prompt, Word
from paneproof._agents.channel.conversation import Conversation
from paneproof._agents.channel.tasks import Scheduler, Task, until
from paneproof._agents.codex import record
from paneproof._agents.codex.protocol import (
    PLAN,
    Envelope,
    Item,
    Params,
    Result,
    ThreadTurn,
    Tokens,
)
from paneproof._agents.codex.relay import Relay
from paneproof._agents.entries import (
    Asked,
    Began,
    Called,
    Ended,
    Prompted,
    Said,
    Settled,
    ToolCall,
    Used,
)
from paneproof._values.errors import OutcomeUnknown, Refused

_OPENING = "initialize", "thread/start", "thread/resume", "thread/fork", "thread/revert"
_SHELL_FOLDERS = "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"
_COMMAND, _PATCH = "item/commandExecution/requestApproval", "item/fileChange/requestApproval"
_QUESTION, _RIGHTS = "item/tool/requestUserInput", "item/permissions/requestApproval"
_RESOLVED = "serverRequest/resolved"
_HIDDEN, _HIDDEN_FOR_SUBAGENT = 0.25, 2.0
"""Seconds for which a request waits for a caller, before a person sees it."""
_DRAWING = 0.5
"""Seconds that the interface gets to draw a dialog."""
_MCP = "mcpServer/elicitation/request"


class _Open(NamedTuple):
    """A request of the app-server's that nobody has answered."""

    number: int | str
    method: str
    thread: str


class CodexAdapter:
    """Makes one turn of a prompt's work, its subagents' and that on an approved plan."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.conversation = self._talk = Conversation()
        self._relay: Relay | None = None
        self._numbers = itertools.count()
        self._opening: set[tuple[Relay, object]] = set()
        self._responses: dict[object, Envelope | None] = {}
        self._model: str | None = None
        self._effort: str | None = None
        self._prompt: Prompt | None = None
        self._running: dict[str, str | None] = {}
        """The threads at work for the open turn, each with its own turn once that is known."""
        self._seen_turns: set[str] = set()
        self._requests: dict[str, _Open] = {}
        self._shown: dict[object, float] = {}
        """When the interface got each request."""
        self._answered: set[object] = set()
        self._totals: dict[str, Tokens] = {}
        self._ending: Ended | None = None
        self._answer = ""
        self._plan: ToolCall | None = None
        self._is_stopping = self._may_go_on = False

    def find_transcript(self, home: Path, session: str) -> Path | None:
        return record.find_transcript(home, session)

    def from_interface(self, relay: Relay, message: bytes) -> bool:
        """Whether to pass it on."""
        with contextlib.suppress(msgspec.DecodeError):
            envelope = msgspec.json.decode(message, type=Envelope)
            if envelope.method in _OPENING:
                self._opening.add((relay, envelope.id))
            elif envelope.method is None and relay is self._relay:
                self._withdraw(envelope.id)
                return envelope.id not in self._answered
        return True

    def from_server(self, relay: Relay, message: bytes) -> bool:
        """Whether to pass it on. What is not understood is the interface's business alone."""
        with contextlib.suppress(msgspec.DecodeError):
            envelope = msgspec.json.decode(message, type=Envelope)
            if envelope.method is None and envelope.id in self._responses:
                self._responses[envelope.id] = envelope
                return False
            if envelope.method is None and (relay, envelope.id) in self._opening:
                self._opening.remove((relay, envelope.id))
                self._open(relay, msgspec.json.decode(envelope.result, type=Result))
            elif envelope.method is not None and relay is self._relay:
                self._take(envelope, params := msgspec.json.decode(envelope.params, type=Params))
                return self._is_passed_now(relay, envelope, params, message)
        return True

    def _is_passed_now(
        self, relay: Relay, envelope: Envelope, params: Params, message: bytes
    ) -> bool:
        """The interface leaves a dialog up for ever if it hears of the answer before drawing it."""
        if keys := [key for key, it in self._requests.items() if it.number == envelope.id]:
            self._scheduler.start(self._show_if_unanswered(relay, keys[0], message))
            return False
        if envelope.method == _RESOLVED and (shown_at := self._shown.pop(params.request_id, None)):
            self._scheduler.start(self._take_down(relay, shown_at, message))
            return False
        return True

    def _show_if_unanswered(self, relay: Relay, key: str, message: bytes) -> Task[None]:
        """A subagent's dialog is never taken down, so from then on only that may answer."""
        request = self._requests.get(key)
        is_main = request is not None and request.thread == self._talk.session
        seconds = _HIDDEN if is_main else _HIDDEN_FOR_SUBAGENT
        if request is None or (yield from until(lambda: key not in self._requests, seconds)):
            return
        relay.to_interface(message)
        self._shown[request.number] = time.monotonic()
        if not is_main and (asked := self._talk.asked(key)):
            self._talk.say(replace(asked, is_on_screen=True))

    def _take_down(self, relay: Relay, shown_at: float, message: bytes) -> Task[None]:
        self._talk.answered_at = time.time()
        yield from until(bool, shown_at + _DRAWING - time.monotonic())
        relay.to_interface(message)

    def lose(self, relay: Relay) -> None:
        """Nothing can be asked of Codex until its interface has opened a conversation again."""
        if relay is self._relay:
            self._relay, self._talk.is_cut_off = None, True

    def _open(self, relay: Relay, result: Result) -> None:
        talk, thread = self._talk, result.thread
        talk.home = Path(result.codex_home) if result.codex_home else talk.home
        if thread is None or thread.ephemeral or thread.parent_thread_id:
            return
        if thread.id != talk.session or talk.is_cut_off:
            self._end(Ended(how="interrupted"))
        self._relay, talk.version = relay, thread.cli_version
        self._model, self._effort = result.model or self._model, result.reasoning_effort
        talk.is_cut_off = False
        talk.show(thread.id, Path(thread.path) if thread.path else None)

    def _take(self, envelope: Envelope, params: Params) -> None:
        thread, is_main = params.thread_id or "", params.thread_id == self._talk.session
        match envelope.method:
            case "turn/started" if params.turn:
                self._start(thread, params.turn)
            case "thread/settings/updated" if is_main and params.thread_settings:
                self._model, self._effort = (
                    params.thread_settings.model,
                    params.thread_settings.effort,
                )
            case method if method == _RESOLVED:
                self._withdraw(params.request_id)
            case _ if thread not in self._running:
                pass
            case "turn/completed" if params.turn:
                self._complete(thread, params.turn)
            case "item/agentMessage/delta" if is_main:
                self._talk.say(Said(params.item_id, params.delta))
            case "item/started" if params.item and (call := _call_in(params.item)):
                self._talk.say(Called(call))
            case "item/completed" if params.item:
                self._finish(params.item, is_main)
            case "thread/tokenUsage/updated" if usage := params.token_usage:
                if self._totals.get(thread) != usage.total:
                    self._talk.say(
                        Used(self._model, usage.last.input_tokens, usage.last.output_tokens)
                    )
                self._totals[thread] = usage.total
            case method if (
                envelope.id is not None and method and (asked := self._asked(envelope, params))
            ):
                self._requests[asked.call.id] = _Open(envelope.id, method, thread)
                self._talk.say(asked)

    def _start(self, thread: str, turn: ThreadTurn) -> None:
        talk = self._talk
        if turn.id in self._seen_turns:
            return
        if thread == talk.session:
            if not (talk.open and self._may_go_on):
                self._end(self._ending or Ended(how="interrupted"), keeps_subagents=True)
                prompt, self._prompt = self._prompt, None
                began = Began(turn.id, time.time(), prompt.text if prompt else None)
                talk.begin(began, prompt.delivery if prompt else None)
            if self._plan is not None:
                talk.say(Settled(self._plan.id))
            self._ending, self._may_go_on, self._plan, self._answer = None, False, None, ""
        elif thread not in self._running and turn.root_turn_id not in self._seen_turns:
            return
        elif talk.open is None:
            talk.begin(Began(turn.id, time.time(), ""))
            self._ending = Ended(how="done")
        self._running[thread] = turn.id
        self._seen_turns.add(turn.id)
        if self._is_stopping:
            self._send("turn/interrupt", threadId=thread, turnId=turn.id)

    def _finish(self, item: Item, is_main: bool) -> None:
        talk = self._talk
        talk.say(Settled(item.id, has_ended=True))
        if item.type == "collabAgentToolCall" and item.tool == "spawnAgent":
            for thread in item.receiver_thread_ids:
                if thread not in self._totals:
                    self._running.setdefault(thread, None)
        elif item.type == "userMessage" and is_main:
            parts = (part.get("text", "") for part in item.content if isinstance(part, dict))
            talk.say(Prompted(None, "".join(map(str, parts))))
        elif item.type == "agentMessage" and is_main:
            if talk.open and talk.open.so_far.message != item.id:
                talk.say(Said(item.id, item.text))
            self._answer = item.text
        elif item.type == "plan" and is_main:
            self._plan = ToolCall(item.id, PLAN, {"plan": item.text})

    def _complete(self, thread: str, turn: ThreadTurn) -> None:
        del self._running[thread]
        self._totals.setdefault(thread, Tokens(0, 0))
        for request in [it for it in self._requests.values() if it.thread == thread]:
            self._withdraw(request.number)
        if thread == self._talk.session:
            self._ending = Ended(how="interrupted")
            if turn.status == "completed":
                self._ending = Ended(how="done", text=self._answer)
            elif turn.status == "failed":
                self._ending = Ended(how="failed", text=turn.error.message if turn.error else "")
        if self._running or self._ending is None:
            return
        if self._plan and self._ending.how == "done" and not self._is_stopping:
            self._may_go_on = True
            self._talk.say(Asked("permission", self._plan))
        else:
            self._end(self._ending)

    def _end(self, ending: Ended, *, keeps_subagents: bool = False) -> None:
        self._talk.say(Ended(how="interrupted") if self._is_stopping else ending)
        self._ending, self._is_stopping, self._may_go_on = None, False, False
        if not keeps_subagents:
            self._running.clear()
            self._requests.clear()

    def _asked(self, envelope: Envelope, params: Params) -> Asked | None:
        whole = msgspec.json.decode(envelope.params, type=dict[str, object])
        key, calls = (
            f"{envelope.id} {self._talk.session}",
            self._talk.open.so_far.calls if self._talk.open else (),
        )
        if envelope.method == _COMMAND:
            # One that asks for the network has no command.
            given: dict[str, object] = {"cmd": _unwrapped(params.command)} if params.command else {}
            return Asked("permission", ToolCall(key, "exec_command", _without_ids(whole) | given))
        if envelope.method == _PATCH:
            changes = next((it.input for it in calls if it.id == params.item_id), {})
            return Asked("permission", ToolCall(key, "apply_patch", _without_ids(whole) | changes))
        if envelope.method == _RIGHTS:
            return Asked("permission", ToolCall(key, "request_permissions", _without_ids(whole)))
        if envelope.method == _QUESTION:
            return Asked(
                "question", ToolCall(key, "request_user_input", {"questions": whole["questions"]})
            )
        if envelope.method != _MCP:
            return None
        meta, prefix = whole.get("_meta"), f"mcp__{params.server_name}__"
        if isinstance(meta, dict) and meta.get("codex_approval_kind") == "mcp_tool_call":
            given = meta.get("tool_params") or {}
            tools = {it.tool for it in calls if it.tool.startswith(prefix) and it.input == given}
            return Asked(
                "permission", ToolCall(key, tools.pop() if len(tools) == 1 else prefix, given)
            )
        return Asked("dialog", ToolCall(key, prefix, _without_ids(whole)))

    def _withdraw(self, number: object) -> None:
        for key in [key for key, it in self._requests.items() if it.number == number]:
            del self._requests[key]
            self._talk.say(Settled(key))

    def _to_server(self, **message: object) -> None:
        if self._relay is None:
            raise Refused("nothing was sent: Codex has lost its app-server", "not_ready")
        self._relay.to_server(msgspec.json.encode(message))

    def _send(self, method: str, **params: object) -> str:
        self._responses[number := f"paneproof-{next(self._numbers)}"] = None
        self._to_server(id=number, method=method, params=params)
        return number

    def _call(self, method: str, **params: object) -> Task[Result]:
        number = self._send(method, **params)
        yield from until(lambda: self._responses[number], TAKING)
        if (response := self._responses[number]) is None:
            raise OutcomeUnknown(f"Codex has not answered {method}")
        del self._responses[number]
        if response.error:
            raise Refused(f"Codex has refused {method}: {response.error.message}", "not_ready")
        return msgspec.json.decode(response.result, type=Result | None) or Result()

    def _give(self, text: str, **more: object) -> Task[None]:
        thread, given = self._talk.session or "", [{"type": "text", "text": text}]
        result = yield from self._call("turn/start", threadId=thread, input=given, **more)
        if result.turn is not None:
            self._start(thread, result.turn)

    def begin(self, prompt: Prompt) -> Task[bool]:
        self._prompt = prompt
        try:
            yield from self._give(prompt.text)
        except Refused:
            self._prompt = None
            raise
        return True

    def reply(self, asked: Asked, word: Word) -> Task[bool]:
        if asked.call.tool == PLAN:
            yield from self._reply_to_plan(asked, word)
            return True
        if (request := self._requests.get(asked.call.id)) is None:
            return False
        # A refusal has no room for a reason, so that joins the turn ahead of it.
        if word.reason is not None:
            self._steer(request.thread, word.reason)
        self._withdraw(request.number)
        if word.allow or word.reason is not None or request.method in (_COMMAND, _PATCH):
            self._answered.add(request.number)
            self._to_server(id=request.number, result=_response(request.method, asked.call, word))
        if not word.allow and word.reason is None:
            self._answered.add(request.number)
            yield from self.interrupt()
        return True

    def _reply_to_plan(self, asked: Asked, word: Word) -> Task[None]:
        self._talk.say(Settled(asked.call.id))
        if word.allow:
            settings = {
                "model": self._model,
                "reasoning_effort": self._effort,
                "developer_instructions": None,
            }
            mode = {"mode": "default", "settings": settings}
            yield from self._give("Implement the plan.", collaborationMode=mode)
        elif word.reason is not None:
            yield from self._give(word.reason)
        else:
            self._end(Ended(how="interrupted"))

    def _steer(self, thread: str, text: str) -> None:
        given = [{"type": "text", "text": text}]
        self._send("turn/steer", threadId=thread, expectedTurnId=self._running[thread], input=given)

    def steer(self, text: str) -> Task[None]:
        thread = self._talk.session or ""
        if turn := self._running.get(thread):
            given = [{"type": "text", "text": text}]
            yield from self._call("turn/steer", threadId=thread, expectedTurnId=turn, input=given)
        else:
            self._may_go_on = True
            yield from self._give(text)

    def interrupt(self) -> Task[None]:
        if not self._is_stopping:
            self._is_stopping = True
            for thread, turn in self._running.items():
                if turn is not None:
                    self._send("turn/interrupt", threadId=thread, turnId=turn)
        if not self._running:
            self._end(Ended(how="interrupted"))
        yield from ()

    def compact(self) -> Task[None]:
        talk, before = self._talk, self._talk.latest
        yield from self._call("thread/compact/start", threadId=talk.session)
        if not (yield from until(lambda: talk.latest is not before, TAKING)):
            raise OutcomeUnknown("Codex has not begun to compact")
        turn = talk.latest
        yield from until(lambda: turn is None or turn.so_far.end)
        if turn is not None and turn.so_far.end != "done":
            raise Refused(
                f"Codex did not compact: {turn.so_far.error or turn.so_far.end}", "not_ready"
            )

    def clear(self) -> Task[None]:
        raise Refused("only Codex's interface can start a new conversation", "not_ready")


def _unwrapped(command: str) -> str:
    """What the model wrote, without the system's shell that Codex puts around it."""
    with contextlib.suppress(ValueError):
        shell, flag, script = shlex.split(command)
        folder, _, name = shell.rpartition("/")
        if folder in _SHELL_FOLDERS and name in ("bash", "zsh", "sh") and flag in ("-c", "-lc"):
            return script
    return command


def _without_ids(params: dict[str, object]) -> dict[str, object]:
    ids = "threadId", "turnId", "itemId", "startedAtMs", "availableDecisions"
    return {name: it for name, it in params.items() if name not in ids and it is not None}


def _call_in(item: Item) -> ToolCall | None:
    match item.type:
        case "commandExecution":
            return ToolCall(item.id, "exec_command", {"cmd": _unwrapped(item.command)})
        case "fileChange":
            return ToolCall(item.id, "apply_patch", {"changes": item.changes})
        case "mcpToolCall":
            given = item.arguments if isinstance(item.arguments, dict) else {}
            return ToolCall(item.id, f"mcp__{item.server}__{item.tool}", given)
        case "collabAgentToolCall" | "dynamicToolCall" | "webSearch":
            return ToolCall(
                item.id, item.tool or item.type, {"prompt": item.prompt} if item.prompt else {}
            )
    return None


def _response(method: str, call: ToolCall, word: Word) -> dict[str, object]:
    """Never one that lasts beyond this call, or for rights beyond this turn."""
    if method == _QUESTION:
        asked = msgspec.convert(call.input["questions"], list[dict[str, object]])
        return {
            "answers": {
                it["id"]: {"answers": said} for it, said in zip(asked, word.answers, strict=False)
            }
        }
    if method == _RIGHTS:
        return {"permissions": call.input["permissions"] if word.allow else {}, "scope": "turn"}
    if method == _MCP:
        return {
            "action": "accept" if word.allow else "decline",
            "content": {} if word.allow else None,
        }
    if word.allow:
        return {"decision": "accept"}
    return {"decision": "cancel" if word.reason is None else "decline"}
