"""Links and `serve`. The behaviour tests also run over a link, with `--transports link`."""

import asyncio
import contextlib
import json
import os
import pickle
import random
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import hypothesis
import pytest
from hypothesis import strategies

import paneproof as pp
import rig
import sshd
from paneproof import aio
from paneproof._link import methods, protocol
from rig import SLEEP, runs, until


def linked(server, via=(), **options):
    return pp.Tmux(server.socket, via=via, remote_command=rig.PANEPROOF, **options)


def far_pid(tmux):
    return tmux._far.link.stream()._process.pid


@contextlib.contextmanager
def serving(server):
    command = [*rig.PANEPROOF, "-S", server.socket, "serve"]
    with subprocess.Popen(command, stdin=-1, stdout=-1) as process:

        def ask(method=None, line=None, id=1, **params):
            message = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
            if method or line:
                process.stdin.write((line or json.dumps(message).encode()) + b"\n")
                process.stdin.flush()
            return json.loads(process.stdout.readline())

        ask.end_input = process.stdin.close
        yield ask


def test_over_ssh_a_twin_is_never_taken_for_ours(server, tmp_path):
    if not sshd.is_possible():
        pytest.skip("needs root, and OpenSSH's server")
    here, ledger = pp.Tmux(server.socket), pp.Ledger(tmp_path / "ledger")
    with (
        sshd.serving(tmp_path, server.folder) as ssh,
        linked(server, ssh, config_file=os.devnull) as far,
    ):
        odd = "$(touch x) '\""
        theirs, ours = far.spawn(rig.IGNORES_HUP, owner=odd, ledger=ledger), here.pin("%0")
        assert (theirs.pane_id, theirs.socket_path, theirs.owner) == ("%0", server.socket, odd)
        for tmux, pin in ((here, theirs), (far, ours)):
            with pytest.raises(pp.ProofUnavailable, match="other_server"):
                tmux.kill(pin)
        ledger.record(theirs)
        assert [outcome.reason for outcome in ledger.replay()] == ["other_server"]
        assert ledger.replay(through=[far]) == (pp.Outcome(theirs, "killed"),)
    assert (runs(ours.pid), list(ledger)) == (True, [])


def test_a_container_is_reaped_through_a_link(idle, isolated):
    enter = isolated("")[:-3]
    with linked(idle, enter, config_file=os.devnull) as tmux:
        pin = tmux.spawn(["sh", "-c", "trap '' HUP; sleep 600 & echo ready; wait"])
        tmux.wait_for(pin, "ready")
        assert len(tmux.processes(pin)) == 2
        assert not pp.Tmux(idle.socket).kill(tmux.spawn(SLEEP)).ok
        assert tmux.kill(pin).ok


def test_a_banner_is_skipped_and_a_missing_paneproof_is_named(server):
    with linked(server, ["sh", "-c", 'printf "Hello\\nno end"; exec "$@"', "sh"]) as tmux:
        assert pickle.loads(pickle.dumps(tmux)).prove("%0").status == "live"
    proof = pp.Tmux(via=["env"], remote_command="no-paneproof").prove("%0")
    assert (proof.reason, "install paneproof" in proof.detail) == ("link_down", True)


def test_threads_that_start_a_far_watcher_at_once_share_one_subscription(server):
    def followers():
        return [thread for thread in threading.enumerate() if thread.name == "paneproof-watch"]

    with linked(server, timeout=30) as far, ThreadPoolExecutor(8) as pool:
        for _ in range(20):
            before, together = followers(), threading.Barrier(8)
            with far.watch() as watcher:
                list(pool.map(lambda it: (it[0].wait(), it[1].fileno()), [(together, watcher)] * 8))
                assert [event.kind for event in watcher.sync(fresh=True)] == ["appeared"]
                until(lambda before=before: len({*followers()} - {*before}) == 1)


def test_a_frozen_link_is_an_outage_and_delays_no_other_server(server):
    with rig.Server() as other, linked(server, timeout=2) as far:
        near = pp.Tmux(other.socket)
        with pp.watch([near, far]) as watcher:

            def seen():
                watcher.wait(1)
                return [(event.tmux, event.kind) for event in watcher.sync()]

            assert {(event.tmux, event.kind) for event in watcher.sync()} == {
                (near, "appeared"),
                (far, "appeared"),
            }
            os.kill(frozen := server.track(far_pid(far)), signal.SIGSTOP)
            other.window(), server.window()
            assert until(seen) == [(near, "appeared")]
            with pytest.raises(pp.OutcomeUnknown):
                far.send("%0", "x")
            events = []
            until(lambda: events.extend(seen()) or len(events) >= 3)
            assert events == [(far, kind) for kind in ("unavailable", "restored", "appeared")]
            assert len(watcher.snapshots[far]) == 2
            os.kill(frozen, signal.SIGKILL)


def test_a_link_that_is_cut_at_any_instant_does_nothing_twice_and_leaks_no_pane(server, tmp_path):
    (pane, typed), dice, ledger = (
        server.recorder(),
        random.Random(1),
        pp.Ledger(tmp_path / "ledger"),
    )
    before, confirmed = server.panes(), []
    with linked(server, timeout=30) as tmux:
        for number in range(int(os.environ.get("CUTS", 12))):
            (cut := threading.Timer(dice.uniform(0, 0.04), os.kill, [far_pid(tmux), 9])).start()
            with contextlib.suppress(pp.OutcomeUnknown, pp.ProofUnavailable):
                for step in range(2):
                    tmux.send(pane, f"{number}.{step} ")
                    confirmed.append(f"{number}.{step}")
                    tmux.kill(tmux.spawn(SLEEP, session="main", ledger=ledger))
            cut.join()
            until(lambda: tmux.prove(pane).status == "live")
        tmux.send(pane, "end")
        for debt in ledger:
            ledger.record(debt.pin)
        until(lambda: ledger.replay(through=[tmux]).ok and server.panes() == before)
    words = until(lambda: typed().endswith(b"end") and typed().decode().split())
    assert (len(words), set(confirmed) - set(words)) == (len(set(words)), set())


