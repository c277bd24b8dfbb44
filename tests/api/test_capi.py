"""The C interface gives the Python API's results. `cargo test` catches a stale header."""

import select

import pytest

import paneproof as pp
import rig
from paneproof.capi import HEADER, ffi, lib

STATUS = {
    "live": lib.PANEPROOF_OK,
    "gone": lib.PANEPROOF_GONE,
    "changed": lib.PANEPROOF_CHANGED,
    "unavailable": lib.PANEPROOF_UNAVAILABLE,
}


def text(pointer):
    return ffi.string(pointer).decode()


def make(kind, free, create, *arguments):
    out = ffi.new(f"paneproof_{kind} **")
    assert create(*arguments, out) == lib.PANEPROOF_OK, text(lib.paneproof_message())
    return ffi.gc(out[0], free)


def c_pin(pin):
    return make("pin", lib.paneproof_pin_free, lib.paneproof_pin_parse, str(pin).encode())


@pytest.fixture
def handle(server):
    return make("tmux", lib.paneproof_close, lib.paneproof_open, server.socket.encode(), 30)


def test_pins_and_proofs_equal_pythons(server, handle):
    tmux = pp.Tmux(server.socket)
    pins = [tmux.pin(pane) for pane in server.windows(4)]
    made = make("pin", lib.paneproof_pin_free, lib.paneproof_pin_pane, handle, b"%1")
    assert text(lib.paneproof_pin_text(made)) == str(pins[0])
    assert text(lib.paneproof_version()) == pp.__version__
    server.respawn("%2")
    tmux.claim("%3", "team")
    server("kill-pane", "-t", "%4")
    for _ in range(2):
        for pin in (*pins, pp.Pin("%0"), pp.Pin("%01")):
            status, proof = lib.paneproof_prove(handle, c_pin(pin)), tmux.prove(pin)
            assert (status, text(lib.paneproof_reason())) == (
                STATUS[proof.status],
                proof.reason or "",
            )
        server.restart()


def test_kill_is_guarded(server, handle):
    tmux = pp.Tmux(server.socket)
    stale, worker, leader = (c_pin(tmux.pin(pane)) for pane in (*server.windows(2), "%0"))
    server.respawn("%1")

    def kill(pin, *witnesses):
        status = lib.paneproof_kill(
            handle, pin, list(witnesses) or ffi.NULL, len(witnesses), True, 2
        )
        return status, text(lib.paneproof_reason())

    assert kill(stale) == (lib.PANEPROOF_CHANGED, "identity_changed")
    assert kill(worker, leader, stale) == (lib.PANEPROOF_REFUSED, "witness_failed")
    assert kill(worker, leader) == (lib.PANEPROOF_OK, "killed")
    assert kill(worker) == (lib.PANEPROOF_OK, "already_gone")
    assert list(server.panes()) == ["%0", "%1"]


def test_the_watcher_gives_pythons_events(server, handle):
    watcher = make("watcher", lib.paneproof_watcher_free, lib.paneproof_watch, handle, 0.05)
    events, count = ffi.new("paneproof_event **"), ffi.new("size_t *")
    with pp.Tmux(server.socket).watch() as twin:
        for change in (server.window, lambda: server.respawn("%1"), server.restart):
            change()
            assert select.select([lib.paneproof_watcher_fd(watcher)], [], [], 60)[0]
            assert lib.paneproof_watcher_sync(watcher, False, events, count) == lib.PANEPROOF_OK
            found = [
                (text(e.kind), text(e.pane_id), e.pid, text(e.pin_text))
                for e in events[0][0 : count[0]]
            ]
            assert (
                found
                == [(e.kind, e.pane.id, e.pane.pid, str(e.pane.pin)) for e in twin.sync()]
                != []
            )


def test_the_watcher_proves_as_the_client_does(server, handle):
    watcher = make("watcher", lib.paneproof_watcher_free, lib.paneproof_watch, handle, 3600)
    pin = c_pin(pp.Tmux(server.socket).pin(pane := server.window()))
    assert [lib.paneproof_watcher_prove(watcher, pin) for _ in range(3)] == [lib.PANEPROOF_OK] * 3
    server.respawn(pane)
    assert lib.paneproof_watcher_prove(watcher, pin) == lib.PANEPROOF_CHANGED


def test_null_and_malformed_arguments_are_invalid(handle):
    out, null = ffi.new("paneproof_pin **"), ffi.NULL
    assert {
        lib.paneproof_open(null, -1, ffi.new("paneproof_tmux **")),
        lib.paneproof_open(null, 1, null),
        lib.paneproof_pin_pane(handle, null, out),
        lib.paneproof_pin_parse(b"pp1:\xff", out),
        lib.paneproof_prove(null, null),
        lib.paneproof_kill(handle, c_pin(pp.Pin("%0")), null, 1, True, 1),
        lib.paneproof_watcher_sync(null, True, null, null),
    } == {lib.PANEPROOF_INVALID}
    assert (out[0], lib.paneproof_pin_text(null), lib.paneproof_watcher_fd(null)) == (
        null,
        null,
        -1,
    )


def test_a_c_program_runs_against_the_standalone_library(server, tmp_path):
    library, program = rig.ROOT / "target" / "release", tmp_path / "client"
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{HEADER.parent}", f"-L{library}"]
    source = rig.HELPERS / "client.c"
    rig.output(["cc", *flags, source, "-lpaneproof", f"-Wl,-rpath,{library}", "-o", program])
    pin = pp.Tmux(server.socket).pin(server.window())
    said = rig.output([program, server.socket, pin.pane_id])
    assert said == f"{pp.__version__} {pin}\nkilled\nabsent\n"
