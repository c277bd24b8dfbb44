import contextlib
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys

import pytest

import paneproof as pp
import rig
from paneproof import Move, _native
from paneproof._stores import posts
from rig import SLEEP, until


@pytest.fixture
def follower(tmp_path):
    return pp.Follower(tmp_path / "follower")


def inventory(text):
    """`1:A/B` exports A and is shown as B. A trailing `!` means not connected."""
    terminals = []
    for word in text.split():
        name, keys = word.rstrip("!").split(":")
        exported, shown = keys.split("/")
        terminals.append(pp.Terminal(name, exported or None, shown or None, "!" not in word))
    return terminals


def shows(follower, keys="ABCXY"):
    return {key: status.data for key in keys if (status := follower.status(key))}


@pytest.mark.parametrize(
    ("before", "after", "moves", "aliases"),
    [
        ("", "1:A/A", [], ""),
        ("1:A/B", "1:A/A", ["return 1 B A"], ""),
        ("", "1:A/B", ["transfer 1 A B"], "AB"),
        ("1:A/B", "1:A/C", ["transfer 1 B C"], "AC"),
        ("1:A/X 2:B/Y", "1:A/Y 2:B/X", ["transfer 1 X Y", "transfer 2 Y X"], "AY BX"),
        ("", "1:A/B 2:B/A", [], ""),
        ("", "1:A/B 2:B/C", [], ""),
        ("1:A/B", "1:A/B 2:A/C", ["return 1 B A"], ""),
        ("1:A/B", "1:A/B 2:/B", ["return 1 B A"], ""),
        ("", "1:A/B 2:B/B!", ["transfer 1 A B"], "AB"),
        ("1:A/B", "1:/B", [], "AB"),
        ("1:A/B", "1:A/", [], "AB"),
        ("1:A/B", "1:A/C!", [], "AB"),
        ("1:A/B", "1:A/B! 2:A/A", ["return 1 B A"], ""),
        ("1:A/B", "1:A/B! 2:B/C", ["transfer 2 B C"], "AB BC"),
        ("1:A/B", "1:C/B", ["return 1 B A", "transfer 1 C B"], "CB"),
        ("1:A/B", "", ["clear 1 B None"], ""),
        ("1:A/B", "2:A/C", ["clear 1 B None", "transfer 2 A C"], "AC"),
    ],
)
def test_the_rule(follower, before, after, moves, aliases):
    follower.sync(inventory(before))
    found = follower.sync(inventory(after))
    assert [f"{m.kind} {m.terminal} {m.source} {m.target}" for m in found] == moves
    assert [key + to for key in "ABCXY" if (to := follower.resolve(key)) != key] == aliases.split()
    assert pp.Follower(follower.path).sync(inventory(after)) == ()


def test_a_status_follows_its_terminal_through_a_restart_and_back(follower):
    follower.sync(inventory("1:A/A"))
    follower.post("A", {"prompt": "old"})
    follower.post("B", "title", origin="osc")
    host = pp.Follower(follower.path)
    assert host.sync(inventory("1:A/B")) == (Move("transfer", "1", "A", "B"),)
    assert shows(host) == {"B": {"prompt": "old"}}
    follower.post("A", "new")
    assert (host.status("B").data, host.status("B").origin) == ("new", "hook")
    host.sync(inventory("1:A/B 2:A/A"))
    assert shows(host) == {"A": "new", "B": "title"}
    assert follower.sync(inventory("1:A/A")) == ()
    assert host.sync(inventory("1:A/B")) != ()


def test_swapped_terminals_keep_their_own_statuses(follower):
    follower.sync(inventory("1:A/X 2:B/Y"))
    follower.post("A", "a")
    follower.post("B", "b")
    follower.sync(inventory("1:A/Y 2:B/X"))
    assert shows(follower) == {"Y": "a", "X": "b"}


@pytest.mark.parametrize("first", ["1:A/B", "1:A/B!"])
def test_a_newcomer_keeps_its_status(follower, first):
    follower.sync(inventory("1:A/B"))
    follower.post("B", "newcomer")
    follower.post("A", "aliased")
    assert shows(follower) == {"B": "aliased"}
    follower.sync(inventory(f"{first} 2:B/B"))
    assert follower.status("B").data == "newcomer"


def test_an_osc_post_follows_unless_a_terminal_is_shown_there(follower):
    follower.post("A", "title", origin="osc")
    follower.sync(inventory("1:A/B"))
    assert shows(follower) == {"B": "title"}
    follower.sync(inventory("1:A/B! 2:/A"))
    assert shows(follower) == {"A": "title"}


