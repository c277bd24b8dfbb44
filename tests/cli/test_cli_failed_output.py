"""The command line, when its standard output cannot be written."""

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