def test_a_committed_kill_finishes_without_its_caller(server):
    pane, (child,) = server.family(rig.STUBBORN)
    pin = pp.Tmux(server.socket).pin(pane)
    code = (
        "import rig; pp.Tmux(sys.argv[1], via=[], remote_command=rig.PANEPROOF).kill(sys.argv[2])"
    )
    with subprocess.Popen(rig.script(code, server.socket, pin)) as caller:
        until(lambda: not runs(pin.pid))
        caller.kill()
    until(lambda: not runs(child))


def test_async_waits_cross_a_link_and_outlast_it(server):
    pane, say = server.speaker()

    async def main():
        async with aio.Tmux(server.socket, via=[], remote_command=rig.PANEPROOF) as tmux:
            pin = await tmux.pin(pane)
            waiting = asyncio.create_task(tmux.wait_for(pin, "Done"))
            await tmux.wait_idle(pin, 0.05)
            os.kill(far_pid(tmux.blocking), signal.SIGKILL)
            say("Done\n")
            return (await waiting).match[0]

    assert asyncio.run(main()) == "Done"


def test_bad_messages_get_errors_and_later_ones_work(server):
    with serving(server) as ask:
        for reply, code in [
            (ask(line=b"not json"), -32700),
            (ask(line=b"[" * 100_000), -32700),
            (ask(line=b"[]"), -32600),
            (ask(line=b"x" * (protocol.LONGEST_LINE + 5)), -32600),
            (ask("__init__"), -32601),
            (ask("core.__class__"), -32601),
            (ask("hello", via=["touch", "x"]), -32602),
            (ask("prove", pane="%0"), -32602),
            (ask("press", pin="%0", keys="Enter"), -32602),
        ]:
            assert reply["error"]["code"] == code
        assert ask("require_live", pin="%9")["error"]["data"]["code"] == "not_live"
        assert ask("hello")["result"]["protocol"] == 1
        assert ask("prove", pin="%0")["result"]["pane"]["pin"] == str(
            pp.Tmux(server.socket).pin("%0")
        )


def test_requests_run_at_once_can_be_cancelled_and_can_ask(server):
    with serving(server) as ask:
        assert ask("watch", id="w")["params"]["event"]["kind"] == "appeared"
        cancel = {"jsonrpc": "2.0", "method": "cancel", "params": {"id": "w"}}
        assert ask(line=json.dumps(cancel).encode()) == {
            "jsonrpc": "2.0",
            "id": "w",
            "result": None,
        }
        waiting = {"jsonrpc": "2.0", "id": "w", "method": "wait_exit", "params": {"pin": "%0"}}
        assert (
            ask(line=f"{json.dumps(waiting)}\n{json.dumps(cancel)}".encode())["error"]["code"]
            == -32800
        )
        question = ask("kill", pin=server.window(), authorize=True)
        answer = {"jsonrpc": "2.0", "id": question["id"], "result": True}
        assert ask(line=json.dumps(answer).encode())["result"]["status"] == "killed"


def test_a_question_that_will_never_be_answered_refuses_its_kill(server):
    cancel = {"jsonrpc": "2.0", "method": "cancel", "params": {"id": 1}}
    with serving(server) as ask:
        assert ask("kill", pin="%0", authorize=True)["method"] == "authorize"
        cancelled = ask(line=json.dumps(cancel).encode())
        assert ask("kill", pin="%0", authorize=True)["method"] == "authorize"
        ask.end_input()
        abandoned = ask()
    assert [it["error"]["data"]["code"] for it in (cancelled, abandoned)] == ["not_authorized"] * 2
    assert pp.Tmux(server.socket).prove("%0").status == "live"


def test_no_parameters_stop_the_server_from_answering(server):
    leaves = (
        strategies.none()
        | strategies.integers()
        | strategies.text(max_size=5)
        | strategies.just("%0")
    )
    values = strategies.recursive(
        leaves,
        lambda it: strategies.lists(it) | strategies.dictionaries(strategies.text(max_size=3), it),
        max_leaves=4,
    )
    harmless = "pin", "prove", "snapshot", "find", "capture", "read", "processes", "send", "press"

    @hypothesis.given(strategies.sampled_from(harmless), strategies.data())
    def check(name, data):
        names = strategies.sampled_from(
            [it for it in methods.API[name].parameters if it not in ("gap", "enter_delay")]
        )
        reply = ask(name, **data.draw(strategies.dictionaries(names, values)))
        assert "result" in reply or reply["error"]["code"] in (-32000, -32602)

    with serving(server) as ask:
        check()


def test_the_protocol_has_every_method_and_the_manual_lists_them():
    assert {name for name in vars(pp.Tmux) if name[0] != "_"} - {*methods.API} == {
        "socket_path",
        "close",
    }
    manual = (rig.ROOT / "docs/protocol.md").read_text()
    for method in json.loads(rig.output([*rig.PANEPROOF, "serve", "--schema"]))["methods"]:
        names = ", ".join(each["name"] for each in method["params"])
        assert f"| `{method['name']}` | {names} | {method['result']['name']} |" in manual


def test_the_node_example_runs_the_loop(monkeypatch):
    if (
        shutil.which("node") is None
        or shutil.which("paneproof", path=os.path.dirname(sys.executable)) is None
    ):
        pytest.skip("needs Node.js, and the installed command")
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    assert rig.output(["node", rig.ROOT / "docs/examples/loop.mjs"]) == "42\nkilled\n"