def test_an_exit_clears_the_status_unless_another_exports_the_key(follower):
    follower.sync(inventory("1:A/X 2:B/B 3:C/C"))
    for key in "ABC":
        follower.post(key, key)
    follower.post("X", "title", origin="osc")
    follower.sync(inventory("4:C/C"))
    assert shows(follower) == {"C": "C"}


def test_clear_deletes_what_shows_there_and_keeps_the_alias(follower):
    follower.sync(inventory("1:A/B"))
    follower.post("A", 1)
    follower.post("B", 2, origin="osc")
    follower.post("C", 3)
    follower.clear("B")
    assert (shows(follower), follower.resolve("A")) == ({"C": 3}, "B")


@pytest.mark.parametrize("left", ["A", "B"])
def test_a_late_sync_does_not_bounce_an_explicit_transfer(follower, left):
    follower.sync(inventory(f"1:A/{left}"))
    assert follower.transfer("1", "C") == Move("transfer", "1", left, "C")
    assert follower.transfer("1", "X") == Move("transfer", "1", "C", "X")
    assert follower.transfer("1", "X") is None
    for late in (f"1:A/{left}", "1:A/C 2:Y/X!", "1:A/"):
        assert pp.Follower(follower.path).sync(inventory(late)) == ()
    assert follower.sync(inventory("1:A/X")) == ()
    assert follower.sync(inventory("1:A/C")) == (Move("transfer", "1", "X", "C"),)


def test_a_transfer_that_would_be_a_guess_is_refused(follower):
    follower.sync(inventory("1:A/A 2:B/B"))
    for terminal, code in (("1", "ambiguous"), ("9", "not_ready")):
        with pytest.raises(pp.Refused) as raised:
            follower.transfer(terminal, "B")
        assert raised.value.code == code


def test_explain_says_why(follower):
    follower.sync(inventory("1:A/B 2:B/B 3:C/X! 4:/Y"))
    assert follower.explain("1") == '"1" did not move: "2" also claims "B"'
    assert "the key that it exports" in follower.explain("2")
    assert "not connected" in follower.explain("3")
    assert "exports no key" in follower.explain("4")
    assert "not in the last inventory. Give the id of a Terminal" in follower.explain("%0")


def stored_bytes(follower):
    return b"".join(rig.Path(follower.path + end).read_bytes() for end in ("", "-wal"))


def test_an_unchanged_inventory_writes_nothing(follower):
    follower.sync(inventory("1:A/B 2:C/C!"))
    content = stored_bytes(follower)
    for host in (follower, pp.Follower(follower.path)):
        assert host.sync(inventory("2:C/C! 1:A/B")) == host.sync(inventory("1:A/B 2:C/C!")) == ()
    assert stored_bytes(follower) == content


def test_a_sync_reads_and_writes_only_what_changed(follower):
    def steps_of_one_change(count):
        terminals = [pp.Terminal(f"t{n}", f"a{n}", f"b{n}") for n in range(count)]
        follower.sync(terminals)
        for terminal in terminals:
            follower.post(terminal.exported, 1)
        steps = []
        follower._connection().set_progress_handler(lambda: steps.append(1), 1)
        for key in "XY":
            steps.clear()
            terminals[5] = pp.Terminal("t5", "a5", key)
            assert follower.sync(terminals)[0].target == key
        return len(steps)

    assert 0 < steps_of_one_change(500) <= steps_of_one_change(10)


def test_an_alias_survives_a_kill_of_its_process(follower):
    follower.close()
    code = """
        import os
        host = pp.Follower(sys.argv[1])
        host.sync([pp.Terminal("1", "A", "B")])
        os.kill(os.getpid(), 9)
    """
    assert subprocess.run(rig.script(code, follower.path)).returncode == -signal.SIGKILL
    assert follower.resolve("A") == "B"


def post_from_another_process(follower, key):
    rig.output(rig.script("pp.Follower(sys.argv[1]).post(sys.argv[2], 1)", follower.path, key))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has locks that outlast a close")
def test_a_host_that_copies_its_store_still_shares_it(follower, tmp_path):
    shutil.copy(follower.path, tmp_path / "backup")
    for key in "AB":
        post_from_another_process(follower, key)
        assert follower.status(key).data == 1


