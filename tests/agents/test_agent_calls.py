"""`Agent` when things go wrong: with its helper, with its caller, or with the disk.

The stand-in is the agent. `agents/test_faults.py` has the faults that need a real one.
"""

import asyncio
import collections
import concurrent.futures
import contextlib
import json
import logging
import os
import re
import resource
import shutil
import signal
import socket
import sys
import threading
import time
import traceback
from pathlib import Path

import psutil
import pytest

import paneproof as pp
import rig
from paneproof import aio
from paneproof.testing import stand_in

pytestmark = pytest.mark.one_transport

SHORT, BOUND = 0.5, 12
"""Seconds that a call is given, and those by which it must have ended on a busy machine."""
FOLDER = re.compile(r"/tmp/paneproof-\d+/channel-[\w-]+")
NEVER_READY = ["sh", "-c", 'sleep 600; exec "$@"', "-", *stand_in()]
PACKAGE = os.path.dirname(pp.__file__)

Agents = collections.namedtuple("Agents", "idle working asking")


def family(pid):
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


class Helper:
    """The helper process of an agent, as it looks from outside."""

    def __init__(self, agent):
        assert agent.status().direct
        (self.process,) = (
            it
            for it in family(agent.pin.pid)
            if any(os.path.basename(word) == "helper.py" for word in it.cmdline())
        )
        folder = Path(FOLDER.search(" ".join(self.process.cmdline()))[0])
        (self.socket,) = (str(it) for it in folder.iterdir() if it.is_socket())

    @contextlib.contextmanager
    def stopped(self):
        self.process.suspend()
        try:
            rig.until(lambda: self.process.status() == psutil.STATUS_STOPPED)
            yield
        finally:
            self.process.resume()

    def kill(self):
        self.process.kill()
        rig.until(lambda: not rig.runs(self.process.pid))

    def killed(self):
        self.kill()
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def flooded(self):
        """Callers come as fast as it takes them, say what it cannot use, and never listen."""
        is_over, callers = threading.Event(), collections.deque()

        def flood():
            while not is_over.wait(0.001):
                callers.append(caller := socket.socket(socket.AF_UNIX))
                caller.setblocking(False)
                with contextlib.suppress(OSError):
                    caller.connect(self.socket)
                    caller.send(b'{"type": "Noise"}\n' * 200)
                if len(callers) > 150:
                    callers.popleft().close()

        (thread := threading.Thread(target=flood)).start()
        try:
            rig.until(lambda: len(callers) >= 150)
            yield
        finally:
            is_over.set()
            thread.join()
            for caller in callers:
                caller.close()

    def cpu(self):
        return sum(self.process.cpu_times()[:2])


@contextlib.contextmanager
def each_helper(agents, fault):
    with contextlib.ExitStack() as stack:
        for helper in [*map(Helper, agents)]:
            stack.enter_context(getattr(helper, fault)())
        yield


@pytest.fixture
def start(tmux, tmp_path):
    return lambda **options: pp.Agent.start(tmux, stand_in(), env={"TMPDIR": tmp_path}, **options)


@pytest.fixture
def agent(start):
    return start()


@pytest.fixture
def agents(start):
    """One in each state, so that every call has something to do."""
    agents = Agents(start(), start(), start())
    agents.working.begin("stall", id="long")
    assert agents.asking.ask("ask make", timeout=30).request
    return agents


@pytest.fixture
def aio_tmux(server, way, transport):
    link = {"via": [], "remote_command": rig.PANEPROOF} if way == "link" else {}
    tmux = aio.Tmux(server.socket, transport=transport, timeout=30, **link)
    yield tmux
    asyncio.run(tmux.close())


@pytest.fixture
def aio_agents(aio_tmux, agents):
    return Agents(*(aio.Agent(aio_tmux, it.pin) for it in agents))


