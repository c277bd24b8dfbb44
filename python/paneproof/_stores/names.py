"""Names that survive a reattach: one plain file a key."""

from __future__ import annotations

import hashlib
import os
import pathlib
from collections.abc import Callable
from contextlib import suppress

from paneproof import _native
from paneproof._stores import files
from paneproof._values.errors import InvalidInput
from paneproof._values.pin import Path

NAME_VARIABLE = "PANEPROOF_NAME"
MOST_NAME = 100_000
"""Bytes in a name, which must fit in an environment variable."""

_LONGEST_FILE_NAME = 255
_ALSO_ESCAPED = str.maketrans({character: f"+{ord(character):X}" for character in "./@"})


def checked(name: str) -> bytes:
    """A name's bytes, unless it could not be read back as given."""
    content = name.encode("utf-8", "surrogateescape")
    if not name or name != _bare(name) or "\0" in name:
        raise InvalidInput(f"the name {name[:40]!r} is empty, holds a NUL or ends in a line break")
    if len(content) > MOST_NAME:
        raise InvalidInput(f"the name is {len(content)} bytes, past the limit of {MOST_NAME}")
    return content


def _bare(text: str) -> str:
    """Without what an editor or `echo` adds."""
    text = text.removeprefix("\ufeff")
    bare = text.rstrip()
    # A name that was written here has no final line break, and keeps its spaces.
    return bare if {"\r", "\n"} & set(text[len(bare) :]) else text


class Names:
    """A directory of names that a shell can `cat`. Each file is replaced in one step.

    It makes the directory at the first write.

    >>> pp.Names("other").read("tab-1")
    'unknown'
    """

    def __init__(self, directory: Path) -> None:
        self.directory = pathlib.Path(directory).absolute()

    def __repr__(self) -> str:
        return f"Names({str(self.directory)!r})"

    def path(self, key: str) -> pathlib.Path:
        """The key's file, always inside the directory. A key in `[A-Za-z0-9_%-]+` is its own name.

        >>> names.path("tab-1").name
        'tab-1'
        """
        _native.check_name("key", key)
        name = _native.token(key.encode()).translate(_ALSO_ESCAPED)
        if len(name) > _LONGEST_FILE_NAME:
            name = "++" + hashlib.sha256(key.encode()).hexdigest()
        return self.directory / name

    def write(self, key: str, name: str) -> None:
        """Set the key's name. Refuses one that is empty or ends in a line break.

        >>> names.write("tab-1", "builder")
        >>> names.path("tab-1").read_text()
        'builder'
        """
        path, content = str(self.path(key)), checked(name)
        self._make()
        with files.reporting(path):
            files.replace(path, content)

    def read(self, key: str, env: str | None = NAME_VARIABLE) -> str:
        """The name in the key's file, else in the variable `env`, else `"unknown"`.

        A file that was saved as UTF-16 is `InvalidInput`.

        >>> names.read("tab-1")
        'unknown'
        """
        path, name = self.path(key), ""
        with files.reporting(str(path)), suppress(FileNotFoundError):
            name = _bare(path.read_bytes().decode("utf-8", "surrogateescape"))
        if "\0" in name:
            raise InvalidInput(f"{str(path)!r} is not UTF-8 text; save it as UTF-8")
        return name or (env and os.environ.get(env)) or "unknown"

    def remove(self, key: str) -> None:
        """Delete the key's file, if it has one.

        >>> names.write("tab-1", "builder")
        >>> names.remove("tab-1")
        >>> names.read("tab-1")
        'unknown'
        """
        path = self.path(key)
        with files.reporting(str(path)):
            path.unlink(missing_ok=True)

    @staticmethod
    def _exported(name: str) -> dict[str, str]:
        """The variable that gives a new pane its name. Refuses a name that `write` would."""
        checked(name)
        return {NAME_VARIABLE: name}

    def _make(self) -> None:
        with files.reporting(str(self.directory)):
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _locked(self, meanwhile: Callable[[], object]) -> files.Lock:
        self._make()
        return files.Lock(str(self.directory), meanwhile)
