"""`Agent`, on the stand-in. `real_agents/test_turns.py` has the real ones."""

import asyncio
import concurrent.futures
import functools
import json
import os
import random
import signal
import socket
import subprocess
import time
from pathlib import Path

import psutil
import pytest

import paneproof as pp
import rig
from paneproof import aio
from paneproof._agents.conversation import Conversation
from paneproof._agents.helper import messages
from paneproof._agents.kinds import kinds
from paneproof._agents.sources.transcript import Transcript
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
            it
            for path in tmp_path.rglob("paneproof-stand-in-*/*.jsonl")
            for it in path.read_text().splitlines()
        ]
        return [it["prompt"] for it in map(json.loads, lines) if it["type"] == "Began"]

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
    with pytest.raises(pp.Refused, match="version stand-in is not understood"):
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
            done = await agent.reply(asked.request, False, 30, reason="No.")
            return done, [it.kind async for it in agent.progress("a", 30)]

    assert asyncio.run(turn()) == (pp.Turn("a", "done", "made"), ["tool", "tool_done", "text"])


@pytest.mark.parametrize("kind", [kinds()["claude"], kinds()["codex"]], ids=lambda it: it.name)
def test_recorded_entries_are_read_in_any_pieces(kind, tmp_path):
    """The files are from the real agents, cut down to the members that matter."""
    recorded = Path(rig.ROOT, "tests/formats", f"{kind.name}.jsonl").read_bytes()
    recorded = recorded.replace(b"\n", b'\n{"type": "new", "role": "user"}\n', 5)
    path, dice, conversation = tmp_path / "transcript", random.Random(1), Conversation()
    transcript = Transcript(kind, path)
    with path.open("wb", buffering=0) as file:
        transcript.read()
        while recorded:
            recorded = recorded[file.write(recorded[: dice.randint(1, 60)]) :]
            conversation.take(transcript.read(), time.time())
            assert conversation.unreadable is None
    ends = {it.prompt: (it.end, it.answer or it.error) for it in conversation.turns.values()}
    assert (ends["answer"], ends["deny"][0]) == (("done", "Yes.\nNo."), "interrupted")
    assert "boom" in ends["fail"][1]
    (newcomer := Conversation()).take(Transcript(kind, path).read(), time.time())
    assert [vars(it) for it in newcomer.turns.values()] == [vars(conversation.latest)]
    path.with_name("new").write_bytes(everything := path.read_bytes())
    path.with_name("new").replace(path)
    assert (transcript.read()[0].key, transcript.offset) == (newcomer.latest.key, len(everything))
    path.with_name("new").write_bytes(b"")
    path.with_name("new").replace(path)
    assert (transcript.read(), transcript.offset) == ([], 0)


def test_progress_tells_each_step_from_the_turns_start(agent):
    id = agent.begin("ask make\nanswer one\ntwo")
    call = {"tool": "Bash", "input": {"command": "make"}}
    assert list(agent.progress(id, 30)) == [pp.Progress("tool", **call)]
    turn = agent.reply(agent.wait(id, 30).request, timeout=30)
    first, second, *text = agent.progress(timeout=30)
    assert (first.kind, second) == ("tool", pp.Progress("tool_done", **call))
    assert "".join(it.text for it in text) == "one\ntwo"
    assert turn.usage == pp.Usage("stand-in", 5, 2)


def test_one_policy_reads_every_kind_of_request(agent):
    turn = agent.ask("write a/b.txt\nplan Do it.\nquestion Which? | Red | Blue", timeout=30)
    assert (turn.request.command, turn.request.paths) == (None, (os.path.realpath("a/b.txt"),))
    turn = agent.reply(turn.request, timeout=30)
    assert turn.request.input == {"plan": "Do it."}
    request = agent.reply(turn.request, timeout=30).request
    assert request.questions == (pp.Question("Which?", ("Red", "Blue")),)
    for wrong in [], [[]], [[""]], [["Red", "Blue"]], [["Red"], ["Red"]]:
        with pytest.raises(pp.InvalidInput):
            agent.reply(request, answers=wrong)
    with pytest.raises(TypeError):
        agent.reply(request, answers=["Red"])
    assert agent.reply(request, answers=[["Blue"]], timeout=30).answer == "Blue"