def actions_on(agents, request, timeout):
    """Each would leave a mark that `check_untouched` sees, if it were carried out."""
    return {
        "ask": lambda: agents.idle.ask("stall", "asked", timeout),
        "begin": lambda: agents.idle.begin("stall", "begun", timeout),
        "clear": lambda: agents.idle.clear(timeout),
        "steer": lambda: agents.working.steer("answer Too late.", timeout),
        "interrupt": lambda: agents.working.interrupt(timeout),
        "reply": lambda: agents.asking.reply(request, timeout=timeout),
    }


def check_untouched(agents, request, session):
    for id in "asked", "begun":
        assert agents.idle.ask("Another text.", id, BOUND).answer == "Another text."
    assert agents.idle.status().session_id == session
    with pytest.raises(pp.WaitTimeout):
        agents.working.wait("long", SHORT)
    assert agents.asking.reply(request, False, BOUND, reason="No.").answer == "No."


def calls_on(agents, request, timeout):
    async def gather(steps):
        return [step async for step in steps]

    collect = gather if isinstance(agents.idle, aio.Agent) else list
    return actions_on(agents, request, timeout) | {
        "compact": lambda: agents.idle.compact(timeout),
        "status": lambda: agents.idle.status(timeout),
        "wait": lambda: agents.working.wait("long", timeout),
        "progress": lambda: collect(agents.working.progress("long", timeout)),
    }


def in_background(call):
    """A call that hangs must not hang the test."""
    future = concurrent.futures.Future()

    def run():
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def outcomes_of(calls):
    """What each gives or raises when all are made at once. None may outlast the bound."""
    futures = {name: in_background(call) for name, call in calls.items()}
    concurrent.futures.wait(futures.values(), BOUND)
    assert [name for name, it in futures.items() if not it.done()] == []
    return {name: it.exception() or it.result() for name, it in futures.items()}


@pytest.mark.parametrize("fault", ["stopped", "killed", "flooded"])
def test_each_call_keeps_its_deadline_whatever_befalls_the_helper(agents, aio_agents, fault):
    request = agents.asking.status().request
    calls = calls_on(agents, request, SHORT)
    for name, call in calls_on(aio_agents, request, SHORT).items():
        calls[f"{name} in aio"] = lambda call=call: asyncio.run(call())
    with each_helper(agents, fault):
        outcomes = outcomes_of(calls)
    for name, outcome in outcomes.items():
        if fault != "stopped":
            assert isinstance(outcome, pp.Error) or not isinstance(outcome, BaseException), name
        elif name.startswith("status"):
            assert outcome.state == "unknown"
        elif name.startswith(("wait", "progress")):
            assert isinstance(outcome, pp.WaitTimeout), name
        else:
            assert isinstance(outcome, pp.WaitTimeout | pp.OutcomeUnknown), name
    recovered = {(it, fault != "killed") for it in ("idle", "working", "needs_input")}
    rig.until(lambda: {(it.state, it.direct) for it in map(pp.Agent.status, agents)} <= recovered)


def test_with_a_silent_helper_a_status_is_unknown_by_the_timeout_of_its_tmux(
    server, connect, agent
):
    tmux = connect(server, 2)
    hasty = pp.Agent(tmux, agent.pin)
    with Helper(agent).stopped():
        calls = {"known": hasty.status, "just found": lambda: pp.Agent(tmux, agent.pin).status()}
        assert [it.state for it in outcomes_of(calls).values()] == ["unknown"] * 2
    assert agent.status().state == "idle"


def test_an_order_that_has_timed_out_unsent_is_not_carried_out_later(agents):
    request, session = agents.asking.status().request, agents.idle.status().session_id
    with each_helper(agents, "stopped"):
        outcomes = outcomes_of(actions_on(agents, request, SHORT))
    assert {name: type(it) for name, it in outcomes.items()} == dict.fromkeys(
        outcomes, pp.WaitTimeout
    )
    check_untouched(agents, request, session)


def threads_at_work():
    """How many are inside the package, apart from this one."""
    frames = [it for id, it in sys._current_frames().items() if id != threading.get_ident()]
    return sum(
        any(frame.f_code.co_filename.startswith(PACKAGE) for frame, _ in traceback.walk_stack(it))
        for it in frames
    )


