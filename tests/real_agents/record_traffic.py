"""Records `tests/traffic` anew, from the real agents. pytest runs this file only if it is named:

    .ci/agents .venv/bin/python -m pytest tests/real_agents/record_traffic.py

In each story a person at the keyboard does everything, so a helper would only listen. Each line is
`{"from": ..., "to": ..., "message": ...}`. For Claude Code the `agent` is the mod, which speaks to
the `helper`. For Codex it is the app-server, which speaks with the `interface` through a relay.
`expected.json` has the turns of each story, from what the mock was told to do.
"""

import contextlib
import json
import os
import re
import socket
import subprocess
import threading
import time

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import unix_connect
from websockets.sync.server import unix_serve

import rig
from real_agents.model import Call, Fail, Hold, Say, Shell
from real_agents.test_turns import DEAF, DELEGATIONS, QUESTIONS

TRAFFIC = rig.ROOT / "tests/traffic"
TEE = r"""for mod; do :; done
sed -i 's#= *\[#= ["sh", "-c", `tee ~/traffic | "$0" "$@"`, #' "$mod/hooks/helper.js"
exec "$@"
"""
ASIDES = "account/", "app/", "config", "experimentalFeature/", "hooks/", "mcpServerStatus/"
ASIDES += "model/", "plugin/", "skills/", "collaborationMode/", "remoteControl/"
ASIDES += "thread/list", "thread/loaded/", "thread/readState/"
"""Codex's methods that have nothing to do with a conversation."""


@contextlib.contextmanager
def tapped_claude(claude, lines):
    """Copies what the mod writes to its helper."""
    claude.argv = ["sh", "-c", TEE, "-", *claude.argv]
    agent = claude.start()
    assert agent.status().direct
    yield agent.pin
    told = (claude.home / "traffic").read_text().splitlines()
    lines += [{"from": "agent", "to": "helper", "message": json.loads(it)} for it in told]


@contextlib.contextmanager
def tapped_codex(codex, lines):
    """Runs the interface and the app-server apart, with a relay between them."""
    near, far = (str(codex.home.parent / it) for it in ("interface", "server"))
    settings = codex.home / "config.toml"
    settings.write_text('sandbox_mode = "read-only"' + settings.read_text())

    def carry(source, target, sender, receiver):
        with contextlib.suppress(ConnectionClosed), target:
            for message in source:
                heard.append({"from": sender, "to": receiver, "message": json.loads(message)})
                target.send(message)

    def relay(interface):
        with unix_connect(os.path.realpath(far), **plain) as server:
            threading.Thread(target=carry, args=[server, interface, "agent", "interface"]).start()
            carry(interface, server, "interface", "agent")

    heard, plain = [], {"compression": None, "max_size": None, "ping_interval": None}
    command = [*codex.argv, "app-server", "--listen", f"unix://{far}"]
    with (
        subprocess.Popen(command, cwd=codex.folder, env=codex.env) as app_server,
        unix_serve(relay, near, **plain) as listener,
    ):
        try:
            threading.Thread(target=listener.serve_forever).start()
            rig.until(lambda: os.path.exists(far))
            pin = codex.spawn("--cd", ".", "--remote", f"unix://{near}")
            rig.until(lambda: any(it["message"].get("method") == "thread/started" for it in heard))
            yield pin
            lines += without_asides(heard)
        finally:
            app_server.kill()


def without_asides(lines):
    dropped = set()
    for line in lines:
        message = line["message"]
        if message.get("method", "").startswith(ASIDES):
            dropped.add((line["from"], message.get("id")))
        elif "method" in message or (line["to"], message["id"]) not in dropped:
            yield line


def trimmed(value, name=None):
    """Without the makers' prompts and their tools' descriptions."""
    if name in ("dynamicTools", "outputSchema") and value:
        return type(value)()
    if isinstance(value, dict):
        return {key: trimmed(it, key) for key, it in value.items()}
    if isinstance(value, list):
        return [*map(trimmed, value)]
    return "(trimmed)" if isinstance(value, str) and len(value) > 300 else value


def neutral(text, program):
    text = text.replace(str(program.home.parent), "/example")
    text = text.replace(program.home.parent.name, "example").replace(str(rig.ROOT), "/project")
    return text.replace(f'"{socket.gethostname()}"', '"host"')


def turn(prompt, status, responses, answer=None, requests=(), **more):
    """The mock counts 10 tokens in and 3 out for each whole response."""
    tokens = {"input_tokens": 10 * responses, "output_tokens": 3 * responses}
    facts = {"prompt": prompt, "status": status, "answer": answer, "requests": requests}
    return facts | tokens | more


