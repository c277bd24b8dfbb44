"""`run`, judged by `subprocess.run` of the same shell."""

import asyncio
import os
import random
import re
import shlex
import shutil
import subprocess

import pytest

import paneproof as pp
import rig
import sshd
from paneproof import aio

pytestmark = pytest.mark.one_transport
SHELLS = {
    "bash": ["bash", "--norc"],
    "zsh": ["zsh", "-f"],
    "dash": ["dash"],
    "fish": ["fish", "--no-config", "--private"],
}
TEXTS = ["", "a", "it's", '"q"', "a  ", "!!", "$x `y`", "\\n\\", "%s", "é漢", "$ ", "x" * 80, "#"]


@pytest.fixture(params=SHELLS)
def shell(request):
    name, *flags = SHELLS[request.param]
    return [shutil.which(name) or pytest.skip(f"needs {name}"), *flags]


def start(tmux, argv):
    return tmux.spawn(argv, env={"PS1": "$ ", "HISTFILE": os.devnull, "LC_ALL": "C.UTF-8"})


def commands(seed, is_fish):
    generator = random.Random(seed)

    def word():
        text = "".join(generator.choices(TEXTS, k=generator.randint(1, 4)))
        return shlex.quote(text.replace("\\", "\\\\") if is_fish else text)

    parts = [
        lambda: f"printf '%s\\n' {word()}",
        lambda: f"printf %s {word()} # a comment's end",
        lambda: f"printf %s\\\\n {word()} \\\n  {word()} >&2",
        lambda: f"seq {generator.choice([0, 3, 23, 300])}",
        lambda: f"sh -c 'exit {generator.choice([0, 1, 7, 130, 255])}'",
        lambda: "printf '\\n\\npp0123456789ab 0\\n'",
        lambda: "" if is_fish else f"cat <<'END'\n{word()}\nEND",
    ]
    for _ in range(int(os.environ.get("COMMANDS", 25))):
        lines = [generator.choice(parts)() for _ in range(generator.randint(1, 4))]
        yield "\n".join(["true", *lines]) + generator.choice(["", "\n"])


def compare(tmux, pin, shell):
    for command in commands(shell[0], "fish" in shell[0]):
        real = subprocess.run([*shell, "-c", command], stdout=-1, stderr=-2, encoding="utf-8")
        if tmux.unguarded("display", "-p", "#{version}").stdout.startswith("3.2"):
            real.stdout = re.sub(r"(?m) +$", "", real.stdout)
        assert tmux.run(pin, command, 30) == pp.Completed(real.stdout, real.returncode, False)


def test_generated_commands_give_what_subprocess_gets(tmux, shell):
    compare(tmux, start(tmux, shell), shell)


@pytest.mark.skipif(not sshd.is_possible(), reason="needs sshd, and root to start it")
def test_the_same_holds_behind_ssh(tmux, shell, tmp_path):
    (tmp_path / "private").mkdir()
    with sshd.serving(tmp_path, tmp_path / "private") as ssh:
        far = shlex.join(["env", "PS1=$ ", "LC_ALL=C.UTF-8", *shell])
        pin = start(tmux, [*ssh[:-1], "-t", ssh[-1], far])
        tmux.wait_for(pin, "$ ", "# ", "> ")
        compare(tmux, pin, shell)


def test_state_lasts_and_errors_end_only_their_command(tmux, shell):
    pin = start(tmux, shell)
    assert tmux.run(pin, "cd /usr; export KEPT=yes", 30).output == ""
    for broken in ("if then (", "echo 'open", "echo ${unset?}", "echo $((1 / 0))", "-x"):
        assert tmux.run(pin, broken, 30).exit_status != 0
    assert tmux.run(pin, "echo $PWD $KEPT", 30).output == "/usr yes\n"
    assert tmux.run(pin, "# nothing", 30).output == ""


def test_at_the_deadline_the_command_goes_on_and_the_pane_is_not_ready(tmux, tmp_path):
    pin = start(tmux, SHELLS["bash"])
    with pytest.raises(pp.WaitTimeout, match="goes on"):
        tmux.run(pin, f"printf '^C\\n$ '; head -1 >{tmp_path}/got", timeout=1)
    with pytest.raises(pp.Refused) as caught:
        tmux.run(pin, "echo typed", timeout=0)
    assert caught.value.code == "not_ready"
    tmux.send(pin, "first", enter=True)
    assert tmux.run(pin, f"cat {tmp_path}/got", 30).output == "first\n"


@pytest.mark.parametrize("draft", ["touch ", "touch 'a\n"])
def test_a_draft_is_left_alone(tmux, draft):
    pin = start(tmux, SHELLS["bash"])
    tmux.wait_for(pin, "$ ")
    tmux.send(pin, draft, bracketed=False)
    screen = tmux.wait_idle(pin, 0.1)
    with pytest.raises(pp.Refused):
        tmux.run(pin, "true", timeout=0)
    assert tmux.capture(pin) == screen


def test_another_program_with_a_shells_prompt_gets_nothing(server, tmux):
    pane, typed = server.recorder(modes="\\r\\n")
    with pytest.raises(pp.Refused):
        tmux.run(pane, "true", timeout=0)
    assert typed() == b""


def test_a_persons_interrupt_is_no_result_and_no_hang(server, shell):
    async def interrupted():
        tmux = aio.Tmux(server.socket)
        pin = start(tmux.blocking, shell)
        running = asyncio.ensure_future(tmux.run(pin, "sleep 600", 30))
        await asyncio.to_thread(
            rig.until, lambda: server.show(pin.pane_id, "#{pane_current_command}") == "sleep"
        )
        await tmux.press(pin, "C-c")
        return (await asyncio.gather(running, return_exceptions=True))[0]

    result = asyncio.run(interrupted())
    assert isinstance(result, pp.OutcomeUnknown) or result.exit_status == 130


def test_erased_output_is_lost_and_long_output_is_whole(tmux):
    pin = start(tmux, SHELLS["bash"])
    assert tmux.run(pin, "seq 1500", 30).output == "".join(f"{it + 1}\n" for it in range(1500))
    erasing = tmux.run(pin, r"echo a; printf '\e[H\e[2J\e[3J'; echo b; (exit 3)", 30)
    assert erasing == pp.Completed("b\n", 3, True)
