"""`run` in bare shells. test_setups.py has the generated cases, in people's own set-ups."""

import asyncio
import concurrent.futures
import contextlib
import os
import random
import re
import subprocess
import sys
import termios
import time

import pytest

import paneproof as pp
import rig
import shells
from paneproof import aio
from shells import Shell, refused

pytestmark = pytest.mark.one_transport


@pytest.fixture(params=shells.SHELLS)
def name(request):
    return request.param


@pytest.fixture(params=["directly", "behind_ssh"])
def shell(request, tmux, name, tmp_path):
    if request.param == "directly":
        return Shell(tmux, name, tmp_path)
    if name == "dash":
        pytest.skip("a remote shell needs a line editor")
    return Shell(tmux, name, tmp_path, request.getfixturevalue("ssh"))


@pytest.fixture
def near(tmux, name, tmp_path):
    return Shell(tmux, name, tmp_path)


@pytest.fixture
def bash(tmux, tmp_path):
    return Shell(tmux, "bash", tmp_path)


def test_state_lasts_and_errors_end_only_their_command(tmux, near):
    pin = near.start()
    assert tmux.run(pin, "cd /usr; export KEPT=yes", 30).output == ""
    for broken in ("if then (", "echo (", "echo 'open", "echo ${unset?}", "echo $((1 / 0))", "-x"):
        assert tmux.run(pin, broken, 30).exit_status != 0
    assert tmux.run(pin, "echo $PWD $KEPT", 30).output == "/usr yes\n"
    assert tmux.run(pin, "# nothing", 30) == pp.Completed("", 0, False)
    assert tmux.run(pin, "set | grep -a '^pp_'; env | grep -a '^_*pp'", 30).output == ""


ASKING = {"bash": "read -ep '$ ' a", "zsh": "vared -cp '$ ' a", "dash": "read -p 'Name: ' a"}
ASKING |= {"fish": "read -P '$ ' a"}


@pytest.mark.long
def test_a_continuation_prompt_and_a_shells_own_question_get_no_command(shell):
    """Both prompts are the same, so that nothing can be told from their looks."""
    tmux = shell.tmux

    def refuses_after(line):
        pin = shell.start(env={"PS2": "$ "})
        shell.type(pin, f"{line}\r")
        screen = tmux.capture(pin), shell.cursor(pin)
        refused(tmux, pin)
        rig.until(lambda: (tmux.capture(pin), shell.cursor(pin)) == screen)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(refuses_after, [*shells.CONTINUED, f"{ASKING[shell.name]}; touch ran"]))
    assert not {"ran", "entered"} & set(os.listdir(shell.folder))


@pytest.mark.parametrize("has_run", [False, True])
@pytest.mark.parametrize(("name", "option"), [("bash", "set -o vi"), ("dash", "true")])
def test_a_continuation_prompt_that_a_person_has_chosen_gets_no_command(
    tmux, near, option, has_run
):
    pin = near.start()
    if has_run:
        tmux.run(pin, "true", 30)
        rig.until(lambda: tmux.capture(pin).rstrip().endswith("\n$"))
    near.type(pin, f"{option}; PS2='more '\r")
    near.type(pin, "touch ran &&\r")
    refused(tmux, pin)


@pytest.mark.parametrize("name", ["dash"])
def test_dash_takes_commands_at_any_prompt_that_it_has_reported(tmux, near):
    pin = near.start()
    for prompts in ("PS1='> ' PS2='> '", "PS1='$PWD % '"):
        tmux.run(pin, prompts, 30)
        assert tmux.run(pin, "echo fine", 30).output == "fine\n"
    near.type(pin, "cd /\r")
    assert tmux.run(pin, "pwd", 30).output == "/\n"


@pytest.mark.parametrize(
    "argv", [["sh", "-c", "printf 'Press [ENTER] to continue '; read a; touch ran"], ["dash"]]
)
def test_behind_a_relay_a_line_that_no_editor_holds_gets_no_enter(tmux, ssh, tmp_path, argv):
    shell = Shell(tmux, "dash", tmp_path, ssh)
    shell.argv = argv
    pin = shell.start()
    screen = tmux.capture(pin)
    refused(tmux, pin)
    with pytest.raises(pp.Refused):
        tmux.submit(pin, "touch entered", timeout=0.5)
    rig.until(lambda: tmux.capture(pin) == screen)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("name", ["zsh"])
