"""The channels of the real agents: who wins a race, how they start, and that they end.

`RACES=200` is the long form.
"""

import collections
import json
import os
import random
import signal
import subprocess
import threading
import time

import psutil
import pytest

import paneproof as pp
import rig
from real_agents.model import Call, Hold, Shell, Together, answer_to
from real_agents.programs import shown
from real_agents.test_turns import DEAF

DEAFEN = """for mod; do :; done
sed -i 's/theirs.decision || !call || !child/true/' "$mod/hooks/mod.js"; exec "$@\""""


def test_a_denial_that_races_a_persons_yes_tells_what_ran(program):
    agent, dice, ends = program.start(), random.Random(1), collections.Counter()
    even = 0.01
    for number in range(int(os.environ.get("RACES", 4))):
        name = f"race-{number}"
        program.model.plans[name] = [Shell(f"touch {name}")]
        with shown(agent, program):
            request = agent.ask(name, timeout=60).request
            rig.until(lambda: "1. Yes" in program.tmux.capture(agent.pin))
            time.sleep(DEAF)
            lead = even + dice.uniform(-0.005, 0.005)
            person = threading.Timer(max(0, -lead), program.tmux.press, [agent.pin, "1"])
            person.start()
            time.sleep(max(0, lead))
            try:
                agent.reply(request, False, 60, reason=dice.choice([None, "No."]))
                is_denied = True
            except pp.Refused:
                is_denied = False
            person.join()
            assert agent.wait(timeout=60).status in ("done", "interrupted")
            # A key that has lost may be in the input.
            program.tmux.wait_idle(agent.pin, 0.1)
            program.tmux.press(agent.pin, "BSpace")
            ends[name] = is_denied
            # The loser starts a little earlier next time, so that the races stay close.
            even += 0.004 if is_denied else -0.004
    ran = {name: (program.folder / name).exists() for name in ends}
    assert ran == {name: not is_denied for name, is_denied in ends.items()}
    print(program.name, "denials that won:", ends.total(), "of", len(ends))
    assert len(ends) < 100 or 0 < ends.total() < len(ends)


@pytest.mark.parametrize("end", ["kill-pane", "SIGKILL"])
def test_the_helpers_end_with_the_pane_and_run_nothing_more(server, program, end):
    agent = program.start()
    program.model.plans["work"] = [Shell("touch ran")]
    assert agent.ask("work", timeout=60).request
    listening = [it for each in program.processes() for it in each.net_connections("inet")]
    assert [it for it in listening if it.status == psutil.CONN_LISTEN] == []
    if end == "SIGKILL":
        os.kill(agent.pin.pid, signal.SIGKILL)
    else:
        server("kill-pane", "-t", agent.pin.pane_id)
    rig.until(lambda: not program.processes())
    assert (agent.wait(timeout=60).status, (program.folder / "ran").exists()) == ("ended", False)


def test_a_wrapper_with_another_name_keeps_its_flags_and_variables(program):
    wrapper = program.folder / "my-agent"
    model = (
        "--model other" if program.name == "claude" else "-m other -c developer_instructions=Hush"
    )
    wrapper.write_text(f'#!/bin/sh\nexport OWN=wrapped\n{" ".join(program.argv)} {model} "$@"\n')
    wrapper.chmod(0o755)
    program.argv = ["./my-agent"]
    with shown(agent := program.start(kind=program.name), program):
        program.model.plans["work"] = [Shell("echo $OWN > own")]
        assert agent.reply(agent.ask("work", timeout=60).request, timeout=60).status == "done"
        assert (agent.status().direct, rig.read(program.folder / "own")) == (True, b"wrapped\n")
    assert program.model.last_request["model"] == "other"
    assert program.name == "claude" or "Hush" in str(program.model.last_request)


def test_where_there_can_be_no_channel_the_screen_serves_and_doctor_says_why(program):
    flag = {"claude": "--safe-mode", "codex": "--local-provider=ollama"}[program.name]
    program.argv, program.direct = [*program.argv, flag], None
    with shown(agent := program.start(), program):
        assert (agent.ask("hi", timeout=60).answer, agent.status().direct) == (
            answer_to("hi"),
            False,
        )
    report = rig.output([*rig.PANEPROOF, "-S", program.tmux.socket_path, "doctor"])
    assert flag.partition("=")[0] in report


def test_a_setting_that_turns_mods_off_leaves_the_screen(claude):
    claude.direct = None
    (claude.home / ".claude").mkdir()
    (claude.home / ".claude/settings.json").write_text('{"disableAllHooks": true}')
    agent = claude.start()
    assert (agent.ask("hi", timeout=60).answer, agent.status().direct) == (answer_to("hi"), False)


