"""Where an agent keeps what it writes of itself."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from paneproof._agents.state import Activity


class AgentRecord(NamedTuple):
    """The files that an agent keeps of itself, found through its process, as of now."""

    version: str | None
    session_id: str
    home: Path
    """The folder in which the agent keeps all its conversations."""
    transcript: Path | None
    files: tuple[Path, ...] = ()
    """Others whose changes matter."""
    activity: Activity | None = None
    """`None` where the transcript must tell it."""
    since: float = 0.0
    """When that last changed."""
    flaw: str = ""
    """Why the activity is `unknown`, if that is not just for the agent's version."""
