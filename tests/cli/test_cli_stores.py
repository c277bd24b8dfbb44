"""Ledgers, names, statuses and marked blocks."""

import json
import subprocess

import paneproof as pp
import rig


def test_debts_and_teardown(run, server, tmp_path, monkeypatch):
    monkeypatch.setenv("PANEPROOF_LEDGER", str(tmp_path / "ledger"))
    tmux = pp.Tmux(server.socket)
    first, second = (tmux.spawn(rig.SLEEP, owner="team") for _ in range(2))
    assert run("debt", "add", first) == "1"
    assert run("-S", server.socket, "debt", "add", "%0") == "2"
    assert run("debt", "replay", status=4) == "%1\tkilled\n%0\trefused\tpid_missing"
    assert run("debt", "list") == "2\t%0\t-\tdue\tpid_missing"
    run("debt", "forget", 2)
    assert run("-S", server.socket, "teardown", "--owner", "team") == f"{second.pane_id}\tkilled"
    assert run("debt", "list", "--json") == "[]"


def test_a_replay_shows_its_progress_on_a_terminal(run, default, tmp_path, terminal):
    run("debt", "add", run("pin", "%0"), "--ledger", "ledger")
    with default.stalled():
        screen = terminal(f"paneproof --timeout 60 debt replay --ledger {tmp_path}/ledger")
        rig.until(lambda: "Replaying debts" in screen())
    rig.until(lambda: "[exit " in screen())
    assert screen().split() == ["%0", "killed", "[exit", "0]"]


def test_names_and_statuses_take_their_stores_from_the_environment(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PANEPROOF_NAMES", str(tmp_path / "names"))
    monkeypatch.setenv("PANEPROOF_FOLLOWER", str(tmp_path / "follower"))
    monkeypatch.setenv("PANEPROOF_KEY", "A")
    run("name", "set", "A", "Builder")
    assert run("name", "get") == "Builder"
    run("status", "post", "A", stdin='\ufeff{"prompt": "hi"}\r\n')
    pp.Follower(tmp_path / "follower").sync([pp.Terminal("t", "A", "B")])
    assert (run("status", "get", "B"), run("status", "get", "A")) == ('{"prompt": "hi"}', "null")
    assert json.loads(run("status", "get", "B", "--json"))["origin"] == "hook"


def test_a_status_follows_its_terminal(run):
    store = "--follower", "follower"
    run("status", "post", "A", '{"state": "idle"}', *store)
    moves = run("status", "sync", *store, stdin='[{"id": "t", "exported": "A", "shown": "B"}]')
    assert (json.loads(moves)[0]["target"], run("status", "resolve", "A", *store)) == ("B", "B")
    assert json.loads(run("status", "transfer", "t", "C", *store))["target"] == "C"
    assert run("status", "wait", "C", "--state=idle", *store) == '{"state": "idle"}'
    run("status", "clear", "C", *store)
    run("status", "wait", "C", "--timeout=0", *store, status=6)


def test_a_store_that_does_not_exist_reads_as_an_empty_one(run, tmp_path):
    assert run("debt", "replay", "--json", "--ledger", "new/ledger") == "[]"
    assert run("status", "get", "A", "--follower", "new/follower") == "null"
    run("status", "wait", "A", "--timeout=0", "--follower", "new/follower", status=6)
    assert not (tmp_path / "new").exists()


def test_a_wait_for_a_status_may_begin_before_its_store_exists(tmp_path):
    words = [*rig.PANEPROOF, "status", "wait", "A", "--follower", tmp_path / "follower"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as waiter:
        assert b"does not exist yet" in waiter.stderr.readline()
        pp.Follower(tmp_path / "follower").post("A", "idle")
        assert (waiter.stdout.read(), waiter.wait()) == (b'"idle"\n', 0)


def test_a_block_is_written_once(run, tmp_path):
    file = tmp_path / "notes.md"
    said = [run("block", file, "--marker", "m", stdin="text").split()[0] for _ in range(2)]
    assert (said, file.read_text().splitlines()[1]) == (["installed", "unchanged"], "text")