@pytest.mark.parametrize("direct", [True])
def test_a_channel_carries_reasons_free_answers_and_any_text(agent):
    request = agent.ask("ask make", timeout=30).request
    with pytest.raises(pp.InvalidInput):
        agent.reply(request, reason="Allowed, with a reason.")
    assert agent.reply(request, False, 30, reason="Use staging.").answer == "Use staging."
    request = agent.ask("question Why?", timeout=30).request
    assert agent.reply(request, answers=[["Just so."]], timeout=30).answer == "Just so."
    assert agent.ask("/a\tb\u200b\x1b[201~", timeout=30).answer == "/a\tb\u200b\x1b[201~"
    with pytest.raises(pp.Refused, match="no turn"):
        agent.steer("late")


@pytest.mark.parametrize("direct", [False])
def test_what_needs_a_channel_is_refused_without_one(agent, prompts):
    request = agent.ask("ask make", timeout=30).request
    denial = functools.partial(agent.reply, request, False, reason="No.")
    for call in denial, agent.compact, agent.clear, functools.partial(agent.steer, "more"):
        with pytest.raises(pp.Refused, match=r"Agent\.start") as caught:
            call()
        assert caught.value.code == "unsupported"
    assert (agent.status().request, prompts()) == (request, ["ask make"])


def channel_of(agent):
    return Path(psutil.Process(agent.pin.pid).cmdline()[-1]).parent


@pytest.mark.parametrize("direct", [True])
def test_a_channel_is_private_outlasts_bad_callers_and_goes_with_its_pane(tmux, agent):
    folder = channel_of(agent)
    assert folder.stat().st_mode & 0o777 == 0o700
    id = agent.begin("stall 0.2\nanswer " + "long\n" * 100_000)
    with socket.socket(socket.AF_UNIX) as deaf, socket.socket(socket.AF_UNIX) as garbled:
        wait = {"version": messages.VERSION, "method": "follow", "arguments": [id, None, None]}
        wait |= {
            "seconds": None,
            "pin": str(agent.pin),
            "server": [tmux.socket_path, 5, "auto", "tmux"],
        }
        for caller, line in (deaf, json.dumps(wait)), (garbled, "{]"):
            caller.connect(str(folder / "socket"))
            caller.sendall(f"{line}\n".encode())
        assert agent.wait(id, 30).status == agent.ask("next", timeout=30).status == "done"
    tmux.kill(agent.pin)
    rig.until(lambda: not folder.exists())


@pytest.mark.parametrize("direct", [True])
def test_a_socket_that_no_process_of_the_pane_holds_is_no_channel(agent):
    path = channel_of(agent) / "socket"
    path.unlink()
    with socket.socket(socket.AF_UNIX) as stranger:
        stranger.bind(str(path))
        stranger.listen(1000)
        assert agent.ask("secret", timeout=30).answer == "secret"
        assert not agent.status().direct
        with stranger.accept()[0] as first:
            assert first.recv(100) == b""


@pytest.mark.parametrize("direct", [True])
def test_a_channel_takes_no_order_for_an_occupant_with_a_new_owner(tmux, agent, prompts):
    request = agent.ask("ask make", timeout=30).request
    tmux.claim(agent.pin, "other")
    for call in functools.partial(agent.reply, request), agent.interrupt:
        with pytest.raises(pp.OwnerChanged):
            call()


def test_a_missing_program_or_an_unknown_kind_is_refused(tmux):
    with pytest.raises(pp.CommandFailed):
        pp.Agent.start(tmux, ["/nowhere/codex"])
    for kind in None, "gemini":
        with pytest.raises(pp.InvalidInput, match="kind"):
            pp.Agent.start(tmux, ["sleep", "1"], kind=kind)


def test_the_command_line_drives_a_turn_and_shows_its_progress(server, tmux):
    def run(*words):
        done = subprocess.run(
            [*rig.PANEPROOF, "-S", server.socket, *words], capture_output=True, text=True
        )
        return done.returncode, done.stdout.strip()

    _, pin = run("start", *stand_in())
    assert run("ask", pin, "--no-wait", "--id", "a", "ask make\nstall") == (0, "a")
    status, turn = run("turn", pin, "--json")
    assert status == 7
    request = json.loads(turn)["request"]["id"]
    assert run("reply", pin, request, "--reason", "No.", "--timeout", "0.1")[0] == 6
    assert [run("steer", pin, "answer Turned."), run("turn", pin)] == [(0, ""), (0, "Turned.")]
    assert [run("compact", pin), run("clear", pin)] == [(0, "")] * 2
    assert "over its channel" in run("doctor")[1]
    asker = tmux.spawn([*rig.PANEPROOF, "ask", pin, "ask make"], remain_on_exit=True)
    tmux.wait_for(asker, "[Bash]")
