"""What remains of a program that has ended: its last lines, its log and its exit status."""

import concurrent.futures
import os
import re
import signal
import sys

import psutil
import pytest

import paneproof as pp
import rig
from paneproof.testing import stand_in
from rig import SLEEP, runs, until

pytestmark = pytest.mark.one_transport

# A job that ignores the hang-up keeps the terminal open, so tmux never reads to its end.
LEAVES_JOB = "trap '' HUP; sleep 600 & "


def program_of(pin):
    """The program's own process. On Linux that is the child of the pane's."""
    process = psutil.Process(pin.pid)
    return process.children()[0] if sys.platform == "linux" else process


def test_no_quick_program_loses_its_last_line(server, tmux):
    """`PROGRAMS` sets how many run. tmux loses a line when several end at once under load."""
    server("set-option", "-g", "history-limit", 10_000)
    ways = [(True, False), (True, True), (False, True)]

    def loss(number):
        (remains, has_log), lines = ways[number % 3], [0, 0, 3, 300, 5000][number % 5]
        log = server.folder / f"log-{number}" if has_log else None
        script = LEAVES_JOB * (number % 7 == 0) + f"seq 1 1 {lines} 2>&-; echo last"
        expected = "".join(f"{line}\n" for line in [*range(1, lines + 1), "last"])
        pin = tmux.spawn(["sh", "-c", script], remain_on_exit=remains, log=log)
        tmux.wait_exit(pin, 60)
        found = [(log.read_text(), False)] if log else []
        if remains:
            reading = tmux.read(pin)
            found.append((reading.text, reading.lost))
        tmux.kill(pin, grace=0)
        if log:
            log.unlink()
        return [(number, text[-20:], lost) for text, lost in found if lost or text != expected]

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        assert [*filter(None, pool.map(loss, range(int(os.environ.get("PROGRAMS", 105)))))] == []


@pytest.mark.parametrize("start", ["", LEAVES_JOB], ids=["alone", "with a job"])
@pytest.mark.parametrize("is_respawned", [False, True])
@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the kernel itself waits")
def test_a_pane_does_not_end_before_tmux_has_read_its_output(server, tmux, start, is_respawned):
    go = server.folder / "go"
    argv = ["sh", "-c", f"{start} until [ -e {go} ]; do sleep 0.01; done; seq 1500"]
    pin = tmux.spawn(SLEEP if is_respawned else argv, remain_on_exit=True)
    pin = tmux.respawn(pin, argv) if is_respawned else pin
    program = program_of(pin)
    with server.stalled():
        go.touch()
        until(lambda: not program.is_running())
        assert runs(pin.pid)
    tmux.wait_exit(pin)
    reading = tmux.read(pin)
    assert (reading.text.split(), reading.lost) == ([*map(str, range(1, 1501))], False)
    assert tmux.kill(pin, grace=0).ok


def test_a_dead_pane_that_nothing_held_open_is_lost(server, tmux):
    pane, finish = server.dead()
    assert not tmux.read(pane).lost
    finish()
    until(lambda: os.kill(server.pid, signal.SIGCHLD) or server.show(pane, "#{pane_dead}") == "1")
    assert tmux.read(pane).lost


@pytest.mark.parametrize(
    ("script", "status", "number"),
    [
        ("exit 0", 0, None),
        ("exit 143", 143, None),
        ("kill -TERM $$", None, signal.SIGTERM),
        ("kill -KILL $$", None, signal.SIGKILL),
        ("kill -INT $$", None, signal.SIGINT),
        ("kill -PIPE $$", None, signal.SIGPIPE),
        ("kill -STOP $$; kill -TSTP $$; exit 4", 4, None),
        ("exec <&- >&- 2>&-; trap '' HUP; sleep 0.02; exit 7", 7, None),
    ],
)
def test_a_pane_ends_as_its_program_did(server, tmux, script, status, number):
    pane = tmux.wait_exit(tmux.spawn(["sh", "-c", script], remain_on_exit=True)).pane
    # tmux 3.2 does not tell the signal.
    is_told = pane.exit_signal is not None or server.release >= (3, 3)
    assert (pane.exit_status, pane.exit_signal) == (status, number if is_told else None)


def test_a_program_that_closes_its_terminal_first_still_has_its_status(tmux):
    code = "import os, signal, time; signal.signal(1, signal.SIG_IGN); os.closerange(0, 3); "
    code += "time.sleep(0.02); os._exit(7)"

    def status(_):
        pin = tmux.spawn([sys.executable, "-IS", "-c", code], remain_on_exit=True)
        return until(lambda: (proof := tmux.prove(pin)).status == "gone" and [proof])[
            0
        ].pane.exit_status

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert set(pool.map(status, range(24))) == {7}


