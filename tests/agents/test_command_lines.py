"""The agents' command lines: what is a prompt, and what paneproof adds or leaves out."""

import tomllib

import pytest

import paneproof as pp
from paneproof._agents.claude import options as claude
from paneproof._agents.codex import options as codex
from paneproof._agents.kind import NoChannel
from paneproof._agents.kinds import kinds


@pytest.mark.parametrize(
    ("given", "wanted", "prompt"),
    [
        ("claude --add-dir a b", "claude --add-dir a b --resume S OURS", None),
        ("env -- claude -- -p", "env -- claude --resume S OURS -- -p", "-p"),
        ("claude --system-prompt -- hi", "claude --system-prompt -- hi --resume S OURS", "hi"),
        ("claude --name --bare -w x", "claude --name --bare -w x --resume S OURS", None),
        ("claude --tools a -c hi", "claude --tools a --resume S hi OURS", "hi"),
        ("claude --model=mcp --new x", "claude --model=mcp --new x --resume S OURS", None),
        ("claude -rOLD hi", "claude --resume S hi OURS", "hi"),
    ],
)
def test_our_flags_change_the_meaning_of_no_other_word_of_claudes(given, wanted, prompt):
    command = claude.parse(given.split())
    assert (claude.with_flags(command, "S", "OURS"), command.prompt()) == (wanted.split(), prompt)
    assert (claude.has_interface(given.split()), claude.why_no_channel(command)) == (True, "")


@pytest.mark.parametrize(
    ("words", "error", "has_interface"),
    [
        ("--bare", NoChannel, True),
        ("-p hi", NoChannel, False),
        ("mcp list", NoChannel, False),
        ("--ax-screen-reader", pp.InvalidInput, False),
        ("--cloud", pp.InvalidInput, False),
    ],
)
def test_what_cannot_have_a_channel_is_refused_by_name(tmp_path, words, error, has_interface):
    argv, kind = ["claude", *words.split()], kinds()["claude"]
    with pytest.raises(error, match=argv[1]):
        kind.with_channel(argv, None, tmp_path)
    assert kind.has_interface(argv) == has_interface


@pytest.mark.parametrize(
    ("command", "resumed"),
    [
        ("codex hi -m x", "codex -m x --no-daemon resume S -- hi"),
        ("codex -i a b -- -hi", "codex -i a b --no-daemon resume S -- -hi"),
        ("codex resume --last hi", "codex --no-daemon resume S -- hi"),
        ("codex resume OLD --no-daemon", "codex --no-daemon resume S"),
        ("env A=/codex -C /codex codex", "env A=/codex -C /codex codex --no-daemon resume S"),
        ("sh script -- hi", "sh script --no-daemon resume S -- hi"),
    ],
)
def test_the_command_that_resumes_codex_keeps_its_other_words(command, resumed):
    assert codex.in_one_process(command.split(), "S") == resumed.split()


@pytest.mark.parametrize(
    ("agent", "command", "prompt", "rest"),
    [
        (claude, "claude hi --name hi", "hi", "claude --name hi"),
        (claude, "claude --tools a b -- hi", "hi", "claude --tools a b --"),
        (codex, "codex -mx hi -i a.png b.png", "hi", "codex -mx"),
        (codex, "codex -i a.png", "", "codex"),
        (codex, "codex resume OLD", None, "codex resume OLD"),
        (codex, "sh script hi", "hi", "sh script"),
    ],
)
def test_a_prompt_is_left_out_with_its_images_and_nothing_else(agent, command, prompt, rest):
    line = agent.parse(command.split())
    assert (line.prompt(), line.without_prompt().words()) == (prompt, rest.split())


def test_a_resumed_codex_keeps_its_interfaces_settings_from_a_profile(tmp_path):
    own = {"tui": {"status_line": ["a", "b"], "keymap": {"a.b": 'c"d'}, "animations": False}}
    (tmp_path / "own.config.toml").write_text("""
        sandbox_mode = "read-only"
        mcp_servers.one.env.TOKEN = "secret"
        tui = {status_line = ["a", "b"], keymap = {"a.b" = 'c"d'}, animations = false}""")
    argv = "codex", "-c", "tui.animations=true", "-p", "own"
    (_, first, *rest), _ = codex.for_interface(argv, "S", "SOCKET", tmp_path)
    assert tomllib.loads(first.removeprefix("--config=")) == own
    assert " ".join(rest) == "-c tui.animations=true --cd . --remote SOCKET resume S"
