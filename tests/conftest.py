"""The fixtures that all tests share. Each test has a private home directory and tmux socket."""

import contextlib
import gc
import os
import shutil
import sys
from pathlib import Path

import hypothesis
import pytest

import paneproof as pp
import rig

# Only `make test-agents` provides the agent, and the namespaces that it must run in.
collect_ignore = [] if "CODEX" in os.environ else ["real_agents"]

# The temporary directory of macOS is too deep for the path of a socket.
os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/tmp")

USERS_VARIABLES = {
    *("BASH_ENV", "CDPATH", "ENV", "HISTCONTROL", "HISTFILE", "INPUTRC", "PROMPT_COMMAND"),
    *("PS1", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "ZDOTDIR"),
}
"""These would bring the user's own configuration into a test."""

SETSID = "import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])"

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


def pytest_collection_finish():
    # All that exists now lives to the end, so the collector need not walk it again.
    gc.freeze()


@pytest.fixture(scope="session")
def plain_sleep(tmp_path_factory):
    """The path of a `sleep` that can be copied to any name, unlike that of uutils or BusyBox."""
    path = tmp_path_factory.mktemp("sleep") / "sleep"
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    rig.output(["cc", "-o", path, rig.HELPERS / "sleep.c"])
    return path


@pytest.fixture(scope="session", autouse=True)
def portable_programs(request, tmp_path_factory):
    """Gives each system a `setsid`, and a `sleep` whose environment can be read."""
    directory = tmp_path_factory.mktemp("programs")
    if not shutil.which("setsid"):
        (directory / "setsid").write_text(
            f"#!/bin/sh\nexec '{sys.executable}' -IS -c '{SETSID}' \"$@\"\n"
        )
        (directory / "setsid").chmod(0o755)
    if rig.hides_system_variables():
        shutil.copy(request.getfixturevalue("plain_sleep"), directory)
    with pytest.MonkeyPatch.context() as patch:
        if any(directory.iterdir()):
            patch.setenv("PATH", str(directory), prepend=os.pathsep)
        # tmux runs a command of one word in this shell, whatever the user's own is.
        patch.setenv("SHELL", shutil.which("bash") or "/bin/sh")
        # Otherwise Apple's bash starts with an advertisement for zsh.
        patch.setenv("BASH_SILENCE_DEPRECATION_WARNING", "1")
        yield


@pytest.fixture
def system_variables():
    """Declares that a test needs the environment of `sh`, `cat` or another system program."""
    if rig.hides_system_variables():
        pytest.skip("this system hides the environment of its own programs")


@pytest.fixture(autouse=True)
def idle(monkeypatch):
    """A socket with no server yet. Even the default socket lies in its private directory."""
    for name in list(os.environ):
        if name.startswith(("TMUX", "PANEPROOF_")) or name in USERS_VARIABLES:
            monkeypatch.delenv(name)
    with rig.Server(start=False) as server:
        monkeypatch.setenv("TMUX_TMPDIR", str(server.folder))
        monkeypatch.setenv("HOME", str(server.folder))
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
    """Declares that a test needs the kernel to report terminals that open and close."""
    if not pp.Tmux(server.socket)._backend.core.diagnose().notices:
        pytest.skip("the kernel does not report terminals here")
