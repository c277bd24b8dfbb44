"""A watcher's events: what is reported, how soon, and what it costs."""

import operator
import os
import random
import resource
import select
import signal
import sys

import psutil
import pytest

import paneproof as pp
import rig
from paneproof.testing import stand_in
from rig import SLEEP, until

NEVER = 3600
NOW = "import time; print(time.time())"


def summary(events):
    return [(event.kind, event.pane and event.pane.id) for event in events]


@pytest.fixture
def watcher(tmux):
    with tmux.watch(refresh=NEVER, fields={"note": "#{@note}"}) as watcher:
        assert summary(watcher.sync()) == [("appeared", "%0")]
        yield watcher


@pytest.mark.local
def test_opening_respawning_and_closing_show_at_the_very_next_sync(server, watcher):
    pane = server.started(*rig.IGNORES_HUP)
    (appeared,) = watcher.sync()
    newcomer = server.respawn(pane)
    (replaced,) = watcher.sync()
    server("kill-pane", "-t", pane)
    (exited,) = watcher.sync()
    assert summary([appeared, replaced, exited]) == [
        ("appeared", pane),
        ("replaced", pane),
        ("exited", pane),
    ]
    assert (replaced.before.pin, replaced.pane.pid) == (appeared.pane.pin, newcomer)
    assert exited.pane.pin == replaced.pane.pin
    assert watcher.sync() == ()


def test_moves_tags_and_fields_show_within_the_refresh(server, tmux):
    pane = server.window()
    with tmux.watch(refresh=0.05, fields={"note": "#{@note}"}) as watcher:
        watcher.sync()
        server("join-pane", "-d", "-s", pane, "-t", "%0")
        (moved,) = until(watcher.sync)
        assert (moved.kind, moved.before.window_id, moved.pane.window_id) == ("moved", "@1", "@0")
        tmux.claim(pane, "team")
        assert [(event.kind, event.pane.owner) for event in until(watcher.sync)] == [
            ("changed", "team")
        ]
        server("set-option", "-p", "-t", pane, "@note", "hi")
        assert summary(until(watcher.sync)) == [("changed", pane)]
        assert watcher.snapshot[pane].fields == {"note": "hi"}


@pytest.mark.local
def test_a_dead_pane_exits_once_and_an_empty_one_when_it_is_closed(server, watcher):
    pane, finish = server.dead(7)
    empty = server("split-window", "-dPF#D", "-t", "%0", "")
    assert summary(watcher.sync(fresh=True)) == [("appeared", empty), ("appeared", pane)]
    pin = watcher.snapshot[pane].pin
    finish()
    (event,) = until(lambda: watcher.sync(fresh=True))
    assert (event.kind, event.pane.dead, event.pane.pin) == ("exited", True, pin)
    server("kill-pane", "-t", pane, ";", "kill-pane", "-t", empty)
    assert summary(watcher.sync(fresh=True)) == [("exited", empty)]
    assert len(watcher.snapshot) == 1


@pytest.mark.usefixtures("notices")
def test_a_quiet_sync_does_not_touch_tmux(server, connect):
    with connect(server).watch(refresh=NEVER) as watcher:
        assert server.needless_requests(watcher) == 0


def test_a_fresh_sync_asks_tmux(server, connect):
    with connect(server, timeout=0.2).watch(refresh=NEVER) as watcher:
        until(lambda: "appeared" in [event.kind for event in watcher.sync()])
        with server.stalled():
            assert summary(watcher.sync(fresh=True)) == [("unavailable", None)]


@pytest.mark.usefixtures("notices")
def test_the_descriptor_is_readable_when_the_kernel_reports(server, watcher):
    server.window()
    assert select.select([watcher], [], [], 60)[0] == [watcher]
    assert watcher.wait()


@pytest.mark.local
def test_the_descriptor_is_readable_at_first_and_at_each_refresh(tmux):
    with tmux.watch(refresh=0.01) as watcher:
        for _ in range(3):
            assert watcher.wait(60)
            watcher.sync()


@pytest.mark.local
def test_a_stall_is_one_outage_and_no_exit(server, connect):
    with connect(server, timeout=1).watch(refresh=0) as watcher:
        until(lambda: ("appeared", "%0") in summary(watcher.sync()))
        with server.stalled():
            events = [*watcher.sync(), *watcher.sync()]
            assert [pane.id for pane in watcher.snapshot] == ["%0"]
        events += until(watcher.sync)
    assert summary(events) == [("unavailable", None), ("restored", None)]
    assert events[0].cause.reason == "timeout"


