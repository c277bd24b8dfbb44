"""submit, on real line editors and on a stand-in with an agent's habits."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import editors
import paneproof as pp
import rig
from paneproof import aio
from rig import until

TOOLKIT = "import prompt_toolkit\nwhile True: print(eval(prompt_toolkit.prompt('>>> ')))"


@pytest.fixture
def agent(server, tmux):
    def start(*habits):
        log = server.folder / "prompts"
        pin = tmux.spawn(editors.command(log, *habits))
        return pin, lambda: editors.logged(log, "heard") + editors.logged(log, "answered")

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


STUTTER = """
import os, select, sys, time, tty
time.sleep(float(sys.argv[1]))
tty.setcbreak(0)
for piece in sys.argv[2:]:
    if select.select([0], [], [], 0.02)[0]:
        sys.exit("typed at too early")
    os.write(1, piece.encode())
while os.write(1, key := os.read(0, 1)) and key != b"\\n":
    pass
print("taken")
time.sleep(600)
"""


@pytest.mark.parametrize(
    ("delay", "pieces"),
    [(0, ">>> "), (0, "(Pdb) "), (0, "db>"), (1.2, ["$ "])],
    ids=["signs", "word", "no space", "late"],
)
def test_a_prompt_is_not_typed_at_while_it_is_being_drawn(tmux, delay, pieces):
    pin = tmux.spawn([sys.executable, "-c", STUTTER, str(delay), *pieces], remain_on_exit=True)
    assert tmux.submit(pin, "go", timeout=10).enters == 1
    tmux.wait_for(pin, "".join(pieces) + "go\ntaken")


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
    "habits",
    ["", "deaf", "hasty", "hidden", "parked", "gutter", "folds", "deaf parked spinner folds"],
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
    with pytest.raises(pp.Refused, match=r"(?s)nothing was typed.*Trust this folder") as raised:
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


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_prompt_is_the_same_however_its_file_was_saved(tmux, agent, start, end):
    pin, prompts = agent()
    tmux.submit(pin, start + "\n  one \n\ntwo \n \n".replace("\n", end))
    assert prompts() == ["  one \n\ntwo "]


def test_a_first_line_may_look_like_a_frame(tmux, agent):
    pin, prompts = agent()
    tmux.submit(pin, "────\ntitle")
    assert prompts() == ["────\ntitle"]


@pytest.mark.parametrize("habits", ["ponders", "ponders relay"])
def test_a_second_enter_does_not_lie_in_wait_for_a_menu(tmux, agent, habits):
    pin, prompts = agent(*habits.split())
    receipt = tmux.submit(pin, "go")
    tmux.wait_for(pin, "2. No", since=receipt.mark)
    assert (receipt.enters, prompts()) == (1, ["go"])


@pytest.mark.parametrize("habits", ["", "hidden", "parked"])
def test_a_prompt_that_looks_like_the_screen_around_it_gets_one_enter(tmux, agent, habits):
    pin, prompts = agent(*habits.split())
    texts = ["help", "help", "?", ">", "quote\n>", "x" * 200 + "\n" + "x" * 200]
    assert [tmux.submit(pin, text, timeout=10).enters for text in texts] == [1] * len(texts)
    assert prompts() == texts


def test_a_splash_screen_is_no_input(tmux):
    splash = r"\033[?1049h\033[?25l╭────╮\r\n│    │\r\n╰────╯ Hi\033[2;3H"
    pin = tmux.spawn(["sh", "-c", f"stty -icanon -echo; printf '{splash}'; exec cat >/dev/null"])
    tmux.wait_for(pin, "╯")
    with pytest.raises(pp.Refused, match="shows no input"):
        tmux.submit(pin, "hello", timeout=0.5)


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


def failure(tmux, pin):
    """The error of a prompt that gets three seconds, or nothing if it is delivered."""
    tmux.wait_for(pin, ">")
    try:
        tmux.submit(pin, "go", timeout=3)
    except pp.OutcomeUnknown as error:
        return str(error)
    return ""


def test_a_text_whose_every_enter_is_ignored_is_said_to_be_in_the_input(tmux, agent):
    assert "and it is still in the input" in failure(tmux, agent("numb")[0])


@pytest.mark.parametrize("habit", ["quits", "stalls", "hangs"])
def test_a_prompt_that_was_taken_is_never_said_to_be_in_the_input(server, tmux, agent, habit):
    pin, prompts = agent(habit)
    try:
        said = failure(tmux, pin)
    finally:
        os.kill(server.pid, signal.SIGCONT)
    assert prompts() == ["go"]
    assert said == "" if habit == "quits" else "it is not known whether" in said


def test_an_enter_that_tmux_does_not_confirm_is_counted(server, connect, agent):
    pin, prompts = agent()
    all_but_the_first = "if -F '#{@pasted}' 'wait-for never' 'set -g @pasted 1'"
    server("set-hook", "-g", "after-paste-buffer", all_but_the_first)
    with pytest.raises(pp.OutcomeUnknown, match=r"one Enter.*it is not known whether"):
        connect(server, timeout=2).submit(pin, "go")
    assert until(prompts) == ["go"]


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


RELAY = ["script", "-qfc", "bash --norc", os.devnull]


def test_a_question_behind_a_relay_is_not_answered(tmux):
    pin = tmux.spawn(RELAY)
    receipt = tmux.submit(pin, "sleep 1; read -p 'Delete? [Y/n] ' reply; echo got=$reply.")
    with pytest.raises(pp.Refused, match="asks a question"):
        tmux.submit(pin, "y", timeout=0.2)
    tmux.send(pin, "no", enter=True, enter_delay=0)
    assert (receipt.enters, tmux.wait_for(pin, re.compile(r"got=(\w*)\.")).match[1]) == (1, "no")


def test_a_busy_shell_behind_a_relay_is_not_typed_into(tmux):
    pin = tmux.spawn(RELAY)
    tmux.submit(pin, "echo started; sleep 600")
    with pytest.raises(pp.Refused, match="no prompt"):
        tmux.submit(pin, "next", timeout=0.2, ready="sleep")


@pytest.mark.parametrize("command", ["seq 500", "clear", "cd /; PS1='new# '", "exit"])
def test_what_a_command_does_to_the_screen_behind_a_relay_is_evidence(tmux, command):
    pin = tmux.spawn(RELAY, env={"PS1": "old# "})
    assert tmux.submit(pin, command, timeout=10).enters == 1


@pytest.mark.parametrize(
    ("argv", "text"),
    [
        ([sys.executable, "-q"], "def f():"),
        (["bash", "--norc"], "cat <<EOF"),
        (["node"], "await new Promise(done => setTimeout(done, 1000))"),
    ],
    ids=["python", "bash", "node"],
)
def test_a_line_that_is_continued_or_awaited_gets_one_enter(tmux, argv, text):
    if shutil.which(argv[0]) is None:
        pytest.skip(f"needs {argv[0]}")
    assert tmux.submit(tmux.spawn(argv, env={"PYTHON_BASIC_REPL": "1"}), text).enters == 1


@pytest.mark.parametrize(
    ("habits", "text"),
    [("framed", "end\\"), ("newline", "go"), ("newline folds gutter hidden", "long " * 100)],
)
def test_an_enter_that_edits_the_text_gives_no_receipt(tmux, agent, habits, text):
    pin, prompts = agent(*habits.split())
    tmux.wait_for(pin, ">")
    with contextlib.suppress(pp.OutcomeUnknown):
        tmux.submit(pin, text, timeout=1.5)
        # On a busy machine the Enter may come late enough to be taken.
        assert prompts() == [text]
    assert prompts() in ([], [text])


def test_a_text_is_submitted_wherever_it_wraps_behind_a_gutter(tmux, agent):
    pin, prompts = agent("gutter")
    texts = ["x" * length + "end" for length in range(70, 90)]
    assert ({tmux.submit(pin, text).enters for text in texts}, prompts()) == ({1}, texts)


def cut_off(server, tmux, pin, text):
    """Ends a sender between its paste and its Enter."""
    tmux.wait_for(pin, ">")
    code = "input(); pp.Tmux(sys.argv[1]).submit(*sys.argv[2:])"
    with subprocess.Popen(rig.script(code, server.socket, pin, text), stdin=-1) as sender:
        server("set-hook", "-g", "after-set-option", f"run-shell 'kill -KILL {sender.pid}'")
        sender.communicate(b"\n")
    server("set-hook", "-gu", "after-set-option")
    assert sender.returncode == -signal.SIGKILL


@pytest.mark.parametrize("habits", ["", "hidden", "parked"])
def test_a_retry_finishes_a_delivery_that_was_cut_off(server, tmux, agent, habits):
    pin, prompts = agent(*habits.split())
    cut_off(server, tmux, pin, "add tests ")
    assert (tmux.submit(pin, "add tests ").enters, prompts()) == (1, ["add tests "])
    assert server.show(pin.pane_id, "#{@paneproof-prompt}") == ""


@pytest.mark.parametrize("habits", ["", "hidden"])
def test_another_prompt_takes_the_place_of_one_that_was_cut_off(server, tmux, agent, habits):
    pin, prompts = agent(*habits.split())
    cut_off(server, tmux, pin, "add tests ")
    tmux.submit(pin, "something else")
    assert prompts() == ["something else"]


@pytest.mark.parametrize("habits", ["indelible", "indelible hidden", "parked"])
def test_a_cut_off_prompt_that_cannot_be_erased_gets_nothing_added(server, tmux, agent, habits):
    pin, prompts = agent(*habits.split())
    cut_off(server, tmux, pin, "add tests ")
    with pytest.raises(pp.Refused, match="earlier prompt"):
        tmux.submit(pin, "something else", timeout=0.3)
    assert (tmux.submit(pin, "add tests ").enters, prompts()) == (1, ["add tests "])


def test_a_text_whose_enter_was_not_seen_through_is_refused_once(tmux, agent):
    pin, prompts = agent("numb")
    failure(tmux, pin)
    tmux.press(pin, "C-u")
    with pytest.raises(pp.Refused, match="pressed Enter on the same text"):
        tmux.submit(pin, "go")
    assert ("still in the input" in failure(tmux, pin), prompts()) == (True, [])


def test_a_cancelled_prompt_types_nothing(server, tmux):
    pin = tmux.spawn(["bash", "--norc"], cwd=server.folder)
    tmux.submit(pin, "until [ -e go ]; do sleep 0.01; done")
    client = aio.Tmux(server.socket)
    client.blocking = tmux

    async def give_up():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.submit(pin, "touch late"), 0.2)

    asyncio.run(give_up())
    (server.folder / "go").touch()
    for _ in range(3):
        tmux.wait_for(pin, "42", since=tmux.submit(pin, "sleep 0.1; echo $((6 * 7))").mark)
    assert "late" not in tmux.capture(pin)


def test_a_reader_of_the_scrollback_is_waited_for(server, tmux, agent):
    pin, prompts = agent()
    tmux.wait_for(pin, ">")
    server("copy-mode", "-t", pin.pane_id)
    with pytest.raises(pp.Refused, match="copy mode"):
        tmux.submit(pin, "go", timeout=0.2)
    assert server.show(pin.pane_id, "#{pane_in_mode}") == "1"
    server("copy-mode", "-q", "-t", pin.pane_id)
    assert (tmux.submit(pin, "go").enters, prompts()) == (1, ["go"])


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_prompt_that_ends_its_program_gets_a_receipt(tmux, is_kept):
    pin = tmux.spawn(["bash", "--norc"], remain_on_exit=is_kept)
    assert tmux.submit(pin, "exit 3").enters == 1


def test_a_wait_from_after_cannot_match_the_prompt(server, tmux, agent):
    pin = tmux.spawn(["bash", "--norc"], cwd=server.folder)
    after = tmux.submit(pin, "until [ -e go ]; do sleep 0.01; done; echo FINISHED").after
    with pytest.raises(pp.WaitTimeout):
        tmux.wait_for(pin, "FINISHED", since=after, timeout=0.1)
    (server.folder / "go").touch()
    assert tmux.wait_for(pin, "FINISHED", since=after).text.split()[0] == "FINISHED"

    pin, _ = agent("hidden", "folds")
    for text in "the answer", "long " * 40 + "answer":
        found = tmux.wait_for(pin, re.compile("answer.*"), since=tmux.submit(pin, text).after)
        assert re.fullmatch(r"answer \d+", found.match[0])
