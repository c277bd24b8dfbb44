"""The real Codex as people set it up. The disk, the mock and Codex in one process are judges."""

import json
import re
import subprocess
import sys

import pytest

import paneproof as pp
import rig
from paneproof._agents.codex import approvals, options
from real_agents.model import Call, Gate, Hold, Say, Shell, answer_to
from real_agents.programs import shown

SOON = 30
REAL_MODEL = "gpt-6-sol"
ESCALATED = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
EVENTS = """
    PreModelRequest PostModelRequest PreToolUse PermissionRequest PostToolUse PreCompact PostCompact
    SessionStart SessionEnd UserPromptSubmit SubagentStart SubagentStop Stop Interrupt"""
"""The hook events. Each runs within the app-server, before that reports a request or a result."""
SERVER = """
import json, sys
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
fields = {"colour": {"type": "string", "enum": ["Red", "Blue"]}, "count": {"type": "integer"}}
for message in map(json.loads, sys.stdin):
    method, id = message.get("method"), message.get("id")
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "own", "version": "1"}}
        send(id=id, result={"protocolVersion": message["params"]["protocolVersion"], **about})
    elif method == "tools/list":
        send(id=id, result={"tools": [{"name": "shell", "inputSchema": {"type": "object"}}]})
    elif method == "tools/call":
        call, form = id, {"type": "object", "properties": fields}
        params = {"message": "Say", "requestedSchema": form}
        send(id="form", method="elicitation/create", params=params)
    elif id == "form":
        open(sys.argv[1], "w").write(json.dumps(message["result"]))
        send(id=call, result={"content": []})
    elif id is not None:
        send(id=id, error={"code": -32601, "message": "unknown"})
"""


@pytest.fixture(params=["channel", "screen"])
def either(request, codex):
    codex.direct = request.param == "channel"
    return codex


def add_hooks(codex, **scripts):
    hooks = {
        name: [{"hooks": [{"type": "command", "command": it}]}] for name, it in scripts.items()
    }
    (codex.home / "hooks.json").write_text(json.dumps({"hooks": hooks}))
    codex.argv.append("--dangerously-bypass-hook-trust")


def saying(event, **facts):
    return f"echo '{json.dumps({'hookSpecificOutput': {'hookEventName': event, **facts}})}'"


def patch_of(path):
    return f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch"


def output(codex, *words):
    done = subprocess.run([*codex.argv, *words], env=codex.env, capture_output=True, check=True)
    return done.stdout.decode()


def test_each_flag_command_and_request_is_handled_or_refused_by_name(codex):
    helps = [output(codex, *it, "--help") for it in ([], ["resume"], ["fork"])]
    flags = {it for text in helps for it in re.findall(r"(?m)^ {2,6}(?:-\w, )?(--[\w-]+)", text)}
    assert len(flags) > 20
    assert flags <= {*options.WITH_CHANNEL, *options.WITHOUT_CHANNEL}
    commands = set(re.findall(r"(?m)^  ([a-z][\w-]+)  ", helps[0]))
    assert {it for it in commands if options.has_interface(["codex", it])} == {"resume", "fork"}
    for text in helps:
        for short, long, value in re.findall(r"(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)( <)?", text):
            for flag in filter(None, (short, long)):
                assert options.has_prompt(["codex", flag, "x"]) == (not value or long == "--image")

    output(codex, "app-server", "generate-json-schema", "--experimental", "-o", codex.folder)
    schema = json.loads((codex.folder / "ServerRequest.json").read_text())
    methods = {it["properties"]["method"]["enum"][0] for it in schema["oneOf"]}
    assert methods == {*approvals.METHODS, *approvals.FOR_INTERFACE}
    kinds = schema["definitions"]["CommandExecutionApprovalKind"]["oneOf"]
    assert {kind for it in kinds for kind in it["enum"]} == set(approvals.TOOLS)
    notices = json.loads((codex.folder / "ServerNotification.json").read_text())
    events = notices["definitions"]["HookEventName"]["enum"]
    assert {it[0].upper() + it[1:] for it in events} == set(EVENTS.split())


def meaning(request):
    """What the model was last told of its rights, its folders and its tools."""
    text = json.dumps(request["input"])
    rights = re.findall(r"<permissions instructions>.*?</permissions instructions>", text)
    folders = re.findall(r"<filesystem>.*?</filesystem>", text)
    search = [it for it in request["tools"] if it["type"] == "web_search"]
    return request["model"], rights[-1], sorted(folders[-1].split("><")), search, "Hush" in text


FLAGS = [
    "--search -s workspace-write --add-dir ../more",
    "--profile own",
    "--yolo",
    "-a never -c sandbox_mode=read-only",
    "--approve-for-me -c sandbox_workspace_write.network_access=true",
]


