import contextlib
import os

import pytest

from real_agents.model import Model
from real_agents.programs import PROGRAMS


@pytest.fixture
def start(server):
    """Sets an agent up by its name, with a mock for its model."""

    def start(name):
        if name.upper() not in os.environ:
            pytest.skip(f"needs {name}, which `make test-more-agents` installs")
        program = PROGRAMS[name](server, stack.enter_context(Model()))
        stack.callback(program.close)
        return program

    with contextlib.ExitStack() as stack:
        yield start


@pytest.fixture
def codex(start):
    return start("codex")


@pytest.fixture
def claude(start):
    return start("claude")


@pytest.fixture(params=["claude", "codex"])
def program(request, start):
    return start(request.param)


@pytest.fixture(params=["channel", "screen"])
def either_way(request, program):
    program.direct = request.param == "channel"