def test_in_aio_a_waiting_call_holds_no_thread_and_a_cancelled_one_does_nothing(agents, aio_agents):
    request, session = agents.asking.status().request, agents.idle.status().session_id

    async def wait_and_cancel():
        before, calls = threads_at_work(), calls_on(aio_agents, request, 60)
        with each_helper(agents, "stopped"):
            tasks = {asyncio.create_task(call()): name for name, call in [*calls.items()] * 2}
            deadline = time.monotonic() + BOUND
            while True:
                ended, _ = await asyncio.wait(tasks, timeout=SHORT)
                assert {tasks[it]: it.exception() for it in ended} == {}
                if threads_at_work() <= before:
                    break
                assert time.monotonic() < deadline, f"{threads_at_work() - before} threads are held"
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=BOUND)
            assert [name for task, name in tasks.items() if not task.cancelled()] == []
            # This passes over a link after each cancellation has.
            assert (await aio_agents.idle.status(SHORT)).state == "unknown"

    asyncio.run(wait_and_cancel())
    check_untouched(agents, request, session)


@pytest.mark.parametrize("direct", [True, False], ids=["channel", "screen"])
def test_each_action_is_logged_without_its_text(start, caplog, direct):
    def logged(verbs, call, *arguments, **options):
        before = len(caplog.records)
        result = call(*arguments, **options)
        lines = [it.getMessage() for it in caplog.records[before:] if it.levelno >= logging.INFO]
        if not any(re.search(rf"\b({verbs})\b.*%\d+", line) for line in lines):
            unlogged.append(verbs)
        return result

    unlogged = []
    caplog.set_level(logging.DEBUG, "paneproof")
    agent = logged("start", start, direct=direct)
    turn = logged("ask|begin", agent.ask, "question Which? | secret | other", timeout=30)
    logged("reply", agent.reply, turn.request, answers=[["secret"]], timeout=30)
    logged("begin", agent.begin, "stall\nsecret")
    if direct:
        logged("steer", agent.steer, "ask secret\nstall")
        request = agent.wait(timeout=30).request
        with pytest.raises(pp.WaitTimeout):
            agent.reply(request, False, SHORT, reason="secret")
    logged("interrupt", agent.interrupt)
    if direct:
        logged("compact", agent.compact, 30)
        logged("clear", agent.clear)
    assert (unlogged, "secret" in caplog.text) == ([], False)


def half_started(server):
    """The processes and the folders of a start whose agent will never be ready."""

    def waiting():
        with contextlib.suppress(psutil.Error):
            pids = [pid for pane, pid in server.panes().items() if pane != "%0" and pid]
            found = [it for pid in pids for it in family(pid)]
            return found if "sleep" in [it.name() for it in found] else None

    processes = rig.until(waiting)
    words = [word for it in processes for word in (*it.cmdline(), *it.environ().values())]
    folders = {*FOLDER.findall(" ".join(words))}
    assert folders
    return processes, folders


def check_nothing_stays(server, processes, folders):
    rig.until(lambda: [*server.panes()] == ["%0"], BOUND)
    rig.until(lambda: not any(rig.runs(it.pid) for it in processes), BOUND)
    rig.until(lambda: not any(map(os.path.exists, folders)), BOUND)


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_a_start_that_is_cut_short_leaves_no_pane_and_no_folder(server, tmux, error):
    def fail(*_):
        raise error

    def cut_short():
        try:
            return half_started(server)
        finally:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    def start():
        made.append(in_background(cut_short))
        pp.Agent.start(tmux, NEVER_READY)

    made, before = [], signal.signal(signal.SIGUSR1, fail)
    try:
        with pytest.raises(error):
            start()
    finally:
        concurrent.futures.wait(made)
        signal.signal(signal.SIGUSR1, before)
    check_nothing_stays(server, *made[0].result())


