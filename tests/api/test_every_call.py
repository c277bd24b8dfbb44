"""What holds for every public call. INSTANTS=1000 is the long form."""

import contextlib
import fcntl
import inspect
import itertools
import math
import os
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import paneproof as pp
from calls import CALLS, OTHERS, World
from rig import runs, until

INSTANTS = int(os.environ.get("INSTANTS", 3))
PACKAGE = os.path.dirname(pp.__file__)
PARTS = 4
TYPED_PROMPTS = "Agent.ask without a channel", "Agent.begin without a channel"
"""After one is cut short, the next prompt waits for seconds in case it arrives. So these agents are
checked last, when those waits have overlapped."""

pytestmark = pytest.mark.one_transport


class Interrupted(BaseException):
    """As Ctrl-C."""


@pytest.fixture
def world(server, connect):
    with contextlib.closing(World(server, connect)) as world:
        yield world


@pytest.fixture(params=range(PARTS))
def calls(request):
    """A share of the table, so that the tests can run side by side."""
    return list(CALLS.items())[request.param :: PARTS]


def test_the_table_has_every_call():
    found = {name for name in pp.__all__ if inspect.isfunction(getattr(pp, name))}
    for kind in filter(inspect.isclass, (getattr(pp, name) for name in pp.__all__)):
        methods = [name for name in vars(kind) if inspect.isroutine(getattr(kind, name))]
        found |= {f"{kind.__name__}.{name}" for name in methods if name[0] != "_"}
    assert found == {name.split()[0] for name in CALLS} | OTHERS


def is_ours(frame):
    return frame is not None and (
        frame.f_code.co_filename.startswith(PACKAGE) or is_ours(frame.f_back)
    )


def interrupt_at_step(call, step):
    """Python runs a handler as it enters a function, or leaves one in C. Returns their number."""
    steps = itertools.count()

    def count(frame, event, _):
        is_step = event in ("call", "c_return") and frame.f_code.co_filename.startswith(PACKAGE)
        if is_step and next(steps) == step:
            raise Interrupted

    sys.setprofile(count)
    try:
        call()
    finally:
        sys.setprofile(None)
    return next(steps)


def interrupt_after(call, seconds):
    """A real signal, which also reaches the core's waits."""

    def interrupt(_, frame):
        if is_ours(frame):
            raise Interrupted

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def check_nothing_is_lost(world, made_before):
    with ThreadPoolExecutor(1) as other:
        other.submit(world.follower.post, "key", 2, timeout=0).result(20)
        debts = other.submit(list, world.ledger).result(20)
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, folder := os.open(world.names.directory, os.O_RDONLY))
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    owed = {debt.pin.pane_id for debt in debts}
    until(lambda: made(world) <= made_before | owed)
    if world.family:
        pin, children, debt = world.family
        assert len({*map(runs, [pin.pid, *children])}) == 1, "a kill was left half done"
        if runs(pin.pid):
            assert not debt or pin.pane_id in owed
            world.ledger.adopt(pin.pane_id, through=world.tmux)
    for watcher, seen in world.seen.items():
        until(lambda w=watcher, s=seen: world.sync(w) or s == live(world))


def live(world):
    return {pane for pane, pid in world.server.panes().items() if pid and runs(pid)}


def made(world):
    return {*world.server("list-panes", "-st", "made:", "-F#D", check=False).split()}


def tidy(world):
    if world.family:
        world.tmux.teardown(
            [pane for pane in world.tmux.find() if pane.id == world.family[0].pane_id], grace=0
        )
    for debt in world.ledger:
        world.ledger.forget(debt.id)
    world.family = None
    world.tmux.press(world.shell, "C-u")


# An interrupt in a finalizer is dropped, and one just after `open` leaves a file to the collector.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupt_at_any_instant_loses_no_event_debt_or_process(world, calls, subtests):
    dice, interrupts, set_aside = random.Random(1), 0, []
    for name, prepare in calls:
        with subtests.test(name):
            call, start = prepare(world), time.monotonic()
            steps, seconds = interrupt_at_step(call, math.inf), time.monotonic() - start
            trials = [
                (interrupt_at_step, it) for it in dice.sample(range(steps), min(steps, INSTANTS))
            ]
            trials += [(interrupt_after, dice.uniform(1e-6, seconds)) for _ in trials]
            for interrupt, instant in trials:
                tidy(world)
                before = made(world)
                try:
                    interrupt(prepare(world), instant)
                except Interrupted:
                    # The traceback is still alive here, and with it whatever its frames hold.
                    check_nothing_is_lost(world, before)
                    interrupts += 1
                    if name in TYPED_PROMPTS:
                        set_aside.append(world.agents.pop((False, "idle")))
    for agent in set_aside:
        world.bring_to(agent, "idle")
    assert interrupts >= len(calls)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_at_any_instant_leaves_parent_and_child_working(world, calls, subtests):
    def in_child(prepare, may_go):
        try:
            os.read(may_go, 1)
            signal.alarm(60)
            prepare(world)()
            (
                world.ledger.forget(0),
                world.follower.post("key", 3),
                world.tmux.press(world.reader, "x"),
            )
            pane = world.server.window()
            for watcher, seen in world.seen.items():
                until(lambda w=watcher, s=seen: world.sync(w, fresh=False) or pane in s)
            world.close()
            os._exit(0)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(1)

    dice = random.Random(1)
    for name, prepare in calls:
        with subtests.test(name), ThreadPoolExecutor(1) as other:
            call, start = prepare(world), time.monotonic()
            other.submit(call).result()
            seconds = time.monotonic() - start
            for _ in range(math.ceil(INSTANTS / 3)):
                tidy(world)
                (may_go, go), busy = os.pipe(), other.submit(prepare(world))
                time.sleep(dice.uniform(0, seconds))
                if (child := os.fork()) == 0:
                    in_child(prepare, may_go)
                try:
                    # While the child holds a copy of whatever was open.
                    busy.result(60)
                    check_nothing_is_lost(world, made(world))
                finally:
                    os.write(go, b"."), os.close(go), os.close(may_go)
                    assert os.waitpid(child, 0)[1] == 0


def test_each_call_ends_by_its_deadline_whatever_is_queued_before_it(server, connect):
    """Calls that waited for one another would take at least `copies` timeouts."""
    timeout, copies = 1.5, 5
    with contextlib.closing(World(server, connect, timeout)) as world:
        prepared = [(name, prepare(world)) for name, prepare in CALLS.items()] * copies
        together = threading.Barrier(len(prepared))

        def time_of(call):
            together.wait()
            start = time.monotonic()
            with contextlib.suppress(pp.Error):
                call()
            return time.monotonic() - start

        with server.stalled(), ThreadPoolExecutor(len(prepared)) as pool:
            times = [(name, pool.submit(time_of, call)) for name, call in prepared]
            times = [(name, each.result()) for name, each in times]
    assert max(seconds for _, seconds in times) >= timeout
    assert {name: it for name, it in times if it >= (copies - 1) * timeout} == {}
