"""Names, ensure and whoami."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import paneproof as pp
import rig
from rig import SLEEP, until


@pytest.fixture
def names(tmp_path):
    return pp.Names(tmp_path / "names")


def test_a_name_is_its_file_else_the_variable_else_unknown(names, monkeypatch):
    assert names.read("a%3") == "unknown"
    monkeypatch.setenv("PANEPROOF_NAME", "born")
    names.write("a%3", " 이름 ")
    assert (names.directory / "a%3").read_text("utf-8") == names.read("a%3") == " 이름 "
    names.remove("a%3")
    names.remove("a%3")
    assert (names.read("a%3"), names.read("a%3", env="OTHER")) == ("born", "unknown")


@pytest.mark.parametrize("saved", [b"Ada\n", b"Ada\r\n", b"\xef\xbb\xbfAda", b"Ada \n \n"])
def test_a_file_that_was_edited_gives_the_same_name(names, saved):
    names.write("key", "old")
    names.path("key").write_bytes(saved)
    assert names.read("key") == "Ada"


def test_every_key_has_a_file_of_its_own_inside_the_folder(names):
    keys = ["../x", "..", ".", "/etc/x", "a/b", "a+2Fb", "a%2Fb", "a\0", "한" * 300, "x" * 1024]
    for index, key in enumerate(keys):
        names.write(key, f"name {index}")
    assert [names.read(key) for key in keys] == [f"name {index}" for index in range(len(keys))]
    assert set(names.directory.parent.rglob("*")) == {names.directory, *map(names.path, keys)}


def test_keys_that_differ_in_case_have_two_files_where_case_is_ignored(names, monkeypatch):
    names.write("Tab", "first")
    others = [names.directory / spelling for spelling in ("tAB", "tab", "TAB")]
    if not others[0].exists():
        # Links that no listing shows stand in for such a file system.
        for other in others:
            other.symlink_to("Tab")
        monkeypatch.setattr(os, "listdir", lambda _: ["Tab"])
    assert names.read("tab") == "unknown"
    names.remove("TAB")
    names.write("tab", "second")
    assert [names.read("Tab"), names.read("tab")] == ["first", "second"]
    assert names.path("Tab").name == "Tab"
    names.remove("Tab")
    assert [names.read("Tab"), names.read("tab")] == ["unknown", "second"]


def test_a_reader_never_sees_half_a_name(names):
    both = ["a" * 90_000, "b" * 90_000]
    names.write("key", both[0])
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(lambda: [names.write("key", name) for name in both * 30])
        while not writing.done():
            assert names.path("key").read_text() in both


def test_ensure_spawns_once_and_renames_on_each_reattach(server, tmux, names):
    pin = tmux.ensure("k", SLEEP, name="old", names=names, owner="team", env={"X": "1"})
    environment = psutil.Process(pin.pid).environ()
    assert [environment[name] for name in ("PANEPROOF_KEY", "PANEPROOF_NAME", "X")] == [
        "k",
        "old",
        "1",
    ]
    assert tmux.ensure("k", SLEEP, name="new", names=names, owner="team") == pin
    assert (names.read("k"), len(server.panes())) == ("new", 2)


def test_ensure_finds_a_pane_by_the_applications_own_variable(server, tmux, names):
    pane = server.window(options=["-e", "APP_KEY=k"])
    pin = tmux.ensure("k", SLEEP, name="today", names=names, key_env="APP_KEY", owner="team")
    assert (pin, names.read("k")) == (tmux.pin(pane, owner="team"), "today")
    respawned = tmux.respawn(pin, SLEEP)
    assert psutil.Process(respawned.pid).environ()["APP_KEY"] == "k"
    assert tmux.ensure("k", SLEEP, name="today", names=names) == respawned


def test_ensure_waits_for_a_pane_that_is_slow_to_start(server, tmux, names):
    slow = "sh", "-c", "sleep 0.5; exec sleep 600", "paneproof-gate"
    pane = server.window(*slow, options=["-e", "PANEPROOF_KEY=k"])
    assert tmux.ensure("k", SLEEP, name="n", names=names).pane_id == pane


def test_ensure_does_not_take_a_stranger_or_a_dead_pane(server, tmux, names):
    first = tmux.ensure("k", SLEEP, name="n", names=names)
    server.respawn(first.pane_id)
    second = tmux.ensure("k", ["true"], name="n", names=names, remain_on_exit=True)
    until(lambda: tmux.prove(second).reason == "dead")
    third = tmux.ensure("k", SLEEP, name="n", names=names)
    assert len({first.pane_id, second.pane_id, third.pane_id}) == 3


def test_an_ambiguous_ensure_changes_nothing(server, tmux, names):
    tmux.ensure("k", SLEEP, name="first", names=names, owner="theirs")
    for owner in ("ours", "theirs"):
        with pytest.raises(pp.Refused) as raised:
            tmux.ensure("k", SLEEP, name="second", names=names, owner=owner)
        assert (raised.value.code, names.read("k")) == ("ambiguous", "first")
        server.window(options=["-e", "PANEPROOF_KEY=k"])


def test_racing_calls_make_one_pane(idle, names, transport):
    code = """
        tmux = pp.Tmux(sys.argv[1], transport=sys.argv[3], timeout=30, config_file="/dev/null")
        print(tmux.ensure("k", ["sleep", "600"], name="n", names=pp.Names(sys.argv[2])))
    """
    command = rig.script(code, idle.socket, names.directory, transport)
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(5)]
    assert len({racer.communicate()[0] for racer in racers}) == len(idle.panes()) == 1


@pytest.mark.parametrize("environment", [["TMUX_PANE=%0"], ["-u", "TMUX"], ["TMUX=/wrong,1,0"]])
def test_whoami_is_not_misled_by_the_environment(server, tmux, environment, request):
    if environment != ["TMUX_PANE=%0"]:
        # The server is then found through the environment of the pane's shell.
        request.getfixturevalue("system_variables")
    said = server.folder / "said"
    hook = rig.script("open(sys.argv[1], 'w').write(str(pp.whoami()))", said)
    pin = tmux.spawn(["sh", "-c", '"$@"; exec sleep 600', "sh", "env", *environment, *hook])
    assert until(lambda: rig.read(said)).decode() == str(pin)


@pytest.mark.local
def test_whoami_outside_a_pane_is_none(server, tmux, idle, connect, monkeypatch):
    monkeypatch.setenv("TMUX_PANE", "%0")
    assert pp.whoami(tmux) is pp.whoami(connect(idle)) is None
    with server.stalled(), pytest.raises(pp.ProofUnavailable):
        pp.whoami(connect(server, timeout=0.1))
