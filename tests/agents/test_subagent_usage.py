"""Claude Code buffers each transcript apart, so a subagent's may lag behind its turn's end."""

import datetime
import json
import time
from types import SimpleNamespace

import pytest

from paneproof._agents.claude.kind import KIND
from paneproof._agents.entries import Opened
from paneproof._agents.history import History
from paneproof._agents.sources.transcript import Replay
from paneproof._backend.waiting import Sleep, Work

NOTIFICATION = "<task-id>a1</task-id><status>completed</status><subagent_tokens>9</subagent_tokens>"
REPORTS = {
    "background": {"origin": {"kind": "task-notification"}, "message": {"content": NOTIFICATION}},
    "foreground": {
        "toolUseResult": {"status": "completed", "agentId": "a1"},
        "message": {"content": [{"type": "tool_result", "tool_use_id": "call"}]},
    },
}


def line(type, **fields):
    now = datetime.datetime.fromtimestamp(time.time(), datetime.UTC).isoformat()
    return json.dumps({"type": type, "uuid": now, "timestamp": now, **fields}) + "\n"


def answer(id, tokens):
    return line("assistant", message={"id": id, "content": "Hi", "usage": {"input_tokens": tokens}})


@pytest.mark.parametrize("report", REPORTS)
def test_a_turns_usage_waits_for_the_answer_of_its_subagent(tmp_path, monkeypatch, report):
    monkeypatch.setattr("paneproof._agents.history._SLOWEST_WRITE", 600)
    main, subagent = tmp_path / "session.jsonl", tmp_path / "session/subagents/agent-a1.jsonl"
    subagent.parent.mkdir(parents=True)
    main.write_text(
        line("user", origin={"kind": "human"}, message={"content": "Delegate."})
        + line("user", **REPORTS[report])
        + answer("main", 10)
        + line("system", subtype="turn_duration")
    )
    conversation = Replay(KIND, main, Opened("session", None, str(tmp_path)), 0).read()
    history = History(KIND, SimpleNamespace(conversation=conversation))
    writes = [line("user", isSidechain=True, message={"content": "Work."}), answer("sub", 7)]

    def used_with_a_write_at_each_sleep():
        waiting, result = history.usage_of(conversation.latest), None
        while True:
            try:
                request = waiting.send(result)
            except StopIteration as end:
                return end.value
            result = request.call() if isinstance(request, Work) else None
            if isinstance(request, Sleep):
                with subagent.open("a") as file:
                    file.write(writes.pop(0))

    assert used_with_a_write_at_each_sleep().input_tokens == 17
