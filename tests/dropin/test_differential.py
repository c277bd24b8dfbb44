"""Commands and options under the drop-in, judged by `subprocess` and tmux on a twin server."""

import asyncio
import os
import random
import re
import subprocess
from subprocess import DEVNULL, PIPE, STDOUT

import pytest
from judging import on_a_loop

import rig
from paneproof import dropin

STATE = "#S #I #P #D #{pane_width}x#{pane_height} #{pane_in_mode} #{@x} #{buffer_sample}"
UNSTEADY = re.compile(rb"\(created .*?\)|/tmp/pp\w+|\d+ bytes|/dev/pts/\d+")
CASES = [
    ["display-message", "-p", "é\tb #{pane_current_path}"],
    ["neww", "-dP", "-n", "a;", "-c", "sub", ";", "lsw", "-F", "#W #{pane_start_path}"],
    ["set", "@x", "1;", "show", "-v", "@x", ";", "nonsense"],
    ["show", "-v", "@missing", ";", "display", "-p", "never"],
    ["my-alias"],
    ["load-buffer", "-", ";", "save-buffer", "-", ";", "save-buffer", "-a", "saved"],
    ["load-buffer", "missing"],
    ["set-buffer", "x", ";", "save-buffer", "sub"],
    ["source-file", "script", ";", "source-file", "-"],
    ["run-shell", "exit 3"],
    ["if-shell", "true", "display -p yes"],
    ["display", "-p", "x" * 17_000],
    ["-u", "-2", "--", "display", "-p", "é"],
    ["-V"],
    ["-Z"],
]


@pytest.fixture
def twins():
    with rig.Server() as one, rig.Server() as other:
        for server in one, other:
            (server.folder / "sub").mkdir()
            (server.folder / "script").write_text("set @x sourced\nshow -v @x\n")
            server("set", "-g", "default-command", "exec sleep 600")
            server("set", "-g", "automatic-rename", "off", ";", "rename-window", "first")
            server("set", "-s", "command-alias[99]", "my-alias=display -p aliased")
        yield one, other


def outcome(run, server, words, then=(), **options):
    command = ["tmux", "-S", "socket", *words]
    done = run(command, cwd=server.folder, capture_output=True, timeout=30, **options)
    state = (
        server("list-panes", "-aF", STATE, ";", *then, check=False),
        rig.read(server.folder / "saved"),
    )
    return done.returncode, *(UNSTEADY.sub(b"", it) for it in (done.stdout, done.stderr)), state


def compare(twins, words, **options):
    options.setdefault("input", b"display -p given\n" + b"#" * 40_000)
    real = outcome(subprocess.run, twins[0], words, **options)
    assert outcome(dropin.run, twins[1], words, **options) == real, words


@pytest.mark.parametrize("env", [{"LANG": "C"}, {"LC_ALL": "C.UTF-8"}, {"TMUX": "x,1,0"}])
def test_lists_aliases_files_and_input_give_what_the_binary_gives(twins, env):
    for words in CASES:
        compare(twins, words, env=env | {"PATH": os.environ["PATH"]})


def test_every_command_gives_what_the_binary_gives(twins):
    names = twins[0]("list-commands", "-F", "#{command_list_name}").split()
    # The first two would never end, and the others tell of the server's own process.
    left_out = "wait-for", "kill-server", "show-messages", "show-environment", "server-access"
    # These would start a program named `word`, whose pane closes at no fixed moment.
    starting = "new-window", "new-pane", "split-window", "respawn-pane"
    # Each command meets a new session, and one older session.
    afresh = ["kill-session", "-a", ";", "new", "-dnx", *rig.SLEEP]
    for server in twins:
        server("set", "-s", "exit-empty", "off", ";", *afresh)
    for name in (it for it in names if it not in left_out):
        for arguments in (["-t", "%99"], ["-\x01"], ["word"], []):
            if name in starting and arguments == ["word"]:
                continue
            compare(twins, [name, *arguments], input=b"", then=afresh)


COMMANDS = [
    ["display", "-p", "é\tb #{pane_id}"],
    ["set", "@x", "a\\;"],
    ["show", "-gv", "@missing"],
    ["lsp", "-a", "-F", "#D " + "x" * 15_000],
    ["load-buffer", "-"],
    ["load-buffer", "script"],
    ["load-buffer", "/dev/stdin"],
    ["save-buffer", "-"],
    ["save-buffer", "-a", "saved"],
    ["save-buffer", "/dev/stdout"],
    ["rename-window", "n\udcffm"],
    ["has", "-t", "nobody"],
    ["send-keys", "-Z"],
    ["nonsense"],
]


