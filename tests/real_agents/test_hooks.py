from concurrent.futures import ThreadPoolExecutor

import paneproof as pp
import rig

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
