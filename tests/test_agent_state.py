"""The tables that decide an agent's state, on generated histories."""

import functools

from hypothesis import given
from hypothesis import strategies as st

from paneproof._agents.entries import Began, Called, Ended, Erred, Prompted, Said, Settled, ToolCall
from paneproof._agents.state import Evidence, Sight, advance, judge

TEXTS = st.text("ab ", min_size=1, max_size=4)


@st.composite
def turns(draw, key):
    """What an agent would write of one turn, and beside it what really happened."""
    prompt, answer, calls = draw(TEXTS), "", []
    entries = draw(
        st.sampled_from([[Began(key, 1, prompt)], [Began(key, 1), Prompted(key, prompt)]])
    )[:]
    for number in range(draw(st.integers(0, 5))):
        parts, call = draw(st.lists(TEXTS, min_size=1, max_size=3)), ToolCall(f"c{number}", "t", {})
        retries = [Erred("busy")] * draw(st.integers(0, 2))
        noise = [Prompted(key, "steered"), Ended("an older turn", "failed", "late")]
        entries += [*retries, *draw(st.lists(st.sampled_from(noise), max_size=2))]
        entries += [*(Said(f"m{number}", part) for part in parts), Called(call)]
        answer, calls = "".join(parts), [*calls, call]
        if draw(st.booleans()):
            entries.append(Settled(calls.pop(draw(st.integers(0, len(calls) - 1))).id))
    end = draw(st.sampled_from([None, "done", "failed", "interrupted"]))
    entries += {
        None: [],
        "done": [Ended()],
        "failed": [Erred("boom"), Ended()],
        "interrupted": [Ended(key, "interrupted"), Said("late", "x"), Ended()],
    }[end]
    return entries, (key, prompt, end, answer, () if end else tuple(calls))


@given(st.tuples(turns("first"), turns("second"), turns("third")))
def test_a_history_leaves_what_happened_in_its_last_turn(history):
    turn = None
    for entries, (key, prompt, end, answer, calls) in history:
        turn = functools.reduce(advance, entries, turn)
        assert (turn.key, turn.prompt, turn.end, turn.calls) == (key, prompt, end, calls)
        assert end != "done" or turn.answer == answer
        assert turn.error == ("boom" if end == "failed" else None)


@given(
    st.builds(
        Evidence,
        **dict.fromkeys(["is_running", "has_record", "is_understood"], st.booleans()),
        **dict.fromkeys(["has_turn", "is_turn_open", "has_open_calls"], st.booleans()),
        activity=st.sampled_from([None, "idle", "working", "unknown", "permission", "dialog"]),
        sight=st.from_type(Sight),
        doubt=st.sampled_from([None, "absent", "unrecorded", "unread", "unproven"]),
        doubted_for=st.floats(0, 20),
    )
)
def test_no_state_invites_a_key_without_its_evidence(evidence):
    if not evidence.has_record:
        evidence = evidence._replace(activity=None, is_turn_open=False, has_open_calls=False)
    verdict = judge(evidence)
    assert (verdict.state == "needs_input") == (verdict.request is not None)
    assert verdict.state != "ended" or not evidence.is_running
    if verdict.state == "idle":
        assert (evidence.is_running, evidence.has_record, evidence.is_understood) == (True,) * 3
        is_plain = evidence.sight.has_input and not (evidence.sight.menu or evidence.is_turn_open)
        assert evidence.activity == "idle" or (evidence.activity is None and is_plain)
