"""Ordinary mistakes. Each gets one message, which names the cause and what to do."""

import json
import os
import shlex
import subprocess

import pytest

import paneproof as pp
import rig

MISTAKES = [
    # The command line, its exit status, and the texts that its message must have.
    ("kil builder", 2, "no command 'kil'", "Did you mean 'kill'?"),
    ("list", 2, "no command 'list'", "Did you mean 'ls'?"),
    ("help", 2, "Did you mean '--help'?"),
    ("frobnicate", 2, "no command 'frobnicate'", "paneproof --help"),
    ("debt repaly", 2, "Did you mean 'replay'?", "paneproof debt --help"),
    ("--json ls", 2, "--json", "after the command"),
    ("ls --jsno", 2, "--jsno", "Did you mean", "--json"),
    ("ls builder", 2, "too many arguments: 'builder'", "Usage: paneproof ls"),
    ("ls -L", 2, "'-L' requires an argument"),
    ("-L a ls -L b", 2, "-L is given twice", "Give it once"),
    ("-S a ls -L b", 2, "-S and -L", "only one"),
    ("ls -L nowhere", 5, "No tmux server is running at", "nowhere", "paneproof spawn"),
    ("kill builder -S nowhere", 5, "No tmux server is running at", "-L NAME"),
    ("ls --via no-such-ssh", 5, "'no-such-ssh'", "works: no-such-ssh paneproof --version"),
    ('ls --via "it\'s"', 2, "--via", "quotation"),
    ("ls --field dir", 2, "'dir'", "NAME=VALUE"),
    ("ls --field x=#{", 2, "#{"),
    ("ls --owner ''", 2, "--owner is empty", "leave the option out"),
    ("kill", 2, "Missing argument 'PANE'", "Usage: paneproof kill [OPTIONS] PANE"),
    ("kill ''", 2, "PANE", "empty", "Give a key"),
    ("kill bulder", 5, "key 'bulder'", "Did you mean 'builder'?", "are 'builder', 'tester'"),
    ("kill zzz", 5, "No pane has the key 'zzz'. The keys are 'builder', 'tester'.", "paneproof ls"),
    ("kill 1", 5, "Did you mean '%1'?"),
    ("kill make", 5, "Did you mean 'work:make'?"),
    ("kill work:mkae", 5, "No pane has the name", "Did you mean 'work:make'?"),
    ("capture %x", 5, "not a pane id", "never succeed"),
    ("capture %9", 3, "%9", "paneproof ls"),
    ("pin %9", 3, "%9", "paneproof ls"),
    ("prove pp1:cut", 2, "pp1:cut", "cut short"),
    ("pin %0 --pid 1", 4, "%0", "pid 1"),
    ("pin %0 --pid 99999999999999999999", 2, "--pid", "no process can have"),
    ("pin %0 --pid one", 2, "--pid", "integer"),
    ("prove builder --pid 1", 2, "Leave out --pid"),
    ("teardown", 2, "Name the panes", "--owner"),
    ("teardown %0", 4, "bare id", "Give a key or a pin"),
    ("claim builder", 2, "OWNER or --release"),
    ("whoami", 1, "not running in a tmux pane", "paneproof pin"),
    ("spawn no-such-program", 1, "no-such-program", "PATH"),
    ("spawn 'sleep 600'", 1, "sleep 600", "each word as its own argument", "sh -c"),
    ("spawn --cwd /no/such/place", 1, "/no/such/place"),
    ("spawn --key k sleep 600", 2, "--key", "use ensure KEY"),
    ("spawn --size big", 2, "--size", "120x40"),
    ("spawn --env DEBUG", 2, "--env", "NAME=VALUE"),
    ("ensure", 2, "Missing argument 'KEY'"),
    ("ensure k bash --norc", 2, "'--norc' comes after the program 'bash'", "put -- before"),
    ("ensure k bash --name", 2, "'--name' requires an argument"),
    ("ensure k --resume sleep 600", 2, "are for an agent", "--kind"),
    ("start", 2, "Missing argument", "AGENT"),
    ("start cluade", 2, "'cluade' is not claude or codex", "spawn"),
    ("start --kind gpt wrapper", 2, "'gpt' is not one of 'claude', 'codex'"),
    ("start --resume-key wrapper", 2, "--resume-key needs --key"),
    ("ask builder hello", 2, "%1", "paneproof start", "paneproof run"),
    ("ask builder fix the bug", 2, "'the', 'bug'", "quotes"),
    ("ask builder '- fix the bug'", 2, "Put -- before"),
    ("send builder '-Show me'", 2, "Put -- before"),
    ("send builder -n", 2, "Put -- before"),
    ("reply builder 1234", 2, "Give one of --allow"),
    ("reply builder --allow", 2, "Missing argument 'REQUEST'"),
    ("run builder --timout 5 make", 2, "--timout", "Did you mean", "--timeout"),
    ("wait builder x --timeout 5s", 2, "'5s' is not a number of seconds"),
    ("wait builder x --timeout -1", 2, "timeout", "-1"),
    ("wait builder --regex '('", 2, "not a regular expression", "leave out --regex"),
    ("wait builder x --exit", 2, "--exit cannot go with a pattern"),
    ("press builder Ctrl-C", 2, "Ctrl-C", "C-c"),
    ("command builder kill-server", 4, "kill-server", "use kill", "tmux itself"),
    ("command builder 'resize-pane -Z'", 4, "several words", "its own argument"),
    ("debt list", 2, "--ledger", "PANEPROOF_LEDGER"),
    ("debt list --ledger /", 1, "ledger", "'/'", "directory. Give the path of a file"),
    ("debt replay --ledger file/ledger", 1, "file/ledger", "permissions"),
    ("debt add builder --ledger file/ledger", 1, "file/ledger", "permissions"),
    ("debt replay --ledger file", 1, "ledger", "file", "another"),
    ("debt forget 7 --ledger ledger", 1, "no debt 7", "debt list", "'ledger' does not exist"),
    ("debt finalize builder --ledger typo", 4, "no debt", "'typo' does not exist"),
    ("debt replay --ledger typo", 0, "--ledger 'typo' does not exist"),
    ("debt list --ledger typo", 0, "--ledger 'typo' does not exist"),
    ("name get --names names", 2, "Give a KEY", "PANEPROOF_KEY"),
    ("name get k --names typo", 0, "--names 'typo' does not exist"),
    ("status get k --follower typo", 0, "--follower 'typo' does not exist"),
    ("status resolve k --follower typo", 0, "--follower 'typo' does not exist"),
    ("status explain t --follower typo", 0, "--follower 'typo' does not exist"),
    ("status clear k --follower typo", 0, "--follower 'typo' does not exist"),
    ("status transfer %0 k --follower typo", 4, "id of a Terminal", "'typo' does not exist"),
    ("status post k {state:idle} --follower f", 2, "not JSON", "single quotes"),
    ("status sync [1] --follower f", 2, "id, exported and shown"),
    ("hooks install --follower f", 2, "Missing argument", "claude"),
    ("completion powershell", 2, "'powershell'", "'bash'"),
]


