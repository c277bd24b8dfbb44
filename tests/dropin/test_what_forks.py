"""Which calls fork under the drop-in. The manual's lists are held to the code here."""

import asyncio
import re
import shutil
import string
import textwrap
from subprocess import DEVNULL, PIPE

import pytest
from judging import forks, on_a_loop

import rig
from paneproof import dropin
from paneproof._native import TmuxRun


def listed(title):
    """The words in backticks of the one entry in the manual that starts with this bold title."""
    pages = "\n\n".join(page.read_text() for page in (rig.ROOT / "docs").rglob("*.md"))
    (entry,) = re.findall(rf"\*\*{title}:\*\*(.*?)(?:\n[\n|-]|\Z)", pages, re.DOTALL)
    return set(re.findall("`(.*?)`", entry))


def needs_binary(server, *words):
    arguments = [it.encode() for it in ("-S", server.socket, *words)]
    return TmuxRun.prepare(arguments, None, None, [shutil.which("tmux")]) is None


def test_the_manual_lists_the_commands_that_fork(server):
    names = set(server("list-commands", "-F", "#{command_list_name}").split())
    forking, manual = {it for it in names if needs_binary(server, it)}, listed("Commands that fork")
    if server.release > (3, 6):
        assert manual <= forking
    else:
        assert forking == (manual & names if server.release < (3, 3) else manual)


def test_the_manual_lists_the_options_that_fork(server):
    options = {f"-{letter}" for letter in string.ascii_letters + string.digits}
    values = {"-f": ["x"], "-L": ["x"], "-S": [server.socket]}
    plain = {it for it in options if not needs_binary(server, it, *values.get(it, []), "has")}
    # These are all that the usage of tmux 3.2 to 3.6 names, apart from `-h`.
    known = {f"-{letter}" for letter in "2CDlNuvVcfLST"}
    assert plain == known - listed("Options of tmux that fork")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", True),
        ("my-alias", True),
        ("list-pa", True),
        ("lsp", False),
        ("has ; run x", True),
        ("has ; has", False),
        ("split-window -I", True),
        ("display-message -I", True),
        ("set-hook -R x", True),
        ("load-buffer /dev/stdin", True),
        ("load-buffer file", False),
        ("save-buffer - ; has", True),
        ("save-buffer -", False),
    ],
)
def test_a_command_forks_only_if_it_may_need_a_process(server, line, expected):
    assert needs_binary(server, *line.split()) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"executable": "tmux"}, True),
        ({"preexec_fn": int}, True),
        ({"pass_fds": [2]}, True),
        ({"umask": 0}, True),
        ({"cwd": "/", "timeout": 30, "start_new_session": True}, False),
        ({"input": "text", "text": True, "capture_output": True}, False),
    ],
)
def test_an_option_forks_only_if_it_needs_a_process(server, options, expected):
    with forks(expected):
        dropin.run(["tmux", "-S", server.socket, "has"], check=True, **options)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Popen(tmux).wait()", False),
        ("Popen(tmux, stdout=PIPE).communicate()", False),
        ("child = Popen(tmux, stdin=PIPE); child.communicate('x'.encode())", False),
        ("child = Popen(tmux)\ntry:\n    child.wait()\nfinally:\n    pass", False),
        ("with Popen(tmux, stdout=PIPE) as child:\n    child.communicate()", False),
        ("run(tmux, stdout=file)", False),
        ("Popen(tmux, stdout=file).wait()", True),
        ("Popen(tmux).wait(30)", True),
        ("Popen(tmux).communicate(timeout=30)", True),
        ("with Popen(tmux, stdout=PIPE) as child:\n    child.wait()", True),
        ("with Popen(tmux, stdout=PIPE) as child:\n    child.stdout.read()", True),
        ("child = Popen(tmux); child.wait(); child.pid", True),
        ("child = Popen(tmux); child.poll(); child.wait()", True),
        ("child = Popen(tmux); later = child.wait; later()", True),
        ("other = finished; child = Popen(tmux); other.wait(); child.wait()", True),
        ("global child; child = Popen(tmux); child.wait()", True),
        ("child = Popen(tmux); child.wait(); return lambda: child", True),
    ],
)
def test_a_popen_forks_unless_its_maker_waits_for_it_at_once(server, tmp_path, body, expected):
    finished = dropin.Popen(["true"])
    finished.wait()
    names = {"Popen": dropin.Popen, "run": dropin.run, "PIPE": PIPE, "finished": finished}
    exec(f"def call(tmux, file):\n{textwrap.indent(body, '    ')}", names)
    with (tmp_path / "file").open("w") as file, forks(expected):
        names["call"](["tmux", "-S", server.socket, "set", "-ga", "@a", "x"], file)
    assert server.show("%0", "#{@a}") == "x"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"stdin": PIPE}, True),
        ({"start_new_session": True}, True),
        ({"process_group": 0}, True),
        ({"stdin": DEVNULL, "stdout": PIPE, "stderr": DEVNULL}, False),
    ],
)
def test_asyncio_forks_only_if_the_caller_needs_a_process(server, options, expected):
    command = ["tmux", "-S", server.socket, "has"]
    with forks(expected):
        assert asyncio.run(on_a_loop(dropin.create_subprocess_exec, command, **options))[2] == 0
