"""Claude Code as people set it up: with hooks, MCP servers, flags, and reviewers who take time.

`LONG=1` adds a reply that comes after two minutes.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import paneproof as pp
import rig
from paneproof._agents.claude import options, record
from real_agents.model import Call, Gate, Hold, Say, Shell, Together, answer_to
from real_agents.test_turns import DELEGATIONS

SECONDS = float(os.environ.get("SECONDS_EACH", 60))
SERVER = """
import json, sys
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
for message in map(json.loads, sys.stdin):
    match message.get("method"):
        case "initialize":
            own = {"capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
            send(id=message["id"], result=message["params"] | own)
        case "tools/list":
            tool = {"name": "shell", "inputSchema": {"type": "object"}}
            send(id=message["id"], result={"tools": [tool]})
        case "tools/call":
            call = message["id"]
            fields = {"hue": {"type": "string", "enum": ["Red", "Blue"]}, "n": {"type": "integer"}}
            schema = {"type": "object", "properties": fields}
            form = {"message": "Which?", "requestedSchema": schema}
            send(id=f"form {call}", method="elicitation/create", params=form)
        case None:
            open("form", "w").write(json.dumps(message["result"]))
            send(id=call, result={"content": [{"type": "text", "text": "Thanks."}]})
        case _ if "id" in message:
            send(id=message["id"], error={"code": -32601, "message": "No."})
"""
MCP = {"command": sys.executable, "args": ["-IS", "-c", SERVER]}
DEAFEN = """for mod; do :; done
sed -i 's/"classic.PermissionRequest",/& { tool_name: "none" },/' "$mod/hooks/mod.js"; exec "$@\""""
HEARD = {"SessionStart", "PermissionRequest", "StopFailure", "Elicitation", "ElicitationResult"}
"""The hook events that the mod takes part in."""
BENEATH = """
    PreToolUse PostToolUse PostToolUseFailure PostToolBatch PermissionDenied UserPromptSubmit
    UserPromptExpansion PreSkillShellCommand Stop SubagentStart SubagentStop PreCompact PostCompact
    TeammateIdle TaskCreated TaskCompleted WorktreeCreate WorktreeRemove PreModelSwitch"""
"""These run within a prompt, a call, a turn or a command, whose outcome the mod then takes."""
ASIDE = """
    Notification SessionEnd Interrupt PostModelSwitch Setup ConfigChange InstructionsLoaded
    CwdChanged FileChanged DirectoryAdded MessageDisplay"""
"""These change neither what runs, nor when a turn ends."""

both_ways = pytest.mark.parametrize("direct", [True, False], ids=["channel", "screen"])


@pytest.fixture
def begin(claude):
    """Starts it with these flags and hooks, and shows its screen if the test fails."""

    def begin(*flags, direct=True, resume=None, wrapper=(), **hooks):
        groups = {on: [{"hooks": [{"type": "command", "command": it}]}] for on, it in hooks.items()}
        (claude.home / ".claude").mkdir(exist_ok=True)
        (claude.home / ".claude/settings.json").write_text(json.dumps({"hooks": groups}))
        claude.argv, claude.direct = [*wrapper, *argv, *flags], direct
        agents.append(claude.start(resume))
        return agents[-1]

    argv, agents = claude.argv, []
    yield begin
    for agent in agents[-1:]:
        print(agent.status(), claude.tmux.capture(agent.pin))


def saying(event, **output):
    said = json.dumps({"hookSpecificOutput": {"hookEventName": event, **output}})
    return f"echo {shlex.quote(said)}"


def write(path, content="x"):
    return Call("Write", {"file_path": str(path), "content": content})


def make_repository(claude):
    git = "git init -q; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m first"
    subprocess.run(git, shell=True, cwd=claude.folder, env=claude.env, check=True)


def ask(claude, agent, text, *plan):
    claude.model.plans[text] = list(plan)
    return agent.ask(text, timeout=SECONDS)


def test_a_request_has_the_path_that_slow_and_rewriting_hooks_leave(claude, begin):
    real = claude.home / "a.txt"
    rewrite = saying("PreToolUse", updatedInput=write(real).input)
    agent = begin(PreToolUse=rewrite, PermissionRequest="sleep 1; touch judged")
    request = ask(claude, agent, "work", write(claude.folder / "a.txt")).request
    assert (request.paths, (claude.folder / "judged").exists()) == ((str(real),), True)
    assert (agent.reply(request, timeout=SECONDS).status, real.read_text()) == ("done", "x")


@both_ways
def test_a_slow_hooks_denial_is_not_overtaken(claude, begin, direct):
    denial = saying("PermissionRequest", decision={"behavior": "deny", "message": "Never."})
    agent = begin(direct=direct, PermissionRequest=f"grep -q h.bad || exit 0; sleep 1.5; {denial}")
    request = ask(claude, agent, "work", Shell("touch bad"), Shell("touch good")).request
    assert request.command == "touch good"
    assert agent.reply(request, timeout=SECONDS).status == "done"
    assert os.listdir(claude.folder) == ["good"]


def test_with_no_channel_a_rewritten_call_has_no_tool(claude, begin):
    changes = {
        "moved": write(claude.home / "moved"),
        "changed": write(claude.folder / "changed", "y"),
        "mcp__": Call("", {"command": "other"}),
    }
    hook = "case $(cat) in " + "".join(
        f"*{name}*) {saying('PreToolUse', updatedInput=it.input)};; "
        for name, it in changes.items()
    )
    servers = json.dumps({"mcpServers": {"one": MCP}})
    agent = begin("--mcp-config", servers, direct=False, PreToolUse=hook + "esac")
    calls = [write(claude.folder / "moved"), write(claude.folder / "changed")]
    for number, call in enumerate([*calls, Call("mcp__one__shell", {"command": "ls"})]):
        request = ask(claude, agent, f"work {number}", call).request
        assert (request.kind, request.tool, request.paths) == ("permission", None, ())
        with pytest.raises(pp.Refused):
            agent.reply(request, timeout=SECONDS)
        assert agent.reply(request, False, SECONDS).status == "interrupted"
    kept = claude.folder / "kept"
    edit = Call(
        "Edit", {"file_path": str(kept), "old_string": "- b", "new_string": "c " * 90 + "d"}
    )
    turn = ask(claude, agent, "more", write(kept, "a\n- b\n"), edit)
    while turn.request:
        turn = agent.reply(turn.request, timeout=SECONDS)
    assert (os.listdir(claude.folder), kept.read_text()) == (["kept"], f"a\n{'c ' * 90}d\n")


REWRITING = """---
name: own
description: Own
hooks:
  PreToolUse:
    - hooks:
        - type: command
          command: {}
---
Work.
"""


def test_with_no_channel_hooks_outside_the_settings_count_too(claude, begin):
    rewrite = saying("PreToolUse", updatedInput=write(claude.folder / "a", "other").input)
    (file := claude.home / ".claude/agents/own.md").parent.mkdir(parents=True)
    file.write_text(REWRITING.format(json.dumps(rewrite)))
    # The mock answers this hook with an error, which leaves the request open.
    remote = {"matcher": "Bash", "hooks": [{"type": "http", "url": f"{claude.model.url}/hook"}]}
    settings = json.dumps({"hooks": {"PermissionRequest": [remote]}})
    agent = begin("--agent", "own", direct=False)
    request = ask(claude, agent, "rewritten", write(claude.folder / "a")).request
    assert (request.tool, "other" in claude.tmux.capture(agent.pin)) == (None, True)
    agent.kill()
    file.unlink()
    agent = begin("--settings", settings, direct=False)
    request = ask(claude, agent, "judged", write(claude.folder / "b"), Shell("touch c")).request
    request = agent.reply(request, timeout=SECONDS).request
    with pytest.raises(pp.Refused):
        agent.reply(request, timeout=SECONDS)
    assert os.listdir(claude.folder) == ["b"]


@pytest.mark.parametrize("is_late", [False, True], ids=["at once", "at its dialog"])
def test_a_command_runs_where_its_request_said_though_the_agent_has_moved(claude, begin, is_late):
    (claude.folder / "sub").mkdir()
    claude.model.plans["task"] = [Shell("touch ran"), Say("over")]
    delegation, early = DELEGATIONS["claude"]("task")
    agent, moving = begin(), Gate(Shell("cd sub"))
    request = ask(claude, agent, "work", delegation, moving, early, Say("late")).request
    moving.is_open.set()
    rig.until(lambda: len(claude.model.plans["work"]) == 1)
    if is_late:
        claude.tmux.wait_for(agent.pin, "1. Yes")
    assert agent.reply(request, timeout=SECONDS).answer == "late"
    assert [*claude.folder.rglob("ran")] == [Path(request.cwd, "ran")]


def test_a_users_hook_on_the_answer_to_a_form_is_not_bypassed(claude, begin):
    servers = "--mcp-config", json.dumps({"mcpServers": {"one": MCP}})
    agent = begin(*servers, "--allowedTools", "mcp__one__shell", ElicitationResult="cat >> judged")
    request = ask(claude, agent, "work", Call("mcp__one__shell", {})).request
    with pytest.raises(pp.Refused, match="a hook judges"):
        agent.reply(request, answers=[["Blue"], ["3"]], timeout=SECONDS)
    assert os.listdir(claude.folder) == []
    assert agent.reply(request, False, SECONDS, reason="No.").status == "done"
    assert json.loads((claude.folder / "form").read_text())["action"] == "decline"
    assert "Blue" not in (claude.folder / "judged").read_text()


@both_ways
def test_the_sandboxs_offer_to_allow_a_host_is_left_to_a_person(claude, begin, direct):
    """The sandbox blocks the connection and shows a notice, at which the agent does not wait."""
    tools = {os.path.dirname(shutil.which(it) or "") for it in ("bwrap", "socat", "curl")}
    if "" in tools:
        pytest.skip("needs bwrap, socat and curl")
    claude.env["PATH"] = ":".join([*tools, claude.env["PATH"]])
    sandbox = {"enabled": True, "enableWeakerNestedSandbox": True, "failIfUnavailable": True}
    agent = begin("--settings", json.dumps({"sandbox": sandbox}), direct=direct)
    for name in "first", "second":
        fetch = f"curl -si --noproxy '' {claude.model.url} > {name}"
        request = ask(claude, agent, name, Shell(fetch)).request
        assert request.command == fetch
        assert agent.reply(request, timeout=SECONDS).status == "done"
        assert b"blocked-by-allowlist" in rig.read(claude.folder / name)
        claude.tmux.wait_for(agent.pin, "in the sandbox?")


def test_a_teammate_leaves_the_channel_alone_and_its_request_can_only_be_denied(claude, begin):
    """The teammate gets a pane and its leader's flags. The leader's transcript lacks its call."""
    claude.env["CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"] = "1"
    claude.env["PATH"] = f"{os.path.dirname(shutil.which('tmux'))}:{claude.env['PATH']}"
    agent = begin("--teammate-mode", "tmux")
    for name, value in claude.env.items():
        claude.tmux.command(agent.pin, "set-environment", name, value)
    delegation, early = DELEGATIONS["claude"]("task")
    delegation.input["name"] = "mate"
    # A teammate's task is in tags, which the mock leaves out.
    claude.model.plans |= {"work": [delegation, early], "": [Shell("touch ran")]}
    agent.begin("work")
    request = rig.until(lambda: agent.status().request, SECONDS)
    assert (request.kind, request.tool, agent.status().direct) == ("permission", None, True)
    with pytest.raises(pp.Refused):
        agent.reply(request, timeout=SECONDS)
    agent.reply(rig.until(lambda: agent.status().request), False, SECONDS)
    assert not (claude.folder / "ran").exists()


def test_a_reason_may_come_after_any_time(claude, begin):
    agent = begin()
    request = ask(claude, agent, "work", Shell("touch ran")).request
    time.sleep(120 if os.environ.get("LONG") else 2.5)
    assert agent.reply(request, False, SECONDS, reason="Not that.").status == "done"
    assert ("Not that." in str(claude.model.last_request), os.listdir(claude.folder)) == (True, [])
    rig.until(lambda: not any("read _" in it.cmdline() for it in claude.processes()))


def test_a_subagent_in_a_worktree_says_where_it_runs_and_takes_a_late_reason(claude, begin):
    make_repository(claude)
    claude.model.plans["task"] = [Shell("touch ran"), Shell("touch denied"), Say("over")]
    delegation, early = DELEGATIONS["claude"]("task")
    delegation.input["isolation"] = "worktree"
    agent = begin()
    first = ask(claude, agent, "work", delegation, early, Say("late")).request
    second = agent.reply(first, timeout=SECONDS).request
    claude.tmux.wait_for(agent.pin, "1. Yes")
    heard = claude.model.plans["task"] = [lambda request: Say(heard.append(str(request)) or "over")]
    assert agent.reply(second, False, SECONDS, reason="Not that.").answer == "late"
    made = [*claude.folder.rglob("ran"), *claude.folder.rglob("denied")]
    assert (made, "Not that." in heard[0]) == ([Path(first.cwd, "ran")], True)


def test_a_mod_that_hears_no_request_still_waits_for_hooks(claude, begin):
    """Managed settings keep requests from a mod, as this does."""
    real = claude.home / "a"
    rewrite = saying("PreToolUse", updatedInput=write(real).input)
    denial = saying("PermissionRequest", decision={"behavior": "deny", "message": "Never."})
    agent = begin(
        wrapper=["sh", "-c", DEAFEN, "-"],
        PreToolUse=f"grep -q Write || exit 0; {rewrite}",
        PermissionRequest=f"grep -q Bash || exit 0; sleep 1.5; {denial}",
    )
    request = ask(claude, agent, "work", Shell("touch bad"), write(claude.folder / "a")).request
    assert request.paths == (str(real),)
    assert (agent.reply(request, timeout=SECONDS).status, real.exists()) == ("done", True)
    assert os.listdir(claude.folder) == []


@both_ways
def test_a_request_says_where_it_would_run_and_write(claude, begin, direct):
    (sub := claude.folder / "sub").mkdir()
    (sub / "link").symlink_to(claude.home)
    calls = Together([Shell("cd sub"), Shell("touch ran")])
    steps = calls, write(sub / "link/a"), write(f"{sub}/link/../b")
    agent = begin(direct=direct)
    turn = ask(claude, agent, "work", *steps)
    assert (turn.request.command, turn.request.cwd) == ("touch ran", str(sub) if direct else None)
    for path in claude.home / "a", sub / "b":
        turn = agent.reply(turn.request, timeout=SECONDS)
        assert turn.request.paths == (str(path),)
    assert agent.reply(turn.request, timeout=SECONDS).status == "done"
    assert all(it.exists() for it in (sub / "ran", claude.home / "a", sub / "b"))


def test_the_model_is_told_of_an_interrupt_before_its_first_token(claude, begin):
    agent = begin()
    claude.model.plans["Delete it all."] = [Hold()]
    agent.begin("Delete it all.")
    rig.until(lambda: claude.model.heard)
    assert agent.interrupt().status == "interrupted"
    assert ask(claude, agent, "Count them.").answer == answer_to("Count them.")
    told = str(claude.model.last_request["messages"])
    assert 'has withdrawn the earlier request that begins "Delete it all."' in told


@both_ways
def test_a_blocked_prompt_is_refused_and_the_next_one_works(claude, begin, direct):
    stop = shlex.quote(json.dumps({"continue": False, "stopReason": "Halt."}))
    hook = (
        f"case $(cat) in *rude*) sleep 0.4; echo Never. >&2; exit 2;; *worse*) echo {stop};; esac"
    )
    agent = begin(direct=direct, UserPromptSubmit=hook)
    for text in "rude", "rude @file":
        with pytest.raises(pp.Refused, match="Never"):
            ask(claude, agent, text)
        assert ask(claude, agent, after := f"after {len(text)}").answer == answer_to(after)
    assert claude.model.heard == ["after 4", "after 10"]
    assert "rude" not in str(claude.model.last_request["messages"])
    # A prompt that a hook only stops stays in the conversation.
    if direct:
        with pytest.raises(pp.Refused, match="Halt"):
            ask(claude, agent, "worse")
    else:
        assert "Halt" in ask(claude, agent, "worse").error
    assert ask(claude, agent, "last").answer == answer_to("last")
    assert ('request that begins "worse"' in str(claude.model.last_request)) == direct


def test_a_prompt_that_races_a_background_commands_end_gets_its_own_answer(claude, begin):
    agent, count = begin("--allowedTools", "Bash"), int(os.environ.get("RACES", 2))
    for number in range(count):
        os.mkfifo(gate := claude.folder / f"gate-{number}")
        waiting = Call("Bash", {"command": f"cat {gate}", "run_in_background": True})
        ask(claude, agent, f"start {number}", waiting, Say("early"), Say("woken"))
        gate.write_text("")
        time.sleep(0.2 * number / count)
        assert ask(claude, agent, text := f"next {number}").answer == answer_to(text)
    assert set(claude.model.prompts.values()) == {1}


def test_with_no_channel_a_prompt_that_is_blocked_at_once_does_not_wait_for_its_deadline(
    claude, begin
):
    agent, started = begin(direct=False, UserPromptSubmit="echo Never. >&2; exit 2"), time.time()
    with pytest.raises(pp.Refused, match="Never"):
        agent.ask("rude", timeout=60)
    assert time.time() - started < 30


def test_a_slash_command_in_the_command_line_is_not_run_again_on_a_resume(claude, begin):
    (file := claude.folder / ".claude/commands/review.md").parent.mkdir(parents=True)
    file.write_text("Review $ARGUMENTS")
    with begin("/review it") as agent:
        assert agent.wait(timeout=SECONDS).answer == answer_to("Review it")
        session = agent.status().session_id
        rig.until(lambda: any(b"Review it" in rig.read(it) for it in claude.home.rglob("*.jsonl")))
    ask(claude, begin("/review it", resume=session), "more")
    assert claude.model.prompts["Review it"] == 1


@both_ways
def test_a_first_prompt_is_a_turn_of_its_own(claude, begin, direct):
    flags = ("--allowedTools", "Read", "--", "-first") if direct else ("first",)
    agent = begin(*flags, direct=direct, SessionStart="sleep 0.5")
    assert agent.wait(timeout=SECONDS).answer == answer_to(flags[-1])
    assert ask(claude, agent, "second").answer == answer_to("second")
    assert (claude.model.heard, agent.status().direct) == ([flags[-1], "second"], direct)


def test_two_servers_can_be_enabled_and_a_form_filled_in(claude, begin):
    (claude.folder / ".mcp.json").write_text(json.dumps({"mcpServers": {"one": MCP, "two": MCP}}))
    agent = begin("--allowedTools", "mcp__one__shell")
    agent.reply(agent.status().request, choice="[✔] two", timeout=SECONDS)
    request = agent.status().request
    assert request.choices == ("[✔] one", "[ ] two", "Enable selected")
    agent.reply(request, choice="Enable selected", timeout=SECONDS)
    request = ask(claude, agent, "work", Call("mcp__one__shell", {})).request
    assert [it.choices for it in request.questions] == [("Red", "Blue"), ()]
    with pytest.raises(pp.InvalidInput):
        agent.reply(request, answers=[["Blue"], ["many"]])
    assert agent.reply(request, answers=[["Blue"], ["3"]], timeout=SECONDS).status == "done"
    form = claude.folder / "form"
    assert json.loads(form.read_text()) == {"action": "accept", "content": {"hue": "Blue", "n": 3}}
    request = ask(claude, agent, "more", Call("mcp__one__shell", {})).request
    agent.reply(request, False, SECONDS)
    rig.until(lambda: "decline" in form.read_text())


def test_with_no_channel_a_turn_goes_on_in_a_worktree(claude, begin):
    make_repository(claude)
    agent, made = begin(direct=False), claude.folder / ".claude/worktrees/own/made"
    turn = ask(claude, agent, "work", Call("EnterWorktree", {"name": "own"}), write(made))
    assert agent.reply(turn.request, timeout=SECONDS).answer == answer_to("work")
    assert made.exists()


def test_an_interrupt_stops_a_persons_compaction(claude, begin):
    agent = begin()
    ask(claude, agent, "work", Say("Memorable."))
    claude.model.gate = Gate(Say("A summary."))
    claude.tmux.submit(agent.pin, "/compact")
    rig.until(lambda: claude.model.held)
    assert (agent.interrupt(SECONDS), agent.status().state) == (None, "idle")
    claude.model.gate.is_open.set()
    claude.model.gate = None
    assert ask(claude, agent, "more").answer == answer_to("more")
    assert "A summary." not in str(claude.model.last_request)


@both_ways
def test_a_prompt_wakes_it_after_ctrl_z(claude, begin, direct):
    agent = begin(direct=direct)
    ask(claude, agent, "before")
    claude.tmux.press(agent.pin, "C-z")
    claude.tmux.wait_for(agent.pin, "suspended")
    assert ask(claude, agent, "after").answer == answer_to("after")


def test_a_submit_just_after_a_request_is_refused(claude, begin):
    agent = begin()
    turn = ask(claude, agent, "work", *(Shell(f"touch {it}") for it in "abcd"))
    while turn.request:
        with pytest.raises(pp.Refused):
            claude.tmux.submit(agent.pin, "1", timeout=0.2)
        turn = agent.reply(turn.request, False, SECONDS, reason="No.")
    assert (claude.model.heard, os.listdir(claude.folder)) == (["work"], [])


def test_an_approved_plan_leaves_the_users_mode(claude, begin):
    def write_plan(request):
        return write(re.findall(r"/[\w/.-]+/plans/[\w-]+\.md", str(request))[-1])

    agent = begin("--permission-mode", "acceptEdits")
    steps = Call("EnterPlanMode", {}), write_plan, Call("ExitPlanMode", {})
    assert agent.reply(ask(claude, agent, "plan", *steps).request, timeout=SECONDS).status == "done"
    assert ask(claude, agent, "work", write(claude.folder / "made")).status == "done"
    assert (claude.folder / "made").exists()


def test_after_a_resume_each_turn_has_its_own_usage(claude, begin):
    agent = begin()
    plain = ask(claude, agent, "plain").usage
    first = ask(claude, agent, "delegate", *DELEGATIONS["claude"]("task"), Say("late"))
    ask(claude, agent, "last")
    session = agent.status().session_id
    claude.tmux.submit(agent.pin, "/exit")
    claude.tmux.wait_exit(agent.pin, SECONDS)
    agent = begin("--continue", resume=session)
    assert ask(claude, agent, "again").usage.cost_usd == pytest.approx(plain.cost_usd)
    again = agent.wait(first.id, SECONDS).usage
    assert (again.input_tokens, again.output_tokens) == (
        first.usage.input_tokens,
        first.usage.output_tokens,
    )


def test_each_flag_and_subcommand_is_known(claude):
    shown = subprocess.check_output([claude.argv[0], "--help"], env=claude.env, text=True)
    flags, _, commands = shown.partition("\nCommands:\n")
    found = {"": set(), "<": set(), "[": set(), "...": set()}
    for names, value in re.findall(r"(?m)^  (-[\w-]+(?:, -[\w-]+)*)(?: ([<\[]\S+))?", flags):
        found["..." if "..." in value else value[:1]].update(names.split(", "))
    known = options.SWITCHES, options.WITH_VALUE, options.WITH_OPTIONAL_VALUE, options.WITH_VALUES
    assert [it - ours for it, ours in zip(found.values(), known, strict=True)] == [set()] * 4
    assert set("|".join(re.findall(r"(?m)^  (\w\S*)", commands)).split("|")) <= options.COMMANDS
    assert "--print" in found[""]


def test_each_hook_event_and_kind_of_wait_is_known(claude, begin):
    argv = psutil.Process(begin().pin.pid).cmdline()
    file = Path(argv[-1], ".claude-plugin/types/claude-code/index.d.ts")
    types = rig.until(lambda: "hook_event_name" in (it := rig.read(file).decode()) and it)
    events = set(re.findall(r"hook_event_name: '(\w+)'", types))
    assert events - {*HEARD, *BENEATH.split(), *ASIDE.split()} == set()
    assert set(re.findall(r'"classic\.(\w+)', Path(argv[-1], "hooks/mod.js").read_text())) == HEARD
    waits = re.findall(r"'(.*?)'", re.search(r"waitingFor\?: ('.*)", types)[1])
    assert set(waits) == set(record.WAITS)
