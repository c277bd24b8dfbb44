import os
import random
import resource
import select
import sys

import pytest

import paneproof as pp
import rig
from rig import SLEEP, until

NEVER = 3600


def said(events):
    return [(event.kind, event.pane and event.pane.id) for event in events]


@pytest.fixture
def watcher(tmux):
    with tmux.watch(refresh=NEVER, fields={"note": "#{@note}"}) as watcher:
        assert said(watcher.sync()) == [("appeared", "%0")]
        yield watcher


@pytest.mark.local
def test_opening_respawning_and_closing_show_at_the_very_next_sync(server, watcher):
    pane = server.started(*rig.IGNORES_HUP)
    (appeared,) = watcher.sync()
    newcomer = server.respawn(pane)
    (replaced,) = watcher.sync()
    server("kill-pane", "-t", pane)
    (exited,) = watcher.sync()
    assert said([appeared, replaced, exited]) == [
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
        assert said(until(watcher.sync)) == [("changed", pane)]
        assert watcher.snapshot[pane].fields == {"note": "hi"}


@pytest.mark.local
def test_a_dead_pane_exits_once_and_an_empty_one_when_it_is_closed(server, watcher):
    pane, finish = server.dead(7)
    empty = server("split-window", "-dPF#D", "-t", "%0", "")
    assert said(watcher.sync(fresh=True)) == [("appeared", empty), ("appeared", pane)]
    pin = watcher.snapshot[pane].pin
    finish()
    (event,) = until(lambda: watcher.sync(fresh=True))
    assert (event.kind, event.pane.dead, event.pane.pin) == ("exited", True, pin)
    server("kill-pane", "-t", pane, ";", "kill-pane", "-t", empty)
    assert said(watcher.sync(fresh=True)) == [("exited", empty)]
    assert len(watcher.snapshot) == 1


@pytest.mark.usefixtures("notices")
def test_a_quiet_sync_does_not_touch_tmux(server, connect):
    with connect(server, timeout=0.2).watch(refresh=NEVER) as watcher:
        until(lambda: server.is_quiet_while_stalled(watcher), timeout=120)
        with server.stalled():
            assert said(watcher.sync(fresh=True)) == [("unavailable", None)]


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
        until(lambda: ("appeared", "%0") in said(watcher.sync()))
        with server.stalled():
            events = [*watcher.sync(), *watcher.sync()]
            assert [pane.id for pane in watcher.snapshot] == ["%0"]
        events += until(watcher.sync)
    assert said(events) == [("unavailable", None), ("restored", None)]
    assert events[0].cause.reason == "timeout"


@pytest.mark.local
def test_a_watcher_outlasts_a_late_start_an_exit_and_a_restart(idle, connect):
    with connect(idle).watch(refresh=NEVER) as watcher:
        assert said([*watcher.sync(), *watcher.sync()]) == [("unavailable", None)]
        with pytest.raises(pp.ProofUnavailable, match="no_server"):
            _ = watcher.snapshot
        idle.start()
        assert said(watcher.sync()) == [("restored", None), ("appeared", "%0")]
        idle.restart()
        assert said(watcher.sync()) == [("exited", "%0"), ("appeared", "%0")]
        idle.stop()
        assert said([*watcher.sync(), *watcher.sync()]) == [("exited", "%0"), ("unavailable", None)]
        assert len(watcher.snapshot) == 0
        idle.start()
        assert said(watcher.sync()) == [("restored", None), ("appeared", "%0")]


def test_panes_of_a_server_that_lost_its_socket_have_not_exited(server, watcher):
    old = server.pid
    os.unlink(server.socket)
    server.start()
    assert said(watcher.sync()) == [("unavailable", None)]
    os.kill(old, 15)
    assert said(until(watcher.sync)) == [("exited", "%0"), ("restored", None), ("appeared", "%0")]


def test_an_overflow_of_notices_loses_nothing(server):
    with pp.Tmux(server.socket).watch(refresh=NEVER) as watcher:
        watcher.sync()
        for _ in range(9000):
            for descriptor in os.openpty():
                os.close(descriptor)
        for _ in range(2):
            pane = server.window()
            assert said(watcher.sync()) == [("appeared", pane)]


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
