"""Reads with marks, logs, and the watcher's output events."""

import random
import shutil

import pytest

import paneproof as pp
import rig
from rig import until


@pytest.fixture
def speak(server, tmux):
    """Makes a pane, and a function that prints there and returns once tmux has shown it."""

    def make(limit=2000):
        server("set-option", "-g", "history-limit", limit)
        pane, say = server.speaker()
        titles = iter(range(10**6))

        def speak(text):
            title = f"said-{next(titles)}"
            say(f"{text}\033]2;{title}\007")
            until(lambda: tmux.snapshot({"title": "#T"})[pane].fields["title"] == title)

        return tmux.pin(pane), speak

    return make


@pytest.mark.parametrize(("limit", "most"), [(200, 120), (1000, 400)])
def test_each_line_is_read_once_through_a_full_history(tmux, speak, limit, most):
    (pin, say), dice = speak(limit), random.Random(1)
    mark, count = tmux.read(pin).mark, 0
    while count < 5000:
        size = dice.choice([0, 1, 5, dice.randrange(most)])
        burst = "".join(f"line {number}\n" for number in range(count, count + size))
        count += size
        say(burst)
        reading = tmux.read(pin, since=mark)
        assert (reading.text, reading.lost) == (burst, False)
        mark = reading.mark


def test_an_overflow_is_lost_and_gives_what_there_is(tmux, speak):
    pin, say = speak(200)
    say("first\n")
    mark = tmux.read(pin).mark
    say("".join(f"{number}\n" for number in range(1000)))
    reading = tmux.read(pin, since=mark)
    assert (reading.lost, reading.text) == (True, tmux.read(pin).text)
    assert reading.text.endswith("998\n999\n")
    assert tmux.read(pin).lost


@pytest.mark.parametrize("limit", [0, 200, 400])
@pytest.mark.parametrize("period", [1, 7, 40])
def test_repeated_lines_are_counted_or_lost(tmux, speak, limit, period):
    (pin, say), dice = speak(limit), random.Random(period)
    mark, count = tmux.read(pin).mark, 0
    while count < 1500:
        size = dice.choice([3, 20, 40, 80, 140])
        burst = "".join(f"{number % period}\n" for number in range(count, count + size))
        count += size
        say(burst)
        reading = tmux.read(pin, since=mark)
        assert reading.text == burst or (reading.lost and count > limit * 0.9)
        mark = reading.mark


def test_lines_are_unwrapped_and_wait_until_they_are_finished(server, tmux, speak):
    pin, say = speak()
    lines = ["x" * 200, "x" * 80, "", "a" + "한" * 100, "a" + " " * 170 + "b", "y" * 5000]
    say("".join(f"{line}\n" for line in lines) + "z" * 3000)
    first = tmux.read(pin)
    if server.release < (3, 3):
        # It gives the cell that a wide character could not use as a space.
        lines[3] = "a" + "한" * 39 + " " + "한" * 61
    assert (first.text.split("\n"), first.lost) == ([*lines, ""], False)
    assert tmux.read(pin, first.mark).text == ""
    say("end\n")
    assert tmux.read(pin, first.mark).text == "z" * 3000 + "end\n"


@pytest.mark.parametrize("upset", ["clear", "clear-history", "alternate", "redraw"])
def test_what_cannot_be_followed_is_lost(server, tmux, speak, upset):
    pin, say = speak()
    say("".join(f"old {number}\n" for number in range(100)))
    mark = tmux.read(pin).mark
    match upset:
        case "clear-history":
            server(upset, "-t", pin.pane_id)
        case _:
            say(
                {"clear": "\033[H\033[2J\033[3J", "alternate": "\033[?1049h"}.get(
                    upset, "\033[3A\033[J"
                )
            )
    say("new\n")
    reading = tmux.read(pin, mark)
    assert (reading.lost, reading.text[-4:]) == (True, "new\n")
    if upset != "alternate":
        say("next\n")
        reading = tmux.read(pin, reading.mark)
        assert (reading.text, reading.lost) == ("next\n", False)


@pytest.mark.parametrize("height", [10, 60])
def test_a_change_of_height_loses_nothing(server, tmux, speak, height):
    pin, say = speak()
    say("".join(f"old {number}\n" for number in range(100)))
    mark = tmux.read(pin).mark
    server("resize-window", "-t", pin.pane_id, "-x", 80, "-y", height)
    say("new\n")
    assert (tmux.read(pin, mark).text, tmux.read(pin, mark).lost) == ("new\n", False)


def test_a_stored_mark_works_in_a_new_process(tmux, speak):
    pin, say = speak()
    say("old\n")
    stored = f"\ufeff{tmux.read(pin).mark}\r\n"
    say("new\n")
    code = "print(pp.Tmux(sys.argv[1]).read(*sys.argv[2:]).text)"
    assert rig.output(rig.script(code, pin.socket_path, pin, stored)) == "new\n\n"


