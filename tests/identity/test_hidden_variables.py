"""A process whose environment the kernel does not show may still have a key."""

import os
import shutil
import sys

import pytest

import rig
from rig import until

HIDDEN = [
    sys.executable,
    "-c",
    "import ctypes; ctypes.CDLL(None).prctl(4, 0); print('up'); input()",
]


def test_variables_that_cannot_be_read_are_not_taken_for_no_key(server, tmp_path):
    if sys.platform != "linux":
        pytest.skip("makes a process that Linux will not describe")
    if os.getuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("needs setpriv, since root can read every environment")
    code = """
        tmux, names, hidden = pp.Tmux(sys.argv[1]), pp.Names(sys.argv[2]), sys.argv[3:]
        ours = tmux.spawn(hidden, env={"PANEPROOF_KEY": "a"})
        tmux.wait_for(ours, "up")
        key = tmux._backend.core.key_of(ours)
        print(key, tmux.ensure("a", hidden, name="n", names=names) == ours)
        print(tmux.ensure("b", ["cat"], name="n", names=names).pane_id)
        try:
            tmux.ensure("c", hidden, name="n", names=names)
        except pp.Refused as error:
            print(error.code)
    """
    theirs = server.window(*HIDDEN, options=["-e", "PANEPROOF_KEY=c"])
    until(lambda: "up" in server("capture-pane", "-p", "-t", theirs))
    weaken = ["setpriv", "--bounding-set=-all"] if os.getuid() == 0 else []
    said = rig.output([*weaken, *rig.script(code, server.socket, tmp_path, *HIDDEN)])
    assert said.split() == ["a", "True", "%3", "ambiguous"]
