"""editor.py LOG HABIT...: a line editor with agents' habits, and the judge of what it is sent.

It logs, as lines of JSON, each prompt that it `heard` and each question that was `answered`.

| Habit | The editor |
|---|---|
| `framed`, `hidden`, `parked` | Has a box and a footer; hides the cursor too; leaves it elsewhere |
| `gutter`, `spinner`, `footer` | Repeats its prompt; keeps redrawing; changes its footer |
| `folds` | Shows a long paste as a note, and a person's keys behind it |
| `indelible` | Ignores the erase key |
| `deaf`, `numb` | Ignores its first two Enters, or all of them |
| `hasty`, `newline` | Takes an Enter within 30 or 200 ms of a paste for a new line |
| `continues` | Asks for more after a final colon, and logs an Enter there as an answer |
| `slow`, `lags` | Is raw long before it listens; draws late |
| `person` | Has somebody type a key soon after a paste |
| `asks`, `restless` | Asks a question after each prompt; at any instant |
| `menu` | Only ever shows a menu, and takes no pastes |
| `ponders` | Takes a prompt in silence, and then asks |
| `quits`, `stalls`, `hangs` | Takes a prompt, and at once exits, stops its tmux server, or hangs |

After a trailing backslash, Enter makes a new line. An arrow key is taken for its last letter.
"""

import codecs
import json
import os
import random
import re
import select
import signal
import sys
import threading
import time
import tty

log, *habits = sys.argv[1:]
dice = random.Random(" ".join(habits))
KEY = re.compile(r"(?s)\033\[200~(.*?)\033\[201~|\033\[\d+;\d+R|\033\[[CD]|[^\033]")
MENU = ["Trust this folder?", "> 1. Yes", "  2. No"]
FOOTERS = ["? for help", "esc to interrupt", "a tip: n is for no", "go on, ask"]
IS_FRAMED = {"framed", "hidden", "parked"} & {*habits}
decoder = codecs.getincrementaldecoder("utf-8")()
typed, pending, transcript, pasted_at, ignored = "", "", [], 0, 2 * ("deaf" in habits)
events = {"question": time.monotonic() + dice.random() / 3} if "restless" in habits else {}


def write(text):
    os.write(1, text.encode())


def note(kind, text=""):
    at = [os.environ.get("TMUX_PANE"), int(os.environ.get("PANE_PID") or os.getpid())]
    with open(log, "a") as file:
        print(json.dumps({"kind": kind, "at": at, "text": text}), file=file)


def next_key(timeout=None):
    global pending
    while not (key := KEY.match(pending)):
        if not select.select([0], [], [], timeout)[0]:
            return None
        pending += decoder.decode(os.read(0, 1 << 16) or sys.exit())
    pending = pending[key.end() :]
    return key


def keys_on_their_way():
    """What was sent before tmux had the screen as it is now, which no sender could have known."""
    write("\033[6n")
    return [*iter(lambda: (key := next_key())[0].endswith("R") * len(key[0]) > 1 or key, True)]


def rows_of(text):
    room = os.get_terminal_size().columns - 3
    rows = [
        line[at : at + room] for line in text.split("\n") for at in range(0, len(line) or 1, room)
    ]
    # With no frame, a marked gutter on an empty row could not be told from a new prompt by anybody.
    marks = [("> " if "gutter" in habits and (row or IS_FRAMED) else "  ") for row in rows]
    return [mark + row for mark, row in zip(["> ", *marks[1:]], rows, strict=True)]


