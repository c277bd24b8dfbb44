"""The torture run's oracle, on logs whose timing a short run would hardly ever produce."""

import pytest

from torture import oracle


def record(kind, start, end=None, **facts):
    return {"kind": kind, "start": start, "end": end or start, **facts}


@pytest.mark.parametrize(
    ("death", "wrong_kills"),
    [
        (record("client killed", 3, client=7), 0),
        (record("client killed", 1, 3, client=7), 0),
        (record("client killed", 1, 1.5, client=7), 1),
        (record("client killed", 3, client=8), 1),
        (record("link cut", 3, client=7), 1),
    ],
    ids=["after", "during", "an earlier holder of the pid", "another client", "only its link"],
)
def test_a_spawned_pane_may_be_collected_only_once_its_spawner_has_died(death, wrong_kills):
    keepers = dict.fromkeys(oracle.KEEPERS, (1, False))
    spawned = record("spawned", 2, who=[0, "%9", 90], owner="ours", client=7)
    audit = record("audit", 5, epoch=0, panes=keepers, debts=[])
    counts, _ = oracle.judge([spawned, death, audit, record("stop", 6, epoch=0)])
    assert counts["wrong kills"] == wrong_kills


@pytest.mark.parametrize(("stop", "false_ok"), [(4, 1), (2.5, 0)], ids=["after", "during"])
def test_an_orphan_counts_against_a_kill_unless_its_server_was_stopped_meanwhile(stop, false_ok):
    facts = {"who": [0, "%9", 90], "owner": None, "client": 7, "reap": True}
    said = {"status": "killed", "ok": True, "left": False, "scattered": True, "since": 2}
    kill = [record("aim", 2, **facts), record("kill", 2, 3, **facts, **said)]
    counts, _ = oracle.judge([record("born", 1, **facts), *kill, record("stop", stop, epoch=0)])
    assert counts["false ok"] == false_ok


def test_an_unanswered_claim_is_no_excuse_once_it_can_no_longer_land():
    occupant = oracle.Occupant()
    occupant.made = {"first_owner": "a"}
    occupant.claims["b"] = record("claiming", 1, was="a", owner="b")
    assert occupant.owners(2, 3) == {"a", "b"}
    occupant.tags.append(record("tagged", 4, owner="c"))
    assert occupant.owners(5, 6) == {"c"}
    occupant.tags.append(record("tagged", 7, owner="a"))
    assert occupant.owners(8, 9) == {"a", "b"}
