"""A stand-in for an agent. Like a real one, it has a screen, a record and a channel.

Its record and its channel carry the entries of `paneproof._agents.entries`, as JSON.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import textwrap
import time
import tty
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

_PASTE_START, _PASTE_END = b"\x1b[200~", b"\x1b[201~"
_DASHES = "╌" * 20
_CHOICES = ["Yes", "Yes, always", "No"]
_ESCAPE, _ORDER = "\x1b", "order"
_KEPT = 86400
"""Seconds for which a conversation can be resumed."""
_VERBS = "answer", "ask", "write", "plan", "question", "cd", "stall", "fail", "crash"
_Json = dict[str, Any]


def stand_in(plans: Mapping[str, str] | None = None) -> list[str]:
    r"""Return the command of a scripted agent that needs no model, to pass to `Agent.start`.

    For each prompt, the stand-in follows a script, one line at a time. It never runs a command or
    writes one of your files.

    | Line | What the stand-in does |
    |---|---|
    | `answer TEXT` | Ends the turn. The rest of the script is its answer. |
    | `ask COMMAND` | Asks for permission to run a command. |
    | `write PATH` | Asks for permission to write a file. |
    | `plan TEXT` | Asks for approval of a plan. |
    | `question TEXT` | Asks a question. Add each choice after a vertical bar. |
    | `cd DIRECTORY` | Sets the `cwd` of its later requests. |
    | `stall SECONDS` | Works for that long, or with no number until it is steered or interrupted. |
    | `fail MESSAGE` | Fails the turn with that error. |
    | `crash` | Exits in the middle of the turn. |

    Args:
        plans: A script for each of some texts. A prompt that contains one of the texts gets its
            script. Any other prompt is its own script, and its unknown lines are skipped.

    Raises:
        InvalidInput: A script in `plans` has a line that is not in the table.

    Notes:
        If a script has no `answer`, the stand-in repeats the last thing that it was told: the
        prompt, your reason for a denial, or your answer to a question. A steering message replaces
        the rest of the script. Conversations are kept in `TMPDIR`, and can be resumed for a day.

    Examples:
        >>> reviewer = pp.Agent.start(tmux, stand_in({"Review": "stall 0.1\nanswer Looks good."}))
        >>> reviewer.ask("Review my change.").answer
        'Looks good.'
    """
    # This file also runs as a script, which cannot import paneproof.
    from paneproof._values.checks import conform
    from paneproof._values.errors import InvalidInput
    from paneproof._values.mistakes import wrong_type

    if isinstance(plans, str):
        advice = f"To follow that script at every prompt, give {{'': {plans[:40]!r}}}."
        raise wrong_type("stand_in(): plans", "a dict", plans, advice)
    scripts = conform(plans, Mapping[str, str] | None, "stand_in(): plans") or {}
    for text, script in scripts.items():
        if mistake := _mistake_in(script):
            raise InvalidInput(f"stand_in(): in plans[{text!r}], {mistake}")
    return [sys.executable, "-IS", __file__, json.dumps(scripts)]


def _mistake_in(script: str) -> str | None:
    """Describe the first line of a script that the stand-in would skip or misread."""
    for line in filter(str.strip, script.split("\n")):
        verb, _, rest = line.partition(" ")
        if verb == "answer":
            break
        if verb not in _VERBS:
            return f"the line {line!r} must begin with one of these words: {', '.join(_VERBS)}."
        if verb == "stall" and rest and not _is_number(rest):
            return f"the line {line!r} must end with a number of seconds, such as 0.5, or nothing."
    return None


def _is_number(text: str) -> bool:
    return text.replace(".", "", 1).isdigit()


def _new_id() -> str:
    return os.urandom(16).hex()


def _entry(type: str, **facts: object) -> _Json:
    return {"type": type, **facts}


class _Channel:
    """The pipes to paneproof's helper, if the stand-in was told to start one."""

    def __init__(self, command_file: str | None) -> None:
        self._helper, self._unread = None, bytearray()
        self.pipes: list[int] = []
        if command_file is not None:
            command = json.loads(Path(command_file).read_text())
            self._helper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self.pipes = [it.fileno() for it in [self._helper.stdout] if it]

    def tell(self, *entries: _Json) -> None:
        if self._helper and self._helper.stdin and self.pipes:
            with contextlib.suppress(BrokenPipeError):
                self._helper.stdin.write(json.dumps(entries).encode() + b"\n")
                self._helper.stdin.flush()

    def orders(self) -> list[_Json]:
        self._unread += (data := os.read(self.pipes[0], 1 << 16))
        self.pipes = self.pipes if data else []
        *lines, self._unread = self._unread.split(b"\n") if b"\n" in data else [self._unread]
        return [json.loads(line) for line in lines]