def test_a_store_that_is_deleted_while_in_use_starts_afresh(follower):
    follower.post("A", 1)
    os.unlink(follower.path)
    post_from_another_process(follower, "B")
    follower.close()
    assert shows(follower) == {"B": 1}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_shares_the_store_after_its_parent_has_closed_it(follower):
    follower.post("A", 1)
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.read(reader, 1)
            follower.post("B", 1)
            post_from_another_process(follower, "C")
            follower.sync(inventory("1:C/X"))
        finally:
            os._exit(0)
    follower.close()
    os.write(writer, b"!")
    os.waitpid(child, 0)
    os.close(reader), os.close(writer)
    assert shows(follower) == {"A": 1, "B": 1, "X": 1}


def test_a_prompt_is_in_neither_the_file_nor_its_log(follower):
    event = '{"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "a secret"}'
    rig.output([*rig.HOOK, follower.path], input=event)
    assert b"working" in stored_bytes(follower)
    assert b"a secret" not in stored_bytes(follower)


def test_a_sync_that_could_not_be_stored_is_made_again(follower):
    follower.sync(inventory("1:A/B"))
    with contextlib.closing(sqlite3.connect(follower.path, isolation_level=None)) as db:
        db.execute(
            "CREATE TRIGGER no BEFORE UPDATE ON generation BEGIN SELECT raise(FAIL, ''); END"
        )
        with pytest.raises(pp.StoreError):
            follower.sync(inventory("1:A/C"))
        db.execute("DROP TRIGGER no")
    assert follower.sync(inventory("1:A/C")) == (Move("transfer", "1", "B", "C"),)


@pytest.mark.parametrize("changed", ["2:A/B", "1:C/B", "1:A/C", "1:A/B!", "1:/AB", "1:AB/"])
def test_an_idle_host_sees_a_change_in_any_one_attribute(follower, changed):
    follower.sync(inventory("1:A/B"))
    before = follower.explain("1")
    follower.sync(inventory(changed))
    assert follower.explain("1") != before


def test_an_inventory_takes_subclasses_and_nothing_else(follower):
    class Tab(pp.Terminal):
        pass

    assert follower.sync([Tab("1", "A", "B")]) == (Move("transfer", "1", "A", "B"),)
    assert follower.sync([Tab("1", "A", "B")]) == ()
    for wrong in (["1"], ["1", "2"]):
        with pytest.raises(TypeError, match="Terminal"):
            follower.sync(wrong)
    assert follower.resolve("A") == "B"


def test_an_idle_host_still_sees_what_another_process_changed(follower):
    follower.sync(inventory("1:A/B"))
    until(lambda: _native.stamp(follower._file))
    assert follower.sync(inventory("1:A/B")) == ()
    pp.Follower(follower.path).sync(inventory("1:A/C"))
    assert follower.sync(inventory("1:A/B")) == (Move("transfer", "1", "C", "B"),)


def test_bad_input_loses_nothing(follower):
    follower.sync(inventory("1:A/B"))
    follower.post("A", "kept")
    for call in (
        lambda: follower.sync(inventory("2:C/C 2:X/X")),
        lambda: follower.post("A", object()),
        lambda: follower.post("A", 1, origin="other"),
        lambda: follower.post("", 1),
    ):
        with pytest.raises(pp.InvalidInput):
            call()
    assert shows(follower) == {"B": "kept"}
    with pytest.raises(pp.StoreError, match="no ledger"):
        pp.Ledger(follower.path)


def test_unclaimed_statuses_do_not_pile_up(follower, monkeypatch):
    monkeypatch.setattr(posts, "MOST_UNCLAIMED", 10)
    follower.sync(inventory("1:A/B"))
    keys = ["A", *map(str, range(posts.PRUNE_EVERY - 1))]
    for key in keys:
        follower.post(key, key)
    assert list(shows(follower, ["B", *keys])) == ["B", *keys[-10:]]
    monkeypatch.setattr(posts, "UNCLAIMED_SECONDS", 0)
    follower.sync(inventory("1:A/C"))
    assert shows(follower, ["C", *keys]) == {"C": "A"}


def test_no_post_is_lost_while_the_host_moves(follower):
    code = """
        for number in range(30):
            pp.Follower(sys.argv[1]).post(sys.argv[2], number)
    """
    hooks = [subprocess.Popen(rig.script(code, follower.path, key)) for key in "AB"]
    while any(hook.poll() is None for hook in hooks):
        follower.sync(inventory("1:A/Y 2:B/X"))
        follower.sync(inventory("1:A/X 2:B/Y"))
    assert shows(follower) == {"X": 29, "Y": 29}