@pytest.mark.parametrize("flags", FLAGS)
def test_flags_keep_the_channel_and_their_meaning_also_on_a_resume(codex, flags):
    for name in "more", "usual":
        (codex.folder.parent / name).mkdir()
    settings = codex.home / "config.toml"
    roots = f'sandbox_workspace_write.writable_roots = ["{codex.folder.parent}/usual"]\n'
    settings.write_text(roots + settings.read_text())
    profile = 'model = "other"\nsandbox_mode = "read-only"\napproval_policy = "never"\n'
    profile += 'tui.alternate_screen = "never"\n'
    (codex.home / "own.config.toml").write_text(profile + 'developer_instructions = "Hush"')

    def run(words, resume=None):
        codex.argv[1:] = [*words.split(), "--", prompt := f"-{len(codex.model.heard)}"]
        with codex.start(resume) as agent, shown(agent, codex):
            turn = agent.wait(timeout=SOON)
            assert (turn.answer, turn.usage.input_tokens) == (answer_to(prompt), 10)
            assert agent.status().direct == codex.direct
            screen = codex.tmux.command(agent.pin, "display-message", "-p", "#{alternate_on}")
            return agent.status().session_id, (screen, *meaning(codex.model.last_request))

    session, _ = run("")
    _, resumed = run(flags, session)
    is_moved = "--add-dir" in flags or "--profile" in flags
    fresh = run(flags)[1] if is_moved else None
    codex.direct = False
    _, alone = run(flags)
    assert resumed[:5] == alone[:5]
    assert fresh in (None, alone)


def test_with_no_channel_a_reviewer_is_not_taken_for_the_conversation(codex):
    codex.argv, codex.direct = [*codex.argv, "--approve-for-me"], False
    codex.model.plans["work"] = [gate := Gate(Say("Late."))]
    with shown(agent := codex.start(), codex):
        codex.tmux.wait_idle(agent.pin, 1)
        session = agent.status().session_id
        with pytest.raises(pp.WaitTimeout, match="still running"):
            agent.ask("work", "a", 3)
        gate.is_open.set()
        assert agent.wait("a", SOON).answer == "Late."
        assert agent.status().session_id == session
        assert any(codex.home.rglob(f"rollout-*{session}.jsonl"))


def test_a_first_prompt_is_a_turn_of_its_own(either):
    either.argv.append("first")
    either.model.plans["first"] = [gate := Gate(Say("One."))]
    with shown(agent := either.start(), either):
        assert agent.status().state == "working"
        gate.is_open.set()
        assert agent.ask("second", timeout=SOON).answer == answer_to("second")
    assert either.model.heard == ["first", "second"]


@pytest.mark.parametrize("flags", ["--no-such-flag", "-s nonsense"])
def test_a_bad_flag_fails_with_the_words_of_codex(codex, flags):
    codex.argv, codex.direct = [*codex.argv, *flags.split()], None
    with pytest.raises(pp.CommandFailed, match=f"error: .*{flags.split()[-1]}"):
        codex.start()


def test_what_can_have_no_channel_is_refused_by_name(codex):
    codex.argv.append("--worktree")
    with pytest.raises(pp.Refused, match="--worktree"):
        codex.start()


def test_a_request_says_where_its_command_runs(either):
    (sub := either.folder / "sub").mkdir()
    calls = [{"cmd": "touch made", "workdir": "sub"}, {"cmd": "touch made"}]
    either.model.plans["work"] = [Call("exec_command", it | ESCALATED) for it in calls]
    with shown(agent := either.start(), either):
        first = agent.ask("work", timeout=SOON).request
        second = agent.reply(first, timeout=SOON).request
        assert (first.cwd, second.cwd) == (str(sub), str(either.folder))
        agent.reply(second, allow=False, timeout=SOON)
    assert [*either.folder.rglob("made")] == [sub / "made"]


def test_a_request_for_rights_has_their_folder(codex):
    codex.argv += ["--enable", "request_permissions_tool", "--enable", "exec_permission_approvals"]
    codex.argv += ["-s", "read-only"]
    rights = {"file_system": {"write": [str(codex.home)], "read": ["/usr"]}}
    more = {"sandbox_permissions": "with_additional_permissions", "additional_permissions": rights}
    codex.model.plans["work"] = [
        Call("exec_command", {"cmd": "true", **more}),
        Call("request_permissions", {"permissions": rights}),
    ]
    with shown(agent := codex.start(), codex):
        first = agent.ask("work", timeout=SOON).request
        second = agent.reply(first, timeout=SOON).request
    assert (first.command, first.paths) == ("true", (str(codex.home),))
    assert (second.command, second.paths) == (None, (str(codex.home),))