class _Call(NamedTuple):
    tool: str
    input: _Json
    heading: list[str]
    choices: list[str] = _CHOICES
    question: str = ""


class _Agent:
    def __init__(self, home: Path, plans: dict[str, str], channel: _Channel) -> None:
        self._home, self._plans, self._channel, self._unread = home, plans, channel, b""
        self._said: list[str] = []
        self._draft = self._last_told = ""
        self._prompt: _Json | None = None
        """The order for the current turn. A typed prompt is stored in the same form."""
        self._steering: str | None = None
        self._asking: str | None = None
        self._decision: _Json | None = None
        self._is_stopped, self._cwd = False, os.getcwd()

    def converse(self, session: str | None) -> None:
        self._draw()
        self._open_session(session)
        while True:
            key, typed = self._key() or "", self._draft.strip()
            if key in ("\r", "\x03", "\x15"):
                self._draft = ""
            elif key == "\x7f":
                self._draft = self._draft[:-1]
            elif key != _ORDER:
                self._draft += key.lstrip("\0\x1b")
            if key == "\r" and typed:
                self._prompt = {"text": typed}
            if self._prompt is not None:
                self._take(self._prompt)
            elif not self._unread and key != _ORDER:
                self._draw()

    def _open_session(self, session: str | None = None) -> None:
        self._transcript = self._home / f"{(session := session or _new_id())}.jsonl"
        self._transcript.touch()
        place = {"home": str(self._home), "transcript": str(self._transcript)}
        self._opened = _entry("Opened", session=session, version="stand-in", **place)
        self._say(doing="idle", told=[self._opened])

    def _say(self, *entries: _Json, doing: str = "", told: list[_Json] | None = None) -> None:
        """Record entries and an activity, and send them over the channel.

        The entries in `told` are sent but not recorded.
        """
        activity = [_entry("Doing", activity=doing)] if doing else []
        if entries:
            with self._transcript.open("a") as file:
                file.writelines(json.dumps(it | {"delivery": None}) + "\n" for it in entries)
        self._channel.tell(*entries, *(told or []), *activity)
        if doing:
            state = {"opened": self._opened, "doing": activity[0] | {"since": time.time()}}
            (draft := self._home / f"{os.getpid()}.new").write_text(json.dumps(state))
            draft.replace(draft.with_suffix(".json"))

    def _perform(self, order: _Json) -> str | None:
        """Carry out an order, and return why it was refused, or an empty string.

        Returns `None` for a prompt that is accepted, which is confirmed when its turn begins.
        """
        is_busy = self._prompt is not None
        match order["do"]:
            case "prompt" if not (is_busy or self._draft):
                self._prompt = order
                return None
            case "prompt":
                return "busy" if is_busy else "its input holds a draft"
            case "decide" if order["id"] == self._asking and not self._decision:
                self._decision = order
                self._channel.tell(_entry("Settled", id=order["id"]), _WORKING)
            case "decide":
                return "too late"
            case "steer" if is_busy:
                self._steering = order["text"]
            case "steer":
                return "no turn is running"
            case "stop":
                self._is_stopped = True
            case "compact" | "clear" if is_busy:
                return "the agent is not idle"
            case "clear":
                self._open_session()
        return ""

    def _draw(self, dialog: list[str] | None = None) -> None:
        columns, height = os.get_terminal_size()
        wrap = textwrap.TextWrapper(columns // 2 - 4, drop_whitespace=False)
        typed = [row for line in self._draft.split("\n") for row in wrap.wrap(line) or [""]]
        rows = dialog or [("  " if at else "❯ ") + row for at, row in enumerate(typed)]
        shown = [*(f"  {row[: columns // 2]}" for row in self._said), "─" * 20, *rows][2 - height :]
        text = "\x1b[K\r\n".join(shown) + "\x1b[K\x1b7\r\n" + "─" * 20 + "\x1b[J\x1b8"
        os.write(1, f"\x1b[H{text}".encode())

    def _key(self, seconds: float | None = None) -> str | None:
        """Return the next key, or `None` if nothing comes in time.

        A paste is returned whole, after a NUL. `_ORDER` means that the channel has been read.
        """
        pipes = self._channel.pipes
        if not (ready := [0] if self._unread else select.select([0, *pipes], [], [], seconds)[0]):
            return None
        if 0 not in ready:
            for order in self._channel.orders():
                if (refusal := self._perform(order)) is not None:
                    self._channel.tell(_entry("Performed", number=order["number"], refusal=refusal))
            return _ORDER
        self._unread = self._unread or os.read(0, 1 << 16) or sys.exit()
        while self._unread.startswith(_PASTE_START) and _PASTE_END not in self._unread:
            self._unread += os.read(0, 1 << 16)
        if self._unread.startswith(_PASTE_START):
            pasted, _, self._unread = self._unread[len(_PASTE_START) :].partition(_PASTE_END)
            return "\0" + pasted.decode(errors="replace").replace("\r", "\n")
        key, self._unread = self._unread[:1], self._unread[1:]
        return key.decode("latin-1")

    def _take(self, order: _Json) -> None:
        prompt = self._last_told = order["text"]
        self._steering, self._is_stopped = None, False
        began = _entry("Began", key=_new_id(), at=time.time(), prompt=prompt)
        taken = [_entry("Performed", number=order["number"], refusal="")] if "do" in order else []
        self._say(began | {"delivery": order.get("delivery")}, doing="working", told=taken)
        self._draw()
        how, text = self._follow(self._plan_for(prompt))
        entries = []
        if how == "done":
            entries += [_entry("Said", message="answer", text=it) for it in text.splitlines(True)]
            # A word counts as a token.
            tokens = {"input_tokens": len(prompt.split()), "output_tokens": len(text.split())}
            entries.append(_entry("Used", model="stand-in", **tokens))
            self._said = [*self._said, *text.splitlines()][-10:]
        stopped = _entry("Stopped", how=how, text=text, at=time.time())
        self._prompt = None
        self._draw()
        self._say(*entries, stopped, doing="idle")

    def _plan_for(self, prompt: str) -> str:
        return next((lines for text, lines in self._plans.items() if text in prompt), prompt)

    def _follow(self, plan: str) -> tuple[str, str]:
        """Return how the turn has ended, and its answer or its error."""
        while plan:
            line, _, later = plan.partition("\n")
            verb, _, rest = line.partition(" ")
            if verb == "answer":
                return "done", plan.partition(" ")[2]
            if verb == "fail":
                return "failed", rest
            if verb == "crash":
                sys.exit(1)
            if verb == "stall":
                self._stall(rest)
            elif verb == "cd":
                self._cwd = os.path.join(self._cwd, rest)
            elif call := _call_for(verb, rest):
                self._ask(call)
            if self._is_stopped:
                return "interrupted", ""
            if (steering := self._steering) is not None:
                later, self._last_told, self._steering = self._plan_for(steering), steering, None
            plan = later
        return "done", self._last_told

    def _stall(self, seconds: str) -> None:
        end = time.monotonic() + (float(seconds) if _is_number(seconds) else 1e6)
        while (left := end - time.monotonic()) > 0 and not (self._is_stopped or self._steering):
            os.write(1, f"\x1b7\x1b[H{'|/-*'[int(left * 10) % 4]}\x1b8".encode())
            if self._key(min(left, 0.1)) == _ESCAPE:
                self._is_stopped = True

    def _ask(self, call: _Call) -> None:
        id = self._asking = _new_id()
        kind = "question" if call.question else "permission"
        facts = {"id": id, "tool": call.tool, "input": call.input, "cwd": self._cwd}
        items = [f"{' ' if at else '❯'} {at + 1}. {it}" for at, it in enumerate(call.choices)]
        self._draw([*call.heading, *items, "esc to cancel"])
        asked = _entry("Asked", kind=kind, call=facts)
        self._say(_entry("Called", call=facts), doing=kind, told=[asked])
        while not (self._decision or self._is_stopped):
            key = self._key()
            self._decision = self._decision or _decision_for(call, key)
        decision, self._decision, self._asking = self._decision or {}, None, None
        if decision.get("answers"):
            self._last_told = decision["answers"][0][0]
        elif decision.get("reason"):
            self._last_told = decision["reason"]
        elif not decision.get("allow"):
            self._is_stopped = True
        self._say(_entry("Settled", id=id, has_ended=True), doing="working")
        self._draw()


_WORKING = _entry("Doing", activity="working")


def _call_for(verb: str, rest: str) -> _Call | None:
    if verb == "question":
        question, *choices = (it.strip() for it in rest.split("|"))
        asked = {"question": question, "options": [{"label": it} for it in choices]}
        return _Call("AskUserQuestion", {"questions": [asked]}, [question], choices, question)
    tools = {"ask": ("Bash", "command"), "write": ("Write", "file_path")}
    if (tool := (tools | {"plan": ("ExitPlanMode", "plan")}).get(verb)) is None:
        return None
    rows = (f" {row}" for row in textwrap.wrap(rest, os.get_terminal_size().columns - 4))
    heading = [f" {tool[0]}", _DASHES, *rows, _DASHES, "Do you want to proceed?"]
    return _Call(tool[0], {tool[1]: rest}, heading)


def _decision_for(call: _Call, key: str | None) -> _Json | None:
    """Return what a person decides with this key."""
    numbers = {str(number): choice for number, choice in enumerate(call.choices, 1)}
    choice = numbers.get("1" if key == "\r" else key or "")
    if choice and call.question:
        return {"allow": True, "answers": [[choice]]}
    if key == _ESCAPE or choice == "No":
        return {"allow": False}
    return {"allow": True} if choice else None


def _remove_old_records(home: Path) -> None:
    for path in home.iterdir():
        with contextlib.suppress(OSError):
            is_old = time.time() - path.stat().st_mtime > _KEPT
            if is_old and path.suffix == ".jsonl":
                path.unlink()


def _main() -> None:
    _, plans, *words = sys.argv
    options = dict(zip(words[::2], words[1::2], strict=True))
    home = Path(os.environ.get("TMPDIR") or "/tmp", f"paneproof-stand-in-{os.getuid()}")
    home.mkdir(mode=0o700, exist_ok=True)
    if home.lstat().st_uid != os.getuid():
        sys.exit(f"{home} is another user's")
    if (session := options.get("--resume")) and not (home / f"{session}.jsonl").exists():
        sys.exit(f"No conversation has the id {session}.")
    try:
        for number in signal.SIGHUP, signal.SIGTERM:
            signal.signal(number, lambda *_: sys.exit())
        tty.setraw(0)
        os.write(1, b"\x1b[?2004h")
        _Agent(home, json.loads(plans), _Channel(options.get("--channel"))).converse(session)
    finally:
        for number in signal.SIGHUP, signal.SIGTERM:
            signal.signal(number, signal.SIG_IGN)
        (home / f"{os.getpid()}.json").unlink(missing_ok=True)
        _remove_old_records(home)


if __name__ == "__main__":
    _main()