def test_a_start_that_is_cancelled_leaves_no_pane_and_no_folder(server, aio_tmux):
    async def cancel():
        task = asyncio.create_task(aio.Agent.start(aio_tmux, NEVER_READY))
        made = await asyncio.to_thread(half_started, server)
        task.cancel()
        await asyncio.wait([task], timeout=BOUND)
        assert task.cancelled()
        await asyncio.to_thread(check_nothing_stays, server, *made)

    asyncio.run(cancel())


TROUBLED_START = """
    import errno, json, os, resource
    from paneproof.testing import stand_in

    _, socket, temporary, trouble = sys.argv
    folders, options = [], {"env": {"TMPDIR": temporary}}

    def watch(event, arguments):
        if event == "os.mkdir" and os.path.basename(arguments[0]).startswith("channel-"):
            folders.append(os.fsdecode(arguments[0]))
            if trouble == "no room for a folder":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.addaudithook(watch)
    if trouble == "no room for a file":
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    if trouble == "no such folder":
        options["cwd"] = f"{temporary}/missing"
    try:
        agent = pp.Agent.start(pp.Tmux(socket), stand_in(), **options)
        outcome = agent.ask("hi", timeout=30).status
    except pp.Error as error:
        outcome = type(error).__name__
    print(json.dumps([outcome, folders]))
"""


def troubled_start(server, tmp_path, trouble):
    """How it ends, and the folders that it has tried to make for a channel."""
    command = rig.script(TROUBLED_START, server.socket, tmp_path, trouble)
    outcome, folders = json.loads(rig.output(command))
    assert folders
    return outcome, folders


@pytest.mark.local
def test_a_start_that_fails_leaves_no_pane_and_no_folder(server, tmp_path):
    outcome, folders = troubled_start(server, tmp_path, "no such folder")
    assert outcome == "CommandFailed"
    check_nothing_stays(server, [], folders)


@pytest.mark.local
@pytest.mark.parametrize("trouble", ["no room for a folder", "no room for a file"])
def test_on_a_full_disk_a_start_gives_a_working_agent_or_an_error_of_ours(
    server, tmp_path, trouble
):
    outcome, folders = troubled_start(server, tmp_path, trouble)
    if outcome != "done":
        assert issubclass(getattr(pp, outcome), pp.Error)
        check_nothing_stays(server, [], folders)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits another process")
def test_a_helper_that_cannot_write_refuses_an_id_and_carries_on(agent):
    helper = Helper(agent).process
    limits = helper.rlimit(resource.RLIMIT_FSIZE)
    helper.rlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    with pytest.raises(pp.StoreError):
        agent.ask("stall", "a", BOUND)
    assert agent.ask("No id.", timeout=BOUND).answer == "No id."
    assert agent.status().direct
    helper.rlimit(resource.RLIMIT_FSIZE, limits)
    assert agent.ask("Another text.", "a", BOUND).answer == "Another text."


def test_a_reply_on_its_way_does_not_reach_a_pane_that_is_claimed_meanwhile(tmux, agent):
    request = agent.ask("ask make", timeout=30).request
    with Helper(agent).stopped():
        reply = in_background(lambda: agent.reply(request, timeout=30))
        assert not concurrent.futures.wait([reply], 2 * SHORT).done
        claimed = tmux.claim(agent.pin, "other")
    with pytest.raises(pp.OwnerChanged):
        reply.result(BOUND)
    assert pp.Agent(tmux, claimed).reply(request, False, BOUND, reason="No.").answer == "No."


@pytest.mark.parametrize("given", [None, "mine"])
def test_the_id_of_a_turn_outlasts_the_helper(server, agent, given):
    id = agent.begin("ask make\nanswer made", given)
    Helper(agent).kill()
    turn = agent.wait(id, BOUND)
    assert (turn.id, turn.request.command) == (id, "make")
    assert agent.reply(turn.request, timeout=BOUND) == pp.Turn(id, "done", "made")
    assert agent.ask("next", timeout=BOUND).answer == "next"
    code = "print(pp.Agent(pp.Tmux(sys.argv[1]), sys.argv[2]).wait(sys.argv[3], 30).answer)"
    assert rig.output(rig.script(code, server.socket, agent.pin, id)) == "made\n"


