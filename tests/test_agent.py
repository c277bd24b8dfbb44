"""`Agent`, on the stand-in. `agents/test_turns.py` has the real ones."""

import asyncio
import concurrent.futures
import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

import paneproof as pp
import rig
from paneproof import aio
from paneproof._agents.kinds import kinds
from paneproof._agents.transcript import Transcript
from paneproof.testing import stand_in

pytestmark = pytest.mark.one_transport


@pytest.fixture(params=[True, False], ids=["channel", "screen"])
def direct(request):
    return request.param


@pytest.fixture
def agent(tmux, tmp_path, direct):
    agent = pp.Agent.start(tmux, stand_in(), direct=direct, env={"TMPDIR": tmp_path})
    assert agent.status().direct == direct
    return agent


@pytest.fixture
def prompts(tmp_path):
    def read():
        lines = [
            it for path in tmp_path.rglob("projects/*/*") for it in path.read_text().splitlines()
        ]
        return [it["message"]["content"] for it in map(json.loads, lines) if "origin" in it]

    return read


def test_each_way_for_a_turn_to_end(agent):
    long = "\n".join(f"line {number}" for number in range(300))
    assert agent.ask(f"answer {long}", timeout=30).answer == long
    failed = agent.ask("fail The limit is reached.", timeout=30)
    assert failed == pp.Turn(failed.id, "failed", error="The limit is reached.")
    with pytest.raises(pp.WaitTimeout):
        agent.ask("stall", id="long", timeout=0)
    rig.until(lambda: agent.status().state == "working")
    assert agent.interrupt() == pp.Turn("long", "interrupted")
    assert (agent.interrupt(), agent.wait(failed.id, 30)) == (None, failed)
    assert agent.ask("crash", timeout=30).status == "ended"
    assert agent.status().state == "ended"


def test_a_reply_answers_that_request_or_nothing(agent):
    first = agent.ask("ask make\nask make\nanswer made", timeout=30).request
    assert (first.kind, first.tool, first.input) == ("permission", "Bash", {"command": "make"})
    with pytest.raises(pp.Refused, match="nothing was typed"):
        agent.ask("1", timeout=30)
    with pytest.raises(pp.InvalidInput):
        agent.reply(first, choice="Yes, always")
    second = agent.reply(first, timeout=30).request
    with pytest.raises(pp.Refused, match="no longer"):
        agent.reply(first)
    assert agent.status().request == second
    assert agent.reply(second, allow=False, timeout=30).status == "interrupted"


def test_a_draft_is_refused_and_so_is_another_program(tmux, agent, prompts):
    tmux.send(agent.pin, "my draft")
    tmux.wait_for(agent.pin, "my draft")
    with pytest.raises(pp.Refused, match="draft"):
        agent.ask("hello")
    with pytest.raises(pp.InvalidInput, match="neither"):
        pp.Agent(tmux, "%0")
    assert prompts() == []


def test_callers_at_once_each_get_their_own_answer(agent, prompts):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        turns = pool.map(lambda n: agent.ask(f"stall 0.05\nanswer {n}", timeout=60), range(4))
        assert [turn.answer for turn in turns] == list("0123")
        again = list(pool.map(lambda _: agent.ask("once", id="a", timeout=60), range(3)))
    assert (again, prompts().count("once")) == ([pp.Turn("a", "done", "once")] * 3, 1)
    with pytest.raises(pp.InvalidInput, match="another text"):
        agent.ask("twice", id="a")


def test_a_caller_that_is_killed_gives_its_prompt_once(server, agent, prompts):
    code = """
        agent = pp.Agent(pp.Tmux(sys.argv[1]), sys.argv[2])
        print(flush=True)
        agent.ask("same", id=sys.argv[3])"""
    dice = random.Random(1)
    for number in range(4):
        command = rig.script(code, server.socket, agent.pin, number)
        with subprocess.Popen(command, stdout=subprocess.PIPE) as caller:
            caller.stdout.readline()
            time.sleep(dice.uniform(0, 0.12))
            caller.kill()
        assert agent.ask("same", id=str(number), timeout=60).answer == "same"
        assert len(prompts()) == number + 1


