"""For your own tests. pytest loads the fixture by itself."""

from _paneproof_entry.plugin import private_tmux, pytest_runtest_makereport
from _paneproof_entry.stand_in import stand_in

__all__ = ["private_tmux", "pytest_runtest_makereport", "stand_in"]