def generated_options(dice, how):
    choices = {
        "stdin": [DEVNULL, PIPE, PIPE, "file"],
        "stdout": [PIPE, PIPE, DEVNULL, None, "file"],
        "stderr": [PIPE, PIPE, DEVNULL, STDOUT, None, "file"],
    }
    options = {name: dice.choice(each) for name, each in choices.items()}
    rare = {
        "env": [{"LANG": "C"}, {"LC_ALL": "C.UTF-8"}, {"PATH": "/nowhere"}, {"A=": ""}, {"A": 1}],
        "start_new_session": [True],
        "close_fds": [False],
        "umask": [0o77],
        "bufsize": [0, -1, "many"],
        "encoding": ["utf-8", "latin-1", "ascii", "no such"],
        "errors": ["replace"],
        "text": [True],
        "pipesize": [4096],
    }
    rare |= {"check": [True], "timeout": [30]} if how == "run" else {}
    options |= {name: dice.choice(each) for name, each in rare.items() if dice.random() < 0.12}
    if "env" in options:
        options["env"] = {"PATH": os.environ["PATH"]} | options["env"]
    return options


def has_one_way_to_each_file(words, options):
    """What the binary writes to one file by two ways arrives in a different order each time."""
    is_merged = options["stderr"] == STDOUT or options["stdout"] == options["stderr"] == "file"
    return not is_merged and "/dev/stdout" not in words


def result_of(module, how, server, capfd, words, options, size):
    command, file = ["tmux", "-S", "socket", *words], server.folder / "stream"
    file.write_bytes(b"earlier\n")
    given = "é\n" * size if options.keys() & {"text", "encoding", "errors"} else b"\xff\n" * size
    given = given if options["stdin"] == PIPE else None
    with file.open("ab") as log, (server.folder / "script").open("rb") as source:
        options = {name: log if it == "file" else it for name, it in options.items()}
        options |= {"cwd": server.folder} | ({"stdin": source} if options["stdin"] is log else {})
        try:
            if how == "run":
                options |= {"stdin": None, "input": given} if given is not None else {}
                done = module.run(command, **options)
                result = done.stdout, done.stderr, done.returncode
            elif how == "call":
                # Nobody could fill or empty a pipe.
                options = {name: None if it == PIPE else it for name, it in options.items()}
                result = module.call(command, **options | {"stdin": options["stdin"] or DEVNULL})
            elif how == "Popen":
                with module.Popen(command, **options) as child:
                    result = child.communicate(given)
                pipes = child.stdin, child.stdout, child.stderr
                result += child.poll(), [it and it.closed for it in pipes]
            else:
                create = (dropin if module is dropin else asyncio).create_subprocess_exec
                result = asyncio.run(on_a_loop(create, command, given, **options))
        except (ValueError, TypeError, LookupError, OSError, subprocess.SubprocessError) as error:
            result = type(error), str(error)
    state = server("list-panes", "-aF", STATE + " #W #{buffer_size}")
    files = file.read_bytes(), rig.read(server.folder / "saved")
    return UNSTEADY.sub(b"", ascii((result, files, state, capfd.readouterr())).encode())


@pytest.mark.parametrize("how", ["run", "call", "Popen", "asyncio"])
def test_generated_commands_and_options_give_what_the_binary_gives(twins, capfdbinary, how):
    """`CASES=3000` is the long form."""
    dice = random.Random(how)
    for _ in range(int(os.environ.get("CASES", 90))):
        words, options = dice.choice(COMMANDS), generated_options(dice, how)
        if dice.random() < 0.6 and has_one_way_to_each_file(words, options):
            words = [*words, ";", *dice.choice(COMMANDS[:4])]
        case = capfdbinary, words, options, dice.choice([0, 3, 50_000])
        real = result_of(subprocess, how, twins[0], *case)
        assert result_of(dropin, how, twins[1], *case) == real, (words[:2], *case[2:])


@pytest.mark.parametrize("words", [["send-keys", "-Z"], ["send-keys", "-?"], ["rename-window"]])
def test_a_complaint_about_usage_is_whole_wherever_it_is_in_a_chain(twins, words):
    """The binary of tmux 3.2 prints the first line of such a complaint itself."""
    add = ["set", "-a", "@x", "+"]
    for chain in words, [*add, ";", *words], [*words, ";", *add], [*add, ";", "bind", "k", *words]:
        compare(twins, chain)


def test_a_command_whose_hook_complains_of_usage_runs_once(twins):
    for server in twins:
        server("set-hook", "-g", "after-set-buffer", "if -F 1 'send-keys -?'")
    compare(twins, ["set-buffer", "-ab", "b", "+"])
    assert twins[1]("show-buffer", "-b", "b") == "+"
