import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

import paneproof as pp
import rig
from rig import SLEEP, until

MAIN = [sys.executable, "-m", "paneproof"]


def run(*words, status=0, stdin=""):
    done = subprocess.run([*MAIN, *map(str, words)], capture_output=True, text=True, input=stdin)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    return (done.stdout or done.stderr).removesuffix("\n")


def on_terminal(*words):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    with subprocess.Popen([*MAIN, *map(str, words)], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        said = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as screen:
            while chunk := screen.read(4096):
                said += chunk
    return said.decode()


def test_a_pin_goes_from_spawn_to_kill_and_brings_its_server(server):
    pin = run(
        "-S", server.socket, "spawn", "--env", "A=b=c", "--size", "50x9", "sh", "-c", "echo $A; cat"
    )
    assert run("-S", server.socket, "pin", "%1") == pin
    run("send", pin, "--enter", stdin="typed")
    until(lambda: run("capture", pin).split() == ["b=c", "typed", "typed"])
    owned = run("claim", pin, "team")
    assert json.loads(run("prove", owned, "--json"))["pane"]["owner"] == "team"
    assert run("prove", pin, status=4) == "changed\towner_changed"
    assert "owner changed" in run("kill", pin, status=4)
    assert run("kill", owned) == "%1\tkilled"
    assert json.loads(run("kill", owned, "--json"))["status"] == "already_gone"
    assert json.loads(run("prove", owned, "--json", status=3)) == {
        "status": "gone",
        "reason": "absent",
        "pane": None,
    }


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("prove %9", 3),
        ("pin %9", 3),
        ("prove %01", 5),
        ("prove pp1:cut", 2),
        ("pin %0 --pid 1", 4),
        ("pin %0 --pid 99999999999999999999", 2),
        ("teardown %0", 4),
        ("spawn no-such-program", 1),
        ("spawn --size big", 2),
        ("ls --field x=#{", 2),
        ("claim %0", 2),
        ("debt list", 2),
        ("debt list --ledger /", 1),
        ("status post k {no --follower f", 2),
        ("whoami", 1),
        ("-L x ls", 2),
    ],
)
def test_each_mistake_has_its_status_and_no_traceback(server, words, status):
    assert run("-S", server.socket, *words.split(), status=status)


def test_no_server_is_unavailable_and_doctor_says_so(idle, server):
    assert "no_server" in run("ls", status=5)
    assert "no_server" in run("doctor")
    checks = {row["check"]: row for row in json.loads(run("-S", server.socket, "doctor", "--json"))}
    assert checks["transport"] == {"check": "transport", "ok": True, "detail": "socket"}
    assert checks["unique process ids"]["ok"] == rig.has_unique_ids() or sys.platform != "linux"
    assert list(idle.folder.iterdir()) == []


def test_ls_is_plain_in_a_pipe_and_a_table_on_a_terminal(server):
    owner = "[red]\x1b]0;x\x07\n"
    pin = pp.Tmux(server.socket).claim("%0", owner)
    assert (
        run("-S", server.socket, "ls").rsplit("\t", 5)[0]
        == f"%0\t{pin.pid}\tlive\t$0\t@0\t[red]\\x1b]0;x\\x07\\n"
    )
    (pane,) = json.loads(run("-S", server.socket, "ls", "--json", "--field", "name=#S"))
    assert (pane["owner"], pane["fields"], pane["pin"]) == (owner, {"name": "main"}, str(pin))
    table = on_terminal("-S", server.socket, "ls")
    assert "OWNER" in table
    assert "[red]\\x1b]0;x\\x07" in table


def test_a_capture_reaches_a_terminal_without_escapes(server):
    pane = server.started("sh", "-c", r"printf '\033[31mred'; exec sleep 600")
    until(lambda: "\x1b[31mred" in run("-S", server.socket, "capture", pane, "--escapes"))
    assert "\x1b" not in on_terminal("-S", server.socket, "capture", pane, "--escapes")


