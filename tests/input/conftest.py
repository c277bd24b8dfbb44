import pytest

import sshd


@pytest.fixture(scope="session")
def ssh(tmp_path_factory):
    """The command that reaches one OpenSSH server, which all these tests share."""
    if not sshd.is_possible():
        pytest.skip("needs sshd, and root to start it")
    with sshd.serving(tmp_path_factory.mktemp("sshd"), tmp_path_factory.mktemp("private")) as ssh:
        yield ssh
