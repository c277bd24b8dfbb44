"""What an agent is doing, and how its turns end."""

from typing import Any, Literal

import attrs


@attrs.frozen
class Request:
    """What an agent is waiting for a person to decide.

    `tool` and `input` are those of the call that it is about, if its record names one. `choices`
    are the answers on show. `id` tells it from any other request, however alike.
    """

    kind: Literal["permission", "question", "dialog"]
    tool: str | None = None
    input: dict[str, Any] | None = attrs.field(default=None, hash=False)
    choices: tuple[str, ...] = ()
    id: str = attrs.field(default="", repr=False)


@attrs.frozen
class AgentStatus:
    """What an agent's own record says now. `kind` is `claude` or `codex`."""

    kind: str
    version: str | None
    session_id: str | None
    state: Literal["starting", "idle", "working", "needs_input", "ended", "unknown"]
    request: Request | None = None


@attrs.frozen
class Turn:
    """One prompt, and how the agent's work on it has ended or why it has paused.

    `answer` is the whole final message of a turn that is `done`, and `error` is what the agent said
    of one that has `failed`. `ended` means that the agent itself is gone.
    """

    id: str
    status: Literal["done", "needs_input", "interrupted", "failed", "ended"]
    answer: str | None = None
    error: str | None = None
    request: Request | None = None
