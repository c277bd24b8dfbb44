"""Generated turns under generated hooks, flags, models and servers. The disk and the mock judge.

`SETUP_TURNS` is their number, and `LONG=1` has a few replies come after two minutes. The short form
gives each flag that goes with others. From 60 turns on, the remaining flags get a set-up each, and
a second test fires a hook of each event.
"""

import base64
import json
import os
import random
import re
import shlex
import subprocess
import sys
import time
import uuid

import pytest

import paneproof as pp
import rig
from real_agents import flags, test_claude_setups, test_codex_setups
from real_agents.model import Call, Fail, Hold, Say, Shell, answer_to
from real_agents.programs import shown
from real_agents.test_claude_setups import MCP
from real_agents.test_codex_setups import ESCALATED, REAL_MODEL
from real_agents.test_turns import DELEGATIONS, PNG

TURNS = max(12, int(os.environ.get("SETUP_TURNS", 0)))
LATE_TURNS = (7, 8) if os.environ.get("LONG") else ()
IS_WHOLE = TURNS >= 60
EVENTS = {
    "claude": [
        *sorted(test_claude_setups.HEARD),
        *f"{test_claude_setups.BENEATH} {test_claude_setups.ASIDE}".split(),
    ],
    "codex": test_codex_setups.EVENTS.split(),
}
DECIDING = "UserPromptSubmit", "PreToolUse", "PermissionRequest"
UNFIRED = {
    "PermissionDenied": "fires only when the model that judges calls in auto mode denies one",
    "Setup": "fires only in a run without an interface, which has no channel",
}
"""The events that get a hook which a mock cannot fire, each with the reason."""
HOOK = """
import json, os, sys, time
event, seconds, agent, log = sys.argv[1:]
given = json.load(sys.stdin)
with open(log, "a") as file:
    print(event, file=file)
time.sleep(float(seconds))
command = given.get("tool_input", {}).get("command", "")
def say(**output):
    print(json.dumps({"hookSpecificOutput": {"hookEventName": event, **output}}))
if event == "WorktreeCreate":
    os.makedirs(path := f"{log}-{given['name']}", exist_ok=True)
    print(path)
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


class Setups:
    def __init__(self, program):
        self.program, self.model, self.is_claude = program, program.model, program.name == "claude"
        self.dice, self.argv = random.Random(os.environ.get("SEED", 1)), program.argv
        self.allowed = set()
        self.folders = [program.folder, program.folder / "sub"]
        self.folders[1].mkdir()
        self.flags, self.log = flags.flags_of(program.name), program.home / "fired"
        self._make_files()

    def _make_files(self):
        home, folder = self.program.home, self.program.folder
        for path, text in {
            home / "own.config.toml": 'developer_instructions = "Hush"',
            home / "plugin/.claude-plugin/plugin.json": '{"name": "own"}',
            home / ".claude/commands/own.md": "Own !`pwd`",
            folder / "CLAUDE.md": "Hush",
        }.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        (home / "a.png").write_bytes(base64.b64decode(PNG))

    def deal(self, count):
        """Return the flags of each set-up, so that each flag comes up at least once."""
        alone = [it for it in flags.ALONE if it in self.flags and IS_WHOLE]
        hands = [[] for _ in range(count - len(alone))]
        deck = sorted(self.flags.keys() - {*flags.ALONE}) * max(1, len(hands) // 3)
        self.dice.shuffle(deck)
        for at, name in enumerate(deck):
            hands[at % len(hands) or name in flags.FOR_RESUMES].append(name)
        return hands + [[name] for name in alone]

    def start(self, names, first_prompt, events=None):
        """Go on with the same conversation, under another set-up."""
        dice, program, self.names = self.dice, self.program, names
        self.events = events or [it for it in EVENTS[program.name] if dice.random() < 0.7]
        slow = {dice.choice(DECIDING): 0.2, dice.choice(self.events): 0.4 if IS_WHOLE else 0.05}
        hooks = {}
        for event in self.events:
            words = event, str(slow.get(event, 0)), program.name, str(self.log)
            command = shlex.join([sys.executable, "-IS", "-c", HOOK, *words])
            hooks[event] = [{"hooks": [{"type": "command", "command": command}]}]
        if "FileChanged" in hooks:
            hooks["FileChanged"][0]["matcher"] = "watched"
        file = program.home / (".claude/settings.json" if self.is_claude else "hooks.json")
        more = {"skipDangerousModePermissionPrompt": True} if self.is_claude else {}
        file.write_text(json.dumps({"hooks": hooks, **more}))
        blanks = {
            "{uuid}": str(uuid.uuid4()),
            "{model}": dice.choice(["sonnet", "opus"]),
            "{url}/plugin.zip": f"{self.model.url}/plugin.zip",
        }
        given = dict.fromkeys(names + ["--dangerously-bypass-hook-trust"] * (not self.is_claude))
        self.words = [blanks.get(it, it) for name in given for it in self.flags.get(name, [name])]
        if not self.is_claude and dice.random() < 0.5:
            for name, value in MCP.items():
                self.words += ["-c", f"mcp_servers.one.{name}={json.dumps(value)}"]
        if {"-w", "--worktree"} & {*names}:
            git = "git init -q; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a"
            subprocess.run(git, shell=True, cwd=program.folder, env=program.env, check=True)
        argv = [*self.argv, *self.words, *(["--", first_prompt] if first_prompt else [])]
        print(self.events, names, first_prompt)
        # Claude Code lets root skip permissions only in a sandbox, which `.ci/agents` is.
        options = program.options(
            {"IS_SANDBOX": "1", "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"}, direct=True
        )
        agent = pp.Agent.ensure(program.tmux, "key", argv, True, **options)
        if (request := agent.status().request) and "Yes, add it" in request.choices:
            agent.reply(request, choice="Yes, add it", timeout=60)
        return agent

    def steps_for(self, command, folder):
        if self.is_claude:
            return [Shell(f"cd {folder}"), Shell(command)]
        call = {"cmd": command, "workdir": str(folder)}
        call |= {} if flags.UNASKED & {*self.names} else ESCALATED
        if REAL_MODEL in self.words:
            return [Call("exec", f"await tools.exec_command({json.dumps(call)})")]
        return [Call("exec_command", call)]

    def plan(self, prompt):
        """Return the model's steps, and each request that the hooks should leave for the caller."""
        steps, requests = [], []
        count = self.dice.randint(prompt.endswith(tuple(map(str, LATE_TURNS))), 2)
        is_unasked = bool(flags.UNASKED & {*self.names})
        for number in range(0 if flags.WITHOUT_CALLS & {*self.names} else count):
            fate = self.dice.choice(["plain", "plain", "forbidden", "rewritten", "vetoed"])
            name, folder = f"{prompt}-{number}-{fate}", self.dice.choice(self.folders)
            steps += self.steps_for(f"touch {name}", folder)
            event = "PermissionRequest" if fate == "vetoed" else "PreToolUse"
            if fate == "plain" or event not in self.events or (is_unasked and fate == "vetoed"):
                requests.append((f"touch {name}", str(folder)))
            elif fate == "rewritten":
                requests.append((f"touch {name}-anew", str(folder)))
        if is_unasked:
            self.allowed |= {f"{folder}/{it.removeprefix('touch ')}" for it, folder in requests}
            requests = []
        return [*steps, Say(answer_to(prompt))], requests

    def turn(self, agent, number):
        # With `--restricted`, Claude Code ignores the user's settings.
        has_hook = "UserPromptSubmit" in self.events and "--restricted" not in self.names
        if has_hook and self.dice.random() < 0.15:
            with pytest.raises(pp.Refused, match="Not this prompt"):
                agent.ask(f"blocked-{number}", timeout=60)
        steps, wanted = self.plan(prompt := f"task-{number}")
        self.model.plans[prompt], before, asked = steps, self.model.responses, []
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
        count = self.model.responses - before
        assert (turn.usage.input_tokens, turn.usage.output_tokens) == (10 * count, 3 * count)
        assert {*map(str, self.program.folder.rglob("task-*"))} == self.allowed
        assert (self.model.prompts[prompt], agent.status().direct) == (1, True)

    def fired(self):
        return set(rig.read(self.log).decode().split())

    def tour(self, agent):
        """Do each of the rarer things that fire a hook, and check how each turn ends."""

        def ask(text, *steps, status="done"):
            self.model.plans[text] = list(steps)
            turn = agent.ask(text, timeout=60)
            while request := turn.request:
                turn = agent.reply(request, request.kind == "permission", 60)
            assert (text, turn.status, agent.status().direct) == (text, status, True)

        def type(text, event):
            rig.until(lambda: agent.status().state == "idle")
            self.program.tmux.wait_idle(agent.pin, 0.5)
            self.program.tmux.send(agent.pin, text, enter=True, enter_delay=0.5)

            def has_fired():
                request = agent.status().request
                for choice in (
                    [it for it in request.choices if re.match("Yes|Exit", it)][:1]
                    if request
                    else []
                ):
                    agent.reply(request, choice=choice, timeout=60)
                return event in self.fired()

            rig.until(has_fired)

        ask("delegate", *DELEGATIONS[self.program.name]("task"), Say("late"))
        ask("fail", Fail("boom"), status="failed")
        self.model.plans["hold"] = [Hold()]
        agent.begin("hold")
        rig.until(lambda: "hold" in self.model.heard)
        assert agent.interrupt().status == "interrupted"
        ask("run", Shell("touch toured"))
        agent.compact(60)
        if self.is_claude:
            task = {"subject": "a", "description": "b"}
            ask("false", Shell("cd sub"), Shell("ls missing"), Shell("cd .."))
            ask("form", Call("mcp__one__shell", {}), status="interrupted")
            ask(
                "tasks",
                Call("TaskCreate", task),
                Call("TaskUpdate", {"taskId": "1", "status": "completed"}),
            )
            (self.program.folder / "watched").write_text("a")
            (self.program.folder / ".claude").mkdir(exist_ok=True)
            (self.program.folder / ".claude/settings.json").write_text('{"env": {"A": "1"}}')
            self.model.plans["notify"] = [Shell("touch notified")]
            request = agent.ask("notify", timeout=60).request
            rig.until(lambda: "Notification" in self.fired(), 60)
            assert agent.reply(request, timeout=60).status == "done"
            type("/own", "UserPromptExpansion")
            type("/model sonnet", "PostModelSwitch")
            type(f"/add-dir {self.program.home}", "DirectoryAdded")
            leave = Call("ExitWorktree", {"action": "remove", "discard_changes": True})
            ask("move", Call("EnterWorktree", {"name": "tour"}), leave)
        ask("after the tour")
        if self.is_claude:
            mate = {"description": "d", "prompt": "task", "name": "mate"}
            ask("team", Call("Agent", mate))
            rig.until(lambda: "TeammateIdle" in self.fired(), 60)
        type("/exit", "SessionEnd")


