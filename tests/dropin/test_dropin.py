"""`dropin` and `unguarded`, judged by the tmux binary on a twin server."""

import asyncio
import concurrent.futures
import contextlib
import os
import random
import re
import resource
import shutil
import socket
import struct
import subprocess
import sys
from subprocess import DEVNULL, PIPE, STDOUT, check_output
from unittest import mock

import libtmux
import pytest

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


def outcome(run, server, words, **options):
    command = ["tmux", "-S", "socket", *words]
    done = run(command, cwd=server.folder, capture_output=True, timeout=30, **options)
    state = server("list-panes", "-aF", STATE, check=False), rig.read(server.folder / "saved")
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
    for name in (it for it in names if it not in left_out):
        for arguments in (["-t", "%99"], ["-\x01"], ["word"], []):
            for server in twins:
                server("set", "-s", "exit-empty", "off", ";", "new", "-dnx", *rig.SLEEP)
            if name in ("new-window", "split-window", "respawn-pane") and arguments == ["word"]:
                continue
            compare(twins, [name, *arguments], input=b"")
            for server in twins:
                server("kill-session", "-a", check=False)


@pytest.fixture
def installed():
    dropin.install()
    yield
    dropin.uninstall()


@contextlib.contextmanager
def forks(expected):
    """The kernel adds each child's faults to its parent's account."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
    yield
    assert (resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt > before) == expected


async def on_a_loop(create, command, given=None, **options):
    child = await create(*command, **options)
    return *await child.communicate(given), child.returncode


def test_each_way_in_runs_a_plain_command_without_a_fork(server, monkeypatch):
    monkeypatch.setenv("TMUX", f"{server.socket},1,0")
    command, spelled = ["tmux", "display", "-p", "#D"], {"shell": False, "bufsize": -1}
    with forks(True):
        assert dropin.check_output(["echo", "forked"], text=True) == "forked\n"
        assert subprocess.check_output(command) == b"%0\n"
    with forks(False):
        assert dropin.check_output(command, close_fds=True, **spelled) == b"%0\n"
        with dropin.Popen(command, stdout=PIPE) as child:
            assert (child.returncode, child.stdout.read()) == (None, b"%0\n")
        given = asyncio.run(on_a_loop(dropin.create_subprocess_exec, command, stdout=PIPE))
        assert given == (b"%0\n", None, 0)
    with pytest.raises(ProcessLookupError):
        os.killpg(child.pid, 0)


@pytest.mark.usefixtures("installed")
def test_install_reaches_earlier_imports_and_libtmux(server):
    command = ["tmux", "-S", server.socket, "display", "-p", "#D"]
    with forks(False):
        assert check_output(command) == b"%0\n"
        given = asyncio.run(on_a_loop(asyncio.create_subprocess_exec, command, stdout=PIPE))
        assert given == (b"%0\n", None, 0)
    assert libtmux.Server(socket_path=server.socket).panes
    with forks(False):
        assert [it.pane_id for it in libtmux.Server(socket_path=server.socket).panes] == ["%0"]
    dropin.uninstall()
    with forks(True):
        check_output(command)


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
        "stdout": [PIPE, PIPE, DEVNULL, "file"],
        "stderr": [PIPE, PIPE, DEVNULL, STDOUT, "file"],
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


def result_of(module, how, server, words, options, size):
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
            elif how == "Popen":
                with module.Popen(command, **options) as child:
                    result = *child.communicate(given), child.poll()
            else:
                create = (dropin if module is dropin else asyncio).create_subprocess_exec
                result = asyncio.run(on_a_loop(create, command, given, **options))
        except (ValueError, TypeError, LookupError, OSError, subprocess.SubprocessError) as error:
            result = type(error), str(error)
    state = server("list-panes", "-aF", STATE + " #W #{buffer_size}")
    files = file.read_bytes(), rig.read(server.folder / "saved")
    return UNSTEADY.sub(b"", ascii((result, files, state)).encode())


@pytest.mark.parametrize("how", ["run", "Popen", "asyncio"])
def test_generated_commands_and_options_give_what_the_binary_gives(twins, how):
    """`CASES=3000` is the long form."""
    dice = random.Random(how)
    for _ in range(int(os.environ.get("CASES", 120))):
        words, options = dice.choice(COMMANDS), generated_options(dice, how)
        # The manual names this difference.
        loses_a_line = "-Z" in words and twins[0]("-V").startswith("tmux 3.2")
        if dice.random() < 0.6 and has_one_way_to_each_file(words, options) and not loses_a_line:
            words = [*words, ";", *dice.choice(COMMANDS[:4])]
        case = words, options, dice.choice([0, 3, 50_000])
        real = result_of(subprocess, how, twins[0], *case)
        assert result_of(dropin, how, twins[1], *case) == real, (words[:2], *case[1:])


@pytest.mark.parametrize("name", ["run", "check_call", "call", "Popen"])
@pytest.mark.parametrize("module", [subprocess, dropin])
@pytest.mark.usefixtures("installed")
def test_a_mock_gets_the_call_and_the_server_does_not(server, module, name):
    command = ["tmux", "-S", server.socket, "kill-session"]
    with mock.patch.object(module, name, autospec=True) as fake:
        with contextlib.suppress(subprocess.CalledProcessError):
            getattr(dropin, "check_call" if name == "call" else name)(command)
        assert fake.call_args.args[0] == command
    with mock.patch.object(module, "Popen", side_effect=KeyError), pytest.raises(KeyError):
        dropin.check_output(command)
    with mock.patch("libtmux.server.tmux_cmd") as fake:
        libtmux.Server(socket_path=server.socket).cmd("kill-session")
    assert (fake.call_count, list(server.panes())) == (1, ["%0"])


def test_it_hits_the_server_that_a_fork_would(twins, tmp_path, monkeypatch):
    (wrapper := tmp_path / "tmux").write_text(
        f'#!/bin/sh\nexec {shutil.which("tmux")} -S {twins[1].socket} "$@"'
    )
    wrapper.chmod(0o755)
    command, expected = ["tmux", "display", "-p", "#{pid}"], f"{twins[1].pid}\n".encode()
    monkeypatch.setenv("TMUX", f"{twins[0].socket},1,0")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path), prepend=":")
        assert dropin.check_output(command) == expected
    os.putenv("TMUX", f"{twins[1].socket},1,0")
    assert dropin.check_output(command) == expected


def test_a_command_after_the_last_session_finds_no_server(idle):
    """On a busy machine the binary too meets the exiting server, about once in a hundred times."""
    command, complaints = ["tmux", "-f", os.devnull, "-S", idle.socket], []
    for _ in range(20):
        pid = dropin.check_output([*command, "new-session", "-dPF#{pid}", *rig.SLEEP])
        dropin.check_call([*command, "kill-session"])
        complaints.append(dropin.run([*command, "ls"], stderr=PIPE).stderr)
        rig.until(lambda: not rig.runs(int(pid)))  # noqa: B023
    assert sum(b"no server running" not in it for it in complaints) <= 2, complaints


def test_a_stalled_command_holds_nobody_up_and_can_be_killed(server):
    command = ["tmux", "-S", server.socket, "display", "-p", "late"]

    async def kill():
        child = await dropin.create_subprocess_exec(*command)
        child.kill()
        return await child.wait()

    with server.stalled(), forks(False):
        patient, doomed = (dropin.Popen(command, stdout=PIPE) for _ in range(2))
        doomed.kill()
        assert (doomed.communicate()[0], doomed.returncode, patient.poll()) == (b"", -9, None)
        assert asyncio.run(kill()) == -9
    assert (patient.communicate()[0], patient.returncode) == (b"late\n", 0)


def test_a_whole_program_runs_as_python_would_run_it(server, tmp_path):
    (tmp_path / "beside.py").write_text("")
    (tmp_path / "program.py").write_text(
        "import asyncio, beside, resource, subprocess, sys\n"
        "async def main(): await (await asyncio.create_subprocess_exec(*sys.argv[1:])).wait()\n"
        "print(__name__, sys.argv, sys.path[0], flush=True)\n"
        "subprocess.run(sys.argv[1:])\n"
        "print(resource.getrusage(-1).ru_minflt > 0, file=sys.stderr)\n"
        "asyncio.run(main())\n"
        "1 / 0"
    )
    for words in [tmp_path / "program.py"], ["-m", "program"]:
        words += ["tmux", "-S", server.socket, "ls", "-F#S"]
        real, ours = (
            subprocess.run([sys.executable, *it, *words], capture_output=True, cwd=tmp_path)
            for it in ([], ["-m", "paneproof.dropin"])
        )
        assert (ours.returncode, ours.stdout) == (real.returncode, real.stdout)
        assert ours.stderr == real.stderr.replace(b"True", b"False")


def test_importing_it_patches_nothing_and_loads_little():
    code = """import subprocess, sys