def draw(instead=None):
    width, height = os.get_terminal_size()
    is_folded = "folds" in habits and len(typed) > 200
    pasted = typed.rstrip("z")
    shown = f"[{len(pasted)} characters]{typed[len(pasted) :]}" if is_folded else typed
    box = instead or rows_of(shown)[-height // 2 :]
    above = transcript[-6:] + ["|/-\\"[int(time.time() * 20) % 4] + " idle"] * ("spinner" in habits)
    below = []
    if IS_FRAMED:
        above += ["", "─" * (width - 1)]
        below = ["─" * (width - 1), FOOTERS[int(time.time() * 9) % 4 * ("footer" in habits)]]
    rows = (above + box + below)[1 - height :]
    place = (len(rows) - len(below), len(box[-1]) + 1)
    place = (len(rows) + 1, 1) if "parked" in habits else place
    write("\033[H" + "\033[K\r\n".join(rows) + "\033[J\033[{};{}H".format(*place))


def ask(seconds=0.15):
    """A menu, or a question that echoes what is typed, until a person has dealt with it."""
    question = MENU if IS_FRAMED or "menu" in habits else ["Delete? [Y/n] "]
    draw(question)
    keys_on_their_way()
    end = time.monotonic() + seconds
    while key := next_key(max(0, end - time.monotonic())):
        if key[0] in ("\r", "\n", "1", "y"):
            note("answered")
        elif question is not MENU:
            draw(question := [question[0] + (key[1] or key[0])[:40].replace("\n", " ")])


def take():
    global typed
    note("heard", typed)
    if "ponders" in habits:
        time.sleep(1.5)
    if "quits" in habits:
        sys.exit()
    if "stalls" in habits:
        os.kill(os.getppid(), signal.SIGSTOP)
    if "hangs" in habits:
        signal.pause()
    transcript.extend(rows_of(typed)[-3:])
    if "continues" in habits and typed.endswith(":"):
        draw(["... "])
        if (key := next_key(1)) and key[0] == "\r":
            note("answered")
    transcript.append(f"answer {len(transcript)}")
    typed = ""
    if "ponders" in habits:
        draw(MENU)
        while (key := next_key())[0] != "\r":
            pass
        note("answered")
    if "asks" in habits:
        ask()


def press(key):
    global typed, pasted_at, ignored
    window = 0.2 if "newline" in habits else 0.03 if "hasty" in habits else 0
    if key[1] is not None:
        typed, pasted_at = typed + key[1], time.monotonic()
        if "person" in habits and dice.random() < 0.5:
            events["person"] = pasted_at + dice.random() / 10
    elif key[0] == "\x15":
        typed = ""
    elif key[0] == "\x7f":
        typed = typed if "indelible" in habits else typed[:-1]
    elif key[0] != "\r":
        typed += key[0][-1]
    elif ignored or "numb" in habits:
        ignored -= 1
    elif typed.endswith("\\") or time.monotonic() < pasted_at + window:
        typed = typed.removesuffix("\\") + "\n"
    elif typed:
        events.pop("person", None)
        take()


def happen(event):
    global typed
    if event == "question":
        ask()
        events["question"] = time.monotonic() + dice.random() / 3
    elif typed:
        typed += "z"
        draw()
        if early := keys_on_their_way():
            # The person came second after all.
            typed = typed[:-1]
            for key in early:
                press(key)


def end_with_the_test():
    """`script` outlives a hang-up, and keeps the terminal open."""
    while os.path.isdir(os.path.dirname(os.path.abspath(log))):
        time.sleep(1)
    os._exit(0)


threading.Thread(target=end_with_the_test, daemon=True).start()
tty.setraw(0)
if "menu" in habits:
    ask(3600)
if "slow" in habits:
    time.sleep(dice.random() / 2)
    keys_on_their_way()
write("\033[?2004h" + "\033[?25l" * bool({"hidden", "parked"} & {*habits}))
while True:
    time.sleep(dice.random() / 10 * ("lags" in habits))
    draw()
    times = [*events.values()] + [time.monotonic() + 0.05] * bool({"spinner", "footer"} & {*habits})
    if key := next_key(max(0, min(times) - time.monotonic()) if times else None):
        press(key)
    for event in [name for name, at in events.items() if at <= time.monotonic()]:
        del events[event]
        happen(event)
