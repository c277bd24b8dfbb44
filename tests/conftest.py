import contextlib
import os
from pathlib import Path

import hypothesis
import pytest

import paneproof as pp
import rig

# Only `make test-agents` provides the agent, and the namespaces that it must run in.
collect_ignore = [] if "CODEX" in os.environ else ["real_agents"]

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def idle(monkeypatch):
    """A socket with no server yet. Even the default socket lies in its private folder."""
    for name in list(os.environ):
        if name.startswith(("TMUX", "PANEPROOF_")):
            monkeypatch.delenv(name)
    with rig.Server(start=False) as server:
        monkeypatch.setenv("TMUX_TMPDIR", str(server.folder))
        monkeypatch.setenv("HOME", str(server.folder))
        monkeypatch.delenv("XDG_STATE_HOME", raising=False)
        yield server
        for path in server.folder.glob("tmux-*/*"):
            server("-S", path, "kill-server", check=False)


@pytest.fixture
def server():
    with rig.Server() as server:
        yield server


def pytest_addoption(parser):
    parser.addoption("--transports", default="socket,binary", help="of socket, binary and link")


def pytest_generate_tests(metafunc):
    if "way" in metafunc.fixturenames:
        ways = metafunc.config.getoption("transports").split(",")
        is_slow = metafunc.definition.get_closest_marker("one_transport")
        metafunc.parametrize("way", ways[:1] if is_slow else ways)


@pytest.fixture
def transport(way):
    return "socket" if way == "link" else way


@pytest.fixture
def connect(way, transport):
    def connect(server, timeout=30):
        options = {"transport": transport, "timeout": timeout, "config_file": os.devnull}
        link = {"via": [], "remote_command": rig.PANEPROOF} if way == "link" else {}
        tmux = made.enter_context(pp.Tmux(server.socket, **options, **link))
        # This opens a link, which would otherwise delay the test's first call.
        assert tmux.socket_path == server.socket
        return tmux

    with contextlib.ExitStack() as made:
        yield connect


@pytest.fixture
def tmux(server, connect):
    return connect(server)


@pytest.fixture
def ledger(tmp_path, transport):
    return pp.Ledger(tmp_path / "ledger", transport=transport, timeout=30)


@pytest.fixture
def isolated():
    """Makes a command that runs in a pid namespace of its own, under an init that reaps."""
    command = rig.unshare("--pid", "--fork", "--mount-proc")
    if command is None:
        pytest.skip("this machine forbids a new pid namespace")
    return lambda *script: [*command, "sh", "-c", '"$@"; exit', "init", *rig.script(*script)]


@pytest.fixture
def build():
    """Finds another version of tmux, among those that `make test-matrix` installs."""

    def find(version):
        path = Path(rig.ROOT, "build", f"tmux-{version}", "bin", "tmux")
        if not path.exists():
            pytest.skip(f"needs tmux {version}, which `make test-matrix` installs")
        return path

    return find


@pytest.fixture
def notices(server):
    if not pp.Tmux(server.socket)._backend.core.diagnose().notices:
        pytest.skip("the kernel does not report terminals here")
