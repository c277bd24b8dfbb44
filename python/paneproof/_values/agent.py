"""What an agent is doing, and how its turns end."""

from typing import Any, Literal

import attrs

from paneproof._values.pickling import GainsFields


@attrs.frozen
class Question:
    """One question that an agent asks.

    Attributes:
        text: The question.
        choices: The answers that the agent offers.
        multiple: Whether several of the choices may be given together.
    """

    text: str
    choices: tuple[str, ...] = ()
    multiple: bool = False


@attrs.frozen(getstate_setstate=False)
class Request(GainsFields):
    """Something that an agent is waiting for a person to decide. Answer it with `Agent.reply`.

    `command`, `cwd`, `paths` and `questions` mean the same for every agent, so base a policy on
    those. `tool` and `input` are in the agent's own terms.

    Attributes:
        kind: `permission` to call a tool, a `question` from the model, or a `dialog` of the
            program itself, such as the one about trusting a directory.
        tool: The name of the tool that it wants to call.
        input: The arguments of that call.
        choices: The possible answers to a dialog, or to the first question.
        id: What tells this request from all others.
        command: The shell command that would run.
        paths: Every path that allowing the request would open to writes, with links resolved.
        questions: The questions that it asks.
        cwd: The directory in which the call would run, or `None` if that is not known.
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
    """What an agent is doing now, as `Agent.status` returns it.

    Attributes:
        kind: `claude`, `codex` or `stand-in`.
        version: The version of the agent's program, if it is known.
        session_id: The id of its conversation, which `Agent.start` takes as `resume`.
        state: What it is doing. `unknown` means that this could not be learned.
        request: What it is waiting for, if the state is `needs_input`.
        direct: Whether it is driven over its channel, rather than through its screen.
    """

    kind: str
    version: str | None
    session_id: str | None
    state: Literal["starting", "idle", "working", "needs_input", "ended", "unknown"]
    request: Request | None = None
    direct: bool = False


@attrs.frozen
class Usage:
    """What a turn has used so far. A field is `None` if the agent does not report it.

    Attributes:
        model: The name of the model.
        input_tokens: The number of tokens that the model has read.
        output_tokens: The number of tokens that it has written.
        cost_usd: The cost in US dollars.
    """

    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


@attrs.frozen(getstate_setstate=False)
class Turn(GainsFields):
    """The result of one prompt: how the agent's work on it has ended, or why it has paused.

    Attributes:
        id: The turn's id, which `Agent.wait` and `Agent.progress` take.
        status: `done` if the agent has answered, and `needs_input` if it waits for `Agent.reply`.
            `interrupted` if the turn was stopped, `failed` if the agent reported an error, and
            `ended` if the agent itself is gone.
        answer: The whole final message, if the turn is `done`.
        error: What the agent said, if the turn has `failed`.
        request: What the agent is waiting for, if the turn `needs_input`.
        usage: The tokens and the cost. This is ignored when turns are compared.
    """

    id: str
    status: Literal["done", "needs_input", "interrupted", "failed", "ended"]
    answer: str | None = None
    error: str | None = None
    request: Request | None = None
    usage: Usage = attrs.field(default=Usage(), eq=False, repr=False)


@attrs.frozen(getstate_setstate=False)
class Progress(GainsFields):
    """One step of a turn, as `Agent.progress` yields it.

    Attributes:
        kind: `text` for a piece of the agent's message, `tool` for the start of a tool call, and
            `tool_done` for its end.
        text: The piece of the message.
        tool: The name of the tool.
        input: The arguments of the tool call.
        call_id: The same value in both steps of one call. This is ignored when steps are compared.
    """

    kind: Literal["text", "tool", "tool_done"]
    text: str | None = None
    tool: str | None = None
    input: dict[str, Any] | None = attrs.field(default=None, hash=False)
    call_id: str | None = attrs.field(default=None, eq=False, repr=False)
