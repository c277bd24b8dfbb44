"""Starting, finding and resuming an agent, and what a request says of where it would act."""

import asyncio
import concurrent.futures
import fcntl
import functools
import json
import logging
import os
import re
import sys
from pathlib import Path

import psutil
import pytest

import paneproof as pp
import rig
from paneproof import aio
from paneproof.testing import stand_in

pytestmark = pytest.mark.one_transport
either_way = pytest.mark.parametrize("direct", [True, False], ids=["channel", "screen"])


@pytest.fixture
def options(tmp_path):
    return {"env": {"TMPDIR": tmp_path}, "cwd": tmp_path}


def folder_of(pin):
    return folder_in(" ".join(psutil.Process(pin.pid).cmdline()))


def folder_in(text):
    return Path(re.search(r"/tmp/paneproof-\d+/channel-[\w-]+", text)[0])


def test_racing_callers_get_one_agent_and_a_block_kills_it(server, tmux, options):
    def ensure(_):
        return pp.Agent.ensure(tmux, "builder", stand_in(), direct=True, **options)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        first, *others = pool.map(ensure, range(4))
    with first as agent:
        assert ({it.pin for it in others}, len(server.panes())) == ({agent.pin}, 2)
        assert tmux.prove(agent).pane.key == "builder"
        assert others[0].ask("hello", timeout=30).answer == "hello"
    assert [*server.panes()] == ["%0"]


@either_way
def test_a_key_resumes_its_last_conversation_with_its_ids(tmux, options, direct):
    def ensure(key="builder", resume=True):
        return pp.Agent.ensure(tmux, key, stand_in(), resume, direct=direct, **options)

    with ensure() as unused:
        unused_session = unused.status().session_id
    with ensure() as agent:
        session, done = agent.status().session_id, agent.ask("first", "a", 30)
        agent.begin("stall", "b")
    with ensure("another") as stranger:
        assert len({unused_session, session, stranger.status().session_id}) == 3
    with ensure() as resumed:
        assert resumed.status().session_id == session
        assert resumed.ask("stall", "b", 30).status == "ended"
        assert resumed.ask("third", timeout=30).answer == "third"
        assert (resumed.ask("first", "a", 30), resumed.wait("b", 30).status) == (done, "ended")
        assert rig.transcript_of_stand_in(resumed.pin.pid).read_text().count('"Began"') == 3
    with ensure(resume=False) as fresh:
        assert fresh.status().session_id != session


@either_way
def test_a_prompt_that_a_crash_has_kept_out_of_the_transcript_has_ended(tmux, options, direct):
    with pp.Agent.start(tmux, stand_in(), direct=direct, **options) as agent:
        agent.ask("first", timeout=30)
        session, transcript = agent.status().session_id, rig.transcript_of_stand_in(agent.pin.pid)
        before = transcript.read_bytes()
        agent.begin("stall", "lost")
    transcript.write_bytes(before)
    with pp.Agent.start(tmux, stand_in(), session, direct=direct, **options) as agent:
        assert agent.ask("stall", "lost", 30) == pp.Turn("lost", "ended")
    assert transcript.read_bytes() == before


@pytest.mark.local
@either_way
def test_a_keys_ids_hold_though_a_crash_has_left_nothing_to_resume(tmux, options, direct):
    def ensure(resume=True):
        return pp.Agent.ensure(tmux, "builder", stand_in(), resume, direct=direct, **options)

    for id in "a", "b":
        with ensure() as agent:
            assert agent.ask("once", id, 30).answer == "once"
            transcript = rig.transcript_of_stand_in(agent.pin.pid)
            session = agent.status().session_id
        transcript.unlink()
    # The caller of one more prompt has died while it was giving it.
    (journal,) = options["cwd"].rglob(f"paneproof-ids/{session}.jsonl")
    entry = json.loads(journal.read_text().split()[-1]) | {"id": "c", "stage": "begun"}
    journal.write_text(f"{journal.read_text()}{json.dumps(entry)}\n")
    with ensure() as agent:
        assert [agent.ask("once", id, 30).status for id in "abc"] == ["ended", "ended", "done"]
        transcript = rig.transcript_of_stand_in(agent.pin.pid)
        assert transcript.read_text().count('"Began"') == 1
    transcript.unlink()
    with ensure(resume=False) as fresh:
        assert fresh.ask("once", "a", 30).status == "done"


