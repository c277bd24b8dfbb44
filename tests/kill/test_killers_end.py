"""A killer that is told to end between its STOP and its KILL leaves nobody stopped."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

import rig

pytestmark = [pytest.mark.local, pytest.mark.one_transport]

KILLER = """
    import os, resource, signal, threading
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    number = int(sys.argv[2])
    signal.signal(number, signal.SIG_DFL)
    def kill():
        pp.kill(sys.argv[1], grace=0)
    {}
    threading.Event().wait()
"""
IN_A_THREAD = "threading.Thread(target=kill, daemon=True).start()"
EXITS = "signal.signal(number, lambda *_: os._exit(7))"


@pytest.fixture
def slow_to_stop(server, tmux):
    """A pin, and a child that ignores TERM. A kill stops the child, and then has to wait.

    It waits for the child's sibling, which cannot be stopped while it is inside `posix_spawn`.
    """
    os.mkfifo(fifo := server.folder / "never-written")
    (script := server.folder / "unstoppable.py").write_text(
        "import os\n"
        f"opening = os.POSIX_SPAWN_OPEN, 0, {str(fifo)!r}, os.O_RDONLY, 0\n"
        "os.posix_spawn('/bin/sh', ['sh'], {}, file_actions=[opening])\n"
    )
    then = f"(trap '' HUP TERM; exec {sys.executable} -IS {script}) & exec sleep 600"
    pane, (child,) = server.family(rig.STUBBORN, then=then)
    leader = psutil.Process(server.pid_of(pane))
    rig.until(lambda: len(leader.children(recursive=True)) == 3)
    family = [server.track(it.pid) for it in leader.children(recursive=True)]
    return tmux.pin(pane), psutil.Process(child), family


@pytest.mark.skipif(sys.platform != "linux", reason="needs a process that STOP does not stop")
@pytest.mark.parametrize(
    ("number", "start", "status"),
    [
        (signal.SIGTERM, "kill()", -signal.SIGTERM),
        (signal.SIGHUP, IN_A_THREAD, -signal.SIGHUP),
        (signal.SIGQUIT, "kill()", -signal.SIGQUIT),
        (signal.SIGINT, IN_A_THREAD, -signal.SIGINT),
        (signal.SIGTERM, f"{EXITS}; kill()", 7),
    ],
    ids=["TERM", "HUP", "QUIT", "INT", "a handler that exits"],
)
def test_the_family_ends_first_and_then_the_signal_has_its_effect(
    slow_to_stop, number, start, status
):
    pin, child, family = slow_to_stop

    def is_stopped_or_gone():
        try:
            return child.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            return True

    with subprocess.Popen(rig.script(KILLER.format(start), pin, int(number))) as killer:
        try:
            rig.until(is_stopped_or_gone)
            killer.send_signal(number)
            assert killer.wait(30) == status
        finally:
            killer.kill()
    assert [pid for pid in family if rig.runs(pid)] == []


def test_a_kill_leaves_each_signals_action_as_it_was(server, tmux):
    code = """
        import os, signal, threading
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGQUIT, lambda *_: print("handled", flush=True))
        assert pp.kill(sys.argv[1], grace=0)
        for number in signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM:
            signal.raise_signal(number)
    """
    pin = tmux.pin(server.family(rig.STUBBORN)[0])
    done = subprocess.run(rig.script(code, pin), capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.returncode) == ("handled\n", -signal.SIGTERM)
