"""The adapters, on traffic that `real_agents/record_traffic.py` has recorded from the real agents.

The judges are what the mock model was told to do, and what the agents' own interfaces have sent.
"""

import functools
import json
import time
from collections import Counter
from typing import NamedTuple

import pytest

import rig
from paneproof._agents import requests
from paneproof._agents.adapter import Decision
from paneproof._agents.claude.adapter import ClaudeAdapter
from paneproof._agents.claude.kind import KIND as CLAUDE
from paneproof._agents.codex.adapter import CodexAdapter
from paneproof._agents.codex.kind import KIND as CODEX
from paneproof._agents.conversation import Conversation
from paneproof._agents.entries import Began, Unreadable
from paneproof._values.errors import OutcomeUnknown, Refused

TRAFFIC = rig.ROOT / "tests/traffic"
EXPECTED = json.loads((TRAFFIC / "expected.json").read_text())
STORIES = [(agent, story) for agent, stories in EXPECTED.items() for story in stories]
AGENTS = {"claude": (CLAUDE, ClaudeAdapter), "codex": (CODEX, CodexAdapter)}
OTHER_SIDE = {"agent 0": "interface 0", "interface 0": "agent 0"}
ALLOW, DENY = Decision(True, None, []), Decision(False, None, [])
BLUE, NOT_THAT = Decision(True, None, [["Blue"]]), Decision(False, "Not that.", [])
THINKING = 10
"""Seconds that a person takes over an answer. The recordings keep no times."""
MISSING = object()


class Line(NamedTuple):
    peer: str
    message: dict
    data: bytes
    is_answer: bool = False
    """It is the first sign that a person has answered a request."""

    def saying(self, message):
        return self._replace(message=message, data=json.dumps(message).encode())


def line_from(peer, message):
    is_answer = message.get("event") == "run" or (peer == "interface 0" and "method" not in message)
    return Line(peer, message, json.dumps(message).encode(), is_answer)


@functools.cache
def recording(agent, story):
    lines = map(json.loads, (TRAFFIC / agent / f"{story}.jsonl").read_text().splitlines())
    number = " 0" if agent == "codex" else ""
    return tuple(line_from(it["from"] + number, it["message"]) for it in lines)


class Replay:
    """An adapter's outlet and pane. It treats a fault as the helper and the relay do."""

    def __init__(self, agent, lines=()):
        self.kind, make_adapter = AGENTS[agent]
        self.conversation, self.now = Conversation(), time.time()
        self.sent, self.faults, self.timers, self.coming = [], [], [], []
        self.asked, self.sessions = {}, {}
        self.adapter = make_adapter(self)
        self.hear(lines)

    def say(self, *entries):
        conversation = self.conversation
        conversation.take(entries, self.now)
        for began in (it for it in entries if isinstance(it, Began)):
            self.sessions[began.key] = conversation.opened and conversation.opened.session
        # A caller is shown no request while the state is unknown.
        if conversation.unreadable is None:
            for asked in conversation.requests():
                self.asked.setdefault(conversation.open.key, {})[asked.call.id] = asked

    def send(self, peer, message):
        self.sent.append((peer, message))

    def later(self, seconds, callback):
        self.timers.append((self.now + max(seconds, 0), callback))

    def guarded(self, callback, *arguments):
        try:
            callback(*arguments)
        except Exception as error:
            self.faults.append(repr(error))
            self.say(Unreadable(repr(error)))
            return False
        return True

    def hear(self, lines):
        for peer, _, data, is_answer in lines:
            if is_answer:
                self.wait(THINKING)
            if not self.guarded(self.adapter.receive, peer, data) and peer in OTHER_SIDE:
                self.send(OTHER_SIDE[peer], data)
        return self

    def wait(self, seconds=3600):
        self.now += seconds
        due = sorted((it for it in self.timers if it[0] <= self.now), key=lambda it: it[0])
        self.timers = [it for it in self.timers if it[0] > self.now]
        for _, callback in due:
            self.guarded(callback)
        self.say()
        return self

    def until(self, condition, seconds):
        while not condition() and self.coming:
            self.hear([self.coming.pop(0)])
        yield from ()
        return bool(condition())

    def commit(self):
        yield from ()

    def close_dialog(self, is_open):
        yield from ()

    def answer(self, asked, decision, *coming):
        """Returns whether the answer has won, and what was sent to the agent for it."""
        self.coming, before = list(coming), len(self.sent)
        with pytest.raises(StopIteration) as end:
            next(self.adapter.answer(self, asked, decision))
        sent = [json.loads(it) for peer, it in self.sent[before:] if peer.startswith("agent")]
        return end.value.value, sent

    def turns(self):
        """Returns the turns in the terms of `expected.json`, without the facts that are absent."""
        turns, sessions = [], []
        for key, turn in self.conversation.turns.items():
            sessions.append(self.sessions.get(key))
            facts = {
                "prompt": turn.prompt,
                "status": turn.end,
                "answer": turn.answer if turn.end == "done" else None,
                "error": turn.error if turn.end == "failed" else None,
                "requests": [*map(self.facts_of, self.asked.get(key, {}).values())],
                "input_tokens": turn.used.input_tokens,
                "output_tokens": turn.used.output_tokens,
                "is_in_new_conversation": len(set(sessions[-2:])) == 2,
            }
            turns.append(present(facts))
        return turns

    def facts_of(self, asked):
        request = requests.from_channel(self.kind, asked)
        facts = {"kind": request.kind, "command": request.command, "paths": list(request.paths)}
        facts["question"] = "".join(it.text for it in request.questions)
        plan = request.input.get("plan")
        facts["plan"] = plan.strip() if isinstance(plan, str) else None
        return present(facts | {"choices": list(request.choices)})


