"""Standard output, when it is a terminal, a closed pipe or a full disk."""

import os
import subprocess

import pytest

import rig


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize("words", ["ls", "capture %0", "watch", "doctor --json", "--help"])
def test_a_full_or_closed_output_is_one_line(server, redirection, words):
    if not os.path.exists("/dev/full"):
        pytest.skip("needs /dev/full")
    command = ["sh", "-c", f'"$@" {words} {redirection}', "sh", *rig.PANEPROOF, "-S", server.socket]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr


def test_a_closed_pipe_keeps_the_status(server):
    reading, writing = os.pipe()
    os.close(reading)
    for words, status in ((["ls"], 0), (["prove", "%9"], 3)):
        command = [*rig.PANEPROOF, "-S", server.socket, *words]
        done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, timeout=60)
        assert (done.returncode, done.stderr) == (status, b"")
    os.close(writing)


def test_escapes_reach_a_pipe_and_are_spelled_out_on_a_terminal(run, default, on_terminal):
    pane = default.started("sh", "-c", r"printf '\033[31mred'; exec sleep 600")
    rig.until(lambda: "red" in default("capture-pane", "-p", "-t", pane))
    assert "\x1b[31mred" in run("capture", pane, "--escapes")
    assert "\\x1b[31mred" in on_terminal(f"paneproof capture {pane} --escapes")


def test_a_script_does_not_wait_for_rich_to_load(server):
    code = """
        from paneproof.cli import main
        try:
            main(sys.argv[1:])
        finally:
            assert "rich" not in sys.modules
    """
    for words in ["prove", "%0"], ["ls"]:
        rig.output(rig.script(code, "-S", server.socket, *words))
