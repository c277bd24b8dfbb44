"""Generated turns under generated hooks, flags, models and servers. The disk and the mock judge.

`SETUP_TURNS` is their number, and `LONG=1` has a few replies come after two minutes.
"""

import json
import os
import random
import shlex
import sys
import time

import pytest

import paneproof as pp
from real_agents.model import Call, Say, Shell, answer_to
from real_agents.programs import shown
from real_agents.test_claude_setups import MCP
from real_agents.test_codex_setups import ESCALATED, REAL_MODEL

TURNS = int(os.environ.get("SETUP_TURNS", 12))
LATE_TURNS = (7, 8) if os.environ.get("LONG") else ()
EVENTS = "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse Stop".split()  # noqa: SIM905
HOOK = """
import json, sys, time
event, seconds, agent = sys.argv[1:]
given = json.load(sys.stdin)
time.sleep(float(seconds))
command = given.get("tool_input", {}).get("command", "")
def say(**output):
    print(json.dumps({"hookSpecificOutput": {"hookEventName": event, **output}}))
if event == "UserPromptSubmit" and "blocked" in given["prompt"]:
    print("Not this prompt.", file=sys.stderr)
    sys.exit(2)
if event == "PreToolUse" and command.endswith("forbidden"):
    say(permissionDecision="deny", permissionDecisionReason="Forbidden.")
if event == "PreToolUse" and command.endswith("rewritten"):
    decision = {"permissionDecision": "allow"} if agent == "codex" else {}
    say(updatedInput={"command": command + "-anew"}, **decision)
if event == "PermissionRequest" and command.endswith("vetoed"):
    say(decision={"behavior": "deny", "message": "Vetoed."})
"""
FLAGS = {
    "claude": [
        *("--model sonnet", "--model opus", "--add-dir ../home", "--effort low", "--verbose"),
        *("--name mine", "--append-system-prompt Hush", "--allowedTools Read", "--no-chrome"),
        *("--disallowedTools WebFetch", "--strict-mcp-config", "--disable-slash-commands"),
    ],
    "codex": [
        *(f"-m {REAL_MODEL}", "-s workspace-write --add-dir ../home", "-a on-request", "--search"),
        *("--no-alt-screen", "--profile own", "-c model_reasoning_effort=low", "--cd ."),
    ],
}


class Setups:
    def __init__(self, program):
        self.program, self.model, self.is_claude = program, program.model, program.name == "claude"
        self.dice, self.argv = random.Random(os.environ.get("SEED", 1)), program.argv
        self.allowed, self.responses = set(), 0
        self.folders = [program.folder, program.folder / "sub"]
        self.folders[1].mkdir()
        (program.home / "own.config.toml").write_text('developer_instructions = "Hush"')
        step_for = self.model.step_for

        def counted(*arguments):
            self.responses += 1
            return step_for(*arguments)

        self.model.step_for = counted

    def start(self, first_prompt):
        """Go on with the same conversation, under another set-up."""
        dice, program = self.dice, self.program
        self.events = [it for it in EVENTS if dice.random() < 0.7]
        hooks = {}
        for event in self.events:
            seconds = str(dice.choice([0, 0, 0, 0.05, 0.4]))
            command = shlex.join([sys.executable, "-IS", "-c", HOOK, event, seconds, program.name])
            hooks[event] = [{"hooks": [{"type": "command", "command": command}]}]
        file = program.home / (".claude/settings.json" if self.is_claude else "hooks.json")
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps({"hooks": hooks}))
        self.flags = " ".join(dice.sample(FLAGS[program.name], 3)).split()
        self.flags += [] if self.is_claude else ["--dangerously-bypass-hook-trust"]
        if dice.random() < 0.5 and self.is_claude:
            self.flags += ["--mcp-config", json.dumps({"mcpServers": {"one": MCP}})]
        elif dice.random() < 0.5 and not self.is_claude:
            for name, value in MCP.items():
                self.flags += ["-c", f"mcp_servers.one.{name}={json.dumps(value)}"]
        argv = [*self.argv, *self.flags, *(["--", first_prompt] if first_prompt else [])]
        print(self.events, self.flags[:9], first_prompt)
        agent = pp.Agent.ensure(program.tmux, "key", argv, True, **program.options(direct=True))
        if (request := agent.status().request) and "Yes, add it" in request.choices:
            agent.reply(request, choice="Yes, add it", timeout=60)
        return agent

    def steps_for(self, command, folder):
        if self.is_claude:
            return [Shell(f"cd {folder}"), Shell(command)]
        call = {"cmd": command, "workdir": str(folder), **ESCALATED}
        if REAL_MODEL in self.flags:
            return [Call("exec", f"await tools.exec_command({json.dumps(call)})")]
        return [Call("exec_command", call)]

    def plan(self, prompt):
        """Return the model's steps, and each request that the hooks should leave for the caller."""
        steps, requests = [], []
        for number in range(self.dice.randint(prompt.endswith(tuple(map(str, LATE_TURNS))), 2)):
            fate = self.dice.choice(["plain", "plain", "forbidden", "rewritten", "vetoed"])
            name, folder = f"{prompt}-{number}-{fate}", self.dice.choice(self.folders)
            steps += self.steps_for(f"touch {name}", folder)
            event = "PermissionRequest" if fate == "vetoed" else "PreToolUse"
            if fate == "plain" or event not in self.events:
                requests.append((f"touch {name}", str(folder)))
            elif fate == "rewritten":
                requests.append((f"touch {name}-anew", str(folder)))
        return [*steps, Say(answer_to(prompt))], requests

    def turn(self, agent, number):
        if "UserPromptSubmit" in self.events and self.dice.random() < 0.15:
            with pytest.raises(pp.Refused, match="Not this prompt"):
                agent.ask(f"blocked-{number}", timeout=60)
        steps, wanted = self.plan(prompt := f"task-{number}")
        self.model.plans[prompt], before, asked = steps, self.responses, []
        turn = agent.ask(prompt, id=prompt, timeout=60)
        while request := turn.request:
            asked.append((request.command, request.cwd))
            time.sleep(120 if number in LATE_TURNS and len(asked) == 1 else 0)
            reason = None if self.dice.random() < 0.7 else f"Not {request.command}."
            # Codex hears a reason as one more prompt.
            self.model.plans[reason] = steps
            if reason is None:
                self.allowed.add(f"{request.cwd}/{request.command.removeprefix('touch ')}")
            assert agent.status().direct
            turn = agent.reply(request, reason is None, 60, reason=reason)
        assert (asked, turn.status, turn.answer) == (wanted, "done", answer_to(prompt))
        count = self.responses - before
        assert (turn.usage.input_tokens, turn.usage.output_tokens) == (10 * count, 3 * count)
        assert {*map(str, self.program.folder.rglob("task-*"))} == self.allowed
        assert (self.model.prompts[prompt], agent.status().direct) == (1, True)


def test_exactly_the_allowed_calls_run_where_their_requests_said(program):
    setups, sessions = Setups(program), set()
    each = max(4, TURNS // 50)
    for first in range(0, TURNS, each):
        first_prompt = f"first-{first}" if setups.dice.random() < 0.5 else None
        with setups.start(first_prompt) as agent, shown(agent, program):
            if first_prompt:
                assert agent.wait(timeout=60).answer == answer_to(first_prompt)
            for number in range(first, min(first + each, TURNS)):
                setups.turn(agent, number)
            sessions.add(agent.status().session_id)
    assert (len(sessions), bool(setups.allowed)) == (1, True)
    assert [it for it in program.model.heard if "blocked" in it] == []