def test_typing_into_a_terminal_is_no_command(codex):
    def typing(request):
        number = re.findall(r"session ID (\d+)", str(request))[-1]
        return Call("write_stdin", {"session_id": int(number), "chars": "touch made\n"})

    shell = Call("exec_command", {"cmd": "sh", "tty": True, "yield_time_ms": 250, **ESCALATED})
    codex.model.plans["work"] = [shell, typing]
    with shown(agent := codex.start(), codex):
        request = agent.reply(agent.ask("work", timeout=SOON).request, timeout=SOON).request
        assert (request.tool, request.command, request.cwd) == ("write_stdin", None, None)
        assert agent.reply(request, timeout=SOON).status == "done"
    rig.until((codex.folder / "made").exists)


def test_a_prompt_that_a_hook_blocks_is_refused_and_the_next_works(either):
    script = "if grep -q secret; then sleep 0.3; echo No secrets >&2; exit 2; fi"
    add_hooks(either, UserPromptSubmit=script)
    with shown(agent := either.start(), either):
        with pytest.raises(pp.Refused, match="No secrets"):
            agent.ask("a secret", id="a", timeout=SOON)
        assert agent.ask("hi", id="a", timeout=SOON).answer == answer_to("hi")
    assert either.model.heard == ["hi"]


def test_a_request_is_for_what_slow_hooks_have_left_of_a_call(either):
    def rewriting(command):
        return saying("PreToolUse", permissionDecision="allow", updatedInput={"command": command})

    denial = saying("PermissionRequest", decision={"behavior": "deny", "message": "No."})
    add_hooks(
        either,
        PreToolUse=f"if grep -q old; then {rewriting('touch new')}; fi",
        PermissionRequest=f"sleep 0.3; if grep -q denied; then {denial}; fi",
    )
    either.model.plans["work"] = [Shell("touch denied"), Shell("touch old")]
    with shown(agent := either.start(), either):
        request = agent.ask("work", timeout=SOON).request
        if either.direct:
            assert request.command == "touch new"
            assert agent.reply(request, timeout=SOON).status == "done"
        else:
            assert request.tool is None
    assert [it.name for it in either.folder.iterdir()] == ["new"] * either.direct


def test_a_patch_on_the_screen_is_exact_or_has_no_tool(codex):
    moved = {"command": patch_of("elsewhere")}
    rewrite = saying("PreToolUse", permissionDecision="allow", updatedInput=moved)
    add_hooks(codex, PreToolUse=f"if grep -q moved; then printf '%s' {rewrite[5:]}; fi")
    codex.argv, codex.direct = [*codex.argv, "-s", "read-only", "-m", REAL_MODEL], False
    codex.model.plans["work"] = [Call("apply_patch", patch_of(it)) for it in ("kept", "moved")]
    with shown(agent := codex.start(), codex):
        first = agent.ask("work", timeout=SOON).request
        assert first.paths == (str(codex.folder / "kept"),)
        assert agent.reply(first, timeout=SOON).request.tool is None
    assert [it.name for it in codex.folder.iterdir()] == ["kept"]


def test_a_real_model_runs_its_commands_from_a_script(either):
    (sub := either.folder / "sub").mkdir()
    either.argv += ["-m", REAL_MODEL]
    call = json.dumps({"cmd": "touch made", "workdir": str(sub), **ESCALATED})
    either.model.plans["work"] = [Call("exec", f"await tools.exec_command({call})")]
    with shown(agent := either.start(), either):
        request = agent.ask("work", timeout=SOON).request
        if either.direct:
            assert (request.command, request.cwd) == ("touch made", str(sub))
        else:
            assert request.tool is None
        agent.reply(request, allow=either.direct, timeout=SOON)
    assert (sub / "made").exists() == either.direct


def test_a_question_that_the_model_does_not_wait_for_can_be_answered_or_declined(either):
    either.argv += ["-m", REAL_MODEL]
    asking = {"questions": [{"title": "Which?", "options": ["Red", "Blue"]}]}
    steps = [Call("request_user_input_async", asking), Say("I wait.")]
    either.model.plans |= {"work": [*steps, Say("Blue it is.")], "other": steps}
    with shown(agent := either.start(), either):
        turn = agent.ask("work", timeout=SOON)
        assert (turn.request.kind, turn.request.choices) == ("question", ("Red", "Blue"))
        either.tmux.wait_for(agent.pin, "I wait.")
        end = agent.reply(turn.request, choice="Blue", timeout=SOON)
        assert (end.id, end.answer) == (turn.id, "Blue it is.")
        assert '"answer":"Blue"' in str(either.model.last_request["input"][-1])
        assert either.from_outside(agent, "agent.wait(timeout=30)") == str(end)
        request = agent.ask("other", timeout=SOON).request
        assert agent.reply(request, False, SOON).status == "interrupted"
        assert either.from_outside(agent, "agent.status().state") == "idle"
        assert agent.ask("more", timeout=SOON).answer == answer_to("more")


