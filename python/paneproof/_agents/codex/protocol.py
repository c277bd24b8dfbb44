"""The parts of the app-server's JSON-RPC that the adapter reads. The rest is only forwarded."""

from __future__ import annotations

from typing import TypeAlias, get_args

import msgspec
from msgspec import Raw, Struct

from paneproof._agents.entries import Concluded

NOTHING = Raw(b"null")
OVERLOADED = -32001
"""The error code with which Codex asks for a request to be sent again."""
LONGEST = 1 << 20
TOO_LONG = f"Codex takes at most {LONGEST} characters at once"


class _Form(Struct, rename="camel"):
    pass


class Fault(_Form):
    """Why a request or a turn has failed."""

    message: str
    code: int | None = None


class Envelope(_Form):
    """A request, a notification or a response."""

    id: int | str | None = None
    method: str | None = None
    params: Raw = NOTHING
    result: Raw = NOTHING
    error: Fault | None = None


class Thread(_Form):
    """A conversation."""

    id: str
    ephemeral: bool
    path: str | None = None
    cli_version: str | None = None
    parent_thread_id: str | None = None


class ThreadTurn(_Form):
    """A turn as Codex counts them. A subagent's turn has the `root_turn_id` that it works for."""

    id: str
    status: str
    root_turn_id: str | None = None
    error: Fault | None = None


class Initialized(_Form):
    """The result of `initialize`."""

    codex_home: str


class ThreadOpened(_Form):
    """The result of each request that opens a conversation in the interface."""

    thread: Thread
    model: str | None = None
    reasoning_effort: str | None = None


class TurnTaken(_Form):
    """The result of `turn/start`."""

    turn: ThreadTurn


class OfThread(_Form):
    """The base of all notifications and requests that concern one thread."""

    thread_id: str


class TurnNotice(OfThread):
    """A turn has started or completed."""

    turn: ThreadTurn


class Delta(OfThread):
    """A piece of a message from the model."""

    item_id: str
    delta: str


class Resolved(OfThread):
    """A request from the app-server no longer needs an answer."""

    request_id: int | str


class Tokens(_Form):
    """Counts of tokens. `input_tokens` includes the cached ones."""

    input_tokens: int
    output_tokens: int


class TokenUsage(_Form):
    """The tokens of the whole thread, and of its last response."""

    total: Tokens
    last: Tokens


class UsageNotice(OfThread):
    """Codex has counted the tokens of a response."""

    token_usage: TokenUsage
    turn_id: str | None = None


class Goal(_Form):
    """A goal. While its status is `active`, Codex begins turn after turn by itself."""

    status: str


class GoalNotice(OfThread):
    """A goal has changed, or has been cleared."""

    goal: Goal | None = None


class HookOutput(_Form):
    """Something that a hook has said."""

    text: str


class HookRun(_Form):
    """One run of a user's hook."""

    event_name: str
    status: str
    entries: list[HookOutput] = []


class HookNotice(OfThread):
    """A hook has ended."""

    run: HookRun


class ThreadSettings(_Form):
    """The settings that a person can change."""

    model: str | None = None
    effort: str | None = None
    collaboration_mode: dict[str, object] | None = None

    def is_planning(self) -> bool:
        """Whether the conversation is in plan mode, in which Codex pursues no goal."""
        return (self.collaboration_mode or {}).get("mode") == "plan"


class SettingsNotice(OfThread):
    """A person has changed the settings."""

    thread_settings: ThreadSettings


class Approval(OfThread):
    """The fields that any request for a person's decision may have."""

    turn_id: str | None = None
    item_id: str = ""
    command: str | None = None
    kind: str = "command"
    cwd: str | None = None
    environment_id: str | None = None
    server_name: str = ""


class _Item(_Form, tag=lambda name: name[0].lower() + name[1:]):
    id: str


class UserMessage(_Item):
    """A prompt."""

    content: list[dict[str, object]]


class Question(_Form):
    """A question that the model does not wait for."""

    title: str
    options: list[str] | None = None


class AgentMessage(_Item):
    """A whole message from the model."""

    text: str
    phase: str | None = None
    delivery: str | None = None
    questions: list[Question] | None = None


def conclusion(phase: str | None, text: str) -> list[Concluded]:
    """Return the entries for what a message in this phase means for the turn's answer."""
    return [] if phase == "commentary" else [Concluded(text if phase == "final_answer" else None)]


class Plan(_Item):
    """A plan that the model proposes."""

    text: str


class CommandExecution(_Item):
    """A shell command."""

    command: str


class Change(_Form):
    """What a patch does to one file. Its `kind` may have a `move_path`."""

    path: str
    kind: dict[str, object]
    diff: str = ""


class FileChange(_Item):
    """A patch."""

    changes: list[Change]


class McpToolCall(_Item):
    """A call of an MCP server's tool."""

    server: str
    tool: str
    arguments: object = None


class DynamicToolCall(_Item):
    """A call of a tool that the interface provides."""

    tool: str


class CollabAgentToolCall(_Item):
    """A call that starts or directs subagents."""

    tool: str
    receiver_thread_ids: list[str]
    prompt: str | None = None


class WebSearch(_Item):
    """A search of the web."""


Item: TypeAlias = (UserMessage | AgentMessage | Plan | CommandExecution | FileChange) | (
    McpToolCall | DynamicToolCall | CollabAgentToolCall | WebSearch
)
_ITEM_TYPES = {it.__struct_config__.tag for it in get_args(Item)}


class _Typed(_Form):
    type: str


class ItemNotice(OfThread):
    """An item has started or completed."""

    item: Raw

    def known_item(self) -> Item | None:
        """Return the item, unless its type is of no interest."""
        is_known = msgspec.json.decode(self.item, type=_Typed).type in _ITEM_TYPES
        return msgspec.json.decode(self.item, type=Item) if is_known else None
