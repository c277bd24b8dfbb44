"""Generated output and events in a real pane, judged by what the program wrote and tmux holds.

`python stories.py STEPS` runs a long form, and prints its counts.
"""

import collections
import itertools
import random
import re
import sys

import paneproof as pp
import rig

TOKEN = re.compile(r"<\d+>")
EVERYTHING = re.compile(r"\Z")
PLAIN = ["lines"] * 12 + ["burst", "wrap", "wide", "tab", "blank", "progress", "width", "height"]
ROUGH = [*PLAIN, "repaint", "clear", "clear_history", "pager", "flood", "lower_limit"]


def comparable(text):
    """As it wraps lines anew, tmux may break one between two wide characters for good.

    3.2 puts a space there.
    """
    return re.sub("[\n ]+(?=[漢字])", "", text.expandtabs()).splitlines()


class Story:
    """One pane. Each token is written once, so that a wait's text shows what is old and new."""

    def __init__(self, server, seed, counts):
        self.server, self.random, self.counts = server, random.Random(seed), counts
        self.tmux, self.numbers = pp.Tmux(server.socket), itertools.count()
        self.limit = self.random.choice([50, 300, 2000])
        self.variety = self.random.choice([1, 2, 5, 10**9])
        self.events = self.random.choice([PLAIN, ROUGH])
        server("set-option", "-g", "history-limit", self.limit)
        self.pin, self.say = server.speaker()
        self.size, self.log, self.has_wide = [80, 24], [], self.random.random() < 0.3
        self.held_rows = 0
        """How many rows there would be, at the narrowest, if tmux had dropped none."""
        self.written, self.tokens = [], set()
        self.lines([self.token()])
        self.begin(None)

    def begin(self, since):
        reading = self.tmux.read(self.pin, since)
        self.mark, self.written, self.tokens, self.happened = reading.mark, [], set(), set()
        self.held = self.tmux.read(self.pin).text
        return reading

    def token(self):
        self.tokens.add(token := f"<{next(self.numbers)}>")
        return token

    def write(self, text):
        """Returns once tmux has taken it in."""
        title = str(next(self.numbers))
        self.say(f"{text}\x1b]2;{title}\a")
        shown = lambda: self.tmux.command(self.pin, "display-message", "-p", "#T")  # noqa: E731
        while shown() != f"{title}\n":
            pass

    def lines(self, lines):
        self.written += lines
        self.held_rows += sum(1 + 2 * len(line.expandtabs()) // 30 for line in lines)
        self.write("".join(f"{line}\n" for line in lines))

    def common(self, count):
        line = lambda: f"beat {self.random.randrange(self.variety)}"  # noqa: E731
        return [self.token() if self.random.random() < 0.02 else line() for _ in range(count)]

    def resize(self, axis, size):
        self.size[axis] = size
        self.server("resize-window", "-t", self.pin, "-x", self.size[0], "-y", self.size[1])

    def step(self):
        event, number = self.random.choice(self.events), self.random.randint
        self.happened.add(event)
        self.log.append(event)
        match event:
            case "lines" | "burst" | "flood":
                most = {"lines": 8, "burst": 200, "flood": 2 * self.limit}[event]
                self.lines(self.common(number(1, most)))
            case "wrap":
                self.lines([f"{self.token()} " + "wrapped " * number(1, 40) + "x" * number(1, 8)])
            case "wide" if self.has_wide:
                self.lines(["x" * number(1, 2) + "漢字" * number(1, 60)])
            case "tab":
                self.lines([f"{self.token()}\tb\tc"])
            case "blank":
                self.lines([""] * number(1, 30) + self.common(1))
            case "progress":
                self.write("10%\r50%\r")
                self.lines(["100%"])
            case "width":
                self.resize(0, number(30, 160))
            case "height":
                self.resize(1, number(8, 50))
            case "repaint" if self.limit > 3 * self.size[1]:
                # The history must hold the erased screen, and its lines must differ.
                self.lines([self.token() for _ in range(self.size[1] + 1)])
                self.check()
                self.lines([self.token() for _ in range(number(0, self.size[1]))])
                shown = self.server("capture-pane", "-pJ", "-t", self.pin).rstrip().split("\n")
                self.write("\x1b[H\x1b[2J")
                self.lines([line.rstrip() for line in shown])
                self.check()
            case "clear":
                self.write("\x1b[H\x1b[2J\x1b[3J")
                self.lines([self.token()])
            case "clear_history":
                self.server("clear-history", "-t", self.pin)
            case "pager":
                self.write(f"\x1b[?1049h\x1b[H{self.token()}\n")
                if self.random.random() < 0.5:
                    self.check()
                self.write("\x1b[?1049l")
                self.happened.add(event)
            case "lower_limit":
                self.server(
                    "set-option", "-g", "history-limit", number(self.limit * 2 // 3, self.limit)
                )
                self.held_rows += self.limit
        if self.random.random() < 0.4:
            self.check()

    def check(self):
        def must(is_true, claim):
            assert is_true, (claim, self.log[-20:], self.limit, self.variety, self.size)

        found = self.tmux.wait_for(self.pin, EVERYTHING, since=self.mark)
        seen = set(TOKEN.findall(found.text))
        held = set(TOKEN.findall(self.tmux.capture(self.pin, history=None, join=True)))
        must(not seen - self.tokens, f"a wait matches old text: {seen - self.tokens}")
        missed = held & self.tokens - seen
        # A flood of one line can leave the very lines that the mark had, behind a few new ones.
        is_undecided = found.lost and self.variety == 1 and self.happened & {"flood", "burst"}
        must(not missed or is_undecided, f"a wait misses new text: {missed}")
        self.counts.update(waits=1, undecided=bool(missed))

        had_pager = "pager" in self.happened
        was_held, is_erased = self.held, self.happened & {"clear", "clear_history"}
        written, is_plain = self.written, self.happened <= set(PLAIN)
        is_spoilt = self.has_wide and "width" in self.happened
        new_tokens = self.tokens
        reading = self.begin(self.mark)
        lines, given = comparable("".join(f"{it}\n" for it in written)), comparable(reading.text)
        if had_pager and given != lines:
            # The alternate screen breaks a line that began in the history in two, for good.
            lines, given = (re.findall(r"\S", "".join(it)) for it in (lines, given))
        # An erasure and equal lines can leave just what fewer lines would have left without it.
        is_alike = bool(is_erased and given != lines and self.held == was_held + reading.text)
        self.counts.update(alike=is_alike and not reading.lost)
        must(
            reading.lost or given == lines or is_alike,
            f"a reading is false: {given[-30:]} {lines[-30:]}",
        )
        # To say `lost` is no leave to drop what tmux still holds.
        dropped = set() if had_pager else (held & new_tokens) - set(TOKEN.findall(reading.text))
        must(not dropped or is_undecided, f"a reading drops {dropped}")
        fits = is_plain and not is_spoilt and self.held_rows < 0.9 * self.limit
        must(not (fits and reading.lost), "plain output that fits the history is lost")
        self.counts.update(readings=1, lost=reading.lost, fitting=fits, lines=len(given))


def tell(server, seeds, steps):
    counts = collections.Counter()
    for seed in seeds:
        story = Story(server, seed, counts)
        try:
            for _ in range(steps):
                story.step()
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from None
        server("kill-pane", "-t", story.pin)
        counts.update(steps=steps)
    return counts


if __name__ == "__main__":
    with rig.Server() as server:
        print(server("-V"), dict(tell(server, range(int(sys.argv[1]) // 100), 100)))