class Model:
    """The table in docs/reference/followers.md, with no thought for speed."""

    def __init__(self):
        self.keys, self.aliases, self.posts, self.live = {}, {}, {}, []

    def sync(self, terminals):
        gone = [self.keys.pop(id_) for id_ in set(self.keys) - {t.id for t in terminals}]
        self.aliases = {t.id: self.aliases[t.id] for t in terminals if t.id in self.aliases}
        self.live = [t for t in terminals if t.connected]
        for t in terminals:
            others = [other for other in self.live if other is not t]
            if t.exported and t.exported != self.keys.get(t.id):
                self.keys[t.id] = t.exported
                self.aliases.pop(t.id, None)
            if t.connected and t.exported and t.shown:
                self.aliases.pop(t.id, None)
                rivals = [o for o in others if {o.exported, o.shown} & {t.exported, t.shown}]
                if t.exported != t.shown and not rivals:
                    self.aliases[t.id] = t.shown
            elif any(o.exported and o.exported == self.keys.get(t.id) for o in others):
                self.aliases.pop(t.id, None)
        for key in set(gone) - set(self.keys.values()):
            self.posts.pop(key, None)

    def resolve(self, key):
        return next((to for id_, to in self.aliases.items() if self.keys[id_] == key), key)

    def status(self, key):
        def rank(posted):
            return (
                any(self.keys.get(t.id) == posted for t in self.live),
                posted != key,
                self.posts[posted],
            )

        showing = [posted for posted in self.posts if self.resolve(posted) == key]
        return self.posts[max(showing, key=rank)] if showing else None


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.long
def test_the_follower_agrees_with_a_simple_model(follower, seed):
    dice, model, keys, terminals = random.Random(seed), Model(), "ABCDEFG", {}
    for step in range(120):
        name = dice.choice("1234")
        exported = terminals[name].exported if name in terminals and dice.random() < 0.7 else None
        terminals[name] = pp.Terminal(
            name,
            exported or dice.choice([*keys, None]),
            dice.choice([*keys, None]),
            dice.random() < 0.8,
        )
        if dice.random() < 0.15:
            del terminals[dice.choice(list(terminals))]
        key = dice.choice(keys)
        follower.post(key, step + 1)
        model.posts[key] = step + 1
        follower.sync(terminals.values())
        model.sync(list(terminals.values()))
        assert [*map(follower.resolve, keys)] == [*map(model.resolve, keys)]
        assert shows(follower, keys) == {
            key: model.status(key) for key in keys if model.status(key)
        }
        assert pp.Follower(follower.path).sync(terminals.values()) == ()


def edit_at_random(dice, terminals, keys):
    """Adds, changes, removes, repositions or copies a few terminals."""
    for _ in range(dice.choice([0, 1, 1, 1, 2, 5])):
        name, place = str(dice.randrange(8)), dice.randint(0, len(terminals))
        old = next((it for it in terminals if it.id == name), None)
        if old is not None:
            place = terminals.index(old) if dice.random() < 0.8 else place
            terminals.remove(old)
        exported = old.exported if old and dice.random() < 0.7 else dice.choice([*keys, None])
        new = pp.Terminal(name, exported, dice.choice([*keys, None]), dice.random() < 0.85)
        terminals[place:place] = dice.choices([[new], [], [old or new]], [6, 1, 1])[0]
    if dice.random() < 0.2:
        terminals[:] = [pp.Terminal(t.id, t.exported, t.shown, t.connected) for t in terminals]


@pytest.mark.parametrize("keys", ["ABC", "ABCDEFGH", "ABCDEFGHIJKLMNOP"])
def test_a_running_follower_agrees_with_one_that_judges_every_terminal_afresh(tmp_path, keys):
    running, other = pp.Follower(tmp_path / "running"), pp.Follower(tmp_path / "other")
    dice, terminals = random.Random(keys), []

    def attempt(host, terminal, key):
        try:
            return host.transfer(terminal, key)
        except pp.Refused as refusal:
            return str(refusal)

    def rows(host):
        with host._transaction(write=False) as db:
            queries = "SELECT * FROM terminals", "SELECT key, origin, data FROM posts"
            return [set(map(tuple, db.execute(query))) for query in queries]

    for step in range(600):
        edit_at_random(dice, terminals, keys)
        key, origin, fresh = (
            dice.choice(keys),
            dice.choice(["hook", "osc"]),
            pp.Follower(other.path),
        )
        for host in (running, fresh):
            host.post(key, step, origin=origin)
        if dice.random() < 0.3:
            terminal = str(dice.randrange(8))
            assert attempt(running, terminal, key) == attempt(other, terminal, key)
        moves = [sorted(it.sync(terminals), key=lambda m: m.terminal) for it in (running, fresh)]
        assert moves[0] == moves[1]
        assert rows(running) == rows(fresh)
        fresh.close()


