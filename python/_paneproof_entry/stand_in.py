"""A stand-in for an agent, with the same kind of record and channel as Claude Code."""

from __future__ import annotations

import contextlib
import datetime
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
import tty
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

_PASTE_START, _PASTE_END = b"\x1b[200~", b"\x1b[201~"
_DASHES = "╌" * 20
_CHOICES = ["Yes", "Yes, always", "No"]
_ESCAPE, _NEWS = "\x1b", "news"


def stand_in(plans: Mapping[str, str] | None = None) -> list[str]:
    r"""The command of an agent that needs no model, for `Agent.start`.

    A prompt tells it what to do, a line at a time: `answer TEXT`, `stall` or `stall SECONDS`,
    `ask COMMAND`, `write PATH` or `plan TEXT` for a permission, `question TEXT | CHOICE | CHOICE`,
    `fail MESSAGE` or `crash`. Without an `answer` it repeats the last thing that it was told: the
    prompt, a reason or an answer. Steering takes the place of the lines that are left. `plans` maps
    a text to the lines for each prompt that holds that text. It runs and writes nothing.

    >>> reviewer = pp.Agent.start(tmux, stand_in({"Review": "stall 0.1\nanswer Looks good."}))
    >>> reviewer.ask("Review my change.").answer
    'Looks good.'
    """
    return [sys.executable, "-IS", __file__, json.dumps(dict(plans or {}))]


