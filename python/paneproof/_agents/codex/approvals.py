"""Converting Codex's calls and requests to entries, and decisions to responses. No I/O."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterable

import msgspec

from paneproof._agents import forms
from paneproof._agents.adapter import Decision
from paneproof._agents.codex import protocol
from paneproof._agents.entries import Asked, ToolCall
from paneproof._values.errors import Refused

COMMAND, PATCH = "item/commandExecution/requestApproval", "item/fileChange/requestApproval"
QUESTION, RIGHTS = "item/tool/requestUserInput", "item/permissions/requestApproval"
MCP = "mcpServer/elicitation/request"
METHODS = COMMAND, PATCH, QUESTION, RIGHTS, MCP
FOR_INTERFACE = {"item/tool/call", "account/chatgptAuthTokens/refresh", "attestation/generate"}
FOR_INTERFACE |= {"currentTime/read", "applyPatchApproval", "execCommandApproval"}
"""Requests that are only forwarded. They ask a person nothing, or belong to an old protocol."""
TOOLS = {"command": "exec_command", "writeStdin": "write_stdin", "humanCommand": "human_command"}
"""The tool for each kind of command request. Only a person may allow `human_command`."""
ASIDE = "request_user_input_async"
"""The tool with which the model asks a question without waiting for the answer."""
PLAN = "proposed_plan"
"""The tool name that paneproof gives to a request to approve a plan."""
IMPLEMENT = "Implement the plan."
"""The prompt by which the interface approves a plan."""
_REPLY_TAG = "send_user_message_question_reply"
_SHELL_DIRECTORIES = "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"
_IDS = "threadId", "turnId", "itemId", "startedAtMs", "availableDecisions"


def call_in(item: protocol.Item | None) -> ToolCall | None:
    """Return the tool call that an item describes, or `None` for any other item."""
    match item:
        case protocol.CommandExecution(id, command):
            return ToolCall(id, "exec_command", {"cmd": _unwrapped(command)})
        case protocol.FileChange(id, changes):
            return ToolCall(id, "apply_patch", {"changes": msgspec.to_builtins(changes)})
        case protocol.McpToolCall(id, server, tool, given):
            return ToolCall(id, f"mcp__{server}__{tool}", given if isinstance(given, dict) else {})
        case protocol.CollabAgentToolCall(id, tool, _, prompt):
            return ToolCall(id, tool, {"prompt": prompt} if prompt else {})
        case protocol.DynamicToolCall(id, tool):
            return ToolCall(id, tool, {})
        case protocol.WebSearch(id):
            return ToolCall(id, "webSearch", {})
    return None


def asked_by(method: str, params: msgspec.Raw, key: str, calls: Iterable[ToolCall]) -> Asked:
    """Return the entry for a request. `calls` are the unfinished calls of its turn."""
    request = msgspec.json.decode(params, type=protocol.Approval)
    whole = msgspec.json.decode(params, type=dict[str, object])
    facts = {name: it for name, it in whole.items() if name not in _IDS and it is not None}
    cwd = request.cwd if request.environment_id in (None, "local") else None
    if method == COMMAND and request.kind == "command":
        # A request for the network has no command.
        facts |= {"cmd": _unwrapped(request.command)} if request.command else {}
        return Asked("permission", ToolCall(key, "exec_command", facts, cwd))
    if method == COMMAND:
        # The request's `cwd` is where the terminal started, and the terminal may have moved since.
        return Asked("permission", ToolCall(key, TOOLS.get(request.kind, request.kind), facts))
    if method == PATCH:
        facts |= next((it.input for it in calls if it.id == request.item_id), {})
        return Asked("permission", ToolCall(key, "apply_patch", facts))
    if method == RIGHTS:
        return Asked("permission", ToolCall(key, "request_permissions", facts, cwd))
    if method == QUESTION:
        given = {"questions": whole["questions"]}
        return Asked("question", ToolCall(key, "request_user_input", given))
    meta, prefix = whole.get("_meta"), f"mcp__{request.server_name}__"
    if isinstance(meta, dict) and meta.get("codex_approval_kind") == "mcp_tool_call":
        given = meta.get("tool_params") or {}
        tools = {it.tool for it in calls if it.tool.startswith(prefix) and it.input == given}
        return Asked("permission", ToolCall(key, tools.pop() if len(tools) == 1 else prefix, given))
    questions = forms.questions_in(whole.get("message"), whole.get("requestedSchema"))
    if questions is None or whole.get("mode") != "form":
        return Asked("dialog", ToolCall(key, prefix, facts))
    call = ToolCall(key, prefix, facts | {"questions": questions})
    return Asked("question" if questions else "permission", call)


def asked_aside(id: str, asked: Iterable[protocol.Question]) -> Asked:
    """Return the request for questions whose answers the model does not wait for."""
    questions = [
        {"question": it.title, "options": [{"label": label} for label in it.options or ()]}
        for it in asked
    ]
    return Asked("question", ToolCall(id, ASIDE, {"questions": questions}))


def acceptance_of(call: ToolCall, answers: list[list[str]]) -> str:
    """Return the choice that approves a plan, or the prompt that answers `ASIDE` questions."""
    return "Yes, implement this plan" if call.tool == PLAN else reply_aside(call, answers)


def is_reply(prompt: str) -> bool:
    """Whether a prompt is one by which the interface answers questions or approves a plan."""
    return prompt == IMPLEMENT or prompt.startswith(f"<{_REPLY_TAG}>")


def reply_aside(call: ToolCall, answers: list[list[str]]) -> str:
    """Return the prompt with which the interface would answer `ASIDE` questions."""
    asked = msgspec.convert(call.input["questions"], list[dict[str, object]])
    replies = [
        {
            "answer": said[0],
            "question": question["question"],
            "questionItemId": _json([ASIDE, call.id.removesuffix(" asked"), at]),
        }
        for at, (question, said) in enumerate(zip(asked, answers, strict=True))
    ]
    return f"<{_REPLY_TAG}>\n{_json(replies)}\n</{_REPLY_TAG}>"


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def response_to(method: str, call: ToolCall, decision: Decision) -> dict[str, object]:
    """Return the response for a decision.

    An approval covers only this call. Permissions that are granted last only for this turn.
    """
    allow = decision.allow
    if allow and method == COMMAND and call.tool not in ("exec_command", "write_stdin"):
        raise Refused(f"nothing was sent: only a person may allow a {call.tool}", "unsupported")
    if method == QUESTION:
        asked = msgspec.convert(call.input["questions"], list[dict[str, object]])
        pairs = zip(asked, decision.answers, strict=False)
        return {"answers": {it["id"]: {"answers": said} for it, said in pairs}}
    if method == RIGHTS:
        return {"permissions": call.input["permissions"] if allow else {}, "scope": "turn"}
    if method == MCP and decision.answers:
        content = forms.content_for(call.input["requestedSchema"], decision.answers)
        return {"action": "accept", "content": content}
    if method == MCP:
        return {"action": "accept" if allow else "decline", "content": {} if allow else None}
    return {"decision": "accept" if allow else "cancel" if decision.reason is None else "decline"}


def _unwrapped(command: str) -> str:
    """Return what the model wrote, without the system's shell that Codex puts around it."""
    with contextlib.suppress(ValueError):
        shell, flag, script = shlex.split(command)
        directory, _, name = shell.rpartition("/")
        if (
            directory in _SHELL_DIRECTORIES
            and name in ("bash", "zsh", "sh")
            and flag in ("-c", "-lc")
        ):
            return script
    return command
