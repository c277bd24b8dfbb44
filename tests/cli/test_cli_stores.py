"""Ledgers, names, statuses and marked blocks."""

import json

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


def test_a_block_is_written_once(run, tmp_path):
    file = tmp_path / "notes.md"
    said = [run("block", file, "--marker", "m", stdin="text").split()[0] for _ in range(2)]
    assert (said, file.read_text().splitlines()[1]) == (["installed", "unchanged"], "text")