def test_a_turn_that_is_thirty_back_still_has_its_progress(agent):
    turn = agent.reply(agent.ask("ask make\nanswer one\ntwo", timeout=30).request, timeout=30)
    for number in range(30):
        agent.ask(f"answer {number}", timeout=30)
    steps = list(agent.progress(turn.id, BOUND))
    assert [(it.kind, it.tool) for it in steps[:2]] == [("tool", "Bash"), ("tool_done", "Bash")]
    assert "".join(it.text for it in steps[2:]) == "one\ntwo"


def test_a_line_that_never_ends_does_not_fill_the_helpers_memory(agent):
    helper, megabyte = Helper(agent), b"x" * (1 << 20)
    before = most = helper.process.memory_info().rss
    with socket.socket(socket.AF_UNIX) as caller:
        caller.settimeout(5)
        caller.connect(helper.socket)
        with contextlib.suppress(OSError):
            for _ in range(300):
                caller.sendall(megabyte)
                most = max(most, helper.process.memory_info().rss)
    assert (most - before) >> 20 < 250
    assert (agent.ask("hello", timeout=BOUND).answer, agent.status().direct) == ("hello", True)


def test_the_helpers_work_grows_in_step_with_the_pieces_of_an_answer(agent):
    helper = Helper(agent)

    def cost_of(pieces):
        before, answer = helper.cpu(), ("word " * 20 + "\n") * pieces + "end"
        is_whole = agent.ask(f"answer {answer}", timeout=120).answer == answer
        assert is_whole
        return helper.cpu() - before

    few = cost_of(5_000)
    assert cost_of(50_000) < 25 * few + 0.5


@pytest.fixture
def old_agent(tmux):
    """A pane that looks and answers as a Codex that 0.4 started."""
    folder = Path(f"/tmp/paneproof-{os.getuid()}/channel-codex-{os.urandom(8).hex()}")
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    folder.mkdir(mode=0o700)
    words = "packages", "paneproof._agents.codex.launcher", folder, "", "codex"
    pin = tmux.spawn([sys.executable, "-IS", rig.ROOT / "tests/traffic/old_helper.py", *words])
    tmux.wait_for(pin, "listening")
    yield pin
    shutil.rmtree(folder, ignore_errors=True)


def test_an_agent_that_an_older_release_started_is_refused_with_advice(tmux, old_agent):
    with pytest.raises(pp.Refused, match="resume"):
        pp.Agent(tmux, old_agent).ask("hello", timeout=BOUND)


SLOW_TO_DIE = """
import ctypes, runpy, signal, sys, threading
threading.Thread(target=threading.Event().wait).start()
signal.signal(signal.SIGUSR1, lambda *_: ctypes.CDLL(None).pthread_exit(None))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows the end of a main thread")
@pytest.mark.parametrize("direct", [True, False], ids=["channel", "screen"])
def test_an_agent_that_is_exiting_has_ended(tmux, tmp_path, direct):
    """A killed agent keeps its pid, its pipes and its pane until its last thread has exited."""
    (script := tmp_path / "stand_in.py").write_text(SLOW_TO_DIE)
    python, flags, *rest = stand_in()
    argv = [python, flags, script, *rest]
    agent = pp.Agent.start(tmux, argv, direct=direct, env={"TMPDIR": tmp_path})
    request = agent.ask("ask make", timeout=BOUND).request
    os.kill(agent.pin.pid, signal.SIGUSR1)
    try:
        rig.until(lambda: not Path(f"/proc/{agent.pin.pid}/cmdline").read_bytes())
        assert (agent.wait(timeout=BOUND).status, agent.status().state) == ("ended", "ended")
        with pytest.raises((pp.Refused, pp.NotLive)):
            agent.reply(request, timeout=BOUND)
    finally:
        os.kill(agent.pin.pid, signal.SIGKILL)