def test_an_agent_is_found_below_a_shell_and_its_end_is_seen(tmux):
    pin = tmux.spawn(["sh", "-c", '"$@"; exec sleep 600', "-", *stand_in()])
    tmux.wait_for(pin, "❯")
    agent = pp.Agent(tmux, pin)
    rig.until(lambda: agent.status().state == "idle")
    with pytest.raises(pp.WaitTimeout):
        agent.ask("stall", timeout=0)
    os.kill(psutil.Process(pin.pid).children()[0].pid, signal.SIGTERM)
    assert agent.wait(timeout=30).status == "ended"


def test_a_record_of_an_earlier_holder_of_the_pid_is_no_tie(tmux, tmp_path):
    pin = tmux.spawn(rig.SLEEP, env={"CLAUDE_CONFIG_DIR": tmp_path})
    state = {"procStart": "1", "version": "1", "sessionId": "s", "cwd": "/", "status": "idle"}
    (tmp_path / "sessions").mkdir()
    (tmp_path / f"sessions/{pin.pid}.json").write_text(json.dumps(state))
    with pytest.raises(pp.InvalidInput):
        pp.Agent(tmux, pin)


@pytest.mark.parametrize("direct", [False])
def test_a_record_that_is_not_understood_refuses_actions(agent, tmp_path):
    (path,) = tmp_path.rglob(f"{agent.pin.pid}.json")
    path.write_text(path.read_text().replace('"idle"', '"dreaming"'))
    rig.until(lambda: agent.status().state == "unknown")
    with pytest.raises(pp.Refused, match="version stand-in"):
        agent.ask("hello")


def test_a_watcher_reports_each_status(tmux, agent):
    with tmux.watch(agents=True) as watcher:

        def comes(state):
            return rig.until(lambda: state in [it.agent.state for it in watcher.sync() if it.agent])

        comes("idle")
        agent.ask("ask make", timeout=30)
        comes("needs_input")
        tmux.kill(agent.pin)
        comes("ended")


def test_a_whole_turn_over_a_link_on_an_event_loop(server):
    async def turn():
        async with aio.Tmux(server.socket, via=[], remote_command=rig.PANEPROOF) as tmux:
            agent = await aio.Agent.start(tmux, stand_in())
            asked = await agent.ask("ask make\nanswer made", id="a", timeout=30)
            return await agent.reply(asked.request, timeout=30)

    assert asyncio.run(turn()) == pp.Turn("a", "done", "made")


@pytest.mark.parametrize("kind", kinds().values(), ids=lambda it: it.name)
def test_recorded_entries_are_read_in_any_pieces(kind, tmp_path):
    """The files are from the real agents, cut down to the members that matter."""
    recorded = Path(rig.ROOT, "tests/formats", f"{kind.name}.jsonl").read_bytes()
    recorded = recorded.replace(b"\n", b'\n{"type": "new", "role": "user"}\n', 5)
    path, dice, ends = tmp_path / "transcript", random.Random(1), {}
    transcript = Transcript(kind, path, None)
    with path.open("wb", buffering=0) as file:
        transcript.read()
        while recorded:
            recorded = recorded[file.write(recorded[: dice.randint(1, 60)]) :]
            if turn := transcript.read():
                ends[turn.prompt] = turn.end, turn.answer or turn.error
    assert transcript.is_understood
    assert (ends["answer"], ends["deny"][0]) == (("done", "Yes.\nNo."), "interrupted")
    assert "boom" in ends["fail"][1]
    assert Transcript(kind, path).read() == transcript.turn
    path.with_name("new").write_bytes(b"")
    path.with_name("new").replace(path)
    assert transcript.read() is None
