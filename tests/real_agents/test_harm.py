"""No call of `Agent` spoils a person's input, ends the agent or gives a prompt twice."""

import asyncio
import concurrent.futures
import contextlib
import multiprocessing
import time

import pytest

import paneproof as pp
import rig
from paneproof import aio
from real_agents.model import Hold, Shell, answer_to
from real_agents.programs import shown

pytestmark = pytest.mark.usefixtures("either_way")


@pytest.fixture
def agent(program):
    agent = program.start()
    yield agent
    print(agent.status(), program.tmux.capture(agent.pin))


def type_as_a_person(program, agent, text):
    program.tmux.send(agent.pin, text, bracketed=False)
    program.tmux.wait_for(agent.pin, text.lstrip("!"), quiet=0.3)


def hold(program, agent, text):
    program.model.plans[text] = [Hold()]
    with pytest.raises(pp.WaitTimeout):
        agent.ask(text, timeout=0.1)
    rig.until(lambda: text in program.model.heard)


@pytest.mark.parametrize("draft", ["my own words", "!touch ran"])
def test_a_persons_draft_is_untouched(program, agent, draft):
    if draft.startswith("!"):
        program.tmux.press(agent.pin, "!")
        program.tmux.wait_idle(agent.pin, 0.3)
    type_as_a_person(program, agent, draft.lstrip("!"))
    with contextlib.suppress(pp.Refused):
        assert agent.ask("theirs", timeout=30).answer == answer_to("theirs")
    rows = program.tmux.capture(agent.pin).splitlines()
    assert [row[1:].strip() for row in rows if draft[-8:] in row] == [draft.lstrip("!")]
    assert set(program.model.heard) <= {"theirs"}
    assert not (program.folder / "ran").exists()


def test_the_agent_outlives_interrupts_and_the_word_exit(program, agent):
    for number in range(2):
        hold(program, agent, f"held {number}")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            turns = list(pool.map(lambda _: agent.interrupt(), range(4)))
        assert [turn.status for turn in turns if turn] == ["interrupted"]
    with contextlib.suppress(pp.InvalidInput):
        assert agent.ask("exit", timeout=30).answer == answer_to("exit")
    assert agent.ask("alive", timeout=30).answer == answer_to("alive")


def test_an_interrupt_keeps_a_draft_and_sends_no_queued_message(program, agent):
    hold(program, agent, "first")
    type_as_a_person(program, agent, "half a thought")
    assert agent.interrupt().status == "interrupted"
    assert "half a thought" in program.tmux.wait_idle(agent.pin, 0.3)
    program.model.plans["half a thought"] = [Hold()]
    program.tmux.press(agent.pin, "Enter")
    rig.until(lambda: "half a thought" in program.model.heard)
    type_as_a_person(program, agent, "for later")
    program.tmux.press(agent.pin, "Enter")
    rig.until(lambda: agent.status() and "for later" not in input_row(program, agent))
    with pytest.raises(pp.Refused, match="queued"):
        agent.interrupt()
    assert "for later" not in program.model.heard


def input_row(program, agent):
    return program.tmux.capture(agent.pin).splitlines()[
        int(program.tmux.command(agent.pin, "display-message", "-p", "#{cursor_y}"))
    ]


def test_an_interrupt_ends_the_running_command(program, agent):
    program.model.plans["work"] = [Shell("echo $$ > pid; exec sleep 600")]
    with pytest.raises(pp.WaitTimeout):
        agent.reply(agent.ask("work", timeout=30).request, timeout=0.1)
    pid = int(rig.until(lambda: rig.read(program.folder / "pid")))
    assert (agent.interrupt().status, rig.runs(pid)) == ("interrupted", False)


def test_an_id_holds_after_a_resume_and_in_a_nested_start(program):
    agent = program.start(env={"CLAUDE_CODE_CHILD_SESSION": "1"})
    first, session = agent.ask("once", id="a", timeout=30), agent.status().session_id
    program.tmux.kill(agent.pin)
    with shown(agent := program.start(session), program):
        assert agent.ask("once", id="a", timeout=30) == first
        assert agent.ask("more", timeout=30).status == "done"
    assert str(program.model.last_request).count(answer_to("once")) == 1


def test_an_id_whose_prompt_was_refused_is_free(server, program, agent):
    server("copy-mode", "-t", agent.pin.pane_id)
    try:
        agent.ask("first", id="a", timeout=30 if program.direct else 0.2)
    except pp.Refused:
        server("send-keys", "-t", agent.pin.pane_id, "-X", "cancel")
        assert agent.ask("second", id="a", timeout=30).answer == answer_to("second")
    assert len(program.model.heard) == 1


def test_a_fork_or_a_cancellation_during_an_ask_blocks_no_later_one(program, agent):
    async def cancel(text, seconds):
        with contextlib.suppress(TimeoutError):
            twin = aio.Agent(aio.Tmux(program.tmux.socket_path), agent.pin)
            await asyncio.wait_for(twin.ask(text), seconds)

    for number, seconds in enumerate([0.01, 0.04, 0.08]):
        asyncio.run(cancel(f"cancelled {number}", seconds))
        assert agent.ask(f"next {number}", timeout=30).answer == answer_to(f"next {number}")
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[600])
    with concurrent.futures.ThreadPoolExecutor() as pool:
        asked = pool.submit(agent.ask, "during", timeout=30)
        time.sleep(0.02)
        child.start()
    try:
        assert (asked.result().status, agent.ask("after", timeout=10).status) == ("done", "done")
    finally:
        child.kill()
        child.join()


def test_a_dialog_outside_a_turn_gives_no_earlier_answer(program, agent):
    agent.ask("earlier", timeout=30)
    program.tmux.send(agent.pin, "/model", enter=True, enter_delay=0.5)
    request = rig.until(lambda: agent.status().request)
    assert agent.reply(request, allow=False, timeout=30).answer is None


def test_a_timeout_says_whether_anything_was_sent(program, agent):
    hold(program, agent, "busy")
    with pytest.raises(pp.WaitTimeout, match="nothing was sent") as caught:
        agent.ask("waiting", timeout=0.3)
    assert "busy" in caught.value.screen


def test_a_long_prompt_with_no_space_arrives(program, agent):
    text = "x" * 100_000
    assert agent.ask(text, timeout=60).answer == answer_to(text)
