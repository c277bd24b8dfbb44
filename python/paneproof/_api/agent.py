"""An agent in a pane, and its turns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from paneproof._agents import interrupts, prompts, replies, waits
from paneproof._agents.kind import Kind
from paneproof._agents.kinds import kind_named_in
from paneproof._api.tmux import Tmux
from paneproof._backend import steps
from paneproof._backend.waiting import Deadline, Waiting, blocking, drive, work
from paneproof._values.agent import AgentStatus, Request, Turn
from paneproof._values.errors import InvalidInput, WaitTimeout
from paneproof._values.pin import Path, PinLike, as_pin

_STARTING = 60.0


def _kind_in(words: list[str]) -> Kind | None:
    """A wrapper such as `env` may come first."""
    return next(filter(None, (kind_named_in(words[at:]) for at in range(len(words)))), None)


def with_flags(argv: Sequence[Path]) -> list[str] | None:
    """`argv` as `Agent.start` runs it, or `None` if it is no agent's."""
    words = [os.fsdecode(word) for word in argv]
    return (kind := _kind_in(words)) and [*words, *kind.flags(words, None)]


class Agent:
    """Claude Code or Codex in a pane, whoever started it. Any other program is `InvalidInput`.

    All that it says comes from the agent's own record. It changes none of your files. A deadline
    raises `WaitTimeout`, and leaves the turn running.

    >>> pp.Agent(tmux, agent.pin).status().state
    'idle'
    """

    def __init__(self, tmux: Tmux, pin: PinLike) -> None:
        self._backend, pin = tmux._backend, as_pin(pin)
        self.pin = pin if pin._seal else self._backend.run(steps.freeze, pin)
        """The occupant of its pane."""
        self._kind = self._backend.run(waits.agent_status, self.pin).kind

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
        unset = dict.fromkeys(kind.unwanted_variables)
        spawn_options["env"] = {**(spawn_options.get("env") or {}), **unset}
        pin = tmux.spawn([*words, *kind.flags(words, resume)], **spawn_options)
        self = cls.__new__(cls)
        self._backend, self.pin, self._kind = tmux._backend, pin, kind.name
        self.status()
        # The caller must get the pane that was made.
        with suppress(WaitTimeout):
            drive(self._backend.wait(waits.wait_for_start, pin, _STARTING))
        return self

    def __repr__(self) -> str:
        return f"Agent({self._kind!r}, {self.pin.pane_id!r})"

    def status(self) -> AgentStatus:
        """What it is doing now.

        >>> agent.status().kind
        'claude'
        """
        return self._backend.run(waits.agent_status, self.pin, self._kind)

    @blocking
    def ask(self, text: str, id: str | None = None, timeout: float | None = None) -> Waiting[Turn]:
        """Give a prompt once the agent is idle, and wait until that turn ends or needs a person.

        A dialog or somebody's draft is `Refused`, as `not_ready`. A leading `!` or `/` runs
        nothing: the text reaches the model as it is, or is `InvalidInput`.

        With an `id` the conversation gets the prompt at most once, whenever its caller crashes, and
        also after `resume`. Asking again finishes the delivery, waits for that turn or gives its
        result. The same id with another text is `InvalidInput`, unless nothing was sent.

        >>> agent.ask("answer All is well.", id="task-1").answer
        'All is well.'
        """
        if id == "":
            raise InvalidInput("the id is empty")
        backend, pin, deadline = self._backend, self.pin, Deadline(timeout)

        def give() -> waits.TurnStart | None:
            return backend.run(prompts.give_prompt, pin, text, id, deadline.left())

        while (start := (yield from work(give))) is None:
            is_late = not deadline.left()
            yield from backend.wait(waits.wait_until_idle, pin, deadline.left())
            if is_late:
                raise WaitTimeout(deadline.missed(f"{waits.NOTHING_SENT} in {pin.pane_id}"))
        return (yield from backend.wait(waits.wait_for_turn, pin, start, deadline.left()))

    @blocking
    def wait(self, id: str | None = None, timeout: float | None = None) -> Waiting[Turn]:
        """Wait until the turn with this id, or the latest, has ended or needs a person.

        >>> _ = agent.ask("fail No credit.")
        >>> agent.wait().status, agent.wait().error
        ('failed', 'No credit.')
        """
        start = yield from work(lambda: self._backend.run(prompts.find_turn, self.pin, id))
        if start is None:
            which = "no turn" if id is None else f"no turn {id!r}"
            raise InvalidInput(f"{self.pin.pane_id} has had {which}")
        return (yield from self._backend.wait(waits.wait_for_turn, self.pin, start, timeout))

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
        one of its choices, or `allow=False`. A permission that names no `tool` can only be denied.
        A dialog outside any turn gives a turn with no answer.

        >>> turn = agent.ask("ask make clean")
        >>> turn.request.input, agent.reply(turn.request).status
        ({'command': 'make clean'}, 'done')
        """
        if not isinstance(request, Request) or not isinstance(allow, bool):
            raise TypeError("reply takes a turn's request, and True or False as allow")
        backend, pin, deadline = self._backend, self.pin, Deadline(timeout)
        start = yield from work(
            lambda: backend.run(replies.answer_request, pin, request, allow, choice, timeout)
        )
        if start is not None:
            return (yield from backend.wait(waits.wait_for_turn, pin, start, deadline.left()))
        status = yield from backend.wait(waits.wait_for_start, pin, deadline.left())
        if status.request is not None:
            return Turn("", "needs_input", request=status.request)
        return Turn("", "ended" if status.state == "ended" else "done")

    @blocking
    def interrupt(self, timeout: float | None = 30.0) -> Waiting[Turn | None]:
        """Stop the turn and its running command, and wait until both have. `None` if it was idle.

        A person's draft stays. If a person has queued a message, it is `Refused`.

        >>> agent.interrupt() is None
        True
        """
        backend, pin, deadline = self._backend, self.pin, Deadline(timeout)
        start = yield from work(lambda: backend.run(interrupts.stop_turn, pin, timeout))
        if start is None:
            return None
        return (yield from backend.wait(waits.wait_for_turn, pin, start, deadline.left(), True))
