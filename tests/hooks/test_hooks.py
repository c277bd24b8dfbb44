"""The hook, attribution by session, and waiting for a status."""

import contextlib
import json
import os
import shlex
import sqlite3
import subprocess
import sys
import threading

import pytest

import paneproof as pp
import rig
from rig import HOOK


@pytest.fixture
def follower(tmp_path):
    return pp.Follower(tmp_path / "follower")


@pytest.fixture
def report(follower):
    """Runs the hook outside tmux, where only a key in its environment says whose it is."""

    def report(event, key=None, session="s1", **facts):
        text = json.dumps({"hook_event_name": event, "session_id": session, **facts})
        env = os.environ | ({"PANEPROOF_KEY": key} if key else {})
        assert rig.output([*HOOK, follower.path], input=text, env=env) == ""

    return report


def test_each_event_gives_its_state_and_unknown_ones_change_nothing(follower, report):
    for event, facts, state in [
        ("SessionStart", {}, "idle"),
        ("BeforeAgent", {"prompt": "a secret"}, "working"),
        ("SessionStart", {"source": "compact"}, "working"),
        ("Notification", {"notification_type": "auth_success"}, "working"),
        ("Notification", {"notification_type": "ToolPermission"}, "needs_input"),
        ("Unheard", {}, "needs_input"),
        ("SessionEnd", {}, "ended"),
    ]:
        report(event, "k", **facts)
        assert follower.status("k").data["state"] == state
    assert set(follower.status("k").data) == {"state", "event", "session_id", "message"}
    assert b"a secret" not in rig.Path(follower.path).read_bytes()


