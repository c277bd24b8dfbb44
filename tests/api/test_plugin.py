import subprocess
import sys

import rig

TESTS = """
import sys

def test_nothing_is_loaded_before_the_fixture_is_used():
    assert "paneproof._native" not in sys.modules

def test_that_fails(private_tmux):
    pin = private_tmux.spawn(["sh", "-c", "trap '' HUP; echo shown $((6 * 7)); exec sleep 600"])
    private_tmux.wait_for(pin, "shown")
    open("pid", "w").write(str(pin.pid))
    assert False
"""


def test_the_fixture_shows_screens_and_leaves_nothing(tmp_path):
    (tmp_path / "test_theirs.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert ("1 failed, 1 passed" in said, "shown 42" in said) == (True, True)
    assert not rig.runs(int((tmp_path / "pid").read_text()))
