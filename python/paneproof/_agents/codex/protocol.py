"""The parts of the app-server's JSON-RPC that matter here."""

from __future__ import annotations

from msgspec import Raw, Struct

NOTHING = Raw(b"null")
PLAN = "proposed_plan"
"""The tool of the request that a plan makes."""


class Fault(Struct):
    """Why a request or a turn has failed."""

    message: str


class Envelope(Struct):
    """A request, a notification or a response."""

    id: int | str | None = None
    method: str | None = None
    params: Raw = NOTHING
    result: Raw = NOTHING
    error: Fault | None = None


class Thread(Struct, rename="camel"):
    """A conversation."""

    id: str
    path: str | None = None
    cli_version: str | None = None
    parent_thread_id: str | None = None
    ephemeral: bool = False


class ThreadTurn(Struct, rename="camel"):
    """A turn as Codex counts them. A subagent's has the `root_turn_id` that it works for."""

    id: str
    status: str = ""
    root_turn_id: str | None = None
    error: Fault | None = None


class Result(Struct, rename="camel"):
    """What any response of interest holds."""

    codex_home: str | None = None
    thread: Thread | None = None
    turn: ThreadTurn | None = None
    model: str | None = None
    reasoning_effort: str | None = None


class Item(Struct, rename="camel"):
    """A message, a call or a plan."""

    type: str
    id: str
    text: str = ""
    content: list[dict[str, object] | str] = []
    command: str = ""
    changes: list[dict[str, object]] = []
    server: str = ""
    tool: str = ""
    arguments: object = None
    prompt: str | None = None
    receiver_thread_ids: list[str] = []


class Tokens(Struct, rename="camel"):
    """Cached input is a part of the input."""

    input_tokens: int
    output_tokens: int


class TokenUsage(Struct):
    """Of the whole thread, and of its last response."""

    total: Tokens
    last: Tokens


class ThreadSettings(Struct):
    """Those that a person can change."""

    model: str | None = None
    effort: str | None = None


class Params(Struct, rename="camel"):
    """What any notification or request of interest holds."""

    thread_id: str | None = None
    turn: ThreadTurn | None = None
    item: Item | None = None
    item_id: str = ""
    approval_id: str | None = None
    request_id: int | str | None = None
    delta: str = ""
    command: str | None = None
    server_name: str = ""
    token_usage: TokenUsage | None = None
    thread_settings: ThreadSettings | None = None
