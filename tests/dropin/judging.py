"""What the drop-in's tests share."""

import contextlib
import resource
from unittest import mock

from paneproof import dropin


@contextlib.contextmanager
def installed():
    dropin.install()
    try:
        yield
    finally:
        dropin.uninstall()


def faults_of_children():
    """Rises with each child that is waited for, since no process runs without a page fault."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


@contextlib.contextmanager
def forks(expected):
    before = faults_of_children()
    # On a busy machine, a shell would otherwise stand in for a command that asyncio awaits.
    with mock.patch("paneproof._dropin.loop._PATIENCE", 60):
        yield
    assert (faults_of_children() > before) == expected


async def on_a_loop(create, command, given=None, **options):
    child = await create(*command, **options)
    return *await child.communicate(given), child.returncode
