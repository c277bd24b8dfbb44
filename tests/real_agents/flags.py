"""A way to give each flag that keeps a channel, for the generated set-ups.

The flags come from the product's own tables. One that takes a value needs an entry here.
"""

import json
import shlex

from paneproof._agents import command_line
from paneproof._agents.claude import options as claude
from paneproof._agents.codex import options as codex
from real_agents.test_claude_setups import MCP
from real_agents.test_codex_setups import REAL_MODEL

AGENTS = json.dumps({"own": {"description": "Own", "prompt": "Hush"}})
VALUES = {
    "claude": {
        **dict.fromkeys(["--allowedTools", "--allowed-tools"], "Read"),
        **dict.fromkeys(["--disallowedTools", "--disallowed-tools"], "WebFetch"),
        **dict.fromkeys(["--append-system-prompt", "--system-prompt"], "Hush"),
        **dict.fromkeys(["-n", "--name", "--remote-control-session-name-prefix"], "mine"),
        **dict.fromkeys(["-r", "--resume", "--teleport", "--session-id"], "{uuid}"),
        **dict.fromkeys(["-d", "--debug"], "api"),
        **dict.fromkeys(["-w", "--worktree"], "own"),
        **dict.fromkeys(["--input-format", "--output-format"], "text"),
        "--add-dir": "../home",
        "--agent": f"own --agents {shlex.quote(AGENTS)}",
        "--agents": shlex.quote(AGENTS),
        "--autocompact": "auto",
        "--betas": "made-up",
        "--debug-file": "../home/debug",
        "--effort": "low",
        "--fallback-model": "sonnet",
        "--from-pr": "1",
        "--json-schema": "{}",
        "--max-budget-usd": "100",
        "--mcp-config": shlex.quote(json.dumps({"mcpServers": {"one": MCP}})),
        "--model": "{model}",
        "--permission-mode": "manual",
        "--permission-prompts": "host",
        "--plugin-dir": "../home/plugin",
        "--plugin-url": "{url}/plugin.zip",
        "--prompt-suggestions": "false",
        "--remote-control": "mine",
        "--setting-sources": "user,project",
        "--settings": "{}",
        "--system-prompt-snapshot": "off",
        "--tools": "default",
    },
    "codex": {
        "--add-dir": "../home",
        "--ask-for-approval": "on-request",
        "--cd": ".",
        "--config": "model_reasoning_effort=low",
        "--disable": "memories",
        "--enable": "hooks",
        "--image": "../home/a.png",
        "--model": REAL_MODEL,
        "--profile": "own",
        "--sandbox": "workspace-write",
    },
}
EXCUSED = {
    "--file": "downloads from the Files API, which needs an account",
    **dict.fromkeys(
        [
            *("--no-session-persistence", "--forward-subagent-text"),
            *("--include-partial-messages", "--replay-user-messages"),
        ],
        "Claude Code exits unless it also has --print, which has no channel",
    ),
}
"""The flags that cannot run against a mock, each with the reason."""
FOR_RESUMES = {
    *("-c", "--continue", "-r", "--resume", "--from-pr", "--teleport", "--session-id"),
    *("--last", "--all", "--include-non-interactive"),
}
"""These choose a conversation, so they are given only where a resume replaces them."""
UNASKED = {"--dangerously-skip-permissions", "--dangerously-bypass-approvals-and-sandbox"}
"""With these, a call runs without a request."""
WITHOUT_CALLS = {"--approve-for-me", "--restricted", "-w", "--worktree"}
"""With these, the generated calls would go to a reviewing model, be absent, or be out of bounds."""
ALONE = "--fork-session", "--image", *sorted(UNASKED), *sorted(WITHOUT_CALLS)
"""These change what the turns do, so each gets a set-up of its own. Some last across a resume."""


def flags_of(agent):
    """Return the words for each flag of an agent that keeps the channel."""
    if agent == "claude":
        syntax, lines = (
            claude.SYNTAX,
            {it: claude.parse([agent, it]) for it in claude.SYNTAX.arities},
        )
        names = {
            name
            for name, line in lines.items()
            if not (claude.why_no_channel(line) or claude.why_unfollowed(line))
        }
    else:
        syntax, names = codex.SYNTAX, codex.WITH_CHANNEL
    flags = {}
    for name in sorted(names - EXCUSED.keys()):
        is_switch = syntax.arities.get(name, command_line.SWITCH) == command_line.SWITCH
        flags[name] = [name, *([] if is_switch else shlex.split(VALUES[agent][name]))]
    return flags
