"""The API for asyncio: `Tmux`, `Agent`, `Follower` and `Watcher`, with awaitable methods.

Each method takes the same arguments, returns the same values and raises the same errors as the
blocking method of the same name. A wait holds no thread, so thousands can run at once. Any other
call runs on a thread of its own.

Cancelling a task has these effects.

| Cancelled call | Effect |
|---|---|
| A wait, or a call on an `Agent` | The wait ends. A command or a turn that has begun goes on. |
| `Tmux.spawn`, `Agent.start` | No pane is left behind. |
| `submit`, `send`, `press` | Nothing more is typed. |
| `Watcher.sync` | No event is lost. |
| Any other action | It runs to its end. Treat it as `OutcomeUnknown`, and prove the pane. |
"""

from __future__ import annotations

import asyncio
import inspect
import subprocess
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from typing import TYPE_CHECKING, Any, Literal, NoReturn, ParamSpec, Self, TypeVar, Unpack

from paneproof._api.agent import Agent as BlockingAgent
from paneproof._api.agent import ProgressReader
from paneproof._api.arguments import Commands, Env, SpawnOptions, Witnesses
from paneproof._api.tmux import Tmux as BlockingTmux
from paneproof._backend.interface import Transport
from paneproof._backend.loop import drive, in_thread, until_cancelled
from paneproof._backend.snapshot import Snapshot
from paneproof._backend.waiting import Waiting
from paneproof._backend.waits import Pattern
from paneproof._stores.follower import Follower as BlockingFollower
from paneproof._stores.follower import Status
from paneproof._stores.ledger import Ledger
from paneproof._stores.names import Names
from paneproof._values.agent import AgentStatus, Progress, Request, Turn
from paneproof._values.checks import checked, unchecked
from paneproof._values.event import Event
from paneproof._values.outcome import Outcome, Process, Report
from paneproof._values.output import Completed, Found, Reading, Receipt
from paneproof._values.pin import Pane, Path, Pin, PinLike
from paneproof._values.proof import Gone, Proof
from paneproof._values.terminal import Move, Terminal
from paneproof._watch.watcher import Watcher as BlockingWatcher
from paneproof._watch.watcher import pins_as_tuple

__all__ = ["Agent", "Follower", "Tmux", "Watcher"]

_P = ParamSpec("_P")
_T = TypeVar("_T")


