"""What the defaults must never lose or leak: processes, last lines, statuses, files and memory."""

import concurrent.futures
import os
import re
import shutil
import sys

import psutil
import pytest

import paneproof as pp
import rig
from rig import SLEEP, runs, until

pytestmark = pytest.mark.one_transport


def with_job(server, tmux, job, **options):
    """A pane that has started `job`, which writes its pid to `$0`; and that pid."""
    file = server.folder / f"job-{len(server.tracked)}"
    pin = tmux.spawn(["sh", "-c", f"{job} &\nread line", file], **options)
    return pin, server.track(int(until(lambda: rig.read(file))))


NOHUP = """nohup sh -c 'echo $$ >"$0"; exec sleep 600' "$0" >/dev/null 2>&1"""


def test_a_respawn_ends_the_old_occupants_processes(server, tmux):
    pin, job = with_job(server, tmux, NOHUP)
    assert runs(tmux.respawn(pin, SLEEP).pid)
    assert not runs(job)


def test_a_respawn_that_cannot_see_processes_still_replaces_the_occupant(server):
    with rig.relayed(server) as path:
        tmux = pp.Tmux(path)
        pin = tmux.pin(server.window())
        assert tmux.respawn(pin, SLEEP).pid == server.pid_of(pin.pane_id) != pin.pid


@pytest.mark.parametrize("name", ["tmux-monitor", "web: server", "tmux: server"])
def test_no_member_is_spared_for_its_name(server, tmux, name):
    program = server.folder / name
    shutil.copy(shutil.which("sleep"), program)
    job = f"""setsid sh -c 'echo $$ >"$0"; exec "$1" 600' "$0" '{program}'"""
    pin, pid = with_job(server, tmux, job)
    until(lambda: psutil.Process(pid).name() == name)
    assert (tmux.kill(pin), runs(pid)) == (pp.Outcome(pin, "killed"), False)


def test_the_owner_whose_claim_landed_late_can_end_what_the_pane_left(server, connect):
    tmux = connect(server)
    pin, job = with_job(server, tmux, NOHUP, owner="old")
    impatient = connect(server, timeout=0.2)
    with server.stalled(), pytest.raises(pp.OutcomeUnknown):
        impatient.claim(pin, "new")
    until(lambda: tmux.prove(pin).reason == "owner_changed")
    claimed = tmux.pin(pin.pane_id)
    tmux.press(claimed, "Enter")
    tmux.wait_exit(claimed, 30)
    assert (tmux.teardown([pin]).ok, runs(job)) == (False, True)
    assert (tmux.kill(claimed).ok, runs(job)) == (True, False)


def test_the_files_of_a_server_go_once_nothing_of_it_runs(idle, connect):
    def files():
        return {path.name for path in idle.folder.glob(".paneproof-*")}

    def next_server():
        server = int(idle("display-message", "-p", "#{pid}"))
        idle("kill-server")
        until(lambda: not runs(server))
        return tmux.spawn(SLEEP)

    tmux = connect(idle)
    pin, job = with_job(idle, tmux, NOHUP)
    tmux.claim(pin, "owner")
    (needed,) = files()
    shell = tmux.spawn(["bash", "--norc"], env={"HISTFILE": os.devnull})
    tmux.run(tmux.claim(shell, "owner"), "true", 30)
    assert len(files()) == 3
    os.kill(shell.pid, 9)
    until(lambda: not runs(shell.pid))
    next_server()
    assert files() == {needed}
    os.kill(job, 9)
    until(lambda: not runs(job))
    next_server()
    assert files() == set()


@pytest.mark.long
@pytest.mark.parametrize("lines", [3, 300, 5000])
def test_quick_programs_last_lines_are_almost_never_lost_in_silence(server, tmux, lines):
    def reading(_):
        pin = tmux.spawn(["sh", "-c", f"seq {lines}; echo last"], remain_on_exit=True)
        tmux.wait_exit(pin, 30)
        until(lambda: server.show(pin.pane_id, "#{pane_dead}") == "1")
        found = tmux.read(pin)
        tmux.kill(pin, reap=False)
        return found

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        readings = list(pool.map(reading, range(int(os.environ.get("PROGRAMS", 40)))))
    # tmux can reap a program before the kernel has passed its last write on, and nothing shows
    # that. Under load it befalls one program in thousands, and without our pipe one in three.
    cut = [it for it in readings if not (it.lost or it.text.endswith("\nlast\n"))]
    assert len(cut) <= 1 + len(readings) // 1000, cut
    assert lines > 3 or not any(it.lost for it in readings)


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


@pytest.mark.parametrize("width", [5, 11, 30])
def test_a_narrow_dead_pane_gives_only_its_programs_output(server, tmux, width):
    pin = tmux.spawn(["sh", "-c", "echo one"], remain_on_exit=True, size=(width, 20))
    # Built with utempter, tmux can miss the end of a child until it gets another signal.
    until(lambda: os.kill(server.pid, 17) or re.search("Pane", tmux.capture(pin)))
    assert tmux.read(pin).text == "one\n"


@pytest.mark.long
def test_guarded_sends_hardly_grow_the_server(server, tmux):
    pin, process = tmux.pin(server.recorder()[0]), psutil.Process(server.pid)

    def size_after(count):
        for _ in range(count):
            tmux.send(pin, "x")
        return process.memory_info().rss

    before = size_after(500)
    # What remains is the guard's empty branch: 175 bytes on 3.3a, and from 190 to 210 on 3.6a.
    assert (size_after(5000) - before) / 5000 < (200 if server.release < (3, 4) else 250)


def test_a_refusal_leaves_no_buffer_and_stops_no_other_kill(server, tmux):
    pins = [tmux.pin(pane) for pane in server.windows(3)]
    server("set-hook", "-g", "after-set-buffer", f"select-pane -d -t {pins[0].pane_id}")
    with pytest.raises(pp.Refused):
        tmux.send(pins[0], "secret")
    assert server("list-buffers") == ""
    server(
        "set-option",
        "-p",
        "-t",
        pins[1].pane_id,
        "@paneproof-owner",
        f"1:{pins[1].pane_id}:{pins[1].pid}:other",
    )
    statuses = [outcome.status for outcome in tmux.teardown(pins, reap=False)]
    assert statuses == ["killed", "refused", "killed"]
