"""Missing, broken and mismatched tmux programs."""

import shlex

import pytest

import impostor
import paneproof as pp
import rig


def wrapper(folder, body):
    path = folder / "wrapper"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("body", ["exec yes", "echo %0 1", "exit 1", "kill -9 $$"])
def test_a_broken_binary_is_unavailable(server, body):
    tmux = pp.Tmux(server.socket, transport="binary", binary=wrapper(server.folder, body))
    assert tmux.prove("%7").status == "unavailable"


def test_a_missing_binary_is_named_and_the_socket_needs_none(server):
    assert (
        "no-tmux" in pp.Tmux(server.socket, transport="binary", binary="no-tmux").prove("%0").detail
    )
    assert pp.Tmux(server.socket, binary="no-tmux").prove("%0").status == "live"


def test_an_unknown_protocol_falls_back_to_the_binary_and_acts_once(server, idle):
    log = idle.folder / "log"
    body = f'shift 3; echo "$*" >> {log}; exec tmux -u -S {shlex.quote(server.socket)} "$@"'
    pane, typed = server.recorder()
    with impostor.serving(idle.socket, lambda request: [impostor.WRONG_VERSION]):
        assert pp.Tmux(idle.socket, transport="socket").prove("%0").reason == "unsupported_version"
        tmux = pp.Tmux(idle.socket, binary=wrapper(idle.folder, body))
        tmux.send(pane, "once")
        assert rig.until(typed) == b"once"
        assert tmux.kill(pane).status == "killed"
    assert log.read_text().count("kill-pan -t") == log.read_text().count("paste-buffe") == 1


def test_tmux_3_1_is_unsupported(build, transport, idle):
    with rig.Server(build("3.1")) as old:
        tmux = pp.Tmux(old.socket, transport=transport, binary=old.binary)
        assert tmux.prove("%0").reason == "unsupported_version"
        with pytest.raises(pp.ProofUnavailable, match="unsupported_version"):
            tmux.kill("%0")
        assert "%0" in old.panes()
    with pytest.raises(pp.ProofUnavailable, match="too old"):
        pp.Tmux(idle.socket, binary=old.binary).spawn(rig.SLEEP)


def test_a_server_newer_than_the_binary_works_through_the_socket(build):
    with rig.Server(build("3.6a")) as new:
        tmux = pp.Tmux(new.socket, binary=build("3.4"))
        pin = tmux.spawn(rig.SLEEP)
        forking = pp.Tmux(new.socket, transport="binary", binary=build("3.4"))
        assert forking.prove(pin).status in ("live", "unavailable")
        assert tmux.kill(pin).status == "killed"
