"""What a store reads, and what it keeps open."""

import os

import pytest

import paneproof as pp
import rig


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


def test_a_closed_store_keeps_no_descriptor_until_a_collection(tmp_path):
    before = rig.descriptors()
    with pp.Ledger(tmp_path / "ledger") as ledger:
        for _ in range(5):
            ledger.replay()
    assert rig.psutil.Process().num_fds() == before
