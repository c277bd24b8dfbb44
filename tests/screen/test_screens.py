"""Reading an agent's screen, and typing into it under a lock that the caller holds."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import paneproof as pp
import rig
from paneproof._agents.kinds import kinds
from paneproof._agents.screens import InputStyle, press, read_screen, type_text
from paneproof._native import Client, InputLock
from rig import until

CAPTURES = rig.ROOT / "rust/core/src/screen/captures"
STYLE = InputStyle(marker="»", rule="=")
AGENT = r"""
import os, sys, tty
log, on_enter, draft = sys.argv[1:]
tty.setraw(0)
while True:
    rows = "Done" if draft is None else f"===\r\n» {draft}\0337\r\n===\0338"
    os.write(1, f"\033[H\033[J{rows}".encode())
    if (keys := os.read(0, 4096).decode()) != "\r":
        draft += keys
        continue
    with open(log, "a") as file:
        print(draft, file=file)
    draft = {"take": "", "ignore": draft, "hide": None}[on_enter]
"""


@pytest.fixture
def core(server):
    options = {"name": None, "transport": "auto", "binary": "tmux", "config_file": None}
    return Client(path=server.socket, timeout=10, **options)


@pytest.fixture
def agent(server, tmux, core):
    """Starts an agent that only `STYLE` describes. It logs what its input holds at each Enter."""

    def start(on_enter, draft=""):
        log = server.folder / "entered"
        log.touch()
        pin = tmux.spawn([sys.executable, "-c", AGENT, str(log), on_enter, draft])
        until(lambda: read_screen(core, pin, STYLE).draft == draft)
        return pin, lambda: log.read_text().splitlines()

    return start


def type_hello(core, pin, seconds):
    with closing(InputLock(core, pin, 0)) as lock:
        return type_text(core, pin, STYLE, "hello", seconds, in_pieces=False, lock=lock)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_each_agents_style_reads_its_real_screens(tmux, core, name):
    def screen_of(state):
        script = 'printf %s "$(cat "$0")"; printf "\\033]2;drawn\\007"; exec cat'
        pin = tmux.spawn(["sh", "-c", script, str(CAPTURES / f"{name}-{state}.txt")], size=(80, 24))
        until(lambda: "drawn" in tmux.command(pin, "display-message", "-p", "#{pane_title}"))
        return read_screen(core, pin, kinds()[name].input_style)

    assert screen_of("empty")[1:] == screen_of("working")[1:] == (None, "")
    assert screen_of("draft").draft == "first line\n  second line"
    assert screen_of("shell").draft.split() == ["!", "ls"]
    assert screen_of("model").menu.key_to_allow_once() is None
    _, menu, draft = screen_of("permission")
    assert (draft, menu.marked, menu.key_to_allow_once()) == (None, 1, "1")
    assert "touch ran" in "".join(menu.above[-3:])


def test_a_text_is_typed_into_an_input_that_only_data_describes(core, agent):
    pin, entered = agent("take")
    assert (type_hello(core, pin, 10), entered()) == (None, ["hello"])


def test_a_draft_is_left_alone(core, agent):
    pin, entered = agent("take", "mine")
    with pytest.raises(pp.Refused, match="draft"):
        type_hello(core, pin, 0.3)
    assert (read_screen(core, pin, STYLE).draft, entered()) == ("mine", [])


def test_an_ignored_enter_is_not_repeated(core, agent):
    pin, entered = agent("ignore")
    assert isinstance(type_hello(core, pin, 2), pp.OutcomeUnknown)
    assert entered() == ["hello"]


def test_a_text_that_leaves_no_trace_is_reported_before_the_deadline(core, agent):
    pin, entered = agent("hide")
    with ThreadPoolExecutor() as pool:
        doubt = pool.submit(type_hello, core, pin, 30).result(timeout=20)
    assert (type(doubt), entered()) == (pp.OutcomeUnknown, ["hello"])


def test_a_held_lock_serves_whoever_is_given_it_on_any_thread(server, tmux, core):
    pane, typed = server.recorder()
    pin, lock = tmux.pin(pane), InputLock(core, tmux.pin(pane), 0)
    assert (lock.is_held, InputLock(core, pin, 0).is_held) == (True, False)
    with pytest.raises(pp.Refused, match="another pane"):
        press(core, tmux.spawn(["cat"]), lock, "x")
    with ThreadPoolExecutor() as pool:
        pool.submit(press, core, pin, lock, "a").result()
        pool.submit(lock.close).result()
    with pytest.raises(pp.InvalidInput, match="not held"):
        press(core, pin, lock, "x")
    tmux.press(pin, "b")
    until(lambda: len(typed()) >= 2)
    assert typed() == b"ab"
