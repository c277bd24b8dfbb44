import ast
import asyncio
import inspect
import sys
import textwrap
import traceback

import pytest

import paneproof as pp
import rig
from paneproof import aio


@pytest.fixture
def tmux(server, transport):
    return aio.Tmux(server.socket, transport=transport, timeout=30)


TWINS = [
    (kind, name)
    for kind in ("Tmux", "Agent", "Follower", "Watcher")
    for name, it in vars(getattr(pp, kind)).items()
    if inspect.isroutine(it) and (name[0] != "_" or (name == "__init__" and kind != "Watcher"))
]


def public_parameters(method):
    parameters = inspect.signature(method).parameters.values()
    return [(it.name, it.kind, it.default) for it in parameters if it.name[0] != "_"]


@pytest.mark.parametrize(("kind", "name"), TWINS)
def test_each_method_is_written_out_with_the_same_parameters_and_uses_them_all(kind, name):
    """It reads the source, as a type checker and the reference do."""
    ours, theirs = (getattr(getattr(it, kind), name) for it in (aio, pp))
    parameters = public_parameters(ours)
    # The default of `until` is a function, which equals no other.
    assert [it for it in parameters if it[0] != "until"] == [
        it for it in public_parameters(theirs) if it[0] != "until"
    ]
    (source,) = ast.parse(textwrap.dedent(inspect.getsource(ours))).body
    assert source.name == name
    assert isinstance(source, ast.AsyncFunctionDef) == (name not in ("__init__", "watch", "fileno"))
    assert name == "__init__" or ast.get_docstring(source)
    used = {it.id for step in source.body for it in ast.walk(step) if isinstance(it, ast.Name)}
    assert {it[0] for it in parameters} <= used


def test_the_loop_runs_while_the_server_is_stalled(server, tmux):
    async def main():
        with server.stalled():
            proof = asyncio.create_task(tmux.prove("%0"))
            await asyncio.sleep(0)  # The task begins, and must give the loop back.
            assert not proof.done()
        assert (await proof).status == "live"

    asyncio.run(main())


def test_authorize_may_be_async_and_cancelling_it_kills_nothing(tmux):
    async def main():
        pin, asked, go = await tmux.spawn(rig.SLEEP), asyncio.Event(), asyncio.Event()

        async def refuse(pane):
            return False

        async def allow(pane):
            asked.set()
            await go.wait()

        with pytest.raises(pp.Refused):
            await tmux.kill(pin, authorize=refuse)
        killing = asyncio.create_task(tmux.kill(pin, authorize=allow))
        await asked.wait()
        killing.cancel()
        go.set()
        other = await tmux.spawn(rig.SLEEP)
        assert (await tmux.kill(other, authorize=allow)).status == "killed"
        return pin

    assert rig.runs(asyncio.run(main()).pid)


def test_async_for_yields_events_until_the_watcher_is_closed(server, tmux):
    async def main():
        kinds = []
        async with tmux.watch(refresh=0.05) as watcher:
            async for event in watcher:
                kinds.append(event.kind)
                if len(kinds) == 1:
                    pin = await tmux.spawn(rig.SLEEP)
                elif event.kind == "appeared":
                    await tmux.kill(pin)
                else:
                    closing = asyncio.create_task(watcher.close())
            await closing
        return kinds

    assert asyncio.run(main()) == ["appeared", "appeared", "exited"]


def test_a_cancelled_sync_loses_no_event(server, tmux):
    async def main():
        async with tmux.watch() as watcher:
            with server.stalled(), pytest.raises(TimeoutError):
                await asyncio.wait_for(watcher.sync(), 0.05)
            assert [event.kind for event in await watcher.sync()] == ["appeared"]
            assert len(watcher.snapshot) == 1

    asyncio.run(main())


def test_no_first_snapshot_blocks_the_loop(server, tmux):
    """Only the loop resumes the server, so a call that blocked it would get no answer."""

    async def main():
        async with tmux.watch() as watcher, tmux.watch() as iterated:
            server.stall()
            asyncio.get_running_loop().call_soon(server.resume)
            await watcher.sync(block=False)
            assert len(watcher.snapshot) == 1
            with server.stalled():
                assert await watcher.sync(fresh=True, block=False) == ()
                assert len(watcher.snapshot) == 1
                first = asyncio.ensure_future(anext(iterated))
                while not iterated._blocking._has_begun:
                    await asyncio.sleep(0)
                with pytest.raises(pp.ProofUnavailable, match="not synced yet"):
                    _ = iterated.snapshot
            assert (await first).kind == "appeared"
            assert len(iterated.snapshot) == 1

    asyncio.run(main())


@pytest.mark.parametrize("instant", ["before the pane is made", "after that"])
def test_a_cancelled_spawn_leaves_no_pane(server, tmux, instant):
    server("set-hook", "-g", "after-new-window", "set -g @made yes")

    async def main():
        with server.stalled():
            spawning = asyncio.create_task(tmux.spawn(rig.SLEEP, session="main"))
            await asyncio.sleep(0)
            rig.until(is_spawning)
            if instant == "before the pane is made":
                spawning.cancel()
                await asyncio.wait([spawning])
        # The loop stands still here, so the task cannot take its result.
        rig.until(lambda: not is_spawning())
        spawning.cancel()
        with pytest.raises(asyncio.CancelledError):
            await spawning

    def is_spawning():
        frames = sys._current_frames().values()
        names = (it.f_code.co_qualname for top in frames for it, _ in traceback.walk_stack(top))
        return "Tmux.spawn.<locals>.spawn" in names

    asyncio.run(main())
    assert server("show", "-gv", "@made") == "yes"
    rig.until(lambda: list(server.panes()) == ["%0"])
