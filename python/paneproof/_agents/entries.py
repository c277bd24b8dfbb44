"""What can be learned of an agent and its work, in words that are the same for every agent."""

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
| `gone` | Its pane's occupant has ended. |
| `absent` | No process of the pane is an agent. |
| `unrecorded` | It runs, and has no conversation yet. |
| `connecting` | It is ready, and its helper is about to listen. |
| `unknown` | What it says is not understood. |
| `unsaid` | It records no status, so its turn and its screen decide. |
| `idle`, `working` | It reports this status itself. |
| `compacting` | It summarises its conversation outside a turn, and can be told to stop. |
| `deliberating` | It shows a dialog, which a hook of the user's may yet answer. |
| `quiet` | It is idle, unless its screen shows a dialog of which it says nothing. |
| a kind of request | It shows a dialog of that kind. |
"""

_LONE_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")


def mended(line: bytes) -> bytes:
    """Replace each half of a surrogate pair in JSON, which JavaScript writes where it cuts text."""
    return _LONE_SURROGATE.sub(lambda it: it[1] or rb"\ufffd", line) if rb"\ud" in line else line


class ToolCall(Struct, frozen=True):
    """A tool that the model has asked for. The model wrote `input`, so that may hold anything."""

    id: str
    tool: str
    input: dict[str, object]
    cwd: str | None = None
    """The folder in which it would run, if that is known for certain."""
    made_in: str | None = None
    """The folder in which the agent was when the model asked. A call before it may move on."""
    may_differ: bool = False
    """A hook may have rewritten it since, so only what a dialog shows of it is known."""


class Delivery(Struct, frozen=True):
    """A caller's prompt. If it was given, the transcript has it at `offset` or later."""

    id: str
    """Escaped to ASCII."""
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
    """The agent has switched to this conversation. It keeps all conversations in `home`."""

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
    """At a dialog, patterns that find each tool whose calls a hook may have rewritten."""
    is_about_call: bool = True
    """False at a dialog that is about no tool call, such as one about leaving a sandbox."""
    vetoable: tuple[str, ...] = ()
    """At a dialog, patterns that find each tool whose calls an unseen hook may yet deny."""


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
    """The agent, or only a subagent, works again. That begins a turn if none is under way."""

    key: str
    at: float
    is_subagent: bool = False


class Pursuing(_Entry, frozen=True):
    """The turn has a goal, so more steps may follow its stop. With a `key`, one has begun."""

    key: str | None = None
    at: float = 0.0
    is_ending: bool = False
    """The model has asked to end the goal, so another step is unlikely."""


class Prompted(_Entry, frozen=True):
    """A prompt has joined the turn with this key."""

    key: str | None
    text: str
    is_reply: bool = False
    """It approves an offered plan, or answers the offered questions whose ids it contains."""


class Said(_Entry, frozen=True):
    """A part of a message of the model's."""

    message: str
    text: str


class Concluded(_Entry, frozen=True):
    """This is the turn's answer, whatever remarks follow it. `None` takes that back."""

    text: str | None


class Placed(_Entry, frozen=True):
    """The turn works in this folder, from which the relative `cwd` of a call starts."""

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
    """The channel has left it to the agent's own dialog."""
    drawn_by: float = 0.0
    """Until this time the request is reported only once its dialog is on the screen."""
    is_offer: bool = False
    """It is a plan or a question in a transcript. It waits for a prompt, once the work stops."""


class Settled(_Entry, frozen=True):
    """The call with this id needs no answer any more, since it has started or ended."""

    id: str
    has_ended: bool = False


class Redrawing(_Entry, frozen=True):
    """The screen may still show a dialog that has had its answer."""


class Delegated(_Entry, frozen=True):
    """These are all the calls of subagents that may be waiting for a permission."""

    calls: tuple[ToolCall, ...]


class Used(_Entry, frozen=True):
    """Tokens or money have been spent. A `message` that comes twice in a row counts once."""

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
    """The model's work on the turn with this key, or on the present one, has stopped.

    `text` is its answer or its error. With no `how`, it has failed if its last word was an error,
    and is otherwise done. The turn ends once nothing holds it, or at once if this `is_final`.
    """

    key: str | None = None
    how: Ending | None = None
    text: str | None = None
    is_final: bool = False
    at: float = 0.0


Entry: TypeAlias = (
    (Opened | Doing | Unreadable | Redrawing | Delegated | Held | Released)
    | (Began | Woke | Prompted | Said | Called | Asked | Settled | Used | Erred)
    | (Concluded | Placed | Pursuing | Stopping | Stopped)
)
