"""Turns of the real agents, judged by the mock model and by what their tools did.

`TURNS=1000` is the long form.
"""

import contextlib
import json
import os
import random
import re
import signal
import subprocess
import time

import pytest

import paneproof as pp
import rig
from agents.model import Call, Fail, Hold, Say, Shell, answer_to
from agents.programs import shown

TEXTS = [
    "!touch ran",
    "/tmp/a is full",
    "?",
    "end\\",
    "see :tada",
    "a\nb\nc\nd\ne",
    "word " * 500 + ".",
]
QUESTIONS = {
    "claude": ("AskUserQuestion", {"multiSelect": False}),
    "codex": ("request_user_input", {"id": "hue"}),
}
DELEGATIONS = {
    "claude": lambda prompt: [
        Call("Agent", {"description": "d", "prompt": prompt, "subagent_type": "general-purpose"}),
        Say("early"),
    ],
    "codex": lambda prompt: [
        Call("spawn_agent", {"message": prompt}, "multi_agent_v1"),
        *(on_the_subagent(it) for it in ("wait_agent", "close_agent")),
    ],
}
CALLER = """
    agent = pp.Agent(pp.Tmux(sys.argv[1]), sys.argv[2])
    print(flush=True)
    agent.ask(sys.argv[3], id=sys.argv[3])"""


def on_the_subagent(tool):
    def step(request):
        id = re.findall(r'"agent_id":"(.*?)"', str(request["input"]))[-1]
        given = {"target": id} if tool == "close_agent" else {"targets": [id]}
        return Call(tool, given, "multi_agent_v1")

    return step


class Talk:
    def __init__(self, program):
        self.program, self.model, self.dice = program, program.model, random.Random(1)
        self.start(None)

    def start(self, resume):
        self.agent = self.program.start(resume)

    def ask(self, text, *plan, timeout=60):
        self.model.plans[text] = list(plan)
        return self.agent.ask(text, timeout=timeout)

    def long(self, text):
        answer = "\n".join(f"{text} line {number}" for number in range(300))
        assert self.ask(text, Say(answer)).answer == answer

    def allow(self, text, allow=True):
        file = self.program.folder / text
        request = self.ask(text, Shell(f"touch {text}")).request
        assert (request.kind, f"touch {text}" in request.input.values()) == ("permission", True)
        with pytest.raises(pp.Refused):
            self.agent.ask("y")
        assert not file.exists()
        turn = self.agent.reply(request, allow, timeout=60)
        expected = ("done", answer_to(text)) if allow else ("interrupted", None)
        assert (turn.status, turn.answer, file.exists()) == (*expected, allow)

    def deny(self, text):
        self.allow(text, False)

    def fail(self, text):
        turn = self.ask(text, Fail("boom"))
        assert (turn.status, "boom" in turn.error) == ("failed", True)

    def hold(self, text):
        with pytest.raises(pp.WaitTimeout):
            self.ask(text, Hold(), timeout=1)
        rig.until(lambda: text in self.model.heard)

    def interrupt(self, text):
        self.hold(text)
        assert self.agent.interrupt().status == "interrupted"

    def crash(self, text):
        self.hold(text)
        session = self.agent.status().session_id
        os.kill(self.agent.pin.pid, signal.SIGKILL)
        assert self.agent.wait(timeout=60).status == "ended"
        self.start(session)
        assert self.agent.status().session_id == session

    def killed_caller(self, text):
        command = rig.script(CALLER, self.program.tmux.socket_path, self.agent.pin, text)
        with subprocess.Popen(command, stdout=subprocess.PIPE) as caller:
            caller.stdout.readline()
            time.sleep(self.dice.uniform(0, 0.3))
            caller.kill()
        assert self.agent.ask(text, id=text, timeout=60).answer == answer_to(text)

    def question(self, text):
        options = [{"label": it, "description": it.lower()} for it in ("Red", "Blue")]
        asked = {"question": "Which?", "header": "Hue", "options": options}
        tool, more = QUESTIONS[self.program.name]
        request = self.ask(text, Call(tool, {"questions": [asked | more]})).request
        assert (request.kind, request.choices) == ("question", ("Red", "Blue"))
        assert self.agent.reply(request, choice="Blue", timeout=60).status == "done"
        sent = self.model.last_request
        assert re.search(r'[=[]"Blue"', str((sent.get("messages") or sent["input"][-1:])[-3:]))

    def subagent(self, text):
        self.model.plans[f"in-{text}"] = [Shell(f"touch {text}")]
        request = self.ask(text, *DELEGATIONS[self.program.name](f"in-{text}"), Say("late")).request
        assert f"touch {text}" in request.input.values()
        assert self.agent.reply(request, timeout=60).answer == "late"
        assert (self.program.folder / text).exists()


def test_each_turn_ends_as_it_truly_did(program):
    talk = Talk(program)
    kinds = [talk.long, talk.allow, talk.deny, talk.fail, talk.interrupt, talk.killed_caller]
    kinds += [talk.crash, talk.long, talk.question, talk.subagent]
    for number in range(int(os.environ.get("TURNS", len(kinds)))):
        if number % 100 == 99:
            program.tmux.kill(talk.agent.pin, daemons=True)
            talk.start(None)
        kind = kinds[number] if number < len(kinds) else talk.dice.choice(kinds)
        with shown(talk.agent, program):
            kind(text := f"{kind.__name__}-{number}")
            assert program.model.prompts[text] == 1, program.model.heard[-5:]


def test_text_reaches_the_model_as_the_users_own_words(program):
    talk = Talk(program)
    for text in TEXTS:
        with shown(talk.agent, program):
            assert talk.ask(text).status == "done"
        assert program.model.heard[-1].strip() == text
    with contextlib.suppress(pp.InvalidInput):
        assert talk.ask("/status").answer == answer_to("/status")
    assert "<pasted_content id" not in str(program.model.last_request.get("messages"))
    assert not (program.folder / "ran").exists()


def test_a_turn_goes_on_when_a_stop_hook_vetoes_its_end(program):
    veto = json.dumps({"decision": "block", "reason": "Go on."})
    command = f"[ -e vetoed ] || {{ sleep 1; touch vetoed; echo '{veto}'; }}"
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}
    file = program.home / {"claude": ".claude/settings.json", "codex": "hooks.json"}[program.name]
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(hooks))
    talk = Talk(program)
    with shown(talk.agent, program):
        if request := talk.agent.status().request:
            (trust,) = (it for it in request.choices if it.startswith("Trust all"))
            talk.agent.reply(request, choice=trust, timeout=60)
        answer = talk.ask("work", Say("early")).answer
    assert (program.folder / "vetoed").exists()
    assert answer in (answer_to("work"), answer_to(program.model.heard[-1]))


def test_a_codex_below_a_shared_daemon_is_refused_with_advice(codex):
    agent = pp.Agent(codex.tmux, codex.spawn())
    with pytest.raises(pp.Refused, match="--no-daemon"):
        agent.ask("hello", timeout=60)
