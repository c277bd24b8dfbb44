"""submit, on real line editors and on a stand-in with an agent's habits."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import paneproof as pp
import rig
from rig import until

TOOLKIT = "import prompt_toolkit\nwhile True: print(eval(prompt_toolkit.prompt('>>> ')))"


@pytest.fixture
def agent(server, tmux):
    def start(*habits):
        log = server.folder / "prompts"
        pin = tmux.spawn([sys.executable, "-IS", rig.ROOT / "tests/standin.py", log, *habits])
        return pin, lambda: [json.loads(line) for line in rig.read(log).splitlines()]

    return start


@pytest.mark.parametrize(
    ("argv", "sum_of"),
    [
        (["bash", "--norc"], "echo $(({} + 1))"),
        (["zsh", "-f"], "echo $(({} + 1))"),
        ([sys.executable, "-q"], "{} + 1"),
        (["node"], "console.log({} + 1)"),
        ([sys.executable, "-c", TOOLKIT], "{} + 1"),
    ],
    ids=["bash", "zsh", "python", "node", "prompt_toolkit"],
)
def test_a_real_editor_runs_each_prompt_once_from_its_first_instant(tmux, argv, sum_of):
    if shutil.which(argv[0]) is None:
        pytest.skip(f"needs {argv[0]}")
    pin = tmux.spawn(argv)
    for number in (4100, 4100, 4200):
        receipt = tmux.submit(pin, sum_of.format(number))
        assert receipt.evidence == "screen"
        tmux.wait_for(pin, re.compile(f"(?m)^{number + 1}$"), since=receipt.mark)
    assert re.findall(r"(?m)^4\d+$", tmux.capture(pin)) == ["4101", "4101", "4201"]


@pytest.mark.long
def test_a_line_gets_one_enter_wherever_it_wraps(tmux):
    pin = tmux.spawn(["bash", "--norc"], env={"PS1": "$ "})
    enters = {n: tmux.submit(pin, "echo " + "x" * n).enters for n in range(70, 170)}
    assert {n: count for n, count in enters.items() if count != 1} == {}


@pytest.mark.parametrize("argv", [["bash", "--norc"], ["zsh", "-f"]], ids=["bash", "zsh"])
def test_a_prompt_may_end_in_characters_that_are_not_drawn(server, tmux, argv):
    if shutil.which(argv[0]) is None:
        pytest.skip(f"needs {argv[0]}")
    family = "\u200d".join("👨👩👧👦")  # It is longer than tmux's cell.
    unassigned = "\U0001faff"
    ends = [family, unassigned, f"a{unassigned}b", "❤\ufe0f ok", "e\u0301t\u200be", "🎉" * 30]
    pin = tmux.spawn(argv, cwd=server.folder, env={"LC_ALL": "C.UTF-8"})
    enters = [tmux.submit(pin, f"echo >>said {end}", timeout=10).enters for end in ends]
    assert enters == [1] * len(ends)
    until(lambda: (server.folder / "said").read_text("utf-8").splitlines() == ends)


def test_a_prompt_may_be_one_symbol(tmux, agent):
    pin, prompts = agent()
    assert [tmux.submit(pin, "👍", ready="> ").enters for _ in range(2)] == [1, 1]
    assert prompts() == ["👍", "👍"]


def test_a_command_that_runs_on_gets_one_enter(tmux):
    pin = tmux.spawn(["bash", "--norc"])
    assert tmux.submit(pin, "echo one\nsleep 600").enters == 1
    with pytest.raises(pp.Refused, match="no line editor"):
        tmux.submit(pin, "next", timeout=0.3)


@pytest.mark.parametrize(
    "habits", ["", "deaf", "newline", "hidden", "spinner", "folds", "deaf hidden spinner folds"]
)
def test_each_habit_gets_each_prompt_once(tmux, agent, habits):
    pin, prompts = agent(*habits.split())
    texts = ["go", "go", "two\nlines é", "long " * 4000 + "end", "ask\n" + "more\n" * 50 + "end"]
    for text in texts:
        tmux.submit(pin, text)
    assert prompts() == texts


@pytest.mark.parametrize("text", ["1", "Yes", "do it\nnow", "\n \r\ndo it\n", "long " * 100])
def test_a_menu_is_never_answered(tmux, agent, text):
    pin, prompts = agent("menu")
    tmux.wait_for(pin, "2. No")
    with pytest.raises(pp.OutcomeUnknown, match=r"(?s)no Enter.*Trust this folder") as raised:
        tmux.submit(pin, text, timeout=0.5)
    assert ("1. Yes" in raised.value.screen, prompts()) == (True, [])


@pytest.mark.parametrize("ready", [None, ">>> "])
@pytest.mark.parametrize("ending", ["\n", "\r\n \r\n"])
def test_a_files_last_line_end_answers_no_question(tmux, ready, ending):
    pin = tmux.spawn([sys.executable, "-q"], env={"PYTHON_BASIC_REPL": "1"})
    receipt = tmux.submit(pin, "print([input('Sure' + '? ')])" + ending, ready=ready)
    tmux.wait_for(pin, "Sure? ", since=receipt.mark)
    tmux.send(pin, "no", enter=True, enter_delay=0)
    assert tmux.wait_for(pin, re.compile(r"\['(\w*)'\]"), since=receipt.mark).match[1] == "no"


@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_block_is_not_left_open_in_a_repl(tmux, ending):
    pin = tmux.spawn([sys.executable, "-q"], env={"PYTHON_BASIC_REPL": "1"})
    mark = tmux.submit(pin, "for n in (6, 7):\n    print(n * 7)" + ending).mark
    assert tmux.wait_for(pin, "42\n49\n", since=mark, timeout=10)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_prompt_is_the_same_however_its_file_was_saved(tmux, agent, start, end):
    pin, prompts = agent()
    tmux.submit(pin, start + "\n  one \n\ntwo \n \n".replace("\n", end))
    assert prompts() == ["  one \n\ntwo "]


def test_a_first_line_that_cannot_be_seen_needs_ready(tmux, agent):
    (pin, prompts), text = agent(), "────\ntitle"
    with pytest.raises(pp.InvalidInput, match="ready"):
        tmux.submit(pin, text)
    tmux.submit(pin, text, ready="> ")
    assert prompts() == [text]


def test_a_second_enter_does_not_lie_in_wait_for_a_menu(tmux, agent):
    pin, prompts = agent("ponders")
    mark = tmux.submit(pin, "go").mark
    tmux.wait_for(pin, "2. No", since=mark)
    assert prompts() == ["go"]


@pytest.mark.parametrize("habits", ["", "hidden"])
def test_a_prompt_that_looks_like_the_screen_around_it_gets_one_enter(tmux, agent, habits):
    pin, prompts = agent(*habits.split())
    texts = ["help", "help", "?", ">", "quote\n>", "x" * 200 + "\n" + "x" * 200]
    assert [tmux.submit(pin, text, timeout=10).enters for text in texts] == [1] * len(texts)
    assert prompts() == texts


def test_a_password_prompt_gets_nothing(tmux):
    pin = tmux.spawn(["sh", "-c", "stty -echo; printf Password:; read line"])
    tmux.wait_for(pin, "Password:")
    with pytest.raises(pp.Refused, match="Password:") as raised:
        tmux.submit(pin, "secret", timeout=0.2)
    assert raised.value.code == "not_ready"


def test_a_draft_is_left_alone_where_ready_expects_an_empty_input(tmux, agent):
    (pin, prompts), empty = agent(), re.compile(r"(?m)^> $")
    tmux.submit(pin, "first", ready=empty)
    tmux.send(pin, "my draft")
    tmux.wait_for(pin, "my draft")
    with pytest.raises(pp.Refused, match="my draft"):
        tmux.submit(pin, "second", ready=empty, timeout=0.2)
    assert prompts() == ["first"]


def test_a_text_that_never_leaves_the_input_says_so(tmux):
    with pytest.raises(pp.OutcomeUnknown, match="Enters, and it is still in the input"):
        tmux.submit(tmux.spawn(["bash", "--norc"]), "echo 'unclosed")


def failure(tmux, pin):
    """The error of a prompt that gets three seconds, or nothing if it is delivered."""
    tmux.wait_for(pin, ">")
    try:
        tmux.submit(pin, "go", timeout=3)
    except pp.OutcomeUnknown as error:
        return str(error)
    return ""


def test_a_text_whose_every_enter_is_ignored_is_said_to_be_in_the_input(tmux, agent):
    # On a busy machine an Enter can lie unread, and then nothing is known.
    until(lambda: "and it is still in the input" in failure(tmux, agent("numb")[0]), timeout=60)


@pytest.mark.parametrize("habit", ["quits", "stalls"])
def test_a_prompt_that_was_taken_is_never_said_to_be_in_the_input(server, tmux, agent, habit):
    pin, prompts = agent(habit)
    try:
        said = failure(tmux, pin)
    finally:
        os.kill(server.pid, signal.SIGCONT)
    assert prompts() == ["go"]
    assert not said or "it is not known whether" in said


def test_threads_and_processes_take_turns(server, tmux, agent):
    pin, prompts = agent()
    code = "[pp.Tmux(sys.argv[1]).submit(sys.argv[2], f'{sys.argv[3]} {n}') for n in range(5)]"
    others = [subprocess.Popen(rig.script(code, server.socket, pin, name)) for name in "ab"]
    with ThreadPoolExecutor(3) as pool:
        tmux.wait_for(pin, ">")
        sent = pool.map(lambda n: tmux.send(pin, f"c {n}", enter=True, enter_delay=0.05), range(5))
        assert (len(list(sent)), [other.wait() for other in others]) == (5, [0, 0])
    until(lambda: len(prompts()) == 15)
    assert sorted(prompts()) == [f"{name} {number}" for name in "abc" for number in range(5)]


def test_panes_do_not_wait_for_each_other(server, tmux, connect):
    (busy, typed), (free, _) = server.recorder(), server.recorder()
    code = "pp.Tmux(sys.argv[1]).send(sys.argv[2], 'x', enter=True, enter_delay=600)"
    with subprocess.Popen(rig.script(code, server.socket, busy)) as holder:
        until(typed)
        tmux.send(free, "y")
        with pytest.raises(pp.Refused, match="other senders"):
            connect(server, 0.1).send(busy, "y")
        holder.kill()
    tmux.send(busy, "z")
    until(lambda: typed() == b"xz")


@pytest.mark.parametrize("text", ["", " \n", "a\x1b"])
def test_a_prompt_that_cannot_be_shown_is_refused(tmux, text):
    with pytest.raises(pp.InvalidInput):
        tmux.submit("%0", text)
