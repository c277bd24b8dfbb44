"""Programs that call tmux in awkward ways. `programs.py NAME SOCKET PID [module]` runs one.

Each prints what it saw. With `module`, it imports the drop-in in place of `subprocess`.
"""

import asyncio
import atexit
import contextlib
import gc
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import warnings
from subprocess import PIPE, TimeoutExpired

NAME, SOCKET, SERVER = sys.argv[1], sys.argv[2], int(sys.argv[3])
starter = asyncio
if sys.argv[4:]:
    from paneproof import dropin as subprocess

    starter = subprocess

TMUX = ["tmux", "-S", SOCKET]
HELLO = [*TMUX, "display", "-p", "hello"]
FAILS = [*TMUX, "has", "-t", "nobody"]
BAD_USAGE = [*TMUX, "send-keys", "-?"]
LARGE = [*TMUX, "show-buffer", "-b", "large"]
PIPES = {"stdout": PIPE, "stderr": PIPE}


@contextlib.contextmanager
def stalled():
    os.kill(SERVER, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(SERVER, signal.SIGCONT)


def await_wait(thread):
    """Return once a thread is waiting for its command, in `selectors` or in the drop-in."""
    while sys._current_frames()[thread.ident].f_code.co_name not in ("select", "advance"):
        time.sleep(0.001)


def interrupt_next_wait(action):
    """Call `action` from a signal handler, once, while the main thread waits for a command."""
    main, handled = threading.main_thread(), []

    def handle(*_):
        if not handled:
            handled.append(True)
            action()

    def interrupt():
        await_wait(main)
        # A signal that comes just before a system call does not interrupt it.
        while not handled:
            signal.pthread_kill(main.ident, signal.SIGUSR1)
            time.sleep(0.05)

    signal.signal(signal.SIGUSR1, handle)
    threading.Thread(target=interrupt, daemon=True).start()


def fork_workers():
    """Fork a worker that drops all it has and exits, and one that lives as long as this program."""
    if (quick := os.fork()) == 0:
        gc.collect()
        os._exit(0)
    os.waitpid(quick, 0)
    alive, held = os.pipe()
    if os.fork() == 0:
        for descriptor in held, 1, 2:
            os.close(descriptor)
        os.read(alive, 1)
        os._exit(0)


def fork_during_run():
    def run(command):
        done = subprocess.run(command, capture_output=True)
        print(done.returncode, done.stdout, bool(done.stderr))

    for command in HELLO, BAD_USAGE:
        with stalled():
            (thread := threading.Thread(target=run, args=[command])).start()
            await_wait(thread)
            fork_workers()
        thread.join()


def fork_before_communicate():
    with stalled():
        child = subprocess.Popen(HELLO, **PIPES)
        fork_workers()
    print(child.communicate(), child.returncode)


def fork_in_a_signal_handler():
    """The worker unwinds through the call, and so drops its copy of all that the call holds."""

    def fork():
        if (worker := os.fork()) == 0:
            sys.exit()
        os.waitpid(worker, 0)
        os.kill(SERVER, signal.SIGCONT)

    os.kill(SERVER, signal.SIGSTOP)
    interrupt_next_wait(fork)
    print(subprocess.check_output(HELLO, stderr=PIPE))


async def fork_on_a_loop():
    for command in HELLO, BAD_USAGE:
        for resumes_early in False, True:
            with stalled():
                asyncio.get_running_loop().call_soon(fork_workers)
                if resumes_early:
                    asyncio.get_running_loop().call_soon(os.kill, SERVER, signal.SIGCONT)
                child = await starter.create_subprocess_exec(*command, **PIPES)
                fork_workers()
            output, errors = await child.communicate()
            print(child.returncode, output, bool(errors))


def under_trio():
    import trio

    async def main():
        done = await trio.run_process(LARGE, capture_stdout=True)
        print(len(done.stdout), (await trio.run_process(FAILS, check=False)).returncode)

    trio.run(main)


def under_anyio():
    import anyio

    async def main():
        done = await anyio.run_process(LARGE)
        print(len(done.stdout), (await anyio.run_process(FAILS, check=False)).returncode)
        with stalled(), anyio.move_on_after(0.1) as scope:
            await anyio.run_process(HELLO)
        print(scope.cancelled_caught)

    for backend in "asyncio", "trio":
        anyio.run(main, backend=backend)


def under_psutil():
    import psutil

    warnings.simplefilter("ignore", ResourceWarning)
    print(int(psutil.Popen(FAILS).wait()))
    child = subprocess.Popen(FAILS)
    print(int(psutil.Process(child.pid).wait()))


def waiting_for_the_pid():
    warnings.simplefilter("ignore", ResourceWarning)
    child = subprocess.Popen(FAILS)
    print(os.waitstatus_to_exitcode(os.waitpid(child.pid, 0)[1]))
    subprocess.run(HELLO)
    waiting_for_any_child()


def waiting_for_any_child():
    child = subprocess.Popen(FAILS)
    print(os.waitstatus_to_exitcode(os.wait()[1]), child.wait())


def ignoring_children():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    print(subprocess.call(FAILS))


def with_closed_input():
    os.close(0)
    print(subprocess.check_output(HELLO), subprocess.call(FAILS))


def timeouts():
    with stalled():
        for wait in subprocess.run, subprocess.call, subprocess.check_output:
            for timeout in -1, 0, 0.01:
                try:
                    wait(HELLO, timeout=timeout)
                except TimeoutExpired as error:
                    print(error.output, end=" ")
        patient, doomed = (subprocess.Popen(HELLO, stdout=PIPE) for _ in range(2))
        doomed.kill()
        print(doomed.wait(), patient.poll())
    print(doomed.communicate()[0] in (b"", b"hello\n"), patient.communicate(), patient.returncode)


def killing_the_group_after_a_timeout():
    def kill(child):
        os.killpg(child.pid, signal.SIGKILL)

    with stalled():
        child = subprocess.Popen(HELLO, start_new_session=True)
        try:
            child.wait(0.01)
        except TimeoutExpired:
            kill(child)
        print(child.wait())


def interrupted():
    def fail():
        raise KeyError

    for is_killed in False, True:
        with stalled():
            interrupt_next_wait(fail)
            try:
                child = subprocess.Popen(HELLO, **PIPES)
                child.communicate()
            except KeyError:
                print(child.poll(), end=" ")
            if is_killed:
                child.kill()
                print(child.wait())
        if is_killed:
            child.communicate()
        else:
            print(child.communicate(), child.communicate(), child.returncode)


async def signals_on_a_loop():
    for kill in lambda child: child.kill(), lambda child: os.kill(child.pid, signal.SIGKILL):
        with stalled():
            child = await starter.create_subprocess_exec(*HELLO)
            print(child.returncode, end=" ")
            kill(child)
            print(await child.wait())
    with stalled():
        child = await starter.create_subprocess_exec(*LARGE, stdout=PIPE)
    print(len((await child.communicate())[0]), child.returncode)


async def many_on_a_loop():
    async def echo(number):
        child = await starter.create_subprocess_exec(*TMUX, "display", "-p", str(number), **PIPES)
        return int((await child.communicate())[0])

    before = len(os.listdir("/dev/fd"))
    print(await asyncio.gather(*map(echo, range(20))) == list(range(20)))
    with stalled(), contextlib.suppress(TimeoutError):
        await asyncio.wait_for(starter.create_subprocess_exec(*HELLO), 1e-6)
    while len(os.listdir("/dev/fd")) > before:
        await asyncio.sleep(0.001)


class Tidy:
    """Calls tmux in each way when it is dropped, without using a global."""

    def __init__(self):
        # `subprocess` cannot search the path while Python ends.
        command = [shutil.which("tmux"), *LARGE[1:]]
        self.tools = subprocess.run, subprocess.Popen, os.write, command

    def __del__(self):
        run, popen, write, command = self.tools
        first = run(command, capture_output=True).stdout
        second = popen(command, stdout=-1).communicate()[0]
        write(1, b"%d %d\n" % (first.__len__(), second.__len__()))


def at_exit():
    atexit.register(lambda: Tidy() and None)


def in_a_late_del():
    global tidy
    tidy = Tidy()


def in_a_late_del_after_a_call():
    subprocess.run(HELLO)
    # Modules go in the reverse order of their import, so this outlives the drop-in's globals.
    asyncio.tidy = Tidy()


def on_a_loop_in_a_late_del():
    """The command runs, even where asyncio then fails to start the thread that would await it."""
    create, command = starter.create_subprocess_exec, [shutil.which("tmux"), *HELLO[1:]]
    run, leave = asyncio.run, os._exit

    async def start():
        try:
            await create(*command)
        finally:
            leave(0)

    class Late:
        def __del__(self):
            run(start())

    global tidy
    run(asyncio.sleep(0))
    tidy = Late()


def in_a_thread_that_outlives_main():
    def later():
        threading.main_thread().join()
        Tidy()

    threading.Thread(target=later).start()


def exiting_without_waiting():
    """The command outlives this program, and still prints to the pipe that the test reads."""
    with stalled():
        child = subprocess.Popen(HELLO)
    os._exit(child.returncode or 0)


def exiting_while_a_thread_waits():
    os.kill(SERVER, signal.SIGSTOP)
    options = {"args": [HELLO], "kwargs": {"stdin": subprocess.DEVNULL, **PIPES}, "daemon": True}
    (thread := threading.Thread(target=subprocess.run, **options)).start()
    await_wait(thread)
    print("bye")


sys.stdout.reconfigure(line_buffering=True)
if coroutine := globals()[NAME]():
    asyncio.run(coroutine)
