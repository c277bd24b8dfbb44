"""Many asyncio calls at once do not wait for each other."""

import asyncio

from paneproof import aio


def test_async_kills_whose_authorize_awaits_a_capture_all_finish(server):
    async def main():
        tmux = aio.Tmux(server.socket, timeout=30)
        together = asyncio.Barrier(40)

        async def authorize(pane):
            await together.wait()
            return await tmux.capture(pane) is not None

        kills = [tmux.kill(pane, authorize=authorize) for pane in server.windows(40)]
        return await asyncio.wait_for(asyncio.gather(*kills), 60)

    assert {outcome.status for outcome in asyncio.run(main())} == {"killed"}


def test_an_async_proof_does_not_queue_behind_kills(server):
    async def main():
        tmux, proven = aio.Tmux(server.socket, timeout=30), asyncio.Event()
        kills = [
            asyncio.create_task(tmux.kill(pane, authorize=lambda _: proven.wait()))
            for pane in server.windows(30)
        ]
        await asyncio.sleep(0)
        proof = await asyncio.wait_for(tmux.prove("%0"), 60)
        proven.set()
        await asyncio.gather(*kills)
        return proof

    assert asyncio.run(main()).status == "live"