def test_watch_prints_a_line_an_event_and_ends_with_its_reader(server):
    command = [*MAIN, "-S", server.socket, "watch", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
        assert json.loads(watch.stdout.readline())["kind"] == "appeared"
        newcomer = server.respawn("%0")
        event = json.loads(watch.stdout.readline())
        assert (event["kind"], event["pane"]["pid"]) == ("replaced", newcomer)
        watch.stdout.close()
        assert (watch.wait(60), watch.stderr.read()) == (0, b"")


def test_watch_is_a_live_view_on_a_terminal(server):
    pane = server.window("env", "TERM=xterm", *MAIN, "watch")
    pin = pp.Tmux(server.socket).spawn(SLEEP, owner="team")
    until(lambda: f"{pin.pid}  live" in server("capture-pane", "-p", "-t", pane))
    assert "OWNER" in server("capture-pane", "-p", "-t", pane)


def test_a_closed_pipe_keeps_the_status(server):
    reading, writing = os.pipe()
    os.close(reading)
    for words, status in ((["ls"], 0), (["prove", "%9"], 3)):
        done = subprocess.run([*MAIN, "-S", server.socket, *words], stdout=writing, stderr=-1)
        assert (done.returncode, done.stderr) == (status, b"")
    os.close(writing)


def test_debts_and_teardown(server, tmp_path, monkeypatch):
    monkeypatch.setenv("PANEPROOF_LEDGER", str(tmp_path / "ledger"))
    tmux = pp.Tmux(server.socket)
    first, second = (tmux.spawn(SLEEP, owner="team") for _ in range(2))
    assert run("debt", "add", first) == "1"
    assert run("-S", server.socket, "debt", "add", "%0") == "2"
    assert run("debt", "replay", status=4) == "%1\tkilled\n%0\trefused\tpid_missing"
    assert "Replaying debts" in on_terminal("debt", "replay")
    assert run("debt", "list") == "2\t%0\t-\tdue\tpid_missing"
    run("debt", "forget", 2)
    assert run("-S", server.socket, "teardown", "--owner", "team") == f"{second.pane_id}\tkilled"
    assert run("debt", "list", "--json") == "[]"


def test_names_statuses_and_whoami_serve_a_hook(server, tmp_path, monkeypatch):
    monkeypatch.setenv("PANEPROOF_NAMES", str(tmp_path / "names"))
    monkeypatch.setenv("PANEPROOF_FOLLOWER", str(tmp_path / "follower"))
    monkeypatch.setenv("PANEPROOF_KEY", "A")
    run("name", "set", "A", "Builder")
    assert run("name", "get") == "Builder"
    run("status", "post", "A", stdin='\ufeff{"prompt": "hi"}\r\n')
    pp.Follower(tmp_path / "follower").sync([pp.Terminal("t", "A", "B")])
    assert (run("status", "get", "B"), run("status", "get", "A")) == ('{"prompt": "hi"}', "null")
    assert json.loads(run("status", "get", "B", "--json"))["origin"] == "hook"
    said = tmp_path / "said"
    pin = pp.Tmux(server.socket).spawn(["sh", "-c", '"$@" whoami > "$0"; cat', said, *MAIN])
    assert until(lambda: rig.read(said)).decode() == f"{pin}\n"


def test_the_demo_tells_what_happened():
    first, second, third, loop = run("demo").split("\n\n")[1:5]
    assert "reply: done, 'All 42 tests pass.'" in loop
    assert first.endswith("has lost its pane")
    assert "identity_changed" in second
    assert second.endswith("still has its pane")
    assert "killed" in third


def test_the_whole_loop_runs_from_a_shell(server, tmp_path):
    names, ledger = ("--names", tmp_path / "names"), ("--ledger", tmp_path / "ledger")
    ensure = "-S", server.socket, "ensure", "k", "--name", "n", *names, "--", "bash", "--norc"
    pin = run(*ensure)
    assert (
        json.loads(run(*ensure[:4], "--json", *ensure[4:]))["pin"],
        run("name", "get", "k", *names),
    ) == (pin, "n")
    assert run("ps", pin).endswith("bash --norc")
    assert run("attach", pin, "--print").endswith("attach-session -t %1")
    assert run("command", pin, "display-message", "-p", "#D") == "%1"
    mark = run("submit", pin, "echo is $((6 * 7))", "--expect-command=x", "--expect-command=bash")
    assert run("wait", pin, "--regex", r"is \d+$", "--since", mark) == "is 42"
    assert "\nis 42" in run("wait", pin, "never", "--timeout=0.1", status=6)
    run("debt", "add", pin, *ledger)
    newcomer = run("claim", run("respawn", pin, "--reap", *ledger, "cat"), "team", *ledger)
    assert [debt["pin"] for debt in json.loads(run("debt", "list", "--json", *ledger))] == [
        newcomer
    ]
    run("debt", "finalize", newcomer, *ledger)
    run("press", newcomer, "C-d")
    assert (run("wait", newcomer, "--exit"), run("debt", "list", *ledger)) in [
        ("absent", ""),
        ("dead", ""),
    ]


def test_read_follows_a_pane_until_it_ends(server):
    pane, say = server.speaker()
    say("one\n")
    command = [*MAIN, "-S", server.socket, "read", "--follow", pane]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as reader:
        assert reader.stdout.readline() == "one\n"
        say("two\n")
        assert reader.stdout.readline() == "two\n"
        server("kill-pane", "-t", pane)
        assert (reader.stdout.read(), reader.wait()) == ("", 0)


def test_attach_shows_the_pane_in_a_terminal(server):
    pane, say = server.speaker()
    say("hello\n")
    with rig.Server() as outer:
        viewer = outer.window("env", "-u", "TMUX", *MAIN, "-S", server.socket, "attach", pane)
        until(lambda: "hello" in outer("capture-pane", "-p", "-t", viewer))


def test_statuses_and_blocks(tmp_path):
    store, file = ("--follower", tmp_path / "follower"), tmp_path / "notes.md"
    run("status", "post", "A", '{"state": "idle"}', *store)
    moves = run("status", "sync", *store, stdin='[{"id": "t", "exported": "A", "shown": "B"}]')
    assert (json.loads(moves)[0]["target"], run("status", "resolve", "A", *store)) == ("B", "B")
    assert json.loads(run("status", "transfer", "t", "C", *store))["target"] == "C"
    assert run("status", "wait", "C", "--state=idle", *store) == '{"state": "idle"}'
    run("status", "clear", "C", *store)
    run("status", "wait", "C", "--timeout=0", *store, status=6)
    run("status", "sync", "[1]", *store, status=2)
    said = [run("block", file, "--marker", "m", stdin="text").split()[0] for _ in range(2)]
    assert (said, file.read_text().splitlines()[1]) == (["installed", "unchanged"], "text")


def test_a_shell_completes_commands_and_options(monkeypatch):
    assert "_PANEPROOF_COMPLETE=bash_complete" in run("completion", "bash")
    monkeypatch.setenv("_PANEPROOF_COMPLETE", "bash_complete")
    for words, completed in (("paneproof resp", "respawn"), ("paneproof read --fol", "--follow")):
        monkeypatch.setenv("COMP_WORDS", words)
        monkeypatch.setenv("COMP_CWORD", str(words.count(" ")))
        assert run() == f"plain,{completed}"
