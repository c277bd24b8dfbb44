"""The entries: facts about an agent and its work, in terms that are the same for every agent."""

from __future__ import annotations

import math
import re
from typing import Literal, TypeAlias

from msgspec import Struct

Ending: TypeAlias = Literal["done", "interrupted", "failed", "ended"]
RequestKind: TypeAlias = Literal["permission", "question", "dialog"]
Activity: TypeAlias = (
    Literal["gone", "absent", "unrecorded", "connecting", "unknown"]
    | Literal["unsaid", "idle", "quiet", "working", "compacting", "deliberating"]
    | RequestKind
)
"""What an agent is doing, as far as a source can say.

| Activity | Meaning |
|---|---|
| `gone` | The pane's occupant has ended. |
| `absent` | No process of the pane is an agent. |
| `unrecorded` | The agent runs, but has no conversation yet. |
| `connecting` | The agent is ready, and its helper is about to listen. |
| `unknown` | What the agent reports is not understood. |
| `unsaid` | The agent records no status, so its turn and its screen decide. |
| `idle`, `working` | The agent reports this status itself. |
| `compacting` | The agent is summarising outside a turn, and can be told to stop. |
| `deliberating` | The agent shows a dialog, which a user's hook may yet answer. |
| `quiet` | The agent is idle, unless its screen shows a dialog that it does not report. |
| a kind of request | The agent shows a dialog of that kind. |
"""

_LONE_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")


def without_lone_surrogates(line: bytes) -> bytes:
    """Replace lone surrogates in a line of JSON. JavaScript writes those where it cuts text."""
    return _LONE_SURROGATE.sub(lambda it: it[1] or rb"\ufffd", line) if rb"\ud" in line else line


class ToolCall(Struct, frozen=True):
    """A tool that the model has asked for. The model wrote `input`, so that may hold anything."""

    id: str
    tool: str
    input: dict[str, object]
    cwd: str | None = None
    """The directory in which the call would run, if that is known for certain."""
    made_in: str | None = None
    """The agent's directory when the model asked. An earlier call may since have changed it."""
    may_differ: bool = False
    """Whether a hook may have rewritten the call, so that only what its dialog shows is known."""


class Delivery(Struct, frozen=True):
    """A caller's prompt, as the journal records it.

    If the prompt was given, the transcript has it at `offset` or later.
    """

    id: str
    """The turn's id, escaped to ASCII."""
    text: str
    """The prompt's digest."""
    session: str
    offset: int
    stage: Literal["begun", "taken", "unsent"] = "begun"
    version: int = 1
    at: float = 0.0
    """When the delivery began. Releases before 0.5 did not write this."""


class _Entry(Struct, frozen=True, tag=True):
    pass


class Opened(_Entry, frozen=True):
    """The agent has switched to this conversation. `home` is the directory of all of them."""

    session: str
    version: str | None
    home: str
    transcript: str | None = None
    started_at: float = 0.0
    """When the agent's process started, if the conversation may have turns from before that."""


class Doing(_Entry, frozen=True):
    """The agent's activity. `since` is given if a turn can end without being recorded as ended."""

    activity: Activity
    since: float = 0.0
    flaw: str = ""
    """Why the activity is `unknown`, unless the only known reason is the agent's version."""
    hooked: tuple[str, ...] = ()
    """At a dialog, patterns for the tools whose calls a hook may have rewritten."""
    is_about_call: bool = True
    """False at a dialog that is about no tool call, such as one about leaving a sandbox."""
    vetoable: tuple[str, ...] = ()
    """At a dialog, patterns for the tools whose calls a hook may still deny without being seen."""


class Unreadable(_Entry, frozen=True):
    """Something that the agent said was not understood. The next turn starts afresh."""

    flaw: str = ""


class Began(_Entry, frozen=True):
    """A turn has begun. Its `key` is the agent's own, and its prompt may come later."""

    key: str
    at: float
    prompt: str | None = None
    delivery: Delivery | None = None


class Woke(_Entry, frozen=True):
    """The agent or a subagent has resumed work. This begins a turn if none is under way."""

    key: str
    at: float
    is_subagent: bool = False


class SubagentDone(_Entry, frozen=True):
    """A subagent has given its answer. Its own transcript may get that answer slightly later."""

    subagent: str
    at: float


class Pursuing(_Entry, frozen=True):
    """The turn has a goal, so more steps may follow a stop. With a `key`, a step has begun."""

    key: str | None = None
    at: float = 0.0
    is_ending: bool = False
    """Whether the model has asked to end the goal, so that another step is unlikely."""


class Prompted(_Entry, frozen=True):
    """A prompt has joined the turn with this key."""

    key: str | None
    text: str
    is_reply: bool = False
    """Whether the prompt approves an offered plan, or answers questions whose ids it contains."""


class Said(_Entry, frozen=True):
    """A piece of a message from the model."""

    message: str
    text: str


class Concluded(_Entry, frozen=True):
    """This text is the turn's answer, even if other remarks follow. `None` withdraws it."""

    text: str | None


class Placed(_Entry, frozen=True):
    """The turn works in this directory, which is the base of a call's relative `cwd`."""

    folder: str


class Called(_Entry, frozen=True):
    """The model has asked for a tool."""

    call: ToolCall


class Asked(_Entry, frozen=True):
    """The agent waits for somebody's answer about a call."""

    kind: RequestKind
    call: ToolCall
    answers: tuple[list[str], ...] = ()
    """The answers so far, for a call that has several questions."""
    is_on_screen: bool = False
    """Whether the request can now be answered only at the agent's own dialog."""
    drawn_by: float = 0.0
    """Until this time the request is reported only once its dialog is on the screen."""
    is_offer: bool = False
    """Whether this is an offer, which is answered by a prompt once the work has stopped."""


class Settled(_Entry, frozen=True):
    """The call with this id needs no answer any more, since it has started or ended."""

    id: str
    has_ended: bool = False


class Redrawing(_Entry, frozen=True):
    """The screen may still show a dialog that has already been answered."""


class Delegated(_Entry, frozen=True):
    """These are all the calls of subagents that may be waiting for a permission."""

    calls: tuple[ToolCall, ...]


class Used(_Entry, frozen=True):
    """Tokens or money have been spent. Two entries in a row with one `message` count once."""

    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    message: str | None = None
    at: float = 0.0


class Erred(_Entry, frozen=True):
    """The model could not be reached. The agent may yet try again."""

    text: str


class Held(_Entry, frozen=True):
    """The agent is at work for this `reason`, for up to `seconds`. No turn ends meanwhile."""

    reason: str
    seconds: float = math.inf


class Released(_Entry, frozen=True):
    """The work that was `Held` for this reason is over."""

    reason: str


class Stopping(_Entry, frozen=True):
    """A caller has told the agent to stop its turn."""


class Stopped(_Entry, frozen=True):
    """The model has stopped working on the turn with this key, or else on the current turn.

    `text` is the answer or the error. If `how` is not given, the turn has failed if its last
    message was an error, and is otherwise done. The turn ends once it is no longer `Held`, or at
    once if `is_final` is true.
    """

    key: str | None = None
    how: Ending | None = None
    text: str | None = None
    is_final: bool = False
    at: float = 0.0


Entry: TypeAlias = (
    (Opened | Doing | Unreadable | Redrawing | Delegated | Held | Released)
    | (Began | Woke | Prompted | Said | Called | Asked | Settled | Used | Erred)
    | (Concluded | Placed | Pursuing | Stopping | Stopped | SubagentDone)
)