@pytest.fixture(scope="module")
def server():
    """No mistake may change a pane, so they all share one server."""
    with rig.Server() as server:
        tmux = pp.Tmux(server.socket, timeout=30)
        tmux.ensure("builder", rig.SLEEP, session="work", window_name="make")
        tmux.ensure("tester", rig.SLEEP, session="work", window_name="test")
        yield server


@pytest.mark.parametrize("mistake", MISTAKES, ids=[line for line, *_ in MISTAKES])
def test_a_mistake_gets_one_clear_message_and_changes_nothing(cli, default, tmp_path, mistake):
    line, status, *texts = mistake
    (tmp_path / "file").write_text("This is neither a ledger nor a directory.\n" * 9)
    before = default.panes()
    done = cli(*shlex.split(line))
    assert (done.status, [text for text in texts if text not in done.err]) == (status, []), done.err
    assert [it.startswith("paneproof: ") for it in done.err.splitlines()] in (
        [True, *[False] * further] for further in range(3)
    )
    assert default.panes() == before
    assert not (tmp_path / "typo").exists()


def test_a_store_that_is_refused_gets_its_advice_once(run):
    said = run("debt", "list", "--ledger", "/", status=1)
    assert said.endswith("it is a directory. Give the path of a file.")


@pytest.mark.parametrize(
    ("line", "status"),
    [("ls", 5), ("spawn -- /bin/sh", 5), ("kill builder", 5), ("demo", 1), ("doctor", 1)],
)
def test_without_tmux_a_command_says_to_install_it(cli, monkeypatch, tmp_path, line, status):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        done = cli(*line.split())
    assert done.status == status
    assert done.err == (
        "paneproof: tmux is not installed, or is not on PATH. Install tmux 3.2 or later.\n"
    )


def test_a_mistyped_socket_name_gets_the_names_that_exist(run):
    pp.Tmux(socket_name="work", config_file=os.devnull).spawn(rig.SLEEP)
    assert "The other socket names are 'work'." in run("ls", "-L", "wrok", status=5)
    assert "run: paneproof -L work ls" in run("kill", "k", "-L", "work", status=5)


def test_a_stopped_server_is_told_from_a_missing_one(run, default):
    with default.stalled():
        assert "did not answer within 0.1 s" in run("--timeout", "0.1", "ls", status=5)


def test_input_that_is_not_text_is_refused(run, default):
    assert "not UTF-8 at byte 1" in run("send", "builder", stdin=b"a\xff", status=2)


def test_an_error_is_also_json_with_the_librarys_code(run, default):
    error = json.loads(run("capture", "bulder", "--json", status=5))["error"]
    assert (error["code"], error["proof"], error["screen"]) == ("proof_unavailable", None, None)
    error = json.loads(run("ls", "--json", "-L", "nowhere", status=5))["error"]
    assert (error["code"], error["proof"]["reason"]) == ("proof_unavailable", "no_server")


@pytest.mark.parametrize("words", [["\x1b[2J"], ["ls", "-\x1b[2J"], ["ls", "--\x1b]0;x\x07"]])
def test_a_message_spells_out_the_control_characters_of_a_mistake(words):
    done = subprocess.run([*rig.PANEPROOF, *words], capture_output=True, timeout=60)
    assert (done.returncode, b"\x1b" in done.stderr, b"\\x1b" in done.stderr) == (2, False, True)