def present(facts):
    """An empty answer is a fact, since it says that the model has said nothing."""
    return {name: it for name, it in facts.items() if it or (name, it) == ("answer", "")}


def expected_turns(agent, story):
    return [*map(present, EXPECTED[agent][story])]


def as_told(turns, expected):
    """Each agent puts words of its own around the mock's error."""
    for turn, told in zip(turns, expected, strict=False):
        if "error" in told and told["error"] in turn.get("error", ""):
            turn["error"] = told["error"]
    return turns


def relayed(lines):
    return Counter((OTHER_SIDE[it.peer], it.data) for it in lines)


def assert_goes_as_told(agent, story, lines):
    replay, expected = Replay(agent, lines).wait(), expected_turns(agent, story)
    assert replay.faults == []
    assert as_told(replay.turns(), expected) == expected
    assert replay.conversation.is_idle
    assert Counter(replay.sent) == (relayed(lines) if agent == "codex" else Counter())


def members(value, path=()):
    """Yields the path and the value of all that lies within a value."""
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key), member
            yield from members(member, (*path, key))


def changed(value, path, new):
    key, *rest = path
    value = value.copy()
    if rest or new is not MISSING:
        value[key] = changed(value[key], rest, new) if rest else new
    else:
        del value[key]
    return value


def with_line(lines, index, message):
    return [*lines[:index], lines[index].saying(message), *lines[index + 1 :]]


@pytest.mark.parametrize(("agent", "story"), STORIES)
def test_a_story_gives_the_turns_that_the_mock_was_told(agent, story):
    assert_goes_as_told(agent, story, recording(agent, story))


def test_every_recording_has_its_story():
    assert {(it.parent.name, it.stem) for it in TRAFFIC.glob("*/*.jsonl")} == set(STORIES)


def with_new_members(value, new):
    if isinstance(value, dict):
        return {"novelty": new} | {key: with_new_members(it, new) for key, it in value.items()}
    return [with_new_members(it, new) for it in value] if isinstance(value, list) else value


@pytest.mark.parametrize("new", [None, "text", 7, {"id": [1], "type": "plan"}], ids=str)
@pytest.mark.parametrize(("agent", "story"), STORIES)
def test_new_members_change_nothing(agent, story, new):
    lines = [it.saying(with_new_members(it.message, new)) for it in recording(agent, story)]
    assert_goes_as_told(agent, story, lines)


