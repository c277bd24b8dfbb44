"""Turns of the real agents, judged by the mock model and by what their tools did.

`TURNS=1000` is the long form, and `KINDS="plan steer"` runs only those.
"""

import base64
import concurrent.futures
import contextlib
import json
import os
import random
import re
import signal
import subprocess
import time
import unicodedata
from pathlib import Path

import pytest

import paneproof as pp
import rig
from real_agents.model import Call, Fail, Gate, Hold, Say, Shell, Together, answer_to
from real_agents.programs import shown

pytestmark = pytest.mark.usefixtures("either_way")

TEXTS = [
    "!touch ran",
    "/tmp/a is full",
    "?",
    "end\\",
    "see :tada",
    "a\nb\nc\nd\ne",
    "word " * 500 + ".",
]
ODD_TEXTS = [
    "a\tb",
    "cafe\u0301 x",
    "a\ufeffb",
    "a\u200bb",
    "see\n{image}\nthere",
    "/status",
    "exit",
]
"""Without a channel, each of these may be refused."""
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
PNG += "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
DEAF = 0.7
"""Seconds for which a new dialog ignores keys, which nothing on the screen shows."""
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
REWINDING = {
    "claude": [("(current)", ["Up", "Enter"]), ("Restore conversation", ["Enter"])],
    "codex": [("rewind", ["Enter"])],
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


def steer_and_open(agent, text, gate):
    """Claude Code says whether it takes the text only once the model's response has ended."""
    with concurrent.futures.ThreadPoolExecutor() as pool:
        steering = pool.submit(agent.steer, text)
        concurrent.futures.wait([steering], 2)
        if not (steering.done() and steering.exception()):
            gate.is_open.set()
        steering.result()


class Talk:
    def __init__(self, program):
        self.program, self.model, self.dice = (
            program,
            program.model,
            random.Random(os.environ.get("SEED", 1)),
        )
        self.start(None)

    def start(self, resume):
        self.agent = self.program.start(resume)
        self.is_claude, self.direct = self.program.name == "claude", self.program.direct
        assert self.agent.status().request or self.agent.status().direct == self.direct

    def sent(self):
        """The end of what the model was last sent."""
        request = self.model.last_request
        return json.dumps((request.get("messages") or request["input"])[-4:])

    def screen(self):
        return self.program.tmux.capture(self.agent.pin)

    def input(self):
        row = self.program.tmux.command(self.agent.pin, "display-message", "-p", "#{cursor_y}")
        return self.screen().splitlines()[int(row)]

    def type(self, text):
        """As a person does, who lets the last answer finish appearing."""
        self.program.tmux.wait_idle(self.agent.pin, 0.5)
        self.program.tmux.submit(self.agent.pin, text)

    def ask(self, text, *plan, timeout=60):
        self.model.plans[text] = list(plan)
        return self.agent.ask(text, timeout=timeout)

    def long(self, text):
        answer = "\n".join(f"{text} line {number}" for number in range(300))
        turn = self.ask(text, Say(answer))
        assert (turn.answer, turn.usage.input_tokens, turn.usage.output_tokens) == (answer, 10, 3)
        assert "".join(it.text for it in self.agent.progress(turn.id, 60)) == answer

    def allow(self, text, allow=True):
        file = self.program.folder / text
        request = self.ask(text, Shell(f"touch {text}")).request
        assert (request.kind, request.command) == ("permission", f"touch {text}")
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
        assert request.command == f"touch {text}"
        assert self.agent.reply(request, timeout=60).answer == "late"
        assert (self.program.folder / text).exists()

    def late_reply_to_a_subagent(self, text):
        self.model.plans[f"in-{text}"] = [Shell(f"touch {text}")]
        request = self.ask(text, *DELEGATIONS[self.program.name](f"in-{text}"), Say("late")).request
        rig.until(lambda: "1. Yes" in self.screen())
        assert self.agent.reply(request, timeout=60).answer == "late"
        assert (self.program.folder / text).exists()

    def unawaited_subagent(self, text):
        gate = Gate(Shell(f"touch {text}"))
        self.model.plans[f"in-{text}"] = [gate]
        with pytest.raises(pp.WaitTimeout):
            self.ask(
                text, DELEGATIONS[self.program.name](f"in-{text}")[0], Say("early"), timeout=1.5
            )
        gate.is_open.set()
        turn = self.agent.reply(self.agent.wait(timeout=60).request, timeout=60)
        assert (turn.status, (self.program.folder / text).exists()) == ("done", True)
        if not self.is_claude:
            thread = re.findall(
                r'"agent_id\\*":\\*"([\w-]+)',
                "".join(map(Path.read_text, sorted(self.transcript()))),
            )[-1]
            self.ask(f"close-{text}", Call("close_agent", {"target": thread}, "multi_agent_v1"))

    def transcript(self):
        return self.program.home.rglob(f"*{self.agent.status().session_id}*.jsonl")

    def parallel(self, text):
        wanted = {f"{text}-{it}": not self.direct or self.dice.random() < 0.6 for it in "abc"}
        turn = self.ask(text, Together([self.writing(name) for name in wanted]))
        while request := turn.request:
            name = (
                os.path.basename(request.paths[0]) if request.paths else request.command.split()[1]
            )
            reason = None if wanted[name] else f"Not {name}."
            if reason and not self.is_claude:
                self.model.plans[reason] = []
            turn = self.agent.reply(request, wanted[name], 60, reason=reason)
        assert turn.status == "done"
        assert {name: (self.program.folder / name).exists() for name in wanted} == wanted
        told = str(self.model.last_request)
        assert [name for name in wanted if not wanted[name] and f"Not {name}." not in told] == []

    def writing(self, name):
        if self.is_claude and self.dice.random() < 0.5:
            return Call("Write", {"file_path": str(self.program.folder / name), "content": "x"})
        return Shell(f"touch {name}")

    def questions(self, text):
        options = [{"label": it, "description": it.lower()} for it in ("Lint", "Types", "Docs")]
        asked = [
            {"question": it, "header": "Hue", "options": options}
            | ({"multiSelect": it == "Which?"} if self.is_claude else {"id": it[:-1]})
            for it in ("Which?", "Why?")
        ]
        request = self.ask(
            text, Call(QUESTIONS[self.program.name][0], {"questions": asked})
        ).request
        choices = "Lint", "Types", "Docs"
        assert request.questions == (
            pp.Question("Which?", choices, self.is_claude),
            pp.Question("Why?", choices),
        )
        answers = [["Lint", "Docs"] if self.is_claude else ["Docs"], [f"my own {text}"]]
        with self.needing_a_channel():
            assert self.agent.reply(request, answers=answers, timeout=60).status == "done"
            assert all(it in self.sent() for it in (", ".join(answers[0]), f"my own {text}"))

    @contextlib.contextmanager
    def needing_a_channel(self):
        if self.direct:
            yield
        else:
            with pytest.raises(pp.Refused, match="needs a channel"):
                yield
            self.agent.interrupt()

    def plan(self, text):
        if self.is_claude:

            def write_plan(request):
                path = re.findall(r"/[\w/.-]+/plans/[\w-]+\.md", str(request))[-1]
                return Call("Write", {"file_path": path, "content": f"Do {text}."})

            steps = (
                Call("EnterPlanMode", {}),
                write_plan,
                Call("ExitPlanMode", {}),
                Shell(f"touch {text}"),
            )
        else:
            self.program.tmux.wait_idle(self.agent.pin, 0.5)
            self.program.tmux.press(self.agent.pin, "BTab")
            rig.until(lambda: "Plan mode" in self.screen().rstrip().rpartition("›")[2])
            steps = [Say(f"<proposed_plan>\nDo {text}.\n</proposed_plan>")]
            self.model.plans["Implement the plan."] = [Shell(f"touch {text}")]
        request = self.ask(text, *steps).request
        assert request.input["plan"].strip() == f"Do {text}."
        request = self.agent.reply(request, timeout=60).request
        assert (request.command, (self.program.folder / text).exists()) == (f"touch {text}", False)
        assert self.agent.reply(request, timeout=60).status == "done"
        assert (self.program.folder / text).exists()

    def steer(self, text):
        self.model.plans[text] = [gate := Gate(Say("first"))]
        id = self.agent.begin(text)
        rig.until(lambda: text in self.model.heard)
        with self.needing_a_channel():
            steer_and_open(self.agent, f"also {text}", gate)
            assert self.agent.wait(id, 60).status == "done"
            assert self.sent().count(f"also {text}") == 1

    def compact(self, text):
        self.ask(text, Say(f"forgettable {text}"))
        with self.needing_a_channel():
            self.agent.compact(60)
            assert self.ask(f"after {text}").answer == answer_to(f"after {text}")
            assert "summar" in str(self.model.last_request).lower()

    def clear(self, text):
        first = self.agent.ask(text, id=text, timeout=60)
        with self.needing_a_channel():
            self.agent.clear()
            assert self.agent.ask(text, id=text, timeout=60) == first
            assert self.ask(f"after {text}").status == "done"
            assert answer_to(text) not in str(self.model.last_request)

    def background(self, text):
        """Its end wakes Claude Code, which then asks for a tool in a turn of its own."""
        command = f"until [ -e {text} ]; do sleep 0.05; done; touch {text}-done"
        turn = self.ask(
            text,
            Call("Bash", {"command": command, "run_in_background": True}),
            Say("early"),
            Shell(f"touch {text}-more"),
            Say("late"),
        )
        assert (first := self.agent.reply(turn.request, timeout=60)).answer == "early"
        (self.program.folder / text).touch()
        request = rig.until(lambda: self.agent.status().request)
        assert request.command == f"touch {text}-more"
        woken = self.agent.reply(request, timeout=60)
        assert (woken.answer, woken.id != first.id) == ("late", True)

    def person_asks(self, text):
        self.type(text)
        rig.until(
            lambda: (
                text in self.model.heard and self.agent.wait(timeout=60).answer == answer_to(text)
            )
        )

    def person_answers(self, text):
        request = self.ask(text, Shell(f"touch {text}")).request
        rig.until(lambda: "1. Yes" in self.screen())
        time.sleep(DEAF)
        self.program.tmux.press(self.agent.pin, "1")
        rig.until((self.program.folder / text).exists)
        with pytest.raises(pp.Refused):
            self.agent.reply(request, allow=False)
        assert self.agent.wait(timeout=60).answer == answer_to(text)

    def person_starts_afresh(self, text):
        self.ask(f"before {text}")
        session = self.agent.status().session_id
        self.type("/clear" if self.is_claude else "/new")
        rig.until(lambda: self.agent.status().session_id != session)
        assert self.ask(text).answer == answer_to(text)
        assert f"before {text}" not in str(self.model.last_request)

    def person_rewinds(self, text):
        tmux, pin = self.program.tmux, self.agent.pin
        for prompt in f"kept {text}", f"undone {text}":
            self.ask(prompt)
        tmux.wait_for(pin, answer_to(f"undone {text}"), quiet=0.5)
        tmux.press(pin, "Escape", "Escape", gap=0.3)
        for sign, keys in REWINDING[self.program.name]:
            tmux.wait_for(pin, sign, quiet=DEAF)
            tmux.press(pin, *keys, gap=0.3)
        rig.until(lambda: f"undone {text}" in self.input())
        time.sleep(DEAF)
        tmux.press(pin, "C-u")
        rig.until(
            lambda: f"undone {text}" not in self.input() and self.agent.status().state == "idle"
        )
        assert self.ask(text).answer == answer_to(text)
        assert answer_to(f"undone {text}") not in str(self.model.last_request)


def test_each_turn_ends_as_it_truly_did(program):
    talk = Talk(program)
    kinds = [talk.long, talk.allow, talk.deny, talk.fail, talk.interrupt, talk.killed_caller]
    kinds += [talk.crash, talk.question, talk.questions, talk.parallel, talk.steer, talk.compact]
    kinds += [talk.subagent, talk.late_reply_to_a_subagent, talk.unawaited_subagent, talk.clear]
    kinds += [talk.person_asks, talk.person_answers, talk.person_starts_afresh, talk.person_rewinds]
    kinds += [talk.plan] * talk.direct + [talk.background] * talk.is_claude
    if only := os.environ.get("KINDS"):
        kinds = [getattr(talk, name) for name in only.split()]
    for number in range(int(os.environ.get("TURNS", len(kinds)))):
        if number % 100 == 99:
            program.tmux.kill(talk.agent.pin, daemons=True)
            talk.start(None)
        kind = kinds[number] if number < len(kinds) else talk.dice.choice(kinds)
        with shown(talk.agent, program):
            kind(text := f"{kind.__name__}-{number}")
            rig.until(lambda: "1. Yes" not in talk.screen())
            assert program.model.prompts[text] == 1, program.model.heard[-5:]


def test_text_reaches_the_model_as_the_users_own_words(program):
    talk = Talk(program)
    for text in TEXTS:
        with shown(talk.agent, program):
            assert talk.ask(text).status == "done"
        assert program.model.heard[-1].strip() == text
    (image := program.folder / "a.png").write_bytes(base64.b64decode(PNG))
    for text in (it.format(image=image) for it in ODD_TEXTS):
        with (
            shown(talk.agent, program),
            contextlib.suppress(*[pp.InvalidInput] * (not program.direct)),
        ):
            forms = [text] if program.direct else [text, unicodedata.normalize("NFC", text)]
            assert talk.ask(text, timeout=10).answer in map(answer_to, forms)
    assert "<pasted_content id" not in str(program.model.last_request.get("messages"))
    assert not (program.folder / "ran").exists()


def test_a_resume_repeats_no_prompt_and_keeps_the_tokens_of_subagents(program):
    def ensure(prompt="work"):
        argv, options = [*program.argv, prompt], program.options(direct=program.direct)
        return pp.Agent.ensure(program.tmux, "key", argv, True, **options)

    def wait_until_recorded(text):
        rig.until(
            lambda: any(text.encode() in rig.read(it) for it in program.home.rglob("*.jsonl"))
        )

    program.model.plans["delegate"] = [*DELEGATIONS[program.name]("task"), Say("late")]
    with ensure() as agent, shown(agent, program):
        assert agent.wait(timeout=60).answer == answer_to("work")
        before = program.model.responses
        turn, session = agent.ask("delegate", "a", 60), agent.status().session_id
        tokens = 10 * (program.model.responses - before)
        assert (turn.usage.input_tokens, program.model.prompts["task"]) == (tokens, 1)
        wait_until_recorded(agent.ask("last", timeout=60).answer)
    program.argv.append("work")
    with program.start(session) as agent, shown(agent, program):
        assert agent.wait("a", 60).usage.input_tokens == tokens
        assert agent.ask("started", timeout=60).answer == answer_to("started")
    program.argv.pop()
    for text in ["ensured", "cleared"][: 1 + program.direct]:
        with ensure() as agent, shown(agent, program):
            assert agent.ask(text, timeout=60).answer == answer_to(text)
            if program.direct:
                agent.clear()
    assert program.model.prompts["work"] == 1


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
