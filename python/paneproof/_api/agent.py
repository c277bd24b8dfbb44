"""`Agent`, the public calls on an agent in a pane.

A call that waits has its logic in a private generator of the same name, which `aio` drives too.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self, Unpack

import attrs

from paneproof._agents import calls
from paneproof._agents.history import new_id
from paneproof._agents.requests import Response
from paneproof._api.arguments import SpawnOptions
from paneproof._api.launching import Start, start_spec
from paneproof._api.tmux import Tmux
from paneproof._backend import steps
from paneproof._backend.waiting import Deadline, Waiting, drive, work
from paneproof._stores.names import Names
from paneproof._values.agent import AgentStatus, Progress, Request, Turn
from paneproof._values.checks import checked
from paneproof._values.errors import InvalidInput, WaitTimeout
from paneproof._values.log import log
from paneproof._values.outcome import Outcome
from paneproof._values.pin import Path, Pin, PinLike, as_pin

_STARTING = 60.0
"""Seconds for which a start waits until the agent is idle or shows a dialog."""


class ProgressReader:
    """Reads the steps of one turn, for a thread or an event loop."""

    def __init__(self, agent: Agent, id: str | None, timeout: float | None, start: int) -> None:
        if start < 0:
            raise InvalidInput(f"start counts steps from 0, so it cannot be {start}.")
        self._agent, self._id, self._deadline = agent, id, Deadline(timeout)
        self._counted_by: str | None = None
        self._steps_read, self.is_over = start, False

    def more(self) -> Waiting[list[Progress]]:
        """Wait for the next steps."""
        agent, seconds = self._agent, self._deadline.left()
        update = yield from agent._backend.wait(
            calls.follow_turn, agent.pin, self._id, seconds, self._steps_read, self._counted_by
        )
        self._id, self._counted_by = update.id, update.counted_by
        self._steps_read += len(update.steps)
        self.is_over = update.turn is not None
        return update.steps


@checked
class Agent:
    """Claude Code or Codex in a pane, whoever started it.

    Use `Agent.start` or `Agent.ensure` to start one, and this constructor for one that already
    runs. Leaving a `with` block kills the agent.

    An agent that paneproof starts normally has a *channel*, which is a direct connection to the
    program. Any other agent is driven through its screen. In both cases every state and answer
    comes from the agent's own channel or transcript, and none of your files is changed.

    A call that reaches its `timeout` raises `WaitTimeout`, and the turn keeps running. A call that
    needs a channel raises `Refused` without one, with the code `unsupported`.

    Args:
        tmux: The agent's server.
        pin: The agent's pane.

    Raises:
        InvalidInput: The pane runs another program.

    Examples:
        >>> pp.Agent(tmux, agent.pin).status().state
        'idle'
    """

    pin: Pin
    """The pin of the agent's pane. You can pass the `Agent` itself wherever a pin is taken."""

    def __init__(self, tmux: Tmux, pin: PinLike) -> None:
        pin = as_pin(pin)
        self._attach(tmux, pin if pin._seal else tmux._backend.run(steps.freeze, pin), None)
        self._attach(tmux, self.pin, self.status().kind)

    def _attach(self, tmux: Tmux, pin: Pin, kind: str | None) -> None:
        self._backend, self._timeout = tmux._backend, tmux._settings.timeout
        self._tmux, self._kind = tmux, kind
        self.pin = pin

    @classmethod
    def start(
        cls,
        tmux: Tmux,
        argv: Sequence[Path],
        resume: str | None = None,
        *,
        kind: str | None = None,
        direct: bool | None = None,
        **spawn_options: Unpack[SpawnOptions],
    ) -> Self:
        """Start an agent in a new pane, and wait until it is idle or shows a dialog.

        After a minute, the agent is returned even if it is still starting. A start that fails or is
        interrupted leaves no pane behind.

        Args:
            tmux: The server.
            argv: The agent's command and its flags, such as `["claude"]`.
            resume: The `session_id` of a conversation to continue.
            kind: `"claude"` or `"codex"`. Give it if `argv` starts a wrapper that has another name
                and passes its arguments on.
            direct: `None` uses a channel if the agent can have one, and otherwise logs the reason.
                `True` demands a channel, and `False` declines one.
            **spawn_options: The keyword arguments of `Tmux.spawn`, such as `cwd` and `env`.

        Raises:
            InvalidInput: `argv` does not start Claude Code or Codex.
            CommandFailed: The program is missing, or ended at its start. The error has its output.
            Refused: `direct` is `True`, and the agent cannot have a channel.

        Examples:
            >>> pp.Agent.start(tmux, stand_in()).status().state
            'idle'
        """
        return drive(cls._start(tmux, argv, resume, kind, direct, spawn_options))

    @classmethod
    def _start(
        cls,
        tmux: Tmux,
        argv: Sequence[Path],
        resume: str | None,
        kind: str | None,
        direct: bool | None,
        options: Mapping[str, Any],
    ) -> Waiting[Self]:
        if resume is not None and not resume[:1].isalnum():
            raise InvalidInput(
                f"resume must be the session_id of an agent's status, not {resume!r}."
            )
        spec = attrs.evolve(start_spec(argv, kind, direct, options), session=resume)
        return cls._launch(tmux, Start(tmux, spec, options))

    @classmethod
    def ensure(
        cls,
        tmux: Tmux,
        key: str,
        argv: Sequence[Path],
        resume: bool = False,
        *,
        kind: str | None = None,
        direct: bool | None = None,
        name: str | None = None,
        names: Names | Path | None = None,
        key_env: str = "PANEPROOF_KEY",
        **spawn_options: Unpack[SpawnOptions],
    ) -> Self:
        """Return the agent whose pane has `key`, or start one with that key as `start` does.

        Calls that race make only one agent, as in `Tmux.ensure`.

        Args:
            tmux: The server.
            key: A name of your choice that identifies the agent.
            argv: The command to start if no pane has the key. A live agent that has the key is
                returned as it is, even if it was started with another command.
            resume: Have a new agent continue the conversation that this key last had on this
                socket, if that had a prompt. This also works after a reboot.
            kind: As in `start`.
            direct: As in `start`.
            name: A display name, as in `Tmux.ensure`.
            names: Where to write that name, as in `Tmux.ensure`.
            key_env: The environment variable that holds the key.
            **spawn_options: The keyword arguments of `Tmux.spawn`, such as `cwd` and `env`.

        Raises:
            InvalidInput: The pane that has the key runs another program.
            Error: As `start` and `Tmux.ensure` raise.

        Examples:
            >>> with pp.Agent.ensure(tmux, "builder", stand_in()) as builder:
            ...     pp.Agent.ensure(tmux, "builder", stand_in()).pin == builder.pin
            True
        """
        options = {"name": name, "names": names, "key_env": key_env, **spawn_options}
        return drive(cls._ensure(tmux, key, argv, resume, kind, direct, options))

    @classmethod
    def _ensure(
        cls,
        tmux: Tmux,
        key: str,
        argv: Sequence[Path],
        resume: bool,
        kind: str | None,
        direct: bool | None,
        options: Mapping[str, Any],
    ) -> Waiting[Self]:
        spec = attrs.evolve(start_spec(argv, kind, direct, options), key=key, resumes_key=resume)
        return cls._launch(tmux, Start(tmux, spec, options))

    @classmethod
    def _launch(cls, tmux: Tmux, start: Start) -> Waiting[Self]:
        self, status = cls.__new__(cls), None
        try:
            self._attach(tmux, (yield from work(start.pane)), start.spec.kind)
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
        """Kill the agent's pane and its processes, as `Tmux.kill` does.

        Args:
            grace: The most seconds between TERM and KILL.
            daemons: Also end the fully detached daemons that the agent has started.

        Examples:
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

    def status(self, timeout: float | None = None) -> AgentStatus:
        """Return what the agent is doing now.

        Args:
            timeout: The most seconds to wait for the agent's channel, after which the state is
                `unknown`. The default is the `timeout` of its `Tmux`.

        Examples:
            >>> agent.status().state
            'idle'
        """
        return drive(self._status(timeout))

    def _status(self, timeout: float | None) -> Waiting[AgentStatus]:
        seconds = self._timeout if timeout is None else timeout
        return self._backend.wait(calls.agent_status, self.pin, self._kind, seconds)

    def ask(self, text: str, id: str | None = None, timeout: float | None = None) -> Turn:
        """Give the agent a prompt once it is idle, and wait until that turn ends or needs a person.

        Args:
            text: The prompt. A leading `!` or `/` runs nothing: the model gets the text as it is.
            id: A name of your choice for the turn. The conversation gets a prompt with this id at
                most once, even after a crash or a resume. Asking again finishes the delivery, waits
                for the same turn, or returns its result.
            timeout: The most seconds to wait, or `None` for no limit.

        Returns:
            The turn. If its status is `needs_input`, pass its `request` to `reply`.

        Raises:
            Refused: The code is `not_ready`. The agent shows a dialog, or a person has typed a
                draft.
            InvalidInput: The text cannot reach the model as it is, or `id` was already sent with
                another text.
            WaitTimeout: The time ran out. The message says whether the prompt was sent.

        Examples:
            >>> agent.ask("answer All is well.", id="task-1").answer
            'All is well.'
        """
        return drive(self._ask(text, id, timeout))

    def _ask(self, text: str, id: str | None, timeout: float | None) -> Waiting[Turn]:
        deadline = Deadline(timeout)
        return (yield from self._follow((yield from self._begin(text, id, timeout)), deadline))

    def begin(self, text: str, id: str | None = None, timeout: float | None = 30.0) -> str:
        """Give the agent a prompt as `ask` does, but return as soon as the agent has it.

        Args:
            text: The prompt.
            id: A name of your choice for the turn, as in `ask`.
            timeout: The most seconds to wait, or `None` for no limit.

        Returns:
            The id of the turn, for `wait` and `progress`.

        Raises:
            Error: As `ask` raises.

        Examples:
            >>> agent.wait(agent.begin("answer Later.")).answer
            'Later.'
        """
        return drive(self._begin(text, id, timeout))

    def _begin(self, text: str, id: str | None, timeout: float | None) -> Waiting[str]:
        if id == "":
            raise InvalidInput("id is empty. Give None to have one made.")
        yield from self._backend.wait(
            calls.begin_turn, self.pin, text, id := id or new_id(), timeout
        )
        log.info("begin %s: a prompt of %d characters", self.pin.pane_id, len(text))
        return id

    def _follow(self, id: str | None, deadline: Deadline) -> Waiting[Turn]:
        update = yield from self._backend.wait(calls.follow_turn, self.pin, id, deadline.left())
        assert update.turn is not None
        return update.turn

    def wait(self, id: str | None = None, timeout: float | None = None) -> Turn:
        """Wait until a turn has ended or needs a person, and return it.

        Args:
            id: The id of the turn. The default is the latest turn.
            timeout: The most seconds to wait, or `None` for no limit.

        Raises:
            WaitTimeout: The turn is still running.

        Examples:
            >>> _ = agent.ask("fail No credit.")
            >>> agent.wait().status, agent.wait().error
            ('failed', 'No credit.')
        """
        return drive(self._wait(id, timeout))

    def _wait(self, id: str | None, timeout: float | None) -> Waiting[Turn]:
        return self._follow(id, Deadline(timeout))

    def progress(
        self, id: str | None = None, timeout: float | None = None, start: int = 0
    ) -> Iterator[Progress]:
        """Yield the steps of a turn as they happen, until it has ended or needs a person.

        Without a channel, text comes one whole message at a time.

        Args:
            id: The id of the turn. The default is the latest turn.
            timeout: The most seconds for all the steps together, or `None` for no limit.
            start: The number of steps to skip. Use it to go on from where you were before a reply.

        Raises:
            WaitTimeout: The turn is still running.

        Examples:
            >>> "".join(step.text or "" for step in agent.progress(agent.begin("answer It works.")))
            'It works.'
        """
        reader = ProgressReader(self, id, timeout, start)
        while not reader.is_over:
            yield from drive(reader.more())

    def reply(
        self,
        request: Request,
        allow: bool = True,
        timeout: float | None = None,
        *,
        choice: str | None = None,
        reason: str | None = None,
        answers: Sequence[Sequence[str]] | None = None,
    ) -> Turn:
        """Answer a request, and then wait until the turn ends or needs a person again.

        Args:
            request: The `request` of a turn or a status.
            allow: `True` allows a permission, this one time. `False` denies it, or dismisses a
                question or a dialog. A denial ends the turn, unless you give a `reason`.
            timeout: The most seconds to wait, or `None` for no limit.
            choice: One of `request.choices`, for a question or a dialog.
            reason: Why you deny a permission. The model is told, and the turn goes on.
            answers: A list of texts for each of `request.questions`. They need not be among the
                choices.

        Returns:
            The turn, as `ask` returns it. A dialog outside any turn gives a turn with no answer.

        Raises:
            Refused: A person has answered first, or the agent shows another request by now.
            WaitTimeout: The time ran out.

        Notes:
            A permission that names no `tool` can only be denied.

        Examples:
            >>> turn = agent.ask("ask make clean")
            >>> turn.request.command, agent.reply(turn.request).status
            ('make clean', 'done')
        """
        return drive(self._reply(request, allow, timeout, choice, reason, answers))

    def _reply(
        self,
        request: Request,
        allow: bool,
        timeout: float | None,
        choice: str | None,
        reason: str | None,
        answers: Sequence[Sequence[str]] | None,
    ) -> Waiting[Turn]:
        backend, pin, deadline = self._backend, self.pin, Deadline(timeout)
        texts = None if answers is None else [list(it) for it in answers]
        response = Response(allow, choice, reason, texts)
        id = yield from backend.wait(calls.answer_request, pin, request, response, timeout)
        log.info("reply %s: %s a %s", pin.pane_id, "answered" if allow else "denied", request.kind)
        if id is not None:
            return (yield from self._follow(id, deadline))
        status = yield from self._started(deadline)
        if status.request is not None:
            return Turn("", "needs_input", request=status.request)
        return Turn("", "ended" if status.state == "ended" else "done")

    def interrupt(self, timeout: float | None = 30.0) -> Turn | None:
        """Stop the running turn and its command, and wait until both have stopped.

        Anything that a person has typed into the agent stays there.

        Args:
            timeout: The most seconds to wait, or `None` for no limit.

        Returns:
            The turn, or `None` if the agent was idle.

        Raises:
            Refused: A person has queued a message.

        Examples:
            >>> agent.interrupt() is None
            True
        """
        return drive(self._interrupt(timeout))

    def _interrupt(self, timeout: float | None) -> Waiting[Turn | None]:
        deadline = Deadline(timeout)
        if (id := (yield from self._backend.wait(calls.stop_turn, self.pin, timeout))) is None:
            return None
        log.info("interrupt %s", self.pin.pane_id)
        return (yield from self._follow(id, deadline))

    def steer(self, text: str, timeout: float | None = 30.0) -> None:
        """Add a message to the turn that is running. This needs a channel.

        Args:
            text: The message.
            timeout: The most seconds to wait, or `None` for no limit.

        Raises:
            Refused: No turn is running, or the agent has no channel.
            OutcomeUnknown: The time ran out before a hook of Claude Code's could judge the text.

        Notes:
            Claude Code runs such a hook only after its current command has ended. If there may be
            one, this call waits for that.

        Examples:
            >>> id = agent.begin("stall")
            >>> agent.steer("answer I have changed course.")
            >>> agent.wait(id).answer
            'I have changed course.'
        """
        drive(self._steer(text, timeout))

    def _steer(self, text: str, timeout: float | None) -> Waiting[None]:
        yield from self._backend.wait(calls.steer_turn, self.pin, text, timeout)
        log.info("steer %s: %d characters", self.pin.pane_id, len(text))

    def compact(self, timeout: float | None = None) -> None:
        """Have an idle agent summarise its conversation, and wait for that. This needs a channel.

        Args:
            timeout: The most seconds to wait, or `None` for no limit.

        Raises:
            Refused: The agent has no channel, or cannot take the order now.

        Examples:
            >>> agent.compact()
        """
        drive(self._compact(timeout))

    def _compact(self, timeout: float | None) -> Waiting[None]:
        yield from self._backend.wait(calls.compact_conversation, self.pin, timeout)
        log.info("compact %s", self.pin.pane_id)

    def clear(self, timeout: float | None = 30.0) -> None:
        """Have an idle agent start a new conversation, and wait for that. This needs a channel.

        Args:
            timeout: The most seconds to wait, or `None` for no limit.

        Raises:
            Refused: The agent has no channel, or cannot take the order now.

        Examples:
            >>> before = agent.status().session_id
            >>> agent.clear()
            >>> agent.status().session_id == before
            False
        """
        drive(self._clear(timeout))

    def _clear(self, timeout: float | None) -> Waiting[None]:
        yield from self._backend.wait(calls.clear_conversation, self.pin, timeout)
        log.info("clear %s", self.pin.pane_id)