@pytest.mark.parametrize("story", EXPECTED["codex"])
def test_new_methods_and_items_of_codex_change_nothing(story):
    lines, place = [], {"threadId": "none yet"}
    for number, line in enumerate(recording("codex", story)):
        if line.message.get("method") == "turn/started" and "turnId" not in place:
            started = line.message["params"]
            place = {"threadId": started["threadId"], "turnId": started["turn"]["id"]}
        item = {"type": "novelty", "id": f"new {number}", "text": "Wrong.", "command": 7}
        news = [
            ("agent 0", {"method": "item/started", "params": place | {"item": item}}),
            ("agent 0", {"method": "item/completed", "params": place | {"item": item}}),
        ]
        for asker, answerer in OTHER_SIDE.items():
            id = f"{asker} {number}"
            news += [
                (asker, {"method": "turn/novelty", "params": [number]}),
                (asker, {"method": "item/novelty", "id": id, "params": place}),
                (answerer, {"id": id, "result": {}}),
            ]
        lines += [line, *(line_from(*it)._replace(is_answer=False) for it in news)]
    assert_goes_as_told("codex", story, lines)


def damages(lines):
    """Yields each member's place, with no value, with null and with a value of another type."""
    for index, line in enumerate(lines):
        for path, value in members(line.message):
            other = 7 if isinstance(value, str) else [7] if value is None else "text"
            # A list with an element less is well formed, and says something else.
            for new in [MISSING] * isinstance(path[-1], str) + [None] * (value is not None):
                yield index, path, new
            yield index, path, other


def untruths(turns, expected):
    """Yields what a caller would be told, and is not so. A fact that is absent is no untruth."""
    for turn in turns:
        candidates = [it for it in expected if it["prompt"] == turn.get("prompt")] or expected
        answers = [it["answer"] for it in candidates if it["status"] == "done"]
        if turn.get("status") == "done" and turn["answer"] not in answers:
            yield f"done with {turn['answer']!r}"
        asked = [request for it in candidates for request in it.get("requests", [])]
        for request in turn.get("requests", []):
            if not any(it | request == it for it in asked):
                yield f"asks {request}"


@pytest.mark.parametrize(("agent", "story"), STORIES)
def test_a_member_that_is_missing_or_of_another_type_misleads_nobody(agent, story):
    whole, expected, wrongs = recording(agent, story), expected_turns(agent, story), []
    for index, path, new in damages(whole):
        lines = with_line(whole, index, changed(whole[index].message, path, new))
        replay = Replay(agent, lines).wait()
        found = list(untruths(replay.turns(), expected))
        if agent == "codex":
            answers = [(OTHER_SIDE[it.peer], it.data) for it in lines if it.is_answer]
            found += [f"swallows {it}" for it in answers if replay.sent.count(it) != 1]
        change = "missing" if new is MISSING else json.dumps(new)
        wrongs += [f"line {index + 1} with {path} {change}: {it}" for it in found]
    assert not wrongs, "\n".join(wrongs)


def at_request(agent, story):
    """Returns a replay up to the story's request, that request, and the lines that follow."""
    replay, rest = Replay(agent), list(recording(agent, story))
    while not replay.conversation.requests():
        replay.hear([rest.pop(0)])
    (asked,) = replay.conversation.requests()
    return replay, asked, rest


def persons_answer(lines):
    return next(it for it in lines if it.is_answer)


def performed(refusal=""):
    return line_from("agent", {"event": "performed", "number": 0, "refusal": refusal})


def response_to_us(result):
    return line_from("agent 0", {"id": "paneproof-0", "result": result})


def first(name, lines):
    return next(it for it in lines if name in (it.message.get("event"), it.message.get("method")))


def decide(story, decision):
    id = first("ask", recording("claude", story)).message["id"]
    return {"do": "decide", "number": 0, "id": id, "decision": decision}


@pytest.mark.parametrize("story", ["allowed", "edit"])
def test_claude_is_told_to_allow_the_call_that_it_has_asked_about(story):
    replay, asked, rest = at_request("claude", story)
    outcome = replay.answer(asked, ALLOW, performed(), *rest)
    assert outcome == (True, [decide(story, {"behavior": "allow"})])


def test_claude_is_given_the_reason_for_a_denial():
    replay, asked, _ = at_request("claude", "denied")
    order = decide("denied", {"behavior": "deny", "message": "Not that."})
    assert replay.answer(asked, NOT_THAT, performed()) == (True, [order])
    assert replay.conversation.requests() == []


