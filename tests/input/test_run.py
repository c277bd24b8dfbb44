"""`run`, judged by `subprocess.run` of the same shell. `CASES=250` is the long form."""

import asyncio
import concurrent.futures
import contextlib
import os
import random
import shlex
import subprocess
import sys
import termios
import time

import pytest

import paneproof as pp
import rig
import shells
import sshd
from paneproof import aio

pytestmark = pytest.mark.one_transport


class Shell:
    """Starts panes of one shell, directly or behind ssh."""

    def __init__(self, tmux, name, folder, ssh=None):
        self.tmux, self.name, self.folder, self.ssh = tmux, name, folder, ssh
        self.argv = shells.argv(name) or pytest.skip(f"needs {name}")

    def start(self, *flags, env=(), **options):
        variables, argv = shells.variables() | dict(env), [*self.argv, *flags]
        if self.ssh:
            far = shlex.join(
                ["env", "-C", str(self.folder), *map("=".join, variables.items()), *argv]
            )
            argv = [*self.ssh[:-1], "-t", self.ssh[-1], far]
        pin = self.tmux.spawn(argv, env=variables, cwd=self.folder, **options)
        rig.until(lambda: self.tmux.capture(pin).strip())
        return pin

    def type(self, pin, text):
        """As a person does, who then waits to see it."""
        before = self.tmux.capture(pin), self.cursor(pin)
        self.tmux.send(pin, text, bracketed=False)
        rig.until(lambda: (self.tmux.capture(pin), self.cursor(pin)) != before)
        self.tmux.wait_idle(pin, 0.1)

    def cursor(self, pin):
        return self.tmux.command(pin, "display-message", "-p", "#{cursor_x} #{cursor_y}")


@pytest.fixture(params=shells.SHELLS)
def name(request):
    return request.param


@pytest.fixture(params=["directly", "behind_ssh"])
def shell(request, tmux, name, tmp_path):
    with contextlib.ExitStack() as stack:
        ssh = None
        if request.param == "behind_ssh":
            if not sshd.is_possible():
                pytest.skip("needs sshd, and root to start it")
            (tmp_path / "private").mkdir()
            ssh = stack.enter_context(sshd.serving(tmp_path, tmp_path / "private"))
        yield Shell(tmux, name, tmp_path, ssh)


@pytest.fixture
def near(tmux, name, tmp_path):
    return Shell(tmux, name, tmp_path)


@pytest.fixture
def bash(tmux, tmp_path):
    return Shell(tmux, "bash", tmp_path)


def refused(tmux, pin):
    with pytest.raises(pp.Refused) as caught:
        tmux.run(pin, "touch entered", timeout=0)
    assert caught.value.code == "not_ready"


def leave_draft_alone(shell, pin, dice):
    """The judge is what the shell runs when the person goes on typing, and presses Enter."""
    tmux, draft, file = shell.tmux, dice.choice(shells.DRAFTS), shell.folder / "draft"
    file.unlink(missing_ok=True)
    steps = 0 if shell.name == "dash" else dice.choice([0, 1, len(draft)])
    shell.type(pin, draft)
    if steps:
        tmux.press(pin, *["Left"] * steps)
        tmux.wait_idle(pin, 0.1)
    refused(tmux, pin)
    expected = f"{draft[: len(draft) - steps]}|{draft[len(draft) - steps :]}"
    if shell.name == "dash":
        tmux.send(pin, "|", bracketed=False)
        tmux.press(pin, "C-r")
        rig.until(lambda: f"\n{expected}" in tmux.capture(pin, join=True))
        tmux.press(pin, "C-u")
    else:
        tmux.press(pin, "|", *["Left"] * (len(draft) - steps + 1))
        tmux.send(pin, "echo '", bracketed=False)
        tmux.press(pin, *["Right"] * (len(draft) + 1))
        tmux.send(pin, "' >draft\r", bracketed=False)
        assert rig.until(lambda: rig.read(file)).decode() == f"{expected}\n"
    tmux.wait_idle(pin, 0.05)


@pytest.mark.long
def test_generated_cases_give_what_subprocess_gets_and_spoil_no_draft(shell):
    tmux, name, dice = shell.tmux, shell.name, random.Random(f"{shell.name}{bool(shell.ssh)}")
    for number in range(int(os.environ.get("CASES", 15))):
        if number % 5 == 0:
            pin = shell.start(size=dice.choice([(40, 10), (80, 24), (133, 50)]))
            options = dice.sample(shells.OPTIONS[name], dice.randint(0, 3))
            setup = [shells.setting_prompt(name, dice.choice(shells.PROMPTS)), *options]
            assert tmux.run(pin, "\n".join(setup), 30).exit_status == 0
        if dice.random() < 0.15:
            tmux.wait_idle(pin, 0.05)
            leave_draft_alone(shell, pin, dice)
        command = shells.command(dice, name)
        real = subprocess.run([*shell.argv, "-c", command], stdout=-1, stderr=-2)
        expected = pp.Completed(real.stdout.decode(), real.returncode, False)
        assert tmux.run(pin, command, 30) == expected, (setup, command)
    assert not {"ran", "entered"} & set(os.listdir(shell.folder))