@pytest.mark.parametrize("draft", ["touch ran\n", "\ntouch ran"])
def test_a_draft_on_another_line_is_found_with_vis_keys(tmux, near, draft):
    pin = near.start()
    tmux.run(pin, "bindkey -v", 30)
    rig.until(lambda: tmux.capture(pin).rstrip().endswith("\n$"))
    tmux.send(pin, draft)
    tmux.press(pin, "Up" if draft.startswith("\n") else "Right")
    screen = tmux.wait_idle(pin, 0.2)
    assert "touch ran" in screen
    refused(tmux, pin)
    rig.until(lambda: tmux.capture(pin) == screen)


@pytest.mark.parametrize("name", ["zsh"])
def test_a_prompt_that_reaches_tmux_late_is_no_draft_with_vis_keys(server, tmux, near):
    """zsh is reading a line, but for tmux the cursor is still in the first column."""
    pin, go = near.start(), near.folder / "go"
    tmux.run(pin, f"bindkey -v; precmd() {{ until [ -e {go} ]; do sleep 0.01; done }}", 30)
    rig.until(lambda: server.show(pin.pane_id, "#{pane_current_command}") == "sleep")
    terminal = os.open(server.show(pin.pane_id, "#{pane_tty}"), os.O_RDWR | os.O_NOCTTY)
    with open(terminal, "wb"), concurrent.futures.ThreadPoolExecutor(1) as pool:
        termios.tcflow(terminal, termios.TCOOFF)
        go.touch()
        running = pool.submit(tmux.run, pin, "echo one", 30)
        rig.until(lambda: server.show(pin.pane_id, "#{@paneproof-probe}") or running.done())
        termios.tcflow(terminal, termios.TCOON)
        assert running.result().output == "one\n"


@pytest.mark.parametrize("name", ["zsh"])
@pytest.mark.parametrize("columns", [20, 57, 200])
def test_zsh_may_be_wrong_about_the_width(tmux, near, columns):
    pin = near.start(env={"COLUMNS": str(columns), "PS1": "a/long/prompt $ "})
    assert [tmux.run(pin, "echo fine", 30).output for _ in range(2)] == ["fine\n"] * 2


@pytest.mark.long
@pytest.mark.parametrize("name", ["bash"])
def test_a_shell_gets_the_whole_timeout_to_start(tmux, shell):
    (shell.folder / "rc").write_text("echo Welcome; until [ -e go ]; do sleep 0.1; done")
    shell.argv = ["bash", "--rcfile", "rc"]
    pin = shell.start()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        running = pool.submit(tmux.run, pin, "echo fine", 30)
        with pytest.raises(pp.Refused):
            tmux.run(tmux.spawn(rig.SLEEP), "true", 30)
        assert not concurrent.futures.wait([running], 0.5).done
        (shell.folder / "go").touch()
        assert running.result().output == "fine\n"


@pytest.mark.parametrize("name", ["bash", "zsh", "dash"])
def test_standard_input_may_be_opened_anew(tmux, near):
    pin = near.start()
    assert tmux.run(pin, "exec </dev/tty", 30) == pp.Completed("", 0, False)
    assert tmux.run(pin, "echo fine", 30).output == "fine\n"


@pytest.mark.parametrize("name", ["bash", "zsh", "fish"])
def test_submit_may_come_straight_after_run(tmux, shell):
    pin = shell.start()
    for number in range(8):
        tmux.run(pin, "true", 30)
        assert tmux.submit(pin, f"echo {number} >>said", timeout=10).enters == 1
    assert tmux.run(pin, "cat said", 30).output.split() == list("01234567")


def test_a_users_prompt_command_runs_and_stays_as_it_was(tmux, bash):
    pin = bash.start(env={"PROMPT_COMMAND": "echo $? >>statuses"})
    tmux.run(pin, "true", 30)
    tmux.submit(pin, 'false; echo "$PROMPT_COMMAND" >hooks; set | grep ^_pp= >>hooks')
    rig.until(lambda: rig.read(bash.folder / "statuses") == b"0\n0\n1\n")
    assert (bash.folder / "hooks").read_text() == "echo $? >>statuses\n"
    for change in ('PROMPT_COMMAND="$PROMPT_COMMAND;touch added"', "readonly PROMPT_COMMAND"):
        assert tmux.run(pin, change, 30) == pp.Completed("", 0, False)
    assert tmux.run(pin, "ls added", 30) == pp.Completed("added\n", 0, False)


