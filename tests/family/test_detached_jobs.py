"""Jobs that a pane has detached from itself, and the files that record their owners."""

import os
import shutil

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
def test_no_member_is_spared_for_its_name(server, tmux, plain_sleep, name):
    program = server.folder / name
    shutil.copy(plain_sleep, program)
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
