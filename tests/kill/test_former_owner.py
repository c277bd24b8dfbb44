"""A former owner never ends the job that a closed pane has left, however the claim came."""

import contextlib
import os
import pwd
import re
import shutil
import sys

import attrs
import pytest

import paneproof as pp
import rig

pytestmark = pytest.mark.local


def pane_with_a_job(server, path=None):
    """Returns a pin that is owned by "first", and the pid of a job that outlives its pane."""
    script = """sh -c 'trap "" HUP; echo "job $$."; exec sleep 600' & exec sleep 600"""
    tmux = pp.Tmux(path or server.socket, timeout=30)
    pin = tmux.spawn(["sh", "-c", script], owner="first")
    return pin, server.track(int(tmux.wait_for(pin, re.compile(r"job (\d+)\.")).match[1]))


def close_pane(server, pin):
    server("kill-pane", "-t", pin.pane_id)
    rig.until(lambda: not rig.runs(pin.pid))


def check_only_the_new_owner_can_kill(tmux, former, job):
    with pytest.raises(pp.OwnerChanged):
        tmux.kill(former, grace=0)
    assert not tmux.teardown([former], grace=0)
    assert rig.runs(job)
    assert tmux.kill(attrs.evolve(former, owner="second"), grace=0)
    assert not rig.runs(job)


@contextlib.contextmanager
def another_path(server, kind):
    path = server.folder / "elsewhere" / "socket"
    path.parent.mkdir()
    if kind == "relay":
        with rig.relayed(server) as relay:
            yield relay.rename(path)
    elif kind == "linked directory":
        (path.parent / "link").symlink_to(server.folder)
        yield path.parent / "link" / "socket"
    else:
        (os.link if kind == "hard link" else os.symlink)(server.socket, path)
        yield path


@pytest.mark.parametrize("kind", ["symbolic link", "linked directory", "hard link", "relay"])
def test_a_claim_through_another_path_stops_the_former_owner(server, kind):
    former, job = pane_with_a_job(server)
    with another_path(server, kind) as path:
        pp.Tmux(path, timeout=30).claim(pp.Pin(former.pane_id, owner="first"), "second")
    shutil.rmtree(server.folder / "elsewhere")
    close_pane(server, former)
    check_only_the_new_owner_can_kill(pp.Tmux(server.socket, timeout=30), former, job)


@pytest.mark.parametrize("kind", ["symbolic link", "linked directory", "hard link"])
def test_a_former_owner_that_uses_another_path_is_stopped_too(server, kind):
    with another_path(server, kind) as path:
        linked, (former, job) = pp.Tmux(path, timeout=30), pane_with_a_job(server, path)
        pp.Tmux(server.socket, timeout=30).claim(pp.Pin(former.pane_id, owner="first"), "second")
        close_pane(server, former)
        check_only_the_new_owner_can_kill(linked, former, job)


def test_a_claim_on_a_full_disk_fails_and_works_once_there_is_room():
    command = sys.platform == "linux" and rig.unshare("--mount")
    if not command:
        pytest.skip("needs a mount namespace, for a small file system of its own")
    code = """
        import contextlib, subprocess, pytest, rig
        with rig.Server(start=False) as server:
            mount = "mount", "-t", "tmpfs", "-o", "size=64k", "none", server.folder
            subprocess.run(mount, check=True)
            server.start()
            tmux = pp.Tmux(server.socket, timeout=30)
            pin = tmux.spawn(rig.SLEEP, owner="first")
            with contextlib.suppress(OSError):
                (server.folder / "filler").write_bytes(bytes(1 << 20))
            with pytest.raises(pp.Refused, match="No space left"):
                tmux.claim(pin, "second")
            print(tmux.prove(pin).status)
            (server.folder / "filler").unlink()
            print(tmux.claim(pin, "second").owner)
            server.stop()
            subprocess.run(["umount", "-l", server.folder], check=True)
    """
    assert rig.output([*command, *rig.script(code)]).split() == ["live", "second"]


@pytest.fixture
def claim_as_another_user(server):
    if os.getuid() != 0:
        pytest.skip("only root can become another user")
    code = """
        import os
        tmux, pin = pp.Tmux(sys.argv[1], timeout=30), pp.Pin.parse(sys.argv[2])
        tmux.claim(pin, pin.owner)  # This loads all that it needs while it still may.
        os.setgroups([]), os.setgid(int(sys.argv[4])), os.setuid(int(sys.argv[3]))
        try:
            print(tmux.claim(pin, "second").owner)
        except pp.Refused as error:
            print(error.code)
    """
    user = pwd.getpwnam("nobody")
    server("server-access", "-a", user.pw_name, check=False)  # Needed from tmux 3.3.
    os.chmod(server.socket, 0o666)

    def claim(pin):
        return rig.output(rig.script(code, server.socket, pin, user.pw_uid, user.pw_gid)).strip()

    return claim


def test_a_claim_by_a_user_who_cannot_record_it_fails(server, tmux, claim_as_another_user):
    server.folder.chmod(0o711)
    pin = tmux.spawn(rig.SLEEP, owner="first")
    assert claim_as_another_user(pin) == "not_ready"
    assert tmux.prove(pin).status == "live"


def test_a_claim_by_another_user_stops_the_former_owner(server, tmux, claim_as_another_user):
    server.folder.chmod(0o1777)
    former, job = pane_with_a_job(server)
    assert claim_as_another_user(former) == "second"
    close_pane(server, former)
    check_only_the_new_owner_can_kill(tmux, former, job)


def test_the_record_of_a_private_socket_is_private(server, tmux):
    os.chmod(server.socket, 0o600)
    tmux.claim("%0", "first")
    (record,) = server.folder.glob(".paneproof-claims-*")
    assert record.stat().st_mode & 0o777 == 0o600
