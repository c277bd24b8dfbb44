import contextlib
import os
import socket

import psutil
import pytest

import paneproof as pp
import rig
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

    def spawn_and_trust(self, follower, **options):
        """Install the hooks, and answer the menu that they bring up."""
        words = "hooks", "install", "codex", "--file", self.home / "hooks.json"
        rig.output([*rig.PANEPROOF, *words, "--follower", follower.path])
        pin = self.spawn(**options)
        self.tmux.wait_for(pin, "Trust all", quiet=1, timeout=120)
        self.tmux.press(pin, "Down", "Enter", gap=0.3)
        rig.until(lambda: "trusted_hash" in (self.home / "config.toml").read_text())
        return pin

    def processes(self):
        """Its daemons are this test's own, and carry its home."""
        found = psutil.process_iter(["environ"])
        return [
            it for it in found if (it.info["environ"] or {}).get("CODEX_HOME") == str(self.home)
        ]


@pytest.fixture
def codex(server):
    names = [name for _, name in socket.if_nameindex()]
    addresses = {it.address for each in psutil.net_if_addrs().values() for it in each if it.netmask}
    assert addresses <= {"127.0.0.1", "::1"}, f"{names} lead out; use `make test-agents`"
    with Model() as model:
        codex = Codex(server, model)
        yield codex
        for process in codex.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()
