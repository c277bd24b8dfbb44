"""The pytest plugin that provides the `private_tmux` fixture.

pytest loads it on every run, so it imports paneproof only when a test uses the fixture.
"""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    import paneproof as pp


@pytest.fixture
def private_tmux(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator[pp.Tmux]:
    """Yield a `Tmux` with a socket of its own, whose server ignores the user's configuration.

    The server and the processes in its panes are ended after the test. If the test fails, its
    report shows the screen of each pane.
    """
    import paneproof as pp

    for name in ("TMUX", "TMUX_PANE"):
        monkeypatch.delenv(name, raising=False)
    # Use /tmp, because TMPDIR can be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="paneproof-", dir="/tmp") as directory:
        tmux = request.node.stash[_TMUX] = pp.Tmux(f"{directory}/socket", config_file=os.devnull)
        try:
            yield tmux
            tmux.teardown(tmux.find(no_server_ok=True), grace=0.2, daemons=True)
        finally:
            command = ["tmux", "-N", "-S", tmux.socket_path, "kill-server"]
            subprocess.run(command, capture_output=True, timeout=10)


_TMUX: pytest.StashKey[pp.Tmux] = pytest.StashKey()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Add each pane's screen to the report of a failure."""
    report = yield
    if report.failed and (tmux := item.stash.get(_TMUX, None)) is not None:
        import paneproof as pp

        with suppress(pp.Error):
            for pane in tmux.find(no_server_ok=True):
                if (title := f"tmux pane {pane.id}") not in dict(report.sections):
                    report.sections.append((title, tmux.capture(pane).rstrip()))
    return report