@pytest.mark.parametrize("draft", ["touch ran", "touch ran 5% "])
@pytest.mark.parametrize("name", ["bash", "zsh", "fish"])
def test_submit_leaves_a_draft_alone_too(tmux, shell, draft):
    pin = shell.start()
    tmux.run(pin, shells.setting_prompt(shell.name, "➜  src "), 30)
    tmux.wait_for(pin, "\n➜  src ", quiet=0.05)
    shell.type(pin, draft)
    if draft == "touch ran":
        tmux.press(pin, *["Left"] * len(draft))
    screen = tmux.wait_idle(pin, 0.1)
    with pytest.raises(pp.Refused, match="draft"):
        tmux.submit(pin, "true;", timeout=1)
    rig.until(lambda: tmux.capture(pin) == screen)


def test_another_program_with_a_shells_prompt_gets_nothing(server, tmux):
    pane, typed = server.recorder(modes="\\r\\n$ ")
    refused(tmux, pane)
    assert typed() == b""


@pytest.mark.long
@pytest.mark.parametrize("name", ["bash", "zsh", "fish"])
def test_vis_command_mode_is_refused_in_time_and_keeps_its_draft(tmux, shell):
    pin = shell.start()
    tmux.run(pin, shells.VI_KEYS[shell.name], 30)
    tmux.wait_idle(pin, 0.05)
    shell.type(pin, "touch ran")
    typing = shell.cursor(pin)
    tmux.press(pin, "Escape")
    rig.until(lambda: shell.cursor(pin) != typing)
    screen = tmux.wait_idle(pin, 0.1), shell.cursor(pin)
    refused(tmux, pin)
    rig.until(lambda: (tmux.capture(pin), shell.cursor(pin)) == screen)


@pytest.mark.parametrize(
    ("draft", "steps"), [("touch ran", 0), ("é", 0), ("x", 1), ("a@", 0), ("ab", 1)]
)
def test_a_draft_in_vis_insert_mode_is_refused_and_kept(tmux, bash, draft, steps):
    """In that mode, the Right key of bash 3.2 cannot reach the end of a line."""
    pin = bash.start("-o", "vi")
    assert tmux.run(pin, "echo fine", 30).output == "fine\n"
    rig.until(lambda: tmux.capture(pin).rstrip().endswith("\n$"))
    bash.type(pin, draft)
    typing = bash.cursor(pin)
    if steps:
        tmux.press(pin, "Left")
        rig.until(lambda: bash.cursor(pin) != typing)
    screen, cursor = tmux.wait_idle(pin, 0.1), bash.cursor(pin)
    refused(tmux, pin)
    rig.until(lambda: tmux.capture(pin) == screen)
    if not (draft.endswith("@") and shells.has_bash_3()):
        rig.until(lambda: bash.cursor(pin) == cursor)
    assert not os.listdir(bash.folder)


PEXPECT = "import pty; pty.spawn(['bash', '--norc'])"
IDLE = {
    "with a helper": "exec 3< <(sleep 600)",
    "with a hidden cursor": r"printf '\e[?25l'",
    "in a folder": r"mkdir passwords; cd passwords; PS1='\W '",
    "on the alternate screen": r"printf '\e[?1049h'",
}


@pytest.mark.parametrize("line", ["printf unended", "sh -c '(sleep 0.2; echo late) &'"])
def test_a_prompt_that_output_has_displaced_still_takes_commands(tmux, near, line):
    pin = near.start()
    near.type(pin, f"{line}\r")
    tmux.wait_idle(pin, 0.4)
    assert tmux.run(pin, "echo fine", 30).output == "fine\n"


@pytest.mark.parametrize("case", IDLE)
def test_an_idle_shell_is_not_refused(tmux, bash, case):
    pin = bash.start()
    tmux.run(pin, IDLE[case], 30)
    tmux.wait_idle(pin, 0.3)
    assert tmux.run(pin, "echo fine", 30).output == "fine\n"