def test_a_key_resumes_on_a_new_server_and_not_what_was_cleared(server, tmux, options):
    agent = pp.Agent.ensure(tmux, "builder", stand_in(), **options)
    agent.ask("forgotten", timeout=30)
    agent.clear()
    agent.ask("kept", timeout=30)
    session = agent.status().session_id
    server("kill-server")
    rig.until(lambda: not rig.runs(agent.pin.pid))
    with pp.Agent.ensure(tmux, "builder", stand_in(), True, **options) as agent:
        assert (agent.status().session_id, agent.wait().answer) == (session, "kept")


def test_agents_that_start_at_once_each_get_their_channel(tmux, options):
    with concurrent.futures.ThreadPoolExecutor(20) as pool:
        agents = [*pool.map(lambda _: pp.Agent.start(tmux, stand_in(), **options), range(20))]
    assert [it.status().direct for it in agents] == [True] * 20


def test_a_key_whose_pane_runs_something_else_is_refused_and_left_alone(tmux):
    pin = tmux.ensure("builder", rig.SLEEP)
    with pytest.raises(pp.InvalidInput, match="has that key"):
        pp.Agent.ensure(tmux, "builder", stand_in())
    with pytest.raises(TypeError, match="resume must be a string"):
        pp.Agent.start(tmux, stand_in(), resume=True)
    assert tmux.prove(pin).status == "live"


def test_a_note_of_a_later_release_is_refused(server, tmux, options):
    pp.Agent.ensure(tmux, "builder", stand_in(), **options).kill()
    (note,) = Path.home().glob(".local/state/paneproof/conversations/*")
    note.write_text(note.read_text().replace('"version":1', '"version":2'))
    with pytest.raises(pp.StoreError, match="newer"):
        pp.Agent.ensure(tmux, "builder", stand_in(), True, **options)


@pytest.mark.parametrize("remain_on_exit", [False, True])
def test_an_agent_that_dies_at_its_start_gives_its_last_words(
    server, tmux, options, remain_on_exit
):
    with pytest.raises(pp.CommandFailed, match=r"(?s)status 1.*No conversation has the id missing"):
        pp.Agent.start(tmux, stand_in(), "missing", remain_on_exit=remain_on_exit, **options)
    assert [*server.panes()] == ["%0"]


@pytest.mark.parametrize("remain_on_exit", [False, True])
def test_after_its_start_a_pane_remains_only_if_that_was_asked(
    server, tmux, options, remain_on_exit
):
    agent = pp.Agent.start(tmux, stand_in(), remain_on_exit=remain_on_exit, **options)
    is_piped = server("display", "-p", "-t", agent.pin.pane_id, "#{pane_pipe}").strip() == "1"
    assert remain_on_exit or not is_piped
    assert agent.ask("crash", timeout=30).status == "ended"
    assert tmux.wait_exit(agent, 30).reason == ("dead" if remain_on_exit else "absent")


def test_a_missing_channel_is_refused_or_else_logged(server, tmux, options, caplog):
    deaf = ["sh", "-c", 'exec "$0" "$1" "$2" "$3"', *stand_in()]
    with pytest.raises(pp.Refused, match="no channel"):
        pp.Agent.start(tmux, deaf, direct=True, **options)
    with pytest.raises(pp.Refused, match="--bare"):
        pp.Agent.start(tmux, [sys.executable, "--bare"], kind="claude", direct=True)
    assert [*server.panes()] == ["%0"]
    for direct, warnings in (False, 0), (None, 1):
        assert not pp.Agent.start(tmux, deaf, direct=direct, **options).status().direct
        assert [it.levelno for it in caplog.records].count(logging.WARNING) == warnings


def test_a_teardown_removes_the_folder_of_a_helper_that_was_killed(tmux, options):
    agent, other = (pp.Agent.start(tmux, stand_in(), **options) for _ in range(2))
    folder, (helper,) = folder_of(agent.pin), psutil.Process(agent.pin.pid).children()
    helper.kill()
    assert tmux.teardown([agent]).ok
    assert (folder.exists(), other.ask("hi", timeout=30).answer) == (False, "hi")
    assert other.status().direct


@pytest.mark.parametrize("is_being_swept", [False, True])
def test_a_folder_with_no_helper_lasts_as_long_as_its_pane(
    request, server, tmux, options, is_being_swept
):
    slow = ["sh", "-c", 'read word; exec "$@"', "-", *stand_in()]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        start = pool.submit(pp.Agent.start, tmux, slow, **options)
        (pane,) = rig.until(lambda: [it for it in tmux.snapshot() if it.id != "%0"])
        folder = rig.until(lambda: "read word" in str(tmux.processes(pane)) and folder_of(pane.pin))
        rig.until(lambda: b"%d " % pane.pid in b"".join(map(rig.read, folder.glob("occupant-*"))))
        tmux.kill(tmux.spawn(rig.SLEEP))
        assert folder.exists()
        if is_being_swept:
            # Another caller's kill takes this lock.
            request.addfinalizer(functools.partial(os.close, lock := os.open(folder, os.O_RDONLY)))
            fcntl.flock(lock, fcntl.LOCK_EX)
        tmux.kill(pane)
        assert not folder.exists()
        assert isinstance(start.exception(), pp.CommandFailed)


