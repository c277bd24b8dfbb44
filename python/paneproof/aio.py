"""The same API for asyncio. Each call but a wait runs the blocking one on a thread.

A cancelled `submit`, `send` or `press` types nothing more. Any other action that has started runs
to its end or its deadline, so treat it as `OutcomeUnknown` and prove the pane. Give `spawn` a
ledger, so that a pane whose pin was never returned is still cleaned up. Cancelling a sync loses no
event.
"""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Generator,
    Iterable,
    Mapping,
    Sequence,
)
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from paneproof._api.agent import Agent as _Agent
from paneproof._api.agent import Listener as _Listener
from paneproof._api.tmux import Tmux as _Tmux
from paneproof._backend import loop as _loop
from paneproof._backend.snapshot import Snapshot
from paneproof._stores.follower import Follower as _Follower
from paneproof._values.agent import Progress
from paneproof._values.event import Event
from paneproof._values.pin import Path, Pin, PinLike
from paneproof._values.proof import Proof
from paneproof._watch.watcher import Watcher as _Watcher
from paneproof._watch.watcher import several

__all__ = ["Agent", "Follower", "Tmux", "Watcher"]

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _awaitable(
    method: Callable[Concatenate[Any, _P], _T],
    run: Callable[..., Awaitable[Any]] = _loop.in_thread,
) -> Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]]:
    wait: Any = getattr(method, "__wrapped__", None)

    @functools.wraps(method)
    async def call(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        given: dict[str, Any] = {
            name: it.blocking if isinstance(it, Tmux | Follower) else it
            for name, it in kwargs.items()
        }
        if callable(authorize := given.get("authorize")):
            given["authorize"] = _on_the_loop(authorize)

        def waiting() -> Generator[Any, Any, Any]:
            """Made only once the loop drives it, so that its sleeper wakes that loop."""
            return (yield from wait(self.blocking, *args, **given))

        result: _T = await (
            _loop.drive(waiting()) if wait else run(method, self.blocking, *args, **given)
        )
        return result

    return call


def _on_the_loop(callback: Callable[[Any], object]) -> Callable[[Any], object]:
    """Let a worker thread call `callback`, async or not. Refuses once the caller is cancelled."""
    loop, caller = asyncio.get_running_loop(), asyncio.current_task()
    cancellations = caller.cancelling() if caller else 0

    async def ask(pane: Any) -> object:
        answer = callback(pane)
        if inspect.isawaitable(answer):
            answer = await answer
        return False if caller and caller.cancelling() > cancellations else answer

    return lambda pane: asyncio.run_coroutine_threadsafe(ask(pane), loop).result()


class Tmux:
    """`paneproof.Tmux`, with the same arguments and awaitable methods. `authorize` may be async."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.blocking = _Tmux(*args, **kwargs)
        """The blocking client underneath."""

    @property
    def socket_path(self) -> str:
        """The absolute path of the server's socket."""
        return self.blocking.socket_path

    pin = _awaitable(_Tmux.pin)
    prove = _awaitable(_Tmux.prove)
    require_live = _awaitable(_Tmux.require_live)
    snapshot = _awaitable(_Tmux.snapshot)
    find = _awaitable(_Tmux.find)
    kill = _awaitable(_Tmux.kill)
    processes = _awaitable(_Tmux.processes)
    teardown = _awaitable(_Tmux.teardown)
    spawn = _awaitable(_Tmux.spawn)
    respawn = _awaitable(_Tmux.respawn)
    ensure = _awaitable(_Tmux.ensure)
    claim = _awaitable(_Tmux.claim)
    attach_argv = _awaitable(_Tmux.attach_argv)
    submit = _awaitable(_Tmux.submit, _loop.until_cancelled)
    run = _awaitable(_Tmux.run)
    wait_command = _awaitable(_Tmux.wait_command)
    send = _awaitable(_Tmux.send, _loop.until_cancelled)
    press = _awaitable(_Tmux.press, _loop.until_cancelled)
    capture = _awaitable(_Tmux.capture)
    read = _awaitable(_Tmux.read)
    read_many = _awaitable(_Tmux.read_many)
    command = _awaitable(_Tmux.command)
    unguarded = _awaitable(_Tmux.unguarded)
    wait_for = _awaitable(_Tmux.wait_for)
    wait_idle = _awaitable(_Tmux.wait_idle)
    wait_exit = _awaitable(_Tmux.wait_exit)
    close = _awaitable(_Tmux.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def watch(
        self,
        refresh: float = 0.25,
        fields: Mapping[str, str] | None = None,
        output: bool = False,
        agents: bool = False,
    ) -> Watcher:
        """A watcher for `async with` and `async for`."""
        return Watcher(self.blocking.watch(refresh, fields, output, agents))


class Agent:
    """`paneproof.Agent`, with awaitable methods. Making one asks tmux once, and blocks for that."""

    def __init__(self, tmux: Tmux, pin: PinLike) -> None:
        self.blocking = _Agent(tmux.blocking, pin)
        """The blocking agent underneath."""

    @classmethod
    async def start(
        cls,
        tmux: Tmux,
        argv: Sequence[Path],
        resume: str | None = None,
        *,
        kind: str | None = None,
        direct: bool | None = None,
        **spawn_options: Any,
    ) -> Self:
        """As `paneproof.Agent.start`."""
        options = spawn_options | {"kind": kind, "direct": direct}
        return await cls._made_by(_Agent.start, tmux.blocking, argv, resume, **options)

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
        **options: Any,
    ) -> Self:
        """As `paneproof.Agent.ensure`."""
        options |= {"kind": kind, "direct": direct}
        return await cls._made_by(_Agent.ensure, tmux.blocking, key, argv, resume, **options)

    @classmethod
    async def _made_by(cls, method: Any, /, *arguments: object, **options: object) -> Self:
        self = cls.__new__(cls)
        self.blocking = await _loop.drive(method.__wrapped__(_Agent, *arguments, **options))
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.kill()

    @property
    def pin(self) -> Pin:
        """The occupant of its pane."""
        return self.blocking.pin

    status = _awaitable(_Agent.status)
    ask = _awaitable(_Agent.ask)
    wait = _awaitable(_Agent.wait)
    reply = _awaitable(_Agent.reply)
    interrupt = _awaitable(_Agent.interrupt)
    begin = _awaitable(_Agent.begin)
    steer = _awaitable(_Agent.steer)
    compact = _awaitable(_Agent.compact)
    clear = _awaitable(_Agent.clear)
    kill = _awaitable(_Agent.kill)

    async def progress(
        self, id: str | None = None, timeout: float | None = None, start: int = 0
    ) -> AsyncIterator[Progress]:
        """As `paneproof.Agent.progress`, for `async for`."""
        listener = _Listener(self.blocking, id, timeout, start)
        while not listener.is_over:
            for step in await _loop.drive(listener.more()):
                yield step


class Follower:
    """`paneproof.Follower`, with awaitable methods."""

    def __init__(self, path: Path) -> None:
        self.blocking = _Follower(path)
        """The blocking store underneath."""

    sync = _awaitable(_Follower.sync)
    post = _awaitable(_Follower.post)
    status = _awaitable(_Follower.status)
    wait = _awaitable(_Follower.wait)
    clear = _awaitable(_Follower.clear)
    resolve = _awaitable(_Follower.resolve)
    transfer = _awaitable(_Follower.transfer)
    explain = _awaitable(_Follower.explain)


class Watcher:
    """`paneproof.Watcher` for one task. `async for` yields each event, until it is closed."""

    def __init__(self, blocking: _Watcher) -> None:
        self._blocking = blocking
        self._wake: Callable[[], None] | None = None
        self._is_closed = False

    async def sync(self, fresh: bool = False, *, block: bool = True) -> tuple[Event, ...]:
        """Return what has happened since the last sync.

        With `block=False` it does not wait for tmux, as in `paneproof.Watcher.sync`. Such a sync,
        like one that has nothing to ask, stays on the loop's thread.
        """
        watcher = self._blocking
        if block and (fresh or watcher._events or watcher._is_due() or not watcher._is_settled()):
            # The events stay in the watcher's queue if this task is cancelled.
            await _loop.in_thread(watcher._gather, fresh, block)
            events = (*watcher._events,)
            del watcher._events[:]
            return events
        return () if block else watcher.sync(fresh, block=False)

    async def prove(self, pin: PinLike) -> Proof:
        """Return what `Tmux.prove` would now. A kept proof stays on the loop's thread."""
        return (await self.prove_many([pin]))[0]

    async def prove_many(self, pins: Iterable[PinLike]) -> tuple[Proof, ...]:
        """Return what `prove` would for each pin, in their order."""
        given = several(pins)
        if (proofs := self._blocking._kept_proofs(given)) is not None:
            return proofs
        return await _loop.in_thread(self._blocking.prove_many, given)

    @property
    def snapshot(self) -> Snapshot:
        """The panes as last known. Raises `ProofUnavailable` until a sync has succeeded."""
        return self._blocking.snapshot

    def fileno(self) -> int:
        """A descriptor that is readable when a sync is due."""
        return self._blocking.fileno()

    async def wait(self, timeout: float | None = None) -> bool:
        """Wait until a sync is due. False if `timeout` seconds pass first."""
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
        """Release the descriptors, and end any `async for`."""
        self._is_closed = True
        if self._wake is not None:
            self._wake()
        await _loop.in_thread(self._blocking.close)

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

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
