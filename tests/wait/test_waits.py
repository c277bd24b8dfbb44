"""Tests of `wait_for`, `wait_idle` and `wait_exit`."""

import asyncio
import itertools
import os
import pickle
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import paneproof as pp
import rig
from paneproof import aio
from rig import SLEEP


@pytest.fixture
def later():
    """Return a function that runs a call shortly, once the wait that follows has gone to sleep."""
    timers = []

    def later(call, *arguments):
        timers.append(threading.Timer(0.15, call, arguments))
        timers[-1].start()

    yield later
    for timer in timers:
        timer.join()


def test_a_wait_gives_the_pattern_its_match_and_a_mark_after_it(server, tmux, later):
    pane, say = server.speaker()
    later(say, "a.c\nexit 3\nDone\n")
    found = tmux.wait_for(pane, "Done", "a.b", re.compile(r"exit (\d+)"))
    assert (found.index, found.match[1], found.text[:11]) == (2, "3", "a.c\nexit 3\n")
    assert tmux.wait_for(pane, "Done", since=found.mark).text == "Done\n"
    assert tmux.read(pane, found.mark).text == "Done\n"


@pytest.mark.parametrize("modes", ["", "\033[?1049h"])
def test_the_last_answer_does_not_satisfy_the_next_wait(server, tmux, later, modes):
    pane, say = server.speaker()
    say(f"{modes}Done\n> ")
    mark = tmux.wait_for(pane, "> ").mark
    say("\033[H\033[Jredrawn\nDone\n> " if modes else "")
    with pytest.raises(pp.WaitTimeout, match=r"(?s)'Done' or '> '.*Done") as raised:
        tmux.wait_for(pane, "Done", "> ", since=mark, timeout=0.2)
    assert isinstance(raised.value, TimeoutError)
    assert pickle.loads(pickle.dumps(raised.value)).screen == tmux.capture(pane).replace(
        "> \n", ">\n"
    )
    later(say, "\nDone\n")
    assert tmux.wait_for(pane, "Done", since=mark).text.count("Done") == 1


@pytest.mark.parametrize(
    "drawn",
    ["\u276f ", "\u276f\033[C", "日本\u276f\033[C", "x" * 78 + "\u276f  \r"],
    ids=["written", "skipped", "wide", "at the edge, as readline draws it"],
)
def test_a_prompt_has_its_space_however_that_was_drawn(server, tmux, drawn):
    pane, say = server.speaker()
    say(drawn)
    assert tmux.wait_for(pane, re.compile("\u276f $"), timeout=10).text.endswith("\u276f ")


def test_a_resize_neither_hides_an_answer_nor_revives_the_last(server, tmux, later):
    pane, say = server.speaker()
    say(f"{'x' * 100} Done\n")
    mark = tmux.wait_for(pane, "Done\n").mark
    server("resize-window", "-t", pane, "-x", 120)
    later(say, "Done again\n")
    assert tmux.wait_for(pane, "Done", since=mark).text.strip() == "Done again"


@pytest.mark.parametrize("through", ["", "> /dev/tty"])
def test_a_pattern_that_scrolls_past_in_one_burst_is_found(server, tmux, later, through):
    pane, say = server.speaker(through)
    later(say, "a\n" * 300 + "needle\n" + "b\n" * 900)
    assert tmux.wait_for(pane, "needle").match[0] == "needle"


def test_a_redraw_that_moves_no_cursor_is_found_without_a_notice(server, tmux, later):
    pane, say = server.speaker("> /dev/tty")
    say("one\r")
    later(say, "two\r")
    assert tmux.wait_for(pane, "two").index == 0


def test_the_last_output_is_found_and_then_the_exit_is_an_error(tmux):
    for _ in range(10):
        pin = tmux.spawn(["sh", "-c", "sleep 0.01; printf bye"], remain_on_exit=True)
        assert tmux.wait_for(pin, "bye", quiet=600).text.startswith("bye")
    for wait in (lambda: tmux.wait_for(pin, "never"), lambda: tmux.wait_idle(pin)):
        with pytest.raises(pp.NotLive):
            wait()


@pytest.mark.parametrize("wait", ["wait_for", "wait_idle", "wait_exit"])
def test_a_later_occupant_never_satisfies_a_wait(server, tmux, later, wait):
    pane = server.started(*rig.IGNORES_HUP)
    pin = tmux.pin(pane)
    later(server.respawn, pane, "sh", "-c", "echo Done; exec sleep 600")
    with pytest.raises(pp.IdentityChanged):
        getattr(tmux, wait)(pin, "Done" if wait == "wait_for" else 600)


def test_a_stall_is_waited_out(server, connect):
    pane, say = server.speaker()
    pin = connect(server).pin(pane)
    with ThreadPoolExecutor() as pool, server.stalled():
        waiting = pool.submit(connect(server, 0.1).wait_for, pin, "Done")
        say("Done\n")
        with pytest.raises(pp.WaitTimeout, match="timeout"):
            connect(server, 0.1).wait_for(pin, "Done", timeout=0.5)
        server.resume()
    assert waiting.result().index == 0


def test_quiet_waits_until_the_screen_is_still(tmux):
    counting = "echo Done; for n in 1 2 3 4 5; do echo $n; sleep 0.02; done; exec sleep 600"
    first, second = (tmux.spawn(["sh", "-c", counting]) for _ in range(2))
    start = time.monotonic()
    assert tmux.wait_for(first, "Done", quiet=1).text.endswith("5\n")
    assert time.monotonic() - start >= 1
    assert tmux.wait_idle(second) == tmux.capture(second)
    with pytest.raises(pp.WaitTimeout):
        tmux.wait_idle(tmux.spawn(["seq", "1000000000"]), quiet=5, timeout=0.3)