def test_a_damaged_or_foreign_mark_is_refused(server, tmux):
    pin = tmux.pin(server.window())
    mark = tmux.read(pin).mark
    marks = "", "x", mark[:-1], mark.replace(".", ".1", 1), "ppm2:x", "x" * 200_000
    for bad in (*marks, tmux.read("%0").mark):
        with pytest.raises(pp.InvalidInput, match="mark"):
            tmux.read(pin, bad)
        with pytest.raises(pp.InvalidInput, match="mark"):
            tmux.wait_for(pin, "x", since=bad)
    server.respawn(pin.pane_id)
    with pytest.raises(pp.IdentityChanged):
        tmux.read(pin, mark)
    with pytest.raises(pp.InvalidInput, match="another occupant"):
        tmux.read(pin.pane_id, mark)


def test_a_dead_pane_is_read_to_its_last_word(server, tmux):
    pin = tmux.spawn(["printf", "one\ntwo"], remain_on_exit=True)
    until(lambda: server.show(pin.pane_id, "#{pane_dead}") == "1")
    reading = tmux.read(pin)
    assert (reading.text, tmux.read(pin, reading.mark).text) == ("one\ntwo\n", "")
    tmux.kill(pin)
    for read in (tmux.read, tmux.capture):
        with pytest.raises(pp.NotLive):
            read(pin)


def test_what_a_hook_prints_is_not_read(server, tmux, speak):
    pin, say = speak()
    server("set-hook", "-g", "after-capture-pane", "display-message -p noise")
    say("text\n")
    assert tmux.read(pin).text == "text\n"


def test_reads_use_no_guard_and_a_stall_is_only_unavailable(server, connect):
    log = server.folder / "log"
    wrapper = server.folder / "wrapper"
    wrapper.write_text(f'#!/bin/sh\necho "$*" >> {log}; exec {shutil.which("tmux")} "$@"\n')
    wrapper.chmod(0o755)
    tmux = pp.Tmux(server.socket, transport="binary", binary=wrapper)
    for read in (tmux.capture, tmux.read, lambda pane: tmux.wait_idle(pane, 0)):
        read("%0")
    assert (log.read_text().count("capture-pan") >= 3, "if-shel" in log.read_text()) == (
        True,
        False,
    )
    with server.stalled(), pytest.raises(pp.ProofUnavailable):
        connect(server, 0.1).capture("%0")


def test_a_log_gets_every_byte_from_the_first(server, tmux):
    log = server.folder / "a %d #{pid} $(x) 'log'\n"
    pin = tmux.spawn(["sh", "-c", "printf first; exec cat"], log=log, remain_on_exit=True)
    assert until(lambda: rig.read(log)) == b"first"
    tmux.press(pin, "C-d")
    tmux.wait_exit(pin)
    pin = tmux.respawn(pin, ["sh", "-c", "printf second; exec cat"], log=log)
    until(lambda: rig.read(log) == b"firstsecond")
    pin = tmux.respawn(pin, ["printf", "third"])
    tmux.wait_exit(pin)
    assert rig.read(log) == b"firstsecondthird"
    pin = tmux.respawn(pin, ["sh", "-c", "printf fourth; exec cat"])
    until(lambda: rig.read(log) == b"firstsecondthirdfourth")
    tmux.command(pin, "pipe-pane")
    tmux.wait_exit(tmux.respawn(pin, ["printf", "unlogged"]))
    assert rig.read(log) == b"firstsecondthirdfourth"
    with pytest.raises(pp.CommandFailed, match="log"):
        tmux.spawn(rig.SLEEP, log=server.folder / "missing" / "log")
    assert len(server.panes()) == 2


def outputs(watcher):
    watcher.wait(0.05)
    return [event.pane.id for event in watcher.sync() if event.kind == "output"]


@pytest.mark.parametrize("through", ["", "> /dev/tty"])
def test_a_watcher_says_which_pane_wrote(server, tmux, through):
    (pane, say), _ = server.speaker(through), server.speaker()
    with tmux.watch(output=True, fields={"title": "#{window_id}"}) as watcher:
        assert {event.kind for event in watcher.sync()} == {"appeared"}
        for _ in range(3):
            say("a\n" * 333)
            until(lambda: outputs(watcher).count(pane) == 1)
        assert watcher.snapshot[pane].fields == {"title": "@1"}
    with tmux.watch() as watcher:
        watcher.sync()
        say("b\n")
        until(lambda: "b" in tmux.capture(pane))
        assert watcher.sync(fresh=True) == ()


def test_a_watcher_reports_a_new_panes_first_words_and_then_is_quiet(server, connect, notices):
    with connect(server).watch(output=True, refresh=3600) as watcher:
        until(lambda: "appeared" in [event.kind for event in watcher.sync()])
        pane = server.window("sh", "-c", "echo hello; exec sleep 600")
        until(lambda: outputs(watcher) == [pane])
        # The watcher goes on looking for a moment, until the screen is still.
        until(lambda: server.needless_requests(watcher) == 0)
