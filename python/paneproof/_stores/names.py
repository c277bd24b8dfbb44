"""Display names that survive a reattach, stored in one plain file for each key."""

from __future__ import annotations

import hashlib
import os
import pathlib
from collections.abc import Callable
from contextlib import suppress

from paneproof import _native
from paneproof._stores import files
from paneproof._values.checks import checked
from paneproof._values.errors import InvalidInput
from paneproof._values.pin import Path

NAME_VARIABLE = "PANEPROOF_NAME"
MOST_NAME = 100_000
"""Bytes in a name, which must fit in an environment variable."""

_LONGEST_FILE_NAME = 255
_ALSO_ESCAPED = str.maketrans({character: f"+{ord(character):X}" for character in "./@"})


def _encoded(name: str) -> bytes:
    """Return a name's bytes. Refuses a name that could not be read back as it was given."""
    content = name.encode("utf-8", "surrogateescape")
    if not name or name != _bare(name) or "\0" in name:
        raise InvalidInput(f"The name {name[:40]!r} is empty, holds a NUL or ends in a line break.")
    if len(content) > MOST_NAME:
        raise InvalidInput(f"The name is {len(content)} bytes, past the limit of {MOST_NAME}.")
    return content


def _bare(text: str) -> str:
    """Return `text` without the byte order mark and final line break that an editor may add."""
    text = text.removeprefix("\ufeff")
    bare = text.rstrip()
    # A name that was written here has no final line break, and keeps its spaces.
    return bare if {"\r", "\n"} & set(text[len(bare) :]) else text


def _has_other_case(path: pathlib.Path) -> bool:
    """Return whether `path` opens a file whose name is spelled in another case."""
    with suppress(OSError):
        if path.samefile(path.with_name(path.name.swapcase())):
            spellings = {it for it in os.listdir(path.parent) if it.lower() == path.name.lower()}
            return bool(spellings) and path.name not in spellings
    return False


@checked
class Names:
    """A directory that holds a display name for each key, each in a plain file.

    A running process cannot be given new environment variables. So a pane's program looks its name
    up by its key, which never changes. A shell script can read the file with `cat`.

    Args:
        directory: The directory, which is created at the first write.

    Examples:
        >>> pp.Names("other").read("tab-1")
        'unknown'
    """

    def __init__(self, directory: Path) -> None:
        self.directory = pathlib.Path(os.path.expanduser(directory)).absolute()
        """The absolute path of the directory."""

    def __repr__(self) -> str:
        return f"Names({str(self.directory)!r})"

    def path(self, key: str) -> pathlib.Path:
        """Return the path of a key's file, which is always inside the directory.

        A key that has only letters, digits, `_`, `%` and `-` is used as the file's name. Other
        characters are escaped. Where the file system ignores case, as on macOS, and a key that
        differs only in case already has that file, the name is a digest of the key instead.

        Examples:
            >>> names.path("tab-1").name
            'tab-1'
        """
        _native.check_name("key", key)
        name = _native.token(key.encode()).translate(_ALSO_ESCAPED)
        plain = self.directory / name
        digest = self.directory / f"++{hashlib.sha256(key.encode()).hexdigest()}"
        if len(name) > _LONGEST_FILE_NAME or os.path.exists(digest) or _has_other_case(plain):
            return digest
        return plain

    def write(self, key: str, name: str) -> None:
        """Set the name of `key`. A reader sees either the old name or the new one, never a part.

        Raises:
            InvalidInput: The name is empty, ends in a line break, or is over 100,000 bytes.
            StoreError: The file cannot be written.

        Examples:
            >>> names.write("tab-1", "builder")
            >>> names.path("tab-1").read_text()
            'builder'
        """
        path, content = str(self.path(key)), _encoded(name)
        self._make()
        with files.reporting(path):
            files.replace(path, content)

    def read(self, key: str, env: str | None = NAME_VARIABLE) -> str:
        """Return the name of `key`.

        Args:
            key: The key.
            env: The environment variable to fall back on if the key has no name.

        Returns:
            The name in the key's file, or else the value of that variable, or else `"unknown"`.

        Raises:
            InvalidInput: The file was saved as UTF-16.
            StoreError: The file exists, but cannot be read.

        Examples:
            >>> names.read("tab-1")
            'unknown'
        """
        path, name = self.path(key), ""
        with files.reporting(str(path)), suppress(FileNotFoundError):
            name = _bare(path.read_bytes().decode("utf-8", "surrogateescape"))
        if "\0" in name:
            raise InvalidInput(f"{str(path)!r} is not UTF-8 text. Save it as UTF-8.")
        return name or (env and os.environ.get(env)) or "unknown"

    def remove(self, key: str) -> None:
        """Delete the name of `key`, if it has one.

        Raises:
            StoreError: The file cannot be deleted.

        Examples:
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
        """Return the environment variable that names a new pane. Refuses what `write` would."""
        _encoded(name)
        return {NAME_VARIABLE: name}

    def _make(self) -> None:
        with files.reporting(str(self.directory)):
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _locked(self, meanwhile: Callable[[], object]) -> files.Lock:
        self._make()
        return files.Lock(str(self.directory), meanwhile)
