"""standin.py LOG HABIT...: a small agent. It logs each prompt that it is given, as a line of JSON.

| Habit | The agent |
|---|---|
| `deaf`, `numb` | Ignores its first Enters, or all of them |
| `newline` | Takes an Enter soon after a paste for one |
| `hidden`, `spinner` | Hides the cursor; keeps redrawing |
| `folds` | Shows a long paste as a note |
| `menu` | Only ever asks a question, and logs its answer |
| `ponders` | Takes a prompt in silence, and shows that menu once a key was sent and taken back |
| `quits`, `stalls` | Takes a prompt, and at once exits, or stops its tmux server |
"""

import json
import os
import select
import signal
import sys
import time
import tty

log, *habits = sys.argv[1:]
tty.setraw(0)
typed, pending, transcript, pasted_at, ignored = "", b"", [], 0, 3 * ("deaf" in habits)


def write(text):
    sys.stdout.write(text.replace("\n", "\r\n"))
    sys.stdout.flush()


def note(value):
    with open(log, "a") as file:
        print(json.dumps(value), file=file)


def draw():
    shown = typed.replace("\n", "\n  ")
    if "folds" in habits and len(typed) > 200:
        shown = f"[Pasted {len(typed)} chars]"
    spinner = "|/-\\"[int(time.time() * 20) % 4] + " idle\n" if "spinner" in habits else ""
    footer = "\n? for help\n" if "hidden" in habits else ""
    write(f"\033[H\033[J{''.join(transcript[-4:])}{spinner}> {shown}{footer}")


def ask():
    write("Trust this folder?\n> 1. Yes\n  2. No\n")
    while not {*os.read(0, 100)} & {*b"\r\n"}:
        pass
    note("answered")
    sys.exit()


def ponder():
    select.select([0], [], [])
    end = time.monotonic() + 5
    while select.select([0], [], [], 0)[0] and time.monotonic() < end:
        time.sleep(0.01)
    write("\n")
    ask()


if "menu" in habits:
    ask()

write("\033[?2004h" + "\033[?25l" * ("hidden" in habits))
while True:
    draw()
    if not select.select([0], [], [], 0.05 if "spinner" in habits else None)[0]:
        continue
    pending += os.read(0, 1 << 16) or sys.exit()
    while pending:
        if pending.startswith(b"\033"):
            paste, end, rest = pending.removeprefix(b"\033[200~").partition(b"\033[201~")
            if not end:
                break
            typed, pending, pasted_at = typed + paste.decode(), rest, time.monotonic()
            continue
        key, pending = pending[:1].decode(), pending[1:]
        if key != "\r":
            typed += key
        elif ignored or "numb" in habits:
            ignored -= 1
        elif "newline" in habits and time.monotonic() < pasted_at + 0.2:
            typed += "\n"
        else:
            note(typed.rstrip("\n"))
            if "ponders" in habits:
                ponder()
            if "quits" in habits:
                sys.exit()
            if "stalls" in habits:
                os.kill(os.getppid(), signal.SIGSTOP)
            transcript += [f"> {typed.rstrip()[-60:]}\n", f"answer {len(transcript) // 2}\n"]
            typed = ""
