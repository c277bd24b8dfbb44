"""`watcher.prove` and `prove_many`, checked against `tmux.prove` and the server's own log."""

import asyncio
import os
import resource
import signal

import psutil
import pytest

import paneproof as pp
import rig
from paneproof import aio
from proofs import facts

pytestmark = pytest.mark.one_transport


def switches(server):
    return psutil.Process(server.pid).num_ctx_switches()


def await_programs(server):
    """No proof is kept while a new pane's process is still a copy of tmux."""
    processes = [psutil.Process(pid) for pid in server.panes().values()]
    rig.until(lambda: set(rig.names_of(processes)) <= {"sleep", "yes"})


def requests_after(server, change, calls):
    """Make a change, and count the requests that `calls` then makes.

    The kernel also reports the terminals of other tests, and each report may cost a request. So
    this repeats the trial until no terminal has opened or closed during `calls`.
    """

    def trial():
        changed = change()
        await_programs(server)
        before = requests()
        with rig.terminal_notices() as notices:
            calls(changed)
            is_disturbed = notices() > 0
        return [] if is_disturbed else [requests() - before]

    requests = server.request_counter()
    return rig.until(trial)[0]


def is_kept(server, watcher, pins, expected):
    """Whether the pins are proven again with no request, even after a terminal has opened."""
    requests = server.request_counter()
    await_programs(server)
    watcher.prove_many(pins)
    server.started(*rig.SLEEP)
    before = requests()
    assert [*map(facts, watcher.prove_many(pins))] == expected
    assert [facts(watcher.prove(pin)) for pin in pins] == expected
    return requests() == before


@pytest.mark.local
@pytest.mark.usefixtures("notices")
def test_a_proof_does_not_ask_tmux_and_takes_no_event(server, tmux):
    pin, other = (tmux.pin(server.window()) for _ in range(2))
    with tmux.watch(refresh=3600) as watcher:
        assert is_kept(server, watcher, [pin], [facts(tmux.prove(pin))])
        watcher.sync()
        tmux.kill(other)
        assert watcher.prove(other).status == "gone"
        assert [event.kind for event in watcher.sync()] == ["exited"]
        assert watcher.prove("nonsense") == tmux.prove("nonsense")
        os.unlink(server.socket)
        assert watcher.prove(pin) == tmux.prove(pin)


@pytest.mark.local
@pytest.mark.usefixtures("notices")
def test_proofs_are_kept_though_the_server_never_sleeps(server, tmux):
    pin = tmux.pin(server.window())
    server.windows(4, "yes")
    with tmux.watch(refresh=3600) as watcher:
        assert is_kept(server, watcher, [pin], [facts(tmux.prove(pin))])


def test_panes_with_no_agent_are_searched_without_asking_tmux(server, tmux):
    server.windows(count := 60)
    before = switches(server).voluntary
    with tmux.watch(agents=True) as watcher:
        assert [event.kind for event in watcher.sync()] == ["appeared"] * (count + 1)
    assert switches(server).voluntary - before < count


def test_a_hook_that_delays_the_closing_of_a_terminal_hides_no_kill(server, tmux):
    pin = tmux.pin(server.started(*rig.IGNORES_HUP))
    server("set-hook", "-g", "window-renamed", "wait-for never")
    with tmux.watch(refresh=3600) as watcher:
        server("rename-window", "-t", pin.pane_id, "blocks")
        assert [watcher.prove(pin).status for _ in range(2)] == ["live"] * 2
        server("kill-window", "-t", pin.pane_id)
        assert watcher.prove(pin).status == "gone"


def test_a_move_and_a_stopped_server_are_seen_with_no_sync(server, connect):
    tmux = connect(server, timeout=1)
    pin = tmux.pin(server.window())
    with tmux.watch(refresh=0.05) as watcher:
        before = watcher.prove(pin).pane.window_id
        server("join-pane", "-s", pin.pane_id, "-t", "%0")
        rig.until(lambda: watcher.prove(pin).pane.window_id != before)
        with server.stalled():
            rig.until(lambda: watcher.prove(pin).status == "unavailable")
        assert watcher.prove(pin).status == "live"


@pytest.mark.local
def test_a_death_is_seen_when_descriptors_are_short_or_notices_overflow(server, tmux):
    pins, limits = [*map(tmux.pin, server.windows(40))], resource.getrlimit(resource.RLIMIT_NOFILE)
    server("set", "-g", "remain-on-exit", "on")
    resource.setrlimit(resource.RLIMIT_NOFILE, (rig.descriptors() * 2 + 24, limits[1]))
    try:
        with tmux.watch(refresh=3600) as watcher:
            assert {watcher.prove(pin).status for pin in pins * 2} == {"live"}
            for pin in pins[0], pins[-1]:
                with server.stalled():
                    os.kill(pin.pid, signal.SIGKILL)
                    rig.until(lambda pid=pin.pid: not rig.runs(pid))
                assert watcher.prove(pin).reason == "dead"
            # The kernel merges equal notices in a row, so two files take turns.
            with open(server.folder / "a", "wb", 0) as a, open(server.folder / "b", "wb", 0) as b:
                for file in [a, b] * 10_000:
                    file.write(b"x")
            tmux.claim(pins[1], "another")
            assert watcher.prove(pins[1]).reason == "owner_changed"
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_hidden_server_and_an_event_loop_get_right_answers(server):
    async def statuses(socket):
        tmux = aio.Tmux(socket)
        pin = await tmux.pin(server.window())
        async with tmux.watch(refresh=3600) as watcher:
            found = [(await watcher.prove(pin)).status for _ in range(2)]
            server("kill-pane", "-t", pin.pane_id)
            return [*found, (await watcher.prove(pin)).status]

    with rig.relayed(server) as relay:
        for socket in relay, server.socket:
            assert asyncio.run(statuses(socket)) == ["live", "live", "gone"]