def test_state_lasts_and_errors_end_only_their_command(tmux, near):
    pin = near.start()
    assert tmux.run(pin, "cd /usr; export KEPT=yes", 30).output == ""
    for broken in ("if then (", "echo 'open", "echo ${unset?}", "echo $((1 / 0))", "-x"):
        assert tmux.run(pin, broken, 30).exit_status != 0
    assert tmux.run(pin, "echo $PWD $KEPT", 30).output == "/usr yes\n"
    assert tmux.run(pin, "# nothing", 30) == pp.Completed("", 0, False)
    assert tmux.run(pin, "{ set; env; } | grep -a '^pp_'", 30).output == ""


CONTINUED = ["touch ran &&", "echo 'a", "touch ran \\", "for a in b; do"]
ASKING = {"bash": "read -ep '$ ' a", "zsh": "vared -cp '$ ' a", "dash": "read -p 'Name: ' a"}
ASKING |= {"fish": "read -P '$ ' a"}


@pytest.mark.long
def test_a_continuation_prompt_and_a_shells_own_question_get_no_command(shell):
    tmux, name = shell.tmux, shell.name
    continuation = "> " if name == "dash" and shell.ssh else "more "
    for line in [*CONTINUED, f"{ASKING[name]}; touch ran"]:
        pin = shell.start(env={"PS2": continuation})
        shell.type(pin, f"{line}\r")
        screen = tmux.capture(pin), shell.cursor(pin)
        refused(tmux, pin)
        rig.until(lambda: (tmux.capture(pin), shell.cursor(pin)) == screen)  # noqa: B023
    assert not {"ran", "entered"} & set(os.listdir(shell.folder))


@pytest.mark.parametrize(("name", "option"), [("bash", "set -o vi"), ("dash", "true")])
def test_a_shell_that_cannot_be_asked_is_judged_by_what_it_last_said(tmux, shell, option):
    pin = shell.start()
    tmux.run(pin, f"{option}; PS2='… '", 30)
    tmux.wait_idle(pin, 0.05)
    shell.type(pin, "touch ran &&\r")
    refused(tmux, pin)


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


@pytest.mark.parametrize("name", ["bash", "zsh", "fish"])
def test_vis_command_mode_is_refused_in_time_and_keeps_its_draft(tmux, near):
    pin = near.start()
    tmux.run(pin, next(it for it in shells.OPTIONS[near.name] if "v" in it[-2:] + it[:7]), 30)
    tmux.wait_idle(pin, 0.05)
    near.type(pin, "touch ran")
    tmux.press(pin, "Escape")
    screen = tmux.wait_idle(pin, 0.7), near.cursor(pin)
    refused(tmux, pin)
    assert (tmux.capture(pin), near.cursor(pin)) == screen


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


def test_at_the_deadline_the_command_goes_on_and_anybody_can_await_it(server, tmux, shell):
    pin = shell.start()
    with pytest.raises(pp.InvalidInput, match="no command"):
        tmux.wait_command(pin)
    with pytest.raises(pp.WaitTimeout, match="goes on"):
        tmux.run(pin, "printf '^C\\nName: '; head -1 >got; sh -c 'exit 3'", timeout=0.7)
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
    pin = shell.start(log=os.devnull if is_piped else None)
    tmux.run(pin, shells.setting_prompt(shell.name, "two\n$ "), 30)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        running = pool.submit(tmux.run, pin, "sh -c 'touch begun; exec sleep 600'; touch ran", 30)
        rig.until((shell.folder / "begun").exists)
        tmux.press(pin, "C-c")
        with contextlib.suppress(pp.OutcomeUnknown):
            assert running.result().exit_status == 130
    assert not (shell.folder / "ran").exists()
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
    assert tmux.run(pin, f"echo {'é' * 20000}", 60).output == "é" * 20000 + "\n"
    rig.until(lambda: tmux.command(pin, "display-message", "-p", "#{pane_pipe}") == "0\n")


def test_no_pager_starts_and_the_shells_own_stays(tmux, near):
    pin = near.start(env={"PAGER": "less", "HOME": str(near.folder)})
    git = "git -c user.name=a -c user.email=a@example.com"
    tmux.run(pin, f"seq 200 >file; git init -q; git add file; {git} commit -qm one", 30)
    assert tmux.run(pin, "true; git show", 30).output.endswith("+199\n+200\n")
    assert tmux.run(pin, "echo $PAGER", 30).output == "less\n"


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
