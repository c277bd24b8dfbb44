"""A guard leaves nothing behind in the server, whether it lets its action through or not."""

import sys

import psutil
import pytest

import paneproof as pp

pytestmark = pytest.mark.one_transport


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="the sizes are those of Linux's allocator")
def test_guarded_sends_hardly_grow_the_server(server, tmux):
    pin, process = tmux.pin(server.recorder()[0]), psutil.Process(server.pid)

    def size_after(count):
        for _ in range(count):
            tmux.send(pin, "x")
        return process.memory_info().rss

    before = size_after(500)
    # What remains is the guard's empty branch: 175 bytes on 3.3a, and from 190 to 210 on 3.6a.
    assert (size_after(5000) - before) / 5000 < (200 if server.release < (3, 4) else 250)


def test_a_refusal_leaves_no_buffer_and_stops_no_other_kill(server, tmux):
    pins = [tmux.pin(pane) for pane in server.windows(3)]
    server("set-hook", "-g", "after-set-buffer", f"select-pane -d -t {pins[0].pane_id}")
    with pytest.raises(pp.Refused):
        tmux.send(pins[0], "secret")
    assert server("list-buffers") == ""
    server(
        "set-option",
        "-p",
        "-t",
        pins[1].pane_id,
        "@paneproof-owner",
        f"1:{pins[1].pane_id}:{pins[1].pid}:other",
    )
    statuses = [outcome.status for outcome in tmux.teardown(pins, reap=False)]
    assert statuses == ["killed", "refused", "killed"]