KILLED_STARTER = """
    import os
    from paneproof.testing import stand_in

    def spawn_and_die(tmux, argv, **options):
        print(argv, flush=True)
        if sys.argv[2] == "after":
            spawn(tmux, argv, **options)
        os._exit(0)

    spawn, pp.Tmux.spawn = pp.Tmux.spawn, spawn_and_die
    pp.Agent.start(pp.Tmux(sys.argv[1]), ["sh", "-c", 'read word; exec "$@"', "-", *stand_in()])
"""


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_starter_that_dies_around_its_spawn_leaves_a_folder_only_to_a_pane(server, tmux, moment):
    folder = folder_in(rig.output(rig.script(KILLED_STARTER, server.socket, moment)))
    assert folder.exists()
    tmux.kill(tmux.spawn(rig.SLEEP))
    assert folder.exists() == (moment == "after")
    assert tmux.teardown([it for it in tmux.snapshot() if it.id != "%0"]).ok
    assert not folder.exists()


@either_way
def test_a_request_says_where_it_would_act(tmux, options, tmp_path, direct):
    for name in "sub", "elsewhere":
        (tmp_path / name).mkdir()
    (link := tmp_path / "sub/link").symlink_to(tmp_path / "sub")
    agent = pp.Agent.start(tmux, stand_in(), direct=direct, **options)
    request = agent.ask("ask make\ncd sub\nask make\nwrite link/a", timeout=30).request
    assert request.cwd == str(tmp_path)
    request = agent.reply(request, timeout=30).request
    assert request.cwd == str(tmp_path / "sub")
    request = agent.reply(request, timeout=30).request
    assert request.paths == (str(tmp_path / "sub/a"),)
    link.unlink()
    link.symlink_to(tmp_path / "elsewhere")
    with pytest.raises(pp.Refused, match="no longer"):
        agent.reply(request, timeout=30)
    assert agent.status().request.paths == (str(tmp_path / "elsewhere/a"),)


@either_way
def test_progress_goes_on_from_a_step_and_pairs_its_calls(tmux, options, direct):
    agent = pp.Agent.start(tmux, stand_in(), direct=direct, **options)
    id, steps = agent.begin("ask make\nask make\nanswer made"), []
    while steps.extend(agent.progress(id, 30, len(steps))) or (turn := agent.wait(id, 30)).request:
        agent.reply(turn.request, timeout=30)
    assert [it.kind for it in steps] == ["tool", "tool_done", "tool", "tool_done", "text"]
    first, first_done, second, second_done, text = (it.call_id for it in steps)
    assert (first, second, text, first == second) == (first_done, second_done, None, False)
    with pytest.raises(pp.InvalidInput):
        list(agent.progress(id, start=-1))


def test_ensure_on_an_event_loop_over_a_link(server, options):
    async def twice():
        async with aio.Tmux(server.socket, via=[], remote_command=rig.PANEPROOF) as tmux:
            for _ in range(2):
                async with await aio.Agent.ensure(tmux, "a", stand_in(), True, **options) as agent:
                    yield (await agent.status()).session_id, await agent.ask("hi", "id", 30)

    async def collect():
        return [it async for it in twice()]

    first, second = asyncio.run(collect())
    assert (first, [*server.panes()]) == (second, ["%0"])


def test_the_command_line_finds_and_resumes_an_agent_that_has_options(server, tmp_path):
    def run(*words):
        command = [*rig.PANEPROOF, "-S", server.socket, *words]
        return rig.output(command).strip()

    place = "--env", f"TMPDIR={tmp_path}"
    pin = run("ensure", *place, "builder", "--", *stand_in())
    assert run("ask", pin, "remember") == "remember"
    assert run("start", "--key", "builder", *stand_in()) == pin
    run("kill", pin)
    pin = run("ensure", *place, "--resume", "builder", "--", *stand_in())
    assert run("turn", pin) == "remember"
    run("kill", pin)
    pin = run("start", *place, "--key", "builder", "--resume-key", *stand_in())
    assert run("turn", pin) == "remember"
    with pytest.raises(AssertionError, match="are for an agent"):
        run("ensure", "--resume", "other", "--", *rig.SLEEP)
