"""Making a client: its settings, and what the import loads."""

import sys

import pytest

import paneproof as pp
import rig


@pytest.mark.parametrize(
    "options",
    [{"timeout": 0}, {"timeout": float("nan")}, {"transport": "x"}, {"socket_name": "x"}],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(pp.InvalidInput):
        pp.Tmux("socket", **options)


def test_a_submodule_needs_no_import_of_its_own():
    code = "import paneproof as pp; print(pp.aio.Tmux.__module__)"
    assert rig.output([sys.executable, "-c", code]) == "paneproof.aio\n"


def test_importing_loads_no_command_line_or_libtmux():
    code = "import paneproof, sys; print({'click', 'rich', 'libtmux', 'cffi'} & set(sys.modules))"
    assert rig.output([sys.executable, "-c", code]) == "set()\n"
