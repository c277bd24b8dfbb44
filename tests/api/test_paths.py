"""Any path may begin with `~`, and a store may be given by its path."""

import functools
import gc
import os
import shutil
from pathlib import Path

import psutil
import pytest

import paneproof as pp
import rig
from paneproof.testing import stand_in
from rig import SLEEP


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The home directory. The test must leave nothing in its working directory."""
    monkeypatch.chdir(tmp_path)
    yield Path.home()
    assert list(tmp_path.iterdir()) == []


def program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o700)


def test_stores_and_blocks_go_in_the_home_directory(home):
    pp.install_block("~/AGENTS.md", "text", marker="m")
    pp.Names(Path("~/names")).write("key", "name")
    with pp.Ledger("~/ledger"), pp.Follower("~/follower"):
        assert {"AGENTS.md", "names", "ledger", "follower"} <= set(os.listdir(home))
    assert pp.Pin("%0", socket_path="~/socket").socket_path == str(home / "socket")


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_path_is_expanded_on_the_side_that_uses_it(home, idle, monkeypatch, is_remote):
    (home / "work").mkdir()
    (home / "config").write_text("set -g @configured yes\n")
    program(home / "tmux", f'echo >> {home}/used; exec {shutil.which("tmux")} "$@"')
    program(home / "program", 'echo "in $(pwd -P) with $1."; exec sleep 600')
    program(home / "agent", f'exec {" ".join(stand_in())} "$@"')
    link = {}
    if is_remote:
        (here := home / "local home").mkdir()
        monkeypatch.setenv("HOME", str(here))
        program(here / "carrier", f'HOME={home} exec "$@"')
        link = {"via": ["~/carrier"], "remote_command": rig.PANEPROOF}
    settings = {"binary": "~/tmux", "config_file": "~/config", "timeout": 30}
    with pp.Tmux("~/socket", **settings, **link) as tmux:
        pin = tmux.spawn(["~/program", "~"], cwd="~/work", log="~/log", ledger="~/ledger")
        assert (tmux.socket_path, idle("show", "-gv", "@configured")) == (idle.socket, "yes")
        expected = f"in {home}/work with ~."
        rig.until(lambda: expected in (home / "log").read_text())
        tmux.respawn(pin, [Path("~/program"), "~"], cwd=Path("~"), log="~/second log")
        rig.until(lambda: f"in {home} with ~." in (home / "second log").read_text())
        options = {"kind": "stand-in", "direct": True, "env": {"TMPDIR": home}}
        with pp.Agent.start(tmux, ["~/agent"], cwd="~/work", **options) as agent:
            assert psutil.Process(agent.pin.pid).cwd() == str(home / "work")
    assert (home / "used").exists()
    assert (Path.home() / "ledger").exists()


def test_each_call_takes_a_store_by_its_path_and_leaves_it_closed(server, tmux):
    ledger, follower, names = (server.folder / it for it in ("l.db", "f.db", "names"))

    def debts():
        with pp.Ledger(ledger) as opened:
            return [debt.pin for debt in opened]

    def open_stores():
        processes = psutil.Process(), *psutil.Process().children()
        return [it.path for each in processes for it in each.open_files() if ".db" in it.path]

    gc.collect()
    gc.disable()
    try:
        pin = tmux.spawn(SLEEP, ledger=ledger)
        pin = tmux.claim(tmux.respawn(pin, SLEEP, ledger=str(ledger)), "owner", ledger)
        assert debts() == [pin]
        assert tmux.teardown([pin], ledger=ledger)
        pins = [tmux.ensure("key", SLEEP, name=it, names=names, ledger=ledger) for it in "ab"]
        assert (debts() * 2, pp.Names(names).read("key")) == (pins, "b")
        with pytest.raises(pp.CommandFailed):
            tmux.spawn(["no-such-program"], ledger=ledger)
        with pytest.raises(pp.Refused):
            tmux.submit(pins[0], "text", follower=follower, timeout=0)
        assert follower.exists()
        options = {"name": "c", "names": names, "ledger": ledger, "env": {"TMPDIR": server.folder}}
        with pp.Agent.ensure(tmux, "agent", stand_in(), **options) as agent:
            assert (debts()[-1], pp.Names(names).read("agent")) == (agent.pin, "c")
        assert open_stores() == []
    finally:
        gc.enable()


@pytest.mark.parametrize("options", [{}, {"cwd": "/"}, {"log": os.devnull}], ids=str)
@pytest.mark.parametrize("interrupt", [KeyboardInterrupt, TimeoutError])
def test_an_interrupt_while_a_path_is_expanded_arrives_as_itself(
    server, monkeypatch, options, interrupt
):
    tmux, before = pp.Tmux(server.socket), server.panes()
    pin, expand = tmux.pin("%0"), os.path.expanduser

    def interrupted(path):
        if path in (options.values() or ["sleep"]):
            raise interrupt
        return expand(path)

    monkeypatch.setattr(os.path, "expanduser", interrupted)
    for call in tmux.spawn, functools.partial(tmux.respawn, pin):
        with pytest.raises(interrupt):
            call(SLEEP, **options)
    assert server.panes() == before
