import contextlib
import os
import socket

import psutil
import pytest

import paneproof as pp
from agents.model import Model

CONFIGURATION = """
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false

[model_providers.mock]
name = "mock"
base_url = "http://127.0.0.1:{port}/v1"
wire_api = "responses"

[projects."{folder}"]
trust_level = "trusted"
"""


class Codex:
    """Starts the real Codex, with a home of its own and a mock for its model."""

    def __init__(self, server, model):
        self.tmux, self.model = pp.Tmux(server.socket, timeout=30), model
        self.folder, self.home = server.folder / "work", server.folder / "codex"
        self.folder.mkdir()
        self.home.mkdir()
        settings = CONFIGURATION.format(port=model.server_port, folder=self.folder)
        (self.home / "config.toml").write_text(settings)
        self.env = {"HOME": str(self.home), "CODEX_HOME": str(self.home)}
        self.argv = [os.environ["CODEX"]]

    def spawn(self, *flags, env=(), **options):
        env = self.env | dict(env)
        return self.tmux.spawn(
            [*self.argv, *flags], env=env, cwd=self.folder, size=(120, 40), **options
        )


@pytest.fixture
def codex(server):
    names = [name for _, name in socket.if_nameindex()]
    addresses = {it.address for each in psutil.net_if_addrs().values() for it in each if it.netmask}
    assert addresses <= {"127.0.0.1", "::1"}, f"{names} lead out; use `make test-agents`"
    with Model() as model:
        codex = Codex(server, model)
        yield codex
        # Its daemons are this test's own, and carry its home.
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("CODEX_HOME") == str(codex.home):
                    process.kill()
