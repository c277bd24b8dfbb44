"""A mock of the models behind the agents, which speaks three providers' streaming APIs.

It keeps each prompt that it was sent. A test says in `plans` what it does about one; any other gets
a short answer.
"""

import contextlib
import hashlib
import itertools
import json
import re
import threading
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def answer_to(prompt):
    return "answer-" + hashlib.sha256(prompt.encode()).hexdigest()[:12]


@dataclass
class Say:
    text: str
    phase: str | None = None
    then: str | None = None
    """A remark that follows it in the same response."""


@dataclass
class Shell:
    """A command, for which the agent must ask unless it was started with every permission."""

    command: str
    escalates: bool = True


@dataclass
class Call:
    tool: str
    input: dict
    namespace: str | None = None


@dataclass
class Together:
    """Several calls in one message."""

    calls: list


@dataclass
class Fail:
    """For each request of the turn, since an agent may try again, or try another model."""

    message: str


@dataclass
class Gate:
    """`step` is sent once `is_open` is set."""

    step: object
    is_open: threading.Event = field(default_factory=threading.Event)


@dataclass
class Hold:
    """Nothing is sent until the agent hangs up, or the model is closed."""


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.heard = []
        """Each prompt, in the order of arrival."""
        self.responses = 0
        """How many requests it has had, apart from those for titles and the like."""
        self.plans = {}
        """For a prompt, the steps that are left of its turn. A function makes one of a request."""
        self.numbers, self.is_closed = itertools.count(), threading.Event()
        self.last_request, self.places = None, set()
        self.gate = None
        """A `Gate` that answers every request, the agent's own too, in place of the plans."""
        self.held = []
        """The requests that have come to that gate."""
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    def __exit__(self, *exception):
        self.is_closed.set()
        self.shutdown()
        self.server_close()

    @property
    def prompts(self):
        return Counter(self.heard)

    def step_for(self, session, conversation):
        """`conversation` has the text of each prompt, and `None` for what the agent's side said."""
        self.responses += 1
        fresh = [*itertools.takewhile(lambda it: it is not None, reversed(conversation))][::-1]
        said = [it for it in conversation if it is not None]
        # A request may be sent again, with a queued prompt or with newlines between prompts.
        for count in range(len(said) - len(fresh) + 1, len(said) + 1):
            if (place := hash((session, *map(str.strip, said[:count])))) not in self.places:
                self.places.add(place)
                self.heard.append(said[count - 1])
        prompt = next((it for it in reversed(conversation) if it is not None), "")
        steps = self.plans.get(prompt)
        if not steps:
            return Say(answer_to(prompt))
        return steps[0] if isinstance(steps[0], Fail) else steps.pop(0)


def own_words(text):
    """Agents add messages in tags. Claude Code puts a long paste in one, with words of its own."""
    if whole := re.fullmatch(
        r"(?s)\s*<pasted_content[^>]*>\n(.*)\n</pasted_content[^>]*>\s*", text
    ):
        return [whole[1]]
    # Codex keeps earlier prompts when it compacts, and this stands for its own side of them.
    if text.startswith("Another language model started"):
        return [None]
    return [] if re.match(r"\s*<[a-z_-]{8,}|\[Request interrupted", text) else [text]


def conversation(messages):
    found = []
    for message in messages:
        content = message.get("content")
        if message.get("role") in ("system", "developer"):
            continue
        if message.get("role") != "user":
            found.append(None)
        elif isinstance(content, str):
            found += own_words(content)
        else:
            found += [it for part in content if "text" in part for it in own_words(part["text"])]
    return found


def calls_in(step):
    if isinstance(step, Together):
        return step.calls
    return [] if isinstance(step, Say) else [step]