@pytest.mark.local
@pytest.mark.usefixtures("notices")
def test_no_kind_of_lasting_proof_is_asked_for_again(server, tmux):
    live, killed, respawned, claimed = (tmux.pin(server.window()) for _ in range(4))
    with rig.Server() as other:
        of_ended_server = pp.Tmux(other.socket).pin("%0")
        other.stop()
    tmux.kill(killed)
    server.respawn(respawned.pane_id)
    tmux.claim(claimed, "another")
    pins = [live, killed, respawned, claimed, of_ended_server, str(live), live.pane_id]
    with tmux.watch(refresh=3600) as watcher:
        assert is_kept(server, watcher, pins, [facts(tmux.prove(pin)) for pin in pins])
        assert watcher.prove_many([]) == ()
        with pytest.raises(TypeError, match="in a list"):
            watcher.prove_many(live.pane_id)


@pytest.mark.local
@pytest.mark.usefixtures("notices")
def test_many_changed_pins_and_the_next_sync_cost_one_request(server, tmux):
    def open_panes():
        return [tmux.pin(server.window()) for _ in range(6)]

    def prove_new(pins):
        assert {it.status for it in watcher.prove_many(pins)} == {"live"}
        assert {it.kind for it in watcher.sync()} == {"appeared"}

    def kill_and_respawn():
        prove_new(pins := open_panes())
        for killed, respawned in zip(pins[:3], pins[3:], strict=True):
            server("kill-pane", "-t", killed.pane_id)
            server.respawn(respawned.pane_id)
        # The end of each old process is a notice of its own.
        rig.until(lambda: not any(rig.runs(pin.pid) for pin in pins))
        return pins

    def prove_changed(pins):
        assert [it.status for it in watcher.prove_many(pins)] == ["gone"] * 3 + ["changed"] * 3
        assert sorted(it.kind for it in watcher.sync()) == ["exited"] * 3 + ["replaced"] * 3

    with tmux.watch(refresh=3600) as watcher:
        prove_new(open_panes())
        assert requests_after(server, open_panes, prove_new) == 1
        assert requests_after(server, kill_and_respawn, prove_changed) == 1


@pytest.mark.parametrize("action", ["kill-pane", "respawn-pane -k"])
def test_a_program_that_has_closed_its_terminal_is_not_live_after_a_kill(server, tmux, action):
    server("set", "-g", "remain-on-exit", "on")
    pane = server.started("sh", "-c", "trap '' HUP; exec sleep 600 <&- >&- 2>&-")
    pin = tmux.pin(pane)
    rig.until(lambda: psutil.Process(pin.pid).terminal() is None)
    with tmux.watch(refresh=3600) as watcher:
        assert [watcher.prove(pin).status for _ in range(2)] == ["live"] * 2
        server(*action.split(), "-t", pane)
        assert watcher.prove(pin).reason == tmux.prove(pin).reason
        assert watcher.prove(pin).status != "live"


@pytest.mark.parametrize("way_in", ["symbolic link", "hard link"])
def test_a_claim_is_seen_however_it_comes(server, tmux, way_in):
    pin, socket = tmux.pin(server.window()), server.folder / "elsewhere" / "socket"
    socket.parent.mkdir()
    (os.link if way_in == "hard link" else os.symlink)(server.socket, socket)
    with tmux.watch(refresh=3600) as watcher, pp.Tmux(socket).watch(refresh=3600) as linked:
        assert [it.prove(pin).status for it in (watcher, linked) * 2] == ["live"] * 4
        claimed = pp.Tmux(socket).claim(pin, "one")
        assert [it.prove(pin).reason for it in (watcher, linked)] == ["owner_changed"] * 2
        assert [it.prove(claimed).status for it in (watcher, linked)] == ["live"] * 2
        tmux.claim(claimed, "another")
        assert [it.prove(claimed).reason for it in (watcher, linked)] == ["owner_changed"] * 2


def test_a_watcher_of_many_proves_each_pin_on_its_own_server(server, connect):
    with rig.Server() as other:
        first, second = connect(server), connect(other)
        pins = [it.spawn(rig.SLEEP) for it in (first, second, first)]
        assert pins[0].pane_id == pins[1].pane_id
        with pp.watch([first, second]) as watcher:
            second.kill(pins[1])
            proofs = watcher.prove_many([*pins, pp.Pin("%0", socket_path=other.socket), "%0"])
            assert [it.reason for it in proofs] == [None, "absent", None, None, "other_server"]
            watcher.sync()
            assert watcher.snapshots.keys() == {first, second}
            with pytest.raises(pp.InvalidInput, match="snapshots"):
                _ = watcher.snapshot


@pytest.mark.local
def test_a_field_that_changes_while_tmux_sleeps_is_still_seen(server, tmux):
    os.mkfifo(go := server.folder / "go")
    server.window("sh", "-c", f"read x < {go}; cd /usr; exec sleep 600")
    with tmux.watch(0.02, fields={"folder": "#{pane_current_path}"}) as watcher:
        for _ in range(10):
            watcher.wait()
            watcher.sync()
        go.write_text("\n")
        rig.until(lambda: "/usr" in [it.pane.fields["folder"] for it in watcher.sync()])
