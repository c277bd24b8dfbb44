"""What a release stored must open for ever. Add samples to `formats`; never change one."""

import contextlib
import functools
import json
import pickle
import shutil
import sqlite3
import sys

import pytest

import paneproof as pp
import rig
from paneproof._agents import last_conversation
from paneproof._agents.kinds import kinds


@pytest.fixture
def v1(tmp_path):
    return shutil.copytree(rig.ROOT / "tests/formats/v1", tmp_path / "v1")


def pins(v1):
    return [pp.Pin.parse(line) for line in (v1 / "pins.txt").read_text().splitlines()]


def test_pin_text(v1, tmux):
    full, partial = pins(v1)
    assert (full.pane_id, full.pid, full.owner) == ("%3", 4242, "team:a")
    assert partial == pp.Pin("%4", 4243, None, "/run/sample/socket")
    assert f"{full}\n{partial}\n" == (v1 / "pins.txt").read_text()
    assert tmux.prove(full).reason == "other_server"


def test_tags(v1, server, tmux):
    for line in (v1 / "tags.txt").read_text().splitlines():
        server("set-option", "-pF", "-t", "%0", *line.split())
    pin = tmux.ensure("tab 1", rig.SLEEP, name="n", names=pp.Names(v1))
    assert (pin.pane_id, pin.owner) == ("%0", "team:a é")
    assert rig.psutil.Process(tmux.respawn(pin, rig.SLEEP).pid).environ()["APP_KEY"] == "tab 1"


def test_ledger(v1):
    ledger, (full, partial) = pp.Ledger(v1 / "ledger.db"), pins(v1)
    assert list(ledger) == [
        pp.Debt(1, full, (), None, False, "timeout", False),
        pp.Debt(2, partial, (full,), "agent --id 4", True, None, True),
    ]
    assert ledger.replay() == (pp.Outcome(partial, "unknown", "no_server"),)
    assert [ledger.record(pin).id for pin in (full, partial)] == [1, 2]


def test_follower_store(v1):
    follower = pp.Follower(v1 / "follower.db")
    assert follower.sync([pp.Terminal("t1", "A", "B"), pp.Terminal("t2", "C", "C")]) == ()
    assert (follower.status("B").data, follower.status("D").origin) == ({"prompt": "hi"}, "osc")


def test_name_files(v1):
    assert [*map(pp.Names(v1 / "names").read, ["tab-1", "a/b é"])] == ["Builder", "Tester"]


def test_marked_block(v1):
    before = (v1 / "block.md").read_text()
    assert not pp.install_block(v1 / "block.md", "The text.", marker="sample")
    assert pp.install_block(v1 / "block.md", "Other.", marker="sample")
    assert (v1 / "block.md").read_text() == before.replace("The text.", "Other.")


def test_a_ledger_is_migrated_with_its_members_and_its_next_id(v1):
    def rows(query):
        with contextlib.closing(sqlite3.connect(v1 / "used-ledger.db")) as db:
            return db.execute(query).fetchall()

    query = "SELECT id, place, socket, pin, witnesses, command, reap, holder, members FROM debts"
    before, ledger = rows(query), pp.Ledger(v1 / "used-ledger.db")
    assert (rows(query), rows("PRAGMA user_version")) == (before, [(2,)])
    assert [(debt.id, debt.daemons) for debt in ledger] == [(1, False)]
    assert before[0][-1].startswith("1:")
    assert ledger.record("%9").id == 3


def test_pickles(v1, monkeypatch):
    monkeypatch.chdir(v1)
    full, _ = pins(v1)
    pane = pp.Pane("%3", 4242, True, 7, "$0", "@1", "team:a", {"a": "b"}, full)
    *values, tmux, ledger, follower, names = pickle.loads((v1 / "values.pickle").read_bytes())
    assert values == [
        full,
        pp.Gone("dead", pane),
        pp.Event("exited", pane, pane),
        pp.Report([pp.Outcome(full, "killed", None, (5,))]),
        pp.Debt(1, full, (), None, True, None, True),
        pp.Terminal("t", "A", "B"),
        pp.Move("transfer", "t", "A", "B"),
        pp.Status(1, "hook", 2.0),
    ]
    assert (tmux.prove("%0").reason, len(list(ledger))) == ("no_server", 2)
    assert (follower.resolve("A"), names.read("tab-1")) == ("B", "Builder")


@pytest.fixture
def v2(tmp_path):
    return shutil.copytree(rig.ROOT / "tests/formats/v2", tmp_path / "v2")


