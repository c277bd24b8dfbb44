"""An agent in a pane, and its turns."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from paneproof._agents import interrupts, prompts, replies, starts, turns, upkeep, waits
from paneproof._agents.kind import Kind
from paneproof._agents.kinds import kinds
from paneproof._agents.requests import Response
from paneproof._api.tmux import Tmux
from paneproof._backend import steps
from paneproof._backend.waiting import Deadline, Waiting, blocking, drive, work
from paneproof._values.agent import AgentStatus, Progress, Request, Turn
from paneproof._values.errors import InvalidInput, WaitTimeout
from paneproof._values.pin import Path, PinLike, as_pin

_STARTING = 60.0


def launch_of(
    tmux: Tmux,
    kind: Kind,
    argv: Sequence[Path],
    options: Mapping[str, Any],
    resume: str | None = None,
    direct: bool = True,
) -> dict[str, Any]:
    """The arguments of `spawn` that start an agent, given the caller's own `options` for that."""
    env = {**(options.get("env") or {}), **dict.fromkeys(kind.unwanted_variables)}
    search = [it and os.fsdecode(it) for it in (options.get("cwd"), env.get("PATH"))]
    words = [os.fsdecode(word) for word in argv]
    command = tmux._backend.run(starts.command_for, kind.name, words, resume, direct, search)
    return {**options, "argv": command, "env": env}


def _as_answers(answers: Sequence[Sequence[str]]) -> list[list[str]]:
    if any(isinstance(it, str) or not all(isinstance(text, str) for text in it) for it in answers):
        raise TypeError("answers has a list of texts for each question")
    return [list(it) for it in answers]


class Listener:
    """Takes in the progress of one turn, for a thread or an event loop."""

    def __init__(self, agent: Agent, id: str | None, timeout: float | None) -> None:
        self._agent, self._id, self._deadline = agent, id, Deadline(timeout)
        self._start: turns.TurnStart | None = None
        self._heard, self.is_over = 0, False

    def more(self) -> Waiting[list[Progress]]:
        """Wait for the next steps."""
        agent = self._agent
        self._start = self._start or (yield from agent._find(self._id))
        news = yield from agent._backend.wait(
            turns.follow_turn, agent.pin, self._start, self._deadline.left(), self._heard
        )
        self._heard, self.is_over = self._heard + len(news.progress), news.turn is not None
        return news.progress