@pytest.mark.parametrize(("choice", "has_won"), [("Blue", True), ("Red", False)])
def test_an_answer_to_claude_has_won_only_if_the_call_runs_with_it(choice, has_won):
    replay, asked, rest = at_request("claude", "question")
    given = first("ask", recording("claude", "question")).message["input"]
    verdict = {"behavior": "allow", "updatedInput": given | {"answers": {"Which?": choice}}}
    outcome = replay.answer(asked, Decision(True, None, [[choice]]), performed(), *rest)
    assert outcome == (has_won, [decide("question", verdict)])


def test_an_allowance_loses_to_a_denial_that_a_person_has_just_given_claude():
    replay, asked, rest = at_request("claude", "denied")
    has_won, _ = replay.answer(asked, ALLOW, performed(), *rest)
    assert not has_won


def test_a_denial_loses_if_claude_has_had_a_persons_answer():
    replay, asked, rest = at_request("claude", "allowed")
    replay.hear(rest[: rest.index(persons_answer(rest)) + 1])
    has_won, _ = replay.answer(asked, NOT_THAT, performed("answered"))
    assert not has_won


def test_the_outcome_is_unknown_if_claude_says_nothing_to_an_answer():
    replay, asked, _ = at_request("claude", "allowed")
    with pytest.raises(OutcomeUnknown):
        replay.answer(asked, ALLOW)


DECISIONS = {"allowed": ALLOW, "edit": ALLOW, "subagent": ALLOW, "question": BLUE, "denied": DENY}
"""What the person has decided in each of Codex's stories."""


@pytest.mark.parametrize("story", DECISIONS)
def test_codex_gets_from_a_caller_the_answer_that_its_own_interface_gives(story):
    replay, asked, rest = at_request("codex", story)
    has_won, (response, *more) = replay.answer(asked, DECISIONS[story])
    assert has_won
    assert response == persons_answer(rest).message
    assert [it["method"] for it in more] == (["turn/interrupt"] if story == "denied" else [])

    replay.hear(rest).wait()
    to_codex = [json.loads(it) for peer, it in replay.sent if peer == "agent 0"]
    assert [it for it in to_codex if "method" not in it] == [response]
    assert replay.turns() == expected_turns("codex", story)


@pytest.mark.parametrize("story", ["allowed", "subagent"])
def test_the_reason_for_a_denial_joins_the_turn_of_codex_that_has_asked(story):
    replay, asked, _ = at_request("codex", story)
    request = first("item/commandExecution/requestApproval", recording("codex", story)).message
    has_won, (steer, response) = replay.answer(asked, NOT_THAT, response_to_us({}))
    assert has_won
    assert steer["method"] == "turn/steer"
    assert steer["params"] == {
        "threadId": request["params"]["threadId"],
        "expectedTurnId": request["params"]["turnId"],
        "input": [{"type": "text", "text": "Not that."}],
    }
    assert response == {"id": request["id"], "result": {"decision": "decline"}}


@pytest.mark.parametrize("story", DECISIONS)
def test_nothing_is_sent_to_codex_after_a_persons_answer(story):
    replay, asked, rest = at_request("codex", story)
    replay.hear(rest[: rest.index(answer := persons_answer(rest)) + 1])
    assert replay.sent[-1] == ("agent 0", answer.data)
    assert replay.answer(asked, NOT_THAT) == (False, [])