@pytest.mark.local
def test_a_watcher_outlasts_a_late_start_an_exit_and_a_restart(idle, connect):
    with connect(idle).watch(refresh=NEVER) as watcher:
        assert summary([*watcher.sync(), *watcher.sync()]) == [("unavailable", None)]
        with pytest.raises(pp.ProofUnavailable, match="no_server"):
            _ = watcher.snapshot
        idle.start()
        assert summary(watcher.sync()) == [("restored", None), ("appeared", "%0")]
        idle.restart()
        assert summary(watcher.sync()) == [("exited", "%0"), ("appeared", "%0")]
        idle.stop()
        assert summary([*watcher.sync(), *watcher.sync()]) == [
            ("exited", "%0"),
            ("unavailable", None),
        ]
        assert len(watcher.snapshot) == 0
        idle.start()
        assert summary(watcher.sync()) == [("restored", None), ("appeared", "%0")]


def test_panes_of_a_server_that_lost_its_socket_have_not_exited(server, watcher):
    old = server.pid
    os.unlink(server.socket)
    server.start()
    assert summary(watcher.sync()) == [("unavailable", None)]
    os.kill(old, 15)
    assert summary(until(watcher.sync)) == [
        ("exited", "%0"),
        ("restored", None),
        ("appeared", "%0"),
    ]


@pytest.mark.local
def test_an_outage_says_that_another_server_has_the_socket(server, watcher):
    old = server.pid
    os.unlink(server.socket)
    server.start()
    (event,) = watcher.sync()
    os.kill(old, 15)
    assert "another server has taken over the socket" in event.cause.detail


def test_an_overflow_of_notices_loses_nothing(server):
    with pp.Tmux(server.socket).watch(refresh=NEVER) as watcher:
        watcher.sync()
        for _ in range(9000):
            for descriptor in os.openpty():
                os.close(descriptor)
        for _ in range(2):
            pane = server.window()
            assert summary(watcher.sync()) == [("appeared", pane)]


def test_closing_releases_every_descriptor(tmux):
    before = rig.descriptors()
    with tmux.watch() as watcher:
        watcher.sync()
    assert rig.descriptors() == before
    for call in (watcher.sync, watcher.fileno, watcher.wait):
        with pytest.raises(pp.InvalidInput, match="closed"):
            call()


