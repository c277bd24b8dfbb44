"""What an agent is doing, and how its turns end."""

from typing import Any, Literal

import attrs

from paneproof._values.pickling import GainsFields


@attrs.frozen
class Question:
    """One thing that an agent asks. It takes several of its `choices` if `multiple` is true."""

    text: str
    choices: tuple[str, ...] = ()
    multiple: bool = False


@attrs.frozen(getstate_setstate=False)
class Request(GainsFields):
    """What an agent is waiting for a person to decide.

    `tool` and `input` are those of the call that it is about, in the agent's own terms. `command`
    is the shell command that it would run, and `cwd` is the folder in which it would run, if that
    is known. `paths` are all that allowing it would open to writes, with links resolved, and
    `questions` are what it asks. Those four mean the same for every agent. `choices` are the
    answers to a dialog, or to the first question. `id` tells it from any other request.
    """

    kind: Literal["permission", "question", "dialog"]
    tool: str | None = None
    input: dict[str, Any] | None = attrs.field(default=None, hash=False)
    choices: tuple[str, ...] = ()
    id: str = attrs.field(default="", repr=False)
    command: str | None = None
    paths: tuple[str, ...] = ()
    questions: tuple[Question, ...] = ()
    cwd: str | None = None


@attrs.frozen(getstate_setstate=False)
class AgentStatus(GainsFields):
    """What an agent says of itself now.

    `kind` is `claude`, `codex` or `stand-in`. `direct` is true if it is driven over its channel.
    """

    kind: str
    version: str | None
    session_id: str | None
    state: Literal["starting", "idle", "working", "needs_input", "ended", "unknown"]
    request: Request | None = None
    direct: bool = False


@attrs.frozen
class Usage:
    """What a turn has spent so far. Each field is `None` where the agent does not say."""

    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


@attrs.frozen(getstate_setstate=False)
class Turn(GainsFields):
    """One prompt, and how the agent's work on it has ended or why it has paused.

    `answer` is the whole final message of a turn that is `done`, and `error` is what the agent said
    of one that has `failed`. `ended` means that the agent itself is gone. `usage` has no part in
    whether two turns are equal.
    """

    id: str
    status: Literal["done", "needs_input", "interrupted", "failed", "ended"]
    answer: str | None = None
    error: str | None = None
    request: Request | None = None
    usage: Usage = attrs.field(default=Usage(), eq=False, repr=False)


@attrs.frozen(getstate_setstate=False)
class Progress(GainsFields):
    """One step of a turn: a piece of `text`, or a `tool` and its `input`, at its start or end.

    Both steps of one call have the same `call_id`, which has no part in whether steps are equal.
    """

    kind: Literal["text", "tool", "tool_done"]
    text: str | None = None
    tool: str | None = None
    input: dict[str, Any] | None = attrs.field(default=None, hash=False)
    call_id: str | None = attrs.field(default=None, eq=False, repr=False)