@pytest.mark.parametrize(
    "argv",
    [
        ["bash", "--rcfile", os.devnull],
        ["bash", "--norc", "-o", "vi"],
        [sys.executable, "-c", PEXPECT],
    ],
)
def test_a_shell_is_found_whatever_started_it(tmux, argv):
    pin = tmux.spawn(argv, env=shells.variables() | {"PS1": "> "})
    assert [tmux.run(pin, "echo fine", 30).output for _ in range(2)] == ["fine\n"] * 2


def test_a_prompt_that_is_drawn_after_the_first_look_is_the_one_that_counts(server, tmux):
    stop_output = "import os, sys, termios as it; it.tcflow(1, it.TCOOFF); "
    late = [sys.executable, "-c", stop_output + "os.execvp('bash', sys.argv[1:])"]
    pin = tmux.spawn([*late, "bash", "--norc", "-o", "vi"], env=shells.variables() | {"PS1": "> "})
    tty = server.show(pin.pane_id, "#{pane_tty}")
    with concurrent.futures.ThreadPoolExecutor() as pool, open(tty, "wb") as terminal:
        first = pool.submit(tmux.run, pin, "echo fine", 30)
        rig.until(lambda: server.show(pin.pane_id, "#{@paneproof-probe}") or first.done())
        termios.tcflow(terminal, termios.TCOON)
    assert first.result().output == tmux.run(pin, "echo fine", 30).output == "fine\n"


def output_so_far(tmux, pin):
    with pytest.raises(pp.WaitTimeout) as raised:
        tmux.wait_command(pin, 0)
    return raised.value.output


def copies(server):
    return [*server.folder.glob(".paneproof-output*")]


def test_the_screen_gives_the_output_so_far_too(tmux, bash):
    pin = bash.start(log=os.devnull)
    with pytest.raises(pp.WaitTimeout):
        tmux.run(pin, "echo one; sleep 600", timeout=0)
    rig.until(lambda: output_so_far(tmux, pin) == "one\n")


@pytest.mark.parametrize("command", ["sleep 600", "read a"])
def test_the_copy_ends_when_a_person_interrupts_and_nobody_waits(server, tmux, near, command):
    pin = near.start()
    tmux.run(pin, "true", 30)
    with pytest.raises(pp.WaitTimeout):
        tmux.run(pin, f"echo begun; {command}", timeout=0)
    tmux.wait_for(pin, "\nbegun\n", quiet=0.2)
    tmux.press(pin, "C-c")
    rig.until(lambda: re.search(r"\npp\w+ (-|\d+)", tmux.capture(pin).rpartition("begun")[2]))
    tmux.wait_idle(pin, 0.1)
    rig.until(
        lambda: near.type(pin, "echo secret\r") or server.show(pin.pane_id, "#{pane_pipe}") == "0"
    )
    assert [b"secret" in it.read_bytes() for it in copies(server)] == [False, False]


@pytest.mark.long
def test_the_copy_has_a_limit(server, tmux, bash):
    # Escape sequences count too, and cost tmux far less than lines that scroll.
    flood = "yes \"$(printf '\\033[m%.0s' $(seq 1000))\" | head -n 13000"
    done = tmux.run(bash.start(), f"echo first; {flood}; echo last; (exit 3)", 120)
    assert (done.output.split(), done.exit_status, done.lost) == (["last"], 3, True)
    assert 16 << 20 <= max(it.stat().st_size for it in copies(server)) <= 32 << 20


def test_a_full_disk_does_not_cost_the_status(tmp_path):
    isolate = rig.unshare("--mount") or pytest.skip("needs a mount namespace")
    code = """
        import subprocess
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32k", "none", sys.argv[1]], check=True)
        tmux = pp.Tmux(f"{sys.argv[1]}/socket", config_file="/dev/null")
        pin = tmux.spawn(["bash", "--norc"])
        try:
            done = tmux.run(pin, "seq 20000; (exit 3)", 60)
        finally:
            tmux.kill(pin)
        print(done.output.split()[-1], done.exit_status, done.lost)"""
    assert rig.output([*isolate, *rig.script(code, tmp_path)]) == "20000 3 True\n"


