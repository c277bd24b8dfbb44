import paneproof as pp
from agents.model import answer_to
from rig import runs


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
