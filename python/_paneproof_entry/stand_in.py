"""A stand-in for an agent, which keeps the same kind of record as Claude Code."""

from __future__ import annotations

import datetime
import json
import os
import select
import shutil
import signal
import sys
import tempfile
import textwrap
import time
import tty
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_PASTE_START, _PASTE_END = b"\x1b[200~", b"\x1b[201~"
_DASHES = "╌" * 20
_MENU = ["Do you want to proceed?", "❯ 1. Yes", "  2. Yes, always", "  3. No", "esc to cancel"]


def stand_in(plans: Mapping[str, str] | None = None) -> list[str]:
    r"""The command of an agent that needs no model, for `Agent.start`.

    A prompt tells it what to do, a line at a time: `answer TEXT`, `stall` or `stall SECONDS`,
    `ask COMMAND` for a permission, `fail MESSAGE` or `crash`. It answers anything else with the
    prompt itself. `plans` maps a text to the lines for each prompt that holds that text.

    >>> reviewer = pp.Agent.start(tmux, stand_in({"Review": "stall 0.1\nanswer Looks good."}))
    >>> reviewer.ask("Review my change.").answer
    'Looks good.'
    """
    return [sys.executable, "-IS", __file__, json.dumps(dict(plans or {}))]


class _Agent:
    def __init__(self, folder: Path, plans: dict[str, str]) -> None:
        self._plans, self._session, self._unread = plans, str(uuid.uuid4()), b""
        self._state = folder / "sessions" / f"{os.getpid()}.json"
        self._transcript = folder / "projects" / "-" / f"{self._session}.jsonl"
        for path in self._state, self._transcript:
            path.parent.mkdir(parents=True, exist_ok=True)
        self._started_at = time.time() * 1000
        self._said: list[str] = []

    def _say_state(self, status: str, **more: str) -> None:
        state = {"startedAt": self._started_at, "version": "stand-in", "sessionId": self._session}
        now = {"cwd": "/", "status": status, "statusUpdatedAt": time.time() * 1000}
        (draft := self._state.with_suffix(".new")).write_text(json.dumps(state | now | more))
        draft.replace(self._state)

    def _record(self, kind: str, content: object = "", **more: Any) -> None:
        id, now = str(uuid.uuid4()), datetime.datetime.now(datetime.UTC).isoformat()
        entry = {
            "type": kind,
            "uuid": id,
            "timestamp": now,
            "message": {"id": id, "content": content},
        }
        with self._transcript.open("a") as file:
            file.write(json.dumps(entry | more) + "\n")

    def _draw(self, draft: str = "", dialog: list[str] | None = None) -> None:
        columns, height = os.get_terminal_size()
        wrap = textwrap.TextWrapper(columns // 2 - 4, drop_whitespace=False)
        typed = [row for line in draft.split("\n") for row in wrap.wrap(line) or [""]]
        rows = dialog or [("  " if at else "❯ ") + row for at, row in enumerate(typed)]
        shown = [*(f"  {row[: columns // 2]}" for row in self._said), "─" * 20, *rows][2 - height :]
        text = "\x1b[K\r\n".join(shown) + "\x1b[K\x1b7\r\n" + "─" * 20 + "\x1b[J\x1b8"
        os.write(1, f"\x1b[H{text}".encode())

    def _key(self, seconds: float | None = None) -> str | None:
        """A key, or a paste behind a NUL. `None` if none comes in time."""
        if not self._unread and not select.select([0], [], [], seconds)[0]:
            return None
        self._unread = self._unread or os.read(0, 1 << 16) or sys.exit()
        while self._unread.startswith(_PASTE_START) and _PASTE_END not in self._unread:
            self._unread += os.read(0, 1 << 16)
        if self._unread.startswith(_PASTE_START):
            pasted, _, self._unread = self._unread[len(_PASTE_START) :].partition(_PASTE_END)
            return "\0" + pasted.decode(errors="replace").replace("\r", "\n")
        key, self._unread = self._unread[:1], self._unread[1:]
        return key.decode("latin-1")

    def converse(self) -> None:
        draft = ""
        self._draw()
        self._say_state("idle")
        while True:
            key = self._key() or ""
            if key == "\r" and draft.strip():
                self._take(draft.strip())
            if key in ("\r", "\x03", "\x15"):
                draft = ""
            elif key == "\x7f":
                draft = draft[:-1]
            else:
                draft += key.lstrip("\0\x1b")
            if not self._unread:
                self._draw(draft)

    def _take(self, prompt: str) -> None:
        self._record("user", prompt, origin={"kind": "human"})
        self._say_state("busy")
        self._draw()
        plan = next((lines for text, lines in self._plans.items() if text in prompt), prompt)
        if not self._follow(plan, prompt):
            self._record("user", "[Request interrupted by user]")
        self._record("system", subtype="turn_duration")
        self._draw()
        self._say_state("idle")

    def _follow(self, plan: str, answer: str) -> bool:
        """False if it was interrupted."""
        while plan:
            line, _, later = plan.partition("\n")
            verb, _, rest = line.partition(" ")
            if verb == "answer":
                answer, later = plan.partition(" ")[2], ""
            elif verb == "fail":
                self._record("assistant", rest, isApiErrorMessage=True)
                return True
            elif verb == "crash":
                sys.exit(1)
            elif (verb == "stall" and not self._stall(rest)) or (
                verb == "ask" and not self._ask(rest)
            ):
                return False
            plan = later
        self._record("assistant", answer)
        self._said = [*self._said, *answer.splitlines()][-10:]
        return True

    def _stall(self, seconds: str) -> bool:
        end = time.monotonic() + (float(seconds) if seconds.replace(".", "", 1).isdigit() else 1e6)
        while (left := end - time.monotonic()) > 0:
            os.write(1, f"\x1b7\x1b[H{'|/-*'[int(left * 10) % 4]}\x1b8".encode())
            if self._key(min(left, 0.1)) == "\x1b":
                return False
        return True

    def _ask(self, command: str) -> bool:
        call = {"id": str(uuid.uuid4()), "name": "Bash", "input": {"command": command}}
        self._record("assistant", [{"type": "tool_use", **call}])
        subject = textwrap.wrap(command, os.get_terminal_size().columns - 4)
        self._draw(
            dialog=[" Bash command", _DASHES, *(f" {row}" for row in subject), _DASHES, *_MENU]
        )
        self._say_state("waiting", waitingFor="permission prompt")
        while (key := self._key()) not in ("1", "2", "3", "\r", "\x1b"):
            pass
        self._record("user", [{"type": "tool_result", "tool_use_id": call["id"]}])
        self._say_state("busy")
        self._draw()
        return key in ("1", "2", "\r")


def _main() -> None:
    # Its record is found by a variable that it was started with.
    if os.environ.get("PANEPROOF_STAND_IN") != str(os.getpid()):
        own = {"CLAUDE_CONFIG_DIR": tempfile.mkdtemp(prefix="stand-in-")}
        own["PANEPROOF_STAND_IN"] = str(os.getpid())
        os.execve(sys.executable, sys.orig_argv, os.environ | own)
    folder = Path(os.environ["CLAUDE_CONFIG_DIR"])
    try:
        for number in signal.SIGHUP, signal.SIGTERM:
            signal.signal(number, lambda *_: sys.exit())
        tty.setraw(0)
        os.write(1, b"\x1b[?2004h")
        _Agent(folder, json.loads(sys.argv[1])).converse()
    finally:
        for number in signal.SIGHUP, signal.SIGTERM:
            signal.signal(number, signal.SIG_IGN)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _main()
