"""The tables that decide an agent's state, on generated histories."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paneproof._agents.conversation import NEXT_STEP, RECORDING, Conversation
from paneproof._agents.entries import (
    Asked,
    Began,
    Called,
    Doing,
    Erred,
    Held,
    Opened,
    Prompted,
    Pursuing,
    Released,
    Said,
    Settled,
    Stopped,
    ToolCall,
)
from paneproof._agents.state import Evidence, Shown, judge

TEXTS = st.text("ab ", min_size=1, max_size=4)
DONE = Stopped(how="done", at=10)
OFFER = [Prompted("turn", "work"), Asked("question", ToolCall("q", "t", {}), is_offer=True), DONE]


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
        noise = [Prompted(key, "steered"), Stopped("an older turn", "failed", "late")]
        entries += [*retries, *draw(st.lists(st.sampled_from(noise), max_size=2))]
        entries += [*(Said(f"m{number}", part) for part in parts), Called(call)]
        answer, calls = "".join(parts), [*calls, call]
        if draw(st.booleans()):
            entries.append(Settled(calls.pop(draw(st.integers(0, len(calls) - 1))).id))
    end = draw(st.sampled_from([None, "done", "failed", "interrupted"]))
    entries += {
        None: [],
        "done": [Stopped()],
        "failed": [Erred("boom"), Stopped()],
        "interrupted": [Stopped(key, "interrupted", is_final=True), Said("late", "x"), Stopped()],
    }[end]
    return entries, (key, prompt, end, answer, () if end else tuple(calls))


@given(st.tuples(turns("first"), turns("second"), turns("third")))
def test_a_history_leaves_what_happened_in_its_last_turn(history):
    conversation = Conversation()
    for entries, (key, prompt, end, answer, calls) in history:
        for entry in entries:
            conversation.take([entry], 2)
        turn = conversation.latest
        assert (turn.key, turn.prompt, turn.end) == (key, prompt, end)
        assert tuple(turn.calls.values()) == calls
        assert end != "done" or turn.answer == answer
        assert turn.error == ("boom" if end == "failed" else None)


@pytest.mark.parametrize(
    ("entries", "seconds", "end"),
    [
        ([], 1e6, None),
        ([Stopped()], 0, "done"),
        ([Held("subagent"), Stopped()], 1e6, None),
        ([Held("subagent"), Stopped(), Released("subagent")], 0, "done"),
        ([Held("hook", 3), Stopped()], 2, None),
        ([Held("hook", 3), Stopped()], 4, "done"),
        ([Began("next", 11)], 0, "interrupted"),
        ([Erred("boom"), Began("next", 11)], 0, "failed"),
        ([Opened("other", None, "/")], 0, "interrupted"),
        ([Opened("session", None, "/", started_at=11)], 0, "ended"),
        ([Doing("idle", since=9)], 1e6, None),
        ([Doing("idle", since=10)], RECORDING - 1, None),
        ([Doing("idle", since=10)], RECORDING + 1, "interrupted"),
        ([Doing("gone")], 0, "ended"),
        ([Held("subagent"), Stopped(), Doing("gone")], 0, "done"),
        ([Pursuing(), DONE], NEXT_STEP - 1, None),
        ([Pursuing(), DONE], NEXT_STEP + 1, "done"),
        ([Pursuing(), Pursuing(is_ending=True), DONE], 2, "done"),
        ([Pursuing(is_ending=True), DONE], 0, "done"),
        (OFFER, 1e6, None),
        ([*OFFER, Doing("gone")], 0, "ended"),
        ([*OFFER, Opened("session", None, "/", started_at=11)], 0, "ended"),
        ([*OFFER, Began("next", 11)], 1e6, None),
        ([*OFFER, Began("next", 11), Prompted("next", "other"), DONE], 0, "interrupted"),
        ([*OFFER, Began("next", 11), Prompted("next", "q: yes", True), DONE], 0, "done"),
        ([*OFFER, Began("next", 11), Prompted("next", "r: yes", True), DONE], 1e6, None),
    ],
)
def test_each_way_in_which_a_turn_ends_or_does_not(entries, seconds, end):
    conversation = Conversation()
    conversation.take([Opened("session", None, "/"), Began("turn", 10), *entries], 10)
    conversation.take([], 10 + seconds)
    assert conversation.turns["turn"].end == end


FLAGS = [name for name in Evidence._fields if name.startswith(("is_", "has_", "was_"))]
REQUESTS = ["permission", "question", "dialog"]
ABSENCES = ["gone", "absent", "unrecorded", "connecting"]


@settings(max_examples=2000)
@given(
    st.builds(
        Evidence,
        st.sampled_from([*ABSENCES, *REQUESTS, "unsaid", "idle", "quiet", "working"]),
        **dict.fromkeys(FLAGS, st.booleans()),
        shown=st.from_type(Shown),
        doubt=st.sampled_from([None, "absent", "unrecorded", "unread", "unproven"]),
        doubted_for=st.floats(0, 100),
    )
)
def test_no_state_invites_a_key_without_its_evidence(evidence):
    verdict = judge(evidence)
    assert verdict.request is None or verdict.state == "needs_input"
    assert verdict.state != "needs_input" or verdict.request or evidence.answerable
    assert verdict.state != "ended" or evidence.activity in ("gone", "absent")
    if verdict.state == "idle":
        assert (evidence.is_understood, evidence.is_held) == (True, False)
        assert evidence.activity in ("idle", "quiet", "unsaid")
        assert evidence.activity == "idle" or not evidence.is_turn_open
        is_plain = evidence.shown.has_input and not evidence.shown.menu
        assert evidence.activity != "unsaid" or is_plain
