import asyncio
import inspect

import pytest

import paneproof as pp
import rig
from paneproof import aio


@pytest.fixture
def tmux(server, transport):
    return aio.Tmux(server.socket, transport=transport, timeout=30)


def test_it_has_every_method_with_the_same_signature():
    for name, method in inspect.getmembers(pp.Tmux, inspect.isfunction):
        if not name.startswith("_"):
            twin = getattr(aio.Tmux, name)
            assert inspect.signature(twin).parameters == inspect.signature(method).parameters
            assert inspect.iscoroutinefunction(twin) == (name != "watch")


def test_the_loop_runs_while_the_server_is_stalled(server, tmux):
    async def main():
        with server.stalled():
            proof = asyncio.create_task(tmux.prove("%0"))
            await asyncio.sleep(0.05)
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