def terminals(tmux):
    return tmux.snapshot({"key": "#{@key}"}).terminals(exported="APP_KEY", shown="key")


def test_terminals_come_from_real_environments_and_name_their_server(server, tmux):
    pin = tmux.spawn(SLEEP, env={"APP_KEY": "A"}, remain_on_exit=True, session="main")
    tmux.command(pin, "set-option", "-p", "@key", "B")
    first = terminals(tmux)
    assert [(t.exported, t.shown, t.connected) for t in first] == [
        (None, None, True),
        ("A", "B", True),
    ]
    pin = tmux.respawn(pin, SLEEP, env={"APP_KEY": "C"})
    assert terminals(tmux)[1] == pp.Terminal(first[1].id, "C", "B")
    tmux.press(pin, "C-c")
    until(lambda: not terminals(tmux)[1].connected)
    with pytest.raises(pp.InvalidInput, match="fields"):
        tmux.snapshot().terminals("APP_KEY", "key")
    server.restart()
    assert terminals(tmux)[0].id != first[0].id


def has_settled(snapshot):
    """Whether every occupant is so old that it will not be read again for 0.15 s."""
    pause = snapshot._native.terminals("APP_KEY", "key", None).pause
    return pause is None or pause > 0.15


def test_what_was_read_before_the_program_started_is_not_remembered(server, tmux):
    go = server.folder / "go"
    server.window(
        "sh", "-c", f"until [ -e {go} ]; do sleep 0.01; done; exec env APP_KEY=A sleep 600"
    )
    until(lambda: has_settled(tmux.snapshot({"key": ""})))
    assert terminals(tmux)[1].exported is None
    go.touch()
    until(lambda: terminals(tmux)[1].exported == "A")


@pytest.mark.local
def test_a_snapshot_learns_the_key_of_a_pane_that_was_still_at_its_gate(server, tmux):
    go = server.folder / "go"
    wait = f"until [ -e {go} ]; do sleep 0.01; done; exec sleep 600"
    server.window("sh", "-c", wait, "paneproof-gate", options=["-e", "APP_KEY=A"])
    snapshot = tmux.snapshot({"key": ""})
    assert [snapshot.terminals("APP_KEY", "key")[1].exported for _ in range(2)] == [None, None]
    go.touch()
    until(lambda: snapshot.terminals("APP_KEY", "key")[1].exported == "A")


@pytest.mark.local
def test_an_unchanged_snapshot_learns_the_key_of_a_program_that_starts_late(server, tmux):
    go = server.folder / "go"
    server.window(
        "sh", "-c", f"until [ -e {go} ]; do sleep 0.01; done; exec env APP_KEY=A sleep 600"
    )
    snapshot = tmux.snapshot({"key": ""})
    until(lambda: has_settled(snapshot))
    assert snapshot.terminals("APP_KEY", "key")[1].exported is None
    go.touch()
    until(lambda: snapshot.terminals("APP_KEY", "key")[1].exported == "A")


@pytest.mark.local
def test_a_watchers_terminals_are_a_fresh_snapshots_and_keep_their_objects(server, tmux):
    def spawn(key):
        return tmux.spawn(SLEEP, env={"APP_KEY": key}, remain_on_exit=True, session="main")

    def watched():
        watcher.sync()
        return watcher.snapshot.terminals("APP_KEY", "key")

    pins = [spawn(key) for key in "ABCDE"]
    changes = [
        lambda: spawn("F"),
        lambda: tmux.kill(pins[0]),
        lambda: tmux.command(pins[1], "set-option", "-p", "@key", "X"),
        lambda: tmux.respawn(pins[2], SLEEP, env={"APP_KEY": "Y"}),
        lambda: server("swap-window", "-s", pins[1].pane_id, "-t", pins[4].pane_id),
        lambda: tmux.press(pins[3], "C-c"),
        server.restart,
    ]
    with tmux.watch(fields={"key": "#{@key}"}, refresh=0.02) as watcher:
        until(lambda: [it.exported for it in watched()] == [None, *"ABCDE"])
        for change in changes:
            before = watched()
            change()
            until(lambda old=before: old != watched() == terminals(tmux))
            kept = {id(it) for it in before} & {id(it) for it in watched()}
            assert len(kept) == len(set(before) & set(watched()))