before, methods = set(sys.modules), dict(vars(subprocess.Popen))
from paneproof.dropin import *
assert (dict(vars(subprocess.Popen)), PIPE) == (methods, subprocess.PIPE)
print(*set(sys.modules) - before)"""
    loaded = rig.output([sys.executable, "-c", code]).split()
    assert len(loaded) < 14, loaded
    assert {"attrs", "asyncio", "paneproof._native"}.isdisjoint(loaded)


def test_inherited_streams_are_the_callers_own(server):
    code = "from paneproof import dropin; sys.exit(dropin.call(['tmux', '-S', *sys.argv[1:]]))"
    words = server.socket, "load-buffer", "-", ";", "show-buffer", ";", "has", "-t", "x"
    done = subprocess.run(rig.script(code, *words), input=b"in", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (1, b"in", b"can't find session: x\n")


def test_a_missing_server_is_the_binarys_to_report_or_start(idle):
    command = ["tmux", "-f", os.devnull, "-S", idle.socket]
    real = subprocess.run([*command, "ls"], capture_output=True)
    assert vars(dropin.run([*command, "ls"], capture_output=True)) == vars(real)
    assert dropin.call([*command, "new-session", "-d", *rig.SLEEP]) == 0
    assert list(idle.panes()) == ["%0"]


def test_a_command_to_a_stalled_server_runs_at_most_once(server, tmux):
    with server.stalled():
        with pytest.raises(subprocess.TimeoutExpired):
            dropin.run(["tmux", "-S", server.socket, "set", "-ga", "@a", "x"], timeout=0.1)
        with pytest.raises(subprocess.TimeoutExpired):
            tmux.unguarded("set", "-ga", "@b", "x", timeout=0.1)
    assert {server.show("%0", f"#{{@{name}}}") for name in "ab"} <= {"", "x"}


def test_unguarded_runs_anything(server, tmux):
    done = tmux.unguarded("load-buffer", "-", ";", "show-buffer", ";", "nothing", input="é")
    assert (done.returncode, done.stderr) == (1, "unknown command: nothing\n")
    assert tmux.unguarded("load-buffer", "-", ";", "show-buffer", input="é").stdout == "é"


def test_a_command_that_ran_before_a_bad_usage_is_not_run_again(server, tmux):
    done = tmux.unguarded("if-shell", f"echo ran >> {server.folder}/log", "rename-window")
    assert (done.returncode, rig.read(server.folder / "log")) == (1, b"ran\n")


@pytest.mark.usefixtures("installed")
def test_libtmux_works_once_it_is_installed_and_is_never_imported_for_that(server):
    ours = libtmux.Server(socket_path=server.socket)
    pane = ours.sessions[0].new_window(window_shell="cat").panes[0]
    pane.send_keys("hello")
    rig.until(lambda: pane.capture_pane() == ["hello"] * 2)
    assert not ours.has_session("other")
    code = "from paneproof import dropin; import sys; print('libtmux' in sys.modules)"
    assert rig.output([sys.executable, "-c", code]) == "False\n"


def test_a_full_split_spans_the_window(server, tmux):
    left = tmux.spawn(rig.SLEEP, split="%0", direction="left")
    below = tmux.spawn(rig.SLEEP, split=left, full=True)
    assert server.show(below.pane_id, "#{==:#{pane_width},#{window_width}}") == "1"


def test_a_server_of_another_protocol_version_is_left_to_the_binary(tmp_path):
    """No tmux that can be had speaks one, so a socket gives the answer that such a server would."""
    other_version = struct.pack("=IIII", 12, 16, 9, 2**32 - 1)
    command = ["tmux", "-S", str(tmp_path / "socket"), "list-sessions"]
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(command[2])
        listener.listen()
        listener.settimeout(30)

        def answer():
            with listener.accept()[0] as client, contextlib.suppress(OSError):
                client.sendall(other_version)
                while client.recv(1 << 16):
                    pass

        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            answers = [pool.submit(answer) for _ in range(3)]
            real, ours = (it.run(command, capture_output=True) for it in (subprocess, dropin))
    assert [it.result() for it in answers] == [None] * 3
    for done in real, ours:
        assert (done.returncode, done.stderr[:25]) == (1, b"protocol version mismatch")
