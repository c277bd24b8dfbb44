"""Whatever keeps a whole answer from arriving, a pane is never taken for gone."""

import itertools
import os
import resource

import pytest

import impostor
import paneproof as pp
import rig
from impostor import EXIT, frames, printed

SERVER = b"tmux 3.4 1 1 done"


ROW = b"%0 5 $0 @0  open"


@pytest.mark.parametrize("pane", ["", "%01", "3", "main:0", "%1;kill-server", "%1\n", "%-1", "%\0"])
def test_a_malformed_id_sends_nothing(idle, connect, pane):
    with impostor.serving(idle.socket, lambda request: []) as requests:
        assert connect(idle).prove(pane).reason == "invalid_pane_id"
        with pytest.raises(pp.ProofUnavailable, match="not a pane id"):
            connect(idle).kill(pane)
    assert requests == []


def listing(*texts):
    return lambda request: [printed(frames(request, *texts)) + EXIT]


def test_the_impostor_can_also_answer_well(idle):
    with impostor.serving(idle.socket, listing(ROW, SERVER)):
        assert [pane.pid for pane in pp.Tmux(idle.socket).snapshot()] == [5]


@pytest.mark.parametrize(
    "answer",
    [
        lambda request: [],
        lambda request: [EXIT],
        lambda request: [b"HTTP/1.1 400 Bad Request\r\n\r\n"],
        lambda request: [printed(frames(request, ROW, SERVER))[:-9]],
        lambda request: [printed(b"%0 5\n") + EXIT],
        lambda request: itertools.repeat(printed(b"x" * 16_000)),
        lambda request: itertools.repeat(impostor.message(306, b"x" * 16_000)),
        listing(ROW),
        listing(SERVER),
        listing(SERVER, b"end"),
        listing(SERVER, ROW, b"end"),
        listing(SERVER, b"     open"),
        listing(b"%0 five $0 @0  open", SERVER),
        listing(b"%0 5 $0 @0  ", SERVER),
        listing(ROW, b"%0 6 $0 @0  open", SERVER),
        listing(ROW, b"tmux 3.4 1"),
    ],
)
def test_a_cut_garbled_or_endless_reply_is_unavailable(idle, answer):
    with impostor.serving(idle.socket, answer):
        tmux = pp.Tmux(idle.socket, timeout=60)
        assert tmux.prove("%7").reason in ("malformed_snapshot", "query_failed")
        with pytest.raises(pp.ProofUnavailable):
            tmux.snapshot()


def test_a_pane_that_tmux_has_closed_and_not_yet_freed_is_absent(idle):
    with impostor.serving(idle.socket, listing(SERVER, b"%7 5  @3  open", b"end")):
        assert pp.Tmux(idle.socket).prove("%7") == pp.Gone("absent")


def test_a_trickle_does_not_outlast_the_deadline(idle):
    with impostor.serving(idle.socket, lambda request: itertools.repeat(printed(b"x"))):
        assert pp.Tmux(idle.socket, timeout=0.2).prove("%0").reason == "timeout"


def test_a_refusing_server_is_denied(idle):
    refusal = impostor.message(203, b"\0\0\0\0access not allowed\0")
    with impostor.serving(idle.socket, lambda request: [refusal]):
        assert pp.Tmux(idle.socket).prove("%0").reason == "denied"


@pytest.mark.parametrize("mode", [0o700, 0o777])
def test_another_users_server_is_denied(server, mode):
    if os.getuid() != 0 or (mode == 0o777 and server.release < (3, 3)):
        pytest.skip("needs root, to become another user, and for an open socket tmux 3.3")
    for path, bits in ((server.folder, 0o755), (server.socket, mode)):
        os.chmod(path, bits)
    code = """
        import os
        tmux = pp.Tmux(sys.argv[1])
        os.setuid(65534)
        print(tmux.prove(sys.argv[2]).reason, tmux.prove("%7").reason)
    """
    pin = pp.Tmux(server.socket).pin("%0")
    assert rig.output(rig.script(code, server.socket, pin)) == "denied denied\n"


def test_an_action_whose_reply_is_lost_is_not_sent_again(idle):
    def answer(request):
        if b"if-shel" not in request:
            separator = frames(request, b"")[:16] + b"|"
            blank_fields = separator * request.count(separator)
            yield printed(frames(request, SERVER, blank_fields + ROW, b"end"))

    with impostor.serving(idle.socket, answer) as requests, pytest.raises(pp.OutcomeUnknown):
        pp.Tmux(idle.socket).kill("%0")
    assert sum(b"if-shel" in request for request in requests) == 1


@pytest.mark.local
def test_running_out_of_descriptors_is_never_gone(server, tmux):
    pin = tmux.pin("%0")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    base, seen = rig.descriptors(), set()
    try:
        for limit in range(3, base + 16):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limits[1]))
            seen |= {tmux.prove(pin).status, tmux.prove("%0").status}
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert seen == {"unavailable", "live"}