def test_a_hook_never_harms_its_agent(follower):
    for text in ("", "[1]", "{", '{"hook_event_name": "Stop", "session_id": 5}'):
        assert rig.output([*HOOK, follower.path], input=text) == ""
    with contextlib.closing(sqlite3.connect(follower.path, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        event = '{"hook_event_name": "Stop", "session_id": "s"}'
        assert (
            subprocess.run([*HOOK, follower.path], input=event.encode(), timeout=20).returncode == 0
        )
        with pytest.raises(pp.StoreError, match="locked"):
            follower.post("k", 1, timeout=0.01)
    with subprocess.Popen([*HOOK, follower.path], stdin=subprocess.PIPE) as never_fed:
        assert never_fed.wait(20) == 0


def test_a_hook_loads_nothing_slow(follower):
    slow = "{'attrs', 'click', 'logging', 'hashlib'}"
    code = f"import sys, paneproof._hooks.hook as it; it.main(); print({slow} & set(sys.modules))"
    event = '{"hook_event_name": "Stop", "session_id": "s"}'
    command = [sys.executable, "-c", code, "--follower", follower.path]
    assert rig.output(command, input=event) == "set()\n"
    assert all(getattr(pp, name) for name in pp.__all__)
    assert set(pp.__all__) <= set(dir(pp))


def test_a_session_is_bound_by_a_prompt_that_goes_to_one_pane_only(follower, report):
    report("SessionStart")
    deliveries = [
        follower._expect(*terms, 30) for terms in [("both", "a"), ("both", "b"), ("one\n", "b")]
    ]
    report("UserPromptSubmit", prompt="both")
    assert [follower.status(key) is None for key in ("a", "b", "s1")] == [True, True, False]
    report("UserPromptSubmit", prompt="one")
    # Once its client has left, a daemon seems to belong to the pane that started it.
    report("Stop", "a")
    assert (follower.status("a"), follower.status("s1")) == (None, None)
    assert follower.status("b").data["state"] == "idle"
    assert [follower._is_reported(each, 0) for each in deliveries] == [False, False, True]


@pytest.mark.parametrize("key", [None, "own key"])
def test_a_hook_in_a_pane_proves_a_prompt(server, follower, key):
    tmux = pp.Tmux(server.socket)
    code = """
        import json, readline, subprocess
        event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": input("> ")}
        subprocess.run(sys.argv[1:], input=json.dumps(event).encode())
        input("> ")
    """
    pin = tmux.spawn(rig.script(code, *HOOK, follower.path), env={"PANEPROOF_KEY": key})
    assert tmux.submit(pin, "\ufeffhello\r\n", follower=follower).evidence == "hook"
    assert follower.status(key or str(pin)).data["state"] == "working"


@pytest.mark.parametrize("is_shared", [False, True])
def test_whoami_does_not_guess_below_a_shared_daemon(server, is_shared):
    code = """
        import os, socket, subprocess, rig
        os.setsid()
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(sys.argv[1]); listener.listen(); print("listening")
        kept = listener.accept()
        subprocess.run(rig.script("print('found', pp.whoami() is not None)"))
    """
    tmux, path = pp.Tmux(server.socket), server.folder / "daemon"
    pin = tmux.spawn(["sh", "-c", '"$@" & read line', "sh", *rig.script(code, path)])
    tmux.wait_for(pin, "listening")
    os.kill(daemon := tmux.processes(pin)[1].pid, rig.signal.SIGSTOP)
    with rig.socket.socket(rig.socket.AF_UNIX) as client:
        client.connect(str(path))
        if not is_shared:
            client.close()
        os.kill(daemon, rig.signal.SIGCONT)
        assert tmux.wait_for(pin, "found False", "found True").index == (not is_shared)


def test_a_late_post_does_not_replace_a_later_one(follower):
    follower.post("k", "idle", at=20)
    follower.post("k", "working", at=10)
    assert follower.status("k").data == "idle"
    follower.post("k", "now")
    assert follower.status("k").data == "now"


def test_wait_sleeps_until_the_status_is_right(follower):
    follower.post("k", "working")
    with pytest.raises(pp.WaitTimeout, match="working"):
        follower.wait("k", lambda status: status.data == "idle", timeout=0.05)
    (timer := threading.Timer(0.1, follower.post, ["k", "idle"])).start()
    assert follower.wait("k", until=lambda status: status.data == "idle").data == "idle"
    timer.join()


def test_an_unchanged_sync_does_not_wait_for_a_poster(follower):
    inventory = [pp.Terminal("t", "a", "b")]
    follower.sync(inventory), follower.sync(inventory)
    with contextlib.closing(sqlite3.connect(follower.path, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert follower.sync(inventory) == ()


def test_doctor_says_whether_hooks_are_installed_and_post(follower, report, monkeypatch):
    def run(*words):
        return rig.output([sys.executable, "-m", "paneproof", *words])

    monkeypatch.delenv("CODEX_HOME", raising=False)
    assert "not installed" in run("doctor")
    run("hooks", "install", "codex", "--follower", follower.path)
    assert "codex, none has posted" in run("doctor")
    report("Stop")
    assert "codex, last posted" in run("doctor")


def test_a_block_needs_comments_and_ignores_quoted_markers(tmp_path):
    with pytest.raises(pp.Refused, match="no comments"):
        pp.install_block(tmp_path / "a.json", "x", marker="m")
    quoted = "```\n<!-- BEGIN m (paneproof v1) -->\nold\n<!-- END m (paneproof v1) -->\n```\n"
    quoted += "`<!-- END m (paneproof v1) -->`\n"
    (file := tmp_path / "a.md").write_text(quoted)
    assert [pp.install_block(file, "```\nnew", marker="m") for _ in range(2)] == [True, False]
    assert file.read_text().startswith(quoted)


HOOKED = """
    import json, readline, subprocess
    while True:
        text = sys.argv[1].format(input("> "))
        event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": text}
        subprocess.run(sys.argv[2:], input=json.dumps(event).encode())
"""


def test_a_hook_that_reports_another_text_is_an_error(server, follower):
    tmux = pp.Tmux(server.socket)
    pin = tmux.spawn(rig.script(HOOKED, "not {}", *HOOK, follower.path))
    with pytest.raises(pp.OutcomeUnknown, match="reported another text: 'not hello'"):
        tmux.submit(pin, "hello", follower=follower)


def test_a_hook_may_report_a_paste_in_tags(server, follower):
    tmux, tagged = pp.Tmux(server.socket), '<pasted_content id="1">\n{}\n</pasted_content id="1">'
    pin = tmux.spawn(rig.script(HOOKED, tagged, *HOOK, follower.path))
    assert tmux.submit(pin, "hello", follower=follower).evidence == "hook"


def test_an_agent_elsewhere_proves_no_prompt_by_saying_the_same(server, follower, report):
    pin = pp.Tmux(server.socket).spawn(rig.SLEEP)
    delivery = follower._expect("continue", "k", 30, str(pin))
    report("UserPromptSubmit", prompt="continue")
    assert (follower._is_reported(delivery, 0), follower.status("k")) == (False, None)


def test_no_post_is_lost_to_a_locked_store(follower):
    with contextlib.closing(sqlite3.connect(follower.path, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        for session in "abc":
            event = json.dumps({"hook_event_name": "Stop", "session_id": session})
            rig.output([*HOOK, follower.path], input=event)
    assert [follower.wait(session).data["state"] for session in "abc"] == ["idle"] * 3


def test_failures_are_posted_and_a_subagents_work_is_not(follower):
    def post(name, **more):
        event = json.dumps({"hook_event_name": name, "session_id": "s", **more})
        rig.output([*HOOK, follower.path], input=event)
        return follower.status("s").data["state"], follower.status("s").data["message"]

    assert post("PermissionRequest") == ("needs_input", None)
    assert post("PostToolUse", agent_id="a") == ("needs_input", None)
    assert post("StopFailure", error="rate_limit") == ("idle", "rate_limit")


def test_a_nested_agent_posts_nothing(server, follower, tmp_path):
    (agent := tmp_path / "claude").symlink_to("/bin/sh")
    hook = shlex.join([*HOOK, str(follower.path)])
    for name in "SessionStart", "SessionEnd":
        (tmp_path / name).write_text(json.dumps({"hook_event_name": name, "session_id": "s"}))
    (tmp_path / "tool").write_text(f"{agent} -c '{hook} <{tmp_path}/SessionEnd; :'; :")
    script = f"{hook} <{tmp_path}/SessionStart; sh {tmp_path}/tool; echo over; sleep 600"
    pane = server.window(agent, "-c", script, options=["-e", "PANEPROOF_KEY=k"])
    rig.until(lambda: "over" in server("capture-pane", "-pt", pane))
    assert follower.status("k").data["state"] == "idle"
