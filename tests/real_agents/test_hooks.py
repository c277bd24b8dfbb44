from concurrent.futures import ThreadPoolExecutor

import paneproof as pp
import rig
from real_agents.model import Call, Gate, Say

RESTARTED = """
    pin, follower = pp.Pin.parse(sys.argv[1]), pp.Follower(sys.argv[2])
    print(pp.Tmux(pin.socket_path).submit(pin, "after the restart", follower=follower).evidence)
"""


def test_three_panes_behind_one_daemon_each_show_their_own_status(codex, tmp_path):
    follower, tmux, sessions = pp.Follower(tmp_path / "follower"), codex.tmux, {}
    pins = {"a": codex.spawn_and_trust(follower, env={"PANEPROOF_KEY": "a"})}
    pins |= {key: codex.spawn(env={"PANEPROOF_KEY": key}) for key in "bc"}

    def ask(key, turn):
        receipt = tmux.submit(pins[key], f"{turn} for {key}", follower=follower, timeout=120)
        status = follower.wait(key, lambda status: status.data["state"] == "idle")
        assert receipt.evidence == "hook"
        assert sessions.setdefault(key, status.data["session_id"]) == status.data["session_id"]

    for key in "cba":
        before = {other: follower.status(other) for other in pins if other != key}
        ask(key, "in turn")
        assert {other: follower.status(other) for other in before} == before
    assert len(set(sessions.values())) == 3
    with ThreadPoolExecutor() as pool:
        list(pool.map(ask, "abc", ["at once"] * 3))

    assert tmux.kill(pins["a"]).spared
    ask("b", "after the kill")
    assert rig.output(rig.script(RESTARTED, pins["c"], follower.path)) == "hook\n"
    assert {key: follower.status(key).data["session_id"] for key in pins} == sessions


def test_claude_is_not_idle_while_a_subagent_or_a_queued_prompt_is_left(claude, tmp_path):
    follower, plans = pp.Follower(tmp_path / "follower"), claude.model.plans
    words = "hooks", "install", "claude", "--file", claude.home / ".claude/settings.json"
    rig.output([*rig.PANEPROOF, *words, "--follower", follower.path])
    pin = claude.spawn(env={"PANEPROOF_KEY": "k"})
    follower.wait("k", state="idle", timeout=120)

    def state_at_stop(gate):
        """The state at the end of the present turn, while `gate` holds up the work that is left."""
        status = follower.wait("k", lambda status: status.data["event"] == "Stop")
        gate.is_open.set()
        follower.wait("k", state="idle")
        return status.data["state"]

    task = {"description": "d", "prompt": "child", "subagent_type": "general-purpose"}
    plans |= {"delegate": [Call("Agent", task), Say("early")], "child": [child := Gate(Say("a"))]}
    claude.tmux.submit(pin, "delegate", follower=follower, timeout=120)
    assert state_at_stop(child) == "working"

    plans |= {"first": [first := Gate(Say("b"))], "second": [second := Gate(Say("c"))]}
    claude.tmux.submit(pin, "first", follower=follower)
    rig.until(lambda: "first" in claude.model.heard)
    claude.tmux.submit(pin, "second", follower=follower)
    (transcript,) = claude.home.glob(".claude/projects/*/*.jsonl")
    rig.until(lambda: b'"content":"second"' in transcript.read_bytes())
    first.is_open.set()
    assert state_at_stop(second) == "working"
