import os

import paneproof as pp
from real_agents.model import Shell, answer_to
from rig import runs, until


def ask(codex, pin, prompt):
    receipt = codex.tmux.submit(pin, prompt, timeout=120)
    codex.tmux.wait_for(pin, answer_to(prompt), since=receipt.mark)


def test_the_second_codex_answers_after_the_first_is_killed(codex, tmp_path):
    ledger = pp.Ledger(tmp_path / "ledger")
    first = codex.spawn(ledger=ledger)
    ask(codex, first, "one")
    second = codex.spawn()
    ask(codex, second, "two")
    shared = [process.pid for process in codex.tmux.processes(first) if process.shared]

    (outcome,) = codex.tmux.teardown([first], ledger=ledger)
    assert (outcome.ok, runs(first.pid), list(ledger)) == (True, False, [])
    assert shared[0] in outcome.spared
    ask(codex, second, "three")


def test_a_lone_codex_takes_its_daemon_with_it(codex):
    pin = codex.spawn()
    ask(codex, pin, "one")
    family = codex.tmux.processes(pin)
    assert len(family) > 1
    assert codex.tmux.kill(pin) == pp.Outcome(pin, "killed")
    assert not any(runs(process.pid) for process in family)


def in_a_tool_call(program, pin, name):
    """Has the agent run a long command, with another to follow. Gives the second's file."""
    started, later = program.folder / f"{name}-started", program.folder / f"{name}-later"
    commands = f"nohup sleep 600 >/dev/null 2>&1 & touch {started}; sleep 5", f"touch {later}"
    program.model.plans[name] = [Shell(each, escalates=False) for each in commands]
    program.tmux.submit(pin, name, timeout=120)
    until(started.exists, 60)
    return later


def test_a_kill_in_a_tool_call_leaves_nothing_and_spares_a_neighbour(program):
    neighbour = program.spawn(*program.UNASKED)
    ask(program, neighbour, "first")
    for number in range(int(os.environ.get("KILLS", 1))):
        # Behind the shared daemon, Codex would finish the turn for a pane that has gone.
        pin = program.spawn(*program.UNASKED, *program.ALONE, env={"VICTIM": "yes"})
        later = in_a_tool_call(program, pin, f"work-{number}")
        assert program.tmux.kill(pin, daemons=True) == pp.Outcome(pin, "killed")
        assert [it for it in program.processes() if "VICTIM" in it.info["environ"]] == []
        ask(program, neighbour, f"after {number}")
        assert (later.exists(), len(program.model.plans[f"work-{number}"])) == (False, 1)


def test_the_only_codex_does_no_more_work_after_its_kill(codex):
    pin = codex.spawn(*codex.UNASKED)
    later = in_a_tool_call(codex, pin, "work")
    daemon = [it.pid for it in codex.tmux.processes(pin)]
    outcome = codex.tmux.kill(pin)
    assert (outcome.ok, any(map(runs, daemon)), later.exists()) == (True, False, False)
    assert {it.pid for it in codex.processes()} == {*outcome.spared}


def test_a_job_that_claude_left_is_named(claude):
    pin = claude.spawn(*claude.UNASKED)
    claude.model.plans["go"] = [Shell("nohup sleep 600 >/dev/null 2>&1 &")]
    ask(claude, pin, "go")
    (job,) = (it.pid for it in claude.processes() if it.name() == "sleep")
    assert claude.tmux.kill(pin) == pp.Outcome(pin, "killed", spared=(job,))