def test_a_follower_store_is_migrated_with_its_deliveries(v2):
    follower = pp.Follower(v2 / "follower.db")
    assert (follower.status("B").data, follower._is_reported(1, 0)) == ({"state": "idle"}, False)
    event = '{"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "hello"}'
    with contextlib.closing(sqlite3.connect(follower.path)) as db, db:
        db.execute("UPDATE deliveries SET expires_at = 1e99")
    rig.output([*rig.HOOK, follower.path], input=event)
    assert (follower._is_reported(1, 0), follower.status("B").data["state"]) == (True, "working")


def test_a_follower_store_gains_its_log_and_keeps_a_transfer(tmp_path):
    follower = pp.Follower(shutil.copy(rig.ROOT / "tests/formats/v3/follower.db", tmp_path))
    terminals = [("t1", "A", "B"), ("t2", "C", "C"), ("t3", "E", None, False)]
    assert follower.sync(pp.Terminal(*it) for it in terminals) == ()
    assert [follower.status(key).data for key in "BD"] == [{"state": "idle"}, "title"]
    with contextlib.closing(sqlite3.connect(follower.path)) as db:
        found = [db.execute(f"PRAGMA {it}").fetchone() for it in ("user_version", "journal_mode")]
    assert found == [(4,), ("wal",)]


def test_a_follower_store_with_a_log_opens_whole(tmp_path):
    follower = pp.Follower(shutil.copy(rig.ROOT / "tests/formats/v4/follower.db", tmp_path))
    assert follower.sync([pp.Terminal("t1", "A", "B")]) == ()
    assert (follower.resolve("A"), follower.status("B").data) == ("B", {"state": "idle"})


def test_a_keys_last_conversation_is_found(tmp_path):
    note = (rig.ROOT / "tests/formats/v1/conversation.json").read_text()
    (path := tmp_path / "note").write_text(note.replace("/home/agent", str(tmp_path)))
    (tmp_path / "projects/work").mkdir(parents=True)
    assert last_conversation.resumable(path, kinds()["claude"]) is None
    shutil.copy(rig.ROOT / "tests/formats/claude.jsonl", tmp_path / "projects/work/s1.jsonl")
    assert last_conversation.resumable(path, kinds()["claude"]) == "s1"


def test_pickles_of_the_second_release(v2):
    receipt, reading = pickle.loads((v2 / "values.pickle").read_bytes())
    assert (receipt, reading) == (pp.Receipt("screen", 1, "m"), pp.Reading("a\n", "m", False))


def moved(mark, other):
    """`mark` for the occupant of the mark `other`, with its checksum, which is of FNV-1a."""
    body = f"ppm1:{other[5:].partition('.')[0]}.{mark.rpartition(':')[0].partition('.')[2]}"

    def step(digest, byte):
        return (digest ^ byte) * 0x100_0000_01B3 % 2**64

    return f"{body}:{functools.reduce(step, body.encode(), 0xCBF2_9CE4_8422_2325) >> 32:08x}"


@pytest.mark.one_transport
@pytest.mark.parametrize("later", [3, 150])
def test_marks_of_the_second_release(v2, server, tmux, later):
    """Each was taken by `read` or `wait_for` in a pane of 80 by 24, after some numbered lines."""
    for limit, count, *marks in json.loads((v2 / "marks.json").read_text()):
        server("set-option", "-g", "history-limit", limit)
        pane, say = server.speaker()
        lines = [f"line {number}\n" for number in range(count + later)]
        say("".join(lines))
        own = tmux.wait_for(pane, lines[-1]).mark
        for mark in (moved(it, own) for it in marks):
            reading, new = tmux.read(pane, mark), "".join(lines[count:])
            assert (reading.text, reading.lost) == (new, False), (limit, count)
            assert tmux.wait_for(pane, lines[-1], since=mark).text.strip() == new.strip()


def test_a_program_may_give_up_reading_libraries_once_it_has_used_one_name(server):
    program = f"""if 1:
        import sys
        import paneproof as pp
        pp.Tmux
        sys.meta_path.clear()
        tmux, ledger, names = pp.Tmux({server.socket!r}), pp.Ledger("l.db"), pp.Names("names")
        pin = tmux.ensure("k" * 250, ["cat"], name="n", names=names, ledger=ledger)
        tmux.send(pin, "said", enter=True)
        tmux.wait_for(pin, "said")
        pp.Follower("f.db").post("key", 1)
        pp.install_block("notes.md", "text", marker="m")
        ledger.record(pin), ledger.record(pp.Pin("%9", 1, socket_path="other"))
        print(ledger.replay()[0].status, tmux.prove(pin).status)
    """
    assert rig.output([sys.executable, "-c", program], cwd=server.folder) == "killed gone\n"
