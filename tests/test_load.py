"""Many calls at once, stalls, and stores that are large or busy."""

import asyncio
import os
import subprocess
import sys

import pytest

import paneproof as pp
import rig
from paneproof import aio
from rig import until


def test_async_kills_whose_authorize_awaits_a_capture_all_finish(server):
    async def main():
        tmux = aio.Tmux(server.socket, timeout=30)
        together = asyncio.Barrier(40)

        async def authorize(pane):
            await together.wait()
            return await tmux.capture(pane) is not None

        kills = [tmux.kill(pane, authorize=authorize) for pane in server.windows(40)]
        return await asyncio.wait_for(asyncio.gather(*kills), 60)

    assert {outcome.status for outcome in asyncio.run(main())} == {"killed"}


def test_an_async_proof_does_not_queue_behind_kills(server):
    async def main():
        tmux, proven = aio.Tmux(server.socket, timeout=30), asyncio.Event()
        kills = [
            asyncio.create_task(tmux.kill(pane, authorize=lambda _: proven.wait()))
            for pane in server.windows(30)
        ]
        await asyncio.sleep(0)
        proof = await asyncio.wait_for(tmux.prove("%0"), 60)
        proven.set()
        await asyncio.gather(*kills)
        return proof

    assert asyncio.run(main()).status == "live"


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


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize("words", ["ls", "capture %0", "watch", "doctor --json", "--help"])
def test_a_full_or_closed_output_is_one_line(server, redirection, words):
    if not os.path.exists("/dev/full"):
        pytest.skip("needs /dev/full")
    command = ["sh", "-c", f'"$@" {words} {redirection}', "sh", *rig.PANEPROOF, "-S", server.socket]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr


def test_a_sync_reads_no_status(tmp_path):
    if not os.path.exists("/proc/self/io"):
        pytest.skip("counts the bytes read in /proc")
    follower, process = pp.Follower(tmp_path / "follower"), rig.psutil.Process()
    for number in range(30):
        follower.post(f"key{number}", "x" * 1_000_000)
    before = process.io_counters().read_chars
    for shown in ("b", "c", "c"):
        follower.sync([pp.Terminal("t", "a", shown)])
    assert process.io_counters().read_chars - before < 1_000_000


HIDDEN = [
    sys.executable,
    "-c",
    "import ctypes; ctypes.CDLL(None).prctl(4, 0); print('up'); input()",
]


def test_variables_that_cannot_be_read_are_not_taken_for_no_key(server, tmp_path):
    if sys.platform != "linux":
        pytest.skip("makes a process that Linux will not describe")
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


def test_a_closed_store_keeps_no_descriptor_until_a_collection(tmp_path):
    before = rig.descriptors()
    with pp.Ledger(tmp_path / "ledger") as ledger:
        for _ in range(5):
            ledger.replay()
    assert rig.psutil.Process().num_fds() == before
