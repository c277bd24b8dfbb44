"""Tools for your own tests: a stand-in agent, and a fixture that pytest loads by itself."""

import importlib.util

from _paneproof_entry.stand_in import stand_in

__all__ = ["stand_in"]

if importlib.util.find_spec("pytest"):
    from _paneproof_entry.plugin import private_tmux, pytest_runtest_makereport

    __all__ += ["private_tmux", "pytest_runtest_makereport"]
