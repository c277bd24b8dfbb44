"""Whole programs that fork, use other libraries or end, judged by plain `subprocess`."""

import subprocess
import sys
from pathlib import Path

import pytest

PYTHON = [sys.executable, "-Werror", "-Wignore::DeprecationWarning"]
PROGRAMS = Path(__file__).with_name("programs.py")
HELLO, BAD_USAGE = "0 b'hello\\n' False\n", "1 b'' True\n"
BOTH = "(b'hello\\n', b'')"
TIDIED = "300000 300000\n"
OUTPUTS = {
    "fork_during_run": HELLO + BAD_USAGE,
    "fork_before_communicate": f"{BOTH} 0\n",
    "fork_in_a_signal_handler": "b'hello\\n'\n",
    "fork_on_a_loop": HELLO * 2 + BAD_USAGE * 2,
    "under_trio": "300000 1\n",
    "under_anyio": "300000 1\nTrue\n" * 2,
    "under_psutil": "1\n1\n",
    "waiting_for_the_pid": "1\nhello\n1 0\n",
    "ignoring_children": "0\n",
    "with_closed_input": "b'hello\\n' 1\n",
    "timeouts": "None " * 9 + "-9 None\nTrue (b'hello\\n', None) 0\n",
    "killing_the_group_after_a_timeout": "-9\n",
    "interrupted": f"None {BOTH} {BOTH} 0\nNone -9\n",
    "signals_on_a_loop": "None -9\nNone -9\n300000 0\n",
    "many_on_a_loop": "True\n",
    "at_exit": TIDIED,
    "in_a_late_del": TIDIED,
    "in_a_late_del_after_a_call": "hello\n" + TIDIED,
    "on_a_loop_in_a_late_del": "hello\n",
    "in_a_thread_that_outlives_main": TIDIED,
    "exiting_without_waiting": "hello\n",
    "exiting_while_a_thread_waits": "bye\n",
}
# These libraries use the standard module, which only `install` changes.
ONLY_INSTALLED = "under_trio", "under_anyio"


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_program_sees_what_it_would_without_the_drop_in(server, name):
    if name == "on_a_loop_in_a_late_del" and sys.version_info < (3, 14):
        pytest.skip("this Python's own asyncio cannot start a process so late")
    (large := server.folder / "large").write_bytes(b"x" * 300_000)
    server("load-buffer", "-b", "large", large)

    def outcome(runner=(), form=()):
        command = [*PYTHON, *runner, PROGRAMS, name, server.socket, str(server.pid), *form]
        try:
            done = subprocess.run(command, input="", capture_output=True, text=True, timeout=60)
        finally:
            server.resume()
        return done.returncode, done.stdout, done.stderr

    real = outcome()
    assert real[:2] == (0, OUTPUTS[name]), real[2]
    assert outcome(runner=["-m", "paneproof.dropin"]) == real
    if name not in ONLY_INSTALLED:
        assert outcome(form=["module"]) == real
