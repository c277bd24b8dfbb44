"""Running a command at a shell's prompt, for its own output and status.

The command is typed as one line of printable ASCII, quoted for `eval`, between two lines of output
that hold a fresh nonce. The line itself has the nonce only in two halves. It starts with a block,
so that a draft in front of it makes a syntax error, and not a longer command.
"""

from __future__ import annotations

import re
import secrets
from contextlib import suppress

from paneproof._backend import steps, waits
from paneproof._backend.interface import Backend
from paneproof._backend.waiting import Deadline, Waiting, work
from paneproof._values.errors import InvalidInput, OutcomeUnknown, Refused, WaitTimeout
from paneproof._values.output import Completed
from paneproof._values.pin import Pin
from paneproof._values.requests import Typing

_PROMPT_SECONDS = 3.0
"""How long a shell may take to show its prompt."""
_TYPING_SECONDS = 30.0
_GOING_ON_SECONDS = 0.5
_LONGEST = 100_000
"""Bytes in a command."""
_INTERRUPTED = re.compile(r"\^C.*\n+.*\S \Z")
_NAMED = "fish", "zsh", "bash"
_VERSIONS = ",".join(f'$(echo "${name.upper()}_VERSION")' for name in _NAMED)
"""Each is asked in a subshell, since a shell may be set to fail on a variable that is unset."""


def _escaped(command: str, octal: str) -> str:
    """`command` with all that a shell, `printf` or a line editor may act on as `octal` codes."""
    data = command.encode("utf-8", "surrogateescape").decode("latin-1")
    return re.sub(r"[^ -~]|['\\!]", lambda it: octal.format(ord(it[0])), data)


def _line(shell: str, command: str, nonce: str) -> str:
    begin = f"printf '%s%s\\n' pp {nonce}"
    end = f"printf '\\n%s%s %d\\n' pp {nonce}"
    if shell == "fish":
        quoted = _escaped(command, "'\\X{:02x}'")
        return f"begin; {begin}; eval '{quoted}'; {end} $status; end"
    # A leading space keeps `eval` from taking the command for an option.
    run = "eval $' {}'".format(_escaped(command, "\\{:03o}"))
    if shell == "zsh":
        return f"{{ {begin}; {run}; }} always {{ {end} $?; }}"
    if shell != "bash":
        # The dot keeps the newlines before it. Without `command`, an error would end the line.
        text = _escaped(command, "\\0{:03o}")
        run = f"pp_text=$(printf %b. ' {text}'); command eval \"unset pp_text;${{pp_text%.}}\""
    return f"(:); {begin}; {run}; {end} $?"


def run(
    backend: Backend, pin: Pin, command: str, typing: Typing, timeout: float | None
) -> Waiting[Completed]:
    """Type `command`, and wait for its end."""
    if "\0" in command or len(command.encode("utf-8", "surrogateescape")) > _LONGEST:
        raise InvalidInput(f"a command has no NUL, and at most {_LONGEST:,} bytes")
    deadline, nonce, typing["is_for_shell"] = Deadline(timeout), secrets.token_hex(6), True
    pin = yield from work(lambda: backend.run(steps.freeze, pin))

    def give(line: str) -> Waiting[str]:
        seconds = _TYPING_SECONDS, min(_PROMPT_SECONDS, max(deadline.left(), 0.5))
        receipt = yield from work(
            lambda: backend.run(steps.submit, pin, line, typing, None, *seconds)
        )
        return receipt.mark

    def wait(
        since: str, *patterns: re.Pattern[str], seconds: float | None = None
    ) -> Waiting[waits.Sighting]:
        seconds = seconds or deadline.left()
        return backend.wait(waits.wait_for, pin, patterns, since, 0.0, seconds, True)

    shell = seen_shell = yield from work(lambda: backend.run(steps.shell_of, pin))
    if shell is None:
        mark = yield from give(f'echo pp""{nonce}:{_VERSIONS}')
        answer = re.compile(rf"pp{nonce}:(\S*),(\S*),(\S*)\n")
        try:
            seen = yield from backend.wait(
                waits.wait_for, pin, [answer], mark, 0.0, _PROMPT_SECONDS
            )
        except WaitTimeout as error:
            raise Refused._showing(
                f"{pin.pane_id} did not answer as a shell does, so the command was not typed",
                error.screen,
                "not_ready",
            ) from None
        versions = answer.findall(seen.text)[0]
        shell = next((name for name, it in zip(_NAMED, versions, strict=True) if it), "sh")

    mark = yield from give(_line(shell, command, nonce))
    end = re.compile(rf"(?:\A|\n)pp{nonce} (\d+)\n")
    try:
        seen = yield from wait(mark, end, _INTERRUPTED)
        if seen.pattern:
            # A builtin may have printed that, just before the shell goes on.
            with suppress(WaitTimeout):
                seen = yield from wait(mark, end, seconds=_GOING_ON_SECONDS)
        if seen.pattern:
            if seen_shell is None or (yield from work(lambda: backend.run(steps.shell_of, pin))):
                raise OutcomeUnknown(f"somebody interrupted the command in {pin.pane_id}")
            seen = yield from wait(mark, end)
    except WaitTimeout as error:
        goal = f"the command in {pin.pane_id} to end, which goes on"
        raise waits.timed_out(deadline, goal, error.screen, error.proof, error.lost) from None
    before, begun, output = seen.text[: seen.start].partition(f"pp{nonce}\n")
    status = int(end.findall(seen.text, seen.start)[0])
    return Completed(output if begun else before, status, seen.lost or not begun)
