"""`subprocess.run` for tmux, which forks only for what needs the binary."""

from __future__ import annotations

import functools
import io
import math
import os
import re
import stat
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE, STDOUT, CompletedProcess
from typing import Any

from paneproof import _native

_TEXT_OPTIONS = "text", "universal_newlines", "encoding", "errors"
_KNOWN = {"stdin", "stdout", "stderr", "input", "capture_output", "timeout", "check", "cwd", "env"}
_KNOWN |= set(_TEXT_OPTIONS)
_NEED_BINARY = "attach-session", "new-session", "start-server", "kill-server", "detach-client"
"""The last two end in another process, which the next command would overtake without a fork."""
_NEVER_ATTACH = re.compile(
    r"(capture|clear|delete|display-m|has|join|kill|link|list|load|move|new-w|paste|pipe|rename"
    r"|resize|respawn|save|select|send|set|show|split|swap|wait).*|display|ls[pw]?|neww"
)
"""Any other command may be an alias or a script that takes the caller's terminal."""
_OPTION = re.compile(r"-([u2N]*)(?:([LSf])(.*))?", re.DOTALL)


def run(args: Any, **options: Any) -> CompletedProcess[Any]:
    """As `subprocess.run`."""
    ran = _without_fork(args, options) if options.keys() <= _KNOWN else None
    if ran is None:
        return subprocess.run(args, **options)
    status, *printed = ran
    is_captured = options.get("capture_output")
    kept: list[Any] = [None, None]
    for index, name in enumerate(("stdout", "stderr")):
        if is_captured or options.get(name) == PIPE:
            kept[index] = printed[index]
        elif options.get(name) is None and printed[index]:
            with suppress(OSError), open(index + 1, "wb", closefd=False) as inherited:
                inherited.write(printed[index])
    if status is None:
        raise subprocess.TimeoutExpired(args, options["timeout"], *(it or None for it in kept))
    if _is_text(options):
        kept = [it if it is None else _wrapped(io.BytesIO(it), options).read() for it in kept]
    done = CompletedProcess(args, status, *kept)
    if options.get("check"):
        done.check_returncode()
    return done


def _is_text(options: Mapping[str, Any]) -> bool:
    return any(map(options.get, _TEXT_OPTIONS))


def _wrapped(data: io.BytesIO, options: Mapping[str, Any]) -> io.TextIOWrapper:
    return io.TextIOWrapper(
        data, options.get("encoding"), options.get("errors"), write_through=True
    )


def _without_fork(args: Any, options: Mapping[str, Any]) -> tuple[int | None, bytes, bytes] | None:
    """`None` if nothing was run. `subprocess` is left to refuse what is malformed."""
    stdin, stdout, stderr = (options.get(name) for name in ("stdin", "stdout", "stderr"))
    given, env, timeout = options.get("input"), options.get("env"), options.get("timeout")
    if (
        not isinstance(args, list | tuple)
        or (stdin, stdout) not in [(i, o) for i in (None, DEVNULL) for o in (None, PIPE, DEVNULL)]
        or stderr not in (None, PIPE, DEVNULL, STDOUT)
        or (options.get("capture_output") and (stdout, stderr) != (None, None))
        or (
            given is not None
            and (stdin or type(given) is not (str if _is_text(options) else bytes))
        )
        or (timeout is not None and timeout <= 0)
    ):
        return None
    words = [os.fsdecode(word) for word in args]
    if not words or os.path.basename(words[0]) != "tmux" or "\0" in "".join(words):
        return None
    flags, commands = _split(words)
    tty = os.ttyname(0) if given is None and stdin is None and os.isatty(0) else ""
    variables = (
        os.environ if env is None else {os.fsdecode(k): os.fsdecode(v) for k, v in env.items()}
    )
    folder = _folder(options.get("cwd"), variables.get("PWD"))
    if not (commands and folder) or _needs_binary(commands, bool(tty)):
        return None
    if (socket := _socket(flags, variables, folder)) is None:
        return None
    if isinstance(given, str):
        (text := _wrapped(data := io.BytesIO(), options)).write(given)
        given = data.getvalue()
        text.close()
    locale = variables.get("LC_ALL") or variables.get("LC_CTYPE") or variables.get("LANG", "")
    is_utf8 = (
        "u" in flags or "TMUX" in variables or "UTF8" in locale.upper().replace("UTF-8", "UTF8")
    )
    pairs = None if env is None else [os.fsencode(f"{k}={v}") for k, v in variables.items()]
    given, seconds = b"" if stdin else given, math.inf if timeout is None else timeout
    caller = is_utf8, tty, folder, pairs
    return _native.invoke(socket, commands, caller, given, stderr == STDOUT, seconds)


def _split(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The binary's own options, and its commands. There are none after an unknown option."""
    flags, rest = dict[str, str](), words[1:]
    while rest and rest[0].startswith("-"):
        if not (option := _OPTION.fullmatch(word := rest.pop(0))) or word == "-":
            return flags, rest if word == "--" else []
        flags |= dict.fromkeys(option[1], "")
        if option[2]:
            flags[option[2]] = option[3] or (rest.pop(0) if rest else "")
    return flags, rest


@functools.lru_cache(1024)
def _is_for_binary(name: str, has_terminal: bool) -> bool:
    is_listed = any(command.startswith(name) for command in _NEED_BINARY)
    return is_listed or (has_terminal and not _NEVER_ATTACH.fullmatch(name))


def _needs_binary(words: Sequence[str], has_terminal: bool) -> bool:
    names = (word for last, word in zip([";", *words], words, strict=False) if last.endswith(";"))
    return any(_is_for_binary(name.rstrip(";"), has_terminal) for name in names)


def _folder(cwd: Any, named: str | None) -> str | None:
    """tmux prefers the name in `PWD`, with its symbolic links."""
    with suppress(OSError):
        real = os.getcwd() if cwd is None else os.path.realpath(os.fsdecode(cwd), strict=True)
        if cwd is None or os.path.isdir(real):
            is_same = named and named != real and os.path.realpath(named) == real
            return named if is_same else real
    return None


def _socket(flags: Mapping[str, str], variables: Mapping[str, str], folder: str) -> str | None:
    if "S" in flags:
        return os.path.join(folder, flags["S"])
    if "L" not in flags and (inherited := variables.get("TMUX", "").partition(",")[0]):
        return os.path.join(folder, inherited)
    home = os.path.join(folder, variables.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}")
    with suppress(OSError):
        facts = os.lstat(home)
        if stat.S_ISDIR(facts.st_mode) and facts.st_uid == os.getuid() and not facts.st_mode & 0o7:
            return f"{home}/{flags.get('L', 'default')}"
    return None
