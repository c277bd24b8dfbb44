"""What remains of a program that has ended: its last lines and its exit status."""

import concurrent.futures
import os
import re
import sys

import pytest

from rig import until

pytestmark = pytest.mark.one_transport


@pytest.mark.long
@pytest.mark.parametrize("lines", [3, 300, 5000])
def test_quick_programs_last_lines_are_almost_never_lost_in_silence(server, tmux, lines):
    def reading(_):
        pin = tmux.spawn(["sh", "-c", f"seq {lines}; echo last"], remain_on_exit=True)
        tmux.wait_exit(pin, 30)
        until(lambda: server.show(pin.pane_id, "#{pane_dead}") == "1")
        found = tmux.read(pin)
        tmux.kill(pin, reap=False)
        return found

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        readings = list(pool.map(reading, range(int(os.environ.get("PROGRAMS", 40)))))
    # tmux can reap a program before the kernel has passed its last write on, and nothing shows
    # that. Under load it befalls one program in thousands, and without our pipe one in three.
    cut = [it for it in readings if not (it.lost or it.text.endswith("\nlast\n"))]
    assert len(cut) <= 1 + len(readings) // 1000, cut
    assert lines > 3 or not any(it.lost for it in readings)


def test_a_program_that_closes_its_terminal_first_still_has_its_status(tmux):
    code = "import os, signal, time; signal.signal(1, signal.SIG_IGN); os.closerange(0, 3); "
    code += "time.sleep(0.02); os._exit(7)"

    def status(_):
        pin = tmux.spawn([sys.executable, "-IS", "-c", code], remain_on_exit=True)
        return until(lambda: (proof := tmux.prove(pin)).status == "gone" and [proof])[
            0
        ].pane.exit_status

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert set(pool.map(status, range(24))) == {7}


@pytest.mark.parametrize("width", [5, 11, 30])
def test_a_narrow_dead_pane_gives_only_its_programs_output(server, tmux, width):
    pin = tmux.spawn(["sh", "-c", "echo one"], remain_on_exit=True, size=(width, 20))
    # Built with utempter, tmux can miss the end of a child until it gets another signal.
    until(lambda: os.kill(server.pid, 17) or re.search("Pane", tmux.capture(pin)))
    assert tmux.read(pin).text == "one\n"
