"""Keeping one marked block up to date in a file that somebody else owns."""

from __future__ import annotations

import codecs
import os
import re

from paneproof._stores import files
from paneproof._values.checks import checked
from paneproof._values.errors import InvalidInput, Refused
from paneproof._values.log import log
from paneproof._values.pin import Path

VERSION = 1


_STYLES = {
    ("<!--", "-->"): ".md .markdown .html .htm .xml .svg",
    ("//", ""): ".jsonc .json5 .js .mjs .cjs .ts .c .h .cpp .go .java .rs",
    ("/*", "*/"): ".css",
    ("--", ""): ".lua .sql",
    None: ".json .jsonl .ndjson .ipynb .csv .tsv",
}
_FENCE = re.compile(rb"\s*(`{3,}(?=[^`]*$)|~{3,})")


def _comment_style(path: str) -> tuple[str, str]:
    suffix = os.path.splitext(path)[1].lower()
    style = next((style for style, ends in _STYLES.items() if suffix in ends.split()), ("#", ""))
    if style is None:
        message = f"{path!r} is in a format that has no comments, so no block can be marked in it."
        raise Refused(message, "ambiguous")
    return style


def _fence_end(lines: list[bytes], start: int) -> int:
    """Return the index of the line that closes the code fence at `start`, or else `start`."""
    if (fence := _FENCE.match(lines[start])) is None:
        return start
    closes = (
        index
        for index in range(start + 1, len(lines))
        if lines[index].strip().startswith(fence[1]) and not lines[index].strip().strip(fence[1])
    )
    return next(closes, start)


class _Markers:
    """The lines around a block: `OPEN BEGIN marker (paneproof v1) CLOSE`, and one with `END`."""

    def __init__(self, marker: str, comment: tuple[str, str]) -> None:
        self.marker, (self.open, self.close) = marker.strip(), (part.strip() for part in comment)
        if not (self.marker and self.open and (marker + "".join(comment)).isprintable()):
            raise InvalidInput("marker, and the opening of comment, must each be one line of text.")
        if self.close and self.close in self.marker:
            raise InvalidInput(
                f"The marker {marker!r} would close its own comment. Choose another."
            )
        # Any comment style counts, so that a change of style still replaces the block.
        self._pattern = re.compile(
            rb"\s*\S+\s*(BEGIN|END)\s+%s\s+\(paneproof v(\d{1,9})\)\s*\S*\s*"
            % rb"\s+".join(map(re.escape, self.marker.encode().split()))
        )

    def line(self, edge: str) -> bytes:
        return (
            f"{self.open} {edge} {self.marker} (paneproof v{VERSION}) {self.close}".strip().encode()
        )

    def find(self, lines: list[bytes], is_markdown: bool = False) -> list[tuple[int, bytes, int]]:
        """Return the index, edge and version of each marker line that is not merely quoted."""
        own = {self.line(edge): edge.encode() for edge in ("BEGIN", "END")}
        found: list[tuple[int, bytes, int]] = []
        quoted_until = -1
        for index, line in enumerate(lines):
            # Inside a block, fences are the block's own text, and need not pair up.
            if index > quoted_until and len(found) % 2 == 0 and is_markdown and _FENCE.match(line):
                quoted_until = _fence_end(lines, index)
            if index <= quoted_until:
                continue
            if line.strip() in own:
                found.append((index, own[line.strip()], VERSION))
            elif b"(paneproof v" in line and len(line) < 4096 and line.lstrip()[:1] not in b"`>\"'":
                match = self._pattern.fullmatch(line)
                found += [(index, match[1], int(match[2]))] if match else []
        return found


def _span(lines: list[bytes], markers: _Markers, path: str) -> tuple[int, int] | None:
    """Return the indices of the block's two marker lines, if the block is there."""
    found = markers.find(lines, path.lower().endswith((".md", ".markdown")))
    for position, (index, edge, version) in enumerate(found):
        if version > VERSION:
            problem = "is in a newer format. Upgrade paneproof"
        elif position > 1 or (position == 1 and edge == b"BEGIN"):
            problem = "is a marker too many. Remove a block or a marker"
        elif position == 0 and edge == b"END":
            problem = "ends a block that never began. Remove it, or restore the start"
        elif len(found) == 1:
            problem = "begins a block that never ends. Remove it, or restore the end"
        else:
            continue
        raise Refused(f"{path!r}, line {index + 1}, {problem}. The file is unchanged.", "ambiguous")
    return (found[0][0], found[1][0]) if found else None


def _edited(content: bytes, body: list[bytes], markers: _Markers, path: str) -> bytes:
    if b"\0" in content or content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Refused(f"{path!r} is UTF-16 or binary. Save it as UTF-8.", "ambiguous")
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    lines = content.removeprefix(mark).splitlines(keepends=True)
    span = _span(lines, markers, path)

    def ending(line: bytes) -> bytes:
        return line[len(line.rstrip(b"\r\n")) :]

    newline = (ending(lines[span[0] if span else 0]) if lines else b"") or b"\n"
    block = newline.join([markers.line("BEGIN"), *body, markers.line("END")])
    if span:
        lines[span[0] : span[1] + 1] = [block, ending(lines[span[1]])]
    else:
        lines += [newline if lines and not ending(lines[-1]) else b"", block, newline]
    return mark + b"".join(lines)


@checked
def install_block(
    path: Path, text: str, *, marker: str, comment: tuple[str, str] | None = None
) -> bool:
    """Keep a block of your text up to date in a file that somebody else edits, such as `AGENTS.md`.

    The block lies between two comment lines that carry `marker`. An existing block is replaced, and
    a new one goes at the end. Every other byte, the file's mode and any symbolic link stay as they
    were. A missing file is created.

    Args:
        path: The file.
        text: The content of the block.
        marker: The name of the block, which tells it from other blocks in the file.
        comment: The strings that open and close a comment, such as `("/*", "*/")`. By default they
            follow from the file's extension, and an unknown extension gets `#`.

    Returns:
        Whether the file had to be changed.

    Raises:
        Refused: The file's markers do not pair up, `text` contains one, the file is not UTF-8 text,
            or its format has no comments, as JSON has none. The message names any line at fault.
        StoreError: The file cannot be read or written.

    Notes:
        A marker that is only quoted, as in a Markdown code fence, is left alone.

    Examples:
        >>> [pp.install_block("AGENTS.md", "Run the tests.", marker="team") for _ in range(2)]
        [True, False]
    """
    given = os.fspath(path)
    markers = _Markers(marker, comment or _comment_style(given))
    if "\0" in text:
        raise InvalidInput("text holds a NUL character. The file is unchanged.")
    body = text.encode("utf-8", "surrogateescape").splitlines()
    if inside := markers.find(body):
        message = f"Leave out line {inside[0][0] + 1} of the text, which is the block's own marker."
        raise Refused(message, "ambiguous")

    has_written = files.edit(given, lambda content: _edited(content, body, markers, given))
    if has_written:
        log.info("install block %r in %r", marker, given)
    return has_written