def test_codex_gets_a_denial_only_once_it_has_taken_the_reason():
    replay, asked, _ = at_request("codex", "allowed")
    sent_before, hear = [], replay.hear
    replay.hear = lambda lines: (sent_before.append(json.loads(replay.sent[-1][1])), hear(lines))
    replay.answer(asked, NOT_THAT, response_to_us({}))
    assert [it.get("method") for it in sent_before] == ["turn/steer"]


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("stage", ["sent before the end", "sent after the end"])
def test_a_reply_that_crosses_the_end_of_a_turn_of_codex_continues_it(stage, place):
    """Codex keeps its notifications in order, but a response can overtake any of them."""
    lines = recording("codex", "answer")
    thread = first("turn/started", lines).message["params"]["threadId"]
    ends = (it for it in lines if it.message.get("method") == "turn/completed")
    end = next(it for it in ends if it.message["params"]["threadId"] == thread)
    lines = lines[: lines.index(end)]
    following = end.message["params"]["turn"] | {"id": "next", "rootTurnId": "next"}

    def notice(method, **params):
        return line_from("agent 0", {"method": method, "params": {"threadId": thread, **params}})

    def message(**item):
        return notice("item/completed", item={"type": "agentMessage", **item})

    question = message(id="q", text="Which?", delivery="async", questions=[{"title": "Which?"}])
    coming = [end, notice("turn/started", turn=following), message(id="a", text="Blue it is.")]
    replay = Replay("codex", [*lines, question])
    if stage == "sent after the end":
        replay.hear([coming.pop(0)])
    coming.insert(place, response_to_us({"turn": following}))
    (asked,) = replay.conversation.requests()
    assert replay.answer(asked, BLUE, *coming)[0]
    replay.hear([*replay.coming, notice("turn/completed", turn=following)])
    assert [(it["status"], it["answer"]) for it in replay.turns()] == [("done", "Blue it is.")]


def test_a_plan_of_codex_is_approved_as_its_own_interface_does_it():
    replay, asked, rest = at_request("codex", "plan")
    theirs = next(it.message for it in rest if b"Implement the plan." in it.data)
    taken = next(it for it in rest if it.message.get("id") == theirs["id"] and it.peer == "agent 0")
    id = taken.message["result"]["turn"]["id"].encode()
    started = first("turn/started", (it for it in rest if id in it.data))
    taken = taken.saying(taken.message | {"id": "paneproof-0"})
    has_won, (ours,) = replay.answer(asked, ALLOW, taken, started)
    assert has_won
    assert ours["method"] == theirs["method"]
    assert ours["params"] == {
        "threadId": theirs["params"]["threadId"],
        "input": [{"type": "text", "text": "Implement the plan."}],
        "collaborationMode": theirs["params"]["collaborationMode"],
    }
    assert ("interface 0", taken.data) not in replay.sent


def asking_codex(story, **more):
    """Returns a replay up to the story's request, which has more members, and that request."""
    lines = recording("codex", story)
    at = next(
        at for at, it in enumerate(lines) if "requestApproval" in str(it.message.get("method"))
    )
    message = lines[at].message
    replay = Replay(
        "codex", with_line(lines, at, message | {"params": message["params"] | more})[: at + 1]
    )
    return replay, *replay.conversation.requests()


def test_a_request_of_codex_has_each_path_that_it_would_open():
    _, asked = asking_codex("edit", grantRoot="/granted")
    assert requests.from_channel(CODEX, asked).paths[1:] == ("/granted",)
    entries = [
        {"access": "read", "path": {"type": "path", "path": "/read"}},
        {"access": "write", "path": {"type": "path", "path": "/written"}},
        {"access": "write", "path": {"type": "glob_pattern", "pattern": "**/*.py"}},
    ]
    _, asked = asking_codex("allowed", additionalPermissions={"fileSystem": {"entries": entries}})
    assert requests.from_channel(CODEX, asked).paths == ("/written", "/")


@pytest.mark.parametrize("kind", ["humanCommand", "novelty"])
def test_a_request_of_codex_that_is_not_for_a_program_can_only_be_denied(kind):
    replay, asked = asking_codex("allowed", kind=kind)
    assert requests.from_channel(CODEX, asked).command is None
    with pytest.raises(Refused, match="only a person"):
        next(replay.adapter.answer(replay, asked, ALLOW))
    assert replay.answer(asked, DENY)[0]


def test_an_order_is_sent_again_for_a_while_if_codex_is_overloaded():
    replay, asked, _ = at_request("codex", "denied")
    _, (_, order) = replay.answer(asked, DENY)
    overloaded = {"id": order["id"], "error": {"code": -32001, "message": "Server overloaded"}}
    for _ in range(20):
        replay.hear([line_from("agent 0", overloaded)]).wait(5)
    assert [json.loads(it) for _, it in replay.sent].count(order) == 7