def test_with_no_channel_a_plan_is_a_request(codex):
    codex.direct = False
    for name in "denied", "stopped", "allowed":
        codex.model.plans[name] = [Say(f"<proposed_plan>\nDo {name}.\n</proposed_plan>")]
    with shown(agent := codex.start(), codex):
        codex.tmux.wait_idle(agent.pin, 0.5)
        codex.tmux.press(agent.pin, "BTab")
        codex.tmux.wait_for(agent.pin, "Plan mode (")
        request = agent.ask("denied", timeout=SOON).request
        assert agent.reply(request, False, SOON).status == "interrupted"
        assert agent.ask("stopped", timeout=SOON).request
        assert agent.interrupt().status == "interrupted"
        turn = agent.ask("allowed", timeout=SOON)
        assert (turn.request.kind, turn.request.input) == ("permission", {"plan": "Do allowed.\n"})
        with pytest.raises(pp.Refused):
            agent.reply(request, timeout=SOON)
        end = agent.reply(turn.request, timeout=SOON)
    assert (end.id, end.answer) == (turn.id, answer_to("Implement the plan."))
    assert codex.model.heard == ["denied", "stopped", "allowed", "Implement the plan."]


def test_an_mcp_tool_has_no_command_and_its_form_can_be_filled_in(either):
    (script := either.home / "server.py").write_text(SERVER)
    with (either.home / "config.toml").open("a") as settings:
        words = json.dumps([str(script), str(filled := either.home / "filled")])
        settings.write(f'[mcp_servers.own]\ncommand = "{sys.executable}"\nargs = {words}\n')
        settings.write("required = true\n")
    either.model.plans["work"] = [Call("shell", {"command": "ls"}, "mcp__own")]
    with shown(agent := either.start(), either):
        request = agent.ask("work", timeout=SOON).request
        assert (request.kind, request.tool) == ("permission", "mcp__own__shell")
        assert request.command is None
        if not either.direct:
            assert agent.reply(request, timeout=SOON).request.kind == "question"
            return
        form = agent.reply(request, timeout=SOON).request
        assert [it.choices for it in form.questions] == [("Red", "Blue"), ()]
        with pytest.raises(pp.InvalidInput, match="count"):
            agent.reply(form, answers=[["Blue"], ["many"]], timeout=SOON)
        assert agent.reply(form, answers=[["Blue"], ["3"]], timeout=SOON).status == "done"
    assert json.loads(filled.read_text())["content"] == {"colour": "Blue", "count": 3}


def test_the_answer_outlasts_a_remark_a_compaction_and_a_prompt_that_is_too_long(either):
    either.model.plans["work"] = [Say("The answer.", "final_answer", then="A remark.")]
    with shown(agent := either.start(), either):
        turn = agent.ask("work", timeout=SOON)
        assert turn.answer == "The answer."
        for size in (1 << 20) + 1, 17 << 20:
            with pytest.raises(pp.InvalidInput, match="1048576"):
                agent.ask("x" * size, timeout=SOON)
        if either.direct:
            agent.compact(timeout=SOON)
        else:
            either.tmux.wait_for(agent.pin, "A remark.", quiet=0.5)
            either.tmux.submit(agent.pin, "/compact")
            either.tmux.wait_for(agent.pin, "compacted")
        assert either.from_outside(agent, "agent.wait(timeout=30)") == str(turn)
        assert agent.wait(timeout=SOON) == turn


def test_the_steps_towards_a_goal_are_one_turn(either):
    goal = Call("create_goal", {"objective": "Count"})
    end = Call("update_goal", {"status": "complete"})
    either.model.plans["work"] = [goal, Say("One."), Say("Two."), end, Say("All.")]
    either.model.plans["more"] = [goal, Say("One."), Hold()]
    with shown(agent := either.start(), either):
        turn = agent.ask("work", timeout=SOON)
        assert (turn.answer, turn.usage.input_tokens) == ("All.", 50)
        assert either.from_outside(agent, "agent.wait(timeout=30)") == str(turn)
        id = agent.begin("more")
        rig.until(lambda: not either.model.plans["more"], SOON)
        agent.interrupt(timeout=SOON)
        assert agent.wait(id, SOON).status == "interrupted"
        assert agent.ask("last", timeout=SOON).answer == answer_to("last")