def test_the_dialogs_before_the_channel_are_requests(program):
    if program.name == "claude":
        (program.home / ".claude.json").write_text(json.dumps({"hasCompletedOnboarding": True}))
        choices = ["Yes, I trust this folder", "Yes"]
    else:
        subprocess.run(["git", "init", "-q", program.folder], check=True)
        settings = program.home / "config.toml"
        settings.write_text(settings.read_text().partition("[projects")[0])
        choices = ["Trust and continue"]
    with shown(agent := program.start(), program):
        for choice in choices:
            agent.reply(agent.status().request, choice=choice, timeout=60)
        assert (agent.ask("hi", timeout=60).answer, agent.status().direct) == (
            answer_to("hi"),
            True,
        )


def test_a_turn_outlives_its_helper(claude):
    agent = claude.start()
    claude.model.plans["work"] = [Shell("touch ran")]
    assert agent.ask("work", id="a", timeout=60).request
    (helper,) = (it for it in claude.processes() if "-IS" in it.cmdline())
    helper.kill()
    rig.until(lambda: not agent.status().direct)
    turn = agent.reply(agent.wait("a", 60).request, timeout=60)
    assert (turn, (claude.folder / "ran").exists()) == (
        pp.Turn("a", "done", answer_to("work")),
        True,
    )


def test_a_dead_app_server_ends_the_wait(codex):
    agent = codex.start()
    codex.model.plans["work"] = [Hold()]
    id = agent.begin("work")
    rig.until(lambda: "work" in codex.model.heard)
    (app_server,) = (it for it in codex.processes() if "app-server" in it.cmdline())
    app_server.kill()
    with shown(agent, codex):
        rig.until(lambda: agent.status().state == "idle")
        assert agent.wait(id, 60).status == "interrupted"
        assert agent.ask("more", timeout=60).answer == answer_to("more")


def test_a_named_file_is_attached_as_if_typed(claude):
    (claude.folder / "notes.txt").write_text("the secret word")
    claude.start().ask("Read @notes.txt now", timeout=60)
    assert "the secret word" in str(claude.model.last_request)


def test_codex_says_what_a_patch_and_a_long_command_are_for(codex):
    patch = "*** Begin Patch\n*** Add File: /usr/never\n+x\n*** End Patch"
    long = "cat > /dev/null <<'END'\n" + "line\n" * 200 + "END"
    calls = [Shell(long), Call("exec_command", {"cmd": f"apply_patch <<'END'\n{patch}\nEND"})]
    codex.model.plans["work"] = [Together(calls[:1]), calls[1]]
    with shown(agent := codex.start(), codex):
        first = agent.ask("work", timeout=60).request
        second = agent.reply(first, timeout=60).request
        assert (first.command, second.paths) == (long, ("/usr/never",))
        assert agent.reply(second, allow=False, timeout=60).status == "interrupted"


def test_a_codex_below_a_shared_daemon_is_refused_with_advice(codex):
    agent = pp.Agent(codex.tmux, codex.spawn())
    with pytest.raises(pp.Refused, match="--no-daemon"):
        agent.ask("hello", timeout=60)


def test_codex_takes_down_each_dialog_whenever_its_answer_comes(codex):
    agent = codex.start()
    for number, pause in enumerate([0, 0.23, 0.245, 0.25, 0.255, 0.27, 0.8]):
        codex.model.plans[f"work {number}"] = [Together([Shell("true"), Shell("true too")])]
        turn = agent.ask(f"work {number}", timeout=60)
        time.sleep(pause)
        while turn.request:
            turn = agent.reply(turn.request, timeout=60)
        with shown(agent, codex):
            codex.tmux.wait_for(agent.pin, turn.answer)
            rig.until(lambda: "1. Yes" not in codex.tmux.capture(agent.pin))


def test_a_permission_that_the_mod_does_not_hear_of_is_proven_on_the_screen(claude):
    """Managed settings keep requests from a mod, as this does."""
    claude.argv = ["sh", "-c", DEAFEN, "-", *claude.argv]
    claude.model.plans["work"] = [Shell("touch ran")]
    with shown(agent := claude.start(), claude):
        request = agent.ask("work", timeout=60).request
        assert (agent.status().direct, request.kind, request.command) == (
            True,
            "permission",
            "touch ran",
        )
        assert agent.reply(request, timeout=60).status == "done"
    assert (claude.folder / "ran").exists()
