"""Codex's calls and requests as entries, and a caller's decision as its response. Pure."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterable

import msgspec

from paneproof._agents.adapter import Decision
from paneproof._agents.codex import protocol
from paneproof._agents.entries import Asked, ToolCall

COMMAND, PATCH = "item/commandExecution/requestApproval", "item/fileChange/requestApproval"
QUESTION, RIGHTS = "item/tool/requestUserInput", "item/permissions/requestApproval"
MCP = "mcpServer/elicitation/request"
METHODS = COMMAND, PATCH, QUESTION, RIGHTS, MCP
_SHELL_FOLDERS = "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"
_IDS = "threadId", "turnId", "itemId", "startedAtMs", "availableDecisions"


def call_in(item: protocol.Item | None) -> ToolCall | None:
    """Return the call that an item is, if it is one."""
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
    """Return what a request asks. `calls` are those of its turn that have not ended."""
    request = msgspec.json.decode(params, type=protocol.Approval)
    whole = msgspec.json.decode(params, type=dict[str, object])
    facts = {name: it for name, it in whole.items() if name not in _IDS and it is not None}
    if method == COMMAND:
        # A request for the network has no command.
        facts |= {"cmd": _unwrapped(request.command)} if request.command else {}
        return Asked("permission", ToolCall(key, "exec_command", facts))
    if method == PATCH:
        facts |= next((it.input for it in calls if it.id == request.item_id), {})
        return Asked("permission", ToolCall(key, "apply_patch", facts))
    if method == RIGHTS:
        return Asked("permission", ToolCall(key, "request_permissions", facts))
    if method == QUESTION:
        given = {"questions": whole["questions"]}
        return Asked("question", ToolCall(key, "request_user_input", given))
    meta, prefix = whole.get("_meta"), f"mcp__{request.server_name}__"
    if isinstance(meta, dict) and meta.get("codex_approval_kind") == "mcp_tool_call":
        given = meta.get("tool_params") or {}
        tools = {it.tool for it in calls if it.tool.startswith(prefix) and it.input == given}
        return Asked("permission", ToolCall(key, tools.pop() if len(tools) == 1 else prefix, given))
    return Asked("dialog", ToolCall(key, prefix, facts))


def response_to(method: str, call: ToolCall, decision: Decision) -> dict[str, object]:
    """Return a response that never lasts beyond this call, or for rights beyond this turn."""
    allow = decision.allow
    if method == QUESTION:
        asked = msgspec.convert(call.input["questions"], list[dict[str, object]])
        pairs = zip(asked, decision.answers, strict=False)
        return {"answers": {it["id"]: {"answers": said} for it, said in pairs}}
    if method == RIGHTS:
        return {"permissions": call.input["permissions"] if allow else {}, "scope": "turn"}
    if method == MCP:
        return {"action": "accept" if allow else "decline", "content": {} if allow else None}
    return {"decision": "accept" if allow else "cancel" if decision.reason is None else "decline"}


def _unwrapped(command: str) -> str:
    """Return what the model wrote, without the system's shell that Codex puts around it."""
    with contextlib.suppress(ValueError):
        shell, flag, script = shlex.split(command)
        folder, _, name = shell.rpartition("/")
        if folder in _SHELL_FOLDERS and name in ("bash", "zsh", "sh") and flag in ("-c", "-lc"):
            return script
    return command