@pytest.mark.long
def test_the_copies_go_with_a_pane_that_is_killed_by_hand(server, tmux, bash):
    kept, finished, running = (bash.start() for _ in range(3))
    for pin in (kept, finished, finished):
        tmux.run(pin, "printf 'a\\tb'", 30)
    with pytest.raises(pp.WaitTimeout):
        tmux.run(running, "sleep 600", timeout=0)
    assert len(copies(server)) == 4
    for pin in (finished, running):
        server("kill-pane", "-t", pin.pane_id)
    rig.until(lambda: len(copies(server)) == 1)
    assert tmux.wait_command(kept, 30) == pp.Completed("a\tb", 0, False)


def test_at_the_deadline_the_command_goes_on_and_anybody_can_await_it(server, tmux, shell):
    pin = shell.start()
    with pytest.raises(pp.InvalidInput, match="no command"):
        tmux.wait_command(pin)
    tmux.run(pin, "true", 30)
    with pytest.raises(pp.WaitTimeout, match="has not been stopped"):
        tmux.run(pin, "printf '^C\\nName: '; head -1 >got; sh -c 'exit 3'", timeout=0)
    rig.until(lambda: output_so_far(tmux, pin) == "^C\nName: ")
    refused(tmux, pin)
    tmux.send(pin, "first", enter=True, enter_delay=0)
    done = pp.Tmux(server.socket).wait_command(pin, 30)
    assert (done.output.split(), done.exit_status) == (["^C", "Name:", "first"], 3)
    assert tmux.run(pin, "cat got", 30).output == "first\n"


def test_a_question_of_the_command_itself_is_not_its_end(tmux, near):
    pin = near.start()
    with pytest.raises(pp.WaitTimeout):
        tmux.run(pin, f"{ASKING[near.name]}; echo $a >got", timeout=0.7)
    tmux.send(pin, "mine\r", bracketed=False)
    assert tmux.wait_command(pin, 30).exit_status == 0
    assert (near.folder / "got").read_text() == "mine\n"


@pytest.mark.parametrize("is_piped", [False, True])
def test_an_interrupt_or_an_exec_ends_the_wait_and_the_next_command_works(tmux, shell, is_piped):
    # Also by hand, bash 3.2 goes on to the next command of an interrupted list.
    goes_on = shell.name == "bash" and shells.has_bash_3()
    pin = shell.start(log=os.devnull if is_piped else None)
    tmux.run(pin, shells.setting_prompt(shell.name, "two\n$ "), 30)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        running = pool.submit(tmux.run, pin, "sh -c 'touch begun; exec sleep 600'; touch ran", 30)
        rig.until((shell.folder / "begun").exists)
        tmux.press(pin, "C-c")
        with contextlib.suppress(pp.OutcomeUnknown):
            assert running.result().exit_status == (0 if goes_on else 130)
    assert (shell.folder / "ran").exists() == goes_on
    with pytest.raises(pp.OutcomeUnknown, match="without a status"):
        tmux.run(pin, "exec bash --norc", 30)
    assert tmux.run(pin, "exec >log; echo hidden", 30) == pp.Completed("", 0, False)
    assert tmux.run(pin, "cat log >&2", 30).output == "hidden\n"


@pytest.mark.parametrize("name", ["bash", "zsh", "dash"])
def test_set_e_ends_the_shell_only_where_it_would_by_hand(tmux, near):
    pin = near.start(remain_on_exit=True)
    assert tmux.run(pin, "set -e\ntest -f absent && echo x", 30) == pp.Completed("", 1, False)
    assert tmux.run(pin, "echo a; (exit 4); echo b", 30) == pp.Completed("a\n", 4, False)
    assert tmux.wait_exit(pin, 30).pane.exit_status == 4


def test_a_shell_that_ends_with_its_pane_leaves_the_outcome_unknown(tmux, shell):
    with pytest.raises(pp.OutcomeUnknown):
        tmux.run(shell.start(), "exit 3", 30)


