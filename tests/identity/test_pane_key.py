"""`Pane.key`."""

import json
import pickle
import subprocess

import jsonschema

import paneproof as pp
import rig
from paneproof._serve.schema import schema
from paneproof._values.json import plain


def test_each_way_to_give_a_key_shows_and_agrees_with_find(server, tmux):
    adopted = server.window(options=["-e", "APP_KEY=adopted"])
    expected = {
        "%0": None,
        tmux.ensure("usual", rig.SLEEP).pane_id: "usual",
        tmux.ensure("own", rig.SLEEP, key_env="APP_KEY").pane_id: "own",
        tmux.spawn(rig.SLEEP, env={"PANEPROOF_KEY": "spawned"}).pane_id: "spawned",
        server.window(options=["-e", "PANEPROOF_KEY=by hand"]): "by hand",
        adopted: None,
    }
    assert {pane.id: pane.key for pane in tmux.snapshot()} == expected
    assert tmux.ensure("adopted", rig.SLEEP, key_env="APP_KEY").pane_id == adopted
    expected[adopted] = "adopted"
    assert {pane.id: pane.key for pane in tmux.find()} == expected
    for pane, key in expected.items():
        assert tmux.prove(pane).pane.key == key
        assert key is None or [(it.id, it.key) for it in tmux.find(key=key)] == [(pane, key)]


def test_a_pane_that_was_claimed_or_pinned_since_it_was_seen_keeps_its_key(tmux):
    pin = tmux.ensure("a", rig.SLEEP, key_env="APP_KEY")
    pane = tmux.prove(pin).pane
    tmux.claim(pane.pin, "team")
    assert (pane.key, pane.pin) == ("a", pin)


def test_a_dead_pane_has_its_key(tmux):
    pin = tmux.ensure("a", ["true"], remain_on_exit=True)
    tmux.wait_exit(pin)
    assert tmux.prove(pin).pane.key == "a"


def test_a_key_is_never_a_later_occupants(server, tmux):
    first = tmux.snapshot()["%0"]
    pin = tmux.respawn(first, rig.SLEEP, env={"PANEPROOF_KEY": "second"})
    assert (first.key, tmux.prove(pin).pane.key) == (None, "second")


def test_a_key_is_never_from_a_later_server(server, tmux):
    pane = tmux.prove(server.window()).pane
    server.restart()
    assert tmux.ensure("later", rig.SLEEP, session="main").pane_id == pane.id
    assert pane.key is None


def test_an_exit_has_the_key(tmux):
    pin = tmux.ensure("a", rig.SLEEP)
    with tmux.watch() as watcher:
        watcher.sync()
        tmux.kill(pin)
        (event,) = rig.until(watcher.sync)
    assert (event.kind, event.pane.key) == ("exited", "a")


def test_a_pane_that_is_seen_as_it_is_made_gets_its_key_in_an_event(server):
    code = """
        for number in range(20):
            pp.Tmux(sys.argv[1], timeout=30).ensure(f"k{number}", ["sleep", "600"], key_env="APP")
    """
    keys = {}
    with (
        pp.Tmux(server.socket, timeout=30).watch() as watcher,
        subprocess.Popen(rig.script(code, server.socket)),
    ):
        while set(keys.values()) != {None, *(f"k{number}" for number in range(20))}:
            keys |= {it.pane.id: it.pane.key for it in rig.until(watcher.sync)}
    assert len(keys) == 21


def test_a_pickle_keeps_the_key_and_needs_no_server(server, tmux):
    stored = pickle.dumps(tmux.prove(tmux.ensure("a", rig.SLEEP)).pane)
    server.stop()
    code = "import pickle; print(pickle.loads(bytes.fromhex(sys.argv[1])).key)"
    assert rig.output(rig.script(code, stored.hex())) == "a\n"


def test_a_pickle_from_before_keys_has_none(monkeypatch, tmp_path):
    # The pickle also holds stores, which open their files in the current directory.
    monkeypatch.chdir(tmp_path)
    values = pickle.loads((rig.ROOT / "tests/formats/v1/values.pickle").read_bytes())
    assert values[1].pane.key is None


def test_the_json_has_the_key_and_fits_the_schema(tmux):
    pane = tmux.prove(tmux.ensure("a", rig.SLEEP)).pane
    sent = json.loads(json.dumps(pane, default=plain))
    described = schema()["components"]["schemas"]["Pane"]
    jsonschema.validate(sent, described)
    assert sent["key"] == "a"
    assert {"type": "string"} in described["properties"]["key"]["anyOf"]


def test_reading_a_key_needs_no_answer_from_tmux(server, tmux):
    tmux.ensure("a", rig.SLEEP, key_env="APP_KEY")
    server.window(options=["-e", "PANEPROOF_KEY=b"])
    snapshot = tmux.snapshot()
    with server.stalled():
        assert {pane.key for pane in snapshot} == {None, "a", "b"}
