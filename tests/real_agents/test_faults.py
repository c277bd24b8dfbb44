"""The faults that only a real agent shows. `test_agent_calls.py` has those of the stand-in.

`OLD_RELEASE` names a folder from which paneproof 0.4 can be imported.
"""

import concurrent.futures
import contextlib
import json
import os
import time

import pytest

import paneproof as pp
import rig
from real_agents.model import Gate, Say, Shell, answer_to
from real_agents.programs import shown
from real_agents.test_turns import DEAF, steer_and_open

BOUND = 15
"""Seconds by which a call that was given one must have ended, on a busy machine."""
OLD_CALLER = """
    import json

    assert pp.__version__.startswith("0.4") and pp.__file__.startswith(sys.argv[1])
    argv, options = json.loads(sys.argv[3])
    agent = pp.Agent.start(pp.Tmux(sys.argv[2]), argv, **options)
    assert agent.ask("once", id="a", timeout=60).status == "done" and agent.status().direct
    print(agent.pin.pane_id, agent.status().session_id)"""


def request_to_touch(program, agent, name):
    program.model.plans[name] = [Shell(f"touch {name}")]
    request = agent.ask(name, timeout=60).request
    assert request.command == f"touch {name}"
    return request


def restart_app_server(codex, agent):
    """The new one numbers its requests from the start."""

    def app_servers():
        return {it for it in codex.processes() if rig.runs(it.pid) and "app-server" in it.cmdline()}

    (old,) = app_servers()
    old.kill()
    rig.until(lambda: not rig.runs(old.pid))
    rig.until(app_servers)
    rig.until(lambda: (status := agent.status()).state == "idle" and status.direct)


def test_a_persons_approval_is_passed_on_after_the_app_server_has_restarted(codex):
    with shown(agent := codex.start(), codex):
        assert agent.reply(request_to_touch(codex, agent, "before"), timeout=60).status == "done"
        restart_app_server(codex, agent)
        request_to_touch(codex, agent, "after")
        codex.tmux.wait_for(agent.pin, "1. Yes", quiet=DEAF)
        codex.tmux.press(agent.pin, "1")
        rig.until((codex.folder / "after").exists, BOUND)
        assert agent.wait(timeout=60).answer == answer_to("after")


def test_a_request_of_an_earlier_app_server_answers_none_of_the_next(codex):
    with shown(agent := codex.start(), codex):
        old = request_to_touch(codex, agent, "before")
        restart_app_server(codex, agent)
        new = request_to_touch(codex, agent, "after")
        with pytest.raises(pp.Refused):
            agent.reply(old, timeout=60)
        assert agent.reply(new, allow=False, timeout=60).status == "interrupted"
    assert [it for it in ("before", "after") if (codex.folder / it).exists()] == []


def test_steering_that_a_slow_hook_turns_down_is_refused(claude):
    command = "if grep -q forbidden; then sleep 2; echo Not that. >&2; exit 2; fi"
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]}
    (claude.home / ".claude").mkdir()
    (claude.home / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
    claude.model.plans["work"] = [gate := Gate(Say("first"))]
    with shown(agent := claude.start(), claude):
        id = agent.begin("work")
        rig.until(lambda: "work" in claude.model.heard)
        with pytest.raises(pp.Refused, match="Not that"):
            steer_and_open(agent, "forbidden", gate)
        assert agent.wait(id, 60).answer == "first"
        assert agent.ask("next", timeout=60).answer == answer_to("next")
    assert claude.model.heard == ["work", "next"]


def test_each_call_keeps_its_deadline_during_a_slow_compact(program):
    agent = program.start()
    first = agent.ask("first", timeout=60)
    program.model.gate = gate = Gate(Say("A summary."))
    with shown(agent, program), concurrent.futures.ThreadPoolExecutor(10) as pool:

        def outcome_of(call, *arguments):
            with contextlib.suppress(pp.WaitTimeout, pp.Refused, pp.OutcomeUnknown):
                return call(*arguments)

        try:
            compact = pool.submit(outcome_of, agent.compact, 120)
            # The gate also holds a request for a title, which asks for a format.
            rig.until(lambda: any("json_schema" not in str(it) for it in program.model.held))
            started = time.monotonic()
            assert agent.status().state == "working"
            with pytest.raises(pp.WaitTimeout):
                agent.ask("never", "b", 1)
            assert agent.wait(first.id, 5) == first
            assert "".join(it.text for it in agent.progress(first.id, 5)) == first.answer
            assert (time.monotonic() - started < BOUND, compact.done()) == (True, False)
            for call in agent.compact, agent.clear, agent.interrupt:
                pool.submit(outcome_of, call, 1).result(BOUND)
        finally:
            program.model.gate = None
            gate.is_open.set()
        compact.result(60)
        assert agent.ask("later", "b", 60).answer == answer_to("later")
    assert "never" not in program.model.heard


def test_an_agent_of_an_older_release_is_refused_and_keeps_its_ids_once_resumed(program):
    if not (old := os.environ.get("OLD_RELEASE")):
        pytest.skip("needs paneproof 0.4, in the folder that OLD_RELEASE names")
    launch = json.dumps([program.argv, program.options()], default=str)
    command = rig.script(OLD_CALLER, old, program.tmux.socket_path, launch)
    pane, session = rig.output(command, env=os.environ | {"PYTHONPATH": old}).split()
    with pytest.raises(pp.Refused, match="resume"):
        pp.Agent(program.tmux, pane).ask("refused", timeout=60)
    program.tmux.kill(program.tmux.pin(pane))
    with shown(agent := program.start(session), program):
        assert agent.ask("once", id="a", timeout=60) == pp.Turn("a", "done", answer_to("once"))
        with pytest.raises(pp.InvalidInput, match="another text"):
            agent.ask("twice", id="a", timeout=60)
    assert program.model.heard == ["once"]
