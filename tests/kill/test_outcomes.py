"""The truth of an outcome and of a report."""

import pytest

import paneproof as pp


@pytest.mark.parametrize(
    ("facts", "is_true"),
    [
        (("killed",), True),
        (("already_gone", "absent"), True),
        (("killed", None, (), (7,)), True),
        (("killed", None, (7,)), False),
        (("killed", "processes_hidden"), False),
        (("refused", "identity_changed"), False),
        (("unknown", "timeout"), False),
    ],
)
def test_an_outcome_and_a_report_are_true_only_if_they_are_ok(facts, is_true):
    outcome = pp.Outcome(None, *facts)
    assert bool(outcome) == bool(pp.Report([pp.Outcome(None, "killed"), outcome])) == is_true


def test_a_teardown_of_a_stale_pin_is_false_and_of_nothing_is_true(server, tmux):
    stale = tmux.pin(server.window())
    tmux.claim(stale, "another")
    assert not tmux.teardown([stale])
    assert tmux.teardown([])