class Person:
    """Each story gives its turns."""

    def __init__(self, program, pin):
        self.program, self.model, self.pin = program, program.model, pin
        self.tmux, self.is_claude = program.tmux, program.name == "claude"

    def types(self, text, *plan):
        self.model.plans[text] = list(plan)
        self.tmux.wait_idle(self.pin, 0.5)
        self.tmux.submit(self.pin, text)

    def sees(self, text):
        self.tmux.wait_for(self.pin, text, timeout=30)

    def chooses(self, key, at="1. Yes"):
        self.sees(at)
        time.sleep(DEAF)
        self.tmux.press(self.pin, key)

    def answer(self):
        self.types("Say it.", Say("One.\nTwo.\nThree."))
        self.sees("Three.")
        return [turn("Say it.", "done", 1, "One.\nTwo.\nThree.")]

    def allowed(self):
        self.types("Make it.", Shell("touch made"), Say("It is made."))
        self.chooses("1")
        self.sees("It is made.")
        assert (self.program.folder / "made").exists()
        request = {"kind": "permission", "command": "touch made"}
        return [turn("Make it.", "done", 2, "It is made.", [request])]

    def denied(self):
        self.types("Make it.", Shell("touch made"))
        self.chooses("Escape")
        self.sees("nterrupted")
        assert not (self.program.folder / "made").exists()
        request = {"kind": "permission", "command": "touch made"}
        return [turn("Make it.", "interrupted", 1, None, [request])]

    def edit(self):
        path = self.program.folder / "notes.txt"
        patch = f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch"
        call = Call("exec_command", {"cmd": f"apply_patch <<'END'\n{patch}\nEND"})
        if self.is_claude:
            call = Call("Write", {"file_path": str(path), "content": "x\n"})
        self.types("Write it.", call, Say("It is written."))
        self.chooses("1")
        self.sees("It is written.")
        assert path.read_text() == "x\n"
        request = {"kind": "permission", "paths": [str(path)]}
        return [turn("Write it.", "done", 2, "It is written.", [request])]

    def question(self):
        options = [{"label": it, "description": it.lower()} for it in ("Red", "Blue")]
        asked = {"question": "Which?", "header": "Hue", "options": options}
        tool, more = QUESTIONS[self.program.name]
        self.types("Ask me.", Call(tool, {"questions": [asked | more]}), Say("So be it."))
        self.chooses("2", at="2. Blue")
        self.sees("So be it.")
        request = {"kind": "question", "question": "Which?", "choices": ["Red", "Blue"]}
        return [turn("Ask me.", "done", 2, "So be it.", [request])]

    def plan(self):
        def write_plan(request):
            path = re.findall(r"/[\w/.-]+/plans/[\w-]+\.md", str(request))[-1]
            return Call("Write", {"file_path": path, "content": "Do the work."})

        if self.is_claude:
            steps = Call("EnterPlanMode", {}), write_plan, Call("ExitPlanMode", {})
            self.types("Plan it.", *steps, Say("It is done."))
        else:
            self.tmux.wait_idle(self.pin, 0.5)
            self.tmux.press(self.pin, "BTab")
            self.sees("Plan mode")
            self.model.plans["Implement the plan."] = [Say("It is done.")]
            self.types("Plan it.", Say("<proposed_plan>\nDo the work.\n</proposed_plan>"))
        self.chooses(*(["2", "2. Yes, manually"] if self.is_claude else ["1"]))
        self.sees("It is done.")
        request = {"kind": "permission", "plan": "Do the work."}
        return [turn("Plan it.", "done", 4 if self.is_claude else 2, "It is done.", [request])]

    def interrupt(self):
        self.types("Take long.", Hold())
        rig.until(lambda: "Take long." in self.model.heard)
        self.chooses("Escape", at="to interrupt")
        rig.until(lambda: "to interrupt" not in self.tmux.capture(self.pin))
        return [turn("Take long.", "interrupted", 0)]

    def error(self):
        self.types("Fail.", Fail("boom"))
        self.sees("boom")
        return [turn("Fail.", "failed", 0, error="boom")]

    def subagent(self):
        self.model.plans["Do a part."] = [Shell("touch part"), Say("The part is made.")]
        steps = DELEGATIONS[self.program.name]("Do a part.")
        self.types("Delegate.", *steps, Say("All is made."))
        self.chooses("1")
        self.sees("All is made.")
        assert (self.program.folder / "part").exists()
        request = {"kind": "permission", "command": "touch part"}
        return [turn("Delegate.", "done", len(steps) + 3, "All is made.", [request])]

    def new_conversation(self):
        self.types("First.", Say("The old one."))
        self.sees("The old one.")
        self.types("/clear" if self.is_claude else "/new")
        self.tmux.wait_idle(self.pin, 1)
        self.types("Second.", Say("The new one."))
        self.sees("The new one.")
        assert "The old one." not in str(self.model.last_request)
        return [
            turn("First.", "done", 1, "The old one."),
            turn("Second.", "done", 1, "The new one.", is_in_new_conversation=True),
        ]


STORIES = ["answer", "allowed", "denied", "edit", "question", "plan", "interrupt", "error"]
STORIES += ["subagent", "new_conversation"]


@pytest.mark.parametrize("story", STORIES)
def test_a_story_goes_as_it_is_told_and_is_recorded(program, story):
    lines, tapped = [], {"claude": tapped_claude, "codex": tapped_codex}[program.name]
    with tapped(program, lines) as pin:
        try:
            turns = getattr(Person(program, pin), story)()
            program.tmux.wait_idle(pin, 1, 30)
        finally:
            print(program.tmux.capture(pin))
    text = "".join(json.dumps(trimmed(it), separators=",:") + "\n" for it in lines)
    (folder := TRAFFIC / program.name).mkdir(exist_ok=True)
    (folder / f"{story}.jsonl").write_text(neutral(text, program))
    expected = json.loads(rig.read(file := TRAFFIC / "expected.json") or "{}")
    expected.setdefault(program.name, {})[story] = turns
    file.write_text(neutral(json.dumps(expected, indent=1), program) + "\n")