class Agent:
    """Claude Code or Codex in a pane, whoever started it. Any other program is `InvalidInput`.

    All that it says comes from the agent's own channel or record. It changes none of your files. A
    deadline raises `WaitTimeout`, and leaves the turn running. What needs a channel is `Refused`
    without one, as `unsupported`.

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
        cls,
        tmux: Tmux,
        argv: Sequence[Path],
        resume: str | None = None,
        *,
        kind: str | None = None,
        direct: bool = True,
        **spawn_options: Any,
    ) -> Self:
        """Spawn an agent, and wait up to a minute until it is idle or shows a dialog.

        `resume` is a `session_id`. `kind` is `claude` or `codex`, for a wrapper that passes its
        arguments on and has another name. It gets a channel, unless `direct` is false.

        >>> pp.Agent.start(tmux, stand_in()).status().state
        'idle'
        """
        if resume is not None and not resume[:1].isalnum():
            raise InvalidInput(f"{resume!r} is no session id")
        words = [] if isinstance(argv, str) else [os.fsdecode(word) for word in argv]
        if (
            agent := starts.kind_in(words) if kind is None else kinds().get(kind)
        ) is None or not words:
            raise InvalidInput(
                f"{argv!r} is not a list that starts Claude Code or Codex; for a wrapper, give as "
                f"kind one of {list(kinds())}"
            )
        pin = tmux.spawn(**launch_of(tmux, agent, words, spawn_options, resume, direct))
        self = cls.__new__(cls)
        self._backend, self.pin, self._kind = tmux._backend, pin, agent.name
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
        deadline = Deadline(timeout)
        start = yield from self._begin(text, id, deadline)
        return (yield from self._follow(start, deadline))

    @blocking
    def begin(self, text: str, id: str | None = None, timeout: float | None = 30.0) -> Waiting[str]:
        """Give a prompt as `ask` does, and return the id of its turn once the agent has it.

        >>> agent.wait(agent.begin("answer Later.")).answer
        'Later.'
        """
        return (yield from self._begin(text, id, Deadline(timeout))).id

    def _begin(self, text: str, id: str | None, deadline: Deadline) -> Waiting[turns.TurnStart]:
        if id == "":
            raise InvalidInput("the id is empty")
        backend, pin = self._backend, self.pin

        def give() -> turns.TurnStart | None:
            return backend.run(prompts.give_prompt, pin, text, id, deadline.left())

        while (start := (yield from work(give))) is None:
            is_late = not deadline.left()
            yield from backend.wait(waits.wait_until_idle, pin, deadline.left())
            if is_late:
                raise WaitTimeout(deadline.missed(f"{waits.NOTHING_SENT} in {pin.pane_id}"))
        return start

    def _find(self, id: str | None) -> Waiting[turns.TurnStart]:
        start = yield from work(lambda: self._backend.run(turns.find_turn, self.pin, id))
        if start is None:
            which = "no turn" if id is None else f"no turn {id!r}"
            raise InvalidInput(f"{self.pin.pane_id} has had {which}")
        return start

    def _follow(
        self, start: turns.TurnStart, deadline: Deadline, was_stopped: bool = False
    ) -> Waiting[Turn]:
        news = yield from self._backend.wait(
            turns.follow_turn, self.pin, start, deadline.left(), None, was_stopped
        )
        assert news.turn is not None
        return news.turn

    @blocking
    def wait(self, id: str | None = None, timeout: float | None = None) -> Waiting[Turn]:
        """Wait until the turn with this id, or the latest, has ended or needs a person.

        >>> _ = agent.ask("fail No credit.")
        >>> agent.wait().status, agent.wait().error
        ('failed', 'No credit.')
        """
        deadline = Deadline(timeout)
        return (yield from self._follow((yield from self._find(id)), deadline))

    def progress(self, id: str | None = None, timeout: float | None = None) -> Iterator[Progress]:
        """The steps of that turn from its start, until it has ended or needs a person.

        With no channel, text comes a message at a time.

        >>> "".join(step.text or "" for step in agent.progress(agent.begin("answer It works.")))
        'It works.'
        """
        listener = Listener(self, id, timeout)
        while not listener.is_over:
            yield from drive(listener.more())

    @blocking
    def reply(
        self,
        request: Request,
        allow: bool = True,
        timeout: float | None = None,
        *,
        choice: str | None = None,
        reason: str | None = None,
        answers: Sequence[Sequence[str]] | None = None,
    ) -> Waiting[Turn]:
        """Answer `request`, and wait as `ask` does. If another is on show by now, it is `Refused`.

        A permission is allowed once, or denied. A denial ends the turn, unless it has a `reason`,
        which the model is told. A question or a dialog takes one of its choices, or `allow=False`.
        `answers` has a list of texts for each of `request.questions`, which need not be choices.

        If a person answers first, it is `Refused`. A permission that names no `tool` can only be
        denied. A dialog outside any turn gives a turn with no answer.

        >>> turn = agent.ask("ask make clean")
        >>> turn.request.command, agent.reply(turn.request).status
        ('make clean', 'done')
        """
        if not isinstance(request, Request) or not isinstance(allow, bool):
            raise TypeError("reply takes a turn's request, and True or False as allow")
        backend, pin, deadline = self._backend, self.pin, Deadline(timeout)
        response = Response(
            allow, choice, reason, None if answers is None else _as_answers(answers)
        )
        start = yield from work(
            lambda: backend.run(replies.answer_request, pin, request, response, timeout)
        )
        if start is not None:
            return (yield from self._follow(start, deadline))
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
        return (yield from self._follow(start, deadline, was_stopped=True))

    def steer(self, text: str) -> None:
        """Add `text` to the turn that is running. With none, it is `Refused`. Needs a channel.

        >>> id = agent.begin("stall")
        >>> agent.steer("answer I have changed course.")
        >>> agent.wait(id).answer
        'I have changed course.'
        """
        self._backend.run(upkeep.steer_turn, self.pin, text)

    def compact(self, timeout: float | None = None) -> None:
        """Have an idle agent summarise its conversation, and wait until it has. Needs a channel.

        >>> agent.compact()
        """
        self._backend.run(upkeep.compact_conversation, self.pin, timeout)

    def clear(self, timeout: float | None = 30.0) -> None:
        """Have an idle agent start a new conversation, and wait until it has. Needs a channel.

        >>> before = agent.status().session_id
        >>> agent.clear()
        >>> agent.status().session_id == before
        False
        """
        self._backend.run(upkeep.clear_conversation, self.pin, timeout)