def test_wait_exit_gives_the_proof(server, tmux, later):
    pin = tmux.spawn(["sh", "-c", "sleep 0.1; exit 3"], remain_on_exit=True)
    assert tmux.wait_exit(pin).pane.exit_status == 3
    later(server, "kill-pane", "-t", (pin := tmux.spawn(SLEEP)).pane_id)
    assert tmux.wait_exit(pin) == pp.Gone("absent")
    with pytest.raises(pp.WaitTimeout):
        tmux.wait_exit(pin := tmux.pin("%0"), timeout=0)
    later(server.stop)
    assert tmux.wait_exit(pin).reason in ("server_exited", "absent")


def test_a_wait_works_on_a_hidden_server(server, later):
    pane, say = server.speaker()
    with rig.relayed(server) as path:
        later(say, "Done\n")
        assert pp.Tmux(path).wait_for(pane, "Done").index == 0


@pytest.mark.parametrize(
    ("patterns", "options", "error"),
    [
        ((), {}, pp.InvalidInput),
        (("",), {}, pp.InvalidInput),
        ((re.compile(b"x"),), {}, TypeError),
        (("x",), {"timeout": -1}, pp.InvalidInput),
        (("x",), {"quiet": float("nan")}, pp.InvalidInput),
    ],
)
def test_a_bad_wait_is_refused(tmux, patterns, options, error):
    with pytest.raises(error):
        tmux.wait_for("%0", *patterns, **options)


def test_ctrl_c_ends_a_wait(tmux, later):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    later(os.kill, os.getpid(), signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        tmux.wait_exit("%0")
    signal.signal(signal.SIGINT, before)


def test_500_async_waits_need_few_threads_and_descriptors(server):
    code = """
        import asyncio, resource, threading
        from paneproof import aio
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        async def main():
            tmux = aio.Tmux(sys.argv[1], timeout=60)
            panes = [pane for pane in await tmux.snapshot() if pane.id != "%0"]
            waits = [tmux.wait_for(pane, "go", timeout=100) for pane in panes * 5]
            waiting = asyncio.gather(*waits)
            for pane in panes:
                await tmux.send(pane, "go")
            print(len(await waiting), threading.active_count() < 10)
        asyncio.run(main())
    """
    server.windows(100)
    assert rig.output(rig.script(code, server.socket)) == "500 True\n"


def test_async_waits_end_as_blocking_ones_do(server):
    async def main():
        tmux = aio.Tmux(server.socket)
        pin = await tmux.spawn(["sh", "-c", "echo hi; read line"])
        cancelled = asyncio.create_task(tmux.wait_exit(pin))
        assert (await tmux.wait_idle(pin, 0.1)).startswith("hi\n")
        cancelled.cancel()
        with pytest.raises(pp.WaitTimeout, match="hi"):
            await tmux.wait_for(pin, "never", timeout=0.1)
        gone, _ = await asyncio.gather(tmux.wait_exit(pin), tmux.press(pin, "Enter"))
        return gone.status

    assert asyncio.run(main()) == "gone"


def test_a_forked_child_waits_and_watches_on_its_own(server):
    code = """
        import os, warnings, rig
        warnings.simplefilter("ignore")
        tmux = pp.Tmux(sys.argv[1])
        watcher = tmux.watch(refresh=3600)
        watcher.sync(), tmux.wait_idle("%0", 0.01)
        if (child := os.fork()) == 0:
            pin = tmux.spawn(["sh", "-c", "sleep 0.1; echo Done; read line"])
            tmux.wait_for(pin, "Done")
        else:
            os.waitpid(child, 0)
        print([event.kind for event in rig.until(watcher.sync)], flush=True)
    """
    assert rig.output(rig.script(code, server.socket)) == "['appeared']\n" * 2


@pytest.mark.parametrize(
    ("pattern", "answer"),
    [("Done", "Done\n"), (re.compile(r"Do.e"), "Done\n"), (re.compile(r"begun\n.*\nend"), "end\n")],
)
def test_an_answer_is_found_while_a_spinner_goes_on(server, tmux, pattern, answer):
    pane, say = server.speaker()
    say("Done\n")
    mark = tmux.wait_for(pane, "Done").mark
    say("begun\n")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(tmux.wait_for, pane, pattern, since=mark)
        for tick in itertools.takewhile(lambda _: not waiting.done(), itertools.count()):
            say(f"\r{tick}" + f"\n{answer}" * (tick == 10))
            time.sleep(0.02)
    assert answer.strip() in waiting.result().match[0]
    assert waiting.result().text.startswith("begun\n10\n")


def test_a_dead_panes_only_line_is_found(server, tmux):
    pin = tmux.spawn(["sh", "-c", "echo only; read line"], remain_on_exit=True)
    tmux.wait_for(pin, "only")
    tmux.press(pin, "C-d")
    server.collect(pin.pid)
    rig.until(lambda: "Pane is dead" in tmux.capture(pin))
    assert tmux.wait_for(pin, "only").text == "only\n"


def test_an_async_wait_for_an_exit_is_woken(server):
    async def main():
        tmux = aio.Tmux(server.socket)
        pin = await tmux.spawn(["sh", "-c", "read line"])
        waiting = asyncio.create_task(tmux.wait_exit(pin))
        await tmux.wait_idle(pin, 0.2)
        await tmux.press(pin, "Enter")
        return (await asyncio.wait_for(waiting, 30)).status

    assert asyncio.run(main()) == "gone"