def test_output_is_whole_whatever_its_length_and_the_pane(tmux, near):
    pin = near.start(size=(40, 10), history_limit=10, session="small")
    assert tmux.run(pin, "seq 200000", 60).output.split() == [str(it + 1) for it in range(200000)]
    moving = tmux.run(pin, r"printf 'a\n\033[Ab\n\033[2J\033[3J\033[31mc\033[m'", 30)
    assert moving == pp.Completed("a\nb\nc", 0, False)
    if near.name == "bash" and shells.has_bash_3():
        pytest.skip("the line editor of bash 3.2 takes minutes over a line this long")
    assert tmux.run(pin, f"echo {'é' * 20000}", 60).output == "é" * 20000 + "\n"
    rig.until(lambda: tmux.command(pin, "display-message", "-p", "#{pane_pipe}") == "0\n")


def test_no_pager_starts_and_the_shells_own_stays(tmux, near):
    pin = near.start(env={"PAGER": "less", "HOME": str(near.folder)})
    git = "git -c user.name=a -c user.email=a@example.com"
    tmux.run(pin, f"seq 200 >file; git init -q; git add file; {git} commit -qm one", 30)
    assert tmux.run(pin, "true; git show", 30).output.endswith("+199\n+200\n")
    assert tmux.run(pin, "echo $PAGER", 30).output == "less\n"


def test_a_program_is_told_of_no_pager_though_the_shell_has_no_such_variable(tmux, near):
    pin = near.start(env={"PAGER": None, "GIT_PAGER": None})
    (near.folder / "show").write_text('echo "${PAGER-unset} ${GIT_PAGER-unset}"')
    assert tmux.run(pin, f"sh {near.folder}/show", 30).output == "cat cat\n"
    assert tmux.run(pin, "printenv GIT_PAGER PAGER", 30) == pp.Completed("", 1, False)


def test_a_users_pipe_stays_and_the_screen_gives_the_output(server, tmux, bash):
    pin, log = bash.start(), bash.folder / "log"
    tmux.run(pin, "true", 30)
    server("pipe-pane", "-t", pin.pane_id, f"cat >>{log}")
    assert tmux.run(pin, "seq 1500", 30).output == "".join(f"{it + 1}\n" for it in range(1500))
    erasing = tmux.run(pin, r"echo a; printf '\e[H\e[2J\e[3J'; echo b; (exit 3)", 30)
    assert erasing == pp.Completed("b\n", 3, True)
    rig.until(lambda: b"1500\r\n" in rig.read(log))
    assert server.show(pin.pane_id, "#{pane_pipe}") == "1"


def test_a_pipe_that_a_user_opens_meanwhile_stays_too(server, tmux, bash):
    pin = bash.start()
    with pytest.raises(pp.WaitTimeout):
        tmux.run(pin, "echo a; read line", timeout=0)
    tmux.wait_for(pin, "\na\n")
    server("pipe-pane", "-t", pin.pane_id, "cat >/dev/null")
    tmux.send(pin, "b", enter=True, enter_delay=0)
    assert tmux.wait_command(pin, 30) == pp.Completed("a\nb\n", 0, False)
    assert server.show(pin.pane_id, "#{pane_pipe}") == "1"


def test_callers_at_once_each_get_their_own_output(tmux, bash):
    pin = bash.start()
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        outputs = pool.map(lambda number: tmux.run(pin, f"echo {number}", 30).output, range(12))
        assert list(outputs) == [f"{number}\n" for number in range(12)]


@pytest.mark.long
def test_a_caller_that_is_killed_or_cancelled_blocks_no_later_one(server, tmux, near):
    pin, dice = near.start(), random.Random(1)
    code = """
        tmux = pp.Tmux(sys.argv[1])
        print(flush=True)
        while True:
            tmux.run(sys.argv[2], "true")"""

    async def cancelled():
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(dice.uniform(0, 0.01)):
                await aio.Tmux(server.socket).run(pin, "true")

    for _ in range(6):
        with subprocess.Popen(rig.script(code, server.socket, pin), stdout=-1) as caller:
            caller.stdout.readline()
            time.sleep(dice.uniform(0, 0.03))
            caller.kill()
        assert tmux.run(pin, "echo next", 30).output == "next\n"
        asyncio.run(cancelled())
        assert tmux.run(pin, "echo next", 30).output == "next\n"
