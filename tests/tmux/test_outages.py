"""A server that is stalled, or that allows a client only to read."""

import os

import pytest

import paneproof as pp
import rig


def test_a_stalled_capture_is_unavailable(server, connect):
    tmux = connect(server, timeout=1)
    pin = tmux.pin("%0")
    with server.stalled(), pytest.raises(pp.ProofUnavailable) as raised:
        tmux.capture(pin)
    assert raised.value.proof.reason in ("timeout", "link_down")


def test_a_read_only_client_is_denied(server):
    if os.getuid() != 0 or server.release < (3, 3):
        pytest.skip("needs root, to become another user, and tmux 3.3")
    os.chmod(server.folder, 0o755), os.chmod(server.socket, 0o777)
    server("server-access", "-ar", rig.output(["id", "-un", "65534"]).strip())
    code = """
        import os
        tmux = pp.Tmux(sys.argv[1])
        os.setuid(65534)
        try:
            tmux.kill(sys.argv[2], reap=False)
        except pp.ProofUnavailable as error:
            print(error.proof.reason)
    """
    pin = pp.Tmux(server.socket).pin("%0")
    assert rig.output(rig.script(code, server.socket, pin)) == "denied\n"
    assert list(server.panes()) == ["%0"]
