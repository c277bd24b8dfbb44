"""Remembers the last conversation of each key, in a file that outlasts a reboot.

The agent's pane gets that file's path in an environment variable. The helper writes the file.
Without a helper, any caller that observes the agent writes it.
"""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from paneproof._agents.entries import Opened
from paneproof._agents.journal import Versioned, copy_ids
from paneproof._agents.kind import Kind
from paneproof._agents.sources.transcript import Transcript
from paneproof._values.errors import StoreError
from paneproof._values.log import log

VARIABLE = "PANEPROOF_CONVERSATION_FILE"


class _Note(Versioned):
    session: str
    home: str
    first: str | None = None
    """The conversation in which the agent last started with a prompt in its command."""
    passes_ids: bool = False
    """The conversation was to be resumed and could not be, so the next one takes over its ids."""


def path_for(server: str, key: str, kind: Kind) -> Path:
    """Return the file of this key on this server's socket."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    name = hashlib.sha256(ascii((os.path.realpath(server), key)).encode()).hexdigest()[:32]
    return Path(state, "paneproof", "conversations", f"{kind.name}-{name}.json").absolute()


def note(path: Path, opened: Opened) -> None:
    """Save the agent's current conversation."""
    old = None
    with suppress(StoreError):
        old = _read(path)
    if old and old.passes_ids and old.session != opened.session:
        try:
            copy_ids(Path(old.home), old.session, Path(opened.home), opened.session)
        except (OSError, StoreError) as error:
            log.warning("cannot keep the ids of conversation %s: %s", old.session, error)
    first = (old and old.first) or opened.session
    _write(path, _Note(1, opened.session, opened.home, first))


def expect_start(path: Path, *, passes_ids: bool) -> None:
    """Note whether the next conversation to be saved takes over the ids of the last.

    A crash can keep a first prompt out of the transcript, though the model has had it. There is
    then nothing to resume, but that prompt must not be given again.
    """
    _update(path, passes_ids=passes_ids)


def expect_prompt(path: Path) -> None:
    """Note that the next conversation to be saved gets the prompt of the agent's command."""
    _update(path, first=None)


def resumable(path: Path, kind: Kind) -> str | None:
    """Return the conversation that the file names, or `None` if it has had no prompt."""
    if (noted := _read(path)) is None:
        return None
    transcript = kind.find_transcript(Path(noted.home), noted.session)
    try:
        has_turn = transcript and any(Transcript(kind, transcript).turns_backwards())
    except OSError as error:
        raise StoreError(f"cannot read the last conversation from {transcript}: {error}") from None
    return noted.session if has_turn else None


def transcripts(path: Path, kind: Kind) -> list[Path]:
    """Return the transcripts that may contain the prompt from the agent's command line."""
    if (noted := _read(path)) is None:
        return []
    sessions = {noted.session, noted.first or noted.session}
    return [*filter(None, (kind.find_transcript(Path(noted.home), it) for it in sessions))]


def _update(path: Path, **changes: object) -> None:
    """Change some fields of the file, if there is one that can be read."""
    with suppress(StoreError):
        if old := _read(path):
            _write(path, replace(old, **changes))


def _read(path: Path) -> _Note | None:
    try:
        if msgspec.json.decode(content := path.read_bytes(), type=Versioned).version != 1:
            raise StoreError(f"{path} was written by a newer paneproof; upgrade")
        return msgspec.json.decode(content, type=_Note)
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise StoreError(f"cannot read the last conversation from {path}: {error}") from None


def _write(path: Path, noted: _Note) -> None:
    from paneproof._stores import files  # Slow to load, and only an agent with a key needs it.

    content = msgspec.json.encode(noted)
    try:
        if not (path.exists() and path.read_bytes() == content):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            files.replace(str(path), content)
    except OSError as error:
        log.warning("cannot keep the conversation in %s: %s", path, error.strerror)
