"""An agent in a pane, and its turns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Self

import attrs

from paneproof._agents import calls
from paneproof._agents.history import new_id
from paneproof._agents.requests import Response
from paneproof._api.launching import Start, wish_for
from paneproof._api.tmux import Tmux
from paneproof._backend import steps
from paneproof._backend.waiting import Deadline, Waiting, blocking, drive, work
from paneproof._values.agent import AgentStatus, Progress, Request, Turn
from paneproof._values.errors import InvalidInput, WaitTimeout
from paneproof._values.log import log
from paneproof._values.outcome import Outcome
from paneproof._values.pin import Path, Pin, PinLike, as_pin

_STARTING = 60.0


def _as_answers(answers: Sequence[Sequence[str]]) -> list[list[str]]:
    if any(isinstance(it, str) or not all(isinstance(text, str) for text in it) for it in answers):
        raise TypeError("answers has a list of texts for each question")
    return [list(it) for it in answers]


class Listener:
    """Takes in the progress of one turn, for a thread or an event loop."""

    def __init__(self, agent: Agent, id: str | None, timeout: float | None, start: int) -> None:
        if not isinstance(start, int) or start < 0:
            raise InvalidInput(f"start counts steps from 0, and cannot be {start!r}")
        self._agent, self._id, self._deadline = agent, id, Deadline(timeout)
        self._counted_by: str | None = None
        self._heard, self.is_over = start, False

    def more(self) -> Waiting[list[Progress]]:
        """Wait for the next steps."""
        agent, seconds = self._agent, self._deadline.left()
        news = yield from agent._backend.wait(
            calls.follow_turn, agent.pin, self._id, seconds, self._heard, self._counted_by
        )
        self._id, self._counted_by = news.id, news.counted_by
        self._heard, self.is_over = self._heard + len(news.steps), news.turn is not None
        return news.steps


class Agent:
    """Claude Code or Codex in a pane, whoever started it. Any other program is `InvalidInput`.

    All that it says comes from the agent's own channel or record. It changes none of your files. A
    deadline raises `WaitTimeout`, and leaves the turn running. What needs a channel is `Refused`
    without one, as `unsupported`.

    >>> pp.Agent(tmux, agent.pin).status().state
    'idle'
    """

    def __init__(self, tmux: Tmux, pin: PinLike) -> None:
        pin = as_pin(pin)
        self._attach(tmux, pin if pin._seal else tmux._backend.run(steps.freeze, pin), None)
        self._attach(tmux, self.pin, self.status().kind)

    def _attach(self, tmux: Tmux, pin: Pin, kind: str | None) -> None:
        self._backend, self._timeout = tmux._backend, tmux._settings.timeout
        self._tmux, self._kind = tmux, kind
        self.pin = pin
        """The occupant of its pane."""

    @classmethod
    @blocking
    def start(
        cls,
        tmux: Tmux,
        argv: Sequence[Path],
        resume: str | None = None,
        *,
        kind: str | None = None,
        direct: bool | None = None,
        **spawn_options: Any,
    ) -> Waiting[Agent]:
        """Spawn an agent, and wait up to a minute until it is idle or shows a dialog.

        `resume` is a `session_id`. `kind` is `claude` or `codex`, for a wrapper that passes its
        arguments on and has another name. It gets a channel if it can have one, and otherwise the
        reason is logged. `direct=True` makes that `Refused`, and `direct=False` declines a channel.

        An agent that dies at its start is `CommandFailed`, with its last words. A start that fails
        or is interrupted leaves no pane.

        >>> pp.Agent.start(tmux, stand_in()).status().state
        'idle'
        """
        if not isinstance(resume, str | None):
            raise TypeError("start takes a session's id as resume; only ensure takes True")
        if resume is not None and not resume[:1].isalnum():
            raise InvalidInput(f"{resume!r} is no session id")
        wish = attrs.evolve(wish_for(argv, kind, direct, spawn_options), session=resume)
        return cls._start(tmux, Start(tmux, wish, spawn_options))

    @classmethod
    @blocking
    def ensure(
        cls,
        tmux: Tmux,
        key: str,
        argv: Sequence[Path],
        resume: bool = False,
        *,
        kind: str | None = None,
        direct: bool | None = None,
        **options: Any,
    ) -> Waiting[Agent]:
        """Return the agent whose pane carries `key`, or start one as `start` does.

        With `resume`, a new one goes on with the conversation that this key last had on this
        socket, if that had a prompt. This holds after a reboot. `options` are those of
        `Tmux.ensure`, and racing calls make one agent as they do there. If the key's pane runs
        another program, that is `InvalidInput`.

        >>> with pp.Agent.ensure(tmux, "builder", stand_in()) as builder:
        ...     pp.Agent.ensure(tmux, "builder", stand_in()).pin == builder.pin
        True
        """
        if not isinstance(key, str) or not isinstance(resume, bool):
            raise TypeError("ensure takes a string as key, and True or False as resume")
        wish = attrs.evolve(wish_for(argv, kind, direct, options), key=key, resumes_key=resume)
        return cls._start(tmux, Start(tmux, wish, options))

    @classmethod
    def _start(cls, tmux: Tmux, start: Start) -> Waiting[Agent]:
        self, status = cls.__new__(cls), None
        try:
            self._attach(tmux, (yield from work(start.pane)), start.wish.kind)
            # The caller must get the pane of an agent that is merely slow.
            with suppress(WaitTimeout):
                status = yield from self._started(Deadline(_STARTING))
            yield from work(lambda: start.finish(self.pin, status))
        except GeneratorExit:
            start.undo()
            raise
        except BaseException:
            yield from work(start.undo)
            raise
        return self

    def kill(self, *, grace: float = 2.0, daemons: bool = False) -> Outcome:
        """Kill its pane, as `Tmux.kill` does. Leaving a `with` block calls this.

        >>> pp.Agent.start(tmux, stand_in()).kill().status
        'killed'
        """
        return self._tmux.kill(self.pin, grace=grace, daemons=daemons)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    def _started(self, deadline: Deadline) -> Waiting[AgentStatus]:
        status = yield from self._status(None)
        while status.state == "starting":
            status = yield from self._backend.wait(
                calls.next_agent_status, self.pin, status, deadline.left()
            )
        return status

    def __repr__(self) -> str:
        return f"Agent({self._kind!r}, {self.pin.pane_id!r})"

    @blocking
    def status(self, timeout: float | None = None) -> Waiting[AgentStatus]:
        """Return what it is doing now.

        The state is `unknown` if its helper does not answer within `timeout`, which is by default
        that of the `Tmux`.

        >>> agent.status().state
        'idle'
        """
        return self._status(timeout)

    def _status(self, timeout: float | None) -> Waiting[AgentStatus]:
        seconds = self._timeout if timeout is None else timeout
        return self._backend.wait(calls.agent_status, self.pin, self._kind, seconds)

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
        return (yield from self._follow((yield from self._begin(text, id, timeout)), deadline))

    @blocking
    def begin(self, text: str, id: str | None = None, timeout: float | None = 30.0) -> Waiting[str]:
        """Give a prompt as `ask` does, and return the id of its turn once the agent has it.

        >>> agent.wait(agent.begin("answer Later.")).answer
        'Later.'
        """
        return self._begin(text, id, timeout)

    def _begin(self, text: str, id: str | None, timeout: float | None) -> Waiting[str]:
        if not isinstance(text, str) or not isinstance(id, str | None):
            raise TypeError("a prompt and its id are strings")
        if id == "":
            raise InvalidInput("the id is empty")
        yield from self._backend.wait(
            calls.begin_turn, self.pin, text, id := id or new_id(), timeout
        )
        log.info("begin %s: a prompt of %d characters", self.pin.pane_id, len(text))
        return id

    def _follow(self, id: str | None, deadline: Deadline) -> Waiting[Turn]:
        news = yield from self._backend.wait(calls.follow_turn, self.pin, id, deadline.left())
        assert news.turn is not None
        return news.turn

    @blocking
    def wait(self, id: str | None = None, timeout: float | None = None) -> Waiting[Turn]:
        """Wait until the turn with this id, or the latest, has ended or needs a person.

        >>> _ = agent.ask("fail No credit.")
        >>> agent.wait().status, agent.wait().error
        ('failed', 'No credit.')
        """
        return self._follow(id, Deadline(timeout))

    def progress(
        self, id: str | None = None, timeout: float | None = None, start: int = 0
    ) -> Iterator[Progress]:
        """The steps of that turn, until it has ended or needs a person.

        The first `start` steps are left out, so a caller can go on after a reply. With no
        channel, text comes a message at a time.

        >>> "".join(step.text or "" for step in agent.progress(agent.begin("answer It works.")))
        'It works.'
        """
        listener = Listener(self, id, timeout, start)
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
        id = yield from backend.wait(calls.answer_request, pin, request, response, timeout)
        log.info("reply %s: %s a %s", pin.pane_id, "answered" if allow else "denied", request.kind)
        if id is not None:
            return (yield from self._follow(id, deadline))
        status = yield from self._started(deadline)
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
        deadline = Deadline(timeout)
        if (id := (yield from self._backend.wait(calls.stop_turn, self.pin, timeout))) is None:
            return None
        log.info("interrupt %s", self.pin.pane_id)
        return (yield from self._follow(id, deadline))

    @blocking
    def steer(self, text: str, timeout: float | None = 30.0) -> Waiting[None]:
        """Add `text` to the turn that is running. With none, it is `Refused`. Needs a channel.

        A hook of Claude Code's judges the text only after the running command. So if there can be
        such a hook, this waits for that, and raises `OutcomeUnknown` at its deadline.

        >>> id = agent.begin("stall")
        >>> agent.steer("answer I have changed course.")
        >>> agent.wait(id).answer
        'I have changed course.'
        """
        yield from self._backend.wait(calls.steer_turn, self.pin, text, timeout)
        log.info("steer %s: %d characters", self.pin.pane_id, len(text))

    @blocking
    def compact(self, timeout: float | None = None) -> Waiting[None]:
        """Have an idle agent summarise its conversation, and wait until it has. Needs a channel.

        >>> agent.compact()
        """
        yield from self._backend.wait(calls.compact_conversation, self.pin, timeout)
        log.info("compact %s", self.pin.pane_id)

    @blocking
    def clear(self, timeout: float | None = 30.0) -> Waiting[None]:
        """Have an idle agent start a new conversation, and wait until it has. Needs a channel.

        >>> before = agent.status().session_id
        >>> agent.clear()
        >>> agent.status().session_id == before
        False
        """
        yield from self._backend.wait(calls.clear_conversation, self.pin, timeout)
        log.info("clear %s", self.pin.pane_id)
