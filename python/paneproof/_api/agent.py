"""An agent in a pane, and its turns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from paneproof._agents import prompts, replies, turns
from paneproof._agents.record import Kind
from paneproof._agents.session import kind_named_in
from paneproof._api.tmux import Tmux
from paneproof._backend import steps
from paneproof._backend.waiting import Deadline, Sleep, Waiting, blocking, drive, work
from paneproof._backend.waits import timed_out
from paneproof._values.agent import AgentStatus, Request, Turn
from paneproof._values.errors import InvalidInput, WaitTimeout
from paneproof._values.pin import Path, PinLike, as_pin

_STARTING = 60.0
_ANOTHERS_TURN = 0.02
"""Seconds to wait while another caller is typing."""


def _kind_in(words: list[str]) -> Kind | None:
    """A wrapper such as `env` may come first."""
    return next(filter(None, (kind_named_in(words[at:]) for at in range(len(words)))), None)


def with_flags(argv: Sequence[Path]) -> list[str] | None:
    """`argv` as `Agent.start` runs it, or `None` if it is no agent's."""
    words = [os.fsdecode(word) for word in argv]
    return (kind := _kind_in(words)) and [*words, *kind.flags(words, None)]


class Agent:
    """Claude Code or Codex in a pane, whoever started it. Any other program is `InvalidInput`.

    All that it says comes from the agent's own record. It installs nothing, and needs Linux where
    tmux runs. A deadline raises `WaitTimeout`, and leaves the turn running.

    >>> pp.Agent(tmux, agent.pin).status().state
    'idle'
    """

    def __init__(self, tmux: Tmux, pin: PinLike) -> None:
        self._backend, pin = tmux._backend, as_pin(pin)
        self.pin = pin if pin._seal else self._backend.run(steps.freeze, pin)
        """The occupant of its pane."""
        self._kind = self._backend.run(turns.agent_status, self.pin).kind
        self._ids: dict[tuple[str, int], str] = {}

    @classmethod
    def start(
        cls, tmux: Tmux, argv: Sequence[Path], resume: str | None = None, **spawn_options: Any
    ) -> Self:
        """Spawn an agent, and wait up to a minute until it is idle or shows a dialog.

        `resume` is a `session_id`. Codex gets `--no-daemon`, so that its own process does its work.

        >>> pp.Agent.start(tmux, stand_in()).status().state
        'idle'
        """
        if resume is not None and not resume[:1].isalnum():
            raise InvalidInput(f"{resume!r} is no session id")
        words = [] if isinstance(argv, str) else [os.fsdecode(word) for word in argv]
        if (kind := _kind_in(words)) is None:
            raise InvalidInput(f"{argv!r} is not a list that starts Claude Code or Codex")
        pin = tmux.spawn([*words, *kind.flags(words, resume)], **spawn_options)
        self = cls.__new__(cls)
        self._backend, self.pin, self._kind, self._ids = tmux._backend, pin, kind.name, {}
        self.status()
        # The caller must get the pane that was made.
        with suppress(WaitTimeout):
            drive(self._backend.wait(turns.agent_started, pin, _STARTING))
        return self

    def __repr__(self) -> str:
        return f"Agent({self._kind!r}, {self.pin.pane_id!r})"

    def status(self) -> AgentStatus:
        """What it is doing now.

        >>> agent.status().kind
        'claude'
        """
        return self._backend.run(turns.agent_status, self.pin, self._kind)

    @blocking
    def ask(self, text: str, id: str | None = None, timeout: float | None = None) -> Waiting[Turn]:
        """Give a prompt once the agent is idle, and wait until that turn ends or needs a person.

        A dialog or somebody's draft is `Refused`, as `not_ready`. A leading `!` or `/` runs
        nothing: the text reaches the model as it is, or is `InvalidInput`.

        With an `id` the prompt is given at most once, whenever its caller crashes. Asking again
        finishes the delivery, waits for that turn or gives its result. The same id with another
        text is `InvalidInput`.

        >>> agent.ask("answer All is well.", id="task-1").answer
        'All is well.'
        """
        if id == "":
            raise InvalidInput("the id is empty")
        backend, pin, deadline = self._backend, self.pin, Deadline(timeout)
        while not (
            place := (yield from work(lambda: backend.run(prompts.agent_give, pin, text, id)))
        ):
            if not deadline.left():
                raise timed_out(deadline, f"an idle agent in {pin.pane_id}", "", None)
            yield Sleep(min(_ANOTHERS_TURN, deadline.left()))
            yield from backend.wait(turns.agent_idle, pin, deadline.left())
        self._ids = {place[1:]: place.id}
        return (yield from backend.wait(turns.agent_follow, pin, place, deadline.left()))

    @blocking
    def wait(self, id: str | None = None, timeout: float | None = None) -> Waiting[Turn]:
        """Wait until the turn with this id, or the latest, has ended or needs a person.

        >>> _ = agent.ask("fail No credit.")
        >>> agent.wait().status, agent.wait().error
        ('failed', 'No credit.')
        """
        if (place := (yield from self._find(id))) is None:
            raise InvalidInput(f"{self.pin.pane_id} has had no turn" + f" {id!r}" * bool(id))
        return (yield from self._backend.wait(turns.agent_follow, self.pin, place, timeout))

    @blocking
    def reply(
        self,
        request: Request,
        allow: bool = True,
        timeout: float | None = None,
        *,
        choice: str | None = None,
    ) -> Waiting[Turn]:
        """Answer `request`, and wait as `ask` does. If another is on show by now, it is `Refused`.

        A permission is allowed once, or denied, which ends the turn. A question or a dialog takes
        one of its choices, or `allow=False`. A dialog outside any turn gives a turn that is `done`.

        >>> turn = agent.ask("ask make clean")
        >>> turn.request.input, agent.reply(turn.request).status
        ({'command': 'make clean'}, 'done')
        """
        if not isinstance(request, Request) or not isinstance(allow, bool):
            raise TypeError("reply takes a turn's request, and True or False as allow")
        backend, pin, deadline = self._backend, self.pin, Deadline(timeout)
        place = yield from self._find(None)
        yield from work(lambda: backend.run(replies.agent_reply, pin, request, allow, choice))
        if place is None:
            status = yield from backend.wait(turns.agent_started, pin, deadline.left())
            return Turn("", "needs_input" if status.request else "done", request=status.request)
        return (yield from backend.wait(turns.agent_follow, pin, place, deadline.left()))

    @blocking
    def interrupt(self, timeout: float | None = 30.0) -> Waiting[Turn | None]:
        """Stop the turn, and leave the agent idle with an empty input. `None` if it was idle.

        >>> agent.interrupt() is None
        True
        """
        backend, pin, deadline = self._backend, self.pin, Deadline(timeout)
        if not (yield from work(lambda: backend.run(replies.agent_stop, pin, timeout))):
            return None
        if (place := (yield from self._find(None))) is None:
            return None
        return (yield from backend.wait(turns.agent_follow, pin, place, deadline.left(), True))

    def _find(self, id: str | None) -> Waiting[turns.Place | None]:
        place = yield from work(lambda: self._backend.run(prompts.agent_find, self.pin, id))
        return place and place._replace(id=id or self._ids.get(place[1:], place.id))