class _Mod:
    """Does the part of paneproof's mod, if the stand-in was given one."""

    def __init__(self, arguments: list[str]) -> None:
        self._helper, self._unread = None, b""
        self.pipes: list[int] = []
        if "--plugin-dir" in arguments:
            script = Path(arguments[arguments.index("--plugin-dir") + 1], "hooks/helper.js")
            command = json.loads(script.read_text().partition("=")[2])
            self._helper = subprocess.Popen(
                command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
            self.pipes = [it.fileno() for it in [self._helper.stdout] if it]

    def tell(self, event: str, **facts: object) -> None:
        if self._helper and self._helper.stdin and self.pipes:
            with contextlib.suppress(BrokenPipeError):
                self._helper.stdin.write(json.dumps({"event": event, **facts}).encode() + b"\n")

    def orders(self) -> list[dict[str, Any]]:
        if not (data := os.read(self.pipes[0], 1 << 16)):
            self.pipes = []
        *lines, self._unread = (self._unread + data).split(b"\n")
        return [json.loads(line) for line in lines]


class _Agent:
    def __init__(self, folder: Path, plans: dict[str, str], mod: _Mod) -> None:
        self._folder, self._plans, self._mod, self._unread = folder, plans, mod, b""
        self._state = folder / "sessions" / f"{os.getpid()}.json"
        for name in "sessions", "projects/-":
            (folder / name).mkdir(parents=True, exist_ok=True)
        self._started_at = time.time() * 1000
        self._said: list[str] = []
        self._draft = self._last_told = ""
        self._steering: str | None = None
        self._asking: str | None = None
        self._armed: dict[str, Any] | None = None
        self._decision: dict[str, Any] | None = None
        self._is_aborted = False

    def _open_session(self) -> None:
        self._session = str(uuid.uuid4())
        self._transcript = self._folder / "projects" / "-" / f"{self._session}.jsonl"
        self._mod.tell("session", id=self._session, version="stand-in")
        self._say_state("idle")

    def _perform(self, order: dict[str, Any]) -> str:
        """Gives the refusal, if there is one."""
        match order["do"]:
            case "fill" if self._draft:
                return "draft"
            case "fill":
                self._armed, self._draft = order, order["shown"]
            case "unfill" if armed := self._armed:
                self._armed, self._draft = None, self._draft.replace(armed["shown"], "")
            case "decide" if order["id"] == self._asking and not self._decision:
                self._decision = order["decision"]
            case "unfill" | "decide":
                return "too late"
            case "steer":
                self._steering = order["text"]
            case "abort":
                self._is_aborted = True
            case "clear":
                self._open_session()
        return ""

    def _say_state(self, status: str, **more: str) -> None:
        state = {"startedAt": self._started_at, "version": "stand-in", "sessionId": self._session}
        now = {"cwd": "/", "status": status, "statusUpdatedAt": time.time() * 1000}
        (draft := self._state.with_suffix(".new")).write_text(json.dumps(state | now | more))
        draft.replace(self._state)
        self._mod.tell("state", status=status)

    def _record(self, kind: str, content: object = "", **more: Any) -> None:
        id, now = str(uuid.uuid4()), datetime.datetime.now(datetime.UTC).isoformat()
        entry = {
            "type": kind,
            "uuid": id,
            "timestamp": now,
            "message": {
                "id": id,
                "content": content,
                "model": "stand-in",
                "usage": more.pop("usage", None),
            },
        }
        with self._transcript.open("a") as file:
            file.write(json.dumps(entry | more) + "\n")

    def _draw(self, dialog: list[str] | None = None) -> None:
        columns, height = os.get_terminal_size()
        wrap = textwrap.TextWrapper(columns // 2 - 4, drop_whitespace=False)
        typed = [row for line in self._draft.split("\n") for row in wrap.wrap(line) or [""]]
        rows = dialog or [("  " if at else "❯ ") + row for at, row in enumerate(typed)]
        shown = [*(f"  {row[: columns // 2]}" for row in self._said), "─" * 20, *rows][2 - height :]
        text = "\x1b[K\r\n".join(shown) + "\x1b[K\x1b7\r\n" + "─" * 20 + "\x1b[J\x1b8"
        os.write(1, f"\x1b[H{text}".encode())

    def _key(self, seconds: float | None = None) -> str | None:
        """A key, a paste behind a NUL, or `_NEWS` after an order. `None` if none comes in time."""
        ready = [0] if self._unread else select.select([0, *self._mod.pipes], [], [], seconds)[0]
        if not ready:
            return None
        if 0 not in ready:
            for order in self._mod.orders():
                self._mod.tell("performed", number=order["number"], refusal=self._perform(order))
            return _NEWS
        self._unread = self._unread or os.read(0, 1 << 16) or sys.exit()
        while self._unread.startswith(_PASTE_START) and _PASTE_END not in self._unread:
            self._unread += os.read(0, 1 << 16)
        if self._unread.startswith(_PASTE_START):
            pasted, _, self._unread = self._unread[len(_PASTE_START) :].partition(_PASTE_END)
            return "\0" + pasted.decode(errors="replace").replace("\r", "\n")
        key, self._unread = self._unread[:1], self._unread[1:]
        return key.decode("latin-1")

    def converse(self) -> None:
        self._draw()
        self._open_session()
        while True:
            key, typed = self._key() or "", self._draft.strip()
            if key in ("\r", "\x03", "\x15"):
                self._draft = ""
            elif key == "\x7f":
                self._draft = self._draft[:-1]
            elif key != _NEWS:
                self._draft += key.lstrip("\0\x1b")
            if key == "\r" and typed:
                armed, self._armed = self._armed, None
                self._mod.tell("submitted", origin="caller" if armed else "human")
                self._take(armed["text"] if armed else typed)
            if not self._unread:
                self._draw()

    def _take(self, prompt: str) -> None:
        self._last_told, self._steering, self._is_aborted = prompt, None, False
        self._record("user", prompt, origin={"kind": "human"})
        self._mod.tell("start", id=str(uuid.uuid4()), text=prompt)
        self._say_state("busy")
        self._draw()
        reason, answer = self._follow(self._plan_for(prompt))
        if reason == "aborted":
            self._record("user", "[Request interrupted by user]")
        elif reason == "error":
            self._record("assistant", answer, isApiErrorMessage=True)
        else:
            self._answer(prompt, answer)
        self._record("system", subtype="turn_duration")
        self._draw()
        self._mod.tell("complete", reason=reason, answer=answer)
        self._say_state("idle")

    def _plan_for(self, prompt: str) -> str:
        return next((lines for text, lines in self._plans.items() if text in prompt), prompt)

    def _answer(self, prompt: str, answer: str) -> None:
        """A word counts as a token."""
        usage = {"input_tokens": len(prompt.split()), "output_tokens": len(answer.split())}
        for line in answer.splitlines(keepends=True):
            self._mod.tell("text", message="answer", text=line)
        self._mod.tell("response", is_main=True, model="stand-in", **usage)
        self._record("assistant", answer, usage=usage)
        self._said = [*self._said, *answer.splitlines()][-10:]

    def _follow(self, plan: str) -> tuple[str, str]:
        """Why the turn has ended, and its answer or its error."""
        while plan:
            line, _, later = plan.partition("\n")
            verb, _, rest = line.partition(" ")
            if verb == "answer":
                return "answer", plan.partition(" ")[2]
            if verb == "fail":
                return "error", rest
            if verb == "crash":
                sys.exit(1)
            if verb == "stall":
                self._stall(rest)
            elif call := _call_for(verb, rest):
                self._ask(call)
            if self._is_aborted:
                return "aborted", ""
            if (steering := self._steering) is not None:
                later, self._last_told, self._steering = self._plan_for(steering), steering, None
            plan = later
        return "answer", self._last_told

    def _stall(self, seconds: str) -> None:
        end = time.monotonic() + (float(seconds) if seconds.replace(".", "", 1).isdigit() else 1e6)
        while (left := end - time.monotonic()) > 0 and not (self._is_aborted or self._steering):
            os.write(1, f"\x1b7\x1b[H{'|/-*'[int(left * 10) % 4]}\x1b8".encode())
            if self._key(min(left, 0.1)) == _ESCAPE:
                self._is_aborted = True

    def _ask(self, call: _Call) -> None:
        id = self._asking = str(uuid.uuid4())
        self._record(
            "assistant", [{"type": "tool_use", "id": id, "name": call.tool, "input": call.input}]
        )
        for event in "use", "ask":
            self._mod.tell(event, id=id, tool=call.tool, input=call.input)
        items = [f"{' ' if at else '❯'} {at + 1}. {it}" for at, it in enumerate(call.choices)]
        self._draw([*call.heading, *items, "esc to cancel"])
        self._say_state(
            "waiting", waitingFor="input needed" if call.question else "permission prompt"
        )
        while not (self._decision or self._is_aborted):
            key = self._key()
            self._decision = self._decision or _decision_for(call, key)
        decision, self._decision, self._asking = self._decision or {}, None, None
        if decision.get("behavior") == "allow":
            answers = decision.get("updatedInput", {}).get("answers")
            self._last_told = answers[call.question] if answers else self._last_told
            self._mod.tell("run", id=id, answers=answers)
        elif decision.get("interrupt", not decision):
            self._is_aborted = True
        else:
            self._last_told = decision["message"]
        self._record("user", [{"type": "tool_result", "tool_use_id": id}])
        self._mod.tell("return", id=id)
        self._say_state("busy")
        self._draw()


class _Call(NamedTuple):
    tool: str
    input: dict[str, object]
    heading: list[str]
    choices: list[str] = _CHOICES
    question: str = ""


def _call_for(verb: str, rest: str) -> _Call | None:
    subject = [
        _DASHES,
        *(f" {row}" for row in textwrap.wrap(rest, os.get_terminal_size().columns - 4)),
        _DASHES,
    ]
    question, *choices = (it.strip() for it in rest.split("|"))
    asked = {"question": question, "options": [{"label": it} for it in choices]}
    return {
        "ask": _Call(
            "Bash", {"command": rest}, [" Bash command", *subject, "Do you want to proceed?"]
        ),
        "write": _Call(
            "Write",
            {"file_path": rest},
            [
                " Create file",
                f" {rest}",
                _DASHES,
                f"Do you want to create {os.path.basename(rest)}?",
            ],
        ),
        "plan": _Call(
            "ExitPlanMode", {"plan": rest}, [" Plan", *subject, "Do you want to proceed?"]
        ),
        "question": _Call("AskUserQuestion", {"questions": [asked]}, [question], choices, question),
    }.get(verb)


def _decision_for(call: _Call, key: str | None) -> dict[str, Any] | None:
    """What a person decides with this key."""
    numbers = {str(number): choice for number, choice in enumerate(call.choices, 1)}
    choice = numbers.get("1" if key == "\r" else key or "")
    if choice and call.question:
        return {"behavior": "allow", "updatedInput": {"answers": {call.question: choice}}}
    if key == _ESCAPE or choice == "No":
        return {"behavior": "deny", "interrupt": True}
    return {"behavior": "allow"} if choice else None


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
        _Agent(folder, json.loads(sys.argv[1]), _Mod(sys.argv[2:])).converse()
    finally:
        for number in signal.SIGHUP, signal.SIGTERM:
            signal.signal(number, signal.SIG_IGN)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _main()
