"""Which conversation a key has last had, in a file that outlasts a reboot.

The agent's pane gets that file's path in a variable, and whoever follows the agent writes it.
"""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from paneproof._agents.entries import Opened
from paneproof._agents.journal import Versioned
from paneproof._agents.kind import Kind
from paneproof._agents.sources.transcript import Transcript
from paneproof._values.errors import StoreError
from paneproof._values.log import log

VARIABLE = "PANEPROOF_CONVERSATION_FILE"


class _Note(Versioned):
    session: str
    home: str


def path_for(server: str, key: str, kind: Kind) -> Path:
    """Return the file of this key on this server's socket."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    name = hashlib.sha256(ascii((os.path.realpath(server), key)).encode()).hexdigest()[:32]
    return Path(state, "paneproof", "conversations", f"{kind.name}-{name}.json").absolute()


def note(path: Path, opened: Opened) -> None:
    """Write down the conversation that is on show."""
    from paneproof._stores import files  # Slow to load, and only an agent with a key needs it.

    content = msgspec.json.encode(_Note(1, opened.session, opened.home))
    try:
        if not (path.exists() and path.read_bytes() == content):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            files.replace(str(path), content)
    except OSError as error:
        log.warning("cannot keep the conversation in %s: %s", path, error.strerror)


def resumable(path: Path, kind: Kind) -> str | None:
    """Return the conversation that a file names, if that has had a prompt."""
    try:
        with suppress(FileNotFoundError):
            if msgspec.json.decode(content := path.read_bytes(), type=Versioned).version != 1:
                raise StoreError(f"{path} was written by a newer paneproof; upgrade")
            noted = msgspec.json.decode(content, type=_Note)
            transcript = kind.find_transcript(Path(noted.home), noted.session)
            if transcript and any(Transcript(kind, transcript).turns_backwards()):
                return noted.session
    except (OSError, msgspec.DecodeError) as error:
        raise StoreError(f"cannot read the last conversation from {path}: {error}") from None
    return None