def responses(step, number):
    def item_for(call, index):
        if isinstance(call, Shell):
            rights = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
            call = Call("exec_command", {"cmd": call.command, **(rights if call.escalates else {})})
        named = {"call_id": f"call_{number}_{index}", "name": call.tool}
        if isinstance(call.input, str):
            return {"type": "custom_tool_call", "input": call.input, **named}
        given = {"arguments": json.dumps(call.input), "namespace": call.namespace}
        return {"type": "function_call", **named, **given}

    yield "response.created", {"response": {"id": f"r{number}"}}
    for index, call in enumerate(calls_in(step)):
        yield "response.output_item.done", {"item": item_for(call, index)}
    said = [(step.text, step.phase)] if isinstance(step, Say) else []
    said += [(step.then, "commentary")] if said and step.then else []
    for index, (text, phase) in enumerate(said):
        item = {"type": "message", "role": "assistant", "id": f"m{number}{'+' * index}"}
        item |= {"phase": phase} if phase else {}
        yield "response.output_item.added", {"item": item | {"content": []}}
        for line in text.splitlines(True):
            yield "response.output_text.delta", {"delta": line}
        content = [{"type": "output_text", "text": text}]
        yield "response.output_item.done", {"item": item | {"content": content}}
    usage = {"input_tokens": 10, "output_tokens": 3, "total_tokens": 13}
    yield "response.completed", {"response": {"id": f"r{number}", "usage": usage}}


def messages(step, number):
    def block_for(call, index):
        if isinstance(call, Shell):
            call = Call("Bash", {"command": call.command, "description": "Run it"})
        block = {
            "type": "tool_use",
            "id": f"toolu_{number}_{index}",
            "name": call.tool,
            "input": {},
        }
        return block, [{"type": "input_json_delta", "partial_json": json.dumps(call.input)}]

    usage = {"input_tokens": 10, "output_tokens": 3}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "mock"}
    yield "message_start", {"message": {**message, "content": [], "usage": usage}}
    blocks = [block_for(call, index) for index, call in enumerate(calls_in(step))]
    if isinstance(step, Say):
        deltas = [{"type": "text_delta", "text": it} for it in step.text.splitlines(True)]
        blocks = [({"type": "text", "text": ""}, deltas)]
    for index, (block, deltas) in enumerate(blocks):
        yield "content_block_start", {"index": index, "content_block": block}
        for delta in deltas:
            yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    reason = "end_turn" if isinstance(step, Say) else "tool_use"
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": usage}
    yield "message_stop", {}


def completions(step, number):
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    for delta, reason in ({"role": "assistant", "content": step.text}, None), ({}, "stop"):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        chunk = {"id": f"c{number}", "object": "chat.completion.chunk", "model": "mock"}
        yield None, {**chunk, "created": 1, "choices": [choice], "usage": usage}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model, request = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        request, api = json.loads(request), self.path.partition("?")[0].rpartition("/")[2]
        # Agents also ask for titles and the like.
        first = request.get("messages", [""])[0]
        is_aside = {
            "responses": (request.get("text") or {}).get("format"),
            "messages": not request.get("tools"),
            "completions": not request.get("stream") or "title" in str(first)[:400],
        }.get(api, True)
        step = Say("aside")
        if not is_aside:
            model.last_request = request
            session = request.get("prompt_cache_key") or str(request.get("metadata"))
            step = model.step_for(
                session, conversation(request.get("input") or request["messages"])
            )
        if model.gate:
            model.held.append(request)
            step = model.gate
        if callable(step):
            step = step(request)
        if isinstance(step, Gate):
            while not (step.is_open.wait(0.1) or model.is_closed.is_set()):
                pass
            step = step.step
        if isinstance(step, Hold):
            model.is_closed.wait()
        elif isinstance(step, Fail):
            error = {"type": "invalid_request_error", "message": step.message}
            self.reply(400, "application/json", [json.dumps({"type": "error", "error": error})])
        elif not request.get("stream"):
            self.reply(404, "application/json", ["{}"])
        else:
            speak = {"responses": responses, "messages": messages, "completions": completions}[api]
            events = [
                f"event: {kind}\ndata: {json.dumps({'type': kind, **facts})}\n\n"
                if kind
                else f"data: {json.dumps(facts)}\n\n"
                for kind, facts in speak(step, next(model.numbers))
            ]
            ending = ["data: [DONE]\n\n"] * (api == "completions")
            self.reply(200, "text/event-stream", events + ending)

    def reply(self, status, kind, parts):
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            for part in parts:
                self.wfile.write(part.encode())

    def log_message(self, *_):
        pass