COUNTS_SIGNALS = """
import signal, sys
def note(number, _):
    open(sys.argv[1], "a").write(signal.Signals(number).name + " ")
for name in "HUP", "INT", "TERM", "USR1":
    signal.signal(getattr(signal, "SIG" + name), note)
print("ready")
while True:
    signal.pause()
"""


def signal_counter(server, tmux):
    file = server.folder / "signals"
    pin = tmux.spawn([sys.executable, "-IS", "-c", COUNTS_SIGNALS, file], remain_on_exit=True)
    tmux.wait_for(pin, "ready")
    return pin, server.track(program_of(pin).pid), lambda: rig.read(file).decode().split()


def test_a_program_gets_each_signal_once(server, tmux):
    (pin, program, heard), expected = signal_counter(server, tmux), []
    for name, send in [
        ("SIGINT", lambda: tmux.press(pin, "C-c")),
        ("SIGTERM", lambda: os.kill(pin.pid, signal.SIGTERM)),
        ("SIGINT", lambda: os.kill(pin.pid, signal.SIGINT)),
        ("SIGHUP", lambda: server("kill-pane", "-t", pin.pane_id)),
        ("SIGUSR1", lambda: os.kill(pin.pid, signal.SIGUSR1)),
    ]:
        send()
        expected.append(name)
        until(lambda: heard() == expected)
    os.kill(pin.pid, signal.SIGKILL)
    until(lambda: not runs(program))


def test_a_kill_sends_one_term_and_does_not_wait_for_an_idle_shell(server, tmux):
    pin, program, heard = signal_counter(server, tmux)
    assert (tmux.kill(pin, grace=1).ok, runs(program), heard().count("SIGTERM")) == (True, False, 1)
    shell = tmux.spawn(["sh", "-i"], env={"PS1": "ready> "}, remain_on_exit=True)
    tmux.wait_for(shell, "ready> ")
    assert tmux.kill(shell, grace=3600).ok


def test_a_kill_lets_the_programs_children_finish_first(server, tmux):
    done = server.folder / "done"
    child = f"trap 'sleep 0.2; touch {done}; exit' TERM; echo ready; while :; do sleep 1; done"
    pin = tmux.spawn(["sh", "-c", 'sh -c "$0"; exit', child], remain_on_exit=True)
    tmux.wait_for(pin, "ready")
    assert (tmux.kill(pin, grace=30).ok, done.exists()) == (True, True)


def test_a_program_that_remains_is_found_as_any_other(server, tmux):
    script = server.folder / "no interpreter line"
    script.write_text("exec sh -i\n")
    script.chmod(0o755)
    pin = tmux.ensure("key", [script], remain_on_exit=True)
    assert (tmux.ensure("key", [script]), tmux.run(pin, "echo hello").output) == (pin, "hello\n")
    assert server.show(pin.pane_id, "#{pane_current_command}") == "sh"
    assert tmux.run(pin, "exit 5").exit_status == 5


@pytest.mark.local
def test_an_application_that_is_no_python_says_that_output_may_be_lost(server):
    code = """
        sys.frozen = True
        import logging; logging.basicConfig(stream=sys.stdout)
        tmux = pp.Tmux(sys.argv[1], timeout=30)
        pin = tmux.spawn(["sh", "-c", "echo $$; read line"], remain_on_exit=True)
        tmux.wait_for(pin, f"{pin.pid}\\n")
        tmux.press(pin, "Enter")
        tmux.wait_exit(pin)
        while not tmux.read(pin).lost: pass
    """
    if sys.platform != "linux":
        pytest.skip("only Linux needs the parent")
    assert "may drop" in rig.output(rig.script(code, server.socket))


def test_a_started_agent_is_its_panes_own_process(tmux):
    with pp.Agent.start(tmux, stand_in(), direct=False) as agent:
        assert not any("parent.py" in word for word in psutil.Process(agent.pin.pid).cmdline())


@pytest.mark.parametrize("width", [5, 11, 30])
def test_a_narrow_dead_pane_gives_only_its_programs_output(server, tmux, width):
    pin = tmux.spawn(["sh", "-c", "echo one"], remain_on_exit=True, size=(width, 20))
    # Built with utempter, tmux can miss the end of a child until it gets another signal.
    until(lambda: os.kill(server.pid, signal.SIGCHLD) or re.search("Pane", tmux.capture(pin)))
    assert tmux.read(pin).text == "one\n"
