"""The messages that `mod.js` sends to the helper."""

from __future__ import annotations

from typing import Literal, TypeAlias

from msgspec import Struct


class _Event(Struct, tag_field="event", tag=str.lower):
    pass


class Session(_Event):
    """Claude Code has switched to this conversation."""

    id: str
    version: str
    has_first_prompt: bool = False


class State(_Event):
    """Claude Code's status, its busy subagents, the session's cost, and what it waits for."""

    status: Literal["busy", "waiting", "idle"]
    agents: int = 0
    cost: float | None = None
    waiting_for: str = ""


class Submitted(_Event):
    """A prompt is about to start a turn. Its `origin` is `caller` if paneproof gave it."""

    origin: str
    cost: float | None = None


class Dropped(_Event):
    """Claude Code has dropped the prompt that paneproof gave."""

    why: str


class Start(_Event):
    """The main loop has started. This can happen several times in one of paneproof's turns."""

    id: str
    text: str


class Text(_Event):
    """A piece of an answer."""

    message: str
    text: str


class Response(_Event):
    """The model has finished one response."""

    is_main: bool
    stop: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0


class Outage(_Event):
    """The model could not be reached."""

    text: str


class Complete(_Event):
    """The main loop has stopped, for an `answer`, a `refusal`, an `error`, or being `aborted`."""

    reason: str
    answer: str


class Use(_Event):
    """The model has asked for a tool."""

    id: str
    tool: str
    input: dict[str, object]


class Checked(Use):
    """A call may need a permission. The input includes any changes by the user's hooks."""


class Judging(_Event):
    """The user's hooks are deciding on a call's permission, while its dialog already shows."""

    id: str


class Ask(Use):
    """The user's hooks have not decided on a permission, so a caller may.

    The dialog for a subagent's call is hidden meanwhile.
    """

    cwd: str | None = None
    is_hidden: bool = True


class Form(_Event):
    """An MCP server asks for these fields."""

    id: str
    server: str
    message: str
    schema: object


class Filled(_Event):
    """A form has been answered, by a caller or by somebody else."""

    id: str
    is_ours: bool


class Compacting(_Event):
    """Claude Code has begun or ended a compaction outside a turn."""

    is_under_way: bool


class Left(_Event):
    """The mod can no longer decide on this call."""

    id: str


class Run(_Event):
    """A call that needed a permission has been allowed, with these answers if it is a question."""

    id: str
    answers: object = None


class Return(_Event):
    """A call is over, whether or not it ran."""

    id: str


class Performed(_Event):
    """The order with this number has been carried out, unless there is a refusal."""

    number: int
    refusal: str


Event: TypeAlias = (
    Session
    | State
    | Submitted
    | Dropped
    | Start
    | Text
    | Response
    | Outage
    | Complete
    | Use
    | Checked
    | Judging
    | Ask
    | Form
    | Filled
    | Compacting
    | Left
    | Run
    | Return
    | Performed
)