async def _on_loop(wait: Callable[_P, Waiting[_T]], /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Carry out a wait on the running loop."""

    # The wait is made only once the loop drives it, so that its sleeper wakes that loop.
    def waiting() -> Waiting[_T]:
        return (yield from wait(*args, **kwargs))

    return await drive(waiting())


def _callable_from_thread(authorize: Callable[[Pane], object]) -> Callable[[Pane], object]:
    """Let a worker thread call `authorize`, async or not. Refuses once the caller is cancelled."""
    loop, caller = asyncio.get_running_loop(), asyncio.current_task()
    cancellations = caller.cancelling() if caller else 0

    async def ask(pane: Pane) -> object:
        answer = authorize(pane)
        if inspect.isawaitable(answer):
            answer = await answer
        return False if caller and caller.cancelling() > cancellations else answer

    return lambda pane: asyncio.run_coroutine_threadsafe(ask(pane), loop).result()


class _AsyncOnly:
    """Explains a `with` that lacks its `async`. Type checkers must still see it as a mistake."""

    if not TYPE_CHECKING:

        def __enter__(self) -> NoReturn:
            raise TypeError(f"Use 'async with' for an aio.{type(self).__name__}, not 'with'.")

        __exit__ = None


@checked
class Tmux(_AsyncOnly):
    """A client of one tmux server, for asyncio. Use it with `async with` if you give `via`.

    See [`paneproof.Tmux`][paneproof.Tmux] for the arguments, and for the errors of every action.
    """

    def __init__(
        self,
        socket_path: Path | None = None,
        *,
        socket_name: str | None = None,
        timeout: float = 5.0,
        transport: Transport = "auto",
        binary: Path = "tmux",
        config_file: Path | None = None,
        via: Sequence[Path] | None = None,
        remote_command: Path | Sequence[Path] = "paneproof",
    ) -> None:
        self.blocking = BlockingTmux(
            socket_path,
            socket_name=socket_name,
            timeout=timeout,
            transport=transport,
            binary=binary,
            config_file=config_file,
            via=via,
            remote_command=remote_command,
        )
        """The blocking client underneath, for calls such as `Ledger.replay` that take one."""

    @property
    def socket_path(self) -> str:
        """The absolute path of the server's socket. With `via`, it is a path on the remote host."""
        return self.blocking.socket_path

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the link that `via` opened, if any. A later call opens a new one.

        See [`paneproof.Tmux.close`][paneproof.Tmux.close].
        """
        await in_thread(
            self.blocking.close,
        )

    async def pin(self, pane: PinLike, pid: int | None = None, owner: str | None = None) -> Pin:
        """Return a full pin for the process that is in a pane now.

        See [`paneproof.Tmux.pin`][paneproof.Tmux.pin].
        """
        return await in_thread(self.blocking.pin, pane, pid, owner)

    @unchecked
    async def prove(self, pin: PinLike) -> Proof:
        """Ask tmux what is true of `pin` now.

        See [`paneproof.Tmux.prove`][paneproof.Tmux.prove].
        """
        return await in_thread(self.blocking.prove, pin)

    async def require_live(self, pin: PinLike, pid: int | None = None) -> Pane:
        """Return the pane of `pin`, and raise unless it is live.

        See [`paneproof.Tmux.require_live`][paneproof.Tmux.require_live].
        """
        return await in_thread(self.blocking.require_live, pin, pid)

    async def snapshot(
        self, fields: Mapping[str, str] | None = None, no_server_ok: bool = False
    ) -> Snapshot:
        """List every pane of the server, in one request.

        See [`paneproof.Tmux.snapshot`][paneproof.Tmux.snapshot].
        """
        return await in_thread(self.blocking.snapshot, fields, no_server_ok)

    async def find(
        self,
        session: str | None = None,
        window: str | None = None,
        owner: str | None = None,
        no_server_ok: bool = False,
        fields: Mapping[str, str] | None = None,
        key: str | None = None,
    ) -> tuple[Pane, ...]:
        """Return the panes that match all the given filters exactly, including dead panes.

        See [`paneproof.Tmux.find`][paneproof.Tmux.find].
        """
        return await in_thread(
            self.blocking.find, session, window, owner, no_server_ok, fields, key
        )

    async def attach_argv(self, pin: PinLike) -> list[str]:
        """Return the command that shows a live or dead pane in a terminal outside tmux.

        See [`paneproof.Tmux.attach_argv`][paneproof.Tmux.attach_argv].
        """
        return await in_thread(self.blocking.attach_argv, pin)

    def watch(
        self,
        refresh: float = 0.25,
        fields: Mapping[str, str] | None = None,
        output: bool = False,
        agents: bool = False,
    ) -> Watcher:
        """Return a `Watcher`, which reports changes to this server's panes.

        See [`paneproof.Tmux.watch`][paneproof.Tmux.watch]. This method is not awaited. Use its
        result with `async with` and `async for`.
        """
        return Watcher(self.blocking.watch(refresh, fields, output, agents))

    async def kill(
        self,
        pin: PinLike,
        *,
        pid: int | None = None,
        authorize: Callable[[Pane], object] | None = None,
        reap: bool = True,
        grace: float = 2.0,
        daemons: bool = False,
        allow_self: bool = False,
        witnesses: Witnesses = (),
    ) -> Outcome:
        """Kill a pane and its processes, if it still runs the pinned process.

        See [`paneproof.Tmux.kill`][paneproof.Tmux.kill]. Here `authorize` may be async, and it runs
        on the event loop. If the task is cancelled before `authorize` has answered, nothing is
        killed.
        """
        authorize = None if authorize is None else _callable_from_thread(authorize)
        return await in_thread(
            self.blocking.kill,
            pin,
            pid=pid,
            authorize=authorize,
            reap=reap,
            grace=grace,
            daemons=daemons,
            allow_self=allow_self,
            witnesses=witnesses,
        )

    async def processes(self, pin: PinLike) -> tuple[Process, ...]:
        """Return the processes that a kill of this live or dead pane would find.

        See [`paneproof.Tmux.processes`][paneproof.Tmux.processes].
        """
        return await in_thread(self.blocking.processes, pin)

    async def teardown(
        self,
        pins: Iterable[PinLike],
        *,
        ledger: Ledger | Path | None = None,
        reap: bool = True,
        grace: float = 2.0,
        daemons: bool = False,
        witnesses: Witnesses = (),
    ) -> Report:
        """Kill many panes at once, as `kill` does. They all share one grace period.

        See [`paneproof.Tmux.teardown`][paneproof.Tmux.teardown].
        """
        return await in_thread(
            self.blocking.teardown,
            pins,
            ledger=ledger,
            reap=reap,
            grace=grace,
            daemons=daemons,
            witnesses=witnesses,
        )

    async def spawn(
        self,
        argv: Sequence[Path] | None = None,
        *,
        owner: str | None = None,
        env: Env | None = None,
        cwd: Path | None = None,
        remain_on_exit: bool = False,
        history_limit: int | None = None,
        ledger: Ledger | Path | None = None,
        session: str | None = None,
        new_session: bool | None = None,
        window_name: str | None = None,
        size: tuple[int, int] | None = None,
        split: PinLike | None = None,
        direction: Literal["below", "above", "left", "right"] = "below",
        length: int | str | None = None,
        witnesses: Witnesses = (),
        clear_env: bool = False,
        log: Path | None = None,
        full: bool = False,
    ) -> Pin:
        """Start a program in a new pane, and return its pin once the program has started.

        See [`paneproof.Tmux.spawn`][paneproof.Tmux.spawn]. If the task is cancelled, the new pane
        is killed, since nobody would have its pin.
        """
        spawned: Future[Pin] = Future()

        def discard(pin: Pin) -> None:
            self.blocking.teardown([pin], ledger=ledger, grace=0)

        def spawn() -> None:
            pin = self.blocking.spawn(
                argv,
                owner=owner,
                env=env,
                cwd=cwd,
                remain_on_exit=remain_on_exit,
                history_limit=history_limit,
                ledger=ledger,
                session=session,
                new_session=new_session,
                window_name=window_name,
                size=size,
                split=split,
                direction=direction,
                length=length,
                witnesses=witnesses,
                clear_env=clear_env,
                log=log,
                full=full,
            )
            try:
                spawned.set_result(pin)
            except InvalidStateError:
                discard(pin)

        try:
            await in_thread(spawn)
        except asyncio.CancelledError:
            if not spawned.cancel():
                # Not a task, which a loop that is shutting down would cancel before it had begun.
                threading.Thread(target=discard, args=[spawned.result()], daemon=False).start()
            raise
        return spawned.result()

    async def respawn(
        self,
        pin: PinLike,
        argv: Sequence[Path] | None,
        *,
        env: Env | None = None,
        cwd: Path | None = None,
        ledger: Ledger | Path | None = None,
        clear_env: bool = False,
        log: Path | None = None,
        reap: bool | None = None,
        grace: float = 2.0,
        witnesses: Witnesses = (),
    ) -> Pin:
        """Replace the process of a live or dead pane, and return the pin of the new one.

        See [`paneproof.Tmux.respawn`][paneproof.Tmux.respawn].
        """
        return await in_thread(
            self.blocking.respawn,
            pin,
            argv,
            env=env,
            cwd=cwd,
            ledger=ledger,
            clear_env=clear_env,
            log=log,
            reap=reap,
            grace=grace,
            witnesses=witnesses,
        )

    async def ensure(
        self,
        /,
        key: str,
        argv: Sequence[Path] | None,
        *,
        name: str | None = None,
        names: Names | Path | None = None,
        key_env: str = "PANEPROOF_KEY",
        **spawn_options: Unpack[SpawnOptions],
    ) -> Pin:
        """Return the pin of the live pane that has `key`, or spawn a pane with that key.

        See [`paneproof.Tmux.ensure`][paneproof.Tmux.ensure].
        """
        return await in_thread(
            self.blocking.ensure,
            key,
            argv,
            name=name,
            names=names,
            key_env=key_env,
            **spawn_options,
        )

    async def claim(
        self,
        pin: PinLike,
        owner: str | None,
        ledger: Ledger | Path | None = None,
        *,
        witnesses: Witnesses = (),
    ) -> Pin:
        """Give a pane's process a new owner, if it still has the owner that `pin` names.

        See [`paneproof.Tmux.claim`][paneproof.Tmux.claim].
        """
        return await in_thread(self.blocking.claim, pin, owner, ledger, witnesses=witnesses)

    async def submit(
        self,
        pin: PinLike,
        text: str,
        *,
        ready: Pattern | None = None,
        timeout: float | None = 30.0,
        expect_command: Commands = None,
        follower: Follower | BlockingFollower | Path | None = None,
        witnesses: Witnesses = (),
    ) -> Receipt:
        """Give a prompt to a program that has a line editor, such as a REPL, a shell or an agent.

        See [`paneproof.Tmux.submit`][paneproof.Tmux.submit].
        """
        follower = follower.blocking if isinstance(follower, Follower) else follower
        return await until_cancelled(
            self.blocking.submit,
            pin,
            text,
            ready=ready,
            timeout=timeout,
            expect_command=expect_command,
            follower=follower,
            witnesses=witnesses,
        )

    async def run(
        self, pin: PinLike, command: str, timeout: float | None = None, *, witnesses: Witnesses = ()
    ) -> Completed:
        """Run a command in a pane's shell, and return its output and exit status.

        See [`paneproof.Tmux.run`][paneproof.Tmux.run].
        """
        return await _on_loop(self.blocking._run, pin, command, timeout, witnesses)

    async def wait_command(self, pin: PinLike, timeout: float | None = None) -> Completed:
        """Wait for the latest `run` in a pane, whoever started it, and return its result.

        See [`paneproof.Tmux.wait_command`][paneproof.Tmux.wait_command].
        """
        return await _on_loop(self.blocking._wait_command, pin, timeout)

    async def send(
        self,
        pin: PinLike,
        text: str,
        *,
        enter: bool = False,
        enter_delay: float = 0.2,
        bracketed: bool | Literal["always"] = True,
        controls: Literal["refuse", "strip"] = "refuse",
        expect_command: Commands = None,
        witnesses: Witnesses = (),
    ) -> None:
        """Paste text into one pane, without looking at its screen.

        See [`paneproof.Tmux.send`][paneproof.Tmux.send].
        """
        await until_cancelled(
            self.blocking.send,
            pin,
            text,
            enter=enter,
            enter_delay=enter_delay,
            bracketed=bracketed,
            controls=controls,
            expect_command=expect_command,
            witnesses=witnesses,
        )

    async def press(
        self,
        pin: PinLike,
        *keys: str,
        gap: float = 0.0,
        expect_command: Commands = None,
        witnesses: Witnesses = (),
    ) -> None:
        """Press keys in one pane, without looking at its screen.

        See [`paneproof.Tmux.press`][paneproof.Tmux.press].
        """
        await until_cancelled(
            self.blocking.press,
            pin,
            *keys,
            gap=gap,
            expect_command=expect_command,
            witnesses=witnesses,
        )

    async def capture(
        self,
        pin: PinLike,
        *,
        history: int | None = 0,
        join: bool = False,
        escapes: bool = False,
        witnesses: Witnesses = (),
    ) -> str:
        """Return the text on the screen of a live or dead pane.

        See [`paneproof.Tmux.capture`][paneproof.Tmux.capture].
        """
        return await in_thread(
            self.blocking.capture,
            pin,
            history=history,
            join=join,
            escapes=escapes,
            witnesses=witnesses,
        )

    async def read(self, pin: PinLike, since: str | None = None) -> Reading:
        """Return the lines that a live or dead pane has finished printing.

        See [`paneproof.Tmux.read`][paneproof.Tmux.read].
        """
        return await in_thread(self.blocking.read, pin, since)

    async def read_many(
        self, pins: Iterable[PinLike], since: Sequence[str | None] | None = None
    ) -> tuple[Reading | None, ...]:
        """Read many panes as `read` does, at far less cost to tmux than a call for each.

        See [`paneproof.Tmux.read_many`][paneproof.Tmux.read_many].
        """
        return await in_thread(self.blocking.read_many, pins, since)

    async def wait_for(
        self,
        pin: PinLike,
        *patterns: Pattern,
        since: str | None = None,
        quiet: float = 0.0,
        timeout: float | None = 30.0,
    ) -> Found:
        """Wait until a pane shows one of the patterns, and return the match.

        See [`paneproof.Tmux.wait_for`][paneproof.Tmux.wait_for].
        """
        return await _on_loop(self.blocking._wait_for, pin, patterns, since, quiet, timeout)

    async def wait_idle(
        self, pin: PinLike, quiet: float = 0.5, timeout: float | None = 30.0
    ) -> str:
        """Wait until a pane's screen has stopped changing, and return its text.

        See [`paneproof.Tmux.wait_idle`][paneproof.Tmux.wait_idle].
        """
        return await _on_loop(self.blocking._wait_idle, pin, quiet, timeout)

    async def wait_exit(self, pin: PinLike, timeout: float | None = None) -> Gone:
        """Wait until the pinned process has ended.

        See [`paneproof.Tmux.wait_exit`][paneproof.Tmux.wait_exit].
        """
        return await _on_loop(self.blocking._wait_exit, pin, timeout)

    async def command(self, pin: PinLike, *words: str, witnesses: Witnesses = ()) -> str:
        """Run one tmux command with a pane as its target, and return what it printed.

        See [`paneproof.Tmux.command`][paneproof.Tmux.command].
        """
        return await in_thread(self.blocking.command, pin, *words, witnesses=witnesses)

    async def unguarded(
        self, *words: str, input: str | None = None, timeout: float | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Run any tmux command, without checking a pin and usually without forking.

        See [`paneproof.Tmux.unguarded`][paneproof.Tmux.unguarded].
        """
        return await in_thread(self.blocking.unguarded, *words, input=input, timeout=timeout)


@checked
class Agent(_AsyncOnly):
    """Claude Code or Codex in a pane, for asyncio. Leaving an `async with` block kills it.

    See [`paneproof.Agent`][paneproof.Agent]. The constructor blocks while it asks for the agent's
    status. `start` and `ensure` never block the event loop.
    """

    def __init__(self, tmux: Tmux, pin: PinLike) -> None:
        self.blocking = BlockingAgent(tmux.blocking, pin)
        """The blocking agent underneath."""

    @classmethod
    def _wrapping(cls, blocking: BlockingAgent) -> Self:
        self = cls.__new__(cls)
        self.blocking = blocking
        return self

    @property
    def pin(self) -> Pin:
        """The pin of the agent's pane. You can pass the `Agent` itself wherever a pin is taken."""
        return self.blocking.pin

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.kill()

    @classmethod
    async def start(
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

        See [`paneproof.Agent.start`][paneproof.Agent.start].
        """
        agent = await _on_loop(
            BlockingAgent._start, tmux.blocking, argv, resume, kind, direct, spawn_options
        )
        return cls._wrapping(agent)

    @classmethod
    async def ensure(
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

        See [`paneproof.Agent.ensure`][paneproof.Agent.ensure].
        """
        options = {"name": name, "names": names, "key_env": key_env, **spawn_options}
        agent = await _on_loop(
            BlockingAgent._ensure, tmux.blocking, key, argv, resume, kind, direct, options
        )
        return cls._wrapping(agent)

    async def kill(self, *, grace: float = 2.0, daemons: bool = False) -> Outcome:
        """Kill the agent's pane and its processes, as `Tmux.kill` does.

        See [`paneproof.Agent.kill`][paneproof.Agent.kill].
        """
        return await in_thread(self.blocking.kill, grace=grace, daemons=daemons)

    async def status(self, timeout: float | None = None) -> AgentStatus:
        """Return what the agent is doing now.

        See [`paneproof.Agent.status`][paneproof.Agent.status].
        """
        return await _on_loop(self.blocking._status, timeout)

    async def ask(self, text: str, id: str | None = None, timeout: float | None = None) -> Turn:
        """Give the agent a prompt once it is idle, and wait until that turn ends or needs a person.

        See [`paneproof.Agent.ask`][paneproof.Agent.ask].
        """
        return await _on_loop(self.blocking._ask, text, id, timeout)

    async def begin(self, text: str, id: str | None = None, timeout: float | None = 30.0) -> str:
        """Give the agent a prompt as `ask` does, but return as soon as the agent has it.

        See [`paneproof.Agent.begin`][paneproof.Agent.begin].
        """
        return await _on_loop(self.blocking._begin, text, id, timeout)

    async def wait(self, id: str | None = None, timeout: float | None = None) -> Turn:
        """Wait until a turn has ended or needs a person, and return it.

        See [`paneproof.Agent.wait`][paneproof.Agent.wait].
        """
        return await _on_loop(self.blocking._wait, id, timeout)

    async def progress(
        self, id: str | None = None, timeout: float | None = None, start: int = 0
    ) -> AsyncIterator[Progress]:
        """Yield the steps of a turn as they happen, until it has ended or needs a person.

        See [`paneproof.Agent.progress`][paneproof.Agent.progress]. Use it with `async for`.
        """
        reader = ProgressReader(self.blocking, id, timeout, start)
        while not reader.is_over:
            for step in await _on_loop(reader.more):
                yield step

    async def reply(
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

        See [`paneproof.Agent.reply`][paneproof.Agent.reply].
        """
        return await _on_loop(
            self.blocking._reply, request, allow, timeout, choice, reason, answers
        )

    async def interrupt(self, timeout: float | None = 30.0) -> Turn | None:
        """Stop the running turn and its command, and wait until both have stopped.

        See [`paneproof.Agent.interrupt`][paneproof.Agent.interrupt].
        """
        return await _on_loop(self.blocking._interrupt, timeout)

    async def steer(self, text: str, timeout: float | None = 30.0) -> None:
        """Add a message to the turn that is running. This needs a channel.

        See [`paneproof.Agent.steer`][paneproof.Agent.steer].
        """
        await _on_loop(self.blocking._steer, text, timeout)

    async def compact(self, timeout: float | None = None) -> None:
        """Have an idle agent summarise its conversation, and wait for that. This needs a channel.

        See [`paneproof.Agent.compact`][paneproof.Agent.compact].
        """
        await _on_loop(self.blocking._compact, timeout)

    async def clear(self, timeout: float | None = 30.0) -> None:
        """Have an idle agent start a new conversation, and wait for that. This needs a channel.

        See [`paneproof.Agent.clear`][paneproof.Agent.clear].
        """
        await _on_loop(self.blocking._clear, timeout)


@checked
class Follower:
    """A store of statuses that follow their terminals from one key to another, for asyncio.

    See [`paneproof.Follower`][paneproof.Follower]. The constructor blocks while it opens the file.
    """

    def __init__(self, path: Path) -> None:
        self.blocking = BlockingFollower(path)
        """The blocking store underneath."""

    @unchecked
    async def sync(self, terminals: Iterable[Terminal]) -> tuple[Move, ...]:
        """Update the aliases from the current list of terminals, all in one step.

        See [`paneproof.Follower.sync`][paneproof.Follower.sync].
        """
        return await in_thread(self.blocking.sync, terminals)

    async def post(
        self,
        key: str,
        data: Any,
        *,
        origin: Literal["hook", "osc"] = "hook",
        at: float | None = None,
        timeout: float | None = None,
    ) -> None:
        """Store a status under `key`. It replaces the previous one of the same origin.

        See [`paneproof.Follower.post`][paneproof.Follower.post].
        """
        await in_thread(self.blocking.post, key, data, origin=origin, at=at, timeout=timeout)

    async def status(self, key: str) -> Status | None:
        """Return the status that shows under `key` now, or `None` if there is none.

        See [`paneproof.Follower.status`][paneproof.Follower.status].
        """
        return await in_thread(self.blocking.status, key)

    async def wait(
        self,
        key: str,
        until: Callable[[Status], object] = lambda status: True,
        timeout: float | None = 30.0,
        *,
        state: str | Sequence[str] | None = None,
        since: float | None = None,
        pin: PinLike | None = None,
        through: Tmux | BlockingTmux | None = None,
    ) -> Status:
        """Wait until a matching status shows under `key`, and return it.

        See [`paneproof.Follower.wait`][paneproof.Follower.wait]. `until` must be a plain function,
        and is called on another thread.
        """
        through = through.blocking if isinstance(through, Tmux) else through
        return await _on_loop(self.blocking._wait, key, until, timeout, state, since, pin, through)

    async def clear(self, key: str) -> None:
        """Delete every status that shows under `key`. Aliases stay as they are.

        See [`paneproof.Follower.clear`][paneproof.Follower.clear].
        """
        await in_thread(self.blocking.clear, key)

    async def resolve(self, key: str) -> str:
        """Return the key under which posts to `key` show: its alias's target, or else `key` itself.

        See [`paneproof.Follower.resolve`][paneproof.Follower.resolve].
        """
        return await in_thread(self.blocking.resolve, key)

    async def transfer(self, terminal: str, key: str) -> Move | None:
        """Move a terminal's status to `key` now, before `sync` is told of the move.

        See [`paneproof.Follower.transfer`][paneproof.Follower.transfer].
        """
        return await in_thread(self.blocking.transfer, terminal, key)

    async def explain(self, terminal: str) -> str:
        """Return a sentence that says why a terminal did or did not move at the last `sync`.

        See [`paneproof.Follower.explain`][paneproof.Follower.explain].
        """
        return await in_thread(self.blocking.explain, terminal)


class Watcher(_AsyncOnly):
    """A watcher of one server, for use by one task. `Tmux.watch` makes it.

    `async for` yields each event until the watcher is closed, and leaving an `async with` block
    closes it. See [`paneproof.Watcher`][paneproof.Watcher].
    """

    def __init__(self, blocking: BlockingWatcher) -> None:
        self._blocking = blocking
        self._wake: Callable[[], None] | None = None
        self._is_closed = False

    async def sync(self, fresh: bool = False, *, block: bool = True) -> tuple[Event, ...]:
        """Return the events since the last sync. An outage is an event, and is never raised.

        A sync that has nothing to ask tmux stays on the event loop's thread.

        Args:
            fresh: List the panes now, even if no listing is due.
            block: With `False`, return only the events that are ready, and leave the listing to a
                thread of the watcher's. The first sync awaits tmux's answer in either case, so
                that `snapshot` has panes to give.
        """
        watcher = self._blocking
        if not block and watcher._has_synced:
            return watcher.sync(fresh, block=False)
        if (
            watcher._has_synced
            and not (fresh or watcher._events or watcher._is_due())
            and watcher._is_settled()
        ):
            return ()
        # The events stay in the watcher's queue if this task is cancelled.
        await in_thread(watcher._gather, fresh, True)
        events = (*watcher._events,)
        del watcher._events[:]
        return events

    async def prove(self, pin: PinLike) -> Proof:
        """Return what `Tmux.prove` would now, without asking tmux if nothing has changed.

        See [`paneproof.Watcher.prove`][paneproof.Watcher.prove].
        """
        return (await self.prove_many([pin]))[0]

    async def prove_many(self, pins: Iterable[PinLike]) -> tuple[Proof, ...]:
        """Return what `prove` would for each pin, in order, with at most one request to tmux.

        See [`paneproof.Watcher.prove_many`][paneproof.Watcher.prove_many].
        """
        given = pins_as_tuple(pins)
        if (proofs := self._blocking._kept_proofs(given)) is not None:
            return proofs
        return await in_thread(self._blocking.prove_many, given)

    @property
    def snapshot(self) -> Snapshot:
        """The panes as last known. Reading this never waits for tmux.

        Raises:
            ProofUnavailable: No sync has had an answer from tmux yet.
        """
        watcher = self._blocking
        return watcher.snapshot if watcher._has_synced else watcher._servers[0].snapshot()

    def fileno(self) -> int:
        """Return a descriptor that is readable when a sync is due. Do not read or close it."""
        return self._blocking.fileno()

    @checked
    async def wait(self, timeout: float | None = None) -> bool:
        """Wait until a sync is due, and return `False` if `timeout` seconds pass first."""
        if self._blocking.wait(0):
            await asyncio.sleep(0)
            return True
        loop, descriptor = asyncio.get_running_loop(), self.fileno()
        due = loop.create_future()

        def wake() -> None:
            if not due.done():
                loop.remove_reader(descriptor)
                due.set_result(None)

        loop.add_reader(descriptor, wake)
        self._wake = wake
        try:
            return bool((await asyncio.wait([due], timeout=timeout))[0])
        finally:
            wake()

    async def close(self) -> None:
        """Release the watcher's descriptors and threads, and end any `async for` over it."""
        self._is_closed = True
        if self._wake is not None:
            self._wake()
        await in_thread(self._blocking.close)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        events = self._blocking._events
        while not events and not self._is_closed:
            await self.wait()
            if not self._is_closed:
                self._blocking._gather(fresh=False, block=False)
        if self._is_closed:
            raise StopAsyncIteration
        return events.pop(0)

    if not TYPE_CHECKING:

        def __iter__(self) -> NoReturn:
            raise TypeError("Use 'async for' with an aio.Watcher, not 'for'.")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