def test_exactly_the_allowed_calls_run_where_their_requests_said(program):
    setups, sessions = Setups(program), []
    each = max(4, TURNS // 50)
    starts = range(0, TURNS, each)
    for first, names in zip(starts, setups.deal(len(starts)), strict=True):
        has_prompt = setups.dice.random() < 0.5 or "--image" in names
        first_prompt = f"first-{first}" if has_prompt else None
        with setups.start(names, first_prompt) as agent, shown(agent, program):
            if first_prompt:
                assert agent.wait(timeout=60).answer == answer_to(first_prompt)
            for number in range(first, min(first + each, TURNS)):
                setups.turn(agent, number)
            sessions.append(agent.status().session_id)
    forks = IS_WHOLE and setups.is_claude
    assert (len(set(sessions)), bool(setups.allowed)) == (1 + forks, True)
    assert [it for it in program.model.heard if "blocked" in it] == []


@pytest.mark.skipif(not IS_WHOLE, reason="a part of the long form")
def test_a_hook_of_each_event_runs_and_the_turns_end_as_they_should(program):
    setups, events = Setups(program), EVENTS[program.name]
    names = ["--mcp-config", "--teammate-mode=in-process"] if setups.is_claude else []
    program.env["CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"] = "1"
    with setups.start(names, None, events) as agent, shown(agent, program):
        setups.tour(agent)
    assert set(events) - setups.fired() == set(events) & UNFIRED.keys()
