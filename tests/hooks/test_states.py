"""Whether Claude Code is idle when it reports a `Stop`, on events shaped like its own."""

import json

import pytest

from paneproof._hooks.states import state_after


@pytest.mark.parametrize(
    ("tasks", "state"),
    [
        ([], "idle"),
        ([{"type": "subagent", "status": "running"}], "working"),
        ([{"type": "subagent", "status": "completed"}], "idle"),
        ([{"type": "shell", "status": "running"}], "idle"),
        ([None, 1], "idle"),
        ("unheard of", "idle"),
    ],
)
def test_a_stop_is_not_idle_while_a_subagent_works(tasks, state):
    assert state_after({"hook_event_name": "Stop", "background_tasks": tasks}) == state


def queue(operation, **more):
    return {"type": "queue-operation", "operation": operation, **more}


TURN, QUEUED = {"type": "user", "promptId": "this"}, queue("enqueue", content="next")


@pytest.mark.parametrize(
    ("entries", "state"),
    [
        ([TURN], "idle"),
        ([TURN, QUEUED], "working"),
        ([TURN, QUEUED, TURN, {"type": "assistant"}], "working"),
        ([TURN, QUEUED, queue("dequeue")], "idle"),
        ([TURN, QUEUED, queue("remove")], "idle"),
        ([TURN, queue("enqueue", content="/model")], "idle"),
        ([TURN, {"type": "user", "result": QUEUED}], "idle"),
        pytest.param([QUEUED, TURN], "idle", id="left by a crash"),
        pytest.param(None, "idle", id="no transcript"),
    ],
)
def test_a_stop_is_not_idle_while_a_prompt_is_queued(tmp_path, entries, state):
    file = tmp_path / "transcript"
    if entries:
        file.write_text("".join(json.dumps(it, separators=(",", ":")) + "\n" for it in entries))
    event = {"hook_event_name": "Stop", "prompt_id": "this", "transcript_path": str(file)}
    assert state_after(event) == state
