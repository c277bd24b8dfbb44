"""A pin's text, and quoting through real tmux."""

import os
import pickle
import shlex

import psutil
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import paneproof as pp
import rig

PIECES = [
    *"#,{}[]()\\$'\";~%:.= \t\n\r-",
    "#(touch ran)",
    "$(touch ran)",
    "#{pid}",
    "#[",
    "한",
    "a",
]
NASTY = st.lists(st.sampled_from(PIECES), min_size=1, max_size=10).map("".join)
BYTES = st.binary(min_size=1, max_size=20).filter(lambda raw: b"\0" not in raw).map(os.fsdecode)


@given(st.text(), st.none() | st.integers(-5, 2**40), st.none() | NASTY, st.none() | BYTES)
def test_any_partial_pin_round_trips_as_one_shell_word(pane, pid, owner, socket):
    pin = pp.Pin(pane, pid, owner, socket and "/" + socket)
    assert pp.Pin.parse(str(pin)) == pin
    assert shlex.quote(str(pin)) == str(pin)


def test_a_full_pin_survives_text_pickle_and_a_saved_file(tmux):
    pin = tmux.claim("%0", "team: a")
    copies = (
        pp.Pin.parse(str(pin)),
        pp.Pin.parse(f"\ufeff {pin}\r\n"),
        pickle.loads(pickle.dumps(pin)),
    )
    assert {*copies} == {pin}
    assert tmux.prove(str(pin)).status == "live"
    assert pin != pp.Pin(pin.pane_id, pin.pid, pin.owner, pin.socket_path)


def test_cut_or_altered_text_is_refused(tmux):
    text = str(tmux.pin("%0"))
    for index in range(len(text)):
        other = "2" if text[index] == "1" else "1"
        for damaged in (text[:index], text[:index] + other + text[index + 1 :]):
            with pytest.raises(pp.InvalidInput, match="cannot read the pin"):
                pp.Pin.parse(damaged)
    with pytest.raises(ValueError, match="newer format"):
        pp.Pin.parse("pp2:anything")


@pytest.mark.parametrize("arguments", [(3,), ("%3", "12"), ("%3", 1, 5)])
def test_a_pin_refuses_the_wrong_types(arguments):
    with pytest.raises(TypeError):
        pp.Pin(*arguments)


def test_any_bytes_round_trip_through_tmux_and_nothing_runs(server, tmux, monkeypatch):
    monkeypatch.chdir(server.folder)
    server.restart()
    witness = tmux.pin(server.window())

    @settings(max_examples=60)
    @given(NASTY | BYTES)
    @example("".join(os.fsdecode(bytes([byte])) for byte in range(1, 256)))
    @example("\\\\$x\\101;")
    def check(text):
        tmux.command("%0", "set-option", "-p", "--", "@text", text + ".", witnesses=[witness])
        assert tmux.snapshot({"text": "#{@text}"})["%0"].fields["text"] == text + "."

    check()
    assert not (server.folder / "ran").exists()


def test_any_text_reaches_a_new_pane_as_text(server, tmux, monkeypatch):
    monkeypatch.chdir(server.folder)
    server.restart()

    @settings(max_examples=25)
    @given(NASTY, BYTES, st.booleans())
    @example("#(touch ran) '\"a,b}{ #[x] $HOME \\;", "\udcff", False)
    @example("#(touch ran) '\"a,b}{ #[x] $HOME \\;", "\udcff", True)
    @example(";", ";", False)
    def check(text, raw, split):
        folder = server.folder / f"in{text}"
        folder.mkdir(exist_ok=True)
        name = "".join(c for c in text if c not in ".:" and c.isprintable()) or "x"
        place = {"split": "%0"} if split else {"session": name, "window_name": name}
        argv = ["sh", "-c", "read line", text, raw]
        pin = tmux.spawn(argv, owner=text, cwd=folder, env={"A": text, "B": raw}, **place)
        process = psutil.Process(pin.pid)
        with open(f"/proc/{pin.pid}/cmdline", "rb") as file:
            assert file.read().split(b"\0")[:-1] == [os.fsencode(word) for word in argv]
        with open(f"/proc/{pin.pid}/environ", "rb") as file:
            assert {os.fsencode(f"A={text}"), os.fsencode(f"B={raw}")} <= {
                *file.read().split(b"\0")
            }
        assert process.cwd() == str(folder)
        found = tmux.find(owner=text) if split else tmux.find(name, name, text)
        assert [pane.pin for pane in found] == [pin]
        with pytest.raises(pp.Refused, match="in the foreground"):
            tmux.send(pin, "x", expect_command=text + "x")
        assert tmux.kill(pin, reap=False).status == "killed"

    if not os.path.exists("/proc/self"):
        pytest.skip("reads exact bytes from /proc")
    check()
    assert list(server.folder.rglob("ran")) == []
    assert rig.runs(server.pid)