@pytest.mark.long
def test_a_thousand_panes_need_few_descriptors(server):
    if sys.platform != "linux" or resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 1024:
        pytest.skip("this server cannot open 1,000 terminals")
    server.windows(999)
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        tmux = pp.Tmux(sys.argv[1], timeout=100)
        with tmux.watch() as watcher:
            panes = [event.pane for event in watcher.sync()]
            print(len(panes), tmux.teardown(panes[1:]).ok, len(watcher.sync()))
    """
    assert rig.output(rig.script(code, server.socket)) == "1000 True 999\n"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.long
def test_replayed_events_equal_a_fresh_listing(server, tmux, watcher, seed):
    dice, model = random.Random(seed), {"%0": watcher.snapshot["%0"]}
    for step in range(40):
        for _ in range(dice.randint(1, 3)):
            pane, other = (dice.choice(list(server.panes())) for _ in range(2))
            words = dice.choice(
                [
                    ["new-window", "-d", *SLEEP],
                    ["split-window", "-d", "-t", pane, *SLEEP],
                    ["new-session", "-d", *SLEEP],
                    ["respawn-pane", "-k", "-t", pane, *SLEEP],
                    ["kill-pane", "-t", pane if pane != "%0" else "%999"],
                    ["join-pane", "-d", "-s", pane, "-t", other],
                    ["break-pane", "-d", "-s", pane],
                    ["link-window", "-d", "-s", pane, "-t", "$1:"],
                    ["set-option", "-p", "-t", pane, "@note", step],
                    None,
                ]
            )
            server(*words, check=False) if words else tmux.claim(tmux.pin(pane), f"team{step}")
        for event in watcher.sync(fresh=True):
            assert (event.pane.id in model) == (event.kind != "appeared")
            model[event.pane.id] = event.pane
            if event.kind == "exited":
                del model[event.pane.id]
        assert model == {pane.id: pane for pane in tmux.snapshot({"note": "#{@note}"})}
        assert {key: pane.pid for key, pane in model.items()} == server.panes()


def next_events(watcher):
    """Return the next events, as a loop gets them that sleeps in `select` and never in a sync."""
    while not (events := watcher.sync(block=False)):
        assert select.select([watcher], [], [], 30)[0]
    return events


def test_a_sync_that_does_not_block_takes_its_answer_later_even_from_a_stalled_server(
    server, connect
):
    with connect(server, timeout=2).watch(refresh=0.05) as watcher:
        with server.stalled():
            assert [watcher.sync(block=False) for _ in range(3)] == [()] * 3
            (outage,) = next_events(watcher)
        assert (outage.kind, outage.cause.reason) == ("unavailable", "timeout")
        assert summary(next_events(watcher)) == [("restored", None), ("appeared", "%0")]
        pane = server.window()
        assert summary(next_events(watcher)) == [("appeared", pane)]
        assert [it.id for it in watcher.snapshot] == ["%0", pane]


def test_the_first_tick_of_a_loop_that_does_not_block_has_a_snapshot_and_loses_no_event(tmux):
    with tmux.watch() as watcher:
        events = watcher.sync(block=False)
        assert [pane.id for pane in watcher.snapshot] == ["%0"]
        assert summary(events or next_events(watcher)) == [("appeared", "%0")]


@pytest.mark.local
def test_a_blocking_sync_is_never_behind_after_one_that_did_not_block(server, watcher):
    for _ in range(30):
        watcher.sync(fresh=True, block=False)
        pane = server.window()
        assert summary(watcher.sync()) == [("appeared", pane)]


@pytest.mark.local
def test_the_snapshot_is_that_of_the_last_sync_and_stays_one_object(server, watcher):
    before, pane = watcher.snapshot, server.window()
    assert watcher.prove(pane).status == "live"
    assert watcher.snapshot is before
    assert summary(watcher.sync()) == [("appeared", pane)]
    after = watcher.snapshot
    assert (watcher.sync(fresh=True), watcher.snapshot) == ((), after)


@pytest.mark.usefixtures("notices")
@pytest.mark.parametrize("how", ["deleted", "moved", "replaced"])
def test_the_loss_of_an_idle_servers_socket_is_an_outage(server, watcher, how):
    with rig.Server() as other:
        match how:
            case "deleted":
                os.unlink(server.socket)
            case "moved":
                os.rename(server.socket, server.folder / "moved")
            case "replaced":
                os.rename(other.socket, server.socket)
        assert summary(until(watcher.sync)) == [("unavailable", None)]


def test_a_snapshots_errors_name_their_cause(watcher):
    with pytest.raises(KeyError, match="no pane with this id") as raised:
        watcher.snapshot["builder"]
    assert raised.value.args == ("builder",)
    with pytest.raises(TypeError, match="exported must be a string, not a list"):
        watcher.snapshot.terminals(["APP_KEY"], "note")
    with pytest.raises(TypeError, match="shown must be a string, not None"):
        watcher.snapshot.terminals("APP_KEY", None)


def test_a_viewers_grouped_session_moves_nothing(server, watcher):
    for name in "a-viewer", "z-viewer":
        server("new-session", "-d", "-s", name, "-t", "main")
        assert watcher.sync(fresh=True) == ()
        server("kill-session", "-t", name)
        assert watcher.sync(fresh=True) == ()


@pytest.mark.local
def test_a_change_just_after_a_listing_of_an_idle_server_is_seen(server, tmux):
    with tmux.watch(refresh=0.002, fields={"note": "#{@note}"}) as watcher:
        next_events(watcher)
        for number in range(300):
            tmux.unguarded("set", "-p", "-t", "%0", "@note", str(number))
            assert next_events(watcher)[-1].pane.fields == {"note": str(number)}
    assert [it.name for it in server.folder.iterdir()] == ["socket"]


@pytest.mark.parametrize("value", ["a\\n", "\\", "tab\there", "$x\r\\033", "plain"])
def test_a_field_is_exact_with_and_without_backslashes(server, tmux, watcher, value):
    for each in value, "plain again":
        server("set-option", "-p", "-t", "%0", "@note", each)
        assert [it.pane.fields["note"] for it in watcher.sync(fresh=True)] == [each]
        assert tmux.snapshot({"note": "#{@note}"})["%0"].fields == {"note": each}


@pytest.mark.local
def test_a_watcher_that_is_dropped_or_closed_leaves_no_thread_or_descriptor(tmux):
    def held():
        return rig.descriptors(), psutil.Process().num_threads()

    # The first watcher of agents opens a descriptor that the process keeps for all its waits.
    tmux.watch(agents=True).close()
    before = held()
    for close in True, False:
        watcher = tmux.watch(agents=True)
        next_events(watcher)
        if close:
            watcher.close()
        del watcher
        until(lambda: all(map(operator.le, held(), before)))


@pytest.mark.local
def test_a_refused_login_is_tried_less_and_less_often_and_delays_no_other_server(server, tmux):
    log = server.folder / "attempts"
    refused = pp.Tmux(via=["sh", "-c", f"{sys.executable} -c '{NOW}' >> {log}; exit 255"])
    with pp.watch([refused, tmux]) as watcher:
        assert {(it.kind, it.tmux) for it in watcher.sync()} == {
            ("unavailable", refused),
            ("appeared", tmux),
        }
        pane = server.window()
        assert summary(until(watcher.sync)) == [("appeared", pane)]
        until(lambda: len(rig.read(log).split()) >= 5)
    times = [*map(float, log.read_text().split())]
    assert times[4] - times[3] >= 2


@pytest.mark.local
def test_a_remote_watcher_that_fails_is_an_outage_and_is_renewed(server, tmux, monkeypatch):
    from paneproof._watch.remote import RemoteSource

    with pp.Tmux(server.socket, via=[], remote_command=rig.PANEPROOF) as remote:
        monkeypatch.setattr(RemoteSource, "_missed_events", None)
        with pp.watch([remote, tmux]) as watcher:
            events = {it.tmux: it for it in watcher.sync()}
            assert (events[remote].kind, events[tmux].kind) == ("unavailable", "appeared")
            monkeypatch.undo()
            assert summary(until(watcher.sync)) == [("restored", None), ("appeared", "%0")]


def test_a_full_queue_holds_events_back_and_loses_none(server, tmux, monkeypatch):
    monkeypatch.setattr("paneproof._watch.source._MOST_EVENTS", 3)
    with tmux.watch() as watcher:
        next_events(watcher)
        made, seen = [server.window() for _ in range(20)], []
        assert len(watcher._events) < 10
        until(lambda: seen.extend(summary(watcher.sync(block=False))) or len(seen) >= len(made))
    assert seen == [("appeared", pane) for pane in made]


class TestAgents:
    @pytest.fixture
    def agent(self, tmux):
        return pp.Agent.start(tmux, stand_in())

    @pytest.fixture
    def watcher(self, tmux, agent):
        with tmux.watch(refresh=0.05, agents=True) as watcher:
            assert self.states(watcher.sync()) == ["idle"]
            yield watcher

    def states(self, events):
        return [event.agent.state for event in events if event.kind == "agent"]

    def until_ended(self, watcher):
        found = []
        until(lambda: found.extend(self.states(watcher.sync())) or "ended" in found)
        return found

    def test_one_that_is_respawned_from_outside_has_ended(self, server, agent, watcher):
        server.respawn(agent.pin.pane_id)
        assert self.until_ended(watcher) == ["ended"]

    def test_a_claim_repeats_no_status(self, tmux, agent, watcher):
        claimed = tmux.claim(agent.pin, "another")
        assert self.states(watcher.sync(fresh=True)) == []
        pp.Agent(tmux, claimed).begin("ask make")
        found = []
        until(lambda: found.extend(self.states(watcher.sync())) or "needs_input" in found)
        assert self.states(watcher.sync(fresh=True)) == []
        tmux.kill(claimed)
        assert [it for it in found if it != "working"] == ["needs_input"]
        assert self.until_ended(watcher).count("ended") == 1

    def test_a_stopped_helper_delays_neither_a_sync_nor_another_agent(
        self, server, tmux, agent, watcher
    ):
        (helper,) = (it for it in tmux.processes(agent.pin) if "helper.py" in " ".join(it.argv))
        os.kill(helper.pid, signal.SIGSTOP)
        other, found = pp.Agent.start(tmux, stand_in()), []
        until(lambda: found.extend(watcher.sync(fresh=True)) or self.states(found), timeout=20)
        assert {it.pane.id for it in found if it.kind == "agent"} == {other.pin.pane_id}


@pytest.mark.local
@pytest.mark.parametrize(
    ("is_read_early", "changes"), [(True, [(None, "a")]), (False, [])], ids=["early", "late"]
)
def test_a_key_that_arrives_late_is_a_change_only_if_it_was_missed(
    server, tmux, watcher, is_read_early, changes
):
    os.mkfifo(go := server.folder / "go")
    pane = server.window("sh", "-c", f"read x < {go}; exec env PANEPROOF_KEY=a sleep 600")
    (appeared,) = watcher.sync(fresh=True)
    if is_read_early:
        assert appeared.pane.key is None
    go.write_text("\n")
    until(lambda: tmux.find(key="a"))
    assert tmux.ensure("a", SLEEP).pane_id == pane
    assert [(it.before.key, it.pane.key) for it in watcher.sync(fresh=True)] == changes
    assert appeared.pane.key == (None if is_read_early else "a")
    assert watcher.snapshot[pane].key == "a"


@pytest.mark.parametrize(
    ("exported", "changes"), [("a", []), ("other", [("other", "a")]), ("", [(None, "a")])]
)
def test_adopting_a_pane_is_a_change_only_if_its_key_differs(server, tmux, exported, changes):
    server.window(options=["-e", "APP_KEY=a", "-e", f"PANEPROOF_KEY={exported}"])
    until(lambda: tmux.snapshot({"it": "#{pane_current_command}"})["%1"].fields["it"] == "sleep")
    with tmux.watch(refresh=NEVER) as watcher:
        assert [it.pane.key for it in watcher.sync()] == [None, exported or None]
        tmux.ensure("a", SLEEP, key_env="APP_KEY")
        assert [(it.before.key, it.pane.key) for it in watcher.sync(fresh=True)] == changes
